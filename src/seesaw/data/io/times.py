"""Reading a column of times: dates as people write them, dates as numbers, or any other numbers."""

import numpy as np
import polars as pl

from seesaw.arrays import Array
from seesaw.data.columns import NO_NUMBER, as_text
from seesaw.data.io.dates import date_format, plain_stamps, stamps
from seesaw.data.io.numbers import as_numbers, decimal_mark
from seesaw.data.io.table import RawTable
from seesaw.data.names import is_key_name, is_time_name, words_of
from seesaw.data.reading import ColumnReading
from seesaw.data.times import DAY, END_OF_DAY, are_dates
from seesaw.errors import SeesawError, a_few, counted

YEAR, CALENDAR = "%Y", ("year", "month", "day")
# The layouts of digits with nothing between them, by how many there are.
_PACKED = {4: YEAR, 6: "%Y%m", 8: "%Y%m%d", 12: "%Y%m%d%H%M", 14: "%Y%m%d%H%M%S"}
# Counts of days: the range from 1982 to 2064, and the count on the first day of 1970.
_DAY_COUNTS = {"serial": (30_000, 60_000, 25_569), "julian": (2_445_000, 2_475_000, 2_440_587.5)}
_CLOCK = r"(?i)^\d\d?:\d\d(:\d\d([.,]\d+)?)? ?([ap]\.?m\.?)?$"
_DAY_WORDS, _CLOCK_WORDS = {"date", "day"}, {"time", "clock", "hour", "of", "day"}
_PERIODS = (
    (r"^(\d{4})\+(\d\d?)\+(\d\d?)$", "$1-$2-$3"),  # made of columns of those numbers
    (r"^(\d{4})[-/M+](\d\d?)$", "$1-$2-01"),
    (r"^(\d\d?)[-/](\d{4})$", "$2-$1-01"),
    (r"^(\pL{3,9})[- ](\d{4})$", "1 $1 $2"),
    *((rf"^(\d{{4}})[- ]?Q{n + 1}$", f"$1-{3 * n + 1}-01") for n in range(4)),
    *((rf"^Q{n + 1}[- ](\d{{4}})$", f"$1-{3 * n + 1}-01") for n in range(4)),
)
# What spreadsheets, SQL Server and Unix write for a date that is not known.
_PLACEHOLDERS = np.array(
    ["1753-01-01", "1899-12-30", "1899-12-31", "1900-01-01", "1970-01-01", "2099-12-31"], "M8[s]"
).astype(float)
_EARLIEST, _LATEST = -3e10, 3e10  # about the years 1019 and 2920
_MOST_SECONDS = 1e11  # the year 5138, so a larger Unix time counts in a finer unit
_RECENT = 1e8, 4.2e9  # Unix times from 1973 to 2103
_THIS_CENTURY = 9.46e8, 2.2e9  # up to 2039
_LARGEST = 1e20
_MOSTLY, _FEW, _SAMPLE = 0.9, 0.01, 20_000


def read_times(
    column: pl.Series, table: RawTable, usual: ColumnReading | None, *, most_lost: float = 0.5
) -> tuple[Array, ColumnReading]:
    """Return each cell as a number, with NaN where it has no time, and how the column is written.

    Dates become seconds since 1970. Among times of day, a bare date becomes the end of its day.
    `usual` is how the column of training was written. If more than the share `most_lost` of the
    cells cannot be read, that is an error.
    """
    if usual and (plain := plain_stamps(column)) is not None:
        column = plain
    layout = usual.date_format if usual else None
    if column.dtype in (pl.Date, pl.Datetime):
        times, is_dated = _seconds(column), True
        is_filled = ~np.isnan(times)
    else:
        texts, numbers = _texts_and_numbers(column, table)
        is_filled = (numbers if texts is None else texts).is_not_null().to_numpy()
        if texts is None or 2 * numbers.count() > texts.count() or not texts.count():
            if usual is None or (layout and layout not in (*_PACKED.values(), *_DAY_COUNTS)):
                layout = _numeric_layout(numbers, may_be_years=False)
            times = _from_numbers(numbers, layout)
            is_dated = are_dates(times[np.isfinite(times)]) or bool(layout)
        else:
            if not layout or layout in (*_PACKED.values(), *_DAY_COUNTS):
                layout = _text_layout(texts, table)
            times, is_dated = _from_texts(texts, layout, table), True
    is_unread = is_filled & ~(np.abs(times) < _LARGEST)
    if is_unread.sum() > most_lost * is_filled.sum():
        raise table.error(
            "The time on {place} of {file} is {cell!r}. Write all of {column!r} as dates, such as "
            "2024-01-31 14:05, or all as numbers.",
            place=table.place(row := int(is_unread.argmax())),
            cell=str(column[row]),
            column=column.name,
        )
    times = np.where(is_unread, np.nan, times)
    is_lost = is_unread | (is_dated and layout != YEAR and _are_placeholders(times))
    if is_lost.any():
        table.note(
            "no-time",
            "In {cells} of column {column!r} in {file}, there is no real time: {some}.",
            cells=counted(int(is_lost.sum()), "cell"),
            column=column.name,
            some=a_few(column.filter(is_lost).unique(maintain_order=True), 3),
        )
    times[is_lost] = np.nan
    return _days_ended(times) if is_dated else times, ColumnReading("time", date_format=layout)


