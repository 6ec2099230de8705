"""Single rows against the batch that holds them, for every kind of data that grows."""

from concurrent.futures import ThreadPoolExecutor
from datetime import datetime
from unittest.mock import Mock

import numpy as np
import polars as pl
import pytest
from planted_datasets import brief, payments
from planted_links import tastes, workplaces
from polars.testing import assert_frame_equal

import seesaw
from seesaw.data.datasets.shop import shop_tables
from seesaw.features.tables import channels

RUN = {"seeds": 1, "threads": 1}
LOG, OLD = payments(1300), 1250
SHOP = shop_tables(150)
CUT = datetime(2024, 12, 1)
METHODS = "history-trees", "history-linear", "history-mlp", "temporal-gnn", "linear"


def log_model(methods, delay="0"):
    graph = seesaw.read(LOG[:OLD], edge_time="time", edge_attributes=["amount", "channel"])
    asked = {"edge_label": "fraud", "label_delay": delay, "methods": brief(*methods)}
    return seesaw.compare(graph, **asked, **RUN).model


@pytest.fixture(scope="module")
def fraud():
    return log_model(METHODS[:2])


def batch(model, log):
    return model.predict(seesaw.read(log), force=True)["p_yes"].to_numpy()


def assert_same(found, expected):
    floats = (frame.select(pl.selectors.float()) for frame in (found, expected))
    np.testing.assert_allclose(*floats, atol=1e-6, rtol=1e-6)


@pytest.mark.parametrize(
    ("method", "delay"), [*((name, "0") for name in METHODS), ("history-trees", "12h")]
)
def test_a_replay_of_a_log_gives_the_numbers_of_the_batch(method, delay):
    model = log_model([method], delay)
    live, found = model.online(LOG[:OLD]), []
    for row in LOG[OLD:].iter_rows(named=True):
        found.append(live.predict(row | {"fraud": None})["p_yes"][0])
        live.append(row)
    np.testing.assert_allclose(found, batch(model, LOG)[OLD:], atol=1e-6)
    assert live.size == len(LOG)


def test_rows_of_one_call_see_each_other_and_leave_no_trace(fraud):
    live, last = fraud.online(LOG[:OLD]), LOG[OLD + 20].drop("fraud")
    before = live.predict(last)
    np.testing.assert_allclose(live.predict(LOG[OLD:])["p_yes"], batch(fraud, LOG)[OLD:], atol=1e-6)
    assert_frame_equal(live.predict(last), before)
    assert live.size == OLD


def test_events_and_labels_may_come_late_and_in_any_order(fraud):
    rng, live = np.random.default_rng(0), fraud.online(LOG[:OLD])
    for rows in (LOG[OLD:-10].drop("fraud"), LOG[OLD:-10]):
        for some in np.array_split(rng.permutation(len(rows)), 20):
            live.append(rows[some])
    assert live.size == len(LOG) - 10
    np.testing.assert_allclose(live.predict(LOG[-10:])["p_yes"], batch(fraud, LOG)[-10:], atol=1e-6)


def test_a_row_may_be_spelled_as_people_write_it(fraud):
    live, row = fraud.online(LOG[:OLD]), LOG.row(OLD, named=True)
    moment = pl.from_epoch(LOG["time"])[OLD]
    texts = {name.upper(): str(cell) for name, cell in row.items()}
    for other in (texts, row | {"time": moment}, row | {"time": f"{moment.isoformat()}Z"}):
        assert_frame_equal(live.predict(other), live.predict(row))


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"time": "soon"}, "time"),
        ({"time": None}, "time"),
        ({"amount": "much"}, "amount"),
        ({"source": None}, "source"),
        ({"fraud": "maybe"}, "no label 'maybe'"),
        ({"time": 1_900_000_000}, "the log"),
    ],
)
def test_one_bad_row_keeps_all_of_its_call_out(fraud, change, cause):
    live, rows = fraud.online(LOG[:OLD]), LOG[OLD : OLD + 3].to_dicts()
    before = live.predict(LOG[OLD + 20])
    with pytest.raises(seesaw.SeesawError, match=cause):
        live.append([*rows[:2], rows[2] | change])
    assert live.size == OLD
    assert_frame_equal(live.predict(LOG[OLD + 20]), before)


