"""Whether the reported test score holds on fresh labels: python -m benchmarks.honesty [RUNS]

Each run generates a graph, and shows `compare` the labels of a third of its nodes. The score that
it reports is set against that of its predictions for the other nodes. Runs are kept in
results/honesty.json and not repeated.
"""

import sys

import numpy as np
import polars as pl
from sklearn import metrics

import seesaw
from benchmarks import planted
from benchmarks.common import empty_cache, print_table, store, stored

NODES, SECONDS = 2500, 14
MEASURES = {
    "accuracy": metrics.accuracy_score,
    "macro_f1": lambda truth, found: metrics.f1_score(truth, found, average="macro"),
    "roc_auc": metrics.roc_auc_score,
    "r2": metrics.r2_score,
}


def run(kind: str, seed: int) -> dict:
    """With an odd seed the user marks the split, and otherwise Seesaw draws it."""
    edges, nodes = planted.tables(kind, NODES, 1000 + seed)
    rng = np.random.default_rng(seed)
    is_fresh = pl.Series(rng.random(len(nodes)) > 1 / 3)
    shown = nodes.with_columns(pl.when(~is_fresh).then("label"))
    if seed % 2:
        marks = rng.choice(["train", "val", "test"], len(nodes), p=[0.5, 0.25, 0.25])
        shown = shown.with_columns(split=pl.when(~is_fresh).then(pl.Series(marks)))
    graph = seesaw.read(edges, nodes=shown, id="id", directed=kind == "arrows")
    with empty_cache():
        result = seesaw.compare(graph, "label", time=SECONDS, seed=seed, threads=1)
    metric, delivered = result.summary["metric"], result.summary["delivered"]
    found = result.predictions.filter(is_fresh)["p_b" if metric == "roc_auc" else "prediction"]
    fresh = MEASURES[metric](nodes["label"].filter(is_fresh), found)
    scores = {"test": delivered["test"], "margin": delivered["test_margin"], "fresh": fresh}
    return {key: round(value, 4) for key, value in scores.items()} | {
        "folds": delivered.get("folds")
    }


def main() -> None:
    kinds = list(planted.KINDS)
    for turn in range(int(sys.argv[1]) if sys.argv[1:] else 60):
        kind, seed = kinds[turn % len(kinds)], turn // len(kinds)
        if (name := f"{kind}, {seed}") not in stored("honesty"):
            store("honesty", {name: run(kind, seed)})
    runs = pl.DataFrame(list(stored("honesty").values()))
    gaps = runs["test"] - runs["fresh"]
    within, above = (gaps.abs() <= runs["margin"]).sum(), (gaps > runs["margin"]).sum()
    header = ["Runs", "Within the interval", "Reported too high", "Mean of reported less fresh"]
    print_table(header, [[len(runs), within, above, f"{100 * gaps.mean():+.1f} points"]])


if __name__ == "__main__":
    main()
