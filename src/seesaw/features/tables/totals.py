"""Counts, gaps, means and extremes of the rows that an entity reaches, before each cutoff."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from seesaw.arrays import Array
from seesaw.data.events import EventIndex
from seesaw.data.examples.rows import RowExamples
from seesaw.features.tables.channels import Channels
from seesaw.features.tables.paths import Feature, Path, RuleRole
from seesaw.kernels import windows
from seesaw.kernels.cutoffs import is_known
from seesaw.kernels.jit import thread_count

_MOST_ROWS, _MOST_FAR_ROWS = 20_000, 1000  # of one key, whose values are read for one example
_QUERIES_AT_ONCE = 2048


@dataclass(frozen=True)
class Totals(Path):
    """The rows of `table` whose references `by` lead to the entity, or to something of its.

    That is named by `start`: a reference in the entity's own row, or a table, its reference to the
    entity and another of its references, which is read in the entity's latest row there.
    """

    kind = "totals"

    def features(self, number: int) -> Iterator[Feature]:
        spans, every = len(self.spans), range(len(self.spans) + len(self.turns))
        for window in every:
            statistics = ["count"]
            if self.turns:
                statistics += ["age"] if window >= spans - 1 else []
                statistics += ["times"] * (window < spans) + ["pace"] * (window < spans - 1)
                statistics += ["gap", "longest gap", "lateness"] * (
                    window >= spans - 3 and window != spans and not self.start
                )
            yield from (Feature(number, -1, window, statistic) for statistic in statistics)
            for place, channel in enumerate(self.channels):
                statistics = ["mean"]
                if channel.kind == "value" and not self.start:
                    statistics += ["sum"] * (not channel.via and window <= spans)
                    statistics += ["min", "max", "deviation"] * (
                        window in (spans - 1, spans // 2, spans + 2)
                    )
                elif channel.kind == "text" and window not in (spans - 1, spans // 2, spans):
                    continue
                yield from (Feature(number, place, window, statistic) for statistic in statistics)

    def matrix(self, asked: RowExamples, features: list[Feature], channels: Channels) -> Array:
        used = sorted({feature.channel for feature in features} - {-1})
        places = {channel: place for place, channel in enumerate(used)}
        path = replace(self, channels=[self.channels[channel] for channel in used])
        out = np.empty((len(asked), len(features)), np.float32)
        groups: dict[str, list[int]] = {}
        for place, feature in enumerate(features):
            groups.setdefault(feature.statistic, []).append(place)
        for examples, queries, of_rows, of_channels in totalled(asked, path, channels):
            batch = np.empty((len(of_rows), len(features)), np.float32)
            for statistic, own in groups.items():
                at = [features[place].window for place in own]
                with np.errstate(all="ignore"):
                    if features[own[0]].channel < 0:
                        batch[:, own] = _of_rows(statistic, of_rows, at, len(path.spans))
                    else:
                        batch[:, own] = _of_values(
                            statistic, of_channels, at, [places[features[p].channel] for p in own]
                        )
            out[examples] = np.where(np.isfinite(batch), batch, np.float32(np.nan))[queries]
        return out

    def in_words(self, feature: Feature, *, has_dates: bool) -> str:
        rows, statistic = f"{self.table} rows", feature.statistic
        turn = feature.window - len(self.spans)
        when = self._window_in_words(feature.window, "time", has_dates=has_dates)
        if feature.channel >= 0:
            channel = self.channels[feature.channel]
            what = f"{'share' if channel.kind in ('is', 'missing') else statistic} of {channel}"
            what += f" in {self.table}" * (channel.table != self.table)
        elif statistic == "age":
            which = (
                "first"
                if turn < 0
                else "last"
                if self.turns[turn] == 1
                else f"oldest{when.replace('over', 'of')}"
            )
            what, when = f"time since the {which} in {self.table}", ""
        else:
            what = {
                "count": f"count of {rows}",
                "times": f"count of distinct times in {self.table}",
                "pace": f"share of all times in {self.table} that fall",
                "gap": f"mean gap between {rows}",
                "longest gap": f"longest gap between {rows}",
                "lateness": f"time since the last in {self.table}, against the mean gap",
            }[statistic]
        whose = f", by {'.'.join(self.by)}" * bool(self.by[1:])
        if self.start:
            whose = (
                f", for the same {self.start[-1]}"
                + f" as in the latest of {self.start[0]}" * bool(self.start[1:])
            )
        return what + when + whose

    def reads(self, asked: RowExamples, features: list[Feature]) -> Iterator[tuple[str, list[str]]]:
        yield from super().reads(asked, features)
        if self.start[1:]:
            yield self.start[0], self.start[2:]

    def rule(self, feature: Feature, asked: RowExamples) -> RuleRole | None:
        if asked.rules or self.start:
            return None
        ever = len(self.spans) - 1
        if feature.statistic == "age":
            return RuleRole("recency") if feature.window == ever + 1 else None
        if feature.statistic == "mean" and feature.window == ever:
            return RuleRole("own-mean")
        is_recent = feature.statistic in ("count", "mean", "sum") and feature.window != ever
        return RuleRole("last-period") if is_recent else None


def _index(codes: Array, times: Array, asked: Array, ties: Array | None = None) -> EventIndex:
    """Return an index of the rows whose codes are asked about."""
    is_asked = np.append(np.isin(np.arange(codes.max(initial=0) + 1), asked), False)
    return EventIndex(np.where(is_asked[codes], codes, -1), times, ties)


def _anchors(asked: RowExamples, start: list[str]) -> Array:
    """Return the code that each example's path sets out from, or -1."""
    database = asked.database
    if not start:
        return asked.codes
    if not start[1:]:
        return np.asarray(
            np.append(database.codes(asked.entity, start[0]), -1)[
                asked.own_rows(asked.entity, None)
            ]
        )
    table, by, column = start
    others = database.codes(table, column)
    index = _index(database.codes(table, by), database.times(table), asked.codes, others)
    return np.asarray(
        np.append(others[index.rows], -1)[index.last(asked.codes, asked.cutoffs, 1)[:, 0]]
    )


