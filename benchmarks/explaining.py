"""Whether the reasons that `explain` names are the real ones: python -m benchmarks.explaining TASKS

The named reasons are removed from the graph itself, and `predict` is asked again.
"""

import argparse
import time
import warnings
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl

import seesaw
from benchmarks.common import empty_cache, print_table, read_task, store, stored
from seesaw.arrays import as_csr

TASKS, NODES, REASONS = ("cora", "amazon_photo", "tolokers"), 12, 3


def _without(graph, node: int, reasons: list[tuple[str, str]]):
    """Delete the edges, zero the words, and give a column its median."""
    adjacency, table = graph.adjacency.copy(), graph.nodes.clone()
    features = None if graph.features is None else graph.features.copy()
    for kind, name in reasons:
        if kind == "neighbour":
            other = graph.ids.index(name)
            adjacency[node, other] = adjacency[other, node] = 0
        elif name in table.columns:
            column = table[name].cast(pl.Float64)
            table = table.with_columns(column.scatter(node, column.median()))
        else:
            features[node, int(name.split()[1])] = 0
    return replace(graph, adjacency=as_csr(adjacency), features=features, nodes=table, reread=None)


def _others(graph, node: int, named: list[tuple[str, str]], rng) -> list[tuple[str, str]]:
    """Draw as many of each kind from those that were not named."""
    names = {"neighbour": [graph.ids[k] for k in graph.adjacency[[node]].indices]}
    if graph.features is None:
        names["attribute"] = [c for c in graph.nodes.columns if c not in ("label", "split")]
    else:
        names["attribute"] = [f"feature {k}" for k in graph.features[[node]].nonzero()[1]]
    found = []
    for kind, own in names.items():
        free = [(kind, name) for name in rng.permutation(own).tolist() if (kind, name) not in named]
        found += free[: sum(each == kind for each, _ in named)]
    return found


def measured(folder: Path) -> dict:
    graph, rng = read_task(folder), np.random.default_rng(0)
    with empty_cache():
        model = seesaw.compare(graph, "label", time=40).model
    is_fit = graph.nodes["split"].eq_missing("test").to_numpy() & (graph.degrees >= 2 * REASONS)
    falls, seconds = [], []
    for node in rng.choice(np.flatnonzero(is_fit), NODES, replace=False).tolist():
        started = time.perf_counter()
        found = model.explain(graph.ids[node])
        seconds.append(time.perf_counter() - started)
        named = found.reasons.filter(pl.col("effect") > 0).select("kind", "name").rows()[:REASONS]
        after = (
            model.predict(_without(graph, node, own))[f"p_{found.prediction}"][node]
            for own in (named, _others(graph, node, named, rng))
        )
        falls.append([found.summary["score"] - chance for chance in after])
    named, others = 100 * np.array(falls).T
    return {
        "methods": len(model.methods),
        "named": round(named.mean(), 1),
        "others": round(others.mean(), 1),
        "further": f"{np.sum(named > others)} of {NODES}",
        "seconds": round(np.median(seconds), 1),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tasks", type=Path)
    tasks = parser.parse_args().tasks
    warnings.simplefilter("ignore")
    for name in TASKS:
        if name not in stored("explaining"):
            store("explaining", {name: measured(tasks / name)})
    print_table(
        ["Graph", "Methods", "Fall, named", "Fall, others", "Named fell further", "Seconds"],
        ([name, *row.values()] for name, row in stored("explaining").items()),
    )


if __name__ == "__main__":
    main()
