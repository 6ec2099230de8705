"""Two ways to get more from few labels: labels as masked inputs, and consistent predictions."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from seesaw.arrays import Array, unique
from seesaw.nn.batching import Batch, Features, FullGraph
from seesaw.nn.heads import NodeHead
from seesaw.nn.network import Network
from seesaw.nn.objectives.supervised import NodeLoss
from seesaw.nn.operations import take_rows
from seesaw.nn.priors import Attributes

_MEMORY = 0.7  # the share of the running mean of the predictions that an update keeps
_RAMP = 100  # updates until the pull is whole, as the first predictions are not worth following
_MASKED_PASSES = 4


@dataclass(frozen=True)
class _Joined:
    """Attributes beside labels. A first layer only multiplies them, so they stay apart."""

    attributes: Features
    labels: Tensor

    def __matmul__(self, weight: Tensor) -> Tensor:
        own, of_labels = weight.split([self.attributes.shape[1], self.labels.shape[1]])
        mapped: Tensor = self.attributes @ own
        return mapped.addmm_(self.labels, of_labels)


class LabelledAttributes(Attributes):
    """The attributes, and the labels of those training nodes that are shown."""

    def __init__(
        self, attributes: Attributes, train: Array, targets: Array, nodes: int, device: str
    ) -> None:
        super().__init__(attributes.width, attributes.dropout_rate)
        self.known, self._nodes, self._device = train, nodes, device
        self._targets = np.column_stack([targets, np.ones(len(train))]).astype(np.float32)
        self.show(np.ones(len(train), bool))

    def show(self, is_shown: Array) -> None:
        labels = np.zeros((self._nodes, self._targets.shape[1]), np.float32)
        # Scaled as dropout is, so that a neighbourhood's labels weigh the same when all are shown.
        labels[self.known[is_shown]] = self._targets[is_shown] * (
            len(is_shown) / max(is_shown.sum(), 1)
        )
        self._labels = torch.as_tensor(labels, device=self._device)

    def forward(self, batch: Batch) -> _Joined:  # type: ignore[override]
        labels = self._labels if batch.nodes is None else take_rows(self._labels, batch.nodes)
        return _Joined(super().forward(batch), labels)


@torch.no_grad()
def masked_scores(network: Network, head: NodeHead, batching: FullGraph) -> Array:
    """Return every node's scores. A training node is scored while its own label is hidden."""
    prior = network.prior
    assert isinstance(prior, LabelledAttributes)
    turns = np.random.default_rng(0).permutation(len(prior.known)) % _MASKED_PASSES
    prior.show(turns >= 0)
    scores = head.scores(network(batching.batch()))
    for turn in unique(turns):
        prior.show(turns != turn)
        hidden = prior.known[turns == turn]
        scores[hidden] = head.scores(network(batching.batch(hidden)))
    return scores


class SemiSupervisedLoss(NodeLoss):
    """The loss on the training labels that are not shown, and a pull on every node's prediction.

    That pull is towards the sharpened running mean of the node's own noisy predictions.
    """

    label_rate = consistency = 0.0
    sharpening = 1.0
    _running: Tensor | None = None
    _updates = 0

    def forward(self) -> Tensor:
        draw = self.batching.draw(self.train_nodes, self.rng)
        chosen = np.arange(len(draw.chosen))
        if isinstance(prior := self.network.prior, LabelledAttributes):
            turns = self.rng.permutation(len(self.train_nodes))
            prior.show(is_shown := turns < int(self.label_rate * len(turns)))
            chosen = np.flatnonzero(~is_shown[draw.chosen])
        batch = self.batching.batch() if self.consistency else draw.batch
        outputs = self.head(self.network(batch))
        rows = self.train_nodes[draw.chosen[chosen]] if self.consistency else chosen
        loss = self.loss_of(take_rows(outputs, rows), draw.chosen[chosen])
        return loss + self.consistency * self._inconsistency(outputs) if self.consistency else loss

    def _inconsistency(self, outputs: Tensor) -> Tensor:
        scores = self.head.activate(outputs)
        with torch.no_grad():
            earlier = scores if self._running is None else self._running
            self._running = torch.lerp(scores, earlier, _MEMORY)
            target = self.head.sharpened(self._running, self.sharpening)
        self._updates += 1
        return (scores - target).square().sum(dim=1).mean() * min(self._updates / _RAMP, 1)

    def validate(self) -> float:
        if isinstance(prior := self.network.prior, LabelledAttributes):
            prior.show(np.ones(len(self.train_nodes), bool))
        return super().validate()
