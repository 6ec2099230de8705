"""Running totals of events, which are read for batches of queries in the order of time."""

import numpy as np

from seesaw.arrays import Array
from seesaw.kernels import history


class Events:
    """Events under keys from 0 up to `size`, put in the order of their times."""

    def __init__(self, keys: Array, times: Array, values: Array, size: int) -> None:
        if np.any(times[1:] < times[:-1]):
            order = np.argsort(times, kind="stable")
            keys, times, values = keys[order], times[order], values[order]
        self.keys, self.times = _plain(keys, np.int32), _plain(times, np.float64)
        self.values, self.size = _plain(values, values.dtype), size


def _plain(array: Array, kind: object) -> Array:
    """Return the one layout that the kernels are compiled for."""
    return np.require(array, kind, "CW")  # type: ignore[call-overload,no-any-return]


class Ledger:
    """Counts, means, sums, recency and last values; see `kernels.history.read_totals`."""

    def __init__(
        self, events: Events, windows: Array, *, prior: float = 0, summed: int = 0
    ) -> None:
        width, spans = events.values.shape[1] + 1, len(windows) + 1
        state = np.zeros((events.size, history.TIED + (spans + 1) * width))
        arrays = events.keys, events.times, events.values, _plain(windows, np.float64)
        self._book = history.Book(*arrays, np.zeros(spans, np.int64), state)
        self._settings, self._features = (
            (float(prior), summed),
            1 + width + spans * (width + summed),
        )
        self.count = 1 + width  # the feature that counts the events of all time

    def read(self, keys: Array, untils: Array, nows: Array) -> Array:
        """Return queries x keys x features. Each call's times must follow the last one's."""
        out = np.zeros((*keys.shape, self._features), np.float32)
        history.read_totals(self._book, _plain(keys, np.int32), untils, nows, *self._settings, out)
        return out


class Tally:
    """The count and means of a node's events out and in, averaged over groups of nodes."""

    def __init__(self, events: Events, *, prior: float = 0) -> None:
        totals = np.zeros((events.size, events.values.shape[1] + 1))
        arrays = events.keys, events.times, events.values, np.zeros(1, np.int64), totals
        self._tally, self._prior = history.Tally(*arrays), float(prior)

    def read(self, nodes: Array, untils: Array) -> Array:
        """Return queries x groups x 2 x (1 + channels), for queries x groups x members."""
        out = np.zeros((*nodes.shape[:2], 2, self._tally.totals.shape[1]), np.float32)
        history.read_pooled(self._tally, _plain(nodes, np.int32), untils, self._prior, out)
        return out


class Latest:
    """The values, which are whole numbers, of each key's latest events."""

    def __init__(self, events: Events, count: int) -> None:
        arrays = events.keys, events.times, _plain(events.values, np.int32), np.zeros(1, np.int64)
        self._latest = history.Latest(*arrays, np.full((events.size, count), -1, np.int32))

    def read(self, keys: Array, untils: Array) -> Array:
        """Return queries x keys x count, the newest first, with -1 where there are no more."""
        out = np.empty((*keys.shape, self._latest.held.shape[1]), np.int32)
        history.read_latest(self._latest, _plain(keys, np.int32), untils, out)
        return out
