"""The ways from an example to rows of other tables, and what is totalled along each."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from seesaw.arrays import Array
from seesaw.data.dataset import ALWAYS
from seesaw.data.events import usual_gap, windows_from
from seesaw.data.examples.rows import RowExamples
from seesaw.data.times import DAY, END_OF_DAY, are_dates
from seesaw.features.content import Encoders
from seesaw.features.tables.channels import Channel, Channels

_DAYS = (1, 7, 14, 28, 56, 90, 180, 365, 730, 1825)
_MOST_PATHS, _MOST_CHANNELS, _MOST_FAR_CHANNELS = 40, 60, 16
EVER = 1e40  # the length of the window that holds every row


@dataclass(frozen=True)
class Path:
    """The rows of `table` whose references `by` lead to the entity, or to something of its.

    That is named by `start`: a reference in the entity's own row, or a table, its reference to the
    entity and another of its references, which is read in the entity's latest row there.
    """

    table: str
    by: list[str]
    start: list[str] = field(default_factory=list)
    is_own: bool = False  # it is the entity's own row, and nothing is totalled
    channels: list[Channel] = field(default_factory=list)
    spans: list[float] = field(default_factory=list)  # the windows that are lengths of time
    turns: list[int] = field(default_factory=list)  # and those that are the latest distinct times


class Feature(NamedTuple):
    path: int
    channel: int  # -1 for what is told of the rows themselves
    window: int  # among the path's spans and then its turns
    statistic: str


def paths_of(
    asked: RowExamples, until: float, channels: Channels, encoders: Encoders
) -> Iterator[Path]:
    """Yield the paths that have rows before `until`, the nearest first."""
    database, entity, count = asked.database, asked.entity, 0
    for table, by in asked.own_tables():
        rows = asked.own_rows(table, by)
        chosen = channels.chosen(table, rows[rows >= 0], {entity}, 2, encoders, is_own=True)
        yield Path(table, [by] * bool(by), is_own=True, channels=chosen)  # type: ignore[list-item]
    for path, anchor in _routes(asked):
        codes, times = database.followed(path.table, path.by)
        rows = np.flatnonzero((codes >= 0) & (times < until))
        # By time and key, so that the order of a table's rows changes no sample.
        if (
            not len(rows := rows[np.lexsort((codes[rows], times[rows]))])
            or (count := count + 1) > _MOST_PATHS
        ):
            continue
        if path.start:
            chosen = channels.chosen(path.table, rows, {anchor}, 0, None)[:_MOST_FAR_CHANNELS]
        else:
            chosen = channels.chosen(path.table, rows, {anchor}, 3 - len(path.by), encoders)[
                :_MOST_CHANNELS
            ]
        spans, turns = _windows(codes[rows], times[rows], is_far=bool(path.start))
        yield replace(path, channels=chosen, spans=spans, turns=turns)


def _routes(asked: RowExamples) -> Iterator[tuple[Path, str]]:
    """Yield each path without its channels, and the table that its references lead to."""
    database, entity, own_tables = asked.database, asked.entity, dict(asked.own_tables())
    # Without times, the other rows of the entity's own table would include those that came later.
    counted = (
        table
        for table in database.tables
        if not (own := database.schema[table]).is_left_out
        and (own.is_timed or table not in own_tables)
    )
    by_size = sorted(counted, key=lambda table: -len(database.tables[table]))
    near = [(t, chain) for t in by_size for chain in database.chains(t, entity)]
    # A table that names the entity itself has no need of a longer way to it.
    near = [
        (t, c)
        for t, c in near
        if len(c) == len(database.chains(t, entity)[0]) and own_tables.get(t) != c[0]
    ]
    yield from (
        (Path(table, chain), entity) for table, chain in sorted(near, key=lambda each: len(each[1]))
    )
    own = database.schema[entity]
    starts = {to: [c] for c, to in own.references.items() if to != entity and c not in own.left_out}
    for table, chain in near:
        for column, to in database.schema[table].references.items():
            if not chain[1:] and database.schema[table].is_timed and column != chain[0]:
                starts.setdefault(to, [table, chain[0], column])
    for anchor, start in starts.items():
        ways = ((table, chain) for table in by_size for chain in database.chains(table, anchor, 1))
        yield from ((Path(table, chain, start), anchor) for table, chain in ways)


def _windows(codes: Array, times: Array, *, is_far: bool) -> tuple[list[float], list[int]]:
    """Return lengths from the usual gap between a key's rows up to half their span, and turns."""
    if times[0] <= ALWAYS:
        return [EVER], []
    if (usual := usual_gap(codes[-500_000:], times[-500_000:])) is None:
        return [EVER], [1] * (not is_far)  # as for the lines of one order
    span, ladder = float(np.ptp(times)), windows_from(usual, times, 7, share=1 / 2, gaps=2)
    if (are_dates(times) or np.all(times % DAY == END_OF_DAY)) and span > 60 * DAY:
        ladder = np.array(
            [DAY * days for days in _DAYS if usual <= DAY * days <= 0.7 * span], float
        )
    spans = np.unique(
        [float(f"{length:.2g}") if length % DAY else length for length in ladder]
    ).tolist()
    return ([*spans[1::2], EVER], [1, 5]) if is_far else ([*spans, EVER], [1, 3, 10])


