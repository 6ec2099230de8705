"""A column as labels: which kind of task it makes, and its classes."""

import numpy as np
import polars as pl

from seesaw.arrays import Array
from seesaw.data.columns import NO_NUMBER, as_text
from seesaw.errors import SeesawError, examples, unknown
from seesaw.limits import MOST_CLASSES
from seesaw.tasks.metrics import Kind

_FEW_NUMBERS = 20
_KINDS: tuple[Kind, ...] = ("binary", "multiclass", "multilabel", "regression")


def kind_of(column: pl.Series, asked: str | None) -> Kind:
    """ "multiclass" stands for any number of classes: only the split tells if there are two."""
    if asked is not None:
        if found := [kind for kind in _KINDS if kind == asked]:
            return found[0]
        raise unknown("task", asked, _KINDS)
    if column.dtype == pl.List:
        return "multilabel"
    texts = as_text(column).drop_nulls()
    distinct = texts.filter(~texts.str.to_lowercase().is_in(NO_NUMBER)).unique()
    numbers = distinct.cast(pl.Float64, strict=False)
    if len(numbers) and not numbers.has_nulls():
        values = numbers.to_numpy()
        is_whole = bool(np.all(values == np.round(values)))
        # Classes are often numbered from 0 or 1, with none left out and several nodes in each.
        is_numbering = is_whole and values.min() in (0, 1) and np.ptp(values) + 1 == len(values)
        is_numbering = is_numbering and len(values) <= min(len(texts) // 5, MOST_CLASSES)
        is_few = len(values) <= (_FEW_NUMBERS if is_whole else 2)
        return "multiclass" if is_few or is_numbering else "regression"
    # "a;b" is a list if its parts turn up in other company. "Paris, France" on its own is not.
    lists = as_lists(distinct)
    parts = lists.explode().drop_nulls()
    alone = lists.filter(lists.list.len() == 1).explode()
    shared = parts.filter(parts.is_duplicated()).unique()
    is_list = 2 * len(shared) > parts.n_unique() or shared.is_in(alone.implode()).sum() > 1
    return "multilabel" if is_list and (lists.list.len() > 1).any() else "multiclass"


def as_lists(column: pl.Series) -> pl.Series:
    """Each cell's labels. Text is parted by the first of `|`, `;` and `,` that the column has."""
    if column.dtype != pl.List:
        texts = as_text(column).str.replace(r"^\[(.*)\]$", "$1")
        marks = (mark for mark in "|;" if texts.str.contains(mark, literal=True).any())
        column = texts.str.split(next(marks, ","))
    name = pl.element().cast(pl.String).str.strip_chars(" '\"")
    return column.list.eval(name.filter(name != ""))


def as_values(column: pl.Series) -> Array:
    """NaN where there is no number."""
    texts = as_text(column)
    numbers = texts.cast(pl.Float64, strict=False)
    odd = texts.filter(numbers.is_null() & ~texts.str.to_lowercase().is_in(NO_NUMBER))
    if odd.count():
        raise SeesawError(
            f"Column {column.name!r} holds {examples(odd.drop_nulls().unique().sort(), 3)}, so it "
            "is no regression target. Write numbers or blanks, or use --task multiclass."
        )
    values = numbers.to_numpy()
    return np.where(np.isfinite(values), values, np.nan)


def ordered_classes(texts: pl.Series) -> list[str]:
    """The distinct labels, in numeric order if they are all numbers."""
    names = texts.drop_nulls().unique().sort()
    numbers = names.cast(pl.Float64, strict=False)
    order = np.arange(len(names)) if numbers.has_nulls() else np.argsort(numbers, kind="stable")
    return list(names.gather(order))


def label_codes(texts: pl.Series, classes: list[str]) -> Array:
    codes = texts.cast(pl.Enum(classes), strict=False).to_physical().cast(pl.Int64)
    return codes.fill_null(-1).to_numpy(writable=True)


def memberships(lists: pl.Series, classes: list[str]) -> Array:
    """Nodes x classes, with 1 where a node has the label."""
    rows = lists.rename("label").to_frame().with_row_index("node").explode("label")
    codes = label_codes(rows["label"], classes)
    matrix = np.zeros((len(lists), len(classes)), np.float32)
    matrix[rows["node"].to_numpy()[codes >= 0], codes[codes >= 0]] = 1
    return matrix


def check_classes(label: str, classes: list[str], labelled: int) -> None:
    if len(classes) == 1:
        raise SeesawError(
            f"Every label to learn from in {label!r} is {classes[0]!r}. "
            "Label nodes of at least two classes, or name another --label."
        )
    if len(classes) > min(MOST_CLASSES, max(labelled // 3, 20)):
        raise SeesawError(
            f"Column {label!r} has {len(classes):,} different values on {labelled:,} nodes "
            f"({examples(classes, 3)}), too many to be classes. "
            "Group them, or if they are quantities or lists, say so with --task."
        )
