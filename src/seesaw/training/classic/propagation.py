"""Methods with no weights to speak of: the majority, label propagation, Correct and Smooth."""

from collections.abc import Callable
from itertools import product

import numpy as np

from seesaw.arrays import Array, Sparse
from seesaw.catalogue.recipes import Majority, Propagation, Smoothing
from seesaw.features.structure import mean_operator
from seesaw.kernels.products import times
from seesaw.runtime import Runtime
from seesaw.store.bundles import Bundle
from seesaw.tasks.nodes import NodeSupervision
from seesaw.training.data import Data

_SPREADS = (0.1, 0.5, 0.9, 0.99)
_CORRECTIONS, _SMOOTHINGS = (0.0, 1.0), (0.0, 0.2, 0.4, 0.6, 0.8)


def diffuse(mean: Sparse, start: Array, spread: float, hops: int) -> Array:
    values = start
    for _ in range(hops if spread else 0):
        values = spread * times(mean, values) + (1 - spread) * start
    return values


def placed(values: Array, rows: Array, nodes: int) -> Array:
    """The values in their nodes' rows, beside a column of ones that marks those rows."""
    matrix = np.zeros((nodes, values.shape[1] + 1), np.float32)
    matrix[rows] = np.column_stack([values, np.ones(len(rows))])
    return matrix


def shares(heard: Array, prior: Array, doubt: float) -> Array:
    """What came of `placed` rows as a weighted mean, which is `prior` where nothing was heard."""
    means: Array = (heard[:, :-1] + doubt * prior) / (heard[:, -1:] + doubt)
    return means


def fit(
    recipe: Majority | Propagation | Smoothing,
    data: Data,
    known: NodeSupervision,
    seed: int,
    runtime: Runtime,
) -> Bundle:
    prior = known.targets(known.train_labels).mean(axis=0)
    grid = {Propagation: product(_SPREADS), Smoothing: product(_CORRECTIONS, _SMOOTHINGS)}
    options = [known.choices["setting"]] if known.choices else list(grid.get(type(recipe), [()]))
    scores = _scorer(recipe, data, known, prior)
    best: dict[str, Array] = {}
    best_merit, is_late = -np.inf, False
    for done, option in enumerate(options, 1):
        found = scores(*option)
        if (merit := known.merit(found[known.val])) > best_merit or not best:
            best, best_merit = {"setting": np.array(option, np.float64), "scores": found}, merit
        if is_late := runtime.is_late and done < len(options):
            break
    choices = {"setting": best["setting"].tolist()}
    return Bundle(
        best | {"prior": prior}, {"parameters": 0, "choices": choices, "cut_short": is_late}
    )


def apply(
    recipe: Majority | Propagation | Smoothing, data: Data, known: NodeSupervision, weights: Bundle
) -> Array:
    scores = _scorer(recipe, data, known, weights.arrays["prior"])
    return scores(*weights.arrays["setting"].tolist())


def _scorer(
    recipe: Majority | Propagation | Smoothing, data: Data, known: NodeSupervision, prior: Array
) -> Callable[..., Array]:
    if isinstance(recipe, Majority):
        return lambda: np.tile(prior, (data.nodes, 1))
    mean, targets, hops = (
        mean_operator(data.adjacency),
        known.targets(known.train_labels),
        recipe.hops,
    )
    if isinstance(recipe, Propagation):
        start = placed(targets, known.train, data.nodes)
        return lambda spread: shares(diffuse(mean, start, spread, hops), prior, 1e-12)
    base = np.asarray(data.attributes)
    errors = placed(targets - base[known.train], known.train, data.nodes)
    correction = shares(diffuse(mean, errors, 0.8, hops), np.zeros_like(prior), 0.02)

    def smoothed(correct: float, spread: float) -> Array:
        start = base + correct * correction
        start[known.train] = targets
        scores = diffuse(mean, start, spread, hops)
        if known.kind != "regression":
            scores = scores.clip(1e-6, 1)
        return scores / scores.sum(axis=1, keepdims=True) if known.has_classes else scores

    return smoothed
