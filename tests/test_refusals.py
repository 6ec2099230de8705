"""`predict` refuses data that makes its answers wrong, and `-o` loses nothing of the user's."""

from datetime import datetime, timedelta
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from planted_leaks import dates

import seesaw
from seesaw.data.datasets.shop import QUESTION, shop_tables

SHOP, THEN = shop_tables(300), datetime(2024, 12, 1)
SHOP["orders"] = SHOP["orders"].with_columns(
    total=10.0 + pl.col("customer_id") % 7 * 3 + pl.col("order_id") % 5,
    channel=pl.Series(["web", "app", "phone"]).gather(SHOP["orders"]["customer_id"] % 3),
)
IS_NEW = pl.col("ordered_at") > SHOP["orders"]["ordered_at"].max() - timedelta(10)


def as_of(time):
    orders = SHOP["orders"].filter(pl.col("ordered_at") < time)
    return SHOP | {
        "customers": SHOP["customers"].filter(pl.col("joined") < time),
        "orders": orders,
        "order_items": SHOP["order_items"].join(orders, "order_id", "semi"),
        "tickets": SHOP["tickets"].filter(pl.col("opened_at") < time),
    }


def with_new_orders(**changes):
    columns = {name: pl.when(IS_NEW).then(new).otherwise(name) for name, new in changes.items()}
    return SHOP | {"orders": SHOP["orders"].with_columns(**columns)}


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    database, folder = seesaw.read_database(as_of(THEN)), tmp_path_factory.mktemp("model")
    seesaw.compare(database, **QUESTION, methods="table-trees:rounds=30", seeds=1).save(folder)
    return seesaw.load(folder)


@pytest.mark.parametrize("days", [-150, -20, 0, 1, 7, 30, 90])
def test_a_database_that_has_only_grown_passes(days, model):
    assert len(model.predict(as_of(THEN + timedelta(days)), strict=True))


def test_so_does_the_part_of_one_customer(model):
    part = {n: t.filter(customer_id=5) for n, t in SHOP.items() if "customer_id" in t.columns}
    items = SHOP["order_items"].join(part["orders"], "order_id", "semi")
    asked = pl.DataFrame({"customer_id": [5], "date": ["2024-10-01"]})
    found = model.predict(SHOP | part | {"order_items": items}, examples=asked)
    assert found.equals(model.predict(SHOP, examples=asked))


FAULTS = {
    "the table 'tickets' is missing": {n: t for n, t in SHOP.items() if n != "tickets"},
    "'tickets' has 0 rows": SHOP | {"tickets": SHOP["tickets"].clear()},
    "orders.total is missing": SHOP | {"orders": SHOP["orders"].drop("total")},
    "keys in tickets.customer_id join": SHOP
    | {"tickets": SHOP["tickets"].with_columns(customer_id=pl.format("C{}", "customer_id"))},
    "newest keys in orders.customer_id": with_new_orders(customer_id=pl.col("customer_id") + 9000),
    "tickets has no row from": SHOP | {"tickets": as_of(THEN)["tickets"]},
    "orders.total, in its newest rows, is typically": with_new_orders(total=100 * pl.col("total")),
    "keys in orders.customer_id join": with_new_orders(customer_id=None),
    "as if its unit had changed": with_new_orders(total=0.4 * pl.col("total")),
    "is 0 in 100%": with_new_orders(total=0),
    "is negative in 100%": with_new_orders(total=-pl.col("total")),
    "tickets goes back only": SHOP
    | {"tickets": SHOP["tickets"].filter(pl.col("opened_at") > THEN)},
    "orders has no row from": SHOP
    | {"orders": pl.concat([as_of(THEN)["orders"], SHOP["orders"].sort("ordered_at").tail(1)])},
    "loaded twice": SHOP | {"orders": pl.concat([SHOP["orders"], SHOP["orders"].filter(IS_NEW)])},
    "orders.total, in its newest rows, is blank": with_new_orders(total=None),
    "orders.channel, in its newest rows, holds codes": with_new_orders(channel=pl.lit("C7")),
}


@pytest.mark.parametrize("message", FAULTS)
def test_a_faulty_database_is_refused_unless_forced(message, model):
    with pytest.raises(seesaw.SeesawError, match=message):
        model.predict(FAULTS[message])
    with pytest.warns(UserWarning) as warned:
        assert len(model.predict(FAULTS[message], force=True))
    assert any(message in str(each.message) for each in warned)


