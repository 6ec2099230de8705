"""Communities by Leiden, each with the attributes and the nodes that set it apart."""

import math

import numpy as np
import polars as pl
import scipy.sparse as sp

from seesaw.arrays import Array, Sparse
from seesaw.errors import SeesawError, a_few
from seesaw.explore.portrait import Portrait
from seesaw.notes import Message

_ITERATIONS = 10
_MOST_DESCRIBED, _MOST_TRAITS = 200, 3
_LEAST_DEVIATIONS = 0.3  # of an attribute, by which a community's mean must stand out
_FALSE_TRAITS = 0.01  # the chance that noise alone gives a community a trait


def leiden(both_ways: Sparse, resolution: float, seed: int) -> Array:
    """Return each node's community. They are numbered from 0, the largest first."""
    from graspologic_native import leiden_csr

    if not 0 < resolution < math.inf:
        template = (
            "`resolution` is {value}. Give a number above 0, and more for smaller communities."
        )
        raise SeesawError(Message(template, value=resolution))
    nodes, weights = both_ways.shape[0], both_ways.data.astype(np.float64)
    groups = nodes + np.arange(nodes)
    if both_ways.nnz:
        arrays = (
            both_ways.indptr.astype(np.int64),
            both_ways.indices.astype(np.int32),
            weights / weights.mean(),
        )
        found = leiden_csr(*arrays, nodes, resolution, iterations=_ITERATIONS, seed=seed)[1]
        groups[list(found)] = list(found.values())
    _, firsts, groups, sizes = np.unique(groups, True, True, True)
    return np.argsort(np.lexsort((firsts, -sizes)))[groups]


def modularity(both_ways: Sparse, groups: Array) -> float:
    between = (_members(groups) @ both_ways @ _members(groups).T).astype(np.float64)
    total = between.sum() or 1
    return float(between.trace() / total - np.square(between.sum(axis=1) / total).sum())


def described(portrait: Portrait, groups: Array) -> pl.DataFrame:
    """Return a row for each community: its size, how closed it is, and a description."""
    members, both_ways = _members(groups), portrait.neighbours.edges.both_ways
    between, sizes = members @ both_ways @ members.T, np.bincount(groups)
    order = np.lexsort((-portrait.neighbours.edges.strengths, groups))
    traits = _traits(portrait, members[:_MOST_DESCRIBED])
    descriptions = []
    for group, nodes in enumerate(np.split(order, sizes.cumsum()[:-1])):
        hubs = a_few(portrait.graph.ids[node] for node in nodes[:3])
        descriptions.append(
            "; ".join([*(traits[group] if group < len(traits) else ()), f"around {hubs}"])
        )
    inside = between.diagonal() / np.where(between.sum(axis=1) > 0, between.sum(axis=1), np.nan)
    columns = {
        "nodes": sizes,
        "inside": pl.Series(inside).fill_nan(None),
        "description": descriptions,
    }
    return pl.DataFrame(columns).with_row_index("community").cast({"community": pl.Int64})


def _members(groups: Array) -> Sparse:
    return sp.csr_array((np.ones(len(groups)), (groups, np.arange(len(groups)))))


def _traits(portrait: Portrait, members: Sparse) -> list[list[str]]:
    """Name for each community the attributes whose mean is furthest from that of all nodes."""
    if (matrix := portrait.attributes) is None:
        return []
    mean, sizes = matrix.mean(axis=0), members.sum(axis=1)[:, None]
    spread = np.sqrt(((matrix * matrix).mean(axis=0) - mean**2).clip(1e-12))
    sums, filled = (sp.csr_array(members @ each).toarray() for each in (matrix, matrix != 0))
    gaps = (sums / sizes - mean) / spread
    noise = np.sqrt(2 * np.log(2 * len(mean) / _FALSE_TRAITS) / sizes)
    # A word that one member has would stand out in any small group.
    is_clear = (np.abs(gaps) > np.maximum(noise, _LEAST_DEVIATIONS)) & (
        filled >= np.maximum(3, sizes / 10)
    )
    is_mark = np.asarray((matrix < 0).sum(axis=0) == 0)
    found = []
    for gap, clear, share in zip(gaps, is_clear, filled / sizes, strict=True):
        columns = [c for c in np.argsort(-np.abs(gap) * clear)[:_MOST_TRAITS] if clear[c]]
        found.append(
            [
                f"{portrait.names[c]} in {share[c]:.0%}"
                if is_mark[c]
                else f"{'high' if gap[c] > 0 else 'low'} {portrait.names[c]}"
                for c in columns
            ]
        )
    return found
