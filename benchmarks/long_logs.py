"""A log beyond memory, from Parquet to predictions: python -m benchmarks.long_logs FOLDER

FOLDER keeps the generated logs. The longest needs 12 GB of memory to be generated, and 40 GB of
disk in the cache folder.
"""

import argparse
import tempfile
from pathlib import Path

import polars as pl
from sklearn.metrics import roc_auc_score

from benchmarks.common import print_table, run_compare, store, stored
from benchmarks.generated import write_payments

RUNS = (5_000_000, "16GB"), (5_000_000, "1GB"), (100_000_000, "4GB")
FLAGS = "--edge-label=fraud", "--edge-attribute=amount", "--label-delay=7d", "--time=60"
LATEST = 200_000  # rows, of which those in no part of the split are scored here


def measured(path: Path, memory: str) -> dict:
    with tempfile.TemporaryDirectory() as out:
        process, summary = run_compare(path, *FLAGS, "--memory", memory, output=Path(out))
        written = pl.scan_csv(Path(out, "predictions.csv"), schema_overrides={"split": pl.String})
        rows, latest = written.select(pl.len()).collect().item(), written.tail(LATEST).collect()
    latest = latest.hstack(pl.scan_parquet(path).select("fraud").tail(LATEST).collect())
    latest = latest.filter(pl.col("split").is_null())
    return {
        "predictions": rows,
        "test": round(summary["delivered"]["test"], 4),
        "unsampled": round(roc_auc_score(latest["fraud"], latest["p_1"]), 4) if len(latest) else "",
        "seconds": round(process.seconds),
        "GB": round(process.gigabytes, 1),
        "GB outside mapped files": round(process.unmapped_gigabytes, 1),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--most", type=float, default=1e8, help="the most events to run")
    given = parser.parse_args()
    for events, memory in RUNS:
        if events <= given.most and (name := f"{events:,} in {memory}") not in stored("long_logs"):
            if not (path := given.folder / f"payments-{events}.parquet").exists():
                write_payments(events, path)
            store("long_logs", {name: measured(path, memory)})
    found = stored("long_logs")
    print_table(["run", *next(iter(found.values()))], ([k, *v.values()] for k, v in found.items()))


if __name__ == "__main__":
    main()
