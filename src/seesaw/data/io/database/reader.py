"""Reading a database by a schema: one that is found, the user's, or that of a model."""

import os
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from seesaw.data.columns import are_whole, bare_keys, spelled_like
from seesaw.data.database import Database
from seesaw.data.io.database.cells import flat, guessed, plain, read_column
from seesaw.data.io.database.derived import is_picked_by_keys, parts_of, with_derived
from seesaw.data.io.database.keys import find_keys
from seesaw.data.io.database.naming import columns_named
from seesaw.data.io.database.opened import Opened, Wanted
from seesaw.data.io.database.schema_file import stated_in, stated_schema
from seesaw.data.io.database.sources import open_database
from seesaw.data.io.database.times import local_days, when_known, with_times, without_late_times
from seesaw.data.io.messages import Noted
from seesaw.data.io.table import RawTable
from seesaw.data.io.typed.edge_lists import found
from seesaw.data.names import is_code_name, is_key_name, is_period_key, is_row_number_name
from seesaw.data.table_schema import Column, Schema, TableSchema
from seesaw.errors import SeesawError, a_few, counted
from seesaw.notes import Note
from seesaw.processes import require_unforked

_LEAST_IDS = 20  # fewer values are categories
_EXACT = 2.0**53  # from here on, a float no longer holds every whole number


def read_database(
    source: Any, stated: Any = None, encoding: str | None = None, ignore: Iterable[str] = ()
) -> Database:
    """Read the tables by the schema that is `stated`, or else by the one that they show."""
    ignore, own = list(ignore), None if stated is None else stated_in(stated)

    def wanted(listed: dict[str, list[str]]) -> dict[str, list[str]]:
        ignored = columns_named(ignore, listed)
        tables = (t for t in listed if (t, None) not in ignored and (own is None or t in own))
        return {t: [c for c in listed[t] if (t, c) not in ignored] for t in tables}

    opened = _opened(source, encoding, wanted)
    path = Path(stated).expanduser().resolve() if isinstance(stated, str | os.PathLike) else None
    ignored = columns_named(ignore, {n: t.frame.columns for n, t in opened.tables.items()})
    return _read(opened, own, ignored, path)


def _read(
    opened: Opened,
    stated: Mapping[str, Any] | None,
    ignored: set[tuple[str, str | None]],
    path: Path | None,
) -> Database:
    def without_file(file: Path) -> Database | None:
        for name in (n for n, own in opened.paths.items() if own.exists() and own.samefile(file)):
            if name in tables:
                note = Note(
                    "no-table", "{file} holds the examples, so it is no table.", file=file.name
                )
                labels = replace(opened, notes=[*opened.notes, note])
                return _read(labels, stated, ignored | {(name, None)}, path)
        return None

    tables = {
        name: replace(table, notes=list(table.notes))
        for name, table in opened.tables.items()
        if (name, None) not in ignored and (stated is None or name in stated)
    }
    log = Noted(opened.name, notes=list(opened.notes))
    if stated is not None:
        looks = {
            n: {c.name: guessed(c, tables[n]) for c in tables[n].frame} if n in tables else {}
            for n in opened.tables
        }
        schema = stated_schema(stated, looks, ignored)
    else:
        schema = _found_schema(opened, tables, ignored, log)
    database = _typed(opened, tables, schema, log)
    if stated is None:
        database = replace(database, schema=without_late_times(database))
    known = {name: when_known(database, name) for name in database.schema}
    return _checked(
        replace(
            database,
            schema={name: own for name, (own, _) in known.items()},
            notes=(*database.notes, *(note for _, notes in known.values() for note in notes)),
            without_file=without_file,
            stated_in=path,
        )
    )


def read_database_like(source: Any, schema: Schema, encoding: str | None = None) -> Database:
    """Read the tables as those of training were, and say what has changed."""

    def wanted(listed: dict[str, list[str]]) -> dict[str, list[str]]:
        read = {}
        for name, own in schema.items():
            used = [column for column, how in own.columns.items() if how.role != "ignored"]
            parts = (part for column in used for part in parts_of(column, own.columns))
            read[name.casefold()] = {column.casefold() for column in (*used, *parts)}
        tables = (table for table in listed if table.casefold() in read)
        return {t: [c for c in listed[t] if c.casefold() in read[t.casefold()]] for t in tables}

    return _like(_opened(source, encoding, wanted), schema)


