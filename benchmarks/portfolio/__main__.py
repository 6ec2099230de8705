"""Learn the orders in which `compare` tries methods: python -m benchmarks.portfolio DATA FOLDER

FOLDER keeps the predictions, and what it already holds is not trained again. The orders go to
src/seesaw/automl/order.json, and how they fare on graphs left out to results/portfolio.json.
"""

import argparse
import json
from itertools import chain
from pathlib import Path
from unittest import mock

import numpy as np

import seesaw
from benchmarks.common import empty_cache, print_table, store, stored
from benchmarks.portfolio.learn import SECONDS, Stored, greedy_order
from benchmarks.portfolio.table import fill
from benchmarks.portfolio.tasks import KINDS, TASKS
from seesaw.automl.order import LARGE_NODES, PLAIN
from seesaw.automl.portfolio import arranged

_ORDERS = Path(seesaw.__file__).parent / "automl" / "order.json"


def learn(kind: str, data: Path, folder: Path) -> None:
    least = 0 if kind == "large" else LARGE_NODES
    for name in KINDS[kind]:
        with empty_cache(), mock.patch("seesaw.automl.order.LARGE_NODES", least):
            fill(name, data, folder)
    tasks, rows = {name: Stored.read(folder, name) for name in KINDS[kind]}, {}
    for name, task in tasks.items():
        others = [each for other, each in tasks.items() if TASKS[other].graph != TASKS[name].graph]
        learned = greedy_order(others, task.regime)
        if task.regime not in PLAIN:  # as in a search, where the core methods come first
            learned = list(chain(*arranged(task.core, task.by_hand[len(task.core) :], learned)))
        rows[name] = {
            f"{how}, {budget} s": round(task.searched(order, budget), 2)
            for budget in SECONDS
            for how, order in {"by hand": task.by_hand, "learned": learned}.items()
        }
    store("portfolio", rows)
    regimes = sorted({task.regime for task in tasks.values()})
    orders = {regime: greedy_order(list(tasks.values()), regime) for regime in regimes}
    _ORDERS.write_text(json.dumps(json.loads(_ORDERS.read_bytes()) | orders, indent=1) + "\n")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("folder", type=Path)
    parser.add_argument("kinds", nargs="*", help=f"any of {', '.join(KINDS)}; all by default")
    given = parser.parse_args()
    for kind in given.kinds or KINDS:
        learn(kind, given.data, given.folder)
    rows, plain = stored("portfolio"), KINDS["plain"]
    groups = KINDS | {
        "plain, on real graphs": [name for name in plain if not name.startswith("planted")],
        "plain, on generated graphs": [name for name in plain if name.startswith("planted")],
    }
    table = [
        [kind, len(own), *np.mean(own, axis=0).round(2)]
        for kind, names in groups.items()
        if (own := [list(rows[name].values()) for name in names if name in rows])
    ]
    print_table(["Kind", "Tasks", *next(iter(rows.values()))], table)


main()
