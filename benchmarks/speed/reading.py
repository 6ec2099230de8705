"""Ten million edges with a million string ids, from a file to a symmetric CSR matrix."""

import sys
from collections.abc import Iterator
from pathlib import Path

from benchmarks.common import run_process
from benchmarks.generated import write_edges
from benchmarks.speed.peers import command_of
from benchmarks.speed.rows import Measured, Row

_OURS = """
import json, sys, seesaw
graph = seesaw.read(sys.argv[1])
print(json.dumps({"nodes": graph.num_nodes, "edges": graph.num_edges}))
"""
_REPEATS = 3


def rows(_: Path, scratch: Path) -> Iterator[Row]:
    write_edges(1_000_000, path := scratch / "edges.csv")
    ours, theirs = (
        min((run_process(*command, path) for _ in range(_REPEATS)), key=lambda run: run.seconds)
        for command in ([sys.executable, "-c", _OURS], command_of("pandas"))
    )
    if ours.report != theirs.report:
        sys.exit(f"The two readers disagree: {ours.report} and {theirs.report}")
    yield Row(
        "reading 10 million edges",
        "pandas, pyarrow and SciPy",
        *(Measured(run.seconds, run.gigabytes) for run in (ours, theirs)),
    )
