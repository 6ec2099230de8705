"""A log of labelled edges that grows, and its history, whose indexes are kept up to date."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from seesaw.arrays import Array, grown, unique
from seesaw.data.events import places_within
from seesaw.data.live_events import LiveIndex
from seesaw.features.history import PRIOR, Known, LabelIndexes, LogHistory
from seesaw.features.log import Log, channels_of
from seesaw.features.view import View


def written(array: Array, rows: Array, values: Array) -> Array:
    """Return the array with these rows set. It may end in spare rows."""
    array = grown(array, rows.max(initial=-1) + 1)
    array[rows] = values
    return array


def _events_of(edges: Array) -> Array:
    return np.asarray(2 * edges[:, None] + np.arange(2)).ravel()


class LiveLog(Log):
    """Edge e has the events 2e and 2e + 1. Only its indexes are in the order of time."""

    events: LiveIndex
    contacts: LiveIndex
    of_pairs: LiveIndex

    def __init__(self, view: View, ranks: Callable[[Array], Array]) -> None:
        """It starts empty. `ranks` gives the order in which a batch would have some nodes."""
        none, self._ranks = np.zeros(0, np.int32), ranks
        view = view.with_edges(none)
        born = None if view.known_at is None else np.zeros(0)
        self.view = replace(view, label_times=np.zeros(0), known_at=born, edge_columns=None)
        self.channels, self._edge_times, self.times = channels_of(view), np.zeros(0), np.zeros(0)
        self.edges, self.keys, self.others, self.pairs = (none.copy() for _ in range(4))
        self.events = LiveIndex(self.channels.shape[1], self._ties)
        self.contacts, self.of_pairs = LiveIndex(0, self._ties), LiveIndex(self.channels.shape[1])
        self.nodes, self.end = 0, np.inf
        self._first_pairs, self.later_pairs = np.zeros(0, np.int64), dict[int, int]()

    def _ties(self, events: Array) -> list[Array]:
        edges, view = events >> 1, self.view
        ends = self._ranks(view.ends[edges])
        return [events, *view.channels[edges, :2].T[::-1], view.relations[edges], *ends.T[::-1]]

    def others_at(self, places: Array) -> Array:
        return np.where(places < 0, -1, self.others[self.events.rows[places]])

    def pair_keys(self, ends: Array) -> Array:
        """Return each ordered pair's key. A new pair gets one in `later_pairs`."""
        codes = ends.min(axis=1).astype(np.int64) << 32 | ends.max(axis=1)
        if not len(self._first_pairs):
            self._first_pairs = np.append(unique(codes), np.iinfo(np.int64).max)
        numbers, later = self._first_pairs.searchsorted(codes), self.later_pairs
        for row in np.flatnonzero(self._first_pairs[numbers] != codes):
            numbers[row] = later.setdefault(int(codes[row]), len(self._first_pairs) + len(later))
        return np.asarray(2 * numbers + (ends[:, 0] > ends[:, 1]))

    def at(self, ends: Array, times: Array) -> Array:
        """Return the edges that have the ends and the time of any of these."""
        keys = self.pair_keys(ends)
        start, end = (
            self.of_pairs.before(keys, t)[1] for t in (times, np.nextafter(times, np.inf))
        )
        return unique(self.of_pairs.rows[places_within(start, end)[1]])

    def write(self, edges: Array, nodes: Array, own: View) -> None:
        """Set these edges and nodes to those of another view, and index nothing."""
        view, ends, events = self.view, nodes[own.ends], _events_of(edges)
        assert own.edge_times is not None and view.label_times is not None
        known_at = own.edge_times if own.label_times is None else own.label_times
        if view.known_at is not None and own.known_at is not None:
            view = replace(view, known_at=written(view.known_at, nodes, own.known_at))
        self.view = replace(
            view,
            ends=written(view.ends, edges, ends),
            relations=written(view.relations, edges, own.relations),
            channels=written(view.channels, edges, own.channels),
            label_times=written(self.view.label_times, edges, known_at),  # type: ignore[arg-type]
        )
        self.nodes = max(self.nodes, nodes.max(initial=0) + 1)
        self.channels = written(self.channels, edges, channels_of(own))
        self._edge_times = written(self._edge_times, edges, own.edge_times)
        self.pairs = written(self.pairs, edges, self.pair_keys(ends))
        self.times = written(self.times, events, own.edge_times.repeat(2))
        self.edges = written(self.edges, events, events >> 1)
        self.keys = written(self.keys, events, 2 * ends.ravel() + (events & 1))
        self.others = written(self.others, events, ends[:, ::-1].ravel())

    def rewrite(self, edges: Array, *, are_there: bool = True) -> None:
        """Put edges that are written into the indexes, or take them out."""
        events = _events_of(edges)
        keys, times = np.where(are_there, self.keys[events], -1), self.times[events]
        self.events.reserve(2 * self.nodes)
        self.events.rewrite(events, keys, times, self.channels[events >> 1])
        self.contacts.rewrite(events, keys >> 1, times)
        pairs = np.where(are_there, self.pairs[edges], -1)
        self.of_pairs.rewrite(edges, pairs, times[::2], self.channels[edges])


