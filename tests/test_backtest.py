"""Backtests of logs and of links, and what each period's model may have learned."""

import numpy as np
import polars as pl
import pytest
from planted_datasets import brief, payments

import seesaw
from seesaw.engine.trainer import Trainer

ONCE = {"seeds": 1, "threads": 1}


def test_each_periods_model_learns_only_the_labels_known_before_it(monkeypatch):
    log, learned, fit = payments(900).with_columns(time=pl.int_range(900)), [], Trainer.fit

    def recorded(self, method, data, supervision, *more):
        learned.append(supervision.train.max())
        return fit(self, method, data, supervision, *more)

    monkeypatch.setattr(Trainer, "fit", recorded)
    graph, methods = seesaw.read(log, edge_time="time"), brief("history-linear", "majority")
    result = seesaw.compare(
        graph, edge_label="fraud", label_delay=20, methods=methods, backtest=3, **ONCE
    )
    periods = result.summary["backtest"]["periods"]
    starts = [int(row["start"]) for row in periods]
    assert [row["examples"] for row in periods] == np.diff([*starts, 900]).tolist()
    assert sorted(set(learned[-6:])) == [start - 20 for start in starts]
    assert all(row["model"] > row["rival"] == 0.5 for row in periods)


def test_a_logs_rule_is_the_mean_of_an_ends_known_labels():
    log = payments(600).with_columns(time=pl.int_range(600), fraud=pl.col("fraud") == "yes")
    log = log.with_columns(stars=pl.col("target").hash(0) % 5 + pl.col("time") % 3 / 2)
    options = {"edge_label": "stars", "label_delay": 10, "methods": "own-mean", "train_only": True}
    found = seesaw.compare(seesaw.read(log, edge_time="time"), **options, **ONCE).predictions
    usual = log.filter(found["split"] == "train")["stars"].mean()
    for row in (300, 599):
        own = log.filter(pl.col("time") < row - 10, target=log["target"][row])["stars"]
        assert found["prediction"][row] == pytest.approx(
            (own.sum() + usual) / (len(own) + 1), abs=1e-4
        )


@pytest.mark.parametrize(
    ("metric", "method"), [("roc_auc", "history-trees"), ("ndcg@10", "item-knn")]
)
def test_links_are_backtested_too(metric, method):
    graph = seesaw.read(payments(1500).select("source", "target", "time"), edge_time="time")
    methods = brief(method, "popularity")
    result = seesaw.compare(graph, links=True, metric=metric, methods=methods, backtest=2, **ONCE)
    first, second = result.summary["backtest"]["periods"]
    assert first["start"] < second["start"]
    assert all(0 < row[who] < 1 for row in (first, second) for who in ("model", "rival"))


def test_the_users_own_test_is_what_is_divided():
    parts = np.repeat(["train", "val", "test"], [400, 100, 100])
    log = payments(600).with_columns(time=pl.int_range(600), part=parts)
    graph = seesaw.read(log, edge_time="time", edge_split="part")
    result = seesaw.compare(graph, edge_label="fraud", methods="majority", backtest=4, **ONCE)
    assert [row["start"] for row in result.summary["backtest"]["periods"]] == [
        "500",
        "525",
        "550",
        "575",
    ]


def test_it_needs_times(graph):
    with pytest.raises(seesaw.SeesawError, match="needs examples with times"):
        seesaw.compare(graph, "label", methods="majority", backtest=2)
