"""Objectives with a head that predicts: a node's label, or whether two nodes are linked."""

from collections.abc import Callable

import numpy as np
from torch import Tensor
from torch.nn import functional

from seesaw.arrays import Array
from seesaw.nn.batching import EXAMPLES_PER_UPDATE, Draw, FullGraph
from seesaw.nn.heads import LinkHead, NodeHead
from seesaw.nn.network import Network
from seesaw.nn.objectives.base import Loss


class SupervisedLoss(Loss):
    example_weights: Array | None = None  # of the training examples, with a mean of 1

    def validate(self) -> float:
        """Return the validation score of the present weights. More is better."""
        raise NotImplementedError


class NodeLoss(SupervisedLoss):
    """The loss on the training nodes' labels.

    `validation_score` is called with the head's scores of `val_nodes`.
    """

    def __init__(
        self,
        network: Network,
        batching: FullGraph,
        rng: np.random.Generator,
        *,
        head: NodeHead,
        train_nodes: Array,
        train_labels: Array,
        val_nodes: Array,
        validation_score: Callable[[Array], float],
    ) -> None:
        super().__init__(network, batching, rng)
        self.head, self.train_nodes, self.train_labels = head, train_nodes, train_labels
        self.val_nodes, self.validation_score = val_nodes, validation_score
        head.start_from(train_labels)
        self.val_batches = batching.validation_batches(val_nodes)
        self.updates_per_epoch = batching.updates_per_epoch(train_nodes)

    def forward(self) -> Tensor:
        return self.loss_on(self.batching.draw(self.train_nodes, self.rng))

    def loss_on(self, draw: Draw) -> Tensor:
        return self.loss_of(self.head(self.network(draw.batch)), draw.chosen, draw.weights)

    def loss_of(self, outputs: Tensor, chosen: Array, weights: Array | None = None) -> Tensor:
        """Return the loss of the outputs of some training nodes: their mean, or a weighted sum."""
        if self.example_weights is not None:
            weights = self.example_weights[chosen] * (
                1 / len(chosen) if weights is None else weights
            )
        return self.head.total_loss(outputs, self.train_labels[chosen], weights)

    def validate(self) -> float:
        scores = [self.head.scores(self.network(batch)) for batch in self.val_batches()]
        return self.validation_score(np.vstack(scores))


class LinkLoss(SupervisedLoss):
    """The loss for telling edges from random pairs of nodes.

    `negatives(count, rng)` draws the random pairs. `validation_score` is called with the head's
    scores of `val_pairs`.
    """

    def __init__(
        self,
        network: Network,
        batching: FullGraph,
        rng: np.random.Generator,
        *,
        edges: Array,
        negatives: Callable[[int, np.random.Generator], Array],
        val_pairs: Array,
        validation_score: Callable[[Array], float],
    ) -> None:
        super().__init__(network, batching, rng)
        self.head, self.edges, self.negatives = LinkHead(network.width), edges, negatives
        self.val_pairs, self.validation_score = val_pairs, validation_score

    def forward(self) -> Tensor:
        edges = self.edges
        if len(edges) > EXAMPLES_PER_UPDATE:
            edges = edges[self.rng.integers(len(edges), size=EXAMPLES_PER_UPDATE)]
        pairs = np.vstack([edges, self.negatives(len(edges), self.rng)])
        linked, random = self.head(self.network(self.batching.batch()), pairs).chunk(2)
        return (functional.softplus(-linked) + functional.softplus(random)).mean()

    def validate(self) -> float:
        vectors = self.network(self.batching.batch())
        return self.validation_score(self.head.scores(vectors, self.val_pairs))
