"""Trees, linear models and networks on the features that a database gives each example."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import singledispatch
from typing import cast

import numpy as np

from seesaw.arrays import Array
from seesaw.features.data import Data
from seesaw.features.encoders import quick_log
from seesaw.features.tables.plan import EVENTS, Tables
from seesaw.method.base import Method
from seesaw.method.fitted import Inputs
from seesaw.method.forest import column_gains
from seesaw.method.history import IN_BATCHES
from seesaw.method.linear import Linear
from seesaw.method.on_columns import OnColumns, TableTrees
from seesaw.method.supervised import MLP
from seesaw.method.temporal import Attending, TemporalGnn
from seesaw.method.traits import LABELS, Traits
from seesaw.runtime import Runtime
from seesaw.settings import within
from seesaw.store.bundles import Bundle
from seesaw.tasks.nodes import NodeSupervision

_MOST_CELLS = 80_000_000  # of the table to learn from, which then holds the latest examples
_ROWS_AT_ONCE = 4096
_LEAST_EXAMPLES = 500


def _tables(data: Data) -> Tables:
    return cast(Tables, data.tables)


@dataclass(frozen=True)
class OnTables(OnColumns):
    step_name = "tables"

    features: int = within(400, 1)  # at most; the most useful come first
    recent: float = within(1.0, 0, 1.001, above=True)  # the share of examples to learn from
    without: str = ""  # a table to do without

    @property
    def traits(self) -> Traits:
        return Traits(
            predicts=LABELS,
            reads_tables=True,
            needs_labels=True,
            has_vectors=False,
            is_inductive=True,
            follows_direction=True,
        )

    @property
    def learner(self) -> str | None:
        return self.model.learner

    def estimate_memory(self, data: Data, outputs: int) -> int:
        return 4 * min(data.nodes * self.features, _MOST_CELLS)

    def narrowed(self, data: Data) -> Data:
        return Data(
            data.adjacency, None, tables=replace(_tables(data), sequences=[], sequence_sources=[])
        )

    def plan(self, tables: Tables, rows: Array) -> dict[str, Array]:
        """Choose the columns, and what stands for a gap in each, from these training examples."""
        columns = np.flatnonzero([self.without not in own for own in tables.sources])[
            : self.features
        ]
        values = np.ma.masked_invalid(
            quick_log(tables.matrix[np.ix_(rows[:: len(rows) // 20_000 + 1], columns)])
        )
        # Trees can tell a gap that lies below every value; for the others it is the usual value.
        gaps = (
            values.min(axis=0) - values.std(axis=0) - 0.01
            if self.learner == "trees"
            else values.mean(axis=0)
        )
        return {"columns": columns, "gaps": np.ma.filled(gaps, 0).astype(np.float32)}

    def table(self, tables: Tables, plan: Bundle, rows: Array) -> Array:
        values = quick_log(tables.matrix[np.ix_(rows, plan.arrays["columns"])])
        values = np.where(np.isnan(values), plan.arrays["gaps"], values)
        return values if values.shape[1] else np.zeros((len(rows), 1), np.float32)

    def examples(
        self, data: Data, supervision: NodeSupervision, runtime: Runtime
    ) -> tuple[dict[str, Array], Array, NodeSupervision]:
        tables = _tables(data)
        order = np.argsort(tables.moments[supervision.train], kind="stable")
        order = order[-max(round(self.recent * len(order)), _LEAST_EXAMPLES) :]
        plan = Bundle(self.plan(tables, supervision.train[order]))
        most = _MOST_CELLS // self.table(tables, plan, supervision.train[:1]).shape[1]
        order, every = order[-most * 4 // 5 :], 5 * len(supervision.val) // most + 1
        rows = np.append(supervision.train[order], supervision.val[::every])
        train, val = np.split(np.arange(len(rows)), [len(order)])
        labels = supervision.train_labels[order], supervision.val_labels[::every]
        told = replace(
            supervision, train=train, train_labels=labels[0], val=val, val_labels=labels[1]
        )
        return plan.arrays, self.table(tables, plan, rows), told

    def tables(self, inputs: Inputs, plan: Bundle) -> Iterator[tuple[Array, Array]]:
        for first in range(0, inputs.data.nodes, _ROWS_AT_ONCE):
            rows = np.arange(first, min(first + _ROWS_AT_ONCE, inputs.data.nodes))
            yield rows, self.table(_tables(inputs.data), plan, rows)

    def importance(self, weights: Bundle, count: int) -> Array:
        """Return what its trees gained by each of so many features."""
        found, columns = np.zeros(count), weights.arrays["plan/columns"]
        for model in weights.group("model/trees").values():
            found[columns] += column_gains(model, len(columns) + 1)[:-1]
        return found


@dataclass(frozen=True)
class TablesGnn(Attending, OnTables):
    """It attends to the entity's latest rows in each table, beside the best of the features."""

    step_name = "tables-gnn"

    @property
    def traits(self) -> Traits:
        return replace(super().traits, has_network=True, aggregates=True)

    def estimate_memory(self, data: Data, outputs: int) -> int:
        return 3 * min(1500 * data.nodes, _MOST_CELLS)

    def narrowed(self, data: Data) -> Data:
        return Data(data.adjacency, None, tables=data.tables)

    def plan(self, tables: Tables, rows: Array) -> dict[str, Array]:
        plan = super().plan(tables, rows)
        kept = np.flatnonzero([self.without not in own for own in tables.sequence_sources])
        events = [tables.sequences[k][rows].reshape(len(rows) * EVENTS, -1) for k in kept]
        events = [each[each[:, 0] > 0] for each in events]
        ages = np.concatenate([[], *(each[:, 1] for each in events)])
        centres = [quick_log(each[:, 2:]).sum(axis=0) / max(len(each), 1) for each in events]
        width = 2 + sum(1 + len(own) for own in centres)
        return plan | {
            "sequences": kept,
            "unit": np.array([np.quantile(ages, 0.05) if len(ages) else 1], np.float32),
            "centres": np.concatenate([[], *centres]).astype(np.float32),
            "shape": np.array(
                [0, 1, max(len(plan["columns"]), 1), EVENTS * max(len(kept), 1), width]
            ),
        }

    def table(self, tables: Tables, plan: Bundle, rows: Array) -> Array:
        """Each table's events have columns of their own, which are zeros in the others' events."""
        arrays, column, centre = plan.arrays, 2, 0
        events = np.zeros((len(rows), *arrays["shape"][-2:]), np.float32)
        for place, number in enumerate(arrays["sequences"]):
            given, own = (
                tables.sequences[number][rows],
                events[:, place * EVENTS : (place + 1) * EVENTS],
            )
            width = given.shape[2] - 2
            own[..., 0], own[..., 1] = 1, np.log1p(given[..., 1] / arrays["unit"])
            own[..., column] = np.log1p(given[..., 0])
            own[..., column + 1 : column + 1 + width] = (
                quick_log(given[..., 2:]) - arrays["centres"][centre : centre + width]
            )
            own *= given[..., :1] > 0
            column, centre = column + 1 + width, centre + width
        return np.hstack([super().table(tables, plan, rows), events.reshape(len(rows), -1)])


