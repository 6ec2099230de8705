"""Finding a key's events before a time, for queries in any order."""

import numpy as np
import polars as pl

from seesaw.arrays import Array

_SPAN_OF_LONGEST_WINDOW = 1 / 6


class EventIndex:
    """Events under keys, sorted once so that each key's are a run in the order of time.

    An event's *place* is its position in that order. Events with a negative key are left out.
    """

    def __init__(self, keys: Array, times: Array, ties: Array | None = None) -> None:
        """Events of one key and time go by their `ties`, and then by their rows."""
        rows = np.flatnonzero(keys >= 0)
        columns = {"key": keys, "time": times} | ({} if ties is None else {"tie": ties})
        frame = pl.DataFrame({name: column[rows] for name, column in columns.items()})
        order = frame.select(pl.arg_sort_by(frame.columns, maintain_order=True))[:, 0].to_numpy()
        self.rows: Array = rows[order]  # of each place
        self.times: Array = np.ascontiguousarray(times[self.rows], np.float64)
        firsts = np.flatnonzero(np.diff(keys := keys[self.rows], prepend=-1))
        self.keys, self.starts = keys[firsts], np.append(firsts, len(rows))

    def runs(self, keys: Array) -> Array:
        """Return the number of each key's run, or -1 if it has no events."""
        found = np.searchsorted(self.keys, keys)
        is_there = found < len(self.keys)
        is_there[is_there] = self.keys[found[is_there]] == keys[is_there]
        return np.where(is_there, found, -1)

    def before(self, keys: Array, cutoffs: Array) -> tuple[Array, Array]:
        """Return the first place of each key's events before its cutoff, and the one after them."""
        from seesaw.kernels.events import find_bounds

        bounds, cutoffs = np.zeros((2, len(keys)), np.int64), np.array(cutoffs, np.float64)
        find_bounds(self.starts, self.times, self.runs(keys), cutoffs, bounds)
        return bounds[0], bounds[1]

    def last(self, keys: Array, cutoffs: Array, count: int) -> Array:
        """Return the places of each key's latest events before its cutoff, and then -1."""
        first, end = self.before(keys, cutoffs)
        places = end[:, None] - 1 - np.arange(count)
        return np.where(places >= first[:, None], places, -1)


def usual_gap(keys: Array, times: Array) -> float | None:
    """Return the median time between a key's events, if any key has two at different times."""
    index = EventIndex(keys, times)
    gaps = np.delete(np.diff(index.times), index.starts[1:-1] - 1)
    return float(np.median(gaps[gaps > 0])) if np.any(gaps > 0) else None


def windows_from(gap: float, times: Array, count: int) -> Array:
    """Return lengths of time from the usual gap up to a good part of the events' span."""
    return np.geomspace(gap, max(_SPAN_OF_LONGEST_WINDOW * np.ptp(times), 4 * gap), count)
