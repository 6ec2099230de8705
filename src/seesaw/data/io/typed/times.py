"""Reading a column of times: dates as people write them, Unix times, or any other numbers."""

import numpy as np
import polars as pl

from seesaw.arrays import Array
from seesaw.data.columns import NO_NUMBER, as_text
from seesaw.data.io.dates import as_dates, date_format
from seesaw.data.io.numbers import as_numbers, decimal_mark
from seesaw.data.io.table import Table
from seesaw.data.reading import ColumnReading
from seesaw.errors import SeesawError

_PACKED_DATE = r"^(?:19|20)\d\d(?:0[1-9]|1[0-2])(?:0[1-9]|[12]\d|3[01])$"
_MOST_SECONDS = 1e11  # the year 5138, so a larger Unix time counts in a finer unit
_LARGEST = 1e20


def read_times(
    column: pl.Series, table: Table, usual: ColumnReading | None
) -> tuple[Array, ColumnReading]:
    """Return each cell as a number, with NaN for a blank, and how the column is written.

    Dates become seconds since 1970, and so do Unix times in finer units. `usual` is how the column
    of training was written, which settles the order of day and month.
    """
    how = ColumnReading("time")
    if column.dtype in (pl.Date, pl.Datetime):
        return _seconds(column), how
    if column.dtype.is_numeric():
        texts, numbers = None, column.cast(pl.Float64).fill_nan(None)
    else:
        texts = as_text(column)
        texts = texts.set(texts.str.to_lowercase().is_in([*NO_NUMBER, "nat"]), None)
        numbers = as_numbers(texts, decimal_mark(texts, table))
    if texts is None or 2 * numbers.count() > texts.count() or not texts.count():
        times = _from_numbers(numbers)
    else:
        layout = usual.date_format if usual and usual.date_format else _layout(texts, table)
        times, how = _seconds(as_dates(texts, layout)), ColumnReading("time", date_format=layout)
    is_filled = (numbers if texts is None else texts).is_not_null().to_numpy()
    if (is_unread := is_filled & ~(np.abs(times) < _LARGEST)).any():
        raise table.error(
            "The time on {place} of {file} is {cell!r}. Write all of {column!r} as dates, such as "
            "2024-01-31 14:05, or all as numbers.",
            place=table.place(row := int(is_unread.argmax())),
            cell=str(column[row]),
            column=column.name,
        )
    return times, how


def _layout(texts: pl.Series, table: Table) -> str | None:
    days = texts.str.replace(r"[T ]\d\d?:\d\d.*", " 0:00").unique(maintain_order=True).drop_nulls()
    certain = as_dates(days, None).is_not_null()
    try:
        return date_format(days.filter(~certain)) if not certain.all() else None
    except SeesawError as error:
        raise table.error(
            "In column {column!r} of {file}, {cell!r} could have its day or its month first. Write "
            "the dates as 2024-01-31.",
            column=texts.name,
            cell=error.args[0].facts["cell"].removesuffix(" 0:00"),
        ) from None


def _seconds(dates: pl.Series) -> Array:
    return (dates.dt.epoch("us").cast(pl.Float64) / 1e6).to_numpy()


def _from_numbers(numbers: pl.Series) -> Array:
    values = numbers.to_numpy()
    typical = abs(float(np.nanmedian(values))) if numbers.count() else 0.0
    if 1e7 < typical < 1e8 and as_text(numbers).str.contains(_PACKED_DATE).all():
        return _seconds(as_text(numbers).str.to_date("%Y%m%d", strict=False))
    unit = next((unit for unit in (1, 1e3, 1e6, 1e9) if typical < _MOST_SECONDS * unit), 1)
    return np.asarray(values / unit)
