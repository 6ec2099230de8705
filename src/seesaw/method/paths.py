"""Linear models, trees and a small network on means along paths of types."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from seesaw.arrays import Array, unique
from seesaw.features.data import Data
from seesaw.features.paths import ATTRIBUTES, Walker, choose_paths, fit_sources
from seesaw.method.base import Method
from seesaw.method.featurizer import Batches, FeaturePlan, Featurizer, TrainingSet
from seesaw.method.fitted import Inputs
from seesaw.method.linear import Linear
from seesaw.method.pipeline import Pipeline
from seesaw.method.supervised import MLP
from seesaw.method.traits import LABELS, Traits
from seesaw.method.trees import SEARCH_SPACE, Trees
from seesaw.runtime import Runtime
from seesaw.settings import within
from seesaw.store.bundles import Bundle, grouped
from seesaw.store.keys import content_key
from seesaw.tasks.label_target import LabelSupervision

_CELLS_AT_ONCE = 1 << 26


@dataclass(frozen=True)
class PathFeatures(Featurizer):
    step_name = "paths"
    version = 2

    hops: int = within(4, 1, 9)  # the length of the longest path
    paths: int = within(16, 0)  # how many blocks are kept of those beyond one hop
    width: int = within(64, 1)  # of each kind's attributes, once they are projected

    @property
    def traits(self) -> Traits:
        return Traits(
            predicts=LABELS,
            reads_matrix=True,
            reads_labels=True,
            reads_types=True,
            reads_edge_columns=True,
            needs_labels=True,
            has_vectors=False,
            is_inductive=True,
            follows_direction=True,
        )

    def estimate_memory(self, data: Data, outputs: int) -> int:
        kinds = len(data.view.kinds) if data.view else 1
        return data.nodes * (kinds + 3) * (self.width + outputs) + 2 * _CELLS_AT_ONCE

    def fit(
        self, data: Data, supervision: Any, learner: Method, seed: int, runtime: Runtime
    ) -> TrainingSet:
        assert data.view is not None
        labels = supervision.train, supervision.train_labels
        key = content_key(self.hops, self.paths, self.width, data.attributes, labels)
        if key not in data.view.memo:
            data.view.memo[key] = self._plan(data, supervision, runtime)
        plan, train, val = data.view.memo[key], supervision.train, supervision.val
        blocks = _blocks(Inputs(data, supervision), plan, np.concatenate([train, val]))
        labelled = replace(
            supervision, train=np.arange(len(train)), val=len(train) + np.arange(len(val))
        )
        widths = np.array([block.shape[1] for block in blocks], np.int64)
        return TrainingSet(
            plan | {"widths": widths}, _table(blocks, len(train) + len(val)), labelled
        )

    def _plan(
        self, data: Data, supervision: LabelSupervision, runtime: Runtime
    ) -> dict[str, Array]:
        assert data.view is not None
        plan = grouped("sources", fit_sources(data.view, data.attributes, self.width))
        plan["prior"] = supervision.train_targets.mean(axis=0)
        walker = _walker(Inputs(data, supervision), plan)
        chosen, gains = choose_paths(walker, self.hops, self.paths, runtime.unheard().pace())
        rows = [
            [source, kind, *path, *[-1] * (self.hops - len(path))] for path, source, kind in chosen
        ]
        blocks = np.array(rows, np.int64).reshape(-1, self.hops + 2)
        labelled = unique(
            data.view.node_kinds[np.concatenate([supervision.train, supervision.val])]
        )
        return plan | {"blocks": blocks, "gains": gains, "kinds": labelled}

    def scaling(self, matrix: Array, plan: FeaturePlan) -> tuple[Array, Array]:
        """Make each block about as long as it is telling. Attributes keep their proportions."""
        centre, spread = matrix.mean(axis=0, dtype=float), matrix.std(axis=0, dtype=float)
        scales = []
        parts = np.split(spread, np.cumsum(plan["widths"]))
        for part, source, gain in zip(parts, plan["blocks"][:, 0], plan["gains"], strict=False):
            scale = np.full(len(part), np.sqrt(np.mean(part**2))) if source == ATTRIBUTES else part
            share = (max(gain, 0) + 0.05) / (max(plan["gains"].max(), 0) + 0.05)
            scales.append(scale.clip(1e-3) * np.sqrt(len(part) / share))
        return centre, np.concatenate([*scales, [1.0]])

    def transform(self, plan: FeaturePlan, inputs: Inputs, runtime: Runtime) -> Batches:
        assert inputs.data.view is not None
        rows = np.flatnonzero(np.isin(inputs.data.view.node_kinds, plan["kinds"]))
        count = len(rows) * len(plan["centre"]) // _CELLS_AT_ONCE + 1
        for part in np.array_split(rows, count) if len(rows) else ():
            yield part, _table(_blocks(inputs, plan, part), len(part))


def _walker(inputs: Inputs, plan: FeaturePlan) -> Walker:
    data, labels = inputs.data, inputs.labels
    assert data.view is not None
    sources, known = Bundle(Bundle(plan).group("sources")), (labels.train, labels.train_targets)
    return Walker(data.view, data.attributes, sources, inputs.origin, *known, plan["prior"])


def _blocks(inputs: Inputs, plan: FeaturePlan, rows: Array) -> list[Array]:
    walker = _walker(inputs, plan)
    return [
        walker.block(tuple(step for step in path if step >= 0), source, kind, rows)
        for source, kind, *path in plan["blocks"].tolist()
    ]


def _table(blocks: list[Array], rows: int) -> Array:
    return np.hstack([*blocks, np.zeros((rows, 1), np.float32)])  # so that it is never empty


_PATHS = {"paths": (8, 16, 32), "width": (16, 32, 64)}
_SOURCE = "Yang et al. 2023"

METHODS = (
    Pipeline(
        PathFeatures(),
        Linear(),
        name="path-linear",
        summary="A linear model on attributes, edge columns and labels, averaged along typed paths",
        citation=_SOURCE,
        search_space=_PATHS,
    ),
    Pipeline(
        PathFeatures(width=16),
        Trees(),
        name="path-trees",
        summary="Boosted trees on those means",
        search_space=SEARCH_SPACE,
    ),
    Pipeline(
        PathFeatures(),
        MLP.with_settings({"layers": 1, "dim": 256, "input_dropout": 0.5}),
        name="path-mlp",
        summary="An MLP on those means",
        citation=_SOURCE,
        search_space={
            key: MLP.search_space[key] for key in ("layers", "input_dropout", "shrinkage")
        },
    ),
)
