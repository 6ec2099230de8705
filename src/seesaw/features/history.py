"""Columns that describe what happened around an example before its cutoff."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Self, cast

import numpy as np

from seesaw.arrays import Array
from seesaw.data.events import EventIndex
from seesaw.data.times import clock
from seesaw.features.encoders import quick_log
from seesaw.features.log import Log, LogExamples
from seesaw.features.named import Columns, Neighbourhoods
from seesaw.features.view import LABEL_TOTALS, View
from seesaw.kernels.cutoffs import is_known
from seesaw.store.keys import content_key

PRIOR = 2  # labels, by which a mean leans to the usual one
_OLDEST = 1e9  # times the usual gap, for what has no time
_PARTS = np.float32(20)  # of a usual amount; below one such part, a ratio is only noise


@dataclass(frozen=True)
class Known:
    """What is known of the nodes, the edges and the labels, as a few dense columns each."""

    nodes: Array
    edges: Array
    labels: Array  # of the examples, centred, with NaN where there is none to read
    unit: float  # the usual time between a node's events
    windows: Array
    has_dates: bool
    is_local: bool = False  # only the examples' own ends are read, as in a log beyond memory

    @classmethod
    def of(cls, plan: dict[str, Array], nodes: Array, edges: Array, labels: Array) -> Self:
        centred = np.asarray((labels - plan["prior"])[:, plan["label_columns"]], np.float32)
        clock = float(plan["unit"][0]), plan["windows"], bool(plan["has_dates"][0])
        return cls(nodes, edges, centred, *clock, "is_local" in plan)


class LabelIndexes:
    """The labels of a log's examples by each end, by each pair and of all, from when they count."""

    def __init__(self, log: Log, known: Known) -> None:
        self._log, self._labels, self._is_local = log, known.labels, known.is_local
        self._is_labelled = ~np.isnan(known.labels[:, 0])

    @classmethod
    def of(cls, log: Log, known: Known) -> Self:
        """Return the log's last ones if they are of the same labels, as a model's training left."""
        last, key = log.memo, content_key(known.labels, known.is_local)
        if key not in last:
            last.clear()
            last[key] = cls(log, known)
        return cast(Self, last[key])

    @cached_property
    def of_ends(self) -> EventIndex:
        """An edge's label stands beside what it adds to the other end's mean label at the time."""
        log, size, is_on_edges = self._log, 2 * self._log.view.nodes, self._log.is_on_edges
        carried = log.edges if is_on_edges else log.others
        kept = np.flatnonzero(self._is_labelled[carried])
        keys, times, labels = log.keys[kept], log.when_labelled(kept), self._labels[carried[kept]]
        index = EventIndex(keys, times, values=labels, size=size)
        if not is_on_edges or self._is_local:
            return index
        opposite = (2 * log.others[kept] + (~keys & 1))[:, None, None]
        cutoffs = times if log.view.is_timed else np.full(len(times), log.end)
        usual = index.pooled(opposite, cutoffs, PRIOR)[:, 0, 1:]
        index.add_up(np.hstack([labels, labels - usual]), index.rows)
        return index

    @cached_property
    def _labelled(self) -> tuple[Array, Array]:
        """The rows of the examples that have labels, and when those become known."""
        rows = self._log.examples(np.flatnonzero(self._is_labelled)).rows
        return rows, self._log.label_times(rows)

    @cached_property
    def of_all(self) -> EventIndex:
        rows, times = self._labelled
        return EventIndex(np.zeros_like(rows), times, values=self._labels[rows], size=1)

    @cached_property
    def of_pairs(self) -> EventIndex:
        rows, times = self._labelled
        return self._log.by_pairs(rows, times, self._labels[rows])


