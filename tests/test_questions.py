"""Questions in SQL: their labels against DuckDB's, their mistakes, and the rules that they get."""

from datetime import datetime, timedelta

import duckdb
import numpy as np
import polars as pl
import pytest
from sklearn.metrics import r2_score, roc_auc_score

import seesaw
from seesaw.data.datasets.shop import shop_tables
from seesaw.data.questions.asking import DatabaseQuestion
from seesaw.data.questions.examples import training_examples

SHOP = shop_tables(120)
DATABASE = seesaw.read_database(SHOP)
LINES = SHOP["order_items"].join(SHOP["orders"], "order_id").join(SHOP["products"], "product_id")
ONCE = {"seeds": 1, "threads": 1}
SPEND = {"forecast": "sum(order_items.amount)", "entity": "customers", "horizon": "28d"}


def examples_of(forecast, database=DATABASE, **more):
    question = DatabaseQuestion(
        forecast=forecast, **{"entity": "customers", "horizon": "28d"} | more
    )
    asked = training_examples(database, question)
    table = asked.written.hstack([asked.given["label"]])
    return table.with_columns(pl.nth(0).cast(int, strict=False), pl.col("date").str.to_datetime())


def by_duckdb(examples, answer, window="date and ordered_at < date + interval 28 day"):
    with duckdb.connect() as connection:
        connection.register("examples", examples.with_row_index())
        connection.register("lines", LINES)
        query = (
            f"select {answer} from examples e left join lines l on e.customer_id = l.customer_id "
            f"and ordered_at >= {window} group by index order by index"
        )
        return np.array([row[0] for row in connection.execute(query).fetchall()], float)


@pytest.mark.parametrize(
    ("question", "answer"),
    [
        ("count(distinct product_id)", None),
        ("count(distinct products.aisle) >= 2", "count(distinct aisle) >= 2"),
        (
            "sum(amount / products.price) filter (where aisle = 'tea')",
            "coalesce(sum(amount / price) filter (aisle = 'tea'), 0)",
        ),
        (
            "count(order_items) filter (where aisle in ('tea', 'coffee') and not amount < 9)",
            "count(amount) filter (aisle in ('tea', 'coffee') and amount >= 9)",
        ),
        (
            "mean(amount * 2 - 1) filter (where aisle like '%ing' or product_id = 7)",
            "avg(amount * 2 - 1) filter (aisle like '%ing' or product_id = 7)",
        ),
        ("max(amount) - min(amount)", None),
        ("sum(amount) / count(orders)", "sum(amount) / count(distinct order_id)"),
        (
            "count(orders) > 1 and max(amount) < 20",
            "count(distinct order_id) > 1 and max(amount) < 20",
        ),
        (
            "count(order_items) filter (where ordered_at >= '2024-09-10')",
            "count(amount) filter (ordered_at >= '2024-09-10')",
        ),
        (
            "sum(case when extract(hour from ordered_at) < 10 then 1 else 0 end * amount)",
            "coalesce(sum(amount) filter (hour(ordered_at) < 10), 0)",
        ),
    ],
)
def test_labels_are_duckdbs(question, answer):
    examples = examples_of(question)
    expected = by_duckdb(examples, answer or question)
    assert len(np.unique(expected[~np.isnan(expected)])) > 1
    np.testing.assert_allclose(examples["label"].cast(float).to_numpy(), expected, atol=1e-8)


def test_a_horizon_in_months_follows_the_calendar():
    examples = examples_of("count(orders)", horizon="2 months")
    last = examples.filter(pl.col("date") == pl.col("date").max())["date"][0]
    assert last == datetime(2024, 12, 1)
    expected = by_duckdb(
        examples, "count(distinct order_id)", "date and ordered_at < date + interval 2 month"
    )
    np.testing.assert_array_equal(examples["label"], expected)


def test_where_chooses_by_the_past_and_by_columns():
    where = "count(orders) > 1 and customers.region = 'north'"
    every, chosen = (
        examples_of("count(orders)"),
        examples_of("count(orders)", where=where, lookback="60d"),
    )
    counts = by_duckdb(
        every, "count(distinct order_id)", "date - interval 60 day and ordered_at < date"
    )
    northern = SHOP["customers"].filter(region="north")["customer_id"]
    expected = every.filter(counts > 1, pl.col("customer_id").is_in(northern.implode()))
    assert 0 < len(chosen) < len(every) / 4
    assert chosen.equals(expected)


