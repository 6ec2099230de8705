"""The labelled nodes, parted into training, validation and test."""

from dataclasses import dataclass, field, replace
from datetime import timedelta
from typing import cast

import numpy as np
import polars as pl
from scipy.sparse.csgraph import connected_components

from seesaw.arrays import Array, difference, unique
from seesaw.data.columns import SPLIT_WORDS, as_text
from seesaw.data.dataset import ALWAYS
from seesaw.data.examples.base import Examples
from seesaw.data.label_times import (
    LabelDelay,
    cautious_delay,
    delay_at_the_end,
    delay_in_columns,
    stated_delay,
)
from seesaw.data.table import Table
from seesaw.data.times import in_order, shown_span
from seesaw.errors import SeesawError, a_few, counted
from seesaw.notes import Message, Note
from seesaw.remote import edges_of

_NONE: Array = np.empty(0, np.int64)
_LEAST_COMPONENTS = 10
_CAUTIOUS = (
    "Nothing shows when the labels became known, so none of the validation or the test period is "
    "used within that period{more}. Say when with `label_delay`, which is 0 for at once, or "
    "`label_time`."
)
_SHORT_HISTORY = Note(
    "short-history",
    "The history is too short for training to wait for its labels before validation, so validation "
    "may be a little kind. The test does wait.",
)


@dataclass(frozen=True)
class Splitting:
    """What the user said of how to draw a split, and of when the labels become known."""

    time: str | None = None
    groups: str | None = None
    label_delay: str | float | timedelta | None = None
    label_time: str | None = None
    held_out: float = 0.2  # of a plain random split: validation's share, and the test's

    @property
    def columns(self) -> list[str]:
        return [column for column in (self.time, self.groups) if column is not None]


@dataclass(frozen=True)
class Split:
    parts: list[Array]  # the training, the validation and the test nodes
    notes: list[Note]
    groups: Array | None = None  # of every node, if each was kept in one part
    delay: LabelDelay = field(default_factory=LabelDelay)
    # Labelled nodes in no part. The first are known before the test begins, and the others not.
    spare: Array = field(default_factory=_NONE.copy)
    unscored: Array = field(default_factory=_NONE.copy)
    known_at: Array | None = None  # when each label is known, if that is later than its time

    @property
    def val(self) -> Array:
        return self.parts[1]


def split_examples(
    examples: Examples, label: str, strata: Array, splitting: Splitting, seed: int
) -> Split:
    """Split the labelled examples. `strata` is -1 for one with no label."""
    table, noun = examples.table, examples.noun
    rng, order = np.random.default_rng(seed), examples.order
    labelled = order[strata[order] >= 0]
    if examples.is_extra is not None:
        labelled = labelled[~examples.is_extra[labelled]]
    if len(splitting.columns) + (table.split is not None) > 1:
        other_cure = Message(", or `ignore={column}`", column=table.split) if table.split else ""
        raise SeesawError(
            Message(
                "A split follows one of: a split column, `split_time` and `split_groups`. Leave "
                "out the others{other_cure}.",
                other_cure=other_cure,
            )
        )
    times, notes = times_of(table, labelled, noun), []
    if times is not None and len(undated := labelled[times[labelled] == ALWAYS]):
        template = "Left out of the split: {nodes} with a label and no time."
        notes.append(Note("split-blanks", template, nodes=counted(len(undated), noun)))
        labelled = labelled[times[labelled] > ALWAYS]
    if table.split is not None:
        split = _marked(table, strata, labelled, times, rng, noun)
    elif splitting.groups is not None:
        template = "Split about 60/20/20 at random, keeping each {column!r} in one part."
        note = Note("split", template, column=splitting.groups)
        groups = _numbered(table.column(splitting.groups).gather(labelled))
        parts = in_order(labelled, rng.permutation(groups.max() + 1)[groups])
        split = Split(parts, [note], _numbered(table.column(splitting.groups)))
    elif times is not None:
        template = "Split the labelled {noun}s by time: the earliest train, and the latest test."
        cuts = (0.6, 0.8) if splitting.time else (0.7, 0.85)
        split = Split(
            in_order(labelled, times[labelled], cuts), [Note("split", template, noun=noun)]
        )
    elif found := _by_component(examples, label, strata, labelled, rng):
        split = found
    else:
        held = round(100 * splitting.held_out)
        shares = f"{100 - 2 * held}/{held}/{held}"
        template = "Split the labelled {noun}s {shares} at random, stratified by label."
        parts = stratified(labelled, strata, (splitting.held_out,) * 2, rng)
        split = Split(parts, [Note("split", template, noun=noun, shares=shares)])
    split = replace(split, notes=[*notes, *split.notes])
    if times is None:
        if splitting.label_delay not in (None, 0, "0") or splitting.label_time:
            template = (
                "`label_delay` and `label_time` need a time for each label. Name it with "
                "`edge_time` or `node_time`."
            )
            raise SeesawError(Message(template))
        return split
    if all(map(len, split.parts[:2])):
        split = _in_time(split, examples, table.column(label), strata >= 0, splitting)
    return _of_the_active(split, examples.is_active)


