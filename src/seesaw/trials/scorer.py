"""The one place where a model's scores meet the test labels."""

from typing import Any, TypeAlias

import numpy as np

from seesaw.arrays import Array
from seesaw.tasks.links import LinkTask
from seesaw.tasks.metrics import METRICS
from seesaw.tasks.nodes import NodeTask
from seesaw.trials.trial import Trial

Task: TypeAlias = NodeTask | LinkTask


def scores_of(task: Task, trial: Trial) -> Array:
    """A row for each node, or a number for each of a link task's pairs."""
    return trial.pair_scorer()(task.pairs) if isinstance(task, LinkTask) else trial.scores


def score(task: Task, scores: Array, part: Any, metric: str | None = None) -> float | None:
    """The metric on "val" or "test", or on a link task's "hard". None with nothing to score."""
    truth, rows = task.held_out(part)
    return measure(task, truth, scores[rows], metric)


def measure(task: Task, truth: Array, scores: Array, metric: str | None = None) -> float | None:
    if not len(truth):
        return None
    chosen = METRICS[metric or task.metric]
    value = chosen.measure(truth, scores) * (task.unit if chosen.is_error else 1)
    return None if np.isnan(value) else value
