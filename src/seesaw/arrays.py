"""Names for the array types that pass between the layers."""

from collections.abc import Iterator
from typing import Any, TypeAlias

import numpy as np
import scipy.sparse as sp
from numpy.typing import NDArray

from seesaw import mapped

Array: TypeAlias = NDArray[Any]
Sparse: TypeAlias = sp.csr_array
Matrix: TypeAlias = Any  # an Array or a Sparse, float32, one row for each node

_CELLS_AT_ONCE = 1 << 18


def as_csr(matrix: Any) -> Sparse:
    """Return a copy in the one layout that the kernels are compiled for, with sorted rows."""
    result = sp.csr_array(matrix, dtype=np.float32, copy=True)
    result.sum_duplicates()
    result.eliminate_zeros()
    result.indptr = result.indptr.astype(np.int32, copy=False)
    result.indices = result.indices.astype(np.int32, copy=False)
    return result


def no_edges(nodes: int) -> Sparse:
    """Return the matrix under which a network reads each row by itself."""
    return as_csr((nodes, nodes))


def compact(matrix: Matrix) -> Matrix:
    """Return the matrix as CSR if most of it is zero, else as a dense float32 array."""
    is_sparse = sp.issparse(matrix)
    filled = matrix.count_nonzero() if is_sparse else np.count_nonzero(matrix)
    if 2 * filled < matrix.shape[0] * matrix.shape[1]:
        return as_csr(matrix)
    return np.ascontiguousarray(matrix.toarray() if is_sparse else matrix, dtype=np.float32)


def side_by_side(blocks: list[Matrix]) -> Matrix:
    if any(sp.issparse(block) for block in blocks):
        return compact(sp.hstack([sp.csr_array(block) for block in blocks], format="csr"))
    return compact(mapped.by_rows(_stacked, *blocks) if blocks[1:] else blocks[0])


def _stacked(*blocks: Array) -> Array:
    return np.hstack(blocks, dtype=np.float32)


def bytes_of(matrix: Matrix | None) -> int:
    if matrix is None:
        return 0
    parts = (matrix.data, matrix.indices, matrix.indptr) if sp.issparse(matrix) else (matrix,)
    return int(sum(part.nbytes for part in parts))


def row_blocks(rows: int, width: int = 1) -> Iterator[slice]:
    """Yield runs of rows, so short that their temporaries stay in the processor's cache."""
    step = _CELLS_AT_ONCE // max(width, 1) + 1
    return (slice(first, min(first + step, rows)) for first in range(0, rows, step))


def row_of_entries(matrix: Sparse) -> Array:
    """Return the row of each stored entry, to go with `matrix.indices`."""
    return np.repeat(np.arange(matrix.shape[0], dtype=np.int32), np.diff(matrix.indptr))


def degrees(adjacency: Sparse) -> Array:
    """Return the number of neighbours of each node, whichever way the edges point."""
    counts: Array = np.diff(undirected(adjacency).indptr)
    return counts


def symmetric(adjacency: Sparse) -> Sparse:
    """Mark a matrix as symmetric, so that `undirected` need not read it. It must not change."""
    adjacency.is_symmetric = True
    return adjacency


def is_marked_symmetric(adjacency: Sparse) -> bool:
    return "is_symmetric" in vars(adjacency)


def undirected(adjacency: Sparse) -> Sparse:
    """Return each edge both ways. A symmetric matrix is not copied, so do not change the result."""
    if is_marked_symmetric(adjacency):
        return adjacency
    # SciPy's products would copy the weights, and its transpose the whole matrix.
    if not mapped.spills():
        return adjacency if _is_symmetric(adjacency) else as_csr(adjacency.maximum(adjacency.T))

    def both_ways(rows: slice) -> Sparse:
        return as_csr(adjacency[rows].maximum(adjacency[:, rows].T))

    return mapped.sparse_by_rows(
        both_ways, adjacency.shape[0], adjacency.indices, 2 * adjacency.nnz
    )


def _is_symmetric(adjacency: Sparse) -> bool:
    """One product tells, in a tenth of the time that a transpose takes."""
    probe = 1 + np.random.default_rng(0).random(adjacency.shape[0])
    return bool(
        adjacency.indices.dtype == np.int32
        and adjacency.data.max(initial=0) / 1e6 < adjacency.data.min(initial=1)  # none rounds away
        and np.array_equal(adjacency @ probe, probe @ adjacency)
    )


def mean_and_deviation(values: Array) -> tuple[float, float]:
    """Return the mean and the standard deviation, even of values whose squares would overflow."""
    # Dividing by a power of two is exact, so ordinary values give the very same results.
    size = np.ldexp(1.0, np.frexp(np.abs(values).max())[1] - 1)
    return float(size * (values / size).mean()), float(size * (values / size).std())


def grown(array: Array, size: int) -> Array:
    """Return the array if it has so many rows, or else a copy with zeros in half as many again."""
    if size <= len(array):
        return array
    more = np.zeros((size + size // 2, *array.shape[1:]), array.dtype)
    more[: len(array)] = array
    return more


def one_above_another(parts: list[Matrix]) -> Matrix:
    is_sparse = any(map(sp.issparse, parts))
    return as_csr(sp.vstack(list(map(as_csr, parts)))) if is_sparse else np.vstack(parts)


def unique(*arrays: Any) -> Array:
    """Return the sorted values that any of the arrays holds.

    Asking for counts makes NumPy sort. Its hash table takes 30 times as long for a million ids.
    """
    values = np.concatenate(arrays, axis=None) if arrays[1:] else arrays[0]
    return np.asarray(np.unique(values, return_counts=True)[0])


def difference(values: Any, others: Any) -> Array:
    """Return the sorted values that are not among the others."""
    return np.setdiff1d(unique(values), unique(others), assume_unique=True)
