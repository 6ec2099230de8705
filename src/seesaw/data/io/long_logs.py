"""Reading a sample of a log that is too long for memory, and later all of it in chunks."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from seesaw.arrays import Array
from seesaw.data.graph import Graph
from seesaw.data.io.bulk import LongFile, in_parts, in_pieces
from seesaw.data.io.formats.source import Source
from seesaw.data.io.numbering import NotPlainError
from seesaw.data.io.options import ReadOptions
from seesaw.data.io.parquet import MEMORY_PER_CELL
from seesaw.data.io.table import RawTable
from seesaw.data.io.typed.edge_lists import opened
from seesaw.data.io.typed.reader import read_any
from seesaw.data.long_log import BYTES_OF_A_ROW, Chunk, LongLog, rows_within
from seesaw.data.reading import Reading
from seesaw.errors import SeesawError
from seesaw.limits import memory_left
from seesaw.notes import Note

_SAMPLE, _CHUNK = (0.14, 1_000_000), (0.06, 300_000)  # shares of the memory, and the most rows
_MOST_ROWS_IN_A_BYTE = 2  # of a packed file


def read_long_log(given: Any, options: ReadOptions, like: Reading) -> Graph | None:
    """Return a sample of the log if it is a file whose rows will not fit, and otherwise None."""
    is_labelled = options.edge_label or like.edge_label
    if not (is_labelled or options.edge_time) or options.drop_unlisted or like.drop_unlisted:
        return None
    if (file := _too_long(given, options, is_learned=bool(is_labelled))) is None:
        return None
    return _read_sample(file, options, *file.sample(rows_within(*_SAMPLE)), like)


def is_too_long(given: Any, encoding: str | None) -> bool:
    return _too_long(given, ReadOptions(encoding=encoding), is_learned=True) is not None


def sample_of_table(given: Any, encoding: str | None) -> RawTable | None:
    """Return some rows from all over a file, if it is too long to learn from."""
    if (file := _too_long(given, ReadOptions(encoding=encoding), is_learned=True)) is None:
        return None
    table = file.source(*file.sample(rows_within(*_CHUNK))[:2]).edges
    return table.with_header()


@dataclass(frozen=True)
class _LogFile:
    file: LongFile
    head: RawTable
    chunk: int = field(default_factory=lambda: rows_within(*_CHUNK))  # rows, at about the most

    def frames(self) -> Iterator[pl.DataFrame]:
        """Yield all rows in order, in frames of about a chunk's length."""
        waiting, size = list[pl.DataFrame](), self.chunk
        with self._explained():
            for frame in self.file.frames(self.head):
                for piece in frame.iter_slices(size // 2):
                    waiting.append(piece)
                    if sum(map(len, waiting)) > 0.6 * size:
                        yield pl.concat(waiting, rechunk=True)
                        waiting = []
        if waiting:
            yield pl.concat(waiting, rechunk=True)

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except NotPlainError:
            raise self.head.error(
                "{file} is too long for `memory`, and cannot be read in pieces, as a row is "
                "damaged or runs over several lines. Save it as Parquet, or allow more memory."
            ) from None

    def sample(self, size: int) -> tuple[pl.DataFrame, Array, int]:
        """Return about so many rows, their numbers, and the count of all."""
        share = size / self.file.rows(self.head)
        rng, frames, rows, count = np.random.default_rng(0x5EE5A), [], [], 0
        for frame in self.frames():
            drawn = np.flatnonzero(rng.random(len(frame)) < share)
            # Gathered text would keep the whole frame's bytes alive.
            frames.append(pl.read_ipc(frame[drawn].write_ipc(None).getvalue()))
            rows.append(count + drawn)
            count += len(frame)
        return pl.concat(frames, rechunk=True), np.concatenate(rows), count

    def source(self, frame: pl.DataFrame, rows: Array | range) -> Source:
        def place(row: int) -> str:
            return f"row {rows[row] + 1}"

        return Source(replace(self.head, frame=frame, place=place, notes=[*self.head.notes]))

    def chunks(self, options: ReadOptions) -> Iterator[Chunk]:
        rows = range(0)
        for frame in self.frames():
            rows = range(rows.stop, rows.stop + len(frame))
            yield Chunk(rows, partial(read_any, self.source(frame, rows), options))


def _too_long(given: Any, options: ReadOptions, *, is_learned: bool) -> _LogFile | None:
    """Return the file if there is no room to read its rows, or to learn from them."""
    if not isinstance(given, str | Path):
        return None
    # If anything is wrong with the file, the ordinary reader will say what.
    with suppress(OSError, ValueError, SeesawError, NotPlainError):
        path = Path(given).expanduser().absolute()
        size = sum(part.stat().st_size for part in (path, *path.glob("part*")))
        if size * _MOST_ROWS_IN_A_BYTE * BYTES_OF_A_ROW < memory_left():
            return None
        if not (file := in_parts(path) or in_pieces(path, options.encoding)):
            return None
        source = opened(file.head, None, options)
        rows, width = file.rows(source.edges), source.edges.frame.width
        needed = rows * max(MEMORY_PER_CELL * width, BYTES_OF_A_ROW * is_learned)
        if source.nodes is None and needed > memory_left() and rows > rows_within(*_SAMPLE):
            return _LogFile(file, source.edges)
    return None


def _read_sample(
    file: _LogFile,
    options: ReadOptions,
    frame: pl.DataFrame,
    rows: Array,
    count: int,
    like: Reading,
) -> Graph:
    graph = read_any(file.source(frame, rows), options, like)
    template = (
        "{file} has {count:,} rows, more than `memory` holds, so a sample of {sampled:,} stands "
        "for it. Each sees the whole history of its two ends, and every row gets a prediction."
    )
    note = Note("long-log", template, file=file.head.name, count=count, sampled=len(rows))
    return replace(
        graph,
        name=file.head.name,
        notes=(note, *graph.notes),
        long=LongLog(count, rows, partial(file.chunks, options)),
        reread=partial(_read_sample, file, options, frame, rows, count),
    )
