"""Numbering the ids of an edge list in order of first appearance."""

import io
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import NamedTuple

import numpy as np
import polars as pl

from seesaw.arrays import Array
from seesaw.data.columns import rows_of

MANY_EDGES = 500_000  # from here on the kernel wins back the time that it takes to load
_CHUNK = 1 << 20


class NotPlainError(Exception):
    """The text is too irregular for the fast path."""


class Numbered(NamedTuple):
    ids: pl.Series
    ends: Array  # edges x 2

    def side(self, index: int) -> pl.Series:
        return self.ids.gather(self.ends[:, index])

    def sides(self) -> Array | None:
        """Return 0 for each source and 1 for each target, or None if some id is both."""
        sides = np.full(len(self.ids), -1, np.int8)
        for sources, targets in (self.ends[:100_000].T, self.ends.T):  # the first few may settle it
            sides[sources] = 0
            sides[targets] = 1
            if sides[sources].any():
                return None
        return sides

    def side_ids(self) -> list[pl.Series]:
        sides = self.sides()
        return [] if sides is None else [self.ids.filter(sides == side) for side in (0, 1)]


def number_ends(sources: pl.Series, targets: pl.Series) -> Numbered:
    if len(sources) >= MANY_EDGES:
        frame, text = pl.DataFrame({"source": sources, "target": targets}), io.BytesIO()
        frame.write_csv(text, include_header=False, separator="\x1f", quote_style="never")
        with suppress(NotPlainError):
            numbered = number_lines(whole_lines(text.getvalue()), "\x1f", 2, (0, 1))
            if len(numbered.ends) == len(sources):  # or else ids hold line breaks
                return numbered
    interleaved = np.arange(2 * len(sources)).reshape(2, -1).T.ravel()
    ends = pl.concat([sources.alias("id"), targets.alias("id")]).gather(interleaved)
    ids = ends.unique(maintain_order=True)
    return Numbered(ids, rows_of(ends, ids).reshape(-1, 2))


def whole_lines(text: bytes, start: int = 0) -> Iterator[bytes]:
    """Yield the text in pieces of whole lines that fit in the processor's cache."""
    while start < len(text):
        end = text.find(b"\n", start + _CHUNK) + 1 or len(text)
        yield text[start:end]
        start = end


def number_lines(
    pieces: Iterable[bytes], separator: str, width: int, columns: tuple[int, int]
) -> Numbered:
    """Number the ids in two `columns` of delimited text.

    Every line must have `width` cells and end in a line feed, or `NotPlainError` is raised.
    """
    from seesaw.kernels.numbering import Vocabulary, move_slots, number_cells

    sides, ends = np.full(width, -1), []
    sides[list(columns)] = 0, 1
    slots, words, used = (np.zeros(2, np.uint64) for _ in range(3))
    for piece in pieces:
        if b"\0" in piece or not piece.endswith(b"\n"):
            raise NotPlainError
        ends.append(np.empty(2 * np.count_nonzero(np.frombuffer(piece, "B") == 10), np.int32))
        cells, stored = int(used[0]) + len(ends[-1]), int(used[1]) + len(ends[-1]) + len(piece) // 8
        if 3 * cells > len(slots):
            slots, old = np.zeros(2 << (3 * cells // 2).bit_length(), np.uint64), slots
            move_slots(old, slots)
        if stored > len(words):
            words = np.concatenate([words, np.zeros(stored, np.uint64)])
        words_at = np.ndarray(len(piece), "<u8", piece + bytes(8), strides=(1,))
        known = Vocabulary(slots, words, used)
        if not number_cells(words_at, len(piece), ord(separator), sides, known, ends[-1]):
            raise NotPlainError
    lines = words[: used[1]].tobytes().translate(None, b"\0").decode()
    ids = pl.Series("id", [lines]).str.split("\n")[0][:-1].alias("id")
    return Numbered(ids, np.concatenate(ends).reshape(-1, 2))