def totalled(
    asked: RowExamples, path: Path, channels: Channels
) -> Iterator[tuple[Array, Array, Array, Array]]:
    """Yield batches: their examples, each one's query, and the two outputs of `total_windows`."""
    codes, times = asked.database.followed(path.table, path.by)
    anchors = _anchors(asked, path.start)
    index = _index(np.where(is_known(times, asked.cutoffs.max()), codes, -1), times, anchors)
    bounds = index.before(anchors, asked.cutoffs)
    times, values = index.times, channels.values(path.table, path.channels, index.rows)
    # Many examples may share a shop and a time.
    queries, which = np.unique(
        np.column_stack([*bounds, asked.cutoffs]), axis=0, return_inverse=True
    )
    order, count = np.argsort(which, kind="stable"), len(path.spans) + len(path.turns)
    limits = (
        np.array(path.spans, float),
        np.array(path.turns, np.int64),
        _MOST_FAR_ROWS if path.start else _MOST_ROWS,
    )
    for first in range(0, len(queries), _QUERIES_AT_ONCE):
        own = queries[first : first + _QUERIES_AT_ONCE]
        of_rows, of_channels = (
            np.empty((len(own), count, 4)),
            np.empty((len(own), count, 5, values.shape[1])),
        )
        windows.total_windows(
            times,
            values,
            own[:, :2].astype(np.int64),
            own[:, 2].copy(),
            limits,
            of_rows,
            of_channels,
            thread_count(),
        )
        examples = order[slice(*np.searchsorted(which, [first, first + len(own)], sorter=order))]
        yield examples, which[examples] - first, of_rows, of_channels


def _of_rows(statistic: str, statistics: Array, at: list[int], spans: int) -> Array:
    own = statistics[:, at]
    plain = {"count": windows.ROWS, "times": windows.TIMES, "age": windows.OLDEST}
    if statistic in plain:
        return own[..., plain[statistic]]
    if statistic == "pace":
        return np.asarray(own[..., windows.TIMES] / statistics[:, spans - 1, windows.TIMES, None])
    last = statistics[:, spans, windows.OLDEST, None]
    gap = (own[..., windows.OLDEST] - last) / (own[..., windows.TIMES] - 1)
    return np.where(
        gap > 0,
        {"gap": gap, "lateness": last / gap, "longest gap": own[..., windows.LONGEST_GAP]}[
            statistic
        ],
        np.nan,
    )


def _of_values(statistic: str, totals: Array, at: list[int], channels: list[int]) -> Array:
    def total(which: int) -> Array:
        return totals[:, at, which, channels]

    if statistic in (plain := {"sum": windows.SUM, "min": windows.LEAST, "max": windows.MOST}):
        return total(plain[statistic])
    means = total(windows.SUM) / total(windows.COUNT)
    if statistic == "mean":
        return np.asarray(means)
    variances = total(windows.SQUARES) / total(windows.COUNT) - means**2
    return np.asarray(np.sqrt(variances * (variances > 1e-12 * means**2)))


def latest_events(asked: RowExamples, path: Path, channels: Channels, count: int) -> Array:
    """Return examples x `count` x columns, for the rows of each of the latest distinct times.

    The columns are how many rows there are, their age, and the mean of each channel.
    """
    out = np.empty((len(asked), count, 2 + len(path.channels)), np.float32)
    path = replace(path, spans=[], turns=list(range(1, count + 1)))
    for examples, queries, of_rows, of_channels in totalled(asked, path, channels):
        rows, counts, sums = (
            np.diff(each, axis=1, prepend=0)
            for each in (
                of_rows[..., windows.ROWS, None],
                of_channels[:, :, windows.COUNT],
                of_channels[:, :, windows.SUM],
            )
        )
        ages = np.where(rows > 0, of_rows[..., windows.OLDEST, None], 0)
        out[examples] = np.concatenate([rows, ages, sums / np.maximum(counts, 1)], axis=2)[queries]
    return out
