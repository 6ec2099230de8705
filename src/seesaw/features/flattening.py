"""A place in the plane for each vector, near the vectors that are most like it."""

import numpy as np
from threadpoolctl import threadpool_limits

from seesaw.arrays import Array, row_blocks
from seesaw.kernels.layout import spread_out

_COMPONENTS, _MOST_TO_FIT = 30, 5000
_LEAST_TO_SPREAD, _NEIGHBOURS, _EPOCHS = 30, 12, 300
_LEAF, _TREES = 1024, 3


def flattened(vectors: Array) -> Array:
    """Return two columns, laid out as UMAP does from the first two principal components."""
    rng = np.random.default_rng(0)
    with threadpool_limits(1):  # so that the same vectors give the same map
        sample = vectors[rng.permutation(len(vectors))[:_MOST_TO_FIT]].astype(np.float64)
        centre = sample.mean(axis=0)
        axes = np.linalg.svd(sample - centre, full_matrices=False)[2][:_COMPONENTS].T
        main = np.vstack([(vectors[rows] - centre) @ axes for rows in row_blocks(*vectors.shape)])
        main = np.pad(main, ((0, 0), (0, 1)))
        if (
            main.shape[1] < 4
            or len(np.unique(main[:_MOST_TO_FIT].round(5), axis=0)) < _LEAST_TO_SPREAD
        ):
            return main[:, :2]
        main /= main[:, 0].std()
        places = 4 * main[:, :2]
        spread_out(places, nearest(main.astype(np.float32), _NEIGHBOURS, rng), _EPOCHS)
    return np.asarray(places)


def nearest(points: Array, count: int, rng: np.random.Generator) -> Array:
    """Return the `count` nearest others of each point, nearest first.

    Past a thousand points they are approximate: each is looked for in its leaf of a few trees,
    which halve the points along random directions.
    """
    trees = 1 if len(points) <= _LEAF else _TREES
    found: Array = np.empty((len(points), trees, count), np.int64)
    distances: Array = np.empty(found.shape, np.float32)
    for tree in range(trees):
        for leaf in _leaves(points, np.arange(len(points)), rng):
            own = points[leaf]
            squares = np.square(own).sum(axis=1)
            apart = squares - 2 * own @ own.T + squares[:, None]
            np.fill_diagonal(apart, np.inf)
            best = apart.argpartition(count, axis=1)[:, :count]
            found[leaf, tree], distances[leaf, tree] = (
                leaf[best],
                np.take_along_axis(apart, best, 1),
            )
    order = (found := found.reshape(len(points), -1)).argsort(axis=1)
    found, distances = (
        np.take_along_axis(a.reshape(found.shape), order, 1) for a in (found, distances)
    )
    distances[:, 1:][found[:, 1:] == found[:, :-1]] = np.inf  # found in two trees
    return np.take_along_axis(found, distances.argsort(axis=1)[:, :count], 1)


def _leaves(points: Array, rows: Array, rng: np.random.Generator) -> list[Array]:
    if len(rows) <= _LEAF:
        return [rows]
    first, second = points[rng.choice(rows, 2, replace=False)]
    halves = np.array_split(rows[np.argsort(points[rows] @ (first - second))], 2)
    return [leaf for half in halves for leaf in _leaves(points, half, rng)]
