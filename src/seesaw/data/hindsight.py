"""Testing whether a column without a date knows about rows that came later.

A sound column, such as a customer's plan, also tells about later orders. So it is not enough that a
column tells more than the earlier rows do. It must also behave like a total, or like a last state.
"""

import re
from dataclasses import dataclass

import numpy as np
import polars as pl

from seesaw.arrays import Array, unique
from seesaw.data.names import has_word, words_of

_LEAST_ENTITIES, _MOST_ENTITIES, _LEAST_IN_A_STATE = 30, 20_000, 10
_MOST_CATEGORIES = 20
_AT_ONCE = 5e-4  # of the data's span, within which rows come with the row that they name
_SURE = 4.5  # standard errors, which chance passes once in 150,000 tests
LEAST_TOLD, _NEARLY_ALL_TOLD, _LOPSIDED = 0.01, 0.6, 0.25  # shares of the later rows' variance
_OVERWRITTEN = re.compile(
    r"status|active|inactive|current|last|latest|recent|recency|total|lifetime|ltv|clv|count|num|n|"
    r"nb|sum|avg|average|mean|balance|point|reputation|karma|tier|vip|loyalty|rfm|tenure|"
    r"(churn|cancel|clos|delet|bann|block|suspend|terminat|unsubscrib|refund|return)\w*"
)
_PHASES, _MOST_PHASES = re.compile(r"state|stage|standing|phase|outcome|resolution"), 8


def _is_state_name(name: str) -> bool:
    """Return whether a column is named like something that is overwritten as time goes by."""
    return has_word(name, _OVERWRITTEN) and "marital" not in words_of(name)


def is_state(cells: pl.Series) -> bool:
    """Return whether a column is named like a state. A country's states are too many for that."""
    is_few = has_word(cells.name, _PHASES) and cells.n_unique() <= _MOST_PHASES
    return is_few or _is_state_name(cells.name)


@dataclass(frozen=True)
class _Split:
    """Measures of some entities' rows on either side of a time, such as their count or a sum."""

    codes: Array
    controls: Array  # what else the earlier rows tell: their count, their first time and their last
    measures: list[tuple[Array, Array, bool]]  # earlier, later, and whether it adds up


