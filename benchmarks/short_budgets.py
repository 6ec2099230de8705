"""`compare` with little time, beside a script: python -m benchmarks.short_budgets DATA

The script runs first, as a process of its own. `compare` then gets three times its seconds, and at
least 15. Both are scored on the same rows. It needs a quiet machine.
"""

import argparse
import sys
import tempfile
from pathlib import Path

import polars as pl
from sklearn.metrics import average_precision_score, roc_auc_score

from benchmarks import scripts
from benchmarks.common import print_table, run_compare, run_process, store, stored
from benchmarks.generated import write_payments
from benchmarks.questions import GIFTS, OUTCOMES

_SCRIPT = """
import sys
from pathlib import Path
from benchmarks import scripts
name, path, out, *more = sys.argv[1:]
getattr(scripts, name)(Path(path), *more).write_parquet(out)
"""


def race(script: list, arguments: list, out: Path, measure=roc_auc_score) -> dict:
    name, path, *more = script
    rival = run_process(sys.executable, "-c", _SCRIPT, name, path, out / "script.parquet", *more)
    budget, test = max(15, round(3 * rival.seconds)), pl.read_parquet(out / "script.parquet")
    process, summary = run_compare(*arguments, "--time", budget, output=out / "out")
    found = pl.read_csv(out / "out/predictions.csv", infer_schema_length=None)
    if "index" in test:
        ours = found["p_1"].gather(test["index"])
    else:
        found = found.filter(date=f"{scripts.GIFTS_CUTOFF:%F}")
        ours = test.join(found, "customer_id", "left", maintain_order="left")["p_1"]
    return {
        "seesaw": round(measure(test["label"], ours), 4),
        "script": round(measure(test["label"], test["script"]), 4),
        "script's seconds": round(rival.seconds, 1),
        "budget": budget,
        "seconds": round(process.seconds, 1),
        "GB": round(process.gigabytes, 1),
        "members": summary["delivered"]["members"],
    }


def flights(data: Path, out: Path) -> dict:
    tables, named = data / "databases/flights/tables", (f"--outcome={each}" for each in OUTCOMES)
    return race(["flights", tables], [tables, "--label", "flights.arr_delay > 15", *named], out)


def card_fraud(data: Path, out: Path) -> dict:
    path = data / "events/card_fraud/payments.parquet"
    asked = "--label", "tx_fraud", "--label-delay", "14d", "--metric", "average_precision"
    return race(["card_fraud", path], [path, *asked], out, average_precision_score)


def gifts(data: Path, out: Path) -> dict:
    tables, asked = data / "databases/gifts/tables", ("--for", "customers", "--horizon", "90d")
    return race(["gifts", tables, "churn"], [tables, "--forecast", *GIFTS["churn"], *asked], out)


def retail(data: Path, out: Path) -> dict:
    folder = data / "databases/retail"
    asked = "--examples", folder / "examples/churn.csv", "--label", "churn"
    return race(["retail", folder], [folder / "tables", *asked], out)


def log(_: Path, out: Path) -> dict:
    write_payments(300_000, path := out / "payments.parquet")
    return race(["payments", path], [path, "--edge-label=fraud", "--edge-attribute=amount"], out)


RUNS = {run.__name__: run for run in (flights, card_fraud, gifts, retail, log)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("names", nargs="*", help=f"any of {', '.join(RUNS)}; all by default")
    given = parser.parse_args()
    for name in given.names or RUNS:
        with tempfile.TemporaryDirectory() as scratch:
            store("short_budgets", {name: RUNS[name](given.data, Path(scratch))})
    columns = ["seesaw", "script", "script's seconds", "budget", "seconds", "GB"]
    rows = ([name, *map(row.get, columns)] for name, row in stored("short_budgets").items())
    print_table(["run", *columns], rows)


if __name__ == "__main__":
    main()
