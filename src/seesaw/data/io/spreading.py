"""Reading a graph whose edge list goes to a cluster, and never comes together in this process.

The first rows are read like any file, which settles the header and the columns. This process then
reads the node tables, and the cluster parses the rest of the edges and numbers their ends.
"""

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Protocol

import numpy as np
import polars as pl

from seesaw.arrays import Array, bytes_of, row_blocks
from seesaw.data.graph import Graph
from seesaw.data.io.bulk import LongFile, long_forms, piece_of
from seesaw.data.io.edges import are_usable, read_edges
from seesaw.data.io.features import Features
from seesaw.data.io.formats.detect import open_source
from seesaw.data.io.joining import joined_ids
from seesaw.data.io.merging import merging_notes
from seesaw.data.io.numbering import NotPlainError, Numbered, number_ends
from seesaw.data.io.numbers import as_numbers
from seesaw.data.io.options import ReadOptions
from seesaw.data.io.reader import completed, name_of, node_records, through_floats
from seesaw.data.io.table import Table
from seesaw.data.io.tables import open_table
from seesaw.data.memory import bytes_to_compare
from seesaw.data.reading import STRUCTURE, Reading
from seesaw.errors import SeesawError, counted
from seesaw.remote import RemoteEdges

_BYTES_OF_AN_EDGE = 16


@dataclass(frozen=True)
class EdgeFile:
    """A long edge list whose columns are known. It can be sent to other machines."""

    file: LongFile
    table: Table  # its head
    reading: Reading

    def pieces(self) -> Iterator[bytes]:
        return self.file.pieces(self.table)

    def parsed(self, piece: bytes) -> tuple[Numbered, Array | None]:
        """Return the ends and the weights of a piece, or raise `NotPlainError`."""
        table, how = piece_of(self.table, self.file.parsed(piece, self.table)), self.reading
        try:
            numbered = number_ends(table.ids(str(how.source)), table.ids(str(how.target)))
        except SeesawError:  # which cannot name the line
            raise NotPlainError from None
        weights = as_numbers(table.column(how.weight), None).to_numpy() if how.weight else None
        repeats_header = table.separator and numbered.ids.is_in([how.source, how.target]).any()
        if repeats_header or (weights is not None and not are_usable(weights).all()):
            raise NotPlainError
        return numbered, weights


class Spreader(Protocol):
    """A cluster, as the reader sees it."""

    def is_needed(self, needed: float) -> bool:
        """Return whether work that takes so many bytes fits on no one machine."""

    def spread(
        self, edges: EdgeFile, ids: pl.Series, more: Callable[[pl.Series], pl.Series]
    ) -> tuple[RemoteEdges, dict[str, int]]:
        """Return the edges, and the count of those that were dropped or merged, by a note's code.

        `more` is given the ends that are not among `ids`, and returns all the ids to keep.
        """


@dataclass(frozen=True)
class _HeadAlone(LongFile):
    """Lets the reader make its checks of a long file, and keeps the table that it settled on."""

    tables: list[Table] = field(default_factory=list)

    def ends(self, table: Table, source: str, target: str) -> Numbered:
        self.tables.append(table)
        return number_ends(table.ids(source), table.ids(target))

    def numbers(self, table: Table, column: str) -> Array:
        return as_numbers(table.column(column), None).to_numpy()


def read_spread(given: Any, options: ReadOptions, cluster: Spreader) -> Graph | None:
    """Return the graph with its edges on the cluster, or None if it is to be read in one place.

    That is so if it fits there, or is no long and plain edge list with a table of its nodes. Files
    with a fault are read there too, as that reader can name the line.
    """
    is_typed = options.node_kinds or any(vars(options)[name] for name in STRUCTURE)
    if is_typed or options.directed or options.bipartite or not options.nodes:
        return None
    if not (isinstance(given, Path) and given.is_file()) or given.suffix.lower() == ".zip":
        return None
    for file in long_forms(given, options.encoding)[:1]:
        with suppress(NotPlainError, SeesawError):
            return _read(given, file, options, cluster)
    return None


def _read(path: Path, file: LongFile, options: ReadOptions, cluster: Spreader) -> Graph | None:
    role, source = "the node table", open_source(file.head, options.format)
    tables = [open_table(t, role, of_nodes=True, encoding=options.encoding) for t in options.nodes]
    if source.nodes is not None or source.key:
        return None
    edges = read_edges(source.edges, tables[0], options, whole=(alone := _HeadAlone(file.head)))
    head, log, whole = edges.numbered, source.edges, EdgeFile(file, alone.tables[0], edges.reading)
    first = whole.parsed(next(whole.pieces()))[0]
    if through_floats(head, log) is not head or not _begin_alike(head, first):
        return None
    records = node_records(source, tables, head, options)
    listed = pl.concat([each.ids for each in records]).unique(maintain_order=True)
    features = _mapped(options.features)
    arrays = _BYTES_OF_AN_EDGE * file.rows(whole.table, path.stat().st_size)
    arrays += bytes_of(features.matrix) if features else 0
    # Rows that repeat an id may mean that the first edges made a wrong column look like the ids.
    has_repeats = len(records[0].ids) < len(records[0].row_ids) and not options.id
    if has_repeats or not cluster.is_needed(bytes_to_compare(len(listed), arrays)):
        return None
    log.notes.extend(note for each in records for note in each.table.notes)
    ids = listed

    def with_strangers(strangers: pl.Series) -> pl.Series:
        nonlocal ids
        linked = Numbered(pl.concat([head.ids, strangers]), head.ends)
        ids = joined_ids(records, len(tables), linked, log, options.drop_unlisted)
        return ids

    adjacency, counts = cluster.spread(whole, listed, with_strangers)
    if dropped := counts.get("dropped-edges"):
        template = "Dropped {edges} of nodes that no node table lists."
        log.note("dropped-edges", template, edges=counted(dropped, "edge"))
    log.notes.extend(merging_notes(counts, is_weighted=edges.weights is not None))
    log.note("spread", "No one machine can hold this graph, so the cluster holds its edges.")
    reading = options.recorded(edges.reading)
    graph = Graph(ids.to_list(), adjacency, name=name_of(path), reading=reading)
    return completed(graph, ids, source, edges, records, options, features)


def _begin_alike(head: Numbered, first: Numbered) -> bool:
    count = min(len(head.ends), len(first.ends))
    return all(head.side(end)[:count].equals(first.side(end)[:count]) for end in (0, 1))


def _mapped(source: Any) -> Features | None:
    """Return a dense .npy matrix as a map of its file. Other features are read as usual."""
    if not (isinstance(source, Path) and source.suffix.lower() == ".npy"):
        return None
    try:
        matrix = np.load(source, mmap_mode="r")
    except (OSError, ValueError, EOFError):
        return None
    if matrix.ndim != 2 or matrix.dtype.kind not in "fiu" or not matrix.size:
        return None
    filled = sum(np.count_nonzero(matrix[rows]) for rows in row_blocks(*matrix.shape))
    return Features(np.asarray(matrix)) if 2 * filled >= matrix.size else None
