"""The products that graph layers need: sparse times dense, and dot products of pairs of rows."""

from typing import Any

import numpy as np

from seesaw.arrays import Array, Sparse
from seesaw.kernels.jit import inner_kernel, kernel, parallel_kernel, prange, thread_count
from seesaw.kernels.simd import (
    BLOCK,
    LANES,
    WIDE,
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

_AHEAD = 6  # how many entries ahead to prefetch; the processor can't guess the scattered rows
# As much of the dense matrix as stays in a core's own cache, which is larger where vectors are.
_TILE_FLOATS = (3 if WIDE > LANES else 1) << 16
_PAIRS_BLOCKS = WIDE > LANES  # only then do two blocks fit in the registers
_LEAST_IN_TILE = 8  # tiling pays only if an average row has this many entries in each tile


@inner_kernel
def _add_blocks(
    indices: Array,
    values: Array,
    start: Any,
    end: Any,
    dense: Array,
    out: Array,
    row: int,
    is_first: bool,
    is_cached: bool,
) -> None:
    """Where the dense rows are in the core's cache already, prefetching only takes up its time."""
    width, last_entry = dense.shape[1], np.uint64(len(indices) - 1)
    paired = width - width % (2 * BLOCK) if _PAIRS_BLOCKS else 0
    for k in range(0, paired, 2 * BLOCK):
        left = block_splat(0) if is_first else block_load(out, row * width + k)
        right = block_splat(0) if is_first else block_load(out, row * width + k + BLOCK)
        for entry in range(start, end):
            if not is_cached:
                ahead = indices[min(entry + np.uint64(_AHEAD), last_entry)] * width + k
                for line in range(0, 2 * BLOCK, 16):
                    prefetch(dense, ahead + line)
            weight, at = block_splat(values[entry]), indices[entry] * width + k
            left += weight * block_load(dense, at)
            right += weight * block_load(dense, at + BLOCK)
        store(out, row * width + k, left)
        store(out, row * width + k + BLOCK, right)
    for k in range(paired, width - BLOCK + 1, BLOCK):
        total = block_splat(0) if is_first else block_load(out, row * width + k)
        for entry in range(start, end):
            if not is_cached:
                ahead = indices[min(entry + np.uint64(_AHEAD), last_entry)] * width + k
                for line in range(0, BLOCK, 16):
                    prefetch(dense, ahead + line)
            total += block_splat(values[entry]) * block_load(dense, indices[entry] * width + k)
        store(out, row * width + k, total)


@inner_kernel
def _fill_rest(
    indices: Array, values: Array, start: Any, end: Any, dense: Array, out: Array, row: int
) -> None:
    """Compute the row's last columns, which are too few to fill a block."""
    width, last_entry = dense.shape[1], np.uint64(len(indices) - 1)
    for k in range(width - width % BLOCK, width, 4 * LANES):
        # A vector that would overhang moves left and redoes a few columns.
        k0, k1 = min(k, width - LANES), min(k + LANES, width - LANES)
        k2, k3 = min(k + 2 * LANES, width - LANES), min(k + 3 * LANES, width - LANES)
        a = b = c = d = splat(0)
        for entry in range(start, end):
            ahead = indices[min(entry + np.uint64(4 * _AHEAD), last_entry)] * width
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


@kernel
def _multiply_rows(
    indptr: Array, indices: Array, values: Array, dense: Array, out: Array, tiles: int
) -> None:
    """Multiply by one tile of the dense matrix's rows at a time, so that it stays in the cache."""
    reached = indptr[:-1].astype(np.uint64)
    is_cached = dense.size <= tiles * _TILE_FLOATS
    for tile in range(tiles):
        limit = len(dense) * (tile + 1) // tiles
        for row in range(len(reached)):
            start, end = reached[row], np.uint64(indptr[row + 1])
            if tile == 0:
                _fill_rest(indices, values, start, end, dense, out, row)
            if tile < tiles - 1:
                while reached[row] < end and indices[reached[row]] < limit:
                    reached[row] += np.uint64(1)
                end = reached[row]
            _add_blocks(indices, values, start, end, dense, out, row, tile == 0, is_cached)


@parallel_kernel
def _multiply(
    indptr: Array, indices: Array, values: Array, dense: Array, out: Array, cuts: Array, tiles: int
) -> None:
    for part in prange(len(cuts) - 1):
        first, last = cuts[part], cuts[part + 1]
        _multiply_rows(indptr[first : last + 1], indices, values, dense, out[first:last], tiles)


def even_cuts(indptr: Array) -> Array:
    """Return the row at which each thread's share begins.

    The shares have equal numbers of entries, not of rows, because a hub's row is far longer.
    """
    parts = thread_count()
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
    tiles = dense.size // _TILE_FLOATS + 1
    tiles = tiles if len(indices) >= _LEAST_IN_TILE * tiles * len(out) else 1
    _multiply(indptr, indices, values, dense, out, even_cuts(indptr), tiles)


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
