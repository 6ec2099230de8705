"""The fast path that reads a long edge list straight from its bytes.

The first lines are read like any file, which settles the header and the columns. The rest must be
plain: no quotes, comments, padding or gaps. Otherwise the whole file is read the slow way.
"""

import codecs
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from seesaw.arrays import Array
from seesaw.data.io.files import File
from seesaw.data.io.numbering import NotPlainError, Numbered, number_lines, whole_lines
from seesaw.data.io.table import Table

_LONG_BYTES = 1 << 22
_HEAD_BYTES = 1 << 18
_NEEDS_CARE = r"^(?:$|[#%'\s])|[\s\x1a]$"


@dataclass(frozen=True)
class LongFile:
    file: File
    head: File

    @classmethod
    def of(cls, file: File) -> "LongFile | None":
        """Split off the file's head. Return None unless the file is a long table in UTF-8."""
        head = file.content[: file.content.find(b"\n", _HEAD_BYTES) + 1]
        if len(file.content) < _LONG_BYTES or b"\0" in head or re.match(rb"\W*[<{\[]|$", head[:99]):
            return None
        if file.encoding and file.text.encode() != file.content:
            return None
        return cls(file, replace(file, content=head, notes=[]))

    def ends(self, table: Table, source: str, target: str) -> Numbered:
        """Number the ends of every edge in the file. `table` is the parsed head."""
        names, separator = table.frame.columns, table.separator
        if not separator:
            raise NotPlainError
        columns = names.index(source), names.index(target)
        whole = number_lines(self._pieces(table), separator, len(names), columns)
        head = Numbered(whole.ids, whole.ends[: table.frame.height])
        if (
            whole.ids.str.contains(_NEEDS_CARE).any()
            or whole.ids.is_in([source, target]).any()  # a repeated header, or none after all
            or not head.side(0).equals(table.ids(source))
            or not head.side(1).equals(table.ids(target))
        ):
            raise NotPlainError
        return whole

    def numbers(self, table: Table, column: str) -> Array:
        """Return a numeric column of the whole file. Call `ends` first, which checks the lines."""
        try:
            frame = pl.read_csv(
                self.file.content[self._start(table) :].rstrip(),
                has_header=False,
                separator=table.separator,
                schema=dict.fromkeys(table.frame.columns, pl.String) | {column: pl.Float64},
                columns=[table.frame.columns.index(column)],
            )
        except pl.exceptions.PolarsError:
            raise NotPlainError from None
        return frame.to_series().to_numpy()

    def _start(self, table: Table) -> int:
        """Return the byte offset of the first edge, given that edges fill the rest of the head."""
        head = self.head.content
        feeds = np.flatnonzero(np.frombuffer(head, "B") == ord("\n"))
        if len(feeds) > table.frame.height:
            return int(feeds[-table.frame.height - 1]) + 1
        return len(codecs.BOM_UTF8) * head.startswith(codecs.BOM_UTF8)

    def _pieces(self, table: Table) -> Iterator[bytes]:
        banned = [b'"', b"\r", *[b"\t"] * (table.separator == " ")]
        for piece in whole_lines(self.file.content, self._start(table)):
            piece = piece.replace(b"\r\n", b"\n") if b"\r" in piece else piece
            if any(mark in piece for mark in banned) or _has_comment(piece) or not _is_utf8(piece):
                raise NotPlainError
            if not piece.endswith(b"\n") or piece.endswith(b"\n\n"):
                piece = piece.rstrip(b"\n") + b"\n"
            yield piece


def _is_utf8(text: bytes) -> bool:
    return text.isascii() or text.decode(errors="replace").encode() == text


def _has_comment(text: bytes) -> bool:
    # Looking for the one byte first is many times faster.
    return any(mark in text and b"\n" + mark in b"\n" + text for mark in (b"#", b"%"))
