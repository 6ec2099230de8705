"""Skip-gram with negative sampling, on walks that are drawn just before they are used.

Two centres that follow each other on a walk are trained together, and all the nodes in their
windows share one set of negatives. An update then becomes two small matrix products, between those
context rows and a group of seven target rows, which fit in the processor's registers. Threads
update the tables without locks, as in word2vec.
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

GROUP = 7  # two centres and five negatives
_MOST_JOINT_RATE = 0.501  # word2vec's rate times its window of 20
_MOST_OWN_NEGATIVES = 2  # so few fit in a group twice, and each centre then has its own
_PLACES = 1024


class Room(NamedTuple):
    """One thread's scratch space."""

    window: Array  # distinct context nodes
    counts: Array  # how often each occurs in the window of either centre
    places: Array  # where a node may already be in the window, indexed by its last bits
    goals: Array  # groups x targets: 1 for a centre, 0 for a negative
    rates: Array  # groups x centres x targets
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
    number: int,
    own: Array,
    following: Array,
    next_contexts: tuple[int, int],
) -> None:
    """Take one gradient step for the window against one group of its `own` targets.

    It also prefetches the rows that the following window will need.
    """
    contexts, targets = tables.contexts, tables.targets
    window, counts, _, goals, rates, steps = room
    width, group, next_group = contexts.shape[1], own[number * GROUP :], following[number * GROUP :]
    r0, r1, r2 = group[0] * width, group[1] * width, group[2] * width
    r3, r4, r5, r6 = group[3] * width, group[4] * width, group[5] * width, group[6] * width
    for i in range(size):
        row = window[i] * width
        d0 = d1 = d2 = d3 = d4 = d5 = d6 = wide_splat(0)
        for k in range(0, width, WIDE):
            x = wide_load(contexts, row + k)
            d0 += x * wide_load(targets, r0 + k)
            d1 += x * wide_load(targets, r1 + k)
            d2 += x * wide_load(targets, r2 + k)
            d3 += x * wide_load(targets, r3 + k)
            d4 += x * wide_load(targets, r4 + k)
            d5 += x * wide_load(targets, r5 + k)
            d6 += x * wide_load(targets, r6 + k)
        store(steps, i * LANES, totals((d0, d1, d2, d3, d4, d5, d6)))
    goal = load(goals, number * LANES)
    of_first, of_second = load(rates, 2 * number * LANES), load(rates, (2 * number + 1) * LANES)
    for i in range(size):
        rate = of_first * splat(counts[i, 0]) + of_second * splat(counts[i, 1])
        store(steps, i * LANES, (goal - _sigmoid(load(steps, i * LANES))) * rate)
    for k in range(0, width, WIDE):
        for node in next_contexts:
            prefetch_to_write(contexts, node * width + k)
        for slot in range(GROUP):
            prefetch_to_write(targets, next_group[slot] * width + k)
        t0, t1 = wide_load(targets, r0 + k), wide_load(targets, r1 + k)
        t2, t3 = wide_load(targets, r2 + k), wide_load(targets, r3 + k)
        t4, t5 = wide_load(targets, r4 + k), wide_load(targets, r5 + k)
        t6 = wide_load(targets, r6 + k)
        d0 = d1 = d2 = d3 = d4 = d5 = d6 = wide_splat(0)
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
            g = wide_splat(steps[i, 6])
            d6, moved = d6 + g * x, moved + g * t6
            store(contexts, at, moved)
        # Read again: a node can be in the group twice, and tied tables have just been written.
        for row, change in ((r0, d0), (r1, d1), (r2, d2), (r3, d3), (r4, d4), (r5, d5), (r6, d6)):
            store(targets, row + k, wide_load(targets, row + k) + change)


@inner_kernel
def _subsample(tables: Tables, path: Array, state: State) -> int:
    """Thin the frequent nodes out of the path, in place, and return how many nodes are left."""
    kept = 0
    for node in path:
        if node < 0:
            break
        state = advance(state)
        path[kept] = node
        kept += uniform(state) < tables.retention[node]
    return kept


