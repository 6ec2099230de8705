"""The earlier rows that share a card, a shop or a pair of such things with an example's own.

There may be thousands for each example, so every statistic is a difference of running sums.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import partial
from typing import Any, TypeAlias, TypeVar, cast

import numpy as np
import polars as pl

from seesaw.arrays import Array
from seesaw.data.columns import as_text
from seesaw.data.database import Database
from seesaw.data.events import EventIndex, sorted_by
from seesaw.data.examples.rows import RowExamples
from seesaw.data.questions.table_rows import ColumnExamples
from seesaw.features.tables.channels import Channel, Channels
from seesaw.features.tables.paths import EVER, Feature, Path, RuleRole
from seesaw.kernels.windows import raise_to_powers

LABEL = ""  # in place of the name of the labels' column, which may be an expression
Found = TypeVar("Found")
Term: TypeAlias = tuple[int, int]  # a channel, and the power to which its values are raised
Events: TypeAlias = tuple[Array, Array, Array]  # each row's key, its time, and when it counts
_AT_ONCE = 1 << 15
_FEW_ROWS = 0.1  # of a table
_PENDING_WINDOWS, _LONG_WINDOWS = 3, 3
_OF_ROWS = {
    "count": "count of {rows}",
    "pace": "share of the {rows} that fall",
    "pending": "count of {table} rows that still wait for their {outcome}",
    "waiting": "mean wait of the {table} rows that still wait for their {outcome}",
}
_OF_RUNS, _OF_SPREAD = ("since", "streak", "onset", "before"), ("deviations", "trend")
_OF_CHANNELS = {
    "mean": "mean of {channel}",
    "ratio": "{channel} against its mean",
    "deviations": "{channel} in deviations from its mean",
    "trend": "rise in the mean of {channel}",
    "since": "time since the last with {channel}",
    "streak": "length of the unbroken run of {channel}",
    "onset": "time since the start of the unbroken run of {channel}",
    "before": "time since the last before the unbroken run of {channel}",
}


@dataclass(frozen=True)
class Shared(Path):
    """The rows of `table` whose `keys` have the values of the example's `anchors`.

    Each of those is a way to a column. With neither, all rows count, or those that `by` leads from.
    """

    kind = "shared"

    keys: list[list[str]] = field(default_factory=list)
    anchors: list[list[str]] = field(default_factory=list)
    # The time from which a row counts, if not its own: a column, or `LABEL` for its label's.
    outcome: str | None = None
    is_comparable: bool = False  # the example's own row has these channels too
    label: str = ""  # the target, as it was written

    def features(self, number: int) -> Iterator[Feature]:
        ever = len(self.spans) - 1
        yield Feature(number, -1, ever + 1, "age")
        for window in range(ever + 1):
            statistics = ["count"]
            if self.outcome is None and window < ever - 1:
                statistics.append("pace")
            if self.outcome and window < min(_PENDING_WINDOWS, ever):
                statistics += ["pending", "waiting"]
            yield from (Feature(number, -1, window, statistic) for statistic in statistics)
        for place, channel in enumerate(self.channels):
            if channel.kind == "is" and channel.column == LABEL:
                yield from (Feature(number, place, ever, each) for each in _OF_RUNS)
            for window in range(ever + 1 + len(self.turns)):
                statistics = ["mean"]
                if self.is_comparable and channel.kind == "value":
                    statistics += ["ratio"] if ever - _LONG_WINDOWS < window <= ever + 1 else []
                    statistics += ["deviations" if window == ever else "trend"]
                yield from (Feature(number, place, window, statistic) for statistic in statistics)

    def placed(self, asked: RowExamples) -> tuple[Array, Array, Array]:
        """Return each row's key and when it is known, and each example's key."""
        database = asked.database
        if self.by:
            (keys, times), anchors = database.followed(self.table, self.by), asked.codes
        else:
            keys, times = _joint(database, self.table, self.keys), database.times(self.table)
            rows = asked.own_rows(asked.entity, None)
            anchors = _joint(database, asked.entity, self.anchors)[rows]
        return keys, self.counts_from(asked, times), anchors

    def counts_from(self, asked: RowExamples, times: Array) -> Array:
        """Return when each row counts, given when the row itself is known."""
        if self.outcome == LABEL:
            own = cast(ColumnExamples, asked)
            return np.where(own.labels.is_null().to_numpy(), np.inf, cast(Array, own.label_times))
        if self.outcome:
            return np.maximum(times, asked.database.known_at(self.table, self.channels[0].column))
        return times

    def values(self, asked: RowExamples, channel: Channel, channels: Channels) -> Array:
        if channel.column != LABEL:
            return channels.cells(channel)
        labels = cast(ColumnExamples, asked).labels
        if channel.kind == "is":  # by the few distinct ones, as text is slow to make
            distinct = labels.unique()
            own = distinct.filter(as_text(distinct).str.to_lowercase() == channel.value)
            labels = labels.is_in(own.implode())
        return labels.cast(pl.Float32, strict=False).to_numpy()

    def read(
        self, asked: RowExamples, features: list[Feature], channels: Channels
    ) -> dict[int, Array]:
        """Return every row's value in each channel that these features read."""
        used = sorted({feature.channel for feature in features} - {-1})
        return {
            place: channels.kept((own.table, str(own)), partial(self.values, asked, own, channels))
            for place, own in ((place, self.channels[place]) for place in used)
        }

    def indexed(
        self, asked: RowExamples, features: list[Feature], channels: Channels
    ) -> tuple["Runs", Array, dict[int, Array]]:
        """Return the rows by their keys, each example's key, and what `read` gives."""
        (keys, times, anchors), values = self.placed(asked), self.read(asked, features, channels)
        # Rows of one time go by a channel, so that the order of a file changes no run of a flag.
        ties = [(self.channels[place], cells) for place, cells in values.items()][:1]

        def in_order(is_wanted: Array) -> Array:
            return sorted_by(np.flatnonzero(is_wanted), *(np.nan_to_num(c) for _, c in ties), times)

        is_wanted = (keys >= 0) & (times < np.inf)
        if len(asked) < len(keys) / 100:
            is_wanted &= np.isin(keys, anchors)
        if is_wanted.mean() < _FEW_ROWS:
            rows = in_order(is_wanted)
        else:  # every path along this table's times then shares one sort
            key = self.table, *self.by, self.outcome, *(str(own) for own, _ in ties), "order"
            rows = channels.kept(key, partial(in_order, times < np.inf))
            rows = rows[is_wanted[rows]]
        squared = {f.channel for f in features if f.statistic in _OF_SPREAD}
        events = keys, asked.database.times(self.table), times
        return Runs(events, rows, values, squared), anchors, values

    def matrix(self, asked: RowExamples, features: list[Feature], channels: Channels) -> Array:
        runs, anchors, values = self.indexed(asked, features, channels)
        rows = asked.own_rows(asked.entity, None) if self.is_comparable else None
        out = np.empty((len(features), len(asked)), np.float32)
        # In the order of the index, so that neighbouring examples read neighbouring sums.
        order = np.argsort(anchors, kind="stable")
        for first in range(0, len(order), _AT_ONCE):
            some, block = order[first : first + _AT_ONCE], out[:, first : first + _AT_ONCE]
            windows = _Windows(self, runs, anchors[some], asked.cutoffs[some])
            own = {} if rows is None else {c: cells[rows[some]] for c, cells in values.items()}
            with np.errstate(all="ignore"):
                for place, feature in enumerate(features):
                    block[place] = windows.statistic(feature, own.get(feature.channel))
            block[np.isinf(block) | (anchors[some] < 0)] = np.nan
        return out.T[np.argsort(order)]

    def in_words(self, feature: Feature, *, has_dates: bool) -> str:
        when = self._window_in_words(feature.window, "row", has_dates=has_dates)
        outcome = "label" if self.outcome == LABEL else self.outcome
        rows = f"{self.table} rows" + (f" with a known {outcome}" if outcome else "")
        if feature.statistic == "age":
            what = f"time since the last of the {rows}"
        elif feature.channel < 0:
            what = (
                _OF_ROWS[feature.statistic].format(rows=rows, table=self.table, outcome=outcome)
                + when
            )
        else:
            channel = self.channels[feature.channel]
            name = str(channel)
            if channel.column == LABEL:
                name = f"({self.label})" if " " in self.label else self.label
                name += f" = {channel.value}" if channel.kind == "is" else ""
            what = _OF_CHANNELS[feature.statistic].format(channel=name)
            what = what if channel.kind == "value" else what.replace("mean", "share", 1)
            what += "" if feature.statistic in _OF_RUNS else when
        if self.keys != self.anchors and self.keys[0][-1] != self.anchors[0][-1]:
            return f"{what}, whose {self.keys[0][-1]} is this row's {self.anchors[0][-1]}"
        things = " and ".join(way[-1] for way in self.anchors)
        return what + (f", for the same {things}" if things else "")

    def reads(self, asked: RowExamples, features: list[Feature]) -> Iterator[tuple[str, list[str]]]:
        plain = [f for f in features if f.channel < 0 or self.channels[f.channel].column != LABEL]
        yield from super().reads(asked, plain)
        yield from ((self.table, way) for way in self.keys)
        yield from ((asked.entity, way) for way in self.anchors)
        if self.outcome:
            yield self.table, [self.outcome]
        elif self.outcome == LABEL:
            yield from asked.question_reads

    def rule(self, feature: Feature, asked: RowExamples) -> RuleRole | None:
        if not self.anchors:
            return None
        if feature.statistic == "age" and self.outcome is None:
            return RuleRole("recency")
        if feature.statistic != "mean" or self.channels[feature.channel].column != LABEL:
            return None
        is_whole = feature.window == len(self.spans) - 1
        return RuleRole("own-mean" if is_whole else "last-period", is_answer=True)


