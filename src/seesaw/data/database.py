"""Tables with keys and times."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np
import polars as pl

from seesaw.arrays import Array
from seesaw.data.columns import spelled_like
from seesaw.data.dataset import ALWAYS
from seesaw.data.exports import as_html
from seesaw.data.table_schema import Schema, TableSchema
from seesaw.data.times import DAY, END_OF_DAY, ZONES, are_dates, as_datetimes, shown
from seesaw.errors import counted
from seesaw.notes import Note

_MOST_CHUNKS = 16
SETTLING = 2 * DAY  # a row whose further dates follow within this is known once those have passed


@dataclass(frozen=True, eq=False, repr=False)
class Database:
    """Tables as `seesaw.read_database` returns them. Its `notes` say what was found and guessed.

    In `tables`, keys are text, and times and dates are seconds since 1970.
    """

    tables: dict[str, pl.DataFrame]
    schema: Schema
    name: str = "database"
    notes: tuple[Note, ...] = ()
    reread: Callable[[Schema], "Database"] | None = None  # reads the same tables by another schema
    # Reads them again without the table that a file holds, or gives None if it holds none.
    without_file: Callable[[Path], "Database | None"] | None = None
    stated_in: Path | None = None  # the file of the schema, if the user gave one
    arguments: Mapping[str, Any] = field(default_factory=dict)  # of the call that read it
    memory: int | None = None  # the most bytes that work on it may hold, if the user said
    whole_keys: frozenset[str] = frozenset()  # the names of the keys that were whole numbers
    _memo: dict[tuple[str, ...], Any] = field(default_factory=dict, init=False)

    def _kept(self, key: tuple[str, ...], make: Callable[[], Any]) -> Any:
        if key not in self._memo:
            self._memo[key] = make()
        return self._memo[key]

    def children(self, table: str) -> Iterator[tuple[str, str]]:
        """Yield each table that refers to this one, with the column by which it does."""
        for name, own in self.schema.items():
            yield from ((name, column) for column, to in own.references.items() if to == table)

    def keys(self, table: str) -> pl.Series:
        """Return, in order, the keys that the table has or that others name it by."""

        def make() -> pl.Series:
            columns = [
                *self.children(table),
                *[(table, self.schema[table].key)] * (table in self.tables),
            ]
            found = [self.tables[t][c].unique().rename("key") for t, c in columns if c is not None]
            return pl.concat([pl.Series("key", [], pl.String), *found]).drop_nulls().unique().sort()

        keys: pl.Series = self._kept(("keys", table), make)
        return keys

    def codes_among(self, table: str, keys: pl.Series) -> Array:
        """Return each key's place among the table's `keys`, or -1."""
        known = self.keys(table).to_frame().with_row_index()
        keys = spelled_like(keys, known["key"])
        found = keys.rename("key").to_frame().join(known, "key", "left", maintain_order="left")
        return found["index"].cast(pl.Int32).fill_null(-1).to_numpy()

    def codes(self, table: str, column: str) -> Array:
        """Return the code of the key that each row names in this column."""
        parent, keys = self.schema[table].references[column], self.tables[table][column]
        return np.asarray(
            self._kept(("codes", table, column), lambda: self.codes_among(parent, keys))
        )

    def rows_by_code(self, table: str, column: str | None = None) -> Array:
        """Return the row that has each code as its key, or in this column, and last -1 for -1."""

        def make() -> Array:
            own = self.schema[table]
            rows = np.full(
                len(self.keys(own.references[column] if column else table)) + 1, -1, np.int32
            )
            if column or (table in self.tables and own.key):
                codes = (
                    self.codes(table, column)
                    if column
                    else self.codes_among(table, self.tables[table][str(own.key)])
                )
                # Of a key's several versions, only the earliest is sure to hold nothing later.
                times = self.times(table) if own.time else np.zeros(len(codes))
                order = np.argsort(times, kind="stable")[::-1]
                rows[codes[order]] = order
                rows[-1] = -1
            return rows

        return np.asarray(self._kept(("rows", table, column or ""), make))

    def parents(self, table: str, column: str) -> Array:
        """Return the row that each row names in this column, or -1."""
        return np.asarray(
            self.rows_by_code(self.schema[table].references[column])[self.codes(table, column)]
        )

    def times(self, table: str, *, of_events: bool = False) -> Array:
        """Return when each row became known: always with no time, and never with a blank one.

        With `of_events`, it is when the row happened, which may be before it was recorded.
        """

        def make() -> Array:
            own, frame = self.schema[table], self.tables.get(table, pl.DataFrame())
            if own.time:
                times = _ends(frame[own.time], own.period, is_daily=own.is_daily)
                for column in () if of_events else own.recorded:
                    later = self.dates(table, column)
                    times = np.maximum(times, np.where(np.isnan(later), times + SETTLING, later))
                return np.where(np.isnan(times), np.inf, times)
            inherited = [
                np.append(self.times(own.references[c], of_events=of_events), np.inf)[
                    self.parents(table, c)
                ]
                for c in own.time_from
            ]
            if not inherited:
                return np.full(len(frame), ALWAYS)
            # A blank reference says nothing of the time, but one to a row that is not there does.
            named = [frame[column].is_not_null().to_numpy() for column in own.time_from]
            return np.where(
                np.any(named, axis=0), np.where(named, inherited, ALWAYS).max(axis=0), np.inf
            )

        return np.asarray(self._kept(("events" if of_events else "times", table), make))

    def dates(self, table: str, column: str) -> Array:
        """Return when each date of a column has passed, with NaN for a blank."""
        return _ends(self.tables[table][column], None, is_daily=True)

    def known_at(self, table: str, column: str) -> Array:
        """Return when each cell of a column was filled in: with its row, or at its own time."""
        if not (time := self.schema[table].outcomes.get(column)):
            return self.times(table)
        own = self.dates(table, time) if self.has_dates else self.tables[table][time].to_numpy()
        return np.where(np.isnan(own), np.inf, own)

    def reached(self, table: str, via: list[str], rows: Array, *, of_events: bool = False) -> Array:
        """Follow references from these rows. A row that came later than its referrer is none."""
        own = np.append(self.times(table, of_events=of_events), -np.inf)[rows] if via else None
        for column in via:
            rows = np.append(self.parents(table, column), -1)[rows]
            table = self.schema[table].references[column]
            times = np.append(self.times(table), np.inf)[rows]
            rows, own = np.where(times <= own, rows, -1), times
        return rows

    def groups(self, table: str, chain: list[str]) -> Array:
        """Return a number for the value that these columns lead to from each row, or -1."""

        def make() -> Array:
            home, column = self.table_at(table, chain[:-1]), chain[-1]
            if column in self.schema[home].references:
                codes = self.codes(home, column)
            else:
                codes = (
                    self.tables[home][column].rank("dense").cast(pl.Int32).fill_null(-1).to_numpy()
                )
            rows = self.reached(
                table, chain[:-1], np.arange(len(self.tables[table])), of_events=True
            )
            return np.asarray(np.append(codes, -1)[rows])

        return np.asarray(self._kept(("groups", table, *chain), make))

    def table_at(self, table: str, via: Iterable[str]) -> str:
        for column in via:
            table = self.schema[table].references[column]
        return table

    def written_times(self, table: str) -> Array:
        """Return the times by which people know the rows, which may become known much later."""
        column = self.schema[table].time
        return (
            self.tables[table][column].fill_null(ALWAYS).to_numpy() if column else self.times(table)
        )

    def leaving_out(self, columns: Iterable[tuple[str, str | None]]) -> Self:
        """Return the database with these columns left out. None stands for the whole table."""
        schema = dict(self.schema)
        for table, column in columns:
            own = schema[table]
            if column is None:
                schema[table] = replace(own, is_left_out=True)
            elif column not in own.left_out:
                schema[table] = replace(own, left_out=[*own.left_out, column])
        other = replace(self, schema=schema)
        other._memo.update(self._memo)
        return other

    @cached_property
    def has_dates(self) -> bool:
        timed = [(self.times(name), own) for name, own in self.schema.items() if own.time]
        return not timed or any(
            own.is_daily or own.period or are_dates(t[np.isfinite(t)]) for t, own in timed
        )

    def without_row(self, table: str, row: int) -> Self:
        """Return the database in which this row, and any that takes its time, is never known."""
        other, times = replace(self), self.times(table).copy()
        times[row] = np.inf
        other._memo.update({key: kept for key, kept in self._memo.items() if key[0] != "times"})
        other._memo["times", table] = times
        return other

    def with_rows(self, table: str, rows: pl.DataFrame, places: Array) -> Self:
        """Return the database with these rows in their places, which may lie after the last one.

        The codes of the other rows are carried over, as finding them is most of the work.
        """
        old, own = self.tables[table], self.schema[table]
        frame, count = old.vstack(rows), max(len(old), places.max(initial=-1) + 1)
        if not np.array_equal(places, np.arange(len(old), len(frame))):
            (order := np.arange(count))[places] = np.arange(len(old), len(frame))
            frame = frame[order]
        frame = frame.rechunk() if frame.n_chunks() > _MOST_CHUNKS else frame
        other, moves = replace(self, tables=self.tables | {table: frame}, reread=None), {}
        for parent in self.schema:
            columns = [c for c, to in own.references.items() if to == parent]
            columns += [own.key] if own.key and parent == table else []
            if (keys := self._memo.get(("keys", parent))) is not None:
                named = pl.concat([keys[:0], *(rows[c] for c in columns)]).drop_nulls().unique()
                if len(new := named.filter(~named.is_in(keys.implode())).sort()):
                    turns = np.arange(len(keys))
                    moves[parent] = np.append(
                        turns + keys.search_sorted(new).to_numpy().searchsorted(turns, "right"), -1
                    )
                    keys = keys.to_frame().merge_sorted(new.to_frame(), "key")["key"]
                other._memo["keys", parent] = keys
        for key, codes in self._memo.items():
            if key[0] == "codes":
                parent = self.schema[key[1]].references[key[2]]
                codes = moves[parent].astype(np.int32)[codes] if parent in moves else codes
                if key[1] == table:
                    codes = np.pad(codes, (0, count - len(old)))
                    codes[places] = other.codes_among(parent, rows[key[2]])
                other._memo[key] = codes
        return other

    def chains(self, table: str, to: str, most: int = 2, *, every: bool = False) -> list[list[str]]:
        """Return the ways from a table to another, as the columns to follow, the shortest first.

        With `every`, they also lead through the references that are left out.
        """
        own = self.schema[table]
        references = [(c, t) for c, t in own.references.items() if every or c not in own.left_out]
        found = [[column] for column, parent in references if parent == to]
        for column, parent in references if most > 1 else ():
            if parent not in (to, table):
                found += [
                    [column, *rest] for rest in self.chains(parent, to, most - 1, every=every)
                ]
        return sorted(found, key=len)

    def followed(
        self, table: str, chain: list[str], *, of_events: bool = False
    ) -> tuple[Array, Array]:
        """Return the code that each row reaches by these columns, and from when that is known."""
        codes, times = self.codes(table, chain[0]), self.times(table, of_events=of_events)
        if chain[1:]:
            rows, parent = self.parents(table, chain[0]), self.schema[table].references[chain[0]]
            further = self.followed(parent, chain[1:], of_events=of_events)
            codes, times = (
                np.append(further[0], -1)[rows],
                np.maximum(times, np.append(further[1], np.inf)[rows]),
            )
        return codes, times

    def describe(self) -> str:
        rows = sum(map(len, self.tables.values()))
        return f"{counted(len(self.tables), 'table')} with {counted(rows, 'row')}"

    def __repr__(self) -> str:
        return f"<Database {self.name!r}: {self.describe()}>"

    def _repr_html_(self) -> str:
        return as_html(f"{self.name}: {self.describe()}", schema_rows(describe_database(self)))


def _ends(column: pl.Series, period: str | None, *, is_daily: bool) -> Array:
    """Return each time, or else the end of the period or the day that it stands for."""
    if period:
        # East of Greenwich, a month starts on the last day of the one before.
        starts = as_datetimes(column + ZONES)
        return (starts.dt.offset_by(period).dt.epoch("ms") / 1000 - ZONES - 0.5).to_numpy()
    times = column.cast(pl.Float64).fill_null(np.nan).to_numpy()
    return np.asarray(times + END_OF_DAY * (is_daily & (times % DAY == 0)))


def describe_database(database: Database) -> dict[str, Any]:
    """Return the tables with their keys, times and references as plain data."""

    def described(name: str, own: TableSchema) -> dict[str, Any]:
        times = database.written_times(name)
        times = times[(times > ALWAYS) & np.isfinite(times)]
        is_dated = database.has_dates
        span = (
            [shown(t // DAY * DAY if is_dated else t, is_dated) for t in (times.min(), times.max())]
            if len(times)
            else None
        )
        return {
            "name": name,
            "rows": None if own.is_bare else len(database.tables[name]),
            "key": own.key,
            "time": own.time,
            "time_from": [own.references[column] for column in own.time_from],
            "span": span,
            "references": own.references,
            **({"left_out": own.left_out} if own.left_out else {}),
            **({"is_left_out": True} if own.is_left_out else {}),
        }

    return {"name": database.name, "tables": [described(*item) for item in database.schema.items()]}


def schema_rows(description: dict[str, Any]) -> pl.DataFrame:
    """Return what `describe_database` gave as a row of text for each table."""
    return pl.DataFrame(
        {
            "table": table["name"],
            "rows": "none" if table["rows"] is None else f"{table['rows']:,}",
            "key": table["key"] or "-",
            "time": table["time"] or ", ".join(f"that of {to}" for to in table["time_from"]) or "-",
            "span": " to ".join(table["span"] or "-"),
            "refers to": ", ".join(
                column if column == to else f"{column} -> {to}"
                for column, to in table["references"].items()
            ),
        }
        for table in description["tables"]
    )
