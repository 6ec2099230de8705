"""Finding keys of several columns that no one has declared."""

from collections.abc import Callable
from functools import cache
from itertools import combinations

import numpy as np
import polars as pl

from seesaw.arrays import Array
from seesaw.data.columns import bare_keys
from seesaw.data.io.database.derived import with_derived

_MOST_SHARED, _MOST_PARTS, _SAMPLE = 8, 5, 20_000
_NEARLY_ALL, _DISTINCT = 0.9, 0.995
_CALENDAR = {"year", "month", "day", "hour"}

Parts = dict[str, str]  # the child's name for each of the parent's columns


class JointKeys:
    def __init__(self, frames: dict[str, pl.DataFrame]) -> None:
        self._frames = frames
        self._hashes, self._are_distinct = cache(self._hashed), cache(self._tell_rows_apart)

    def between(
        self, parent: str, child: str, shared: Parts, is_own: Callable[[str], bool]
    ) -> Parts | None:
        """Return shared columns that tell the parent's rows apart, and not the child's."""
        columns = tuple(shared)[:_MOST_SHARED]
        if not (columns[1:] and self._are_distinct(parent, columns)):
            return None
        own = set(filter(is_own, columns))
        for size in range(2, _MOST_PARTS + 1):
            for some in filter(own.intersection, combinations(columns, size)):
                theirs = tuple(shared[c] for c in some)
                if self._are_distinct(parent, some) and not self._are_distinct(child, theirs):
                    # A day needs its year, even while all rows are of one.
                    calendar = _CALENDAR if _CALENDAR & set(map(str.lower, some)) else set()
                    parts = [c for c in columns if c in some or c.lower() in calendar]
                    found, rows = self.held(parent, child, shared, parts), self._frames[parent]
                    if found and rows.n_unique(parts) >= _DISTINCT * len(rows):
                        return found
        return None

    def held(self, parent: str, child: str, shared: Parts, parts: list[str]) -> Parts | None:
        """Return these columns, if nearly every row of the child names a parent's row by them."""
        if not set(parts) <= set(shared):
            return None
        found = {part: shared[part] for part in parts}
        own = _joined(self._frames[child].head(_SAMPLE), list(found.values())).drop_nulls()
        count = own.is_in(_joined(self._frames[parent], parts).implode()).sum()
        return found if count >= _NEARLY_ALL * len(own) > 0 else None

    def _hashed(self, table: str, column: str) -> Array:
        cells = self._frames[table][column].head(_SAMPLE)
        return cells.hash(self._frames[table].get_column_index(column)).to_numpy()

    def _tell_rows_apart(self, table: str, columns: tuple[str, ...]) -> bool:
        """Return whether hardly any of the first rows agree, as two hours do when clocks change."""
        sample = np.sort(np.sum([self._hashes(table, column) for column in columns], axis=0))
        return bool(1 + np.count_nonzero(np.diff(sample)) >= _DISTINCT * len(sample) > 0)


def _joined(frame: pl.DataFrame, columns: list[str]) -> pl.Series:
    name = "+".join(columns)
    return bare_keys(with_derived(frame, [name])[name])
