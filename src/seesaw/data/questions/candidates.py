"""The values that an entity may choose next, each with the numbers that speak for it."""

from collections.abc import Iterator

import numpy as np
import polars as pl
import scipy.sparse as sp

from seesaw.arrays import Array, Sparse, as_csr
from seesaw.data.questions.aggregates import Aggregate
from seesaw.kernels.cutoffs import is_known

OWN_HISTORY, POPULARITY = "its own history, times popularity", "popularity in the last period"
_OWN, _NEIGHBOURS, _TRENDING = 100, 30, 20  # candidates from each source
_MOST_PEERS = 5000  # entities, the latest to be active, among which neighbours are sought
_CELLS_AT_ONCE = 1 << 23
_LIVES = {"a quarter of a period": 0.25, "a period": 1, "3 periods": 3, "12 periods": 12}


class Choices:
    """Who chose which value when, in the order of time. A value counts once at each time."""

    def __init__(self, rows: Aggregate, entities: int) -> None:
        index, cells = rows.events
        codes = np.repeat(index.keys, np.diff(index.starts))
        frame = pl.DataFrame({"time": index.times, "code": codes, "value": cells})
        frame = frame.unique().sort(pl.all())
        self.values = frame["value"].unique().sort()
        self.shape = entities, len(self.values)
        items = frame["value"].rank("dense").to_numpy().astype(np.int64) - 1
        pairs = frame["code"].to_numpy().astype(np.int64) * self.shape[1] + items
        self._pairs, self._of_events = np.unique(pairs, return_inverse=True)
        self._codes, self._items = np.divmod(self._pairs, max(self.shape[1], 1))
        self._times = frame["time"].to_numpy()
        self._is_occasion = frame.select(pl.struct("time", "code").is_first_distinct())[
            :, 0
        ].to_numpy()

    def candidates(
        self, codes: Array, cutoff: float, period: float
    ) -> Iterator[tuple[Array, Array, dict[str, Array]]]:
        """Yield batches: each candidate's place among the `codes`, its value's, and its numbers."""
        count = int(is_known(self._times, cutoff).sum())
        pairs, ages = self._of_events[:count], (cutoff - self._times[:count]) / period
        of_pairs = self._of_pairs(pairs, ages)
        of_items, of_entities = (
            self._of_items(of_pairs, pairs, ages),
            self._of_entities(of_pairs, pairs, ages),
        )
        lift = np.log1p(np.bincount(self._items[pairs], ages <= 1, self.shape[1]))
        of_pairs[OWN_HISTORY] = of_pairs["its choices, fading over 3 periods"] * (
            lift[self._items] + 0.01
        )
        own, profiles = self._matrix(of_pairs[OWN_HISTORY]), self._profiles(of_pairs)
        silences = of_entities["the entity's periods since its last choice"]
        peers = np.argsort(silences, kind="stable")[: min(_MOST_PEERS, np.isfinite(silences).sum())]
        recent = self._matrix(np.sqrt(of_pairs["its choices, fading over a period"]))[peers]
        across, size = (
            profiles[peers].T.tocsr(),
            _CELLS_AT_ONCE // max(self.shape[1], len(peers), 1) + 1,
        )
        for first in range(0, len(codes), size):
            some = codes[first : first + size]
            alike = (profiles[some] @ across).toarray() ** 2 * (some[:, None] != peers)
            near = alike @ recent / alike.sum(axis=1, keepdims=True).clip(1e-12)
            history = own[some].toarray()
            trending = np.broadcast_to(of_items[POPULARITY], near.shape)
            is_taken = _best(history, _OWN) | _best(trending[:1], _TRENDING)
            is_taken |= _best(np.where(is_taken, 0, near), _NEIGHBOURS)
            places, items = np.nonzero(is_taken)
            wanted = some[places].astype(np.int64) * self.shape[1] + items
            found = np.searchsorted(self._pairs, wanted).clip(max=len(self._pairs) - 1)
            is_old = (self._pairs[found] == wanted) & (of_pairs["its choices so far"][found] > 0)
            cells = {name: np.where(is_old, own[found], np.nan) for name, own in of_pairs.items()}
            cells[OWN_HISTORY] = history[places, items]
            cells["what similar entities chose"] = near[places, items]
            for name, scores in (("own history", history), ("similar entities", near)):
                cells[f"{name}, against its best"] = (
                    scores[places, items] / scores.max(axis=1).clip(1e-12)[places]
                )
            cells |= {name: own[items] for name, own in of_items.items()}
            cells |= {name: own[some[places]] for name, own in of_entities.items()}
            yield first + places, items, cells | _ratios(cells)

    def _matrix(self, of_pairs: Array) -> Sparse:
        kept = np.flatnonzero(of_pairs > 0)
        shape = self.shape[0] + 1, self.shape[1]  # the last row stands for an unknown key
        return as_csr(
            sp.coo_array((of_pairs[kept], (self._codes[kept], self._items[kept])), shape=shape)
        )

    def _profiles(self, of_pairs: dict[str, Array]) -> Sparse:
        """Return rows of length 1, in which a rare value counts for more."""
        buyers = np.bincount(self._items, of_pairs["its choices so far"] > 0, self.shape[1])
        weights = np.sqrt(
            of_pairs["its choices, fading over 12 periods"] / np.sqrt(1 + buyers)[self._items]
        )
        lengths = np.sqrt(np.bincount(self._codes, weights**2, self.shape[0])).clip(1e-12)
        return self._matrix(weights / lengths[self._codes])

    def _of_pairs(self, pairs: Array, ages: Array) -> dict[str, Array]:
        size = len(self._pairs)
        found = {
            f"its choices, fading over {name}": np.bincount(pairs, np.exp(-ages / life), size)
            for name, life in _LIVES.items()
        }
        counts, (first, last) = np.bincount(pairs, minlength=size), _ends(pairs, ages, size)
        return found | {
            "its choices so far": counts,
            "periods since it last chose this": last,
            "periods since it first chose this": first,
            "periods between its choices": (first - last)
            / np.where(counts > 1, counts - 1, np.nan),
        }

    def _of_items(self, of_pairs: dict[str, Array], pairs: Array, ages: Array) -> dict[str, Array]:
        items, size = self._items[pairs], self.shape[1]

        def shares(weights: Array) -> Array:
            return np.asarray(np.bincount(items, weights, size) / max(weights.sum(), 1))

        counts = of_pairs["its choices so far"]
        first, last = _ends(items, ages, size)
        again, ever = (np.bincount(self._items, counts > n, size) for n in (1, 0))
        return {
            POPULARITY: shares(ages <= 1),
            "popularity in the last quarter of a period": shares(ages <= 0.25),
            "popularity, fading over 3 periods": shares(np.exp(-ages / 3)),
            "popularity so far": shares(np.ones(len(ages))),
            "the share of its choosers who chose it again": again / (ever + 5),
            "periods since anyone first chose this": first.clip(max=3),
            "periods since anyone chose this": last,
        }

    def _of_entities(
        self, of_pairs: dict[str, Array], pairs: Array, ages: Array
    ) -> dict[str, Array]:
        codes, size = self._codes[pairs], self.shape[0] + 1
        is_occasion, distinct = self._is_occasion[: len(pairs)], of_pairs["its choices so far"] > 0
        occasions, choices = (
            np.bincount(codes, is_occasion, size),
            np.bincount(codes, minlength=size),
        )
        return {
            "the entity's occasions": occasions,
            "the entity's occasions, fading over 3 periods": np.bincount(
                codes, is_occasion * np.exp(-ages / 3), size
            ),
            "the entity's choices at a time": choices / occasions.clip(1),
            "the entity's share of repeats": 1
            - np.bincount(self._codes, distinct, size) / choices.clip(1),
            "the entity's periods since its last choice": _ends(codes, ages, size)[1],
        }


