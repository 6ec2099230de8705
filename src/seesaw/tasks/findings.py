"""What a task hands to the verdict and the report, and to the choice among models."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import polars as pl

from seesaw.arrays import Array
from seesaw.tasks.calibration import Calibration

_MOST_POINTS = 1000


@dataclass(frozen=True)
class Criterion:
    """A further validation score, which is added to the metric to choose the winner."""

    part: str
    metric: str
    subject: str  # what it is measured on
    meaning: str
    sentence: str  # for the verdict, with a place for the score


@dataclass(frozen=True)
class Contest:
    """Several models' scores of validation examples, on which a weighted sum of them is judged."""

    scores: Array  # models x scores
    spreads: Array  # the usual size of each model's
    gains: Callable[[Array], Array]  # from one row of scores to each example's part of the metric
    calibration: Callable[[Array], Calibration]  # from one row of scores


@dataclass(frozen=True)
class Findings:
    """What a task has to say of the delivered model beyond its metric."""

    facts: dict[str, Any]  # for results.json
    sentences: list[str]  # for the verdict
    title: str
    caption: str
    table: pl.DataFrame  # of text, for the report


@dataclass(frozen=True)
class Diagnosis:
    """Where the delivered model goes wrong. A table is empty where the task has none."""

    shade: Array  # what colours each node on the map of vectors
    shade_title: str
    mistakes: pl.DataFrame
    mistakes_title: str
    mistakes_caption: str
    shade_is_skewed: bool = False
    classes: pl.DataFrame = field(default_factory=pl.DataFrame)
    confusion: pl.DataFrame = field(default_factory=pl.DataFrame)
    numbers: pl.DataFrame = field(default_factory=pl.DataFrame)  # truths beside predictions
    pairs: pl.DataFrame = field(default_factory=pl.DataFrame)  # scores of edges and non-edges
    curve: pl.DataFrame = field(default_factory=pl.DataFrame)  # of precision against recall
    lift: pl.DataFrame = field(default_factory=pl.DataFrame)
    calibration: pl.DataFrame = field(default_factory=pl.DataFrame)
    level: str = "nodes"
    findings: Findings | None = None


def chart_sample(count: int) -> Array:
    """Return which of so many nodes or examples a chart shows."""
    return np.sort(np.random.default_rng(0).permutation(count)[:_MOST_POINTS])
