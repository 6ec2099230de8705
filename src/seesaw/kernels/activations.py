"""PReLU's backward pass. Torch's CPU version takes a tenth of a self-supervised update."""

import numpy as np

from seesaw.arrays import Array
from seesaw.kernels.jit import parallel_kernel, prange


@parallel_kernel
def prelu_backward(values: Array, gradient: Array, slope: float, out: Array, shares: Array) -> None:
    """Write the input's gradient to `out`. The sum of `shares` becomes the slope's gradient."""
    rows, width = values.shape
    zero, parts = np.float32(0), len(shares)
    for part in prange(parts):
        for row in range(rows * part // parts, rows * (part + 1) // parts):
            for k in range(width):
                x, g = values[row, k], gradient[row, k]
                out[row, k] = g if x > zero else g * np.float32(slope)
                shares[part, k] += g * min(x, zero)
