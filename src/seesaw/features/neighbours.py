"""Sums and means over each node's neighbours, with no copy of the graph."""

from collections.abc import Callable
from functools import cached_property, partial

import numpy as np

from seesaw.arrays import Array, Matrix, Sparse, undirected
from seesaw.kernels.products import times
from seesaw.remote import RemoteEdges, RemoteRows
from seesaw.runtime import Runtime


class Neighbours:
    """Edges count both ways, by their weights. A cluster that holds the graph does the work."""

    both_ways: Sparse
    sums: Callable[[Array], Array]

    def __init__(self, adjacency: Sparse, runtime: Runtime) -> None:
        self._is_local = not (isinstance(adjacency, RemoteEdges) or runtime.shards)
        if isinstance(adjacency, RemoteEdges):
            self.both_ways, self.sums = adjacency, adjacency.sums
            self.degrees, self.strengths = adjacency.degrees, adjacency.strengths
            self.mean_weight = adjacency.mean_weight
        else:
            self.both_ways = undirected(adjacency)
            self.sums = partial(runtime.shards.times if runtime.shards else times, self.both_ways)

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
    def _shares(self) -> Array:
        return np.asarray(1 / np.where(self.degrees > 0, self.strengths, np.float32(1)))

    def means(self, values: Matrix) -> Matrix:
        """Return the mean of the neighbours' rows. An isolated node keeps its own."""
        if isinstance(values, RemoteRows):
            return self.both_ways.means(values)
        return self._divided(self.sums(values), values, slice(None))

    def means_by_rows(self, values: Matrix) -> Matrix:
        """Likewise, for a reader of some rows at a time. On one machine, no whole is ever held."""
        return _MeansByRows(self, values) if self._is_local else self.means(values)

    def _divided(self, sums: Array, values: Array, rows: Array | slice) -> Array:
        alone = np.flatnonzero(self.degrees[rows] == 0)
        sums *= self._shares[rows, None]
        sums[alone] = values[rows][alone]
        return sums


class _MeansByRows:
    def __init__(self, neighbours: Neighbours, values: Array) -> None:
        self._neighbours, self._values = neighbours, np.ascontiguousarray(values, np.float32)
        self.shape = values.shape

    def __getitem__(self, rows: Array | slice) -> Array:
        sums = times(self._neighbours.both_ways[rows], self._values)
        return self._neighbours._divided(sums, self._values, rows)
