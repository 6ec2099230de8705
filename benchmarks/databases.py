"""Questions asked of databases: python -m benchmarks.databases DATA

DATA holds databases/f1 and databases/retail, each with the folders tables and examples. Every run
is the command line with its defaults, no schema file and an empty cache. What it delivers is scored
here. Finished runs are kept in benchmarks/results.
"""

import argparse
import json
import sqlite3
import tempfile
from contextlib import closing
from pathlib import Path

import duckdb
import numpy as np
import polars as pl
from sklearn.metrics import mean_absolute_error, roc_auc_score

import seesaw
from benchmarks.common import print_table, store, stored
from benchmarks.structure import compare

RUNS = {
    "driver-dnf": ("f1", "did_not_finish"),
    "driver-top3": ("f1", "qualifying"),
    "driver-position": ("f1", "position"),
    "churn": ("retail", "churn"),
}


def score(examples: pl.DataFrame, label: str, predictions: pl.DataFrame) -> float:
    """ROC-AUC, or for numbers the mean absolute error. Both tables are in one order."""
    if (predictions := predictions.drop("split", strict=False)).width == 3:
        return round(mean_absolute_error(examples[label], predictions["prediction"]), 4)
    return round(roc_auc_score(examples[label], predictions[:, -1]), 4)


def f1_before(folder: Path, day: str) -> dict[str, pl.DataFrame]:
    """The tables without the races from that day on, and without all that refers to those."""
    tables = {path.stem: pl.read_csv(path, infer_schema=False) for path in folder.glob("*.csv")}
    races = tables["races"].filter(pl.col("date") < day)
    return {
        name: table.join(races, on="raceId", how="semi") if "raceId" in table else table
        for name, table in tables.items()
    }


def as_engines(folder: Path, out: Path) -> list[Path]:
    """Copy CSV tables to SQLite and DuckDB, with numbers as numbers."""
    paths = [out / "tables.sqlite", out / "tables.duckdb"]
    with closing(sqlite3.connect(paths[0])) as lite, duckdb.connect(paths[1]) as duck:
        for path in folder.glob("*.csv"):
            table = pl.read_csv(path, null_values=r"\N", infer_schema_length=None).to_pandas()
            table.to_sql(path.stem, lite, index=False)
            duck.from_df(table).create(path.stem)
    return paths


def f1_checks(tables: Path, test: pl.DataFrame, label: str, out: Path) -> dict:
    """Serve the delivered model on the tables cut at 2010, cut at one moment, and in engines."""
    model = seesaw.load(out / "out")
    usual, day = model.predict(tables, examples=test), test["date"].sort()[len(test) // 2]

    def change(database, rows=slice(None)) -> float:
        found = model.predict(database, examples=test[rows])
        return float(np.abs(found[:, -1] - usual[rows, -1]).max())

    frozen = model.predict(f1_before(tables, "2010-01-01"), examples=test, force=True)
    return {
        "frozen": score(test, label, frozen),
        "change by deleting": change(f1_before(tables, day), (test["date"] == day).arg_true()),
        "change by engine": max(map(change, as_engines(tables, out))),
    }


def retail_checks(tables: Path, examples: pl.DataFrame, out: Path) -> dict:
    asked = {"forecast": "count(transactions) = 0", "horizon": "28d", "methods": "majority"}
    seesaw.compare(seesaw.read_database(tables), examples=examples.drop("churn"), **asked).save(
        out / "rebuilt"
    )
    labels = pl.read_csv(out / "rebuilt" / "examples.csv")["label"]
    return {"labels unlike the file's": labels.ne_missing(examples["churn"]).sum()}


def run(folder: Path, name: str, label: str, out: Path) -> dict:
    path, tables = folder / "examples" / f"{name}.csv", folder / "tables"
    more = ["--backtest", 8] if folder.name == "f1" else []
    more += ["--metric", "mae"] if label == "position" else []
    facts, predictions = compare(out, tables, "--examples", path, "--label", label, *more)
    is_test = (examples := pl.read_csv(path))["split"] == "test"
    test = examples.filter(is_test)
    facts["test"] = score(test, label, predictions.filter(is_test))
    if folder.name == "f1":
        summary = json.loads((out / "out" / "results.json").read_bytes())
        facts["trained again"] = round(summary["backtest"]["all"]["model"], 4)
        facts["rule"] = round(summary["backtest"]["all"]["rival"], 4)
        return facts | f1_checks(tables, test, label, out)
    return facts | retail_checks(tables, examples, out)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("names", nargs="*", help=f"any of {', '.join(RUNS)}; all by default")
    parser.add_argument("--keep", type=Path, help="a folder in which each run's files stay")
    given = parser.parse_args()
    for name in given.names or RUNS:
        if name not in stored("databases"):
            with tempfile.TemporaryDirectory() as scratch:
                (out := (given.keep or Path(scratch)) / name).mkdir(parents=True, exist_ok=True)
                folder, label = RUNS[name]
                store("databases", {name: run(given.data / "databases" / folder, name, label, out)})
    columns = ["test", "trained again", "rule", "frozen", "winner", "seconds", "gigabytes"]
    rows = ([n, *(row.get(key, "") for key in columns)] for n, row in stored("databases").items())
    print_table(["run", *columns], rows)


if __name__ == "__main__":
    main()