def test_examples_long_after_the_history_are_refused(model):
    asked = pl.DataFrame({"customer_id": [5], "date": ["2025-01-15"]})
    with pytest.raises(seesaw.SeesawError, match="has no row from"):
        model.predict(as_of(THEN), examples=asked)
    assert len(model.predict(as_of(THEN), examples=asked.with_columns(date=pl.lit("2024-12-03"))))


def test_new_codes_for_every_region_are_refused_on_the_command_line(run, tmp_path):
    inputs, new = (
        Path(__file__).with_name("inputs") / "reported/unseen-categories",
        tmp_path / "new.csv",
    )
    asked = "--forecast", "count(orders)", "--for", "customers", "--horizon", "28d"
    assert (
        run("compare", inputs / "before", *asked, "--methods", "table-trees", "-o", tmp_path)[0]
        == 0
    )
    for flags in ((), ("--strict",)):
        status, _, err = run("predict", tmp_path, inputs / "after", *flags, "-o", new)
        assert status == 2 and "customers.region" in err and "--force" in err and not new.exists()
    status, _, err = run("predict", tmp_path, inputs / "after", "--force", "-o", new)
    assert status == 0 and "Warning: customers.region" in err


def payments(count=4000):
    rng = np.random.default_rng(0)
    return pl.DataFrame(
        {
            "source": [f"c{card}" for card in rng.integers(100, size=count)],
            "target": [f"s{shop}" for shop in rng.integers(20, size=count)],
            "time": dates(np.arange(count) / 20),
            "amount": rng.lognormal(3, 1, count),
            "channel": rng.choice(["web", "till"], count),
            "fraud": pl.Series(rng.integers(2, size=count)).scatter(
                range(count - 100, count), None
            ),
        }
    )


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({}, None),
        ({"amount": 1.2 * pl.col("amount")}, None),
        ({"amount": 100 * pl.col("amount")}, "as if its unit had changed"),
        ({"channel": pl.col("channel") + "2"}, "holds codes"),
        ({"fraud": 7, "time": pl.col("time") + timedelta(90)}, "none that the model knows"),
        ({"source": "x" + pl.col("source")}, "newest keys in log.source"),
        ({"time": pl.col("time") + timedelta(90)}, "labels trail the log"),
    ],
)
def test_the_newest_rows_of_a_log_are_judged_by_themselves(changes, message):
    log, inputs = payments(), {"edge_attributes": ["amount", "channel"]}
    asked = {"edge_label": "fraud", "methods": "history-trees:rounds=9", "seeds": 1}
    model = seesaw.compare(seesaw.read(log[:3500], **inputs), **asked).model
    columns = {
        c: pl.when(pl.col("fraud").is_null()).then(new).otherwise(c) for c, new in changes.items()
    }
    graph = seesaw.read(log.with_columns(**columns), **inputs)
    if message:
        with pytest.raises(seesaw.SeesawError, match=message):
            model.predict(graph)
    else:
        assert len(model.predict(graph, strict=True)) == len(log)


@pytest.fixture
def lists(run, tmp_path, monkeypatch):
    """A model of links, trained on edges whose header is that of its own suggestions."""
    monkeypatch.chdir(tmp_path)
    edges = payments(300).select("source", "target", score=pl.col("amount"))
    edges.write_csv("mine.csv")
    assert run("compare", "mine.csv", "--links", "--methods", "popularity", "-o", "out")[0] == 0
    return lambda path: run("predict", "out", "--top", "3", "-o", path)


def test_an_output_replaces_only_what_is_still_as_seesaw_wrote_it(lists):
    Path("theirs.csv").write_text("source,target,score\na,b,1\n")
    assert lists("weekly.csv")[0] == lists("weekly.csv")[0] == 0
    Path("weekly.csv").write_text(Path("weekly.csv").read_text() + "c1,s1,checked\n")
    for name in ("mine.csv", "theirs.csv", "weekly.csv"):
        before = Path(name).read_bytes()
        assert lists(name)[0] == 2
        assert Path(name).read_bytes() == before


def test_an_earlier_output_that_a_model_was_trained_on_is_its_input(lists, run):
    assert lists("top.csv")[0] == 0
    assert run("compare", "top.csv", "--links", "--methods", "popularity", "-o", "out")[0] == 0
    status, _, err = lists("top.csv")
    assert status == 2 and "also an input" in err


@pytest.mark.parametrize("name", ["report.html", "results.json"])
def test_a_changed_file_of_a_result_is_kept(name, lists, run):
    path = Path("out", name)
    path.write_text(changed := path.read_text().replace("popularity", "our rule"))
    assert run("compare", "mine.csv", "--links", "--methods", "popularity", "-o", "out")[0] == 2
    assert path.read_text() == changed
