"""Methods that read the kinds of nodes and edges, and the columns on edges."""

import numpy as np
import polars as pl
import pytest
import torch
from conftest import assert_as_delivered
from planted_datasets import brief, shop
from torch_geometric.nn import RGCNConv

import seesaw
from seesaw.automl.portfolio import to_try
from seesaw.engine.setup import Needs, Setup
from seesaw.features.content import Encoders
from seesaw.features.paths import ATTRIBUTES, LABELS, Walker, fit_sources
from seesaw.kernels.walks import draw_walks, make_walker
from seesaw.method.catalogue import resolve
from seesaw.runtime import Runtime
from seesaw.store.bundles import Bundle
from seesaw.tasks.base import Question
from seesaw.tasks.catalogue import make_task

RUN = {"seeds": 1, "threads": 1}
TYPED = ["path-linear", "path-trees", "path-mlp", "rgcn:epochs=60"]


def read_shop(**settings):
    edges, nodes = shop(**settings)
    return seesaw.read(edges, nodes=nodes)


def data_of(graph):
    return Setup.without_task(graph, Needs([resolve("rgcn")], Encoders(), Runtime(1))).data


@pytest.fixture(scope="module")
def result():
    methods = [*TYPED, "sage:epochs=60", "graph-trees", "linear"]
    return seesaw.compare(read_shop(), "taste", methods=methods, **RUN)


def test_typed_methods_learn_what_the_flattened_graph_hides(result):
    scores = dict(result.leaderboard["method", "test_mean"].rows())
    assert min(scores.pop(name) for name in TYPED) > 0.97
    assert max(scores.values()) < 0.75
    assert any(line.startswith("The types help") for line in result.verdict)
    notes = {row["method"]: row["notes"] for row in result.summary["leaderboard"]}
    assert "ignores the types of edges" in notes["graph-trees"]


def test_only_the_labelled_kind_is_predicted_and_new_nodes_are_served(result, tmp_path):
    assert result.predictions["id"].to_list() == [f"user:{n}" for n in range(240)]
    result.save(tmp_path)
    model, (edges, nodes) = seesaw.load(tmp_path), shop()
    assert_as_delivered(model.predict(read_shop()), result)
    more, users = shop(seed=1)
    edges = {
        key: pl.concat([own, more[key].with_columns(pl.col("user") + 240)])
        for key, own in edges.items()
    }
    nodes["user"] = pl.concat([nodes["user"], users["user"].with_columns(pl.col("id") + 240)]).drop(
        "taste"
    )
    new = model.predict(seesaw.read(edges, nodes=nodes)).filter("new")
    assert (new["prediction"] == users["user"]["taste"]).mean() > 0.97
    assert len(model.embed(seesaw.read(edges, nodes=nodes)).ids) == 520
    assert "The schema" in (tmp_path / "report.html").read_text(encoding="utf-8")


@pytest.mark.parametrize("aggregation", ["gcn", "gat", "gatv2", "granet"])
def test_relations_compose_with_each_aggregation(aggregation):
    method = f"rgcn:aggregation={aggregation}:layers=1:dim=16:epochs=60"
    found = seesaw.compare(read_shop(), "taste", methods=method, **RUN)
    assert found.summary["delivered"]["test"] > 0.95


def test_relations_compose_with_other_objectives_and_options():
    methods = ["gbt:aggregation=rgcn:dim=8:max_updates=3", *brief("rgcn", "path-linear")]
    found = seesaw.compare(read_shop(), "taste", methods=methods, inductive=True, refit=True, **RUN)
    assert set(found.leaderboard["status"]) == {"ok"}
    assert found.summary["delivered"]["test"] > 0.95


def test_the_relational_layer_equals_pygs():
    data, method = data_of(read_shop(users=30, items=10)), resolve("rgcn:dim=5:layers=1")
    (layer,), arcs = method.module(data, "cpu").layers, data.view.arcs()
    theirs, x = RGCNConv(5, 5, len(arcs)), torch.randn(data.nodes, 5)
    with torch.no_grad():
        for relation, own in enumerate(layer.layers):
            theirs.weight[relation] = own.weight
            own.own_weight.zero_()
        theirs.root[:], theirs.bias[:] = layer.own.weight.T, layer.own.bias
    index = torch.as_tensor(np.hstack([[each.sources, each.destinations] for each in arcs])).long()
    types = torch.cat([torch.full((len(each.edges),), r) for r, each in enumerate(arcs)])
    ours = layer(x, method.batching(data, "cpu").batch().edges)
    torch.testing.assert_close(ours, theirs(x, index, types))


def test_means_along_a_path_are_those_of_plain_loops_and_hide_a_nodes_own_label():
    data = data_of(read_shop(users=30, items=10))
    view, users = data.view, np.arange(30)
    out, back = view.arcs()[:2]
    sources, kind = Bundle(fit_sources(view, data.attributes, 8)), view.kinds.index("user")

    def block(path, source, targets=None):
        walker = Walker(view, data.attributes, sources, None, users, targets, np.zeros(1))
        return walker.block(path, source, kind, users)

    own = block((), ATTRIBUTES)
    expected = [
        np.mean(
            [
                own[back.sources[back.destinations == item]].mean(axis=0)
                for item in out.sources[out.destinations == user]
            ],
            axis=0,
        )
        for user in users
    ]
    np.testing.assert_allclose(block((0, 1), ATTRIBUTES), expected, atol=1e-5)
    first, second = (
        block((0, 1), LABELS, np.float32(users[:, None] == 0) * size) for size in (1, 5)
    )
    assert first[0, 0] == second[0, 0] == 0
    assert (first != second).any()


