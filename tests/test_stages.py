"""Tuning an encoder on the edges and on the labels, and handing its vectors on."""

from dataclasses import replace

import numpy as np
import polars as pl
import pytest
import scipy.sparse as sp
import torch
from backbones import CUES, NODES, texts_with, without_labels, worded
from conftest import assert_as_delivered
from PIL import Image
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score

import seesaw
from seesaw.engine.setup import Needs, Setup
from seesaw.engine.trainer import Trainer
from seesaw.errors import OutOfTimeError
from seesaw.features.content import Encoders
from seesaw.features.pretrained.images import ImageBackbone
from seesaw.features.pretrained.text import TextBackbone
from seesaw.features.structure import mean_operator
from seesaw.method.catalogue import resolve
from seesaw.method.schedule import Costs
from seesaw.method.stages import EdgeStage, LabelStage
from seesaw.nn.objectives.encoders import EdgeLoss, Epochs
from seesaw.nn.settings import AUTO, StageBudget, Stages, StageSchedule
from seesaw.runtime import Runtime
from seesaw.tasks.base import Question
from seesaw.tasks.catalogue import make_task

RUNTIME = Runtime(1)
BRISK = "edge_epochs=6:tune_lr=0.005"


def prepared(graph, name, question=None):
    method, task = resolve(name), make_task(graph, question or Question("label"), 0)
    return method, Setup.for_task(task, Needs([method], Encoders(), RUNTIME)).data, task


def accuracy(vectors, labels):
    vectors = (vectors - vectors.mean(axis=0)) / vectors.std()
    return LogisticRegression().fit(vectors[:100], labels[:100]).score(vectors[100:], labels[100:])


def outcomes(result, name):
    (row,) = (row for row in result.summary["leaderboard"] if row["method"] == name)
    return {title: stage["outcome"] for title, stage in row["stages"][0].items()}


def test_the_edge_loss_is_the_cross_entropy_of_a_nodes_neighbours():
    rng, vectors = np.random.default_rng(0), torch.randn(20, 5, generator=torch.Generator())
    mean = mean_operator(sp.random_array((20, 20), density=0.1, dtype=np.float32, rng=0).tocsr())
    epochs = Epochs(np.ones(20), 20, rng)
    loss = EdgeLoss(vectors.__getitem__, torch.nn.Identity(), epochs, rng, start=vectors, mean=mean)
    units = torch.nn.functional.normalize(vectors)
    expected = torch.nn.functional.cross_entropy(10 * units @ units.T, torch.tensor(mean.toarray()))
    assert loss().item() == pytest.approx(expected.item(), rel=1e-5)


def test_an_epoch_holds_each_item_once_in_batches_of_few_lengths():
    sizes = np.random.default_rng(0).integers(3, 64, 1000)
    epochs = Epochs(sizes, 32, np.random.default_rng(0))
    first, second = ([epochs.draw() for _ in range(epochs.batches)] for _ in range(2))
    assert sorted(np.concatenate(first)) == sorted(np.concatenate(second)) == list(range(1000))
    assert np.mean([len(np.unique(sizes[batch])) for batch in first]) < 5
    assert {*map(frozenset, first)} != {*map(frozenset, second)}


def test_without_labels_granet_learns_from_the_edges_what_words_mean(text_model):
    graph = worded()
    labels, unlabelled = graph.nodes["label"].to_numpy(), without_labels(graph)
    frozen, tuned = (
        seesaw.embed(unlabelled, method, backbone=text_model, threads=1).vectors
        for method in ("tuned-encoder:edge_epochs=0", f"granet:{BRISK}")
    )
    assert accuracy(tuned, labels) > accuracy(frozen, labels) + 0.1


def test_without_labels_the_networks_settings_are_refused(text_model):
    with pytest.raises(seesaw.SeesawError, match="no network for settings such as dim"):
        seesaw.embed(without_labels(worded()), "granet", backbone=text_model, dim=8)


