"""The contract that every method in the catalogue keeps, and changing methods by name."""

import numpy as np
import polars as pl
import pytest
from backbones import WIDTH
from conftest import nearby_points, planted
from planted_links import conversations, journeys

import seesaw
from seesaw.features.diagnostics.rank import measure_rank
from seesaw.method.catalogue import METHODS, resolve
from seesaw.model.format import from_json, to_json

ON_GRID = [
    name
    for name, method in METHODS.items()
    if method.traits.has_vectors and all("rank" in step.setting_names for step in method.steps)
]
OF_GRAPHS = [name for name, method in METHODS.items() if not method.traits.reads_tables]
PAPER_VARIANTS = [f"{name}:preset=paper" for name, method in METHODS.items() if method.paper]


@pytest.fixture(scope="module")
def hard_graph():
    """Many noisy columns, so that a narrow network with random weights loses the signal."""
    return planted(nodes=600, inside=0.8, signal=0.5, columns=150)


@pytest.fixture
def suited(request):
    """The graph and the name to run. A method that fine-tunes needs text and a backbone."""

    def choose(graph, method):
        if not resolve(method).traits.reads_raw:
            return graph, method
        stages = "tune_epochs=0" if method.endswith("epochs=0") else "tune_epochs=1"
        stages = "edge_epochs=1" if method == "tuned-encoder" else stages
        backbone = request.getfixturevalue("text_model")
        setting = f"{stages}:backbone" if resolve(method).traits.fine_tunes else "encoder"
        return request.getfixturevalue("text_graph"), f"{method}:{setting}={backbone}"

    return choose


def check_contract(graph, method, folder):
    """It learns, gives probabilities, and its saved weights give the same answers again."""
    if "labels" not in resolve(method).traits.predicts:
        return check_link_contract(method, folder)
    is_narrowed = "dim" in resolve(method).setting_names
    method += ":epochs=150" * (method in ("grand", "narrow-gnn")) + ":dim=4" * is_narrowed
    result = seesaw.compare(graph, "label", methods=[method], seeds=1, threads=1)
    vectors, predictions = result.embedding.vectors, result.predictions
    is_narrowed &= resolve(method).traits.has_vectors
    width = 4 if is_narrowed else WIDTH if method.startswith("tuned-encoder") else 3
    assert vectors.shape == (graph.num_nodes, width)
    assert vectors.dtype == np.float32
    assert np.isfinite(vectors).all()
    np.testing.assert_allclose(
        predictions.drop("id", "prediction", "split").sum_horizontal(), 1, rtol=1e-5
    )
    result.model.save(folder)
    model = seesaw.load(folder)
    assert model.predict().equals(predictions)
    np.testing.assert_allclose(model.predict(graph)[:, 2:5], predictions[:, 2:5], atol=1e-3)
    right = (predictions["prediction"] == graph.nodes["label"]).filter(
        graph.nodes["split"] == "test"
    )
    assert right.mean() > 0.85, "learned too little"
    return None


def check_link_contract(method, folder):
    graph = nearby_points()
    if resolve(method).traits.reads_history:
        graph = seesaw.read(conversations(), edge_time="time")
    asked = {"links": True, "metric": "roc_auc"}
    if method in ("transitions", "sasrec"):
        graph = seesaw.read(journeys(), bipartite=True, edge_time="position")
        asked = {"links": True, "holdout": "last"}
        method += ":dim=16:dropout=0.1" * (method == "sasrec")
    if method in ("own-history", "favourites"):  # each user keeps to two items
        loyal = journeys().with_columns(item=(pl.col("user") + pl.col("position") % 2) % 60)
        graph = seesaw.read(loyal, bipartite=True, edge_time="position")
        asked = {"links": True, "holdout": "last", "repeats": True, "metric": "recall@2"}
    if method == "inverses":  # each link has its reverse under another name
        sent = pl.DataFrame({"source": range(900), "target": np.roll(range(900), 7)})
        received = sent.select(source="target", target="source", relation=pl.lit("from"))
        facts = pl.concat([sent.with_columns(relation=pl.lit("to")), received])
        parts = np.append(["train"] * 900, np.resize(["train"] * 4 + ["val", "test"], 900))
        graph = seesaw.read(
            facts.with_columns(split=parts), edge_type="relation", edge_split="split"
        )
        asked = {"links": True, "metric": "mrr"}
    result = seesaw.compare(graph, methods=[method], **asked, seeds=1, threads=1)
    result.model.save(folder)
    assert seesaw.load(folder).predict(threads=1).equals(result.predictions)
    assert result.summary["delivered"]["test"] > 0.9, "learned too little"


