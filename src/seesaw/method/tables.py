"""Trees, linear models and networks on the features that a database gives each example."""

from dataclasses import dataclass, replace
from functools import singledispatch
from typing import Any, cast

import numpy as np

from seesaw.arrays import Array
from seesaw.features.data import Data
from seesaw.features.encoders import quick_log
from seesaw.features.tables.plan import EVENTS, Tables
from seesaw.method.base import Method
from seesaw.method.featurizer import Batches, FeaturePlan, Featurizer, TrainingSet
from seesaw.method.fitted import Inputs
from seesaw.method.forest import column_gains
from seesaw.method.history import IN_BATCHES
from seesaw.method.linear import Linear
from seesaw.method.pipeline import Pipeline
from seesaw.method.supervised import MLP
from seesaw.method.target_means import TargetMeans, means_of
from seesaw.method.temporal import TemporalGnn
from seesaw.method.traits import LABELS, Traits
from seesaw.method.trees import Trees
from seesaw.method.undersampling import undersampled
from seesaw.runtime import Runtime
from seesaw.settings import within
from seesaw.store.bundles import Bundle
from seesaw.tasks.target import Target

_MOST_CELLS = 80_000_000  # of the table to learn from, which then holds the latest examples
_ROWS_AT_ONCE = 4096
_LEAST_EXAMPLES = 500
_FEW_ZEROS = 0.2  # of the amounts


def _tables(data: Data) -> Tables:
    return cast(Tables, data.tables)


