"""Models made of other models: the mean over a method's seeds, and a weighted blend of methods."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from seesaw import mapped
from seesaw.arrays import Array
from seesaw.method.base import Method, Trained
from seesaw.method.fitted import Archive, Fitted, Inputs
from seesaw.model.entity_stack import EntityStack
from seesaw.model.graph_stack import GraphStack
from seesaw.runtime import Runtime
from seesaw.tasks.calibration import Calibration
from seesaw.tasks.label_target import EVERY_EXAMPLE
from seesaw.tasks.supervision import Predictor


@dataclass(frozen=True)
class Member(Fitted):
    """One method, averaged over its seeds or folds and calibrated. The first gives the vectors."""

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
        return lambda examples: self.calibrated(*(each(examples) for each in predictors))

    def calibrated(self, *seeds: Array) -> Array:
        """Return the calibrated mean of these seeds' scores."""

        def calibrate(*own: Array) -> Array:
            return self.calibration.apply(np.mean(own, axis=0) if own[1:] else own[0])

        return mapped.by_rows(calibrate, *seeds)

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
    stack: GraphStack | EntityStack | None = None  # a second level, over the blend of every example

    @property
    def predicting(self) -> list[Member]:
        return [member for member in self.members if member.weight] or self.members[:1]

    @property
    def parameters(self) -> int:
        """Count the weights that predict. What several seeds or members share counts once."""
        seeds = (seed for member in self.predicting for seed in member.seeds)
        steps = {id(s.arrays): s for seed in seeds for s in seed.weights.values()}.values()
        tuned = [array for step in steps for array in step.group("tuned").values()]
        again = sum(a.size for a in tuned) - sum({id(a): a.size for a in tuned}.values())
        own = sum(int(step.info.get("parameters", 0)) for step in steps)
        return own - again + (self.stack.parameters if self.stack else 0)

    @property
    def size(self) -> int:
        """The bytes of all its members' weights."""
        seeds = (seed for member in self.members for seed in member.seeds)
        arrays = (
            a for seed in seeds for step in seed.weights.values() for a in step.arrays.values()
        )
        return sum({id(array): array.nbytes for array in arrays}.values())

    def combine(self, calibrated: Iterable[Array]) -> Array:
        """Blend the calibrated scores of the `predicting` members."""
        first, *others = scores = list(calibrated)
        if not others:
            return first
        weights = [member.weight for member in self.predicting]
        return mapped.by_rows(
            lambda *own: self.calibration.apply(self.calibration.mean([*own], weights)), *scores
        )

    def shifted(self, shift: float) -> Self:
        """Return the blend whose last calibration moves the log-odds by so much more."""
        if self.predicting[1:]:
            return replace(
                self, calibration=replace(self.calibration, shift=self.calibration.shift + shift)
            )
        (only,) = self.predicting
        moved = replace(
            only, calibration=replace(only.calibration, shift=only.calibration.shift + shift)
        )
        return replace(
            self, members=[moved if member is only else member for member in self.members]
        )

    def of_means(self, means: list[Array]) -> Array:
        """Blend the `predicting` members, given each one's mean scores before its calibration."""
        pairs = zip(self.predicting, means, strict=True)
        return self.combine(member.calibrated(scores) for member, scores in pairs)

    def predict(self, inputs: Inputs, runtime: Runtime) -> Predictor:
        predictors = [member.predict(inputs, runtime) for member in self.predicting]
        if self.stack is None:
            return lambda examples: self.combine(predictor(examples) for predictor in predictors)
        scores = self.combine(predictor(EVERY_EXAMPLE) for predictor in predictors)
        return self.stacked(scores, inputs).__getitem__

    def stacked(self, scores: Array, inputs: Inputs) -> Array:
        """Return the blended scores of every node, after the second level if there is one."""
        if self.stack is None:
            return scores
        return self.stack.apply(scores, inputs.data, inputs.labels)

    def embed(self, inputs: Inputs, runtime: Runtime) -> Array:
        assert self.embedder is not None
        return self.members[self.embedder].embed(inputs, runtime)

    def save(self, archive: Archive) -> dict[str, Any]:
        return {
            "members": [member.save(archive) for member in self.members],
            "calibration": vars(self.calibration),
            "embedder": self.embedder,
            **({"stack": self.stack.save(archive)} if self.stack else {}),
        }

    @classmethod
    def load(cls, stored: dict[str, Any], archive: Archive) -> Self:
        members = [Member.load(member, archive) for member in stored["members"]]
        stack = None
        if level := stored.get("stack"):
            stack = (EntityStack if "keys" in level else GraphStack).load(level, archive)
        return cls(members, archive.calibration(**stored["calibration"]), stored["embedder"], stack)
