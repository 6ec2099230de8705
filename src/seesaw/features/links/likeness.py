"""Columns that describe a pair of nodes: the paths between them, and how alike they are."""

from itertools import product

import numpy as np
import scipy.sparse as sp

from seesaw.arrays import Array, Matrix, Sparse, as_csr, row_of_entries, undirected
from seesaw.features.structure import mean_operator, path_counts
from seesaw.kernels.paths import likest_neighbour
from seesaw.kernels.products import pair_dots, times
from seesaw.kernels.simd import LANES
from seesaw.kernels.sparse_pairs import sparse_pair_dots

_MOST_WORDS = 10_000_000  # in the neighbourhoods of all nodes together


class PairColumns:
    """Saved trees know a column by its place, so add new ones at the end."""

    def __init__(
        self, adjacency: Sparse, attributes: Array | None, words: Sparse | None = None
    ) -> None:
        """`words` are sparse attributes from `weighted_words`, which are compared exactly."""
        self.both_ways, mean = undirected(adjacency), mean_operator(adjacency)
        self.degree = np.diff(self.both_ways.indptr).astype(np.float32)
        # Random vectors smoothed over the graph stay alike where long paths join two nodes.
        noise = np.random.default_rng(0).standard_normal((len(self.degree), 64), np.float32)
        self.views = _smoothed(noise, mean, (4, 12, 32))
        near_degree = mean @ np.log1p(self.degree)
        self.surroundings = np.column_stack(
            [near_degree, mean @ near_degree, mean @ (1 / (self.degree + 1))]
        )
        self.words = None if words is None else (words, _unit_words(mean @ words))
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
        given, pairs = pairs, np.sort(pairs, axis=1)
        is_swapped = self.degree[pairs[:, 0]] > self.degree[pairs[:, 1]]
        smaller, larger = np.where(is_swapped, pairs.T[::-1], pairs.T).astype(np.int64, order="C")
        columns += [self.surroundings[smaller], self.surroundings[larger]]
        for own, _ in self.crossed:
            columns += [self._likest(own, smaller, larger), self._likest(own, larger, smaller)]
        if self.words:
            alike = [sparse_pair_dots(a, b, given) for a, b in product(self.words, repeat=2)]
            columns += [alike[0], *np.sort(alike[1:3], axis=0), alike[3]]
        return np.column_stack(columns)

    def _likest(self, vectors: Array, nodes: Array, others: Array) -> Array:
        out = np.empty(len(nodes), np.float32)
        likest_neighbour(self.both_ways.indptr, self.both_ways.indices, vectors, nodes, others, out)
        return out


def word_weights(attributes: Matrix, adjacency: Sparse) -> Array | None:
    """Return the inverse document frequency of each column, if they are sparse and not too many."""
    if not sp.issparse(attributes):
        return None
    received = undirected(adjacency).astype(bool) @ np.diff(attributes.indptr)
    if received.clip(max=attributes.shape[1]).sum() > _MOST_WORDS:
        return None
    holders = np.bincount(attributes.indices, minlength=attributes.shape[1])
    return np.asarray(np.log((attributes.shape[0] + 1) / (holders + 1)), np.float32)


def weighted_words(attributes: Matrix, weights: Array | None) -> Sparse | None:
    return None if weights is None else _unit_words(sp.csr_array(attributes).multiply(weights))


def _unit_words(words: Sparse) -> Sparse:
    words = as_csr(words)
    words.data /= np.sqrt(words.power(2).sum(axis=1))[row_of_entries(words)].clip(1e-20)
    return words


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
