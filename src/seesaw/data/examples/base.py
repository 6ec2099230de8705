"""What every kind of example answers for, so that no task has to ask which kind it has."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from typing import ClassVar, Literal, Self, TypeAlias

import numpy as np
import polars as pl

from seesaw.arrays import Array, Matrix, Sparse
from seesaw.data.columns import rows_of
from seesaw.data.graph import Graph
from seesaw.data.order import id_order
from seesaw.data.reading import Reading
from seesaw.data.table import Table
from seesaw.notes import Note

Level: TypeAlias = Literal["nodes", "edges", "examples"]


@dataclass(frozen=True)
class SavedExamples:
    """What a model keeps of the examples of its training."""

    ids: list[str]  # of the entities
    arrays: Mapping[str, Matrix]  # among them those of `Examples.saved_arrays`
    reading: Reading


class Examples(ABC):
    """A table with a row for each thing to predict, and the data that predictions may draw on.

    An example is about *entities*, which have the ids, the attributes and the vectors. A node is
    its own entity, and an edge has two.
    """

    level: ClassVar[Level]  # as models and results store it
    noun: ClassVar[str]
    predicts: ClassVar[str] = "labels"  # methods say in their traits whether they predict this
    sees_own_row: ClassVar[bool] = False  # each is a row of a database's table, at its own time

    name: str
    notes: tuple[Note, ...]  # on reading the data
    graph: Graph | None = None  # whose nodes are the entities, if they are not a database's
    title: str | None = None  # of what is predicted, if the label's name does not say
    is_active: Array | None = None  # in a forecast: whether the entity is still around by then
    is_extra: Array | None = None  # and whether its window overlaps others, so that it only trains

    @property
    @abstractmethod
    def table(self) -> Table:
        """Each example's own columns, with its label, its time and any split."""

    @property
    def entities(self) -> Table:
        return self.table

    @property
    @abstractmethod
    def reading(self) -> Reading:
        """How the data was read, so that a saved model can read new data in the same way."""

    @property
    @abstractmethod
    def records(self) -> int:
        """How many edges or rows the predictions may draw on."""

    @property
    def answered_at(self) -> Array | None:
        """When each label is known at the earliest, if the question itself says so."""
        return None

    @property
    def order(self) -> Array:
        """The rows in an order that does not depend on that of a file."""
        return id_order(self.table.ids)

    @property
    def history_delay(self) -> float:
        """How long the first examples go without earlier labels to read, where those are inputs."""
        return 0.0

    @abstractmethod
    def adjacency_until(self, until: float | None) -> Sparse:
        """Return the edges that a method may read if it knows nothing of time."""

    @abstractmethod
    def known_entities(self, until: float) -> Array:
        """Return which entities were known before a time, if the examples have times."""

    def without_copied_labels(self, label: str) -> tuple[Self, list[Note]]:
        """Return the examples less the labels that only repeat another example's."""
        return self, []

    def by_entity(self, scores: Array) -> Array:
        """Return the mean scores of each entity's examples."""
        return scores

    def stand_in_vectors(self, scores: Array) -> Array:
        """Return a vector for each entity, for a model none of whose methods makes any."""
        return scores.astype(np.float32)

    def saved_arrays(self) -> dict[str, Matrix]:
        """Return what `keys_of` and `rows_of_training` will need."""
        return {}

    def keys(self) -> pl.DataFrame:
        """Return the columns by which the user knows each example."""
        return self.keys_of(SavedExamples(self.entities.ids, self.saved_arrays(), self.reading))

    @classmethod
    def keys_of(cls, saved: SavedExamples) -> pl.DataFrame:
        return pl.DataFrame({"id": saved.ids})

    def rows_of_training(self, saved: SavedExamples, rows: Array) -> Array:
        """Return where these examples of an earlier training are now, or -1."""
        return rows_of(pl.Series(saved.ids)[rows], self.entities.ids)
