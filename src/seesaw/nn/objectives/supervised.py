"""Objectives with a head that predicts: a node's label, or whether two nodes are linked."""

from dataclasses import replace

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from seesaw.arrays import Array
from seesaw.nn.batching import EXAMPLES_PER_UPDATE, Draw, FullGraph
from seesaw.nn.network import Network
from seesaw.nn.objectives.base import Loss
from seesaw.nn.operations import take_rows
from seesaw.tasks.links import LinkSupervision
from seesaw.tasks.metrics import Kind
from seesaw.tasks.nodes import NodeSupervision
from seesaw.tasks.pairs import random_pairs

_LINK_HIDDEN = 256
_MOST_TO_STOP_BY = 30_000  # validation nodes


def node_losses(outputs: Tensor, labels: Array, kind: Kind, reduction: str = "mean") -> Tensor:
    truth = torch.as_tensor(labels, device=outputs.device)
    if kind == "regression":
        return functional.mse_loss(outputs[:, 0], truth, reduction=reduction)
    if kind != "multilabel":
        return functional.cross_entropy(outputs, truth, reduction=reduction)
    losses = functional.binary_cross_entropy_with_logits(outputs, truth, reduction="none").sum(1)
    return losses.mean() if reduction == "mean" else losses


def node_scores(outputs: Tensor, kind: Kind) -> Array:
    if kind != "regression":
        outputs = outputs.sigmoid() if kind == "multilabel" else outputs.softmax(dim=1)
    return outputs.cpu().numpy()


class NodeHead(nn.Linear):
    def __init__(self, width: int, known: NodeSupervision) -> None:
        super().__init__(width, known.outputs)
        self.kind = known.kind
        # Most of a multi-label task's labels are absent; don't spend updates on learning that.
        if known.kind == "multilabel" and len(known.train):
            self.bias.data = torch.as_tensor(known.train_labels.mean(axis=0)).logit(eps=1e-3)

    def scores(self, vectors: Tensor) -> Array:
        return node_scores(self.forward(vectors), self.kind)


class LinkHead(nn.Module):
    """An MLP on the Hadamard product of two nodes' vectors."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.layers = nn.Sequential(
            nn.Linear(width, _LINK_HIDDEN), nn.ReLU(), nn.Linear(_LINK_HIDDEN, 1)
        )

    def forward(self, vectors: Tensor, pairs: Array) -> Tensor:
        logits: Tensor = self.layers(
            take_rows(vectors, pairs[:, 0]) * take_rows(vectors, pairs[:, 1])
        )
        return logits.squeeze(1)

    def scores(self, vectors: Tensor, pairs: Array) -> Array:
        chunks = np.array_split(pairs, len(pairs) // 65536 + 1)
        return np.concatenate([self.forward(vectors, chunk).cpu().numpy() for chunk in chunks])


class NodeLoss(Loss):
    def __init__(
        self,
        network: Network,
        batching: FullGraph,
        rng: np.random.Generator,
        known: NodeSupervision,
    ) -> None:
        super().__init__(network, batching, rng)
        some = np.sort(np.random.default_rng(0).permutation(len(known.val))[:_MOST_TO_STOP_BY])
        self.known = known = replace(known, val=known.val[some], val_labels=known.val_labels[some])
        self.head = NodeHead(network.width, known)
        self.val_batch = batching.lasting_batch(known.val)
        self.updates_per_epoch = batching.updates_per_epoch(known.train)

    def forward(self) -> Tensor:
        return self.loss_on(self.batching.draw(self.known.train, self.rng))

    def loss_on(self, draw: Draw) -> Tensor:
        outputs, labels = self.head(self.network(draw.batch)), self.known.train_labels[draw.chosen]
        if draw.weights is None:
            return node_losses(outputs, labels, self.known.kind)
        losses = node_losses(outputs, labels, self.known.kind, "none")
        return losses @ torch.as_tensor(draw.weights, device=outputs.device)

    def validate(self) -> float:
        return self.known.merit(self.head.scores(self.network(self.val_batch)))


class LinkLoss(Loss):
    def __init__(
        self,
        network: Network,
        batching: FullGraph,
        rng: np.random.Generator,
        known: LinkSupervision,
    ) -> None:
        super().__init__(network, batching, rng)
        self.known = known
        self.head = LinkHead(network.width)

    def forward(self) -> Tensor:
        edges = self.known.train
        if len(edges) > EXAMPLES_PER_UPDATE:
            edges = edges[self.rng.integers(len(edges), size=EXAMPLES_PER_UPDATE)]
        pairs = np.vstack([edges, random_pairs(self.nodes, self.known.sides, len(edges), self.rng)])
        linked, random = self.head(self.network(self.batching.batch()), pairs).chunk(2)
        return (functional.softplus(-linked) + functional.softplus(random)).mean()

    def validate(self) -> float:
        vectors = self.network(self.batching.batch())
        return self.known.merit(self.head.scores(vectors, self.known.val.pairs))
