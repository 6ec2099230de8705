"""Reading a long edge list in pieces, so that the file is never in memory.

The first rows are read like any file, which settles the header and the columns. If the rest is
plain, with no quotes, comments, padding or gaps, its ids are numbered straight from its bytes.
Otherwise the whole file is read the slow way or, if it is too large for that, each piece is.
"""

import codecs
import gzip
import io
import math
import re
import zlib
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import polars as pl

from seesaw import mapped
from seesaw.arrays import Array
from seesaw.data.io.delimited import parse_rows
from seesaw.data.io.files import MEMORY_PER_BYTE, File, files_in
from seesaw.data.io.formats.source import Source
from seesaw.data.io.numbering import NotPlainError, Numbered, as_lines, number_lines, whole_lines
from seesaw.data.io.numbers import as_numbers
from seesaw.data.io.parquet import MEMORY_PER_CELL
from seesaw.data.io.table import RawTable
from seesaw.limits import memory_left, most_unpacked

_LONG_BYTES = 1 << 22
_HEAD_BYTES, _HEAD_ROWS = 1 << 18, 10_000
_ROWS_AT_ONCE = 1 << 18
_PIECE_BYTES = 1 << 20  # which fit in the processor's cache
_NEEDS_CARE = r"^(?:$|[#%'\s])|[\s\x1a]$"
_UNREADABLE = OSError, EOFError, zlib.error, pl.exceptions.PolarsError, pl.exceptions.PanicException


@dataclass(frozen=True)
class LongFile:
    """A file whose `head` stands for it until its columns are known.

    Each method raises `NotPlainError` if the file has to be read in another way.
    """

    head: File | Source

    def frames(self, table: RawTable) -> Iterator[pl.DataFrame]:
        """Yield all the rows, a piece at a time. `table` is the parsed head."""
        return (self.parsed(piece, table) for piece in self.pieces(table))

    def pieces(self, table: RawTable) -> Iterator[bytes]:
        """Yield all the rows as bytes, which any machine can parse."""
        raise NotImplementedError

    def parsed(self, piece: bytes, table: RawTable) -> pl.DataFrame:
        raise NotImplementedError

    def rows(self, table: RawTable) -> float:
        """Estimate the number of rows."""
        raise NotImplementedError

    def ends(self, table: RawTable, source: str, target: str) -> Numbered:
        """Number the ends of every edge in the file."""
        whole = self._numbered(table, source, target)
        head = Numbered(whole.ids, whole.ends[: table.frame.height])
        if (
            # A repeated header, or none after all.
            (table.separator and whole.ids.is_in([source, target]).any())
            or not head.side(0).equals(table.ids(source))
            or not head.side(1).equals(table.ids(target))
        ):
            raise NotPlainError
        return whole

    def _numbered(self, table: RawTable, source: str, target: str) -> Numbered:
        pieces = (piece_of(table, frame) for frame in self.frames(table))
        return number_lines(as_lines(piece.ids(source), piece.ids(target)) for piece in pieces)

    def numbers(self, table: RawTable, column: str) -> Array:
        """Return a numeric column of the whole file. Call `ends` first, which checks the rows."""
        return mapped.joined(
            [as_numbers(frame[column], None).to_numpy() for frame in self.frames(table)]
        )


@dataclass(frozen=True)
class _LongParquet(LongFile):
    scan: pl.LazyFrame

    def frames(self, table: RawTable) -> Iterator[pl.DataFrame]:
        try:
            for first in range(0, self.scan.select(pl.len()).collect().item(), _ROWS_AT_ONCE):
                yield self.scan.slice(first, _ROWS_AT_ONCE).collect()
        except _UNREADABLE:
            raise NotPlainError from None

    def pieces(self, table: RawTable) -> Iterator[bytes]:
        return (frame.write_ipc(None).getvalue() for frame in self.frames(table))

    def parsed(self, piece: bytes, table: RawTable) -> pl.DataFrame:
        return pl.read_ipc(piece)

    def rows(self, table: RawTable) -> float:
        return float(self.scan.select(pl.len()).collect().item())


@dataclass(frozen=True)
class _LongText(LongFile):
    head: File
    opened: Callable[[], Any]  # the unpacked bytes, as a stream
    size: int  # of the file
    most_bytes: float
    piece_bytes: int

    def parsed(self, piece: bytes, table: RawTable) -> pl.DataFrame:
        frame = parse_rows(replace(self.head, content=piece).text, table.separator)
        if frame is None or frame.width != table.frame.width:
            raise NotPlainError
        frame.columns = table.frame.columns
        return frame

    def rows(self, table: RawTable) -> float:
        head = self.head.content
        packed = len(head) if self.most_bytes == math.inf else len(zlib.compress(head))
        return self.size * table.frame.height / packed

    def _start(self, table: RawTable) -> int:
        """Return the byte offset of the first edge, given that edges fill the rest of the head."""
        head = self.head.content
        # Empty rows and comments among the edges are no rows of the table.
        rows = [row.start() for row in re.finditer(rb"(?m)^(?![#%] )[\s,;|]*?[^\s,;|]", head)]
        if not table.separator or len(rows) < table.frame.height:
            raise NotPlainError
        return rows[-table.frame.height] or len(codecs.BOM_UTF8) * head.startswith(codecs.BOM_UTF8)

    def pieces(self, table: RawTable) -> Iterator[bytes]:
        try:
            with self.opened() as stream:
                stream.seek(self._start(table))
                for piece in whole_lines(stream, self.piece_bytes):
                    if stream.tell() > self.most_bytes:
                        raise NotPlainError
                    yield piece.replace(b"\r\n", b"\n") if b"\r" in piece else piece
        except _UNREADABLE:
            raise NotPlainError from None