@inner_kernel
def _draw_negatives(tables: Tables, state: State, groups: Array) -> None:
    keep, alias = tables.noise_keep, tables.noise_alias
    for turn in range(len(groups)):
        for slot in range(2, groups.shape[1]):
            state = advance(state)
            groups[turn, slot] = draw_entry(state, 0, len(keep), keep, alias)


@inner_kernel
def _gather(
    path: Array, centre: int, radii: tuple[int, int], start: int, end: int, room: Room
) -> int:
    """Fill the window with the distinct nodes of a stretch of the path, and return their number.

    Each is stored once, with how often it lies within the radius of the centre at this position,
    and of the next. A centre is not its own context.
    """
    window, counts, places, _, _, _ = room
    size = 0
    for position in range(start, end):
        node = path[position]
        window[size], counts[size, 0], counts[size, 1] = node, 0, 0
        place = places[node & (_PLACES - 1)]
        place = place if (place < size) & (window[place] == node) else size
        places[node & (_PLACES - 1)] = place
        in_first = (position != centre) & (abs(position - centre) <= radii[0])
        in_second = (position != centre + 1) & (abs(position - centre - 1) <= radii[1])
        counts[place, 0] += in_first
        counts[place, 1] += in_second
        size += (place == size) & (in_first | in_second)
    return size


@inner_kernel
def _train_on_path(
    tables: Tables, path: Array, state: State, groups: Array, reach: int, rate: float, room: Room
) -> None:
    last, turns = len(path) - 1, (len(path) + 1) // 2
    # Steps taken together all start from the same rows. Where a node repeats, too many overshoot.
    most = int(min(_MOST_JOINT_RATE / rate, 2 * reach))
    at_once = most + 2 if most == 2 * reach else max(most // 2, 1)  # a node steps for both centres
    for position in range(2 * turns):
        groups[position // 2, position % 2] = path[min(position, last)]
    for turn in range(turns):
        centre, earlier = 2 * turn, advance(state)
        state = advance(earlier)
        radii = 1 + below(earlier, reach), (1 + below(state, reach)) * (centre < last)
        start = max(0, min(centre - radii[0], centre + 1 - radii[1]))
        end = min(last, max(centre + radii[0], centre + 1 + radii[1])) + 1
        ahead = path[min(centre + reach + 2, last)], path[min(centre + reach + 3, last)]
        own, following = groups[turn], groups[min(turn + 1, turns - 1)]
        for done in range(start, end, at_once):
            size = _gather(path, centre, radii, done, min(done + at_once, end), room)
            for number in range(len(room.goals)):
                _update(tables, room, size, number, own, following, ahead)


@kernel
def make_room(reach: int, negatives: int, rate: float) -> Room:
    """A window's targets are its two centres and then the negatives, cut into groups."""
    most, groups = 2 * reach + 2, (negatives + 1) // GROUP + 1
    goals, rates = np.zeros((groups, LANES), np.float32), np.zeros((groups, 2, LANES), np.float32)
    for side in range(2):
        goals[0, side], rates[0, side, side] = 1, rate
        first = 2 + side * negatives * (negatives <= _MOST_OWN_NEGATIVES)
        for target in range(first, first + negatives):
            rates[target // GROUP, side, target % GROUP] = rate
    window, counts = np.zeros(most, np.int64), np.zeros((most, 2), np.float32)
    steps = np.zeros((most, LANES), np.float32)
    return Room(window, counts, np.zeros(_PLACES, np.int64), goals, rates, steps)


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
    room = make_room(reach, negatives, rate)
    groups = np.empty(((length + 1) // 2, len(room.goals) * GROUP), np.int64)
    for first in range(0, len(starts), TOGETHER):
        paths = numbered_walks(walker, starts[first : first + TOGETHER], length, seed, first)
        if len(walker.indptr) - 1 > len(tables.retention):
            paths = np.where(paths < 0, paths, paths % len(tables.retention)).astype(np.int32)
        for row in range(len(paths)):
            if not (first + row) % sharing:
                _draw_negatives(tables, stream(seed + 2, first + row), groups)
            path = paths[row, : _subsample(tables, paths[row], stream(seed + 1, first + row))]
            state = stream(seed + 3, first + row)
            _train_on_path(tables, path, state, groups, reach, rate, room)
