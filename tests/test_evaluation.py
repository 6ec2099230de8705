"""A saved model on labels that came later, against scikit-learn's score of its predictions."""

from datetime import datetime

import polars as pl
import pytest
from planted_datasets import brief, payments
from planted_links import tastes
from sklearn.metrics import average_precision_score, roc_auc_score

import seesaw
from seesaw.data.datasets.shop import shop_tables

RUN = {"seeds": 1, "threads": 1}
LOG = payments(2000)
IS_NEW = LOG["time"] > LOG["time"][1200]


@pytest.mark.parametrize(
    ("metric", "score"),
    [("roc_auc", roc_auc_score), ("average_precision", average_precision_score)],
)
@pytest.mark.parametrize("as_table", [False, True])
def test_only_the_later_labels_are_scored(metric, score, as_table):
    read = seesaw.read_database if as_table else seesaw.read
    asked = {"label": "fraud", "methods": "table-trees:rounds=30"}
    asked = asked if as_table else {"edge_label": "fraud", "methods": brief("history-trees")}
    result = seesaw.compare(
        read(LOG.filter(~IS_NEW)), **asked, label_delay="0", metric=metric, **RUN
    )
    table, chances = result.model.evaluate(read(LOG)), result.model.predict(read(LOG))["p_yes"]
    *periods, whole = table.to_dicts()
    assert len(periods) == 4
    assert sum(own["examples"] for own in periods) == whole["examples"] == IS_NEW.sum()
    truth, chances = LOG["fraud"].filter(IS_NEW) == "yes", chances.filter(IS_NEW)
    assert whole["score"] == pytest.approx(score(truth, chances))
    first = periods[0]["examples"]
    assert periods[0]["score"] == pytest.approx(score(truth[:first], chances[:first]))
    assert whole["promised"] == result.summary["delivered"]["test"]
    with pytest.raises(seesaw.SeesawError, match="no labels that training did not have"):
        result.model.evaluate(read(LOG.filter(~IS_NEW)))


def test_the_command_says_when_a_model_has_gone_stale(run, tmp_path):
    LOG.filter(~IS_NEW).write_csv(tmp_path / "then.csv")
    flags = "--edge-label", "fraud", "--label-delay", "0", "--methods", "history-trees:rounds=30"
    assert run("compare", tmp_path / "then.csv", *flags, "-o", tmp_path / "out")[0] == 0
    shuffled = pl.when(IS_NEW).then(pl.col("fraud").shuffle(0)).otherwise("fraud")
    for log, verdict in ((LOG, "as well as it promised"), (LOG.with_columns(shuffled), "worse")):
        log.write_csv(tmp_path / "now.csv")
        assert verdict in run("evaluate", tmp_path / "out", tmp_path / "now.csv")[1]


def test_a_forecast_is_scored_on_the_windows_that_have_closed_since():
    shop, cut = shop_tables(300), datetime(2024, 9, 1)
    shop = {name: shop[name] for name in ("customers", "orders")}
    old = shop | {"orders": shop["orders"].filter(pl.col("ordered_at") < cut)}
    old["customers"] = shop["customers"].filter(pl.col("joined") < cut)
    asked = {"forecast": "count(orders) = 0", "entity": "customers", "horizon": "28d"}
    result = seesaw.compare(seesaw.read_database(old), **asked, methods="table-trees", **RUN)
    *periods, whole = result.model.evaluate(shop).to_dicts()
    assert len(periods) > 1
    assert all(own["period"] > "from 2024-08-04" for own in periods)
    assert abs(whole["score"] - whole["promised"]) < whole["margin"] + whole["promised_margin"]


def test_new_links_are_ranked_by_the_lists_that_were_delivered():
    edges = tastes()
    is_last = pl.int_range(pl.len()).over("user") == 11
    graph = seesaw.read(edges.filter(~is_last), bipartite=True)
    result = seesaw.compare(graph, links=True, metric="ndcg@10", methods="ease", **RUN)
    lists = result.model.predict(top=10).cast({"source": int, "target": int})
    lists = lists.with_columns(gain=1 / (2 + pl.int_range(pl.len()).over("source")).log(2))
    hits = lists.join(
        edges.filter(is_last), left_on=["source", "target"], right_on=["user", "item"]
    )
    (whole,) = result.model.evaluate(seesaw.read(edges, bipartite=True)).to_dicts()
    assert whole["score"] == pytest.approx(hits["gain"].sum() / 240, abs=1e-3)
