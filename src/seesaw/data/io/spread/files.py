"""Edge lists whose first rows have settled their columns, so any machine can parse the rest."""

import os
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import polars as pl

from seesaw.arrays import Array
from seesaw.data.columns import as_text
from seesaw.data.io.bulk import LongFile, in_memory, in_pieces, piece_of
from seesaw.data.io.edges import are_usable, read_edges
from seesaw.data.io.files import File
from seesaw.data.io.formats.detect import open_source
from seesaw.data.io.formats.source import Source
from seesaw.data.io.numbering import NotPlainError, Numbered, number_ends
from seesaw.data.io.numbers import as_numbers
from seesaw.data.io.options import ReadOptions
from seesaw.data.io.table import RawTable
from seesaw.data.io.typed.edge_lists import each_of, read_edge_lists
from seesaw.data.reading import Reading
from seesaw.errors import SeesawError

_BETWEEN = "\x1f"


@dataclass(frozen=True)
class EdgeFile:
    file: LongFile
    table: RawTable  # its first rows
    reading: Reading
    # If an id alone does not tell the node: the file's place, and its columns of types and kinds.
    place: int | None = None
    marks: tuple[str, ...] = ()

    def pieces(self) -> Iterator[bytes]:
        return self.file.pieces(self.table)

    def parsed(self, piece: bytes) -> pl.DataFrame:
        return self.file.parsed(piece, self.table)

    def keys(self, frame: pl.DataFrame) -> list[pl.Series]:
        """Return for each side all that decides which node an end is, and the type of its edge."""
        table, names = piece_of(self.table, frame), self._end_names
        try:
            sides = [table.ids(name) for name in names]
        except SeesawError:  # which cannot name the line
            raise NotPlainError from None
        if table.separator and sides[0].is_in(names).any():  # a repeated header
            raise NotPlainError
        if self.place is None:
            return sides
        marks = [as_text(frame[name]).fill_null("") for name in self.marks]
        parts = ([pl.lit(f"{self.place} {side}"), *marks, ids] for side, ids in enumerate(sides))
        return [pl.select(pl.concat_str(own, separator=_BETWEEN))[:, 0] for own in parts]

    def weights(self, frame: pl.DataFrame) -> Array | None:
        if (name := self.reading.weight) is None:
            return None
        weights = as_numbers(frame[name], self.reading.weight_decimal).to_numpy()
        if not are_usable(weights).all():
            raise NotPlainError
        return weights

    def is_read_as(self, reading: Reading) -> bool:
        return [reading.source, reading.target] == self._end_names

    @property
    def _end_names(self) -> list[str]:
        return [str(self.reading.source), str(self.reading.target)]

    def with_rows(self, more: list[pl.DataFrame]) -> Source:
        """Return the first rows and some later ones, as if those were the whole list."""
        return Source(replace(self.table, frame=pl.concat([self.table.frame, *more])))


@dataclass(frozen=True)
class _HeadAlone(LongFile):
    """Lets the reader make its checks of a long file, and keeps the table that it settled on."""

    tables: list[RawTable] = field(default_factory=list)

    def ends(self, table: RawTable, source: str, target: str) -> Numbered:
        self.tables.append(table)
        return number_ends(table.ids(source), table.ids(target))

    def numbers(self, table: RawTable, column: str) -> Array:
        return as_numbers(table.column(column), None).to_numpy()


def edge_files(given: Any, options: ReadOptions, *, is_typed: bool) -> list[EdgeFile]:
    """Settle the columns of each list. `NotPlainError` says that they cannot be read in pieces."""
    keys, each = zip(*each_of(given), strict=True)
    files = [in_pieces(e, options.encoding) if isinstance(e, Path) else None for e in each]
    if not any(files):
        raise NotPlainError
    heads = [_opened(f.head if f else e, options) for f, e in zip(files, each, strict=True)]
    if is_typed:
        lists = read_edge_lists(list(zip(keys, heads, strict=True)), options)
        settled = [(own.table, own.records.reading, own.marks) for own in lists]
    else:
        alone = _HeadAlone(heads[0])
        reading = read_edges(heads[0].edges, options.nodes[0], options, whole=alone).reading
        settled = [(alone.tables[0], reading, ())]
    found = []
    for place, (file, (table, reading, marks)) in enumerate(zip(files, settled, strict=True)):
        is_unsettled = any(note.code == "thousands" for note in table.notes)
        if file and (is_unsettled or reading.weight_decimal == ","):
            raise NotPlainError  # the head cannot settle what the points mean
        long = file or in_memory(table)
        is_marked = is_typed or options.is_bipartite
        found.append(EdgeFile(long, table, reading, place if is_marked else None, marks))
        _require_same_start(found[-1])
    return found


def _opened(given: Any, options: ReadOptions) -> Source:
    if isinstance(given, str | os.PathLike):
        given = File.open(given, options.encoding)
    source = open_source(given, options.format)
    if source.nodes is not None or source.key or source.arrows is not None:
        raise NotPlainError
    return source


def _require_same_start(file: EdgeFile) -> None:
    head, first = (file.keys(f) for f in (file.table.frame, file.parsed(next(file.pieces()))))
    count = min(len(head[0]), len(first[0]))
    if not all(a[:count].equals(b[:count]) for a, b in zip(head, first, strict=True)):
        raise NotPlainError
