"""A wide attribute matrix as a few dense columns."""

import numpy as np
import scipy.sparse as sp

from seesaw.arrays import Array, Matrix

_STANDARDISED_VARIANCE = 0.5
_SPARE_AXES, _ITERATIONS = 10, 3


def fit_projection(matrix: Matrix, width: int) -> Array:
    """Fit a map to about `width` columns. A few standardised numbers pass through unmixed."""
    rows, columns = matrix.shape
    if columns <= width:
        return np.eye(columns, dtype=np.float32)
    is_number = (matrix**2).sum(axis=0) / rows > _STANDARDISED_VARIANCE
    kept = np.flatnonzero(is_number) if is_number.sum() <= width else np.empty(0, int)
    scale = np.ones(columns, np.float32)
    if sp.issparse(matrix):  # common words would fill the first components
        scale *= np.log((rows + 1) / (1 + np.bincount(matrix.indices, minlength=columns))) + 0.1
    scale[kept] = 0
    scaled = matrix.multiply(scale).tocsr() if sp.issparse(matrix) else matrix * scale
    axes = leading_axes(scaled, min(width, rows)) * scale[:, None]
    return np.hstack([np.arange(columns)[:, None] == kept, axes], dtype=np.float32)


def leading_axes(matrix: Matrix, count: int) -> Array:
    """Return the leading right singular vectors as columns, by Halko's randomised method.

    scikit-learn's `randomized_svd` gives the same, but takes longer to import than most runs of it.
    """
    from scipy.linalg import lu, qr, svd

    is_wide = matrix.shape[0] < matrix.shape[1]
    tall = matrix.T if is_wide else matrix
    start = np.random.RandomState(0).normal(size=(tall.shape[1], count + _SPARE_AXES))
    span = start.astype(np.result_type(matrix.dtype, np.float32))
    for factor in (tall, tall.T) * _ITERATIONS:
        span = lu(factor @ span, permute_l=True, check_finite=False)[0]
    basis = qr(tall @ span, mode="economic", check_finite=False)[0]
    inner, _, outer = svd(basis.T @ tall, full_matrices=False)
    left, right = (basis @ inner, outer.T)[:: -1 if is_wide else 1]
    signs = np.sign(left[np.abs(left).argmax(axis=0), np.arange(left.shape[1])])
    return np.asarray((right * signs)[:, :count])
