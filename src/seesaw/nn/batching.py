"""Batching: which part of the graph a network reads for one update."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TypeAlias

import numpy as np
import scipy.sparse as sp
import torch
from torch import Tensor

from seesaw import mapped
from seesaw.arrays import Array, Matrix, Sparse, row_of_entries, unique
from seesaw.kernels.sampling import induced_subgraph, sample_neighbours
from seesaw.kernels.walks import Walker, draw_walks, make_walker
from seesaw.nn.edges import Messages
from seesaw.nn.operations import SparseMatrix, draw_seed, take_rows
from seesaw.nn.relations import Relation, TypedMessages
from seesaw.nn.settings import MOST_COPIED_EDGES, Architecture, Schedule, TwoViews

Features: TypeAlias = Tensor | SparseMatrix

EXAMPLES_PER_UPDATE = 4096  # enough to estimate a mean over nodes or edges
_LAYERED = ("gcn", "sage", "gat", "gatv2")
_ROWS_AT_ONCE = 1 << 15
_SAINT_WALK_NODES = 3
_SAINT_COVERAGE = 50  # how often the pilot visits an average node


@dataclass(frozen=True)
class Batch:
    """The attributes and edges that a network reads in one forward pass."""

    attributes: Features | None
    edges: Messages
    outputs: Array | None = None  # the rows whose vectors are wanted, in order; None for all
    nodes: Array | None = None  # the node of each row; None if the rows are all the nodes
    by_layer: tuple[Messages, ...] = ()  # each layer's own edges, if later layers need fewer rows

    def corrupted(self, views: TwoViews, rng: np.random.Generator) -> "Batch":
        """Return a copy with some attribute columns and some edges dropped at random."""
        attributes = self.attributes
        if isinstance(attributes, SparseMatrix):
            attributes = attributes.dropped(views.drop_columns, whole_columns=True)
        elif attributes is not None:
            kept = rng.random(attributes.shape[1]) >= views.drop_columns
            attributes = attributes * torch.as_tensor(kept, device=attributes.device)
        return replace(self, attributes=attributes, edges=self.edges.thinned(views.drop_edges, rng))


@dataclass(frozen=True)
class Draw:
    """The training nodes of one update, and the batch that computes their vectors."""

    batch: Batch
    chosen: Array  # positions among the training nodes, in the order of the batch's outputs
    weights: Array | None = None  # for a weighted sum of their losses; None takes the mean


class FullGraph:
    """Batching without sampling: an update reads every edge that affects the training nodes.

    The subclasses sample their training batches, and still validate and predict on all edges.
    """

    def __init__(
        self,
        adjacency: Sparse,
        attributes: Matrix,
        architecture: Architecture,
        schedule: Schedule,
        device: str,
        *,
        may_narrow: bool = True,
        relations: Sequence[Relation] = (),
    ) -> None:
        """Without `may_narrow`, a batch always holds the whole graph."""
        self.adjacency = adjacency
        self._attributes, self._device = attributes, device
        self._architecture, self._schedule = architecture, schedule
        shape = architecture
        is_local = shape.prior in ("attributes", "backbone") and shape.norm in ("none", "layer")
        self._reads_own_rows = is_local and shape.aggregation == "none"
        self._can_narrow = is_local and shape.aggregation in _LAYERED and may_narrow
        edges = Messages.of(adjacency)
        if shape.is_relational:
            edges, self._can_narrow = TypedMessages.with_relations(edges, relations), False
        self._whole = Batch(self._features(attributes), edges)
        self._every: Draw | None = None

    def batch(self, nodes: Array | None = None) -> Batch:
        """Return a batch that gives the exact vectors of `nodes`, or of all nodes."""
        if nodes is not None and self._reads_own_rows:
            return replace(self._whole, attributes=self._features_of(nodes), nodes=nodes)
        return replace(self._whole, outputs=nodes)

    def every_node(self) -> Iterator[Batch]:
        """Return batches that together give the vectors of all nodes, in order."""
        nodes = self.adjacency.shape[0]
        if not self._reads_own_rows or nodes <= _ROWS_AT_ONCE:
            return iter([self._whole])
        return map(self.batch, np.array_split(np.arange(nodes), nodes // _ROWS_AT_ONCE + 1))

    def lasting_batch(self, nodes: Array) -> Batch:
        """Return a batch like `batch(nodes)`, cut down to the nodes that affect those vectors.

        It is slower to make and faster to run, so it suits a batch that is used many times.
        """
        if self._can_narrow and self.adjacency.nnz <= MOST_COPIED_EDGES:
            return self._neighbourhood(nodes, fanout=self.adjacency.shape[0], seed=0)
        return self.batch(nodes)

    def validation_batches(self, nodes: Array) -> Callable[[], Iterable[Batch]]:
        """Return a function that yields the batches of `nodes`, to choose when to stop."""
        batch = self.lasting_batch(nodes)
        return lambda: [batch]

    def within(self, nodes: Array, hops: int) -> Array:
        """Return these nodes and all nodes that are at most `hops` edges away from them."""
        reached = np.zeros(self.adjacency.shape[0], bool)
        reached[nodes] = True
        for _ in range(hops):
            reached |= self._whole.edges.messages @ reached > 0
        return np.flatnonzero(reached)

    def updates_per_epoch(self, train: Array) -> int:
        return 1

    def draw(self, train: Array, rng: np.random.Generator) -> Draw:
        """Choose the nodes of the next update. `train` must be the same at every call."""
        if self._reads_own_rows and len(train) > EXAMPLES_PER_UPDATE:
            chosen = rng.choice(len(train), EXAMPLES_PER_UPDATE, replace=False)
            return Draw(self.batch(train[chosen]), chosen)
        self._every = self._every or Draw(self.lasting_batch(train), np.arange(len(train)))
        return self._every

    def _features(self, matrix: Matrix) -> Features | None:
        if matrix is None:
            return None
        if sp.issparse(matrix):
            return SparseMatrix.of(matrix)
        return torch.as_tensor(matrix, device=self._device)

    def _features_of(self, nodes: Array) -> Features | None:
        if isinstance(whole := self._whole.attributes, Tensor):
            return take_rows(whole, nodes)
        return self._features(self._attributes[nodes])

    @cached_property
    def _place(self) -> Array:
        return np.full(self.adjacency.shape[0], -1, np.int32)

    def _subgraph(
        self, nodes: Array, indptr: Array, indices: Array, weights: Array, outputs: Array
    ) -> Batch:
        messages = sp.csr_array((weights.astype(np.float32), indices, indptr), (len(nodes),) * 2)
        edges = Messages(messages, self._whole.edges.strength[nodes])
        return Batch(self._features_of(nodes), edges, outputs, nodes)

    def _neighbourhood(self, roots: Array, fanout: int, seed: int) -> Batch:
        whole, hops = self._whole.edges.messages, self._architecture.reach
        nodes, indptr, indices, entries = sample_neighbours(
            whole.indptr, whole.indices, roots, hops, fanout, seed, self._place
        )
        taken = np.diff(indptr)
        degree = whole.indptr[nodes + 1] - whole.indptr[nodes]
        weights = whole.data[entries] * np.repeat(degree / np.maximum(taken, 1), taken)
        batch = self._subgraph(nodes, indptr, indices, weights, np.arange(len(roots)))
        by_layer = batch.edges.by_layer(len(roots), hops) if self._can_narrow else ()
        return replace(batch, by_layer=by_layer)


class Neighbours(FullGraph):
    """GraphSAGE's sampler, which takes some training nodes and a few neighbours at each hop."""

    _waiting: list[Array] | None = None

    def validation_batches(self, nodes: Array) -> Callable[[], Iterable[Batch]]:
        if self.adjacency.nnz <= MOST_COPIED_EDGES and not mapped.spills():
            return super().validation_batches(nodes)
        return self._sampled_batches(nodes)  # a few nodes of a large graph reach nearly all of it

    def _sampled_batches(self, nodes: Array) -> Callable[[], Iterable[Batch]]:
        parts = np.array_split(nodes, math.ceil(len(nodes) / self._schedule.roots))
        return lambda: (self._neighbourhood(part, self._schedule.fanout, 0) for part in parts)

    def updates_per_epoch(self, train: Array) -> int:
        return math.ceil(len(train) / self._schedule.roots)

    def draw(self, train: Array, rng: np.random.Generator) -> Draw:
        if not self._waiting:
            self._waiting = np.array_split(
                rng.permutation(len(train)), self.updates_per_epoch(train)
            )
        chosen = self._waiting.pop()
        return Draw(self._neighbourhood(train[chosen], self._schedule.fanout, draw_seed()), chosen)


