"""Columns that describe a pair of nodes: the paths between them, and how alike they are."""

import numpy as np

from seesaw.arrays import Array, Sparse, undirected
from seesaw.features.structure import mean_operator, path_counts
from seesaw.kernels.paths import likest_neighbour
from seesaw.kernels.products import pair_dots, times
from seesaw.kernels.simd import LANES


class PairColumns:
    """Saved trees know a column by its place, so add new ones at the end."""

    def __init__(self, adjacency: Sparse, attributes: Array | None) -> None:
        self.both_ways, mean = undirected(adjacency), mean_operator(adjacency)
        self.degree = np.diff(self.both_ways.indptr).astype(np.float32)
        # Random vectors smoothed over the graph stay alike where long paths join two nodes.
        noise = np.random.default_rng(0).standard_normal((len(self.degree), 64), np.float32)
        self.views = _smoothed(noise, mean, (4, 12, 32))
        near_degree = mean @ np.log1p(self.degree)
        self.surroundings = np.column_stack(
            [near_degree, mean @ near_degree, mean @ (1 / (self.degree + 1))]
        )
        self.crossed = []
        if attributes is not None:
            padded = np.pad(attributes, ((0, 0), (0, -attributes.shape[1] % LANES)))
            own, near, *further = _smoothed(padded, mean, (0, 2, 6))
            self.views += [own, near, *further]
            self.crossed = [(own, near)]

    def of(self, pairs: Array) -> Array:
        paths = path_counts(self.both_ways, pairs, longer=True)
        low, high = np.sort(self.degree[pairs], axis=1).T
        overlaps = paths[:, 0] / np.maximum(low + high - paths[:, 0], 1), paths[:, 0] / (low + 1)
        columns = [paths, *overlaps, low, high, low * high, paths[:, 3] / np.sqrt(low * high + 1)]
        columns += [_dots(view, view, pairs) for view in self.views]
        for first, second in self.crossed:
            both = [_dots(first, second, pairs), _dots(second, first, pairs)]
            columns += list(np.sort(both, axis=0))
        pairs = np.sort(pairs, axis=1)
        is_swapped = self.degree[pairs[:, 0]] > self.degree[pairs[:, 1]]
        smaller, larger = np.where(is_swapped, pairs.T[::-1], pairs.T).astype(np.int64, order="C")
        columns += [self.surroundings[smaller], self.surroundings[larger]]
        for own, _ in self.crossed:
            columns += [self._likest(own, smaller, larger), self._likest(own, larger, smaller)]
        return np.column_stack(columns)

    def _likest(self, vectors: Array, nodes: Array, others: Array) -> Array:
        out = np.empty(len(nodes), np.float32)
        likest_neighbour(self.both_ways.indptr, self.both_ways.indices, vectors, nodes, others, out)
        return out


def unit_rows(vectors: Array) -> Array:
    centred = vectors - vectors.mean(axis=0)
    return np.asarray(centred / (np.linalg.norm(centred, axis=1, keepdims=True) + 1e-12))


def _smoothed(vectors: Array, mean: Sparse, steps: tuple[int, ...]) -> list[Array]:
    """Return centred unit vectors after so many steps of a lazy walk."""
    views = []
    for step in range(steps[-1] + 1):
        if step in steps:
            views.append(unit_rows(vectors))
        vectors = (vectors + times(mean, vectors)) / 2
    return [np.ascontiguousarray(view, np.float32) for view in views]


def _dots(first: Array, second: Array, pairs: Array) -> Array:
    dots = np.empty(len(pairs), np.float32)
    left, right = np.ascontiguousarray(pairs.T, np.int32)
    pair_dots(first, second, left, right, dots)
    return dots
