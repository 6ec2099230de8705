"""A trial: the chain of steps for one recipe. Training and serving walk the same chain."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import partial
from typing import TypeAlias

import numpy as np
import scipy.sparse as sp

from seesaw.arrays import Array, side_by_side
from seesaw.catalogue.methods import LINK_DECODER, NODE_DECODER
from seesaw.catalogue.recipes import Concat, Enriched, LinkClassic, Neural, Recipe, Smoothed, Step
from seesaw.catalogue.traits import is_own, is_supervised, reads_raw
from seesaw.runtime import Progress, Runtime
from seesaw.store.bundles import Bundle
from seesaw.tasks.links import LinkSupervision
from seesaw.training.data import Data, Supervision
from seesaw.trials.steps import classic, train_decoder, train_step

# Divergence, and memory running out, which torch reports as a RuntimeError. The run goes on.
TRIAL_FAILURES = (ArithmeticError, MemoryError, RuntimeError)

# Given a step's name, recipe and data, it trains the step or applies its weights.
Worker: TypeAlias = Callable[[str, Step, Data], Bundle]


@dataclass(frozen=True)
class Trial:
    steps: dict[str, Bundle]  # by names that saved models keep
    vectors: Array | None
    last: tuple[Step, Data, Bundle]  # the step that predicts

    @property
    def scores(self) -> Array:
        """For each node: a probability for each class, or a standardised value."""
        return self.last[2].arrays["scores"]

    def pair_scorer(self) -> Callable[[Array], Array]:
        recipe, data, step = self.last
        if isinstance(recipe, LinkClassic):
            scorer: Callable[[Array], Array] = classic(recipe).scorer(recipe, data, step)
            return scorer
        from seesaw.training.neural import score_pairs

        vectors = step.arrays.get("vectors") if "decoder" not in self.steps else data.attributes
        return lambda pairs: score_pairs(np.asarray(vectors), step, pairs)

    def total(self, measure: str) -> float:
        """The steps' `seconds` or `parameters`. A cached step counts what it first took."""
        return float(sum(step.info.get(measure, 0) for step in self.steps.values()))


def chain(recipe: Recipe, data: Data, decoder: Neural | None, work: Worker) -> Trial:
    """Without a `decoder`, a recipe that only makes vectors ends at them."""
    if isinstance(recipe, Enriched):
        extra = work("extra", recipe.extra, data)
        joined = side_by_side([data.attributes, _centred([extra])])
        trial = chain(recipe.model, replace(data, attributes=joined), decoder, work)
        return replace(trial, steps={"extra": extra, **trial.steps})
    if isinstance(recipe, Smoothed):
        trial = chain(recipe.model, data, decoder, work)
        return _then(trial, "smoothing", recipe.smoothing, Data(data.adjacency, trial.scores), work)
    recipes = recipe.parts if isinstance(recipe, Concat) else (recipe,)
    steps = {f"part{index}": work(f"part{index}", part, data) for index, part in enumerate(recipes)}
    parts = list(steps.values())
    vectors = _centred(parts) if parts[1:] else parts[0].arrays.get("vectors")
    trial = Trial(steps, vectors, (recipes[0], data, parts[0]))
    if is_supervised(recipe) or decoder is None:
        return trial
    edgeless = sp.csr_array((data.nodes, data.nodes), dtype=np.float32)
    return _then(trial, "decoder", decoder, Data(edgeless, _centred(parts)), work)


def _then(trial: Trial, name: str, recipe: Step, data: Data, work: Worker) -> Trial:
    step = work(name, recipe, data)
    return Trial({**trial.steps, name: step}, trial.vectors, (recipe, data, step))


def _centred(parts: list[Bundle]) -> Array:
    blocks = [(p.arrays["vectors"] - p.arrays["centre"]) / p.arrays["length"] for p in parts]
    return np.hstack(blocks) if blocks[1:] else np.asarray(blocks[0])


def decoder_for(known: Supervision) -> Neural:
    return LINK_DECODER if isinstance(known, LinkSupervision) else NODE_DECODER


def trainer(known: Supervision | None, seed: int, runtime: Runtime) -> Worker:
    def train(name: str, recipe: Step, data: Data) -> Bundle:
        if name == "decoder":
            assert isinstance(recipe, Neural) and known is not None
            return train_decoder(recipe, data, known, seed, runtime)
        return train_step(recipe, data, known, seed, runtime)

    return train


def run_trial(recipe: Recipe, data: Data, known: Supervision, seed: int, runtime: Runtime) -> Trial:
    return chain(recipe, data, decoder_for(known), trainer(known, seed, runtime))


def refit_trial(
    recipe: Recipe,
    data: Data,
    known: Supervision,
    earlier: dict[str, Bundle],
    seed: int,
    runtime: Runtime,
) -> Trial:
    """The trial again on more labels, keeping what validation chose for the `earlier` steps."""

    def train(name: str, step: Step, given: Data) -> Bundle:
        settled = replace(known, choices=earlier[name].info.get("choices"))
        return trainer(settled, seed, runtime)(name, step, given)

    return chain(recipe, data, decoder_for(known), train)


def start_ahead(trials: Iterable[tuple[Recipe, Data, Supervision, int]], runtime: Runtime) -> None:
    """On a cluster, start trials that `run_trial` will be asked for. Otherwise do nothing."""
    if runtime.cluster:
        unheard = replace(runtime, progress=Progress())
        remote = (trial for trial in trials if not (reads_raw(trial[0]) or is_own(trial[0])))
        runtime.cluster.start(partial(run_trial, *trial, unheard) for trial in remote)
