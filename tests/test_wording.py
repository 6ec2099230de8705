"""A run's result is short, and is written as people write."""

import json
import re

import numpy as np
import polars as pl
import pytest
from conftest import planted_tables

import seesaw
from seesaw.automl.gaps import Gap
from seesaw.data.datasets.samples import write_samples
from seesaw.numerals import written
from seesaw.tasks import rare
from seesaw.tasks.metrics import METRICS

SETTINGS = re.compile(r"\w:\w+=")
VARIANTS = ("majority", "recency", "table-trees:leaves=4", "table-trees:leaves=8:min_leaf=30")
VARIANTS += ("table-linear:features=20", "table-linear:features=40", "trees")


@pytest.mark.parametrize(
    ("value", "text"),
    [
        (77183.2, "77,183"),
        (0.054871, "0.05487"),
        (1200, "1,200"),
        (-0.000012, "-0.000012"),
        (9.99996, "10"),
        (-0.0, "0"),
        (2e20, "2e+20"),
    ],
)
def test_numbers(value, text):
    assert written(value) == text


def test_an_interval_stays_within_what_is_possible():
    accuracy = METRICS["accuracy"]
    assert accuracy.with_margin(0.8, 0.05) == "80.0% ± 5.0"
    assert accuracy.with_margin(1, 0.462) == "100.0% (53.8 to 100.0)"
    assert METRICS["r2"].with_margin(0.1, 0.3) == "10.0% ± 30.0"
    assert METRICS["mae"].with_margin(77180, 90000) == "77,180 (0 to 167,180)"
    assert str(Gap(0.9, 0.3, accuracy)) == "+90.0 points, 95% interval +60.0 to +100.0"


def test_lift_and_calibration_against_counts():
    chances = np.linspace(1, 0, 200)
    lift = rare.lift_by_tenth(np.arange(200) < 30, chances)["lift"]
    np.testing.assert_allclose(lift, [20 / 3, 10 / 3, *[0] * 8])
    np.testing.assert_allclose(rare.lift_by_tenth(np.arange(200) < 30, 0 * chances)["lift"], 1)
    groups = rare.reliability(np.arange(40) % 4 == 0, np.repeat([0.1, 0.9], 20))
    np.testing.assert_allclose(groups, [[0.1, 0.25, 20], [0.9, 0.25, 20]])


def test_a_search_fits_one_screen_and_states_its_settings_once(run, tmp_path, monkeypatch):
    write_samples(tmp_path)
    monkeypatch.setattr("seesaw.automl.portfolio.to_try", lambda _: (VARIANTS, ()))
    monkeypatch.setattr("seesaw.automl.search.Search._next_tuner", lambda *_: None)
    rows = pl.read_csv(tmp_path / "payments.csv")
    rows.with_columns(refunded="fraud").write_csv(tmp_path / "leaky.csv")
    asked = "compare", tmp_path / "leaky.csv", "--label", "fraud", "--seeds=1", "--precision=0.9"
    status, out, err = run(*asked, "--backtest=3", "-o", tmp_path / "out")
    assert status == 0
    assert len(out.split()) <= 250
    assert not SETTINGS.search(out + err)
    assert re.search(r"(?m)^recency .* to beat$", out)
    assert "The prediction is yes where its chance is at least" in out
    summary = json.loads((tmp_path / "out/results.json").read_text(encoding="utf-8"))
    assert {row["method"]: row["name"] for row in summary["leaderboard"]}[
        VARIANTS[3]
    ] == "table-trees#2"
    page = (tmp_path / "out/report.html").read_text(encoding="utf-8")
    assert page.count(VARIANTS[3]) == 1
    titles = re.findall("<h2>(.*)</h2>", page)
    assert {"Lift", "Calibration", "Backtest", "Left out as possible leaks"} <= set(titles)
    assert "<td>leaky.refunded</td>" in page
    _, more, _ = run(*asked, "--verbose", "-o", tmp_path / "out")
    assert "is the best single method" in more
    assert re.search(r"(?m)^majority ", more)


def test_there_is_no_caution_where_none_applies():
    edges, nodes, features = planted_tables(nodes=900, signal=0.3)
    result = seesaw.compare(
        edges, "label", nodes=nodes, features=features, methods="linear", seeds=1
    )
    assert result.summary["headline"]["caution"] == ""
    assert "Beware" not in result._repr_html_()


def test_a_perfect_score_is_graver_than_a_warning():
    edges, nodes, features = planted_tables(nodes=900, signal=9)
    odd = pl.DataFrame({"source": ["n1"], "target": ["N1"]})
    result = seesaw.compare(
        pl.concat([edges, odd]), "label", nodes=nodes, features=features, methods="linear", seeds=1
    )
    assert any(note.is_warning for note in result.summary["notes"])
    assert result.summary["headline"]["caution"].startswith("A perfect score is often a leak")


@pytest.mark.parametrize("mark", "|;,")
def test_predicted_sets_have_the_separator_of_the_labels(tmp_path, mark):
    edges, nodes, features = planted_tables(signal=3)
    tags = {"ant": f"a{mark}b", "bee": f"b{mark}c", "cat": "c"}
    nodes.with_columns(pl.col("label").replace(tags)).write_csv(tmp_path / "nodes.csv")
    graph = seesaw.read(edges, nodes=tmp_path / "nodes.csv", features=features)
    seesaw.compare(graph, "label", task="multilabel", methods="linear", seeds=1).save(
        tmp_path / "out"
    )
    assert set(seesaw.load(tmp_path / "out").predict(graph)["prediction"]) == set(tags.values())
