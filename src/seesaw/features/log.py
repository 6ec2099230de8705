"""A view as a log of events, and the examples that ask what happened before them.

Each edge is two events, one for each end. Their key is twice the node, plus 1 if the edge comes
in. Without times, every event is at 0 and every example at 1.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import polars as pl

from seesaw.arrays import Array
from seesaw.data.dataset import ALWAYS
from seesaw.data.events import EventIndex, usual_gap, windows_from
from seesaw.data.times import cutoffs_of
from seesaw.features.view import View

_MOST_RELATION_CHANNELS = 6


@dataclass(frozen=True)
class LogExamples:
    """Some examples, in the order of their cutoffs."""

    rows: Array  # among all nodes, or all edges
    ends: Array  # examples x 1 for nodes, and examples x 2 for edges
    cutoffs: Array
    label_cutoffs: Array  # an example sees the labels before this, which may be earlier than it is

    def __getitem__(self, part: Array | slice) -> Self:
        return replace(self, **{name: array[part] for name, array in vars(self).items()})


def channels_of(view: View) -> Array:
    """Return what is totalled of each edge: flags of its relation, and its own channels."""
    if (relations := min(len(view.schema), _MOST_RELATION_CHANNELS)) < 2:
        return view.channels
    flags = view.relations[:, None] == np.arange(relations)
    return np.hstack([flags, view.channels], dtype=np.float32)


def _in_order(view: View, times: Array) -> Array:
    """Return the edges by time. Those of one time go by what they are, and not by their rows."""
    order = np.argsort(times, kind="stable").astype(np.int32)
    is_same = np.diff(times[order], prepend=np.nan, append=np.nan) == 0
    tied = order[is_tied := is_same[:-1] | is_same[1:]]
    columns = times[tied], *view.ends[tied].T, view.relations[tied], *view.channels[tied, :2].T
    frame = pl.DataFrame({str(place): column for place, column in enumerate(columns)})
    order[is_tied] = tied[
        frame.select(pl.arg_sort_by(frame.columns, maintain_order=True))[:, 0].to_numpy()
    ]
    return order


class Log:
    def __init__(self, view: View) -> None:
        self.view, ends, born = view, view.ends, view.node_times
        own = view.edge_times
        if own is None:
            own = np.full(len(ends), 0.0 if born is None else ALWAYS)
        # An edge with no time is part of its later end's row. Seen from a node, it leads to
        # something earlier, or else it has not happened yet.
        seen = np.column_stack([own, own])
        if born is not None:
            inherited = born[ends[:, ::-1]] if view.level == "nodes" else born[ends].max(1)[:, None]
            seen = np.where(seen > ALWAYS, seen, inherited)
        self._edge_times, times, edges = seen[:, 0], seen.ravel(), _in_order(view, own)
        order = np.column_stack([2 * edges, 2 * edges + 1]).ravel()
        order = order[np.argsort(times[order], kind="stable")]
        self.times, self.edges = times[order], order >> 1
        self.keys, self.others = 2 * ends.ravel()[order] + (order & 1), ends.ravel()[order ^ 1]
        dated = [self.times[-1:], born if born is not None else [], [-1.0]]
        latest = float(np.concatenate(dated)[: -1 if len(times) else None].max())
        self.end = np.nextafter(latest, np.inf) if self.has_times and latest > ALWAYS else 1.0
        self.memo: dict[str, Any] = {}  # of the labels' indexes

    @classmethod
    def of(cls, view: View, *, keep: bool = False) -> "Log":
        """Return the view's log. One that training has kept serves all, with its indexes."""
        log: Log = view.memo.get("log") or cls(view)
        return view.memo.setdefault("log", log) if keep else log

    @property
    def is_on_edges(self) -> bool:
        return self.view.level == "edges"

    @property
    def has_times(self) -> bool:
        return self.view.edge_times is not None or self.view.node_times is not None

    def examples(self, rows: Array) -> LogExamples:
        """Return these examples, each at its cutoff. One with none comes after the whole log."""
        cutoffs = cutoffs_of(self._own_times(rows))
        ends = self.view.ends[rows] if self.view.level == "edges" else rows[:, None]
        return LogExamples(rows, ends, cutoffs, cutoffs)[np.argsort(cutoffs, kind="stable")]

    def _own_times(self, rows: Array) -> Array:
        view = self.view
        if view.is_timed and view.level == "edges":
            return np.asarray(self._edge_times[rows])
        if view.is_timed and view.node_times is not None:
            return np.where(view.node_times[rows] > ALWAYS, view.node_times[rows], self.end)
        return np.full(len(rows), self.end)

    def label_times(self, rows: Array) -> Array:
        """Return when the labels of these examples become known."""
        if not self.view.is_timed:
            return np.zeros(len(rows))
        known = self.view.label_times
        return self._own_times(rows) if known is None else known[rows]

    def when_labelled(self, events: Array) -> Array:
        """Return when each event's label is known: its edge's, or that of its other end."""
        view, times = self.view, self.times[events]
        rows = self.edges[events] if view.level == "edges" else self.others[events]
        if view.level == "nodes" and view.known_at is not None:
            times = np.maximum(times, view.known_at[rows])
        known = view.label_times
        return np.asarray(times if known is None else np.maximum(times, known[rows]))

    def windows(self, count: int, until: float) -> tuple[float, Array]:
        """Return the usual time between a node's events, and windows from that up to months of it.

        Only the events before `until` are looked at.
        """
        is_known = (self.times > ALWAYS) & (self.times < until)
        if self.view.node_times is not None:
            is_known &= self.view.node_times[self.keys >> 1] < until
        times, nodes = self.times[is_known][-1_000_000:], self.keys[is_known][-1_000_000:] >> 1
        if (gap := usual_gap(nodes, times)) is None:
            return 1.0, np.empty(0)
        return gap, windows_from(gap, self.times[is_known], count)

    def index(self, values: Array | None = None, times: Array | None = None) -> EventIndex:
        """Return the events by their keys, perhaps with values that are known at other times."""
        times = self.times if times is None else times
        return EventIndex(self.keys, times, values=values, size=2 * self.view.nodes)

    @cached_property
    def channels(self) -> Array:
        return channels_of(self.view)

    @cached_property
    def events(self) -> EventIndex:
        return self.index(self.channels[self.edges])

    @cached_property
    def contacts(self) -> EventIndex:
        """Every event under its node, whichever way it went."""
        return EventIndex(self.keys >> 1, self.times, size=self.view.nodes)

    def others_at(self, places: Array) -> Array:
        """Return the other end at these places of the `events`, and -1 at -1."""
        return np.asarray(self._others_in_order[places])

    @cached_property
    def _others_in_order(self) -> Array:
        return np.append(self.others[self.events.rows], np.int32(-1))

    @cached_property
    def of_pairs(self) -> EventIndex:
        edges = self.edges[is_out := self.keys & 1 == 0]
        return self.by_pairs(edges, self.times[is_out], self.channels[edges])

    def by_pairs(self, edges: Array, times: Array, values: Array) -> EventIndex:
        """Return these edges under their ordered pairs, if those have several."""
        keys, size = self.pairs[edges], int(self.pairs.max(initial=0) | 1) + 1
        return EventIndex(np.where(keys > 1, keys, -1), times, values=values, size=size)

    def of_others(self, values: Array) -> EventIndex:
        """Return events that hold a value of the node at the other end, once that is known."""
        born = self.view.known_at
        times = None if born is None else np.maximum(self.times, born[self.others])
        return self.index(values[self.others], times)

    @cached_property
    def pairs(self) -> Array:
        """For each edge, the key of its ordered pair of nodes. The reverse has the other parity.

        Pairs with a single edge have no history, so they share the keys 0 and 1, which stay empty.
        """
        sources, targets = self.view.ends.T
        codes = np.minimum(sources, targets).astype(np.int64) << 32 | np.maximum(sources, targets)
        order = pl.Series(codes).arg_sort().to_numpy()
        is_new = np.diff(codes[order], prepend=-1, append=-1) != 0
        is_repeated = ~(is_new[:-1] & is_new[1:])
        numbers = np.empty(len(codes), np.int32)
        numbers[order] = np.cumsum(is_new[:-1] & is_repeated) * is_repeated
        return np.asarray(2 * numbers + (sources > targets), np.int32)
