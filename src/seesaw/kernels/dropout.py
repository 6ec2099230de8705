"""Dropout whose mask is a hash of the position, so that it is never stored."""

from typing import Any

import numpy as np

from seesaw.arrays import Array
from seesaw.kernels.jit import kernel, parallel_kernel, prange


@kernel
def _survives(position: Any, seed: Any, rate: float) -> Any:
    # MurmurHash3's finaliser. It stays in 32 bits so that loops over it vectorise.
    h = np.uint32(np.uint32(position) * np.uint32(0x9E3779B1) + np.uint32(seed))
    h = np.uint32(np.uint32(h ^ (h >> np.uint32(16))) * np.uint32(0x85EBCA6B))
    h = np.uint32(np.uint32(h ^ (h >> np.uint32(13))) * np.uint32(0xC2B2AE35))
    return np.uint32(h ^ (h >> np.uint32(16))) >= np.uint32(rate * 4294967295.0)


@parallel_kernel
def drop_dense(values: Array, gate: Array, rate: float, seed: int, out: Array) -> None:
    """Inverted dropout of a flat array. Given a `gate`, also zero where that is not positive."""
    scale, zero = np.float32(1 / (1 - rate)), np.float32(0)
    if len(gate):
        for i in prange(len(values)):
            kept = values[i] * scale
            out[i] = kept if _survives(i, seed, rate) & (gate[i] > zero) else zero
    else:
        for i in prange(len(values)):
            kept = values[i] * scale
            out[i] = kept if _survives(i, seed, rate) else zero


@kernel
def drop_entries(
    indptr: Array,
    indices: Array,
    values: Array,
    rate: float,
    scale: float,
    seed: int,
    row_stride: int,
    column_stride: int,
) -> tuple[Array, Array, Array]:
    """The CSR matrix without its dropped entries, and the others scaled.

    An entry's fate follows row * row_stride + column * column_stride. So a transpose with the
    strides swapped loses the same entries, and a row stride of 0 drops whole columns.
    """
    kept_indptr = np.zeros_like(indptr)
    kept_indices, kept_values = np.empty_like(indices), np.empty_like(values)
    kept = np.uint64(0)
    for row in range(len(indptr) - 1):
        for entry in range(np.uint64(indptr[row]), np.uint64(indptr[row + 1])):
            kept_indices[kept] = indices[entry]
            kept_values[kept] = values[entry] * np.float32(scale)
            position = row * row_stride + indices[entry] * column_stride
            kept += np.uint64(_survives(position, seed, rate))
        kept_indptr[row + 1] = kept
    return kept_indptr, kept_indices[:kept], kept_values[:kept]
