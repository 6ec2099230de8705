"""Telling dates from other times, writing times and spans, and cutting examples in time's order."""

import re
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import Self

import numpy as np
import polars as pl

from seesaw.arrays import Array
from seesaw.errors import SeesawError
from seesaw.kernels.cutoffs import is_known
from seesaw.notes import Message
from seesaw.numerals import written

DAY = 86400
MEAN_YEAR = 365.2425 * DAY
END_OF_DAY = DAY - 0.5  # what is added to a bare date, since it may stand for any time of its day
ZONES = 14 * 3600  # no zone is further ahead of UTC
_UNITS = {
    **dict.fromkeys(("s", "sec", "second"), 1),
    **dict.fromkeys(("min", "minute"), 60),
    **dict.fromkeys(("h", "hour"), 3600),
    **dict.fromkeys(("d", "day"), DAY),
    **dict.fromkeys(("w", "week"), 7 * DAY),
}
_UNIX_TIMES = 1e8, 1e11  # from 1973 on; smaller numbers are taken for steps, years or the like


def are_dates(times: Array) -> bool:
    return bool(len(times) and _UNIX_TIMES[0] < abs(np.median(times)) < _UNIX_TIMES[1])


def shown(time: float, is_date: bool) -> str:
    if not is_date or not -6e10 < time < 2e11:
        return f"{time:.12g}"
    time -= END_OF_DAY * (time % DAY == END_OF_DAY)
    return datetime.fromtimestamp(time, UTC).strftime("%Y-%m-%d %H:%M").removesuffix(" 00:00")


def are_days(times: Array) -> bool:
    """Return whether these are dates without times of day."""
    times = times[np.abs(times) < _UNIX_TIMES[1]]
    return bool(times.any() and np.all(times % DAY == 0))


def clock(times: Array) -> Array:
    """Return how far the day and the week have gone, given a column of times."""
    return np.hstack([times / DAY % 1, (times / DAY + 3) % 7 / 7])


def ages_at(cutoffs: Array, times: Array, *, are_dates: bool) -> Array:
    """Return how long ago each time was, or NaN until it has passed. A date takes a day to pass."""
    passed = np.nextafter(times + DAY * are_dates, -np.inf)
    return np.where(is_known(passed, cutoffs), cutoffs - times, np.nan)


def cutoffs_of(times: Array) -> Array:
    """Return when examples of these times are predicted: for a bare date, as its day begins."""
    return np.where(times % DAY == END_OF_DAY, times - END_OF_DAY, times)


def span_in(
    span: str | float | timedelta, option: Message, *, are_dates: bool, may_be_zero: bool = False
) -> float:
    """Return a length of time in seconds, or in the times' own unit if those are plain numbers."""
    text = f"{span.total_seconds()}s" if isinstance(span, timedelta) else str(span)
    found = re.fullmatch(
        r"\s*(\d+\.?\d*)\s*([a-z]*?)(?<![a-z]{9})((?<=[a-z]{3})s)?\s*", text.lower()
    )
    if found and may_be_zero and not float(found[1]):
        return 0.0
    unit = found and (_UNITS.get(found[2]) if are_dates else int(not found[2]))
    if not (found and unit and float(found[1])):
        cure = (
            "a length such as 28d, 4w or 12h"
            if are_dates
            else "a plain number above 0, as the times are"
        )
        template = "{option} is {span!r}. Give {cure}."
        raise SeesawError(Message(template, option=option, span=text, cure=cure))
    return float(found[1]) * unit


@dataclass(frozen=True)
class Span:
    """A length of time. With `months` it follows the calendar, and `length` is only its mean."""

    length: float
    months: int = 0

    @classmethod
    def of(cls, span: str | float | timedelta, option: Message, *, are_dates: bool) -> Self:
        found = re.fullmatch(r"\s*0*([1-9]\d{0,3})\s*(mo|months?|y|years?)\s*", str(span).lower())
        if not (found and are_dates):
            return cls(span_in(span, option, are_dates=are_dates))
        months = int(found[1]) * (12 if found[2].startswith("y") else 1)
        return cls(months * MEAN_YEAR / 12, months)

    def after(self, times: Array, count: int | Array = 1) -> Array:
        """Return the times so many spans later, or earlier for a count below 0."""
        if not self.months:
            return np.asarray(times + self.length * count)
        times, counts = np.broadcast_arrays(times, count)
        steps = (pl.Series(counts) * self.months).cast(pl.String) + "mo"
        return (as_datetimes(times).dt.offset_by(steps).dt.epoch("ms") / 1000).to_numpy()

    def last_whole(self, end: float) -> float:
        """Return the latest time up to `end` at which such a span would usually end."""
        if self.months:
            return float(as_datetimes(np.array([end])).dt.truncate("1mo").dt.epoch("s")[0])
        return end // DAY * DAY if self.length % DAY == 0 else end


def as_datetimes(seconds: Array | pl.Series) -> pl.Series:
    return (pl.Series(seconds) * 1000).cast(pl.Int64, strict=False).cast(pl.Datetime("ms"))


def shown_span(span: float, is_seconds: bool) -> str:
    """Write a length of time, as in "14 days"."""
    units = ((DAY, "day"), (3600, "hour"), (60, "minute"), (0, "second"))
    size, name = next(unit for unit in (units if is_seconds else [(0, "step")]) if span >= unit[0])
    count = span / (size or 1)
    text = written(count, 2)
    return f"{text} {name}" + ("" if text == "1" else "s")


def in_order(nodes: Array, keys: Array, cuts: tuple[float, float] = (0.6, 0.8)) -> list[Array]:
    """Cut near these shares, never between two nodes with the same key."""
    _, position, sizes = np.unique(keys, return_inverse=True, return_counts=True)
    middles = (np.cumsum(sizes) - sizes / 2) / len(nodes)
    first = max(min(int(np.searchsorted(middles, cuts[0])), len(sizes) - 2), 1)
    second = max(min(int(np.searchsorted(middles, cuts[1])), len(sizes) - 1), first + 1)
    part = np.searchsorted([first, second], position, "right")
    return [nodes[part == index] for index in range(3)]
