"""Edges and attributes that a cluster holds, so that no one process has them whole.

They stand where a graph's matrices would, and offer only what can be done a piece at a time.
"""

from collections.abc import Callable, Iterable
from typing import Any, TypeVar

import scipy.sparse as sp

from seesaw.arrays import Array, Matrix, Sparse, undirected

Found = TypeVar("Found")


class RemoteRows:
    """A matrix with a row for each node."""

    shape: tuple[int, int]
    is_sparse: bool

    def __len__(self) -> int:
        return self.shape[0]

    def __getitem__(self, rows: Array | slice) -> Matrix:
        """Fetch some rows."""
        raise NotImplementedError

    def __matmul__(self, dense: Array) -> "RemoteRows":
        raise NotImplementedError


class RemoteEdges:
    """A symmetric adjacency matrix."""

    address: str  # of the cluster
    shape: tuple[int, int]
    nnz: int
    degrees: Array
    strengths: Array  # the sum of each node's weights
    mean_weight: float
    is_weighted: bool
    sample: Sparse  # a few edges from all over the graph

    def sums(self, values: Array) -> Array:
        """Return the product with a dense matrix."""
        raise NotImplementedError

    def means(self, values: RemoteRows) -> RemoteRows:
        """Return the mean of each node's neighbours' rows. An isolated node keeps its own."""
        raise NotImplementedError

    def on_shards(self, work: Callable[..., Found], *arguments: Any) -> list[Found]:
        """Call `work` on each shard, as a matrix of the whole shape that has only those rows."""
        raise NotImplementedError

    def rows_of(self, pieces: Iterable[Matrix]) -> RemoteRows:
        """Hand a matrix to the same cluster, some rows at a time."""
        raise NotImplementedError


def on_parts(adjacency: Sparse, work: Callable[..., Found], *arguments: Any) -> list[Found]:
    """Call `work` on matrices that share out the rows of the undirected graph, perhaps just one."""
    if isinstance(adjacency, RemoteEdges):
        return adjacency.on_shards(work, *arguments)
    return [work(undirected(adjacency), *arguments)]


def at_hand(adjacency: Sparse) -> Sparse:
    """Return the edges, or a sample of them if a cluster holds them."""
    return adjacency.sample if isinstance(adjacency, RemoteEdges) else adjacency


def is_sparse(matrix: Matrix) -> bool:
    return matrix.is_sparse if isinstance(matrix, RemoteRows) else bool(sp.issparse(matrix))
