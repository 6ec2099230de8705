"""Reading a file of examples: which columns are its key and its time, and whom it names."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from seesaw.arrays import Array
from seesaw.data import names
from seesaw.data.columns import SPLIT_WORDS, as_text
from seesaw.data.database import Database
from seesaw.data.examples.rows import Asking, RowExamples
from seesaw.data.io.database.cells import as_keys, guessed, plain, read_column
from seesaw.data.io.database.derived import parts_of, with_derived
from seesaw.data.io.database.sources import with_header
from seesaw.data.io.table import RawTable
from seesaw.data.io.tables import open_table
from seesaw.data.names import is_key_name, stem
from seesaw.data.table_schema import Column
from seesaw.data.times import DAY, are_dates, cutoffs_of
from seesaw.errors import SeesawError, a_few, counted
from seesaw.notes import Note

_FEW = 10


def opened_examples(source: Any) -> RawTable:
    table = with_header(open_table(source, "the examples"))
    if not table.frame.height:
        raise table.error(
            "{file} has no examples. Give a row for each: a key, a time and any label."
        )
    return table


def split_column(table: RawTable, name: str | None) -> pl.Series | None:
    if name:
        return table.column(name)
    for column in table.frame.select(pl.col(pl.String, pl.Categorical)):
        words = set(as_text(column).drop_nulls().unique().str.to_lowercase())
        if words and words <= set(SPLIT_WORDS):
            table.note(
                "split-column", "Column {column!r} is taken as the split.", column=column.name
            )
            return column
    return None


def early_labels(cutoffs: Array, labels: pl.Series, marks: pl.Series | None) -> pl.Series:
    """Return the labels, less any that could be the test's."""
    if labels.dtype.is_nested():
        return pl.repeat(None, len(labels), dtype=pl.String, eager=True).alias(labels.name)
    labels = as_text(labels)
    if marks is not None:
        words = as_text(marks).str.to_lowercase().replace(SPLIT_WORDS)
        return labels.set(words.ne_missing("train"), None)
    times = pl.Series(cutoffs).filter(labels.is_not_null())
    return labels.set(pl.Series(cutoffs > (times.quantile(0.6, "lower") or 0)), None)


def found_columns(
    table: RawTable, used: list[str], database: Database, entity: str | None
) -> tuple[Asking, list[pl.Series]]:
    """Find which column of the examples is their time, and which is a key of what table.

    Also return any date that is named like the time at which the label became known.
    """
    free = [
        plain(c) for c in table.frame if not (c.name in used or names.is_row_number_name(c.name))
    ]
    looks = {column.name: guessed(column, replace(table, notes=[])) for column in free}
    times = [name for name, how in looks.items() if how.role == "date"]
    times = times or [
        name
        for name, how in looks.items()
        if how.role == "number" and (names.is_time_name(name) or names.is_step_name(name))
    ]
    later = [name for name in times if names.is_label_time_name(name)] if times[1:] else []
    times = [name for name in times if name not in later]
    if len(times) != 1:
        template = (
            "{file} needs one column with each example's moment, such as 2024-01-31, and has "
            "{found}. {cure}"
        )
        cure = "Keep one." if times else "Add one named date."
        raise table.error(template, found=a_few(times) or "none", cure=cure)
    schema, free = database.schema, [c for c in free if c.name not in (*times, *later)]
    homes = (
        [entity]
        if entity
        else [t for t, own in schema.items() if own.key and own.key not in own.references]
    )
    time = times[0], looks[times[0]].date_format
    others = [table.column(name) for name in later]
    for home in homes:
        if parts := parts_of(key := str(schema[home].key), table.frame.columns):
            return Asking(home, key, *time, parts=parts), others
    pairs = [(column, home) for column in free for home in homes]
    named = [
        (c, t)
        for c, t in pairs
        if stem(c.name) and stem(c.name) in (stem(t), stem(str(schema[t].key)))
    ]
    likely = [
        (c, t) for c, t in pairs if is_key_name(c.name) or len(free) == 1 or c.dtype == pl.String
    ]
    fitting = named or [
        (c, t) for c, t in likely if np.mean(database.codes_among(t, as_keys(c)) >= 0) > 0.9
    ]
    if len(fitting) != 1:
        template = (
            "It is not clear which column of {file} is a key of which table{ways}. Name the "
            "column as in its table, or name the table with `entity`."
        )
        ways = ", ".join(f"{column.name!r} of {home!r}" for column, home in fitting[:5])
        raise table.error(template, ways=f": it could be {ways}" * bool(ways))
    return Asking(fitting[0][1], fitting[0][0].name, *time), others


def read_examples(table: RawTable, database: Database, asking: Asking) -> RowExamples:
    if asking.parts:
        parts = pl.DataFrame({name: plain(table.column(name)) for name in asking.parts})
        table = replace(table, frame=table.frame.hstack(with_derived(parts, [asking.key])[:, -1:]))
    written = pl.DataFrame([table.column(asking.key), table.column(asking.time)])
    keys, cells = as_keys(plain(written[:, 0])), plain(written[:, 1])
    cutoffs = read_column(cells, Column("time", date_format=asking.date_format), table)
    if not database.has_dates and (asking.date_format or cells.dtype.is_temporal()):
        cutoffs = _as_years(cutoffs, table, database)
    for column in (keys, cutoffs):
        if column.has_nulls():
            template = (
                "Column {column!r} is blank on {place} of {file}. Fill it in, or remove that row."
            )
            raise table.error(
                template, column=column.name, place=table.place(column.is_null().arg_true()[0])
            )
    if database.has_dates and not (are_dates(cutoffs.to_numpy()) or (cutoffs % DAY == 0).all()):
        raise table.error(
            "The tables have dates, and column {column!r} of {file} has none. Write it as "
            "2024-01-31.",
            column=cells.name,
        )
    return RowExamples(
        database,
        asking,
        database.codes_among(asking.entity, keys),
        cutoffs_of(cutoffs.to_numpy()),
        written,
    )


def _as_years(dates: pl.Series, table: RawTable, database: Database) -> pl.Series:
    """Return dates as their years, for a database whose times are plain numbers."""
    for name in (name for name, own in database.schema.items() if own.time):
        if not database.tables[name][str(database.schema[name].time)].is_between(1000, 3000).all():
            raise table.error(
                "Column {column!r} of {file} has dates, and the times of {other!r} are plain "
                "numbers. Write both alike.",
                column=dates.name,
                other=name,
            )
    return pl.from_epoch(dates.cast(pl.Int64)).dt.year().cast(pl.Float64)


def strangers(asked: RowExamples, *, is_training: bool) -> list[Note]:
    if not len(rows := np.flatnonzero(asked.codes < 0)):
        return []
    keys = a_few(asked.written[:, 0].gather(rows).unique(maintain_order=True), 3)
    if is_training and len(rows) == len(asked):
        raise SeesawError(
            f"No example's key is one of {asked.entity!r}: they are {keys}. Write them as that "
            "table does."
        )
    template = "{count} have a key that no table has, and so no history: {keys}."
    is_bare = asked.database.schema[asked.entity].is_bare  # then a newcomer is in no table either
    make: Callable[..., Note] = Note
    if 2 * len(rows) > len(asked):
        make = Note.warning if is_bare and len(rows) < _FEW else Note.fault
    return [make("unknown-keys", template, count=counted(len(rows), "example"), keys=keys)]
