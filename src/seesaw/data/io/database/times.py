"""Finding when each table's rows came to be: by a column of its own, or by the rows they name."""

from dataclasses import replace

import polars as pl

from seesaw.data.database import Column, Schema, TableSchema
from seesaw.data.io.database.keys import words_of
from seesaw.data.io.table import Table
from seesaw.data.times import are_dates
from seesaw.errors import examples

_OF_TIME = {"date", "time", "timestamp", "datetime", "ts", "at", "on", "day", "dt", "when", "utc"}
_BEGINNINGS = {"created", "creation", "create", "start", "signup", "joined", "registered", "opened"}
# These say something about a row, and not when it came.
_OTHERS = {
    *("birth", "dob", "born", "birthday", "birthdate", "end", "ended", "expiry", "expire", "due"),
    *("expiration", "updated", "modified", "last", "next", "closed", "cancelled", "canceled"),
    *("deleted", "churned", "until", "estimated"),
}
_STEPS = {"time", "timestamp", "t", "day", "step", "period", "week"}
_MOSTLY_FILLED = 0.9


def is_time_name(name: str) -> bool:
    return bool(_OF_TIME & set(words_of(name)))


def dated_columns(table: Table, own: TableSchema) -> list[str]:
    """Return the columns of dates, and of numbers that are named and sized like Unix times."""

    def is_unix(name: str) -> bool:
        values = table.frame[name].head(1000).cast(pl.Float64, strict=False).drop_nulls().to_numpy()
        is_packed = len(values) > 0 and 19000101 <= values.min() <= values.max() <= 21001231
        return is_time_name(name) and (
            is_packed or any(are_dates(values / unit) for unit in (1, 1e3, 1e6, 1e9))
        )

    return [
        name
        for name in own.named("date", "number")
        if own.columns[name].role == "date" or is_unix(name)
    ]


def with_own_time(table: Table, own: TableSchema, *, counts_steps: bool) -> TableSchema:
    """Choose the table's time. With `counts_steps`, no table has dates, and a number may do."""
    names = dated_columns(table, own)
    if counts_steps:
        names = [name for name in own.named("number") if set(words_of(name)) <= _STEPS]
    names = [name for name in names if not _OTHERS & set(words_of(name))]
    names = [n for n in names if table.frame[n].count() >= _MOSTLY_FILLED * len(table.frame)]

    def rank(name: str) -> tuple[bool, int]:
        words = set(words_of(name))
        return not (words <= _OF_TIME or words & _BEGINNINGS), table.frame[name].null_count()

    if not (names := sorted(names, key=rank)):
        return own
    if len(rivals := [name for name in names if rank(name)[0] == rank(names[0])[0]]) > 1:
        template = (
            "In {file}, any of {names} could be the time of a row, and {chosen!r} is taken. The "
            "`schema` can name another."
        )
        table.warn("ambiguous-time", template, names=examples(rivals), chosen=names[0])
    return timed_by(own, names[0])


def timed_by(own: TableSchema, column: str) -> TableSchema:
    how = Column("time", date_format=own.columns[column].date_format)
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
            timed = [c for c, to in own.references.items() if to != name and schema[to].is_timed]
            schema[name] = replace(own, time_from=timed)
            waiting.remove(name)
    return schema
