"""Reading a graph whose edges go to a cluster.

The cluster finds the rows in which each id first occurs. This process reads those as if they were
the whole edge list, which gives the very nodes that the whole list would, of whatever kinds. The
cluster then numbers every edge accordingly, and builds the shards.
"""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import pairwise
from pathlib import Path
from typing import Any, Protocol, TypeAlias

import numpy as np
import polars as pl

from seesaw.arrays import Array, bytes_of, row_blocks
from seesaw.data.dataset import Dataset
from seesaw.data.graph import Graph
from seesaw.data.io.assembly import name_of
from seesaw.data.io.features import Features
from seesaw.data.io.numbering import NotPlainError
from seesaw.data.io.options import ReadOptions
from seesaw.data.io.spread import blocks
from seesaw.data.io.spread.files import EdgeFile, edge_files
from seesaw.data.io.spread.shards import built
from seesaw.data.io.tables import open_table
from seesaw.data.io.typed.edge_lists import each_of, is_several
from seesaw.data.io.typed.reader import read_any, settled
from seesaw.data.memory import bytes_to_compare
from seesaw.data.reading import STRUCTURE, Reading
from seesaw.errors import SeesawError
from seesaw.remote import RemoteEdges

_BYTES_OF_AN_EDGE = 16
_HASH_BYTES_AT_ONCE = 1 << 25
# No method that works on shards could use what these options read.
_OF_OTHER_METHODS = [name for name in STRUCTURE if name not in ("node_type", "edge_type")]

Held: TypeAlias = Any  # a value that lies somewhere on the cluster


class Cluster(Protocol):
    """What the reader needs of a cluster."""

    @property
    def machines(self) -> int: ...

    def is_needed(self, needed: float) -> bool:
        """Return whether work that takes so many bytes fits on no one machine."""

    def blocks(
        self, pieces: Callable[[], Iterator[pl.DataFrame]], work: Callable[[Any], pl.DataFrame]
    ) -> list[Held]:
        """Gather rows that this machine streams into blocks, in order, and do the work on each."""

    def share(self, value: Any) -> Held: ...

    def start(self, work: Callable[..., Any], *arguments: Any) -> Held:
        """Call `work` on some machine, where held arguments become their values."""

    def start_parts(self, count: int, work: Callable[..., Any], *arguments: Any) -> list[Held]:
        """Likewise, for work whose result has so many parts."""

    def fetch(self, held: list[Held]) -> list[Any]: ...

    def shards(self, recipes: Iterable[tuple[Any, list[Held]]], bounds: Array) -> RemoteEdges:
        """Build each shard from its pieces, on a machine of its own."""


def read_spread(given: Any, options: ReadOptions, cluster: Cluster) -> Graph | None:
    """Return the graph with its edges on the cluster, or None if it is to be read in one place.

    That is so if it fits there, or has no long edge list or no node table. Files with a fault are
    read there too, as that reader can name the line.
    """
    if options.nodes and not any(vars(options)[name] for name in _OF_OTHER_METHODS):
        with suppress(NotPlainError, SeesawError):
            return _read(given, options, cluster)
    return None


def _read(given: Any, options: ReadOptions, cluster: Cluster) -> Graph | None:
    role, features = "the node table", _mapped(options.features)
    tables = [open_table(t, role, of_nodes=True, encoding=options.encoding) for t in options.nodes]
    options = replace(options, nodes=tables, features=features or options.features)
    asked, is_typed = settled(given, options, Reading())
    files = edge_files(given, asked, is_typed=is_typed)
    arrays = _BYTES_OF_AN_EDGE * sum(each.file.rows(each.table) for each in files)
    arrays += bytes_of(features.matrix) if features else 0
    if not cluster.is_needed(bytes_to_compare(sum(t.frame.height for t in tables), arrays)):
        return None
    edges = _SpreadEdges(files, cluster)
    few: Any = edges.sources if is_several(given) else edges.sources[0]
    if isinstance(given, dict):
        few = dict(zip((key for key, _ in each_of(given)), few, strict=True))
    graph = read_any(few, replace(options, spread=edges), Reading())
    if not files[0].is_read_as(graph.reading):  # the later rows have overturned a guess
        raise NotPlainError
    return replace(graph, name=name_of(given))


