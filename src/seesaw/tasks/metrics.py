"""Scores, all as fractions where more is better."""

from collections.abc import Callable

import numpy as np

from seesaw.arrays import Array
from seesaw.errors import DivergedError


def accuracy(labels: Array, scores: Array) -> float:
    return float(np.mean(scores.argmax(axis=1) == labels))


def macro_f1(labels: Array, scores: Array) -> float:
    from sklearn.metrics import f1_score

    return float(f1_score(labels, scores.argmax(axis=1), average="macro", zero_division=0))


def roc_auc(labels: Array, scores: Array) -> float:
    """For two classes. NaN where only one of them occurs."""
    return ranking_auc(labels == 1, scores[:, 1])


def ranking_auc(positive: Array, scores: Array) -> float:
    from sklearn.metrics import roc_auc_score

    if not np.isfinite(scores).all():
        raise DivergedError("a score")
    return float(roc_auc_score(positive, scores)) if 0 < positive.mean() < 1 else float("nan")


def hits(positive: Array, scores: Array) -> Array:
    """Whether each positive is strictly above the 50th best negative (or the worst, of fewer)."""
    above: Array = scores[positive] > np.sort(scores[~positive])[-50:][0]
    return above


def hits_at_50(positive: Array, scores: Array) -> float:
    return float(hits(positive, scores).mean())


def few_cases_variance(cases: int) -> float:
    """Added to a difference's variance, so that a few cases that agree don't look certain."""
    return 2 / cases**2


NODE_METRICS: dict[str, Callable[[Array, Array], float]] = {
    "accuracy": accuracy,
    "macro_f1": macro_f1,
    "roc_auc": roc_auc,
}
LINK_METRICS: dict[str, Callable[[Array, Array], float]] = {
    "hits@50": hits_at_50,
    "roc_auc": ranking_auc,
}
METRIC_TITLES = {
    "accuracy": "accuracy",
    "macro_f1": "macro-F1",
    "roc_auc": "ROC-AUC",
    "hits@50": "Hits@50",
}
