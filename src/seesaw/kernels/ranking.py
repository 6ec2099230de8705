"""Scoring and ranking blocks of candidates. Each kernel takes one thread, and blocks share them."""

import numpy as np

from seesaw.arrays import Array
from seesaw.kernels.jit import inner_kernel
from seesaw.kernels.simd import LANES, first_lane, load, prefetch, splat, totals

_STRETCH = 64  # scores that are compared with the bar at once
_AHEAD = 8


@inner_kernel
def _insert(places: Array, scores: Array, place: int, score: float) -> None:
    rank = len(scores) - 1
    while rank > 0 and scores[rank - 1] < score:
        scores[rank], places[rank] = scores[rank - 1], places[rank - 1]
        rank -= 1
    scores[rank], places[rank] = score, place


@inner_kernel
def keep_best(block: Array, places: Array, scores: Array) -> None:
    """Put each row's highest scores and their places in order. Ties go to the earlier place.

    `scores` starts as minus infinity and `places` as -1, and spare ones stay so.
    """
    last, width = scores.shape[1] - 1, block.shape[1]
    for row in range(len(block)):
        bar = scores[row, last]
        for start in range(0, width, _STRETCH):
            stretch, above = block[row, start : start + _STRETCH], np.int32(0)
            for offset in range(len(stretch)):
                above += np.int32(stretch[offset] > bar)
            if not above:
                continue
            for offset in range(len(stretch)):
                if stretch[offset] > bar:
                    _insert(places[row], scores[row], start + offset, stretch[offset])
                    bar = scores[row, last]


@inner_kernel
def rank_among(block: Array, rows: Array, own: Array, out: Array) -> None:
    """Rank each of `own` in its row of the block, from 1. A tie counts as half a place."""
    for example in range(len(rows)):
        rivals, score, halves = block[rows[example]], own[example], np.int32(0)
        for place in range(len(rivals)):
            halves += np.int32(rivals[place] > score) + np.int32(rivals[place] >= score)
        out[example] = 1 + halves / 2


@inner_kernel
def add_sparse_product(left: tuple[Array, ...], right: tuple[Array, ...], out: Array) -> None:
    """Add the product of two CSR matrices, each as `(indptr, indices, data)`, to a dense one."""
    for row in range(len(out)):
        for entry in range(left[0][row], left[0][row + 1]):
            inner, weight = left[1][entry], left[2][entry]
            for other in range(np.uint64(right[0][inner]), np.uint64(right[0][inner + 1])):
                out[row, np.uint32(right[1][other])] += weight * right[2][other]


@inner_kernel
def dense_dots(left: Array, right: Array, rows: Array, others: Array, out: Array) -> None:
    width = left.shape[1]
    whole = width - width % LANES
    for pair in range(len(rows)):
        prefetch(right, others[min(pair + _AHEAD, len(rows) - 1)] * width)
        lanes = splat(0)
        for k in range(0, whole, LANES):
            lanes += load(left, rows[pair] * width + k) * load(right, others[pair] * width + k)
        total = first_lane(totals((lanes,)))
        for k in range(whole, width):
            total += left[rows[pair], k] * right[others[pair], k]
        out[pair] = total


@inner_kernel
def mixed_dots(
    left: tuple[Array, ...], right: Array, rows: Array, others: Array, out: Array
) -> None:
    """Multiply rows of a CSR matrix with rows of a dense one."""
    indptr, indices, data = left
    for pair in range(len(rows)):
        total, dense = np.float32(0), right[others[pair]]
        for entry in range(np.uint64(indptr[rows[pair]]), np.uint64(indptr[rows[pair] + 1])):
            total += data[entry] * dense[np.uint32(indices[entry])]
        out[pair] = total


@inner_kernel
def sparse_dots(
    left: tuple[Array, ...],
    right: tuple[Array, ...],
    rows: Array,
    others: Array,
    spread: Array,
    out: Array,
) -> None:
    """Multiply rows of two CSR matrices. Pairs with one left row should stand together.

    `spread` is a dense row of zeros to work in.
    """
    indptr, indices, data = right
    start = end = 0
    for pair in range(len(rows)):
        if not pair or rows[pair] != rows[pair - 1]:
            for entry in range(start, end):
                spread[left[1][entry]] = 0
            start, end = left[0][rows[pair]], left[0][rows[pair] + 1]
            for entry in range(start, end):
                spread[left[1][entry]] = left[2][entry]
        total = np.float32(0)
        for other in range(np.uint64(indptr[others[pair]]), np.uint64(indptr[others[pair] + 1])):
            total += data[other] * spread[np.uint32(indices[other])]
        out[pair] = total
