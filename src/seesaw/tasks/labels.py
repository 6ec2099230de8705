"""Reading a column as labels: which kind of task it makes, and its classes."""

import numpy as np
import polars as pl

from seesaw.arrays import Array
from seesaw.data.columns import NO_NUMBER, as_text, plain_spelling
from seesaw.limits import MOST_CLASSES

_FEW_NUMBERS = 20


def inferred_kind(column: pl.Series, unlabelled: tuple[str, ...] = ()) -> str:
    """Return the kind of task that the labels look like.

    "multiclass" stands for any number of classes, as only the split tells if there are two.
    """
    if column.dtype == pl.List:
        return "multilabel"
    texts = as_text(column).drop_nulls()
    marks = pl.Series([mark.strip().lower() for mark in unlabelled], dtype=pl.String)
    distinct = texts.filter(~texts.str.to_lowercase().is_in([*NO_NUMBER, *marks])).unique()
    numbers = distinct.cast(pl.Float64, strict=False).unique()
    numbers = numbers.filter(
        ~numbers.is_in(marks.cast(pl.Float64, strict=False).implode()).fill_null(False)
    )
    if len(numbers) and not numbers.has_nulls():
        values = numbers.to_numpy()
        is_whole = bool(np.all(values == np.round(values)))
        # Classes are often numbered from 0 or 1, with none left out and several nodes in each.
        is_numbering = is_whole and values.min() in (0, 1) and np.ptp(values) + 1 == len(values)
        is_numbering = is_numbering and len(values) <= min(len(texts) // 5, MOST_CLASSES)
        is_few = len(values) <= (_FEW_NUMBERS if is_whole else 2)
        return "multiclass" if is_few or is_numbering else "regression"
    # "a;b" is a list if its parts turn up in other company. "Paris, France" on its own is not.
    lists = as_lists(distinct.str.to_lowercase().unique())
    parts = lists.explode().drop_nulls()
    alone = lists.filter(lists.list.len() == 1).explode()
    shared = parts.filter(parts.is_duplicated()).unique()
    is_list = 2 * len(shared) > parts.n_unique() or shared.is_in(alone.implode()).sum() > 1
    return "multilabel" if is_list and (lists.list.len() > 1).any() else "multiclass"


def holds_amounts(column: pl.Series, unlabelled: tuple[str, ...] = ()) -> bool:
    """Return whether the labels are amounts, as opposed to classes that may be numbered."""
    return inferred_kind(column, unlabelled) == "regression"


def as_lists(column: pl.Series) -> pl.Series:
    """Return each cell's labels. Text is parted by the first of `|`, `;` and `,` that occurs."""
    if column.dtype != pl.List:
        texts = as_text(column).str.replace(r"^\[(.*)\]$", "$1")
        column = texts.str.split(separator_of(texts) or ",")
    name = pl.element().cast(pl.String).str.strip_chars(" '\"")
    return column.list.eval(name.filter(name != ""))


def separator_of(texts: pl.Series) -> str | None:
    return next((mark for mark in "|;," if texts.str.contains(mark, literal=True).any()), None)


def ordered_classes(texts: pl.Series) -> list[str]:
    """Return the distinct labels, in numeric order if they are all numbers."""
    names = texts.drop_nulls().unique().sort()
    numbers = names.cast(pl.Float64, strict=False)
    order = np.arange(len(names)) if numbers.has_nulls() else np.argsort(numbers, kind="stable")
    return list(names.gather(order))


def label_codes(texts: pl.Series, classes: list[str]) -> Array:
    codes = texts.cast(pl.Enum(classes), strict=False).to_physical().cast(pl.Int64)
    return (codes.fill_null(-1) if codes.has_nulls() else codes).to_numpy(writable=True)


def class_codes(texts: pl.Series, classes: list[str]) -> Array:
    """Return `label_codes` of a new file, which may spell a class in another way."""
    known = {plain_spelling(name): name for name in classes}
    if (codes := label_codes(texts, classes)).min(initial=0) >= 0:
        return codes
    others = texts.filter(codes < 0).drop_nulls().unique()
    respelled = {text: known[plain] for text in others if (plain := plain_spelling(text)) in known}
    return label_codes(texts.replace(respelled), classes) if respelled else codes
