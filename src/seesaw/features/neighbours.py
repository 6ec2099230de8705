"""Sums and means over each node's neighbours, with no copy of the graph."""

from functools import cached_property

import numpy as np

from seesaw.arrays import Array, Sparse, undirected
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
