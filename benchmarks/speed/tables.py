"""Building a database's features, beside featuretools with cutoff times."""

import sys
from pathlib import Path

import numpy as np

from benchmarks.common import THREADS, run_process
from benchmarks.speed.peers import command_of
from benchmarks.speed.rows import Measured, Row


def rows(data: Path, scratch: Path):
    folder = data.parent / "databases/f1"
    given = folder / "tables", folder / "examples/driver-dnf.csv"
    ours = run_process(
        sys.executable, "-m", "benchmarks.speed.our_tables", *given, "did_not_finish", THREADS
    )
    theirs = run_process(*command_of("featuretools"), *given, scratch / "matrix.npy")
    widths = ours.report["features"], np.load(scratch / "matrix.npy").shape[1]
    yield Row(
        f"{widths[0]:,} features, f1",
        f"featuretools ({widths[1]} features)",
        *(Measured(each.report["seconds"], each.gigabytes, None) for each in (ours, theirs)),
    )
