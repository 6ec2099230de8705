"""The schema as a small TOML file, which a user can correct and give back."""

import json
import os
import re
import tomllib
from collections.abc import Mapping
from dataclasses import replace
from graphlib import CycleError, TopologicalSorter
from pathlib import Path
from typing import Any

from seesaw.data.io.database.derived import parts_of
from seesaw.data.io.database.times import timed_by
from seesaw.data.io.files import File
from seesaw.data.table_schema import Column, Schema, TableSchema
from seesaw.errors import SeesawError, unknown
from seesaw.notes import Message

_LISTS = {
    "numbers": "number",
    "categories": "category",
    "text": "text",
    "dates": "date",
    "ignore": "ignored",
}
_ENTRIES = ("key", "time", "time_from", "references", "outcomes", *_LISTS)
HEADING = "# The schema, as Seesaw read it."
_PREFACE = f"""{HEADING} Correct it, and give it back as the schema.
# `time` is when a row became known, and `time_from` lists references whose time it takes.
# A reference to a name that is no table is a key without a table.
# A key or a reference of several columns is written "store+number".
# A date and its time of day are written "date@clock".
# `outcomes.paid = "paid_at"` says that a column is filled in later, and when, or "" if unknown.
# A table that is not here is not read.
"""


def schema_text(schema: Schema) -> str:
    def quoted(value: object) -> str:
        return json.dumps(value, ensure_ascii=False).replace("\x7f", "\\u007f")

    def named(name: str) -> str:
        return name if re.fullmatch(r"[A-Za-z0-9_-]+", name) else quoted(name)

    sections = []
    for name, own in schema.items():
        values = {"key": own.key, "time": own.time, "time_from": own.time_from}
        lines = [f"{entry} = {quoted(value)}" for entry, value in values.items() if value]
        for entry in ("references", "outcomes"):
            lines += [f"{entry}.{named(c)} = {quoted(to)}" for c, to in vars(own)[entry].items()]
        lines += [
            f"{entry} = {quoted(own.named(role))}"
            for entry, role in _LISTS.items()
            if own.named(role)
        ]
        if own.is_left_out:
            lines.append("# Its rows are never counted, and only read where another refers to one.")
        if own.left_out:
            which = ", ".join(map(quoted, own.left_out))
            lines.append(f"# Left out, as perhaps filled in later: {which}")
        if not own.is_bare:
            sections.append("\n".join([f"[{named(name)}]", *lines, ""]))
    return "\n".join([_PREFACE, *sections])


def stated_in(source: str | os.PathLike[str] | Mapping[str, Any]) -> Mapping[str, Any]:
    if isinstance(source, Mapping):
        return source
    try:
        return tomllib.loads(File.open(source).text)
    except tomllib.TOMLDecodeError as error:
        raise SeesawError(
            f"The schema {Path(source).name} is not TOML: {error}. Mend that line."
        ) from None


def stated_schema(
    stated: Mapping[str, Any],
    columns: dict[str, dict[str, Column]],
    ignored: set[tuple[str, str | None]],
) -> Schema:
    """Return the schema that a file states. `columns` has what each column looks like."""
    schema = {}
    for name in sorted(stated):
        if name not in columns:
            raise unknown("table", name, columns, ", which the schema names")
        if (name, None) not in ignored:
            own = _stated_table(name, stated[name], columns[name])
            schema[name] = _ignoring(own, {str(c) for table, c in ignored if table == name})
    for own in list(schema.values()):
        for to in own.references.values():
            if to in columns and not (to in schema and schema[to].key):
                raise SeesawError(
                    f"The schema refers to {to!r}, and gives that table no key. Add one, or remove "
                    "the reference."
                )
            schema.setdefault(to, TableSchema(to, is_bare=True))
    takes = {
        name: [own.references[column] for column in own.time_from] for name, own in schema.items()
    }
    try:
        TopologicalSorter(takes).prepare()
    except CycleError as error:
        raise SeesawError(
            f"In the schema, {error.args[1][0]!r} takes its time from itself. Give it a `time`."
        ) from None
    for name, parents in takes.items():
        if untimed := [parent for parent in parents if not schema[parent].is_timed]:
            raise SeesawError(
                f"In the schema, {name!r} takes its time from {untimed[0]!r}, which has none. Give "
                "that one."
            )
    return dict(sorted(schema.items(), key=lambda item: (item[1].is_bare, item[0])))


def _ignoring(own: TableSchema, columns: set[str]) -> TableSchema:
    return replace(
        own,
        key=None if own.key in columns else own.key,
        time=None if own.time in columns else own.time,
        references={c: to for c, to in own.references.items() if c not in columns},
        time_from=[c for c in own.time_from if c not in columns],
        columns=own.columns | dict.fromkeys(sorted(columns), Column("ignored")),
    )


def _stated_table(name: str, entries: Any, columns: dict[str, Column]) -> TableSchema:
    where = f" in the schema of {name!r}"
    if not isinstance(entries, Mapping):
        raise SeesawError(f'The schema needs a section [{name}], with lines such as key = "id".')
    for entry, value in entries.items():
        if entry not in _ENTRIES:
            raise unknown("entry", entry, _ENTRIES, where)
        kind = (
            str
            if entry in ("key", "time")
            else Mapping
            if entry in ("references", "outcomes")
            else list
        )
        names: Any = [value] if kind is str else value
        if not isinstance(value, kind) or not all(
            isinstance(n, str) for n in (names.values() if kind is Mapping else names)
        ):
            example = {str: '"column"', list: '["column"]'}.get(kind, '{ column = "table" }')
            raise SeesawError(f"Write {entry}{where} as {entry} = {example}.")
        may_be_made = entry in ("key", "time", "time_from", "references")
        if odd := [
            c for c in names if not (c in columns or (may_be_made and parts_of(c, columns)))
        ]:
            raise unknown("column", odd[0], columns, f" in {name!r}, which the schema names")
    columns, key, references = (
        dict(columns),
        entries.get("key"),
        dict(entries.get("references", {})),
    )
    for entry, role in _LISTS.items():
        columns |= {
            column: replace(columns[column], role=role) for column in entries.get(entry, [])
        }
    columns |= {column: Column("key") for column in (key, *references) if column}
    time_from = [] if "time" in entries else entries.get("time_from", [])
    if odd := [column for column in time_from if column not in references]:
        raise unknown("reference", odd[0], references, where)
    own = TableSchema(key, references, None, time_from, columns)
    own = timed_by(own, entries["time"]) if "time" in entries else own
    return with_checked_outcomes(name, own, entries.get("outcomes", {}))


def with_checked_outcomes(name: str, own: TableSchema, outcomes: Mapping[str, str]) -> TableSchema:
    """Return a table's schema with these outcomes, if it can have them."""
    times = own.named("date") or own.named("number")
    for column, time in outcomes.items():
        if own.time in (column, time) or column in (own.key, *own.time_from):
            template = (
                "{column!r} cannot be an outcome, as the rows of {name!r} are known by it or by "
                "its time. The `schema` can give them another key or time."
            )
            raise SeesawError(Message(template, column=column, name=name))
        if time and time not in times:
            raise unknown("column of times", time, times, f" in {name!r}")
    return own.with_outcomes(outcomes)
