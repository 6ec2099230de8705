"""The simple rules for links, which learn nothing."""

from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np

from seesaw.arrays import Array, Sparse, undirected
from seesaw.features.data import Data
from seesaw.features.links.factors import Factors, scaled, sizes
from seesaw.features.links.known import Lists, Pairs
from seesaw.features.links.scorers import LinkSelection, by_relation
from seesaw.features.structure import path_counts
from seesaw.method.base import Method
from seesaw.method.fitted import Inputs
from seesaw.method.links.base import links_of
from seesaw.method.traits import LINKS, Role, Traits
from seesaw.runtime import Runtime
from seesaw.store.bundles import Bundle
from seesaw.tasks.supervision import Predictor, Supervision

COUNTS_PATHS = Traits(
    predicts=LINKS, needs_labels=True, has_vectors=False, is_inductive=True, ignores_weights=True
)


@dataclass(frozen=True)
class Heuristic(Method):
    """A pair's shared neighbours, each counted as 1, 1 / log degree or 1 / degree."""

    step_name = "heuristic"

    weight: Literal["one", "log", "degree"] = "one"
    popularity: bool = False  # the product of the two degrees instead

    @property
    def traits(self) -> Traits:
        return replace(
            COUNTS_PATHS, role=Role.RULE, scores_lists=True, follows_direction=self.popularity
        )

    def train(self, data: Data, supervision: Any, seed: int, runtime: Runtime) -> Bundle:
        return Bundle({}, {"parameters": 0})

    def apply(self, weights: Bundle, inputs: Inputs, runtime: Runtime) -> dict[str, Array]:
        return {}

    def predictor(self, data: Data, step: Bundle, supervision: Supervision) -> Predictor:
        links, both_ways = links_of(supervision), undirected(data.adjacency)
        if self.popularity and not links.is_unordered:
            return by_relation(links, lambda relation: _popularity(links.matrix(relation)))
        degrees, column = sizes(both_ways, 0), ("one", "log", "degree").index(self.weight)
        logs, pattern = np.log1p(degrees), both_ways.astype(bool).astype(np.float32)
        shares = (np.ones_like(degrees), 1 / np.log(degrees.clip(2)), 1 / degrees.clip(1))[column]

        def factors(relation: int) -> Factors:
            sources, targets = (pattern[links.candidates(relation, side)] for side in (0, 1))
            return (
                _popularity(links.matrix(relation))
                if self.popularity
                else Factors(scaled(sources, columns=shares), targets)
            )

        lists = by_relation(links, factors, is_symmetric=True)

        # A logarithm keeps the order, and suits the calibration that follows.
        def score(examples: LinkSelection) -> Array:
            if isinstance(examples, Lists):
                return (
                    lists(examples)
                    if self.popularity
                    else np.log(lists(examples) + np.float32(1e-4))
                )
            ends = Pairs.of(examples).ends
            if self.popularity:
                return np.asarray(logs[ends].sum(axis=1))
            return np.asarray(np.log(path_counts(both_ways, ends)[:, column] + 1e-4))

        return score


def _popularity(known: Sparse) -> Factors:
    sources, targets = (np.log1p(sizes(known, side)) for side in (0, 1))
    return Factors(sources[:, None], np.ones((len(targets), 1)), bias=targets)


METHODS = (
    Heuristic(
        "one",
        name="common-neighbours",
        summary="How many neighbours a pair shares",
        citation="Liben-Nowell and Kleinberg 2003",
    ),
    Heuristic(
        "log",
        name="adamic-adar",
        summary="Shared neighbours, each over the log of its degree",
        citation="Adamic and Adar 2003",
    ),
    Heuristic(
        "degree",
        name="resource-allocation",
        summary="Shared neighbours, each over its degree",
        citation="Zhou et al. 2009",
    ),
    Heuristic(
        popularity=True,
        name="popularity",
        summary="The product of a pair's degrees",
        citation="Liben-Nowell and Kleinberg 2003",
    ),
)
