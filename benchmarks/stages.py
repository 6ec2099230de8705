"""What fine-tuning scores and costs: python -m benchmarks.stages TASKS

Every run is the command line with three seeds and an empty cache, and needs a quiet machine.
Finished runs are kept in benchmarks/results/stages.json and not repeated.
"""

import argparse
from pathlib import Path

from benchmarks.common import print_table, run_compare, store, stored

RUNS = (
    ("facebook_pages", "--methods finetune"),
    ("facebook_pages", "--methods granet"),
    ("facebook_pages", "--time 900"),
    ("wikispeedia", "--methods granet"),
    ("wikispeedia", "--time 900"),
    ("movie_posters", "--methods granet"),
)


def run(folder: Path, options: str) -> dict:
    files = folder / "edges.csv", "--nodes", folder / "nodes.csv"
    process, summary = run_compare(*files, "--label", "label", "--train-only", *options.split())
    best = summary["leaderboard"][0]
    return {
        "winner": best["method"],
        "test": round(100 * best["test"]["mean"], 2),
        "deviation": round(100 * best["test"]["std"], 2),
        "delivered": round(100 * summary["delivered"]["test"], 2),
        "seconds": round(process.seconds),
        "gigabytes": round(process.gigabytes, 1),
        "stages": next((line for line in summary["verdict"] if line.startswith("Within")), ""),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tasks", type=Path)
    parser.add_argument("names", nargs="*", help="only runs whose names start like one of these")
    given = parser.parse_args()
    for task, options in RUNS:
        name = f"{task} {options}"
        if name.startswith(tuple(given.names) or "") and name not in stored("stages"):
            store("stages", {name: run(given.tasks / task, options)})
    if found := stored("stages"):
        columns = list(next(iter(found.values())))
        print_table(["run", *columns], ([name, *row.values()] for name, row in found.items()))


if __name__ == "__main__":
    main()
