"""A tuned encoder, written for Hugging Face's libraries and read back by them."""

import json
from pathlib import Path

import numpy as np
import polars as pl
import pytest
import torch
from backbones import CUES, without_labels, worded
from PIL import Image

import seesaw
from seesaw.features.pretrained.images import ImageBackbone


def test_the_exported_encoder_gives_the_same_vectors_in_transformers(
    run, text_model, tmp_path, monkeypatch
):
    import transformers

    monkeypatch.chdir(tmp_path)
    graph = worded()
    graph.nodes.select(pl.Series("id", graph.ids), "text").write_csv("nodes.csv")
    pl.DataFrame(np.column_stack(graph.adjacency.nonzero()), ["source", "target"]).write_csv(
        "e.csv"
    )
    command = ["embed", "e.csv", "--nodes", "nodes.csv", "--text", "text", "--method", "granet"]
    command += ["--text-encoder", f"{text_model}@3", "--export", "tuned", "-o", "v.npz"]
    assert [run(*command)[0], run(*command)[0]] == [0, 0]
    vectors, texts = np.load("v.npz")["vectors"], graph.nodes["text"].to_list()
    inputs = transformers.AutoTokenizer.from_pretrained("tuned")(texts, truncation=True)

    def encoded(folder):
        model = transformers.AutoModel.from_pretrained(folder)
        return model(torch.tensor(inputs["input_ids"])).last_hidden_state.mean(dim=1).detach()

    np.testing.assert_allclose(encoded("tuned"), vectors, atol=1e-4)
    assert not np.allclose(encoded(text_model), vectors, atol=1e-2)
    assert json.loads(Path("tuned/1_Pooling/config.json").read_text())["pooling_mode_mean_tokens"]
    again = seesaw.embed(without_labels(graph), "tuned-encoder:edge_epochs=0", text_encoder="tuned")
    np.testing.assert_allclose(again.vectors, vectors, atol=1e-4)

    Path("tuned/notes.txt").write_text("mine")
    status, _, err = run(*command)
    assert (status, "Give --export a new or empty folder" in err) == (2, True)


def test_export_needs_a_method_that_tunes(graph, tmp_path):
    with pytest.raises(seesaw.SeesawError, match="deepwalk does not make one"):
        seesaw.embed(graph, export=tmp_path / "encoder")


def test_exporting_an_encoder_that_was_not_tuned_warns(run, text_model, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("e.csv").write_text("source,target\n0,1\n")
    Path("n.csv").write_text(f"id,text\n0,{CUES[0]}\n1,{CUES[1]}\n")
    command = ["embed", "e.csv", "--nodes", "n.csv", "--text", "text", "--export", "tuned"]
    command += ["--method", "tuned-encoder:edge_epochs=0", "--text-encoder", text_model]
    assert "is the pretrained one" in " ".join(run(*command, "-o", "v.npz")[2].split())


@pytest.fixture
def photos(tmp_path):
    rng = np.random.default_rng(0)
    for node in range(40):
        Image.fromarray(rng.integers(256, size=(32, 32, 3), dtype=np.uint8)).save(
            tmp_path / f"{node}.png"
        )
    return [str(tmp_path / f"{node}.png") for node in range(40)]


def test_an_exported_image_encoder_gives_the_same_vectors_in_timm(image_model, photos, tmp_path):
    import timm

    edges = pl.DataFrame({"source": range(39), "target": range(1, 40)})
    graph = seesaw.read(edges, nodes=pl.DataFrame({"id": range(40), "photo": photos}))
    found = seesaw.embed(graph, "granet", image_encoder=image_model, export=tmp_path / "tuned")
    backbone = ImageBackbone(image_model, "cpu")
    inputs = backbone.prepare(photos)
    model = timm.create_model(f"local-dir:{tmp_path / 'tuned'}", pretrained=True).eval()
    np.testing.assert_allclose(model(inputs["pixels"]).detach(), found.vectors, atol=1e-4)
    assert not np.allclose(backbone.run(inputs), found.vectors, atol=1e-3)