@dataclass(frozen=True)
class TableFeatures(Featurizer):
    """With `events`, the entity's latest rows in each table follow the best of the features."""

    step_name = "tables"
    version = 6

    features: int = within(400, 1)  # at most; the most useful come first
    recent: float = within(1.0, 0, 1.001, above=True)  # the share of examples to learn from
    examples: int = within(0, 0)  # the most to learn from, which are the latest; 0 is all
    without: str = ""  # a table to do without
    own_row: bool = False  # read nothing but the example's own cells and its date
    half_life: float = within(0.0, 0)  # of an example's weight, as a share of their span; 0 is none
    # Above 0, an amount is learned as a multiple of the entity's usual one plus this many means.
    relative: float = within(0.0, 0)

    @property
    def traits(self) -> Traits:
        return Traits(
            predicts=LABELS,
            reads_edges=not self.own_row,
            reads_tables=True,
            needs_labels=True,
            has_vectors=False,
            is_inductive=True,
            follows_direction=True,
            has_network=self.events,
            aggregates=self.events,
        )

    def estimate_memory(self, data: Data, outputs: int) -> int:
        if self.events:
            return 3 * min(1500 * data.nodes, _MOST_CELLS)
        return 4 * min(data.nodes * self.features, _MOST_CELLS)

    def narrowed(self, data: Data) -> Data:
        fewer = replace(_tables(data), sequences=[], sequence_sources=[])
        return Data(data.adjacency, None, tables=data.tables if self.events else fewer)

    def _plan(self, tables: Tables, rows: Array, learner: Method) -> FeaturePlan:
        """Choose the columns, and what stands for a gap in each, from these training examples."""
        span = np.ptp(tables.cutoffs[rows[-self.examples :]])
        is_read = np.array([self.without not in own for own in tables.sources], bool)
        columns = np.flatnonzero(is_read & (np.array(tables.least_spans) <= span))
        columns = columns[np.isin(columns, tables.own_row) | (not self.own_row)][: self.features]
        codes, columns = (
            np.intersect1d(columns, tables.codes).astype(int),
            columns[~np.isin(columns, tables.codes)],
        )
        values = np.ma.masked_invalid(
            quick_log(tables.matrix[np.ix_(rows[:: len(rows) // 20_000 + 1], columns)])
        )
        # Trees can tell a gap that lies below every value; for the others it is the usual value.
        gaps = (
            values.min(axis=0) - values.std(axis=0) - 0.01
            if learner.learner == "trees"
            else values.mean(axis=0)
        )
        plan: FeaturePlan = {"columns": columns, "gaps": np.ma.filled(gaps, 0).astype(np.float32)}
        if self.events:
            return plan | self._plan_of_events(tables, rows, len(columns))
        return plan | {"codes": codes} if len(codes) else plan

    def _width(self, plan: FeaturePlan) -> int:
        events = int(np.prod(plan["shape"][-2:])) if self.events else 0
        return max(len(plan["columns"]) + len(plan.get("codes", ())), 1) + events

    def _matrix(self, tables: Tables, plan: FeaturePlan, rows: Array) -> Array:
        first = self._block(tables, plan, rows[:_ROWS_AT_ONCE])
        out = np.empty((len(rows), first.shape[1]), np.float32)
        out[: len(first)] = first
        for start in range(len(first), len(rows), _ROWS_AT_ONCE):  # which stay in the cache
            some = slice(start, start + _ROWS_AT_ONCE)
            out[some] = self._block(tables, plan, rows[some])
        return out

    def _block(self, tables: Tables, plan: FeaturePlan, rows: Array) -> Array:
        cells = tables.matrix.take(rows, axis=0)
        values = quick_log(cells.take(plan["columns"], axis=1))
        values = np.where(np.isnan(values), plan["gaps"], values)
        if means := [
            means_of(cells[:, code], plan[f"known{code}"], plan[f"means{code}"])
            for code in plan.get("codes", ())
        ]:
            values = np.hstack([values, *means])
        values = values if values.shape[1] else np.zeros((len(rows), 1), np.float32)
        return np.hstack([values, _events(tables, plan, rows)]) if self.events else values

    def fit(
        self, data: Data, supervision: Any, learner: Method, seed: int, runtime: Runtime
    ) -> TrainingSet:
        tables = _tables(data)
        order = np.argsort(tables.cutoffs[supervision.train], kind="stable")
        order = order[-max(round(self.recent * len(order)), _LEAST_EXAMPLES) :]
        plan = self._plan(tables, supervision.train[order], learner)
        most = _MOST_CELLS // self._width(plan)
        most = min(most, self.examples * 5 // 4 or most)
        order, val = undersampled(supervision, order, most, plan, seed)
        order, val = order[-most * 4 // 5 :], val[:: 5 * len(val) // most + 1]
        rows = np.append(supervision.train[order], supervision.val[val])
        labels = np.concatenate([supervision.train_labels[order], supervision.val_labels[val]])
        weights, target = np.ones(len(rows), np.float32), supervision.target
        if self.half_life and (span := np.ptp(times := tables.cutoffs[rows[: len(order)]])):
            weights[: len(order)] = 0.5 ** ((times.max() - times) / span / self.half_life)
        if self.relative and "scale" in tables.rules and not target.classes:
            amounts = (target.centre + target.unit * labels).clip(0)
            plan["scale by"] = _closest_scale(tables, rows[: len(order)], amounts[: len(order)])
            plan["cushion"] = np.array(
                [self.relative * amounts[: len(order)].mean() + 1e-9], np.float32
            )
            # If amounts are seldom 0, this makes the rule a constant, which is easy to learn.
            plan["offset"] = plan["cushion"] * are_seldom_zero(labels[: len(order)], target)
            labels = ((amounts + plan["offset"]) / _sizes(tables, plan, rows)).astype(np.float32)
            target = replace(target, centre=0.0, unit=1.0)
        train, val = np.split(np.arange(len(rows)), [len(order)])
        weights /= weights[train].mean()
        labelled = replace(
            supervision,
            train=train,
            train_labels=labels[train],
            val=val,
            val_labels=labels[val],
            target=target,
            weights=(weights[train], weights[val]) if np.ptp(weights) else None,
        )
        return TrainingSet(plan, self._to_learn(tables, plan, supervision, order, rows), labelled)

    def _to_learn(
        self, tables: Tables, plan: FeaturePlan, labels: Any, order: Array, rows: Array
    ) -> Array:
        """Add the means of the categories to the plan, and return the matrix of these rows."""
        if "codes" not in plan:
            return self._matrix(tables, plan, rows)
        means, held_out = TargetMeans(labels.train_targets, order), []
        for code in plan["codes"]:
            plan[f"known{code}"], plan[f"means{code}"], own = means.fit(
                tables.matrix[labels.train, code]
            )
            held_out.append(own)
        matrix = self._matrix(tables, plan, rows)
        matrix[: len(order), len(plan["columns"]) :] = np.hstack(held_out)
        return matrix

    def restored(self, scores: Array, plan: FeaturePlan, inputs: Inputs, rows: Array) -> Array:
        if "cushion" not in plan:
            return scores
        amounts = scores * _sizes(_tables(inputs.data), plan, rows)[:, None]
        amounts, target = (amounts - plan.get("offset", 0)).clip(0), inputs.labels.target
        return np.asarray((amounts - target.centre) / target.unit)

    def transform(self, plan: FeaturePlan, inputs: Inputs, runtime: Runtime) -> Batches:
        asked = np.arange(inputs.data.nodes) if inputs.explained is None else inputs.explained
        for first in range(0, len(asked), _ROWS_AT_ONCE):
            rows = asked[first : first + _ROWS_AT_ONCE]
            yield rows, self._block(_tables(inputs.data), plan, rows)

    def _plan_of_events(self, tables: Tables, rows: Array, columns: int) -> FeaturePlan:
        kept = np.flatnonzero([self.without not in own for own in tables.sequence_sources])
        events = [tables.sequences[k][rows].reshape(len(rows) * EVENTS, -1) for k in kept]
        events = [each[each[:, 0] > 0] for each in events]
        ages = np.concatenate([[], *(each[:, 1] for each in events)])
        centres = [quick_log(each[:, 2:]).sum(axis=0) / max(len(each), 1) for each in events]
        width = 2 + sum(1 + len(own) for own in centres)
        return {
            "sequences": kept,
            "unit": np.array([np.quantile(ages, 0.05) if len(ages) else 1], np.float32),
            "centres": np.concatenate([[], *centres]).astype(np.float32),
            "shape": np.array([0, 1, max(columns, 1), EVENTS * max(len(kept), 1), width]),
        }


def are_seldom_zero(labels: Array, target: Target) -> bool:
    return bool(np.mean(target.centre + target.unit * labels < 1e-4 * target.unit) < _FEW_ZEROS)


def _closest_scale(tables: Tables, rows: Array, amounts: Array) -> Array:
    """Return the column of the usual amount, or of the season's if that was nearer of late."""
    places = [
        tables.rules[name].places[0] for name in ("scale", "last-year") if name in tables.rules
    ]
    late = slice(len(rows) // 2, None)
    guesses = np.nan_to_num(tables.matrix[rows[late, None], places])
    return np.array([places[np.abs(guesses - amounts[late, None]).mean(axis=0).argmin()]])


def _sizes(tables: Tables, plan: FeaturePlan, rows: Array) -> Array:
    usual = tables.matrix[rows, plan.get("scale by", tables.rules["scale"].places)[0]]
    return np.asarray(np.nan_to_num(usual).clip(0) + plan["cushion"])


def _events(tables: Tables, plan: FeaturePlan, rows: Array) -> Array:
    """Each table's events have columns of their own, which are zeros in the others' events."""
    column, centre = 2, 0
    events = np.zeros((len(rows), *plan["shape"][-2:]), np.float32)
    for place, number in enumerate(plan["sequences"]):
        given, own = (
            tables.sequences[number][rows],
            events[:, place * EVENTS : (place + 1) * EVENTS],
        )
        width = given.shape[2] - 2
        own[..., 0], own[..., 1] = 1, np.log1p(given[..., 1] / plan["unit"])
        own[..., column] = np.log1p(given[..., 0])
        own[..., column + 1 : column + 1 + width] = (
            quick_log(given[..., 2:]) - plan["centres"][centre : centre + width]
        )
        own *= given[..., :1] > 0
        column, centre = column + 1 + width, centre + width
    return events.reshape(len(rows), -1)


def feature_gains(weights: Bundle, count: int) -> Array:
    """Return what the trees of such a pipeline gained by each of so many features."""
    found, columns = np.zeros(count), weights.arrays["plan/columns"]
    for code in weights.arrays.get("plan/codes", ()):
        columns = np.append(columns, [code] * weights.arrays[f"plan/means{code}"].shape[1])
    for model in weights.group("model/trees").values():
        np.add.at(found, columns, column_gains(model, len(columns) + 1)[:-1])
    return found


@singledispatch
def for_tables(method: Method) -> Method:
    """Return the method as it reads a database. Only the temporal GNN has another form for that."""
    return method


@for_tables.register
def _(method: TemporalGnn) -> Method:
    space = {key: values for key, values in method.search_space.items() if key != "neighbours"}
    featurizer = TableFeatures(features=48, events=True)
    return (
        method
        if method.traits.reads_tables
        else replace(method, featurizer=featurizer, search_space=space)
    )


_SEARCHED = {"features": (30, 100, 400), "recent": (0.25, 0.5, 1.0)}
METHODS = (
    Pipeline(
        TableFeatures(),
        Trees(rounds=1500, lr=0.025, leaves=15, min_leaf=40, column_share=0.15, bins=255),
        name="table-trees",
        summary="Boosted trees on totals along a database's keys, as of each example's cutoff",
        search_space={
            **_SEARCHED,
            "leaves": (4, 7, 15, 31),
            "min_leaf": (20, 50, 150),
            "extra_random": ("false", "true"),
            "half_life": (0.0, 0.5),
        },
    ),
    Pipeline(
        TableFeatures(),
        Linear(),
        name="table-linear",
        summary="A linear model on those totals",
        search_space=_SEARCHED,
    ),
    Pipeline(
        TableFeatures(),
        MLP.with_settings(IN_BATCHES | {"dropout": 0.3, "input_dropout": 0.3, "check_every": 20}),
        name="table-mlp",
        summary="An MLP on those totals",
        search_space={**_SEARCHED, "dropout": (0.1, 0.3, 0.5), "input_dropout": (0.1, 0.3, 0.5)},
    ),
)
