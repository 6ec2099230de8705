"""A model that makes a table with a row for each case, and gives it to a graph-free learner."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

import numpy as np

from seesaw.arrays import Array, as_csr
from seesaw.features.data import Data
from seesaw.method.base import Method
from seesaw.method.fitted import Inputs
from seesaw.method.trees import Trees
from seesaw.runtime import Runtime
from seesaw.settings import Settings, changed, names_of, refuse_unknown
from seesaw.store.bundles import Bundle, grouped
from seesaw.tasks.nodes import NodeSupervision

# The learner's settings that are about a graph or about vectors, of which it has neither.
_FIXED = (
    *("attributes", "structure", "labels", "hops", "teleport", "rank", "directed"),
    *("prior", "aggregation", "relations", "objective"),
)
_MOST_DEVIATIONS = 10
_USUAL_COLUMNS = 100  # at least, in a table


@dataclass(frozen=True)
class TableTrees(Trees):
    """Trees that read every column as it is."""

    most_columns = 1_000_000


@dataclass(frozen=True)
class OnColumns(Method):
    """A subclass makes the columns. It first makes a plan of them, which is kept as weights."""

    recomputed: ClassVar[tuple[str, ...]] = ("scores", "vectors")

    model: Method

    @property
    def uses_torch(self) -> bool:  # type: ignore[override]
        return self.model.uses_torch

    @property
    def uses_device(self) -> bool:  # type: ignore[override]
        return self.model.uses_device

    @property
    def family(self) -> str:
        return "classic"

    @property
    def _own_settings(self) -> list[str]:
        return [name for name in names_of(self) if name != "model"]

    @property
    def setting_names(self) -> list[str]:
        of_model = (name for name in self.model.setting_names if name not in _FIXED)
        return [*self._own_settings, *of_model]

    def with_settings(self, settings: Settings) -> Self:
        refuse_unknown(settings, self.setting_names)
        of_model = {k: v for k, v in settings.items() if k not in self._own_settings}
        return replace(changed(self, settings), model=self.model.with_settings(of_model))

    def least_parameters(self, data: Data) -> int:
        return self.model.least_parameters(Data(as_csr((1, 1)), as_csr((1, _USUAL_COLUMNS))))

    def narrowed(self, data: Data) -> Data:
        return Data(as_csr((data.nodes, data.nodes)), data.attributes, view=data.view)

    def examples(
        self, data: Data, supervision: NodeSupervision, runtime: Runtime
    ) -> tuple[dict[str, Array], Array, NodeSupervision]:
        """Return the plan, a table to learn from, and the supervision by that table's rows."""
        raise NotImplementedError

    def tables(self, inputs: Inputs, plan: Bundle) -> Iterable[tuple[Array, Array]]:
        """Yield batches of the cases that can be scored: their rows, and their table."""
        raise NotImplementedError

    def scaling(self, table: Array, plan: Bundle) -> tuple[Array, Array]:
        """Return what is taken from each column, and what it is then divided by."""
        return table.mean(axis=0, dtype=float), table.std(axis=0, dtype=float).clip(1e-3)

    def shaped_model(self, plan: Bundle) -> Method:
        return self.model

    def train(
        self, data: Data, supervision: NodeSupervision, seed: int, runtime: Runtime
    ) -> Bundle:
        arrays, table, told = self.examples(data, supervision, runtime)
        learned = self.fitted_on(table, arrays, told, seed, runtime)
        weights = learned.arrays | {"prior": supervision.train_targets.mean(axis=0)}
        outputs = self.apply(Bundle(weights), Inputs(data, supervision), runtime)
        return Bundle(weights | outputs, learned.info)

    def fitted_on(
        self,
        table: Array,
        arrays: dict[str, Array],
        told: NodeSupervision,
        seed: int,
        runtime: Runtime,
    ) -> Bundle:
        """Train the learner on a table, and return its weights together with the plan."""
        centre, scale = self.scaling(
            table[told.train[:: len(told.train) // 50_000 + 1]], Bundle(arrays)
        )
        plan = Bundle(
            arrays | {"centre": centre.astype(np.float32), "scale": scale.astype(np.float32)}
        )
        learned: Any = self.shaped_model(plan).train(_as_data(table, plan), told, seed, runtime)
        kept = {k: array for k, array in learned.arrays.items() if k not in self.model.recomputed}
        return Bundle(grouped("plan", plan.arrays) | grouped("model", kept), learned.info)

    def apply(self, weights: Bundle, inputs: Inputs, runtime: Runtime) -> dict[str, Array]:
        tables = self.tables(inputs, Bundle(weights.group("plan")))
        return {"scores": self.scores(weights, inputs, tables, runtime)}

    def scores(
        self,
        weights: Bundle,
        inputs: Inputs,
        tables: Iterable[tuple[Array, Array]],
        runtime: Runtime,
    ) -> Array:
        plan, learned = Bundle(weights.group("plan")), Bundle(weights.group("model"))
        model, scores = (
            self.shaped_model(plan),
            np.tile(weights.arrays["prior"], (inputs.data.cases, 1)),
        )
        with runtime.limit_threads():
            for rows, table in _joined(tables):
                asked = Inputs(_as_data(table, plan), inputs.supervision)
                scores[rows] = model.apply(learned, asked, runtime)["scores"]
        return scores


def scaled(table: Array, plan: Bundle) -> Array:
    """Standardise a table in its place."""
    table -= plan.arrays["centre"]
    table /= plan.arrays["scale"]
    return table.clip(-_MOST_DEVIATIONS, _MOST_DEVIATIONS, out=table)


def _as_data(table: Array, plan: Bundle) -> Data:
    return Data(as_csr((len(table), len(table))), scaled(table, plan))


def _joined(batches: Iterable[tuple[Array, Array]]) -> Iterator[tuple[Array, Array]]:
    """Join batches into larger ones, as a model takes a while to load for each."""
    waiting: list[tuple[Array, Array]] = []
    for batch in batches:
        waiting.append(batch)
        if sum(table.size for _, table in waiting) > 1 << 23:
            yield _one(waiting)
            waiting = []
    if waiting:
        yield _one(waiting)


def _one(batches: list[tuple[Array, Array]]) -> tuple[Array, Array]:
    rows, tables = zip(*batches, strict=True)
    return np.concatenate(rows), np.vstack(tables)
