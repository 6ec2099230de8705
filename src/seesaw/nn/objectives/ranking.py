"""Tables of vectors that are trained to rank a link's true end above the other candidates."""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from seesaw.arrays import Array, Sparse, unique
from seesaw.nn.objectives.base import Trainable
from seesaw.nn.operations import SparseMatrix, take_rows

_ANSWERS = 6  # of one query, which share a softmax and so its cost
_QUERIES_PER_UPDATE = 256
_MOST_CANDIDATES, _DRAWN = 8192, 2048  # of a softmax; beyond the first, so many are drawn


class ComplexLoss(Trainable):
    """ComplEx under a softmax over the candidates for each end, with the N3 penalty.

    `triples` are rows of source, target and relation, and `allowed` is relations x sides x nodes,
    or None if any node may stand anywhere. Real and imaginary parts alternate in a vector.
    `start` holds the tables to go on from, or counts the nodes, the relations and the columns.
    """

    def __init__(
        self,
        triples: Array,
        start: tuple[int, int, int] | tuple[Array, Array],
        allowed: Array | None,
        penalty: float,
        rng: np.random.Generator,
    ) -> None:
        super().__init__(rng)
        if len(start) == 2:
            tables = [torch.tensor(own) for own in start]
        else:
            tables = [1e-3 * torch.randn(count, start[2]) for count in start[:2]]
        self.nodes, self.relations = map(nn.Parameter, tables)
        relations, self.penalty = len(self.relations), penalty
        sources, targets, kinds = triples.T
        # A query is an anchor and a way: a relation, or its conjugate for the other direction.
        self._queries = np.append(sources, targets) * 2 * relations + np.append(
            kinds, kinds + relations
        )
        self._answers = np.append(targets, sources)
        self._allowed = None if allowed is None else np.vstack([allowed[:, 1], allowed[:, 0]])
        groups = int(np.sum(-(-np.unique(self._queries, return_counts=True)[1] // _ANSWERS)))
        self.updates_per_epoch = -(-groups // _QUERIES_PER_UPDATE)
        self._batches: list[tuple[Array, Array]] = []

    def _shuffled(self) -> list[tuple[Array, Array]]:
        """Return an epoch's batches: their links, and the query of the batch that each answers."""
        order = self.rng.permutation(len(self._queries))
        order = order[np.argsort(self._queries[order], kind="stable")]
        queries = self._queries[order]
        groups = (
            np.cumsum((np.arange(len(order)) - np.searchsorted(queries, queries)) % _ANSWERS == 0)
            - 1
        )
        groups = self.rng.permutation(groups[-1] + 1)[groups]
        by_group = np.argsort(groups, kind="stable")
        order, groups = order[by_group], groups[by_group]
        firsts = np.arange(1, self.updates_per_epoch) * (groups[-1] + 1) // self.updates_per_epoch
        cuts = np.searchsorted(groups, firsts)
        return [
            (rows, own - own[0])
            for rows, own in zip(np.split(order, cuts), np.split(groups, cuts), strict=True)
        ]

    def forward(self) -> Tensor:
        self._batches = self._batches or self._shuffled()
        (rows, groups), count, device = self._batches.pop(), len(self.relations), self.nodes.device
        anchors, ways = np.divmod(self._queries[rows], 2 * count)
        answers, first = self._answers[rows], np.flatnonzero(np.diff(groups, prepend=-1))
        used = np.arange(len(self.nodes))
        table: Tensor = self.nodes
        if len(used) > _MOST_CANDIDATES:
            drawn = self.rng.integers(len(used), size=_DRAWN)
            used = unique(np.concatenate([anchors, answers, drawn]))
            table = take_rows(table, used)
            anchors, answers = np.searchsorted(used, anchors), np.searchsorted(used, answers)
        signs = torch.as_tensor(np.where(ways[first, None] < count, 1, -1), device=device)
        a, b = take_rows(table, anchors[first]).unflatten(1, (-1, 2)).unbind(2)
        c, d = take_rows(self.relations, ways[first] % count).unflatten(1, (-1, 2)).unbind(2)
        d = d * signs
        scores = torch.stack([a * c - b * d, a * d + b * c], dim=2).flatten(1) @ table.T
        if self._allowed is not None:
            scores = scores.masked_fill(
                torch.as_tensor(~self._allowed[ways[first]][:, used], device=device), -1e4
            )
        places = torch.as_tensor(groups * len(used) + answers, device=device)
        loss = -scores.log_softmax(dim=1).flatten().index_select(0, places).sum()
        cubes = _cubes(table, np.append(anchors, answers)) + _cubes(self.relations, ways % count)
        return (loss + self.penalty * cubes) * self.updates_per_epoch / len(self._queries)


def _cubes(table: Tensor, rows: Array) -> Tensor:
    """Return a stand-in for the sum of these rows' cubed moduli, which has the same gradient."""
    distinct, counts = np.unique(rows, return_counts=True)
    own = take_rows(table, distinct)
    with torch.no_grad():
        squares = own.square()
        moduli = (squares[:, ::2] + squares[:, 1::2]).sqrt_()
        moduli *= torch.as_tensor(3 * counts[:, None], dtype=torch.float32, device=table.device)
        gradient = own * moduli.repeat_interleave(2, dim=1)
    return torch.dot(own.flatten(), gradient.flatten())


class LightGcnLoss(Trainable):
    """Vectors smoothed over the graph, under a softmax with shared random targets."""

    def __init__(
        self,
        operator: Sparse,
        ends: Array,
        chances: Array,
        sizes: tuple[int, int, int],
        penalty: float,
        rng: np.random.Generator,
    ) -> None:
        super().__init__(rng)
        dim, self.layers, self.batch = sizes
        self.table = nn.Parameter(0.1 * torch.randn(operator.shape[0], dim))
        self.operator, self.penalty = SparseMatrix.of(operator, symmetric=True), penalty
        self._ends, self._totals = ends, np.cumsum(chances, dtype=np.float64)
        self._targets = unique(ends[:, 1])
        self.updates_per_epoch = -(-len(ends) // self.batch)

    def forward(self) -> Tensor:
        total = layer = self.table.view_as(self.table)
        for _ in range(self.layers):
            layer = self.operator @ layer
            total = total + layer
        drawn = np.searchsorted(
            self._totals, self.rng.random(min(self.batch, len(self._ends))) * self._totals[-1]
        )
        sources, which = np.unique(self._ends[drawn, 0], return_inverse=True)
        own, true, others = (
            take_rows(total, rows) / (self.layers + 1)
            for rows in (sources, self._ends[drawn, 1], self.rng.choice(self._targets, 1024))
        )
        scores, rivals = (
            (take_rows(own, which) * true).sum(dim=1),
            (own @ others.T).logsumexp(dim=1),
        )
        loss = functional.softplus(take_rows(rivals[:, None], which)[:, 0] - scores).sum()
        squares = take_rows(self.table, self._ends[drawn].ravel()).square().sum()
        return (loss + self.penalty * squares) / len(drawn)
