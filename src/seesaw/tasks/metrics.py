"""Scores. Each takes the truth and a model's scores for the same examples.

A verdict resamples them thousands of times, where scikit-learn's checks of its input would take
longer than the sums, so they are written out here and tested against it.
"""

import re
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from seesaw.arrays import Array
from seesaw.errors import DivergedError
from seesaw.numerals import written


def chosen_labels(scores: Array) -> Array:
    """Return the labels of a multi-label task that are likelier than not, and the likeliest."""
    if scores.dtype == bool:
        return scores
    chosen: Array = scores >= 0.5
    chosen[np.arange(len(scores)), scores.argmax(axis=1)] = True
    return chosen


def _decisions(labels: Array, scores: Array) -> Array:
    """Return the predicted classes or labels. Given those again, return them as they are."""
    if labels.ndim == 2:
        return chosen_labels(scores)
    return scores if scores.ndim == 1 else scores.argmax(axis=1)


def accuracy(labels: Array, scores: Array) -> float:
    return float(np.mean(_decisions(labels, scores) == labels))


def _overlaps(labels: Array, scores: Array) -> tuple[Array, Array]:
    """Count for each class its right guesses, and its guesses plus its members."""
    guesses = _decisions(labels, scores)
    if labels.ndim == 2:
        labels = labels.astype(bool, copy=False)
        right, guessed, members = (
            each.sum(axis=0, dtype=np.int32) for each in (guesses & labels, guesses, labels)
        )
        return right, guessed + members
    sizes = np.bincount(np.concatenate([guesses, labels]))
    return np.bincount(labels[guesses == labels], minlength=len(sizes)), sizes


def macro_f1(labels: Array, scores: Array) -> float:
    right, sizes = _overlaps(labels, scores)
    return float(np.mean(2 * right[sizes > 0] / sizes[sizes > 0]))


def micro_f1(labels: Array, scores: Array) -> float:
    right, sizes = _overlaps(labels, scores)
    return float(2 * right.sum() / sizes.sum())


def roc_auc(truth: Array, scores: Array) -> float:
    """Return the AUC of two classes or of links, or NaN where only one of the two occurs."""
    if not np.isfinite(scores).all():
        raise DivergedError("a score")
    if not 0 < (negatives := np.count_nonzero(truth != 1)) < len(truth):
        return float("nan")
    return float(_twice_beaten(truth, scores, np.sort).mean() / 2 / negatives)


def _twice_beaten(truth: Array, scores: Array, order: Callable[[Array], Array]) -> Array:
    """The positives come in this `order`. Searching for sorted ones is several times as fast."""
    scores = scores if scores.ndim == 1 else scores[:, 1]
    positives = order(np.compress(truth == 1, scores))
    negatives = np.sort(np.compress(truth != 1, scores))
    below: Array = np.searchsorted(negatives, positives)
    return np.asarray(below + np.searchsorted(negatives, positives, "right"))


def shares_beaten(truth: Array, scores: Array) -> Array:
    """Return for each positive the share of the negatives below it, with half of those tied."""
    return np.asarray(_twice_beaten(truth, scores, np.asarray) / 2 / np.count_nonzero(truth != 1))


def precisions(truth: Array, scores: Array) -> Array:
    """Return for each positive the share of positives among the examples that score as high."""
    own = -scores[truth == 1]
    found, asked = (np.searchsorted(np.sort(among), own, "right") for among in (own, -scores))
    return np.asarray(found / asked)


def average_precision(truth: Array, scores: Array) -> float:
    scores = scores if scores.ndim == 1 else scores[:, 1]
    return float(precisions(truth, scores).mean()) if 0 < truth.mean() < 1 else float("nan")


def _mean_of_examples(truth: Array, scores: Array) -> float:
    """Average a metric of lists, whose value for each example is the first of its scores."""
    return float(scores[:, 0].mean())


def k_of(metric: str) -> int | None:
    """Return the K of ndcg@K or recall@K, or None for any other name."""
    found = re.fullmatch(r"(?:ndcg|recall)@([1-9][0-9]{0,5})", metric)
    return int(found[1]) if found else None


def hits(positive: Array, scores: Array) -> Array:
    """Mark each positive strictly above the 50th best negative (or the worst, of fewer)."""
    above: Array = scores[positive] > np.sort(scores[~positive])[-50:][0]
    return above


def hits_at_50(positive: Array, scores: Array) -> float:
    return float(hits(positive, scores).mean()) if 0 < positive.mean() < 1 else float("nan")


def mae(values: Array, scores: Array) -> float:
    return float(np.abs(scores[:, 0] - values).mean(dtype=np.float64))


def rmse(values: Array, scores: Array) -> float:
    return float(np.sqrt(np.square(scores[:, 0] - values, dtype=np.float64).mean()))


def r2(values: Array, scores: Array) -> float:
    variance = float(values.var(dtype=np.float64))
    return 1 - rmse(values, scores) ** 2 / variance if variance else float("nan")


@dataclass(frozen=True)
class Metric:
    title: str
    measure: Callable[[Array, Array], float]
    is_error: bool = False  # in the label's own unit, and less is better; otherwise a fraction
    reads_decisions: bool = False  # only the predicted classes count, and not their probabilities
    follows_squared_error: bool = True  # what lowers the squared error tends to improve it
    least: float = 0.0  # of all scores

    def decide(self, truth: Array, scores: Array) -> Array:
        """Return the least that `measure` needs of the scores, to be measured many times."""
        return _decisions(truth, scores) if self.reads_decisions else scores

    @property
    def sign(self) -> int:
        return -1 if self.is_error else 1

    def text(self, value: float, *, signed: bool = False) -> str:
        """Write a score or a difference, in percent unless it is an error."""
        if self.is_error:
            return written(value, signed=signed)
        return f"{100 * value:{'+' if signed else ''}z,.1f}"

    def with_margin(self, value: float, margin: float | None, unit: str = "%") -> str:
        """Write a score ± its margin, or else its interval if that would pass what is possible."""
        score = self.text(value) + ("" if self.is_error else unit)
        if margin is None:
            return score
        ends = value - margin, value + margin
        low, high = np.clip(ends, self.least, np.inf if self.is_error else 1)
        if (low, high) == ends:
            return f"{score} ± {self.text(margin)}"
        return f"{score} ({self.text(low)} to {self.text(high)})"


class _Metrics(dict[str, Metric]):
    def __missing__(self, name: str) -> Metric:
        if k_of(name) is None:
            raise KeyError(name)
        return Metric(name.replace("ndcg", "NDCG"), _mean_of_examples)


METRICS = _Metrics(
    {
        "accuracy": Metric("accuracy", accuracy, reads_decisions=True),
        "macro_f1": Metric("macro-F1", macro_f1, reads_decisions=True, follows_squared_error=False),
        "micro_f1": Metric("micro-F1", micro_f1, reads_decisions=True, follows_squared_error=False),
        "roc_auc": Metric("ROC-AUC", roc_auc),
        "r2": Metric("R²", r2, least=-np.inf),
        "mae": Metric("mean absolute error", mae, is_error=True, follows_squared_error=False),
        "rmse": Metric("root mean squared error", rmse, is_error=True),
        "hits@50": Metric("Hits@50", hits_at_50),
        "average_precision": Metric("average precision", average_precision),
        "mrr": Metric("filtered MRR", _mean_of_examples),
    }
)
