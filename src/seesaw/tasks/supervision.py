"""The part of a task that training may see."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, ClassVar, Self, TypeAlias

import numpy as np

from seesaw.arrays import Array
from seesaw.features.links.known import Links
from seesaw.nn.settings import Architecture
from seesaw.store.bundles import Bundle

if TYPE_CHECKING:
    from torch import Tensor, nn

    from seesaw.nn.batching import FullGraph
    from seesaw.nn.network import Network
    from seesaw.nn.objectives.supervised import SupervisedLoss

Selection: TypeAlias = Any  # rows of nodes, or pairs of them
Predictor: TypeAlias = Callable[[Selection], Array]


@dataclass(frozen=True)
class Supervision(ABC):
    """All that training learns of a task. There is nothing of the test examples in it."""

    decoder: ClassVar[Architecture]  # what lies between frozen vectors and the head
    is_batched_by_node: ClassVar[bool]  # whether its loss can be trained on sampled batches

    train: Array
    # What validation chose in an earlier training, so that it is not asked again.
    choices: dict[str, Any] | None = field(default=None, kw_only=True)
    # That training's weights, for a method that `continues`, if it knew nothing that this doesn't.
    start: dict[str, Array] | None = field(default=None, kw_only=True)

    @property
    def outputs(self) -> int:
        """How many scores a model holds for each node."""
        return 0

    @property
    def known_links(self) -> Links | None:
        """The links that a method may read, if links are what is predicted."""
        return None

    @property
    def validation_nodes(self) -> float:
        """How many nodes validate, or infinity where the examples are not nodes."""
        return np.inf

    def held_out_of(self, examples: int) -> Array | None:
        """Return which of so many examples a trial scores, if not all: in time, the later ones."""
        return None

    def example_weights(self, balance: float, part: str = "train") -> Array | None:
        """Return weights that favour rare classes, or None if all weigh the same."""
        return None

    @abstractmethod
    def validation_score(self, scores: Array) -> float:
        """Return how good these scores of the validation examples are. More is better."""

    @abstractmethod
    def loss(
        self, network: "Network", batching: "FullGraph", rng: np.random.Generator
    ) -> "SupervisedLoss":
        """Return the network with a new head, under this task's loss."""

    @abstractmethod
    def head(self, width: int) -> "nn.Module":
        """Return an untrained head for vectors of this width."""

    def probe(self, vectors: "Tensor") -> float:
        """Return a quick validation score of self-supervised vectors, to choose when to stop."""
        return self.validation_score(self.probe_scores(vectors))

    @abstractmethod
    def probe_scores(self, vectors: "Tensor") -> Array:
        """Return scores of the validation examples that are quick to get from these vectors."""

    @abstractmethod
    def errors(self, scores: Array) -> Array:
        """Return how wrong each validation example is, on a scale that shows small changes too."""

    @abstractmethod
    def sampled(self, most: int) -> tuple[Array, Self]:
        """Return up to `most` nodes that suffice for a probe, and the examples by their rows."""

    @abstractmethod
    def predictor(self, vectors: Array | None, network: Bundle) -> Predictor:
        """Return the function that scores examples from a trained network's vectors and outputs."""
