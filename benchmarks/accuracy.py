"""`compare` with its defaults against a scripted pipeline: python -m benchmarks.accuracy TASKS

TASKS holds a folder for each task. Every run is the command line with an empty cache, and needs
a quiet machine. Finished runs are kept in benchmarks/results/accuracy.json and not repeated.
"""

import argparse
from pathlib import Path

from benchmarks.common import print_table, run_compare, store, stored

# The test score of the mean of the three best of eleven untuned methods, chosen on validation.
REFERENCE = {
    "actor": 35.3,
    "airports_europe": 54.1,
    "amazon_photo": 94.9,
    "cora": 82.2,
    "facebook_pages": 91.9,
    "squirrel_filtered": 46.0,
    "tolokers": 85.6,
    "twitch_engb": 67.5,
    "wikispeedia": 87.0,
    "movie_posters": 66.7,
}
RECORDS = {"cora": 85.5, "citeseer": 75.4, "pubmed": 82.7, "amazon-photo": 96.8}


def jobs(tasks: Path) -> dict[str, tuple[list[str], int, float]]:
    """Each run's arguments, budget and score to beat."""
    found = {}
    for name, reference in REFERENCE.items():
        files = [tasks / name / "edges.csv", "--nodes", tasks / name / "nodes.csv"]
        files += [x for path in (tasks / name).glob("features.npz") for x in ("--features", path)]
        seconds = 600 if name == "movie_posters" else 120
        arguments = [*map(str, files), "--label", "label"]
        found[f"tasks/{name}"] = arguments, seconds, reference
        found[f"quick/{name}"] = arguments, 30, reference
    # The records were set with the training labels alone.
    records = (([name, "--train-only"], 1800, best) for name, best in RECORDS.items())
    return found | {f"records/{job[0][0]}": job for job in records}


def run(arguments: list[str], seconds: int, target: float) -> dict:
    process, summary = run_compare(*arguments, "--time", seconds)
    delivered = summary["delivered"]
    return {
        "test": round(100 * delivered["test"], 2),
        "train_only": round(100 * delivered.get("test_train_only", delivered["test"]), 2),
        "members": delivered["members"],
        "folds": delivered.get("folds"),
        "target": target,
        "winner": summary["winner"],
        "budget": seconds,
        "seconds": round(process.seconds),
        "gigabytes": round(process.gigabytes, 1),
        "threads": summary["threads"],
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tasks", type=Path)
    parser.add_argument("names", nargs="*", help="only runs whose names start like one of these")
    options = parser.parse_args()
    for name, job in jobs(options.tasks).items():
        if name not in stored("accuracy") and name.startswith(tuple(options.names) or ""):
            store("accuracy", {name: run(*job)})
    done = stored("accuracy")
    gaps = {name: row["test"] - row["target"] for name, row in done.items()}
    print_table(
        [
            "",
            "test",
            "training labels only",
            "to beat",
            "difference",
            "best single method",
            "seconds",
            "GB",
        ],
        (
            [
                name,
                f"{r['test']:.1f}",
                f"{r['train_only']:.1f}",
                f"{r['target']:.1f}",
                f"{gaps[name]:+.1f}",
                f"`{r['winner']}`",
                f"{r['seconds']} of {r['budget']}",
                r["gigabytes"],
            ]
            for name, r in sorted(done.items(), reverse=True)
        ),
    )
    for group in ("tasks/", "quick/"):
        if own := [gap for name, gap in gaps.items() if name.startswith(group)]:
            print(f"\nMean difference over {len(own)} of {group}: {sum(own) / len(own):+.2f}")


if __name__ == "__main__":
    main()
