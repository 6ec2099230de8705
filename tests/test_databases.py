"""Questions asked of a database: labels, features, the rule on time, and what is delivered."""

import json
from datetime import datetime, timedelta
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from conftest import assert_as_delivered, runnable
from sklearn.metrics import roc_auc_score

import seesaw
from seesaw.api.questions import with_examples
from seesaw.data.datasets.shop import QUESTION, shop_tables
from seesaw.data.questions.asking import DatabaseQuestion
from seesaw.tasks.base import Question

SHOP = shop_tables(200)
LINES = SHOP["order_items"].join(SHOP["orders"], on="order_id")
ONCE = {"seeds": 1, "threads": 1}
SHORT = ":dim=8:max_updates=100"
METHODS = ["table-trees:rounds=60", "table-linear", f"table-mlp{SHORT}", f"temporal-gnn{SHORT}"]
MOMENT = datetime(2024, 10, 1)


def dated(frame):
    return frame.with_columns(pl.col("date").str.to_datetime(time_unit="ms"))


def examples_of(tmp_path, tables=SHOP, **asked):
    result = seesaw.compare(
        seesaw.read_database(tables), **QUESTION | asked, methods="majority", **ONCE
    )
    result.save(tmp_path)
    return dated(pl.read_csv(tmp_path / "examples.csv"))


@pytest.fixture(scope="module", params=METHODS)
def result(request):
    return seesaw.compare(seesaw.read_database(SHOP), **QUESTION, methods=request.param, **ONCE)


@pytest.fixture(scope="module")
def trees():
    methods = [METHODS[0], "linear"]
    return seesaw.compare(seesaw.read_database(SHOP), **QUESTION, methods=methods, **ONCE)


@pytest.mark.parametrize(
    ("forecast", "answer"),
    [
        ("count(order_items) = 0", (pl.len() == 0).cast(int)),
        ("COUNT(Order_Items)", pl.len()),
        ("sum(order_items.amount) > 40", (pl.sum("amount") > 40).cast(int)),
        ("avg(order_items.amount)", pl.mean("amount")),
        ("max(order_items.amount)", pl.max("amount")),
    ],
)
def test_labels_are_those_of_a_plain_filter(forecast, answer, tmp_path):
    for key, moment, label, _ in examples_of(tmp_path, forecast=forecast)[::13].iter_rows():
        is_within = pl.col("ordered_at").is_between(moment, moment + timedelta(28), "left")
        expected = LINES.filter(is_within, customer_id=key).select(answer).item()
        assert label == (None if expected is None else pytest.approx(expected))


def test_no_window_reaches_into_a_later_part_or_past_the_end(tmp_path):
    weekly = pl.datetime_range(datetime(2024, 3, 1), datetime(2025, 3, 1), "1w", eager=True)
    given = SHOP["customers"].select("customer_id").join(weekly.to_frame("date"), how="cross")
    for name, asked in {"made": {}, "given": {"examples": given}}.items():
        examples = examples_of(tmp_path / name, **asked)
        train, val, test = (examples.filter(split=p)["date"] for p in ("train", "val", "test"))
        starts = val.min(), test.min(), SHOP["orders"]["ordered_at"].max()
        for part, start in zip((train, val, test), starts, strict=True):
            assert part.max() + timedelta(28) <= start


def test_an_item_counts_whether_or_not_its_product_is_known(tmp_path):
    products = SHOP["products"].with_columns(created_at=pl.date(2023, 1, 1))[20:]
    whole, cut = (
        examples_of(tmp_path / str(n), tables, forecast="count(order_items)")
        for n, tables in enumerate([SHOP, SHOP | {"products": products}])
    )
    assert whole.equals(cut)


def test_an_unknown_key_gets_no_label(tmp_path):
    given = examples_of(tmp_path / "made")[:, :2]
    given[0, "customer_id"] = 9999
    assert examples_of(tmp_path, examples=given)["label"].is_null().arg_true().to_list() == [0]


def test_a_stray_date_is_named_and_does_not_move_the_end(tmp_path):
    orders = SHOP["orders"].clone()
    orders[5, "ordered_at"] = datetime(2099, 1, 1)
    with pytest.raises(seesaw.SeesawError, match="1 row long after all others, from 2099"):
        examples_of(tmp_path, SHOP | {"orders": orders})


def test_it_learns_and_is_served_again(result, tmp_path):
    assert result.summary["delivered"]["test"] > 0.7  # among the active customers alone
    last = result.predictions["date"] >= result.predictions.filter(split="test")["date"].min()
    labels = result._comparison.examples.given["label"]
    assert roc_auc_score(labels.filter(last), result.predictions["p_1"].filter(last)) > 0.8
    result.model.save(tmp_path)
    model = seesaw.load(tmp_path)
    assert model.predict().equals(result.predictions)
    assert_as_delivered(model.predict(SHOP, examples=result.predictions[:, :2]), result)
    np.testing.assert_allclose(model.predict(SHOP)["p_1"], result.forecast["p_1"], atol=1e-5)


def assert_blind_to_the_future(model, *, reads_rows=True):
    def before(moment):
        orders = SHOP["orders"].filter(pl.col("ordered_at") < moment)
        return SHOP | {
            "orders": orders,
            "order_items": SHOP["order_items"].join(orders, on="order_id", how="semi"),
            "tickets": SHOP["tickets"].filter(pl.col("opened_at") < moment),
            "customers": SHOP["customers"].filter(pl.col("joined") < moment),
        }

    moment = SHOP["orders"]["ordered_at"][1500]  # so that a row lies at the moment itself
    asked = SHOP["customers"].select("customer_id", date=moment)
    whole, cut, earlier = (
        model.predict(tables, examples=asked)["p_1"]
        for tables in (SHOP, before(moment), before(moment - timedelta(20)))
    )
    assert whole.equals(cut)
    assert whole.equals(earlier) != reads_rows


