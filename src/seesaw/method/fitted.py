"""What every trained model can do, whether it is one seed of a method or a blend of many."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, Protocol, Self

from seesaw.arrays import Array
from seesaw.features.data import Data
from seesaw.runtime import Runtime
from seesaw.store.bundles import Bundle
from seesaw.tasks.calibration import Calibration
from seesaw.tasks.label_target import LabelSupervision
from seesaw.tasks.supervision import Predictor, Supervision


@dataclass(frozen=True)
class Inputs:
    """A graph to apply a trained model to."""

    data: Data
    supervision: Supervision | None  # the training labels, by this graph's rows
    origin: Array | None = None  # each node's row in training, or -1; None for that very graph
    explained: Array | None = None  # the only examples whose scores are read

    @property
    def labels(self) -> LabelSupervision:
        """The supervision, for a method that only predicts the labels of nodes."""
        assert isinstance(self.supervision, LabelSupervision)
        return self.supervision


class Archive(Protocol):
    """A model's folder, as the parts of the model see it while they are saved or loaded."""

    @property
    def calibration(self) -> type[Calibration]: ...

    def save_method(self, method: Any) -> Any: ...

    def load_method(self, stored: Any) -> Any: ...

    def load_decoder(self, stored: Any) -> Any: ...

    def save_steps(self, steps: dict[str, Bundle]) -> dict[str, str]: ...

    def load_steps(self, stored: dict[str, str]) -> dict[str, Bundle]: ...


class Fitted(ABC):
    """A trained model. Averaging, calibration and blending wrap these, and are one themselves."""

    @abstractmethod
    def predict(self, inputs: Inputs, runtime: Runtime) -> Predictor:
        """Return the function that scores this graph's examples."""

    @abstractmethod
    def embed(self, inputs: Inputs, runtime: Runtime) -> Array:
        """Return a vector for each node of this graph."""

    @abstractmethod
    def save(self, archive: Archive) -> dict[str, Any]:
        """Put the arrays in the archive, and return the JSON that describes the rest."""

    @classmethod
    @abstractmethod
    def load(cls, stored: dict[str, Any], archive: Archive) -> Self:
        """Return the model that `save` described."""