@pytest.mark.parametrize(("edges_follow", "outcome"), [("label", "kept"), ("groups", "dropped")])
def test_validation_drops_the_edge_stage_where_the_edges_mislead(text_model, edges_follow, outcome):
    graph, name = worded(edges_follow=edges_follow), f"granet:{BRISK}:joint=false"
    options = {"text_encoder": text_model, "seeds": 1, "threads": 1}
    result = seesaw.compare(graph, "label", methods=name, **options)
    frozen = seesaw.compare(graph, "label", methods="granet:tune_epochs=0", **options)
    assert outcomes(result, name) == {"edges": outcome}
    assert result.predictions.equals(frozen.predictions) == (outcome == "dropped")
    (sentence,) = (line for line in result.verdict if line.startswith("Within"))
    gain = 100 * (result.summary["delivered"]["test"] - frozen.summary["delivered"]["test"])
    assert ("dropped by validation" if outcome == "dropped" else f"({gain:+.1f} points") in sentence


def test_a_probe_saves_the_stage_that_would_not_pay(text_model, cache, monkeypatch):
    epochs, train = [], EdgeStage.train
    monkeypatch.setattr("seesaw.method.tuned._LEAST_WORK_TO_PROBE", 0)
    monkeypatch.setattr(
        EdgeStage, "train", lambda s, *a: epochs.append(s.stage_schedule.epochs) or train(s, *a)
    )
    name = f"tuned-encoder:backbone={text_model}:tune_lr=0.05"
    result = seesaw.compare(
        worded(edges_follow="groups"), "label", methods=name, seeds=1, threads=1
    )
    assert outcomes(result, name) == {"edges": "unpromising"}
    assert epochs == [pytest.approx(0.3)]


def test_a_training_nodes_vector_has_not_seen_its_label(text_model):
    """The labels are noise, so only memory of them could make them readable from the vectors."""
    _, data, task = prepared(worded(splits=(0.2, 0.4, 0.4)), f"granet:backbone={text_model}")
    train, encoder = (
        task.supervision.train,
        resolve(f"tuned-encoder:backbone={text_model}:edge_epochs=0"),
    )
    start = encoder.fit_step(data, None, 0, Trainer(RUNTIME))
    data = replace(data, raw=replace(data.raw, backbone=text_model))
    labels = np.random.default_rng(1).integers(3, size=len(train))

    def vectors(labels):
        supervision = replace(task.supervision, train_labels=labels)
        stage = LabelStage(StageSchedule(blocks=3, span=32, epochs=3, lr=0.005, batch=16))
        with RUNTIME.limit_threads():
            return stage.train(data, supervision, 0, RUNTIME, start, train).arrays["vectors"]

    changed = labels.copy()
    changed[0] = (labels[0] + 1) % 3
    is_same = (vectors(labels) == vectors(changed)).all(axis=1)
    assert is_same[0]
    assert 0.4 < is_same.mean() < 0.6, "its own half stays, and the other half learns from it"


def test_a_stage_on_the_labels_helps_a_method_that_reads_its_vectors(text_model, tmp_path):
    graph = worded(edges_follow="groups", splits=(0.6, 0.2, 0.2))
    name = f"linear:tuned=true:backbone={text_model}:edge_epochs=0:label_epochs=10:tune_lr=0.005"
    options = {"text_encoder": text_model, "seeds": 1, "threads": 1, "refit": True}
    result = seesaw.compare(graph, "label", methods=[name, "linear"], **options)
    scores = dict(result.leaderboard["method", "test_mean"].rows())
    assert outcomes(result, name) == {"labels": "kept"}
    assert scores[name] > scores["linear"] + 0.05
    result.model.save(tmp_path)
    served = seesaw.load(tmp_path).predict(graph)
    assert_as_delivered(served, result, 1e-3)


def test_held_out_edges_never_tune_the_encoder(text_model, cache, monkeypatch):
    graph, seen, train = without_labels(worded()), [], EdgeStage.train
    monkeypatch.setattr(
        EdgeStage, "train", lambda s, d, *a: seen.append(d.adjacency) or train(s, d, *a)
    )
    name = f"tuned-encoder:backbone={text_model}:{BRISK}"
    method, data, task = prepared(graph, name, Question(predicts="links"))
    trained = Trainer(RUNTIME).fit(method, data, task.supervision, 0)
    (adjacency,) = seen
    for part in ("val", "test"):
        linked, rows = task.held_out(part)
        held = task.selection[rows][linked.astype(bool)]
        assert graph.adjacency[held[:, 0], held[:, 1]].all()
        assert not (adjacency + adjacency.T)[held[:, 0], held[:, 1]].any()
    assert trained.weights["part0"].info["stages"]["edges"]["outcome"] == "kept"