def _ends(keys: Array, ages: Array, size: int) -> tuple[Array, Array]:
    """Return the ages of each key's first event and of its last, or NaN."""
    first, last = np.full((2, size), np.nan)
    np.fmax.at(first, keys, ages)
    np.fmin.at(last, keys, ages)
    return first, last


def _best(scores: Array, count: int) -> Array:
    """Mark the best scores above 0 in each row. Those that tie for the last place stay out."""
    if scores.shape[1] <= count:
        return scores > 0
    return np.asarray(
        scores > np.partition(scores, -count - 1, axis=1)[:, -count - 1, None].clip(0)
    )


def _ratios(cells: dict[str, Array]) -> dict[str, Array]:
    last = cells["periods since it last chose this"]
    with np.errstate(all="ignore"):
        return {
            "the share of its occasions with this": cells["its choices so far"]
            / cells["the entity's occasions"],
            "the share of its recent occasions with this": cells[
                "its choices, fading over 3 periods"
            ]
            / cells["the entity's occasions, fading over 3 periods"],
            "periods from this to its last occasion": last
            - cells["the entity's periods since its last choice"],
            "how overdue it is": last / cells["periods between its choices"],
            "the trend in popularity": cells["popularity in the last quarter of a period"]
            / cells["popularity, fading over 3 periods"],
        }
