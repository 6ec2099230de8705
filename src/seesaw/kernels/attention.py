"""Edge attention. Scores are heads x edges; nothing of size edges x width is ever made.

Vectors are heads x nodes x width, and the width is a multiple of LANES.
"""

import numpy as np

from seesaw.arrays import Array
from seesaw.kernels.jit import parallel_kernel, prange
from seesaw.kernels.simd import LANES, clamp, first_lane, load, splat, store, totals

NEGATIVE_SLOPE = 0.2


@parallel_kernel
def row_softmax(indptr: Array, scores: Array, out: Array) -> None:
    for head in prange(len(scores)):
        for row in range(len(indptr) - 1):
            start, end = indptr[row], indptr[row + 1]
            top, total = np.float32(-np.inf), np.float32(0)
            for edge in range(start, end):
                top = max(top, scores[head, edge])
            for edge in range(start, end):
                out[head, edge] = np.exp(scores[head, edge] - top)
                total += out[head, edge]
            for edge in range(start, end):
                out[head, edge] /= total


@parallel_kernel
def row_softmax_backward(indptr: Array, shares: Array, gradient: Array) -> None:
    """Turn the gradient of the shares into that of the scores, in place."""
    for head in prange(len(shares)):
        for row in range(len(indptr) - 1):
            mean = np.float32(0)
            for edge in range(indptr[row], indptr[row + 1]):
                mean += shares[head, edge] * gradient[head, edge]
            for edge in range(indptr[row], indptr[row + 1]):
                gradient[head, edge] = shares[head, edge] * (gradient[head, edge] - mean)


@parallel_kernel
def dynamic_scores(
    rows: Array, columns: Array, centres: Array, neighbours: Array, query: Array, out: Array
) -> None:
    """GATv2's query . LeakyReLU(centre + neighbour) for each edge."""
    heads, nodes, width = centres.shape
    for head in prange(heads):
        for edge in range(len(rows)):
            i, j = (head * nodes + rows[edge]) * width, (head * nodes + columns[edge]) * width
            total = splat(0)
            for k in range(0, width, LANES):
                x = load(centres, i + k) + load(neighbours, j + k)
                leaky = clamp(x, x * splat(NEGATIVE_SLOPE), splat(np.inf))
                total = total + leaky * load(query, head * width + k)
            out[head, edge] = first_lane(totals((total,)))


@parallel_kernel
def dynamic_scores_backward(
    rows: Array,
    columns: Array,
    centres: Array,
    neighbours: Array,
    query: Array,
    gradient: Array,
    d_centres: Array,
    d_neighbours: Array,
    d_query: Array,
) -> None:
    """Add to the three gradients. A thread owns a head, so no two write the same place."""
    heads, nodes, width = centres.shape
    for head in prange(heads):
        for edge in range(len(rows)):
            i, j = (head * nodes + rows[edge]) * width, (head * nodes + columns[edge]) * width
            upstream = splat(gradient[head, edge])
            for k in range(0, width, LANES):
                x, at = load(centres, i + k) + load(neighbours, j + k), head * width + k
                # Scaled up and clamped, x becomes LeakyReLU's slope at x.
                step = upstream * clamp(x * splat(1e30), splat(NEGATIVE_SLOPE), splat(1))
                store(d_query, at, load(d_query, at) + step * x)
                step = step * load(query, at)
                store(d_centres, i + k, load(d_centres, i + k) + step)
                store(d_neighbours, j + k, load(d_neighbours, j + k) + step)
