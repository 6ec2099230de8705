"""How many dimensions a matrix of vectors really uses."""

from dataclasses import dataclass, field

import numpy as np
import scipy.sparse as sp

from seesaw.arrays import Array, Matrix

SAMPLED_ROWS = 5000
FLOAT32_EPSILON = float(np.finfo(np.float32).eps)


@dataclass(frozen=True)
class Rank:
    rank: int  # singular values of the uncentred matrix above `tolerance` times the largest
    tolerance: float
    rankme: float  # the exponential of the entropy of the singular values; needs no tolerance
    width: int
    rows: int
    spectrum: Array = field(compare=False, repr=False)  # the singular values over the largest

    @property
    def collapsed(self) -> bool:
        """Whether less than half of the dimensions that these rows could span are used."""
        return 2 * self.rank < min(self.width, self.rows)

    @property
    def ratio(self) -> float:
        """SEESAW's effective dimension ratio."""
        return self.rank / self.width


def measure_rank(matrix: Matrix, most_rows: int | None = SAMPLED_ROWS) -> Rank:
    """Measure the rank as SEESAW does, to a tolerance of max(rows, columns) float32 epsilons.

    That tolerance grows with the graph until it hides real dimensions, so rows are sampled
    unless `most_rows` is None, which is the paper's own measure.
    """
    if most_rows is not None and matrix.shape[0] > most_rows:
        matrix = matrix[np.random.default_rng(0).choice(matrix.shape[0], most_rows, replace=False)]
    values = singular_values(matrix[:])  # which fetches any rows that a cluster holds
    tolerance = max(matrix.shape) * FLOAT32_EPSILON
    shares = values[values > 0] / values.sum()
    rankme = float(np.exp(-np.sum(shares * np.log(shares)))) if len(shares) else 0.0
    rank = int(np.sum(values > tolerance * values[0]))
    return Rank(
        rank, tolerance, rankme, matrix.shape[1], matrix.shape[0], values / (values[0] or 1)
    )


def singular_values(matrix: Matrix) -> Array:
    """Largest first. From the float64 Gram matrix, which resolves 1e-7 of the largest."""
    matrix = matrix.astype(np.float64)
    gram = matrix.T @ matrix if matrix.shape[0] >= matrix.shape[1] else matrix @ matrix.T
    squares = np.linalg.eigvalsh(gram.toarray() if sp.issparse(gram) else gram)
    values: Array = np.sqrt(np.maximum(squares[::-1], 0))
    return values
