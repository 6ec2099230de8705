"""The protocol of a featurizer, which turns each example into a row of numbers for a learner."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Any, ClassVar, NamedTuple, TypeAlias

from seesaw.arrays import Array, no_edges
from seesaw.features.data import Data
from seesaw.method.base import Method
from seesaw.method.fitted import Inputs
from seesaw.method.traits import Traits
from seesaw.runtime import Runtime
from seesaw.settings import names_of
from seesaw.tasks.label_target import LabelSupervision
from seesaw.tasks.supervision import Predictor, Supervision

FeaturePlan: TypeAlias = dict[
    str, Array
]  # what a featurizer has chosen, which is kept with the weights
Batches: TypeAlias = Iterable[tuple[Array, Array]]  # some examples' rows, and their matrix


class TrainingSet(NamedTuple):
    """What a learner is given."""

    plan: FeaturePlan
    matrix: Array
    supervision: LabelSupervision  # by the rows of that matrix
    # Yields some examples or all, if that saves making an index again.
    every: Callable[[Array | None], Batches] | None = None


@dataclass(frozen=True)
class Featurizer:
    """A frozen dataclass whose fields are its settings, like a method."""

    step_name: ClassVar[str]  # its pipelines' folder in the cache
    version: ClassVar[int] = 1
    streams: ClassVar[bool] = False  # as in `Method`

    # Whether each row ends in lists of events for a temporal GNN, as its plan's `shape` says.
    events: bool = field(default=False, kw_only=True)

    @property
    def traits(self) -> Traits:
        raise NotImplementedError

    @property
    def setting_names(self) -> list[str]:
        return [name for name in names_of(self) if name != "events"]

    def fit(
        self, data: Data, supervision: Any, learner: Method, seed: int, runtime: Runtime
    ) -> TrainingSet:
        """Make a plan from the training examples, and the matrix that is to be learned."""
        raise NotImplementedError

    def transform(self, plan: FeaturePlan, inputs: Inputs, runtime: Runtime) -> Batches:
        """Yield the examples that can be scored."""
        raise NotImplementedError

    def restored(self, scores: Array, plan: FeaturePlan, inputs: Inputs, rows: Array) -> Array:
        """Return the learner's scores as the task's, if `fit` has changed what is learned."""
        return scores

    def predictor(
        self, plan: FeaturePlan, data: Data, supervision: Any, score: Callable[[Array, Any], Array]
    ) -> Predictor | None:
        """If examples are only made when asked for, return what has `score` score their matrix."""
        return None

    def node_rows(self, plan: FeaturePlan, inputs: Inputs) -> Batches:
        """Yield a row for each node as of the end of the data, if the traits promise vectors."""
        raise NotImplementedError

    def scaling(self, matrix: Array, plan: FeaturePlan) -> tuple[Array, Array]:
        """Return what is taken from each column, and what it is then divided by."""
        return matrix.mean(axis=0, dtype=float), matrix.std(axis=0, dtype=float).clip(1e-3)

    def narrowed(self, data: Data) -> Data:
        """Return only what it reads."""
        return Data(no_edges(data.nodes), data.attributes, view=data.view)

    def estimate_memory(self, data: Data, outputs: int) -> int:
        raise NotImplementedError

    def scaled(self, supervision: Supervision) -> dict[str, object]:
        """Return the settings under which it runs on a large graph."""
        return {}

    def promoted(self, supervision: Supervision) -> dict[str, object]:
        """Return the settings under which it learns from more labels, if it takes a sample."""
        return {}
