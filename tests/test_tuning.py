"""Fine-tuning a backbone through the graph."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from backbones import neighbours_tell, worded
from safetensors.numpy import load_file
from sklearn.model_selection import cross_val_score
from sklearn.neighbors import KNeighborsClassifier

import seesaw
from seesaw.engine.setup import Needs, Setup
from seesaw.engine.trainer import Trainer
from seesaw.features.content import Encoders
from seesaw.features.encoders import Centred
from seesaw.features.pretrained.text import TextBackbone
from seesaw.method.catalogue import resolve
from seesaw.method.joint import JointStage
from seesaw.runtime import Runtime
from seesaw.tasks.base import Question
from seesaw.tasks.catalogue import make_task

RUNTIME = Runtime(1)
BRISK = "tune_epochs=8:tune_lr=0.005"


@pytest.fixture(scope="module")
def paired():
    return neighbours_tell()


def prepared(graph, name):
    name = name.replace(":", ":blocks=1:mode=fast:tune_epochs=1:", 1)
    method, task = resolve(name, "paper"), make_task(graph, Question("label"), 0)
    setup = Setup.for_task(task, Needs([method], Encoders(), RUNTIME))
    return method, setup.data, task.supervision


def second_stage(graph, name):
    method, data, supervision = prepared(graph, name)
    start, data = method.start(data, supervision, 0, Trainer(RUNTIME))
    stage_schedule = method.stage_schedule(data, supervision, RUNTIME)
    loss = JointStage(method, data, supervision, start, RUNTIME).loss(stage_schedule, 0)[0]
    loss.classifier.eval()
    return loss, data, stage_schedule.blocks


def plain_gradients(loss, data, blocks, draw, text_model):
    """Backpropagation through a fresh copy of the whole model, with nothing cached or chunked."""
    backbone = TextBackbone(text_model, "cpu")
    backbone.model.requires_grad_()
    vectors = backbone.choose(backbone.run(backbone.prepare(data.raw.content.items)))
    scaler = Centred.fit(vectors.detach().numpy())
    inputs = (vectors - torch.tensor(scaler.centre)) / scaler.length
    inputs = inputs if draw.batch.nodes is None else inputs[draw.batch.nodes]
    loss.classifier.loss_on(replace(draw, batch=replace(draw.batch, attributes=inputs))).backward()
    return gradients(backbone.trainable(blocks))


def gradients(module):
    return torch.cat([parameter.grad.flatten() for parameter in module.parameters()])


def gradients_both_ways(graph, text_model, settings, monkeypatch):
    loss, data, blocks = second_stage(graph, f"granet:backbone={text_model}:epochs=3:{settings}")
    draw = loss.classifier.batching.draw(loss.classifier.train_nodes, loss.rng)
    monkeypatch.setattr(loss.classifier.batching, "draw", lambda *_: draw)
    loss().backward()
    return gradients(loss.backbone), plain_gradients(loss, data, blocks, draw, text_model), draw


@pytest.mark.parametrize("blocks", ["1", "2", "all"])
def test_exact_gradients_equal_plain_backpropagation(text_graph, text_model, blocks, monkeypatch):
    settings = f"mode=exact:blocks={blocks}:layers=2:tune_batch=8"
    ours, plain, draw = gradients_both_ways(text_graph, text_model, settings, monkeypatch)
    assert len(draw.batch.nodes) > 10 * 8, "the neighbours should fill many chunks"
    assert plain.norm() > 0
    assert (ours - plain).norm() < 1e-4 * plain.norm()


def test_fast_mode_is_exact_when_it_recomputes_every_node(text_graph, text_model, monkeypatch):
    ours, plain, _ = gradients_both_ways(text_graph, text_model, "tune_batch=300", monkeypatch)
    assert (ours - plain).norm() < 1e-4 * plain.norm()


def test_exact_mode_keeps_the_activations_of_one_chunk(text_graph, text_model):
    def kept(layers):
        name = f"granet:backbone={text_model}:epochs=0:dim=2:mode=exact:tune_batch=8:{layers}"
        loss, sizes = second_stage(text_graph, name)[0], []
        note = lambda tensor: sizes.append(tensor.numel() * (tensor.ndim > 2)) or tensor  # noqa: E731
        with torch.autograd.graph.saved_tensors_hooks(note, lambda tensor: tensor):
            loss()
        return sum(sizes)

    assert 0 < kept("layers=2") <= kept("aggregation=none")


@pytest.mark.parametrize(("epochs", "moves"), [(0, False), (8, True)])
def test_the_backbone_moves_in_the_second_stage_alone(paired, text_model, epochs, moves):
    name = f"granet:backbone={text_model}:{BRISK}:tune_epochs={epochs}"
    method, data, supervision = prepared(paired, name)
    tuned = Trainer(RUNTIME).fit(method, data, supervision, 0).weights["part0"].group("tuned")
    pretrained = load_file(f"{text_model}/model.safetensors")
    assert set(tuned) == {key for key in pretrained if key.startswith("encoder.layer.2.") and moves}
    assert any(not np.array_equal(tuned[key], pretrained[key]) for key in tuned) == moves


@pytest.mark.parametrize("mode", ["fast", "exact"])
def test_granet_finds_a_label_that_lies_in_the_neighbours_text(paired, text_model, mode, tmp_path):
    granet, finetune = f"granet:{BRISK}:mode={mode}", f"finetune:{BRISK}"
    result = seesaw.compare(
        paired,
        "label",
        methods=[granet, finetune, "sage"],
        text_encoder=text_model,
        seeds=1,
        threads=1,
    )
    scores = dict(result.leaderboard["method", "test_mean"].rows())
    assert scores[granet] > 0.9
    assert scores[granet] > max(scores[finetune], scores["sage"]) + 0.2
    result.model.save(tmp_path)
    assert np.allclose(
        seesaw.load(tmp_path).predict(paired)[:, 2:5], result.predictions[:, 2:-1], atol=1e-3
    )


def test_the_papers_recipe_trains_the_whole_model_through_live_neighbours(paired, text_model):
    method, task = (
        resolve(f"granet:preset=paper:backbone={text_model}"),
        make_task(paired, Question("label"), 0),
    )
    data = Setup.for_task(task, Needs([method], Encoders(), RUNTIME)).data
    start, data = method.start(data, task.supervision, 0, Trainer(RUNTIME))
    stage = JointStage(method, data, task.supervision, start, RUNTIME)
    loss, encoded, _ = stage.loss(method.stage_schedule(data, task.supervision, RUNTIME), 0)
    loss.table.fill_(np.nan)  # no vector may come from before
    loss().backward()
    assert all(weight.grad.abs().sum() > 0 for weight in encoded.backbone.model.parameters())


def test_self_training_teaches_the_encoder_words_that_no_labelled_text_holds(text_model):
    graph, name = (
        worded(splits=(0.03, 0.3, 0.67)),
        f"granet:backbone={text_model}:{BRISK}:edge_epochs=0",
    )

    def told_by_the_vectors(weight):
        method, task = (
            resolve(f"{name}:self_training={weight}"),
            make_task(graph, Question("label"), 0),
        )
        data = Setup.for_task(task, Needs([method], Encoders(), RUNTIME)).data
        labels = replace(
            task.supervision, choices={"encoder": {"stages": []}, "frozen": None, "share": 1}
        )
        vectors = Trainer(RUNTIME).fit(method, data, labels, 0).weights["part0"].arrays["inputs"]
        return cross_val_score(KNeighborsClassifier(), vectors, graph.nodes["label"]).mean()

    assert told_by_the_vectors(2) > told_by_the_vectors(0) + 0.05


def test_ruinous_tuning_leaves_the_frozen_start(text_graph, text_model):
    def predictions(settings):
        options = {"methods": f"granet:{settings}", "text_encoder": text_model, "seeds": 1}
        return seesaw.compare(text_graph, "label", **options).predictions

    assert predictions("tune_lr=5").equals(predictions("tune_epochs=0"))


def test_a_dropped_stage_is_told_with_its_scores_in_every_row(text_graph, text_model):
    names = ["granet-inside:tune_lr=5", "granet:edge_epochs=0:tune_lr=5"]
    result = seesaw.compare(text_graph, "label", methods=names, text_encoder=text_model, seeds=1)
    for row in result.summary["leaderboard"]:
        before, after = row["stages"][0]["joint"]["validation"]
        assert before == pytest.approx(row["val"]["mean"], abs=1e-4)
        assert after < before
        assert row["notes"] == ["stages dropped: joint"]
    assert f"and {before:.1%} without" in str(result.verdict)
    assert result.summary["delivered"]["pretrained"] == [text_model]


def test_without_text_or_images_it_is_skipped_and_says_why(graph):
    result = seesaw.compare(graph, "label", methods="granet,mlp", seeds=1)
    entry = result.summary["leaderboard"][-1]
    assert (entry["status"], entry["notes"]) == ("skipped", ["the nodes have no text or images"])
