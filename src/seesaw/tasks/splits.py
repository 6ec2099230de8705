"""The labelled nodes, parted into training, validation and test."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from seesaw.arrays import Array
from seesaw.data.columns import SPLIT_WORDS, as_text
from seesaw.data.dataset import ALWAYS
from seesaw.data.graph import Graph
from seesaw.data.order import id_order
from seesaw.data.times import in_order
from seesaw.errors import SeesawError, counted, examples
from seesaw.notes import Message, Note


@dataclass(frozen=True)
class Splitting:
    """The columns that a drawn split follows, if any."""

    time: str | None = None
    groups: str | None = None

    @property
    def columns(self) -> list[str]:
        return [column for column in (self.time, self.groups) if column is not None]


def split_nodes(
    graph: Graph, strata: Array, splitting: Splitting, seed: int, noun: str = "node"
) -> tuple[list[Array], list[Note]]:
    """Return the three parts, and notes. `strata` is -1 for a node with no label."""
    # Drawn in the order of the ids, so that the order of a file's rows changes no split.
    rng, order = np.random.default_rng(seed), id_order(graph.ids)
    labelled = order[strata[order] >= 0]
    if len(splitting.columns) + (graph.split is not None) > 1:
        other_cure = Message(", or `ignore={column}`", column=graph.split) if graph.split else ""
        raise SeesawError(
            Message(
                "A split follows one of: a split column, `split_time` and `split_groups`. Leave "
                "out the others{other_cure}.",
                other_cure=other_cure,
            )
        )
    own = moments_of(graph, labelled, noun)
    if own is not None and not splitting.columns and graph.split is None:
        template = (
            "Split the labelled {noun}s 70/15/15 by time: the earliest train, and the latest test."
        )
        parts = in_order(labelled, own[labelled], (0.7, 0.85))
        return parts, [Note("split", template, noun=noun)]
    if splitting.time is not None:
        is_own = own is not None and graph.roles.get(graph.column(splitting.time).name) == "time"
        moments = (
            own[labelled]
            if own is not None and is_own
            else _moments(graph.column(splitting.time).gather(labelled))
        )
        note = Note(
            "split",
            "Split 60/20/20 by {column!r}: the earliest train, and the latest test.",
            column=splitting.time,
        )
        return in_order(labelled, moments), [
            note,
            *[_future_leaks(splitting.time, noun)] * (own is None),
        ]
    if splitting.groups is not None:
        groups = _numbered(graph.column(splitting.groups).gather(labelled))
        note = Note(
            "split",
            "Split about 60/20/20 at random, keeping each {column!r} in one part.",
            column=splitting.groups,
        )
        return in_order(labelled, rng.permutation(groups.max() + 1)[groups]), [note]
    if graph.split is None:
        parts = stratified(labelled, strata, (0.2, 0.2), rng)
        return parts, [
            Note(
                "split",
                "Split the labelled {noun}s 60/20/20 at random, stratified by label.",
                noun=noun,
            )
        ]
    words = as_text(graph.column(graph.split)).str.to_lowercase()
    if strange := sorted(set(words.drop_nulls()) - set(SPLIT_WORDS)):
        raise SeesawError(
            f"The split column {graph.split!r} holds {examples(strange)}. "
            "Use train, val, test or a blank."
        )
    marks = words.replace(SPLIT_WORDS).fill_null("").to_numpy()
    train, val, test = (labelled[marks[labelled] == part] for part in ("train", "val", "test"))
    notes = []
    if blank := int(np.sum((marks != "") & (strata < 0))):
        notes.append(
            Note(
                "split-blanks",
                "Left out of the split: {nodes} with no label.",
                nodes=counted(blank, noun),
            )
        )
    if not len(val):
        if own is None or not len(train):
            train, val = stratified(train, strata, (0.2,), rng)
        else:
            is_late = own[train] > np.quantile(own[train], 0.8, method="lower")
            train, val = train[~is_late], train[is_late]
        template = "No {noun} is marked val, so {which} fifth of the training {noun}s validate."
        notes.append(Note("split", template, noun=noun, which="a" if own is None else "the latest"))
    return [train, val, test], notes


def _numbered(column: pl.Series) -> Array:
    """Return the number of each node's group. A node with no group is a group of its own."""
    groups = as_text(column).rank("dense").cast(pl.Int64).fill_null(-1).to_numpy()
    return np.where(groups < 0, groups.max() + 1 + np.arange(len(groups)), groups)


def groups_of(graph: Graph, splitting: Splitting) -> Array:
    """Return a number for each node that it shares with its group."""
    if splitting.groups is None:
        return np.arange(graph.num_nodes)
    return _numbered(graph.column(splitting.groups))


def times_of(graph: Graph, splitting: Splitting, labelled: Array) -> Array | None:
    """Return each labelled node's value in the column that orders the split, if there is one."""
    if splitting.time is None:
        return None
    times = np.zeros(graph.num_nodes)
    times[labelled] = _moments(graph.column(splitting.time)[labelled])
    return times


def moments_of(graph: Graph, labelled: Array, noun: str) -> Array | None:
    """Return the time of every node, or None if the labelled ones have none."""
    times = graph.dataset.node_times if graph.dataset else None
    if times is None or not np.any(times[labelled] > ALWAYS):
        return None
    if len(timeless := labelled[times[labelled] == ALWAYS]):
        raise SeesawError(
            f"{counted(len(timeless), f'labelled {noun}')} lack the time that the others have: "
            f"{examples((graph.ids[row] for row in timeless), 3)}. Give them one, or blank "
            "their labels."
        )
    return times


def _future_leaks(column: str, noun: str) -> Note:
    of_nodes = Message("`node_time={column}`, with `edge_time` if edges have times", column=column)
    return Note.warning(
        "future-leaks",
        "`split_time` only orders the split. Later edges still reach earlier {noun}s, so the "
        "scores may be far too high. To keep the future out, use {cure}.",
        noun=noun,
        cure=of_nodes if noun == "node" else Message("`edge_time={column}`", column=column),
    )


def stratified(
    nodes: Array, strata: Array, held_out: tuple[float, ...], rng: np.random.Generator
) -> list[Array]:
    """Return the training nodes, then each held-out share. A tiny class fills them in order."""
    part = np.zeros(len(strata), np.int64)
    for stratum in np.unique(strata[nodes]):
        members = rng.permutation(nodes[strata[nodes] == stratum])
        count = len(members)
        for index, share in enumerate(held_out, 1):
            size = min(max(round(share * count), 1), len(members) - 1)
            part[members[:size]], members = index, members[size:]
    return [nodes[part[nodes] == index] for index in range(len(held_out) + 1)]


def _moments(column: pl.Series) -> Array:
    if column.dtype.is_temporal():
        column = column.to_physical()
    texts = as_text(column)
    moments = texts.cast(pl.Float64, strict=False)
    if moments.has_nulls() and texts.str.contains(r"^\d{4}-\d\d").fill_null(False).all():
        moments = texts.rank("dense")  # ISO dates sort as text
    if len(odd := texts.filter(moments.is_null()).fill_null("")):
        raise SeesawError(
            f"Column {column.name!r} must give every labelled node a number or an ISO date such "
            f"as 2024-01-31, and holds {examples(odd, 3)}."
        )
    return moments.to_numpy()
