"""How far linked nodes share a label. Only edges between two labelled nodes count."""

from dataclasses import dataclass
from functools import reduce
from operator import add

import numpy as np
import scipy.sparse as sp

from seesaw.arrays import Array, Sparse
from seesaw.kernels.homophily import count_classes_around, fill_shares
from seesaw.remote import edges_of


@dataclass(frozen=True)
class Homophily:
    edge: float  # the share of edges inside a class
    node: float  # the mean of `node_homophily`
    adjusted: float  # edge homophily above chance: 0 for a random wiring, 1 at most
    label_informativeness: float  # how much of a label's entropy a neighbour's label explains


def _as_arrays(both_ways: Sparse, labels: Array) -> list[Array]:
    return [np.array(a, np.int32, copy=None) for a in (both_ways.indptr, both_ways.indices, labels)]


def _shares(both_ways: Sparse, labels: Array) -> Array:
    (indptr, indices, labels), shares = _as_arrays(both_ways, labels), np.full(len(labels), np.nan)
    fill_shares(indptr, indices, labels, shares)
    return shares


def _class_pairs(both_ways: Sparse, labels: Array) -> Sparse:
    """Count the edges from each class to each class."""
    indptr, indices, labels = _as_arrays(both_ways, labels)
    order, classes = np.argsort(labels, kind="stable"), int(labels.max(initial=0)) + 1
    others, pairs = [], []
    # A row at a time, as there may be very many classes.
    for nodes in np.split(order, labels[order].searchsorted(np.arange(classes)))[1:]:
        counts = np.zeros(classes + 1, np.int64)
        count_classes_around(indptr, indices, labels, nodes, counts)
        others.append(np.flatnonzero(counts[:-1]))
        pairs.append(counts[others[-1]])
    starts = np.cumsum([0, *map(len, others)])
    return sp.csr_array((np.concatenate(pairs), np.concatenate(others), starts), (classes,) * 2)


def node_homophily(adjacency: Sparse, labels: Array) -> Array:
    """Return the share of each node's labelled neighbours that have its label, or NaN if none."""
    return reduce(np.fmax, edges_of(adjacency).on_parts(_shares, labels))


def measure_homophily(adjacency: Sparse, labels: Array) -> Homophily | None:
    """None where the labelled edges touch fewer than two classes, so that chance is undefined."""
    pairs = reduce(add, edges_of(adjacency).on_parts(_class_pairs, labels))
    sizes = pairs.sum(axis=1)[np.diff(pairs.indptr) > 0]
    if len(sizes) < 2:
        return None
    shares, joint = sizes / sizes.sum(), pairs.data / sizes.sum()
    edge, chance = float(pairs.diagonal().sum() / sizes.sum()), float(np.sum(shares**2))
    return Homophily(
        edge=edge,
        node=float(np.nanmean(node_homophily(adjacency, labels))),
        adjusted=(edge - chance) / (1 - chance),
        label_informativeness=float(
            2 - np.sum(joint * np.log(joint)) / np.sum(shares * np.log(shares))
        ),
    )
