"""The graph: string ids, a CSR adjacency matrix, and a table of what is known of each node."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Literal, TypeAlias

import numpy as np
import polars as pl
import scipy.sparse as sp

from seesaw.arrays import Array, Matrix, Sparse, as_csr, degrees, undirected
from seesaw.errors import SeesawError, counted, unknown

Role: TypeAlias = Literal[
    "number", "category", "text", "date", "image", "list", "id", "split", "ignored"
]

SPLIT_WORDS = {
    **dict.fromkeys(("train", "training"), "train"),
    **dict.fromkeys(("val", "valid", "validation", "dev"), "val"),
    **dict.fromkeys(("test", "testing"), "test"),
}


@dataclass(frozen=True, eq=False, repr=False)
class Graph:
    """A graph as `seesaw.read` returns it. Row i of every array belongs to `ids[i]`."""

    ids: list[str]
    adjacency: Sparse  # no self-loops; symmetric unless `directed`
    nodes: pl.DataFrame = field(default_factory=pl.DataFrame)  # the node table, less its ids
    features: Matrix | None = None
    directed: bool = False
    roles: Mapping[str, Role] = field(default_factory=dict)
    label: str | None = None  # the column to predict when none is named; benchmarks have one
    split: str | None = None
    sides: Array | None = None  # 0 for a source and 1 for a target, if no node is both
    name: str = "graph"
    folder: Path = field(default_factory=Path.cwd)  # what image paths are relative to
    notes: tuple[str, ...] = ()  # what was read, guessed, merged and dropped

    @property
    def num_nodes(self) -> int:
        return len(self.ids)

    @property
    def num_edges(self) -> int:
        """Distinct pairs: ordered ones if the graph is directed."""
        return int(self.adjacency.nnz // (1 if self.directed else 2))

    @property
    def weighted(self) -> bool:
        return bool(np.any(self.adjacency.data != 1))

    @property
    def degrees(self) -> Array:
        return degrees(self.adjacency)

    def column(self, name: str) -> pl.Series:
        if name not in self.nodes.columns:
            where = " in the node table" if self.nodes.width else ": give a node table with --nodes"
            raise unknown("column", name, self.nodes.columns, where)
        return self.nodes[name]

    def subgraph(self, rows: Array) -> "Graph":
        return replace(
            self,
            ids=[self.ids[row] for row in rows],
            adjacency=as_csr(self.adjacency[rows][:, rows]),
            nodes=self.nodes[rows] if self.nodes.width else self.nodes,
            features=None if self.features is None else self.features[rows],
            sides=None if self.sides is None else self.sides[rows],
        )

    def describe(self) -> str:
        kind = ("weighted " if self.weighted else "") + ("" if self.directed else "un") + "directed"
        return f"{counted(self.num_nodes, 'node')}, {counted(self.num_edges, f'{kind} edge')}"

    def __repr__(self) -> str:
        return f"<Graph {self.name!r}: {self.describe()}>"


def require_graph(graph: object) -> Graph:
    if not isinstance(graph, Graph):
        raise SeesawError(
            f"Expected a graph, not a {type(graph).__name__}. Call seesaw.read first."
        )
    return graph


def as_text(column: pl.Series) -> pl.Series:
    """Ids, labels or categories as text, with null for a blank."""
    if column.dtype.is_nested() or column.dtype == pl.Object:
        raise SeesawError(f"Column {column.name!r} must hold one plain value in each row.")
    if column.dtype.is_float():
        column = column.fill_nan(None)
        if (column == column.round()).all():  # whole numbers that a gap turned into floats
            column = column.cast(pl.Int64, strict=False)
    return column.cast(pl.String).str.strip_chars().replace("", None)


def build_adjacency(
    sources: Array, targets: Array, weights: Array | None, nodes: int, *, directed: bool
) -> tuple[Sparse, list[str]]:
    """The adjacency matrix of some edge records, and notes on what was dropped or merged.

    Repeats of a weighted record add up. An undirected pair given both ways takes the larger of
    its two weights, so that a file which lists each edge twice doesn't double them.
    """
    notes = []
    kept = sources != targets
    if loops := len(kept) - int(kept.sum()):
        notes.append(f"Dropped {counted(loops, 'self-loop')}.")
    if weights is not None and (zeros := int(np.sum(kept & (weights == 0)))):
        notes.append(f"Dropped {counted(zeros, 'edge')} of weight 0.")
        kept &= weights != 0
    records = int(kept.sum())
    values = np.ones(records, np.float32) if weights is None else weights[kept].astype(np.float64)
    pairs = sp.coo_array((values, (sources[kept], targets[kept])), shape=(nodes, nodes))
    adjacency = as_csr(pairs.tocsr())
    if weights is None:
        adjacency.data[:] = 1
    if repeats := records - adjacency.nnz:
        how = "" if weights is None else ", adding their weights"
        notes.append(f"Merged {counted(repeats, 'repeated edge')}{how}.")
    if not directed:
        arcs, adjacency = adjacency.nnz, undirected(adjacency)
        if mutual := arcs - adjacency.nnz // 2:
            how = "" if weights is None else ", keeping the larger weight"
            notes.append(
                f"Merged {counted(mutual, 'pair')} given in both directions{how}. "
                "--directed keeps them apart."
            )
    return adjacency, notes
