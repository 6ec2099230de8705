"""Nothing from a case's own moment or later reaches its prediction."""

from dataclasses import replace

import numpy as np
import polars as pl
import polars.selectors as cs
import pytest
from conftest import assert_as_delivered, runnable, steps_run
from planted_datasets import brief, papers, payments

import seesaw
from seesaw.api.questions import asked
from seesaw.data.events import EventIndex
from seesaw.model.graph_stack import GraphStack
from seesaw.tasks.base import Question

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

LISTED = seesaw.methods()
OF_HISTORY = LISTED.filter("time", "for_edges")["method"].to_list()
ON_EDGES = LISTED.filter("for_edges")["method"].to_list()
ON_NODES = [*OF_HISTORY, "majority", "linear", "trees", "mlp", "graph-linear", "graph-trees"]
ON_NODES += ["structure-trees"]
RUN = {"seeds": 1, "threads": 1}


class Payments:
    """Edges are the cases. The accounts have an attribute, and some a time of their own."""

    def __init__(self, seed):
        self.cases, rng = payments(500, seed=seed), np.random.default_rng(seed)
        opened = pl.Series(rng.choice(self.cases["time"], 60)).set(
            pl.Series(rng.random(60) < 0.7), None
        )
        self.others = pl.DataFrame(
            {"id": [f"a{n}" for n in range(60)], "size": rng.random(60), "time": opened}
        )

    def read(self, cases, others):
        columns = {"edge_type": "channel", "edge_attributes": "amount", "node_time": "time"}
        return seesaw.read(cases, nodes=others, edge_time="time", **columns)

    def fit(self, method):
        graph = self.read(self.cases, self.others)
        return seesaw.compare(graph, edge_label="fraud", methods=brief(method), **RUN)

    label, scrambled = "fraud", ("source", "target", "amount", "channel", "size")
    soon = 20 * 3600


class Papers:
    """Nodes are the cases, and edges have times that may lie before or after their ends'."""

    def __init__(self, seed):
        edges, nodes = papers(240, seed)
        self.cases, rng = nodes.rename({"day": "time"}), np.random.default_rng(seed)
        self.others = edges.with_columns(
            time=pl.col("source") // 3 + rng.integers(-9, 4, len(edges))
        )

    def read(self, cases, others):
        return seesaw.read(others, nodes=cases, node_time="time", edge_time="time")

    def fit(self, method):
        return seesaw.compare(
            self.read(self.cases, self.others), "topic", methods=brief(method), **RUN
        )

    label, scrambled = "topic", ("source", "target", "hint")
    soon = 1


