"""Boosted trees for links, on a pair's heuristics, longer paths and likeness."""

from dataclasses import dataclass, replace

import numpy as np

from seesaw.arrays import Array, Sparse
from seesaw.features.data import Data
from seesaw.features.links.likeness import PairColumns, weighted_words, word_weights
from seesaw.features.links.scorers import pair_by_pair
from seesaw.features.reduction import fit_projection
from seesaw.method.boosting import Boosting
from seesaw.method.fitted import Inputs
from seesaw.method.forest import tree_predictor
from seesaw.method.links.base import links_of, projected
from seesaw.method.links.heuristics import COUNTS_PATHS
from seesaw.method.traits import Traits
from seesaw.runtime import Runtime
from seesaw.settings import within
from seesaw.store.bundles import Bundle
from seesaw.tasks.links.supervision import LinkSupervision
from seesaw.tasks.links.unordered import (
    near_non_edges,
    only_pairs,
    pair_codes,
    random_pairs,
    unlinked,
)
from seesaw.tasks.supervision import Predictor, Supervision

_WIDTH = 128
_FOLDS = 10
_ENOUGH_EDGES = 30_000


@dataclass(frozen=True)
class PairTrees(Boosting):
    step_name = "pair-trees"
    version = 2

    attributes: bool = True
    # Of non-edges whose ends are close: it orders near pairs better, and all pairs worse.
    hard_weight: float = within(0.1, 0)

    @property
    def traits(self) -> Traits:
        return replace(COUNTS_PATHS, reads_matrix=self.attributes)

    def train(
        self, data: Data, supervision: LinkSupervision, seed: int, runtime: Runtime
    ) -> Bundle:
        arrays = {"projection": fit_projection(data.attributes, _WIDTH)} if self.attributes else {}
        weights = word_weights(data.attributes, data.adjacency) if self.attributes else None
        arrays |= {} if weights is None else {"word_weights": weights}
        attributes, val = _described(data, arrays), supervision.val
        train = self._examples(data, attributes, supervision, np.random.default_rng(seed), runtime)
        stop = (
            supervision.choices["rounds"]
            if supervision.choices
            else (PairColumns(data.adjacency, *attributes).of(val.pairs), val.linked)
        )
        model, facts = self.boost({"objective": "binary"}, train, stop, seed, runtime)
        facts["parameters"] += sum(array.size for array in arrays.values())
        return Bundle(arrays | {"trees": model}, facts | {"choices": {"rounds": facts["rounds"]}})

    def _examples(
        self,
        data: Data,
        attributes: tuple[Array | None, Sparse | None],
        supervision: LinkSupervision,
        rng: np.random.Generator,
        runtime: Runtime,
    ) -> tuple[Array, Array, Array]:
        """Describe each fold's edges as they look once taken out of the graph, and non-edges."""
        edges, sides = supervision.train, supervision.sides
        folds, taken = np.array_split(rng.permutation(edges), _FOLDS), pair_codes(edges, data.nodes)
        used, advance = min(_ENOUGH_EDGES // len(folds[0]) + 1, _FOLDS), runtime.pace()
        rows, labels, weights = [], [], []
        for index, hidden in enumerate(fold[:_ENOUGH_EDGES] for fold in folds[:used]):
            rest = np.vstack(folds[:index] + folds[index + 1 :])
            columns = PairColumns(only_pairs(data.adjacency, rest), *attributes)
            drawn = random_pairs(data.nodes, sides, 3 * len(hidden), rng)
            near = near_non_edges(columns.both_ways, hidden, edges, sides is not None, rng)
            kinds = (
                (hidden, 1, 1.0),
                (unlinked(drawn, taken, data.nodes), 0, 1 / 3),
                (near, 0, self.hard_weight),
            )
            for pairs, label, weight in kinds:
                rows.append(columns.of(pairs))
                labels.append(np.full(len(pairs), label))
                weights.append(np.full(len(pairs), weight))
                advance(len(rows) / (len(kinds) * used + 2))  # the held-out pairs are yet to come
        return np.vstack(rows), np.concatenate(labels), np.concatenate(weights)

    def apply(self, weights: Bundle, inputs: Inputs, runtime: Runtime) -> dict[str, Array]:
        return {}

    def predictor(self, data: Data, step: Bundle, supervision: Supervision) -> Predictor:
        columns = PairColumns(data.adjacency, *_described(data, step.arrays))
        predict = tree_predictor(step.arrays["trees"])
        return pair_by_pair(
            links_of(supervision), lambda pairs: predict(columns.of(pairs.ends), raw_score=True)
        )


def _described(data: Data, arrays: dict[str, Array]) -> tuple[Array | None, Sparse | None]:
    return projected(data, arrays), weighted_words(data.attributes, arrays.get("word_weights"))


METHODS = (
    PairTrees(
        lr=0.1,
        min_leaf=30,
        column_share=0.5,
        hard_weight=0.03,
        name="pair-trees",
        summary="Boosted trees on those heuristics, longer paths and a pair's likeness",
        search_space={"hard_weight": (0.01, 0.03, 0.1, 0.3), "leaves": (8, 15, 31)},
    ),
)
