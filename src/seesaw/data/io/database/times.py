"""Finding when each table's rows came to be: by a column of its own, or by the rows they name."""

import re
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
_OTHERS = re.compile(
    r".*birth.*|(dob|born|end|ended|due|until|last|next|estimated|"
    r"(last)?(expir|updat|modif|clos|cancel|delet|churn)\w*)(date|time)?"
)
_STEPS = {"time", "timestamp", "t", "day", "step", "period", "week"}
_MOSTLY_FILLED = 0.9
_MIDNIGHT = r"^\d{4}-\d\d-\d\d[T ]00:00[:.0]* ?[+-][\d:]+$"


def is_time_name(name: str) -> bool:
    return bool(_OF_TIME & set(words_of(name)))


def is_step_name(name: str) -> bool:
    return set(words_of(name)) <= _STEPS


def local_days(column: pl.Series) -> pl.Series:
    """Return times that are all midnight in their own zone as the dates that they stand for."""
    if isinstance(column.dtype, pl.Datetime) and column.dtype.time_zone:
        return column.dt.date() if (column == column.dt.truncate("1d")).all() else column
    is_text = column.dtype == pl.String and column.head(100).str.contains(_MIDNIGHT).all()
    return column.str.head(10) if is_text and column.str.contains(_MIDNIGHT).all() else column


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
        names = [name for name in own.named("number") if is_step_name(name)]
    filled = {
        name: table.frame[name].count() / max(len(table.frame), 1)
        for name in names
        if not any(_OTHERS.fullmatch(word) for word in words_of(name))
    }
    least = _MOSTLY_FILLED if max(filled.values(), default=0) >= _MOSTLY_FILLED else 0.5
    names = [name for name, share in filled.items() if share >= least]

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
