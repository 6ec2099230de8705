"""Spreading the values of some nodes, such as their training labels, over the graph."""

from collections.abc import Callable
from functools import partial

import numpy as np

from seesaw.arrays import Array, Sparse
from seesaw.features.neighbours import Neighbours
from seesaw.features.structure import mean_operator
from seesaw.kernels.products import times
from seesaw.remote import RemoteEdges
from seesaw.runtime import Runtime
from seesaw.store.recent import Recent

_FOLDS = 10
_RECENT = Recent()


def averaging(adjacency: Sparse) -> Sparse | Callable[[Array], Array]:
    """Return the `mean` for `diffuse`: a matrix, or a function if a cluster holds the edges."""
    if isinstance(adjacency, RemoteEdges):
        return Neighbours(adjacency, Runtime(1)).means
    return mean_operator(adjacency)


def diffuse(
    mean: Sparse | Callable[[Array], Array], start: Array, spread: float, hops: int
) -> Array:
    """Return personalised PageRank from `start`. `mean` averages over a node's neighbours."""
    values, restart = start, (1 - spread) * start
    average = mean if callable(mean) else partial(times, mean)
    for _ in range(hops if spread else 0):
        values = spread * average(values) + restart
    return values


def placed(values: Array, rows: Array, nodes: int) -> Array:
    """Return the values in their nodes' rows, beside a column of ones that marks those rows."""
    matrix = np.zeros((nodes, values.shape[1] + 1), np.float32)
    matrix[rows] = np.column_stack([values, np.ones(len(rows))])
    return matrix


def weighted_means(reached: Array, prior: Array, prior_weight: float) -> Array:
    """Turn `placed` rows that have spread into means, which are `prior` where none arrived."""
    means: Array = (reached[:, :-1] + prior_weight * prior) / (reached[:, -1:] + prior_weight)
    return means


def neighbour_labels(
    adjacency: Sparse,
    train: Array,
    targets: Array,
    prior: Array,
    advance: Callable[[float], None] = lambda fraction: None,
) -> Array:
    """Return the mean training label one hop, two hops and further from each node.

    A training node sees only those outside its own fold, so its label never comes back to it.
    """
    given = adjacency, train, targets, prior
    return _RECENT.get(given, lambda: _neighbour_labels(*given, advance))


def _neighbour_labels(
    adjacency: Sparse, train: Array, targets: Array, prior: Array, advance: Callable[[float], None]
) -> Array:
    mean = mean_operator(adjacency)
    isolated = mean.diagonal() > 0
    degree = (np.diff(mean.indptr) * ~isolated).astype(np.float32)[:, None]

    def columns(is_used: Array, rows: Array | slice) -> Array:
        start = placed(targets[is_used], train[is_used], len(degree))
        start *= len(targets) / max(is_used.sum(), 1)
        first = times(mean, start)
        second = times(mean, first)
        reached = (first * degree, 0.5), (second, 0.02), (diffuse(mean, second, 0.8, 3), 0.002)
        means = [weighted_means(values[rows], prior, weight) for values, weight in reached]
        return np.hstack(means, dtype=np.float32)

    result = columns(np.ones(len(targets), bool), slice(None))
    folds = np.random.default_rng(0).permutation(len(targets)) % _FOLDS
    for fold in np.unique(folds):
        nodes = train[folds == fold]
        result[nodes] = columns(folds != fold, nodes)
        advance((fold + 2) / (_FOLDS + 1))
    return result
