"""What the past says of an entity, a value and their pair: counts, recency, cadence and trends."""

from functools import cached_property

import numpy as np
import scipy.sparse as sp

from seesaw.arrays import Array, Sparse, as_csr
from seesaw.data.events import sorted_by

OWN_HISTORY, POPULARITY = "its own history, times popularity", "popularity in the last period"
FAVOURITES = "its choices, fading over 12 periods"
SILENCE = "the entity's periods since its last choice"
_LIVES = {"a quarter of a period": 0.25, "a period": 1, "3 periods": 3, "12 periods": 12}
_COUNT, _LATELY = "its choices so far", "its choices, fading over 3 periods"
_SINCE = "periods since it last chose this"
HABITS = {"own-history": OWN_HISTORY, "favourites": FAVOURITES}  # the column of each rule


class PairHistory:
    """Who chose which value, and how many periods ago. A value counts once at each time."""

    def __init__(self, codes: Array, items: Array, ages: Array, shape: tuple[int, int]) -> None:
        pairs = codes.astype(np.int64) * shape[1] + items
        order = sorted_by(np.arange(len(pairs)), ages, pairs)
        pairs, ages = pairs[order], ages[order]
        is_first = np.diff(pairs, prepend=-1) > 0
        kept = is_first | (np.diff(ages, prepend=0) > 0)
        # One more pair, which nobody chose, is where the search for any other ends.
        self._pairs, self.shape = np.append(pairs[is_first], shape[0] * shape[1]), shape
        self._codes, self._items = np.divmod(pairs[is_first], max(shape[1], 1))
        self._of_events, self._ages = (np.cumsum(is_first) - 1)[kept], ages[kept]

    def matrix(self, of_pairs: Array) -> Sparse:
        return as_csr(sp.coo_array((of_pairs, (self._codes, self._items)), shape=self.shape))

    def columns(self, codes: Array, items: Array) -> dict[str, Array]:
        """Describe these pairs. What only a pair with a past has is NaN for any other."""
        wanted = codes.astype(np.int64) * self.shape[1] + items
        found = np.searchsorted(self._pairs, wanted)
        has_past = self._pairs[found] == wanted
        cells = {name: np.full(len(found), np.nan) for name in self.of_pairs}
        for name, own in self.of_pairs.items():
            cells[name][has_past] = own[found[has_past]]
        cells[OWN_HISTORY] = np.nan_to_num(cells[OWN_HISTORY])
        cells |= {name: own[items] for name, own in self.of_items.items()}
        cells |= {name: own[codes] for name, own in self.of_entities.items()}
        return cells | _ratios(cells)

    @cached_property
    def of_pairs(self) -> dict[str, Array]:
        pairs, ages, size = self._of_events, self._ages, len(self._items)
        found = {
            f"its choices, fading over {name}": np.bincount(pairs, np.exp(-ages / life), size)
            for name, life in _LIVES.items()
        }
        counts, (first, last) = np.bincount(pairs, minlength=size), _ends(pairs, ages, size)
        lift = np.log1p(np.bincount(self._items[pairs], ages <= 1, self.shape[1]))
        gaps = np.where(counts > 1, counts - 1, np.nan)
        return found | {
            _COUNT: counts,
            _SINCE: last,
            "periods since it first chose this": first,
            "periods between its choices": (first - last) / gaps,
            OWN_HISTORY: found[_LATELY] * (lift[self._items] + 0.01),
        }

    @cached_property
    def of_items(self) -> dict[str, Array]:
        items, ages, size = self._items[self._of_events], self._ages, self.shape[1]

        def shares(weights: Array) -> Array:
            return np.asarray(np.bincount(items, weights, size) / max(weights.sum(), 1))

        first, last = _ends(items, ages, size)
        again, ever = (np.bincount(self._items, self.of_pairs[_COUNT] > n, size) for n in (1, 0))
        return {
            POPULARITY: shares(ages <= 1),
            "popularity in the last quarter of a period": shares(ages <= 0.25),
            "popularity, fading over 3 periods": shares(np.exp(-ages / 3)),
            "popularity so far": shares(np.ones(len(ages))),
            "the share of its choosers who chose it again": again / (ever + 5),
            "periods since anyone first chose this": first.clip(max=3),
            "periods since anyone chose this": last,
        }

    @cached_property
    def of_entities(self) -> dict[str, Array]:
        codes, ages, size = self._codes[self._of_events], self._ages, self.shape[0]
        order = sorted_by(np.arange(len(codes)), ages, codes)
        codes, ages = codes[order], ages[order]
        is_occasion = (np.diff(codes, prepend=-1) > 0) | (np.diff(ages, prepend=0) > 0)
        occasions, choices = np.bincount(codes, is_occasion, size), np.bincount(codes, None, size)
        distinct, lately = np.bincount(self._codes, None, size), is_occasion * np.exp(-ages / 3)
        return {
            "the entity's occasions": occasions,
            "the entity's occasions, fading over 3 periods": np.bincount(codes, lately, size),
            "the entity's choices at a time": choices / occasions.clip(1),
            "the entity's share of repeats": 1 - distinct / choices.clip(1),
            SILENCE: _ends(codes, ages, size)[1],
        }


def _ends(keys: Array, ages: Array, size: int) -> tuple[Array, Array]:
    """Return the ages of each key's first event and of its last, or NaN."""
    first, last = np.full((2, size), np.nan)
    np.fmax.at(first, keys, ages)
    np.fmin.at(last, keys, ages)
    return first, last


def _ratios(cells: dict[str, Array]) -> dict[str, Array]:
    occasions = cells["the entity's occasions"]
    recent_occasions = cells["the entity's occasions, fading over 3 periods"]
    rising = cells["popularity in the last quarter of a period"]
    with np.errstate(all="ignore"):
        return {
            "the share of its occasions with this": cells[_COUNT] / occasions,
            "the share of its recent occasions with this": cells[_LATELY] / recent_occasions,
            "periods from this to its last occasion": cells[_SINCE] - cells[SILENCE],
            "how overdue it is": cells[_SINCE] / cells["periods between its choices"],
            "the trend in popularity": rising / cells["popularity, fading over 3 periods"],
        }
