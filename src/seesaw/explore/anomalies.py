"""Nodes that are strange by their attributes or by their links, each with its reason.

Each sign of strangeness is measured in deviations from what is usual at the node's degree, and a
node's score is that of its strongest sign.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np
import polars as pl
import scipy.sparse as sp

from seesaw.arrays import Array, Matrix, row_blocks, unique
from seesaw.explore.portrait import Portrait, narrowed, unit
from seesaw.features.neighbours import Neighbours
from seesaw.features.structure import mean_operator, path_counts

_LEAST_PEERS = 200  # nodes of about one degree, among which a sign is judged
_USUAL = 2.0  # deviations, below which no reason is given


@dataclass(frozen=True)
class _Sign:
    scores: Array
    reason: Callable[[int], str]


def strangeness(portrait: Portrait) -> pl.DataFrame:
    """Return each node's `id`, `score` and `reason`, the strangest first."""
    signs = [*_of_attributes(portrait), *_of_links(portrait)]
    scores = np.column_stack([sign.scores for sign in signs])
    strongest, score = scores.argmax(axis=1), scores.max(axis=1)
    reasons = [
        signs[sign].reason(node) if score[node] > _USUAL else "nothing stands out"
        for node, sign in enumerate(strongest)
    ]
    table = pl.DataFrame({"id": portrait.graph.ids, "score": score.round(3), "reason": reasons})
    return table.sort("score", descending=True, maintain_order=True)


def _deviations(values: Array, degrees: Array | None = None) -> Array:
    """Return how far each value is above its peers' median, in robust deviations."""
    peers = [np.arange(len(values))]
    if degrees is not None:
        cuts = unique(
            np.sort(degrees)[_LEAST_PEERS : -_LEAST_PEERS : max(_LEAST_PEERS, len(values) // 12)]
        )
        bands = cuts.searchsorted(degrees, "right")
        peers = [np.flatnonzero(bands == band) for band in unique(bands)]
    found = np.zeros(len(values))
    for rows in peers:
        low, middle, high = np.quantile(values[rows], [0.1, 0.5, 0.9])
        spread = max((high - middle) / 1.28, (high - low) / 2.56, 0.25 * values.std(), 1e-6)
        found[rows] = (values[rows] - middle) / spread
    return found


def _of_attributes(portrait: Portrait) -> Iterator[_Sign]:
    """Judge each group of columns by itself, or a few standardised numbers would drown a text."""
    for names, matrix in portrait.blocks:
        yield from _of_columns(names, matrix, portrait.neighbours)


def _of_columns(names: list[str], matrix: Matrix, neighbours: Neighbours) -> Iterator[_Sign]:
    def standing_out(node: int, usual: Array) -> str:
        gaps = matrix[[node]].mean(axis=0) - usual
        most = np.argsort(-np.abs(gaps), kind="stable")[:3]
        most = most[np.abs(gaps[most]) >= np.abs(gaps).max() / 2]
        return ", ".join(f"{names[c]} ({'high' if gaps[c] > 0 else 'low'})" for c in most)

    def against_neighbours(node: int) -> str:
        usual = matrix[neighbours.edges.both_ways[[node]].indices].mean(axis=0)
        return f"its attributes are unlike its neighbours': {standing_out(node, usual)}"

    mean, degrees = np.asarray(matrix.mean(axis=0)), neighbours.edges.degrees
    squares = (matrix * matrix).sum(axis=1) - 2 * (matrix @ mean) + mean @ mean
    own = _deviations(np.sqrt(squares.clip(0)))
    yield _Sign(own, lambda node: f"its attributes are unusual: {standing_out(node, mean)}")
    content, distance = narrowed(matrix), np.empty(len(degrees))
    means = mean_operator(neighbours.edges.both_ways)
    for rows in row_blocks(len(degrees), min(matrix.shape[1], 256)):
        gaps = matrix[rows] - means[rows] @ matrix
        distance[rows] = np.sqrt((gaps * gaps).sum(axis=1))
    angle = -(unit(content) * unit(neighbours.means(unit(content)))).sum(axis=1)
    together = _deviations(own + _deviations(distance, degrees) + _deviations(angle, degrees))
    yield _Sign(together * (degrees > 0), against_neighbours)


def _of_links(portrait: Portrait) -> Iterator[_Sign]:
    neighbours, degrees = portrait.neighbours, portrait.neighbours.edges.degrees
    edges = np.column_stack(sp.triu(neighbours.edges.both_ways).nonzero())
    shared = np.repeat(path_counts(neighbours.edges.both_ways, edges)[:, 0], 2)
    closed = np.bincount(edges.ravel(), shared, len(degrees)) / degrees.clip(1)
    yield _Sign(
        _deviations(closed),
        lambda node: (
            f"it is in a tight group: each link has {closed[node]:.0f} neighbours in common"
        ),
    )
    vectors = unit(portrait.vectors)
    # The mean cosine of two different neighbours, from the length of the neighbours' mean.
    alike = (degrees * np.square(neighbours.means(vectors)).sum(axis=1) - 1) / (degrees - 1).clip(1)
    yield _Sign(
        _deviations(-alike, degrees) * (degrees > 2),
        lambda node: f"its {degrees[node]:,} neighbours have little to do with each other",
    )