def test_walks_follow_a_path_of_kinds():
    data = data_of(read_shop())
    walked, origins = resolve("metapath2vec:path=user/item/user").walked(data)
    kinds = data.view.node_kinds[draw_walks(make_walker(walked), origins, 6, 0) % data.nodes]
    assert (kinds[:, 1:] != kinds[:, :-1]).all()
    with pytest.raises(seesaw.SeesawError, match="No edge links 'user' to 'user'"):
        seesaw.embed(read_shop(), "metapath2vec", path="user")
    with pytest.raises(seesaw.SeesawError, match="Did you mean 'item'"):
        seesaw.embed(read_shop(), "metapath2vec", path="user/items")


@pytest.mark.parametrize("settings", ["", ":path=user/club"])
def test_a_rare_relation_gets_its_turn_in_the_walks(settings):
    rng, users = np.random.default_rng(0), np.arange(150)
    edges = {
        ("user", "joins", "club"): pl.DataFrame({"a": users, "b": users % 6}),
        ("user", "reads", "page"): pl.DataFrame(
            {"a": users.repeat(60), "b": rng.integers(150, size=9000)}
        ),
    }
    nodes = {"user": pl.DataFrame({"id": users, "group": (users % 6).astype(str)})}
    methods = [f"metapath2vec:dim=16{settings}", "deepwalk:dim=16:length=40:window=5"]
    found = seesaw.compare(seesaw.read(edges, nodes=nodes), "group", methods=methods, **RUN)
    scores = dict(found.leaderboard["method", "test_mean"].rows())
    assert scores[methods[0]] > 0.9 > 0.7 > scores[methods[1]]


@pytest.mark.parametrize("column", ["amount", "mood", "remark"])
def test_edge_columns_feed_aggregates_and_messages_in_and_out_apart(column):
    """What comes in tells a node's class. What goes out is noise, and parallel edges count."""
    rng, classes = np.random.default_rng(0), np.arange(200) % 2
    ends = rng.integers(200, size=(2, 700)).repeat(2, axis=1)
    is_high = (classes[ends[1]] == 1) ^ (rng.random(1400) < 0.05)
    words = np.where(is_high, "very good work", "rather poor stuff")
    edges = pl.DataFrame(
        {
            "source": ends[0],
            "target": ends[1],
            "amount": np.where(is_high, 1, -1) + rng.normal(0, 0.5, 1400),
            "mood": np.where(is_high, "glad", "sad"),
            "remark": [f"{text} number {row}" for row, text in enumerate(words)],
        }
    )
    nodes = pl.DataFrame({"id": range(200), "class": classes})
    graph = seesaw.read(edges, nodes=nodes, edge_attributes=column)
    methods = ["path-linear", "rgcn:layers=1:epochs=60", "graph-linear"]
    found = seesaw.compare(graph, "class", methods=methods, **RUN)
    scores = dict(found.leaderboard["method", "test_mean"].rows())
    assert min(scores[methods[0]], scores[methods[1]]) > 0.93 > 0.75 > scores["graph-linear"]
    assert any(line.startswith("The edge columns help") for line in found.verdict)
    served = found.model.predict(seesaw.read(edges, nodes=nodes))
    assert_as_delivered(served, found)


def test_many_relations_are_pooled():
    edges, nodes = shop()
    noise = edges["user", "likes", "item"].with_columns(pl.col("item").shuffle(0))
    edges |= {("user", f"r{n}", "item"): noise[n::20] for n in range(20)}
    found = seesaw.compare(
        seesaw.read(edges, nodes=nodes), "taste", methods=["path-linear", *brief("rgcn")], **RUN
    )
    assert "relations-pooled" in [note.code for note in found.summary["notes"]]
    assert found.summary["delivered"]["test"] > 0.95


def test_a_method_for_links_says_what_it_ignores_of_the_types():
    found = seesaw.compare(read_shop(), links=True, methods="adamic-adar,rgcn", **RUN)
    assert found.leaderboard["status"].to_list() == ["ok", "skipped"]
    assert "ignores the types of edges" in found.summary["leaderboard"][0]["notes"]


def test_unasked_a_graph_with_kinds_gets_the_typed_methods_and_their_rivals():
    graph = read_shop()
    core, further = to_try(make_task(graph, Question("taste"), 0))
    assert {"path-mlp", "rgcn", "metapath2vec", "graph-trees", "mlp"} <= {*core, *further}
    assert not {"deepwalk-sage", "history-trees"} & {*core, *further}


def test_a_column_of_another_kind_is_no_gap():
    edges = {("user", "likes", "item"): pl.DataFrame({"user": range(60), "item": [0, 1, 2] * 20})}
    users = {"id": range(60), "age": [None, *range(59)], "label": ["a", "b"] * 30}
    items = {"id": range(3), "price": [1.5, 2.5, 4.0]}
    graph = seesaw.read(edges, nodes={"user": pl.DataFrame(users), "item": pl.DataFrame(items)})
    notes = seesaw.compare(graph, "label", methods="linear", seeds=1).summary["notes"]
    assert [n.facts["count"] for n in notes if n.code == "gaps-filled"] == [
        "1 empty or infinite value"
    ]
