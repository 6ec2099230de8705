"""What a practitioner would write in an hour for each question: the scripts and rules to beat.

Each returns a table of the test examples, with the `label` and a column for each rival.
"""

from datetime import datetime, timedelta
from pathlib import Path

import lightgbm
import numpy as np
import polars as pl

GIFTS_CUTOFF, LISTS_CUTOFF = datetime(2011, 9, 10), datetime(2011, 11, 10)


def boosted(train: pl.DataFrame, test: pl.DataFrame, columns: list[str], rounds: int, **settings):
    settings = {"objective": "binary", "learning_rate": 0.05, "verbose": -1} | settings
    rows = lightgbm.Dataset(train[columns].to_numpy(), train["label"].to_numpy())
    return lightgbm.train(settings, rows, rounds).predict(test[columns].to_numpy())


def window_means(rows, events, key, value, at, known_at, windows) -> dict[str, pl.Series]:
    """The mean of a key's values that became known within each window before a row's time."""
    events = events.drop_nulls([key, value, known_at]).sort(known_at)
    sums = events.select(
        key,
        known_at,
        n=pl.int_range(1, pl.len() + 1).over(key),
        total=pl.col(value).cum_sum().over(key),
    )

    def before(back: timedelta) -> pl.DataFrame:
        asked = rows.select(key, when=pl.col(at) - back).with_row_index().sort("when")
        found = asked.join_asof(
            sums,
            left_on="when",
            right_on=known_at,
            by=key,
            allow_exact_matches=False,
            check_sortedness=False,
        )
        return found.sort("index").select("n", "total").fill_null(0)

    now = before(timedelta(0))
    totals = ((window, now - before(window)) for window in windows)
    return {f"{value} by {key}, {w}": (own["total"] / own["n"]).fill_nan(None) for w, own in totals}


def latest(rows, events, key, columns, at, known_at) -> pl.DataFrame:
    """A key's latest values before each row's time, and their age."""
    events = events.drop_nulls([key, known_at]).select(key, *columns, then=known_at).sort("then")
    asked = rows.select(key, at).with_row_index().sort(at)
    found = asked.join_asof(
        events,
        left_on=at,
        right_on="then",
        by=key,
        allow_exact_matches=False,
        check_sortedness=False,
    )
    found = found.sort("index").select(
        *columns, age=(pl.col(at) - pl.col("then")).dt.total_minutes()
    )
    return found.rename(lambda name: f"{name} at the last {known_at} of {key}")


def flights(folder: Path) -> pl.DataFrame:
    """A flight that left early is its plane's last departure, as that is known by its own time."""
    rows, planes, weather = (
        pl.read_parquet(folder / f"{n}.parquet") for n in ("flights", "planes", "weather")
    )
    at, windows = "scheduled_at", [timedelta(hours=hours) for hours in (1, 4, 24, 168)]
    times = {"dep_delay": "departed_at", "arr_delay": "landed_at"}
    table = rows.join(
        planes.select("tailnum", "seats", built="year"), "tailnum", "left", maintain_order="left"
    )
    table = table.select(
        "hour",
        "minute",
        "distance",
        "sched_arr_time",
        "seats",
        "built",
        pl.col(at).dt.weekday(),
        pl.col("carrier", "origin", "dest").rank("dense"),
    )
    measures = ["temp", "humid", "wind_speed", "precip", "pressure", "visib"]
    table = table.hstack(latest(rows, weather, "origin", measures, at, "time_hour"))
    for value, known_at in times.items():
        table = table.hstack(latest(rows, rows, "tailnum", [value], at, known_at))
        for key in ("origin", "carrier", "dest"):
            table = table.with_columns(
                **window_means(rows, rows, key, value, at, known_at, windows)
            )
    columns = table.columns
    table = (
        table.with_columns(label=rows["arr_delay"] > 15, split=rows["split"])
        .with_row_index()
        .drop_nulls("label")
    )
    train, test = (table.filter((pl.col("split") == "test") == flag) for flag in (False, True))
    return test.select(
        "index",
        "label",
        script=boosted(train, test, columns, 400),
        rule=pl.col("dep_delay by origin, 1:00:00").fill_null(0),
    )


