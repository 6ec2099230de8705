"""SEESAW's treatments of the attributes: keeping a share of them, and adding stand-ins."""

import math

import numpy as np
import scipy.sparse as sp

from seesaw.arrays import Matrix, Sparse, compact, side_by_side
from seesaw.features.structure import degree_one_hot

_MOST_RANDOM_VALUES = 50_000_000


def first_columns(matrix: Matrix, ratio: float) -> Matrix:
    return matrix[:, : max(1, math.floor(matrix.shape[1] * ratio))]


def with_random(matrix: Matrix, seed: int) -> Matrix:
    """Add as many uniform columns again, memory allowing, that weigh as much as a mean row."""
    shape = matrix.shape[0], min(matrix.shape[1], max(_MOST_RANDOM_VALUES // matrix.shape[0], 1))
    noise = np.random.default_rng(seed).random(shape, np.float32)
    weight = abs(matrix).sum(dtype=np.float64) / noise.sum(dtype=np.float64)
    return side_by_side([matrix, noise * np.float32(weight or 1)])


def with_degrees(matrix: Matrix, adjacency: Sparse) -> Matrix:
    return side_by_side([matrix, degree_one_hot(adjacency) * _typical_entry(matrix)])


def row_normalised(matrix: Matrix) -> Matrix:
    """Scale the rows to the same sum, unless some values are negative and so have no such scale.

    The sum is whatever makes a row about 1 long. A sum of exactly 1 is the same up to a factor
    that the first layer learns, but leaves long rows so small that learning it takes many updates.
    """
    if matrix.min() < 0:
        return compact(matrix)
    sums = matrix.sum(axis=1)
    scaled = sp.diags_array(1 / np.where(sums > 0, sums, 1)) @ matrix
    length = math.sqrt((scaled**2).sum(dtype=np.float64) / max(np.count_nonzero(sums), 1))
    return compact(scaled / (length or 1))


def _typical_entry(matrix: Matrix) -> np.float32:
    values = np.abs(matrix.data if sp.issparse(matrix) else matrix[matrix != 0])
    return np.float32(np.median(values) if len(values) else 1)
