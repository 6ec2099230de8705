"""A featurizer and a learner: the first makes a row for each example, and the second scores it."""

import time
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

import numpy as np

from seesaw import mapped
from seesaw.arrays import Array, as_csr
from seesaw.features.data import Data
from seesaw.kernels.jit import thread_count
from seesaw.method.base import Method, RowScorer
from seesaw.method.featurizer import Batches, FeaturePlan, Featurizer
from seesaw.method.fitted import Inputs
from seesaw.method.traits import LINKS, Traits
from seesaw.method.undersampling import corrected
from seesaw.runtime import Runtime
from seesaw.settings import Settings, changed, refuse_unknown
from seesaw.store.bundles import Bundle, grouped
from seesaw.tasks.supervision import Predictor, Supervision

# The learner's settings that are about a graph or about vectors, of which it has neither.
_FIXED = (
    *("attributes", "structure", "labels", "hops", "teleport", "rank", "directed"),
    *("prior", "aggregation", "relations", "objective"),
)
_MOST_DEVIATIONS = 10
_USUAL_COLUMNS = 100  # at least, in a table


@dataclass(frozen=True)
class Pipeline(Method):
    """Its settings are those of both parts."""

    recomputed: ClassVar[tuple[str, ...]] = ("scores", "vectors")

    featurizer: Featurizer
    model: Method  # the learner

    @property
    def step_name(self) -> str:  # type: ignore[override]
        return self.featurizer.step_name

    @property
    def version(self) -> int:  # type: ignore[override]
        return self.featurizer.version

    @property
    def uses_torch(self) -> bool:  # type: ignore[override]
        return self.model.uses_torch

    @property
    def uses_device(self) -> bool:  # type: ignore[override]
        return self.model.uses_device

    @property
    def traits(self) -> Traits:
        return self.featurizer.traits

    @property
    def family(self) -> str:
        return "classic"

    @property
    def learner(self) -> str | None:
        return self.model.learner if self.traits.reads_tables else None

    @property
    def setting_names(self) -> list[str]:
        of_model = (name for name in self.model.setting_names if name not in _FIXED)
        return [*self.featurizer.setting_names, *of_model]

    def with_settings(self, settings: Settings) -> Self:
        refuse_unknown(settings, self.setting_names)
        of_model = {k: v for k, v in settings.items() if k not in self.featurizer.setting_names}
        featurizer, model = changed(self.featurizer, settings), self.model.with_settings(of_model)
        return replace(self, featurizer=featurizer, model=model)

    def scaled(self, nodes: int, supervision: Supervision) -> tuple[Method, dict[str, object]]:
        return self.with_settings(settings := self.featurizer.scaled(supervision)), settings

    def promoted(self, supervision: Supervision) -> dict[str, object]:
        return self.featurizer.promoted(supervision)

    def load_libraries(self) -> None:
        self.model.load_libraries()

    def streams(self, data: Data) -> bool:
        return self.featurizer.streams

    def least_parameters(self, data: Data) -> int:
        return self.model.least_parameters(Data.of_rows(as_csr((1, _USUAL_COLUMNS))))

    def estimate_memory(self, data: Data, outputs: int) -> int:
        return self.featurizer.estimate_memory(data, outputs)

    def narrowed(self, data: Data) -> Data:
        return self.featurizer.narrowed(data)

    def scaling(self, matrix: Array, plan: FeaturePlan) -> tuple[Array, Array]:
        return self.featurizer.scaling(matrix, plan)

    def learner_for(self, plan: FeaturePlan) -> Method:
        return self.model

    def train(self, data: Data, supervision: Any, seed: int, runtime: Runtime) -> Bundle:
        plan, matrix, labels, every = self.featurizer.fit(
            data, supervision, self.model, seed, runtime
        )
        centre, scale = self.scaling(matrix[labels.train[:: len(labels.train) // 50_000 + 1]], plan)
        plan = plan | {"centre": centre.astype(np.float32), "scale": scale.astype(np.float32)}
        learned = self.learner_for(plan).learn(standardised(matrix, plan), labels, seed, runtime)
        del matrix
        kept = {k: array for k, array in learned.arrays.items() if k not in self.model.recomputed}
        weights = Bundle(grouped("plan", plan) | grouped("model", kept), learned.info)
        if self.traits.predicts != LINKS:
            weights.arrays["prior"] = supervision.train_targets.mean(axis=0)
        if supervision.choices and self._is_timed(supervision) and not self.traits.has_vectors:
            return weights  # it is trained again to be served, so its scores are seldom asked for
        # If the training examples are left out here, the delivered model scores them.
        inputs = Inputs(data, supervision, explained=supervision.held_out_of(data.num_examples))
        started = time.perf_counter()
        outputs = self.outputs(weights, inputs, runtime, every and every(inputs.explained))
        if inputs.explained is not None:
            rest = len(supervision.train) / max(len(inputs.explained), 1)
            learned.info["rest_seconds"] = rest * (time.perf_counter() - started)
        return Bundle(weights.arrays | outputs, learned.info)

    def _is_timed(self, supervision: Any) -> bool:
        return self.traits.predicts != LINKS and supervision.is_timed

    def apply(self, weights: Bundle, inputs: Inputs, runtime: Runtime) -> dict[str, Array]:
        return self.outputs(weights, inputs, runtime)

    def outputs(
        self, weights: Bundle, inputs: Inputs, runtime: Runtime, every: Batches | None = None
    ) -> dict[str, Array]:
        """Return the scores of every example. Pairs have none until they are asked for."""
        if self.traits.predicts == LINKS or inputs.supervision is None:
            return {}
        prior = weights.arrays["prior"]
        scores = mapped.copied(np.broadcast_to(prior, (inputs.data.num_examples, len(prior))))
        with runtime.limit_threads():
            plan, score = (
                weights.group("plan"),
                self.row_scorer(weights, inputs.supervision, runtime),
            )
            for rows, matrix in _joined(every or self.featurizer.transform(plan, inputs, runtime)):
                scores[rows] = self.featurizer.restored(score(matrix), plan, inputs, rows)
        return {"scores": scores}

    def row_scorer(self, weights: Bundle, supervision: Any, runtime: Runtime) -> RowScorer:
        plan, loaded = weights.group("plan"), {} if runtime.loaded is None else runtime.loaded
        if (key := id(plan["centre"])) not in loaded:
            learned = Bundle(weights.group("model"))
            loaded[key] = self.learner_for(plan).row_scorer(learned, supervision, runtime)
        return lambda matrix: corrected(loaded[key](standardised(matrix, plan)), plan)

    def predictor(self, data: Data, step: Bundle, supervision: Supervision) -> Predictor:
        def score(matrix: Array, labels: Any) -> Array:
            with (runtime := Runtime(thread_count())).limit_threads():
                return self.row_scorer(step, labels, runtime)(matrix)

        own = self.featurizer.predictor(step.group("plan"), data, supervision, score)
        if own is None and "scores" not in step.arrays:
            with (runtime := Runtime(thread_count())).limit_threads():
                step = Bundle(self.outputs(step, Inputs(data, supervision), runtime))
        return own or super().predictor(data, step, supervision)


def standardised(matrix: Array, plan: FeaturePlan) -> Array:
    """Standardise a matrix in its place."""
    matrix -= plan["centre"]
    matrix /= plan["scale"]
    return matrix.clip(-_MOST_DEVIATIONS, _MOST_DEVIATIONS, out=matrix)


def _joined(batches: Iterable[tuple[Array, Array]]) -> Iterator[tuple[Array, Array]]:
    """Join batches into larger ones, which a model scores more quickly."""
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
