"""Under default settings, no score rests on what will not be known when the user predicts."""

import json
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from conftest import planted_tables
from planted_leaks import DAYS, KINDS, NEVER_SCORING, World, dates
from sklearn.metrics import roc_auc_score

import seesaw
from seesaw.data.datasets.shop import QUESTION, shop_tables

INPUTS = Path(__file__).with_name("inputs") / "leaks"
TREES = {"methods": "table-trees:rounds=40", "seeds": 1}
CHURN = "db", "--forecast", "count(orders) = 0", "--for", "customers", "--horizon", "28d"
LABELS = "db", "--examples", "ex.csv.gz", "--label", "y"
LOG = "log.csv.gz", "--edge-label", "fraud", "--methods", "history-trees"
ACCOUNTS = "edges.csv.gz", "--nodes", "nodes.csv.gz", "--label", "bad"
TIMES = "--node-time", "opened", "--edge-time", "time", "--methods", "history-trees"
AT_ONCE = "--label-delay", "0"  # so that caution about the labels cannot be what hides the leak
COMMANDS = [
    ("late-labels", *LOG, "--edge-time", "time"),
    ("unnamed-time", *LOG, *AT_ONCE),
    ("zone-names", *LOG, "--edge-time", "time", *AT_ONCE),
    ("split-time", *ACCOUNTS, "--split-time", "opened", "--methods", "graph-trees", *AT_ONCE),
    ("split-time", *ACCOUNTS, "--methods", "graph-trees"),
    ("days-and-hours", *ACCOUNTS, *TIMES, *AT_ONCE),
    *((name, *LABELS) for name in ("untimed-table", "updated-later", "written-later")),
    ("one-bad-date", *LABELS),
    *((name, *CHURN) for name in ("last-order-date", "lifetime-total", "monthly-totals")),
]


@pytest.fixture
def compared(run, tmp_path, monkeypatch):
    def command(folder, *arguments):
        monkeypatch.chdir(INPUTS / folder)
        methods = () if "--methods" in arguments else ("--methods", "table-trees")
        status, _, err = run("compare", *arguments, *methods, "--seeds", "1", "-o", tmp_path)
        assert status == 0, err
        return json.loads((tmp_path / "results.json").read_bytes())["delivered"]["test"]

    return command


def left_out(result):
    notes = (note for note in result.summary["notes"] if note.code == "left-out")
    return {name for note in notes for name in note.facts["columns"]}


def is_chance(*results):
    """Runs are judged together, which finds a smaller leak than each would alone."""
    own = [result.summary["delivered"] for result in results]
    margin = np.linalg.norm([delivered["test_margin"] for delivered in own])
    return sum(delivered["test"] - 0.5 for delivered in own) < 1.6 * margin


@pytest.mark.parametrize("command", COMMANDS, ids=lambda command: command[0])
def test_coin_flips_score_as_coin_flips(command, compared):
    assert compared(*command) == pytest.approx(0.5, abs=0.08)


@pytest.mark.parametrize(
    ("command", "least"),
    [
        (("late-labels", *LOG, *AT_ONCE), 0.85),
        (("unnamed-time", *LOG, "--ignore", "timestamp"), 0.95),
        (("untimed-table", *LABELS, "--keep", "cancellations"), 0.95),
        (("updated-later", *LABELS, "--keep", "orders.status"), 0.9),
        (("lifetime-total", *CHURN, "--keep", "customers.total_orders"), 0.65),
    ],
    ids=lambda value: value[0] if isinstance(value, tuple) else "",
)
def test_the_user_can_opt_in_to_the_risk(command, least, compared):
    assert compared(*command) > least


def test_lists_follow_a_time_that_no_flag_names(compared):
    flags = "--bipartite", "--links", "--metric", "ndcg@10", "--methods", "ease"
    assert compared("unnamed-time-lists", "r.csv.gz", *flags) == pytest.approx(0.024, abs=0.01)


def test_users_and_films_that_share_numbers_are_two_kinds(compared, tmp_path):
    compared("shared-numbers", "r.csv.gz", "--links", "--metric", "ndcg@10", "--methods", "ease")
    given, lists = pl.read_csv("r.csv.gz"), pl.read_csv(tmp_path / "predictions.csv")
    assert set(lists["target"]) <= set(given["film_id"])
    assert set(lists["source"]) == set(given["user_id"])


@pytest.mark.parametrize("plant", KINDS, ids=lambda plant: plant.__name__)
def test_a_leak_planted_in_a_random_schema_scores_as_chance(plant):
    results = []
    for seed in range(2):
        world = World.drawn([seed, KINDS.index(plant)])
        asked = plant(world)
        results.append(seesaw.compare(seesaw.read_database(world.tables), **asked, **TREES))
        features = results[-1].model.features(world.tables, asked.get("examples")).columns
        assert not [name for name in features if f"{world.entity}.x" in name]
    assert is_chance(*results)


