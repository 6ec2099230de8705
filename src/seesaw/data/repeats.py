"""Telling which arriving rows are new, and which only repeat a known one or bring its label."""

from collections import defaultdict
from collections.abc import Hashable, Iterable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from seesaw.arrays import Array


class Row(NamedTuple):
    identity: Hashable  # all but its label
    label: Hashable | None


@dataclass
class _Slot:
    place: int
    label: Hashable | None
    is_old: bool  # it was there before these rows, and no row without a label has claimed it
    is_settled: bool  # it had a label before these rows
    call: int = -1  # the last that claimed it


def placed(
    known: Iterable[tuple[int, Row]], rows: Iterable[Row], count: int, calls: Array | None = None
) -> tuple[Array, Array]:
    """Return each row's place, from `count` on if it is new, and whether it is to be written there.

    A row with a label belongs to a known one that is the same in all else, and any other is new.
    With `calls`, which numbers the call that brought each row, the `known` ones may hold these
    rows already. Then no row comes twice, and no label of theirs is changed.
    """
    slots, places, is_written = defaultdict[Hashable, list[_Slot]](list), [], []
    for place, row in known:
        slots[row.identity].append(_Slot(place, row.label, True, row.label is not None))
    for turn, (identity, label) in enumerate(rows):
        call, own = 0 if calls is None else calls[turn], slots[identity]
        if label is None:
            fitting = [slot for slot in own if slot.is_old and calls is not None]
        else:
            fitting = [slot for slot in own if slot.call != call or slot.label is None]
            fitting.sort(key=lambda slot: (slot.label is not None, slot.label != label))
        if not fitting:
            own.append(_Slot(count, label, False, False))
            count += 1
        slot = (fitting or own[-1:])[0]
        is_kept = bool(fitting) and (label is None or (slot.is_settled and calls is not None))
        slot.label, slot.call = slot.label if is_kept else label, call
        slot.is_old &= label is not None
        places.append(slot.place)
        is_written.append(not is_kept)
    # Of several rows for one place, the last counts.
    last = {place: turn for turn, place in enumerate(places) if is_written[turn]}
    return np.array(places, np.int64), np.isin(np.arange(len(places)), list(last.values()))
