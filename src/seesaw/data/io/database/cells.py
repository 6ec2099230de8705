"""Bringing a table's columns to one form, whichever engine or file stored them."""

import polars as pl

from seesaw.data.columns import NO_NUMBER, as_text
from seesaw.data.database import Column
from seesaw.data.io.dates import as_dates
from seesaw.data.io.numbers import as_numbers, known_mark
from seesaw.data.io.roles import infer
from seesaw.data.io.table import Table
from seesaw.data.io.typed.times import read_times
from seesaw.data.reading import ColumnReading
from seesaw.errors import SeesawError, counted, examples

_NULLS = ["", "\\N", "NULL"]
_TRUTHS = {"true": "1", "false": "0", "True": "1", "False": "0", "TRUE": "1", "FALSE": "0"}
_SAMPLE = 100_000
_ROLES = {"list": "text", "id": "ignored", "split": "ignored", "image": "ignored"}


def plain(column: pl.Series) -> pl.Series:
    """Return the column as numbers, dates or stripped text, with null for every kind of blank."""
    kind = column.dtype
    if kind == pl.Duration:
        return column.dt.total_seconds()
    if kind == pl.Boolean or kind.is_decimal():
        return column.cast(pl.Float64)
    if kind.is_numeric() or kind in (pl.Date, pl.Datetime):
        return column.fill_nan(None) if kind.is_float() else column
    if kind.is_nested() or kind in (pl.Object, pl.Null):
        return pl.repeat(None, len(column), dtype=pl.String, eager=True).alias(column.name)
    texts = (
        column.bin.encode("hex") if kind == pl.Binary else column.cast(pl.String)
    ).str.strip_chars()
    texts = texts.set(texts.is_in(_NULLS), None)
    return texts.replace(_TRUTHS) if texts.is_in(list(_TRUTHS)).all() else texts


def as_keys(column: pl.Series) -> pl.Series:
    """Return keys as text, in which 7 and the 7.0 of a column with gaps are one."""
    texts = as_text(column)
    return texts if column.dtype.is_integer() else texts.str.replace(r"^(-?\d+)\.0+$", "$1")


def guessed(column: pl.Series, table: Table) -> Column:
    try:
        how = infer(column.gather_every(len(column) // _SAMPLE + 1), table)
    except SeesawError as error:
        template = (
            "In column {column!r} of {file}, {cell!r} could have its day or its month first. Write "
            "the dates as 2024-01-31."
        )
        raise table.error(template, **error.args[0].facts) from None
    return Column(_ROLES.get(how.role, how.role), how.decimal, how.date_format)


def read_column(column: pl.Series, how: Column, table: Table) -> pl.Series:
    """Return a `plain` column as its role has it. Warn of cells that do not fit."""
    if how.role == "key":
        return as_keys(column)
    if how.role in ("category", "text"):
        return as_text(column)
    if how.role == "time":
        usual = ColumnReading("time", date_format=how.date_format)
        return pl.Series(column.name, read_times(column, table, usual)[0], nan_to_null=True)
    if column.dtype.is_temporal():
        return column.dt.epoch("us") / 1e6
    if how.role == "date":
        values = as_dates(column.cast(pl.String), how.date_format).dt.epoch("us") / 1e6
    else:
        values = as_numbers(column, known_mark(column, how.decimal or "."))
        values = values.set(~values.is_finite().fill_null(True), None)
    unread = column.filter(values.is_null()).drop_nulls().cast(pl.String)
    if len(unread := unread.filter(~unread.str.to_lowercase().is_in(NO_NUMBER))):
        table.warn(
            "unread-cells",
            "{cells} of column {column!r} in {file} cannot be read as a {role}, and count as "
            "missing: {some}.",
            cells=counted(len(unread), "cell"),
            column=column.name,
            role=how.role,
            some=examples(unread.unique(maintain_order=True), 3),
        )
    return values.alias(column.name)