@pytest.mark.parametrize(
    "plant", [p for p in KINDS if p not in NEVER_SCORING], ids=lambda p: p.__name__
)
def test_a_planted_leak_scores_once_it_is_kept(plant):
    world = World.drawn([0, KINDS.index(plant)])
    asked = plant(world)
    kept = seesaw.compare(
        seesaw.read_database(world.tables), **asked, **TREES, keep=list(world.tables)
    )
    assert not is_chance(kept)


@pytest.mark.parametrize("seed", range(4))
def test_sound_columns_stay_though_they_tell_about_the_future(seed):
    """The plan and the income set each entity's rate, and the plan how soon it leaves."""
    world = World.drawn(seed)
    rng, count = world.rng, world.count
    plans, incomes = rng.integers(3, size=count), rng.lognormal(10, 0.5, count).round()
    rates = np.array([1, 2, 5])[plans] * incomes * rng.gamma(4, size=count)
    owners = rng.choice(count, len(world.owners), p=rates / rates.sum())
    stays = world.days < rng.exponential(np.array([500, 1000, 3000])[plans])[owners]
    world.add(world.events, **{world.key: owners, "paid": pl.col("amount") > 20})
    world.tables[world.events] = world.tables[world.events].filter(stays)
    world.add(world.entity, plan=np.array(["free", "plus", "pro"])[plans], income=incomes)
    world.add(world.entity, born=dates(-365.0 * world.tables[world.entity]["age"].to_numpy()))
    result = seesaw.compare(seesaw.read_database(world.tables), **world.forecast(), **TREES)
    assert left_out(result) == set()
    assert not [note for note in result.summary["notes"] if note.is_warning]


def test_a_plain_table_of_products_is_read_without_a_word():
    result = seesaw.compare(seesaw.read_database(shop_tables(200)), **QUESTION, **TREES)
    assert left_out(result) == set()
    assert "products" not in " ".join(result.summary["notes"])
    assert any("products." in name for name in result.model.features(shop_tables(200)).columns)


@pytest.mark.parametrize("name", ["orders.amount", "ORDERS.Amount", "amount", "tickets"])
def test_what_is_ignored_is_not_read(name, tmp_path):
    tables = shop_tables(40)
    tables["orders"] = tables["orders"].with_columns(amount=pl.int_range(pl.len()) % 7)
    for schema in (None, {"orders": {"time": "ordered_at", "numbers": ["amount"]}, "tickets": {}}):
        found = seesaw.read_database(tables, schema=schema, ignore=name).tables
        assert ("tickets" in found) == (name != "tickets")
        assert ("amount" in found["orders"].columns) == (name == "tickets")
    with pytest.raises(seesaw.SeesawError, match=r"Did you mean 'orders\.amount'"):
        seesaw.read_database(tables, ignore="orders.amuont")


def test_the_examples_and_earlier_outputs_in_the_folder_are_no_tables(run, tmp_path):
    world = World.drawn(0)
    for name, table in (world.tables | {"asked": world.labels()["examples"]}).items():
        table.write_csv(tmp_path / f"{name}.csv")
    asked = "--examples", tmp_path / "asked.csv"
    flags = *asked, "--label", "y", "--methods", "table-trees:rounds=5", "-o", tmp_path
    for _ in range(2):
        status, _, err = run("compare", tmp_path, *flags)
        assert status == 0 and "Read 2 tables" in err
        assert run("predict", tmp_path, tmp_path, *asked, "-o", tmp_path / "scored.csv")[0] == 0
    database = seesaw.read_database(tmp_path)
    result = seesaw.compare(database, "y", examples=tmp_path / "asked.csv", **TREES)
    assert [table["name"] for table in result.summary["database"]["tables"]] == [
        *sorted(world.tables)
    ]


def test_a_forecast_is_scored_on_those_who_are_still_active(tmp_path):
    world = World.drawn(1, 1500)
    owners, days = world.owners.repeat(3), np.sort(world.rng.uniform(0, DAYS, 3 * len(world.days)))
    world.rng.shuffle(owners)
    leaves = np.where(world.flips | (np.arange(1500) % 2), world.rng.uniform(20, 120, 1500), np.inf)
    events = pl.DataFrame({world.key: owners, world.time: dates(days)})
    world.tables[world.events] = events.filter(days < leaves[owners])
    result = seesaw.compare(seesaw.read_database(world.tables), **world.forecast(), **TREES)
    result.save(tmp_path)
    asked, found = (pl.read_csv(tmp_path / name) for name in ("examples.csv", "predictions.csv"))
    is_last = asked["date"] == asked["date"].max()
    assert roc_auc_score(asked.filter(is_last)["label"], found.filter(is_last)["p_1"]) > 0.9
    assert is_chance(result)
    forecast = pl.read_csv(tmp_path / "forecast.csv")
    has_left = np.isfinite(leaves)[forecast[world.key]]
    assert not forecast["active"].filter(has_left).any()
    assert forecast["active"].filter(~has_left).mean() > 0.9


