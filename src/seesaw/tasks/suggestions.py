"""Each node's likeliest new links, without scoring or storing every pair."""

from collections.abc import Callable, Iterator

import numpy as np

from seesaw.arrays import Array, Sparse, row_of_entries, undirected
from seesaw.kernels.paths import nearby
from seesaw.tasks.pairs import NO_SIDE

_EVERY_PAIR_NODES = 400
_MOST_NODES_TO_MATCH = 30_000
_CELLS = 1 << 23


def pairs_to_score(nodes: int, top: int) -> int:
    if nodes <= _EVERY_PAIR_NODES:
        return nodes * nodes
    return nodes * top * (5 if nodes <= _MOST_NODES_TO_MATCH else 3)


def suggest(
    adjacency: Sparse,
    sides: Array | None,
    vectors: Array | None,
    scorer: Callable[[Array], Array],
    top: int,
) -> tuple[Array, Array]:
    """Return unlinked pairs and their scores, by source and then best first.

    Beyond a small graph, the model ranks a shortlist: the nodes that most short paths reach,
    those with the most similar `vectors`, and the best linked.
    """
    both_ways, found = undirected(adjacency), []
    nodes = both_ways.shape[0]
    edges = row_of_entries(both_ways).astype(np.int64) * nodes + both_ways.indices
    for rows, listed in _shortlists(both_ways, sides, vectors, min(top, nodes)):
        codes = np.unique((rows[:, None] * nodes + listed)[listed >= 0])
        known = edges[both_ways.indptr[rows[0]] : both_ways.indptr[rows[-1] + 1]]
        pairs = np.column_stack(np.divmod(np.setdiff1d(codes, known, assume_unique=True), nodes))
        pairs = pairs[pairs[:, 0] != pairs[:, 1]]
        if sides is not None:
            first, second = sides[pairs].T
            pairs = pairs[(first != second) | (first == NO_SIDE)]
        scores = scorer(pairs) if len(pairs) else np.empty(0)
        order = np.lexsort((-scores, pairs[:, 0]))
        place = np.arange(len(pairs)) - np.searchsorted(pairs[:, 0], pairs[:, 0])
        found.append((pairs[order[place < top]], scores[order[place < top]]))
    return np.vstack([pairs for pairs, _ in found]), np.concatenate([scores for _, scores in found])


def _shortlists(
    both_ways: Sparse, sides: Array | None, vectors: Array | None, top: int
) -> Iterator[tuple[Array, Array]]:
    """Consecutive rows, and their candidates with -1 in the spare places."""
    nodes = both_ways.shape[0]
    if nodes <= max(_EVERY_PAIR_NODES, 5 * top):
        for rows in np.array_split(np.arange(nodes), nodes**2 // (_CELLS >> 5) + 1):
            yield rows, np.tile(np.arange(nodes), (len(rows), 1))
        return
    marks = np.empty(0, np.int8) if sides is None else sides
    popular = np.argsort(-np.diff(both_ways.indptr), kind="stable")
    # Each side has a list of its own, so that no node passes over all the nodes of its side.
    popular_for = {mark: popular[marks[popular] != mark] for mark in set(marks) - {NO_SIDE}}
    if vectors is not None:
        vectors = vectors - vectors.mean(axis=0)
        vectors /= np.linalg.norm(vectors, axis=1, keepdims=True) + 1e-12
    step = max((_CELLS >> 5) // (5 * top), 1)
    for first in range(0, nodes, step):
        rows = np.arange(first, min(first + step, nodes))
        near = np.full((len(rows), 3 * top), -1)
        nearby(both_ways.indptr, both_ways.indices, marks, first, near)
        # Whoever has too few nodes nearby is topped up with the best linked that they lack.
        for row in np.flatnonzero(near[:, top - 1] < 0):
            node = first + int(row)
            others = popular if sides is None else popular_for.get(sides[node], popular)
            near[row, -top:] = _best_linked(both_ways, others, node, top)
        lists = [near]
        if vectors is not None and nodes <= _MOST_NODES_TO_MATCH:
            lists.append(_most_similar(vectors, both_ways, sides, rows, 2 * top))
        yield rows, np.hstack(lists)


def _best_linked(both_ways: Sparse, popular: Array, node: int, count: int) -> Array:
    linked = {node, *both_ways.indices[both_ways.indptr[node] : both_ways.indptr[node + 1]]}
    others = (other for other in popular if other not in linked)
    return np.array([next(others, -1) for _ in range(count)])


def _most_similar(
    vectors: Array, both_ways: Sparse, sides: Array | None, rows: Array, count: int
) -> Array:
    best = []
    for chunk in np.array_split(rows, len(rows) * len(vectors) // _CELLS + 1):
        unlike = -vectors[chunk] @ vectors.T
        unlike[both_ways[chunk].nonzero()] = np.inf
        if sides is not None:
            unlike[sides[chunk, None] == sides] = np.inf
        best.append(np.argpartition(unlike, count, axis=1)[:, :count])
    return np.vstack(best)
