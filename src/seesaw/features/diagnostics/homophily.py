"""How far linked nodes share a label. Only edges between two labelled nodes count."""

from dataclasses import dataclass

import numpy as np

from seesaw.arrays import Array, Sparse, undirected
from seesaw.kernels.homophily import count_label_pairs


@dataclass(frozen=True)
class Homophily:
    edge: float  # the share of edges inside a class
    node: float  # the mean of `node_homophily`
    adjusted: float  # edge homophily above chance: 0 for a random wiring, 1 at most
    label_informativeness: float  # how much of a label's entropy a neighbour's label explains


def _counted(adjacency: Sparse, labels: Array) -> tuple[Array, Array]:
    """Return how many arcs join each pair of classes, and the `node_homophily`."""
    both_ways, classes = undirected(adjacency), int(labels.max(initial=0)) + 1
    pairs, shares = np.zeros((classes, classes), np.int64), np.full(len(labels), np.nan)
    indptr, indices = (np.asarray(a, np.int32) for a in (both_ways.indptr, both_ways.indices))
    count_label_pairs(indptr, indices, labels.astype(np.int32), pairs, shares)
    return pairs, shares


def node_homophily(adjacency: Sparse, labels: Array) -> Array:
    """Return the share of each node's labelled neighbours that have its label, or NaN if none."""
    return _counted(adjacency, labels)[1]


def measure_homophily(adjacency: Sparse, labels: Array) -> Homophily | None:
    """None where the labelled edges touch fewer than two classes, so that chance is undefined."""
    pairs, by_node = _counted(adjacency, labels)
    sizes, arcs = pairs.sum(axis=1), max(pairs.sum(), 1)
    shares, joint = sizes[sizes > 0] / arcs, pairs[pairs > 0] / arcs
    if len(shares) < 2:
        return None
    edge, chance = float(pairs.trace() / arcs), float(np.sum(shares**2))
    return Homophily(
        edge=edge,
        node=float(np.nanmean(by_node)),
        adjusted=(edge - chance) / (1 - chance),
        label_informativeness=float(
            2 - np.sum(joint * np.log(joint)) / np.sum(shares * np.log(shares))
        ),
    )