def _pieces(files: list[EdgeFile]) -> Iterator[pl.DataFrame]:
    """Yield a row for each piece. One that is null says that its file is not plain."""
    row = partial(pl.DataFrame, schema={"file": pl.Int32, "piece": pl.Binary})
    try:
        for place, file in enumerate(files):
            yield from (row([[place], [piece]]) for piece in file.pieces())
    except NotPlainError:
        yield row([[0], [None]])


class _SpreadEdges:
    def __init__(self, files: list[EdgeFile], cluster: Cluster) -> None:
        self._files, self._shared, self._cluster = files, cluster.share(files), cluster
        hashing = partial(blocks.with_hashes, files=files)
        self._blocks = cluster.blocks(partial(_pieces, files), hashing)
        self._numbered: list[list[Held]] = []
        rows = [run for own in cluster.fetch(self._first_rows()) for run in own]
        self.sources = [
            file.with_rows([frame for own, frame in rows if own == place])
            for place, file in enumerate(files)
        ]

    def _first_rows(self) -> list[Held]:
        cluster, held = self._cluster, self._blocks
        if None in (sizes := cluster.fetch([cluster.start(blocks.hash_bytes, b) for b in held])):
            raise NotPlainError
        count = 1 + sum(sizes) // _HASH_BYTES_AT_ONCE
        parts = [cluster.start_parts(count, blocks.parted_hashes, b, count) for b in held]
        new = cluster.fetch(
            [cluster.start(blocks.unseen, *own) for own in zip(*parts, strict=True)]
        )
        return [
            cluster.start(blocks.first_rows, block, self._shared, np.concatenate(own))
            for block, *own in zip(held, *new, strict=True)
        ]

    def linked(
        self, ends: Array, nodes: int, *, directed: bool
    ) -> tuple[RemoteEdges, dict[str, int]]:
        cluster = self._cluster
        given = self._shared, cluster.share(self._numbering(ends))
        self._numbered = [cluster.start_parts(3, blocks.numbered, b, *given) for b in self._blocks]
        if None in (surveys := cluster.fetch([survey for *_, survey in self._numbered])):
            raise NotPlainError
        self._blocks = []
        bounds = _bounds(np.concatenate([s.sample for s in surveys]), nodes, cluster.machines)
        deal = partial(cluster.start_parts, len(bounds) - 1, blocks.dealt)
        pieces = zip(*(deal(records, bounds) for records, *_ in self._numbered), strict=True)
        builds = (partial(built, int(a), int(b), nodes, directed) for a, b in pairwise(bounds))
        edges = cluster.shards(zip(builds, map(list, pieces), strict=True), bounds)
        return edges, edges.counts + Counter({"dropped-edges": sum(s.dropped for s in surveys)})

    def _numbering(self, ends: Array) -> blocks.Numbering:
        pairs = zip(self._files, self.sources, strict=True)
        keys = [file.keys(source.edges.frame) for file, source in pairs]
        hashes, checks = (np.vstack([blocks.hashes(k, seed) for k in keys]) for seed in (0, 1))
        if hashes.shape != ends.shape:
            raise NotPlainError
        distinct, first = np.unique(hashes, return_index=True)
        if np.any(ends.ravel()[first][distinct.searchsorted(hashes)] != ends):
            raise NotPlainError  # the later rows have overturned a guess of the ends' columns
        nodes, rows = (own.astype(np.int32) for own in (ends.ravel()[first], first // 2))
        return blocks.Numbering(distinct, checks.ravel()[first], nodes, rows)

    def summarised(self, node_types: pl.Series, edge_types: pl.Series) -> Dataset:
        cluster = self._cluster
        codes = [cluster.share(t.rank("dense").to_numpy()) for t in (node_types, edge_types)]
        counts = [cluster.start(blocks.relations, *own[:2], *codes) for own in self._numbered]
        found = blocks.summed(pl.concat(cluster.fetch(counts))).sort("from", "type", "to")
        ends, types = found["source", "target"].to_numpy(), edge_types.gather(found["row"])
        return Dataset(node_types, ends, types, stands_for=found["edges"].to_numpy())


def _bounds(ends: Array, nodes: int, machines: int) -> Array:
    """Return each shard's first row and then the number of rows, so that their work is even."""
    work = np.append(0, np.cumsum(1 + blocks.SAMPLED * np.bincount(ends, minlength=nodes)))
    return np.unique(work.searchsorted(np.linspace(0, work[-1], machines + 1)))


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
