"""Rows of floats as bytes, each row on a scale of its own, and the way back after a product."""

import numpy as np

from seesaw.arrays import Array
from seesaw.kernels.jit import inner_kernel
from seesaw.kernels.simd import LANES, greater, lesser, load, splat, store


@inner_kernel
def quantise_rows(rows: Array, factors: Array, codes: Array, ranges: Array, scratch: Array) -> None:
    """Write each row, times the columns' `factors`, as `codes` x step + least.

    `ranges` gets each row's step and least value. The width must be a multiple of LANES, and
    `scratch` must hold two vectors of that size.
    """
    width = rows.shape[1]
    for row in range(len(rows)):
        low, high = splat(np.float32(np.inf)), splat(np.float32(-np.inf))
        for column in range(0, width, LANES):
            scaled = load(rows, row * width + column) * load(factors, column)
            low, high = lesser(scaled, low), greater(scaled, high)
        store(scratch, 0, low)
        store(scratch, LANES, high)
        least, most = scratch[0], scratch[LANES]
        for lane in range(1, LANES):
            least, most = min(least, scratch[lane]), max(most, scratch[LANES + lane])
        step = max((most - least) / np.float32(255), np.float32(1e-30))
        ranges[row, 0], ranges[row, 1] = step, least
        scale, values, written = np.float32(1) / step, rows[row], codes[row]
        for column in range(width):
            shifted = (values[column] * factors[column] - least) * scale
            written[column] = np.int32(shifted + np.float32(0.5))


@inner_kernel
def rescale_rows(products: Array, ranges: Array, sums: Array, bias: Array) -> None:
    """Turn products of codes into products of the rows. `sums` totals each output's weights."""
    for row in range(len(products)):
        step, least, values = ranges[row, 0], ranges[row, 1], products[row]
        for column in range(len(values)):
            values[column] = values[column] * step + (least * sums[column] + bias[column])
