"""What every task answers for, so that no other code has to ask which kind it is.

A task comes in three parts. The `Task` holds the cases and all their labels, and it alone scores
on test. Its `Supervision` is the part that training may see. Its `Target` says what is predicted,
and is saved with a model.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, ClassVar, Literal, Protocol, Self, TypeAlias

import numpy as np
import polars as pl

from seesaw.arrays import Array, Matrix, Sparse
from seesaw.data.graph import Graph
from seesaw.data.reading import Reading
from seesaw.errors import unknown
from seesaw.features.data import Data
from seesaw.features.links.known import Links
from seesaw.nn.settings import Architecture
from seesaw.notes import Note
from seesaw.runtime import Runtime
from seesaw.store.bundles import Bundle
from seesaw.tasks.calibration import Calibration
from seesaw.tasks.findings import Contest, Criterion, Diagnosis
from seesaw.tasks.metrics import METRICS
from seesaw.tasks.splits import Splitting

if TYPE_CHECKING:
    from torch import Tensor, nn

    from seesaw.nn.batching import FullGraph
    from seesaw.nn.network import Network
    from seesaw.nn.objectives.supervised import SupervisedLoss

Part: TypeAlias = Literal["val", "test"]
Cases: TypeAlias = Any  # rows of nodes, or pairs of them
Predictor: TypeAlias = Callable[[Cases], Array]


@dataclass(frozen=True)
class Question:
    """What the user said of the task. Whatever is None is inferred."""

    label: str | None = None
    kind: str | None = None
    metric: str | None = None
    splitting: Splitting = field(default_factory=Splitting)
    predicts: str = "labels"  # or "links", or "edge labels"
    of_examples: bool = False  # the nodes stand for the examples of a database
    relation: str | None = None  # the one type of link to predict
    negatives: Any = None  # the user's own pairs to tell links from
    flattens: bool = False  # links are asked as in the papers, without direction, types or time

    @property
    def noun(self) -> str:
        """What carries a label."""
        return (
            "example" if self.of_examples else "edge" if self.predicts == "edge labels" else "node"
        )


@dataclass(frozen=True)
class Wanted:
    """What a saved model of links is asked for. With nothing, it gives its usual table."""

    pairs: Any = None
    top: int | None = None
    side: str | None = None
    relation: str | None = None


@dataclass(frozen=True)
class Supervision(ABC):
    """All that training learns of a task. There is nothing of the test cases in it."""

    decoder: ClassVar[Architecture]  # what lies between frozen vectors and the head
    is_batched_by_node: ClassVar[bool]  # whether its loss can be trained on sampled batches

    train: Array
    # What validation chose in an earlier training, so that it is not asked again.
    choices: dict[str, Any] | None = field(default=None, kw_only=True)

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
        """How many nodes validate, or infinity where the cases are not nodes."""
        return np.inf

    def case_weights(self, balance: float, part: str = "train") -> Array | None:
        """Return weights that favour the cases of rare classes, or None if all weigh the same."""
        return None

    @abstractmethod
    def validation_score(self, scores: Array) -> float:
        """Return how good these scores of the validation cases are. More is better."""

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
        """Return scores of the validation cases that are quick to get from these vectors."""

    @abstractmethod
    def errors(self, scores: Array) -> Array:
        """Return how wrong each validation case is, on a scale that shows small changes too."""

    @abstractmethod
    def sampled(self, most: int) -> tuple[Array, Self]:
        """Return up to `most` nodes that suffice for a probe, and the cases by their rows."""

    @abstractmethod
    def predictor(self, vectors: Array | None, network: Bundle) -> Predictor:
        """Return the function that scores cases from a trained network's vectors and outputs."""