@pytest.mark.parametrize(
    "method",
    [*(name for name in OF_GRAPHS if name not in ("majority", "popularity")), *PAPER_VARIANTS],
)
def test_contract(hard_graph, method, suited, tmp_path):
    check_contract(*suited(hard_graph, method), tmp_path)


@pytest.mark.parametrize("method", ["majority", *(f"{name}:epochs=0" for name in ON_GRID)])
def test_the_contract_fails_for_a_method_that_learns_nothing(hard_graph, method, suited, tmp_path):
    with pytest.raises(AssertionError, match="learned too little"):
        check_contract(*suited(hard_graph, method), tmp_path)


@pytest.mark.parametrize(
    "method", [name for name, method in METHODS.items() if method.search_space]
)
def test_every_value_of_a_search_space_is_a_setting(method):
    for key, values in METHODS[method].search_space.items():
        assert len({resolve(f"{method}:{key}={value}") for value in values}) == len(values)


@pytest.mark.parametrize("method", ON_GRID)
def test_one_thread_repeats_to_the_bit(graph, method, suited, tmp_path, monkeypatch):
    def vectors(run, seed):
        monkeypatch.setenv("SEESAW_CACHE", str(tmp_path / run))
        settings = {"dim": 16, "epochs": 2, "threads": 1, "seed": seed}
        return seesaw.embed(*suited(graph, method), label="label", **settings).vectors

    first = vectors("a", 1)
    assert np.array_equal(first, vectors("b", 1))
    assert not np.array_equal(first, vectors("b", 2))


@pytest.mark.parametrize("method", ON_GRID)
def test_the_rank_bound_wraps_any_method(graph, method, suited):
    settings = {"dim": 32, "rank": 4, "max_updates": 3, "activation": "prelu"}  # no dead units
    vectors = seesaw.embed(*suited(graph, method), label="label", **settings).vectors
    assert vectors.shape[1] == 32
    assert measure_rank(vectors).rank == 4


@pytest.mark.parametrize("method", ["gcn", "sage", "appnp", "walk-gcn", "grace"])
def test_without_aggregation_a_vector_ignores_the_edges(method):
    graphs = [planted(inside=inside) for inside in (0.9, 0.2)]
    graphs[1] = seesaw.Graph(**{**vars(graphs[0]), "adjacency": graphs[1].adjacency})

    def untrained(**settings):
        return [
            seesaw.embed(g, method, label="label", epochs=0, **settings).vectors for g in graphs
        ]

    assert np.array_equal(*untrained(aggregation="none"))
    assert not np.allclose(*untrained())


def test_any_two_methods_can_be_joined(graph):
    result = seesaw.compare(graph, "label", methods=["mlp:dim=8+bgrl:dim=4:epochs=5"], seeds=1)
    assert result.embedding.vectors.shape == (300, 12)
    assert result.leaderboard["family"].to_list() == ["hybrid"]
    assert result.leaderboard["test_mean"][0] > 0.8


def test_an_objective_can_be_swapped():
    assert resolve("appnp:objective=walk").objective == resolve("walk-gcn").objective
    assert resolve("appnp:objective=walk").architecture == resolve("appnp").architecture


@pytest.mark.parametrize("method", METHODS)
def test_a_method_survives_json(method):
    assert from_json(to_json(resolve(method))) == resolve(method)


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("gnc", "Did you mean 'gcn'"),
        ("gcn:temperature=1", "no setting 'temperature'"),
        ("gcn:dropout=1", "at least 0 and below 1"),
        ("gcn:dim=2.5", "whole number"),
        ("node2vec:p=0", "above 0"),
        ("node2vec:p=nan", "above 0"),
        ("gcn:norm=big", "'batch'"),
        ("gcn:dim", "KEY=VALUE"),
        ("gcn:dim=4:rank=8", "above the width"),
        ("gcn:layers=0", "layers=1 or more"),
        ("concat:dim=1", "can't share"),
        ("gcn:preset=best", "'paper'"),
        ("linear+gcn", "with commas"),
        ("trees:attributes=false", "no columns"),
    ],
)
def test_a_bad_setting_is_explained(name, message):
    with pytest.raises(seesaw.SeesawError, match=message):
        resolve(name)