class LogHistory:
    """The events and labels of a log, indexed for examples in any order."""

    def __init__(self, log: Log, known: Known, neighbours: int) -> None:
        self.log, self.known, self.neighbours = log, known, neighbours
        self.is_on_edges = log.is_on_edges

    @cached_property
    def _labels(self) -> LabelIndexes:
        return LabelIndexes.of(self.log, self.known)

    @cached_property
    def _of_attributes(self) -> EventIndex:
        return self.log.of_others(self.known.nodes)

    def totals(self, examples: LogExamples) -> Columns:
        """Total the events of each end, of the pair, of all, and at two hops."""
        view, now = self.log.view, examples.cutoffs
        columns = self._own(examples) | {"ends' attributes": self._attributes_of_ends(examples)}
        if view.past:
            past = view.past.columns
            return columns | {n: past[n][examples.rows] for n in past if n != LABEL_TOTALS}
        near = self.of_ends(examples) | (self.of_pair(examples) if self.is_on_edges else {})
        if self.known.is_local:
            return columns | rounded(near)
        columns |= near
        if view.is_timed:
            index, everyone = self._labels.of_all, np.zeros((len(now), 1), np.int32)
            lagged, windows = examples.label_cutoffs, self.known.windows
            found = index.aggregate(everyone, lagged, windows, nows=now, prior=PRIOR)[:, 0]
            # Counts and totals of all time only tell the date, which is always new.
            spans = found[:, index.count_feature :].reshape(len(now), len(windows) + 1, -1)
            columns["time since any label"] = quick_log(self._ages(found[:, 1:2]))
            columns["all labels"] = spans[:, 1:, 1:]
        keys = _keys_of(examples)
        if self.known.nodes.size:
            means = self._of_attributes.pooled(keys[..., None], now)
            columns["neighbours' attributes"] = means[..., 1:]
        if not self.neighbours:
            return columns
        latest = self.log.others_at(self.log.events.last(keys, now, self.neighbours))
        return columns | {"latest neighbours": self._standing(latest, examples)}

    def of_ends(self, examples: LogExamples) -> Columns:
        """Total the events and the labels of each of the examples' ends, out and in apart."""
        keys, now, windows = _keys_of(examples), examples.cutoffs, self.known.windows
        amounts, lagged = self.log.view.amounts, examples.label_cutoffs
        of_events, of_labels = self.log.events, self._labels.of_ends
        events = of_events.aggregate(keys, now, windows, summed=amounts)
        labels = of_labels.aggregate(keys, lagged, windows, nows=now, prior=PRIOR)
        waiting = events[..., of_events.count_feature] - labels[..., of_labels.count_feature]
        columns = {"unlabelled events": quick_log(waiting)}
        if amounts:
            columns["amounts against the usual"] = self._ratios(examples, events)
        return columns | {
            "ends' events": self._logged(events),
            "ends' labels": self._logged(labels),
        }

    def of_pair(self, examples: LogExamples) -> Columns:
        pairs, now = self.log.pairs[examples.rows, None] ^ [0, 1], examples.cutoffs
        events = self.log.of_pairs.aggregate(pairs, now, summed=self.log.view.amounts)
        labels = self._labels.of_pairs.aggregate(pairs, examples.label_cutoffs, nows=now)
        return {"pair's events": self._logged(events), "pair's labels": self._logged(labels)}

    def _logged(self, totals: Array) -> Array:
        for column in range(2):  # NumPy is slow along a short last axis
            totals[..., column] = self._ages(totals[..., column])
        return quick_log(totals)

    def _ratios(self, examples: LogExamples, events: Array) -> Array:
        """Set an edge's amounts against its ends' means, and recent means against all time's.

        Trees cannot divide, so a payment of five times its card's usual would escape them.
        """
        amounts, width = self.log.view.amounts, self.log.channels.shape[1]
        spans = events[..., self.log.events.count_feature :].reshape(
            *events.shape[:2], len(self.known.windows) + 1, -1
        )
        means = quick_log(_PARTS * spans[..., 1 + width - amounts : 1 + width])
        has_any = spans[..., :1] > 0
        ratios = [(means[:, :, 1:] - means[:, :, :1]) * has_any[:, :, 1:]]
        if self.is_on_edges:
            own = quick_log(_PARTS * self.log.channels[examples.rows, None, None, -amounts:])
            ratios.append((own - means) * has_any)
        return np.concatenate(ratios, axis=2)

    def neighbourhoods(self, examples: LogExamples) -> Neighbourhoods:
        """Describe each example, its ends, and each end's latest events."""
        log, now, count = self.log, examples.cutoffs, max(self.neighbours, 1)
        latest = _taken(log.contacts.rows, log.contacts.last(examples.ends, now, count), -1)
        is_there, shape = latest >= 0, latest.shape
        others, times, edges = (
            _taken(log.others, latest, -1),
            _taken(log.times, latest),
            _taken(log.edges, latest),
        )
        labels = self.known.labels[edges if self.is_on_edges else others]
        label_times = log.when_labelled(latest) if len(log.times) else times
        is_labelled = is_known(label_times, examples.label_cutoffs[:, None, None])
        is_labelled &= ~np.isnan(labels[..., 0])
        nodes = np.hstack([examples.ends, others.reshape(len(now), -1)])
        standing, ends = self._standing(nodes[..., None], examples), shape[1]
        marks = {
            "is there": is_there,
            "age": quick_log(self._ages((now[:, None, None] - times).astype(np.float32))),
            "comes in": _taken(log.keys, latest) & 1,
            "is with the other end": others == examples.ends[:, ::-1, None],
            "is labelled": is_labelled,
        }
        events = {name: mark[..., None] for name, mark in marks.items()} | {
            "label": np.where(is_labelled[..., None], labels, 0),
            "channels": quick_log(_taken(self.log.channels, edges)),
            "attributes": self._attributes(others, now),
            "standing": standing[:, ends:].reshape(*shape, -1),
        }
        return Neighbourhoods(
            self._own(examples),
            {"attributes": self._attributes_of_ends(examples), "standing": standing[:, :ends]},
            {name: np.where(is_there[..., None], own, 0) for name, own in events.items()},
        )

    def _standing(self, groups: Array, examples: LogExamples) -> Array:
        """Return the mean count and the mean labels of each group of nodes, out and in."""
        keys = np.repeat(2 * groups.astype(np.int64), 2, axis=1)
        keys[:, 1::2] += 1
        counts = self.log.events.pooled(keys, examples.cutoffs, means=False)
        labels = self._labels.of_ends.pooled(keys, examples.label_cutoffs, PRIOR)[..., 1:]
        return np.concatenate([quick_log(counts), labels], axis=2).reshape(*groups.shape[:2], -1)

    def _attributes(self, nodes: Array, cutoffs: Array) -> Array:
        """Return the attributes of nodes other than the example, as far as they were known."""
        values, born = self.known.nodes[nodes], self.log.view.known_at
        if born is None:
            return values
        seen = is_known(born[nodes], cutoffs.reshape(-1, *[1] * (nodes.ndim - 1)))
        return np.asarray(values * seen[..., None])

    def _attributes_of_ends(self, examples: LogExamples) -> Array:
        if self.is_on_edges:
            return self._attributes(examples.ends, examples.cutoffs)
        return np.asarray(self.known.nodes[examples.ends])

    def _own(self, examples: LogExamples) -> Columns:
        """Return what an example brings beside its ends: an edge's columns, and the time of day."""
        columns = {"edge columns": np.empty((len(examples.rows), 0), np.float32)}
        if self.is_on_edges:
            columns["edge columns"] = self.known.edges[examples.rows]
            columns["edge channels"] = quick_log(self.log.channels[examples.rows])
        if self.known.has_dates:
            columns["clock"] = clock(examples.cutoffs[:, None])
        return columns

    def _ages(self, spans: Array) -> Array:
        """Return lengths of time in the usual gap between events. A length of -1 means never."""
        if not self.log.has_times:
            return np.zeros_like(spans)
        ages = np.minimum(spans / np.float32(self.known.unit), _OLDEST)
        return np.where(spans < 0, _OLDEST, ages)


