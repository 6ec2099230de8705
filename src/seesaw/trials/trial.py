"""A trial: the chain of steps for one recipe, task and seed, and the scorer that ends it."""

from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from seesaw.arrays import Array
from seesaw.catalogue.methods import LINK_DECODER, NODE_DECODER
from seesaw.catalogue.recipes import Neural, Recipe, is_supervised, parts_of
from seesaw.runtime import Runtime
from seesaw.store.bundles import Bundle
from seesaw.tasks.links import LinkSupervision, LinkTask
from seesaw.tasks.metrics import LINK_METRICS, NODE_METRICS
from seesaw.tasks.nodes import NodeTask
from seesaw.training.data import Data, Supervision
from seesaw.trials.steps import decode, decoder_input, represent

Task: TypeAlias = NodeTask | LinkTask

# Divergence, and memory running out, which torch reports as a RuntimeError. The run goes on.
TRIAL_FAILURES = (ArithmeticError, MemoryError, RuntimeError)


@dataclass(frozen=True)
class Trial:
    parts: list[Bundle]
    decoder: Bundle | None  # None where the recipe predicts by itself

    @property
    def vectors(self) -> Array:
        return vectors_of(self.parts)

    @property
    def predictor(self) -> Bundle:
        return self.decoder or self.parts[0]

    @property
    def probabilities(self) -> Array:
        return self.predictor.arrays["probabilities"]

    def total(self, measure: str) -> float:
        """The steps' `seconds` or `parameters`. A cached step counts what it first took."""
        return float(sum(step.info[measure] for step in (*self.parts, self.decoder) if step))


def vectors_of(parts: list[Bundle]) -> Array:
    """One part's vectors as they are; several, centred and side by side."""
    vectors: Array = (
        parts[0].arrays["vectors"]
        if len(parts) == 1
        else np.asarray(decoder_input(parts).attributes)
    )
    return vectors


def decoder_for(known: Supervision) -> Neural:
    return LINK_DECODER if isinstance(known, LinkSupervision) else NODE_DECODER


def run_trial(
    recipe: Recipe,
    data: Data,
    known: Supervision,
    seed: int,
    runtime: Runtime,
) -> Trial:
    parts = [represent(part, data, known, seed, runtime) for part in parts_of(recipe)]
    if is_supervised(recipe):
        return Trial(parts, None)
    return Trial(parts, decode(decoder_for(known), decoder_input(parts), known, seed, runtime))


def score_nodes(task: NodeTask, probabilities: Array, nodes: Array, metric: str) -> float | None:
    """None where there is nothing to score."""
    if not len(nodes):
        return None
    value = NODE_METRICS[metric](task.labels[nodes], probabilities[nodes])
    return None if np.isnan(value) else value


def score(task: Task, trial: Trial, metric: str) -> tuple[float | None, float | None]:
    """The validation and the test score."""
    if isinstance(task, NodeTask):
        val, test = (
            score_nodes(task, trial.probabilities, nodes, metric)
            for nodes in (task.known.val, task.test)
        )
        return val, test
    val, test = (
        LINK_METRICS[metric](held.linked, pair_scores(trial, held.pairs))
        for held in (task.known.val, task.test)
    )
    return val, test


def pair_scores(trial: Trial, pairs: Array) -> Array:
    from seesaw.training.neural import score_pairs

    vectors = np.asarray(decoder_input(trial.parts).attributes) if trial.decoder else trial.vectors
    return score_pairs(vectors, trial.predictor, pairs)
