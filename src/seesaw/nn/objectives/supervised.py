"""Objectives with a head that predicts: a node's class, or whether two nodes are linked."""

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
from seesaw.tasks.nodes import NodeSupervision

_LINK_HIDDEN = 256


class ClassHead(nn.Linear):
    def probabilities(self, vectors: Tensor) -> Array:
        return self.forward(vectors).softmax(dim=1).cpu().numpy()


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


class ClassLoss(Loss):
    def __init__(
        self,
        network: Network,
        batching: FullGraph,
        rng: np.random.Generator,
        known: NodeSupervision,
    ) -> None:
        super().__init__(network, batching, rng)
        self.known = known
        self.head = ClassHead(network.width, known.classes)
        self.val_batch = batching.batch(known.val)
        self.updates_per_epoch = batching.updates_per_epoch(known.train)

    def forward(self) -> Tensor:
        return self.loss_on(self.batching.draw(self.known.train, self.rng))

    def loss_on(self, draw: Draw) -> Tensor:
        logits = self.head(self.network(draw.batch))
        labels = torch.as_tensor(self.known.train_labels[draw.chosen], device=logits.device)
        if draw.weights is None:
            return functional.cross_entropy(logits, labels)
        losses = functional.cross_entropy(logits, labels, reduction="none")
        return losses @ torch.as_tensor(draw.weights, device=logits.device)

    def validate(self) -> float:
        return self.known.merit(self.head.probabilities(self.network(self.val_batch)))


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
        pairs = np.vstack([edges, self.rng.integers(self.nodes, size=edges.shape)])
        linked, random = self.head(self.network(self.batching.batch()), pairs).chunk(2)
        return (functional.softplus(-linked) + functional.softplus(random)).mean()

    def validate(self) -> float:
        vectors = self.network(self.batching.batch())
        return self.known.merit(self.head.scores(vectors, self.known.val.pairs))
