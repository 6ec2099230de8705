"""Boosted trees on attributes, their summaries over neighbourhoods, and columns from the graph."""

from typing import Any

import numpy as np

from seesaw.arrays import Array
from seesaw.catalogue.recipes import Trees
from seesaw.features.reduction import fit_projection
from seesaw.features.structure import mean_operator, neighbour_extremes
from seesaw.kernels.jit import thread_count
from seesaw.kernels.products import times
from seesaw.runtime import Runtime
from seesaw.store.bundles import Bundle, grouped
from seesaw.tasks.nodes import NodeSupervision
from seesaw.training.classic.boosting import boost, predictor
from seesaw.training.classic.columns import graph_columns
from seesaw.training.data import Data

_WIDTH = 48
_FEW_COLUMNS = 24


def fit(recipe: Trees, data: Data, known: NodeSupervision, seed: int, runtime: Runtime) -> Bundle:
    arrays = {"prior": known.targets(known.train_labels).mean(axis=0)}
    if recipe.attributes:
        arrays["projection"] = fit_projection(data.attributes, _WIDTH)
    table, facts = _table(recipe, data, known, arrays), []
    objective: dict[str, Any] = {"objective": "l2" if known.kind == "regression" else "binary"}
    if known.kind == "multiclass":
        objective = {"objective": "multiclass", "num_class": known.outputs}
    # A multi-label task takes a model for each label.
    train, val = (y.reshape(len(y), -1).T.copy() for y in (known.train_labels, known.val_labels))
    advance = runtime.pace()
    for index, labels in enumerate(train):
        stop = known.choices["rounds"][index] if known.choices else (table[known.val], val[index])
        model, found = boost(
            recipe, objective, (table[known.train], labels, None), stop, seed, runtime
        )
        arrays |= grouped("trees", {str(index): model})
        facts.append(found)
        advance((index + 1) / len(train))
    info = {
        "parameters": sum(found["parameters"] for found in facts) + _learned_size(arrays),
        "choices": {"rounds": [found["rounds"] for found in facts]},
        "cut_short": any(found["cut_short"] for found in facts),
    }
    return Bundle(arrays | {"scores": _scores(table, known, Bundle(arrays))}, info)


def apply(recipe: Trees, data: Data, known: NodeSupervision, weights: Bundle) -> Array:
    return _scores(_table(recipe, data, known, weights.arrays), known, weights)


def _learned_size(arrays: dict[str, Array]) -> int:
    projection = arrays.get("projection", np.empty(0))
    return projection.size if len(projection) > _WIDTH else 0


def _table(recipe: Trees, data: Data, known: NodeSupervision, arrays: dict[str, Array]) -> Array:
    columns = graph_columns(recipe, data, known, arrays["prior"])
    if recipe.attributes:
        own, mean = data.attributes @ arrays["projection"], mean_operator(data.adjacency)
        columns.append(own)
        for _ in range(recipe.hops):
            columns.append(times(mean, columns[-1]))
        if recipe.hops and own.shape[1] <= _FEW_COLUMNS:
            columns += [own - times(mean, own), *neighbour_extremes(mean, own)]
    return np.column_stack(columns).astype(np.float32)


def _scores(table: Array, known: NodeSupervision, weights: Bundle) -> Array:
    models = weights.group("trees")
    scores = [predictor(models[str(index)], thread_count())(table) for index in range(len(models))]
    if known.kind == "binary":
        scores.insert(0, 1 - scores[0])
    return np.column_stack(scores).astype(np.float32)