def test_a_links_error_is_its_share_of_what_the_auc_misses():
    supervision = make_task(without_labels(worded()), Question(predicts="links"), 0).supervision
    linked = supervision.val.linked
    scores = np.random.default_rng(0).normal(linked)
    assert supervision.errors(scores).mean() == pytest.approx(1 - roc_auc_score(linked, scores))


def test_the_methods_and_seeds_of_a_run_share_one_edge_stage(text_model, cache, monkeypatch):
    calls, train = [], EdgeStage.train
    monkeypatch.setattr(EdgeStage, "train", lambda *a: calls.append(1) or train(*a))
    names = [f"{head}:{BRISK}" for head in ("sage:tuned=true", "granet:epochs=5")]
    seesaw.compare(worded(), "label", methods=names, text_encoder=text_model, seeds=2, threads=1)
    assert len(calls) == 1


def test_serving_encodes_only_the_new_texts(text_model, monkeypatch):
    graph = without_labels(worded())
    embedder = seesaw.NodeEmbedder(f"granet:backbone={text_model}:edge_epochs=1").fit(graph)
    texts = [*graph.nodes["text"][:5], "w1 w2 w3 w4 w5"]
    new = pl.DataFrame({"id": list("abcdef"), "text": texts})
    other = seesaw.read(pl.DataFrame({"source": ["a"], "target": ["b"]}), nodes=new, text="text")
    asked, prepare = [], TextBackbone.prepare
    monkeypatch.setattr(TextBackbone, "prepare", lambda s, t: asked.extend(t) or prepare(s, t))
    with pytest.warns(UserWarning, match="mean degree"):
        vectors = embedder.transform(other)
    assert asked == texts[5:]
    assert np.array_equal(vectors[:5], embedder.embedding_.vectors[:5])


def test_seeds_that_share_an_encoder_encode_a_new_text_once(text_model, monkeypatch):
    graph, name = worded(), f"mlp:epochs=5:tuned=true:{BRISK}:label_epochs=0"
    result = seesaw.compare(graph, "label", methods=f"{name}:backbone={text_model}", seeds=3)
    nodes = graph.nodes.with_columns(id=pl.Series(graph.ids))
    nodes[0, "text"] = "w1 w2 w3 w4 w5"
    asked, prepare = [], TextBackbone.prepare
    monkeypatch.setattr(TextBackbone, "prepare", lambda s, t: asked.extend(t) or prepare(s, t))
    result.model.predict(seesaw.read(graph.to_scipy(), nodes=nodes, text="text"))
    assert asked == ["w1 w2 w3 w4 w5"]


def test_an_encoder_that_seeds_share_is_counted_once(text_model):
    name = f"mlp:epochs=5:tuned=true:{BRISK}:label_epochs=0:backbone={text_model}"
    tuned = sum(w.numel() for w in TextBackbone(text_model, "cpu").trainable(3).parameters())
    one, three = (
        seesaw.compare(worded(), "label", methods=name, seeds=seeds).summary["delivered"]
        for seeds in (1, 3)
    )
    assert three["parameters"] - tuned == 3 * (one["parameters"] - tuned)


def test_words_beyond_the_backbones_tokens_still_count(text_model):
    rng = np.random.default_rng(0)
    labels = rng.choice(CUES, NODES)
    texts = [
        f"{start} {cue}" for start, cue in zip(texts_with(labels, 0, 12, rng), labels, strict=True)
    ]
    nodes = pl.DataFrame({"id": range(NODES), "text": texts, "label": labels})
    edges = pl.DataFrame(rng.integers(NODES, size=(NODES, 2)), schema=["source", "target"])
    graph = seesaw.read(edges, nodes=nodes, text="text")
    both = f"granet:backbone={text_model}@8:tune_epochs=0"
    result = seesaw.compare(graph, "label", methods=[both, f"{both}:words=false"], seeds=1)
    scores = dict(result.leaderboard["method", "test_mean"].rows())
    assert scores[both] > 0.9 > 0.5 > scores[f"{both}:words=false"]
    served = result.model.predict(graph)
    assert_as_delivered(served, result, 1e-3)


