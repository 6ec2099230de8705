"""The history of a log that is too long for memory, totalled in partitions of its nodes.

An edge goes to the partitions of both its ends, so each holds every event of its own nodes. What
is totalled there goes back to the chunk that the edge came from.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import NamedTuple, Self, cast

import numpy as np
import polars as pl

from seesaw.arrays import Array
from seesaw.data.dataset import ALWAYS
from seesaw.data.events import usual_gap, windows_from
from seesaw.features.history import Known, LogHistory, label_totals, rounded
from seesaw.features.log import Log, channels_of
from seesaw.features.named import Columns
from seesaw.features.view import LABEL_TOTALS, View

_AT_ONCE = 4096  # examples, so that a batch stays in the cache
_MOST_FOR_WINDOWS = 1_000_000


class Edges(NamedTuple):
    """Some edges as plain numbers. A node is the hash of its id, which also gives its partition."""

    rows: Array  # in the whole log
    ends: Array
    times: Array
    channels: Array
    labels: Array
    label_times: Array

    @classmethod
    def of(cls, view: View, ids: list[str], times: Array, first: int) -> Self:
        ends = pl.Series(ids).hash().to_numpy()[view.ends]
        labels, known = cast(Array, view.labels), view.label_times
        rows = first + np.arange(len(ends))
        return cls(rows, ends, times, channels_of(view), labels, times if known is None else known)

    @classmethod
    def joined(cls, parts: tuple[Self, ...]) -> Self:
        return cls(*map(np.concatenate, zip(*parts, strict=True)))

    def homes(self, partitions: int) -> Array:
        return np.asarray((self.ends >> 32) % partitions, np.uint16)

    def dealt(self, partitions: int) -> Iterator[Self]:
        """Yield the edges of each partition."""
        homes = self.homes(partitions)
        rows = np.append(np.arange(len(homes)), apart := np.flatnonzero(np.ptp(homes, axis=1)))
        homes = np.append(homes[:, 0], homes[apart, 1])
        order = np.argsort(homes, kind="stable")
        for first, end in pairwise(homes[order].searchsorted(np.arange(partitions + 1))):
            yield type(self)(*(own[rows[order[first:end]]] for own in self))


class Totals(NamedTuple):
    """Some edges' blocks side by side, less the usual cells, as most windows are empty."""

    slots: Array  # twice each edge's row, plus the side of the end that they are about
    widths: dict[str, int]
    usual: Array  # a row
    is_other: Array  # a bit for each cell
    others: Array

    @classmethod
    def of(cls, slots: Array, blocks: Columns) -> Self:
        flat = {name: block.reshape(len(slots), -1) for name, block in blocks.items()}
        cells = np.hstack(list(flat.values()))
        bits = cells.view(f"u{cells.itemsize}")  # which are quicker to compare than halves
        some = np.sort(bits[:: len(bits) // 9 + 1], axis=0)
        is_other = (bits != (usual := some[len(some) // 2])).ravel()
        widths, others = {n: b.shape[1] for n, b in flat.items()}, bits.compress(is_other)
        return cls(slots, widths, usual.view(cells.dtype), np.packbits(is_other), others)

    def cells(self) -> Array:
        cells = np.tile(self.usual, (len(self.slots), 1))
        places = np.flatnonzero(np.unpackbits(self.is_other).view(bool))
        cells.view(self.others.dtype).ravel()[places] = self.others
        return cells


@dataclass(frozen=True)
class Partition:
    number: int
    of: int

    def windows(self, count: int, until: float, *parts: Edges) -> tuple[float, Array]:
        """Return what `Log.windows` does, by the events of its own nodes."""
        edges = Edges.joined(parts)
        is_known = (edges.times > ALWAYS) & (edges.times < until)
        rows, sides = np.nonzero((edges.homes(self.of) == self.number) & is_known[:, None])
        order = np.argsort(times := edges.times[rows], kind="stable")[-_MOST_FOR_WINDOWS:]
        nodes = (edges.ends[rows, sides][order] >> 1).astype(np.int64)
        if (gap := usual_gap(nodes, times[order])) is None:
            return 1.0, np.empty(0)
        return gap, windows_from(gap, times, count)

    def totalled(
        self, amounts: int, plan: dict[str, Array], starts: Array, *parts: Edges
    ) -> list[list[Totals]]:
        """Return what it has for each chunk of the log, given the rows at which those start."""
        edges = Edges.joined(parts)
        log, none = Log(view := _view_of(edges, amounts)), np.empty((0, 0), np.float32)
        history = LogHistory(log, Known.of(plan, none, none, edges.labels), 0)
        is_own, found = edges.homes(self.of) == self.number, [list[Totals]() for _ in starts[1:]]
        for side in (0, 1):
            examples = log.examples(np.flatnonzero(is_own[:, side]))
            examples = replace(examples, ends=examples.ends[:, [side]])[np.argsort(examples.rows)]
            of_labels = label_totals(view, side)
            for first in range(0, len(examples.rows), _AT_ONCE):
                batch = examples[first : first + _AT_ONCE]
                groups = [rounded(history.of_ends(batch)), {LABEL_TOTALS: of_labels(batch)}]
                if side == 0:
                    groups.append(rounded(history.of_pair(batch)))
                # The parts came in the order of their chunks.
                bounds = (rows := edges.rows[batch.rows]).searchsorted(starts)
                for chunk in np.flatnonzero(np.diff(bounds)):
                    own = slice(bounds[chunk], bounds[chunk + 1])
                    parted = ({name: each[own] for name, each in g.items()} for g in groups)
                    found[chunk] += [Totals.of(2 * rows[own] + side, each) for each in parted]
        return found


def _view_of(edges: Edges, amounts: int) -> View:
    distinct = (nodes := pl.Series(edges.ends.ravel())).unique().sort()
    ends = nodes.replace_strict(distinct, np.arange(len(distinct), dtype=np.int32)).to_numpy()
    return View(
        kinds=("",),
        node_kinds=np.zeros(len(distinct), np.int32),
        schema=((0, 0),),  # the flags of the relations are among the channels
        relations=np.zeros(len(edges.rows), np.int32),
        ends=ends.astype(np.int32).reshape(-1, 2),
        weights=None,
        directed=True,
        edge_columns=None,
        channels=edges.channels,
        amounts=amounts,
        node_times=None,
        edge_times=edges.times,
        known_at=None,
        has_attributes=False,
        level="edges",
        is_timed=True,
        labels=edges.labels,
        label_times=edges.label_times,
    )


def assembled(rows: Array, found: Iterable[Totals]) -> Columns:
    """Return the blocks of these rows, which are in order, from totals that hold them all."""
    matrices, columns = dict[str, Array](), dict[str, Array]()
    for totals in found:
        own, sides = np.divmod(totals.slots, 2)
        places = rows.searchsorted(own).clip(max=len(rows) - 1)
        kept = slice(None) if (is_kept := rows[places] == own).all() else is_kept
        if (first := next(iter(totals.widths))) not in matrices:
            ends = np.cumsum(list(totals.widths.values()))
            shape = len(rows), 1 if first.startswith("pair's") else 2, ends[-1]
            matrices[first] = np.empty(shape, totals.usual.dtype)
            columns |= zip(totals.widths, np.split(matrices[first], ends[:-1], axis=2), strict=True)
        matrices[first][places[kept], sides[0]] = totals.cells()[kept]
    return columns
