"""Accuracy on typed graphs and on logs: python -m benchmarks.structure DATA

DATA holds typed/dblp, typed/acm, events/bitcoin_otc, events/movielens and events/card_fraud. Every
run is the command line with an empty cache, and with its defaults except for the labels' delay.
Finished runs are kept in benchmarks/results.
"""

import argparse
import json
import tempfile
import warnings
from datetime import timedelta
from pathlib import Path

import numpy as np
import polars as pl
import scipy.sparse as sp
from scipy.sparse.linalg import cg
from sklearn.metrics import average_precision_score, roc_auc_score

import seesaw
from benchmarks.common import SEESAW, print_table, run_process, store, stored

REFITS = 300  # of the biases, over the held-out ratings
PENALTIES = 1, 3, 10, 30


def compare(out: Path, *arguments, seconds: int = 300) -> tuple[dict, pl.DataFrame]:
    process = run_process(
        *SEESAW, "compare", *arguments, "--time", seconds, "-q", "-o", out / "out"
    )
    summary = json.loads((out / "out" / "results.json").read_bytes())
    facts = {
        "test": round(summary["delivered"]["test"], 4),
        "winner": summary["winner"],
        "seconds": round(process.seconds),
        "gigabytes": round(process.gigabytes, 1),
        "verdict": summary["verdict"],
    }
    return facts, pl.read_csv(out / "out" / "predictions.csv", infer_schema_length=None)


def typed(folder: Path, out: Path) -> dict:
    files = (
        folder / "edges.csv",
        "--nodes",
        folder / "nodes.csv",
        "--features",
        folder / "features.npz",
    )
    types = "--node-type", "type", "--edge-type", "type"
    return compare(out, *files, *types, "--label", "label", "--train-only")[0]


def marked(log: pl.DataFrame, time: str) -> pl.DataFrame:
    """Mark the split by time in the log. A test part that Seesaw drew would be learned at last."""
    starts = log[time].sort()[[round(share * len(log)) for share in (0.7, 0.85)]]
    parts = np.searchsorted(starts, log[time])
    return log.with_columns(split=np.array(["train", "val", "test"])[parts])


def bitcoin(folder: Path, out: Path, *, is_blank: bool = False, is_told: bool = True) -> dict:
    """With `is_blank`, the last 15% have no label in the file, and are scored here."""
    log = pl.read_csv(folder / "edges.csv").sort("time", maintain_order=True)
    truth, first = (log["rating"] < 0).cast(int), round(0.85 * len(log))
    labels = truth.set(pl.int_range(len(log), eager=True) >= first, None) if is_blank else truth
    log = log.drop("rating").with_columns(negative=labels)
    log = log if is_blank else marked(log, "time")
    log.write_csv(out / "edges.csv")
    flags = "--edge-label", "negative", *(["--label-delay", "0"] if is_told else [])
    facts, found = compare(out, out / "edges.csv", *flags, *["--edge-split=split"] * (not is_blank))
    return facts | {"test": round(roc_auc_score(truth[first:], found["p_1"][first:]), 4)}


