"""Reading a database by a schema: one that is found, the user's, or that of a model."""

import os
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from seesaw.data.database import DAY, Column, Database, Schema, TableSchema
from seesaw.data.io.database.cells import guessed, plain, read_column
from seesaw.data.io.database.keys import find_keys
from seesaw.data.io.database.schema_file import stated_in, stated_schema
from seesaw.data.io.database.sources import Opened, open_database
from seesaw.data.io.database.times import (
    dated_columns,
    local_days,
    with_inherited_times,
    with_own_time,
)
from seesaw.data.io.messages import Noted
from seesaw.data.io.table import Table
from seesaw.data.io.typed.edge_lists import found
from seesaw.errors import SeesawError, counted, examples
from seesaw.notes import Note


def read_database(source: Any, stated: Any = None, encoding: str | None = None) -> Database:
    """Read the tables by the schema that is `stated`, or else by the one that they show."""
    opened = _opened(source, encoding)
    log, tables = (
        Noted(opened.name),
        {name: replace(t, notes=list(t.notes)) for name, t in opened.tables.items()},
    )
    path = Path(stated).expanduser().resolve() if isinstance(stated, str | os.PathLike) else None
    if stated is not None:
        stated = stated_in(stated)
        looks = {
            n: {c.name: guessed(c, t) for c in t.frame} if n in stated else {}
            for n, t in tables.items()
        }
        schema = stated_schema(stated, looks)
    else:
        schema = _with_times(_with_columns(find_keys(opened, log), tables), tables)
    database = _typed(opened, tables, schema, log)
    daily = {name: replace(own, is_daily=_is_daily(database, name)) for name, own in schema.items()}
    return _checked(replace(database, schema=daily, stated_in=path))


def read_database_like(source: Any, schema: Schema, encoding: str | None = None) -> Database:
    """Read the tables as those of training were, and warn of what has changed."""
    return _like(_opened(source, encoding), schema)


def _opened(source: Any, encoding: str | None) -> Opened:
    opened = open_database(source, encoding)
    tables = {
        n: replace(t, frame=pl.DataFrame([local_days(plain(c)) for c in t.frame]))
        for n, t in opened.tables.items()
    }
    return replace(opened, tables=tables)


def _with_columns(schema: Schema, tables: dict[str, Table]) -> Schema:
    def columns(own: TableSchema, table: Table) -> dict[str, Column]:
        keys = {own.key, *own.references}
        return {c.name: Column("key") if c.name in keys else guessed(c, table) for c in table.frame}

    return schema | {
        n: replace(schema[n], columns=columns(schema[n], t)) for n, t in tables.items()
    }


def _with_times(schema: Schema, tables: dict[str, Table]) -> Schema:
    counts_steps = not any(dated_columns(table, schema[name]) for name, table in tables.items())
    timed = {n: with_own_time(t, schema[n], counts_steps=counts_steps) for n, t in tables.items()}
    return with_inherited_times(schema | timed)


def _is_daily(database: Database, name: str) -> bool:
    own = database.schema[name]
    times = database.tables[name][own.time].drop_nulls().to_numpy() if own.time else np.empty(0)
    return bool(times.any() and np.mean(times % DAY == 0) > 0.5)


def _typed(opened: Opened, tables: dict[str, Table], schema: Schema, log: Noted) -> Database:
    frames = {}
    for name, own in schema.items():
        if not own.is_bare:
            table, used = (
                tables[name],
                {c: how for c, how in own.columns.items() if how.role != "ignored"},
            )
            frames[name] = pl.DataFrame(
                [read_column(table.frame[c], how, table) for c, how in used.items()]
            )
            for note in table.notes:
                # Such columns are common, so only one that is lost by it is worth a warning.
                if note.code != "not-numbers":
                    log.notes.append(note)
                elif note.facts["column"] not in used:
                    log.warn(note.code, "{table!r} loses a column. {note}", table=name, note=note)
    return Database(frames, schema, opened.name, tuple(log.notes), partial(_like, opened))


def _like(opened: Opened, schema: Schema) -> Database:
    log, tables, changes = Noted(opened.name), {}, []
    by_case = {name.casefold(): table for name, table in opened.tables.items()}
    for name, own in schema.items():
        if own.is_bare:
            continue
        table = opened.tables.get(name) or by_case.get(name.casefold())
        if table is None:
            changes.append(f"the table {name!r} is missing")
            table = Table(name, pl.DataFrame(schema=dict.fromkeys(own.columns, pl.String)))
        columns = {c: cells for c in own.columns if (cells := found(table, c)) is not None}
        blank = pl.repeat(None, len(table.frame), dtype=pl.String, eager=True)
        for column in (
            c for c, how in own.columns.items() if c not in columns and how.role != "ignored"
        ):
            if own.columns[column].role in ("key", "time"):
                raise SeesawError(
                    f"The model joins or dates the rows of {name!r} by the column {column!r}, "
                    "which is no longer there. Give it its old name, or train the model again."
                )
            changes.append(f"{name}.{column} is missing")
            columns[column] = blank
        known = {cells.name for cells in columns.values()}
        changes += [f"{name}.{c} is new" for c in table.frame.columns if c not in known]
        tables[name] = replace(table, frame=pl.DataFrame(columns), notes=[])
    if changes:
        template = (
            "the schema has changed: {changes}. What is missing counts as blank, and what is new "
            "is not read."
        )
        log.warn(
            "changed-schema",
            template,
            changes="; ".join([*changes[:8], *["..."] * bool(changes[8:])]),
        )
    if others := [
        name for name in opened.tables if name.casefold() not in map(str.casefold, schema)
    ]:
        log.note("other-tables", "The model does not read {names}.", names=examples(others))
    return _checked(_typed(opened, tables, schema, log))


def _checked(database: Database) -> Database:
    read = Note("read", "Read {database}.", database=database.describe())
    return replace(database, notes=(read, *database.notes, *_counts(database)))


def _counts(database: Database) -> Iterator[Note]:
    """Count the keys that dangle or repeat, and the rows that have no time."""
    for name, frame in database.tables.items():
        own = database.schema[name]
        for column, to in own.references.items():
            is_dangling = (database.parents(name, column) < 0) & (database.codes(name, column) >= 0)
            if is_dangling.any() and not database.schema[to].is_bare:
                template = "In {rows} of {table!r}, {column!r} names no row of {parent!r}."
                yield Note(
                    "dangling-keys",
                    template,
                    rows=counted(int(is_dangling.sum()), "row"),
                    table=name,
                    column=column,
                    parent=to,
                )
        if own.key and (repeats := frame[own.key].count() - frame[own.key].drop_nulls().n_unique()):
            template = (
                "the key {key!r} repeats in {rows} of {table!r}. A reference goes to the first."
            )
            yield Note.warning(
                "repeated-keys", template, key=own.key, rows=counted(repeats, "row"), table=name
            )
        if count := int(np.isinf(database.times(name)).sum()):
            template = "{rows} of {table!r} have no time, so no example reads them."
            yield Note("undated-rows", template, rows=counted(count, "row"), table=name)