def dates_in(column: pl.Series, table: RawTable) -> ColumnReading | None:
    """Return how a column's dates are written, or None if it does not evidently hold dates.

    Numbers count under a name such as `created_at`, and in the range of one of their forms. Under
    any other name they count only if all are Unix times of this century.
    """
    if column.dtype in (pl.Date, pl.Datetime):
        return ColumnReading("date")
    if not (column.dtype.is_numeric() or column.dtype in (pl.String, pl.Categorical)):
        return None
    texts, numbers = _texts_and_numbers(column.gather_every(len(column) // _SAMPLE + 1), table)
    if texts is not None and 2 * numbers.count() <= texts.count():
        if not (texts.count() and (layout := _text_layout(texts, table))):
            return None
        return ColumnReading("date", date_format=layout)
    if not (numbers.count() and is_time_name(column.name)):
        is_unix = not is_key_name(column.name) and _are_surely_unix(numbers.drop_nulls())
        return ColumnReading("date") if is_unix else None
    words = {*words_of(column.name)}
    layout = _numeric_layout(numbers, may_be_years=bool(words & {"year", "yr", "season"}))
    is_date = (
        words & {"date", "datetime", "timestamp", "at", "on", "day"} or (numbers % 1 > 0).any()
    )
    if layout == "serial" and not is_date:
        return None  # a lap's time in milliseconds has that size too
    return ColumnReading("date", date_format=layout) if layout or are_unix(numbers) else None


def clock_beside(frame: pl.DataFrame, day: str) -> str | None:
    """Return the column with the time of day of these dates, as `order_time` has `order_date`'s."""
    stem = set(words_of(day)) - _DAY_WORDS
    if frame[day].dtype not in (pl.Date, pl.String):
        return None
    for name, dtype in frame.schema.items():
        if name == day or dtype not in (pl.String, pl.Time):
            continue
        if set(words_of(name)) - _CLOCK_WORDS == stem:
            cells = as_text(frame[name].head(_SAMPLE))
            if cells.str.contains(_CLOCK).sum() > _MOSTLY * len(cells):
                return None if as_text(frame[day].head(99)).str.contains(":").any() else name
    return None


def with_clock(days: pl.Series, clocks: pl.Series) -> pl.Series:
    """Return each date with its time of day as one text, or alone if it has none."""
    texts, clocks = as_text(days), as_text(clocks)
    return (
        texts + " " + clocks.set(~clocks.str.contains(_CLOCK).fill_null(False), None)
    ).fill_null(texts)


def are_unix(numbers: pl.Series) -> bool:
    """Return whether nearly all of these numbers are Unix times of our age, in whatever unit."""
    seconds = _in_seconds(numbers.drop_nulls().cast(pl.Float64).to_numpy())
    seconds = seconds[seconds > 0]
    return bool(len(seconds) and np.mean((seconds > _RECENT[0]) & (seconds < _RECENT[1])) > _MOSTLY)


def _are_surely_unix(numbers: pl.Series) -> bool:
    seconds = _in_seconds(numbers.to_numpy())
    is_recent = (seconds > _THIS_CENTURY[0]) & (seconds < _THIS_CENTURY[1])
    return bool(numbers.n_unique() >= 30 and is_recent.all() and np.ptp(seconds) > DAY)


def _texts_and_numbers(column: pl.Series, table: RawTable) -> tuple[pl.Series | None, pl.Series]:
    if column.dtype.is_numeric() or column.dtype in (pl.Date, pl.Datetime):
        numbers = column.to_physical().cast(pl.Float64)
        return None, numbers.fill_nan(None) if column.dtype.is_float() else numbers
    texts = as_text(column)
    texts = texts.set(texts.str.to_lowercase().is_in([*NO_NUMBER, "nat"]), None)
    if texts.head(_SAMPLE).str.contains(r"^\d{4}-\d\d-").any():  # which spares a slow search
        return texts, texts.cast(pl.Float64, strict=False)
    return texts, as_numbers(texts, decimal_mark(texts, table))


def _first_days(texts: pl.Series) -> pl.Series:
    """Write each month or quarter as its first day. Seasons, such as 2013-14, are no months."""
    ends = texts.head(_SAMPLE).str.extract_groups(r"^\d\d(\d\d)[-/](\d\d)$").struct.unnest()
    years, others = (column.cast(pl.Int32) for column in ends)
    if (others > 12).any() and ((years + 1) % 100 == others).all():
        return texts
    for pattern, day in _PERIODS:
        if texts.head(_SAMPLE).str.contains(pattern).any():
            texts = texts.str.replace(pattern, day)
    return texts


def _text_layout(texts: pl.Series, table: RawTable) -> str | None:
    # A word such as "unknown" stands for a blank, and says nothing against the others being dates.
    if 2 * len(written := texts.filter(texts.str.contains(r"\d"))) <= texts.count():
        return None
    try:
        return date_format(_first_days(written))
    except SeesawError as error:
        raise table.error(
            "In column {column!r} of {file}, {cell!r} could have its day or its month first. Write "
            "the dates as 2024-01-31.",
            **error.args[0].facts,
        ) from None


def _from_texts(texts: pl.Series, layout: str | None, table: RawTable) -> Array:
    found = stamps(_first_days(texts), layout)
    rows = found["unknown_zone"].is_not_null().arg_true()
    if len(rows) > _FEW * texts.count():
        raise table.error(
            "The time on {place} of {file} is in the zone {zone!r}, which does not say where that "
            "is. Write its offset instead, as in 2024-01-31 14:05 +05:30.",
            place=table.place(rows[0]),
            zone=found["unknown_zone"][rows[0]],
        )
    times = _seconds(found["time"].scatter(rows, None))
    if np.any(times % DAY > 0):
        times = times + END_OF_DAY * ~found["has_clock"].to_numpy()
    return times


def _seconds(dates: pl.Series) -> Array:
    since = dates.to_numpy().astype("M8[us]") - np.datetime64(0, "us")
    return np.asarray(since / np.timedelta64(1, "s"))


def _numeric_layout(numbers: pl.Series, *, may_be_years: bool) -> str | None:
    if not len(numbers := numbers.drop_nulls()):
        return None
    typical = np.median(values := numbers.to_numpy())
    for layout, (least, most, _) in _DAY_COUNTS.items():
        if np.mean((values > least) & (values < most)) > _MOSTLY:
            return layout
    packed = _PACKED.get(len(f"{typical:.0f}"))
    if packed and 18 <= int(f"{typical:.0f}"[:2]) <= 20 and (may_be_years or packed != YEAR):
        return packed if np.isfinite(_from_numbers(numbers, packed)).mean() > _MOSTLY else None
    return None


def _from_numbers(numbers: pl.Series, layout: str | None) -> Array:
    values = numbers.to_numpy()
    if layout in _DAY_COUNTS:  # a float holds a Julian day only to some microseconds
        seconds = ((values - _DAY_COUNTS[layout][2]) * DAY).round(3 if layout == "serial" else 2)
        return np.where(values > 1, seconds, np.nan)
    typical = abs(float(np.nanmedian(values))) if numbers.count() else 0.0
    if layout is None and 1e7 < typical < 1e8:
        layout = _PACKED[8] if _numeric_layout(numbers, may_be_years=False) == _PACKED[8] else None
    if layout:
        size = next(size for size, packed in _PACKED.items() if packed == layout)
        digits = as_text(numbers)
        digits = digits.set(digits.str.len_bytes() != size, None) + "00000101000000"[size:]
        return _seconds(digits.str.to_datetime(_PACKED[14], strict=False))
    if are_unix(numbers):
        return _in_seconds(values)
    unit = next((unit for unit in (1, 1e3, 1e6, 1e9) if typical < _MOST_SECONDS * unit), 1)
    return np.asarray(values / unit)


def _in_seconds(values: Array) -> Array:
    """Bring each Unix time to seconds by its own size, as one column may mix the units."""
    steps = np.searchsorted(_MOST_SECONDS * 1e3 ** np.arange(3), values, "right")
    return np.asarray(values / 1e3**steps)


def _are_placeholders(times: Array) -> Array:
    is_odd = (times < _EARLIEST) | (times > _LATEST)
    # Such a day may be real among its neighbours, in a table of history or of births.
    first, last = np.fmin.reduce(times, initial=np.inf), np.fmax.reduce(times, initial=-np.inf)
    for day in _PLACEHOLDERS[(first - 2 * DAY < _PLACEHOLDERS) & (last + DAY > _PLACEHOLDERS)]:
        is_near = np.abs(times - day - DAY / 2) < DAY  # a zone may have shifted it
        if is_near.any() and np.sum(np.abs(times[~is_near] - day) < 365 * DAY) <= is_near.sum():
            is_odd |= is_near
    return np.asarray(is_odd)


def _days_ended(times: Array) -> Array:
    """Take midnights for bare dates if they stand out among other times of day."""
    clocks = times % DAY
    others = clocks[(clocks > 0) & (clocks != END_OF_DAY)]
    midnights = np.count_nonzero(clocks == 0)
    if midnights > 2 and len(others) and midnights > 2 * np.unique_counts(others).counts.max():
        return np.where(clocks == 0, times + END_OF_DAY, times)
    return times
