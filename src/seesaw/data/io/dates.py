"""Parsing dates and times in the layouts that people write."""

import re
from contextlib import suppress
from datetime import datetime

import numpy as np
import polars as pl

from seesaw.arrays import Array, unique
from seesaw.errors import SeesawError
from seesaw.notes import Message

_ISO_STAMP = re.compile(r"\d{4}-\d\d-\d\d([ T])\d\d:\d\d:\d\d(\.\d+)?(Z?)")
ISO_DATE = r"^\d{4}-\d\d-\d\d(?:[T ].*)?$"
_STAMP = (
    r"^(?i:(?:mon|tue|wed|thu|fri|sat|sun)\pL*,? )?"
    r"(?<day>\d{4}[-/.]\d\d?[-/.]\d\d?|(?:\d\d?[-/. ]\w+|\pL+ \d\d?,?)[-/. ]\d{4}"
    r"|(?:\d\d?[-/]\d\d?[-/]|\d\d\.\d\d\.|\d\d?[- ]?\pL{3}[- ]?)\d\d|\d\d\pL{3}\d{4})"
    r"(?:(?:[T:_]|,? +(?:at )?)(?<hour>\d\d?)"
    r"(?:[:.]?(?<minute>\d\d)(?:[:.]?(?<second>\d\d)(?:[.,:](?<fraction>\d+))?)?)?"
    r" ?(?i:(?<half>[ap])\.?m\b\.?)?)?"
    r" ?(?<zone>(?:(?:UTC|GMT)?[-+]\d\d?(?::?\d\d)?)? ?(?:[\[(].*[\])]|\w+/[-+\w/]+|[A-Z]{1,5})?)$"
)
_RESPELLINGS = (
    (r"^(?:\pL+ )?(\pL{3}) +(\d\d?) (\d\d?:\d\d.*) (\d{4})$", "$1 $2 $4 $3"),  # of `date`, Twitter
    (r"^(\d{4})(\d\d)(\d\d)[-T _](\d\d:?\d\d|\d\d$)", "$1-$2-${3}T$4"),
    (r"^(\d{4}-\d\d-\d\d)[-t](\d\d[.:]\d\d[.:])", "${1}T$2"),
    (r"(\d) ?(?:z|utc)$", "${1}Z"),
    (r"^(\d\d?:\d\d(?::\d\d)?),? (\d.*\d)$", "$2 $1"),
    (r"^(\d\d?)\. (\d\d?)\. ", "$1.$2."),
    (r"^(\d{4})年(\d\d?)月(\d\d?)日", "$1-$2-$3"),
    (r"^(\d{4})[-/ ](\pL{3})[-/ ](\d\d?)", "$3-$2-$1"),
    (r"^(\pL{3,9})[-/ ](\d\d?)(?:st|nd|rd|th)?(?:[-/]|, )(\d{4})", "$1 $2, $3"),
)
_SHORT, _YEAR_FIRST = r"^(\d\d)[-/.](\d\d)[-/.](\d\d)\b", "%y-%m-%d"
_DAY_FIRST = [f"%d{mark}%m{mark}%Y" for mark in "-/. "]
_MONTH_FIRST = ["%m/%d/%Y", "%m-%d-%Y"]
_CERTAIN = [f"%Y{mark}%m{mark}%d" for mark in "-/."]
_CERTAIN += [f"%d{mark}%B{mark}%Y" for mark in (*"-/. ", "")] + ["%B %d, %Y", "%B %d %Y"]
_SPOT_CHECK = 500  # cells, which spare a long column of other text the whole search
_MOSTLY = 0.9  # of a column's cells, which makes it one of dates
# Hours east of Greenwich. IST is left out, as it is India's, Ireland's and Israel's.
_ZONES = {
    **{"": 0, "Z": 0, "UT": 0, "UTC": 0, "GMT": 0, "WET": 0, "WEST": 1, "BST": 1, "WAT": 1},
    **{"CET": 1, "CEST": 2, "MEZ": 1, "MESZ": 2, "EET": 2, "EEST": 3, "SAST": 2, "CAT": 2},
    **{"EAT": 3, "MSK": 3, "PKT": 5, "ICT": 7, "WIB": 7, "SGT": 8, "HKT": 8, "AWST": 8, "JST": 9},
    **{"KST": 9, "ACST": 9.5, "ACDT": 10.5, "AEST": 10, "AEDT": 11, "NZST": 12, "NZDT": 13},
    **{"BRT": -3, "ART": -3, "NST": -3.5, "NDT": -2.5, "ADT": -3, "EST": -5, "EDT": -4, "CDT": -5},
    **{"MST": -7, "MDT": -6, "PST": -8, "PDT": -7, "AKST": -9, "AKDT": -8, "HST": -10},
}
# These are also China's and Arabia's, so they are America's only beside its other names.
_IN_AMERICA = {"CST": -6, "AST": -4}
_AMERICAN = {"ADT", "EST", "EDT", "CDT", "MST", "MDT", "PST", "PDT"}
_REGIONS = {"ET": "US/Eastern", "CT": "US/Central", "MT": "US/Mountain", "PT": "US/Pacific"}


