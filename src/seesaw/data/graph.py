"""The graph: string ids, a CSR adjacency matrix, and a table of what is known of each node."""

from collections.abc import Callable, Mapping
from dataclasses import KW_ONLY, dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
import scipy.sparse as sp

from seesaw import mapped
from seesaw.arrays import Array, Matrix, Sparse, as_csr, is_marked_symmetric, symmetric
from seesaw.data import exports
from seesaw.data.dataset import Dataset
from seesaw.data.long_log import LongLog
from seesaw.data.reading import Reading, Role
from seesaw.data.table import Table
from seesaw.errors import SeesawError, counted
from seesaw.notes import Message, Note
from seesaw.remote import edges_of

_MANY_ENTRIES = 2_000_000  # from here on a kernel wins back the time that it takes to load


@dataclass(frozen=True, eq=False, repr=False)
class Graph:
    """A graph as `seesaw.read` returns it. Row i of every array belongs to `ids[i]`."""

    ids: list[str]
    adjacency: Sparse  # no self-loops; symmetric unless `directed`
    _: KW_ONLY
    nodes: pl.DataFrame = field(default_factory=pl.DataFrame)  # the node table, less its ids
    features: Matrix | None = None
    indexed: bool = False  # the features came as lists of indices, so their width is open
    directed: bool = False
    roles: Mapping[str, Role] = field(default_factory=dict)
    label: str | None = None  # the column to predict when none is named; benchmarks have one
    split: str | None = None
    sides: Array | None = None  # 0 for a source and 1 for a target, if no node is both
    name: str = "graph"
    folder: Path = field(default_factory=Path.cwd)  # what image paths are relative to
    notes: tuple[Note, ...] = ()  # what was read, guessed, merged and dropped
    raw: pl.DataFrame = field(default_factory=pl.DataFrame)  # columns as they were before parsing
    reread: Callable[[Reading], "Graph"] | None = None  # reads the sources again, like a reading
    reading: Reading = field(default_factory=Reading)  # how it was read
    unlabelled: tuple[str, ...] = ()  # values that stand for no label
    dataset: Dataset | None = None  # types, edge columns and times, if they were asked for
    memory: int | None = None  # the most bytes that work on it may hold, if the user said
    long: LongLog | None = None  # the whole log, if this is only a sample of it
    evident_time: str | None = None  # a column of the edges that holds times, and was not read
    evident_position: str | None = None  # or one with their places in their source's sequence
    arguments: Mapping[str, Any] = field(default_factory=dict)  # of the call that read it

    @property
    def num_nodes(self) -> int:
        """The number of nodes, of all kinds."""
        return len(self.ids)

    @property
    def num_edges(self) -> int:
        """The number of linked pairs, which are ordered if the graph is directed."""
        return int(self.adjacency.nnz // (1 if self.directed else 2))

    @property
    def weighted(self) -> bool:
        return edges_of(self.adjacency).is_weighted

    @property
    def degrees(self) -> Array:
        return edges_of(self.adjacency).degrees

    def column(self, name: str) -> pl.Series:
        return self.node_table.column(name)

    @property
    def node_table(self) -> Table:
        return Table(
            self.nodes,
            self.roles,
            self.num_nodes,
            make_ids=lambda: self.ids,
            kinds=self.dataset.node_types if self.dataset else None,
            times=self.dataset.node_times if self.dataset else None,
            features=self.features,
            indexed=self.indexed,
            label=self.label,
            split=self.split,
            unlabelled=self.unlabelled,
            folder=self.folder,
        )

    @property
    def edge_table(self) -> Table:
        """Every record of a dataset's edge lists, with its columns."""
        dataset = self.dataset
        assert dataset is not None

        def make_ids() -> list[str]:
            source, target = (pl.Series(self.ids).gather(side) for side in dataset.ends.T)
            return (source + " \N{RIGHTWARDS ARROW} " + target).to_list()

        return Table(
            dataset.columns,
            dataset.roles,
            dataset.num_edges,
            make_ids=make_ids,
            kinds=dataset.edge_types,
            times=dataset.times,
            split=self.reading.edge_split,
            unlabelled=self.unlabelled,
        )

    def to_scipy(self) -> Sparse:
        """Return a copy of the adjacency matrix, with rows and columns in the order of `ids`."""
        return require_graph(self).adjacency.copy()

    def to_networkx(self) -> Any:
        """Return a Graph or DiGraph with the ids as nodes, their columns, and any weights."""
        return exports.to_networkx(require_graph(self))

    def to_pyg(self, label: str | None = None) -> Any:
        """Return a PyG Data with `edge_index`, `id`, the features as `x` and the split as masks.

        The label becomes `y`: numbers as they are, or else places in `classes`, with -1 for a
        blank. Other columns keep their names.
        """
        label = label or self.label
        return exports.to_pyg(require_graph(self), label and self.column(label).name)

    def subgraph(self, rows: Array) -> "Graph":
        return replace(
            self,
            ids=np.fromiter(self.ids, object, self.num_nodes)[rows].tolist(),
            adjacency=_among(require_graph(self, may_be_long=True).adjacency, rows),
            nodes=mapped.rows_at(self.nodes, rows),
            features=None if self.features is None else mapped.taken(self.features, rows),
            sides=None if self.sides is None else self.sides[rows],
            raw=mapped.rows_at(self.raw, rows),
            reread=None,
            arguments={},
            dataset=self.dataset and self.dataset.of_nodes(rows),
        )

    def describe(self) -> str:
        kind = ("weighted " if self.weighted else "") + ("" if self.directed else "un") + "directed"
        return f"{counted(self.num_nodes, 'node')}, {counted(self.num_edges, f'{kind} edge')}"

    def __repr__(self) -> str:
        return f"<Graph {self.name!r}: {self.describe()}>"

    def _repr_html_(self) -> str:
        tables = {"nodes": self.roles, "edges": self.dataset.roles if self.dataset else {}}
        rows = [(name, of, role) for of, roles in tables.items() for name, role in roles.items()]
        columns = pl.DataFrame(rows, ["column", "of", "read as"], orient="row")
        return exports.as_html(f"{self.name}: {self.describe()}", columns)


def _among(adjacency: Sparse, rows: Array) -> Sparse:
    """Return the matrix of the edges among these nodes, in their order."""
    place = np.full(adjacency.shape[0], -1, np.int32)
    place[rows] = np.arange(len(rows), dtype=np.int32)
    if adjacency.nnz < _MANY_ENTRIES or len(rows) != len(place) or place.min() < 0:
        found = as_csr(adjacency[rows][:, rows])
    else:  # they are only reordered, for which SciPy would make three copies
        from seesaw.kernels.adjacency import permute_rows

        old = adjacency.indptr, adjacency.indices, adjacency.data
        indptr, indices, data = (mapped.zeros(len(part), part.dtype) for part in old)
        np.cumsum(np.diff(adjacency.indptr)[rows], out=indptr[1:])
        permute_rows(old, np.asarray(rows, np.int64), place, (indptr, indices, data))
        found = sp.csr_array((data, indices, indptr), adjacency.shape)
    return symmetric(found) if is_marked_symmetric(adjacency) else found


def require_graph(
    graph: object, *, may_be_remote: bool = False, may_be_long: bool = False
) -> Graph:
    if not isinstance(graph, Graph):
        raise SeesawError(
            f"Expected a graph, not a {type(graph).__name__}. Call seesaw.read first."
        )
    if not (edges_of(graph.adjacency).is_whole or may_be_remote):
        template = (
            "This graph is spread over a cluster, where Seesaw can only compare its own methods "
            "for a `label` of the nodes. For anything else, read it without `cluster`."
        )
        raise SeesawError(Message(template))
    if graph.long and not may_be_long:
        template = (
            "This log is too long for `memory`, so Seesaw can only compare methods for an "
            "`edge_label` that has an `edge_time`, and predict it. For anything else, allow more "
            "memory, or give a part of the log."
        )
        raise SeesawError(Message(template))
    return graph