def test_the_schedule_gives_up_epochs_then_tokens_then_blocks(text_model):
    costs = Costs(TextBackbone(text_model, "cpu"), ["w1 " * 32] * 100, Stages(blocks=AUTO))
    width, tokens = 16, 100 * 32
    assert costs.of_pass() * 1e12 == pytest.approx(2 * 3 * 12 * width**2 * tokens, rel=0.35)
    epoch, stage_budget = 3 * costs.of_pass(), StageBudget(share=1, least_epochs=1, most_epochs=3)

    def stage_schedule(epochs_of_work):
        found = costs.stage_schedule(AUTO, stage_budget, 1.001 * epochs_of_work * epoch)
        return found.blocks, found.span, found.epochs

    assert [stage_schedule(work) for work in (10, 2, 0.5, 0.4, 1 / 18)] == [
        (3, 32, 3),
        (3, 32, 2),
        (3, 16, 1),
        (2, 16, 1),
        (1, 16, 0.2),
    ]


def test_a_budget_sets_the_work_by_the_measured_speed(text_model, cache, monkeypatch):
    def row(speed):
        monkeypatch.setattr(Costs, "_timed", lambda costs: speed * costs.of_pass())
        options = {"text_encoder": text_model, "seeds": 1, "time": 100}
        result = seesaw.compare(worded(), "label", methods="tuned-encoder,majority", **options)
        return next(r for r in result.summary["leaderboard"] if r["method"] == "tuned-encoder")

    slow, nearly_the_same, fast, hopeless = map(row, (0.16, 0.17, 1, 0.01))
    assert [r["stages"][0]["edges"]["epochs"] for r in (slow, fast)] == [1, 3]
    assert slow["settings"] == nearly_the_same["settings"]
    assert hopeless["status"] == "skipped"
    assert "would take at least" in hopeless["notes"][0]


def test_vectors_that_the_run_has_made_are_not_paid_for_again(text_model, cache, monkeypatch):
    def seconds_needed(first):
        methods = [first, f"tuned-encoder:backbone={text_model}"]
        result = seesaw.compare(worded(), "label", methods=methods, seeds=1, time=100)
        return int(result.summary["leaderboard"][-1]["notes"][0].split()[-2])

    monkeypatch.setattr(Costs, "_timed", lambda costs: costs.of_pass() / 75)
    saved = seconds_needed("majority") - seconds_needed(f"encoder-linear:encoder={text_model}")
    assert saved == pytest.approx(100, abs=1)


@pytest.mark.parametrize("edges_follow", ["label", "groups"])
def test_compare_hands_a_tuned_encoder_to_its_leaders_if_that_pays(
    text_model, edges_follow, monkeypatch
):
    monkeypatch.setattr("seesaw.method.schedule._RATE", 0.0025)
    monkeypatch.setattr("seesaw.method.tuned.ON_LABELS", StageBudget(0.5, 1, 1, rate=1e3))
    plan = ("majority", "linear", "linear:hops=1"), ("granet",)
    monkeypatch.setattr("seesaw.automl.portfolio.to_try", lambda *_: plan)
    graph = worded(edges_follow=edges_follow)
    result = seesaw.compare(graph, "label", text_encoder=text_model, seeds=1, time=600, threads=1)
    statuses = dict(result.leaderboard["method", "status"].rows())
    handed = {name for name in statuses if name.endswith(":tuned=true")}
    pays = edges_follow == "label"
    assert (len(handed), statuses["granet"]) == ((2, "ok") if pays else (1, "skipped"))