def date_format(column: pl.Series) -> str | None:
    """Return the layout that fits nearly every cell, if any does. Two that differ are an error."""
    if column.str.contains(ISO_DATE).all():
        return _CERTAIN[0]
    short = column.str.extract_groups(_SHORT).struct.unnest().drop_nulls().cast(pl.Int8)
    if len(short) >= _MOSTLY * column.count() > 0 and _are_days(*short.to_numpy().T):
        return _YEAR_FIRST
    if len(column) > 4 * _SPOT_CHECK:
        some = column.gather_every(len(column) // _SPOT_CHECK)
        if 2 * _parts(some)["day"].count() < some.count():
            return None
    cells = pl.DataFrame({"cell": column, "day": _parts(column)["day"]})
    if cells["day"].count() < _MOSTLY * column.count():
        return None
    cells = cells.drop_nulls().group_by("day", maintain_order=True).agg(pl.first("cell"), pl.len())
    tried = {f: _days(cells["day"], f) for f in (_CERTAIN[0], _DAY_FIRST[0], _MONTH_FIRST[0])}
    counts = {f: cells["len"].filter(days.is_not_null()).sum() for f, days in tried.items()}
    fitting = [layout for layout, count in counts.items() if count == max(counts.values())]
    if counts[fitting[0]] < _MOSTLY * column.count():
        return None
    if len(odd := cells["cell"].filter(tried[fitting[0]] != tried[fitting[-1]])):
        template = (
            "In column {column!r}, {cell!r} could have its day or its month first. Write the dates "
            "as 2024-01-31, or add `ignore={column}`."
        )
        raise SeesawError(Message(template, column=column.name, cell=odd[0]))
    alike = next(group for group in (_CERTAIN, _DAY_FIRST, _MONTH_FIRST) if fitting[0] in group)
    return max(alike, key=lambda layout: cells["day"].str.to_date(layout, strict=False).count())


def _are_days(first: Array, second: Array, third: Array) -> bool:
    """Return whether dates such as 23-01-07 end in their day, which varies more than a year."""
    is_possible = second.max() <= 12 and 1 <= third.min() <= third.max() <= 31
    is_few = np.ptp(first) < np.ptp(third) / 2 and (third.max() >= 29 or first.min() > 12)
    return bool(is_possible and is_few and len(unique(third)) > 6 and first.max() < 29)


def as_dates(column: pl.Series, layout: str | None) -> pl.Series:
    """Parse dates, with their times if any is not midnight. Offsets are taken off, to give UTC."""
    times = stamps(column, layout)["time"].alias(column.name)
    return times.dt.date() if (times == times.dt.truncate("1d")).all() else times


def plain_stamps(column: pl.Series) -> pl.Series | None:
    """Return the times if all are written as programs write them, which is ten times as fast."""
    found = _ISO_STAMP.fullmatch(str(column[0])) if len(column) else None
    if found is None or column.dtype != pl.String:
        return None
    if len(column) == 1:  # for a lone row, Python is the quicker
        with suppress(ValueError):
            return pl.Series(column.name, [datetime.fromisoformat(found[0])])
    layout = f"%Y-%m-%d{found[1]}%H:%M:%S{'%.f' * bool(found[2])}{found[3]}"
    times = column.str.to_datetime(layout, time_unit="us", strict=False)
    return times if times.null_count() == column.null_count() else None


def stamps(column: pl.Series, layout: str | None) -> pl.DataFrame:
    """Return each cell's `time` in UTC, whether it `has_clock`, and its `unknown_zone`, if any.

    Any layout is read that leaves no doubt, or that orders day and month as `layout` does.
    """
    if (times := plain_stamps(column)) is not None:
        return pl.select(time=times, has_clock=True, unknown_zone=pl.lit(None, pl.String))
    if len(column) > _SPOT_CHECK and 4 * len(distinct := column.unique()) < len(column):
        places = column.replace_strict(distinct, pl.int_range(len(distinct), eager=True))
        return stamps(distinct, layout)[places]
    if layout == _YEAR_FIRST:
        column = column.str.replace(_SHORT, "20$1-$2-$3")
    parts, hour, half = _parts(column), pl.col("hour").cast(pl.Int64), pl.col("half")
    minute, second = (pl.col(name).cast(pl.Int64).fill_null(0) for name in ("minute", "second"))
    noon = pl.when(half.str.to_lowercase() == "p").then(12).otherwise(0)
    hour = pl.when(half.is_null() | (hour > 12)).then(hour).otherwise(hour % 12 + noon).fill_null(0)
    micros = pl.col("fraction").str.pad_end(6, "0").str.head(6).cast(pl.Int64).fill_null(0)
    clock = pl.duration(hours=hour, minutes=minute, seconds=second, microseconds=micros)
    midnight = pl.lit(_days(parts["day"], layout)).cast(pl.Datetime("us"))
    zone = pl.when(has_clock := pl.col("hour").is_not_null()).then(pl.col("zone").str.strip_chars())
    parts = parts.select(
        time=pl.when((hour <= 24) & (minute < 60) & (second <= 60)).then(midnight + clock),
        has_clock=has_clock,
        zone=zone.fill_null(""),
    )
    times, zones, unknown = parts["time"], set(parts["zone"].unique()), []
    for name in zones - {""}:
        rows = (parts["zone"] == name).arg_true()
        if (in_utc := _in_utc(times[rows], name, zones)) is None:
            unknown.append(name)
        else:
            times.scatter(rows, in_utc)
    odd = pl.when(pl.col("zone").is_in(unknown)).then("zone")
    return parts.select("has_clock", time=times, unknown_zone=odd)


def _parts(column: pl.Series) -> pl.DataFrame:
    texts = pl.first()
    for spelling, usual in _RESPELLINGS:
        texts = texts.str.replace(spelling, usual)
    parts = column.to_frame().select(texts.str.extract_groups(_STAMP).struct.unnest())
    # A year of two digits is taken as POSIX takes it, from 1969 to 2068.
    short, day = r"^(\d\d?[-/. ]?(?:\pL{3}[- ]?|\d\d?[-/.]))", pl.col("day").str
    day = day.replace(short + r"(69|[7-9]\d)$", "${1}19$2").str
    return parts.with_columns(day.replace(short + r"(\d\d)$", "${1}20$2"))


def _days(texts: pl.Series, layout: str | None) -> pl.Series:
    alike = next((group for group in (_DAY_FIRST, _MONTH_FIRST) if layout in group), [])
    distinct = texts.drop_nulls().unique()
    # Without its full year in front, 1/2/2024 would pass for a day of the year 1.
    leading = distinct.set(~distinct.str.contains(r"^\d{4}"), None)
    rest = distinct.set(leading.is_not_null(), None)
    tried = (
        (leading if f.startswith("%Y") else rest).str.to_date(f, strict=False)
        for f in alike + _CERTAIN
    )
    days = pl.select(pl.coalesce(tried)).to_series()
    return texts.replace_strict(distinct, days, default=None, return_dtype=pl.Date)


def _in_utc(times: pl.Series, zone: str, others: set[str]) -> pl.Series | None:
    """Return local times in UTC, or None if the zone's name does not say where it is."""
    name = zone.strip("[]()")
    hours = (_ZONES | (_IN_AMERICA if others & _AMERICAN else {})).get(name)
    if offset := re.match(r"(?:UTC|GMT)?([-+])(\d\d?):?(\d\d)?", name):
        hours = int(offset[1] + "1") * (int(offset[2]) + int(offset[3] or 0) / 60)
    if hours is not None:
        return times.dt.offset_by(f"{-round(60 * hours)}m")
    if "/" in (region := _REGIONS.get(name, name)):
        with suppress(pl.exceptions.PolarsError):
            local = times.dt.replace_time_zone(region, ambiguous="latest", non_existent="null")
            return local.dt.convert_time_zone("UTC").dt.replace_time_zone(None)
    return None
