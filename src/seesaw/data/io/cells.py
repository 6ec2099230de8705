"""Parsing a node column's text by its reading, whether that was guessed or comes from training."""

import polars as pl

from seesaw.data.columns import as_text
from seesaw.data.io.dates import ISO_DATE, as_dates
from seesaw.data.io.messages import Noted
from seesaw.data.io.numbers import as_numbers, known_mark
from seesaw.data.reading import ColumnReading
from seesaw.errors import a_few, counted

_PLAIN_CLOCK = r"^.{10}(?:.\d\d:[\d:.]+(?:Z| ?[-+][\d:]+)?)?$"


def parsed(column: pl.Series, how: ColumnReading, log: Noted) -> pl.Series:
    """Return a column read as `how` says. A cell that does not fit is missing, with a warning."""
    is_typed = column.dtype.is_numeric() if how.role == "number" else column.dtype.is_temporal()
    if column.dtype.is_nested() or column.dtype in (pl.Object, pl.Duration, pl.Binary) or is_typed:
        return column
    may_be_plain = how.role == "number" and how.decimal != "," and column.dtype == pl.String
    if may_be_plain and column.cast(pl.Float64, strict=False).count() == column.count():
        return column  # at once, because there may be thousands of such columns
    if how.role == "list":
        return as_lists(as_text(column), how.separator or "\0")
    if how.digits or how.booleans:
        return _respelled(column, how)
    if how.role not in ("number", "date"):
        return column
    # Plain numbers and ISO dates stay text, so that a label keeps its spelling.
    texts = column.cast(pl.String).str.strip_chars()
    if how.role == "number":
        plain = texts.str.replace(r"\s*\p{Sc}\s*", "")
        values = as_numbers(plain, decimal := known_mark(plain, how.decimal or "."))
        is_plain = decimal != "," and not plain.filter(values.is_not_null()).str.contains(",").any()
    else:
        plain, values = texts, as_dates(texts, how.date_format)
        dated = texts.filter(values.is_not_null())
        is_plain = (dated.str.contains(ISO_DATE) & dated.str.contains(_PLAIN_CLOCK)).all()
    is_unread = values.is_null() & ~texts.str.to_lowercase().is_in([*how.missing, ""])
    if len(unread := texts.filter(is_unread)):
        log.warn(
            "unread-cells",
            "column {column!r} is read as {role}s, so {count} became missing: {cells}.",
            column=column.name,
            role=how.role,
            count=counted(len(unread), "cell"),
            cells=a_few(unread.unique(maintain_order=True), 3),
        )
    return plain.set(is_unread.fill_null(False), None) if is_plain else values


def as_lists(texts: pl.Series, separator: str) -> pl.Series:
    """Return each cell as a list of its items."""
    item = pl.element().str.strip_chars()
    return texts.str.split(separator).list.eval(item.filter(item != ""))


def _respelled(column: pl.Series, how: ColumnReading) -> pl.Series:
    """Undo what a spreadsheet does to categories: it drops leading zeros, and writes TRUE."""
    texts = as_text(column)
    if how.digits:
        spelled = texts.str.zfill(how.digits).zip_with(texts.str.contains(r"^\d+$"), texts)
    else:
        words = {word.lower(): word for word in how.booleans}
        spelled = texts.str.to_lowercase().replace_strict(words, default=None).fill_null(texts)
    return column if spelled.equals(texts) else spelled
