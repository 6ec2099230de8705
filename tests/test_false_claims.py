"""On pure noise the verdict claims nothing, for any task and metric, bar one run in twenty."""

import re

import numpy as np
import polars as pl
import pytest
from scipy import stats

import seesaw
from seesaw.tasks.catalogue import TARGETS
from seesaw.tasks.intervals import Variance, margin

CLAIM = re.compile(r"helps|hurts|is ahead|Against |agrees")
EVERY = [(kind, metric) for kind, target in TARGETS.items() for metric in target.metrics]
LABELS = {
    "binary": lambda rng, count: rng.choice(["a", "b"], count, p=[0.7, 0.3]),
    "multiclass": lambda rng, count: rng.choice([*"abcde"], count, p=[0.4, 0.2, 0.2, 0.1, 0.1]),
    "multilabel": lambda rng, count: [
        "|".join(rng.choice([*"abcdef"], size, replace=False)) for size in rng.integers(1, 4, count)
    ],
    "regression": lambda rng, count: rng.lognormal(size=count),
}


def noise(kind, metric, seed, nodes=300):
    """Compare methods on a random graph. Odd seeds have attributes, and every fourth no test."""
    rng = np.random.default_rng(seed)
    table = pl.DataFrame({"id": range(nodes)})
    asked = {"links": True, "methods": "popularity,adamic-adar,pair-trees:rounds=10"}
    if kind == "ranking":
        asked["methods"] = "popularity,adamic-adar,ease:penalty=10"
    if kind == "next links":
        edges = pl.DataFrame(rng.integers(nodes, size=(4 * nodes, 2)), ["source", "target"])
        graph = seesaw.read(edges.with_row_index("time"), edge_time="time")
        asked["methods"] = "popularity,recency,history-trees:rounds=5"
        return seesaw.compare(graph, **asked, metric=metric, seeds=1, seed=seed, threads=1)
    if kind in LABELS:
        parts = ["train", "train", "val", "test" if seed % 4 else "val"]
        table = table.with_columns(
            label=pl.Series(LABELS[kind](rng, nodes)), split=rng.choice(parts, nodes)
        )
        asked = {"label": "label", "methods": "majority,label-propagation,trees:rounds=5"}
    features = rng.normal(size=(nodes, 4)) if seed % 2 else None
    graph = seesaw.read(
        rng.integers(nodes, size=(4 * nodes, 2)).tolist(), nodes=table, features=features
    )
    return seesaw.compare(graph, **asked, metric=metric, seeds=1, seed=seed, threads=1)


@pytest.mark.parametrize(("kind", "metric"), EVERY)
def test_at_most_one_run_in_twenty_claims_anything(kind, metric):
    verdicts = [str(noise(kind, metric, seed).verdict) for seed in range(20)]
    assert sum(bool(CLAIM.search(verdict)) for verdict in verdicts) <= 1
    assert sum("clearly better than guessing" in verdict for verdict in verdicts) >= 19


def test_hard_negatives_are_not_told_apart_by_their_distance():
    board = noise("links", "hits@50", 0, nodes=1500).summary["leaderboard"]
    assert all(abs((row["val_hard"]["mean"] or 0.5) - 0.5) < 0.2 for row in board)


@pytest.mark.parametrize("sizes", [(3, 3), (2, 9), (3, 400)])
def test_an_interval_is_welchs(sizes):
    first, second = (np.random.default_rng(size).normal(size=size) * size for size in sizes)
    low, high = stats.ttest_ind(first, second, equal_var=False).confidence_interval()
    assert margin(Variance.of_mean(first), Variance.of_mean(second)) == pytest.approx(
        (high - low) / 2
    )
