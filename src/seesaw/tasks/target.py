"""What a model predicts, and what it asks of the graph that it serves."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, Protocol, Self

import numpy as np
import polars as pl

from seesaw.arrays import Array
from seesaw.data.examples.base import Examples, Level, SavedExamples
from seesaw.data.examples.catalogue import Subject, examples_of
from seesaw.data.graph import Graph
from seesaw.data.label_times import LabelDelay
from seesaw.data.table import Table
from seesaw.errors import SeesawError, unknown
from seesaw.features.data import Data
from seesaw.notes import Message, Note
from seesaw.runtime import Runtime
from seesaw.tasks.calibration import Calibration
from seesaw.tasks.decisions import DecisionPolicy
from seesaw.tasks.supervision import Predictor, Supervision


@dataclass(frozen=True)
class Wanted:
    """What a saved model of links is asked for. With nothing, it gives its usual table."""

    pairs: Any = None
    top: int | None = None
    side: str | None = None
    relation: str | None = None
    anchors: tuple[Array, Array] | None = None  # the only nodes that get lists, and their relations


class Server(Protocol):
    """A saved model together with the graph that it is asked about."""

    ids: list[str]
    saved: SavedExamples
    examples: Examples | None  # None for those of training
    graph: Graph | None  # theirs
    origin: Array | None  # each node's row in training, or -1
    given_order: Array  # the rows of `ids`, in the order in which the user gave them
    runtime: Runtime

    @property
    def data(self) -> Data: ...

    @property
    def supervision(self) -> Supervision | None: ...

    @property
    def scores_lists(self) -> bool: ...

    def predictor(self, supervision: Supervision | None = None) -> Predictor: ...

    def predicting_vectors(self) -> Array | None: ...

    def require_history(self, times: Array, cutoff: float) -> None:
        """Refuse a log with these times if it ends well before the cutoff."""


@dataclass(frozen=True)
class Target(ABC):
    """What a model predicts, and how its scores become the table that the user gets."""

    kind: ClassVar[str]
    metrics: ClassVar[tuple[str, ...]]
    calibration: ClassVar[type[Calibration]]
    has_labels: ClassVar[bool] = True  # otherwise the links themselves are what is predicted
    makes_lists: ClassVar[bool] = False

    label: str | None = None
    classes: list[str] = field(default_factory=list)
    centre: float = 0.0  # a predicted number is centre + unit * score
    unit: float = 1.0
    least: float | None = None  # the lowest score, where no label was below 0
    level: Level = "nodes"  # what carries the labels
    kinds: list[str] = field(default_factory=list)  # of the nodes that do, if not all kinds do
    delay: LabelDelay = field(default_factory=LabelDelay)
    # How scores become decisions. No training reads these, so they are in no step's key.
    positive: str | None = field(default=None, compare=False)  # the class to find, of two
    class_type: str = field(default="String", compare=False)  # as Polars names the labels' type
    separator: str = field(default="|", compare=False)  # between the classes of a set
    threshold: float | None = field(default=None, compare=False)  # of its chance
    coverage: float | None = field(default=None, compare=False)
    bounds: list[float] = field(default_factory=list, compare=False)  # on the error of each score

    @property
    def is_timed(self) -> bool:
        """Whether the target itself says that each example has a cutoff."""
        return self.level == "examples"

    def examples_in(self, subject: Subject) -> Examples:
        return examples_of(subject, "edge labels" if self.level == "edges" else "labels")

    def known_part(self, graph: Graph) -> Graph:
        """Return the graph less the edges that the model must not know."""
        return graph

    def checked_metric(self, name: str) -> str:
        if name not in self.metrics:
            raise unknown("metric", name, self.metrics, f" for a {self.kind} task")
        return name

    def encode(self, truth: Array) -> Array:
        """Return the scores that a perfect model would give."""
        return truth

    def shown(self, scores: Array) -> Array:
        """Return the chances or the numbers that the user gets, from the model's own scores."""
        return self.centre + self.unit * scores.astype(np.float64)

    def explained(self, scores: Array) -> int:
        """Return which of one example's scores stands for its prediction."""
        return int(scores.argmax())

    def check(self, policy: DecisionPolicy) -> None:
        """Refuse what cannot be wished of this target."""
        policy.refuse_threshold(self.kind)
        if policy.coverage:
            raise SeesawError(Message("`coverage` is for labels. Leave it out with `links=True`."))

    def decided(
        self, policy: DecisionPolicy, truth: Array, scores: Array
    ) -> tuple[Self, list[Note]]:
        """Return the target with a threshold and bounds from these held-out scores, if wished."""
        return self, []

    def outcomes(self, truth: Array, scores: Array) -> dict[str, Any]:
        """Return how that threshold and those bounds do on these examples."""
        return {}

    @abstractmethod
    def supervision(self, server: Server) -> Supervision:
        """Return what a saved model knows of its training, by the rows of the server's graph."""

    def known_labels(self, table: Table) -> Array | None:
        """Return the table's labels as perfect scores, with NaN for a blank, if it has any."""
        return None

    def with_history(self, data: Data, table: Table) -> Data:
        """Return the data with the table's labels, if earlier ones are inputs to later examples."""
        if not (data.view and data.view.is_timed) or (labels := self.known_labels(table)) is None:
            return data
        view = replace(data.view, labels=labels.astype(np.float32))
        if self.delay.is_late and table.times is not None:
            view = replace(view, label_times=self.delay.known_at(table.times, table.frame))
        return replace(data, view=view)

    @abstractmethod
    def predictions(self, server: Server, wanted: Wanted) -> pl.DataFrame:
        """Return the table that `Model.predict` gives."""
