"""Finding when each table's rows came to be: by a column of its own, or by the rows they name."""

from dataclasses import replace

import numpy as np
import polars as pl

from seesaw.arrays import Array
from seesaw.data import names
from seesaw.data.database import SETTLING, Database
from seesaw.data.io.database.cells import read_column
from seesaw.data.io.table import RawTable
from seesaw.data.io.times import CALENDAR, YEAR, clock_beside
from seesaw.data.table_schema import Column, Schema, TableSchema
from seesaw.data.times import DAY, ZONES, are_dates, as_datetimes
from seesaw.errors import a_few
from seesaw.notes import Note

_MOSTLY_FILLED, _SAMPLE = 0.9, 100_000
_MIDNIGHT = r"^\d{4}-\d\d-\d\d[T ]00:00[:.0]* ?[+-][\d:]+$"
_PERIODS = {
    **{"1y": "year", "1q": "quarter", "1mo": "month", "4w": "span of four weeks"},
    **{"2w": "fortnight", "1w": "week", "1d": "day", "1h": "hour"},
}
_LONGEST_WAIT = 93 * DAY  # for a date that is not named like the recording of its row
_BULK = 0.25  # of a table's rows, which are not recorded on one day except by an import


def local_days(column: pl.Series) -> pl.Series:
    """Return times that are all midnight in their own zone as the dates that they stand for."""
    if isinstance(column.dtype, pl.Datetime) and column.dtype.time_zone:
        return column.dt.date() if (column == column.dt.truncate("1d")).all() else column
    is_text = column.dtype == pl.String and column.head(100).str.contains(_MIDNIGHT).all()
    return column.str.head(10) if is_text and column.str.contains(_MIDNIGHT).all() else column


def with_times(schema: Schema, tables: dict[str, RawTable]) -> Schema:
    """Give each table the time that its columns show, or else that of the rows it refers to."""
    dated = (own.columns[c] for own in schema.values() for c in _candidates(own, "date"))
    has_dates = any(how.date_format != YEAR for how in dated)
    named = {to for name, own in schema.items() for to in own.references.values() if to != name}
    timed = {
        name: _with_own_time(table, schema[name], has_dates=has_dates, is_named=name in named)
        for name, table in tables.items()
    }
    return with_inherited_times(schema | timed)


def _candidates(own: TableSchema, role: str) -> list[str]:
    return [name for name in own.named(role) if not names.is_other_date_name(name)]


def _with_own_time(
    table: RawTable, own: TableSchema, *, has_dates: bool, is_named: bool
) -> TableSchema:
    """Choose a table's time. If no table `has_dates`, a plain number may do."""
    found = _candidates(own, "date")
    years = [name for name in found if own.columns[name].date_format == YEAR]
    found = [name for name in found if name not in years]
    own = replace(own, columns=own.columns | dict.fromkeys(years, Column("number")))
    # The year of a film or a plane, to which other rows refer, is a fact about it, and not so a
    # team's year that is part of its key.
    keyed = str(own.key).split("+")
    years = [y for y in years if not is_named or y in keyed or "season" in names.words_of(y)]
    parts = [c for word in CALENDAR for c in own.named("number") if c.lower() == word]
    if not found and parts[1:] and parts[0] in years and parts[1].lower() == CALENDAR[1]:
        joint = "+".join(parts[:3] if parts[2:] and parts[2].lower() == CALENDAR[2] else parts[:2])
        return replace(own, time=joint, columns=own.columns | {joint: Column("time")})
    if not (found or has_dates):
        steps = own.named("number") if not is_named else [*years, *_steps_of(own)]
        found = [name for name in steps if names.is_step_name(name)]
    elif not found:
        found, how = years, Column("number", date_format=YEAR)
        own = replace(own, columns=own.columns | dict.fromkeys(years, how))
    filled = {name: table.frame[name].count() / max(len(table.frame), 1) for name in found}
    least = _MOSTLY_FILLED if max(filled.values(), default=0) >= _MOSTLY_FILLED else 0.5

    coarse = _coarse(table, {name: own.columns[name] for name in found}) if found[1:] else []

    def rank(name: str) -> tuple[int, bool, bool, int]:
        # On an order, the day on which its customer joined is not the order's.
        is_anothers = not is_named and bool(own.references) and names.is_joining_name(name)
        place = 2 if is_anothers else int(not names.is_main_time_name(name))
        return place, names.is_recording_name(name), name in coarse, table.frame[name].null_count()

    if not (found := sorted((name for name in filled if filled[name] >= least), key=rank)):
        return own
    if len(rivals := [name for name in found if rank(name)[:3] == rank(found[0])[:3]]) > 1:
        template = (
            "In {file}, any of {names} could be the time of a row, and {chosen!r} is taken. The "
            "`schema` can name another."
        )
        table.note("ambiguous-time", template, names=a_few(rivals), chosen=found[0])
    # A date that is a key stands for its whole day.
    if found[0] not in keyed and (clock := clock_beside(table.frame, found[0])):
        joint, days = f"{found[0]}@{clock}", own.columns[found[0]]
        columns = own.columns | {clock: Column("ignored"), joint: days}
        return timed_by(replace(own, columns=columns), joint)
    return timed_by(own, found[0])


