"""The products that graph layers need: sparse times dense, and dot products of pairs of rows."""

import math
from typing import TypeAlias

import numpy as np

from seesaw.arrays import Array, Sparse
from seesaw.kernels.jit import inner_kernel, kernel, parallel_kernel, prange, thread_count
from seesaw.kernels.simd import (
    BLOCK,
    LANES,
    aligned_empty,
    aligned_zeros,
    block_load,
    block_splat,
    first_lane,
    load,
    prefetch,
    splat,
    store,
    totals,
)

_AHEAD = 8  # how many entries ahead to prefetch; the processor can't guess the scattered rows
_MOST_PACKED_ROWS = 1 << 16  # a strip of so many stays in the shared cache
_LEAST_REUSE = 6  # packing pays only if an average row of the dense matrix is read this often
_TILE = 1024  # rows of a strip, which stay in a core's own cache
_LEAST_IN_TILE = 8  # tiling pays only if an average row has this many entries in each tile
_ROWS_AT_ONCE = 512  # of the result, which stay in that cache from one tile to the next

_Csr: TypeAlias = tuple[Array, Array, Array]  # indptr, indices, values


@inner_kernel
def _fill_blocks(matrix: _Csr, dense: Array, out: Array, row: int) -> None:
    indptr, indices, values = matrix
    width, last_entry = dense.shape[1], np.uint64(len(indices) - 1)
    for k in range(0, width - BLOCK + 1, BLOCK):
        total = block_splat(0)
        for entry in range(np.uint64(indptr[row]), np.uint64(indptr[row + 1])):
            ahead = indices[min(entry + np.uint64(_AHEAD), last_entry)] * width + k
            for line in range(0, BLOCK, 16):
                prefetch(dense, ahead + line)
            total += block_splat(values[entry]) * block_load(dense, indices[entry] * width + k)
        store(out, row * width + k, total)


@inner_kernel
def _fill_rest(matrix: _Csr, dense: Array, out: Array, row: int) -> None:
    """Compute the row's last columns, which are too few to fill a block."""
    indptr, indices, values = matrix
    width, last_entry = dense.shape[1], np.uint64(len(indices) - 1)
    for k in range(width - width % BLOCK, width, 4 * LANES):
        # A vector that would overhang moves left and redoes a few columns.
        k0, k1 = min(k, width - LANES), min(k + LANES, width - LANES)
        k2, k3 = min(k + 2 * LANES, width - LANES), min(k + 3 * LANES, width - LANES)
        a = b = c = d = splat(0)
        for entry in range(np.uint64(indptr[row]), np.uint64(indptr[row + 1])):
            ahead = indices[min(entry + np.uint64(3 * _AHEAD), last_entry)] * width
            weight, at = splat(values[entry]), indices[entry] * width
            prefetch(dense, ahead + k0)
            a, b = a + weight * load(dense, at + k0), b + weight * load(dense, at + k1)
            if k2 > k1:
                prefetch(dense, ahead + k2)
                c, d = c + weight * load(dense, at + k2), d + weight * load(dense, at + k3)
        if k2 > k1:
            store(out, row * width + k2, c)
            store(out, row * width + k3, d)
        store(out, row * width + k0, a)
        store(out, row * width + k1, b)


@parallel_kernel
def _multiply(matrix: _Csr, dense: Array, out: Array, cuts: Array, with_blocks: bool) -> None:
    indptr, indices, values = matrix
    for part in prange(len(cuts) - 1):
        for row in range(cuts[part], cuts[part + 1]):
            if with_blocks:
                _fill_blocks((indptr, indices, values), dense, out, row)
            _fill_rest((indptr, indices, values), dense, out, row)


@inner_kernel
def _add_tile(matrix: _Csr, strip: Array, out: Array, k: int, reached: Array, limit: int) -> None:
    """Add each row's next entries, up to column `limit`, to columns k to k + BLOCK of `out`."""
    indptr, indices, values = matrix
    for row in range(len(reached)):
        entry, end, at = reached[row], np.uint64(indptr[row + 1]), row * out.shape[1] + k
        ahead = np.int64(reached[min(row + 4, len(reached) - 1)])
        for line in range(0, BLOCK, 16):
            prefetch(out, at + 2 * out.shape[1] + line)
        for line in range(0, 32, 16):
            prefetch(indices, ahead + line)
            prefetch(values, ahead + line)
        total = block_load(out, at) if entry > np.uint64(indptr[row]) else block_splat(0)
        while entry < end and indices[entry] < limit:
            total += block_splat(values[entry]) * block_load(strip, indices[entry] * BLOCK)
            entry += np.uint64(1)
        store(out, at, total)
        reached[row] = entry


@inner_kernel
def _fill_strip(matrix: _Csr, strip: Array, out: Array, k: int) -> None:
    indptr, indices, values = matrix
    last_entry = np.uint64(len(indices) - 1)
    for row in range(len(out)):
        total = block_splat(0)
        for entry in range(np.uint64(indptr[row]), np.uint64(indptr[row + 1])):
            ahead = indices[min(entry + np.uint64(_AHEAD), last_entry)] * BLOCK
            for line in range(0, BLOCK, 16):
                prefetch(strip, ahead + line)
            total += block_splat(values[entry]) * block_load(strip, indices[entry] * BLOCK)
        store(out, row * out.shape[1] + k, total)


