"""GraNet's two studies."""

import json
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from backbones import neighbours_tell
from conftest import planted_tables
from PIL import Image

import seesaw
from seesaw.studies.encoders import variation_shares


def test_variation_is_split_as_it_was_planted():
    encoder, model = np.array([[-3.0], [3.0]]), np.array([-1.0, 1.0])
    assert variation_shares(encoder + model) == pytest.approx(
        {"encoder": 0.9, "model": 0.1, "interaction": 0}
    )
    assert variation_shares(encoder * model)["interaction"] == pytest.approx(1)


def test_the_encoder_matters_where_one_of_them_misses_the_cue(text_model):
    options = {"methods": "sage,sage:layers=1", "encoders": ["bow", text_model], "seeds": 1}
    found = seesaw.study("encoders", neighbours_tell(300), "label", **options)
    assert found.summary["findings"][0]["answer"] == "holds"
    scores = dict(found.results.filter(encoder="bow", metric="accuracy")["method", "value"].rows())
    gain = found.results.filter(encoder="bow", method="sage", metric="gain_over_graph_free")
    assert gain["value"].item() == pytest.approx(scores["sage"] - scores["mlp"])
    assert scores["sage"] > 0.9 > 0.5 > scores["mlp"]


def test_the_granet_study_splits_as_the_paper_and_measures_the_joint_stage(text_model):
    graph, name = neighbours_tell(), "granet:edge_epochs=0:tune_epochs=8:tune_lr=0.005"
    nodes = graph.nodes.select(pl.Series("id", graph.ids), "text", "label")
    graph = seesaw.read(graph.to_scipy(), nodes=nodes, text="text")
    found = seesaw.study("granet", graph, "label", methods=name, encoders=text_model, seeds=1)
    assert any("50/25/25" in note for note in found.summary["notes"])
    scores = dict(found.results.filter(metric="accuracy")["method", "value"].rows())
    assert list(scores) == ["mlp", name, f"{name}:joint=false"]
    gain, finding = scores[name] - scores[f"{name}:joint=false"], found.summary["findings"][-1]
    assert (finding["answer"], f"gains {100 * gain:+.1f}" in finding["evidence"]) == ("holds", True)


def test_a_counting_encoder_gets_granet_mlp():
    found = seesaw.study(
        "granet", neighbours_tell(300), "label", methods="gcn", encoders="bow", seeds=1
    )
    assert found.results["method"].unique(maintain_order=True).to_list() == [
        "mlp",
        "gcn",
        "granet-mlp",
    ]
    assert found.summary["findings"][0]["answer"] == "holds"


@pytest.mark.parametrize("name", ["encoders", "granet"])
def test_on_images_the_baseline_is_the_fine_tuned_network(
    run, name, image_model, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    edges, nodes, _ = planted_tables(nodes=90)
    for node in range(90):
        colour = np.random.default_rng(node).integers(60, size=3) + 150 * (np.arange(3) == node % 3)
        Image.new("RGB", (32, 32), tuple(colour)).save(f"n{node}.png")
    edges.write_csv("edges.csv")
    nodes.drop("split").with_columns(photo=pl.col("id") + ".png").write_csv("nodes.csv")
    status, out, err = run(
        *("study", name, "edges.csv", "--nodes", "nodes.csv", "--label", "label", "-o", "out"),
        *("--methods", "sage", "--seeds", "2", "--encoders", f"{image_model},no-such-model"),
    )
    assert status == 0, err
    assert "no-such-model was left out" in err
    assert "Each seed has a split of its own" in err
    results = pl.read_csv("out/results.csv")
    assert results["method"][0] == "finetune"
    assert ("granet" in results["method"]) == (name == "granet")
    assert results.filter(metric="accuracy")["value"].min() > 0.8
    assert json.loads(Path("out/results.json").read_text())["findings"][0]["sentence"] in out
    assert Path("out/encoder_by_model.png").stat().st_size


def test_without_raw_content_the_study_says_what_it_needs(graph):
    with pytest.raises(seesaw.SeesawError, match="`text` or `image`"):
        seesaw.study("encoders", graph, "label")
