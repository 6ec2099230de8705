"""A user's own vectors, torch module or `Method`. Their code is never saved or cached."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from seesaw.arrays import Array
from seesaw.errors import SeesawError
from seesaw.features.data import Data
from seesaw.features.encoders import Centred
from seesaw.method.base import Method, Runner, Step, moved
from seesaw.method.fitted import Inputs
from seesaw.method.network import Network
from seesaw.method.supervised import GCN
from seesaw.method.traits import Traits
from seesaw.runtime import Runtime
from seesaw.settings import Settings
from seesaw.store.bundles import Bundle
from seesaw.tasks.supervision import Predictor, Supervision

if TYPE_CHECKING:
    from seesaw.nn.own import OwnNetwork


def code_is_missing(name: str) -> SeesawError:
    return SeesawError(
        f"{name!r} is your own, and code is not saved. In Python, give it again: "
        f"seesaw.load(folder, own={{{name!r}: ...}})."
    )


@dataclass(frozen=True)
class OwnVectors(Method):
    """The vectors are stored as the step's weights."""

    recomputed = ("vectors",)

    own_name: str
    vectors: Any = field(default=None, compare=False)

    @property
    def traits(self) -> Traits:
        return Traits(reads_edges=False, is_own=True)

    def fit_step(
        self, data: Data, supervision: Supervision | None, seed: int, runner: Runner
    ) -> Bundle:
        arrays = {"vectors": self.vectors, "given": self.vectors}
        return Bundle(arrays | Centred.fit(self.vectors).arrays(), {"parameters": 0})

    def apply(self, weights: Bundle, inputs: Inputs, runtime: Runtime) -> dict[str, Array]:
        return {"vectors": moved(weights.arrays["given"], inputs)}


@dataclass(frozen=True)
class Module:
    name: str
    make: Any = field(default=None, compare=False)  # from the number of attributes to a module


@dataclass(frozen=True)
class OwnModule(Network):
    """A torch module in place of the architecture's layers."""

    may_narrow = False

    own: Module

    @classmethod
    def of(cls, name: str, make: Any) -> Self:
        return cls(GCN.architecture, GCN.objective, GCN.schedule, Module(name, make))

    @property
    def traits(self) -> Traits:
        return replace(super().traits, is_own=True, is_worth_smoothing=False)

    def with_code(self, own: Mapping[str, Any]) -> Self:
        return replace(self, own=replace(self.own, make=own.get(self.own.name)))

    def fit_step(
        self, data: Data, supervision: Supervision | None, seed: int, runner: Runner
    ) -> Bundle:
        step = Step(self, self.narrowed(data), supervision, seed, is_cached=False, is_local=True)
        return runner.run(step)

    def module(self, data: Data, device: str) -> "OwnNetwork":
        from seesaw.nn.own import OwnNetwork

        if self.own.make is None:
            raise code_is_missing(self.own.name)
        name, make = self.own.name, self.own.make
        return OwnNetwork(name, make, self.architecture, data.adjacency, data.attributes, device)


@dataclass(frozen=True)
class OwnMethod(Method):
    """A user's subclass of `Method`, with what a saved model must remember of it."""

    own_name: str
    own_traits: Traits
    settings: tuple[tuple[str, Any], ...]
    code: Method | None = field(default=None, compare=False)

    @classmethod
    def of(cls, name: str, code: Method) -> Self:
        values = ((setting, getattr(code, setting, None)) for setting in code.setting_names)
        plain = tuple(pair for pair in values if isinstance(pair[1], str | int | float))
        traits = replace(code.traits, is_own=True)
        return cls(name, traits, plain, code, search_space=code.search_space)

    @property
    def _code(self) -> Method:
        if self.code is None:
            raise code_is_missing(self.own_name)
        return self.code

    @property
    def traits(self) -> Traits:
        return self.own_traits

    @property
    def setting_names(self) -> list[str]:
        return [name for name, _ in self.settings]

    def with_settings(self, settings: Settings) -> Self:
        return self.of(self.own_name, self._code.with_settings(settings))

    def with_code(self, own: Mapping[str, Any]) -> Self:
        if not isinstance(code := own.get(self.own_name), Method):
            return self
        return replace(self, code=code.with_settings(dict(self.settings)))

    def least_parameters(self, data: Data) -> int:
        return self._code.least_parameters(data)

    def estimate_memory(self, data: Data, outputs: int) -> int:
        return self._code.estimate_memory(data, outputs)

    def train(self, data: Data, supervision: Any, seed: int, runtime: Runtime) -> Bundle:
        found = self._code.train(data, supervision, seed, runtime)
        step = found if isinstance(found, Bundle) else Bundle(dict(found))
        arrays = self._checked(step.arrays, data, supervision)
        weights = (array.size for name, array in arrays.items() if name != "scores")
        return Bundle(arrays, {"parameters": sum(weights)} | step.info)

    def apply(self, weights: Bundle, inputs: Inputs, runtime: Runtime) -> dict[str, Array]:
        with runtime.limit_threads():
            found = self._code.apply(weights, inputs, runtime)
        return self._checked(found, inputs.data, inputs.supervision)

    def predictor(self, data: Data, step: Bundle, supervision: Supervision) -> Predictor:
        return self._code.predictor(data, step, supervision)

    def _checked(
        self, found: Mapping[str, Array], data: Data, supervision: Supervision | None
    ) -> dict[str, Array]:
        arrays = {name: np.asarray(array) for name, array in found.items()}
        widths: dict[str, int | None] = {"vectors": None} if self.traits.has_vectors else {}
        if self.traits.needs_labels and supervision and supervision.outputs:
            widths["scores"] = supervision.outputs
        for name, width in widths.items():
            shape = arrays[name].shape if name in arrays else ()
            if len(shape) != 2 or shape != (data.nodes, width or shape[1]):
                raise SeesawError(
                    f"{self.own_name!r} must return {name!r} with a row for each of the "
                    f"{data.nodes:,} nodes" + (f", and {width} columns." if width else ".")
                )
            arrays[name] = arrays[name].astype(np.float32)
        return arrays