def test_where_may_not_choose_by_what_is_filled_in_later():
    last = (
        SHOP["orders"]
        .group_by("customer_id")
        .agg(is_active=pl.max("ordered_at") > datetime(2025, 1, 20))
    )
    tables = SHOP | {"customers": SHOP["customers"].join(last, "customer_id", "left")}
    with pytest.raises(seesaw.SeesawError, match=r"choose by the future.*keep="):
        examples_of("count(orders)", seesaw.read_database(tables), where="is_active = true")


def test_one_file_is_asked_as_its_tables_are(tmp_path):
    flat = LINES.join(SHOP["customers"].select("customer_id", "region"), "customer_id")
    flat.rename({"amount": "Line Total", "aisle": "group"}).write_csv(tmp_path / "my sales.csv")
    database = seesaw.read_database(tmp_path / "my sales.csv")
    found = examples_of(
        "sum(line total) filter (where group = 'tea')",
        database,
        entity="customer_id",
        where="region = 'east'",
    )
    expected = by_duckdb(found, "coalesce(sum(amount) filter (aisle = 'tea'), 0)")
    np.testing.assert_allclose(found["label"], expected)
    assert set(found["customer_id"]) <= set(SHOP["customers"].filter(region="east")["customer_id"])
    by_group = training_examples(
        database, DatabaseQuestion(forecast="count(*)", entity="group", horizon="7d")
    )
    assert set(by_group.written["group"]) == set(SHOP["products"]["aisle"])


@pytest.mark.parametrize(
    ("question", "word", "cause"),
    [
        ("count(oders)", "oders", "Did you mean 'orders'"),
        ("sum(order_items.amont)", "amont", "Did you mean 'amount'"),
        ("summ(amount)", "summ", "Did you mean 'sum'"),
        ("sum(amount) filter (where aisle = 'Tea')", "Tea", "Did you mean 'tea'"),
        ("count(orders) filter (where aisle = 'tea')", "aisle", "does not refer"),
        ("sum(aisle)", "sum", "needs numbers"),
        ("sum(orders)", "orders", "needs a column"),
        ("sum(max(amount))", "max", "about one row"),
        ("list(product_id) > 1", "list", "whole question"),
        ("sum(amount + aisle)", "", "mixed up"),
        ("sum(amount", "amount", "not SQL"),
        ("amount > 3", "", "needs count"),
        ("count(orders); drop table orders", "", "one expression"),
        ("count((select 1 from 'orders.csv'))", "", "one expression"),
        ("sum(read_text('orders.csv'))", "read_text", "no function"),
        ("count(orders)" + " + 1" * 1000, "", "longer than"),
    ],
    ids=lambda text: text[:30],
)
def test_a_mistake_is_pointed_at(question, word, cause):
    with pytest.raises(seesaw.SeesawError, match=cause) as error:
        examples_of(question)
    if word:
        text, mark = str(error.value).splitlines()[-2:]
        assert text[mark.index("^") : len(mark)] == word


@pytest.fixture(scope="module")
def spend():
    methods = "majority,last-period,own-mean,recency,table-trees:loss=tweedie:rounds=60"
    methods += ",table-trees:loss=l1:relative=0.3:rounds=60,table-linear:features=20"
    return seesaw.compare(DATABASE, **SPEND, methods=methods, backtest=3, **ONCE)


def with_labels(result, part):
    table = result.predictions.with_columns(
        pl.col("customer_id").cast(int), pl.col("date").str.to_datetime()
    )
    return table.with_columns(label=by_duckdb(table, "coalesce(sum(amount), 0)")).filter(split=part)


def test_the_rule_is_the_last_period_itself(spend):
    test, scores = with_labels(spend, "test"), dict(spend.leaderboard["method", "test_mean"].rows())
    before = by_duckdb(
        test, "coalesce(sum(amount), 0)", "date - interval 28 day and ordered_at < date"
    )
    assert scores["last-period"] == pytest.approx(r2_score(test["label"], before), abs=1e-5)
    rules = spend.leaderboard.filter(pl.col("method").is_in(["last-period", "own-mean", "recency"]))
    assert f"the best simple rule, {rules['method'][0]}," in spend.summary["headline"]["quality"]


def test_recency_keeps_the_order_of_the_silences():
    asked = SPEND | {"forecast": "count(orders) = 0"}
    test = with_labels(
        result := seesaw.compare(DATABASE, **asked, methods="recency", **ONCE), "test"
    )
    silences = by_duckdb(
        test, "epoch(any_value(date) - max(ordered_at))", "'2000-01-01' and ordered_at < date"
    )
    has = ~np.isnan(silences)
    ours, theirs = (
        roc_auc_score(test["label"].filter(has) == 0, s[has])
        for s in (test["p_1"].to_numpy(), silences)
    )
    assert ours == pytest.approx(theirs, abs=2e-3)
    assert result.leaderboard["family"].to_list() == ["baseline"]


