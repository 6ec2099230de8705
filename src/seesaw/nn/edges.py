"""A graph's edges, in the normalised sparse matrices that layers multiply by."""

from functools import cached_property

import numpy as np
import scipy.sparse as sp

from seesaw.arrays import Array, Sparse, undirected
from seesaw.nn.attention import Pattern
from seesaw.nn.operations import SparseMatrix


class Messages:
    """The edges that messages pass along. Each matrix made from them is built on first use.

    Entry (i, j) of `messages` is the weight of the message from node j to node i. In a sampled
    subgraph, `messages` is an unbiased estimate of the whole graph's rows, and may have rows for
    only the first nodes. `strength` always holds the weighted degrees in the whole graph.
    """

    def __init__(
        self, messages: Sparse, strength: Array | None = None, *, symmetric: bool = False
    ) -> None:
        self.messages = messages
        self.strength: Array = messages.sum(axis=1) if strength is None else strength
        self._symmetric = symmetric
        self._arrows = messages

    @classmethod
    def of(cls, adjacency: Sparse) -> "Messages":
        """Return the edges of a whole graph, with messages passing both ways."""
        edges = cls(_mean_one(undirected(adjacency)), symmetric=True)
        edges._arrows = adjacency
        return edges

    def by_layer(self, outputs: int, layers: int) -> tuple["Messages", ...]:
        """Return, for each layer, only the edges that affect the first `outputs` nodes.

        The nodes must be ordered by their distance from those first ones.
        """
        whole, rows, found = self.messages, outputs, list[Messages]()
        for _ in range(layers):
            if found and found[0].messages.shape == (rows, rows):
                found.insert(0, found[0])
                continue
            end = whole.indptr[rows]
            columns = max(rows, int(whole.indices[:end].max(initial=0)) + 1)
            arrays = whole.data[:end], whole.indices[:end], whole.indptr[: rows + 1]
            found.insert(
                0, Messages(sp.csr_array(arrays, (rows, columns)), self.strength[:columns])
            )
            rows = columns
        return tuple(found)

    @cached_property
    def _with_loops(self) -> Sparse:
        return self.messages + sp.eye_array(*self.messages.shape, dtype=np.float32)

    @cached_property
    def rows(self) -> SparseMatrix:
        """The adjacency rows, which keep the edges' direction."""
        return SparseMatrix.of(_mean_one(self._arrows))

    @cached_property
    def gcn(self) -> SparseMatrix:
        """GCN's normalised adjacency matrix, D^-1/2 (A + I) D^-1/2."""
        scaled = _normalised(self._with_loops, self.strength + 1, 0.5, 0.5)
        return SparseMatrix.of(scaled, symmetric=self._symmetric)

    @cached_property
    def neighbour_mean(self) -> SparseMatrix:
        return SparseMatrix.of(_normalised(self.messages, self.strength, 1, 0))

    @cached_property
    def means_by_direction(self) -> tuple[SparseMatrix, ...]:
        """The mean over the nodes that each one points at, and over those that point at it."""
        both = self._arrows, sp.csr_array(self._arrows.T)
        return tuple(SparseMatrix.of(_normalised(way, way.sum(axis=1), 1, 0)) for way in both)

    @cached_property
    def closed_mean(self) -> SparseMatrix:
        """The matrix that averages over a node and its neighbours."""
        return SparseMatrix.of(_normalised(self._with_loops, self.strength + 1, 1, 0))

    @cached_property
    def pattern(self) -> Pattern:
        """The edges for attention, which include a self-loop on each node."""
        return Pattern(self._with_loops)

    @cached_property
    def _each_pair_once(self) -> Sparse:
        return sp.triu(self.messages, format="csr")

    def thinned(self, rate: float, rng: np.random.Generator) -> "Messages":
        """Return a copy in which each edge is dropped, in both directions, with chance `rate`."""
        kept = self._each_pair_once.copy()
        kept.data *= rng.random(kept.nnz, np.float32) >= rate
        kept.eliminate_zeros()
        return Messages(kept + kept.T, symmetric=True)


def _mean_one(matrix: Sparse) -> Sparse:
    """Scale the weights to a mean of 1, so that a self-loop counts the same in any unit."""
    mean = np.float32(matrix.data.mean(dtype=np.float64) if matrix.nnz else 1)
    values = matrix.data if mean == 1 else matrix.data / mean
    return sp.csr_array((values, matrix.indices, matrix.indptr), matrix.shape)


def _normalised(matrix: Sparse, degree: Array, row_power: float, column_power: float) -> Sparse:
    degree = np.where(degree > 0, degree, np.float32(1))
    values = matrix.data * np.repeat(
        degree[: matrix.shape[0]] ** -row_power, np.diff(matrix.indptr)
    )
    if column_power:
        values *= (degree**-column_power)[matrix.indices]
    return sp.csr_array((values, matrix.indices, matrix.indptr), matrix.shape)
