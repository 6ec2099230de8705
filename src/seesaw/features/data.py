"""The graph as a method is given it: edges and encoded attributes, with no ids."""

from dataclasses import dataclass, field
from typing import Self

from seesaw.arrays import Matrix, Sparse, no_edges
from seesaw.features.content import Content
from seesaw.features.tables.plan import Tables
from seesaw.features.view import View
from seesaw.store.bundles import Bundle


@dataclass(frozen=True)
class Raw:
    """The text or images that a pretrained model reads."""

    content: Content
    backbone: str  # the pretrained model for a method that names none
    others: Matrix | None  # the attributes from every other column
    blocks: int = field(default=0, compare=False)  # how many of its blocks this run will train
    # What the run has tuned, so that the methods which share an encoder hold one copy of it.
    tuned: dict[str, Bundle] = field(default_factory=dict, compare=False)


@dataclass(frozen=True)
class Data:
    adjacency: Sparse
    attributes: Matrix | None
    raw: Raw | None = None
    view: View | None = None  # the types, edge columns and times, if the graph has any
    tables: Tables | None = None  # if the rows are examples of a database

    @classmethod
    def of_rows(cls, matrix: Matrix) -> Self:
        """Return the rows of a matrix, for a method that reads no edges."""
        return cls(no_edges(matrix.shape[0]), matrix)

    @property
    def nodes(self) -> int:
        return int(self.adjacency.shape[0])

    @property
    def num_examples(self) -> int:
        """How many things get a label: the nodes, or the edges."""
        return len(self.view.ends) if self.view and self.view.level == "edges" else self.nodes

    @property
    def columns(self) -> int:
        return 0 if self.attributes is None else int(self.attributes.shape[1])
