"""A file or a data frame as a table."""

import codecs
import gzip
import io
import os
import zlib
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import polars as pl

from seesaw.errors import SeesawError, unknown
from seesaw.graph import as_text
from seesaw.io.delimited import parse_rows

_OTHER_FORMATS = {
    ".xlsx",
    ".xls",
    ".ods",
    ".graphml",
    ".gexf",
    ".gml",
    ".mtx",
    ".adjlist",
    ".json",
    ".jsonl",
    ".xml",
    ".zip",
}


@dataclass(frozen=True)
class Table:
    name: str
    frame: pl.DataFrame
    is_text: bool = False  # then every cell is a string, and the first row may be a header
    decimal_comma: bool = False  # whether a comma inside a number may be its decimal sign
    notes: list[str] = field(default_factory=list)
    place: Callable[[int], str] = lambda row: f"row {row + 1}"

    @property
    def first_row(self) -> list[str]:
        return [cell or "" for cell in self.frame.row(0)]

    def with_header(self) -> "Table":
        """The table with its first row taken as the names of its columns."""
        body = self.frame.slice(1)
        names: dict[str, str] = {}
        for column, name in zip(body.columns, self.first_row, strict=True):
            if name in names.values():
                raise SeesawError(f"{self.name} has two columns named {name!r}. Rename one.")
            if name or body[column].count():
                names[column] = name or column
        frame = body.select(pl.col(old).alias(new) for old, new in names.items())
        return replace(self, frame=frame, place=lambda row: self.place(row + 1))

    def column(self, name: str) -> pl.Series:
        if name not in self.frame.columns:
            raise unknown("column", name, self.frame.columns, f" in {self.name}")
        return self.frame[name]

    def ids(self, name: str) -> pl.Series:
        """A column of node ids, as text."""
        ids = as_text(self.column(name))
        if ids.has_nulls():
            raise SeesawError(
                f"The id in column {name!r} is empty on {self.place(ids.is_null().arg_true()[0])} "
                f"of {self.name}. Fill it in, or remove that row."
            )
        return ids

    def numbers(self, name: str) -> pl.Series:
        """A column as floats, with null for whatever is not a number."""
        column = self.column(name)
        if not (column.dtype.is_numeric() or column.dtype.is_nested()):
            column = column.cast(pl.String)
        if column.dtype == pl.String and self.decimal_comma and _has_decimal_commas(column):
            grouped = column.str.contains(r"^[-+]?[1-9]\d{0,2}(?:[.\s]\d{3})+(?:,\d+)?$")
            column = column.str.replace_all(r"[.\s]", "").zip_with(grouped, column)
            column = column.str.replace(",", ".", literal=True)
        return column.cast(pl.Float64, strict=False)


def _has_decimal_commas(column: pl.Series) -> bool:
    # 1,234 alone could be a thousand and more; 1,5 or 0,234 could not.
    return bool(
        column.str.contains(r"^[-+]?(?:[\d.\s]+,(?:\d{1,2}|\d{4,})|0,\d+)(?:[eE].*)?$").any()
    )


def open_table(source: Any, role: str) -> Table:
    """Read a path, or take a Polars or pandas frame. `role` names it in messages."""
    if isinstance(source, pl.DataFrame):
        return Table(role, source)
    if type(source).__module__.startswith("pandas") and hasattr(source, "columns"):
        return Table(role, _from_pandas(source))
    if not isinstance(source, str | os.PathLike):
        raise SeesawError(
            f"Cannot read {role} from a {type(source).__name__}. Give a path or a data frame."
        )
    path = Path(source).expanduser()
    content = read_bytes(path)
    if content.startswith(b"PAR1"):
        try:
            return Table(path.name, pl.read_parquet(io.BytesIO(content)))
        except (pl.exceptions.PolarsError, OSError) as error:
            raise SeesawError(
                f"{path} is a damaged Parquet file ({error}). Export it again."
            ) from None
    text, notes = _decode(content, path.name)
    if "\0" in text or _OTHER_FORMATS & {suffix.lower() for suffix in path.suffixes}:
        raise SeesawError(f"{path} is not a table that Seesaw reads. Save it as CSV or Parquet.")
    rows = parse_rows(text, path.name)
    return Table(
        path.name,
        rows.frame,
        is_text=True,
        decimal_comma=rows.separator != ",",
        notes=notes + rows.notes,
        place=lambda row: f"line {rows.line_of(row)}",
    )


def read_bytes(path: Path) -> bytes:
    """The file's content, unzipped if it is gzip."""
    try:
        content = path.read_bytes()
    except FileNotFoundError:
        raise SeesawError(f"There is no file {path}. Check the path and its spelling.") from None
    except OSError as error:
        raise SeesawError(
            f"Cannot read {path}: {error.strerror}. Name a file that you can read."
        ) from None
    try:
        return gzip.decompress(content) if content.startswith(b"\x1f\x8b") else content
    except (OSError, EOFError, zlib.error):
        raise SeesawError(f"{path} is a damaged or unfinished gzip file. Copy it again.") from None


def _decode(content: bytes, name: str) -> tuple[str, list[str]]:
    wide = content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    try:
        return content.decode("utf-16" if wide else "utf-8-sig"), []
    except UnicodeDecodeError:
        note = f"{name} is not UTF-8, so it was read as Windows-1252."
        return content.decode("cp1252", errors="backslashreplace"), [note]


def _from_pandas(frame: Any) -> pl.DataFrame:
    """Column by column, which needs no pyarrow and lets 2 and "2" share a column."""
    if frame.index.name is not None or frame.index.dtype.kind not in "iu":
        frame = frame.reset_index(drop=frame.index.name in frame.columns)
    columns = []
    for name, values in frame.items():
        if values.dtype.kind in "iufb" and not (values.hasnans and values.dtype.kind != "f"):
            columns.append(pl.Series(str(name), values.to_numpy()))
        else:
            cells = zip(values, values.isna(), strict=True)
            texts = [None if missing else str(cell) for cell, missing in cells]
            columns.append(pl.Series(str(name), texts, pl.String))
    return pl.DataFrame(columns)
