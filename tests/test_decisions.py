"""Thresholds, sets and intervals, against scikit-learn and against counting."""

import json
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from sklearn.metrics import average_precision_score, precision_recall_curve

import seesaw
from seesaw.tasks.decisions import Curve, DecisionPolicy, conformal_bound

ONCE = {"methods": "linear", "seeds": 1, "threads": 1}


def cases(count=6000):
    """One node in twelve is fraud, which sorts before the other class."""
    rng = np.random.default_rng(0)
    x = rng.normal(size=count)
    noisy = x + 0.5 * rng.normal(size=count)
    nodes = {
        "id": range(count),
        "x": x,
        "state": np.where(noisy > 1.55, "fraud", "ok"),
        "size": np.array(["a", "b", "c"])[np.digitize(noisy, [-0.5, 0.5])],
        "value": 10 * noisy,
        "split": rng.choice(["train", "val", "test"], count),
    }
    return pl.DataFrame({"source": [0], "target": [1]}), pl.DataFrame(nodes)


def compared(label, **policy):
    edges, nodes = cases()
    graph = seesaw.read(edges, nodes=nodes.select("id", "x", label, "split"))
    result = seesaw.compare(graph, label, **ONCE, **policy)
    return graph, result, result.predictions.hstack(nodes.drop("id", "split")).filter(split="test")


@pytest.mark.parametrize("seed", range(5))
def test_the_curve_is_scikit_learns_and_the_threshold_is_the_best(seed):
    rng = np.random.default_rng(seed)
    scores = rng.random(200).round(1).clip(0.05, 0.95)
    truth = rng.random(200) < scores
    curve, (precision, recall, _) = Curve.of(truth, scores), precision_recall_curve(truth, scores)
    np.testing.assert_allclose(curve.precision, precision[-2::-1])
    np.testing.assert_allclose(curve.recall, recall[-2::-1])

    def cost(threshold):
        return np.sum((scores >= threshold) & ~truth) + 3 * np.sum((scores < threshold) & truth)

    assert cost(curve.threshold(DecisionPolicy(costs=(1, 3)))[0]) == min(map(cost, [*scores, 1]))


def test_where_every_alarm_costs_too_much_nothing_is_flagged():
    curve = Curve.of(np.array([False, True]), np.array([1.0, 0.5]))
    assert curve.threshold(DecisionPolicy(costs=(9, 1)))[0] > 1


def test_a_conformal_bound_is_the_right_order_statistic():
    assert conformal_bound(np.arange(1, 20), 0.9) == 18
    assert conformal_bound(np.arange(8), 0.9) is None


@pytest.mark.parametrize(("goal", "share"), [("precision", 0.8), ("recall", 0.9)])
def test_a_threshold_gives_what_was_wished_and_is_saved(goal, share, tmp_path):
    graph, result, test = compared("state", **{goal: share})
    is_fraud, is_flagged = test["state"] == "fraud", test["prediction"] == "fraud"
    got = {
        "precision": is_fraud.filter(is_flagged).mean(),
        "recall": is_flagged.filter(is_fraud).mean(),
    }
    decision = result.summary["decision"]
    assert decision["positive"] == "fraud" and decision["val"][goal] >= share
    assert decision["test"][goal] == pytest.approx(got[goal]) == pytest.approx(share, abs=0.1)
    assert is_flagged.equals(test["p_fraud"] >= decision["threshold"])
    result.save(tmp_path)
    served = seesaw.load(tmp_path).predict(graph)
    assert served["prediction"].equals(result.predictions["prediction"])


def test_the_rare_class_is_the_one_that_is_measured():
    _, result, test = compared("state", metric="average_precision")
    expected = average_precision_score(test["state"] == "fraud", test["p_fraud"])
    assert result.summary["delivered"]["test"] == pytest.approx(expected, abs=1e-4)
    (at_100,) = (row for row in result.summary["findings"]["at_k"] if row["k"] == 100)
    top = test.top_k(100, by="p_fraud")["state"] == "fraud"
    assert at_100["precision"] == pytest.approx(top.mean())
    assert compared("state", positive="OK", recall=0.5)[1].summary["decision"]["positive"] == "ok"


@pytest.mark.parametrize("label", ["state", "size", "value"])
def test_sets_and_intervals_cover_as_often_as_stated(label):
    _, result, test = compared(label, coverage=0.9)
    if label == "value":
        is_covered = pl.col("value").is_between(pl.col("lower"), pl.col("upper"))
    else:
        is_covered = pl.col("set").str.split("|").list.contains(pl.col(label))
    covered = test.select(is_covered).to_series()
    assert result.summary["decision"]["test"]["coverage"] == pytest.approx(covered.mean())
    assert 0.87 < covered.mean() < 0.99
    if label == "state":
        assert covered.filter(test["state"] == "fraud").mean() > 0.83


def test_the_command_reports_the_curve_and_both_kinds_of_mistake(run, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    edges, nodes = cases(1500)
    edges.write_csv("e.csv")
    nodes.drop("value").write_csv("n.csv")
    compare = "compare", "e.csv", "--nodes", "n.csv", "--methods", "linear", "-o", "out", "--label"
    status, out, _ = run(*compare, "state", "--costs", "1,20")
    assert status == 0 and "The prediction is fraud where its chance is at least" in out
    summary, page = (
        json.loads(Path("out/results.json").read_text()),
        Path("out/report.html").read_text(),
    )
    assert 0.01 < summary["decision"]["threshold"] < 0.2  # about 1 / 21
    assert "Precision against recall" in page
    assert "<td>fraud</td><td>ok</td>" in page and "<td>ok</td><td>fraud</td>" in page
    for arguments, words in [
        (["state", "--costs", "1;20"], "Give --costs as two numbers"),
        (["state", "--precision", "90"], "between 0 and 1"),
        (["state", "--precision", "0.9", "--recall", "0.9"], "only one of"),
        (["state", "--positive", "maybe"], "maybe"),
        (["size", "--recall", "0.9"], "two classes"),
    ]:
        status, _, err = run(*compare, *arguments)
        assert status == 2 and words in err
