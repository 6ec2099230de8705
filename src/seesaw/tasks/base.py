"""What every task answers for, so that no other code has to ask which kind it is.

A task comes in three parts. The `Task` holds the examples and all their labels, and it alone scores
on test. Its `Supervision` is the part that training may see. Its `Target` says what is predicted,
and is saved with a model.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, ClassVar, Literal, Self, TypeAlias

import numpy as np
import polars as pl

from seesaw.arrays import Array, Matrix, Sparse
from seesaw.data.examples.base import Examples
from seesaw.data.questions.lists import Answers
from seesaw.features.data import Data
from seesaw.notes import Note
from seesaw.runtime import Runtime
from seesaw.tasks.decisions import DecisionPolicy
from seesaw.tasks.findings import Criterion, Diagnosis
from seesaw.tasks.metrics import METRICS
from seesaw.tasks.splits import Splitting
from seesaw.tasks.supervision import Predictor, Selection, Supervision
from seesaw.tasks.target import Target

Part: TypeAlias = Literal["val", "test"]


@dataclass(frozen=True)
class Question:
    """What the user said of the task. Whatever is None is inferred."""

    label: str | None = None
    kind: str | None = None
    metric: str | None = None
    splitting: Splitting = field(default_factory=Splitting)
    predicts: str = "labels"  # or "links", or "edge labels"
    relation: str | None = None  # the one type of link to predict
    negatives: Any = None  # the user's own pairs to tell links from
    holdout: str | None = None  # "last" tests on each source's last link
    repeats: bool | None = None  # whether a list may hold what its source already has
    flattens: bool = False  # links are asked as in the papers, without direction, types or time
    policy: DecisionPolicy = field(default_factory=DecisionPolicy)
    keep: tuple[str, ...] = ()  # columns that are inputs, though they seem to be filled in later
    period: tuple[float, float] | None = None  # of a log's links: the test's start and its end
    answers: Answers | None = None  # of a database's lists: the last two windows are held out


@dataclass(frozen=True)
class InductiveSplit:
    """A graph less its held-out nodes, to train on before the whole graph is scored."""

    origin: Array  # each node's row in the smaller graph, or -1
    in_training: Supervision  # by the rows of the smaller graph
    in_serving: Supervision  # by the rows of the whole graph
    note: Note


@dataclass(frozen=True)
class Task(ABC):
    targets: ClassVar[tuple[type[Target], ...]]
    criteria: ClassVar[tuple[Criterion, ...]] = ()
    # Whether one seed of each of a few methods is summed, as in a `LinkTask`. Otherwise calibrated
    # predictions are averaged.
    stacks_scores: ClassVar[bool] = False
    has_list_labels: ClassVar[bool] = False  # then a node's several rows are its several labels
    most_resampled: ClassVar[float] = 4000  # examples in one draw of a bootstrap

    examples: Examples
    target: Target
    supervision: Supervision
    metric: str
    adjacency: Sparse  # the only edges that a method may read
    leave_out: list[str]  # columns that must not be attributes
    notes: tuple[Note, ...]
    # If examples have cutoffs: the one just after the last training example's.
    until: float | None = field(default=None, kw_only=True)
    keep: tuple[str, ...] = field(default=(), kw_only=True)  # as in `Question`

    @classmethod
    @abstractmethod
    def build(cls, examples: Any, question: Question, seed: int) -> Self:
        """Read the examples' labels, and split them."""

    @property
    @abstractmethod
    def selection(self) -> Selection:
        """All that a model is asked to score."""

    @abstractmethod
    def held_out(self, part: str) -> tuple[Array, Array]:
        """Return a part's truth, and which of the scores of the `selection` belong to it."""

    @abstractmethod
    def with_all_labels(self) -> Supervision:
        """Return every known label, to refit once every choice is made and the test is scored."""

    @abstractmethod
    def without_held_out(self, seed: int) -> InductiveSplit:
        """Take the validation and test examples out of the graph."""

    @abstractmethod
    def leaks(self) -> list[Note]:
        """Return a note on each `column` that may give the answer away, and is to be left out."""

    @abstractmethod
    def saved_arrays(
        self, scores: Array, supervision: Supervision, attributes: Matrix | None
    ) -> dict[str, Matrix | None]:
        """Return what `Target.predictions` and `Target.supervision` will need."""

    @abstractmethod
    def stand_in_vectors(self, scores: Array, data: Data) -> Array:
        """Return a vector for each node, for a model none of whose methods makes any."""

    @abstractmethod
    def diagnose(self, scores: Array) -> Diagnosis:
        """Describe the delivered scores. Every choice is made by now, so all labels may be used."""

    def typical_examples(self) -> Selection:
        """Return examples like those that the model will meet, as its predictor takes them."""
        return self.held_out(self.reported_part)[1]

    def scored(
        self,
        predictor_of: Callable[[Supervision], Predictor],
        supervision: Supervision,
        runtime: Runtime,
        only: Part | None = None,
    ) -> Array:
        """Return a model's scores of the `selection`. With `only`, just that part is right."""
        return predictor_of(supervision)(self.selection)

    def by_chance(self, part: str) -> Array | None:
        """Return the scores that a guess expects, if shuffling the truth does not give them."""
        return None

    @property
    def always_refits(self) -> bool:
        """Whether the delivered model learns from the test examples, once they are scored."""
        return False

    def adjacency_for(self, supervision: Supervision) -> Sparse:
        """Return the edges that a model may read when it is trained again on this supervision."""
        return self.examples.adjacency_until(None)

    @property
    def node_classes(self) -> Array | None:
        """Each node's class or -1, if that is what is predicted."""
        return None

    def held_out_nodes(self, part: Part) -> Array | None:
        """Return the nodes of a part, if the examples are nodes."""
        return None

    def split_table(self) -> pl.DataFrame | None:
        """Return each example with its `label` and `split`, if they are not links."""
        return None

    @property
    def is_of_plain_nodes(self) -> bool:
        """Whether the examples are nodes with no times, so that each may read all the others."""
        return self.held_out_nodes("val") is not None and self.until is None

    @property
    def is_in_order(self) -> bool:
        """Whether training, validation and test follow one another, if examples have cutoffs."""
        return True

    def with_validation_labels(self) -> Supervision | None:
        """Return the training and validation labels, if a model may end by learning both."""
        return None

    @property
    def is_test_drawn(self) -> bool:
        """Whether there are test labels that Seesaw set aside, and not the user."""
        return False

    def scored_times(self) -> tuple[Array, Array] | None:
        """Return the times of all examples that could be scored, and those of the test's."""
        return None

    def in_period(self, question: Question, start: float, end: float) -> "Task":
        """Return the task whose test is this period, and that learns what is known before it."""
        raise NotImplementedError

    def constant_guesses(self) -> list[Array]:
        """Return the scores that are worth giving to all alike, from the training labels."""
        return []

    def delivery_seconds(self, threads: int) -> float:
        """Estimate how much longer than usual this task takes to be judged and written."""
        return 0.0

    @property
    def reported_part(self) -> Part:
        """Where things are measured once every choice is made."""
        return "test" if len(self.held_out("test")[0]) else "val"

    def validation_score(self, scores: Array) -> float:
        """Return the number that orders the leaderboard. More is better."""
        total = METRICS[self.metric].sign * (self.score(scores, "val") or 0.0)
        return total + sum(self.score(scores, c.part, c.metric) or 0.0 for c in self.criteria)

    def score(self, scores: Array, part: str, metric: str | None = None) -> float | None:
        """Return the metric on a part, or None if there is nothing to score."""
        truth, rows = self.held_out(part)
        return self.measure(truth, scores[rows], metric)

    def measure(self, truth: Array, scores: Array, metric: str | None = None) -> float | None:
        if not len(truth):
            return None
        chosen = METRICS[metric or self.metric]
        value = chosen.measure(truth, scores) * (self.target.unit if chosen.is_error else 1)
        return None if np.isnan(value) else value


class StudiedTask(Task):
    """One that the papers' studies can ask."""

    study_metrics: ClassVar[tuple[str, ...]]  # the first is the mean of `correct`

    @abstractmethod
    def correct(self, scores: Array) -> Array:
        """Return whether each test example is got right, as the papers' studies count it."""

    @abstractmethod
    def per_example(self, per_node: Array) -> Array:
        """Return a quantity of nodes for each of the examples that `correct` counts."""

    @abstractmethod
    def study_classes(self) -> Array:
        """Return each node's class or -1, by which a study measures homophily."""