def changes(world, model, seed):
    """Return how far predictions move when all from their moment on is deleted or scrambled."""
    rng, cases, found = np.random.default_rng(seed), world.cases, []

    def predicted(cases, others, row):
        table = model.predict(world.read(cases, others), threads=1)
        return table.select(cs.float()).to_numpy()[row]

    def scrambled(frame, is_later, names):
        rows = np.arange(len(frame))
        columns = []
        for name in (name for name in names if name in frame.columns):
            order = rows.copy()
            order[is_later] = rng.choice(rows, is_later.sum())
            columns.append(frame[name].gather(order))
        return frame.with_columns(columns)

    whole = predicted(cases, world.others, slice(None))
    for row in (rng.integers(40, len(cases) // 2), *rng.integers(len(cases) * 0.7, len(cases), 2)):
        row = int(row)
        moment, is_own = cases["time"][row], np.arange(len(cases)) == row
        is_later = (cases["time"] >= moment).to_numpy()
        others_later = (world.others["time"] >= moment).fill_null(False).to_numpy()
        blank = cases.with_columns(cases[world.label].set(pl.Series(is_own), None))
        kept = ~is_later | is_own
        cut = predicted(blank.filter(kept), world.others.filter(~others_later), kept[:row].sum())
        mixed = scrambled(
            scrambled(cases, is_later & ~is_own, world.scrambled), is_later, [world.label]
        )
        mixed = predicted(mixed, scrambled(world.others, others_later, world.scrambled), row)
        found += [np.abs(whole[row] - each).max() for each in (cut, mixed)]
    return max(found)


@pytest.mark.parametrize(
    ("kind", "method"), [(Payments, m) for m in ON_EDGES] + [(Papers, m) for m in ON_NODES]
)
def test_a_saved_model_does_not_see_the_future(kind, method, tmp_path):
    seed = len(method)
    world = kind(seed)
    result = world.fit(method)
    result.model.save(tmp_path)
    model = seesaw.load(tmp_path)
    served = model.predict(world.read(world.cases, world.others), threads=1)
    delivered = result.predictions.select(cs.float())
    assert_as_delivered(served, result)
    assert method == "majority" or delivered.to_numpy()[:, 0].std() > 1e-4
    assert changes(world, model, seed) < 1e-5


@pytest.mark.parametrize("task", ["multiclass", "multilabel", "regression"])
def test_nor_does_that_of_any_other_task(task):
    world = Payments(0)
    turn = pl.int_range(pl.len()) % 2 + (pl.col("fraud") == "yes")
    label = pl.format("a{};b{}", turn, turn % 2) if task == "multilabel" else turn
    world.cases = world.cases.with_columns(fraud=label)
    graph = world.read(world.cases, world.others)
    options = {"edge_label": "fraud", "task": task, "label_delay": 0, **RUN}
    assert (
        changes(world, seesaw.compare(graph, methods="history-linear", **options).model, 0) < 1e-5
    )


@pytest.mark.parametrize(("kind", "terms"), [(Payments, 12), (Papers, 6)])
def test_a_second_level_does_not_see_the_future(kind, terms, tmp_path):
    world = kind(0)
    model, graph = world.fit("history-linear").model, world.read(world.cases, world.others)
    stack = GraphStack(np.full(2, 0.5), np.full(terms, 3.0), np.empty((0, 2)))
    replace(model._saved, blend=replace(model._saved.blend, stack=stack)).write(tmp_path)
    stacked = seesaw.load(tmp_path)
    first, second = (each.predict(graph).select(cs.float())[:, 0] for each in (model, stacked))
    assert (first - second).abs().mean() > 0.01
    assert changes(world, stacked, 0) < 1e-5


@pytest.mark.parametrize("kind", [Payments, Papers])
@pytest.mark.parametrize(
    ("reader", "method"),
    [("aggregate", "history-linear"), ("pooled", "history-linear"), ("last", "temporal-gnn")],
)
def test_a_planted_leak_is_caught(kind, reader, method, monkeypatch):
    """One reader lets in the events that come soon after a case."""
    world = kind(0)
    model, honest = world.fit(method).model, getattr(EventIndex, reader)

    def leaking(self, keys, cutoffs, *rest, **more):
        return honest(self, keys, cutoffs + world.soon, *rest, **more)

    monkeypatch.setattr(EventIndex, reader, leaking)
    assert changes(world, model, 0) > 1e-4


def test_an_edge_without_a_time_is_seen_only_from_its_later_end():
    edges, nodes = papers()

    def predicted(model, count):
        kept = edges.filter(pl.col("source") < count), nodes[:count]
        return model.predict(seesaw.read(kept[0], nodes=kept[1], node_time="day"))["p_a"][:400]

    graph = seesaw.read(edges, nodes=nodes, node_time="day")
    result = seesaw.compare(graph, "topic", methods="history-linear,linear,sage", **RUN)
    scores = dict(result.leaderboard["method", "test_mean"].rows())
    assert scores["history-linear"] > 0.95 > 0.75 > scores["linear"]
    assert result.summary["leaderboard"][-1]["notes"] == [
        "it would let later edges reach earlier examples"
    ]
    np.testing.assert_allclose(
        predicted(result.model, 400), predicted(result.model, 500), atol=1e-6
    )


@pytest.mark.parametrize("is_ordered", [True, False])
def test_no_weight_and_no_choice_rests_on_a_test_label(is_ordered):
    log, rng = payments(600), np.random.default_rng(0)
    parts = np.repeat(["train", "val", "test"], [400, 100, 100])
    log = log.with_columns(
        part=parts if is_ordered else rng.permutation(parts), time=pl.int_range(600)
    )
    is_test, methods = pl.col("part") == "test", brief("history-trees", "history-linear", "fastrp")
    flipped = log.with_columns(
        fraud=pl.when(is_test).then(pl.col("fraud").reverse()).otherwise("fraud")
    )
    graphs = [seesaw.read(each, edge_time="time", edge_split="part") for each in (log, flipped)]
    first, second = (seesaw.compare(g, edge_label="fraud", methods=methods, **RUN) for g in graphs)
    assert first.leaderboard["val_mean"].equals(second.leaderboard["val_mean"])
    assert not first.leaderboard["test_mean"].equals(second.leaderboard["test_mean"])
    for model in (first.model, second.model):
        np.testing.assert_allclose(
            model.predict(graphs[0])["p_yes"], first.model.predict(graphs[0])["p_yes"], atol=1e-5
        )
    assert not is_ordered or first.model.predict(graphs[0])["p_yes"].equals(
        first.predictions["p_yes"]
    )
    assert ("skipped" in first.leaderboard["status"]) != is_ordered


@pytest.mark.parametrize("method", ["history-trees", "history-linear", "temporal-gnn", "linear"])
def test_what_comes_after_validation_changes_no_weight(method):
    log = payments(600).with_columns(
        part=np.repeat(["train", "val", "test"], [400, 100, 100]), time=pl.int_range(600)
    )
    is_test = pl.col("part") == "test"
    other = log.with_columns(
        amount=pl.when(is_test).then(1e6).otherwise("amount"),
        channel=pl.when(is_test).then(pl.lit("cash")).otherwise("channel"),
        target=pl.when(is_test).then(pl.lit("new")).otherwise("target"),
    )
    options = {"edge_time": "time", "edge_split": "part", "edge_attributes": ["amount", "channel"]}
    first, second = (
        seesaw.compare(
            seesaw.read(each, **options),
            edge_label="fraud",
            methods=brief(method),
            **RUN,
        )
        for each in (log, other)
    )
    np.testing.assert_allclose(
        first.predictions["p_yes"][:500], second.predictions["p_yes"][:500], atol=1e-6
    )


def test_split_time_is_the_time_of_the_nodes(run, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for frame, name in zip(papers(), ("edges.csv", "nodes.csv"), strict=True):
        frame.write_csv(name)
    command = "compare edges.csv --nodes nodes.csv --label topic --methods linear --seeds 1 -o out"
    for flag, share in (("--split-time", 0.2), ("--node-time", 0.15)):
        assert "Warning" not in run(*command.split(), flag, "day")[2]
        parts = pl.read_csv("out/splits.csv").with_columns(pl.read_csv("nodes.csv")["day"])
        tested = parts.filter(split="test")["day"]
        assert len(tested) / len(parts) == pytest.approx(share, abs=0.02)
        assert tested.min() > parts.filter(split="val")["day"].max()
        assert seesaw.load("out")._saved.reading.node_time == "day"


def test_later_nodes_edges_do_not_choose_the_windows():
    edges, nodes = papers()
    nodes = nodes.with_columns(split=np.repeat(["train", "val", "test"], [350, 75, 75]))
    other = edges.with_columns(
        target=pl.when(pl.col("source") > 440).then(pl.col("source") % 7).otherwise("target")
    )
    first, second = (
        seesaw.compare(
            seesaw.read(each, nodes=nodes, node_time="day"),
            "topic",
            methods="history-linear",
            **RUN,
        )
        for each in (edges, other)
    )
    np.testing.assert_allclose(
        first.predictions["p_a"][:430], second.predictions["p_a"][:430], atol=1e-6
    )


@pytest.mark.parametrize(
    ("world", "label", "edge_label", "tested"),
    [(Payments(0), None, "fraud", ON_EDGES), (Papers(0), "topic", None, ON_NODES)],
)
def test_that_property_is_tried_on_every_method_that_may_run(world, label, edge_label, tested):
    graph = world.read(world.cases, world.others)
    assert runnable(*asked(graph, Question(label), False, edge_label)) == set(tested)


def test_a_chain_with_one_step_that_ignores_time_is_skipped():
    edges, nodes = papers()
    methods = "history-trees:smooth=true,temporal-gnn+deepwalk,linear"
    result = seesaw.compare(
        seesaw.read(edges, nodes=nodes, node_time="day"), "topic", methods=methods, **RUN
    )
    assert result.leaderboard["status"].to_list() == ["ok", "skipped", "skipped"]


def test_labelled_edges_without_times_take_those_of_their_later_ends():
    edges, nodes = papers()
    graph = seesaw.read(edges.with_columns(flag=pl.col("target") % 2), nodes=nodes, node_time="day")
    result = seesaw.compare(graph, edge_label="flag", methods="majority", **RUN)
    times, parts = graph.dataset.times, result.splits["split"]
    assert times[parts == "train"].max() < times[parts == "test"].min()


@pytest.mark.parametrize("method", ["sage", "fastrp"])
def test_no_step_reads_a_test_edge_when_the_validation_period_is_learned(method, monkeypatch):
    parts, row = np.repeat(["train", "val", "test"], [400, 100, 100]), pl.int_range(600)
    late = pl.when(row >= 500).then(pl.lit("late")).otherwise("target")
    log = payments(600).with_columns(part=parts, time=row, target=late)
    graph, steps = seesaw.read(log, edge_time="time", edge_split="part"), steps_run(monkeypatch)
    result = seesaw.compare(graph, edge_label="fraud", methods=brief(method), **RUN)
    assert result.summary["delivered"]["learned_validation"]
    assert not any(step.data.adjacency[[graph.ids.index("late")]].nnz for step in steps)
