"""Models made of other models: the mean over a method's seeds, and a weighted blend of methods."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from seesaw.arrays import Array
from seesaw.method.base import Method, Trained
from seesaw.method.fitted import Archive, Fitted, Inputs
from seesaw.runtime import Runtime
from seesaw.tasks.base import Predictor
from seesaw.tasks.calibration import Calibration


@dataclass(frozen=True)
class Member(Fitted):
    """One method, averaged over its seeds and calibrated. Its vectors are the first seed's."""

    name: str
    seeds: list[Trained]
    calibration: Calibration
    weight: float  # 0 if it is kept only for its vectors, or to serve other graphs

    @property
    def method(self) -> Method:
        return self.seeds[0].method

    def with_code(self, own: Mapping[str, Any]) -> Self:
        method = self.method.with_code(own)
        return replace(self, seeds=[replace(seed, method=method) for seed in self.seeds])

    def predict(self, inputs: Inputs, runtime: Runtime) -> Predictor:
        predictors = [seed.predict(inputs, runtime) for seed in self.seeds]
        if not predictors[1:]:
            return lambda cases: self.calibration.apply(predictors[0](cases))
        return lambda cases: self.calibration.apply(np.mean([p(cases) for p in predictors], axis=0))

    def embed(self, inputs: Inputs, runtime: Runtime) -> Array:
        return self.seeds[0].embed(inputs, runtime)

    def save(self, archive: Archive) -> dict[str, Any]:
        seeds = [seed.save(archive) for seed in self.seeds]
        return {
            "method": self.name,
            "weight": self.weight,
            "calibration": vars(self.calibration),
            **{key: value for key, value in seeds[0].items() if key != "steps"},
            "seeds": [seed["steps"] for seed in seeds],
        }

    @classmethod
    def load(cls, stored: dict[str, Any], archive: Archive) -> Self:
        seeds = [Trained.load(stored | {"steps": steps}, archive) for steps in stored["seeds"]]
        calibration = archive.calibration(**stored["calibration"])
        return cls(stored["method"], seeds, calibration, stored["weight"])


@dataclass(frozen=True)
class Blend(Fitted):
    """A weighted mean of its members, calibrated again. It may have just one."""

    members: list[Member]
    calibration: Calibration
    embedder: int | None  # the member that gives the vectors

    @property
    def predicting(self) -> list[Member]:
        return [member for member in self.members if member.weight] or self.members[:1]

    def combine(self, calibrated: Iterable[Array]) -> Array:
        """Blend the calibrated scores of the `predicting` members."""
        first, *others = scores = list(calibrated)
        if not others:
            return first
        weights = [member.weight for member in self.predicting]
        return self.calibration.apply(self.calibration.mean(scores, weights))

    def predict(self, inputs: Inputs, runtime: Runtime) -> Predictor:
        predictors = [member.predict(inputs, runtime) for member in self.predicting]
        return lambda cases: self.combine(predictor(cases) for predictor in predictors)

    def embed(self, inputs: Inputs, runtime: Runtime) -> Array:
        assert self.embedder is not None
        return self.members[self.embedder].embed(inputs, runtime)

    def save(self, archive: Archive) -> dict[str, Any]:
        return {
            "members": [member.save(archive) for member in self.members],
            "calibration": vars(self.calibration),
            "embedder": self.embedder,
        }

    @classmethod
    def load(cls, stored: dict[str, Any], archive: Archive) -> Self:
        members = [Member.load(member, archive) for member in stored["members"]]
        return cls(members, archive.calibration(**stored["calibration"]), stored["embedder"])
