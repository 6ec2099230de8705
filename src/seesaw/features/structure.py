"""Attributes that come from the edges alone."""

import numpy as np
import scipy.sparse as sp

from seesaw.arrays import Array, Matrix, Sparse, degrees, undirected


def degree_profile(adjacency: Sparse) -> Array:
    """The stand-in for a graph with no attributes: a node's degree, and its neighbours'.

    The columns are the log degree, the mean and spread of the neighbours' log degrees, the log
    of the weighted out- and in-degrees, and a soft one-hot of the log degree.
    """
    pattern = undirected(adjacency).astype(bool).astype(np.float64)
    degree = np.diff(pattern.indptr)
    own = np.log1p(degree)
    mean, square = (pattern @ values / np.maximum(degree, 1) for values in (own, own**2))
    spread = np.sqrt(np.maximum(square - mean**2, 0))
    strengths = [np.log1p(adjacency.sum(axis=axis)) for axis in (1, 0)]
    bumps = np.exp(-4 * (own[:, None] - np.arange(0, 8, 0.5)) ** 2)
    return np.column_stack([own, mean, spread, *strengths, bumps * (bumps > 1e-3)])


def degree_one_hot(adjacency: Sparse) -> Matrix:
    """One column for each exact degree that occurs."""
    _, column = np.unique(degrees(adjacency), return_inverse=True)
    return sp.csr_array((np.ones(len(column), np.float32), (np.arange(len(column)), column)))
