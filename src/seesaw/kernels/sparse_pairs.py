"""Dot products of pairs of rows of sparse matrices."""

import numpy as np

from seesaw.arrays import Array, Sparse
from seesaw.kernels.jit import kernel, parallel_kernel, prange, thread_count

_Csr = tuple[Array, Array, Array]


@kernel
def _dots(first: _Csr, second: _Csr, columns: int, left: Array, right: Array, out: Array) -> None:
    row, held = np.zeros(columns, np.float32), slice(0, 0)
    for pair in range(len(out)):
        if not pair or left[pair] != left[pair - 1]:
            row[first[1][held]] = 0
            held = slice(first[0][left[pair]], first[0][left[pair] + 1])
            row[first[1][held]] = first[2][held]
        total = np.float32(0)
        for entry in range(second[0][right[pair]], second[0][right[pair] + 1]):
            total += row[second[1][entry]] * second[2][entry]
        out[pair] = total


@parallel_kernel
def _in_parts(
    first: _Csr, second: _Csr, columns: int, left: Array, right: Array, out: Array, parts: int
) -> None:
    for part in prange(parts):
        start, end = len(out) * np.int64(part) // parts, len(out) * (np.int64(part) + 1) // parts
        _dots(first, second, columns, left[start:end], right[start:end], out[start:end])


def sparse_pair_dots(first: Sparse, second: Sparse, pairs: Array) -> Array:
    """Return the dot product of first[i] and second[j] for each pair (i, j).

    It is quickest if the pairs with one i stand together.
    """
    out, (left, right) = np.empty(len(pairs), np.float32), np.ascontiguousarray(pairs.T, np.int32)
    both = [(matrix.indptr, matrix.indices, matrix.data) for matrix in (first, second)]
    _in_parts(both[0], both[1], first.shape[1], left, right, out, thread_count())
    return out
