"""Boosted trees for links, on a pair's heuristics, longer paths and likeness."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from seesaw.arrays import Array, Sparse
from seesaw.features.data import Data
from seesaw.features.links.likeness import PairColumns, weighted_words, word_weights
from seesaw.features.links.scorers import pair_by_pair
from seesaw.features.reduction import fit_projection
from seesaw.method.forest import tree_predictor
from seesaw.method.links.base import links_of, projected
from seesaw.method.links.heuristics import COUNTS_PATHS
from seesaw.method.links.ranker import Candidates, LinkRanker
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
class PairTrees(LinkRanker):
    step_name = "pair-trees"
    version = 2

    attributes: bool = True
    # Of non-edges whose ends are close: it orders near pairs better, and all pairs worse.
    hard_weight: float = within(0.1, 0)

    @property
    def traits(self) -> Traits:
        return replace(COUNTS_PATHS, reads_matrix=self.attributes)

    def plan(self, data: Data, supervision: LinkSupervision, seed: int, runtime: Runtime) -> Bundle:
        arrays = {"projection": fit_projection(data.attributes, _WIDTH)} if self.attributes else {}
        weights = word_weights(data.attributes, data.adjacency) if self.attributes else None
        return Bundle(arrays | ({} if weights is None else {"word_weights": weights}))

    def validation(self, data: Data, supervision: LinkSupervision, plan: Bundle) -> Any:
        columns = PairColumns(data.adjacency, *_described(data, plan.arrays))
        return columns.of(supervision.val.pairs), supervision.val.linked

    def training_pairs(
        self, data: Data, supervision: LinkSupervision, plan: Bundle, seed: int, runtime: Runtime
    ) -> Iterator[Candidates]:
        """Describe each fold's edges as they look once taken out of the graph, and non-edges."""
        edges, sides = supervision.train, supervision.sides
        attributes, rng = _described(data, plan.arrays), np.random.default_rng(seed)
        folds, taken = np.array_split(rng.permutation(edges), _FOLDS), pair_codes(edges, data.nodes)
        used, advance = min(_ENOUGH_EDGES // len(folds[0]) + 1, _FOLDS), runtime.pace()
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
            for done, (pairs, label, weight) in enumerate(kinds, len(kinds) * index + 1):
                yield Candidates(
                    columns.of(pairs), *(np.full(len(pairs), x) for x in (label, weight))
                )
                advance(done / (len(kinds) * used + 2))  # the held-out pairs are yet to come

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