def _marked(
    table: Table,
    strata: Array,
    labelled: Array,
    times: Array | None,
    rng: np.random.Generator,
    noun: str,
) -> Split:
    words = as_text(table.column(str(table.split))).str.to_lowercase()
    if strange := sorted(set(words.drop_nulls()) - set(SPLIT_WORDS)):
        raise SeesawError(
            f"The split column {table.split!r} holds {a_few(strange)}. "
            "Use train, val, test or a blank."
        )
    marks = words.replace(SPLIT_WORDS).fill_null("").to_numpy()
    train, val, test = (labelled[marks[labelled] == part] for part in ("train", "val", "test"))
    notes = []
    if blank := int(np.sum((marks != "") & (strata < 0))):
        template = "Left out of the split: {nodes} with no label."
        notes.append(Note("split-blanks", template, nodes=counted(blank, noun)))
    if not len(val):
        if times is None or not len(train):
            train, val = stratified(train, strata, (0.2,), rng)
        else:
            train, val = earlier_and_latest(train, times, 0.2)
        template = "No {noun} is marked val, so {which} fifth of the training {noun}s validate."
        notes.append(
            Note("split", template, noun=noun, which="a" if times is None else "the latest")
        )
    return Split([train, val, test], notes)


def earlier_and_latest(nodes: Array, times: Array, share: float) -> tuple[Array, Array]:
    """Part off about this share of the nodes, the latest, or at least those of the last time."""
    own = times[nodes]
    is_late = (own > np.quantile(own, 1 - share, method="lower")) | (own == own.max())
    return nodes[~is_late], nodes[is_late]


