"""`compare` on graphs whose truth is known, and the rules of evidence."""

import numpy as np
import polars as pl
import pytest
import torch
from conftest import planted_tables
from sklearn.metrics import roc_auc_score

import seesaw

QUICK = "mlp:dim=16,deepwalk:dim=16,walk-gcn:dim=16:epochs=5,gcn:dim=16"


def compare(graph, methods=QUICK, **options):
    return seesaw.compare(graph, "label", methods=methods, **{"seeds": 2, "threads": 1, **options})


def with_columns(**columns):
    edges, nodes, features = planted_tables()
    return seesaw.read(edges, nodes=nodes.with_columns(**columns), features=features)


def test_test_labels_reach_nothing_but_the_test_score(graph, cache, tmp_path, monkeypatch):
    honest = compare(graph)
    monkeypatch.setenv("SEESAW_CACHE", str(tmp_path / "other"))
    tested, label = pl.col("split") == "test", pl.col("label")
    shuffled = label.shuffle(seed=0).replace("ant", "aardvark")
    blind = compare(with_columns(label=pl.when(tested).then(shuffled).otherwise(label)))
    assert blind.predictions.equals(honest.predictions)
    assert blind.leaderboard["method", "val_mean"].equals(honest.leaderboard["method", "val_mean"])
    assert blind.summary["delivered"]["test"] < 0.5 < honest.summary["delivered"]["test"]


def test_only_the_named_methods_are_delivered_and_the_clock_decides_nothing(graph, monkeypatch):
    monkeypatch.setattr("seesaw.automl.search.time", None)
    assert set(compare(graph, "linear,label-propagation").model.methods) <= {
        "linear",
        "label-propagation",
    }


def test_two_classes_are_scored_by_roc_auc():
    graph = with_columns(label=pl.col("label") == "ant")
    result = compare(graph, "mlp:dim=4:epochs=4")
    tested = graph.nodes["split"] == "test"
    truth, scores = graph.nodes["label"].filter(tested), result.predictions["p_true"].filter(tested)
    assert (result.summary["task"], result.summary["metric"]) == ("binary", "roc_auc")
    assert result.summary["delivered"]["test"] == pytest.approx(roc_auc_score(truth, scores))


def test_without_test_nodes_test_scores_are_null():
    result = compare(with_columns(split=pl.col("split").replace("test", "")), "gcn:dim=8")
    assert result.summary["leaderboard"][0]["test"] == {"mean": None, "std": None}
    assert len(result.predictions) == 300


def test_a_graph_without_attributes():
    edges, nodes, _ = planted_tables()
    result = compare(seesaw.read(edges, nodes=nodes))
    rows = {row["method"].split(":")[0]: row for row in result.summary["leaderboard"]}
    assert (rows["mlp"]["status"], rows["gcn"]["status"]) == ("skipped", "ok")
    assert rows["gcn"]["notes"] == ["uses degrees for want of attributes"]
    assert result.summary["delivered"]["test"] > 0.9


def test_degrees_are_enough_to_tell_hubs_from_leaves():
    edges = pl.DataFrame({"source": np.arange(60, 420), "target": np.arange(360) % 60})
    nodes = pl.DataFrame({"id": np.arange(420), "label": np.arange(420) < 60})
    assert compare(seesaw.read(edges, nodes=nodes), "sage:dim=8").summary["delivered"]["test"] == 1


def test_a_failed_method_is_reported_and_the_run_goes_on(graph):
    result = compare(graph, "gcn:lr=1e30,mlp:dim=8")
    assert result.leaderboard["status"].to_list() == ["ok", "failed"]
    assert "not finite" in result.summary["leaderboard"][1]["notes"][0]


def test_scores_that_overflow_fail_that_method_alone():
    result = compare(with_columns(label=pl.col("label") == "ant"), "mlp:dim=8,gcn:lr=1e30:epochs=1")
    assert result.leaderboard["status"].to_list() == ["ok", "failed"]


def test_constant_attributes_are_reported_as_a_collapse():
    edges, nodes, _ = planted_tables()
    result = compare(
        seesaw.read(edges, nodes=nodes, features=np.ones((300, 5))), "walk-gcn:epochs=2"
    )
    assert any("Vectors collapsed" in sentence for sentence in result.verdict)


def test_gaps_and_isolated_nodes_give_finite_output():
    edges, nodes, features = planted_tables()
    features[0, 0] = np.nan
    nodes = pl.concat([nodes, pl.DataFrame([["alone", None, None]], nodes.schema, orient="row")])
    graph = seesaw.read(edges, nodes=nodes, features=np.vstack([features, np.zeros(24)]))
    result = compare(graph, "sage:dim=8")
    assert np.isfinite(result.embedding.vectors).all()
    assert result.summary["delivered"]["test"] > 0.9
    assert any("Filled 1 empty" in note for note in result.summary["notes"])


def test_a_column_that_copies_the_label_is_named():
    graph = with_columns(leak=pl.col("label").str.to_uppercase(), fair=pl.int_range(300) % 2)
    (warning,) = (n for n in compare(graph, "mlp:dim=4").summary["notes"] if "Warning" in n)
    assert "'leak'" in warning


def test_the_library_is_silent_and_leaves_global_state_alone(graph, cache, capfd):
    torch.manual_seed(5)
    before = torch.get_rng_state(), torch.get_num_threads()
    compare(graph, "gcn:dim=8,deepwalk:dim=8,graph-trees").model.predict(graph)
    assert torch.equal(torch.get_rng_state(), before[0])
    assert torch.get_num_threads() == before[1]
    assert tuple(capfd.readouterr()) == ("", "")


def test_cora(shared):
    folder = shared / "tasks" / "cora"
    graph = seesaw.read(
        folder / "edges.csv", nodes=folder / "nodes.csv", features=folder / "features.npz"
    )
    result = seesaw.compare(
        graph, "label", methods="mlp,deepwalk,walk-gcn,gcn,sage,concat", threads=1
    )
    right = result.predictions["prediction"] == graph.nodes["label"]
    assert right.filter(graph.nodes["split"] == "test").mean() >= 0.80


@pytest.mark.parametrize(
    ("task", "least"), [("amazon_photo", 0.85), ("tolokers", 0.7), ("airports_europe", 0.4)]
)
def test_other_real_tasks(shared, task, least):
    folder = shared / "tasks" / task
    features = next(folder.glob("features.npz"), None)
    graph = seesaw.read(folder / "edges.csv", nodes=folder / "nodes.csv", features=features)
    assert compare(graph, "sage:dim=32:epochs=40", seeds=1).summary["delivered"]["test"] > least
