"""Attributes that come from the edges alone."""

from functools import reduce
from operator import add

import numpy as np
import scipy.sparse as sp

from seesaw import mapped
from seesaw.arrays import Array, Matrix, Sparse, as_csr, degrees, undirected
from seesaw.kernels.jit import thread_count
from seesaw.kernels.paths import count_paths
from seesaw.remote import edges_of
from seesaw.store.recent import Recent

_RECENT = Recent()


def degree_profile(adjacency: Sparse) -> Array:
    """Describe each node by its degree and its neighbours', for a graph with no attributes.

    The columns are the log degree, the mean and spread of the neighbours' log degrees, the log
    of the weighted out- and in-degrees, and a soft one-hot of the log degree.
    """
    degree = (edges := edges_of(adjacency)).degrees
    sums = reduce(add, edges.on_parts(_log_sums, degree))
    strengths = (adjacency.sum(axis) for axis in (1, 0))
    return mapped.by_rows(_profile, degree, sums, *strengths)


def _profile(degree: Array, sums: Array, *strengths: Array) -> Array:
    own = np.log1p(degree)
    mean, square = sums.T / np.maximum(degree, 1)
    spread = np.sqrt(np.maximum(square - mean**2, 0))
    bumps = np.exp(-4 * (own[:, None] - np.arange(0, 8, 0.5)) ** 2)
    return np.column_stack([own, mean, spread, *np.log1p(strengths), bumps * (bumps > 1e-3)])


def _log_sums(both_ways: Sparse, degree: Array) -> Array:
    logs = np.log1p(degree)[:, None] ** [1, 2]
    rows = np.arange(both_ways.shape[0])
    return mapped.by_rows(lambda own: both_ways[own[0] : own[-1] + 1].astype(bool) @ logs, rows)


def degree_one_hot(adjacency: Sparse) -> Matrix:
    """Return one column for each exact degree that occurs."""
    _, column = np.unique(degrees(adjacency), return_inverse=True)
    return sp.csr_array((np.ones(len(column), np.float32), (np.arange(len(column)), column)))


def mean_operator(adjacency: Sparse) -> Sparse:
    """Return the weighted mean over each node's neighbours; an isolated node keeps its own."""
    both_ways = undirected(adjacency)
    if (is_alone := np.diff(both_ways.indptr) == 0).any():
        both_ways = both_ways + as_csr(sp.diags_array(is_alone.astype(np.float32)))
    shares = np.repeat(both_ways.sum(axis=1), np.diff(both_ways.indptr))
    np.divide(both_ways.data, shares, out=shares)
    return sp.csr_array((shares, both_ways.indices, both_ways.indptr), both_ways.shape)


def neighbour_extremes(mean: Sparse, values: Array) -> list[Array]:
    """Return each column's least and most among a node's neighbours. `mean` is the operator."""
    return [
        extreme.reduceat(column[mean.indices], mean.indptr[:-1])
        for column in values.T
        for extreme in (np.minimum, np.maximum)
    ]


def path_counts(both_ways: Sparse, pairs: Array, *, longer: bool = False) -> Array:
    """Return the columns of `count_paths`, the same whichever end of a pair comes first."""
    degree, (low, high) = np.diff(both_ways.indptr), np.sort(pairs, axis=1).T
    # A target's neighbours are read for every pair, and a source's only once.
    sources = np.asarray(np.where(degree[low] >= degree[high], low, high), np.int64)
    order = np.argsort(sources, kind="stable")
    counts = np.zeros((len(pairs), 3 + longer), np.float32)
    targets = low + high - sources
    ends = sources[order], targets[order]
    count_paths(both_ways.indptr, both_ways.indices, *ends, counts, thread_count())
    return counts[np.argsort(order)]


def structure(adjacency: Sparse) -> Array:
    """Return degrees, triangles and PageRank of each node, and the same of its neighbours."""
    return _RECENT.get(adjacency, lambda: _structure(adjacency))


def _structure(adjacency: Sparse) -> Array:
    both_ways, mean, nodes = undirected(adjacency), mean_operator(adjacency), adjacency.shape[0]
    degree = np.diff(both_ways.indptr).astype(np.float64)
    edges = np.column_stack(sp.triu(both_ways).nonzero())
    shared = np.repeat(path_counts(both_ways, edges)[:, 0], 2)
    closed = np.bincount(edges.ravel(), shared, nodes)
    pagerank = np.ones(nodes)
    for _ in range(20):
        pagerank = 0.15 + 0.85 * (mean.T @ pagerank)
    clustering = closed / np.maximum(degree * (degree - 1), 1)
    own = np.column_stack([np.log1p(degree), np.log1p(closed), clustering, np.log(pagerank)])
    columns = [degree_profile(adjacency)[:, :5], own[:, 1:], mean @ own[:, 1:], mean @ (mean @ own)]
    return np.column_stack([*columns, *neighbour_extremes(mean, own[:, :1])]).astype(np.float32)


def carried_over(rows: Array, origin: Array, both_ways: Sparse) -> Array:
    """Return each old node's row. A new node gets the mean of its nearest ones, or else of all."""
    is_known = origin >= 0
    carried = np.where(is_known[:, None], rows[origin], rows.mean(axis=0))
    while len(reached := np.flatnonzero(~is_known & (both_ways @ is_known > 0))):
        received = both_ways[reached].multiply(is_known).tocsr()
        carried[reached] = (received @ carried) / received.sum(axis=1)[:, None]
        is_known[reached] = True
    return carried