def test_the_test_rows_of_the_predictions_are_those_that_were_scored():
    edges, nodes, features = planted_tables(inside=0.34, signal=0.1)
    graph = seesaw.read(edges, nodes=nodes.drop("split"), features=features)
    result = seesaw.compare(graph, "label", methods="trees", seeds=1)
    found = result.predictions.with_columns(is_right=pl.col("prediction") == nodes["label"])
    assert result.predictions.columns[-1] == "split"
    assert found["split"].equals(result.splits["split"])
    assert result.summary["delivered"]["refitted"]
    tested = found.filter(split="test")["is_right"].mean()
    assert tested == pytest.approx(result.summary["delivered"]["test"])


def test_components_that_have_one_label_each_stay_in_one_part():
    rng = np.random.default_rng(0)
    nodes = pl.DataFrame({"id": range(1200), "label": rng.integers(2, size=200).repeat(6)})
    edges = [(node, node // 6 * 6 + (node + 1) % 6) for node in range(1200)]
    result = seesaw.compare(seesaw.read(edges, nodes=nodes), "label", methods="label-propagation")
    assert result.splits.group_by(pl.col("id").cast(int) // 6).n_unique()["split"].max() == 1
    assert result.summary["delivered"]["test"] == pytest.approx(0.5)


@pytest.mark.parametrize(
    "leak", ["copy", "one class", "most of one class", "0 or more", "blanks", "later date"]
)
def test_a_column_of_the_edges_that_is_filled_in_later_is_left_out(leak):
    rng, count = np.random.default_rng(0), 2000
    flips, noise, days = rng.integers(2, size=count), rng.random(count), np.arange(count) / 10
    cells = {
        "copy": pl.Series(np.array(["ok", "bad"])[flips]),
        "one class": pl.Series(np.where(flips, noise, np.nan), nan_to_null=True),
        "most of one class": pl.Series(
            np.where(flips * noise > 0.3, noise, np.nan), nan_to_null=True
        ),
        "0 or more": pl.Series(flips * noise),
        "blanks": pl.Series(
            np.where(np.arange(count) % 9, flips + 2 * noise, np.nan), nan_to_null=True
        ),
        "later date": dates(days + 1 + 500 * flips),
    }
    ends = dict(zip(("source", "target"), rng.integers(99, size=(2, count)), strict=True))
    log = pl.DataFrame(ends | {"time": dates(days), "x": cells[leak], "fraud": flips})
    log = log.with_columns(pl.when(pl.int_range(count) % 9 > 0).then("fraud"))
    graph, asked = seesaw.read(log, edge_attributes="x"), {"methods": "history-trees", "seeds": 1}
    result = seesaw.compare(graph, edge_label="fraud", **asked)
    assert is_chance(result)
    assert "`keep='x'` puts it back" in " ".join(result.summary["notes"])
    assert not is_chance(seesaw.compare(graph, edge_label="fraud", keep="x", **asked))


def test_a_total_in_the_node_table_of_a_log_is_left_out():
    rng, count = np.random.default_rng(0), 4000
    cards, flips = rng.integers(800, size=count), rng.integers(2, size=count)
    log = pl.DataFrame({"source": cards, "target": 800 + cards % 7, "time": np.arange(count)})
    nodes = pl.DataFrame({"id": range(800), "x": np.bincount(cards, flips, 800)})
    graph = seesaw.read(log.with_columns(fraud=flips), nodes=nodes)
    asked = {"edge_label": "fraud", "methods": "history-trees", "seeds": 1, "label_delay": 0}
    assert is_chance(seesaw.compare(graph, **asked))
    assert not is_chance(seesaw.compare(graph, **asked, keep="x"))


@pytest.mark.parametrize("train_only", [False, True])
def test_the_score_of_lists_is_that_of_the_delivered_lists(train_only):
    """Each user walks along the items, so the last known one says most about the next."""
    rng = np.random.default_rng(0)
    items = (rng.integers(150, size=(400, 1)) + rng.integers(1, 4, (400, 5)).cumsum(axis=1)) % 150
    columns = {"user": np.arange(400).repeat(5), "item": items.ravel(), "step": [*range(5)] * 400}
    log = pl.DataFrame(columns | {"split": ["train", "train", "train", "val", "test"] * 400})
    graph = seesaw.read(log, edge_split="split")
    asked = {"links": True, "metric": "recall@10", "methods": "item-knn", "train_only": train_only}
    result = seesaw.compare(graph, **asked, seeds=1)
    wanted = {*log.filter(split="test").select("user", "item").rows()}
    found = wanted & {*result.predictions[:, :2].rows()}
    assert result.summary["delivered"]["test"] == pytest.approx(len(found) / 400, abs=0.01)
