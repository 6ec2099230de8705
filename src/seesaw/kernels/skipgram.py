"""Skip-gram with negative sampling, on walks that are drawn just before they are used.

All the nodes in a window share one set of negatives. An update then becomes two small matrix
products, between the window's context rows and a group of six target rows, which fit in the
processor's registers. Threads update the tables without locks, as in word2vec.
"""

from typing import Any, NamedTuple

import numpy as np

from seesaw.arrays import Array
from seesaw.kernels.draws import State, advance, below, draw_entry, stream, uniform
from seesaw.kernels.jit import inner_kernel, kernel
from seesaw.kernels.simd import (
    LANES,
    WIDE,
    clamp,
    load,
    prefetch_to_write,
    splat,
    store,
    totals,
    wide_load,
    wide_splat,
)
from seesaw.kernels.walks import TOGETHER, Walker, numbered_walks

GROUP = 6  # six rows and their six gradients fill the sixteen vector registers of AVX2
_MOST_JOINT_RATE = 0.501  # word2vec's rate times its window of 20

_PLACES = 1024


class Room(NamedTuple):
    """One thread's scratch space."""

    window: Array  # distinct context nodes
    counts: Array  # how often each occurs
    places: Array  # where a node may already be in the window, indexed by its last bits
    goals: Array  # for each target: 1 or 0
    rates: Array
    steps: Array  # window x targets


class Tables(NamedTuple):
    """The vectors that are trained, and the tables for sampling nodes.

    Rows of `contexts` and `targets` are padded to a multiple of WIDE.
    """

    contexts: Array
    targets: Array
    retention: Array  # the chance that a visit to a node is trained on
    noise_keep: Array
    noise_alias: Array


@kernel
def _sigmoid(x: Any) -> Any:
    """Approximate the sigmoid to within 1e-4, by Lambert's continued fraction for tanh."""
    half = clamp(x * splat(0.5), splat(-4.9), splat(4.9))
    s = half * half
    above = half * (((s + splat(378)) * s + splat(17325)) * s + splat(135135))
    under = ((splat(28) * s + splat(3150)) * s + splat(62370)) * s + splat(135135)
    return splat(0.5) + splat(0.5) * above / under


@inner_kernel
def _update(
    tables: Tables,
    room: Room,
    size: int,
    group: Array,
    next_group: Array,
    next_context: int,
) -> None:
    """Take one gradient step for the window against six targets, and prefetch the next rows."""
    contexts, targets = tables.contexts, tables.targets
    window, counts, _, goals, rates, steps = room
    width = contexts.shape[1]
    r0, r1, r2 = group[0] * width, group[1] * width, group[2] * width
    r3, r4, r5 = group[3] * width, group[4] * width, group[5] * width
    for i in range(size):
        row = window[i] * width
        d0 = d1 = d2 = d3 = d4 = d5 = wide_splat(0)
        for k in range(0, width, WIDE):
            x = wide_load(contexts, row + k)
            d0 += x * wide_load(targets, r0 + k)
            d1 += x * wide_load(targets, r1 + k)
            d2 += x * wide_load(targets, r2 + k)
            d3 += x * wide_load(targets, r3 + k)
            d4 += x * wide_load(targets, r4 + k)
            d5 += x * wide_load(targets, r5 + k)
        store(steps, i * LANES, totals((d0, d1, d2, d3, d4, d5)))
    for i in range(size):
        error = load(goals, 0) - _sigmoid(load(steps, i * LANES))
        store(steps, i * LANES, error * (load(rates, 0) * splat(counts[i])))
    for k in range(0, width, WIDE):
        prefetch_to_write(contexts, next_context * width + k)
        prefetch_to_write(targets, next_context * width + k)
        for slot in range(1, GROUP):
            prefetch_to_write(targets, next_group[slot] * width + k)
        t0, t1 = wide_load(targets, r0 + k), wide_load(targets, r1 + k)
        t2, t3 = wide_load(targets, r2 + k), wide_load(targets, r3 + k)
        t4, t5 = wide_load(targets, r4 + k), wide_load(targets, r5 + k)
        d0 = d1 = d2 = d3 = d4 = d5 = wide_splat(0)
        for i in range(size):
            at = window[i] * width + k
            x = moved = wide_load(contexts, at)
            g = wide_splat(steps[i, 0])
            d0, moved = d0 + g * x, moved + g * t0
            g = wide_splat(steps[i, 1])
            d1, moved = d1 + g * x, moved + g * t1
            g = wide_splat(steps[i, 2])
            d2, moved = d2 + g * x, moved + g * t2
            g = wide_splat(steps[i, 3])
            d3, moved = d3 + g * x, moved + g * t3
            g = wide_splat(steps[i, 4])
            d4, moved = d4 + g * x, moved + g * t4
            g = wide_splat(steps[i, 5])
            d5, moved = d5 + g * x, moved + g * t5
            store(contexts, at, moved)
        # Read again: a node can be in the group twice, and tied tables have just been written.
        for row, change in ((r0, d0), (r1, d1), (r2, d2), (r3, d3), (r4, d4), (r5, d5)):
            store(targets, row + k, wide_load(targets, row + k) + change)


