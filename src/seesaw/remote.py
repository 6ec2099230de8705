"""Edges and attributes that a cluster holds, so that no one process has them whole.

They stand where a graph's matrices would, and offer only what can be done a piece at a time.
"""

from collections import Counter
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple, TypeVar

import numpy as np
import scipy.sparse as sp

from seesaw.arrays import Array, Matrix, Sparse, as_csr, undirected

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


class ShardFacts(NamedTuple):
    """What is known everywhere of a shard's rows."""

    key: str
    counts: Counter[str]  # of the records that were dropped or merged, by a note's code
    degrees: Array
    strengths: Array  # 3 x rows: the sums of the weights that come in, go out, and go both ways
    weight: float  # of all its edges, taken both ways
    entries: int  # of the adjacency matrix, as are the rest
    is_weighted: bool
    sample: sp.coo_array


class RemoteEdges:
    """An adjacency matrix. Whatever is computed on it takes each edge both ways."""

    address: str  # of the cluster

    def describe(self, shards: list[ShardFacts]) -> None:
        self.counts = sum((shard.counts for shard in shards), Counter[str]())
        self.degrees = np.concatenate([shard.degrees for shard in shards])
        *self._sums, self.strengths = np.hstack([shard.strengths for shard in shards])
        self.shape, self.nnz = (len(self.degrees),) * 2, sum(shard.entries for shard in shards)
        self.mean_weight = sum(shard.weight for shard in shards) / max(self.degrees.sum(), 1)
        self.is_weighted = any(shard.is_weighted for shard in shards)
        self.sample = as_csr(sum(shard.sample for shard in shards))  # of edges from all over

    def sum(self, axis: int) -> Array:
        """Return the sums of the matrix's own columns or rows."""
        return np.asarray(self._sums[axis])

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
