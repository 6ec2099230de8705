"""Making probabilities mean what they say, by a slope and a shift fitted on validation."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import expit, log_softmax, logit, softmax

from seesaw.arrays import Array

_LEAST = 1e-6
_LEAST_FOR_A_RATE = 30  # examples of each class
_MOST_EXAMPLES = 5000
_MOST_SCORES, _LEAST_OF_A_CLASS = 200_000, 500


@dataclass(frozen=True)
class Calibration:
    """A map from a model's scores to the delivered ones. This one changes nothing."""

    slope: float = 1.0
    shift: float = 0.0
    least: float | None = None  # of a number

    def apply(self, scores: Array) -> Array:
        return scores if self.least is None else np.maximum(scores, self.least)

    @classmethod
    def fit(cls, scores: Array, targets: Array, *, may_shift: bool = True) -> Self:
        """Fit to the truth. Without `may_shift`, no predicted class changes."""
        return cls()

    def to_rate(self, calibrated: Array, targets: Array) -> "Calibration | None":
        """Return the further map under which these scores have the mean of the truth, if any."""
        return None

    @staticmethod
    def mean(scores: list[Array], weights: list[float]) -> Array:
        """Return the weighted mean of several models' calibrated scores."""
        return np.asarray(np.average(scores, axis=0, weights=weights))


class LogOdds(Calibration):
    """Platt's method, short of its last step: models of links are blended as log-odds."""

    def apply(self, scores: Array) -> Array:
        # A block of lists is large, and nothing else holds it.
        moved = scores if scores.ndim == 2 else scores.astype(np.float64)
        moved *= self.slope
        if self.shift:
            moved += self.shift
        return moved

    @classmethod
    def fit(cls, scores: Array, targets: Array, *, may_shift: bool = True) -> Self:
        return cls(**vars(Platt.fit(scores, targets)))

    @staticmethod
    def mean(scores: list[Array], weights: list[float]) -> Array:
        total = scores[0]
        total *= weights[0] / sum(weights)
        for own, weight in zip(scores[1:], weights[1:], strict=True):
            own *= weight / sum(weights)
            total += own
        return total


class Platt(Calibration):
    """Platt's method on log-odds, with one slope and shift for every column."""

    def apply(self, scores: Array) -> Array:
        chance: Array = expit(self.slope * self._log_odds(scores.astype(np.float64)) + self.shift)
        return chance

    @classmethod
    def fit(cls, scores: Array, targets: Array, *, may_shift: bool = True) -> Self:
        from scipy.optimize import minimize

        # A rare class of two needs more examples to show how often it comes.
        rarest = targets.mean(axis=0).min() if targets.shape[1:] == (2,) else 1
        enough = max(_MOST_EXAMPLES, int(_LEAST_OF_A_CLASS / max(rarest, 1e-6)))
        every = max(len(scores) // enough, scores.size // _MOST_SCORES) + 1
        scores, targets = scores[::every], targets[::every]
        # One imagined mistake, so that a few examples that are all right don't claim certainty.
        doubt = 1 / (len(scores) + 1)
        targets = (1 - doubt) * targets.astype(np.float64) + doubt / cls._outcomes(scores)

        odds = cls._log_odds(scores.astype(np.float64))

        def loss(point: Array) -> tuple[float, Array]:
            slope = np.exp(point[0])
            total, errors = cls._errors(slope * odds + point[1], targets)
            gradient = np.array([slope * np.vdot(errors, odds), errors.sum()]) + point / 5
            return (point @ point / 10 + total) / len(scores), gradient / len(scores)

        bounds = [(-4, 4), (-20, 20) if may_shift else (0, 0)]
        best = minimize(loss, np.zeros(2), method="L-BFGS-B", jac=True, bounds=bounds).x
        return cls(float(np.exp(best[0])), float(best[1]))

    @staticmethod
    def _log_odds(scores: Array) -> Array:
        return scores

    @staticmethod
    def _outcomes(scores: Array) -> int:
        return 2

    @staticmethod
    def _errors(odds: Array, targets: Array) -> tuple[float, Array]:
        """Return the cross-entropy, and its gradient by the log-odds."""
        return float(np.sum(np.logaddexp(0, odds) - targets * odds)), expit(odds) - targets


class PlattOnProbabilities(Platt):
    @staticmethod
    def _log_odds(scores: Array) -> Array:
        return np.asarray(logit(scores.clip(_LEAST, 1 - _LEAST)))


class PlattOnTwoClasses(PlattOnProbabilities):
    """The second class is calibrated, and the first gets the rest."""

    def apply(self, scores: Array) -> Array:
        chance = super().apply(scores[:, 1])
        return np.column_stack([1 - chance, chance])

    @staticmethod
    def _log_odds(scores: Array) -> Array:
        return PlattOnProbabilities._log_odds(scores if scores.ndim == 1 else scores[:, 1])

    @staticmethod
    def _errors(odds: Array, targets: Array) -> tuple[float, Array]:
        total, errors = Platt._errors(odds, targets[:, 1])
        return 2 * total, 2 * errors  # each class counts, as each column does in the others

    def to_rate(self, calibrated: Array, targets: Array) -> Calibration | None:
        from scipy.optimize import brentq

        odds, rate = self._log_odds(calibrated[:, 1].astype(float)), targets[:, 1].mean()
        if min(rate, 1 - rate) * len(targets) < _LEAST_FOR_A_RATE:
            return None
        return type(self)(1.0, brentq(lambda shift: expit(odds + shift).mean() - rate, -30, 30))


class Temperature(Platt):
    """Temperature scaling of the probabilities of several classes. The shift is not used."""

    def apply(self, scores: Array) -> Array:
        return np.asarray(softmax(self.slope * self._log_odds(scores.astype(np.float64)), axis=1))

    @staticmethod
    def _log_odds(scores: Array) -> Array:
        return np.asarray(np.log(scores.clip(_LEAST)))

    @staticmethod
    def _outcomes(scores: Array) -> int:
        return int(scores.shape[1])

    @staticmethod
    def _errors(odds: Array, targets: Array) -> tuple[float, Array]:
        logs = log_softmax(odds, axis=1)
        known = targets.sum(axis=1, keepdims=True)
        return -float(np.vdot(targets, logs)), known * np.exp(logs) - targets
