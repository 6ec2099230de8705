"""Prediction with a forest of decision trees that is stored as flat arrays."""

import math
from typing import NamedTuple

import numpy as np

from seesaw.arrays import Array
from seesaw.kernels.jit import kernel, parallel_kernel, prange

_ROWS_AT_ONCE, _ROWS_TO_PART = 256, 2048
# These are the bits of LightGBM's decision types, and its bound on what counts as zero.
_MISSING_GOES_LEFT, ZERO_IS_MISSING, _NAN_IS_MISSING = 2, 4, 8
_ZERO = 1.0000000180025095e-35


class Forest(NamedTuple):
    """The splits and leaves of all trees. A negative root or child `c` is the leaf `~c`."""

    roots: Array
    columns: Array
    thresholds: Array
    decision_types: Array
    children: Array  # each split's left and right child
    leaf_values: Array


@parallel_kernel
def add_leaf_values(forest: Forest, rows: Array, out: Array) -> None:
    """Add to `out` the value of the leaf that each row reaches in each tree.

    With k output columns, tree t adds to column t % k.
    """
    roots, columns, thresholds, decision_types, children, leaf_values = forest
    for block in prange((len(rows) + _ROWS_AT_ONCE - 1) // _ROWS_AT_ONCE):
        for tree in range(len(roots)):
            output = tree % out.shape[1]
            for row in range(block * _ROWS_AT_ONCE, min((block + 1) * _ROWS_AT_ONCE, len(rows))):
                node = roots[tree]
                while node >= 0:
                    value = rows[row, columns[node]]
                    node = children[node, _side(value, thresholds[node], decision_types[node])]
                out[row, output] += leaf_values[~node]


@kernel
def add_until_hopeless(
    forest: Forest, columns: Array, offset: int, floor: float, out: Array
) -> None:
    """Add up the leaves of each row, until its sum is below the floor. No value may be missing.

    The table comes by its columns, and `out` is for its rows from `offset` on. Each split parts a
    list of rows, with no branch to mispredict.
    """
    roots, asked, thresholds, _, children, leaf_values = forest
    alive, spare = np.empty(_ROWS_TO_PART, np.uint32), np.empty(_ROWS_TO_PART, np.uint32)
    waiting = np.empty((len(leaf_values) + 1, 3), np.int64)
    for first in range(0, len(out), _ROWS_TO_PART):
        count = min(_ROWS_TO_PART, len(out) - first)
        sums = out[first : first + count]
        for place in range(count):
            alive[place] = place
        for tree in range(len(roots)):
            waiting[0, 0], waiting[0, 1], waiting[0, 2], depth = roots[tree], 0, count, 1
            while depth:
                depth -= 1
                node, start, end = waiting[depth, 0], waiting[depth, 1], waiting[depth, 2]
                if node < 0:
                    for place in range(np.uint64(start), np.uint64(end)):
                        sums[alive[place]] += leaf_values[~node]
                    continue
                values, bar = columns[asked[node], offset + first :], thresholds[node]
                left, right = np.uint64(start), np.uint64(0)
                for place in range(np.uint64(start), np.uint64(end)):
                    row = alive[place]
                    goes_right = np.uint64(values[row] > bar)
                    alive[left] = spare[right] = row
                    left, right = left + np.uint64(1) - goes_right, right + goes_right
                for place in range(right):
                    alive[left + place] = spare[place]
                middle = np.int64(left)
                for side, low, high in ((0, start, middle), (1, middle, end)):
                    waiting[depth, 0], waiting[depth, 1], waiting[depth, 2] = (
                        children[node, side],
                        low,
                        high,
                    )
                    depth += int(high > low)
            if tree % 4 == 3:
                kept = 0
                for place in range(count):
                    alive[kept] = alive[place]
                    kept += int(sums[alive[place]] >= floor)
                count = kept


@parallel_kernel
def add_by_parting(forest: Forest, columns: Array, out: Array, parts: int) -> None:
    """Add up the leaves of every row in that way, which for many rows is several times faster."""
    for part in prange(parts):
        first, last = len(out) * np.int64(part) // parts, len(out) * (np.int64(part) + 1) // parts
        add_until_hopeless(forest, columns, int(first), -np.inf, out[first:last])


@kernel
def _side(value: float, threshold: float, decision_type: int) -> int:
    """Return 0 if the value goes to the left child, and 1 if it goes to the right."""
    if abs(value) > _ZERO:
        return int(value > threshold)
    if decision_type & ZERO_IS_MISSING or (decision_type & _NAN_IS_MISSING and math.isnan(value)):
        return int(not decision_type & _MISSING_GOES_LEFT)
    return int(threshold < 0)


# NumPy's own exponential rounds differently from the C library's, which LightGBM uses.
@kernel
def sigmoid_in_place(scores: Array) -> None:
    for row in scores:
        row[0] = 1 / (1 + math.exp(-row[0]))


@kernel
def softmax_in_place(scores: Array) -> None:
    for row in scores:
        top, total = row.max(), 0.0
        for column in range(len(row)):
            row[column] = math.exp(row[column] - top)
            total += row[column]
        row /= total