@inner_kernel
def _plan(
    tables: Tables, path: Array, state: State, reach: int, radii: Array, groups: Array
) -> int:
    """Subsample the path in place, and return how many nodes are left.

    Each of those gets a random window radius, and becomes the first target in its group.
    """
    kept = 0
    for node in path:
        if node < 0:
            break
        state = advance(state)
        path[kept] = node
        kept += uniform(state) < tables.retention[node]
    for position in range(kept):
        state = advance(state)
        radii[position], groups[position, 0] = 1 + below(state, reach), path[position]
    return kept


@inner_kernel
def _draw_negatives(tables: Tables, state: State, groups: Array) -> None:
    keep, alias = tables.noise_keep, tables.noise_alias
    for position in range(len(groups)):
        for slot in range(1, groups.shape[1]):
            state = advance(state)
            groups[position, slot] = draw_entry(state, 0, len(keep), keep, alias)


@inner_kernel
def _gather(path: Array, centre: int, start: int, end: int, room: Room) -> int:
    """Fill the window with the distinct nodes of a stretch of the path, and return their number.

    The centre is left out. A node that occurs several times is stored once, with its count.
    """
    window, counts, places, _, _, _ = room
    size = 0
    for other in range(start, end):
        node = path[other + (other >= centre)]
        window[size], counts[size] = node, 0
        place = places[node & (_PLACES - 1)]
        place = place if (place < size) & (window[place] == node) else size
        places[node & (_PLACES - 1)] = place
        counts[place] += 1
        size += place == size
    return size


@inner_kernel
def _train_on_path(
    tables: Tables,
    path: Array,
    radii: Array,
    groups: Array,
    negatives: int,
    rate: float,
    room: Room,
) -> None:
    window, _, _, goals, rates, _ = room
    reach, last = len(window) // 2, len(path) - 1
    # Steps taken together all start from the same rows. Where a node repeats, too many overshoot.
    at_once = max(1, int(min(_MOST_JOINT_RATE / rate, 2 * reach)))
    for position, centre in enumerate(path):
        start, end = max(0, position - radii[position]), min(last, position + radii[position])
        next_group, next_context = (
            groups[min(position + 1, last)],
            path[min(position + reach + 1, last)],
        )
        for done in range(start, end, at_once):
            size = _gather(path, position, done, min(done + at_once, end), room)
            for first in range(0, negatives + 1, GROUP):
                group = groups[position, first:]
                for slot in range(GROUP):
                    goals[slot] = first + slot == 0
                    is_noise = first + slot <= negatives and group[slot] != centre
                    rates[slot] = rate if goals[slot] or is_noise else 0
                _update(tables, room, size, group, next_group[first:], next_context)


@kernel
def make_room(reach: int) -> Room:
    return Room(
        np.zeros(2 * reach, np.int64),
        np.zeros(2 * reach, np.float32),
        np.zeros(_PLACES, np.int64),
        np.zeros(LANES, np.float32),
        np.zeros(LANES, np.float32),
        np.zeros((2 * reach, LANES), np.float32),
    )


@kernel
def train_on_walks(
    walker: Walker,
    tables: Tables,
    starts: Array,
    length: int,
    reach: int,
    negatives: int,
    sharing: int,
    rate: float,
    seed: int,
) -> None:
    """Draw a walk from each start node and train on it. `reach` is word2vec's window.

    `sharing` walks in a row use the same negatives, which then stay in this core's cache. The
    walker may hold several copies of the nodes, one after the other, which share their vectors.
    """
    radii = np.empty(length, np.int64)
    groups = np.empty((length, (negatives // GROUP + 1) * GROUP), np.int64)
    room = make_room(reach)
    for first in range(0, len(starts), TOGETHER):
        paths = numbered_walks(walker, starts[first : first + TOGETHER], length, seed, first)
        if len(walker.indptr) - 1 > len(tables.retention):
            paths = np.where(paths < 0, paths, paths % len(tables.retention)).astype(np.int32)
        for row in range(len(paths)):
            if not (first + row) % sharing:
                _draw_negatives(tables, stream(seed + 2, first + row), groups)
            kept = _plan(tables, paths[row], stream(seed + 1, first + row), reach, radii, groups)
            _train_on_path(tables, paths[row, :kept], radii, groups, negatives, rate, room)