class Futures:
    """The rows of a table that name each entity, cut in two at several times."""

    def __init__(
        self,
        codes: Array,
        times: Array,
        size: int,
        born: Array | None,
        values: list[tuple[Array, bool]],
    ) -> None:
        """`born` is each entity's own time. `values` are the rows', with whether to take means."""
        self._codes, self._times, self._size, self._splits = codes, times, size, list[_Split]()
        if not len(times) or not np.ptp(times):
            return
        self._first = np.full(size, np.inf)
        np.minimum.at(self._first, codes, times)
        self._has_rows = np.isfinite(self._first)
        self._is_last = times >= np.quantile(times, 0.95)
        cuts = [np.full(size, cut) for cut in np.quantile(times, (0.5, 0.8))]
        if born is not None:
            self._first = np.minimum(self._first, born)
            # The comments on a post come within days, so few posts have them around any one date.
            lags = times - self._first[codes]
            cuts.append(self._first + np.median(lags))
            if np.quantile(lags, 0.9) < _AT_ONCE * np.ptp(times):  # as an hour's flights do
                return
        self._splits = [self._split(cut, values) for cut in cuts]

    def _split(self, cuts: Array, values: list[tuple[Array, bool]]) -> _Split:
        codes = np.flatnonzero((self._first < cuts) & (cuts < self._times.max()))
        codes = codes[:: len(codes) // _MOST_ENTITIES + 1]
        is_later = self._times >= cuts[self._codes]
        places, last = 2 * self._codes.astype(np.int64) + is_later, self._first.copy()
        np.maximum.at(last, self._codes[~is_later], self._times[~is_later])

        def sums(weights: Array | None) -> Array:
            return np.bincount(places, weights, 2 * self._size).reshape(-1, 2)[codes].T

        counts = sums(None)
        measures = [(counts[0], counts[1], True)]
        for cells, has_mean in values:
            totals = sums(cells)
            measures.append((totals[0], totals[1], True))
            if has_mean:
                means = totals / np.where(counts > 0, counts, np.nan)
                measures.append((means[0], means[1], False))
        controls = counts[0], self._first[codes], last[codes] - cuts[codes]
        ranked = [(_ranks(earlier), _ranks(later), adds) for earlier, later, adds in measures]
        return _Split(codes, np.column_stack(list(map(_ranks, controls))), ranked)

    def known_to(self, columns: list[pl.Series]) -> list[pl.Series]:
        """Return which columns, with a cell for each entity, were filled in with hindsight."""
        found = [bool(self._splits) and self._are_known_to(cells) for cells in columns]
        # Where one total is kept up to date, so are the others.
        tallies = list(map(_looks_like_tally, columns))
        has_totals = any(map(min, found, tallies))
        return [
            c
            for c, own, t in zip(columns, found, tallies, strict=True)
            if own or (t and has_totals)
        ]

    def _are_known_to(self, cells: pl.Series) -> bool:
        is_number = cells.dtype.is_numeric() and cells.n_unique() > 2
        has_ended = self._has_ended(cells)
        is_suspect = has_ended or is_state(cells)
        is_tally = _looks_like_tally(cells)
        for split in self._splits:
            own = _design(cells[split.codes], is_number=is_number)
            if not has_ended:  # a blank may only say that the entity has no row in that table
                own[cells[split.codes].is_null().to_numpy()] = np.nan
            for earlier, later, adds_up in split.measures:
                kept = ~np.isnan(earlier + later + own.sum(axis=1))
                if (count := kept.sum()) < _LEAST_ENTITIES:
                    continue
                column, controls = own[kept], split.controls[kept]
                earlier, later = earlier[kept], later[kept]
                share = _explained(column, later, np.column_stack([earlier, controls]))
                if (
                    share * count < (_SURE + np.sqrt(column.shape[1] - 1)) ** 2
                    or share < LEAST_TOLD
                ):
                    continue
                if (
                    is_suspect
                    or (is_tally and adds_up)
                    or _is_total(column, earlier, later, controls)
                ):
                    return True
                backwards = _explained(column, earlier, np.column_stack([later, controls[:, 1]]))
                if is_number and (share > _NEARLY_ALL_TOLD or share > backwards + _LOPSIDED):
                    return True
        return False

    def _has_ended(self, cells: pl.Series) -> bool:
        """Return whether the entities with some value have next to no rows at the very end."""
        if cells.n_unique() > _MOST_CATEGORIES:
            cells = cells.is_null()
        groups = cells.rank("dense").fill_null(0).to_numpy()
        sizes = np.bincount(groups[self._has_rows], minlength=groups.max() + 1)
        every = np.bincount(groups[self._codes], minlength=len(sizes))
        last = np.bincount(groups[self._codes[self._is_last]], minlength=len(sizes))
        usual = (last.sum() - last) / np.maximum(every.sum() - every, 1) * every
        is_many = (sizes >= _LEAST_IN_A_STATE) & (every > 0.05 * every.sum())
        return bool(np.any(is_many & (usual >= _LEAST_IN_A_STATE) & (last < 0.15 * usual)))


def _looks_like_tally(cells: pl.Series) -> bool:
    """Return whether numbers start at nothing and have a long tail, as counts and sums do."""
    values = cells.drop_nulls().to_numpy()
    if not cells.dtype.is_numeric() or len(unique(values)) < _LEAST_IN_A_STATE:
        return False
    least = 1 if np.all(values % 1 == 0) else 0
    is_skewed = values.mean() > 1.15 * np.median(values)
    return bool(values.min() <= least and np.quantile(values, 0.1) >= 0 and is_skewed)


def _ranks(values: Array) -> Array:
    return np.asarray(pl.Series(values, nan_to_null=True).rank().to_numpy() / max(len(values), 1))


def _design(cells: pl.Series, *, is_number: bool) -> Array:
    """Return a column as ranks, or as a flag for each of its commonest values."""
    if is_number:
        return _ranks(cells.to_numpy())[:, None]
    groups = cells.rank("dense").fill_null(0).to_numpy()
    commonest = np.argsort(-np.bincount(groups, minlength=1), kind="stable")[:_MOST_CATEGORIES]
    return np.asarray(groups[:, None] == commonest[: max(len(commonest) - 1, 1)], float)


def _residuals(values: Array, given: Array) -> Array:
    values, given = values - values.mean(axis=0), given - given.mean(axis=0)
    return np.asarray(values - given @ np.linalg.lstsq(given.T @ given, given.T @ values)[0])


def _explained(column: Array, values: Array, given: Array) -> float:
    """Return the share of the variance that a column explains, beyond what is `given`."""
    before, after = (
        np.square(_residuals(values, known)).sum()
        for known in (given, np.column_stack([given, column]))
    )
    return float(1 - after / before) if before > 1e-9 else 0.0


def _is_total(column: Array, earlier: Array, later: Array, controls: Array) -> bool:
    """Return whether, among entities alike in a column, more rows earlier mean fewer later.

    That is so if the column adds both up, and never if it is a cause of both.
    """

    def correlation(given: Array) -> float:
        first, second = _residuals(np.column_stack([earlier, later]), given).T
        return float(first @ second / max(np.sqrt((first @ first) * (second @ second)), 1e-9))

    without = correlation(controls[:, 1:2])
    noise = _SURE / 1.5 / np.sqrt(len(later))
    return correlation(np.column_stack([controls[:, 1], column])) < min(without, 0) - max(
        noise, 0.1
    )


def differs(cells: pl.Series, groups: Array, least: float = LEAST_TOLD) -> bool:
    """Return whether a column, or where it is blank, clearly goes with a number for each row."""
    if len(cells) < _LEAST_ENTITIES:
        return False
    every = len(cells) // (5 * _MOST_ENTITIES) + 1
    cells, groups = cells.gather_every(every), _ranks(groups[::every].astype(float))
    is_number = cells.dtype.is_numeric() and cells.n_unique() > _MOST_CATEGORIES
    own = _design(cells, is_number=is_number)
    if is_number:  # a refund may set an amount to 0, or to anything extreme
        middle = np.nan_to_num(own - 0.5)
        own = np.column_stack([middle, np.abs(middle), np.isnan(own)])
    share = _explained(own, groups, np.empty((len(groups), 0)))
    return share > least and share * len(groups) > (_SURE + np.sqrt(own.shape[1] - 1)) ** 2


def goes_with(cells: pl.Series, groups: Array, least: float) -> bool:
    """Like `differs`, for a column of many values. Each has its mean in half of the rows."""
    if cells.dtype.is_numeric() and cells.n_unique() > len(cells) / _LEAST_IN_A_STATE:
        cells = cells.rank("min").cast(pl.Int64) * 2 * _MOST_CATEGORIES // len(cells)
    codes, ranks = cells.rank("dense").fill_null(0).to_numpy(), _ranks(groups.astype(float))
    is_asked = np.random.default_rng(len(codes)).random(len(codes)) < 0.5
    sums, counts = (
        np.bincount(codes[~is_asked], weights, codes.max() + 1)
        for weights in (ranks[~is_asked] - ranks.mean(), None)
    )
    means = (sums / (counts + 1))[codes[is_asked], None]
    share = _explained(means, ranks[is_asked], np.empty((len(means), 0)))
    return share > least and share * len(means) > _SURE**2
