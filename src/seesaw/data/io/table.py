"""The table that every source of edges or nodes is turned into."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from seesaw.data.columns import as_text, find_column, safe_name
from seesaw.data.io.messages import Noted
from seesaw.errors import SeesawError, counted
from seesaw.limits import require_columns_within, require_memory

INDEX = "(index)"  # a pandas index with no name, which is kept only if it holds the ids


@dataclass(frozen=True)
class RawTable(Noted):
    frame: pl.DataFrame
    is_text: bool = False  # then every cell is a string, and the first row may be a header
    place: Callable[[int], str] = lambda row: f"row {row + 1}"
    preamble: str = ""  # the comments above a text table
    separator: str = ""  # of a text table's cells
    has_types: bool = False  # as a data frame has, so that its text was meant as text
    folder: Path = field(default_factory=Path.cwd)  # what image paths are relative to
    listed_rows: int | None = None  # if only its first rows are the user's, how many those are

    def __post_init__(self) -> None:
        if (names := list(map(safe_name, self.frame.columns))) != self.frame.columns:
            object.__setattr__(self, "frame", self.frame.clone())
            self.frame.columns = names

    @property
    def first_row(self) -> list[str]:
        return [cell or "" for cell in self.frame.row(0)]

    @property
    def names(self) -> list[str]:
        """The names of the columns, if a text table's first row is its header."""
        return self.first_row if self.is_text else self.frame.columns

    def below_banner(self, is_header: Callable[[list[str]], object]) -> "RawTable":
        """Drop the first row if it only groups the columns and the second row is the header."""
        if not self.is_text or self.frame.height < 3 or all(self.first_row):
            return self
        rest = replace(self, frame=self.frame.slice(1), place=lambda row: self.place(row + 1))
        if is_header(self.first_row) or not is_header(rest.first_row):
            return self
        self.note("banner", "Skipped {place} of {file}, above the header.", place=self.place(0))
        return rest

    def with_header(self) -> "RawTable":
        """Return a text table with its first row as the names of its columns."""
        if not self.is_text:
            return self
        body, columns = self.frame.slice(1), {}
        rows = pl.int_range(body.height, eager=True)
        # Files that were joined end to end repeat their header.
        pairs = zip(body.columns[:3], self.frame.row(0), strict=False)
        again = body.select(pl.all_horizontal(pl.col(c).eq_missing(v) for c, v in pairs))[:, 0]
        if again.any() and body.filter(again).unique().rows() == [self.frame.row(0)]:
            headers = counted(int(again.sum()), "repeated header")
            self.note("repeated-header", "Skipped {headers} in {file}.", headers=headers)
            body, rows = body.filter(~again), rows.filter(~again)
        for column, cell in zip(body, self.first_row, strict=True):
            name = column.name + cell if cell in ("", ":IGNORE") else cell
            if name in columns:
                raise SeesawError(f"{self.name} has two columns named {name!r}. Rename one.")
            if cell or column.count():
                columns[name] = column
        frame = pl.DataFrame(columns)
        return replace(self, frame=frame, is_text=False, place=lambda i: self.place(rows[i] + 1))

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


def stem_of(name: str) -> str:
    return name.lstrip(".").partition(".")[0]


def frame_of(records: Iterable[Mapping[Any, Any]], name: str) -> pl.DataFrame:
    """Return a frame with a row for each record. Nested keys become columns `outer.inner`."""
    rows = [dict(_flat(record)) for record in records]
    names = dict.fromkeys(key for row in rows for key in row)
    require_columns_within(len(names), name)
    require_memory(16 * len(rows) * len(names), f"read {name}", "Give its records the same keys")
    return pl.DataFrame([series_of(key, [row.get(key) for row in rows]) for key in names])


def series_of(name: str, cells: Iterable[Any]) -> pl.Series:
    """Convert Python values to a column of lists, floats or text.

    Integers become text, so 2 and "2" are one id, and no long id is rounded.
    """
    cells = [cell.tolist() if hasattr(cell, "tolist") else cell for cell in cells]
    name, kinds = safe_name(name), set(map(type, cells)) - {type(None)}
    if kinds & {list, set} or (tuple in kinds and name not in ("id", "source", "target")):
        return pl.Series(name, [c if c is None else _items(c) for c in cells], pl.List(pl.String))
    if kinds == {float}:
        return pl.Series(name, cells, pl.Float64)
    return pl.Series(name, list(map(_text, cells)), pl.String)


def _items(cell: Any) -> Sequence[str | None]:
    cell = sorted(cell, key=str) if isinstance(cell, set) else cell
    return list(map(_text, cell if isinstance(cell, list | tuple) else [cell]))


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
