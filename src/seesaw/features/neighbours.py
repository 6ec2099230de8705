"""Sums and means over each node's neighbours, with no copy of the graph."""

from functools import cached_property, partial

import numpy as np

from seesaw.arrays import Array, Matrix, Sparse
from seesaw.kernels.products import times
from seesaw.remote import edges_of
from seesaw.runtime import Runtime


class Neighbours:
    """Edges count both ways, by their weights. A cluster that holds the graph does the work."""

    def __init__(self, adjacency: Sparse, runtime: Runtime) -> None:
        self.edges = edges = edges_of(adjacency)
        shards = runtime.shards if edges.is_whole else None  # remote edges have their own
        self._is_local = edges.is_whole and not shards
        self.sums = partial(edges.sums, times=shards.times if shards else times)

    @cached_property
    def _shares(self) -> Array:
        return np.asarray(1 / np.where(self.edges.degrees > 0, self.edges.strengths, np.float32(1)))

    def means(self, values: Matrix) -> Matrix:
        """Return the mean of the neighbours' rows. An isolated node keeps its own."""
        if isinstance(values, np.ndarray):
            return self._divided(self.sums(values), values, slice(None))
        return self.edges.both_ways.means(values)  # the rows lie beside the edges

    def means_by_rows(self, values: Matrix) -> Matrix:
        """Likewise, for a reader of some rows at a time. On one machine, no whole is ever held."""
        return _MeansByRows(self, values) if self._is_local else self.means(values)

    def _divided(self, sums: Array, values: Array, rows: Array | slice) -> Array:
        alone = np.flatnonzero(self.edges.degrees[rows] == 0)
        sums *= self._shares[rows, None]
        sums[alone] = values[rows][alone]
        return sums


class _MeansByRows:
    def __init__(self, neighbours: Neighbours, values: Array) -> None:
        self._neighbours, self._values = neighbours, np.ascontiguousarray(values, np.float32)
        self.shape = values.shape

    def __getitem__(self, rows: Array | slice) -> Array:
        sums = times(self._neighbours.edges.both_ways[rows], self._values)
        return self._neighbours._divided(sums, self._values, rows)
