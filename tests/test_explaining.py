"""Reasons and importance, against planted truths and against the model's own predictions."""

import json
import pickle
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import planted_datasets
import planted_links
import polars as pl
import pytest
from planted_datasets import brief
from test_own_method import Logistic

import seesaw
from seesaw.data.datasets.shop import QUESTION, shop_tables
from seesaw.explain import reasons

ONCE = {"seeds": 1, "threads": 1}
pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def tables(rule, count=400):
    """Nodes whose label follows from their own columns, or from their neighbours' `pull`."""
    rng = np.random.default_rng(0)
    ends = rng.integers(count, size=(3 * count, 2))
    ends = np.unique(np.sort(ends[ends[:, 0] != ends[:, 1]]), axis=0)
    nodes = pl.DataFrame(
        {name: rng.normal(size=count) for name in ("noise", "pull", "more noise")}
        | {"id": [f"n{k}" for k in range(count)], "town": rng.choice(["Oslo", "Rome"], count)}
    )
    pull, both = nodes["pull"].to_numpy(), np.vstack([ends, ends[:, ::-1]])
    around = np.bincount(both[:, 0], pull[both[:, 1]], count)
    sign = {"own": pull, "around": around, "town": (nodes["town"] == "Oslo").to_numpy() - 0.5}[rule]
    edges = pl.DataFrame({"source": nodes["id"][ends[:, 0]], "target": nodes["id"][ends[:, 1]]})
    return edges, nodes.with_columns(label=np.where(sign > 0, "up", "down"))


def trained(rule, methods, **more):
    edges, nodes = tables(rule)
    graph = seesaw.read(edges, nodes=nodes)
    asked = {"methods": methods, "keep": "town"}  # which may settle the label all by itself
    return edges, nodes, seesaw.compare(graph, "label", **asked | ONCE | more)


def chance(model, edges, nodes, node, name):
    return model.predict(seesaw.read(edges, nodes=nodes)).filter(id=node)[f"p_{name}"].item()


@pytest.fixture(scope="module")
def around():
    return trained("around", "sage:dim=32:layers=1:epochs=100,graph-linear:labels=false")


@pytest.mark.parametrize(("rule", "column"), [("own", "pull"), ("town", "town")])
@pytest.mark.parametrize("method", ["trees:rounds=30", "graph-linear"])
def test_the_planted_column_comes_first(rule, column, method):
    _, nodes, result = trained(rule, method)
    first, second = result.summary["importance"][:2]
    assert (first["name"], first["kind"]) == (column, "column")
    assert first["value"] > 5 * second["value"]
    for node, cell in nodes.filter(pl.col("pull").abs() > 0.5).select("id", column)[:3].rows():
        found = result.model.explain(node)
        assert found.prediction == result.predictions.filter(id=node)["prediction"].item()
        kind, name, effect, detail = found.reasons.row(0)
        assert (kind, name, detail[:4]) == ("attribute", column, str(cell)[:4])
        assert effect > 0.1


def test_an_effect_is_what_deleting_that_edge_from_the_file_does(around):
    edges, nodes, result = around
    result = seesaw.compare(seesaw.read(edges, nodes=nodes), "label", methods="gcn:dim=16", **ONCE)
    found = result.model.explain("n5", top=30)
    neighbours = found.reasons.filter(kind="neighbour")
    assert len(neighbours) > 3
    for other, effect in neighbours.select("name", "effect").rows():
        fewer = edges.filter(~pl.all_horizontal(pl.all().is_in(["n5", other])))
        without = chance(result.model, fewer, nodes, "n5", found.prediction)
        assert effect == pytest.approx(found.summary["score"] - without, abs=2e-4)


