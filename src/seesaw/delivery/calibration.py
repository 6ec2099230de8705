"""Making probabilities mean what they say, by a slope and a shift fitted on validation."""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit, logit, softmax

from seesaw.arrays import Array
from seesaw.tasks.metrics import Kind

_LEAST = 1e-6
_MOST_CASES = 5000


@dataclass(frozen=True)
class Calibration:
    """Temperature scaling for several classes, Platt's for yes or no, and none for a number."""

    slope: float = 1.0
    shift: float = 0.0

    def apply(self, scores: Array, kind: Kind) -> Array:
        if kind == "regression":
            return scores
        scores = scores.astype(np.float64)
        if kind == "multiclass":
            return np.asarray(softmax(self.slope * np.log(scores.clip(_LEAST)), axis=1))
        odds = scores if kind == "links" else logit(scores.clip(_LEAST, 1 - _LEAST))
        chance: Array = expit(self.slope * odds + self.shift)
        return np.column_stack([1 - chance[:, 1], chance[:, 1]]) if kind == "binary" else chance

    @classmethod
    def fit(cls, scores: Array, targets: Array, kind: Kind) -> "Calibration":
        from scipy.optimize import minimize

        if kind == "regression":
            return cls()
        every = len(scores) // _MOST_CASES + 1
        scores, targets = scores[::every], targets[::every]
        # One imagined mistake, so that a few cases that are all right don't claim certainty.
        doubt, even = 1 / (len(scores) + 1), 1 / (scores.shape[1] if kind == "multiclass" else 2)
        targets = (1 - doubt) * targets + doubt * even

        def loss(point: Array) -> float:
            chance = cls(np.exp(point[0]), point[1]).apply(scores, kind).clip(1e-12, 1 - 1e-12)
            against = 0 if kind == "multiclass" else (1 - targets) * np.log1p(-chance)
            return float(
                (point @ point / 10 - np.sum(targets * np.log(chance) + against)) / len(scores)
            )

        best = minimize(loss, np.zeros(2), method="L-BFGS-B", bounds=[(-4, 4), (-20, 20)]).x
        return cls(float(np.exp(best[0])), float(best[1]))
