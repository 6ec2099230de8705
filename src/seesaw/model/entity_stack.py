"""The second level of a database, which corrects an example's scores by its entity's.

It reads only labels that the first level has learned, and corrects only examples that are later
than all of those. So it comes to one offset for each entity, and serving needs no labels.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import polars as pl

from seesaw.arrays import Array
from seesaw.data.columns import rows_of
from seesaw.data.database import Examples
from seesaw.features.data import Data
from seesaw.features.tables.plan import entities_of
from seesaw.features.tables.residuals import entity_residuals
from seesaw.method.fitted import Archive
from seesaw.model.graph_stack import Surroundings
from seesaw.store.bundles import Bundle
from seesaw.tasks.nodes import NodeSupervision


def of_examples(scores: Array, examples: Examples, labels: NodeSupervision) -> Surroundings:
    """Describe every example by the errors on the training examples, as if it came after those."""
    keys, terms = _errors(scores, examples, labels)
    terms = _by_key(terms, keys, entities_of(examples))
    return Surroundings(labels.target.to_margins(scores), terms, np.zeros((len(scores), 0)))


def _errors(scores: Array, examples: Examples, labels: NodeSupervision) -> tuple[pl.Series, Array]:
    return entity_residuals(examples[labels.train], labels.train_targets - scores[labels.train])


def _by_key(values: Array, keys: pl.Series, wanted: pl.Series) -> Array:
    """Return the values of the wanted keys, with zeros for any other."""
    return np.concatenate([values, np.zeros((1, *values.shape[1:]))])[rows_of(wanted, keys)]


@dataclass(frozen=True)
class EntityStack:
    weights: Array  # of the terms
    since: float  # the moment of the last example that was learned
    keys: pl.Series
    offsets: Array  # keys x outputs, of the margins

    @classmethod
    def of(cls, weights: Array, scores: Array, examples: Examples, labels: NodeSupervision) -> Self:
        """Return the level for a first level that has learned these labels and has these scores."""
        keys, terms = _errors(scores, examples, labels)
        offsets = (terms @ weights).astype(np.float32)
        since = float(examples.moments[labels.train].max())
        kept = np.flatnonzero(offsets.any(axis=1))
        return cls(weights, since, keys.gather(kept), offsets[kept])

    def after(
        self, scores: Callable[[], Array], examples: Examples | None, labels: NodeSupervision
    ) -> Self:
        """Return it for a first level that was trained again."""
        assert examples is not None
        return self.of(self.weights, scores(), examples, labels)

    def apply(self, scores: Array, data: Data, labels: NodeSupervision) -> Array:
        tables, target = data.tables, labels.target
        assert tables is not None
        offsets = _by_key(self.offsets, self.keys, pl.Series(tables.entities, dtype=pl.String))
        corrected = target.from_margins(target.to_margins(scores) + offsets)
        return np.where(tables.moments[:, None] > self.since, corrected, scores)

    @property
    def parameters(self) -> int:
        return self.offsets.size

    def save(self, archive: Archive) -> dict[str, Any]:
        arrays = Bundle({"weights": self.weights, "offsets": self.offsets})
        steps = archive.save_steps({"extra": arrays})
        return {"since": self.since, "keys": self.keys.to_list(), "steps": steps}

    @classmethod
    def load(cls, stored: dict[str, Any], archive: Archive) -> Self:
        arrays = archive.load_steps(stored["steps"])["extra"].arrays
        keys = pl.Series(stored["keys"], dtype=pl.String)
        return cls(arrays["weights"], stored["since"], keys, arrays["offsets"])
