"""Finding and totalling a key's events before a cutoff, for queries in any order."""

import math
import threading

import numpy as np
import polars as pl
import scipy.sparse as sp

from seesaw.arrays import Array

NO_WINDOWS = np.empty(0)


def sorted_by(rows: Array, *columns: Array) -> Array:
    """Return the rows in the order of the last column, and among equals in that of the others.

    One column at a time takes half as long as all at once.
    """
    for column in columns:
        cells = column[rows]
        if np.all(cells[1:] >= cells[:-1]):
            continue
        if cells.dtype.kind in "iu" and (cells := cells - cells.min()).max() < 1 << 16:
            rows = rows[np.argsort(cells.astype(np.uint16), kind="stable")]  # a radix sort
        else:
            order = pl.DataFrame({"by": cells}).select(pl.arg_sort_by("by", maintain_order=True))
            rows = rows[order.to_series().to_numpy()]
    return rows


class EventIndex:
    """Events under keys, sorted once so that each key's are a run in the order of time.

    An event's *place* is its position in that order. Events with a negative key are left out.
    """

    def __init__(
        self,
        keys: Array,
        times: Array,
        ties: Array | None = None,
        *,
        values: Array | None = None,
        size: int | None = None,
    ) -> None:
        """Events of one key and time go by their `ties`, and then by their rows.

        `values` holds a row of channels for each event. With a `size`, all keys lie below it, and
        each has a run, which saves the search for it. Such events have no `ties`.
        """
        self.size, rows = size, np.flatnonzero(keys >= 0)
        if size is None:
            columns = (times, keys) if ties is None else (ties, times, keys)
            self.rows: Array = sorted_by(rows, *columns)  # of each place
            firsts = np.flatnonzero(np.diff(keys := keys[self.rows], prepend=-1))
            self.keys, self.starts = keys[firsts], np.append(firsts, len(rows))
        else:
            rows = sorted_by(rows, times)
            # Making a CSR matrix is a counting sort, which keeps the order within each key.
            entries = rows.astype(np.int32), (keys[rows], np.arange(len(rows), dtype=np.int32))
            by_key = sp.coo_array(entries, shape=(size, len(rows))).tocsr()
            self.rows, self.keys = by_key.data, np.arange(size)
            self.starts = by_key.indptr.astype(np.int64)
        self.times: Array = np.ascontiguousarray(times[self.rows], np.float64)
        self._sums = np.empty((len(rows), 0))
        self._memos: dict[tuple[int, bool], Array] = {}  # of `pooled`, for each thread
        if values is not None:
            self.add_up(values, self.rows)

    def add_up(self, values: Array, rows: Array | None = None) -> None:
        """Give each place the channels in its row. Without `rows`, the sums overwrite `values`."""
        self._sums = values if rows is None else np.empty((len(rows), values.shape[1]))
        self._memos = {}
        if values.shape[1]:
            from seesaw.kernels.events import add_up_runs

            bounds = self.starts[:-1], self.starts[:-1], self.starts[1:]
            rows = np.arange(len(values)) if rows is None else rows
            add_up_runs(bounds, rows, np.require(values, None, ["C", "W"]), self._sums)

    def runs(self, keys: Array) -> Array:
        """Return the number of each key's run, or -1 if it has none."""
        if self.size is not None:
            keys = np.require(keys, np.int64, "C")
            return keys if keys.max(initial=0) < self.size else np.where(keys < self.size, keys, -1)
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
        """Return the places of each key's latest events before its cutoff, and then -1.

        A cutoff may have a row of keys.
        """
        first, end = self.before(keys.ravel(), np.repeat(cutoffs, math.prod(keys.shape[1:])))
        places = end[:, None] - 1 - np.arange(count)
        return np.where(places >= first[:, None], places, -1).reshape(*keys.shape, count)

    def totals(self, first: Array, start: Array, end: Array) -> Array:
        """Return channels x queries: the sums from `start` up to `end`, in the run from `first`."""
        from seesaw.kernels.events import total_stretches

        out = np.zeros((self._sums.shape[1], len(first)))
        total_stretches(self._sums, first, start, end, out)
        return out

    def counts_and_sums(self, keys: Array, cutoffs: Array) -> Array:
        """Return queries x (1 + channels), of each key's events before its cutoff."""
        first, end = self.before(keys, cutoffs)
        return np.vstack([end - first, self.totals(first, first, end)], dtype=np.float32).T

    def aggregate(
        self,
        keys: Array,
        cutoffs: Array,
        windows: Array = NO_WINDOWS,
        *,
        nows: Array | None = None,
        prior: float = 0,
        summed: int = 0,
    ) -> Array:
        """Return queries x keys x features, of the events before each query's cutoff.

        The features are the ages of the first and the last event, which are -1 with none, and the
        last values. Then, for all time and each growing window, come the count, the means, and the
        sums of the last `summed` channels in reverse. A mean counts `prior` more zeros. Ages and
        windows go back from `nows`, which may lie after the cutoffs.
        """
        from seesaw.kernels.events import aggregate_runs

        width, nows = self._sums.shape[1], cutoffs if nows is None else nows
        features = self.count_feature + (1 + len(windows)) * (1 + width + summed)
        out = np.zeros((*keys.shape, features), np.float32)
        cutoffs, nows, windows = (np.array(each, np.float64) for each in (cutoffs, nows, windows))
        events, how = (self.starts, self.times, self._sums), (windows, float(prior), summed)
        aggregate_runs(events, self.runs(keys), cutoffs, nows, how, out)
        return out

    @property
    def count_feature(self) -> int:
        """The feature of `aggregate` that counts the events of all time."""
        return 2 + int(self._sums.shape[1])

    def pooled(self, keys: Array, cutoffs: Array, prior: float = 0, *, means: bool = True) -> Array:
        """Return the count and the `means` before each cutoff, averaged over each group of keys.

        `keys` is queries x groups x members, and ends in -1 where a group has no more.
        """
        from seesaw.kernels.events import pool_runs

        out = np.zeros((*keys.shape[:2], 1 + means * self._sums.shape[1]), np.float32)
        if (memo := self._memos.get(owner := (threading.get_ident(), means))) is None:
            memo = self._memos[owner] = np.full((len(self.starts), 2 + out.shape[2]), np.inf)
            memo[:, 2] = 0
        events, cutoffs = (self.starts, self.times, self._sums), np.array(cutoffs, np.float64)
        pool_runs(events, self.runs(keys), cutoffs, float(prior), memo, out)
        return out


def places_within(first: Array, end: Array) -> tuple[Array, Array]:
    """Return the number of the stretch, and the place, for every place of these stretches."""
    which = np.repeat(np.arange(len(first)), sizes := end - first)
    return which, np.arange(len(which)) + (end - np.cumsum(sizes))[which]


def usual_gap(keys: Array, times: Array) -> float | None:
    """Return the median time between a key's events, if any key has two at different times."""
    index = EventIndex(keys, times)
    gaps = np.delete(np.diff(index.times), index.starts[1:-1] - 1)
    return float(np.median(gaps[gaps > 0])) if np.any(gaps > 0) else None


def windows_from(
    gap: float, times: Array, count: int, share: float = 1 / 6, gaps: int = 4
) -> Array:
    """Return lengths from the usual gap up to a share of the events' span, or to so many gaps."""
    return np.geomspace(gap, max(share * np.ptp(times), gaps * gap), count)
