"""How far linked nodes share a label. Only edges between two labelled nodes count."""

from dataclasses import dataclass

import numpy as np

from seesaw.arrays import Array, Sparse, undirected
from seesaw.kernels.homophily import count_classes_around, fill_shares


@dataclass(frozen=True)
class Homophily:
    edge: float  # the share of edges inside a class
    node: float  # the mean of `node_homophily`
    adjusted: float  # edge homophily above chance: 0 for a random wiring, 1 at most
    label_informativeness: float  # how much of a label's entropy a neighbour's label explains


def _as_arrays(adjacency: Sparse, labels: Array) -> list[Array]:
    both_ways = undirected(adjacency)
    return [np.array(a, np.int32, copy=None) for a in (both_ways.indptr, both_ways.indices, labels)]


def node_homophily(adjacency: Sparse, labels: Array) -> Array:
    """Return the share of each node's labelled neighbours that have its label, or NaN if none."""
    (indptr, indices, labels), shares = _as_arrays(adjacency, labels), np.full(len(labels), np.nan)
    fill_shares(indptr, indices, labels, shares)
    return shares


def measure_homophily(adjacency: Sparse, labels: Array) -> Homophily | None:
    """None where the labelled edges touch fewer than two classes, so that chance is undefined."""
    indptr, indices, labels = _as_arrays(adjacency, labels)
    order, classes = np.argsort(labels, kind="stable"), int(labels.max(initial=0)) + 1
    members = np.split(order, labels[order].searchsorted(np.arange(classes)))[1:]
    inside, pairs = 0, []
    for own, nodes in enumerate(members):  # a row at a time, as there may be very many classes
        counts = np.zeros(classes + 1, np.int64)
        count_classes_around(indptr, indices, labels, nodes, counts)
        inside += counts[own]
        pairs.append(counts[np.flatnonzero(counts[:-1])])
    sizes = np.array([row.sum() for row in pairs if len(row)])
    if len(sizes) < 2:
        return None
    shares, joint = sizes / sizes.sum(), np.concatenate(pairs) / sizes.sum()
    edge, chance = float(inside / sizes.sum()), float(np.sum(shares**2))
    return Homophily(
        edge=edge,
        node=float(np.nanmean(node_homophily(adjacency, labels))),
        adjusted=(edge - chance) / (1 - chance),
        label_informativeness=float(
            2 - np.sum(joint * np.log(joint)) / np.sum(shares * np.log(shares))
        ),
    )