def _keys_of(examples: LogExamples) -> Array:
    return np.asarray(2 * examples.ends[:, :, None] + np.arange(2)).reshape(len(examples.rows), -1)


def rounded(columns: Columns) -> Columns:
    """Return the columns in half precision, in which a long log's go to the disk."""
    return {name: block.astype(np.float16) for name, block in columns.items()}


def label_totals(view: View, side: int) -> Callable[[LogExamples], Array]:
    """Return what gives the count of the known labels at one end of some edges, and their sums."""
    if past := view.past:
        return lambda examples: past.columns[LABEL_TOTALS][examples.rows, side]
    labels, nodes = cast(Array, view.labels), view.ends[:, side]
    times = (
        view.label_times
        if view.label_times is not None
        else Log.of(view).label_times(np.arange(len(nodes)))
    )
    keys = np.where(np.isnan(labels[:, 0]), -1, nodes)
    index = EventIndex(keys, times, values=np.nan_to_num(labels), size=view.nodes)
    return lambda examples: index.counts_and_sums(nodes[examples.rows], examples.cutoffs)


def _taken(array: Array, rows: Array, blank: int = 0) -> Array:
    """Return these rows of an array, and `blank` for a row of -1."""
    if not len(array):
        return np.full((*rows.shape, *array.shape[1:]), blank, array.dtype)
    found: Array = array[rows]
    found[rows < 0] = blank
    return found