def features_of(number: int, path: Path) -> Iterator[Feature]:
    """Yield all that might be worth telling along a path."""
    if path.is_own:
        yield from (Feature(number, channel, 0, "value") for channel in range(len(path.channels)))
        return
    spans, windows = len(path.spans), range(len(path.spans) + len(path.turns))
    for window in windows:
        statistics = ["count"]
        if path.turns:
            statistics += ["age"] if window >= spans - 1 else []
            statistics += ["times"] * (window < spans) + ["pace"] * (window < spans - 1)
            statistics += ["gap", "longest gap", "lateness"] * (
                window >= spans - 3 and window != spans and not path.start
            )
        yield from (Feature(number, -1, window, statistic) for statistic in statistics)
        for place, channel in enumerate(path.channels):
            statistics = ["mean"]
            if channel.kind == "value" and not path.start:
                statistics += ["sum"] * (not channel.via and window <= spans)
                statistics += ["min", "max", "deviation"] * (
                    window in (spans - 1, spans // 2, spans + 2)
                )
            elif channel.kind == "text" and window not in (spans - 1, spans // 2, spans):
                continue
            yield from (Feature(number, place, window, statistic) for statistic in statistics)


def in_words(feature: Feature, path: Path, *, has_dates: bool) -> str:
    """Name a feature, as in "mean of results.position over the last 90 days"."""
    if path.is_own:
        return str(path.channels[feature.channel])
    rows, statistic, turn = (
        f"{path.table} rows",
        feature.statistic,
        feature.window - len(path.spans),
    )
    if turn >= 0:
        when = (
            " at the last time"
            if path.turns[turn] == 1
            else f" over the last {path.turns[turn]} times"
        )
    else:
        span = path.spans[feature.window]
        when = (
            " so far" * bool(path.turns)
            if span == EVER
            else f" over the last {_length(span, has_dates)}"
        )
    if feature.channel >= 0:
        channel = path.channels[feature.channel]
        what = f"{'share' if channel.kind in ('is', 'missing') else statistic} of {channel}"
        what += f" in {path.table}" * (channel.table != path.table)
    elif statistic == "age":
        which = (
            "first"
            if turn < 0
            else "last"
            if path.turns[turn] == 1
            else f"oldest{when.replace('over', 'of')}"
        )
        what, when = f"time since the {which} in {path.table}", ""
    else:
        what = {
            "count": f"count of {rows}",
            "times": f"count of distinct times in {path.table}",
            "pace": f"share of all times in {path.table} that fall",
            "gap": f"mean gap between {rows}",
            "longest gap": f"longest gap between {rows}",
            "lateness": f"time since the last in {path.table}, against the mean gap",
        }[statistic]
    whose = f", by {'.'.join(path.by)}" * bool(path.by[1:])
    if path.start:
        whose = f", for the same {path.start[-1]}" + f" as in the latest of {path.start[0]}" * bool(
            path.start[1:]
        )
    return what + when + whose


def _length(span: float, is_seconds: bool) -> str:
    units = (
        ((DAY, "day"), (3600, "hour"), (60, "minute"), (0, "second"))
        if is_seconds
        else ((0, "step"),)
    )
    size, name = next(unit for unit in units if span >= unit[0])
    count = span / (size or 1)
    return name if count == 1 else f"{count:.4g} {name}s"