def _joint(database: Database, table: str, ways: list[list[str]]) -> Array:
    """Return one number for the values that these ways lead to from each row, or -1."""
    keys = np.zeros(len(database.tables[table]), np.int64)
    for way in ways:
        own = database.groups(table, way)
        keys = np.where((own < 0) | (keys < 0), -1, keys * (own.max(initial=0) + 1) + own)
    return keys


def _remembered(method: Callable[..., Found]) -> Callable[..., Found]:
    """Keep results in the object's `_memo`. Those of `functools.cache` would outlive it."""

    def remembered(self: Any, *arguments: Any) -> Found:
        if (key := (method, *arguments)) not in self._memo:
            self._memo[key] = method(self, *arguments)
        return cast(Found, self._memo[key])

    return remembered


def moments(values: dict[int, Array], rows: Array, terms: list[Term]) -> Array:
    """Return these rows x the terms, with 0 for a blank."""
    cells, out = np.empty((len(values), len(rows)), np.float32), np.empty((len(rows), len(terms)))
    for place, own in enumerate(values.values()):
        cells[place] = own[rows]
    places = [(list(values).index(channel), power) for channel, power in terms]
    raise_to_powers(cells, np.array(places, np.int64).reshape(-1, 2), out)
    return out


def waiting(
    keys: Array, begun: Array, known: Array, span: float | None
) -> tuple[Array, Array, Array]:
    """Return events of rows as they begin to wait, or as they stop, after `span` at the latest."""
    keys = np.where(begun < np.inf, keys, -1)
    times = begun if span is None else np.minimum(known, begun + span)
    return keys, times, np.where(keys < 0, 0, begun)[:, None]


