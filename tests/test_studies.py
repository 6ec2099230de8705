"""The studies, on graphs whose truth is planted."""

import json
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from conftest import link_task, nearby_points, planted, planted_tables, steps_run
from scipy import stats

import seesaw
from seesaw.method.catalogue import resolve
from seesaw.studies.aggregation import _arms as aggregation_arms
from seesaw.studies.findings import gap
from seesaw.studies.run import STUDIES

SMALL = "deepwalk:dim=16:epochs=3,walk-gcn:dim=16:epochs=5"


def study(name, graph, methods=SMALL, **options):
    return seesaw.study(name, graph, "label", methods=methods, seeds=1, threads=1, **options)


def answers(found):
    return [finding["answer"] for finding in found.summary["findings"]]


def value(found, **where):
    return found.results.filter(**where)["value"].item()


@pytest.mark.parametrize("task", [["--label", "label"], ["--links"]], ids=["nodes", "links"])
@pytest.mark.parametrize("name", [n for n, s in STUDIES.items() if not s.compares_encoders])
def test_every_study_writes_results_figures_and_a_sentence(run, files, name, task):
    options = ["--methods", SMALL, "--seeds", "1", *(["--grid", "2,8"] if name == "rank" else [])]
    status, out, _ = run("study", name, *files, *task, *options, "-o", "out")
    assert status == 0
    results, summary = (
        pl.read_csv("out/results.csv"),
        json.loads(Path("out/results.json").read_text()),
    )
    assert {"graph", "method", "seed", "metric", "value"} <= set(results.columns)
    metric = "hits@50" if task == ["--links"] else "accuracy"
    assert (
        results.filter(pl.col("metric").is_in([metric, f"val_{metric}"]))["value"]
        .is_between(0, 1)
        .all()
    )
    assert {metric, f"val_{metric}", "rankme", "rank_tolerance"} <= set(results["metric"])
    assert summary["findings"][0]["sentence"] in out
    figures = list(Path("out").glob("*.svg"))
    assert len(figures) == Path("out/report.html").read_text().count("<svg") > 0
    assert all('aria-roledescription="axis"' in figure.read_text() for figure in figures)


def test_paradigms_finds_what_is_planted():
    methods = "deepwalk:dim=16,gcn"
    assert answers(study("paradigms", planted(inside=0.5, signal=3), methods)) == ["holds"]
    assert answers(study("paradigms", planted(signal=0, columns=2), methods)) == ["does not hold"]


def test_taking_attributes_away_hurts_and_collapses_the_gnn_alone(graph):
    found = study("attributes", graph, "deepwalk:dim=16,walk-gcn:dim=64:epochs=5")
    assert answers(found) == ["holds", "holds"]
    shallow = found.results.filter(pl.col("method").str.starts_with("deepwalk"), metric="accuracy")
    assert shallow["ratio"].to_list() == [1, 0.01, 0.0001]
    assert shallow["value"].n_unique() == 1


def test_taking_useless_attributes_away_does_not_hurt():
    edges, nodes, features = planted_tables(signal=0)
    features[:, 0] = np.arange(300) % 3
    found = study("attributes", seesaw.read(edges, nodes=nodes, features=features), "mlp")
    assert answers(found)[0] != "holds"


def test_the_rank_study_bounds_the_rank(graph):
    found = study("rank", graph, "walk-gcn:epochs=5", grid=[1, 4, 16])
    ranks = found.results.filter(metric="effective_rank", ratio=1)
    assert ranks["dim", "rank"].rows() == [(1, 1), (4, 1), (4, 4), (16, 1), (16, 4), (16, 16)]
    assert ranks["value"].to_list() == ranks["rank"].to_list()


def test_aggregation_hurts_the_heterophilic_nodes():
    found = study("aggregation", planted(nodes=900, inside=0.6, signal=0.8), "gcn")
    assert answers(found) == ["holds"]
    worst = {"metric": "group_accuracy", "group": "heterophilic"}
    assert value(found, aggregation="with", **worst) < value(found, aggregation="without", **worst)
    everyone = value(found, aggregation="with", metric="cumulative_accuracy", homophily=1)
    assert everyone == pytest.approx(value(found, aggregation="with", metric="accuracy"))
    assert found.results.filter(metric="density")["value"].sum() == pytest.approx(1)


@pytest.mark.parametrize("method", ["deepwalk", "walk-gcn", "grace", "gcn", "linkx"])
def test_both_arms_differ_in_aggregation_alone(method):
    on, off = (arm.method for arm in aggregation_arms(method, resolve(method, "paper")))
    assert (on.objective, on.schedule) == (off.objective, off.schedule)
    assert on.architecture.aggregation != "none"
    assert vars(on.architecture) | {"aggregation": "none"} == vars(off.architecture)


def test_the_degree_halves_make_up_the_whole(graph):
    rows = study("degree", graph, "walk-gcn:dim=16:epochs=5").results.filter(ratio=0.01)
    halves = rows.filter(metric="group_accuracy")["value"]
    assert halves.mean() == pytest.approx(rows.filter(metric="accuracy")["value"].item(), abs=0.01)


def test_concat_steadies_the_gnn(graph):
    assert answers(study("concat", graph)) == ["holds"]


def test_augmentation_raises_the_rank_but_not_the_score(graph):
    found = study("augmentation", graph, "walk-gcn:dim=64:epochs=5")
    starved = {"metric": "effective_rank", "ratio": 0.0001}
    assert value(found, augmentation="degree", **starved) > value(
        found, augmentation="none", **starved
    )
    assert answers(found) == ["holds"]


@pytest.mark.parametrize("method", ["deepwalk:dim=16", "walk-gcn:dim=16", "gcn"])
def test_links_are_learned_from_the_training_edges_alone(method, monkeypatch):
    graph, steps = nearby_points(400, 0.1), steps_run(monkeypatch)
    found = seesaw.study("paradigms", graph, links=True, methods=method, seeds=1)
    assert value(found, metric="roc_auc") > 0.9
    assert not steps[0].data.adjacency.toarray()[tuple(link_task(graph, 0).test.pairs.T)].any()


def test_a_gap_is_a_paired_interval():
    first, second = np.array([[1.0, 1, 1, 0]]), np.array([[0.0, 1, 0, 0]])
    found = gap(first, second)
    by_example, total = 1 / 3 / 4, 1 / 3 / 4 + 2 / 4**2
    quantile = stats.t.ppf(0.975, 3 * (total / by_example) ** 2)  # with Welch's degrees of freedom
    assert (found.mean, found.margin) == pytest.approx((0.5, quantile * total**0.5))
    assert found.is_positive == "is not settled"
    assert gap(np.ones((1, 2)), np.zeros((1, 2))).is_positive == "is not settled"