@pytest.mark.parametrize(
    "method", ["table-linear", "table-trees:loss=tweedie", "table-trees:loss=l1:relative=0.3"]
)
def test_no_spend_is_negative_and_a_saved_model_agrees(method, tmp_path):
    result = seesaw.compare(DATABASE, **SPEND, methods=method, coverage=0.9, **ONCE)
    result.model.save(tmp_path)
    assert min(result.forecast["lower"].min(), result.predictions["prediction"].min()) >= 0
    assert result.forecast["prediction"].max() > 15
    test = with_labels(result, "test")
    assert np.corrcoef(test["label"], test["prediction"])[0, 1] > 0.2
    assert seesaw.load(tmp_path).predict(DATABASE).equals(result.forecast)


def test_overlapping_cutoffs_only_train_and_reach_no_later_part():
    result = seesaw.compare(DATABASE, **SPEND | {"horizon": "90d"}, methods="majority", **ONCE)
    dates = {
        part: with_labels(result, part)["date"].unique().sort() for part in ("train", "val", "test")
    }
    assert [len(dates["val"]), len(dates["test"])] == [1, 1]
    assert len(dates["train"]) > 6
    assert (
        dates["train"].max() + timedelta(90) == dates["val"][0] == dates["test"][0] - timedelta(90)
    )


def test_a_backtest_scores_each_period_beside_the_rule(spend, tmp_path):
    found = spend.summary["backtest"]
    starts = [datetime.fromisoformat(row["start"]) for row in found["periods"]]
    assert len(starts) == 3
    assert starts == sorted(set(starts))
    assert found["all"]["examples"] == sum(row["examples"] for row in found["periods"])
    spend.save(tmp_path)
    assert "Scores by period" in (tmp_path / "report.html").read_text(encoding="utf-8")


def test_shown_examples_have_their_true_labels(spend):
    (note,) = (note for note in spend.summary["notes"] if note.code == "sample")
    lines = [line.replace(",", "").replace(":", "").split() for line in note.splitlines()[1:]]
    shown = pl.DataFrame(
        {
            "customer_id": [int(w[1]) for w in lines],
            "date": [datetime.fromisoformat(w[3]) for w in lines],
        }
    )
    np.testing.assert_allclose(
        [float(w[4]) for w in lines], by_duckdb(shown, "coalesce(sum(amount), 0)")
    )


def test_rows_that_are_yet_to_be_filled_in_are_no_zeros():
    lines = LINES.with_columns(pl.when(pl.col("ordered_at") < datetime(2025, 1, 10)).then("amount"))
    examples = examples_of("sum(amount)", seesaw.read_database(lines), entity="customer_id")
    assert (
        timedelta(0)
        <= datetime(2025, 1, 10) - timedelta(28) - examples["date"].max()
        <= timedelta(2)
    )


def test_a_model_is_saved_though_nobody_is_left_to_forecast_for(tmp_path):
    where = "count(orders) filter (where ordered_at < '2024-12-01') > 0"
    result = seesaw.compare(DATABASE, **SPEND, where=where, methods="own-mean", **ONCE)
    result.save(tmp_path)
    assert result.forecast is None
    assert result.summary["notes"][-1].code == "no-forecast"
    assert seesaw.load(tmp_path).predict().equals(result.predictions)


def test_invoice_numbers_with_a_letter_are_still_counted():
    order = pl.col("order_id")
    lines = LINES.with_columns(
        InvoiceNo=pl.when(order % 70 == 0).then(pl.format("C{}", order)).otherwise(order.cast(str))
    )
    found = examples_of(
        "count(distinct InvoiceNo)", seesaw.read_database(lines), entity="customer_id"
    )
    np.testing.assert_array_equal(found["label"], by_duckdb(found, "count(distinct order_id)"))


def test_a_longer_budget_makes_more_examples_as_far_as_the_memory_allows(monkeypatch):
    monkeypatch.setattr("seesaw.data.questions.examples._USUAL_EXAMPLES", 1000)
    counts = [len(examples_of("count(orders)", horizon="3d", seconds=s)) for s in (None, 2, 8)]
    assert 900 < counts[0] == counts[1] <= 1000 and 3800 < counts[2] <= 4000
    monkeypatch.setattr("seesaw.data.questions.examples.memory_allowed", lambda: 2e7)
    assert 1900 < len(examples_of("count(orders)", horizon="3d", seconds=8)) <= 2000
