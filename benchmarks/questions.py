"""Questions of tables, beside a script and a rule: python -m benchmarks.questions DATA

DATA holds databases/flights, databases/gifts and events/card_fraud. Every run is the command line
with no schema file, an empty cache and 120 seconds. What it delivers is scored here, on the rows
that the script is scored on. Finished runs are kept in benchmarks/results.
"""

import argparse
import tempfile
from datetime import timedelta
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl
from sklearn import metrics

import seesaw
from benchmarks import scripts
from benchmarks.common import print_table, run_compare, store, stored

OUTCOMES = [
    *(f"{name}=departed_at" for name in ("dep_time", "dep_delay")),
    *(f"{name}=landed_at" for name in ("arr_time", "arr_delay", "air_time")),
]
AMOUNT, BOUGHT = (
    "order_items.quantity * order_items.price",
    "order_items.quantity > 0 and price > 0",
)
GIFTS = {
    "churn": [f"count(order_items) filter (where {BOUGHT}) = 0"],
    "spend": [f"sum({AMOUNT}) filter (where {BOUGHT})"],
    "bags": [
        f"sum({AMOUNT}) filter (where products.category = 'BAG' and orders.status = 'delivered')",
        *("--where", f"count(order_items) filter (where {BOUGHT}) > 0"),
    ],
}


def compare(out: Path, *arguments) -> tuple[dict, dict]:
    process, summary = run_compare(*arguments, "--time", 120, output=out)
    facts = {"seconds": round(process.seconds), "gigabytes": round(process.gigabytes, 1)}
    return facts | {"members": summary["delivered"]["members"]}, summary


def scores(test: pl.DataFrame, measure) -> dict:
    return {
        who: round(measure(test["label"], test[who]), 4) for who in ("seesaw", "script", "rule")
    }


def flights(data: Path, out: Path, outcomes: list[str]) -> dict:
    tables = data / "databases/flights/tables"
    named = (word for each in outcomes for word in ("--outcome", each))
    facts, _ = compare(out, tables, "--label", "flights.arr_delay > 15", *named)
    test = scripts.flights(tables)
    test = test.with_columns(
        seesaw=pl.read_csv(out / "predictions.csv")["p_1"].gather(test["index"])
    )
    rates = {"mean chance": round(test["seesaw"].mean(), 3), "rate": round(test["label"].mean(), 3)}
    return facts | {"ROC-AUC": scores(test, metrics.roc_auc_score)} | rates


def card_fraud(data: Path, out: Path) -> dict:
    """A second run never learns the test, and replays it with the labels of each morning."""
    path, at = data / "events/card_fraud/payments.parquet", pl.col("tx_datetime")
    asked = "--label", "tx_fraud", "--label-delay", "14d", "--metric", "average_precision"
    facts, _ = compare(out / "whole", path, *asked)
    rows, test = pl.read_parquet(path), scripts.card_fraud(path)
    found = pl.read_csv(out / "whole/predictions.csv")
    test = test.with_columns(seesaw=found["p_1"].gather(test["index"]))
    start = rows.filter(found["split"] == "test")["tx_datetime"].min()
    rows = rows.with_columns(
        split=pl.when(at < start).then(pl.lit("train")).otherwise(pl.lit("test"))
    )
    rows.write_parquet(out / "marked.parquet")
    summary = compare(out / "marked", out / "marked.parquet", *asked)[1]
    model, replayed = seesaw.load(out / "marked"), []
    for day in rows.filter(at >= start)["tx_datetime"].dt.truncate("1d").unique().sort():
        is_known = at < day - timedelta(days=14)
        known = rows.filter(at < day + timedelta(days=1)).with_columns(
            pl.when(is_known).then("tx_fraud")
        )
        replayed.append(model.predict(known).filter(known["tx_datetime"] >= max(day, start))["p_1"])
    replay = metrics.average_precision_score(
        rows.filter(at >= start)["tx_fraud"], pl.concat(replayed)
    )
    reported = {key: round(summary["delivered"][key], 4) for key in ("test", "test_margin")}
    found = scores(test, metrics.average_precision_score)
    return facts | {"average precision": found, "reported": reported, "replay": round(replay, 4)}


def gifts(data: Path, out: Path, question: str) -> dict:
    tables, asked = data / "databases/gifts/tables", ("--for", "customers", "--horizon", "90d")
    facts, _ = compare(out, tables, "--forecast", *GIFTS[question], *asked)
    found = pl.read_csv(out / "predictions.csv").filter(date=f"{scripts.GIFTS_CUTOFF:%F}")
    found = found.select("customer_id", seesaw="p_1" if question == "churn" else "prediction")
    test = scripts.gifts(tables, question).join(found, "customer_id", "left")
    if question == "churn":
        return facts | {"ROC-AUC": scores(test, metrics.roc_auc_score)}
    errors = {"R²": metrics.r2_score, "MAE": metrics.mean_absolute_error}
    return facts | {name: scores(test, measure) for name, measure in errors.items()}


def gift_lists(data: Path, out: Path) -> dict:
    """The tables end at the cutoff, and forecast.csv is scored by what came after."""
    tables = data / "databases/gifts/tables"
    frames = {path.name: pl.read_parquet(path) for path in tables.iterdir()}
    orders = frames["orders.parquet"].filter(pl.col("ordered_at") < scripts.LISTS_CUTOFF)
    (out / "tables").mkdir()
    for name, frame in frames.items():
        earlier = frame.join(orders, "order_id", "semi") if "order_id" in frame else frame
        earlier.write_parquet(out / "tables" / name)
    asked = f"list(order_items.product_id) filter (where {BOUGHT})", "--for", "customers"
    facts, _ = compare(out / "out", out / "tables", "--forecast", *asked, "--horizon", "30d")
    truth, rule = scripts.gift_lists(tables)
    lists = {
        "seesaw": pl.read_csv(out / "out/forecast.csv", schema_overrides={"product_id": pl.String}),
        "rule": rule,
    }
    return facts | {
        "NDCG@10": {k: round(scripts.ndcg_at_10(truth, v), 4) for k, v in lists.items()}
    }


RUNS = {
    "flights": partial(flights, outcomes=OUTCOMES),
    "flights, no outcome named": partial(flights, outcomes=[]),
    "card_fraud": card_fraud,
    **{f"gifts, {name}": partial(gifts, question=name) for name in GIFTS},
    "gifts, lists": gift_lists,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("names", nargs="*", help=f"any of {'; '.join(RUNS)}; all by default")
    given = parser.parse_args()
    for name in given.names or RUNS:
        if name not in stored("questions"):
            with tempfile.TemporaryDirectory() as scratch:
                store("questions", {name: RUNS[name](given.data, Path(scratch))})
    rows = (
        [
            name,
            metric,
            *(own.get(who, np.nan) for who in ("seesaw", "script", "rule")),
            row["seconds"],
            row["gigabytes"],
        ]
        for name, row in stored("questions").items()
        for metric, own in row.items()
        if isinstance(own, dict) and "seesaw" in own
    )
    print_table(["run", "metric", "Seesaw", "script", "rule", "seconds", "GB"], rows)


if __name__ == "__main__":
    main()