@kernel
def _multiply_strips(
    matrix: _Csr, dense: Array, strip: Array, out: Array, tile: int, first: int, last: int
) -> None:
    """Multiply by some blocks of columns, each packed into a strip whose rows lie side by side.

    In the dense matrix itself those rows are a multiple of its width apart, and so compete for a
    few sets of the cache.
    """
    indptr, indices, values = matrix
    for k in range(first * BLOCK, last * BLOCK, BLOCK):
        for row in range(len(dense)):
            store(strip, row * BLOCK, block_load(dense, row * dense.shape[1] + k))
        if not tile:
            _fill_strip(matrix, strip, out, k)
        for top in range(0, len(out) if tile else 0, _ROWS_AT_ONCE):
            rows = indptr[top : top + _ROWS_AT_ONCE + 1], indices, values
            reached = rows[0][:-1].astype(np.uint64)
            for limit in range(tile, len(dense) + tile, tile):
                _add_tile(rows, strip, out[top:], k, reached, limit)


@parallel_kernel
def _multiply_packed(
    matrix: _Csr, dense: Array, strips: Array, out: Array, cuts: Array, tile: int
) -> None:
    """Each thread has a strip of its own, for a share of the blocks and a share of the rows."""
    indptr, indices, values = matrix
    blocks, groups = dense.shape[1] // BLOCK, len(strips) // (len(cuts) - 1)
    for thread in prange(len(strips)):
        part, group = np.int64(thread) // groups, np.int64(thread) % groups
        rows, own = (
            (indptr[cuts[part] : cuts[part + 1] + 1], indices, values),
            out[cuts[part] : cuts[part + 1]],
        )
        _multiply_strips(
            rows,
            dense,
            strips[thread],
            own,
            tile,
            blocks * group // groups,
            blocks * (group + 1) // groups,
        )


def even_cuts(indptr: Array, parts: int | None = None) -> Array:
    """Return the row at which each thread's share begins.

    The shares have equal numbers of entries, not of rows, because a hub's row is far longer.
    """
    parts = parts or thread_count()
    shares = np.arange(parts + 1) * int(indptr[-1]) // parts
    cuts: Array = indptr.searchsorted(shares.astype(indptr.dtype))
    cuts[-1] = len(indptr) - 1
    return cuts


def sparse_times_dense(
    indptr: Array, indices: Array, values: Array, dense: Array, out: Array
) -> None:
    """Write the product of a CSR matrix and a dense matrix to `out`."""
    if (width := dense.shape[1]) < LANES:
        padded, wider = aligned_zeros(len(dense), LANES), aligned_zeros(len(out), LANES)
        padded[:, :width] = dense
        sparse_times_dense(indptr, indices, values, padded, wider)
        out[:] = wider[:, :width]
        return
    matrix, rows, threads = (indptr, indices, values), len(dense), thread_count()
    is_packed = width >= BLOCK and 0 < rows <= min(_MOST_PACKED_ROWS, len(indices) // _LEAST_REUSE)
    if is_packed:
        tile = _TILE * (_TILE < rows <= _TILE * len(indices) / len(out) / _LEAST_IN_TILE)
        strips = aligned_empty(threads * rows, BLOCK).reshape(threads, rows, BLOCK)
        cuts = even_cuts(indptr, threads // math.gcd(threads, width // BLOCK))
        _multiply_packed(matrix, dense, strips, out, cuts, tile)
    if width % BLOCK or not is_packed:
        _multiply(matrix, dense, out, even_cuts(indptr), not is_packed)


def times(matrix: Sparse, dense: Array) -> Array:
    """Return matrix @ dense in float32, several times faster than SciPy does."""
    dense, out = (
        np.ascontiguousarray(dense, np.float32),
        aligned_zeros(matrix.shape[0], dense.shape[1]),
    )
    sparse_times_dense(matrix.indptr, matrix.indices, matrix.data, dense, out)
    return out


@inner_kernel
def add_columns(
    indptr: Array,
    indices: Array,
    values: Array,
    block: Array,
    first: int,
    reached: Array,
    out: Array,
) -> None:
    """Add to `out` the product of a block of the dense matrix, whose rows start at `first`.

    Given every block in order, the sums are those of `times` to the bit. `reached` starts as each
    row's first entry, and the width must be a multiple of LANES.
    """
    width = block.shape[1]
    for row in range(len(out)):
        for entry in range(reached[row], indptr[row + 1]):
            if indices[entry] >= first + len(block):
                break
            weight, at = splat(values[entry]), (indices[entry] - first) * width
            for k in range(0, width, LANES):
                store(
                    out, row * width + k, load(out, row * width + k) + weight * load(block, at + k)
                )
            reached[row] += 1


@parallel_kernel
def pair_dots(first: Array, second: Array, left: Array, right: Array, out: Array) -> None:
    """Set out[i] to the dot product of first[left[i]] and second[right[i]], copying no rows."""
    width = first.shape[1]
    whole = width - width % LANES
    for pair in prange(len(left)):
        a, b = left[pair] * width, right[pair] * width
        ahead = right[np.minimum(np.int64(pair) + _AHEAD, len(left) - 1)] * width
        blocks, rest = block_splat(0), splat(0)
        for k in range(0, width - BLOCK + 1, BLOCK):
            for line in range(k, k + BLOCK, 16):
                prefetch(second, ahead + line)
            blocks = blocks + block_load(first, a + k) * block_load(second, b + k)
        for k in range(width - width % BLOCK, whole, LANES):
            rest = rest + load(first, a + k) * load(second, b + k)
        total = first_lane(totals((blocks,)) + totals((rest,)))
        for k in range(whole, width):
            total = total + first[left[pair], k] * second[right[pair], k]
        out[pair] = total


@kernel
def pairs_as_csr(left: Array, right: Array, values: Array, rows: int) -> tuple[Array, Array, Array]:
    """Build the symmetric CSR matrix with `values` at these pairs. Repeats are not summed."""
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
