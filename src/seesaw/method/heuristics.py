"""The simple rules for links, which learn nothing."""

from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np

from seesaw.arrays import Array, degrees, undirected
from seesaw.features.data import Data
from seesaw.features.structure import path_counts
from seesaw.method.base import Method
from seesaw.method.fitted import Inputs
from seesaw.method.traits import LINKS, Role, Traits
from seesaw.runtime import Runtime
from seesaw.store.bundles import Bundle
from seesaw.tasks.base import Predictor, Supervision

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
        return replace(COUNTS_PATHS, role=Role.RULE)

    def train(self, data: Data, supervision: Any, seed: int, runtime: Runtime) -> Bundle:
        return Bundle({}, {"parameters": 0})

    def apply(self, weights: Bundle, inputs: Inputs, runtime: Runtime) -> dict[str, Array]:
        return {}

    def predictor(self, data: Data, step: Bundle, supervision: Supervision) -> Predictor:
        # A logarithm keeps the order, and suits the calibration that follows.
        if self.popularity:
            logs = np.log1p(degrees(data.adjacency), dtype=np.float32)
            return lambda pairs: logs[pairs].sum(axis=1)
        both_ways, column = undirected(data.adjacency), ("one", "log", "degree").index(self.weight)
        return lambda pairs: np.log(path_counts(both_ways, pairs)[:, column] + 1e-4)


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
