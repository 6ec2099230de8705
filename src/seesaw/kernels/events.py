"""The searches of an `EventIndex`: what happened under a key before a cutoff.

Events lie in runs, one for each key and each in the order of time. Run k is from `starts[k]` up
to `starts[k + 1]`, and a key of -1 has no events.
"""

import math
from typing import Any

import numpy as np

from seesaw.arrays import Array
from seesaw.kernels.cutoffs import is_known
from seesaw.kernels.jit import inner_kernel, kernel, parallel_kernel, prange
from seesaw.kernels.simd import prefetch

NEVER = 1e9  # the age of what has not happened, in units
RECENT = (1, 2, 5)  # the latest events whose ages are told


_is_known = inner_kernel(is_known)
_index = np.uint64  # which spares Numba the check for a negative one


@inner_kernel
def _before(values: Array, low: int, high: int, bound: float) -> int:
    """Return the place of the first of `values[low:high]` that is not below the bound."""
    size = high - low
    while size > 1:  # with no branch on the values, which a processor would guess wrong
        half = size >> 1
        low += half & -int(_is_known(values[_index(low + half - 1)], bound))
        size -= half
    return low + (size > 0 and _is_known(values[_index(low)], bound))


@inner_kernel
def find_bounds(starts: Array, times: Array, runs: Array, cutoffs: Array, out: Array) -> None:
    """Set `out`, 2 x queries and at first zeros, to where each run's earlier events lie."""
    for query in range(len(runs)):
        prefetch(starts, max(runs[min(query + 16, len(runs) - 1)], 0))
        prefetch(times, starts[max(runs[min(query + 8, len(runs) - 1)], 0)])
        run = runs[query]
        if run >= 0:
            out[0, query] = starts[run]
            out[1, query] = _before(times, starts[run], starts[run + 1], cutoffs[query])


@inner_kernel
def add_up_runs(
    bounds: tuple[Array, Array, Array], rows: Array, values: Array, sums: Array
) -> None:
    """Set `sums` to the running totals of each run's values. No run holds any of another's.

    `bounds` holds where each run begins, from where its totals are to be set, and where it ends.
    """
    starts, changed, ends = bounds
    for run in range(len(starts)):
        for place in range(changed[run], ends[run]):
            prefetch(values, rows[min(place + 16, len(rows) - 1)] * values.shape[1])
            for channel in range(values.shape[1]):
                before = sums[place - 1, channel] if place > starts[run] else 0.0
                sums[place, channel] = before + values[rows[place], channel]


@inner_kernel
def _total(sums: Array, first: int, start: int, end: int, channel: int) -> float:
    """Return the sum from `start` up to `end`, which lies after `first`, where the run begins."""
    early = sums[_index(max(start - 1, first)), _index(channel)]
    return float(sums[_index(end - 1), _index(channel)] - (early if start > first else 0.0))


@inner_kernel
def _aggregate(
    events: tuple[Array, Array, Array], run: int, cutoff: float, now: float, how: Any, out: Array
) -> None:
    (starts, times, sums), (windows, prior, summed) = events, how
    first, width = starts[max(run, 0)], sums.shape[1]
    end = _before(times, first, starts[run + 1], cutoff) if run >= 0 else first
    if end == first:
        out[0] = out[1] = -1
        return
    out[0], out[1], start = now - times[first], now - times[end - 1], end - 1
    if start > first and times[start - 1] == times[start]:
        start = _before(times, first, start, times[start])
    for channel in range(width):
        out[2 + channel] = _total(sums, first, start, end, channel) / (end - start)
    for window in range(-1, len(windows)):
        if window < 0:
            start = first
        else:  # the windows grow, so each begins no later than the last
            start = _before(times, first, start if window else end, now - windows[_index(window)])
        place = 2 + width + (window + 1) * (1 + width + summed)
        out[_index(place)], scale = end - start, 1 / max(end - start + prior, 1)
        for channel in range(width):
            total = _total(sums, first, start, end, channel)
            out[_index(place + 1 + channel)] = total * scale
            if channel >= width - summed:
                out[_index(place + 2 * width - channel)] = total


@inner_kernel
def aggregate_runs(
    events: tuple[Array, Array, Array],
    runs: Array,
    cutoffs: Array,
    nows: Array,
    how: Any,
    out: Array,
) -> None:
    """Fill `out`, queries x runs x features and at first zeros, for `EventIndex.aggregate`.

    `events` holds the starts, the times and the sums, and `how` the windows, `prior` and `summed`.
    """
    (starts, times, sums), last = events, len(runs) - 1
    for query in range(len(runs)):
        for slot in range(runs.shape[1]):
            # First where a later query's run lies, and then the run itself.
            prefetch(starts, max(runs[min(query + 4, last), slot], 0))
            run = max(runs[min(query + 2, last), slot], 0)
            for place in range(starts[run], min(starts[run + 1], starts[run] + 16), 4):
                prefetch(times, place)
                prefetch(sums, place * sums.shape[1])
            _aggregate(
                events, runs[query, slot], cutoffs[query], nows[query], how, out[query, slot]
            )


