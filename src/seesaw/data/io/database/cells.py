"""Bringing a table's columns to one form, whichever engine or file stored them."""

from dataclasses import replace

import polars as pl

from seesaw.data.columns import NO_NUMBER, as_text
from seesaw.data.io.numbers import as_numbers, known_mark
from seesaw.data.io.roles import infer
from seesaw.data.io.table import RawTable
from seesaw.data.io.times import dates_in, read_times
from seesaw.data.names import is_code_name
from seesaw.data.reading import ColumnReading
from seesaw.data.table_schema import Column
from seesaw.errors import a_few, counted
from seesaw.notes import Note

_NULLS = ["", "\\N", "NULL"]
_TRUTHS = {"true": "1", "false": "0", "True": "1", "False": "0", "TRUE": "1", "FALSE": "0"}
_SAMPLE = 100_000
_MOSTLY = 0.98  # of a column's cells, which makes it one of numbers
_ROLES = {"list": "text", "id": "ignored", "image": "ignored"}


def plain(column: pl.Series) -> pl.Series:
    """Return the column as numbers, dates or stripped text, with null for every kind of blank."""
    kind = column.dtype
    if kind == pl.Duration:
        return column.dt.total_seconds()
    if kind.is_decimal() and (column == column.round()).all():  # a key must not be rounded
        whole = column.cast(pl.Int64, strict=False)
        return whole if whole.count() == column.count() else as_keys(column)
    if kind == pl.Boolean or kind.is_decimal():
        return column.cast(pl.Float64)
    if kind.is_numeric() or kind in (pl.Date, pl.Datetime):
        return column.fill_nan(None) if kind.is_float() else column
    if isinstance(kind, pl.List | pl.Array) and not (
        kind.inner.is_nested() or kind.inner == pl.Binary
    ):
        column = column.cast(pl.List(pl.String), strict=False).list.join(" | ")
    elif kind.is_nested() or kind in (pl.Object, pl.Null):
        return pl.repeat(None, len(column), dtype=pl.String, eager=True).alias(column.name)
    texts = (
        column.bin.encode("hex") if kind == pl.Binary else column.cast(pl.String)
    ).str.strip_chars()
    texts = texts.set(texts.is_in(_NULLS), None)
    return texts.replace(_TRUTHS) if texts.is_in(list(_TRUTHS)).all() else texts


def flat(frame: pl.DataFrame) -> list[pl.Series]:
    """Return the frame's columns, with a column `outer.inner` for each field of a struct."""
    columns = []
    for column in frame:
        if column.dtype == pl.Struct:
            inner = flat(column.struct.unnest())
            columns += [each.alias(f"{column.name}.{each.name}") for each in inner]
        else:
            columns.append(column)
    return columns


def as_keys(column: pl.Series) -> pl.Series:
    """Return keys as text, in which 7 and the 7.0 of a column with gaps are one."""
    texts = as_text(column)
    is_plain = column.dtype.is_integer() or not texts.str.contains(".0", literal=True).any()
    return texts if is_plain else texts.str.replace(r"^(-?\d+)\.0+$", "$1")


def guessed(column: pl.Series, table: RawTable) -> Column:
    if dates := dates_in(column, table):
        return Column("date", date_format=dates.date_format)
    some, quiet = column.gather_every(len(column) // _SAMPLE + 1), replace(table, notes=[])
    how = infer(some, quiet)
    # Among invoice numbers, C536379 is no bad cell.
    if any(note.code == "not-numbers" for note in quiet.notes) and not is_code_name(column.name):
        # One bad cell loses that cell, and not its column.
        numbers = as_numbers(column, decimal := known_mark(some, "."))
        if numbers.count() >= _MOSTLY * column.count():
            table.notes.append(_unread(odd := column.filter(numbers.is_null()).drop_nulls(), table))
            return Column("number", decimal, missing=odd.unique().sort().to_list())
    table.notes.extend(note for note in quiet.notes if note.code != "not-numbers")
    return Column(_ROLES.get(how.role, how.role), how.decimal, how.date_format)


def read_column(column: pl.Series, how: Column, table: RawTable) -> pl.Series:
    """Return a `plain` column as its role has it. Warn of cells that do not fit."""
    if how.role == "key":
        return as_keys(column)
    if how.role in ("category", "text", "split"):
        return as_text(column)
    if how.role in ("time", "date"):
        usual = ColumnReading("time", date_format=how.date_format)
        times = read_times(column, table, usual, most_lost=0.5 if how.role == "time" else 1)[0]
        return pl.Series(column.name, times, nan_to_null=True)
    if column.dtype.is_temporal():
        return column.dt.epoch("us") / 1e6
    values = as_numbers(column, known_mark(column, how.decimal or "."))
    values = values.set(~values.is_finite().fill_null(True), None)
    unread = column.filter(values.is_null()).drop_nulls().cast(pl.String)
    is_usual = unread.str.to_lowercase().is_in(NO_NUMBER) | unread.is_in(how.missing)
    if len(unread := unread.filter(~is_usual)):
        table.notes.append(_unread(unread, table))
    return values.alias(column.name)


def _unread(cells: pl.Series, table: RawTable) -> Note:
    return Note.warning(
        "unread-cells",
        "{cells} of column {column!r} in {file} cannot be read as a number, and count as missing: "
        "{some}.",
        cells=counted(len(cells), "cell"),
        column=cells.name,
        file=table.name,
        some=a_few(cells.unique(maintain_order=True), 3),
    )
