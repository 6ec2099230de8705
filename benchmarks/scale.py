"""Time and memory as graphs grow, on a quiet machine: python -m benchmarks.scale DATA [RUN]...

DATA holds the folder web_notredame. Finished runs are kept in results/scale.json and not repeated.
"""

import argparse
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks import generated
from benchmarks.common import SEESAW, print_table, run_compare, run_process, store, stored

SIZES = (100_000, 300_000, 1_000_000)
# Time follows the number of walks and of epochs, and memory does not.
_METHODS = {
    "node2vec": "node2vec:p=0.25:q=4:walks=1",
    "sage": "sage:batching=neighbours:roots=1024:dim=64:epochs=1:check_every=1000000",
}
# It learns from as many labels on any graph, which takes little of the time.
_SAMPLED = "sign-linear:cases=30000"


def _generated(nodes: int, scratch: Path, columns: int = generated.COLUMNS) -> list:
    names = "e.csv", f"n{columns}.csv", f"x{columns}.npy"
    edges, table, features = (scratch / f"{nodes}-{name}" for name in names)
    if not edges.exists():
        generated.write_edges(nodes, edges)
    if not features.exists():
        generated.write_nodes(nodes, table, features, columns)
    return [edges, "--nodes", table, "--features", features, "--label", "label"]


def _usage(process) -> dict:
    return {
        "seconds": round(process.seconds, 1),
        "gigabytes": round(process.gigabytes, 2),
        "unmapped_gigabytes": round(process.unmapped_gigabytes, 2),
    }


def _embed(graph: list, method: str, scratch: Path) -> dict:
    return _usage(
        run_process(*SEESAW, "embed", *graph, "--method", method, "-o", scratch / "v.npz")
    )


def _embed_generated(nodes: int, name: str, scratch: Path) -> dict:
    graph = _generated(nodes, scratch)
    return _embed(graph if name == "sage" else graph[:1], _METHODS[name], scratch)


def _compare(*arguments) -> dict:
    process, summary = run_compare(*arguments)
    tests = {row["method"]: row["test"]["mean"] for row in summary["leaderboard"] if row["seeds"]}
    tests["delivered"] = summary["delivered"]["test"]
    return _usage(process) | {"test": {name: round(100 * x, 1) for name, x in tests.items()}}


def _bounded(nodes: int, scratch: Path, *arguments) -> dict:
    return _compare(*_generated(nodes, scratch, columns=32), "--memory", "4GB", *arguments)


def _bounded_table(nodes: int, scratch: Path) -> dict:
    """The attributes are columns of the node table."""
    edges, _, table, _, features, *label = _generated(nodes, scratch, columns=32)
    wide = table.with_suffix(".parquet")
    pl.read_csv(table).hstack(pl.DataFrame(np.load(features))).write_parquet(wide)
    flags = "--memory", "2GB", "--methods", _SAMPLED, "--seeds", 1
    return _compare(edges, "--nodes", wide, *label, *flags)


def runs(data: Path, scratch: Path) -> dict:
    web = data / "web_notredame" / "web-NotreDame.txt.gz"
    return {
        **{
            f"{name}/{nodes}": partial(_embed_generated, nodes, name, scratch)
            for name in _METHODS
            for nodes in SIZES
        },
        f"compare/{SIZES[-1]}": lambda: _compare(*_generated(SIZES[-1], scratch), "--time", 300),
        **{
            f"bounded/{nodes}": partial(
                _bounded, nodes, scratch, "--methods", _SAMPLED, "--seeds", 1
            )
            for nodes in (10**6, 10**7)
        },
        f"bounded table/{4 * 10**6}": partial(_bounded_table, 4 * 10**6, scratch),
        f"bounded search/{10**7}": partial(_bounded, 10**7, scratch),
        "web_notredame/node2vec": partial(_embed, [web], _METHODS["node2vec"], scratch),
        "web_notredame/links": partial(_compare, web, "--links", "--time", 240),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("names", nargs="*", help="only runs whose names start like one of these")
    parser.add_argument("--graphs", type=Path, help="a folder that keeps the generated graphs")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        for name, run in runs(options.data, options.graphs or Path(scratch)).items():
            if name not in stored("scale") and name.startswith(tuple(options.names) or ""):
                store("scale", {name: run()})
    print_table(
        ["Run", "Seconds", "GB", "GB outside mapped files", "Test scores"],
        (
            [
                name,
                row["seconds"],
                row["gigabytes"],
                *(row.get(k, "") for k in ("unmapped_gigabytes", "test")),
            ]
            for name, row in stored("scale").items()
        ),
    )


if __name__ == "__main__":
    main()