@singledispatch
def for_tables(method: Method) -> Method:
    """Return the method as it reads a database. Only the temporal GNN has another form for that."""
    return method


@for_tables.register
def _(method: TemporalGnn) -> Method:
    space = {key: values for key, values in method.search_space.items() if key != "neighbours"}
    return TablesGnn(method.model, features=48, name=method.name, search_space=space)


_SEARCHED = {"features": (30, 100, 400), "recent": (0.25, 0.5, 1.0)}
METHODS = (
    OnTables(
        TableTrees(rounds=1500, lr=0.025, leaves=15, min_leaf=40, column_share=0.15),
        name="table-trees",
        summary="Boosted trees on totals along a database's keys, as of each example's moment",
        search_space={
            **_SEARCHED,
            "leaves": (4, 7, 15, 31),
            "min_leaf": (20, 50, 150),
            "extra_random": ("false", "true"),
        },
    ),
    OnTables(
        Linear(),
        name="table-linear",
        summary="A linear model on those totals",
        search_space=_SEARCHED,
    ),
    OnTables(
        MLP.with_settings(IN_BATCHES | {"dropout": 0.3, "input_dropout": 0.3, "check_every": 20}),
        name="table-mlp",
        summary="An MLP on those totals",
        search_space={**_SEARCHED, "dropout": (0.1, 0.3, 0.5), "input_dropout": (0.1, 0.3, 0.5)},
    ),
)
