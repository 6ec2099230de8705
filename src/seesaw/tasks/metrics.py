"""Scores. Each takes the truth and a model's scores for the same cases.

A verdict resamples them thousands of times, where scikit-learn's checks of its input would take
longer than the sums, so they are written out here and tested against it.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from seesaw.arrays import Array
from seesaw.errors import DivergedError


def chosen_labels(scores: Array) -> Array:
    """In a multi-label task: those likelier than not, and always the likeliest."""
    chosen: Array = scores >= 0.5
    chosen[np.arange(len(scores)), scores.argmax(axis=1)] = True
    return chosen


def accuracy(labels: Array, scores: Array) -> float:
    return float(np.mean(scores.argmax(axis=1) == labels))


def _overlaps(labels: Array, scores: Array) -> tuple[Array, Array]:
    """For each class: its right guesses, and its guesses plus its members."""
    if labels.ndim == 2:
        chosen = chosen_labels(scores)
        return (chosen * labels).sum(axis=0), chosen.sum(axis=0) + labels.sum(axis=0)
    guesses = scores.argmax(axis=1)
    sizes = np.bincount(np.concatenate([guesses, labels]))
    return np.bincount(labels[guesses == labels], minlength=len(sizes)), sizes


def macro_f1(labels: Array, scores: Array) -> float:
    right, sizes = _overlaps(labels, scores)
    return float(np.mean(2 * right[sizes > 0] / sizes[sizes > 0]))


def micro_f1(labels: Array, scores: Array) -> float:
    right, sizes = _overlaps(labels, scores)
    return float(2 * right.sum() / sizes.sum())


def roc_auc(truth: Array, scores: Array) -> float:
    """For two classes, or for links. NaN where only one of the two occurs."""
    if not np.isfinite(scores).all():
        raise DivergedError("a score")
    scores = scores if scores.ndim == 1 else scores[:, 1]
    positives, negatives = scores[truth == 1], np.sort(scores[truth != 1])
    if not (len(positives) and len(negatives)):
        return float("nan")
    below = np.searchsorted(negatives, positives) + np.searchsorted(negatives, positives, "right")
    return float(below.mean() / 2 / len(negatives))


def hits(positive: Array, scores: Array) -> Array:
    """Whether each positive is strictly above the 50th best negative (or the worst, of fewer)."""
    above: Array = scores[positive] > np.sort(scores[~positive])[-50:][0]
    return above


def hits_at_50(positive: Array, scores: Array) -> float:
    return float(hits(positive, scores).mean()) if 0 < positive.mean() < 1 else float("nan")


def mae(values: Array, scores: Array) -> float:
    return float(np.abs(scores[:, 0] - values).mean(dtype=np.float64))


def rmse(values: Array, scores: Array) -> float:
    return float(np.sqrt(np.square(scores[:, 0] - values).mean(dtype=np.float64)))


def r2(values: Array, scores: Array) -> float:
    return 1 - rmse(values, scores) ** 2 / float(values.var()) if np.ptp(values) else float("nan")


def few_cases_variance(cases: int) -> float:
    """Added to a difference's variance, so that a few cases that agree don't look certain."""
    return 2 / cases**2


@dataclass(frozen=True)
class Metric:
    title: str
    measure: Callable[[Array, Array], float]
    is_error: bool = False  # in the label's own unit, and less is better; otherwise a fraction

    @property
    def sign(self) -> int:
        return -1 if self.is_error else 1

    def text(self, value: float, *, signed: bool = False) -> str:
        """A score or a difference: in percent, unless it is an error."""
        plus = "+" if signed else ""
        return f"{value:{plus}.4g}" if self.is_error else f"{100 * value:{plus}z.1f}"


METRICS = {
    "accuracy": Metric("accuracy", accuracy),
    "macro_f1": Metric("macro-F1", macro_f1),
    "micro_f1": Metric("micro-F1", micro_f1),
    "roc_auc": Metric("ROC-AUC", roc_auc),
    "r2": Metric("R²", r2),
    "mae": Metric("mean absolute error", mae, is_error=True),
    "rmse": Metric("root mean squared error", rmse, is_error=True),
    "hits@50": Metric("Hits@50", hits_at_50),
}
