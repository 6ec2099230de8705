"""Sums and means over each node's neighbours, with no copy of the graph."""

from functools import cached_property

import numpy as np
import scipy.sparse as sp

from seesaw.arrays import Array, Sparse, row_blocks, undirected
from seesaw.kernels.products import times
from seesaw.runtime import Runtime


class Neighbours:
    """Edges count both ways, by their weights. A cluster that holds the graph does the work."""

    def __init__(self, adjacency: Sparse, runtime: Runtime) -> None:
        self.both_ways = undirected(adjacency)
        self._times = runtime.shards.times if runtime.shards else times

    @cached_property
    def degrees(self) -> Array:
        return np.asarray(np.diff(self.both_ways.indptr))

    @cached_property
    def strengths(self) -> Array:
        """The sum of each node's weights."""
        return np.asarray(self.both_ways.sum(axis=1))

    @cached_property
    def _shares(self) -> Array:
        return np.asarray(1 / np.where(self.degrees > 0, self.strengths, np.float32(1)))

    def sums(self, values: Array) -> Array:
        return np.asarray(self._times(self.both_ways, values))

    def means(self, values: Array) -> Array:
        """Return the mean of the neighbours' rows. An isolated node keeps its own."""
        means, alone = self.sums(values), np.flatnonzero(self.degrees == 0)
        means *= self._shares[:, None]
        means[alone] = values[alone]
        return means

    def echoes(self) -> Array:
        """Return the weight that each node's own row has in `means(means(values))`."""
        echoes, matrix = np.empty(len(self.degrees), np.float32), self.both_ways
        for rows in row_blocks(len(echoes), int(self.degrees.mean())):
            part = rows_of_matrix(matrix, rows)
            back = part.data * self._shares[part.indices]
            part.data = part.data * np.repeat(self._shares[rows], self.degrees[rows]) * back
            echoes[rows] = part.sum(axis=1)
        return np.where(self.degrees > 0, echoes, np.float32(1))


def rows_of_matrix(matrix: Sparse, rows: slice) -> Sparse:
    """Return a run of rows, without reading or copying their entries."""
    indptr = matrix.indptr[rows.start : rows.stop + 1]
    entries = slice(indptr[0], indptr[-1])
    part = sp.csr_array((len(indptr) - 1, matrix.shape[1]), dtype=matrix.dtype)
    # Its constructor would copy a small view of a large array.
    part.indptr, part.indices, part.data = (
        indptr - indptr[0],
        matrix.indices[entries],
        matrix.data[entries],
    )
    return part
