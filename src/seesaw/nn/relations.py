"""Messages along typed edges: a layer for each relation, as in R-GCN, and the edges' columns."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import scipy.sparse as sp
import torch
from torch import Tensor, nn

from seesaw.arrays import Array, Sparse, as_csr, difference, unique
from seesaw.nn.edges import Messages
from seesaw.nn.operations import SparseMatrix, take_rows


@dataclass(frozen=True)
class Relation:
    """The edges of one type in one direction. Messages go from `sources` to `destinations`."""

    destinations: Array
    sources: Array
    weights: Array
    columns: Array  # of each edge

    @cached_property
    def receivers(self) -> Array:
        return unique(self.destinations)

    @cached_property
    def nodes(self) -> Array:
        """The nodes that take part: the receivers, and then the others."""
        return np.concatenate([self.receivers, difference(self.sources, self.receivers)])

    @cached_property
    def _places(self) -> tuple[Array, Array]:
        place = np.zeros(self.nodes.max() + 1, np.int32)
        place[self.nodes] = np.arange(len(self.nodes))
        return place[self.destinations], place[self.sources]

    def _matrix(self, values: Array, rows: int) -> Sparse:
        return as_csr(sp.coo_array((values, self._places), shape=(rows, len(self.nodes))))

    def _edges(self, rows: int) -> Messages:
        weights = self.weights / (self.weights.mean() or 1)
        incoming, outgoing = (np.bincount(side, weights, len(self.nodes)) for side in self._places)
        strength = np.where(incoming > 0, incoming, outgoing).astype(np.float32)
        return Messages(self._matrix(weights, rows), strength)

    @cached_property
    def edges(self) -> Messages:
        """The edges among `nodes`, with a row only for each receiver."""
        return self._edges(len(self.receivers))

    @cached_property
    def square_edges(self) -> Messages:
        return self._edges(len(self.nodes))

    @cached_property
    def means_by_column(self) -> list[SparseMatrix]:
        """For each column, the mean over a node's edges with each one multiplied by it."""
        counts = np.bincount(self._places[0])[self._places[0]]
        rows = len(self.receivers)
        return [SparseMatrix.of(self._matrix(column / counts, rows)) for column in self.columns.T]

    def thinned(self, rate: float, rng: np.random.Generator) -> "Relation":
        kept = rng.random(len(self.destinations)) >= rate
        parts = self.destinations, self.sources, self.weights, self.columns
        return Relation(*(part[kept] for part in parts))


class TypedMessages(Messages):
    """The flattened edges, together with the relations that they are made of."""

    relations: Sequence[Relation] = ()

    @classmethod
    def with_relations(cls, flat: Messages, relations: Sequence[Relation]) -> "TypedMessages":
        typed = cls.__new__(cls)
        vars(typed).update(vars(flat), relations=relations)
        return typed

    def thinned(self, rate: float, rng: np.random.Generator) -> "TypedMessages":
        relations = [relation.thinned(rate, rng) for relation in self.relations]
        return self.with_relations(super().thinned(rate, rng), relations)


class Relational(nn.Module):
    """The sum of a linear map of each node and of one layer for each relation into it.

    Each column of an edge also scales a linear map of the neighbour at its other end.
    """

    def __init__(
        self,
        layer: Callable[[], nn.Module],
        inputs: int,
        outputs: int,
        relations: int,
        columns: int,
        *,
        needs_every_row: bool,
    ) -> None:
        super().__init__()
        self.own, self._needs_every_row = nn.Linear(inputs, outputs), needs_every_row
        self.layers = nn.ModuleList(layer() for _ in range(relations))
        maps = (nn.Linear(inputs, columns * outputs) for _ in range(relations if columns else 0))
        self.by_column = nn.ModuleList(maps)

    def forward(self, features: Tensor, edges: TypedMessages) -> Tensor:
        out: Tensor = self.own(features)
        for place, relation in enumerate(edges.relations):
            if not len(receivers := relation.receivers):
                continue
            local = take_rows(features, relation.nodes)
            own_edges = relation.square_edges if self._needs_every_row else relation.edges
            received = self.layers[place](local, own_edges)[: len(receivers)]
            if means := relation.means_by_column:
                messages = self.by_column[place](local).chunk(len(means), dim=1)
                received = sum(
                    (mean @ each for mean, each in zip(means, messages, strict=True)), received
                )
            out.index_add_(
                0, torch.as_tensor(receivers, dtype=torch.int64, device=out.device), received
            )
        return out
