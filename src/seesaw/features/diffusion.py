"""Spreading the values of some nodes, such as their training labels, over the graph."""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np

from seesaw import mapped
from seesaw.arrays import Array, Sparse, unique
from seesaw.features.neighbours import Neighbours
from seesaw.features.structure import mean_operator
from seesaw.kernels.products import times
from seesaw.remote import edges_of
from seesaw.runtime import Runtime
from seesaw.store.recent import Recent

_FOLDS = 10
_RECENT = Recent()


def averaging(adjacency: Sparse) -> Sparse | Callable[[Array], Array]:
    """Return the `mean` for `diffuse`: a matrix, or a function if the edges must not be copied."""
    if edges_of(adjacency).is_whole and not mapped.spills():
        return mean_operator(adjacency)
    return Neighbours(adjacency, Runtime(1)).means


def diffuse(
    mean: Sparse | Callable[[Array], Array], start: Array, spread: float, hops: int
) -> Array:
    """Return personalised PageRank from `start`. `mean` averages over a node's neighbours."""
    values, restart = start, mapped.by_rows(lambda rows: (1 - spread) * rows, start)
    average = mean if callable(mean) else partial(times, mean)
    for _ in range(hops if spread else 0):
        values = mapped.by_rows(lambda new, own: spread * new + own, average(values), restart)
    return values


def placed(values: Array, rows: Array, nodes: int) -> Array:
    """Return the values in their nodes' rows, beside a column of ones that marks those rows."""
    matrix = mapped.zeros((nodes, values.shape[1] + 1), np.float32)
    matrix[rows, :-1], matrix[rows, -1] = values, 1
    return matrix


def weighted_means(reached: Array, prior: Array, prior_weight: float) -> Array:
    """Turn `placed` rows that have spread into means, which are `prior` where none arrived."""
    return mapped.by_rows(
        lambda rows: (rows[:, :-1] + prior_weight * prior) / (rows[:, -1:] + prior_weight), reached
    )


def out_of_fold(rows: Array, train: Array, count: int = _FOLDS) -> Iterator[tuple[Array, Array]]:
    """Yield masks: of some of these rows, and of the training labels that those may read.

    A training row reads none of its own fold. Leaving out only its own would not do, since among
    the leaves of one hub that would give it away. Any other row reads them all.
    """
    folds = np.full(max(rows.max(initial=0), train.max(initial=0)) + 1, count, np.int8)
    folds[train] = np.random.default_rng(0).permutation(len(train)) % count
    for fold in unique(asked := folds[rows]):
        yield asked == fold, folds[train] != fold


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
    for done, (is_asked, is_used) in enumerate(out_of_fold(train, train), 2):
        result[train[is_asked]] = columns(is_used, train[is_asked])
        advance(done / (_FOLDS + 1))
    return result