class Runs:
    """The rows of each key, with running sums of each channel, and of the `squared` ones' squares.

    A channel's filled rows are counted only if it has blanks.
    """

    def __init__(
        self, events: Events, rows: Array, values: dict[int, Array], squared: set[int]
    ) -> None:
        """Only these `rows` are indexed, and they are in the order of time."""
        self._events, self._values, (keys, _, known) = events, values, events
        self.index = EventIndex(keys[rows], known[rows])
        self._rows = rows[self.index.rows]
        is_read = known < np.inf
        gappy = [c for c, cells in values.items() if np.isnan(cells).any(where=is_read)]
        self.terms = [(c, n) for n, own in enumerate((gappy, values, sorted(squared))) for c in own]
        self.index.add_up(moments(values, self._rows, self.terms))
        self._times = np.append(self.index.times, np.nan)
        self._memo: dict[tuple[Any, ...], Any] = {}

    def times_at(self, places: Array) -> Array:
        """Return the times at these places, and NaN at -1."""
        return np.asarray(self._times[places])

    def latest(self, channel: int, value: int, first: Array, end: Array) -> Array:
        """Return the latest place before `end` where a flag has this value, or any too early."""
        return np.asarray(self._latest(channel, value)[end])

    @_remembered
    def _latest(self, channel: int, value: int) -> Array:
        flags = self._values[channel][self._rows] == value
        return np.maximum.accumulate(np.append(-1, np.where(flags, np.arange(len(flags)), -1)))

    @_remembered
    def waits(self, span: float | None) -> EventIndex:
        keys, times, begun = waiting(*self._events, span)
        return EventIndex(keys, times, values=begun)


