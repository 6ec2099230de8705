"""Boosted trees on attributes, their summaries over neighbourhoods, and columns from the graph."""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from seesaw.arrays import Array
from seesaw.features.data import Data
from seesaw.features.reduction import fit_projection
from seesaw.features.structure import mean_operator, neighbour_extremes
from seesaw.kernels.products import times
from seesaw.method.boosting import Boosting
from seesaw.method.fitted import Inputs
from seesaw.method.forest import tree_predictor
from seesaw.method.tabular import Tabular
from seesaw.runtime import Runtime
from seesaw.settings import SearchSpace
from seesaw.store.bundles import Bundle, grouped
from seesaw.tasks.nodes import NodeSupervision

_FEW_COLUMNS = 24
SEARCH_SPACE: SearchSpace = {
    "leaves": (4, 8, 31, 63),
    "min_leaf": (3, 10, 30),
    "column_share": (0.1, 0.3, 0.6),
    "extra_random": ("false", "true"),
}


@dataclass(frozen=True)
class Trees(Tabular, Boosting):
    step_name = "trees"
    most_columns: ClassVar[int] = 48  # wider attributes are projected

    @property
    def learner(self) -> str:
        return "trees"

    def train(
        self, data: Data, supervision: NodeSupervision, seed: int, runtime: Runtime
    ) -> Bundle:
        arrays, choices = {"prior": supervision.train_targets.mean(axis=0)}, supervision.choices
        if self.attributes:
            arrays["projection"] = fit_projection(
                supervision.fitting_rows(data.attributes), self.most_columns
            )
        table, facts = self._table(data, supervision, arrays, runtime), []
        # Labels with several columns take a model for each.
        train, val = (
            labels.reshape(len(labels), -1).T.copy()
            for labels in (supervision.train_labels, supervision.val_labels)
        )
        objective, advance = supervision.target.boosting_objective, runtime.pace()
        weights = [supervision.case_weights(self.balance, part) for part in ("train", "val")]
        for index, labels in enumerate(train):
            held_out: Any = table[supervision.val], val[index], weights[1]
            stop = choices["rounds"][index] if choices else held_out
            examples = table[supervision.train], labels, weights[0]
            model, found = self.boost(objective, examples, stop, seed, runtime)
            arrays |= grouped("trees", {str(index): model})
            facts.append(found)
            advance((index + 1) / len(train))
        projection = arrays.get("projection", np.empty(0))
        learned = projection.size if len(projection) > self.most_columns else 0
        info = {
            "parameters": sum(found["parameters"] for found in facts) + learned,
            "choices": {"rounds": [found["rounds"] for found in facts]},
            "cut_short": any(found["cut_short"] for found in facts),
        }
        return Bundle(arrays | {"scores": _scores(table, supervision, Bundle(arrays))}, info)

    def apply(self, weights: Bundle, inputs: Inputs, runtime: Runtime) -> dict[str, Array]:
        with runtime.limit_threads():
            table = self._table(inputs.data, inputs.labels, weights.arrays, runtime)
            return {"scores": _scores(table, inputs.labels, weights)}

    def _table(
        self, data: Data, supervision: NodeSupervision, arrays: dict[str, Array], runtime: Runtime
    ) -> Array:
        columns = self.graph_columns(data, supervision, arrays["prior"], runtime)
        if self.attributes:
            own, mean = data.attributes @ arrays["projection"], mean_operator(data.adjacency)
            columns.append(own)
            for _ in range(self.hops):
                columns.append(times(mean, columns[-1]))
            if self.hops and own.shape[1] <= _FEW_COLUMNS:
                columns += [own - times(mean, own), *neighbour_extremes(mean, own)]
            if self.hops and self.directed:
                for way in (data.adjacency, data.adjacency.T):
                    columns.append(way @ own / way.sum(axis=1).clip(1e-30)[:, None])
        return np.column_stack(columns).astype(np.float32)


def _scores(table: Array, supervision: NodeSupervision, weights: Bundle) -> Array:
    models = weights.group("trees")
    predictions = [tree_predictor(models[str(index)])(table) for index in range(len(models))]
    return supervision.target.from_boosting(predictions).astype(np.float32)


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
