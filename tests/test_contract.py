"""The serving contract: new data is read as the old was, or a warning names what differs."""

import warnings
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from conftest import nearby_points

import seesaw

INPUTS = Path(__file__).parent / "inputs" / "serving"
EDGES, NODES = INPUTS / "edges.csv", INPUTS / "nodes.csv"


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    graph = seesaw.read(EDGES, nodes=NODES, weight="amount")
    result = seesaw.compare(graph, "label", methods="sage:dim=8:layers=1", seeds=1, threads=1)
    result.model.save(folder := tmp_path_factory.mktemp("model"))
    return folder


@pytest.fixture(params=["library", "command line"])
def predict(request, folder, run, tmp_path):
    """Return the ids whose probabilities changed and the warnings, without naming the weight."""

    def served(nodes, edges=EDGES):
        if request.param == "library":
            with warnings.catch_warnings(record=True, action="always") as caught:
                found = seesaw.load(folder).predict(seesaw.read(edges, nodes=nodes), force=True)
            said = [str(warning.message) for warning in caught]
        else:
            status, _, err = run(
                "predict", folder, edges, "--nodes", nodes, "--force", "-o", tmp_path / "p.csv"
            )
            assert status == 0, err
            found = pl.read_csv(tmp_path / "p.csv")
            said = [line for line in err.splitlines() if line.startswith("Warning")]
        delivered = seesaw.load(folder).predict(seesaw.read(EDGES, nodes=NODES))
        moved = np.abs(found[:, 2:-1].to_numpy() - delivered[:, 2:-1].to_numpy()).max(axis=1)
        return set(delivered["id"].filter(moved > 1e-5)), said

    return served


@pytest.mark.parametrize(
    "name", ["nodes", "capital-booleans", "zeros-dropped", "lower-case", "dollars"]
)
def test_another_spelling_changes_nothing(predict, name):
    assert predict(INPUTS / f"{name}.csv") == (set(), [])


def test_one_missing_date_moves_only_its_node_and_their_neighbours(predict):
    old, new = pl.read_csv(NODES), pl.read_csv(INPUTS / "one-date-missing.csv")
    (node,) = old["id"].filter(old["joined"].ne_missing(new["joined"]))
    near = set(seesaw.read(EDGES).to_networkx()[node])
    changed, _ = predict(INPUTS / "one-date-missing.csv")
    assert node in changed
    assert changed <= near | {node}


@pytest.mark.parametrize(("name", "how"), [("blank-column", "blank for 100%"), ("cents", "unit")])
def test_a_column_that_changed_is_named(predict, name, how):
    (warning,) = predict(INPUTS / f"{name}.csv")[1]
    assert "'spend'" in warning
    assert how in warning


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"plan": pl.col("plan") + " 2025"}, ["'plan'", "does not know", "2025"]),
        ({"plan": None}, ["'plan'", "blank"]),
        ({"joined": None}, ["'joined'", "blank"]),
        ({"spend": pl.col("spend").cast(float) / 1000}, ["'spend'", "unit"]),
        ({"spend": 0}, ["'spend'", "zeros"]),
    ],
)
def test_each_kind_of_drift_is_named(predict, change, words, tmp_path):
    pl.read_csv(NODES, infer_schema=False).with_columns(**change).write_csv(tmp_path / "new.csv")
    (warning,) = predict(tmp_path / "new.csv")[1]
    assert all(word in warning for word in words)


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (lambda edges: edges.head(40), "mean degree"),
        (lambda edges: edges.with_columns(pl.col("amount") * 100), "edge weights"),
        (lambda edges: edges.drop("amount"), "'amount'"),
    ],
)
def test_other_edges_are_named(predict, change, words, tmp_path):
    change(pl.read_csv(EDGES)).write_csv(tmp_path / "edges.csv")
    assert words in predict(NODES, tmp_path / "edges.csv")[1][0]


@pytest.mark.parametrize("seed", range(5))
def test_a_sample_of_the_same_nodes_raises_no_alarm(folder, seed):
    graph = seesaw.read(EDGES, nodes=NODES, weight="amount")
    some = graph.subgraph(np.random.default_rng(seed).permutation(150)[:110])
    assert seesaw.load(folder).predict(some, strict=True)["id"].to_list() == some.ids