def _by_component(
    examples: Examples, label: str, strata: Array, labelled: Array, rng: np.random.Generator
) -> Split | None:
    """Keep each component in one part if it has one label, which any of its nodes gives away."""
    if examples.level != "nodes":
        return None
    column, adjacency = (
        examples.table.column(label),
        edges_of(examples.adjacency_until(None)).sample,
    )
    if not adjacency.nnz or column.dtype.is_nested():
        return None
    values = np.where(strata >= 0, column.rank("dense").fill_null(0).to_numpy(), 0)
    entries = np.arange(0, adjacency.nnz, adjacency.nnz // 10_000 + 1)
    ends = (
        values[adjacency.indptr.searchsorted(entries, "right") - 1],
        values[adjacency.indices[entries]],
    )
    if np.any((ends[0] != ends[1]) & (ends[0] > 0) & (ends[1] > 0)):  # as in nearly every graph
        return None
    groups = connected_components(adjacency, directed=False)[1]
    _, first, sizes = np.unique(groups[labelled], return_index=True, return_counts=True)
    heads = labelled[np.sort(first)]
    is_pure = len(np.unique(np.column_stack([groups, values])[labelled], axis=0)) == len(heads)
    counts = np.bincount(strata[heads])
    if not is_pure or np.sum(sizes > 1) < _LEAST_COMPONENTS or np.sort(counts)[-2:].min() < 3:
        return None
    parts = stratified(heads, strata, (0.2, 0.2), rng)
    note = Note(
        "split",
        "Every component of the graph has one label, so the split keeps each in one part, about "
        "60/20/20.",
    )
    return Split([labelled[np.isin(groups[labelled], groups[p])] for p in parts], [note], groups)


def _in_time(
    split: Split, examples: Examples, labels: pl.Series, is_labelled: Array, said: Splitting
) -> Split:
    """Return the split in which each part learns only from the labels that are known before it."""
    table, noun, column = examples.table, examples.noun, said.label_time
    times = cast(Array, table.times)
    stated = stated_delay(said.label_delay, table.column(column) if column else None, times)
    answered_at = examples.answered_at
    found = stated or (
        None if examples.history_delay else delay_in_columns(table.frame, labels, times)
    )
    if not examples.graph:  # those left blank are to be predicted, and show no delay
        delay, notes = (found[0], [found[1]]) if found else (LabelDelay(), [])
    elif found := found or delay_at_the_end(times, is_labelled):
        delay, notes = found[0], [found[1]]
    else:
        delay = cautious_delay(times, *split.parts[1:])
        more = f", and none before it is {shown_span(delay.span, True)} old" if delay.span else ""
        note = Note("label-delay", _CAUTIOUS, more=more)
        return replace(split, delay=delay, notes=[*split.notes, note])
    split = replace(split, delay=delay, notes=[*split.notes, *notes])
    # Taking each label as soon as it is known would favour the class that is reported sooner.
    known = times + delay.span
    if delay.column:
        known = np.maximum(known, delay.known_at(times, table.frame))
    known = known if answered_at is None else np.maximum(known, answered_at)
    train, val, test = split.parts
    start, is_stated = times[test].min(initial=np.inf), bool(stated) or answered_at is not None
    if not np.any(known > times) or not (
        is_stated or times[train].max() < min(times[val].min(), start)
    ):
        return split
    pool = np.concatenate([train, val])
    usable, val = pool[known[pool] <= start], val[known[val] <= start]
    if len(usable) and 2 * len(val) < len(split.val):
        train, val = earlier_and_latest(usable, times, len(split.val) / len(pool))
    first = times[val].min(initial=start)
    earlier, train = train[known[train] <= start], train[known[train] <= first]
    history_delay = delay.span if examples.graph else examples.history_delay
    if len(earlier) and _lacks_history(times[train], history_delay):
        train = earlier
        split.notes.append(_SHORT_HISTORY)
    if not (len(train) and len(val)):
        template = (
            "The labels come so late that none is known in time to train on before validation, "
            "or to validate on before the test. Give a longer history, or a split in the order of "
            "time. If labels are known sooner, say so with {option}."
        )
        is_horizon = answered_at is not None and not examples.history_delay
        option = Message("`horizon`" if is_horizon else "`label_delay`")
        raise SeesawError(Message(template, option=option))
    if count := len(pool) - len(train) - len(val):
        template = "Left out of the split: {count} whose label is known only in a later part."
        split.notes.append(Note("overlapping-windows", template, count=counted(count, noun)))
    if examples.is_extra is not None:
        extra = np.flatnonzero(examples.is_extra & is_labelled)
        train, pool = np.append(train, extra[known[extra] <= first]), np.append(pool, extra)
        usable = pool[known[pool] <= start]
    spare = difference(usable, np.concatenate([train, val]))
    unscored = difference(pool, usable)
    return replace(split, parts=[train, val, test], spare=spare, unscored=unscored, known_at=known)


def _lacks_history(times: Array, delay: float) -> bool:
    """Return whether most of these examples come before the first label is known."""
    return bool(delay and (not len(times) or np.ptp(times) < 2 * delay))


def _of_the_active(split: Split, is_active: Array | None) -> Split:
    """Return the split that judges a forecast only by the entities that are still active."""
    if is_active is None:
        return split
    train, val, test = split.parts
    return replace(
        split,
        parts=[train, val[is_active[val]], test[is_active[test]]],
        spare=np.concatenate([split.spare, val[~is_active[val]]]),
        unscored=np.concatenate([split.unscored, test[~is_active[test]]]),
    )


def _numbered(column: pl.Series) -> Array:
    """Return the number of each node's group. A node with no group is a group of its own."""
    groups = as_text(column).rank("dense").cast(pl.Int64).fill_null(-1).to_numpy()
    return np.where(groups < 0, groups.max() + 1 + np.arange(len(groups)), groups)


def times_of(table: Table, labelled: Array, noun: str) -> Array | None:
    """Return the time of every node, or None if the labelled ones have none."""
    if (times := table.times) is None or not np.any(times[labelled] > ALWAYS):
        return None
    if len(timeless := labelled[times[labelled] == ALWAYS]) > 0.05 * len(labelled):
        raise SeesawError(
            f"{counted(len(timeless), f'labelled {noun}')} lack the time that the others have: "
            f"{a_few((table.ids[row] for row in timeless), 3)}. Give them one, or blank "
            "their labels."
        )
    return times


def stratified(
    nodes: Array, strata: Array, held_out: tuple[float, ...], rng: np.random.Generator
) -> list[Array]:
    """Return the training nodes, then each held-out share. A tiny class fills them in order."""
    part = np.zeros(len(strata), np.int64)
    for stratum in unique(strata[nodes]):
        members = rng.permutation(nodes[strata[nodes] == stratum])
        count = len(members)
        for index, share in enumerate(held_out, 1):
            size = min(max(round(share * count), 1), len(members) - 1)
            part[members[:size]], members = index, members[size:]
    return [nodes[part[nodes] == index] for index in range(len(held_out) + 1)]
