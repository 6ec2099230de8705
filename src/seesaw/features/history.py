"""Columns that describe what happened around a case before its moment."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from seesaw.arrays import Array
from seesaw.data.times import are_dates
from seesaw.features.encoders import quick_log
from seesaw.features.ledgers import Events, Latest, Ledger, Tally
from seesaw.features.log import Cases, Log

_CASES_AT_ONCE = 1024  # so that a batch stays in the cache
_PRIOR = 2  # labels, by which a mean leans to the usual one
_OLDEST = 1e9  # times the usual gap, for what has no time
_MOST_RELATION_CHANNELS = 6
_DAY = 86400
_NO_WINDOWS = np.empty(0)


@dataclass(frozen=True)
class Known:
    """What is known of the nodes, the edges and the labels, as a few dense columns each."""

    nodes: Array
    edges: Array
    labels: Array  # of the cases, centred, with NaN where there is none to read
    unit: float  # the usual time between a node's events
    windows: Array
    has_dates: bool


class Sweep:
    """One pass over a log. Each batch of cases must come after the last."""

    def __init__(self, log: Log, known: Known) -> None:
        self.log, self.known, view = log, known, log.view
        channels, relations = view.channels, min(len(view.schema), _MOST_RELATION_CHANNELS)
        if relations > 1:
            flags = view.relations[:, None] == np.arange(relations)
            channels = np.hstack([flags, channels], dtype=np.float32)
        self.channels, self.events = channels, log.events(channels[log.edges])
        self.is_on_edges = view.cases == "edges"
        has_label = ~np.isnan(known.labels[:, 0])
        carried = log.edges if self.is_on_edges else log.others
        kept = np.flatnonzero(has_label[carried])
        kept = kept[np.argsort(log.when_labelled(kept), kind="stable")]
        labels, times = known.labels[carried[kept]], log.when_labelled(kept)
        if self.is_on_edges:
            labels = self._with_surprises(kept, times, labels)
        self.labels = Events(log.keys[kept], times, labels, self.events.size)
        self._tallies = (
            Tally(log.events(self.events.values[:, :0])),
            Tally(self.labels, prior=_PRIOR),
        )

    def _with_surprises(self, kept: Array, times: Array, labels: Array) -> Array:
        """Return the labels, each beside what it adds to the other end's mean label at the time."""
        log, keys = self.log, self.log.keys[kept]
        tally = Tally(Events(keys, times, labels, self.events.size), prior=_PRIOR)
        untils = times if log.view.is_timed else np.full(len(times), log.end)
        both = np.empty((len(kept), 2, labels.shape[1]), np.float32)
        for first in range(0, len(kept), _CASES_AT_ONCE):
            part = slice(first, first + _CASES_AT_ONCE)
            usual = tally.read(log.others[kept[part], None, None], untils[part])[:, 0, :, 1:]
            opposite = np.where(keys[part, None] & 1, usual[:, 0], usual[:, 1])
            both[part, 0], both[part, 1] = labels[part], labels[part] - opposite
        return both.reshape(len(kept), 2 * labels.shape[1])

    def standing(self, groups: Array, cases: Cases) -> Array:
        """Return the mean count of events and the mean labels of each group of nodes."""
        counts = self._tallies[0].read(groups, cases.moments)
        labels = self._tallies[1].read(groups, cases.label_moments)[..., 1:]
        return np.concatenate([quick_log(counts), labels], axis=3).reshape(*groups.shape[:2], -1)

    def attributes(self, nodes: Array, moments: Array) -> Array:
        """Return the attributes of nodes other than the case itself, as far as they were known."""
        values, born = self.known.nodes[nodes], self.log.view.described
        if born is None:
            return values
        is_known = born[nodes] < moments.reshape(-1, *[1] * (nodes.ndim - 1))
        return np.asarray(values * is_known[..., None])

    def of_ends(self, cases: Cases) -> Array:
        if self.is_on_edges:
            return self.attributes(cases.ends, cases.moments)
        return np.asarray(self.known.nodes[cases.ends])

    def own(self, cases: Cases) -> list[Array]:
        """Return what a case brings beside its ends: an edge's columns, and the time of day."""
        columns = [np.empty((len(cases.rows), 0), np.float32)]
        if self.is_on_edges:
            columns += [self.known.edges[cases.rows], quick_log(self.channels[cases.rows])]
        if self.known.has_dates:
            days = cases.moments[:, None] / _DAY
            columns.append(np.hstack([days % 1, (days + 3) % 7 / 7], dtype=np.float32))
        return columns

    def ages(self, spans: Array) -> Array:
        """Return lengths of time in the usual gap between events. A length of -1 means never."""
        if not self.log.has_times:
            return np.zeros_like(spans)
        return np.where(
            spans < 0, _OLDEST, np.minimum(spans / np.float32(self.known.unit), _OLDEST)
        )


def has_dates(log: Log, moments: Array) -> bool:
    return log.view.is_timed and are_dates(moments)


def in_batches(cases: Cases, table: Callable[[Cases], Array]) -> Iterator[tuple[Array, Array]]:
    """Yield the rows of each batch of cases, and its table."""
    for first in range(0, len(cases.rows), _CASES_AT_ONCE):
        batch = cases[first : first + _CASES_AT_ONCE]
        yield batch.rows, table(batch)


