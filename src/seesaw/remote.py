"""Edges and attributes behind one interface, whether this process or a cluster holds them.

Remote ones stand where a graph's matrices would, and offer only what can be done a piece at a time.
"""

from collections import Counter
from collections.abc import Callable, Iterable
from functools import cached_property
from typing import Any, NamedTuple, TypeVar

import numpy as np
import scipy.sparse as sp

from seesaw.arrays import Array, Matrix, Sparse, as_csr, bytes_of, row_blocks, undirected

Found = TypeVar("Found")

_FIRST_ROWS, _BYTES_PER_CELL = 4096, 4


class RemoteRows:
    """A matrix with a row for each node."""

    shape: tuple[int, int]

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


class Edges:
    """An adjacency matrix in this process. Whatever is computed on it takes each edge both ways."""

    is_whole = True  # whether any code may read all of it
    address = ""  # of the cluster that holds it

    def __init__(self, adjacency: Sparse) -> None:
        self.matrix = self.sample = adjacency  # the second is what of it is at hand

    @cached_property
    def both_ways(self) -> Sparse:
        return undirected(self.sample)

    @cached_property
    def degrees(self) -> Array:
        return np.asarray(np.diff(self.both_ways.indptr))

    @cached_property
    def strengths(self) -> Array:
        """The sum of each node's weights."""
        return np.asarray(self.both_ways.sum(axis=1))

    @cached_property
    def mean_weight(self) -> float:
        return float(self.both_ways.data.mean(dtype=float))

    @cached_property
    def is_weighted(self) -> bool:
        weights = self.sample.data
        return not weights.min(initial=1) == 1 == weights.max(initial=1)

    def on_parts(self, work: Callable[..., Found], *arguments: Any) -> list[Found]:
        """Call `work` on matrices of the whole shape that share out the rows, perhaps just one."""
        return [work(self.both_ways, *arguments)]

    def sums(self, values: Array, times: Callable[[Sparse, Array], Array]) -> Array:
        """Return the product with a dense matrix. `times` computes it for edges at hand."""
        return times(self.both_ways, values)

    def rows_beside(self, rows: Callable[[slice], Matrix]) -> Matrix:
        """Return a matrix that lies where the edges do, given the function that makes its rows."""
        return rows(slice(None))


class RemoteEdges(Edges):
    """An adjacency matrix in shards. Only a `sample` of it is at hand."""

    is_whole = False

    def __init__(self, shards: list[ShardFacts]) -> None:
        self.matrix = self.both_ways = self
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

    def means(self, values: RemoteRows) -> RemoteRows:
        """Return the mean of each node's neighbours' rows. An isolated node keeps its own."""
        raise NotImplementedError

    def rows_of(self, pieces: Iterable[Matrix]) -> RemoteRows:
        """Hand a matrix to the same cluster, some rows at a time."""
        raise NotImplementedError

    def rows_beside(self, rows: Callable[[slice], Matrix]) -> RemoteRows:
        first = rows(slice(_FIRST_ROWS))
        blocks = row_blocks(self.shape[0], bytes_of(first) // first.shape[0] // _BYTES_PER_CELL)
        return self.rows_of(_laid_out_like(first, rows(block)) for block in blocks)


def _laid_out_like(first: Matrix, piece: Matrix) -> Matrix:
    if sp.issparse(first):
        return as_csr(piece)
    return piece.toarray() if sp.issparse(piece) else piece


def edges_of(adjacency: Sparse) -> Edges:
    return adjacency if isinstance(adjacency, Edges) else Edges(adjacency)
