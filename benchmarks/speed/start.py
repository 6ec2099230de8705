"""What a command costs beyond its training: whole processes on Cora, the median of five."""

import statistics
import tempfile
from collections.abc import Iterator
from pathlib import Path

from benchmarks.common import SEESAW, run_process, store

# Each trains for next to no time, and loads the libraries of a whole search.
_EVERY_LIBRARY = "gcn:epochs=1,trees:rounds=1"


def rows(data: Path) -> Iterator[list[str]]:
    cora = data.parent / "tasks" / "cora"
    graph = cora / "edges.csv", "--nodes", cora / "nodes.csv", "--features", cora / "features.npz"
    compare = "compare", *graph, "--label", "label", "--seeds", 1, "--train-only", "-q", "-o"
    with tempfile.TemporaryDirectory() as scratch:
        light, heavy, trees, table = (Path(scratch, name) for name in ("a", "b", "c", "p.csv"))
        run_process(*SEESAW, *compare, trees, "--methods", "graph-trees")
        commands = {
            "`--help`": ("--help",),
            "`compare` with neither torch nor trees": (
                *compare,
                light,
                "--methods",
                "label-propagation",
            ),
            "`compare` with both": (*compare, heavy, "--methods", _EVERY_LIBRARY),
            "`predict` with `graph-trees`": ("predict", trees, *graph, "-q", "-o", table),
        }
        for name, command in commands.items():
            seconds = statistics.median(run_process(*SEESAW, *command).seconds for _ in range(5))
            store("speed", {name.replace("`", ""): {"seconds": round(seconds, 2)}})
            yield [name, f"{seconds:.2f}"]
