"""Parsing dates and times in the layouts that people write."""

import polars as pl

from seesaw.errors import SeesawError
from seesaw.notes import Message

ISO_DATE = r"^\d{4}-\d\d-\d\d(?:[T ].*)?$"
_AROUND_DAY = r"^(?i:mon|tue|wed|thu|fri|sat|sun)\pL*,? |(?:T|,? (?:at )?)\d\d?:\d\d.*$"
_SHAPE = r"^(?:\d{4}[-/.]\d\d?[-/.]\d\d?|(?:\d\d?[-/. ]\w+|\pL+ \d\d?,?)[-/. ]\d{4})$"
_DAY_FIRST = [f"%d{mark}%m{mark}%Y" for mark in "-/. "]
_MONTH_FIRST = ["%m/%d/%Y", "%m-%d-%Y"]
_CERTAIN = [f"%Y{mark}%m{mark}%d" for mark in "-/."] + [f"%d{mark}%B{mark}%Y" for mark in "-/. "]
_CERTAIN += ["%B %d, %Y", "%B %d %Y"]
_CLOCKS = ["%I:%M:%S%.f %p", "%I:%M %p", "%H:%M:%S%.f", "%H:%M"]


def date_format(column: pl.Series) -> str | None:
    """Return the layout that fits every cell, if any does. Two that disagree are an error."""
    if column.str.contains(ISO_DATE).all():
        return _CERTAIN[0]
    if (days := _days(column)).count() < column.count():
        return None
    tried = {f: days.str.to_date(f, strict=False) for f in _CERTAIN + _DAY_FIRST + _MONTH_FIRST}
    fitting = [layout for layout, dates in tried.items() if dates.count() == days.count()]
    if fitting and len(odd := column.filter(tried[fitting[0]] != tried[fitting[-1]])):
        template = (
            "In column {column!r}, {cell!r} could have its day or its month first. Write the dates "
            "as 2024-01-31, or add `ignore={column}`."
        )
        raise SeesawError(Message(template, column=column.name, cell=odd[0]))
    return next(iter(fitting), None)


def as_dates(column: pl.Series, layout: str | None) -> pl.Series:
    """Parse dates, with their times if any is not midnight. Offsets are taken off, to give UTC.

    Any layout is read that leaves no doubt, or that orders day and month as `layout` does.
    """
    alike = next((group for group in (_DAY_FIRST, _MONTH_FIRST) if layout in group), [])
    texts = _days(column)
    days = pl.select(pl.coalesce(texts.str.to_date(f, strict=False) for f in alike + _CERTAIN))[
        :, 0
    ]
    clocks = column.str.extract(r"(\d\d?:\d\d.*)").str.replace(r"\s*(?:Z|[A-Z]{3,4})\b", "")
    stamps = days.cast(pl.String) + " " + clocks
    formats = (f"%F {clock}{zone}" for clock in _CLOCKS for zone in ("", " %#z"))
    tried = (stamps.str.to_datetime(f, time_zone="UTC", strict=False) for f in formats)
    midnights = days.cast(pl.Datetime("us"))
    times = pl.select(pl.coalesce(tried).dt.replace_time_zone(None).fill_null(midnights))[:, 0]
    return days if (times == midnights).all() else times


def _days(column: pl.Series) -> pl.Series:
    return column.str.replace_all(_AROUND_DAY, "").str.extract(_SHAPE, 0)
