"""Dropout whose mask is a hash of the position, so that it is never stored."""

from typing import Any

import numpy as np

from seesaw.arrays import Array
from seesaw.kernels.jit import kernel, parallel_kernel, prange
from seesaw.kernels.products import even_cuts


@kernel
def _survives(position: Any, seed: Any, rate: float) -> Any:
    # MurmurHash3's finaliser. It stays in 32 bits so that loops over it vectorise.
    h = np.uint32(np.uint32(position) * np.uint32(0x9E3779B1) + np.uint32(seed))
    h = np.uint32(np.uint32(h ^ (h >> np.uint32(16))) * np.uint32(0x85EBCA6B))
    h = np.uint32(np.uint32(h ^ (h >> np.uint32(13))) * np.uint32(0xC2B2AE35))
    return np.uint32(h ^ (h >> np.uint32(16))) >= np.uint32(rate * 4294967295.0)


@parallel_kernel
def drop_dense(values: Array, gate: Array, rate: float, seed: int, out: Array) -> None:
    """Apply dropout to a flat array. If `gate` is not empty, also drop where it is not positive."""
    scale, zero = np.float32(1 / (1 - rate)), np.float32(0)
    if len(gate):
        for i in prange(len(values)):
            kept = values[i] * scale
            out[i] = kept if _survives(i, seed, rate) & (gate[i] > zero) else zero
    else:
        for i in prange(len(values)):
            kept = values[i] * scale
            out[i] = kept if _survives(i, seed, rate) else zero


@parallel_kernel
def _mark(
    indptr: Array,
    indices: Array,
    rate: float,
    seed: int,
    strides: tuple[int, int],
    cuts: Array,
    marks: Array,
    counts: Array,
) -> None:
    for part in prange(len(cuts) - 1):
        for row in range(cuts[part], cuts[part + 1]):
            first, stride, count = np.uint32(row * strides[0]), np.uint32(strides[1]), np.int32(0)
            for entry in range(np.uint64(indptr[row]), np.uint64(indptr[row + 1])):
                survives = _survives(first + np.uint32(indices[entry]) * stride, seed, rate)
                marks[entry], count = survives, np.int32(count + survives)
            counts[row + 1] = count


@parallel_kernel
def _keep_marked(
    indices: Array,
    values: Array,
    marks: Array,
    scale: float,
    sources: Array,
    targets: Array,
    kept_indices: Array,
    kept_values: Array,
) -> None:
    for part in prange(len(sources) - 1):
        entry, at = np.uint64(sources[part]), np.uint64(targets[part])
        while at < np.uint64(targets[part + 1]):
            kept_indices[at], kept_values[at] = indices[entry], values[entry] * np.float32(scale)
            at, entry = at + np.uint64(marks[entry]), entry + np.uint64(1)


def drop_entries(
    indptr: Array,
    indices: Array,
    values: Array,
    rate: float,
    scale: float,
    seed: int,
    strides: tuple[int, int],
) -> tuple[Array, Array, Array]:
    """Drop entries of a CSR matrix at random, scale the others, and return the new matrix.

    Whether an entry is dropped depends on a hash of row * strides[0] + column * strides[1]. So the
    transpose loses the same entries if the strides are swapped, and a row stride of 0 drops whole
    columns.
    """
    cuts, marks, kept_indptr = (
        even_cuts(indptr),
        np.empty(len(indices), np.uint8),
        np.zeros_like(indptr),
    )
    _mark(indptr, indices, rate, seed, strides, cuts, marks, kept_indptr)
    np.cumsum(kept_indptr, out=kept_indptr)
    kept = np.empty(kept_indptr[-1], indices.dtype), np.empty(kept_indptr[-1], values.dtype)
    _keep_marked(indices, values, marks, scale, indptr[cuts], kept_indptr[cuts], *kept)
    return kept_indptr, *kept
