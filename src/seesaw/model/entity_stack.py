"""The second level that a model of a database may hold in format 2. None is fitted any more.

It is one offset for each entity, for the examples that are later than all those that it learned.
"""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import polars as pl

from seesaw.arrays import Array
from seesaw.data.columns import rows_of
from seesaw.features.data import Data
from seesaw.method.fitted import Archive
from seesaw.store.bundles import Bundle
from seesaw.tasks.label_target import LabelSupervision


@dataclass(frozen=True)
class EntityStack:
    since: float  # the time of the last example that was learned
    keys: pl.Series
    offsets: Array  # keys x outputs, of the margins

    def apply(self, scores: Array, data: Data, labels: LabelSupervision) -> Array:
        tables, target = data.tables, labels.target
        assert tables is not None
        rows = rows_of(pl.Series(tables.entities, dtype=pl.String), self.keys)
        offsets = np.pad(self.offsets, ((0, 1), (0, 0)))[rows]  # zeros for any other entity
        corrected = target.from_margins(target.to_margins(scores) + offsets)
        return np.where(tables.cutoffs[:, None] > self.since, corrected, scores)

    @property
    def parameters(self) -> int:
        return self.offsets.size

    def save(self, archive: Archive) -> dict[str, Any]:
        arrays = Bundle({"offsets": self.offsets})
        steps = archive.save_steps({"extra": arrays})
        return {"since": self.since, "keys": self.keys.to_list(), "steps": steps}

    @classmethod
    def load(cls, stored: dict[str, Any], archive: Archive) -> Self:
        arrays = archive.load_steps(stored["steps"])["extra"].arrays
        keys = pl.Series(stored["keys"], dtype=pl.String)
        return cls(stored["since"], keys, arrays["offsets"])
