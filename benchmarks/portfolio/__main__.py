"""Learn the order in which `compare` tries methods: python -m benchmarks.portfolio DATA FOLDER

FOLDER keeps the predictions, and what it already holds is not trained again. The order goes to
src/seesaw/automl/order.json, and how it fares on graphs left out to results/portfolio.json.
"""

import argparse
import json
from pathlib import Path

import numpy as np

import seesaw
from benchmarks.common import empty_cache, print_table, store
from benchmarks.portfolio.learn import SECONDS, Stored, greedy_order
from benchmarks.portfolio.table import BY_HAND, fill
from benchmarks.portfolio.tasks import TASKS


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("folder", type=Path)
    given = parser.parse_args()
    for name in TASKS:
        with empty_cache():
            fill(name, given.data, given.folder)
    stored = {name: Stored.read(given.folder, name) for name in TASKS}
    rows = {}
    for name, task in stored.items():
        others = [each for other, each in stored.items() if TASKS[other].graph != TASKS[name].graph]
        orders = {"by hand": BY_HAND, "learned": greedy_order(others, task.regime)}
        rows[name] = {
            f"{kind}, {budget} s": round(task.searched(order, budget), 2)
            for budget in SECONDS
            for kind, order in orders.items()
        }
    store("portfolio", rows)
    regimes = sorted({task.regime for task in stored.values()})
    learned = {regime: greedy_order(list(stored.values()), regime) for regime in regimes}
    path = Path(seesaw.__file__).parent / "automl" / "order.json"
    path.write_text(json.dumps(learned, indent=1) + "\n")
    table = [[name, *row.values()] for name, row in rows.items()]
    for title, is_real in (("real graphs", True), ("generated graphs", False)):
        own = [row[1:] for row in table[: len(rows)] if row[0].startswith("planted") != is_real]
        table.append([f"mean of {len(own)} tasks on {title}", *np.mean(own, axis=0).round(2)])
    print_table(["Task", *rows[name]], table)


main()
