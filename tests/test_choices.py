"""Questions such as `list(product_id)`: what each entity will choose next, repeats included."""

from datetime import datetime, timedelta

import numpy as np
import polars as pl
import pytest

import seesaw
from benchmarks.scripts import ndcg_at_10

ASKED = {"forecast": "list(product_id)", "entity": "customer_id", "horizon": "14d"}


def purchases(count=9000, seed=0):
    """Each customer has a few favourites, and otherwise buys at random."""
    rng = np.random.default_rng(seed)
    customers, favourites = rng.integers(150, size=count), rng.integers(300, size=(150, 6))
    liked = favourites[customers, rng.integers(6, size=count)]
    minutes = np.sort(rng.integers(120 * 1440, size=count))
    return pl.DataFrame(
        {
            "customer_id": customers,
            "product_id": np.where(rng.random(count) < 0.6, liked, rng.integers(300, size=count)),
            "at": [datetime(2024, 1, 1) + timedelta(minutes=int(each)) for each in minutes],
        }
    )


@pytest.fixture(scope="module")
def result():
    methods = "popularity,own-history,reranker:rounds=40:dim=16"
    database = seesaw.read_database(purchases())
    return seesaw.compare(database, **ASKED, methods=methods, backtest=2, seeds=1, threads=1)


def test_the_score_is_that_of_the_written_lists(result):
    lists = result.predictions
    start = datetime.fromisoformat(lists["date"].unique().item())
    is_within = pl.col("at").is_between(start, start + timedelta(14), "left")
    truth = purchases().filter(is_within).select("customer_id", "product_id").unique()
    found = ndcg_at_10(truth, lists.select("customer_id", "product_id", score=-pl.col("rank")))
    assert result.summary["delivered"]["test"] == pytest.approx(found, abs=2e-3)
    scores = dict(result.leaderboard["method", "test_mean"].rows())
    assert found > 0.98 * scores["own-history"] > 4 * scores["popularity"]
    assert result.summary["backtest"]["all"]["rival"] > 0.3


def test_a_database_that_lacks_the_values_is_refused(result):
    with pytest.raises(seesaw.SeesawError, match="product_id"):
        result.model.predict(purchases().drop("product_id"))


def test_the_forecast_has_ten_for_each_and_holds_repeats(result, tmp_path):
    result.save(tmp_path)
    lists = pl.read_csv(tmp_path / "forecast.csv")
    assert lists.columns == ["customer_id", "product_id", "score"]
    each = lists.group_by("customer_id").agg(pl.len(), rises=(pl.col("score").diff() > 0).any())
    assert (len(each), set(each["len"]), each["rises"].any()) == (150, {10}, False)
    assert len(lists.join(purchases(), ["customer_id", "product_id"], "semi")) > 0.8 * len(lists)
    model = seesaw.load(tmp_path)
    assert model.predict(purchases()).equals(result.forecast)
    assert len(model.predict(purchases(), top=3)) == 450
    best = lists.filter(customer_id=7)["product_id"][0]
    assert model.explain("7", purchases()).summary["to"] == f"product_id:{best}"


def test_no_list_changes_when_the_later_rows_go(result):
    now = datetime(2024, 3, 20)
    asked = pl.DataFrame({"customer_id": range(150), "date": "2024-03-20"})
    later = (
        purchases(2000, seed=1).with_columns(pl.col("product_id") + 900).filter(pl.col("at") >= now)
    )
    tables = purchases().filter(pl.col("at") < now), pl.concat([purchases(), later])
    cut, whole = (result.model.predict(t, examples=asked, force=True) for t in tables)
    assert cut[:, :3].equals(whole[:, :3])
    np.testing.assert_allclose(cut["score"], whole["score"], atol=1e-6)


def test_a_later_window_is_scored_as_its_lists_were_made():
    now, rows = datetime(2024, 4, 2), purchases()
    earlier = seesaw.read_database(rows.filter(pl.col("at") < now))
    model = seesaw.compare(earlier, **ASKED, methods="own-history").model
    first = model.evaluate(rows).row(0, named=True)
    start = datetime.fromisoformat(first["period"].removeprefix("from "))
    lists = model.predict(rows, examples=pl.DataFrame({"customer_id": range(150), "date": start}))
    is_within = pl.col("at").is_between(start, start + timedelta(14), "left")
    truth = rows.filter(is_within).select("customer_id", "product_id").unique()
    assert first["score"] == pytest.approx(ndcg_at_10(truth, lists.drop("date")), abs=2e-3)


def test_a_condition_that_is_filled_in_later_judges_the_lists_and_is_no_history():
    rows = purchases().with_columns(is_kept=pl.col("product_id") % 2 == 0)
    asked = ASKED | {"forecast": "list(product_id) filter (where is_kept)", "methods": "favourites"}
    known, hidden = (
        seesaw.compare(seesaw.read_database(rows), **asked, outcome=outcome)
        for outcome in (None, "is_kept")
    )
    odd = [(each.predictions["product_id"] % 2).mean() for each in (known, hidden)]
    assert odd[0] == 0 < 0.4 < odd[1]
    assert hidden.summary["delivered"]["test"] < 0.8 * known.summary["delivered"]["test"]


def test_only_the_entities_that_where_chooses_are_scored_and_listed():
    where = "count(*) > 8"
    result = seesaw.compare(purchases(), **ASKED, where=where, methods="own-history")
    start = datetime.fromisoformat(result.predictions["date"][0])
    before = purchases().filter(pl.col("at").is_between(start - timedelta(14), start, "left"))
    busy = before["customer_id"].value_counts().filter(pl.col("count") > 8)["customer_id"]
    assert 10 < result.predictions["customer_id"].n_unique() <= len(busy) < 100
    assert set(result.predictions["customer_id"]) <= set(busy)
    assert result.forecast["customer_id"].n_unique() < 100


def test_every_tested_list_is_written_though_the_trials_saw_a_sample(result, monkeypatch):
    monkeypatch.setattr("seesaw.tasks.links.ranking._CELLS", 1)
    monkeypatch.setattr("seesaw.tasks.links.queries._LEAST_QUERIES", 40)
    sampled = seesaw.compare(purchases(), **ASKED, methods="own-history", seeds=1)
    assert sampled.leaderboard["test_mean"][0] != sampled.summary["delivered"]["test"]
    assert set(sampled.predictions["customer_id"]) == set(result.predictions["customer_id"])
    assert not sampled.summary["headline"]["caution"].startswith("The model is no better")
