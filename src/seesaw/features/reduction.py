"""A wide attribute matrix as a few dense columns."""

import numpy as np
import scipy.sparse as sp

from seesaw.arrays import Array, Matrix

_STANDARDISED_VARIANCE = 0.5


def fit_projection(matrix: Matrix, width: int) -> Array:
    """Fit a map to about `width` columns. A few standardised numbers pass through unmixed."""
    rows, columns = matrix.shape
    if columns <= width:
        return np.eye(columns, dtype=np.float32)
    from sklearn.utils.extmath import randomized_svd

    is_number = (matrix**2).sum(axis=0) / rows > _STANDARDISED_VARIANCE
    kept = np.flatnonzero(is_number) if is_number.sum() <= width else np.empty(0, int)
    scale = np.ones(columns, np.float32)
    if sp.issparse(matrix):  # common words would fill the first components
        scale *= np.log((rows + 1) / (1 + np.bincount(matrix.indices, minlength=columns))) + 0.1
    scale[kept] = 0
    scaled = matrix.multiply(scale).tocsr() if sp.issparse(matrix) else matrix * scale
    axes = randomized_svd(scaled, min(width, rows), n_iter=3, random_state=0)[2].T * scale[:, None]
    return np.hstack([np.arange(columns)[:, None] == kept, axes], dtype=np.float32)
