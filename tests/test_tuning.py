"""Fine-tuning a backbone through the graph."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from backbones import neighbours_tell
from safetensors.numpy import load_file

import seesaw
from seesaw.engine.setup import Needs, Setup
from seesaw.engine.trainer import Trainer
from seesaw.features.content import Encoders
from seesaw.features.encoders import Centred
from seesaw.features.pretrained.text import TextBackbone
from seesaw.method.catalogue import resolve
from seesaw.runtime import Runtime
from seesaw.tasks.base import Question
from seesaw.tasks.catalogue import make_task

RUNTIME = Runtime(1)
BRISK = "tune_epochs=8:tune_lr=0.005"


@pytest.fixture(scope="module")
def paired():
    return neighbours_tell()


def prepared(graph, name):
    method, task = resolve(name, "paper"), make_task(graph, Question("label"), 0)
    setup = Setup.for_task(task, Needs([method], Encoders(), RUNTIME))
    return method, setup.data, task.supervision


def second_stage(graph, name):
    method, data, supervision = prepared(graph, name)
    start, data = method.start(data, supervision, 0, Trainer(RUNTIME))
    stage_schedule = method.stage_schedule(data, supervision, RUNTIME)
    return method.joint_loss(data, supervision, start, stage_schedule, 0, RUNTIME)[0].eval(), data


def plain_gradients(loss, data, draw, text_model):
    """Backpropagation through a fresh copy of the whole model, with nothing cached or chunked."""
    backbone = TextBackbone(text_model, "cpu")
    backbone.model.requires_grad_()
    vectors = backbone.choose(backbone.run(backbone.prepare(data.raw.content.items)))
    scaler = Centred.fit(vectors.detach().numpy())
    inputs = (vectors - torch.tensor(scaler.centre)) / scaler.length
    inputs = inputs if draw.batch.nodes is None else inputs[draw.batch.nodes]
    loss.classifier.loss_on(replace(draw, batch=replace(draw.batch, attributes=inputs))).backward()
    return gradients(backbone.trainable(loss.stage_schedule.blocks))


def gradients(module):
    return torch.cat([parameter.grad.flatten() for parameter in module.parameters()])


def gradients_both_ways(graph, text_model, settings, monkeypatch):
    loss, data = second_stage(graph, f"granet:backbone={text_model}:epochs=3:{settings}")
    draw = loss.batching.draw(loss.classifier.train_nodes, loss.rng)
    monkeypatch.setattr(loss.batching, "draw", lambda *_: draw)
    loss().backward()
    return gradients(loss.backbone), plain_gradients(loss, data, draw, text_model), draw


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


def test_ruinous_tuning_leaves_the_frozen_start(text_graph, text_model):
    def predictions(settings):
        options = {"methods": f"granet:{settings}", "text_encoder": text_model, "seeds": 1}
        return seesaw.compare(text_graph, "label", **options).predictions

    assert predictions("tune_lr=5").equals(predictions("tune_epochs=0"))


def test_without_text_or_images_it_is_skipped_and_says_why(graph):
    result = seesaw.compare(graph, "label", methods="granet,mlp", seeds=1)
    entry = result.summary["leaderboard"][-1]
    assert (entry["status"], entry["notes"]) == ("skipped", ["the nodes have no text or images"])
