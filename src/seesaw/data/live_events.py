"""An index of events that takes in more of them, at any times, without being sorted again."""

from collections.abc import Callable

import numpy as np

from seesaw.arrays import Array, grown, unique
from seesaw.data.events import EventIndex, places_within
from seesaw.kernels.events import add_up_runs


class LiveIndex(EventIndex):
    """Each run has room behind it, and one that outgrows its room moves to the end.

    Key k has run 2k, so that `starts` holds its first place and then its end, as the kernels ask.
    """

    def __init__(
        self, width: int, ties: Callable[[Array], list[Array]] | None = None, dtype: str = "float32"
    ) -> None:
        """`ties` gives the columns, the weightiest last, by which events of one time are sorted."""
        self.size, self._ties, self._used, self._memos = 0, ties, 0, {}
        self.starts, self._rooms = np.zeros(2, np.int64), np.zeros(1, np.int64)
        self.rows, self.times, self._sums = np.zeros(1, np.int32), np.zeros(1), np.zeros((1, width))
        # Of each event, by its row. A key is stored plus one, so that zeros stand for no event.
        self._keys, self._times = np.zeros(0, np.int32), np.zeros(0)
        self._values = np.zeros((0, width), dtype)

    def runs(self, keys: Array) -> Array:
        return np.where((keys >= 0) & (keys < len(self._rooms)), 2 * keys.astype(np.int64), -1)

    def reserve(self, keys: int) -> None:
        """Give a run to every key below this number."""
        if keys > len(self._rooms):
            self._rooms, self._memos = grown(self._rooms, keys), {}
            self.starts = np.pad(self.starts, (0, 2 * len(self._rooms) - len(self.starts)))

    def rewrite(self, rows: Array, keys: Array, times: Array, values: Array | None = None) -> Array:
        """Add or change these distinct events, or with a key of -1 remove them.

        Only the part of a run from the earliest change on is made again. Return its events.
        """
        count = rows.max(initial=0) + 1
        self._keys, self._times = grown(self._keys, count), grown(self._times, count)
        self._values = grown(self._values, count)
        both = np.append(self._keys[rows] - 1, keys), np.append(self._times[rows], times)
        self._keys[rows], self._times[rows] = keys + 1, times
        if values is not None:
            self._values[rows] = values
        touched, which = np.unique(both[0][both[0] >= 0], return_inverse=True)
        if not len(touched):
            return rows[:0]
        self.reserve(touched[-1] + 1)
        since, runs = np.full(len(touched), np.inf), 2 * touched
        np.minimum.at(since, which, both[1][both[0] >= 0])
        first, start = self.before(touched, since)
        moved = unique(self.rows[places_within(start, self.starts[runs + 1])[1]], rows)
        moved = self._in_order(moved[self._keys[moved] > 0])
        kept = start - first
        sizes = kept + np.bincount(touched.searchsorted(self._keys[moved] - 1), None, len(touched))
        if len(crowded := np.flatnonzero(sizes > self._rooms[touched])):
            first[crowded] = self._moved(touched[crowded], kept[crowded], sizes[crowded])
        start, end = first + kept, first + sizes
        self.starts[runs], self.starts[runs + 1] = first, end
        places = places_within(start, end)[1]
        self.rows[places], self.times[places] = moved, self._times[moved]
        add_up_runs((first, start, end), self.rows, self._values, self._sums)
        for memo in self._memos.values():
            memo[runs, :3] = np.inf, np.inf, 0
        return np.asarray(moved)

    def _in_order(self, rows: Array) -> Array:
        rows = rows[np.lexsort((self._times[rows], self._keys[rows]))]
        keys, times = self._keys[rows], self._times[rows]
        is_same = (keys[1:] == keys[:-1]) & (times[1:] == times[:-1])
        if self._ties and is_same.any():
            tied = np.append(is_same, False) | np.append(False, is_same)
            rows[tied] = rows[tied][np.lexsort([*self._ties(rows[tied]), times[tied], keys[tied]])]
        return rows

    def _moved(self, keys: Array, kept: Array, sizes: Array) -> Array:
        """Give these runs more room, bring the events that they keep, and return where they lie."""
        self._rooms[keys] = rooms = sizes + sizes // 2 + 2
        firsts, old = self._used + np.cumsum(rooms) - rooms, self.starts[2 * keys]
        self._used += int(rooms.sum())
        arrays = [grown(own, self._used) for own in (self.rows, self.times, self._sums)]
        sources, places = (places_within(own, own + kept)[1] for own in (old, firsts))
        for array in arrays:
            array[places] = array[sources]
        self.rows, self.times, self._sums = arrays
        return np.asarray(firsts)