def test_a_row_gets_the_reasons_of_the_batch(fraud):
    live = fraud.online(LOG[:OLD])
    live.append(LOG[OLD:-1])
    assert (
        live.explain(LOG[-1:]).summary
        == fraud.explain(None, seesaw.read(LOG), row=len(LOG)).summary
    )


def test_threads_may_share_it(fraud):
    live, rows = fraud.online(LOG[:OLD]), LOG[OLD:-1].to_dicts()
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda row: (live.predict(row), live.append(row)), rows))
    np.testing.assert_allclose(live.predict(LOG[-1:])["p_yes"], batch(fraud, LOG)[-1:], atol=1e-6)


def test_labels_of_nodes_are_refused_with_the_cure(graph):
    model = seesaw.compare(graph, "label", methods="linear", **RUN).model
    with pytest.raises(seesaw.SeesawError, match="give the grown graph to predict"):
        model.online(graph)


@pytest.mark.parametrize("delay", ["0", "12h"])
def test_a_replay_of_one_table_gives_the_numbers_of_the_batch(delay):
    asked = {"label": "fraud", "label_delay": delay, "methods": "table-trees:rounds=30"}
    model = seesaw.compare(seesaw.read_database(LOG[:OLD]), **asked, **RUN).model
    live, found, rows = model.online(LOG[:OLD]), [], LOG[: OLD + 30]
    for row in rows[OLD:].iter_rows(named=True):
        found.append(live.predict(row | {"fraud": None}))
        live.append(row | {"fraud": None})
        live.append(row)
    assert live.size == len(rows)
    assert_frame_equal(pl.concat(found), model.predict(rows)[OLD:], abs_tol=1e-6)
    assert live.explain(rows[-1:]).summary == model.explain(None, rows, row=len(rows)).summary


@pytest.mark.parametrize("read", [seesaw.read_database, None])
def test_a_misspelt_label_is_not_lost_in_silence(read, fraud):
    asked = {"label": "fraud", "label_delay": 0, "methods": "table-trees:rounds=5"}
    model = seesaw.compare(read(LOG[:OLD]), **asked, **RUN).model if read else fraud
    live = model.online(LOG[:OLD])
    with pytest.raises(seesaw.SeesawError, match="have 'fraudd', and lack 'fraud'"):
        live.append(LOG[OLD].rename({"fraud": "fraudd"}))
    assert live.size == OLD


