"""Parsing numbers with either decimal mark, and with marks between their thousands."""

import polars as pl

from seesaw.data.io.table import RawTable

# 1,234 alone could be a thousand and more, or one and a bit. These can be only one of the two.
_DECIMAL_COMMA = r"^[-+]?(?:[\d.\s]+,(?:\d{1,2}|\d{4,})|0,\d+)(?:[eE].*)?$"
_THOUSANDS_COMMA = r"^[-+]?\d{1,3},\d{3}(?:\.\d+|(?:,\d{3})+(?:\.\d+)?)$"
_MONEY = r"^([-+]?)\p{Sc}\s*|\s*\p{Sc}$"
_DECIMAL_POINT = r"^[-+]?0\.|\.(?:\d{0,2}$|\d{4})"
CODE = r"^0\d+$"  # 00501 is a postcode, not a quantity
_FIRST_ROWS = 200
_GROUPED = {
    ",": r"^[-+]?[1-9]\d{0,2}(?:[.\s]\d{3})+(?:,\d+)?$",
    ".": r"^[-+]?[1-9]\d{0,2}(?:,\d{3})+(?:\.\d+)?$",
}


def decimal_mark(column: pl.Series, table: RawTable) -> str | None:
    """Return the decimal mark that a column of text shows, or None if it leaves that open."""
    if column.dtype != pl.String:
        return None
    if not column.str.contains(",", literal=True).any():
        return "." if column.str.contains(".", literal=True).any() else None
    column = _without_currency(column)
    # Between commas or in a frame, "1,2" may as well be a list, but "12,50" throughout is money.
    marked = column.filter(column.str.contains(",", literal=True))
    is_money = marked.str.contains(r"^[-+]?\d[\d.\s]*,\d\d$").all() and (
        marked.str.contains(r",0|[.\s]").any() or len(marked) == column.count()
    )
    if is_money or (table.separator not in ("", ",") and column.str.contains(_DECIMAL_COMMA).any()):
        return ","
    return "." if column.str.contains(_THOUSANDS_COMMA).any() else None


def known_mark(column: pl.Series, usual: str) -> str:
    """Return the mark of a column of numbers: the usual one, unless it shows decimal commas."""
    is_marked = column.dtype == pl.String and column.str.contains(",", literal=True).any()
    return (
        "," if is_marked and _without_currency(column).str.contains(_DECIMAL_COMMA).any() else usual
    )


def _without_currency(column: pl.Series) -> pl.Series:
    """Take the sign of a currency off amounts of money, unless they are in several."""
    if column.str.extract(r"(\p{Sc})").drop_nulls().n_unique() != 1:
        return column
    return column.str.replace(r"^\((.*)\)$", "-$1").str.replace(_MONEY, "$1")


def plain_numbers(frame: pl.DataFrame) -> dict[str, str | None]:
    """Return the decimal mark of each column of text that beyond doubt holds plain numbers.

    There may be thousands of such columns, so they are all looked at together.
    """
    cells = pl.col(pl.String)
    numbers = frame.select(cells.cast(pl.Float64, strict=False).count())
    frame = pl.DataFrame([c for c in frame.select(cells) if 0 < c.count() == numbers[c.name][0]])
    if not frame.width:
        return {}
    # A point shows itself to be decimal unless three digits follow it. Most do in the first rows.
    shown = frame.head(_FIRST_ROWS).select(cells.str.contains(_DECIMAL_POINT).any()).row(0)
    doubts = (
        pl.col(name).str.contains(CODE if is_shown else rf"{CODE}|\.").any()
        for name, is_shown in zip(frame.columns, shown, strict=True)
    )
    found = zip(frame.columns, shown, frame.select(doubts).row(0), strict=True)
    return {name: "." if is_shown else None for name, is_shown, doubt in found if not doubt}


def as_numbers(column: pl.Series, decimal: str | None) -> pl.Series:
    """Return a column as floats, with null for each cell that is not a number."""
    if column.dtype.is_numeric():
        return column.cast(pl.Float64)
    plain = (column := column.cast(pl.String)).cast(pl.Float64, strict=False)
    if decimal != "," and plain.count() == column.count():
        return plain
    column = _without_currency(column.str.strip_chars())
    has_commas = decimal and column.str.contains(",", literal=True).any()
    if decimal and (has_commas or decimal == ","):
        grouped = column.str.contains(_GROUPED[decimal])
        # With no comma, a point that cannot part thousands shows that the marks have changed.
        if has_commas or grouped.equals(column.str.contains(r"[.\s]")):
            column = column.str.replace_all(rf"[^\d{decimal}+-]", "").zip_with(grouped, column)
            column = column.str.replace(decimal, ".", literal=True)
    return column.cast(pl.Float64, strict=False)


def warn_of_thousands(column: pl.Series, table: RawTable) -> None:
    """Warn if every point in a column was taken as decimal, and could well part thousands."""
    if not table.separator or column.dtype != pl.String:
        return
    dotted = column.filter(column.str.contains(".", literal=True))
    if len(dotted) and dotted.str.contains(r"^[-+]?[1-9]\d{0,2}\.\d{3}$").all():
        # A program that writes 1.200 for 1.2 would not write a bare 950.
        is_uneven = len(dotted) < column.count() and dotted.str.ends_with("0").any()
        if is_uneven or table.separator == ";":
            cell = dotted[0]
            template = (
                "{cell} in column {column!r} of {file} could be {small} or {large}, and was read "
                "as {small}. If the points part thousands, take them out."
            )
            readings = {"small": float(cell), "large": int(cell.replace(".", ""))}
            table.warn("thousands", template, column=column.name, cell=cell, **readings)
