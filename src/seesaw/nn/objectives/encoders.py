"""Objectives that tune a pretrained model by itself: on the graph's edges, or on the labels."""

import math
from collections.abc import Callable
from typing import TypeAlias

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from seesaw.arrays import Array, Sparse
from seesaw.nn.adam import Adam, ParameterGroup
from seesaw.nn.heads import NodeHead
from seesaw.nn.objectives.base import Trainable
from seesaw.nn.operations import SparseMatrix, take_rows

Encode: TypeAlias = Callable[[Array], Tensor]  # from nodes to their centred vectors

_SHARPNESS = 10  # cosines are multiplied by it
_NEGATIVES = 4096
_SIZE_OF_A_PART = 640  # tokens
_HEAD_RATE = 0.01
_FIRST_FIT_STEPS, _FIRST_FIT_ROWS = 100, 8192


class Epochs:
    """Deals out batches. Each is a few parts, and the items of a part have about one length.

    A part needs little or no padding, and a batch is still not all short items or all long ones.
    """

    def __init__(self, sizes: Array, batch: int, rng: np.random.Generator) -> None:
        self.sizes, self._rng = sizes, rng
        self.batches = max(math.ceil(len(sizes) / batch), 1)
        self._parts = min(max(round(sizes.sum() / self.batches / _SIZE_OF_A_PART), 1), batch)
        self._waiting: list[Array] = []

    def draw(self) -> Array:
        """Return the positions of the next batch. An epoch holds each position once."""
        if not self._waiting:
            # Ties are broken anew, which gives an item other companions in each epoch.
            order = np.argsort(self.sizes + self._rng.random(len(self.sizes)))
            count = min(self.batches * self._parts, len(order))
            parts = np.array_split(order, count)
            dealt = np.array_split(self._rng.permutation(count), self.batches)
            self._waiting = [np.concatenate([parts[index] for index in own]) for own in dealt]
        return self._waiting.pop()


class EncoderLoss(Trainable):
    """`trainable` is the part of the backbone that learns, and `encode` runs the whole of it."""

    def __init__(
        self, encode: Encode, trainable: nn.Module, epochs: Epochs, rng: np.random.Generator
    ) -> None:
        super().__init__(rng)
        self.encode, self.backbone, self.epochs = encode, trainable, epochs
        self.updates_per_epoch = epochs.batches

    def train(self, mode: bool = True) -> "EncoderLoss":
        return self  # the backbone's dropout stays off, and its batch norms fixed


class EdgeLoss(EncoderLoss):
    """InfoNCE, in which a node has to pick out its neighbours from the rest of the graph.

    Only the batch is encoded. The neighbours and the rest are read from a table of each node's
    latest vector, so an epoch covers every edge and passes each node through the backbone once.
    """

    table: Tensor

    def __init__(
        self,
        encode: Encode,
        trainable: nn.Module,
        epochs: Epochs,
        rng: np.random.Generator,
        *,
        start: Tensor,
        mean: Sparse,
    ) -> None:
        """`start` holds every node's vector, and `mean` averages over a node's neighbours."""
        super().__init__(encode, trainable, epochs, rng)
        self._mean = mean
        self.register_buffer("table", functional.normalize(start))

    def forward(self) -> Tensor:
        nodes, count = self.epochs.draw(), len(self.table)
        units = functional.normalize(self.encode(nodes))
        neighbours = SparseMatrix.of(self._mean[nodes]).multiply(self.table)
        rest = take_rows(self.table, self.rng.choice(count, min(count, _NEGATIVES), replace=False))
        self.table[nodes] = units.detach()
        anyone = torch.logsumexp(_SHARPNESS * units @ rest.T, dim=1)
        return (anyone - _SHARPNESS * (units * neighbours).sum(dim=1)).mean()


class LabelLoss(EncoderLoss):
    """The task's loss under a linear head, with no graph."""

    def __init__(
        self,
        encode: Encode,
        trainable: nn.Module,
        epochs: Epochs,
        rng: np.random.Generator,
        *,
        start: Tensor,
        head: NodeHead,
        labels: Array,
    ) -> None:
        """`start` and `labels` have a row for each of the positions that `epochs` deals out."""
        super().__init__(encode, trainable, epochs, rng)
        self.head, self._labels = head, labels
        # A random head would wreck the pretrained weights, so it is fitted to them first.
        head.start_from(labels)
        head.to(start.device)
        rows = rng.permutation(len(labels))[:_FIRST_FIT_ROWS]
        inputs = take_rows(start, rows)
        optimiser = Adam([ParameterGroup(list(head.parameters()), 0.1, 0.3 / len(rows))])
        for step in range(_FIRST_FIT_STEPS):
            head.losses(head(inputs), labels[rows]).backward()
            optimiser.step(1 - step / _FIRST_FIT_STEPS)

    def parameter_groups(self, lr: float, decay: float) -> list[ParameterGroup]:
        return [
            ParameterGroup(list(self.head.parameters()), _HEAD_RATE, 0),
            ParameterGroup(list(self.backbone.parameters()), lr, 0),
        ]

    def forward(self) -> Tensor:
        chosen = self.epochs.draw()
        return self.loss_of(self.encode(chosen), chosen)

    def loss_of(self, vectors: Tensor, chosen: Array) -> Tensor:
        return self.head.losses(self.head(vectors), self._labels[chosen])
