"""The values that an entity may choose next, each with the numbers that speak for it."""

from collections.abc import Iterator

import numpy as np
import polars as pl

from seesaw.arrays import Array
from seesaw.data.pair_history import OWN_HISTORY, POPULARITY, SILENCE, PairHistory
from seesaw.data.questions.aggregates import Aggregate
from seesaw.kernels.cutoffs import is_known

_OWN, _NEIGHBOURS, _TRENDING = 100, 30, 20  # candidates from each source
_MOST_PEERS = 5000  # entities, the latest to be active, among which neighbours are sought
_CELLS_AT_ONCE = 1 << 23


class Choices:
    """Who chose which value when, in the order of time. A value counts once at each time."""

    def __init__(self, rows: Aggregate, entities: int) -> None:
        index, cells = rows.events
        codes = np.repeat(index.keys, np.diff(index.starts))
        frame = pl.DataFrame({"time": index.times, "code": codes, "value": cells})
        frame = frame.unique().sort(pl.all())
        self.values = frame["value"].unique().sort()
        self.shape = entities + 1, len(self.values)  # the last row stands for an unknown key
        self._items = frame["value"].rank("dense").to_numpy().astype(np.int64) - 1
        self._codes, self._times = frame["code"].to_numpy(), frame["time"].to_numpy()

    def candidates(
        self, codes: Array, cutoff: float, period: float
    ) -> Iterator[tuple[Array, Array, dict[str, Array]]]:
        """Yield batches: each candidate's place among the `codes`, its value's, and its numbers."""
        known = slice(int(is_known(self._times, cutoff).sum()))
        ages = (cutoff - self._times[known]) / period
        past = PairHistory(self._codes[known], self._items[known], ages, self.shape)
        own, profiles = past.matrix(past.of_pairs[OWN_HISTORY]), past.profiles()
        silences, codes = past.of_entities[SILENCE], codes % self.shape[0]
        peers = np.argsort(silences, kind="stable")[: min(_MOST_PEERS, np.isfinite(silences).sum())]
        recent = past.matrix(np.sqrt(past.of_pairs["its choices, fading over a period"]))[peers]
        across = profiles[peers].T.tocsr()
        size = _CELLS_AT_ONCE // max(self.shape[1], len(peers), 1) + 1
        for first in range(0, len(codes), size):
            some = codes[first : first + size]
            alike = (profiles[some] @ across).toarray() ** 2 * (some[:, None] != peers)
            near = alike @ recent / alike.sum(axis=1, keepdims=True).clip(1e-12)
            history = own[some].toarray()
            is_taken = _best(history, _OWN) | _best(past.of_items[POPULARITY][None], _TRENDING)
            is_taken |= _best(np.where(is_taken, 0, near), _NEIGHBOURS)
            places, items = np.nonzero(is_taken)
            cells = past.columns(some[places], items)
            cells["what similar entities chose"] = near[places, items]
            for name, scores in (("own history", history), ("similar entities", near)):
                best = scores.max(axis=1).clip(1e-12)
                cells[f"{name}, against its best"] = scores[places, items] / best[places]
            yield first + places, items, cells


def _best(scores: Array, count: int) -> Array:
    """Mark the best scores above 0 in each row. Those that tie for the last place stay out."""
    if scores.shape[1] <= count:
        return scores > 0
    return np.asarray(
        scores > np.partition(scores, -count - 1, axis=1)[:, -count - 1, None].clip(0)
    )
