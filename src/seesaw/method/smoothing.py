"""Correct and Smooth: another model's errors, and then its scores, are spread over the graph."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from itertools import product
from typing import Self

import numpy as np

from seesaw import mapped
from seesaw.arrays import Array
from seesaw.features.data import Data
from seesaw.features.diffusion import averaging, diffuse, placed, weighted_means
from seesaw.method.base import Method, Outputs, StepFunction
from seesaw.method.closed_form import ClosedForm
from seesaw.method.enriched import WithTuned
from seesaw.method.propagation import SPREADS_LABELS
from seesaw.method.supervised import MLP
from seesaw.method.traits import Traits
from seesaw.method.wrapper import Wrapper
from seesaw.settings import Settings, is_true, within
from seesaw.tasks.label_target import LabelSupervision


@dataclass(frozen=True)
class Smoothing(ClosedForm):
    """The last step. Its attributes are the other model's scores."""

    step_name = "smoothing"
    options = tuple(product((0.0, 1.0), (0.0, 0.2, 0.4, 0.6, 0.8)))

    hops: int = within(10, 1)

    @property
    def traits(self) -> Traits:
        return SPREADS_LABELS

    def narrowed(self, data: Data) -> Data:
        return data

    def scorer(
        self, data: Data, supervision: LabelSupervision, prior: Array
    ) -> Callable[..., Array]:
        mean, base = averaging(data.adjacency), np.asarray(data.attributes)
        train, targets = supervision.train, supervision.train_targets
        errors = mapped.by_rows(lambda own, rows: own - base[rows], targets, train)
        errors = diffuse(mean, placed(errors, train, data.nodes), 0.8, self.hops)
        correction = weighted_means(errors, np.zeros_like(prior), 0.02)

        def smoothed(correct: float, spread: float) -> Array:
            start = mapped.by_rows(lambda own, more: own + correct * more, base, correction)
            start[train] = targets
            return mapped.by_rows(
                supervision.target.repaired, diffuse(mean, start, spread, self.hops)
            )

        return smoothed


@dataclass(frozen=True)
class Smoothed(Wrapper):
    smoothing: Smoothing = field(default_factory=Smoothing)

    @property
    def steps(self) -> tuple[Method, ...]:
        return *self.model.steps, self.smoothing

    @property
    def traits(self) -> Traits:
        both = Traits.of_chain([self.model.traits, self.smoothing.traits])
        return replace(both, has_vectors=self.model.traits.has_vectors)

    @property
    def embedder(self) -> Method:
        return self.model

    def with_embedder(self, embedder: Method) -> Self:
        return replace(self, model=embedder)

    def chain(self, data: Data, decoder: Method | None, work: StepFunction) -> Outputs:
        outputs = self.model.chain(data, decoder, work)
        scores = list(outputs.steps.values())[-1].arrays["scores"]
        return outputs.then("smoothing", self.smoothing, Data(data.adjacency, scores), work)


def with_tuned(method: Method) -> Method:
    return method.with_embedder(WithTuned.of(method.embedder))


def with_settings(method: Method, settings: Settings) -> Method:
    """Change a method's settings, of which two add a step.

    `tuned` puts a tuned encoder before the method, and `smooth` puts Correct and Smooth after it.
    """
    others = {name: value for name, value in settings.items() if name not in ("smooth", "tuned")}
    if is_true("tuned", settings.get("tuned", False)):
        method = with_tuned(method)
    if "smooth" not in settings:
        return method.with_settings(others)
    model = method.embedder.with_settings(others)
    return Smoothed(model) if is_true("smooth", settings["smooth"]) else model


METHODS = (
    Smoothed(
        MLP,
        name="correct-smooth",
        summary="The MLP's predictions, corrected and smoothed over the graph",
        citation="Huang et al. 2021",
    ),
)
