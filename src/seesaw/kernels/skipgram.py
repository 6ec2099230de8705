"""Skip-gram with negative sampling, on walks that are drawn just before they are used.

A window shares one set of negatives. Its context rows against a group of six target rows are
then two small matrix products, which run from registers. Threads update the tables without
locks, as in word2vec.
"""

from typing import Any, NamedTuple

import numpy as np

from seesaw.arrays import Array
from seesaw.kernels.draws import advance, below, draw_entry, stream, uniform
from seesaw.kernels.jit import kernel
from seesaw.kernels.simd import LANES, clamp, load, splat, store, totals
from seesaw.kernels.walks import Walker, walk_into

GROUP = 6  # six rows and their six gradients fill the sixteen vector registers of AVX2
_MOST_JOINT_RATE = 0.501  # word2vec's rate times its window of 20


class Tables(NamedTuple):
    """The parameters, in rows that are a multiple of LANES wide, and how nodes are sampled."""

    contexts: Array
    targets: Array
    retention: Array  # the chance that a visit to a node is trained on
    noise_keep: Array
    noise_alias: Array


@kernel
def _sigmoid(x: Any) -> Any:
    """(1 + tanh(x / 2)) / 2 by Lambert's continued fraction, within 1e-4."""
    half = clamp(x * splat(0.5), splat(-4.9), splat(4.9))
    s = half * half
    above = half * (((s + splat(378)) * s + splat(17325)) * s + splat(135135))
    under = ((splat(28) * s + splat(3150)) * s + splat(62370)) * s + splat(135135)
    return splat(0.5) + splat(0.5) * above / under


@kernel
def _update(
    tables: Tables, window: Array, size: int, group: Array, goals: Array, rates: Array, steps: Array
) -> None:
    """One gradient step for `size` context nodes against the group's six target nodes."""
    contexts, targets = tables.contexts, tables.targets
    width = contexts.shape[1]
    r0, r1, r2 = group[0] * width, group[1] * width, group[2] * width
    r3, r4, r5 = group[3] * width, group[4] * width, group[5] * width
    for i in range(size):
        row = window[i] * width
        d0 = d1 = d2 = d3 = d4 = d5 = splat(0)
        for k in range(0, width, LANES):
            x = load(contexts, row + k)
            d0 += x * load(targets, r0 + k)
            d1 += x * load(targets, r1 + k)
            d2 += x * load(targets, r2 + k)
            d3 += x * load(targets, r3 + k)
            d4 += x * load(targets, r4 + k)
            d5 += x * load(targets, r5 + k)
        store(steps, i * LANES, totals((d0, d1, d2, d3, d4, d5)))
    for i in range(size):
        error = load(goals, 0) - _sigmoid(load(steps, i * LANES))
        store(steps, i * LANES, error * load(rates, 0))
    for k in range(0, width, LANES):
        t0, t1, t2 = load(targets, r0 + k), load(targets, r1 + k), load(targets, r2 + k)
        t3, t4, t5 = load(targets, r3 + k), load(targets, r4 + k), load(targets, r5 + k)
        d0 = d1 = d2 = d3 = d4 = d5 = splat(0)
        for i in range(size):
            at = window[i] * width + k
            x = moved = load(contexts, at)
            g = splat(steps[i, 0])
            d0, moved = d0 + g * x, moved + g * t0
            g = splat(steps[i, 1])
            d1, moved = d1 + g * x, moved + g * t1
            g = splat(steps[i, 2])
            d2, moved = d2 + g * x, moved + g * t2
            g = splat(steps[i, 3])
            d3, moved = d3 + g * x, moved + g * t3
            g = splat(steps[i, 4])
            d4, moved = d4 + g * x, moved + g * t4
            g = splat(steps[i, 5])
            d5, moved = d5 + g * x, moved + g * t5
            store(contexts, at, moved)
        # Read again: a node can be in the group twice, and tied tables have just been written.
        store(targets, r0 + k, load(targets, r0 + k) + d0)
        store(targets, r1 + k, load(targets, r1 + k) + d1)
        store(targets, r2 + k, load(targets, r2 + k) + d2)
        store(targets, r3 + k, load(targets, r3 + k) + d3)
        store(targets, r4 + k, load(targets, r4 + k) + d4)
        store(targets, r5 + k, load(targets, r5 + k) + d5)


@kernel
def train_on_walks(
    walker: Walker,
    tables: Tables,
    starts: Array,
    length: int,
    reach: int,
    negatives: int,
    rate: float,
    seed: int,
) -> None:
    """Draw a walk from each start node and train on it. `reach` is word2vec's window."""
    path = np.empty(length, np.int32)
    window = np.empty(2 * reach, np.int64)
    group = np.empty(GROUP, np.int64)
    goals, rates = np.zeros(LANES, np.float32), np.zeros(LANES, np.float32)
    steps = np.empty((2 * reach, LANES), np.float32)
    nodes = len(tables.retention)
    # Steps taken together all start from the same rows. Where a node repeats, too many overshoot.
    at_once = max(1, int(min(_MOST_JOINT_RATE / rate, 2 * reach)))
    for walk in range(len(starts)):
        state = stream(seed + 1, walk)
        kept = 0
        for position in range(walk_into(walker, int(starts[walk]), stream(seed, walk), path)):
            state = advance(state)
            if uniform(state) < tables.retention[path[position]]:
                path[kept] = path[position]
                kept += 1
        for position in range(kept if kept > 1 else 0):
            centre = path[position]
            state = advance(state)
            radius = 1 + below(state, reach)
            size = 0
            for other in range(max(0, position - radius), min(kept, position + radius + 1)):
                if other != position:
                    window[size] = path[other]
                    size += 1
            for first in range(0, negatives + 1, GROUP):
                for slot in range(GROUP):
                    is_centre = first + slot == 0
                    node = int(centre)
                    if not is_centre and first + slot <= negatives:
                        state = advance(state)
                        node = draw_entry(state, 0, nodes, tables.noise_keep, tables.noise_alias)
                    group[slot] = node
                    goals[slot] = is_centre
                    rates[slot] = rate if is_centre or node != centre else 0
                for done in range(0, size, at_once):
                    count = min(at_once, size - done)
                    _update(tables, window[done:], count, group, goals, rates, steps)
