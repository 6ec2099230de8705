"""Values, names, consoles and folders that once ended in a traceback or a lost file."""

import json
import os
import subprocess
import sys

import numpy as np
import polars as pl
import pytest
from conftest import assert_as_delivered, planted_tables
from sklearn.metrics import r2_score

import seesaw
from seesaw.tasks.metrics import r2

EDGES, NODES, FEATURES = planted_tables()
SIGNAL = FEATURES[:, 0].astype(float) + 3


def compare(nodes, label="label", **options):
    graph = seesaw.read(EDGES, nodes=nodes, **options.pop("reading", {}))
    return seesaw.compare(graph, label, **{"methods": "majority,linear", "seeds": 2, **options})


def test_r2_of_values_whose_squares_leave_float32():
    truth = np.array([1, 2, 3e25, -1e24], np.float32)
    assert r2(truth, truth[:, None] / 2) == pytest.approx(
        r2_score(truth.astype(float), truth.astype(float) / 2)
    )


@pytest.mark.parametrize("metric", ["r2", "mae", "rmse"])
@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_values_near_1e200_give_the_results_of_ordinary_ones(metric, tmp_path):
    plain, huge = (
        compare(
            NODES.with_columns(label=scale * SIGNAL, x=scale * SIGNAL**2), metric=metric, keep="x"
        )
        for scale in (1, 1e200)
    )
    np.testing.assert_allclose(
        huge.predictions["prediction"] / 1e200, plain.predictions["prediction"], atol=1e-3
    )
    huge.save(tmp_path)
    assert json.loads((tmp_path / "results.json").read_text())["winner"] == "linear"


@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_one_wild_test_label_or_new_value_breaks_nothing(tmp_path):
    is_wild = np.arange(300) == NODES["split"].index_of("test")
    nodes = NODES.with_columns(label=np.where(is_wild, 1e200, SIGNAL), x=SIGNAL)
    result = compare(nodes, keep="x")
    result.save(tmp_path)
    assert result.summary["delivered"]["val"] > 0.99
    wild = seesaw.read(EDGES, nodes=nodes.with_columns(x=pl.col("label")))
    assert result.model.predict(wild)["prediction"].is_finite().all()


@pytest.mark.parametrize("use", ["attribute", "label", "split_groups", "ignore"])
def test_a_column_named_like_a_pattern(use, tmp_path):
    name = "^a.*$"
    values = NODES["label"] if use == "label" else [f"g{row % 31}" for row in range(300)]
    nodes = NODES.drop("split").with_columns(age=SIGNAL).hstack([pl.Series(name, values)])
    options = {"split_groups": {use: name}, "ignore": {"reading": {use: name}}}.get(use, {})
    result = compare(nodes, name if use == "label" else "label", **options)
    result.save(tmp_path)
    (attributes,) = (note for note in result.summary["notes"] if note.code == "attributes")
    assert (name in attributes) == (use == "attribute")
    served = seesaw.load(tmp_path).predict(seesaw.read(EDGES, nodes=nodes), strict=True)
    assert_as_delivered(served, result)


def test_a_windows_1252_console(files):
    pl.read_csv("nodes.csv").with_columns(pl.col("label").replace("ant", "蟻")).write_csv(
        "nodes.csv"
    )
    command = [sys.executable, "-m", "seesaw", "inspect", *files, "--label", "label"]
    shown = subprocess.check_output(command, env=os.environ | {"PYTHONIOENCODING": "cp1252"})
    assert rb"\u87fb: 100" in shown


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("predictions.csv", "id,prediction\nn0,checked by a person\n"),
        ("report.html", "<title>Mine</title>"),
        ("embeddings.npz", "mine"),
    ],
)
def test_a_users_file_in_the_place_of_an_earlier_runs_is_kept(name, content, tmp_path):
    result = compare(NODES, methods="majority")
    result.save(tmp_path)
    result.save(tmp_path)
    (tmp_path / name).write_text(content)
    with pytest.raises(seesaw.SeesawError, match=f"{name} is there already"):
        result.save(tmp_path)
    assert (tmp_path / name).read_text() == content


@pytest.mark.parametrize("where", ["report.studies.study_figures", "report.drawing.draw"])
def test_a_study_is_saved_whose_charts_fail(graph, where, tmp_path, monkeypatch):
    def fail(*_, **__):
        raise ValueError("no chart today")

    study = seesaw.study("paradigms", graph, "label", methods="deepwalk:dim=4", seeds=1)
    monkeypatch.setattr(f"seesaw.{where}", fail)
    study.save(tmp_path)
    assert "no chart today" in (tmp_path / "report.html").read_text()
    assert pl.read_csv(tmp_path / "results.csv").height == study.results.height
