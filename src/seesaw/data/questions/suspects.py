"""The cells of a database that examples could read, and so that are searched for leaks."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import polars as pl

from seesaw.arrays import Array
from seesaw.data.database import Database
from seesaw.data.examples.rows import RowExamples
from seesaw.data.hindsight import is_state

CELLS = "number", "category", "text"
FEW, FEW_ROWS = 0.01, 20  # a share and a count, under which nothing is concluded
MOST_STATES = 20
_MOST_ROWS, _MOST_PAIRS = 200_000, 20_000  # that are searched for copies


class Leak(NamedTuple):
    table: str
    column: str | None  # None for the table's rows
    reason: str  # or nothing, if no feature is lost by it


def read_tables(asked: RowExamples) -> list[str]:
    """Return the tables whose cells may be read: all but those that are left out and unnamed."""
    database = asked.database
    return [
        name
        for name in database.tables
        if not database.schema[name].is_left_out or any(database.children(name))
    ]


def open_columns(database: Database, table: str, *roles: str) -> Iterator[pl.Series]:
    return (database.tables[table][name] for name in database.schema[table].inputs(*roles))


class OfEntity(NamedTuple):
    """A column that has one value for each row of some table, wherever it is stored."""

    table: str
    cells: pl.Series  # by the codes of that table's keys
    is_copy: bool = False  # it is stored on each of the rows that name the entity


def columns_of(asked: RowExamples, parent: str) -> Iterator[OfEntity]:
    """Yield what describes the things of a table: its own columns, and those kept elsewhere."""
    database, schema, readable = asked.database, asked.database.schema, read_tables(asked)
    homes: list[tuple[str, str | None]] = [*database.children(parent)]
    if parent in database.tables and schema[parent].key:
        homes.insert(0, (parent, None))
    for table, by in homes:
        if table not in readable or (by and table == parent):
            continue
        own, rows = (
            schema[table],
            pl.Series(database.rows_by_code(table, by)[:-1]).replace(-1, None),
        )
        states = (c for c in own.references if c not in (by, own.key, *own.left_out))
        columns = [
            *open_columns(database, table, *CELLS),
            *(cells for c in states if is_state(cells := database.tables[table][c])),
        ]
        if by in (None, own.key):
            yield from (OfEntity(table, cells[rows]) for cells in columns)
        elif parent == asked.entity or (asked.sees_own_row and table == asked.entity):
            copies = _copies(columns, database.codes(table, str(by)))
            yield from (OfEntity(table, cells[rows], is_copy=True) for cells in copies)


def _copies(columns: list[pl.Series], codes: Array) -> Iterator[pl.Series]:
    """Yield the columns in which an entity's rows agree, or its states if it has just one row."""
    order = np.flatnonzero(codes >= 0)[-_MOST_ROWS:]
    order = order[np.argsort(codes[order], kind="stable")]
    pairs = np.flatnonzero(np.diff(codes[order]) == 0)
    some = pairs[:: len(pairs) // _MOST_PAIRS + 1]
    others = np.random.default_rng(0).choice(order, len(some)) if len(some) else some
    for cells in columns:
        if len(pairs) < len(order) / 4:
            if is_state(cells):
                yield cells
        elif len(pairs) > FEW_ROWS:
            own = cells[order[some]]
            changes, by_chance = (own.ne_missing(cells[r]).sum() for r in (order[some + 1], others))
            if changes < FEW * int(by_chance):
                yield cells
