"""Reading a few rows that arrive after the rest, as the rest was read. No cell may be lost."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from difflib import get_close_matches
from typing import Any

import numpy as np
import polars as pl

from seesaw.arrays import Array
from seesaw.data.appending import EdgeRows
from seesaw.data.columns import as_text, spelled_like
from seesaw.data.database import Database
from seesaw.data.io.cells import parsed
from seesaw.data.io.database.cells import flat, plain, read_column
from seesaw.data.io.database.derived import is_picked_by_keys, parts_of, with_derived
from seesaw.data.io.database.times import local_days
from seesaw.data.io.numbers import as_numbers
from seesaw.data.io.table import RawTable, series_of
from seesaw.data.io.tables import open_table
from seesaw.data.io.times import clock_beside, read_times, with_clock
from seesaw.data.io.typed.edge_lists import found
from seesaw.data.reading import Reading
from seesaw.data.times import DAY, END_OF_DAY
from seesaw.errors import SeesawError, a_few
from seesaw.notes import Message

_LOSSES = "unread-cells", "no-time"


def open_rows(rows: Any) -> RawTable:
    """Take a data frame, a file, a dict for one row, or a list of those."""
    rows = [rows] if isinstance(rows, Mapping) else rows
    if isinstance(rows, list) and all(isinstance(row, Mapping) for row in rows):
        names = dict.fromkeys(name for row in rows for name in row)
        rows = pl.DataFrame([_column(str(name), [row.get(name) for row in rows]) for name in names])
    if not (table := open_table(rows, "the rows").with_header()).frame.height:
        raise SeesawError("There are no rows. Give at least one.")
    return replace(table, notes=[])


def _column(name: str, cells: list[Any]) -> pl.Series:
    is_whole = all(type(cell) is int and abs(cell) < 2**63 for cell in cells)
    return pl.Series(name, cells, pl.Int64) if is_whole else series_of(name, cells)


def require(table: RawTable, names: Iterable[str | None]) -> None:
    if missing := [name for name in names if name and found(table, name) is None]:
        raise SeesawError(
            f"The rows lack {a_few(missing)}. Give the columns that training had, and leave a "
            "cell blank if it is not known."
        )


def require_spelling(table: RawTable, optional: Iterable[str | None], known: Iterable[Any]) -> None:
    """Refuse a column that is nearly one of those that may be left out, as it would be lost."""
    lacking = [name for name in optional if name and found(table, name) is None]
    for name in set(table.frame.columns) - set(known) if lacking else ():
        if near := get_close_matches(name, lacking, 1, 0.8):
            raise SeesawError(f"The rows have {name!r}, and lack {near[0]!r}. Spell it as that.")


def require_whole(table: RawTable) -> None:
    """Refuse the rows if a cell could not be read. Among so few, that is no rare accident."""
    for note in (note for note in table.notes if note.code in _LOSSES):
        raise SeesawError(
            Message("These rows are refused, as a cell would be lost: {note}", note=note.message)
        )


def has_clocks(times: Array) -> bool:
    """Return whether most of these times have a time of day."""
    return bool(len(times) and 2 * np.count_nonzero(times % DAY) > len(times))


def _dates_ended(times: Array, column: pl.Series) -> Array:
    """Among times of day, a bare date stands for its end, even if it arrives by itself."""
    if not (is_midnight := times % DAY == 0).any() or column.dtype not in (pl.Date, pl.String):
        return times
    is_bare = as_text(column).str.contains(r"^[^:]*\d[-/. ][^:]*$").fill_null(False).to_numpy()
    return np.asarray(times + END_OF_DAY * (is_midnight & is_bare))


def end_names(table: RawTable, reading: Reading) -> list[str]:
    """Return the names of the ends: those of training, or else "source" and "target"."""
    own = zip((reading.source, reading.target), ("source", "target"), strict=True)
    return [
        name if name and (found(table, name) is not None or found(table, usual) is None) else usual
        for name, usual in own
    ]


def edge_rows(table: RawTable, reading: Reading, *, has_clocks: bool) -> EdgeRows:
    """Read edges. `has_clocks` says whether the earlier ones have times of day."""
    ends, inputs = end_names(table, reading), reading.edge_attributes
    require(table, [*ends, reading.edge_time, reading.edge_type, reading.weight, *inputs])
    require_spelling(table, [reading.edge_label], [*ends, *reading.edge_columns])
    columns = {cells.name: cells for cells in table.frame if cells.name not in ends}
    for name in (*inputs, reading.edge_label):
        if name and (cells := found(table, name)) is not None:
            how = reading.edge_columns.get(name)
            columns[name] = (parsed(cells, how, table) if how else cells).alias(name)
    times = weights = None
    if name := reading.edge_time:
        cells = table.column(name)
        if reading.joins_clock and (clock := clock_beside(table.frame, cells.name)):
            cells = with_clock(cells, table.frame[clock])
        times = read_times(
            cells, table, reading.edge_columns.get(f"{name} as a time"), most_lost=0
        )[0]
        times = _dates_ended(times, cells) if has_clocks else times
        _require_filled(~np.isnan(times), table, name, "a time")
    if name := reading.weight:
        weights = as_numbers(table.column(name), reading.weight_decimal or ".").to_numpy()
        _require_filled(np.isfinite(weights) & (weights >= 0), table, name, "a number from 0 up")
    require_whole(table)
    types = [""] * table.frame.height
    if reading.edge_type:
        types = as_text(table.column(reading.edge_type)).fill_null("").to_list()
    sources, targets = (table.ids(name).to_list() for name in ends)
    return EdgeRows(sources, targets, types, times, weights, pl.DataFrame(list(columns.values())))


def _require_filled(is_filled: Array, table: RawTable, name: str, what: str) -> None:
    if not is_filled.all():
        place = table.place(int(is_filled.argmin()))
        raise SeesawError(f"On {place}, {name!r} is not {what}. Fill it in.")


def table_rows(table: RawTable, database: Database, name: str, later: set[str]) -> pl.DataFrame:
    """Read rows of one of a database's tables. The columns in `later` may be left out."""
    own, known = database.schema[name], database.tables[name]
    table = replace(table, frame=pl.DataFrame([local_days(plain(c)) for c in flat(table.frame)]))
    given = {c: cells.alias(c) for c in own.columns if (cells := found(table, c)) is not None}
    blank = pl.repeat(None, table.frame.height, dtype=pl.String, eager=True)
    lacking = [c for c in known.columns if c not in given and not parts_of(c, given)]
    require(table, [c for c in lacking if c not in later and own.columns[c].role != "split"])
    require_spelling(table, lacking, own.columns)
    frame = with_derived(pl.DataFrame(given | dict.fromkeys(lacking, blank)), known.columns)
    columns = {c: read_column(frame[c], own.columns[c], table) for c in known.columns}
    require_whole(table)
    if own.time:
        times = columns[own.time].to_numpy()
        _require_filled(~np.isnan(times), table, own.time, "a time")
        if has_clocks(known[own.time].tail(1000).drop_nulls().to_numpy()):
            columns[own.time] = pl.Series(_dates_ended(times, frame[own.time]))
    for column, parent in own.references.items():
        if not database.schema[parent].is_bare:
            keys = columns[column] = spelled_like(columns[column], database.keys(parent))
            if is_picked_by_keys(column):
                columns[column] = keys.set(~keys.is_in(database.keys(parent).implode()), None)
    return pl.DataFrame(columns).cast(known.schema)
