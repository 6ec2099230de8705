"""Numbering the ids of an edge list in order of first appearance."""

import io
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import BinaryIO, NamedTuple

import numpy as np
import polars as pl

from seesaw import mapped
from seesaw.arrays import Array, row_blocks
from seesaw.data.columns import rows_of
from seesaw.data.merging import MANY_EDGES
from seesaw.limits import MOST_LINE_CHARACTERS

_SEPARATOR = "\x1f"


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
        with suppress(NotPlainError):
            return number_lines(
                as_lines(sources[rows], targets[rows]) for rows in row_blocks(len(sources), 4)
            )
    interleaved = np.arange(2 * len(sources)).reshape(2, -1).T.ravel()
    ends = pl.concat([sources.alias("id"), targets.alias("id")]).gather(interleaved)
    ids = ends.unique(maintain_order=True)
    return Numbered(ids, rows_of(ends, ids).reshape(-1, 2))


def as_lines(sources: pl.Series, targets: pl.Series) -> bytes:
    """Return edges as the text that `number_lines` reads by default."""
    frame, text = pl.DataFrame({"source": sources, "target": targets}), io.BytesIO()
    frame.write_csv(text, include_header=False, separator=_SEPARATOR, quote_style="never")
    if text.getvalue().count(b"\n") != len(sources):  # an id holds a line break
        raise NotPlainError
    return text.getvalue()


def whole_lines(stream: BinaryIO, size: int) -> Iterator[bytes]:
    """Yield the text in pieces of whole lines, each of about `size` bytes."""
    while piece := stream.read(size):
        if len(rest := stream.readline(MOST_LINE_CHARACTERS)) == MOST_LINE_CHARACTERS:
            raise NotPlainError
        yield piece + rest


def number_lines(
    pieces: Iterable[bytes],
    separator: str = _SEPARATOR,
    width: int = 2,
    columns: tuple[int, int] = (0, 1),
    lines: float = 0,
) -> Numbered:
    """Number the ids in two `columns` of delimited text, which has about so many `lines`.

    Every line must have `width` cells and end in a line feed, or `NotPlainError` is raised.
    """
    from seesaw.kernels.numbering import Vocabulary, move_slots, number_cells

    sides, ends, filled = np.full(width, -1), mapped.zeros(2 * int(lines), np.int32), 0
    sides[list(columns)] = 0, 1
    slots, words, used = (np.zeros(2, np.uint64) for _ in range(3))
    # The next piece is read and checked while the kernel numbers this one.
    prepared = map(_prepared, pieces)
    with ThreadPoolExecutor(1) as reader:
        ahead = reader.submit(next, prepared, None)
        while piece := ahead.result():
            ahead, (words_at, count) = reader.submit(next, prepared, None), piece
            if 3 * (cells := int(used[0]) + count) > len(slots):
                slots, old = mapped.zeros(2 << (3 * cells // 2).bit_length(), np.uint64), slots
                move_slots(old, slots)
            words = _with_room(words, int(used[1]), count + len(words_at) // 8)
            ends, known = _with_room(ends, filled, count), Vocabulary(slots, words, used)
            if not number_cells(
                words_at, len(words_at), ord(separator), sides, known, ends[filled:]
            ):
                raise NotPlainError
            filled += count
    text = words[: used[1]].tobytes().translate(None, b"\0").decode()
    ids = pl.Series("id", [text]).str.split("\n")[0][:-1].alias("id")
    return Numbered(ids, ends[:filled].reshape(-1, 2))


def _prepared(piece: bytes) -> tuple[Array, int]:
    """Return the word that starts at each byte, and how many ends the lines have."""
    if b"\0" in piece or not piece.endswith(b"\n"):
        raise NotPlainError
    words_at = np.ndarray(len(piece), "<u8", piece + bytes(8), strides=(1,))
    return words_at, 2 * int(np.count_nonzero(np.frombuffer(piece, "B") == ord("\n")))


def _with_room(array: Array, filled: int, more: int) -> Array:
    if filled + more <= len(array):
        return array
    larger = mapped.zeros(2 * (filled + more), array.dtype)
    larger[:filled] = array[:filled]
    return larger