class _Windows:
    """Some examples' windows on those rows."""

    def __init__(self, path: Shared, runs: Runs, keys: Array, cutoffs: Array) -> None:
        self._path, self._runs, self._keys, self._cutoffs = path, runs, keys, cutoffs
        self._first, self._end = runs.index.before(keys, cutoffs)
        self._memo: dict[tuple[Any, ...], Any] = {}

    @_remembered
    def _start(self, window: int) -> Array:
        spans, index = self._path.spans, self._runs.index
        if window < len(spans):
            return (
                self._first
                if spans[window] == EVER
                else index.before(self._keys, self._cutoffs - spans[window])[1]
            )
        start = np.maximum(self._end - self._path.turns[window - len(spans)], self._first)
        # With all the rows of its oldest time, as those have no order.
        oldest = np.where(start < self._end, self._runs.times_at(start), self._cutoffs)
        return index.before(self._keys, oldest)[1]

    @_remembered
    def _totals(self, window: int) -> Array:
        return self._runs.index.totals(self._first, self._start(window), self._end)

    @_remembered
    def _waiting(self, span: float | None) -> tuple[Array, Array]:
        index = self._runs.waits(span)
        first, end = index.before(self._keys, self._cutoffs)
        return end - first, index.totals(first, first, end)[0]

    @_remembered
    def _latest(self, channel: int, value: int) -> Array:
        return self._runs.latest(channel, value, self._first, self._end)

    def _age(self, places: Array) -> Array:
        return np.asarray(
            self._cutoffs - self._runs.times_at(np.where(places < self._first, -1, places))
        )

    def _mean(self, window: int, channel: int, power: int = 1) -> Array:
        totals, terms = self._totals(window), self._runs.terms
        has_blanks = (channel, 0) in terms
        count = totals[terms.index((channel, 0))] if has_blanks else self._end - self._start(window)
        return np.asarray(totals[terms.index((channel, power))] / count)

    @_remembered
    def _deviation(self, window: int, channel: int) -> Array:
        squared = self._mean(window, channel) ** 2
        variance = self._mean(window, channel, 2) - squared
        return np.asarray(np.sqrt(np.where(variance > 1e-9 * squared, variance, 0)))

    def statistic(self, feature: Feature, own: Any) -> Array:
        """`own` is the channel's value in each example's own row."""
        statistic, window, ever = feature.statistic, feature.window, len(self._path.spans) - 1
        if statistic == "age":
            return self._age(self._end - 1)
        if statistic == "since":
            return self._age(self._latest(feature.channel, 1))
        if statistic in _OF_RUNS:
            start = np.maximum(self._latest(feature.channel, 0) + 1, self._first)
            if statistic == "streak":
                return np.asarray(self._end - start)
            return self._age(np.where(start < self._end, start - (statistic == "before"), -1))
        if statistic in ("pending", "waiting"):
            begun, ended = self._waiting(None), self._waiting(self._path.spans[window])
            count = begun[0] - ended[0]
            waits = self._cutoffs - (begun[1] - ended[1]) / count
            return np.asarray(count if statistic == "pending" else waits.round(1))
        if feature.channel < 0:
            count = self._end - self._start(window)
            return np.asarray(
                count if statistic == "count" else count / (self._end - self._start(ever - 1))
            )
        mean = self._mean(window, feature.channel)
        if statistic in ("mean", "ratio"):
            return mean if statistic == "mean" else np.asarray(own / mean)
        above = (mean if statistic == "trend" else own) - self._mean(ever, feature.channel)
        return np.asarray(above / self._deviation(ever, feature.channel))
