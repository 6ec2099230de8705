"""Parsing dates in the layouts that people write."""

import polars as pl

from seesaw.errors import SeesawError
from seesaw.notes import Message

_TIME = r"[T ]\d\d?:\d\d.*$"
_SHAPE = r"^(?:\d{4}[-/.]\d\d?[-/.]\d\d?|(?:\d\d?[-/. ]\w+|\pL+ \d\d?,?)[-/. ]\d{4})$"
_LAYOUTS = [
    *(f"%Y{mark}%m{mark}%d" for mark in "-/."),
    *(f"%d{mark}{month}{mark}%Y" for mark in "-/. " for month in ("%m", "%B")),
    *("%m/%d/%Y", "%m-%d-%Y", "%B %d, %Y", "%B %d %Y"),
]


def as_dates(column: pl.Series) -> pl.Series | None:
    """Parse a column of dates, or return None if no layout fits every cell.

    It is an error if two layouts fit and give different dates.
    """
    days = column.replace("", None).str.replace(_TIME, "")
    if not days.str.contains(_SHAPE).all():
        return None
    tried = (days.str.to_date(layout, strict=False) for layout in _LAYOUTS)
    fitting = [dates for dates in tried if dates.count() == days.count()]
    if fitting and not fitting[0].equals(fitting[-1]):
        example = column.filter(fitting[0] != fitting[-1])[0]
        raise SeesawError(
            Message(
                "In column {column!r}, {cell!r} could have its day or its month first. Write the "
                "dates as 2024-01-31, or add `ignore={column}`.",
                column=column.name,
                cell=example,
            )
        )
    return fitting[0] if fitting else None
