"""Boosted trees on attributes, their summaries over neighbourhoods, and columns from the graph."""

from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from seesaw.arrays import Array
from seesaw.features.data import Data
from seesaw.features.named import Columns, Names
from seesaw.features.reduction import fit_projection
from seesaw.features.structure import mean_operator, neighbour_extremes
from seesaw.kernels.products import times
from seesaw.method.base import RowScorer
from seesaw.method.boosting import Boosting
from seesaw.method.fitted import Inputs
from seesaw.method.forest import tree_predictor
from seesaw.method.tabular import Tabular
from seesaw.runtime import Runtime
from seesaw.settings import SearchSpace
from seesaw.store.bundles import Bundle, grouped
from seesaw.tasks.label_target import LabelSupervision

_FEW_COLUMNS, _MOST_COLUMNS = 24, 48  # wider attributes are projected
_LOSS_SETTINGS = {"tweedie": {"tweedie_variance_power": 1.3}}
SEARCH_SPACE: SearchSpace = {
    "leaves": (4, 8, 31, 63),
    "min_leaf": (3, 10, 30),
    "column_share": (0.1, 0.3, 0.6),
    "extra_random": ("false", "true"),
}


@dataclass(frozen=True)
class Trees(Tabular, Boosting):
    step_name = "trees"

    # For numbers. The last suits counts and money, and takes labels below 0 for 0.
    loss: Literal["l2", "l1", "tweedie"] = "l2"

    @property
    def learner(self) -> str:
        return "trees"

    def train(
        self, data: Data, supervision: LabelSupervision, seed: int, runtime: Runtime
    ) -> Bundle:
        plan = {"prior": supervision.train_targets.mean(axis=0)}
        if self.attributes:
            plan["projection"] = fit_projection(
                supervision.fitting_rows(data.attributes), _MOST_COLUMNS
            )
        columns = self._columns(data, supervision, plan, runtime)
        matrix = Names(plan, "graph", is_new=True).matrix(columns)
        learned = self.learn(matrix, supervision, seed, runtime)
        if len(projection := plan.get("projection", np.empty(0))) > _MOST_COLUMNS:
            learned.info["parameters"] += projection.size
        scores = self.row_scorer(learned, supervision, runtime)(matrix)
        return Bundle(plan | learned.arrays | {"scores": scores}, learned.info)

    def learn(
        self, matrix: Array, supervision: LabelSupervision, seed: int, runtime: Runtime
    ) -> Bundle:
        arrays, facts, choices = dict[str, Array](), [], supervision.choices
        # Labels with several columns take a model for each.
        train, val = (
            labels.reshape(len(labels), -1).T.copy()
            for labels in (supervision.train_labels, supervision.val_labels)
        )
        objective, advance = supervision.target.boosting_objective, runtime.pace()
        if self.loss != "l2" and not (target := supervision.target).classes:
            objective = {"objective": self.loss} | _LOSS_SETTINGS.get(self.loss, {})
            if self.loss != "l1":
                arrays["zero"] = zero = np.array([-target.centre / target.unit], np.float32)
                train, val = ((labels - zero).clip(0) for labels in (train, val))
                train[:, 0] += 1e-6  # LightGBM refuses labels that are all 0
        weights = [supervision.example_weights(self.balance, part) for part in ("train", "val")]
        for index, labels in enumerate(train):
            held_out: Any = matrix[supervision.val], val[index], weights[1]
            stop = choices["rounds"][index] if choices else held_out
            examples = matrix[supervision.train], labels, weights[0]
            model, found = self.boost(objective, examples, stop, seed, runtime)
            arrays |= grouped("trees", {str(index): model})
            facts.append(found)
            advance((index + 1) / len(train))
        info = {
            "parameters": sum(found["parameters"] for found in facts),
            "choices": {"rounds": [found["rounds"] for found in facts]},
            "cut_short": any(found["cut_short"] for found in facts),
        }
        return Bundle(arrays, info)

    def apply(self, weights: Bundle, inputs: Inputs, runtime: Runtime) -> dict[str, Array]:
        with runtime.limit_threads():
            columns = self._columns(inputs.data, inputs.labels, weights.arrays, runtime)
            matrix = Names(weights.arrays, "graph").matrix(columns)
            return {"scores": self.row_scorer(weights, inputs.labels, runtime)(matrix)}

    def row_scorer(self, weights: Bundle, supervision: Any, runtime: Runtime) -> RowScorer:
        models, zero = weights.group("trees"), weights.arrays.get("zero", np.float32(0))
        forests = [tree_predictor(models[str(index)]) for index in range(len(models))]

        def score(matrix: Array) -> Array:
            scores = supervision.target.from_boosting([forest(matrix) for forest in forests])
            return np.asarray(scores.astype(np.float32) + zero)

        return score

    def _columns(
        self, data: Data, supervision: LabelSupervision, plan: dict[str, Array], runtime: Runtime
    ) -> Columns:
        columns = self.graph_columns(data, supervision, plan["prior"], runtime)
        if not self.attributes:
            return columns
        columns["attributes"] = own = data.attributes @ plan["projection"]
        if not self.hops:
            return columns
        mean = mean_operator(data.adjacency)
        means = [times(mean, own)]
        for _ in range(self.hops - 1):
            means.append(times(mean, means[-1]))
        columns["neighbours' means"] = np.hstack(means)
        if own.shape[1] <= _FEW_COLUMNS:
            extremes = own - means[0], *neighbour_extremes(mean, own)
            columns["neighbours' extremes"] = np.column_stack(extremes)
        if self.directed:
            ways = data.adjacency, data.adjacency.T
            columns["means each way"] = np.hstack(
                [way @ own / way.sum(axis=1).clip(1e-30)[:, None] for way in ways]
            )
        return columns


METHODS = (
    Trees(
        name="trees",
        summary="Boosted trees on the attributes alone",
        citation="Ke et al. 2017",
        search_space=SEARCH_SPACE,
    ),
    Trees(
        hops=2,
        structure=True,
        labels=True,
        name="graph-trees",
        summary="Boosted trees on neighbourhood means, structure and neighbours' labels",
        search_space={**SEARCH_SPACE, "hops": (0, 1, 2)},
    ),
    Trees(
        attributes=False,
        structure=True,
        labels=True,
        name="structure-trees",
        summary="Boosted trees on structure and neighbours' labels, with no attributes",
        search_space=SEARCH_SPACE,
    ),
)
