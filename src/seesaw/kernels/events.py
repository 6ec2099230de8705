"""The searches of an `EventIndex`: what happened under a key before a cutoff.

Events lie in runs, one for each key and each in the order of time. Run k is from `starts[k]` up
to `starts[k + 1]`, and a key of -1 has no events.
"""

import math

import numpy as np

from seesaw.arrays import Array
from seesaw.kernels.jit import inner_kernel, parallel_kernel, prange

NEVER = 1e9  # the age of what has not happened, in units
RECENT = (1, 2, 5)  # the latest events whose ages are told


@inner_kernel
def _before(values: Array, low: int, high: int, bound: float) -> int:
    """Return the place of the first of `values[low:high]` that is not below the bound."""
    while low < high:
        middle = (low + high) >> 1
        if values[middle] < bound:
            low = middle + 1
        else:
            high = middle
    return low


@inner_kernel
def find_bounds(starts: Array, times: Array, runs: Array, cutoffs: Array, out: Array) -> None:
    """Set `out`, 2 x queries and at first zeros, to where each run's earlier events lie."""
    for query in range(len(runs)):
        run = runs[query]
        if run >= 0:
            out[0, query] = starts[run]
            out[1, query] = _before(times, starts[run], starts[run + 1], cutoffs[query])


@parallel_kernel
def describe_runs(
    starts: Array,
    times: Array,
    keys: Array,
    moments: Array,
    unit: float,
    windows: Array,
    out: Array,
) -> None:
    """Give the count, the age of the first event, the ages of `RECENT`, and counts in windows."""
    for query in prange(len(keys)):
        key, now, first, end = keys[query], moments[query], 0, 0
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
    moments: Array,
    unit: float,
    out: Array,
) -> None:
    """Describe the partners that two nodes had both had before a moment. `out` starts as zeros.

    `partners` holds each node's in order, with a run of times for each, and `met` the times at
    which a node met them, in order. The columns are their count, their count over their degrees,
    the same with the later contact's age counted against them, and the best of that.
    """
    for query in prange(len(ends)):
        few, many, now = ends[query, 0], ends[query, 1], moments[query]
        if indptr[few + 1] - indptr[few] > indptr[many + 1] - indptr[many]:
            few, many = many, few
        theirs, stop = indptr[many], indptr[many + 1]
        for ours in range(indptr[few], indptr[few + 1]):
            if times[starts[ours]] >= now:
                continue
            partner = partners[ours]
            theirs = _before(partners, theirs, stop, partner)
            if theirs == stop or partners[theirs] != partner or times[starts[theirs]] >= now:
                continue
            degree = _before(met, indptr[partner], indptr[partner + 1], now) - indptr[partner]
            first = times[_before(times, starts[ours], starts[ours + 1], now) - 1]
            second = times[_before(times, starts[theirs], starts[theirs + 1], now) - 1]
            freshness = 1 / math.sqrt(1 + min((now - min(first, second)) / unit, NEVER))
            out[query, 0] += 1
            out[query, 1] += 1 / degree
            out[query, 2] += freshness / math.log(1 + degree)
            out[query, 3] = np.maximum(out[query, 3], freshness)