class LiveKnown(LabelIndexes):
    """What the models with the same projections and prior know of a live log."""

    of_ends: LiveIndex
    of_all: LiveIndex
    of_pairs: LiveIndex

    def __init__(self, log: LiveLog, like: Known) -> None:
        self.log, width = log, like.labels.shape[1]
        self.nodes, self.edges, self.labels = like.nodes[:0], like.edges[:0], like.labels[:0]
        self._copies = 1 if like.is_local else 2  # of each label, as in a batch
        self.of_ends = LiveIndex(self._copies * width)
        self.of_attributes = LiveIndex(like.nodes.shape[1])
        self.of_all, self.of_pairs = LiveIndex(width), LiveIndex(width)

    def write(self, edges: Array, nodes: Array, own: Known) -> None:
        self.nodes = written(self.nodes, nodes, own.nodes)
        self.edges = written(self.edges, edges, own.edges)
        self.labels = written(self.labels, edges, own.labels)

    def rewrite(self, edges: Array, *, are_there: bool = True) -> None:
        log, events, labels = self.log, _events_of(edges), self.labels[edges]
        is_labelled, known_at = are_there & ~np.isnan(labels[:, 0]), log.label_times(edges)
        self.of_all.rewrite(edges, np.where(is_labelled, 0, -1), known_at, labels)
        self.of_pairs.rewrite(edges, np.where(is_labelled, log.pairs[edges], -1), known_at, labels)
        keys = np.where(is_labelled.repeat(2), log.keys[events], -1)
        self.of_ends.reserve(2 * log.nodes)
        values = np.tile(labels.repeat(2, axis=0), self._copies)
        later = self.of_ends.rewrite(events, keys, log.when_labelled(events), values)
        # Each stands beside what it added to the other end's mean.
        if self._copies > 1 and len(twins := later ^ 1):
            times, labels = log.when_labelled(twins), self.labels[twins >> 1]
            usual = self.of_ends.pooled(log.keys[later, None, None], times, PRIOR)[:, 0]
            values = np.hstack([labels, labels - usual[:, 1 : 1 + labels.shape[1]]])
            self.of_ends.rewrite(twins, log.keys[twins], times, values)
        if self.nodes.shape[1]:
            others, times, born = log.others[events], log.times[events], log.view.known_at
            times = times if born is None else np.maximum(times, born[others])
            keys = np.where(are_there, log.keys[events], -1)
            self.of_attributes.rewrite(events, keys, times, self.nodes[others])


class LiveHistory(LogHistory):
    """One model's reading of a live log as it now stands."""

    def __init__(self, live: LiveKnown, like: Known, neighbours: int) -> None:
        known = replace(like, nodes=live.nodes, edges=live.edges, labels=live.labels)
        super().__init__(live.log, known, neighbours)
        self._labels, self._of_attributes = live, live.of_attributes
