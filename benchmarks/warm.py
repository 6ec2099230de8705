"""A warm start beside a cold one, after a graph has grown: python -m benchmarks.warm TASKS"""

import argparse
import time
from functools import partial
from pathlib import Path

import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import Normalizer

import seesaw
from benchmarks.common import empty_cache, print_table, read_task, store, stored

NEW = 0.02  # of the nodes
RUNS = (
    *(("cora", method) for method in ("deepwalk", "fastrp", "walk-gcn", "compare")),
    *(("amazon_photo", method) for method in ("deepwalk", "compare")),
)


def _timed(work):
    with empty_cache():
        started = time.perf_counter()
        return work(), time.perf_counter() - started


def measured(folder: Path, method: str) -> dict:
    graph = read_task(folder)
    old_rows = np.flatnonzero(np.random.default_rng(0).random(graph.num_nodes) > NEW)
    if method == "compare":
        make, first = partial(seesaw.compare, label="label"), {"time": 120}
    else:
        make, first = partial(seesaw.embed, method=method, label="label"), {}
    old, _ = _timed(partial(make, graph.subgraph(old_rows), **first))
    runs = {"cold": first, "warm": {"warm_start": old}}
    labels, split = (graph.nodes[name].to_numpy() for name in ("label", "split"))
    before, row = getattr(old, "embedding", old).vectors, {}
    is_known = np.isin(split[old_rows], ("train", "val"))
    classifier = make_pipeline(Normalizer(), LogisticRegression(C=10, max_iter=500))
    classifier.fit(before[is_known], labels[old_rows][is_known])
    for name, options in runs.items():
        new, seconds = _timed(partial(make, graph, **options))
        vectors, own = getattr(new, "embedding", new).vectors, {"seconds": round(seconds, 1)}
        if vectors.shape[1] == before.shape[1]:
            units = [Normalizer().transform(each) for each in (before, vectors[old_rows])]
            is_test = split == "test"
            own["cosine"] = round(float((units[0] * units[1]).sum(axis=1).mean()), 3)
            own["classifier"] = round(100 * classifier.score(vectors[is_test], labels[is_test]), 1)
        if method == "compare":
            own["test"] = round(100 * new.summary["delivered"]["test"], 1)
        row[name] = own
    is_test = split[old_rows] == "test"
    row["before"] = round(100 * classifier.score(before[is_test], labels[old_rows][is_test]), 1)
    return row


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tasks", type=Path)
    tasks = parser.parse_args().tasks
    for name, method in RUNS:
        if (key := f"{name}, {method}") not in stored("warm"):
            store("warm", {key: measured(tasks / name, method)})
    print_table(
        ["Run", "Cold", "Warm", "The classifier, before"],
        ([name, *row.values()] for name, row in stored("warm").items()),
    )


if __name__ == "__main__":
    main()
