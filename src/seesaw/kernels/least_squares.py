"""The inner step of alternating least squares."""

import numpy as np

from seesaw.arrays import Array
from seesaw.kernels.jit import inner_kernel, parallel_kernel, prange
from seesaw.kernels.simd import LANES, first_lane, load, prefetch, splat, store, totals

_AHEAD = 4
_SOLVED = 1e-12


@inner_kernel
def _dot(first: Array, a: int, second: Array, b: int, width: int) -> float:
    even = odd = splat(0)
    for k in range(0, width, 2 * LANES):
        even += load(first, a + k) * load(second, b + k)
        odd += load(first, a + k + LANES) * load(second, b + k + LANES)
    return first_lane(totals((even + odd,)))  # type: ignore[no-any-return]


@inner_kernel
def _add(into: Array, a: int, times: float, other: Array, b: int, width: int) -> None:
    factor = splat(times)
    for k in range(0, width, LANES):
        store(into, a + k, load(into, a + k) + factor * load(other, b + k))


@inner_kernel
def _solve(
    indptr: Array, indices: Array, extra: Array, fixed: Array, out: Array, work: Array, steps: int
) -> None:
    width, last = fixed.shape[1], len(indices) - 1
    rest, way, image = 0, width, 2 * width  # the rows of `work`
    for row in range(len(out)):
        own = row * width
        for k in range(width):
            work[0, k] = -out[row, k]
        for entry in range(indptr[row], indptr[row + 1]):
            for line in range(0, width, 16):
                prefetch(fixed, indices[min(entry + _AHEAD, last)] * width + line)
            at = indices[entry] * width
            error = 1 + extra[entry] * (1 - _dot(fixed, at, out, own, width))
            _add(work, rest, error, fixed, at, width)
        for k in range(width):
            work[1, k] = work[0, k]
        size = _dot(work, rest, work, rest, width)
        for _ in range(steps):
            if size < _SOLVED:
                break
            for k in range(width):
                work[2, k] = work[1, k]
            for entry in range(indptr[row], indptr[row + 1]):
                at = indices[entry] * width
                _add(
                    work, image, extra[entry] * _dot(fixed, at, work, way, width), fixed, at, width
                )
            length = size / _dot(work, way, work, image, width)
            _add(out, own, length, work, way, width)
            _add(work, rest, -length, work, image, width)
            before, size = size, _dot(work, rest, work, rest, width)
            for k in range(width):
                work[1, k] = work[0, k] + size / before * work[1, k]


@parallel_kernel
def solve_rows(
    indptr: Array, indices: Array, extra: Array, fixed: Array, out: Array, cuts: Array, steps: int
) -> None:
    """Move each row x of `out` towards solving (I + sum c y y')x = sum (1 + c) y.

    The sums run over the row's entries, with c from `extra` and y from `fixed`, whose width is a
    multiple of 16. It takes so many steps of conjugate gradients.
    """
    for part in prange(len(cuts) - 1):
        first, last, work = cuts[part], cuts[part + 1], np.empty((3, fixed.shape[1]), np.float32)
        _solve(indptr[first : last + 1], indices, extra, fixed, out[first:last], work, steps)
