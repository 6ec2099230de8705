"""Moving points in the plane so that neighbours meet, by UMAP's sampled forces."""

import numpy as np

from seesaw.arrays import Array
from seesaw.kernels.draws import advance, below, stream
from seesaw.kernels.jit import inner_kernel

_STRANGERS = 4  # for each neighbour
_LONGEST_STEP = 4.0


@inner_kernel
def spread_out(places: Array, nearest: Array, epochs: int) -> None:
    """Pull each point towards its `nearest`, the first of them hardest, and push it from others."""
    count, state = len(places), stream(0, 0)
    for epoch in range(epochs):
        rate = 1 - epoch / epochs
        for point in range(count):
            for rank in range(nearest.shape[1]):
                if (epoch + point) % (1 + rank // 3):
                    continue
                other = nearest[point, rank]
                x, y = places[point, 0] - places[other, 0], places[point, 1] - places[other, 1]
                pull = rate / (1 + x * x + y * y)
                places[point, 0] -= pull * x
                places[point, 1] -= pull * y
                places[other, 0] += pull * x
                places[other, 1] += pull * y
                for _ in range(_STRANGERS):
                    state = advance(state)
                    other = below(state, count)
                    x, y = places[point, 0] - places[other, 0], places[point, 1] - places[other, 1]
                    square = x * x + y * y
                    push = min(
                        1 / ((1e-3 + square) * (1 + square)), _LONGEST_STEP / np.sqrt(1e-9 + square)
                    )
                    places[point, 0] += rate * push * x
                    places[point, 1] += rate * push * y