def test_a_fault_is_refused_and_strict_refuses_a_warning_too(folder, run, tmp_path):
    cents, once = INPUTS / "cents.csv", INPUTS / "one-date-missing.csv"
    with pytest.raises(seesaw.SeesawError, match=r"'spend'.*`force=True`"):
        seesaw.load(folder).predict(seesaw.read(EDGES, nodes=cents))
    command = "predict", folder, EDGES, "--strict", "-o", tmp_path / "p.csv", "--nodes"
    for nodes, cure in ((cents, "add --force"), (once, "leave out --strict")):
        status, _, err = run(*command, nodes)
        assert (status, list(tmp_path.iterdir())) == (2, [])
        assert cure in err
    assert run(*command, INPUTS / "dollars.csv")[0] == 0


def test_the_direction_is_remembered(run, files):
    command = "--label", "label", "--methods", "linkx:epochs=4", "--seeds", "1", "-o", "out"
    assert run("compare", *files, "--directed", *command)[0] == 0
    assert run("predict", "out", *files, "--strict", "-o", "p.csv")[0] == 0
    found, delivered = pl.read_csv("p.csv"), pl.read_csv("out/predictions.csv")
    np.testing.assert_allclose(found[:, 2:5], delivered[:, 2:-1], atol=1e-5)


def test_predict_hands_its_device_on(folder, run, monkeypatch, tmp_path):
    seen = []
    monkeypatch.setattr(
        "seesaw.model.serving.Serving.predictor",
        lambda serving: (
            seen.append(serving.runtime.device) or (lambda _: serving.model.arrays["scores"])
        ),
    )
    for device in ("auto", "cpu"):
        run(
            "predict", folder, EDGES, "--nodes", NODES, "--device", device, "-o", tmp_path / "p.csv"
        )
    assert seen == ["auto", "cpu"]


def test_pairs_may_be_a_plain_list():
    model = seesaw.compare(nearby_points(), links=True, methods="adamic-adar", seeds=1).model
    frame = pl.DataFrame({"source": ["0", "5"], "target": ["1", "9"]})
    assert model.predict(pairs=[(0, 1), ["5", "9"]]).equals(model.predict(pairs=frame))
    with pytest.raises(seesaw.SeesawError, match="two ids in each"):
        model.predict(pairs=[0, 1])


@pytest.mark.parametrize(
    ("change", "said"),
    [
        (pl.col("spend").cast(float) * 100, "'spend', among the new nodes, is"),
        (pl.lit(None, str).alias("spend"), "'spend', among the new nodes, is blank for 100%"),
        (pl.lit("Gold").alias("plan"), "'plan', among the new nodes, is values"),
        (pl.col("spend"), None),
    ],
)
def test_old_nodes_do_not_hide_a_faulty_batch_of_new_ones(folder, change, said):
    old = pl.read_csv(NODES, infer_schema=False)
    new = old[:25].with_columns(pl.col("id") + "x", change).cast(pl.String)
    grown, model = seesaw.read(EDGES, nodes=pl.concat([old, new])), seesaw.load(folder)
    if said is None:
        assert model.predict(grown, strict=True)["new"].sum() == 25
    else:
        with pytest.raises(seesaw.SeesawError, match=said):
            model.predict(grown, strict=True)


def test_a_forgotten_node_table_is_named(folder):
    with pytest.raises(seesaw.SeesawError, match="which the node table lacks"):
        seesaw.load(folder).predict(seesaw.read(EDGES))


def test_strict_is_refused_by_a_model_with_nothing_to_check_against(tmp_path):
    released = Path(__file__).parent / "saved" / "format-1"
    graph = seesaw.read(released / "edges.csv", nodes=released / "nodes.csv")
    seesaw.load(released / "gnn").save(tmp_path)
    for folder in (released / "gnn", tmp_path):
        with pytest.raises(seesaw.SeesawError, match="no summary of its data"):
            seesaw.load(folder).predict(graph, strict=True)


def test_pairs_may_leave_out_the_sides_that_the_model_remembers(tmp_path):
    edges = pl.DataFrame(np.random.default_rng(0).integers(60, size=(400, 2)), ["user", "item"])
    graph = seesaw.read(edges, bipartite=True)
    model = seesaw.compare(graph, links=True, methods="popularity", seeds=1).model
    named = model.predict(pairs=[(f"user:{u}", f"item:{i}") for u, i in edges.rows()])
    edges.select("item", "user").write_csv(swapped := tmp_path / "pairs.csv")
    for bare in (edges, edges.rows(), swapped):
        found = model.predict(pairs=bare)
        assert found["score"].equals(named["score"])
        assert found[:, :2].cast(int).rows() == edges.rows()
