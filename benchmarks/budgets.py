"""Whether `compare` keeps its budget on graphs of awkward shapes: python -m benchmarks.budgets

A budget is kept if the whole command ends within a tenth and two seconds of it. Every run has an
empty cache, and needs a quiet machine. The figures go to benchmarks/results/budgets.json.
"""

import argparse
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl
import scipy.sparse as sp

import seesaw
from benchmarks.common import print_table, run_compare, store, stored

SECONDS = 30


def write_edges(folder: Path, sources, targets) -> Path:
    pl.DataFrame({"source": sources, "target": targets}).write_csv(folder / "edges.csv")
    return folder / "edges.csv"


def labelled(
    folder: Path, *, nodes: int, classes=4, columns=16, degree=5, hub=False, label=None, words=0
) -> list:
    """Most edges stay inside a class, and the attributes tell the classes apart a little."""
    rng, groups = np.random.default_rng(0), np.arange(nodes) % classes
    sources, targets = rng.integers(nodes, size=(2, degree * nodes))
    inside = (targets - targets % classes + sources % classes) % nodes
    targets = np.where(rng.random(len(sources)) < 0.7, inside, targets)
    if hub:
        sources, targets = np.r_[sources, np.arange(nodes)], np.r_[targets, np.zeros(nodes, int)]
    values = rng.standard_normal((nodes, columns), np.float32)
    values += 0.3 * rng.standard_normal((classes, columns), np.float32)[groups]
    table = pl.DataFrame(values.round(2)).with_columns(
        id=np.arange(nodes), label=pl.Series(label(groups) if label else [f"c{g}" for g in groups])
    )
    if words:
        drawn = rng.zipf(1.2, (nodes, words)) % 50_000 + groups[:, None]
        table = table.with_columns(text=pl.Series([" w".join(map(str, row)) for row in drawn]))
    table.select("id", pl.exclude("id")).write_csv(folder / "nodes.csv")
    edges = write_edges(folder, sources, targets)
    return [edges, "--nodes", folder / "nodes.csv", "--label", "label"]


def tags(groups) -> list[str]:
    return [f"t{g}|t{(7 * g + 1) % 300}|t{node % 11}" for node, g in enumerate(groups)]


def few_items(folder: Path, *, users: int, items: int) -> list:
    rng = np.random.default_rng(0)
    sources = "u" + pl.Series(np.repeat(np.arange(users), 4)).cast(pl.String)
    targets = "i" + pl.Series((items * rng.random(4 * users) ** 2).astype(int)).cast(pl.String)
    return [write_edges(folder, sources, targets), "--links"]


def links(folder: Path, **shape) -> list:
    return [labelled(folder, **shape)[0], "--links"]


def cora(folder: Path) -> list:
    """As files: the named benchmark would first spend a few seconds on importing PyG."""
    graph = seesaw.read("cora")
    graph.nodes.select(pl.Series("id", graph.ids), pl.all()).write_csv(folder / "nodes.csv")
    sp.save_npz(folder / "features.npz", graph.features)
    files = ["--nodes", folder / "nodes.csv", "--features", folder / "features.npz"]
    return [write_edges(folder, *graph.adjacency.nonzero()), *files, "--label", "label"]


SHAPES = {
    "20,000 columns": partial(labelled, nodes=2000, columns=20_000),
    "20,000 columns, numbers": partial(
        labelled, nodes=1000, columns=20_000, label=lambda g: g + np.arange(len(g)) / len(g)
    ),
    "900 classes": partial(labelled, nodes=18_000, classes=900),
    "300 labels": partial(labelled, nodes=10_000, classes=300, label=tags),
    "texts of 2,000 words": partial(labelled, nodes=3000, words=2000),
    "200,000 nodes": partial(labelled, nodes=200_000),
    "a hub of 50,000": partial(labelled, nodes=50_000, degree=1, hub=True),
    "degree 800": partial(labelled, nodes=3000, degree=400),
    "links, 30,000 users and 8 items": partial(few_items, users=30_000, items=8),
    "links, 30,000 users and 100 items": partial(few_items, users=30_000, items=100),
    "links, a hub of 50,000": partial(links, nodes=50_000, degree=1, hub=True),
    "links, degree 800": partial(links, nodes=3000, degree=400),
}


def run(arguments: list, seconds: int) -> dict:
    process, summary = run_compare(*arguments, "--time", seconds)
    return {
        "budget": seconds,
        "seconds": round(process.seconds, 1),
        "methods": sum(row["seeds"] > 0 for row in summary["leaderboard"]),
        "winner": summary["winner"],
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help="only shapes whose names start like one of these")
    wanted = tuple(parser.parse_args().names) or ""
    for name, write in SHAPES.items():
        if name.startswith(wanted):
            with tempfile.TemporaryDirectory() as folder:
                store("budgets", {name: run(write(Path(folder)), SECONDS)})
    for seconds in (5, SECONDS):
        if "cora".startswith(wanted):
            with tempfile.TemporaryDirectory() as folder:
                store("budgets", {f"cora, {seconds} s": run(cora(Path(folder)), seconds)})
    print_table(
        ["", "budget", "seconds", "kept", "methods that ran"],
        (
            [name, r["budget"], r["seconds"], r["seconds"] <= 1.1 * r["budget"] + 2, r["methods"]]
            for name, r in stored("budgets").items()
        ),
    )


if __name__ == "__main__":
    main()
