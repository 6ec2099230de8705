"""Graph-free learners on means over neighbourhoods that are computed once, as in SIGN.

A few passes over the edges are all that they need of the graph, and they can learn from a sample
of the labels. So they are the first to be tried on a large graph.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import scipy.sparse as sp

from seesaw import mapped
from seesaw.arrays import Array, Matrix, row_blocks
from seesaw.features.data import Data
from seesaw.features.diffusion import out_of_fold, placed, weighted_means
from seesaw.features.neighbours import Neighbours
from seesaw.features.reduction import fit_projection
from seesaw.method.base import Method
from seesaw.method.featurizer import Batches, FeaturePlan, Featurizer, TrainingSet
from seesaw.method.fitted import Inputs
from seesaw.method.linear import Linear
from seesaw.method.pipeline import Pipeline
from seesaw.method.supervised import MLP
from seesaw.method.traits import LABELS, Traits
from seesaw.method.trees import Trees
from seesaw.remote import RemoteRows
from seesaw.runtime import Runtime
from seesaw.settings import within
from seesaw.tasks.label_target import LabelSupervision
from seesaw.tasks.supervision import Supervision

_MOST_COLUMNS = 128  # wider attributes are projected
_MOST_FOLDS = 5
_FIRST_EXAMPLES, _PROMOTION = 30_000, 4
_MOST_TO_STOP_BY = _MOST_TO_PROJECT_BY = 20_000
_MOST_CELLS = 1 << 26  # of the table that is learned from, which torch and LightGBM may copy


@dataclass(frozen=True)
class NeighbourMeans(Featurizer):
    step_name = "aggregates"
    version = 3
    streams = True

    hops: int = within(2, 1, 9)
    labels: bool = True  # the mean training label one and two hops away
    # It learns from a sample of so many training nodes. 0 means as many as make a table of 256 MB.
    cases: int = within(0, 0)

    @property
    def traits(self) -> Traits:
        return Traits(
            predicts=LABELS,
            reads_matrix=True,
            reads_labels=self.labels,
            needs_labels=True,
            has_vectors=False,
            is_inductive=True,
        )

    def narrowed(self, data: Data) -> Data:
        return Data(data.adjacency, data.attributes)

    def _width(self, data: Data, outputs: int) -> int:
        return (self.hops + 1) * min(data.columns, _MOST_COLUMNS) + 2 * outputs + 1

    def estimate_memory(self, data: Data, outputs: int) -> int:
        cells = data.nodes * self._width(data, outputs)
        return cells + 2 * min(cells, _MOST_CELLS) + 6 * data.nodes * outputs

    def scaled(self, supervision: Supervision) -> dict[str, object]:
        return {"cases": _FIRST_EXAMPLES} if len(supervision.train) > _FIRST_EXAMPLES else {}

    def promoted(self, supervision: Supervision) -> dict[str, object]:
        if not self.cases:
            return {}
        more = _PROMOTION * self.cases
        return {"cases": more if more < len(supervision.train) else 0}

    def fit(
        self, data: Data, supervision: Any, learner: Method, seed: int, runtime: Runtime
    ) -> TrainingSet:
        rng, prior = np.random.default_rng(seed), supervision.train_targets.mean(axis=0)
        plan, attributes = {"prior": prior}, data.attributes
        assert attributes is not None
        if sp.issparse(attributes[:1]) or data.columns > _MOST_COLUMNS:
            some = attributes[_sample(data.nodes, _MOST_TO_PROJECT_BY, rng)]
            plan["projection"] = fit_projection(some, _MOST_COLUMNS)
        neighbours = Neighbours(data.adjacency, runtime)
        blocks = self._blocks(Inputs(data, supervision), neighbours, plan, runtime)
        most = _MOST_CELLS // self._width(data, supervision.outputs)
        train = _sample(len(supervision.train), min(self.cases or most, most), rng)
        val = _sample(len(supervision.val), _MOST_TO_STOP_BY, rng)
        labels = replace(
            supervision,
            train=np.arange(len(train)),
            train_labels=supervision.train_labels[train],
            val=len(train) + np.arange(len(val)),
            val_labels=supervision.val_labels[val],
        )
        rows = np.concatenate([supervision.train[train], supervision.val[val]])
        table = _table(blocks, rows)
        if self.labels:  # two hops lead back to the node itself
            table[: len(train), -labels.outputs :] = _out_of_fold(
                neighbours, supervision, train, prior
            )
        return TrainingSet(plan, table, labels, lambda _: _tables(blocks))

    def transform(self, plan: FeaturePlan, inputs: Inputs, runtime: Runtime) -> Batches:
        return _tables(
            self._blocks(inputs, Neighbours(inputs.data.adjacency, runtime), plan, runtime)
        )

    def _blocks(
        self, inputs: Inputs, neighbours: Neighbours, plan: dict[str, Array], runtime: Runtime
    ) -> list[Array]:
        """Return the columns of every node, in blocks that are never joined whole."""
        own, labels, advance = inputs.data.attributes, inputs.labels, runtime.unheard().pace()
        assert own is not None
        if "projection" in plan:
            own = _projected(own, plan["projection"])
        blocks = [own.toarray() if sp.issparse(own) else own]  # new data may have more zeros
        for hop in range(1, self.hops + 1):
            means = neighbours.means if hop < self.hops else neighbours.means_by_rows
            blocks.append(means(blocks[-1]))
            advance(hop / (self.hops + 1))
        blocks.append(np.log1p(neighbours.edges.degrees[:, None], dtype=np.float32))
        if self.labels:
            blocks += _labels_around(neighbours, labels.train, labels.train_targets, plan["prior"])
        return blocks


def _projected(matrix: Matrix, projection: Array) -> Matrix:
    if not mapped.spills() or isinstance(matrix, RemoteRows):
        return matrix @ projection
    return mapped.by_rows(lambda rows: matrix[rows] @ projection, np.arange(matrix.shape[0]))


def _labels_around(
    neighbours: Neighbours, train: Array, targets: Array, prior: Array
) -> list[Array]:
    """Return the mean of these nodes' labels one hop from each node, and two hops from it."""
    near = neighbours.means(placed(targets, train, len(neighbours.edges.degrees)))
    far = neighbours.means(near)
    for rows in row_blocks(*near.shape):
        near[rows, :-1] = weighted_means(
            near[rows] * neighbours.edges.degrees[rows, None], prior, 0.5
        )
        far[rows, :-1] = weighted_means(far[rows], prior, 0.02)
    return [near[:, :-1], far[:, :-1]]


