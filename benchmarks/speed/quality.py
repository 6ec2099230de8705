"""How good a file of vectors is, by scikit-learn alone."""

from pathlib import Path

import numpy as np
import polars as pl
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import f1_score, roc_auc_score
from sklearn.multiclass import OneVsRestClassifier
from threadpoolctl import threadpool_limits

_SPLITS = 5


def vectors_in(path: Path, ids: list[str]) -> np.ndarray:
    """In the order of `ids`, with zeros for a node that the file lacks."""
    stored = np.load(path)
    rows = {node: row for row, node in enumerate(stored["ids"].tolist())}
    return np.pad(stored["vectors"], ((0, 1), (0, 0)))[[rows.get(node, -1) for node in ids]]


def memberships(path: Path, ids: list[str]) -> np.ndarray:
    rows = {node: row for row, node in enumerate(ids)}
    nodes, groups = pl.read_csv(path, has_header=False).to_numpy().T
    matrix = np.zeros((len(ids), groups.max()), bool)
    matrix[[rows[str(node)] for node in nodes], groups - 1] = True
    return matrix


@threadpool_limits.wrap(1)  # on small fits, more threads are many times slower
def micro_f1(vectors: np.ndarray, labels: np.ndarray) -> float:
    """DeepWalk's protocol: half the nodes train, and each other gets as many labels as it has."""
    scores = []
    for seed in range(_SPLITS):
        train, test = np.array_split(np.random.default_rng(seed).permutation(len(labels)), 2)
        model = OneVsRestClassifier(LogisticRegression()).fit(vectors[train], labels[train])
        places = (-model.decision_function(vectors[test])).argsort(axis=1).argsort(axis=1)
        chosen = places < labels[test].sum(axis=1, keepdims=True)
        scores.append(f1_score(labels[test], chosen, average="micro"))
    return float(np.mean(scores))


def link_auc(vectors: np.ndarray, pairs: np.ndarray, linked: np.ndarray) -> float:
    """node2vec's protocol: logistic regression on Hadamard products, fitted on half the pairs."""
    products = vectors[pairs[:, 0]] * vectors[pairs[:, 1]]
    products /= products.std()
    model = LogisticRegression(max_iter=500).fit(products[::2], linked[::2])
    return float(roc_auc_score(linked[1::2], model.decision_function(products[1::2])))