def test_deleting_all_rows_from_a_cutoff_on_leaves_its_predictions(result):
    assert_blind_to_the_future(result.model)


def test_so_it_does_for_every_other_method_that_may_run():
    database = seesaw.read_database(SHOP)
    others = runnable(*with_examples(database, Question(), DatabaseQuestion(**QUESTION), None))
    others -= {method.partition(":")[0] for method in METHODS}
    assert others == {"majority", "linear", "trees", "mlp", "last-period", "own-mean", "recency"}
    for name in others:
        model = seesaw.compare(database, **QUESTION, methods=name, **ONCE).model
        assert_blind_to_the_future(model, reads_rows=name != "majority")


def test_features_are_what_their_names_say(trees):
    keys = SHOP["customers"].filter(pl.col("joined") < MOMENT).select("customer_id")
    found = trees.model.features(SHOP, keys.with_columns(date=MOMENT))
    age = (MOMENT - pl.col("ordered_at")).dt.total_seconds()
    recent = pl.col("amount").filter(age <= 90 * 86400)
    by = ", by order_id.customer_id"
    for table, name, total in [
        (SHOP["orders"], "count of orders rows over the last 28 days", (age <= 28 * 86400).sum()),
        (SHOP["orders"], "time since the last in orders", age.min()),
        (LINES, f"mean of order_items.amount over the last 90 days{by}", recent.mean()),
        (LINES, f"max of order_items.amount so far{by}", pl.max("amount")),
    ]:
        expected = table.filter(age > 0).group_by("customer_id").agg(expected=total)
        both = found.join(expected, on="customer_id")
        assert len(both) > 100
        np.testing.assert_allclose(both[name], both["expected"], rtol=1e-5)


def test_the_verdict_says_which_tables_matter(trees):
    said = str(trees.verdict)
    assert "Reading beyond the entity's own row helps" in said
    assert "The trees draw most on " in said
    assert "The table products helps" not in said
    shares = trees.summary["database"]["shares"]
    assert min(shares["orders"], shares["tickets"]) > 2 * shares["customers"]
    assert any("orders" in row["name"] for row in trees.summary["database"]["features"][:10])


def test_the_forecast_is_from_the_end_of_the_data(trees):
    (moment,) = dated(trees.forecast)["date"].unique()
    assert timedelta(0) < moment - SHOP["orders"]["ordered_at"].max() <= timedelta(seconds=1)
    assert trees.forecast["customer_id"].cast(int).to_list() == list(range(1, 201))


def test_a_changed_schema_is_refused(trees):
    changed = SHOP | {"products": SHOP["products"].rename({"price": "cost"})}
    with pytest.warns(UserWarning, match=r"products\.(price is missing|cost)"):
        assert len(trees.model.predict(changed, force=True)) == 200
    with pytest.raises(seesaw.SeesawError, match=r"products\.price is missing"):
        trees.model.predict(changed)
    with pytest.raises(seesaw.SeesawError, match="'ordered_at'"):
        trees.model.predict(SHOP | {"orders": SHOP["orders"].drop("ordered_at")})


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"forecast": "how many orders"}, r"count\(TABLE\)"),
        ({"forecast": "count(order)"}, "orders"),
        ({"forecast": "sum(orders)"}, "needs a column"),
        ({"forecast": "sum(order_items.)"}, r"sum\(TABLE.COLUMN\)"),
        ({"forecast": "count(products)"}, "do not refer to 'customers'"),
        ({"horizon": "soon"}, "such as 28d"),
        ({"horizon": "300d"}, "shorter"),
        ({"horizon": None}, "how far"),
        ({"entity": "people"}, "'people'"),
        ({"label": "plan"}, "its own labels"),
    ],
)
def test_a_wrong_question_names_its_fault(change, message):
    with pytest.raises(seesaw.SeesawError, match=message):
        seesaw.compare(seesaw.read_database(SHOP), **QUESTION | change)


def test_the_command_line_from_question_to_features(run, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("shop").mkdir()
    for name, frame in SHOP.items():
        frame.write_parquet(f"shop/{name}.parquet")
    quick = "--methods", METHODS[0], "--seeds", "1"
    asked = "--forecast", "count(orders)", "--for", "customers", "--horizon", "4w"
    status, out, _ = run("compare", "shop", *asked, *quick, "--verbose", "-o", "out")
    assert status == 0
    assert "The next strongest features: " in out and "of orders" in out
    assert "order_items" in Path("out/report.html").read_text()
    assert json.loads(Path("out/results.json").read_text())["task"] == "regression"
    again = "--examples", "out/examples.csv", "--label", "label", "--schema", "out/schema.toml"
    assert (
        run("compare", "shop", *again, "--task", "regression", "--refit", *quick, "-o", "again")[0]
        == 0
    )
    first, second = (pl.read_csv(f"{name}/predictions.csv") for name in ("out", "again"))
    assert first.select(pl.exclude("prediction")).equals(second.select(pl.exclude("prediction")))
    assert np.corrcoef(first["prediction"], second["prediction"])[0, 1] > 0.97
    assert run("predict", "out", "shop", "-o", "now.csv")[0] == 0
    assert Path("now.csv").read_text() == Path("out/forecast.csv").read_text()
    for _ in range(2):  # its own file may be replaced
        assert run("features", "out", "shop", "-o", "features.csv")[0] == 0
    assert "time since the last in orders" in pl.read_csv("features.csv").columns
    status, _, err = run("compare", "shop", "-o", "none")
    assert status == 2
    assert "--forecast" in err
