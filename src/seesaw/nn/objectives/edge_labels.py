"""The objective of predicting an edge's label from the vectors of its ends and its own columns."""

from collections.abc import Callable

import numpy as np
import scipy.sparse as sp
import torch
from torch import Tensor, nn

from seesaw.arrays import Array, Matrix
from seesaw.nn.batching import EXAMPLES_PER_UPDATE, FullGraph
from seesaw.nn.heads import NodeHead
from seesaw.nn.network import Network
from seesaw.nn.objectives.supervised import SupervisedLoss
from seesaw.nn.operations import SparseMatrix, take_rows

_HIDDEN = 64
_EDGES_AT_ONCE = 1 << 15


class EdgeHead(nn.Module):
    """An MLP on the source's vector, the target's, their product and the edge's columns."""

    def __init__(self, width: int, columns: int, last: Callable[[int], NodeHead]) -> None:
        super().__init__()
        self.of_ends = nn.Linear(3 * width, _HIDDEN)
        self.of_columns = nn.Parameter(nn.init.xavier_uniform_(torch.empty(columns, _HIDDEN)))
        self.last = last(_HIDDEN)

    def forward(self, vectors: Tensor, ends: Array, columns: Matrix) -> Tensor:
        source, target = (take_rows(vectors, side) for side in ends.T)
        own = SparseMatrix.of(sp.csr_array(columns)) @ self.of_columns
        hidden = self.of_ends(torch.cat([source, target, source * target], dim=1)) + own
        outputs: Tensor = self.last(hidden.relu())
        return outputs

    @torch.no_grad()
    def scores(self, vectors: Tensor, ends: Array, columns: Matrix) -> Array:
        parts = (
            slice(first, first + _EDGES_AT_ONCE) for first in range(0, len(ends), _EDGES_AT_ONCE)
        )
        outputs = torch.cat([self(vectors, ends[part], columns[part]) for part in parts])
        return self.last.activate(outputs).cpu().numpy()


class EdgeLabelLoss(SupervisedLoss):
    """`train` and `val` each hold the ends and the columns of some edges."""

    def __init__(
        self,
        network: Network,
        batching: FullGraph,
        rng: np.random.Generator,
        *,
        head: EdgeHead,
        train: tuple[Array, Matrix],
        labels: Array,
        val: tuple[Array, Matrix],
        validation_score: Callable[[Array], float],
    ) -> None:
        super().__init__(network, batching, rng)
        self.head, self._train, self._labels, self._val = head, train, labels, val
        self._validation_score = validation_score
        head.last.start_from(labels)

    def forward(self) -> Tensor:
        count = len(self._labels)
        rows = self.rng.choice(count, min(count, EXAMPLES_PER_UPDATE), replace=False)
        outputs = self.head(
            self.network(self.batching.batch()), *(part[rows] for part in self._train)
        )
        weights = None if self.example_weights is None else self.example_weights[rows] / len(rows)
        return self.head.last.total_loss(outputs, self._labels[rows], weights)

    def validate(self) -> float:
        return self._validation_score(
            self.head.scores(self.network(self.batching.batch()), *self._val)
        )
