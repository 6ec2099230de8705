"""Sweeps over events in the order of time, which answer queries about what came before them.

Events and queries are both sorted, and each event is entered once and taken out of each window
once, so a sweep takes linear time. Its state lasts between calls, so queries may come in batches.
"""

from typing import NamedTuple

from seesaw.arrays import Array
from seesaw.kernels.jit import inner_kernel
from seesaw.kernels.simd import prefetch, prefetch_to_write

_AHEAD = 8  # events or queries, for which memory is asked before it is needed
_LINE = 8  # float64s in a cache line
FIRST, LAST, TIED = range(3)  # the places in a row of `state` before its values


class Book(NamedTuple):
    """Events, each under a key, and the running totals of each key.

    A key's row of `state` holds its first time, its last time, the count and the sums of the
    events at that last time, and then a count and sums for all time and for each window.
    """

    keys: Array
    times: Array
    values: Array  # events x channels
    windows: Array
    cursors: Array  # the next event to enter, and the next to leave each window
    state: Array


@inner_kernel
def _fetch(state: Array, key: int) -> None:
    for place in range(0, state.shape[1] + _LINE - 1, _LINE):
        prefetch_to_write(state, key * state.shape[1] + place)


@inner_kernel
def _advance(book: Book, until: float, now: float) -> None:
    keys, times, values, windows, cursors, state = book
    width, entered, last = values.shape[1] + 1, cursors[0], len(keys) - 1
    while entered <= last and times[entered] < until:
        _fetch(state, keys[min(entered + _AHEAD, last)])
        key, time = keys[entered], times[entered]
        if not state[key, TIED]:
            state[key, FIRST] = time
        if state[key, LAST] != time:
            state[key, LAST] = time
            for place in range(TIED, TIED + width):
                state[key, place] = 0
        for start in range(TIED, state.shape[1], width):
            state[key, start] += 1
            for channel in range(1, width):
                state[key, start + channel] += values[entered, channel - 1]
        entered += 1
    cursors[0] = entered
    for window in range(len(windows)):
        left, start = cursors[window + 1], TIED + (window + 2) * width
        while left < entered and times[left] < now - windows[window]:
            prefetch_to_write(state, keys[min(left + _AHEAD, last)] * state.shape[1] + start)
            key = keys[left]
            state[key, start] -= 1
            for channel in range(1, width):
                rest = state[key, start + channel] - values[left, channel - 1]
                state[key, start + channel] = rest if state[key, start] else 0
            left += 1
        cursors[window + 1] = left


@inner_kernel
def read_totals(
    book: Book, keys: Array, untils: Array, nows: Array, prior: float, summed: int, out: Array
) -> None:
    """Describe the events of each query's keys that came before its `until`.

    `out` is queries x keys x features, and starts as zeros. The features are the time since the
    first event and since the last, the last values, and for all time and each window the count,
    the means and the sums of the last `summed` channels. A mean counts `prior` more zeros.
    """
    state, width = book.state, book.values.shape[1] + 1
    for query in range(len(keys)):
        _advance(book, untils[query], nows[query])
        for slot in range(keys.shape[1]):
            _fetch(state, keys[min(query + _AHEAD, len(keys) - 1), slot])
            key = keys[query, slot]
            if not state[key, TIED]:
                out[query, slot, 0] = out[query, slot, 1] = -1
                continue
            out[query, slot, 0] = nows[query] - state[key, FIRST]
            out[query, slot, 1] = nows[query] - state[key, LAST]
            for channel in range(1, width):
                out[query, slot, 1 + channel] = state[key, TIED + channel] / state[key, TIED]
            place = 1 + width
            for start in range(TIED + width, state.shape[1], width):
                count = state[key, start]
                out[query, slot, place], scale = count, 1 / max(count + prior, 1)
                for channel in range(1, width):
                    out[query, slot, place + channel] = state[key, start + channel] * scale
                for back in range(summed):
                    out[query, slot, place + width + back] = state[key, start + width - 1 - back]
                place += width + summed


class Tally(NamedTuple):
    """Like a `Book`, with only a count and sums for all time. A node has two keys in a row."""

    keys: Array
    times: Array
    values: Array
    cursor: Array
    totals: Array


@inner_kernel
def read_pooled(tally: Tally, nodes: Array, untils: Array, prior: float, out: Array) -> None:
    """Average, over each group of nodes, the count and the means under each of a node's keys.

    `nodes` is queries x groups x members, with -1 where a group has no more. `out` is queries x
    groups x 2 x (1 + channels), and starts as zeros.
    """
    keys, times, values, cursor, totals = tally
    width, entered, last = totals.shape[1], cursor[0], len(keys) - 1
    for query in range(len(nodes)):
        while entered <= last and times[entered] < untils[query]:
            prefetch_to_write(totals, keys[min(entered + _AHEAD, last)] * width)
            totals[keys[entered], 0] += 1
            for channel in range(1, width):
                totals[keys[entered], channel] += values[entered, channel - 1]
            entered += 1
        ahead = min(query + 2, len(nodes) - 1)
        for group in range(nodes.shape[1]):
            members = 0
            for member in range(nodes.shape[2]):
                prefetch(totals, 2 * max(nodes[ahead, group, member], 0) * width)
                members += nodes[query, group, member] >= 0
            for member in range(members):
                for side in range(2):
                    key = 2 * nodes[query, group, member] + side
                    out[query, group, side, 0] += totals[key, 0] / members
                    scale = 1 / (max(totals[key, 0] + prior, 1) * members)
                    for channel in range(1, width):
                        out[query, group, side, channel] += totals[key, channel] * scale
    cursor[0] = entered


class Latest(NamedTuple):
    """Events, and for each key the items of its latest ones, the newest first, and then -1."""

    keys: Array
    times: Array
    items: Array
    cursor: Array
    held: Array


@inner_kernel
def read_latest(latest: Latest, keys: Array, untils: Array, out: Array) -> None:
    """Set `out`, queries x keys x places, to the items that were latest before each `until`."""
    own, times, items, cursor, held = latest
    entered, last, size = cursor[0], len(own) - 1, held.shape[1]
    for query in range(len(keys)):
        while entered <= last and times[entered] < untils[query]:
            prefetch_to_write(held, own[min(entered + _AHEAD, last)] * size)
            for place in range(size - 1, 0, -1):
                held[own[entered], place] = held[own[entered], place - 1]
            held[own[entered], 0] = items[entered]
            entered += 1
        for slot in range(keys.shape[1]):
            prefetch(held, keys[min(query + _AHEAD, len(keys) - 1), slot] * size)
            for place in range(size):
                out[query, slot, place] = held[keys[query, slot], place]
    cursor[0] = entered
