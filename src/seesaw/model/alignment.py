"""Keeping new vectors in the space of earlier ones, so that what was built on those still works."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from seesaw.arrays import Array
from seesaw.data.columns import rows_of
from seesaw.notes import Note

LEAST_SHARED = 10  # nodes
_WANTED, _POOR = 0.97, 0.8  # mean cosines
_RIDGE = 1e-4  # of the mean variance
_MOST_ROWS = 100_000

_ALIGNED = (
    "The vectors of the {shared:,} earlier nodes have a mean cosine of {cosine:.3f} with their "
    "earlier ones."
)
_NARROWED = (
    "the vectors have the width of the earlier ones, {width}, and not their method's, {own}. To "
    "keep that, leave out `warm_start`."
)
_FAR = (
    "the new vectors fit the earlier ones poorly, with a mean cosine of {cosine:.2f}, so most "
    "nodes were held near their earlier place. If the graph or the method has changed that much, "
    "leave out `warm_start`."
)


@dataclass(frozen=True)
class Alignment:
    """An affine map into the earlier space, and what then holds each node near its old place."""

    matrix: Array  # its last row is the intercept
    offsets: Array | None  # for each node of training

    def apply(self, vectors: Array, origin: Array | None = None) -> Array:
        mapped = vectors @ self.matrix[:-1] + self.matrix[-1]
        if self.offsets is not None:
            mapped += (
                self.offsets if origin is None else self.offsets[origin] * (origin >= 0)[:, None]
            )
        return np.asarray(mapped, np.float32)


@dataclass(frozen=True)
class EarlierVectors:
    ids: list[str]
    vectors: Array

    def rows_for(self, ids: list[str]) -> Array:
        """Return the earlier row of each of these nodes, or -1."""
        return rows_of(pl.Series(ids, dtype=pl.String), self.ids)

    def start_for(self, ids: list[str]) -> Array:
        """Return the earlier vector of each of these nodes, with NaN for a new one."""
        rows = self.rows_for(ids)
        return np.where(rows[:, None] >= 0, self.vectors[rows], np.float32(np.nan))

    def alignment(self, ids: list[str], vectors: Array) -> tuple[Alignment, list[Note]]:
        """Fit the map by ridge regression on the nodes that both have.

        What is left of a node's move is partly the luck of training. If the mean cosine falls
        short, the smallest moves are undone first, so that the nodes that changed still move.
        """
        rows = self.rows_for(ids)
        shared = np.flatnonzero(rows >= 0)
        old, every = self.vectors[rows[shared]], len(shared) // _MOST_ROWS + 1
        matrix = _ridge(vectors[shared[::every]], old[::every])
        moves = Alignment(matrix, None).apply(vectors[shared]) - old
        first, offsets = _mean_cosine(old, old + moves), None
        if first < _WANTED:
            noise = _noise(old[::every], moves[::every])
            offsets = np.zeros((len(ids), old.shape[1]), np.float32)
            offsets[shared] = _shrunk(moves, noise) - moves
            moves += offsets[shared]
        notes = [
            Note("aligned", _ALIGNED, shared=len(shared), cosine=_mean_cosine(old, old + moves))
        ]
        notes += [Note.warning("poorly-aligned", _FAR, cosine=first)] * (first < _POOR)
        if (own := vectors.shape[1]) > (width := old.shape[1]):
            notes.append(Note.warning("narrowed", _NARROWED, width=width, own=own))
        return Alignment(matrix, offsets), notes


def _ridge(new: Array, old: Array) -> Array:
    centre = new.mean(axis=0, dtype=np.float64)
    centred = new - centre
    gram = centred.T @ centred
    gram += (_RIDGE * gram.diagonal().mean() + 1e-30) * np.eye(len(gram))
    weights = np.linalg.solve(gram, centred.T @ old)
    return np.vstack([weights, old.mean(axis=0) - centre @ weights]).astype(np.float32)


def _shrunk(moves: Array, noise: float) -> Array:
    """Apply Breiman's garrote: a move within the noise is undone, and a long one hardly changes."""
    squares = np.square(moves).sum(axis=1, keepdims=True).clip(1e-30)
    return np.asarray(moves * (1 - noise**2 / squares).clip(0))


def _noise(old: Array, moves: Array) -> float:
    """Return the least length of move that must be taken for noise to reach the wanted cosine."""
    low, high = 0.0, float(np.linalg.norm(moves, axis=1).max())
    for _ in range(16):
        middle = (low + high) / 2
        is_enough = _mean_cosine(old, old + _shrunk(moves, middle)) >= _WANTED
        low, high = (low, middle) if is_enough else (middle, high)
    return high


def _mean_cosine(old: Array, new: Array) -> float:
    lengths = [np.linalg.norm(each, axis=1) for each in (old, new)]
    cosines = np.einsum("ij,ij->i", old, new) / (lengths[0] * lengths[1]).clip(1e-30)
    return float(np.where(lengths[0] > 0, cosines, 1).mean())