@pytest.mark.parametrize(("seconds", "place"), [(59, 8), (60, 6)])
def test_with_a_minute_the_encoder_is_among_the_first(text_model, seconds, place, monkeypatch):
    core, started = [f"label-propagation:hops={hops}" for hops in range(1, 9)], []
    plan = core, (f"encoder-linear:encoder={text_model}",)
    monkeypatch.setattr("seesaw.automl.portfolio.to_try", lambda *_: plan)
    monkeypatch.setattr("seesaw.automl.search.Search._next_tuner", lambda *_: None)
    monkeypatch.setattr("seesaw.automl.search.Search._announce", lambda _, t: started.append(t))
    seesaw.compare(worded(), "label", seeds=1, time=seconds, threads=1, train_only=True)
    assert started.index("encoder-linear#1") == place


def test_a_dropped_edge_stage_earns_the_graph_no_credit(text_model):
    names = ["linear", f"linear:tuned=true:{BRISK}:label_epochs=0"]
    graph = worded(edges_follow="groups")
    result = seesaw.compare(graph, "label", methods=names, text_encoder=text_model, seeds=1)
    assert outcomes(result, names[1]) == {"edges": "dropped"}
    assert not [line for line in result.summary["verdict"] if line.startswith("The graph")]


def test_a_late_label_stage_leaves_the_edge_stage_standing(text_model, cache, monkeypatch):
    def late(*_):
        raise OutOfTimeError

    monkeypatch.setattr(LabelStage, "train", late)
    name = f"linear:tuned=true:{BRISK}"
    result = seesaw.compare(worded(), "label", methods=name, text_encoder=text_model, seeds=1)
    assert outcomes(result, name) == {"edges": "kept", "labels": "late"}
    assert "was dropped for want of time" in " ".join(result.summary["verdict"])


def test_the_label_stage_and_the_joint_one_are_told_apart(text_model):
    name = "finetune:label_epochs=1:epochs=5"
    result = seesaw.compare(worded(), "label", methods=name, text_encoder=text_model, seeds=1)
    assert list(outcomes(result, name)) == ["labels", "joint"]


def test_an_encoder_over_the_bound_on_parameters_is_not_tuned(text_model, cache, monkeypatch):
    monkeypatch.setattr(EdgeStage, "train", lambda *_: pytest.fail("it was tuned"))
    options = {"text_encoder": text_model, "seeds": 1, "time": 100, "max_parameters": 500}
    result = seesaw.compare(worded(), "label", methods="tuned-encoder,majority", **options)
    assert result.summary["leaderboard"][-1]["notes"] == ["it has more than 500 parameters"]


@pytest.mark.parametrize("method", ["tuned-encoder", "gcn:epochs=5:tuned=true"])
def test_a_link_model_with_a_tuned_encoder_is_saved_and_served(text_model, method, tmp_path):
    graph, name = without_labels(worded()), f"{method}:{BRISK}"
    result = seesaw.compare(graph, links=True, methods=name, text_encoder=text_model, seeds=1)
    result.model.save(tmp_path / "model")
    model, pairs = seesaw.load(tmp_path / "model"), result.predictions.drop("score")[:50]
    for given in (None, graph):
        scores = model.predict(given, pairs=pairs)["score"]
        np.testing.assert_allclose(scores, result.predictions["score"][:50], atol=1e-4)


def test_a_method_that_reads_no_attributes_cannot_take_the_vectors():
    with pytest.raises(seesaw.SeesawError, match="graph-linear or sage"):
        resolve("deepwalk:tuned=true")


def test_training_sees_mirrored_crops_of_an_image(image_model, tmp_path):
    ramp = np.tile(np.arange(0, 256, 8, dtype=np.uint8), (32, 1))
    Image.fromarray(ramp).save(path := tmp_path / "ramp.png")
    backbone = ImageBackbone(image_model, "cpu")
    whole = backbone.prepare([str(path)])["pixels"][0, 0, 0]
    views = backbone.prepare_to_learn([str(path)] * 50, 16, np.random.default_rng(0))["pixels"]
    rises = (views[:, 0, 0, -1] - views[:, 0, 0, 0]) / (whole[-1] - whole[0])
    assert views.shape == (50, 3, 16, 16)
    assert 10 < (rises < 0).sum() < 40
    assert 0.4 < rises.abs().min() < 0.7 < rises.abs().max() <= 1
