"""How far linked nodes share a label. Only edges between two labelled nodes count."""

from dataclasses import dataclass

import numpy as np

from seesaw.arrays import Array, Sparse, row_of_entries, undirected


@dataclass(frozen=True)
class Homophily:
    edge: float  # the share of edges inside a class
    node: float  # the mean of `node_homophily`
    adjusted: float  # edge homophily above chance: 0 for a random wiring, 1 at most
    label_informativeness: float  # how much of a label's entropy a neighbour's label explains


def _labelled_arcs(adjacency: Sparse, labels: Array) -> tuple[Array, Array]:
    both_ways = undirected(adjacency)
    sources, targets = row_of_entries(both_ways), both_ways.indices
    known = (labels[sources] >= 0) & (labels[targets] >= 0)
    return sources[known], targets[known]


def node_homophily(adjacency: Sparse, labels: Array) -> Array:
    """Return the share of each node's labelled neighbours that have its label, or NaN if none."""
    sources, targets = _labelled_arcs(adjacency, labels)
    alike = np.bincount(sources, labels[sources] == labels[targets], len(labels))
    total = np.bincount(sources, minlength=len(labels))
    return np.where(total > 0, alike / np.maximum(total, 1), np.nan)


def measure_homophily(adjacency: Sparse, labels: Array) -> Homophily | None:
    """None where the labelled edges touch fewer than two classes, so that chance is undefined."""
    sources, targets = _labelled_arcs(adjacency, labels)
    shares = np.unique(labels[sources], return_counts=True)[1] / max(len(sources), 1)
    if len(shares) < 2:
        return None
    pairs = labels[sources] * (labels.max() + 1) + labels[targets]
    joint = np.unique(pairs, return_counts=True)[1] / len(sources)
    edge = float(np.mean(labels[sources] == labels[targets]))
    chance = float(np.sum(shares**2))
    return Homophily(
        edge=edge,
        node=float(np.nanmean(node_homophily(adjacency, labels))),
        adjusted=(edge - chance) / (1 - chance),
        label_informativeness=float(
            2 - np.sum(joint * np.log(joint)) / np.sum(shares * np.log(shares))
        ),
    )
