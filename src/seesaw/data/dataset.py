"""What a plain graph leaves out: the kinds of nodes and edges, the edges' columns, and time."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np
import polars as pl
import scipy.sparse as sp

from seesaw.arrays import Array, Sparse
from seesaw.data.reading import Role

ALWAYS = -1e30  # the time of what has none, so that it is known at every time


@dataclass(frozen=True, eq=False)
class Dataset:
    """Typed nodes, and every record of the edge lists in their order, parallel ones included.

    The nodes are the rows of the `Graph` that holds this. Times are numbers, and dates are seconds
    since 1970.
    """

    node_types: pl.Series  # "" for a node of no kind
    ends: Array  # edges x 2
    edge_types: pl.Series
    columns: pl.DataFrame = field(default_factory=pl.DataFrame)  # of the edges
    roles: Mapping[str, Role] = field(default_factory=dict)  # of those that are attributes
    weights: Array | None = None
    node_times: Array | None = None
    edge_times: Array | None = None
    # If a cluster holds the records, there is one edge here for each relation, with its count.
    stands_for: Array | None = None

    @classmethod
    def plain(cls, adjacency: Sparse, *, directed: bool) -> Self:
        """Return a plain graph as the case of one kind of node and one type of edge."""
        arcs = adjacency.tocoo() if directed else sp.triu(adjacency)
        nodes, edges = (
            pl.repeat("", n, dtype=pl.String, eager=True) for n in (arcs.shape[0], arcs.nnz)
        )
        return cls(nodes, np.column_stack(arcs.coords).astype(np.int32), edges, weights=arcs.data)

    @property
    def num_edges(self) -> int:
        return len(self.ends)

    @property
    def times(self) -> Array | None:
        """When each edge came to be. One with no time of its own came with the later end."""
        if self.node_times is None:
            return self.edge_times
        later: Array = self.node_times[self.ends].max(axis=1)
        own = self.edge_times
        return later if own is None else np.where(own > ALWAYS, own, later)

    def relations(self) -> pl.DataFrame:
        """Return each edge's `source` kind, its `type` and its `target` kind."""
        source, target = (self.node_types.gather(side) for side in self.ends.T)
        return pl.DataFrame({"source": source, "type": self.edge_types, "target": target})

    def view(self, until: float) -> Self:
        """Return the edges that were known before a time. The nodes keep their rows."""
        times = self.times
        return self if times is None else self.with_edges(np.flatnonzero(times < until))

    def known_nodes(self, until: float) -> Array:
        """Return which nodes were known before a time: by their time, or else by an edge."""
        is_linked = np.zeros(len(self.node_types), bool)
        is_linked[self.view(until).ends] = True
        times = self.node_times
        return is_linked if times is None else np.where(times > ALWAYS, times < until, is_linked)

    def of_nodes(self, rows: Array) -> Self:
        """Return these nodes in this order, with the edges among them."""
        place = np.full(len(self.node_types), -1, np.int32)
        place[rows] = np.arange(len(rows))
        ends = place[self.ends]
        times = None if self.node_times is None else self.node_times[rows]
        moved = replace(self, node_types=self.node_types.gather(rows), ends=ends, node_times=times)
        return moved.with_edges(np.flatnonzero(ends.min(axis=1, initial=0) >= 0))

    def with_edges(self, rows: Array) -> Self:
        if len(rows) == self.num_edges:
            return self
        return replace(
            self,
            ends=self.ends[rows],
            edge_types=self.edge_types.gather(rows),
            columns=self.columns[rows] if self.columns.width else self.columns,
            weights=None if self.weights is None else self.weights[rows],
            edge_times=None if self.edge_times is None else self.edge_times[rows],
        )