class Server(Protocol):
    """A saved model together with the graph that it is asked about."""

    ids: list[str]
    graph: Graph | None  # None for the graph of training
    origin: Array | None  # each node's row in training, or -1
    given_order: Array  # the rows of `ids`, in the order in which the user gave them
    arrays: Mapping[str, Matrix]  # from `Task.saved_arrays`
    reading: Reading  # how the graph of training was read
    runtime: Runtime

    @property
    def data(self) -> Data: ...

    @property
    def supervision(self) -> Supervision | None: ...

    @property
    def scores_lists(self) -> bool: ...

    def predictor(self, supervision: Supervision | None = None) -> Predictor: ...

    def predicting_vectors(self) -> Array | None: ...


@dataclass(frozen=True)
class Target(ABC):
    """What a model predicts, and how its scores become the table that the user gets."""

    kind: ClassVar[str]
    metrics: ClassVar[tuple[str, ...]]
    calibration: ClassVar[type[Calibration]]

    label: str | None = None
    classes: list[str] = field(default_factory=list)
    centre: float = 0.0  # a predicted number is centre + unit * score
    unit: float = 1.0
    cases: Literal["nodes", "edges", "examples"] = "nodes"  # what carries the labels
    kinds: list[str] = field(default_factory=list)  # of the nodes that do, if not all kinds do

    @property
    def is_timed(self) -> bool:
        """Whether the target itself says that each case has a moment."""
        return self.cases == "examples"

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

    @abstractmethod
    def supervision(self, server: Server, old_ids: list[str]) -> Supervision:
        """Return what a saved model knows of its training, by the rows of the server's graph."""

    def with_history(self, data: Data, graph: Graph, runtime: Runtime) -> Data:
        """Return the data with the graph's labels, if earlier ones are inputs to later cases."""
        return data

    @abstractmethod
    def predictions(self, server: Server, wanted: Wanted) -> pl.DataFrame:
        """Return the table that `Model.predict` gives."""


@dataclass(frozen=True)
class InductiveSplit:
    """A graph less its held-out nodes, to train on before the whole graph is scored."""

    origin: Array  # each node's row in the smaller graph, or -1
    in_training: Supervision  # by the rows of the smaller graph
    in_serving: Supervision  # by the rows of the whole graph
    note: Note