@pytest.mark.parametrize("work", [10**6, 60], ids=["whole", "in pieces"])
def test_removing_the_named_neighbours_moves_a_prediction_most(around, work, monkeypatch):
    edges, nodes, result = around
    for name in ("_SMALL", "_LARGE", "_ROUND"):
        monkeypatch.setattr(reasons, name, work)
    pulls, moves, agreed = dict(nodes.select("id", "pull").rows()), [], []
    for node in nodes["id"][:8]:
        found = result.model.explain(node, top=4)
        named = found.reasons.filter(pl.col("effect") > 0, kind="neighbour")["name"][:2].to_list()
        agreed += [(pulls[other] > 0) == (found.prediction == "up") for other in named]
        own = edges.filter(pl.any_horizontal(pl.all() == node))
        others = sorted({*own["source"], *own["target"]} - {node, *named})[: len(named)]
        left = (
            edges.filter(~pl.all_horizontal(pl.all().is_in([node, *gone])))
            for gone in (named, others)
        )
        after = [chance(result.model, each, nodes, node, found.prediction) for each in left]
        moves.append(found.summary["score"] - np.array(after))
    assert np.mean(agreed) > 0.85
    assert np.mean(moves, axis=0)[0] > 0.2 + np.mean(moves, axis=0)[1]


@pytest.mark.parametrize(
    "method",
    [*brief("deepwalk", "fastrp"), "label-propagation", "sign-linear", "masked-gnn:epochs=30"],
)
def test_on_a_homophilous_graph_the_best_neighbour_shares_the_class(graph, method):
    model = seesaw.compare(graph, "label", methods=method, **ONCE).model
    for node in range(3):
        best = model.explain(f"n{node}").reasons.filter(pl.col("effect") > 0, kind="neighbour")
        assert int(best["name"][0][1:]) % 3 == node


def test_a_word_is_named(text_graph):
    found = seesaw.compare(text_graph, "label", methods="linear", **ONCE).model.explain("n0")
    _, name, effect, detail = found.reasons.row(0)
    assert name == "text" and effect > 0
    assert detail.split('"')[1] in text_graph.nodes["text"][0]


def test_a_fine_tuned_model_rests_on_its_text(text_graph, text_model):
    method = f"finetune:backbone={text_model}:epochs=2"
    result = seesaw.compare(text_graph, "label", methods=method, **ONCE)
    assert result.importance.row(0)[0] == "text" and result.importance["value"][0] > 0.05
    assert result.model.explain("n0").reasons["name"][0] == "text"


def test_a_users_own_method_is_explained():
    edges, nodes = tables("own")
    graph = seesaw.read(edges, nodes=nodes.with_columns(label=pl.col("pull").round().clip(-1, 1)))
    result = seesaw.compare(graph, "label", methods=[], own={"mine": Logistic()}, **ONCE)
    assert result.importance["name"][0] == result.model.explain("n1").reasons["name"][0] == "pull"


def test_a_number_is_explained_in_its_own_unit():
    edges, nodes = tables("own")
    nodes = nodes.with_columns(label=100 * pl.col("pull"))
    result = seesaw.compare(
        seesaw.read(edges, nodes=nodes), "label", methods="linear", keep="pull", **ONCE
    )
    node, label = nodes.sort("pull").select("id", "label").row(-1)
    assert result.model.explain(node).reasons["effect"][0] == pytest.approx(label, rel=0.1)
    # The mean distance between two draws of a normal is 2 / sqrt(pi) deviations.
    assert result.importance["value"][0] == pytest.approx(200 / np.pi**0.5, rel=0.2)


def test_the_planted_columns_are_found_among_hundreds():
    edges, nodes = tables("own")
    noise = np.random.default_rng(1).normal(size=(len(nodes), 600))
    pull = nodes["pull"].to_numpy() + noise[:, 250] + noise[:, 500]
    nodes = nodes.with_columns(label=pull > 0)
    graph = seesaw.read(edges, nodes=nodes.hstack(pl.DataFrame(noise)))
    result = seesaw.compare(graph, "label", methods="linear", **ONCE)
    assert set(result.importance["name"][:3]) == {"pull", "column_250", "column_500"}


