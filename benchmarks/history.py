"""How long the columns of history take, and how that grows: python -m benchmarks.history

A generated log has ten events for each node, a heavy tail of degrees, an amount and a label. Each
size runs in a process of its own, and needs a quiet machine.
"""

import json
import sys
import time

import numpy as np

from benchmarks.common import print_table, run_process, store
from seesaw.features.history import Known, LogHistory
from seesaw.features.log import Log
from seesaw.features.view import View
from seesaw.method.catalogue import resolve

SIZES = 1_000_000, 10_000_000


def generated(events: int) -> View:
    rng, nodes = np.random.default_rng(0), events // 10
    ends = rng.permutation(nodes).astype(np.int32)[
        (nodes * rng.random((events, 2)) ** 2).astype(int)
    ]
    amounts = rng.lognormal(size=(events, 1)).astype(np.float32)
    return View(
        kinds=("",),
        node_kinds=np.zeros(nodes, np.int32),
        schema=((0, 0),),
        relations=np.zeros(events, np.int32),
        ends=ends,
        weights=None,
        directed=True,
        edge_columns=np.log(amounts),
        channels=np.hstack([np.log(amounts), amounts]),
        amounts=1,
        node_times=None,
        edge_times=1.6e9 + np.sort(rng.integers(365 * 86400, size=events)),
        known_at=None,
        has_attributes=False,
        level="edges",
        is_timed=True,
        labels=(rng.random((events, 1)) < 0.1) - np.float32(0.1),
    )


def measure(view: View) -> dict:
    """Make every column of `history-trees` for every event, from the ordering of the log on."""
    features, started = resolve("history-trees").featurizer, time.perf_counter()
    log, events = Log(view), len(view.ends)
    unit, windows = log.windows(features.windows, np.inf)
    none = np.empty((view.nodes, 0), np.float32), np.empty((events, 0), np.float32)
    history = LogHistory(log, Known(*none, view.labels, unit, windows, True), features.neighbours)
    batches = features._matrices(history, log.examples(np.arange(events)), {})
    cells = sum(matrix.size for _, matrix in batches)
    return {"seconds": time.perf_counter() - started, "columns": cells // events}


def main() -> None:
    if sys.argv[1:]:
        measure(generated(1000))  # so that the kernels are loaded
        print(json.dumps(measure(generated(int(sys.argv[1])))))
        return
    found = {}
    for size in SIZES:
        runs = [run_process(sys.executable, "-m", "benchmarks.history", size) for _ in range(3)]
        seconds = round(float(np.median([run.report["seconds"] for run in runs])), 2)
        found[f"{size:,}"] = runs[0].report | {
            "seconds": seconds,
            "GB": round(runs[0].gigabytes, 1),
        }
    store("history", found)
    print_table(
        ["events", "seconds", "columns", "GB"], ([k, *v.values()] for k, v in found.items())
    )


if __name__ == "__main__":
    main()