@dataclass(frozen=True)
class Task(ABC):
    predicts: ClassVar[str]  # methods say in their traits whether they predict this
    targets: ClassVar[tuple[type[Target], ...]]
    study_metrics: ClassVar[tuple[str, ...]]  # the first is the mean of `correct`
    criteria: ClassVar[tuple[Criterion, ...]] = ()
    # Whether models are trained with the nodes in the order of their ids, and not of the file.
    trains_in_id_order: ClassVar[bool] = False
    # Whether one seed of each of a few methods is summed, by a `contest`. Otherwise calibrated
    # predictions are averaged.
    stacks_scores: ClassVar[bool] = False
    # Whether the mean of several seeds' scores of `cases` is what the mean of those models scores.
    averages_seeds: ClassVar[bool] = True
    has_list_labels: ClassVar[bool] = False  # then a node's several rows are its several labels
    most_resampled: ClassVar[float] = 4000  # cases in one draw of a bootstrap

    target: Target
    supervision: Supervision
    metric: str
    adjacency: Sparse  # the only edges that a method may read
    leave_out: list[str]  # columns that must not be attributes
    notes: tuple[Note, ...]
    # If cases have moments: the one just after the last training case's.
    until: float | None = field(default=None, kw_only=True)

    @classmethod
    @abstractmethod
    def build(cls, graph: Graph, question: Question, seed: int) -> Self:
        """Read the cases and their labels from the graph, and split them."""

    @property
    @abstractmethod
    def cases(self) -> Cases:
        """All that a model is asked to score."""

    @abstractmethod
    def held_out(self, part: str) -> tuple[Array, Array]:
        """Return a part's truth, and which of the scores of `cases` belong to it."""

    @abstractmethod
    def with_all_labels(self) -> Supervision:
        """Return every known label, to refit once every choice is made and the test is scored."""

    @abstractmethod
    def without_held_out(self, seed: int) -> InductiveSplit:
        """Take the validation and test cases out of the graph."""

    @abstractmethod
    def leak_warnings(self, graph: Graph) -> list[Note]:
        """Return a warning for each column that may give the answer away."""

    @abstractmethod
    def saved_arrays(
        self, graph: Graph, scores: Array, supervision: Supervision, attributes: Matrix | None
    ) -> dict[str, Matrix | None]:
        """Return what `Target.predictions` and `Target.supervision` will need."""

    @abstractmethod
    def stand_in_vectors(self, scores: Array, data: Data) -> Array:
        """Return a vector for each node, for a model none of whose methods makes any."""

    @abstractmethod
    def diagnose(self, graph: Graph, scores: Array) -> Diagnosis:
        """Describe the delivered scores. Every choice is made by now, so all labels may be used."""

    @abstractmethod
    def correct(self, scores: Array) -> Array:
        """Return whether each test case is got right, as the papers' studies count it."""

    @abstractmethod
    def per_case(self, per_node: Array) -> Array:
        """Return a quantity of nodes for each of the cases that `correct` counts."""

    @abstractmethod
    def study_classes(self, graph: Graph) -> Array:
        """Return each node's class or -1, by which a study measures homophily."""

    def scored(
        self,
        predictor_of: Callable[[Supervision], Predictor],
        supervision: Supervision,
        runtime: Runtime,
        only: Part | None = None,
    ) -> Array:
        """Return a model's scores of `cases`. Those outside `only` that part need not be right."""
        return predictor_of(supervision)(self.cases)

    def contest(
        self, scores: list[Array], predictors: Callable[[], list[Predictor]], runtime: Runtime
    ) -> Contest:
        """Return what a sum of these models is judged on, given their `scores` of `cases`."""
        raise NotImplementedError

    def by_chance(self, part: str) -> Array | None:
        """Return the scores that a guess expects, if shuffling the truth does not give them."""
        return None

    def serving_seconds(self, scoring: float, *, scores_lists: bool) -> float:
        """Estimate the time of a model's delivered predictions, from that of scoring `cases`."""
        return 0.0

    @property
    def most_members(self) -> int:
        """How many methods may be summed, if the task `stacks_scores`."""
        return 1

    @property
    def always_refits(self) -> bool:
        """Whether the delivered model learns from the test cases, once they are scored."""
        return False

    def adjacency_for(self, graph: Graph, supervision: Supervision) -> Sparse:
        """Return the edges that a model may read when it is trained again on this supervision."""
        return graph.adjacency

    def delivered_target(self, *, has_learned_all: bool) -> Target:
        return self.target

    @property
    def node_classes(self) -> Array | None:
        """Each node's class or -1, if that is what is predicted."""
        return None

    def held_out_nodes(self, part: Part) -> Array | None:
        """Return the nodes of a part, if the cases are nodes."""
        return None

    def split_table(self, graph: Graph) -> pl.DataFrame | None:
        """Return each node's `id`, `label` and `split`, if the cases are nodes."""
        return None

    @property
    def is_of_plain_nodes(self) -> bool:
        """Whether the cases are nodes with no moments, so that each may read all the others."""
        return self.held_out_nodes("val") is not None and self.until is None

    @property
    def is_in_order(self) -> bool:
        """Whether training, validation and test follow one another, if cases have moments."""
        return True

    @property
    def reads_view(self) -> bool:
        """Whether methods may read the dataset, and not only `adjacency`."""
        return False

    def with_validation_labels(self) -> Supervision | None:
        """Return the training and validation labels, if a model may end by learning both."""
        return None

    def foldings(self) -> list[list[Supervision]]:
        """Return ways to part the training and validation cases into folds, the cheapest first.

        Each fold validates on its own cases, and trains on all the others.
        """
        return []

    @property
    def is_test_drawn(self) -> bool:
        """Whether there are test labels that Seesaw set aside, and not the user."""
        return False

    def without_early_test_labels(self, data: Data) -> Data:
        """Return the data less the test labels that could reach a weight or a choice as history."""
        return data

    def constant_guesses(self) -> list[Array]:
        """Return the scores that are worth giving to every case alike, from the training labels."""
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
