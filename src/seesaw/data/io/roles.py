"""Inferring what each column of a node table is."""

import re
from collections.abc import Sequence

import numpy as np
import polars as pl

from seesaw.data.columns import NO_NUMBER, SPLIT_WORDS
from seesaw.data.graph import Role
from seesaw.data.io.dates import as_dates
from seesaw.data.io.table import Table
from seesaw.errors import examples
from seesaw.notes import Note

_IMAGE = r"(?i)\.(?:png|jpe?g|gif|bmp|webp|tiff?)$"
_ISO_DATE = r"^\d{4}-\d\d-\d\d(?:[T ].*)?$"
_ID_NAME = re.compile(r"(?i:(?:^|[\W_])(?:id|index|key))$|[a-z]I[dD]$|^column_1$|^Unnamed: 0$")
_FEW_VALUES = 20
_TITLES: dict[Role, str] = {
    "number": "numbers",
    "category": "categories",
    "text": "text",
    "date": "dates",
    "list": "lists",
    "split": "split",
    "image": "images",
    "id": "other ids (not used)",
    "ignored": "ignored",
}


def assign_roles(
    table: Table, text: Sequence[str], image: str | None, ignore: Sequence[str], split: str | None
) -> tuple[pl.DataFrame, dict[str, Role], list[Note]]:
    """Return the table with numbers and dates parsed, the role of each column, and notes."""
    given: dict[str, Role] = dict.fromkeys(text, "text") | dict.fromkeys(ignore, "ignored")  # type: ignore[assignment]
    if image is not None:
        given[image] = "image"
    if split is not None:
        given[split] = "split"
    given = {table.column(name).name: role for name, role in given.items()}
    roles = {name: given.get(name) or _infer(table, name) for name in table.frame.columns}
    frame, notes = table.frame, []
    for name, role in roles.items():
        column = frame[name]
        if column.dtype != pl.String:
            continue
        if role == "number" and column.str.contains(",", literal=True).any():
            frame = frame.with_columns(table.numbers(name))
        elif role == "date" and not column.str.contains(_ISO_DATE).all():
            dates = as_dates(column)
            frame = frame.with_columns(column if dates is None else dates)
        elif name not in given and role != "number" and (odd := _odd_cells(table, name)):
            notes.append(
                Note(
                    "not-numbers",
                    "Column {column!r} is not read as numbers because of {cells}. If it should be, "
                    "write them as plain numbers or leave them blank.",
                    column=name,
                    cells=examples(odd, 3),
                )
            )
    groups = {title: [c for c in roles if roles[c] == role] for role, title in _TITLES.items()}
    if listed := [f"{title}: {examples(names, 8)}" for title, names in groups.items() if names]:
        notes.insert(0, Note("columns", "Columns: {roles}.", roles="; ".join(listed)))
    return frame, roles, notes


def _odd_cells(table: Table, name: str) -> list[str]:
    """Return the cells that keep a column of mostly numbers from being read as numbers."""
    column = table.frame[name]
    odd = column.filter(table.numbers(name).is_null()).drop_nulls()
    nearly = column.str.contains(r"^[\p{Dash}+(\p{Sc}\s]*\d[\d.,'\s]*[-%)\p{Sc}]?$").sum()
    return list(odd.unique(maintain_order=True).head(4)) if nearly > 0.7 * column.count() else []


def _infer(table: Table, name: str) -> Role:
    column = table.frame[name]
    if column.dtype in (pl.List(pl.String), pl.List(pl.Int64), pl.List(pl.Int32)):
        items = column.explode().drop_nulls()
        return "ignored" if items.is_empty() else "list"
    if not column.count() or column.dtype.is_nested() or column.dtype in (pl.Binary, pl.Object):
        return "ignored"
    if column.dtype in (pl.Date, pl.Datetime):
        return "date"
    if column.dtype.is_numeric():
        return _numeric_role(name, column.cast(pl.Float64))
    if column.dtype.is_temporal():
        return "ignored"
    values = column.cast(pl.String).replace("", None).drop_nulls()
    if column.dtype == pl.String:
        numbers = table.numbers(name)
        unread = column.filter(numbers.is_null()).drop_nulls().str.to_lowercase()
        is_code = values.str.contains(r"^0\d+$").any()  # 00501 is a postcode, not a quantity
        if numbers.count() and unread.is_in([*NO_NUMBER, ""]).all() and not is_code:
            return _numeric_role(name, numbers)
    if values.is_empty():
        return "ignored"
    lowered = values.str.to_lowercase()
    # A stray value must not turn the split into an attribute: the task names it instead.
    if lowered.is_in(list(SPLIT_WORDS)).all() or (
        lowered.n_unique() <= 6 and {"train", "test"} <= set(lowered.unique().replace(SPLIT_WORDS))
    ):
        return "split"
    if values.str.contains(_IMAGE).all():
        return "image"
    if values.str.contains(_ISO_DATE).all() or as_dates(values) is not None:
        return "date"
    distinct = values.n_unique()
    words = float(np.mean(values.str.count_matches(r"\S+").to_numpy()))
    varied = distinct > max(len(values) / 2, _FEW_VALUES)
    if words >= 8 or (varied and words >= 1.5):
        return "text"
    return "id" if varied and distinct > 0.95 * len(values) else "category"


def _numeric_role(name: str, numbers: pl.Series) -> Role:
    whole = bool((numbers == numbers.round()).all())
    is_key = (
        whole
        and _ID_NAME.search(name)
        and numbers.n_unique() > 0.95 * max(numbers.count(), len(numbers) / 4)
    )
    return "id" if is_key else "number"