def trips(count=1500):
    """Trips end an hour or two after they start, and are late on their depot's bad days."""
    rng = np.random.default_rng(0)
    starts, vans = (
        1_600_000_000 + 600 * np.sort(rng.integers(count, size=count)),
        rng.integers(40, size=count),
    )
    delays = 30 * ((starts // 86400 + vans % 4) % 3 == 0) + rng.exponential(10, count)
    columns = {"trip_id": np.arange(count), "van_id": vans, "started_at": starts, "delay": delays}
    columns["ended_at"] = starts + 3600 + 60 * delays.astype(int)
    frame = pl.DataFrame(columns).with_columns(
        pl.from_epoch("started_at"), pl.from_epoch("ended_at")
    )
    depots = [f"depot {van % 4}" for van in range(40)]
    return {"trips": frame, "vans": pl.DataFrame({"van_id": range(40), "depot": depots})}


def test_outcomes_and_what_a_row_refers_to_may_come_later():
    tables, old = trips(), 1470
    known = tables | {"trips": tables["trips"][:old]}
    asked = {"label": "trips.delay > 30", "outcome": ["delay=ended_at"]}
    database = seesaw.read_database(known)
    model = seesaw.compare(database, **asked, methods="table-trees:rounds=60", **RUN).model
    assert any("same depot" in name for name in model.features(known).columns)
    live, expected = model.online(known | {"vans": tables["vans"][:-1]}), model.predict(tables)
    live.append(tables["vans"][-1], table="vans")
    new = tables["trips"][old:]
    assert_frame_equal(live.predict(new), expected[old:], abs_tol=1e-6)
    for turn, row in enumerate(new.iter_rows(named=True), old):
        begun = row | {"delay": None, "ended_at": None}
        assert_same(live.predict(begun), expected[turn])
        live.append(begun)
        live.append(row)
    assert_same(live.predict(new[3:9]), expected[old + 3 : old + 9])


def shop_until(cut):
    orders = SHOP["orders"].filter(pl.col("ordered_at") < cut)
    items = SHOP["order_items"].join(orders, "order_id", "semi")
    return SHOP | {"orders": orders, "order_items": items}


@pytest.mark.parametrize("question", ["sum(order_items.amount)", "list(order_items.product_id)"])
def test_one_entity_gets_the_forecast_of_the_batch(question):
    old = shop_until(CUT)
    asked = {"forecast": question, "entity": "customers", "horizon": "28d"}
    methods = "reranker:rounds=30:dim=8" if "list" in question else "table-trees:rounds=30"
    model = seesaw.compare(seesaw.read_database(old), **asked, methods=methods, **RUN).model
    live = model.online(old)
    for name in ("orders", "order_items"):
        live.append(SHOP[name].join(old[name], "order_id", "anti"), table=name)
    expected = model.predict(SHOP)
    for key in SHOP["orders"]["customer_id"][-3:]:
        own = expected.filter(pl.col("customer_id").cast(int) == key)
        assert len(own)
        assert_same(live.predict({"customer_id": key}), own)
    with pytest.raises(seesaw.SeesawError, match="Name the rows' `table`"):
        live.append(SHOP["orders"][:1])
    with pytest.raises(seesaw.SeesawError, match="no rows of '987654'"):
        live.predict({"customer_id": 987654})


def test_a_text_is_encoded_again_only_when_its_table_changes(monkeypatch):
    asked = {"forecast": "count(orders) = 0", "entity": "customers", "horizon": "28d"}
    model = seesaw.compare(seesaw.read_database(SHOP), **asked, methods="table-linear", **RUN).model
    live, row = model.online(SHOP), {"customer_id": SHOP["tickets"]["customer_id"][-1]}
    live.predict(row)
    encoding = Mock(wraps=channels.apply_blocks)
    monkeypatch.setattr(channels, "apply_blocks", encoding)
    live.predict(row)
    assert not encoding.called
    more = SHOP["tickets"][-1].with_columns(pl.nth(0) + 10**6, message=pl.lit("all was broken"))
    live.append(more, table="tickets")
    found = live.predict(row)
    assert encoding.called
    expected = model.predict(SHOP | {"tickets": pl.concat([SHOP["tickets"], more])})
    assert_same(found, expected.filter(**row))


def test_a_list_follows_what_was_appended():
    edges = tastes()
    model = seesaw.compare(
        seesaw.read(edges, bipartite=True), links=True, metric="ndcg@10", methods="ease", **RUN
    ).model
    live = model.online(edges)
    first = live.predict({"user": 5}, top=3)
    more = pl.DataFrame({"user": [5, 999, 999], "item": [int(first["target"][0]), 2, 6]})
    live.append(more)
    expected = model.predict(seesaw.read(pl.concat([edges, more]), bipartite=True), top=3)
    for user in (5, 999):
        own = expected.filter(pl.col("source") == user)
        assert_frame_equal(live.predict({"user": user}, top=3), own.select(first.columns))
    assert first["target"][0] not in live.predict({"user": 5}, top=3)["target"]
    assert all(int(item) % 4 == 2 for item in live.predict({"user": 999}, top=3)["target"])
    assert len(live.predict({"user": "a stranger"}, top=3)) == 3


def test_facts_are_completed_from_either_end():
    facts = workplaces()
    is_held = (pl.col("source") == "person0") & (pl.col("type") == "lives_in")
    known, held = facts.filter(~is_held), facts.filter(is_held)
    graph = seesaw.read(known, edge_type="type")
    live = seesaw.compare(graph, links=True, methods="rule-trees", **RUN).model.online(known)
    assert live.predict(held.drop("target"), top=1)["target"][0] == held["target"][0]
    assert live.predict(held.drop("source"), top=1)["source"][0] == "person0"
    assert "based_in" in str(live.explain(held))