@dataclass(frozen=True)
class _PlainText(_LongText):
    def _numbered(self, table: RawTable, source: str, target: str) -> Numbered:
        names = table.frame.columns
        columns = names.index(source), names.index(target)
        room = min(1.1 * self.rows(table), self.most_bytes / 4)
        whole = number_lines(self._plain_pieces(table), table.separator, len(names), columns, room)
        if whole.ids.str.contains(_NEEDS_CARE).any():
            raise NotPlainError
        return whole

    def _plain_pieces(self, table: RawTable) -> Iterator[bytes]:
        banned = [b'"', b"\r", *[b"\t"] * (table.separator == " ")]
        for piece in self.pieces(table):
            if (
                any(mark in piece for mark in banned)
                or _has_comment(piece)
                or not self._is_utf8(piece)
            ):
                raise NotPlainError
            if not piece.endswith(b"\n") or piece.endswith(b"\n\n"):
                piece = piece.rstrip(b"\n") + b"\n"
            yield piece

    def _is_utf8(self, text: bytes) -> bool:
        return (
            text.isascii() or text.decode(self.head.encoding or "utf-8", "replace").encode() == text
        )


def piece_of(head: RawTable, frame: pl.DataFrame) -> RawTable:
    """Return some later rows as a table. Only the head knows the lines that its rows are on."""
    return replace(head, frame=frame, place=lambda row: "a later line")


def long_forms(given: Path | File, encoding: str | None) -> list[LongFile]:
    """Return the ways in which a file may be read in pieces, the fastest first."""
    with suppress(*_UNREADABLE):
        if isinstance(given, File):
            opened = partial(io.BytesIO, given.content)
            return _text_forms(given, opened, len(given.content), math.inf, fits=True)
        with given.open("rb") as file:
            start, size = file.read(4), given.stat().st_size
        if start == b"PAR1" and most_unpacked(size) < memory_left():
            return []
        if start == b"PAR1":
            long = _parquet(given)
            cells = len(long.scan.collect_schema()) * long.scan.select(pl.len()).collect().item()
            return [long] * (MEMORY_PER_CELL * cells > memory_left())
        file_of = File(given.name, given, b"", encoding)
        if start.startswith(b"\x1f\x8b"):  # of which the unpacked size is not known
            fits = 10 * MEMORY_PER_BYTE * size < memory_left()
            return _text_forms(
                file_of, partial(gzip.open, given), size, most_unpacked(size), fits=fits
            )
        fits = MEMORY_PER_BYTE * size < memory_left()
        return _text_forms(file_of, partial(given.open, "rb"), size, math.inf, fits=fits)
    return []


def in_pieces(path: Path, encoding: str | None) -> LongFile | None:
    """Return a long file in a form whose pieces any machine can parse, even if it would fit."""
    if not path.is_file() or path.suffix.lower() == ".zip":
        return None
    with suppress(*_UNREADABLE), path.open("rb") as file:
        if file.read(4) == b"PAR1":
            return _parquet(path)
    return next(iter(long_forms(path, encoding)), None)


def in_parts(path: Path) -> LongFile | None:
    """Return a folder of Parquet parts as one long file."""
    parts = files_in(path, "part[-.]*.parquet")
    with suppress(*_UNREADABLE):
        return _parquet(path, parts) if parts else None
    return None


def in_memory(table: RawTable) -> LongFile:
    return _LongParquet(Source(table), table.frame.lazy())


def _parquet(path: Path, parts: list[Path] | None = None) -> _LongParquet:
    scan = pl.scan_parquet(parts or path, glob=False, hive_partitioning=False)
    head = RawTable(path.name, scan.head(_HEAD_ROWS).collect(), has_types=True)
    return _LongParquet(Source(head), scan)


def _text_forms(
    file: File, opened: Callable[[], Any], size: int, most: float, *, fits: bool
) -> list[LongFile]:
    with opened() as stream:
        start = stream.read(max(_LONG_BYTES, 2 * _HEAD_BYTES))
    head = start[: start.find(b"\n", _HEAD_BYTES) + 1]
    if len(start) < _LONG_BYTES or b"\0" in head or re.match(rb"\W*[<{\[]|$", head[:99]):
        return []
    kinds = [_PlainText] if fits else [_PlainText, _LongText]
    return [
        kind(replace(file, content=head, notes=[]), opened, size, most, _PIECE_BYTES)
        for kind in kinds
    ]


def _has_comment(text: bytes) -> bool:
    # Looking for the one byte first is many times faster.
    return any(mark in text and b"\n" + mark in b"\n" + text for mark in (b"#", b"%"))