def _coarse(table: RawTable, columns: dict[str, Column]) -> list[str]:
    """Return the times that only round another, as a month does its dates and a date its hours."""
    some, quiet = (
        table.frame.gather_every(len(table.frame) // _SAMPLE + 1),
        replace(table, notes=[]),
    )
    times = pl.DataFrame([read_column(some[name], how, quiet) for name, how in columns.items()])
    finest = max(times, key=pl.Series.n_unique)
    has_days = all(how.role == "date" for how in columns.values())
    days = finest // DAY if has_days else finest

    def rounds(own: pl.Series) -> bool:
        is_its_day = has_days and (own // DAY == days).sum() > _MOSTLY_FILLED * own.count()
        return 10 * own.n_unique() < (finest if is_its_day else days).n_unique()

    return [own.name for own in times if rounds(own)]


def _steps_of(own: TableSchema) -> list[str]:
    return [name for name in own.named("number") if "year" not in names.words_of(name)]


def timed_by(own: TableSchema, column: str) -> TableSchema:
    how = Column("time", date_format=own.columns.get(column, Column("time")).date_format)
    return replace(own, time=column, columns=own.columns | {column: how})


def with_inherited_times(schema: Schema) -> Schema:
    """Give each table without a time that of the tables it refers to, as far as those have one."""
    schema, waiting = dict(schema), [name for name, own in schema.items() if not own.is_timed]
    while waiting:
        # A table waits for its parents, unless they refer to one another in a circle.
        ready = [
            n for n in waiting if not set(schema[n].references.values()) & (set(waiting) - {n})
        ]
        for name in ready or waiting[:1]:
            own = schema[name]
            # A customer's `last_order_id` does not say when the customer came.
            timed = [
                column
                for column, to in own.references.items()
                if schema[to].is_timed and name not in (to, *schema[to].references.values())
            ]
            schema[name] = replace(own, time_from=timed)
            waiting.remove(name)
    return schema


def without_late_times(database: Database) -> Schema:
    """Take away each time that often follows the rows that name its row, as a last visit does."""
    schema = dict(database.schema)
    for name, own in database.schema.items():
        events = (
            (child, column)
            for child, column in database.children(name)
            if own.time and schema[child].time and child not in (name, *own.references.values())
        )
        is_late = any(_follows_its_rows(database, *each) for each in events)
        if own.time and is_late and database.has_dates:
            how = replace(own.columns[own.time], role="date")
            schema[name] = replace(own, time=None, columns=own.columns | {own.time: how})
    if schema == database.schema:
        return schema
    return with_inherited_times({name: replace(own, time_from=[]) for name, own in schema.items()})


def _follows_its_rows(database: Database, child: str, column: str) -> bool:
    """Return whether rows come long before the row that they name, and not just before a parcel."""
    times, parent = database.times(child), database.schema[child].references[column]
    lags = np.append(database.times(parent), np.nan)[database.parents(child, column)] - times
    times, lags = times[np.isfinite(lags)], lags[np.isfinite(lags)]
    return len(lags) > 20 and bool(np.mean(lags > max(SETTLING, np.ptp(times) / 10)) > 0.3)


def when_known(database: Database, name: str) -> tuple[TableSchema, list[Note]]:
    """Return a table's schema with what its times show of when a row is known, and notes."""
    own, notes = database.schema[name], []
    if not own.time:
        return own, []
    times = database.tables[name][own.time].to_numpy()
    filled = times[~np.isnan(times)]
    own = replace(own, is_daily=bool(filled.any() and np.mean(filled % DAY == 0) > 0.5))
    if not (own.is_daily or are_dates(filled)):
        return own, []
    is_named = any(child != name for child, _ in database.children(name))
    period = _period(filled, own.columns[str(own.time)], is_named=is_named)
    if period:
        template = "Each row of {table!r} stands for one {period}, and is known once that is over."
        notes.append(Note("period", template, table=name, period=_PERIODS[period]))
    recorded = [c for c in own.inputs("date") if _waits_for(c, times, database.tables[name][c])]
    if recorded:
        template = "A row of {table!r} counts as known only after its {columns}."
        notes.append(Note("recorded", template, table=name, columns=a_few(recorded)))
    return replace(own, period=period, recorded=recorded), notes


def _period(times: Array, how: Column, *, is_named: bool) -> str | None:
    """Return the period at whose starts, in some zone, nearly all these times lie."""
    if how.date_format == YEAR:
        return "1y"
    distinct, counts = np.unique(times, return_counts=True)
    if len(distinct) < 3:
        return None
    # A few odd rows do not change what the others stand for.
    distinct = distinct[np.argsort(-counts, kind="stable")]
    needed = np.searchsorted(np.cumsum(np.sort(counts)[::-1]), 0.98 * len(times)) + 1
    gaps = np.diff(distinct := np.sort(distinct[: max(needed, 3)]))
    days = np.round(gaps / DAY)
    if np.any(days < 1) or np.any(np.abs(gaps - days * DAY) > 3600):  # summer time moves an hour
        # An hour that other rows name, as flights name the weather, is a reading at its start.
        is_hourly = np.all(distinct % 3600 == 0) and np.median(gaps) == 3600
        return "1h" if is_hourly and not is_named else None
    if np.any(distinct % DAY) and len(times) < 3 * len(distinct):
        return None  # single events at a regular hour
    local = as_datetimes(distinct + ZONES).dt.date()
    for period in ("1y", "1q", "1mo"):
        if (local == local.dt.truncate(period)).all():
            return period
    for weeks in (4, 2, 1):
        if np.all(days % (7 * weeks) == 0) and np.median(days) == 7 * weeks:
            return f"{weeks}w"
    return "1d" if np.any(distinct % DAY) and np.median(days) == 1 else None


def is_imported(dates: Array, times: Array) -> bool:
    """Return whether these dates only say when many older rows were copied at once."""

    def share(values: Array) -> float:
        days = values[np.isfinite(values)] // DAY
        return float(np.unique_counts(days).counts.max(initial=0) / max(len(values), 1))

    return share(dates) > max(_BULK, 3 * share(times))


def _waits_for(name: str, times: Array, column: pl.Series) -> bool:
    """Return whether a row is incomplete until this date: it is recorded then, or it ends then."""
    dates = column.to_numpy()
    lags = (dates - times)[~np.isnan(dates - times)]
    if 2 * len(lags) < len(times) or not np.any(lags > 0) or is_imported(dates, times):
        return False
    if names.is_recording_name(name):
        return True
    if len(lags) < _MOSTLY_FILLED * len(times) or np.mean(lags >= 0) <= _MOSTLY_FILLED:
        return False
    usual, longest = np.quantile(lags, (0.5, 0.99))
    if names.is_end_name(name):  # as of a billing cycle or a tournament
        return bool(usual <= _LONGEST_WAIT or "period" in names.words_of(name))
    if longest <= SETTLING:
        return not (names.is_plan_name(name) or names.is_update_name(name))
    return bool(usual <= _LONGEST_WAIT and not names.is_sequel_name(name))