@inner_kernel
def _remember(events: tuple[Array, Array, Array], run: int, cutoff: float, memo: Array) -> None:
    starts, times, sums = events
    first, stop = starts[run], starts[run + 1]
    end = first + int(memo[run, 2]) + 1  # most often one more event is known by now
    if not _is_known(memo[run, 1], cutoff) or (end < stop and _is_known(times[end], cutoff)):
        end = _before(times, first, stop, cutoff)
    memo[run, 0] = times[end - 1] if end > first else -np.inf
    memo[run, 1], memo[run, 2] = times[end] if end < stop else np.inf, end - first
    for channel in range(memo.shape[1] - 3):
        memo[run, 3 + channel] = sums[end - 1, channel] if end > first else 0


@inner_kernel
def pool_runs(
    events: tuple[Array, Array, Array],
    runs: Array,
    cutoffs: Array,
    prior: float,
    memo: Array,
    out: Array,
) -> None:
    """Fill `out`, queries x groups x (1 + channels) and at first zeros, for `EventIndex.pooled`.

    A run's row of `memo` holds the times of the two events between which it was last asked about,
    and the count and the sums there. Most queries in the order of time then need no search.
    """
    (starts, times, sums), last = events, len(runs) - 1
    for query in range(len(runs)):
        cutoff, far, near = cutoffs[query], min(query + 8, last), min(query + 4, last)
        for group in range(runs.shape[1]):
            members = 0
            for member in range(runs.shape[2]):
                members += runs[query, group, member] >= 0
                # First a later query's memo, and then what will bring it up to date.
                prefetch(memo, max(runs[far, group, member], 0) * memo.shape[1])
                run = _index(max(runs[near, group, member], 0))
                if _is_known(memo[run, 1], cutoff):
                    prefetch(times, starts[run] + int(memo[run, 2]))
                    prefetch(sums, (starts[run] + int(memo[run, 2])) * (out.shape[2] - 1))
            count = np.float32(0)
            for member in range(members):
                run = _index(runs[query, group, member])
                if _is_known(memo[run, 1], cutoff) or not _is_known(memo[run, 0], cutoff):
                    _remember(events, runs[query, group, member], cutoff, memo)
                count = np.float32(count + memo[run, 2] / members)
            out[query, group, 0] = count
            for channel in range(1, out.shape[2]):
                mean = np.float32(0)
                for member in range(members):
                    run = _index(runs[query, group, member])
                    scale = 1 / (max(memo[run, 2] + prior, 1) * members)
                    mean = np.float32(mean + memo[run, 2 + channel] * scale)
                out[query, group, channel] = mean


@parallel_kernel
def describe_runs(
    starts: Array,
    times: Array,
    keys: Array,
    cutoffs: Array,
    unit: float,
    windows: Array,
    out: Array,
) -> None:
    """Give the count, the age of the first event, the ages of `RECENT`, and counts in windows."""
    for query in prange(len(keys)):
        key, now, first, end = keys[query], cutoffs[query], 0, 0
        if key >= 0:
            first = starts[key]
            end = _before(times, first, starts[key + 1], now)
        out[query, 0] = end - first
        out[query, 1] = min((now - times[first]) / unit, NEVER) if end > first else NEVER
        for place in range(len(RECENT)):
            back = end - RECENT[place]
            out[query, 2 + place] = (
                min((now - times[back]) / unit, NEVER) if back >= first else NEVER
            )
        for window in range(len(windows)):
            since = _before(times, first, end, now - windows[window])
            out[query, 2 + len(RECENT) + window] = end - since


@parallel_kernel
def describe_shared(
    indptr: Array,
    partners: Array,
    starts: Array,
    times: Array,
    met: Array,
    ends: Array,
    cutoffs: Array,
    unit: float,
    out: Array,
) -> None:
    """Describe the partners that two nodes had both had before a time. `out` starts as zeros.

    `partners` holds each node's in order, with a run of times for each, and `met` the times at
    which a node met them, in order. The columns are their count, their count over their degrees,
    the same with the later contact's age counted against them, and the best of that.
    """
    for query in prange(len(ends)):
        few, many, now = ends[query, 0], ends[query, 1], cutoffs[query]
        if indptr[few + 1] - indptr[few] > indptr[many + 1] - indptr[many]:
            few, many = many, few
        theirs, stop = indptr[many], indptr[many + 1]
        for ours in range(indptr[few], indptr[few + 1]):
            if not _is_known(times[starts[ours]], now):
                continue
            partner = partners[ours]
            theirs = _before(partners, theirs, stop, partner)
            if theirs == stop or partners[theirs] != partner:
                continue
            if not _is_known(times[starts[theirs]], now):
                continue
            degree = _before(met, indptr[partner], indptr[partner + 1], now) - indptr[partner]
            first = times[_before(times, starts[ours], starts[ours + 1], now) - 1]
            second = times[_before(times, starts[theirs], starts[theirs + 1], now) - 1]
            freshness = 1 / math.sqrt(1 + min((now - min(first, second)) / unit, NEVER))
            out[query, 0] += 1
            out[query, 1] += 1 / degree
            out[query, 2] += freshness / math.log(1 + degree)
            out[query, 3] = np.maximum(out[query, 3], freshness)


@kernel
def total_stretches(sums: Array, first: Array, start: Array, end: Array, out: Array) -> None:
    """Fill channels x queries with the totals of stretches, from the running sums of their runs."""
    for query in range(len(first)):
        if start[query] < end[query]:
            late, early = sums[end[query] - 1], sums[start[query] - 1]
            for channel in range(len(late)):
                before = early[channel] if start[query] > first[query] else 0.0
                out[channel, query] = late[channel] - before
