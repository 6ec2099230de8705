"""Scores that are the product of two matrices, so that whole lists of them come cheaply."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import scipy.sparse as sp

from seesaw.arrays import Array, Matrix, Sparse, as_csr
from seesaw.kernels import ranking

_MOST_BY_INSERTION = 512


@dataclass(frozen=True)
class Factors:
    """A row for each candidate source and each candidate target. Either may be sparse.

    A pair's score is the dot product of its two rows, plus the `bias` of its target and its score
    in any further factors.
    """

    sources: Matrix
    targets: Matrix
    bias: Array | None = None
    plus: "Factors | None" = None
    _transposed: dict[int, Matrix] = field(default_factory=dict, init=False)

    def __post_init__(self) -> None:
        for name in ("sources", "targets"):
            matrix = getattr(self, name)
            plain = as_csr(matrix) if sp.issparse(matrix) else np.ascontiguousarray(matrix, "f")
            object.__setattr__(self, name, plain)

    def lists(self, side: int, rows: Array) -> Array:
        """Return the scores of these rows of one side with every row of the other."""
        own, others = (self.sources, self.targets)[:: -1 if side else 1]
        own = own[rows]
        if not sp.issparse(own):
            block = np.ascontiguousarray(
                (others @ own.T).T if sp.issparse(others) else own @ others.T
            )
        else:
            if side not in self._transposed:
                turned = as_csr(others.T) if sp.issparse(others) else np.ascontiguousarray(others.T)
                self._transposed[side] = turned
            block = dense_product(own, self._transposed[side])
        if self.plus:
            block += self.plus.lists(side, rows)
        if self.bias is not None:
            block += self.bias[rows, None] if side else self.bias
        return block

    def pairs(self, sources: Array, targets: Array) -> Array:
        """Return the score of each of these rows of the sources with its row of the targets."""
        left, right, out = self.sources, self.targets, np.empty(len(sources), np.float32)
        rows, others = (np.ascontiguousarray(side, np.int64) for side in (sources, targets))
        if sp.issparse(left) and sp.issparse(right):
            spread = np.zeros(left.shape[1], np.float32)
            ranking.sparse_dots(parts_of(left), parts_of(right), rows, others, spread, out)
        elif sp.issparse(left):
            ranking.mixed_dots(parts_of(left), right, rows, others, out)
        elif sp.issparse(right):
            ranking.mixed_dots(parts_of(right), left, others, rows, out)
        else:
            ranking.dense_dots(left, right, rows, others, out)
        if self.plus:
            out += self.plus.pairs(sources, targets)
        return out if self.bias is None else out + self.bias[targets]


def dense_product(left: Sparse, right: Matrix) -> Array:
    if not sp.issparse(right):
        return np.asarray(left @ right)
    out = np.zeros((left.shape[0], right.shape[1]), np.float32)
    ranking.add_sparse_product(parts_of(left), parts_of(right), out)
    return out


def parts_of(matrix: Sparse) -> tuple[Any, ...]:
    return np.asarray(matrix.indptr, np.int32), np.asarray(matrix.indices, np.int32), matrix.data


def best_of(block: Array, count: int) -> tuple[Array, Array]:
    """Return the places and the scores of each row's best, in order.

    Where a row has too few above minus infinity, the last places are -1.
    """
    count = max(min(count, block.shape[1]), 1)
    if count > _MOST_BY_INSERTION:
        places = np.argsort(-block, axis=1, kind="stable")[:, :count]
        scores = np.take_along_axis(block, places, axis=1)
        return np.where(scores > -np.inf, places, -1), scores
    places = np.full((len(block), count), -1)
    scores = np.full(places.shape, -np.inf, np.float32)
    ranking.keep_best(np.ascontiguousarray(block, np.float32), places, scores)
    return places, scores


def take_best(block: Array, count: int) -> Array:
    """Return the places of each row's best, and strike those from the block."""
    places = best_of(block, count)[0]
    strike(block, places)
    return places


def strike(block: Array, places: Array) -> None:
    """Put minus infinity in these places of each row, other than those that are -1."""
    block[np.nonzero(places >= 0)[0], places[places >= 0]] = -np.inf


def scaled(matrix: Sparse, rows: Array | None = None, columns: Array | None = None) -> Sparse:
    """Return the matrix with each row, or each column, or both, times its number."""
    result = matrix.copy()
    if rows is not None:
        result.data *= np.repeat(rows, np.diff(result.indptr)).astype(np.float32)
    if columns is not None:
        result.data *= columns[result.indices].astype(np.float32)
    return result


def sizes(matrix: Sparse, side: int) -> Array:
    """Count the entries of each row, or for side 1 of each column."""
    if side:
        return np.bincount(matrix.indices, minlength=matrix.shape[1]).astype(np.float32)
    return np.asarray(np.diff(matrix.indptr), np.float32)