def _opened(source: Any, encoding: str | None, wanted: Wanted) -> Opened:
    require_unforked()
    opened = open_database(source, encoding, wanted)
    tables = {
        n: replace(t, frame=pl.DataFrame([local_days(plain(c)) for c in flat(t.frame)]))
        for n, t in opened.tables.items()
    }
    return replace(opened, tables=tables)


def _found_schema(
    opened: Opened, tables: dict[str, RawTable], ignored: set[tuple[str, str | None]], log: Noted
) -> Schema:
    def column(table: str, cells: pl.Series) -> Column:
        own = schema[table]
        if cells.name in (own.key, *own.references):
            return Column("key")
        if (table, cells.name) in ignored:
            return Column("ignored")
        made = [
            part for c in (own.key or "", *own.references) for part in parts_of(c, names[table])
        ]
        is_whole = cells.cast(pl.Int64, strict=False).count() == len(cells)
        how = guessed(cells, tables[table])
        if is_row_number_name(cells.name) and is_whole:
            return Column("ignored")
        if cells.name in made and is_key_name(cells.name) and not is_period_key(cells.name):
            return Column("ignored")
        if how.role == "ignored":
            unread.append(f"{table}.{cells.name}")
        return how

    names, unread = {name: table.frame.columns for name, table in tables.items()}, list[str]()
    wanted = {
        name: replace(table, frame=table.frame.drop(str(c) for t, c in ignored if t == name))
        for name, table in tables.items()
    }
    schema = find_keys(opened.only(wanted), log)
    for name, table in tables.items():
        keys = [schema[name].key or "", *schema[name].references]
        columns = {c.name: column(name, c) for c in with_derived(table.frame, keys)}
        schema[name] = replace(schema[name], columns=columns)
    if unread:
        template = (
            "Not read, as they are blank, nested, or different in nearly every row: {names}. The "
            "`schema` can give them a role."
        )
        log.note("unread-columns", template, names=a_few(unread, 20))
    schema = with_times(schema, tables)
    for name, table in tables.items() if len(tables) == 1 else ():
        own = schema[name]
        cells = (table.frame[c] for c in own.named("number", "category"))
        for ids in (c.name for c in cells if _holds_ids(c, own.columns[c.name])):
            schema = with_entity(schema, name, ids)
    return schema


def _holds_ids(cells: pl.Series, how: Column) -> bool:
    """Return whether a column of a flat file names things that come again, such as cards."""
    if how.role == "number":
        is_whole = cells.cast(pl.Int64, strict=False).count() == cells.count()
        is_whole &= not cells.dtype.is_float() or (cells % 1 == 0).all()
        if not (is_whole and is_code_name(cells.name)):
            return False
    return _LEAST_IDS < cells.n_unique() < cells.count()


def with_entity(schema: Schema, table: str, column: str) -> Schema:
    """Return the schema in which a column's values are the keys of things without a table."""
    own, name = schema[table], column + "_" * (column in schema)
    references, columns = own.references | {column: name}, own.columns | {column: Column("key")}
    own = replace(own, references=references, columns=columns)
    return schema | {table: own, name: TableSchema(name, is_bare=True)}


def _typed(opened: Opened, tables: dict[str, RawTable], schema: Schema, log: Noted) -> Database:
    frames, whole = {}, set()
    for name, own in schema.items():
        if not own.is_bare:
            table = tables[name]
            used = {c: how for c, how in own.columns.items() if how.role != "ignored"}
            frame = with_derived(table.frame, used)
            for key in (frame[c] for c in own.named("key")):
                _require_exact(key, table)
                parts = (frame[c] for c in parts_of(key.name, table.frame.columns) or [key.name])
                whole |= {ids.name for ids in parts if are_whole(ids, has_types=table.has_types)}
            frames[name] = pl.DataFrame(
                [read_column(frame[c], how, table) for c, how in used.items()]
            )
            log.notes.extend(table.notes)
    _respell(frames, schema, log)
    notes, reread = tuple(log.notes), partial(_like, opened)
    return Database(frames, schema, opened.name, notes, reread, whole_keys=frozenset(whole))


