"""The base class of objectives, which is all that the training loop knows of them."""

import numpy as np
from torch import Tensor, nn

from seesaw.nn.adam import ParameterGroup
from seesaw.nn.batching import FullGraph
from seesaw.nn.network import Network


class Trainable(nn.Module):
    """Anything with an objective. Its parameters are everything that is trained."""

    updates_per_epoch = 1
    extra_decay = 0.0

    def __init__(self, rng: np.random.Generator) -> None:
        super().__init__()
        self.rng = rng

    def forward(self) -> Tensor:
        """Draw the next batch and return its loss."""
        raise NotImplementedError

    def parameter_groups(self, lr: float, decay: float) -> list[ParameterGroup]:
        return [ParameterGroup([p for p in self.parameters() if p.requires_grad], lr, decay)]

    def after_update(self, done: float) -> None:
        """React to an update, given the share of the schedule that is done."""


class Loss(Trainable):
    """A network with an objective."""

    def __init__(self, network: Network, batching: FullGraph, rng: np.random.Generator) -> None:
        super().__init__(rng)
        self.network = network
        self.batching = batching
        self.nodes: int = batching.adjacency.shape[0]
