"""The rules that people already have: the same as last period, the usual, or the most recent."""

from dataclasses import dataclass, replace
from typing import cast

import numpy as np

from seesaw.arrays import Array, no_edges, unique
from seesaw.features.data import Data
from seesaw.features.history import label_totals
from seesaw.features.log import Log
from seesaw.features.tables.plan import Tables
from seesaw.method.base import Method
from seesaw.method.fitted import Inputs
from seesaw.method.traits import EDGE_LABELS, LABELS, Role, Traits
from seesaw.runtime import Runtime
from seesaw.store.bundles import Bundle
from seesaw.tasks.label_target import LabelSupervision

_BINS = 200


@dataclass(frozen=True)
class TableRule(Method):
    """One feature. Unless that is the answer itself, training only finds what its values mean."""

    step_name = "rule"
    learns_weights = False

    rule: str = "last-period"

    @property
    def setting_names(self) -> list[str]:
        return []

    @property
    def traits(self) -> Traits:
        return Traits(
            predicts=LABELS,
            reads_tables=True,
            needs_labels=True,
            has_vectors=False,
            is_inductive=True,
            follows_direction=True,
            role=Role.RULE,
        )

    @property
    def family(self) -> str:
        return "baseline"

    def lack_in(self, data: Data) -> str | None:
        is_idle = data.tables and self.rule not in data.tables.rules
        return "the data has nothing for it to go by" if is_idle else None

    def narrowed(self, data: Data) -> Data:
        """Only its own columns, so that the key of its step is quick to find."""
        tables = cast(Tables, data.tables)
        own = tables.rules[self.rule]
        rules = {self.rule: replace(own, places=list(range(len(own.places))))}
        fewer = Tables(
            tables.matrix[:, own.places],
            [],
            tables.cutoffs[:0],
            rules=rules,
            entities=tables.entities[:0],
        )
        return Data(data.adjacency, None, tables=fewer)

    def _values(self, data: Data) -> tuple[Array, bool]:
        tables = cast(Tables, data.tables)
        own = tables.rules[self.rule]
        return tables.matrix[:, own.places].astype(float), own.is_answer

    def train(
        self, data: Data, supervision: LabelSupervision, seed: int, runtime: Runtime
    ) -> Bundle:
        (values, is_answer), targets = self._values(data), supervision.train_targets
        own, arrays = values[supervision.train], {"usual": targets.mean(axis=0)}
        if (is_blank := np.isnan(own[:, 0])).any():
            arrays["usual"] = targets[is_blank].mean(axis=0)
        if supervision.train_labels.ndim > 1 or supervision.outputs > 2:
            arrays["weights"] = np.linalg.lstsq(_design(own), targets)[0]
        elif supervision.target.classes or not is_answer:
            arrays |= _curve(own[~is_blank, 0], targets[~is_blank, -1])
        scores = self.apply(Bundle(arrays), Inputs(data, supervision), runtime)
        return Bundle(arrays | scores, {"parameters": 0})

    def apply(self, weights: Bundle, inputs: Inputs, runtime: Runtime) -> dict[str, Array]:
        values, target, arrays = self._values(inputs.data)[0], inputs.labels.target, weights.arrays
        if "weights" in arrays:
            return {
                "scores": target.repaired(_design(values) @ arrays["weights"]).astype(np.float32)
            }
        if "knots" in arrays:
            found = np.interp(values[:, 0], arrays["knots"], arrays["levels"])
        else:
            found = (values[:, 0] - target.centre) / target.unit
        found = np.where(np.isnan(values[:, 0]), arrays["usual"][-1], found)
        return {"scores": target.from_boosting([found]).astype(np.float32)}


@dataclass(frozen=True)
class EdgeRule(Method):
    """The mean of the labels that are known of an edge's source, or of its target."""

    step_name = "edge-rule"
    learns_weights = False

    @property
    def traits(self) -> Traits:
        return replace(
            TableRule().traits,
            predicts=EDGE_LABELS,
            reads_tables=False,
            reads_history=True,
            reads_labels=True,
        )

    @property
    def family(self) -> str:
        return "baseline"

    def lack_in(self, data: Data) -> str | None:
        return None if data.view and data.view.is_timed else "the edges have no times"

    def narrowed(self, data: Data) -> Data:
        return Data(no_edges(data.nodes), None, view=data.view)

    def _scores(self, data: Data, usual: Array, side: int) -> Array:
        assert data.view is not None
        scores = np.tile(usual, (data.num_examples, 1))
        if data.view.labels is not None:
            examples = Log.of(data.view).examples(np.arange(len(scores)))
            scores[examples.rows] = own_means(label_totals(data.view, side)(examples), usual)
        return scores

    def train(
        self, data: Data, supervision: LabelSupervision, seed: int, runtime: Runtime
    ) -> Bundle:
        usual, choices = supervision.train_targets.mean(axis=0), supervision.choices
        found = {
            side: self._scores(data, usual, side)
            for side in ([choices["side"]] if choices else (0, 1))
        }
        side = max(
            found, key=lambda side: supervision.validation_score(found[side][supervision.val])
        )
        arrays = {"usual": usual, "side": np.array([side]), "scores": found[side]}
        return Bundle(arrays, {"parameters": 0, "choices": {"side": side}})

    def apply(self, weights: Bundle, inputs: Inputs, runtime: Runtime) -> dict[str, Array]:
        return {
            "scores": self._scores(inputs.data, weights.arrays["usual"], weights.arrays["side"][0])
        }


def own_means(totals: Array, usual: Array) -> Array:
    """Return the means of some counts and sums of labels, with the usual one among them."""
    return np.asarray((totals[:, 1:] + usual) / (totals[:, :1] + 1))


def _design(values: Array) -> Array:
    filled = np.nan_to_num(np.arcsinh(values))
    return np.column_stack([filled, np.isnan(values[:, 0]), np.ones(len(values))])


def _curve(values: Array, targets: Array) -> dict[str, Array]:
    """Return a line through the labels' means that only rises or only falls."""
    from scipy.optimize import isotonic_regression

    distinct, which, sizes = np.unique(values, return_inverse=True, return_counts=True)
    if len(distinct) < 2:
        return {"knots": np.zeros(1), "levels": np.array([targets.mean() if len(targets) else 0])}
    ranks = (np.cumsum(sizes) - sizes / 2) / len(values)
    is_rising = np.dot(ranks[which] - 0.5, targets) >= 0
    bins = np.unique((ranks * _BINS).astype(int), return_inverse=True)[1]
    counts = np.bincount(bins[which])
    fitted = isotonic_regression(
        np.bincount(bins[which], targets) / counts, weights=counts, increasing=is_rising
    )
    middles = np.bincount(bins, distinct * sizes) / counts
    knots = unique([distinct[0], *middles, distinct[-1]])
    levels = np.interp(knots, middles, fitted.x)
    # A slight slope throughout, so that no two values tie.
    slope = np.linspace(targets.min(), targets.max(), len(knots))[:: 1 if is_rising else -1]
    return {"knots": knots, "levels": 0.998 * levels + 0.002 * slope}


METHODS = (
    TableRule(
        "last-period", name="last-period", summary="What the answer was in the latest period"
    ),
    TableRule("last-year", name="last-year", summary="What the same season was like a year ago"),
    TableRule("own-mean", name="own-mean", summary="What the answer usually is for that entity"),
)
