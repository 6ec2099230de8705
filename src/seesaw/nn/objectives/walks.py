"""Objectives that give similar vectors to nodes that meet on random walks."""

import math

import numpy as np
from torch import Tensor
from torch.nn import functional

from seesaw.arrays import Array
from seesaw.kernels.walks import draw_walks, make_walker
from seesaw.nn.batching import FullGraph
from seesaw.nn.network import Network
from seesaw.nn.objectives.base import Loss
from seesaw.nn.operations import draw_seed, pair_dots
from seesaw.nn.settings import Margin, Walk


class WalkLoss(Loss):
    def __init__(
        self, network: Network, batching: FullGraph, rng: np.random.Generator, settings: Walk
    ) -> None:
        super().__init__(network, batching, rng)
        self.settings = settings
        self.walker = make_walker(batching.adjacency, settings.p, settings.q)
        self.starts = np.flatnonzero(np.diff(batching.adjacency.indptr))
        self.updates_per_epoch = math.ceil(len(self.starts) / settings.batch)
        self.waiting: list[Array] = []
        earlier, later = np.triu_indices(settings.length, 1)
        near = later - earlier <= settings.window
        self.positions = earlier[near], later[near]

    def positive_pairs(self) -> tuple[Array, Array]:
        """Walk from the next start nodes, and sample pairs that lie within a window on a walk."""
        settings, (earlier, later) = self.settings, self.positions
        if not self.waiting:
            self.waiting = np.array_split(self.rng.permutation(self.starts), self.updates_per_epoch)
        starts = np.repeat(self.waiting.pop(), settings.walks)
        paths = draw_walks(self.walker, starts, settings.length, draw_seed())
        available = len(paths) * len(earlier)
        chosen = np.arange(available)
        if available > settings.pairs:
            chosen = np.sort(self.rng.integers(available, size=settings.pairs))
        walk, pair = np.divmod(chosen, len(earlier))
        left, right = paths[walk, earlier[pair]], paths[walk, later[pair]]
        return left[right >= 0], right[right >= 0]

    def forward(self) -> Tensor:
        left, right = self.positive_pairs()
        negatives = self.settings.negatives
        noise = self.rng.integers(self.nodes, size=(len(left), negatives))
        others = np.column_stack([right, noise]).ravel()
        vectors = self.network(self.batching.batch())
        dots = pair_dots(vectors, np.repeat(left, 1 + negatives), others).view(-1, 1 + negatives)
        dots = dots * self.settings.scale**2
        total = functional.softplus(-dots[:, 0]).sum() + functional.softplus(dots[:, 1:]).sum()
        return total / max(len(left), 1)


class MarginLoss(Loss):
    """A hinge loss that wants a node closer to the nodes on its walk than to random nodes.

    It compares unit vectors, since otherwise the network could meet any margin by scaling up.
    """

    def __init__(
        self, network: Network, batching: FullGraph, rng: np.random.Generator, settings: Margin
    ) -> None:
        super().__init__(network, batching, rng)
        self.settings = settings
        self.walker = make_walker(batching.adjacency)

    def forward(self) -> Tensor:
        paths = draw_walks(
            self.walker, np.arange(self.nodes), self.settings.samples + 1, draw_seed()
        )
        anchors, step = np.nonzero(paths[:, 1:] >= 0)
        noise = self.rng.integers(self.nodes, size=len(anchors))
        others = np.column_stack([paths[anchors, step + 1], noise]).ravel()
        vectors = functional.normalize(self.network(self.batching.batch()))
        near, far = pair_dots(vectors, np.repeat(anchors, 2), others).view(-1, 2).T
        return functional.relu(self.settings.margin - near + far).mean()