@pytest.mark.parametrize("method", ["path-linear", "sage:dim=32:epochs=60"])
def test_the_type_of_edge_that_tells_is_the_most_important(method):
    edges, nodes = planted_datasets.shop()
    shuffled = pl.col("item").shuffle(0)
    edges["user", "returns", "item"] = edges["user", "returns", "item"].with_columns(shuffled)
    result = seesaw.compare(seesaw.read(edges, nodes=nodes), "taste", methods=method, **ONCE)
    assert result.importance.filter(kind="edge type")["name"].to_list() == ["likes", "returns"]
    assert result.model.explain("60").reasons["name"][0].startswith("item:")
    with pytest.raises(seesaw.SeesawError, match="predicts only for 'user'"):
        result.model.explain("item:3")


@pytest.mark.parametrize("method", brief("history-linear", "temporal-gnn"))
def test_an_event_is_explained_by_earlier_events_alone(method):
    log = planted_datasets.payments()
    options = {"edge_time": "time", "edge_attributes": ["amount", "channel"]}
    result = seesaw.compare(seesaw.read(log, **options), edge_label="fraud", methods=method, **ONCE)
    assert {"amount", "channel"} == set(result.importance["name"])
    found = result.model.explain(row=900, top=40)
    column = f"p_{found.prediction}"
    assert found.summary["score"] == pytest.approx(result.predictions[column][899], abs=1e-5)
    events = found.reasons.filter(kind="neighbour")
    rows = events["detail"].str.extract(r"\(row (\d+)\)").cast(int) - 1
    assert log["time"][rows].max() < log["time"][899]
    served = result.model.predict(
        seesaw.read(
            log.with_row_index().filter(pl.col("index") != rows[0]).drop("index"), **options
        )
    )
    assert events["effect"][0] == pytest.approx(
        found.summary["score"] - served[column][898], rel=0.02, abs=1e-4
    )
    latest = result.model.explain(log["source"][-1], to=log["target"][-1]).summary["row"]
    assert log["time"][latest - 1] == log["time"][-1]


def test_a_timed_node_is_explained_by_earlier_neighbours():
    edges, nodes = planted_datasets.papers()
    graph = seesaw.read(edges, nodes=nodes, node_time="day")
    result = seesaw.compare(graph, "topic", methods="history-linear", **ONCE)
    neighbours = result.model.explain(300).reasons.filter(kind="neighbour")["name"].cast(int)
    assert len(neighbours) and neighbours.max() < 300


def test_a_fact_is_explained_by_other_facts():
    facts = planted_links.workplaces()
    graph = seesaw.read(facts, edge_type="type")
    model = seesaw.compare(graph, links=True, methods="path-trees", **ONCE).model
    source, relation = facts.row(-1)[:2]
    details = model.explain(source, relation=relation).reasons["detail"].to_list()
    written = {" ".join(row) for row in facts.rows()}
    assert details and {*", ".join(details).split(", ")} <= written


@pytest.mark.parametrize("method", ["ease", "als"])
def test_a_suggestion_is_explained_by_what_the_user_picked(method):
    picks = planted_links.tastes()
    graph = seesaw.read(picks, bipartite=True)
    model = seesaw.compare(graph, links=True, metric="ndcg@10", methods=method, **ONCE).model
    user, item, score = model.predict(top=1, side="source").row(0)
    found = model.explain(user)
    assert found.summary["to"].endswith(f":{item}")
    assert found.prediction == pytest.approx(score, abs=1e-3)
    name, effect = (
        found.reasons.filter(pl.col("name").str.starts_with("item")).select("name", "effect").row(0)
    )
    assert effect > 0 and (int(user), int(name.split(":")[1])) in picks.cast(int).rows()