def card_fraud(path: Path) -> pl.DataFrame:
    """It trains on days 21 to 34 and is tested on days 49 to 55, with labels 14 days late."""
    at, days = "tx_datetime", [timedelta(days=count) for count in (1, 3, 7, 14, 21)]
    rows = pl.read_parquet(path).with_columns(known_at=pl.col(at) + timedelta(days=14))
    means = window_means(rows, rows, "customer_id", "tx_amount", at, at, days[::2])
    table = rows.select(
        "tx_amount", **{name: pl.col("tx_amount") / own for name, own in means.items()}
    )
    for key in ("terminal_id", "customer_id"):
        table = table.with_columns(
            **window_means(rows, rows, key, "tx_fraud", at, "known_at", days[:4])
        )
        table = table.hstack(latest(rows, rows.filter(tx_fraud=1), key, [], at, "known_at"))
    columns, day = table.columns, (rows[at] - rows[at].dt.truncate("1d").min()).dt.total_days()
    table = table.with_columns(label=rows["tx_fraud"]).with_row_index()
    train, test = table.filter(day.is_between(21, 34)), table.filter(day >= 49)
    rule = pl.col("tx_fraud by terminal_id, 7 days, 0:00:00").fill_null(0)
    return test.select(
        "index",
        "label",
        script=boosted(train, test, columns, 200, num_leaves=15, lambda_l2=5),
        rule=rule,
    )


def gift_lines(folder: Path) -> pl.DataFrame:
    items, orders, products = (
        pl.read_parquet(folder / f"{n}.parquet") for n in ("order_items", "orders", "products")
    )
    lines = items.join(orders, "order_id").join(products, "product_id")
    return lines.with_columns(amount=pl.col("quantity") * pl.col("price"))


def gifts(
    folder: Path, question: str, cutoff: datetime = GIFTS_CUTOFF, days: int = 90
) -> pl.DataFrame:
    """The question is "churn", "spend" or "bags". The last is asked of recent buyers alone."""
    lines, at, horizon = (
        gift_lines(folder).filter(pl.col("amount") > 0),
        pl.col("ordered_at"),
        timedelta(days=days),
    )
    is_bag = (pl.col("category") == "BAG") & (pl.col("status") == "delivered")
    lines = lines.with_columns(asked=pl.col("amount") * is_bag if question == "bags" else "amount")

    def examples(now: datetime) -> pl.DataFrame:
        columns = {
            "recency": (now - at.max()).dt.total_days(),
            "age": (now - at.min()).dt.total_days(),
        }
        for back in (30, days, 9999):
            is_within = at >= now - timedelta(days=back)
            columns[f"orders {back}"] = pl.col("order_id").filter(is_within).n_unique()
            columns |= {
                f"{c} {back}": pl.col(c).filter(is_within).sum() for c in ("amount", "asked")
            }
        table = lines.filter(at < now).group_by("customer_id").agg(**columns)
        later = lines.filter(at.is_between(now, now + horizon, "left"))
        table = table.join(
            later.group_by("customer_id").agg(label=pl.col("asked").sum()), "customer_id", "left"
        )
        table = table.with_columns(pl.col("label").fill_null(0)).sort("customer_id")
        table = table.filter(pl.col(f"orders {days}") > 0) if question == "bags" else table
        return table.with_columns(pl.col("label") == 0) if question == "churn" else table

    test = examples(cutoff)
    train = pl.concat(examples(cutoff - horizon - timedelta(days=14 * back)) for back in range(10))
    objective, rule = ("binary", "recency") if question == "churn" else ("tweedie", f"asked {days}")
    found = boosted(train, test, test.columns[1:-1], 150, objective=objective, num_leaves=8)
    return test.select("customer_id", "label", script=found, rule=rule)


