"""The supervised objective on a trainable backbone: GraNet's joint stage."""

import math
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.utils.checkpoint import checkpoint

from seesaw.arrays import Array
from seesaw.nn.adam import ParameterGroup
from seesaw.nn.batching import Draw
from seesaw.nn.objectives.encoders import Encode, EncoderLoss, Epochs, LabelLoss
from seesaw.nn.objectives.supervised import NodeLoss
from seesaw.nn.operations import take_rows

_HEAD_SLOWDOWN = 0.1  # the network has converged on the frozen vectors, and need only keep up


class JointLoss(EncoderLoss):
    """Trains a fitted classifier together with the backbone that gives it its inputs."""

    table: Tensor  # each node's inputs: the backbone's vector, and then any other attributes

    def __init__(
        self,
        encode: Encode,
        trainable: nn.Module,
        epochs: Epochs,
        classifier: NodeLoss,
        table: Tensor,
        head_lr: float,
    ) -> None:
        super().__init__(encode, trainable, epochs, classifier.rng)
        self.classifier, self.extra_decay = classifier.train(), classifier.extra_decay
        self._head_lr = _HEAD_SLOWDOWN * head_lr
        self.register_buffer("table", table.clone())

    def parameter_groups(self, lr: float, decay: float) -> list[ParameterGroup]:
        return [
            ParameterGroup(list(self.classifier.parameters()), self._head_lr, decay),
            ParameterGroup(list(self.backbone.parameters()), lr, 0),
        ]

    def _inputs(self, vectors: Tensor, nodes: Array) -> Tensor:
        return torch.cat([vectors, take_rows(self.table[:, vectors.shape[1] :], nodes)], dim=1)

    def _loss_on(self, draw: Draw, inputs: Tensor) -> Tensor:
        return self.classifier.loss_on(replace(draw, batch=replace(draw.batch, attributes=inputs)))


class GraphFreeLoss(JointLoss):
    """For a network that reads no neighbours. `epochs` deals out the training nodes."""

    def forward(self) -> Tensor:
        chosen = self.epochs.draw()
        nodes = self.classifier.train_nodes[chosen]
        draw = Draw(replace(self.classifier.batching.batch(), nodes=nodes), chosen)
        return self._loss_on(draw, self._inputs(self.encode(nodes), nodes))


class SampledLoss(JointLoss):
    """Every node of a sampled batch passes through the backbone, and has its exact gradient."""

    def __init__(self, *parts: Any, chunk: int) -> None:
        """`chunk` is the most nodes whose activations are in memory at once."""
        super().__init__(*parts)
        self._chunk, self.updates_per_epoch = chunk, self.classifier.updates_per_epoch

    def forward(self) -> Tensor:
        draw = self.classifier.batching.draw(self.classifier.train_nodes, self.rng)
        nodes = draw.batch.nodes
        assert nodes is not None
        order = np.argsort(self.epochs.sizes[nodes], kind="stable")
        *early, last = np.array_split(nodes[order], math.ceil(len(nodes) / self._chunk))
        # The backward pass computes each earlier chunk's activations again when it needs them.
        dropped = [checkpoint(self.encode, chunk, use_reentrant=False) for chunk in early]
        vectors = take_rows(torch.cat([*dropped, self.encode(last)]), np.argsort(order))
        return self._loss_on(draw, self._inputs(vectors, nodes))


class TableLoss(JointLoss):
    """A few nodes are encoded for each update, and the rest are read from the table.

    The network's loss covers all training nodes, so those few still learn what their neighbours
    need of them. But it has fitted those labels, and leaves little gradient. `teach` adds more.
    """

    _weight = 0.0

    def teach(self, alone: LabelLoss, weight: float) -> None:
        """Add the loss of each vector by itself, and keep the network as it is.

        A network that went on learning would come to trust vectors that have seen their labels.
        """
        self._alone, self._weight = alone, weight
        self.classifier.requires_grad_(False)

    def parameter_groups(self, lr: float, decay: float) -> list[ParameterGroup]:
        own = self._alone.parameter_groups(lr, decay)[:1] if self._weight else []
        return [*super().parameter_groups(lr, decay), *own]

    def forward(self) -> Tensor:
        draw = self.classifier.batching.draw(self.classifier.train_nodes, self.rng)
        vectors = self.encode(nodes := self.epochs.draw())
        rows = torch.as_tensor(nodes, device=self.table.device)
        inputs = self.table.index_copy(0, rows, self._inputs(vectors, nodes))
        self.table = inputs.detach()
        read = draw.batch.nodes
        loss = self._loss_on(draw, inputs if read is None else take_rows(inputs, read))
        if not self._weight:
            return loss
        # The batch has only its share of the network's gradient, so it gets that share of this.
        share = len(nodes) / len(self.table)
        return loss + self._weight * share * self._alone.loss_of(vectors, nodes)