class Saint(FullGraph):
    """GraphSAINT's sampler, which takes the subgraph of the nodes on some two-step random walks.

    Nodes and edges that are sampled more often get less weight, so that the loss is unbiased.
    """

    def updates_per_epoch(self, train: Array) -> int:
        nodes: int = self.adjacency.shape[0]
        return math.ceil(nodes / (_SAINT_WALK_NODES * self._schedule.roots))

    def draw(self, train: Array, rng: np.random.Generator) -> Draw:
        node_chance, edge_scale = self._pilot
        nodes, indptr, indices, entries = self._sample()
        _, outputs, chosen = np.intersect1d(nodes, train, assume_unique=True, return_indices=True)
        weights = self._whole.edges.messages.data[entries] * edge_scale[entries]
        batch = self._subgraph(nodes, indptr, indices, weights, outputs)
        return Draw(
            batch, chosen, (1 / (node_chance[train[chosen]] * len(train))).astype(np.float32)
        )

    @cached_property
    def _walker(self) -> Walker:
        return make_walker(self._whole.edges.messages)

    def _sample(self) -> tuple[Array, Array, Array, Array]:
        whole = self._whole.edges.messages
        roots = torch.randint(whole.shape[0], (self._schedule.roots,)).numpy()
        paths = draw_walks(self._walker, roots, _SAINT_WALK_NODES, draw_seed())
        nodes = unique(paths[paths >= 0])
        return nodes, *induced_subgraph(whole.indptr, whole.indices, nodes, self._place)

    @cached_property
    def _pilot(self) -> tuple[Array, Array]:
        """Each node's chance of being sampled and each edge's scale, estimated by trial samples.

        The scale is how often the edge's receiving node was sampled, over how often the edge was.
        """
        whole = self._whole.edges.messages
        node_visits, edge_visits, rounds = np.zeros(whole.shape[0]), np.zeros(whole.nnz), 0
        while node_visits.mean() < _SAINT_COVERAGE:
            nodes, _, _, entries = self._sample()
            node_visits[nodes] += 1
            edge_visits[entries] += 1
            rounds += 1
        node_visits, edge_visits = np.maximum(node_visits, 1), np.maximum(edge_visits, 1)
        return node_visits / rounds, node_visits[row_of_entries(whole)] / edge_visits


BATCHINGS = {"full": FullGraph, "neighbours": Neighbours, "saint": Saint}
