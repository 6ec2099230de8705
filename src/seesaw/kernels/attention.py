"""Kernels for attention over edges, which never make an array of size edges x width.

Scores are heads x edges. Vectors are heads x nodes x width, and the width is a multiple of WIDE.
`cuts` holds the row at which each thread's share begins.
"""

import numpy as np

from seesaw.arrays import Array
from seesaw.kernels.jit import parallel_kernel, prange
from seesaw.kernels.simd import (
    WIDE,
    clamp,
    first_lane,
    prefetch,
    store,
    totals,
    wide_load,
    wide_splat,
)

NEGATIVE_SLOPE = 0.2
_AHEAD = 6  # how many edges ahead to prefetch
_ZERO, _LOWEST = np.float32(0), np.float32(-np.inf)


@parallel_kernel
def less_row_tops(indptr: Array, cuts: Array, scores: Array) -> None:
    """Subtract each row's largest score from its scores, so that no exponential overflows."""
    for part in prange(len(cuts) - 1):
        for head in range(len(scores)):
            for row in range(cuts[part], cuts[part + 1]):
                edges, top = range(np.uint64(indptr[row]), np.uint64(indptr[row + 1])), _LOWEST
                for edge in edges:
                    top = max(top, scores[head, edge])
                for edge in edges:
                    scores[head, edge] -= top


@parallel_kernel
def over_row_sums(indptr: Array, cuts: Array, shares: Array) -> None:
    """Divide each row's shares by their sum, in place."""
    for part in prange(len(cuts) - 1):
        for head in range(len(shares)):
            for row in range(cuts[part], cuts[part + 1]):
                edges, total = range(np.uint64(indptr[row]), np.uint64(indptr[row + 1])), _ZERO
                for edge in edges:
                    total = total + shares[head, edge]
                for edge in edges:
                    shares[head, edge] /= total


@parallel_kernel
def row_softmax_backward(indptr: Array, cuts: Array, shares: Array, gradient: Array) -> None:
    """Turn the gradient of the shares into that of the scores, in place."""
    for part in prange(len(cuts) - 1):
        for head in range(len(shares)):
            for row in range(cuts[part], cuts[part + 1]):
                edges, mean = range(np.uint64(indptr[row]), np.uint64(indptr[row + 1])), _ZERO
                for edge in edges:
                    mean = mean + shares[head, edge] * gradient[head, edge]
                for edge in edges:
                    gradient[head, edge] = shares[head, edge] * (gradient[head, edge] - mean)


@parallel_kernel
def dynamic_scores(
    rows: Array, columns: Array, centres: Array, neighbours: Array, query: Array, out: Array
) -> None:
    """Write GATv2's score of each edge, query . LeakyReLU(centre + neighbour), to `out`."""
    heads, nodes, width = centres.shape
    for head in range(heads):
        for edge in prange(len(rows)):
            i, j = (head * nodes + rows[edge]) * width, (head * nodes + columns[edge]) * width
            ahead = (
                head * nodes + columns[np.minimum(np.int64(edge) + _AHEAD, len(rows) - 1)]
            ) * width
            total = wide_splat(0)
            for k in range(0, width, WIDE):
                prefetch(neighbours, ahead + k)
                x = wide_load(centres, i + k) + wide_load(neighbours, j + k)
                leaky = clamp(x, x * wide_splat(NEGATIVE_SLOPE), wide_splat(np.inf))
                total = total + leaky * wide_load(query, head * width + k)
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
    """Add to the three gradients. Each head has one thread, so no two write to the same place."""
    heads, nodes, width = centres.shape
    for head in prange(heads):
        for edge in range(len(rows)):
            i, j = (head * nodes + rows[edge]) * width, (head * nodes + columns[edge]) * width
            upstream = wide_splat(gradient[head, edge])
            ahead = (head * nodes + columns[min(edge + _AHEAD, len(rows) - 1)]) * width
            for k in range(0, width, WIDE):
                prefetch(neighbours, ahead + k)
                prefetch(d_neighbours, ahead + k)
                x, at = wide_load(centres, i + k) + wide_load(neighbours, j + k), head * width + k
                # Scaled up and clamped, x becomes LeakyReLU's slope at x.
                step = upstream * clamp(
                    x * wide_splat(1e30), wide_splat(NEGATIVE_SLOPE), wide_splat(1)
                )
                store(d_query, at, wide_load(d_query, at) + step * x)
                step = step * wide_load(query, at)
                store(d_centres, i + k, wide_load(d_centres, i + k) + step)
                store(d_neighbours, j + k, wide_load(d_neighbours, j + k) + step)
