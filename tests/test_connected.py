"""Messages inside the encoder."""

import numpy as np
import polars as pl
import pytest
import scipy.sparse as sp
import torch
from backbones import CUES, neighbours_tell, texts_with
from conftest import assert_as_delivered
from PIL import Image
from test_pretrained import pictures, texts

import seesaw
from seesaw.features.content import read_content
from seesaw.features.pretrained.backbone import Backbone
from seesaw.features.pretrained.encoded import Encoded
from seesaw.method.connected import ConnectedEncoder
from seesaw.runtime import Runtime

RUNTIME = Runtime(1)
NODES = 12


@pytest.mark.parametrize("top", [1, 2])
@pytest.mark.parametrize("kind", ["text", "image"])
@torch.no_grad()
def test_sweeps_give_what_the_whole_graph_gives_at_once(kind, top, request, tmp_path):
    rng = np.random.default_rng(0)
    content = texts([texts_with([cue], 1, rng.integers(4), rng)[0] for cue in CUES * 4])
    if kind == "image":
        for node in range(NODES):
            Image.fromarray(rng.integers(256, size=(8, 8, 3), dtype=np.uint8)).save(
                tmp_path / f"{node}.png"
            )
        content = read_content(
            pictures(tmp_path, [f"{n}.png" for n in range(NODES)]).node_table, "photo"
        )
    edges = np.triu(rng.random((NODES, NODES)) < 0.25, 1)
    adjacency = sp.csr_array((edges | edges.T).astype(np.float32))
    encoded = Encoded(content, request.getfixturevalue(f"{kind}_model"), RUNTIME, top)
    frozen, backbone = encoded.frozen(), encoded.backbone
    encoder = ConnectedEncoder(encoded, top, adjacency)
    np.testing.assert_allclose(encoder.sweep(1, RUNTIME), frozen, atol=1e-5)

    for weight in encoder.parameters():
        weight.normal_(std=0.2)
    names = {module: name for name, module in backbone.model.named_modules()}
    pairs = zip(backbone.blocks[-top:], encoder.parameters(), strict=True)
    whole = seesaw.connect(backbone.model, {names[block]: len(weight) for block, weight in pairs})
    whole.connections.load_state_dict(encoder.connections.state_dict())
    inputs = backbone.prepare(content.items)
    if kind == "image":
        expected = whole(inputs["pixels"], edges=adjacency)
    else:
        mask = inputs["attention_mask"][..., None]
        expected = (whole(**inputs, edges=adjacency).last_hidden_state * mask).sum(1) / mask.sum(1)
    assert not np.allclose(expected, frozen, atol=1e-2)
    np.testing.assert_allclose(encoder.sweep(top + 1, RUNTIME), expected, atol=1e-4)


def test_the_encoder_alone_finds_a_label_in_the_neighbours_text_and_serves_it(text_model, tmp_path):
    graph = neighbours_tell()
    plain = f"finetune:backbone={text_model}:tune_epochs=8:tune_lr=0.005"
    result = seesaw.compare(
        graph, "label", methods=[f"{plain}:connected=2", plain], seeds=1, train_only=True
    )
    scores = dict(result.leaderboard["method", "test_mean"].rows())
    assert scores[f"{plain}:connected=2"] > scores[plain] + 0.2
    result.model.save(tmp_path)
    model = seesaw.load(tmp_path)
    assert_as_delivered(model.predict(graph), result, 1e-3)

    partners = np.random.default_rng(0).permutation(graph.num_nodes).reshape(-1, 2)
    nodes = graph.nodes.select(pl.Series("id", graph.ids), "text")
    ends = pl.DataFrame(np.array(graph.ids)[partners], ["source", "target"], orient="row")
    found = model.predict(seesaw.read(ends, nodes=nodes, text="text"))["prediction"]
    pairs = zip(found.gather(partners[:, 0]), nodes["text"].gather(partners[:, 1]), strict=True)
    assert np.mean([cue in text for cue, text in pairs]) > scores[plain] + 0.2


def test_an_encoder_that_needs_the_graph_is_not_exported(text_graph, text_model, tmp_path):
    with pytest.raises(seesaw.SeesawError, match="needs the graph"):
        seesaw.embed(
            text_graph,
            "granet-inside",
            label="label",
            text_encoder=text_model,
            export=tmp_path / "e",
        )


def test_a_model_that_cannot_be_cut_is_run_whole(text_model, monkeypatch):
    content = texts(["ant w1", "bee w2 w3"])
    expected = Encoded(content, text_model, RUNTIME).frozen()
    monkeypatch.setattr(Backbone, "run_top", lambda *_: torch.zeros(()))
    encoded = Encoded(content, text_model, RUNTIME, top=1)
    np.testing.assert_allclose(encoded.live(np.arange(2)), expected, atol=1e-5)


def test_more_connected_blocks_than_the_model_has_are_refused(text_graph, text_model):
    with pytest.raises(seesaw.SeesawError, match="has 3 blocks"):
        seesaw.embed(
            text_graph, "granet-inside:connected=4", label="label", text_encoder=text_model
        )
