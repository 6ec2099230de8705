"""Heads: the last layers of a network, which turn vectors into predictions."""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from seesaw.arrays import Array
from seesaw.nn.operations import take_rows

_LINK_HIDDEN = 256
_PAIRS_AT_ONCE = 65536


class NodeHead(nn.Linear):
    """A linear map from a node's vector to its outputs. Subclasses say what the outputs mean."""

    @staticmethod
    def losses(outputs: Tensor, labels: Array, reduction: str = "mean") -> Tensor:
        """Return the mean loss, or with the reduction "none" the loss of each node."""
        raise NotImplementedError

    @classmethod
    def total_loss(cls, outputs: Tensor, labels: Array, weights: Array | None = None) -> Tensor:
        """Return the mean loss, or the weighted sum of the nodes' losses."""
        if weights is None:
            return cls.losses(outputs, labels)
        return cls.losses(outputs, labels, "none") @ torch.as_tensor(weights, device=outputs.device)

    @staticmethod
    def activate(outputs: Tensor) -> Tensor:
        return outputs

    @staticmethod
    def sharpened(scores: Tensor, power: float) -> Tensor:
        """Return the scores moved towards their likeliest class, if they are of one class each."""
        return scores

    @staticmethod
    def as_labels(scores: Array) -> Array:
        """Return scores as labels that `losses` takes."""
        return scores

    def start_from(self, labels: Array) -> None:
        """Set the first weights from the training labels, where that saves updates."""

    def scores(self, vectors: Tensor) -> Array:
        return self.activate(self.forward(vectors)).cpu().numpy()


class SoftmaxHead(NodeHead):
    @staticmethod
    def losses(outputs: Tensor, labels: Array, reduction: str = "mean") -> Tensor:
        truth = torch.as_tensor(labels, device=outputs.device)
        return functional.cross_entropy(outputs, truth, reduction=reduction)

    @staticmethod
    def activate(outputs: Tensor) -> Tensor:
        return outputs.softmax(dim=1)

    @staticmethod
    def sharpened(scores: Tensor, power: float) -> Tensor:
        sharp = functional.normalize(scores**power, p=1, dim=1)
        # Each class keeps its share, or the largest would grow until it had every node.
        return functional.normalize(sharp * scores.mean(0) / (sharp.mean(0) + 1e-12), p=1, dim=1)


class SigmoidHead(NodeHead):
    @staticmethod
    def losses(outputs: Tensor, labels: Array, reduction: str = "mean") -> Tensor:
        truth = torch.as_tensor(labels, device=outputs.device)
        each = functional.binary_cross_entropy_with_logits(outputs, truth, reduction="none").sum(1)
        return each.mean() if reduction == "mean" else each

    @staticmethod
    def activate(outputs: Tensor) -> Tensor:
        return outputs.sigmoid()

    def start_from(self, labels: Array) -> None:
        # Most labels are absent from most nodes, and no updates should go into learning that.
        self.bias.data = torch.as_tensor(labels.mean(axis=0)).logit(eps=1e-3)


class ValueHead(NodeHead):
    @staticmethod
    def losses(outputs: Tensor, labels: Array, reduction: str = "mean") -> Tensor:
        truth = torch.as_tensor(labels, device=outputs.device)
        return functional.mse_loss(outputs[:, 0], truth, reduction=reduction)

    @staticmethod
    def as_labels(scores: Array) -> Array:
        return scores[:, 0]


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
        chunks = np.array_split(pairs, len(pairs) // _PAIRS_AT_ONCE + 1)
        return np.concatenate([self.forward(vectors, c).detach().cpu().numpy() for c in chunks])
