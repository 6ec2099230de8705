"""Objectives that make two corrupted views of the graph agree."""

import copy
import math

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from seesaw.nn.batching import EXAMPLES_PER_UPDATE, Batch, FullGraph
from seesaw.nn.network import Network
from seesaw.nn.objectives.base import Loss
from seesaw.nn.settings import Barlow, Bootstrap, Grace, TwoViews


def info_nce(first: Tensor, second: Tensor, temperature: float) -> Tensor:
    """Return GRACE's loss, which is low if each node's two views are more alike than any others."""
    both = functional.normalize(torch.cat([first, second]))
    logits = (both / temperature) @ both.T
    logits.diagonal().detach().fill_(-math.inf)
    other_view = torch.arange(len(both), device=both.device).roll(len(first))
    return functional.cross_entropy(logits, other_view)


def redundancy(first: Tensor, second: Tensor) -> Tensor:
    """Return Barlow Twins' loss: how far the views' cross-correlation is from the identity."""
    first, second = (functional.batch_norm(z, None, None, training=True) for z in (first, second))
    correlation = first.T @ second / len(first)
    diagonal = correlation.diagonal()
    off_diagonal = correlation.square().sum() - diagonal.square().sum()
    return (1 - diagonal).square().sum() + off_diagonal / len(diagonal)


def _two_views(loss: Loss, settings: TwoViews, most: int) -> list[Batch]:
    nodes = loss.rng.choice(loss.nodes, most, replace=False) if loss.nodes > most else None
    batch = loss.batching.batch(nodes)
    return [batch.corrupted(settings, loss.rng) for _ in range(2)]


class GraceLoss(Loss):
    def __init__(
        self, network: Network, batching: FullGraph, rng: np.random.Generator, settings: Grace
    ) -> None:
        super().__init__(network, batching, rng)
        self.settings = settings
        width = network.width
        self.projector = nn.Sequential(nn.Linear(width, width), nn.ELU(), nn.Linear(width, width))

    def forward(self) -> Tensor:
        views = _two_views(self, self.settings, self.settings.contrasted)
        first, second = (self.projector(self.network(view)) for view in views)
        return info_nce(first, second, self.settings.temperature)


class BarlowLoss(Loss):
    def __init__(
        self, network: Network, batching: FullGraph, rng: np.random.Generator, settings: Barlow
    ) -> None:
        super().__init__(network, batching, rng)
        self.settings = settings

    def forward(self) -> Tensor:
        return redundancy(*map(self.network, _two_views(self, self.settings, EXAMPLES_PER_UPDATE)))


class BootstrapLoss(Loss):
    """BGRL's loss. From one view, the network predicts a target network's vectors of the other.

    The target network's weights are a moving average of the trained network's.
    """

    def __init__(
        self, network: Network, batching: FullGraph, rng: np.random.Generator, settings: Bootstrap
    ) -> None:
        super().__init__(network, batching, rng)
        self.settings = settings
        self.target = copy.deepcopy(network).requires_grad_(False)
        self.predictor = nn.Sequential(
            nn.Linear(network.width, settings.predictor),
            nn.PReLU(),
            nn.Linear(settings.predictor, network.width),
        )

    def forward(self) -> Tensor:
        first, second = _two_views(self, self.settings, EXAMPLES_PER_UPDATE)
        agreement = [
            functional.cosine_similarity(self.predictor(self.network(seen)), self.target(hidden))
            for seen, hidden in ((first, second), (second, first))
        ]
        return 2 - agreement[0].mean() - agreement[1].mean()

    @torch.no_grad()
    def after_update(self, done: float) -> None:
        pull = (1 - self.settings.momentum) * (1 + math.cos(math.pi * done)) / 2
        for slow, fast in zip(self.target.parameters(), self.network.parameters(), strict=True):
            slow.lerp_(fast, pull)
