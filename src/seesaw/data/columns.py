"""Helpers for the columns of a table, shared by every layer."""

import re
from contextlib import suppress

import numpy as np
import polars as pl

from seesaw.arrays import Array
from seesaw.errors import SeesawError, unknown
from seesaw.notes import Message

SPLIT_WORDS = {
    **dict.fromkeys(("train", "training"), "train"),
    **dict.fromkeys(("val", "valid", "validation", "dev"), "val"),
    **dict.fromkeys(("test", "testing"), "test"),
}
# What spreadsheets, R and databases write, in lower case, where a number is missing.
NO_NUMBER = [
    *("na", "n/a", "nan", "null", "none", "-", "?", "\\n"),
    *("#n/a", "#div/0!", "#value!", "#ref!", "#num!"),
]
KEY_ESCAPES = {"%": "%25", "+": "%2B"}  # within a key that joins several columns with a plus
_MANY_IDS = 500_000
_NUMBER = re.compile(r"([-+]?)(?=\.?\d)0*(\d*)(?:\.(\d*?)0*)?")


def as_text(column: pl.Series) -> pl.Series:
    """Return ids, labels or categories as stripped text, with null for a blank."""
    if column.dtype.is_nested() or column.dtype in (pl.Object, pl.Duration):
        raise SeesawError(f"Column {column.name!r} must hold one plain value in each row.")
    if column.dtype.is_float():
        column = column.fill_nan(None)
        fits = (column.abs() < 2.0**63) | column.is_infinite()
        if (fits & (column == column.round())).all():  # whole numbers that a gap turned into floats
            column = column.cast(pl.Int64, strict=False)
    texts = column.cast(pl.String)
    if column.dtype.is_numeric() or not texts.count():
        return texts
    if len(texts) == 1 and (cell := texts[0]) and cell == cell.strip():
        return texts  # a lone row is waited for, and each call of Polars adds to its time
    texts = texts.str.strip_chars()
    return texts.set(is_blank, None) if (is_blank := texts.eq_missing("")).any() else texts


def plain_spelling(text: str) -> str:
    """Return what all spellings of a value share: `TRUE` gives `true`, and `02.50` gives `2.5`."""
    text = text.strip().casefold()
    if not (number := _NUMBER.fullmatch(text)):
        return text
    digits = (number[2] or "0") + (f".{number[3]}" if number[3] else "")
    return "-" * (number[1] == "-" and digits != "0") + digits


def bare_keys(keys: pl.Series) -> pl.Series:
    """Return what all spellings of a key share: no leading zeros, and one letter case."""
    return keys.str.replace_all(r"(^|\+)0+(\d)", "$1$2").str.to_lowercase()


def spelled_like(keys: pl.Series, known: pl.Series) -> pl.Series:
    """Spell each key that is not `known` like the one known key that it can stand for, if any."""
    strangers = keys.filter(~keys.is_in(known.implode())).drop_nulls().unique()
    if strangers.is_empty():
        return keys
    names = pl.DataFrame({"bare": bare_keys(known), "known": known}).unique("bare", keep="none")
    found = pl.DataFrame({"own": strangers, "bare": bare_keys(strangers)}).join(names, "bare")
    return keys.replace(found["own"], found["known"]) if len(found) else keys


def in_parts(frame: pl.DataFrame, parts: list[str]) -> pl.DataFrame:
    """Return the frame with its first column taken apart again, if that joins these columns."""
    if not parts:
        return frame
    cells, back = frame[:, 0].str.split("+"), {escape: mark for mark, escape in KEY_ESCAPES.items()}
    apart = (cells.list.get(i).str.replace_many(back).alias(name) for i, name in enumerate(parts))
    return pl.DataFrame([*apart, *frame[:, 1:]])


def safe_name(name: str) -> str:
    """Put quotes around a name such as `^a.*$` or `*`, which Polars would take for a pattern."""
    return f"'{name}'" if name == "*" or (name.startswith("^") and name.endswith("$")) else name


def find_column(frame: pl.DataFrame, name: str, where: str) -> pl.Series:
    """Return a column by name. Failing that, `country` finds `country:string` or `Country`."""
    if not isinstance(name, str):
        raise SeesawError(Message("Name one column, as text, in place of {name!r}.", name=name))
    if (column := column_if_any(frame, name)) is None:
        raise unknown("column", name, frame.columns, where)
    return column


def column_if_any(frame: pl.DataFrame, name: str) -> pl.Series | None:
    with suppress(pl.exceptions.ColumnNotFoundError):
        return frame.get_column(safe_name(name))
    typed = [other for other in frame.columns if other.rpartition(":")[0] == name]
    found = typed or [other for other in frame.columns if other.casefold() == name.casefold()]
    return frame[found[0]] if len(found) == 1 else None


def rows_of(names: pl.Series, ids: pl.Series | list[str]) -> Array:
    """Return the position of each name among the distinct `ids`, or -1 if it is absent."""
    if isinstance(ids, pl.Series) and names.equals(ids):  # as when one table lists every node
        return np.arange(len(ids), dtype=np.int32)
    if len(ids) >= _MANY_IDS and (rows := _rows_by_hash(names, pl.Series(ids))) is not None:
        return rows
    return names.replace_strict(
        ids, pl.Series(np.arange(len(ids), dtype=np.int32)), default=-1
    ).to_numpy()


def _rows_by_hash(names: pl.Series, ids: pl.Series) -> Array | None:
    """Return `rows_of` in a fraction of the memory, or None if two texts share a hash."""
    known, asked = (texts.cast(ids.dtype).hash().to_numpy() for texts in (ids, names))
    order, turns, rows = known.argsort(), asked.argsort(), np.empty(len(asked), np.int32)
    rows[turns] = order[known[order].searchsorted(asked[turns]).clip(max=len(order) - 1)]
    is_found = (ids.gather(rows) == names).fill_null(False).to_numpy()
    return np.where(is_found, rows, -1) if np.array_equal(is_found, known[rows] == asked) else None


def as_whole_numbers(ids: pl.Series) -> pl.Series:
    """Return text as integers, if that loses nothing, not even a leading zero."""
    if ids.dtype != pl.String or ids.head(9).cast(pl.Int64, strict=False).has_nulls():
        return ids
    numbers = ids.cast(pl.Int64, strict=False)
    return numbers if numbers.cast(pl.String).equals(ids) else ids


def are_whole(ids: pl.Series, *, has_types: bool) -> bool:
    """Return whether ids are whole numbers. In a source that `has_types`, text is meant as text."""
    return (ids if has_types else as_whole_numbers(ids)).dtype.is_integer()
