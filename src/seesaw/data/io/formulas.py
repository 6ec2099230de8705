"""Keeping users' text from running as a formula when a CSV file is opened in a spreadsheet."""

import polars as pl

# Text that already looks guarded gets one more apostrophe, so that reading undoes exactly this.
_FORMULA = r"^'*[=+\-@\t\r]"
_NUMBER = r"^[-+]?\d*\.?\d+(?:[eE][-+]?\d+)?$"


def guard_formulas(frame: pl.DataFrame) -> pl.DataFrame:
    guarded = [
        _guard(column.alias("")) if column.dtype == pl.String else column for column in frame
    ]
    names = _guard(pl.Series(frame.columns))
    return pl.DataFrame([column.alias(name) for column, name in zip(guarded, names, strict=True)])


def unguard_formulas(cells: pl.Expr) -> pl.Expr:
    return cells.str.replace(r"^'('*[=+\-@\t\r])", "$1")


def _guard(texts: pl.Series) -> pl.Series:
    risky = texts.str.contains(_FORMULA) & ~texts.str.contains(_NUMBER)
    return ("'" + texts).zip_with(risky.fill_null(False), texts) if risky.any() else texts
