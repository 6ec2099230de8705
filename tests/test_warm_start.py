"""Next week's data: vectors that stay in their space, from less training."""

import numpy as np
import planted_datasets
import planted_links
import polars as pl
import pytest
from conftest import planted_tables, steps_run
from sklearn.linear_model import LogisticRegression

import seesaw

ONCE = {"seeds": 1, "threads": 1}
WALKS = "deepwalk:dim=32:length=30"


def week(nodes, moved=()):
    """The planted graph up to this many nodes. Those `moved` link to the next class instead."""
    edges, table, features = planted_tables(nodes=450)
    edges = edges.filter(~pl.any_horizontal(pl.all().is_in([f"n{k}" for k in moved])))
    more = [(f"n{k}", f"n{k + 1 + 3 * j}") for k in moved for j in range(12)]
    edges = edges.vstack(pl.DataFrame(more, edges.schema, orient="row"))
    return seesaw.read(edges, nodes=table[:nodes], features=features[:nodes], drop_unlisted=True)


def cosines(old, new):
    rows = [new.ids.index(id) for id in old.ids]
    a, b = (v / np.linalg.norm(v, axis=1, keepdims=True) for v in (old.vectors, new.vectors[rows]))
    return (a * b).sum(axis=1)


@pytest.mark.parametrize("method", [WALKS, "fastrp:dim=32", "spectral:dim=8", "walk-gcn:dim=16"])
def test_a_classifier_of_the_old_vectors_works_on_the_new_nodes(method):
    old = seesaw.embed(week(420), method, threads=1)
    new = seesaw.embed(week(450), method, threads=1, seed=1, warm_start=old)
    cold = seesaw.embed(week(450), method, threads=1, seed=1)
    assert cosines(old, new).mean() >= 0.95 > cosines(old, cold).mean()
    classes = np.array([int(id[1:]) % 3 for id in new.ids])
    classifier = LogisticRegression(C=100, max_iter=500).fit(old.vectors, classes[:420])
    assert classifier.score(new.vectors[420:], classes[420:]) >= 0.85


def test_a_node_that_changed_moves_and_the_walks_are_fewer(monkeypatch):
    old = seesaw.embed(week(450), WALKS, threads=1)
    steps = steps_run(monkeypatch)
    found = cosines(old, seesaw.embed(week(450, moved=[0, 30]), WALKS, threads=1, warm_start=old))
    assert set(np.argsort(found)[:2]) == {0, 30}
    assert [step.method.walks for step in steps] == [2]


@pytest.mark.parametrize("ending", ["npz", "csv", "parquet", "txt"])
def test_every_file_of_vectors_is_a_start(files, run, ending):
    embed = "embed", "edges.csv", "--method", "fastrp", "--dim", "16", "-o"
    run(*embed, "old.npz")
    run(*embed, f"v.{ending}")
    assert run(*embed, "new.npz", "--seed", "1", "--warm-start", f"v.{ending}")[0] == 0
    old, new = (
        seesaw.Embedding(list(f["ids"]), f["vectors"]) for f in map(np.load, ("old.npz", "new.npz"))
    )
    assert cosines(old, new).mean() >= 0.95


def test_a_start_that_is_none_or_of_other_nodes_is_refused(files, run):
    status, _, err = run("embed", "edges.csv", "--warm-start", "nodes.csv", "-o", "v.npz")
    assert status == 2 and "no vectors with ids in nodes.csv" in err
    with pytest.raises(seesaw.SeesawError, match="Only 0 of these nodes"):
        seesaw.embed(week(450), warm_start=seesaw.Embedding(["a"], np.ones((1, 4))))


@pytest.mark.parametrize("method", [WALKS, "gcn:dim=16:epochs=40"])
def test_a_comparison_keeps_the_methods_and_the_space(method, tmp_path):
    old = seesaw.compare(week(420), "label", methods=method, **ONCE)
    old.save(tmp_path)
    new = seesaw.compare(week(450), "label", warm_start=tmp_path, seed=1, threads=1)
    assert set(new.leaderboard["method"]) == {method, "majority"}
    assert new.summary["delivered"]["test"] > 0.9
    assert cosines(old.embedding, new.embedding).mean() >= 0.95
    new.save(tmp_path)
    served = seesaw.load(tmp_path).embed(week(450))
    np.testing.assert_allclose(served.vectors, new.embedding.vectors, atol=1e-4)
    with pytest.raises(seesaw.SeesawError, match="earlier model predicts a label of nodes"):
        seesaw.compare(week(450), links=True, warm_start=new)


def test_walks_that_saw_the_held_out_links_are_not_a_start(monkeypatch):
    graph = seesaw.read(planted_links.tastes(), bipartite=True)
    old = seesaw.compare(graph, links=True, methods=WALKS, **ONCE)
    steps = steps_run(monkeypatch)
    new = seesaw.compare(graph, links=True, warm_start=old, seed=1, threads=1)
    assert steps and not any(step.more for step in steps)
    assert cosines(old.embedding, new.embedding).mean() >= 0.95


def test_a_log_is_trained_again_with_its_methods():
    log, methods = planted_datasets.payments(), planted_datasets.brief("history-trees", "sage")
    graphs = [seesaw.read(rows, edge_time="time") for rows in (log[:1100], log)]
    old = seesaw.compare(graphs[0], edge_label="fraud", methods=methods, **ONCE)
    new = seesaw.compare(graphs[1], edge_label="fraud", warm_start=old.model, threads=1)
    assert set(old.model.methods) <= set(new.leaderboard.filter(status="ok")["method"])


def test_what_a_warm_start_cannot_keep_is_said():
    graph = week(450)
    old = seesaw.compare(graph, "label", methods="linear", coverage=0.9, **ONCE)
    new = seesaw.compare(graph, "label", warm_start=old, methods="gcn:epochs=5", **ONCE)
    assert {"wish-dropped", "narrowed"} <= {note.code for note in new.summary["notes"]}
    old = seesaw.compare(graph, "label", methods=[], own={"mine": graph.features}, **ONCE)
    with pytest.raises(seesaw.SeesawError, match="None of the earlier model's methods"):
        seesaw.compare(graph, "label", warm_start=old)
