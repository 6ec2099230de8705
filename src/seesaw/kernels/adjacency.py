"""Building and reordering a large CSR matrix.

The edges are first dealt into buckets of neighbouring rows, which writes to few places at a time,
as mapped files need. Each bucket is then sorted within the processor's cache.
"""

import numpy as np

from seesaw.arrays import Array
from seesaw.kernels.jit import inner_kernel, kernel
from seesaw.kernels.simd import prefetch

_DIGIT_BITS = 11
_SHORT_ROW = 48


@inner_kernel
def count_in_buckets(sources: Array, targets: Array, mirror: bool, bits: int, sizes: Array) -> None:
    """Count the entries of each bucket of 2**bits rows, less self-loops."""
    for edge in range(len(sources)):
        is_kept = sources[edge] != targets[edge]
        sizes[sources[edge] >> bits] += is_kept
        sizes[targets[edge] >> bits] += is_kept & mirror


@inner_kernel
def deal(
    sources: Array, targets: Array, mirror: bool, bits: int, free: Array, entries: Array
) -> None:
    """Write each entry at the `free` place of its bucket.

    An entry has the row in its high half. Its low half has the column, and then one bit for
    whether it mirrors a record.
    """
    for edge in range(len(sources)):
        source, target = np.int64(sources[edge]), np.int64(targets[edge])
        if source != target:
            entries[free[source >> bits]] = source << 32 | target << 1
            free[source >> bits] += 1
            if mirror:
                entries[free[target >> bits]] = target << 32 | source << 1 | 1
                free[target >> bits] += 1


@kernel
def _radix_sorted(keys: Array, spare: Array, shifts: Array) -> Array:
    mask, free = (1 << _DIGIT_BITS) - 1, np.empty(1 << _DIGIT_BITS, np.uint32)
    for shift in shifts:
        free[:] = 0
        for key in keys:
            free[np.uint64(key >> shift & mask)] += 1
        total = 0
        for digit in range(len(free)):
            free[digit], total = total, total + free[digit]
        for key in keys:
            place = np.uint64(key >> shift & mask)
            spare[free[place]] = key
            free[place] += 1
        keys, spare = spare, keys
    return keys


@kernel
def merge_bucket(entries: Array, spare: Array, bits: int, degrees: Array) -> tuple[int, int]:
    """Sort a bucket, and leave its distinct columns at its start, as 32-bit numbers.

    Add each row's number of them to `degrees`. Return how many they are, and how many distinct
    entries there were.
    """
    column_bits = int(np.log2(len(degrees))) + 2
    shifts = np.concatenate(
        (np.arange(0, column_bits, _DIGIT_BITS), 32 + np.arange(0, bits, _DIGIT_BITS))
    )
    columns, last, kept, distinct = entries.view(np.int32), -1, 0, 0
    for entry in _radix_sorted(entries, spare[: len(entries)], shifts):
        distinct += entry != last
        if entry | 1 != last | 1:
            columns[kept] = (entry & 0xFFFFFFFF) >> 1
            degrees[entry >> 32] += 1
            kept += 1
        last = entry
    return kept, distinct


@kernel
def permute_rows(
    old: tuple[Array, Array, Array], order: Array, place: Array, new: tuple[Array, Array, Array]
) -> None:
    """Fill the `new` matrix's rows from the rows `order`, with column c at `place[c]`, sorted.

    Each matrix is its `indptr`, `indices` and `data`.
    """
    (starts, columns, values), (indptr, indices, data) = old, new
    for row in range(len(order)):
        prefetch(starts, order[min(row + 16, len(order) - 1)])
        ahead = starts[order[min(row + 8, len(order) - 1)]]
        prefetch(columns, ahead)
        prefetch(values, ahead)
        first, count, start = indptr[row], indptr[row + 1] - indptr[row], starts[order[row]]
        for entry in range(count):
            indices[first + entry] = place[columns[start + entry]]
        if count > _SHORT_ROW:
            _sort_long_row(indices[first : first + count], values[start:], data[first:])
            continue
        unsorted = indices[first : first + count].copy()
        for entry in range(count):
            rank = 0
            for other in unsorted:  # with no branch to guess, this beats an insertion sort
                rank += other < unsorted[entry]
            indices[first + rank], data[first + rank] = unsorted[entry], values[start + entry]


@kernel
def _sort_long_row(columns: Array, values: Array, data: Array) -> None:
    keys = np.empty(len(columns), np.int64)
    for entry in range(len(keys)):
        keys[entry] = np.int64(columns[entry]) << 32 | entry
    keys.sort()
    for entry, key in enumerate(keys):
        columns[entry], data[entry] = key >> 32, values[key & 0xFFFFFFFF]