@pytest.mark.parametrize("method", ["table-linear", "temporal-gnn:dim=8:max_updates=60"])
def test_a_row_of_a_database_has_the_effect_of_deleting_it(method):
    shop = shop_tables(150)
    result = seesaw.compare(seesaw.read_database(shop), **QUESTION, methods=method, **ONCE)
    assert result.importance.filter(kind="table")["name"][0] in ("orders", "order_items")
    key = shop["orders"].sort("ordered_at")["customer_id"][-20]
    found = result.model.explain(key, top=60)
    assert found.reasons.filter(kind="attribute")["name"].str.contains("order").any()
    name, effect = (
        found.reasons.filter(pl.col("name").str.starts_with("orders "))
        .select("name", "effect")
        .row(0)
    )
    is_kept = pl.col("order_id") != int(name.split()[1])
    fewer = shop | {table: shop[table].filter(is_kept) for table in ("orders", "order_items")}
    asked = result.forecast.filter(customer_id=int(key))[:, :2]
    without = result.model.predict(fewer, examples=asked)[f"p_{found.prediction}"].item()
    assert effect == pytest.approx(found.summary["score"] - without, rel=0.02, abs=1e-4)


def test_the_command_reads_the_graph_again_and_keeps_text_as_text(run, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    edges, nodes = tables("own")
    edges.write_csv("e.csv")
    nodes.rename({"pull": "<b>&pull"}).write_csv("n.csv")
    graph = ["e.csv", "--nodes", "n.csv"]
    assert (
        run("compare", *graph, "--label", "label", "--methods", "graph-linear", "-o", "out")[0] == 0
    )
    given = json.loads(run("explain", "out", *graph, "--node", "n3", "--json")[1])
    assert given["reasons"][0]["name"] == "<b>&pull"
    effects = [abs(reason["effect"]) for reason in given["reasons"]]
    assert effects == sorted(effects, reverse=True)
    monkeypatch.chdir("out")
    assert json.loads(run("explain", "model", "--node", "n3", "--json")[1]) == given
    status, out, _ = run("explain", ".", "--node", "n3", "-o", "why.svg")
    assert status == 0 and f"predicts {given['prediction']}" in out
    assert "<b>&pull" in "".join(ElementTree.fromstring(Path("why.svg").read_text()).itertext())
    for arguments, words in [
        (["--node", "nobody"], "no node 'nobody'"),
        ([], "either --node or --row"),
        (["--node", "n3", "--to", "n4"], "no use for --to"),
        (["--node", "n3", "-o", "results.json"], "Cannot write"),
    ]:
        status, _, err = run("explain", ".", *arguments)
        assert status == 2 and words in err
    (tmp_path / "e.csv").unlink()
    assert "cannot be read again" in run("explain", ".", "--node", "n3")[2]


def test_a_model_of_data_in_memory_asks_for_it(around, tmp_path):
    around[2].save(tmp_path)
    with pytest.raises(seesaw.SeesawError, match="Give the graph"):
        seesaw.load(tmp_path).explain("n1")


def test_a_pickled_model_holds_no_data(around):
    assert "n1" in around[2].model.explain("n1").summary["case"]
    with pytest.raises(seesaw.SeesawError, match="Give the graph"):
        pickle.loads(pickle.dumps(around[2].model)).explain("n1")


@pytest.mark.parametrize("error", [KeyError, KeyboardInterrupt])
def test_a_failure_to_measure_importance_costs_only_that(error, monkeypatch):
    def fail(*arguments):
        raise error

    monkeypatch.setattr("seesaw.automl.importance.importance", fail)
    result = trained("own", "linear")[2]
    assert result.importance.is_empty() and len(result.predictions) == 400
    assert "no-importance" in [note.code for note in result.summary["notes"]]


def test_a_fitted_nodes_own_label_is_named(graph):
    result = seesaw.compare(graph, "label", methods="label-propagation", **ONCE)
    for part in ("train", "test"):
        notes = result.model.explain(result.splits.filter(split=part)["id"][0]).summary["notes"]
        assert ("own-label" in [note.code for note in notes]) == (part == "train")
