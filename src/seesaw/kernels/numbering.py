"""Giving each distinct cell of a delimited file a number, in order of first appearance.

A cell is read as little-endian words of eight bytes, and its last word is filled up with a line
feed and zeros. Lookups in the hash table miss the processor's cache, so cells are handled in
batches, and each stage prefetches what the next will read.
"""

from typing import Any, NamedTuple

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from seesaw.arrays import Array
from seesaw.kernels.draws import scramble
from seesaw.kernels.jit import inner_kernel, kernel
from seesaw.kernels.simd import prefetch

_BATCH = 128  # lines
_ONES, _LOW_HALF = np.uint64(0x0101010101010101), np.uint64(0xFFFFFFFF)
_LINE_FEED = 10


class Vocabulary(NamedTuple):
    """A hash table of the cells seen so far.

    `slots` holds pairs, and its length is a power of two. The first of a pair is a cell's hash, or
    0 if the slot is free. The second has the cell's number in its high half, and the cell's
    position in `words` in its low half.
    """

    slots: Array
    words: Array
    used: Array  # how many cells, and how many words


@kernel
def _first_place(word: Any, first: Any, second: Any) -> Any:
    """Return the bit offset of the word's first byte that equals either of two bytes.

    The result is 64 or more if there is no such byte.
    """
    a, b = word ^ (first * _ONES), word ^ (second * _ONES)
    marks = (((a - _ONES) & ~a) | ((b - _ONES) & ~b)) & (_ONES << np.uint64(7))
    return trailing_zeros(marks) & ~np.uint64(7)


@inner_kernel
def _slot_of(slots: Array, key: Any) -> Any:
    """Return the slot that holds the key, or else the free slot where it belongs."""
    last = np.uint64(len(slots) - 2)
    slot = key & last
    while slots[slot] != key and slots[slot]:
        slot = (slot + np.uint64(2)) & last
    return slot


@kernel
def move_slots(old: Array, new: Array) -> None:
    for at in range(0, len(old), 2):
        if old[at]:
            slot = _slot_of(new, old[at])
            new[slot], new[slot + np.uint64(1)] = old[at], old[at + 1]


@kernel
def number_cells(
    words_at: Array, size: int, separator: int, sides: Array, known: Vocabulary, out: Array
) -> bool:
    """Fill `out` with two numbers for each line. `words_at[i]` is the word that starts at byte i.

    `sides` has 0 and 1 for the two columns that are wanted, and -1 for the others. Return False if
    a line has the wrong number of cells, or if two different cells share a hash.
    """
    slots, pool, used = known
    mark, feed, one = np.uint64(separator), np.uint64(_LINE_FEED), np.uint64(1)
    words = np.empty(size // 8 + 2 * _BATCH + 1, np.uint64)
    keys, found = np.empty(2 * _BATCH, np.uint64), np.empty(2 * _BATCH, np.uint64)
    starts, ends = np.empty(2 * _BATCH, np.uint64), np.empty(2 * _BATCH, np.uint64)
    at, done = np.uint64(0), 0
    while at < size:
        cells, filled = 0, np.uint64(0)
        while at < size and cells < 2 * _BATCH:
            for column in range(len(sides)):
                start, key, bit = filled, np.uint64(0), np.uint64(64)
                while bit >= 64:
                    word = words_at[at]
                    bit = _first_place(word, mark, feed)
                    if bit < 64:
                        if ((word >> bit) & np.uint64(255) == feed) != (column == len(sides) - 1):
                            return False
                        word = (word & ((one << bit) - one)) | (feed << bit)
                        at += one
                    at += bit >> np.uint64(3)
                    words[filled], key = word, scramble(key ^ word)
                    filled += one
                if sides[column] < 0:
                    filled = start
                else:
                    cell = cells + sides[column]
                    keys[cell], starts[cell], ends[cell] = key | one, start, filled
                    prefetch(slots, np.int64(key & np.uint64(len(slots) - 2)))
            cells += 2
        for cell in range(cells):
            slot = _slot_of(slots, keys[cell])
            if not slots[slot]:
                slots[slot], slots[slot + one] = keys[cell], used[0] << np.uint64(32) | used[1]
                for index in range(starts[cell], ends[cell]):
                    pool[used[1]] = words[index]
                    used[1] += one
                used[0] += one
            found[cell] = slots[slot + one]
            prefetch(pool, np.int64(found[cell] & _LOW_HALF))
        for cell in range(cells):
            place = found[cell] & _LOW_HALF
            for index in range(starts[cell], ends[cell]):
                if pool[place] != words[index]:
                    return False
                place += one
            out[done + cell] = found[cell] >> np.uint64(32)
        done += cells
    return True