def _require_exact(keys: pl.Series, table: RawTable) -> None:
    is_rounded = keys.dtype.is_float() and (keys.abs() >= _EXACT).any()
    if is_rounded or (keys.dtype == pl.String and keys.str.contains(r"^\d\.\d+[eE]\+\d+$").any()):
        raise table.error(
            "The keys in column {column!r} of {file} were saved as floats, which rounds them. "
            "Export them again as text or as whole numbers.",
            column=keys.name,
        )


def _respell(frames: dict[str, pl.DataFrame], schema: Schema, log: Noted) -> None:
    """Spell each reference like its key, where only zeros in front or the letter case differ."""
    for parent, own in schema.items():
        columns = [(t, c) for t in frames for c, to in schema[t].references.items() if to == parent]
        if not own.is_bare and own.key:
            known = frames[parent][own.key].drop_nulls().unique()
        elif columns[1:]:  # the first table to have a key says how it is spelled
            known = pl.Series(dtype=pl.String)
            for each in (frames[t][c].drop_nulls().unique() for t, c in columns):
                known = known.append(
                    each.filter(~bare_keys(each).is_in(bare_keys(known).implode()))
                )
        else:
            continue
        for table, column in columns:
            keys = spelled_like(written := frames[table][column], known)
            if count := (keys != written).sum():
                template = (
                    "In {rows} of {table!r}, {column!r} differs from a key of {parent!r} only in "
                    "its zeros or its letter case, and is taken for that key."
                )
                facts = {"table": table, "column": column, "parent": parent}
                log.note("respelled-keys", template, rows=counted(int(count), "row"), **facts)
            if is_picked_by_keys(column):
                keys = keys.set(~keys.is_in(known.implode()).fill_null(False), None)
            frames[table] = frames[table].with_columns(keys)


def _like(opened: Opened, schema: Schema) -> Database:
    log, tables = Noted(opened.name, notes=list(opened.notes)), {}
    by_case = {name.casefold(): table for name, table in opened.tables.items()}
    wanted = [name for name, own in schema.items() if not own.is_bare]
    if len(wanted) == len(by_case) == 1:  # a flat file may go by any name
        opened = replace(opened, tables=dict(zip(wanted, by_case.values(), strict=True)))
    for name, own in schema.items():
        if own.is_bare:
            continue
        table = opened.tables.get(name) or by_case.get(name.casefold())
        if table is None:
            log.note("missing", "The table {table!r} is missing.", table=name, column=None)
            table = RawTable(name, pl.DataFrame(schema=dict.fromkeys(own.columns, pl.String)))
        columns = {c: cells for c in own.columns if (cells := found(table, c)) is not None}
        blank = pl.repeat(None, len(table.frame), dtype=pl.String, eager=True)
        for column, how in own.columns.items():
            if column in columns or how.role == "ignored" or parts_of(column, columns):
                continue
            if how.role in ("key", "time") or column in own.recorded:
                raise SeesawError(
                    f"The model joins or dates the rows of {name!r} by the column {column!r}, "
                    "which is no longer there. Give it its old name, or train the model again."
                )
            log.note("missing", "{table}.{column} is missing.", table=name, column=column)
            columns[column] = blank
        known = {cells.name for cells in columns.values()}
        if new := [f"{name}.{c}" for c in table.frame.columns if c not in known]:
            log.warn("changed-schema", "the model does not read the new {names}.", names=a_few(new))
        tables[name] = replace(table, frame=pl.DataFrame(columns), notes=[])
    if others := [
        name for name in opened.tables if name.casefold() not in map(str.casefold, schema)
    ]:
        log.note("other-tables", "The model does not read {names}.", names=a_few(others))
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
                "the key {key!r} repeats in {rows} of {table!r}. A reference goes to the earliest."
            )
            yield Note.warning(
                "repeated-keys", template, key=own.key, rows=counted(repeats, "row"), table=name
            )
        if count := int(np.isinf(database.times(name)).sum()):
            template = "In {table!r}, no example reads the {rows} with no time."
            yield Note("undated-rows", template, rows=counted(count, "row"), table=name)
