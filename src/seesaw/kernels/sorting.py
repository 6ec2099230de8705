"""A radix sort. NumPy's vectorised sort is as fast on some processors, and far slower on others."""

import numpy as np

from seesaw.arrays import Array
from seesaw.kernels.jit import kernel

DIGIT_BITS = 11


@kernel
def radix_sorted(keys: Array, shifts: Array) -> Array:
    """Sort unsigned keys by the digits that start at the bits `shifts`. `keys` is overwritten."""
    mask, spare = np.uint64((1 << DIGIT_BITS) - 1), np.empty_like(keys)
    counts = np.zeros((len(shifts), 1 << DIGIT_BITS), np.uint64)
    for key in keys:
        for digit in range(len(shifts)):
            counts[digit, (key >> shifts[digit]) & mask] += np.uint64(1)
    for digit, shift in enumerate(shifts):
        free = np.cumsum(counts[digit]) - counts[digit]
        for key in keys:
            value = (key >> shift) & mask
            spare[free[value]] = key
            free[value] += np.uint64(1)
        keys, spare = spare, keys
    return keys