def retail(folder: Path) -> pl.DataFrame:
    """Each household's recency, trips and spend, at the dates of the examples."""
    examples = pl.read_csv(folder / "examples/churn.csv", try_parse_dates=True).with_row_index()
    at = pl.col("transaction_timestamp")
    trips = pl.read_parquet(folder / "tables/transactions.parquet").group_by(
        "household_id", "basket_id"
    )
    trips = trips.agg(
        at.min(), pl.sum("sales_value", "retail_disc"), pl.first("store_id"), pl.len()
    )
    past = examples.join(trips, "household_id").filter(at < pl.col("date"))
    age = (pl.col("date").cast(pl.Datetime) - at).dt.total_hours() / 24
    columns = {"recency": age.min(), "age": age.max(), "stores": pl.n_unique("store_id")}
    columns |= {"gap": age.sort().diff().mean(), "longest gap": age.sort().diff().max()}
    for back in (7, 28, 56, 112, 999):
        columns[f"trips {back}"] = (age < back).sum()
        for name in ("sales_value", "retail_disc", "len"):
            columns[f"{name} {back}"] = pl.col(name).filter(age < back).sum()
    table = examples.join(past.group_by("index").agg(**columns), "index", "left")
    train, test = (
        table.rename({"churn": "label"}).filter((pl.col("split") == "test") == flag)
        for flag in (False, True)
    )
    found = boosted(train, test, list(columns), 150, num_leaves=8)
    return test.select("index", "label", script=found, rule="recency")


def payments(path: Path) -> pl.DataFrame:
    """The generated log. It reads no earlier label, and the last 15% test."""
    rows, days = pl.read_parquet(path), [timedelta(days=count) for count in (1, 7, 60)]
    means = window_means(rows, rows, "source", "amount", "time", "time", days)
    table = rows.select("amount", **{name: pl.col("amount") / own for name, own in means.items()})
    for key in ("source", "target"):
        table = table.hstack(latest(rows, rows, key, ["amount"], "time", "time"))
        table = table.with_columns(rows.select(pl.int_range(pl.len()).over(key).alias(f"{key}s")))
    columns, first = table.columns, round(0.85 * len(rows))
    table = table.with_columns(label=rows["fraud"]).with_row_index()
    found = boosted(table[:first], table[first:], columns, 200)
    return table[first:].select("index", "label", script=found, rule="amount")


def gift_lists(folder: Path, cutoff: datetime = LISTS_CUTOFF) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Return what earlier customers bought from the cutoff on, and their lists by own history."""
    lines, pair = gift_lines(folder).filter(pl.col("amount") > 0), ["customer_id", "product_id"]
    age = (cutoff - pl.col("ordered_at")).dt.total_seconds() / 86400
    past, later = lines.filter(age > 0), lines.filter(age <= 0, age > -30)
    popular = past.group_by("product_id").agg(lift=(age <= 30).sum().log1p())
    own = past.group_by(pair).agg(score=(-age / 90).exp().sum()).join(popular, "product_id")
    lists = own.select(*pair, score=pl.col("score") * pl.col("lift"))
    return later.select(pair).unique().join(past, "customer_id", "semi"), lists


def ndcg_at_10(truth: pl.DataFrame, lists: pl.DataFrame) -> float:
    """Both tables begin with the entity and the value. An entity with no list gets 0."""
    truth, lists = (t.with_columns(pl.nth(0, 1).cast(pl.String)) for t in (truth, lists))
    key, gains = truth.columns[0], 1 / np.log2(np.arange(10) + 2)
    best = (
        lists.sort("score", lists.columns[1], descending=True)
        .group_by(key, maintain_order=True)
        .head(10)
    )
    best = best.with_columns(gain=1 / (pl.int_range(pl.len()).over(key) + 2).log(2))
    hits = truth.join(best, truth.columns, "left").group_by(key).agg(pl.col("gain").sum(), pl.len())
    return float(
        np.mean(hits["gain"].to_numpy() / np.cumsum(gains)[hits["len"].clip(upper_bound=10) - 1])
    )
