"""The largest entries in each row of a product of two sparse matrices, without the whole of it."""

from typing import Any

import numpy as np

from seesaw.arrays import Array
from seesaw.kernels.jit import inner_kernel, kernel, parallel_kernel, prange

_index = np.uint64  # which spares Numba the check for a negative one


@inner_kernel
def _add_up(left: Any, right: Any, row: int, sums: Array, touched: Array) -> int:
    """Add a row of the product to `sums`. List its columns in `touched`, and return their count."""
    (indptr, middles, weights), (starts, columns, values), count = left, right, 0
    for entry in range(indptr[row], indptr[row + 1]):
        middle, weight = middles[entry], weights[entry]
        for place in range(starts[middle], starts[middle + 1]):
            column = _index(columns[_index(place)])
            before = sums[column]
            sums[column], touched[_index(count)] = before + weight * values[_index(place)], column
            count += int((before == 0) & (sums[column] != 0))
    return count


@inner_kernel
def _least_kept(sums: Array, touched: Array, count: int, heap: Array) -> float:
    """Fill a heap with the largest of these sums, and return the least, or 0 if it has room."""
    heap[:] = 0
    for turn in range(count):
        value = sums[_index(touched[turn])]
        if value > heap[0]:
            place, child = 0, 1
            while child < len(heap):
                if child + 1 < len(heap) and heap[child + 1] < heap[child]:
                    child += 1
                if heap[child] >= value:
                    break
                heap[place] = heap[child]
                place, child = child, 2 * child + 1
            heap[place] = value
    return float(heap[0])


@kernel
def _keep(left: Any, right: Any, width: int, kept: int, rows: Array, out: Any) -> None:
    (starts, columns, values), heap = out, np.empty(kept, np.float32)
    sums, touched = np.zeros(width, np.float32), np.empty(width + 1, np.int32)
    for row in range(rows[0], rows[1]):
        count = _add_up(left, right, row, sums, touched)
        sums[row] = 0
        least = _least_kept(sums, touched, count, heap)
        place, ties = starts[row], np.sum(heap == least) if least > 0 else 0
        for turn in range(count - 1, -1, -1):
            value = sums[_index(touched[turn])]
            sums[_index(touched[turn])] = 0
            if value > least or (value == least and ties > 0):
                columns[place], values[place] = touched[turn], value
                place, ties = place + 1, ties - (value == least)


@parallel_kernel
def keep_largest(left: Any, right: Any, width: int, kept: int, cuts: Array, out: Any) -> None:
    """Fill `out`, at first zeros, with up to `kept` entries of each row that are off the diagonal.

    Each matrix is the three arrays of a CSR one, with no value below 0. A thread takes the rows
    between two `cuts`. Among equal entries, those that were reached last are kept.
    """
    for part in prange(len(cuts) - 1):
        _keep(left, right, width, kept, cuts[part : part + 2], out)