class Aggregates(Sweep):
    """Totals of a case's ends, out and in apart, of its pair, of all cases, and at two hops."""

    def __init__(self, log: Log, known: Known, neighbours: int) -> None:
        super().__init__(log, known)
        view, windows = log.view, known.windows
        self._events = Ledger(self.events, windows, summed=view.amounts)
        self._labels = Ledger(self.labels, windows, prior=_PRIOR)
        self._latest = Latest(log.events(log.others), neighbours)
        self._attributes = Tally(log.of_others(known.nodes)) if known.nodes.size else None
        labelled = log.cases(np.flatnonzero(~np.isnan(known.labels[:, 0])))
        times = log.label_times(labelled.rows)
        labels = known.labels[labelled.rows]
        everywhere = Events(np.zeros(len(times), np.int32), times, labels, 1)
        self._all = Ledger(everywhere, windows, prior=_PRIOR) if view.is_timed else None
        if self.is_on_edges:
            size, is_repeated = int(log.pairs.max(initial=0) | 1) + 1, log.pairs > 1
            out, kept = (log.keys & 1 == 0) & is_repeated[log.edges], is_repeated[labelled.rows]
            edges = log.edges[out]
            each = Events(log.pairs[edges], log.times[out], self.channels[edges], size)
            self._pairs = Ledger(each, _NO_WINDOWS, summed=view.amounts)
            self._pair_labels = Ledger(
                Events(log.pairs[labelled.rows[kept]], times[kept], labels[kept], size), _NO_WINDOWS
            )

    def table(self, cases: Cases) -> Array:
        count, now, lagged = len(cases.rows), cases.moments, cases.label_moments
        keys = (2 * cases.ends[:, :, None] + np.arange(2)).reshape(count, -1)
        events, labels = self._events.read(keys, now, now), self._labels.read(keys, lagged, now)
        totals = [events, labels]
        if self.is_on_edges:
            pairs = self.log.pairs[cases.rows, None] ^ np.arange(2)
            totals += [
                self._pairs.read(pairs, now, now),
                self._pair_labels.read(pairs, lagged, now),
            ]
        unlabelled = events[..., self._events.count] - labels[..., self._labels.count]
        columns = [*self.own(cases), self.of_ends(cases), quick_log(unlabelled)]
        for each in totals:
            each[..., :2] = self.ages(each[..., :2])
            columns.append(quick_log(each))
        if self._all:
            found = self._all.read(np.zeros((count, 1), np.int32), lagged, now)[:, 0]
            # Counts and totals of all time only tell the date, which is always new.
            spans = found[:, self._all.count :].reshape(count, len(self.known.windows) + 1, -1)
            columns += [quick_log(self.ages(found[:, 1:2])), spans[:, 1:, 1:]]
        if self._attributes:
            columns.append(self._attributes.read(cases.ends[..., None], now)[..., 1:])
        columns.append(self.standing(self._latest.read(keys, now), cases))
        return np.hstack([column.reshape(count, -1) for column in columns], dtype=np.float32)


class Neighbourhoods(Sweep):
    """A case's own columns, then those of each end, and then each end's latest events."""

    def __init__(self, log: Log, known: Known, neighbours: int) -> None:
        super().__init__(log, known)
        places = np.arange(len(log.keys), dtype=np.int32)
        self._latest = Latest(Events(log.keys >> 1, log.times, places, log.view.nodes), neighbours)

    def parts(self, cases: Cases) -> tuple[Array, Array, Array]:
        """Return cases x columns, cases x ends x columns, and cases x ends x events x columns.

        An event's first column says whether there is one, and its second is the log of its age.
        """
        log, now = self.log, cases.moments
        places = self._latest.read(cases.ends, now)
        is_there, shape = places >= 0, places.shape

        def taken(array: Array) -> Array:
            return np.asarray(array[places]) if len(array) else np.zeros(shape, array.dtype)

        others, times, edges = (
            np.where(is_there, taken(log.others), -1),
            taken(log.times),
            taken(log.edges),
        )
        labels = self.known.labels[edges if self.is_on_edges else others]
        label_times = log.when_labelled(places) if len(log.times) else times
        is_labelled = ~np.isnan(labels[..., 0]) & (label_times < cases.label_moments[:, None, None])
        nodes = np.hstack([cases.ends, others.reshape(len(now), -1)])
        standing, ends = self.standing(nodes[..., None], cases), shape[1]
        marks = (
            is_there,
            quick_log(self.ages((now[:, None, None] - times).astype(np.float32))),
            taken(log.keys) & 1,
            others == cases.ends[:, ::-1, None],
            is_labelled,
        )
        columns = (
            np.stack(marks, axis=3),
            np.where(is_labelled[..., None], labels, 0),
            quick_log(self.channels[edges])
            if len(self.channels)
            else np.zeros((*shape, self.channels.shape[1])),
            self.attributes(others, now),
            standing[:, ends:].reshape(*shape, -1),
        )
        events = np.concatenate(columns, axis=3, dtype=np.float32)
        events[~is_there] = 0
        of_ends = np.concatenate([self.of_ends(cases), standing[:, :ends]], axis=2)
        return np.hstack(self.own(cases)), of_ends, events

    def table(self, cases: Cases) -> Array:
        return np.hstack([part.reshape(len(cases.rows), -1) for part in self.parts(cases)])
