"""A weighted mean of methods, each a mean over its seeds."""

from dataclasses import dataclass

import numpy as np

from seesaw.arrays import Array
from seesaw.catalogue.recipes import Neural, Recipe
from seesaw.delivery.calibration import Calibration
from seesaw.store.bundles import Bundle
from seesaw.tasks.metrics import Kind


@dataclass(frozen=True)
class Member:
    method: str
    recipe: Recipe
    decoder: Neural
    seeds: list[dict[str, Bundle]]  # each one's weights, by step
    calibration: Calibration
    weight: float  # 0 if it is kept only for its vectors, or to serve other graphs


def blend(members: list[Member], scores: list[Array], last: Calibration, kind: Kind) -> Array:
    """`scores` holds each member's mean over its seeds."""
    calibrated = [m.calibration.apply(s, kind) for m, s in zip(members, scores, strict=True)]
    if len(members) == 1:
        return calibrated[0]
    return last.apply(np.average(calibrated, axis=0, weights=[m.weight for m in members]), kind)
