"""The supervised objective on a trainable backbone: GraNet's joint stage."""

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor, nn
from torch.utils.checkpoint import checkpoint

from seesaw.arrays import Array
from seesaw.nn.adam import ParameterGroup
from seesaw.nn.batching import Batch, Draw
from seesaw.nn.objectives.base import Loss
from seesaw.nn.objectives.encoders import Epochs
from seesaw.nn.objectives.supervised import NodeLoss
from seesaw.nn.operations import take_rows
from seesaw.nn.settings import StageSchedule

_HEAD_SLOWDOWN = 0.1  # the GNN has converged on the frozen vectors, and need only keep up


class FineTuningLoss(Loss):
    """Trains a fitted classifier together with the backbone that gives it its inputs.

    `table` holds each node's most recent inputs: the backbone's vector, then any other attributes.

    - Exact mode recomputes every node of a sampled batch, so gradients flow through all of them.
    - Fast mode recomputes a few nodes for each update and reads the rest from the table. The
      loss covers all training nodes, so those few still learn what their neighbours need of them.
    """

    table: Tensor

    def __init__(
        self,
        start: NodeLoss,
        encode: Callable[[Array], Tensor],
        trainable: nn.Module,
        table: Tensor,
        sizes: Array,
        stage_schedule: StageSchedule,
        *,
        is_exact: bool,
    ) -> None:
        """`sizes` holds the length of each node's item, by which batches are made."""
        super().__init__(start.network, start.batching, start.rng)
        self.classifier, self.encode, self.stage_schedule, self._sizes = (
            start,
            encode,
            stage_schedule,
            sizes,
        )
        self.extra_decay = start.extra_decay
        self.backbone = trainable.requires_grad_()
        self.register_buffer("table", table.clone())
        hops = start.network.architecture.reach
        self._learning = self.batching.within(start.train_nodes, hops)
        self._validating = self.batching.within(start.val_nodes, hops)
        self._is_sampled, self._has_graph = is_exact and bool(hops), bool(hops)
        if not hops:
            self._learning = start.train_nodes
        self._epochs = Epochs(sizes[self._learning], stage_schedule.batch, self.rng)
        self.updates_per_epoch = (
            start.updates_per_epoch if self._is_sampled else self._epochs.batches
        )
        self._has_moved = False

    def train(self, mode: bool = True) -> "FineTuningLoss":
        super().train(mode)
        self.backbone.eval()
        return self

    def parameter_groups(self, lr: float, decay: float) -> list[ParameterGroup]:
        return [
            ParameterGroup(list(self.classifier.parameters()), lr * _HEAD_SLOWDOWN, decay),
            ParameterGroup(list(self.backbone.parameters()), self.stage_schedule.lr, 0),
        ]

    def forward(self) -> Tensor:
        self._has_moved = True
        if self._has_graph:
            draw = self.batching.draw(self.classifier.train_nodes, self.rng)
        else:
            chosen = self._epochs.draw()
            nodes = self._learning[chosen]
            draw = Draw(replace(self.batching.batch(), nodes=nodes), chosen)
        if self._is_sampled or not self._has_graph:
            assert draw.batch.nodes is not None
            batch = replace(draw.batch, attributes=self._in_chunks(draw.batch.nodes))
            return self.classifier.loss_on(replace(draw, batch=batch))
        nodes = self._learning[self._epochs.draw()]
        inputs = self.table.index_copy(
            0, torch.as_tensor(nodes, device=self.table.device), self._inputs(nodes)
        )
        self.table = inputs.detach()
        return self.classifier.loss_on(replace(draw, batch=self._reading(draw.batch, inputs)))

    def validate(self) -> float:
        if self._has_moved:
            self.refresh(self._validating)
        classifier = self.classifier
        batches = (self._reading(batch, self.table) for batch in classifier.val_batches())
        vectors = torch.cat([self.network(batch) for batch in batches])
        return classifier.validation_score(classifier.head.scores(vectors))

    @torch.no_grad()
    def refresh(self, nodes: Array) -> None:
        for chunk in self._chunks(nodes[np.argsort(self._sizes[nodes], kind="stable")]):
            self.table[chunk] = self._inputs(chunk)

    def finish(self, *, validated: bool) -> None:
        """Recompute the rows of the table that validation has not already brought up to date."""
        self.eval().refresh(
            np.setdiff1d(np.arange(self.nodes), self._validating if validated else [])
        )

    def _chunks(self, nodes: Array) -> list[Array]:
        return (
            np.array_split(nodes, math.ceil(len(nodes) / self.stage_schedule.batch))
            if len(nodes)
            else []
        )

    def _inputs(self, nodes: Array) -> Tensor:
        vectors = self.encode(nodes)
        return torch.cat([vectors, take_rows(self.table[:, vectors.shape[1] :], nodes)], dim=1)

    def _in_chunks(self, nodes: Array) -> Tensor:
        """Encode the nodes in chunks, so that only one chunk's activations are in memory.

        The backward pass computes each earlier chunk's activations again when it needs them.
        """
        *early, last = self._chunks(nodes)
        dropped = [checkpoint(self._inputs, chunk, use_reentrant=False) for chunk in early]
        return torch.cat([*dropped, self._inputs(last)])

    @staticmethod
    def _reading(batch: Batch, inputs: Tensor) -> Batch:
        return replace(
            batch, attributes=inputs if batch.nodes is None else take_rows(inputs, batch.nodes)
        )