def online_biases(log: pl.DataFrame, first: int, penalty: float, refits: int) -> np.ndarray:
    """Predict the rows from `first` on by ridge regression on the user and the movie.

    It is fitted again and again on all earlier ratings. Between fits, the user's and the movie's
    biases take in every rating as it comes, so that it knows just what Seesaw does.
    """
    users, movies = (
        log[name].rank("dense").to_numpy().astype(int) - 1 for name in ("userId", "movieId")
    )
    ends = np.column_stack([users, users.max() + 1 + movies])
    ratings, times, count = log["rating"].to_numpy(), log["timestamp"].to_numpy(), len(log)
    design = sp.csr_array((np.ones(2 * count), ends.ravel(), np.arange(0, 2 * count + 1, 2)))
    moments = np.split(np.arange(first, count), np.flatnonzero(np.diff(times[first:])) + 1)
    biases, found = np.zeros(design.shape[1]), np.empty(count)
    for turn, rows in enumerate(moments):
        if not turn % (len(moments) // refits + 1):
            past, mean = design[: rows[0]], ratings[: rows[0]].mean()
            normal = past.T @ past + penalty * sp.eye_array(len(biases))
            biases = cg(normal, past.T @ (ratings[: rows[0]] - mean), biases)[0]
            sizes = normal.diagonal()
        found[rows] = mean + biases[ends[rows]].sum(axis=1)
        for row in rows:
            for node in ends[row]:
                sizes[node] += 1
                biases[node] += (ratings[row] - mean - biases[ends[row]].sum()) / sizes[node]
    return found[first:].clip(0.5, 5)


def movielens(folder: Path, out: Path) -> dict:
    marked(pl.read_csv(folder / "ratings.csv"), "timestamp").write_csv(out / "ratings.csv")
    files = out / "ratings.csv", "--nodes", folder / "movies.csv", "--bipartite"
    files += "--edge-split", "split", "--label-delay", "0"
    facts, found = compare(out, *files, "--edge-time", "timestamp", "--edge-label", "rating")
    log = pl.read_csv(folder / "ratings.csv").with_columns(found["prediction"])
    log = log.sort("timestamp", maintain_order=True)
    times, truth = log["timestamp"].to_numpy(), log["rating"].to_numpy()
    val, test = np.searchsorted(
        times, times[[round(share * len(log)) for share in (0.7, 0.85)]], "right"
    )
    penalty = min(
        PENALTIES,
        key=lambda each: np.square(
            online_biases(log[:test], val, each, REFITS // 10) - truth[val:test]
        ).sum(),
    )
    both = log["prediction"].to_numpy()[test:], online_biases(log, test, penalty, REFITS)
    # One user's errors go together, so users are drawn, and not ratings.
    users = np.unique(log["userId"][test:], return_inverse=True)[1]
    sums = np.array([np.bincount(users, np.square(each - truth[test:])) for each in both])
    draws = np.random.default_rng(0).integers(users.max() + 1, size=(2000, users.max() + 1))
    ours, theirs = np.sqrt(sums[:, draws].sum(axis=2) / np.bincount(users)[draws].sum(axis=1))
    errors = np.sqrt(sums.sum(axis=1) / len(users)).round(4).tolist()
    lead = np.quantile(theirs - ours, [0.025, 0.975]).round(4).tolist()
    return facts | {"test": errors[0], "biases": errors[1], "lead": lead, "penalty": penalty}


def card_fraud(folder: Path, out: Path, *, is_told: bool) -> dict:
    """Labels take 14 days. The test days are replayed, each with only the labels known by then."""
    log = pl.read_parquet(folder / "payments.parquet")
    log = log.rename({"tx_datetime": "time", "tx_amount": "amount", "tx_fraud": "fraud"})
    log = log.sort("time", maintain_order=True)
    is_test = (marked(log.with_columns(pl.col("time").dt.epoch()), "time"))["split"]
    log.with_columns(is_test).write_parquet(out / "log.parquet")
    flags = "--edge-label", "fraud", "--edge-attribute", "amount", "--edge-split", "split"
    flags += "--metric", "average_precision", *(["--label-delay", "14d"] if is_told else [])
    facts, _ = compare(out, out / "log.parquet", *flags)
    model, days, truth, found = seesaw.load(out / "out"), log["time"].dt.date(), [], []
    for day in days.filter(is_test == "test").unique().sort():
        is_known = pl.col("time").dt.date() < day - timedelta(13)
        then = log.with_columns(pl.when(is_known).then("fraud")).filter(days <= day)
        with warnings.catch_warnings(action="ignore"):
            served = model.predict(seesaw.read(then), force=True)
        rows = ((days == day) & (is_test == "test")).arg_true()
        truth, found = [*truth, *log["fraud"][rows]], [*found, *served["p_1"][rows]]
    return facts | {"replay": round(average_precision_score(truth, found), 4)}


RUNS = {
    "dblp": (typed, "typed/dblp", {}),
    "acm": (typed, "typed/acm", {}),
    "bitcoin_otc": (bitcoin, "events/bitcoin_otc", {}),
    "bitcoin_otc, test labels blank": (bitcoin, "events/bitcoin_otc", {"is_blank": True}),
    "bitcoin_otc, delay not given": (bitcoin, "events/bitcoin_otc", {"is_told": False}),
    "card_fraud": (card_fraud, "events/card_fraud", {"is_told": True}),
    "card_fraud, delay not given": (card_fraud, "events/card_fraud", {"is_told": False}),
    "movielens": (movielens, "events/movielens", {}),
}


def run_missing(topic: str, runs: dict, description: str) -> None:
    """Do and store the runs that the command line names, unless they are stored already."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("data", type=Path)
    parser.add_argument("names", nargs="*", help="only runs whose names start like one of these")
    parser.add_argument("--keep", type=Path, help="a folder in which each run's files stay")
    given = parser.parse_args()
    for name, (run, folder, options) in runs.items():
        if name.startswith(tuple(given.names) or "") and name not in stored(topic):
            with tempfile.TemporaryDirectory() as scratch:
                (out := (given.keep or Path(scratch)) / name).mkdir(parents=True, exist_ok=True)
                store(topic, {name: run(given.data / folder if folder else name, out, **options)})


def main() -> None:
    run_missing("structure", RUNS, __doc__)
    columns = ["test", "winner", "seconds", "gigabytes"]
    rows = ([name, *(row[key] for key in columns)] for name, row in stored("structure").items())
    print_table(["run", *columns], rows)


if __name__ == "__main__":
    main()
