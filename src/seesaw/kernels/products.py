"""The two products that graph layers are made of: sparse times dense, and dots of row pairs."""

import numpy as np

from seesaw.arrays import Array
from seesaw.kernels.jit import kernel, parallel_kernel, prange, thread_count
from seesaw.kernels.simd import LANES, first_lane, load, prefetch, splat, store, totals

_BLOCK = 8 * LANES
_AHEAD = 6  # entries; the rows that they point to are scattered, so the processor can't guess them


@kernel
def _multiply_rows(
    indptr: Array, indices: Array, values: Array, dense: Array, out: Array, first: int, last: int
) -> None:
    width = dense.shape[1]
    blocked = width - width % _BLOCK
    last_entry = np.uint64(len(indices) - 1)
    for row in range(first, last):
        start, end = np.uint64(indptr[row]), np.uint64(indptr[row + 1])
        for k in range(0, blocked, _BLOCK):
            a0 = a1 = a2 = a3 = a4 = a5 = a6 = a7 = splat(0)
            for entry in range(start, end):
                weight, at = splat(values[entry]), indices[entry] * width + k
                ahead = indices[min(entry + np.uint64(_AHEAD), last_entry)] * width + k
                for line in range(0, _BLOCK, 16):
                    prefetch(dense, ahead + line)
                a0 += weight * load(dense, at)
                a1 += weight * load(dense, at + 8)
                a2 += weight * load(dense, at + 16)
                a3 += weight * load(dense, at + 24)
                a4 += weight * load(dense, at + 32)
                a5 += weight * load(dense, at + 40)
                a6 += weight * load(dense, at + 48)
                a7 += weight * load(dense, at + 56)
            for part, total in enumerate((a0, a1, a2, a3, a4, a5, a6, a7)):
                store(out, row * width + k + part * LANES, total)
        if width >= LANES:
            for k in range(blocked, width, LANES):
                # A last vector that would overhang moves left and redoes a few columns.
                column = min(k, width - LANES)
                total = splat(0)
                for entry in range(start, end):
                    total += splat(values[entry]) * load(dense, indices[entry] * width + column)
                store(out, row * width + column, total)
        else:
            for column in range(width):
                number = np.float32(0)
                for entry in range(start, end):
                    number += values[entry] * dense[indices[entry], column]
                out[row, column] = number


@parallel_kernel
def _multiply(
    indptr: Array, indices: Array, values: Array, dense: Array, out: Array, cuts: Array
) -> None:
    for part in prange(len(cuts) - 1):
        _multiply_rows(indptr, indices, values, dense, out, cuts[part], cuts[part + 1])


def sparse_times_dense(
    indptr: Array, indices: Array, values: Array, dense: Array, out: Array
) -> None:
    """out = CSR @ dense. Threads take equal shares of entries, not of rows, because of hubs."""
    cuts = np.searchsorted(indptr, np.linspace(0, indptr[-1], thread_count() + 1).astype(np.int32))
    cuts[-1] = len(indptr) - 1
    _multiply(indptr, indices, values, dense, out, cuts)


@parallel_kernel
def pair_dots(first: Array, second: Array, left: Array, right: Array, out: Array) -> None:
    """out[i] = first[left[i]] . second[right[i]], with no pairs x width array."""
    width = first.shape[1]
    whole = width - width % (2 * LANES)
    for pair in prange(len(left)):
        a, b = left[pair] * width, right[pair] * width
        even = odd = splat(0)
        for k in range(0, whole, 2 * LANES):
            even = even + load(first, a + k) * load(second, b + k)
            odd = odd + load(first, a + k + LANES) * load(second, b + k + LANES)
        total = first_lane(totals((even + odd,)))
        for k in range(whole, width):
            total = total + first[left[pair], k] * second[right[pair], k]
        out[pair] = total


@kernel
def pairs_as_csr(left: Array, right: Array, values: Array, rows: int) -> tuple[Array, Array, Array]:
    """The symmetric matrix with `values` at the pairs, by counting sort. Repeats stay apart."""
    indptr = np.zeros(rows + 1, np.int32)
    for pair in range(len(left)):
        indptr[left[pair] + 1] += 1
        indptr[right[pair] + 1] += 1
    for row in range(rows):
        indptr[row + 1] += indptr[row]
    free = indptr[:-1].copy()
    indices = np.empty(2 * len(left), np.int32)
    data = np.empty(2 * len(left), np.float32)
    for pair in range(len(left)):
        for row, column in ((left[pair], right[pair]), (right[pair], left[pair])):
            indices[free[row]], data[free[row]] = column, values[pair]
            free[row] += 1
    return indptr, indices, data
