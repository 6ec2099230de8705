"""The table that every source of edges or nodes is turned into."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from seesaw.data.columns import as_text, find_column
from seesaw.errors import SeesawError, counted
from seesaw.limits import require_columns_within, require_memory
from seesaw.notes import Note

INDEX = "(index)"  # a pandas index with no name, which is kept only if it holds the ids
_SURELY_THOUSANDS = r"^[-+]?\d{1,3},\d{3}(?:\.\d+|(?:,\d{3})+(?:\.\d+)?)$"


@dataclass(frozen=True)
class Table:
    name: str
    frame: pl.DataFrame
    is_text: bool = False  # then every cell is a string, and the first row may be a header
    decimal_comma: bool = False  # whether a comma inside a number may be its decimal sign
    notes: list[Note] = field(default_factory=list)
    place: Callable[[int], str] = lambda row: f"row {row + 1}"
    preamble: str = ""  # the comments above a text table
    separator: str = ""  # of a text table's cells
    folder: Path = field(default_factory=Path.cwd)  # what image paths are relative to

    @property
    def stem(self) -> str:
        return self.name.lstrip(".").partition(".")[0]

    @property
    def first_row(self) -> list[str]:
        return [cell or "" for cell in self.frame.row(0)]

    def below_banner(self, is_header: Callable[[list[str]], object]) -> "Table":
        """Drop the first row if it only groups the columns and the second row is the header."""
        if not self.is_text or self.frame.height < 3 or all(self.first_row):
            return self
        note = Note(
            "banner",
            "Skipped {place} of {file}, which stands above the header.",
            place=self.place(0),
            file=self.name,
        )
        rest = replace(self, frame=self.frame.slice(1), place=lambda row: self.place(row + 1))
        if is_header(self.first_row) or not is_header(rest.first_row):
            return self
        return replace(rest, notes=[*self.notes, note])

    def with_header(self) -> "Table":
        """Return the table with its first row taken as the names of its columns."""
        body = self.frame.slice(1)
        names: dict[str, str] = {}
        for column, name in zip(body.columns, self.first_row, strict=True):
            if (name or column) in names:
                raise SeesawError(f"{self.name} has two columns named {name!r}. Rename one.")
            if name or body[column].count():
                names[name or column] = column
        # Files that were joined end to end repeat their header.
        pairs = zip(body.columns[:3], self.frame.row(0), strict=False)
        again = body.select(
            pl.all_horizontal(pl.col(c).eq_missing(cell) for c, cell in pairs)
        ).to_series()
        rows, notes = (~again).arg_true(), self.notes
        if again.any() and body.filter(again).unique().rows() == [self.frame.row(0)]:
            headers = counted(int(again.sum()), "repeated header")
            note = Note(
                "repeated-header", "Skipped {headers} in {file}.", headers=headers, file=self.name
            )
            body, notes = body[rows], [*notes, note]
        else:
            rows = pl.int_range(body.height, eager=True)
        frame = pl.DataFrame([body[old].alias(new) for new, old in names.items()])
        return replace(self, frame=frame, notes=notes, place=lambda row: self.place(rows[row] + 1))

    def column(self, name: str) -> pl.Series:
        return find_column(self.frame, name, f" in {self.name}")

    def ids(self, name: str) -> pl.Series:
        """Return a column of node ids as text. An empty id is an error."""
        ids = as_text(self.column(name))
        if ids.has_nulls():
            raise SeesawError(
                f"The id in column {name!r} is empty on {self.place(ids.is_null().arg_true()[0])} "
                f"of {self.name}. Fill it in, or remove that row."
            )
        return ids

    def numbers(self, name: str) -> pl.Series:
        """Return a column as floats, with null for each cell that is not a number."""
        column = self.column(name)
        if not (column.dtype.is_numeric() or column.dtype.is_nested()):
            column = column.cast(pl.String)
        if column.dtype == pl.String and self.decimal_comma and _has_decimal_commas(column):
            grouped = column.str.contains(r"^[-+]?[1-9]\d{0,2}(?:[.\s]\d{3})+(?:,\d+)?$")
            column = column.str.replace_all(r"[.\s]", "").zip_with(grouped, column)
            column = column.str.replace(",", ".", literal=True)
        elif column.dtype == pl.String and column.str.contains(_SURELY_THOUSANDS).any():
            grouped = column.str.contains(r"^[-+]?[1-9]\d{0,2}(?:,\d{3})+(?:\.\d+)?$")
            column = column.str.replace_all(",", "").zip_with(grouped, column)
        return column.cast(pl.Float64, strict=False)


def _has_decimal_commas(column: pl.Series) -> bool:
    # 1,234 alone could be a thousand and more; 1,5 or 0,234 could not.
    return bool(
        column.str.contains(r"^[-+]?(?:[\d.\s]+,(?:\d{1,2}|\d{4,})|0,\d+)(?:[eE].*)?$").any()
    )


def frame_of(records: Iterable[Mapping[Any, Any]], name: str) -> pl.DataFrame:
    """Return a frame with a row for each record. Nested keys become columns `outer.inner`."""
    rows = [dict(_flat(record)) for record in records]
    names = dict.fromkeys(key for row in rows for key in row)
    require_columns_within(len(names), name)
    require_memory(16 * len(rows) * len(names), f"read {name}", "Give its records the same keys")
    return pl.DataFrame([series_of(key, [row.get(key) for row in rows]) for key in names])


def series_of(name: str, cells: Sequence[Any]) -> pl.Series:
    """Convert Python values to a column of lists, floats or text.

    Integers become text, so 2 and "2" are one id, and no long id is rounded.
    """
    cells = [cell.tolist() if hasattr(cell, "tolist") else cell for cell in cells]
    kinds = set(map(type, cells)) - {type(None)}
    if kinds & {list, set} or (tuple in kinds and name not in ("id", "source", "target")):
        lists = [c if c is None or isinstance(c, list | set | tuple) else [c] for c in cells]
        items = [
            None
            if c is None
            else [_text(item) for item in (sorted(c, key=str) if isinstance(c, set) else c)]
            for c in lists
        ]
        return pl.Series(name, items, pl.List(pl.String))
    if kinds == {float}:
        return pl.Series(name, cells, pl.Float64)
    return pl.Series(name, list(map(_text, cells)), pl.String)


def _text(cell: Any) -> str | None:
    if isinstance(cell, float):
        return None if np.isnan(cell) else repr(cell).removesuffix(".0")
    if isinstance(cell, bool):
        return str(cell).lower()
    return None if cell is None else str(cell).encode(errors="backslashreplace").decode()


def _flat(record: Mapping[Any, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in record.items():
        if isinstance(value, dict):
            yield from _flat(value, f"{prefix}{key}.")
        else:
            yield f"{prefix}{key}", value