def _out_of_fold(
    neighbours: Neighbours, labels: LabelSupervision, sample: Array, prior: Array
) -> Array:
    """Return the labels two hops from some training nodes, each without those of its own fold."""
    count, targets = math.ceil(_MOST_FOLDS * len(sample) / len(labels.train)), labels.train_targets
    found = np.empty((len(sample), labels.outputs), np.float32)
    for is_asked, is_used in out_of_fold(sample, sample, count):
        others = np.delete(np.arange(len(targets)), sample[~is_used])
        far = _labels_around(
            neighbours, labels.train[others], mapped.taken(targets, others), prior
        )[1]
        found[is_asked] = far[labels.train[sample[is_asked]]]
    return found


def _sample(count: int, most: int, rng: np.random.Generator) -> Array:
    return np.sort(rng.choice(count, most, replace=False)) if most < count else np.arange(count)


def _table(blocks: list[Array], rows: Array) -> Array:
    table = np.empty((len(rows), sum(block.shape[1] for block in blocks)), np.float32)
    for some in row_blocks(*table.shape):
        np.concatenate([block[rows[some]] for block in blocks], axis=1, out=table[some])
    return table


def _tables(blocks: list[Array]) -> Iterator[tuple[Array, Array]]:
    for rows in row_blocks(len(blocks[0]), sum(block.shape[1] for block in blocks)):
        yield (
            np.arange(rows.start, rows.stop),
            np.hstack([block[rows] for block in blocks], dtype=np.float32),
        )


_SPACE = {"hops": (1, 2, 3), "labels": ("true", "false")}

METHODS = (
    Pipeline(
        NeighbourMeans(),
        MLP.with_settings(
            {"input_dropout": 0, "dropout": 0.3, "epochs": 1000, "check_every": 10, "patience": 8}
        ),
        name="sign",
        summary="An MLP on means of attributes and labels over neighbourhoods, computed once",
        citation="Frasca et al. 2020",
        search_space={**_SPACE, "dim": (64, 128, 256), "dropout": (0.1, 0.3, 0.5)},
    ),
    Pipeline(
        NeighbourMeans(),
        Linear(),
        name="sign-linear",
        summary="A linear model on those means",
        citation="Wu et al. 2019",
        search_space=_SPACE,
    ),
    Pipeline(
        NeighbourMeans(),
        Trees(lr=0.15, leaves=31, rounds=100),
        name="sign-trees",
        summary="Boosted trees on those means",
        search_space={**_SPACE, "leaves": (15, 31, 63)},
    ),
)
