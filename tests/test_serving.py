"""A saved model on a grown, changed or different graph."""

import numpy as np
import polars as pl
import pytest
from conftest import planted_tables

import seesaw

EDGES, NODES, FEATURES = planted_tables(nodes=450, signal=0.6)
OLD = NODES["id"][:360].implode()


def trained(methods):
    edges = EDGES.filter(pl.col("source").is_in(OLD) & pl.col("target").is_in(OLD))
    graph = seesaw.read(edges, nodes=NODES[:360], features=FEATURES[:360])
    return seesaw.compare(graph, "label", methods=methods, seeds=1, threads=1)


@pytest.fixture(scope="module")
def grown():
    """With its rows reversed and no labels, as tomorrow's export might be."""
    return seesaw.read(EDGES, nodes=NODES.select("id").reverse(), features=FEATURES[::-1])


@pytest.mark.parametrize(
    "method",
    [
        "deepwalk:dim=16",
        "sage:dim=16",
        "graph-trees",
        "deepwalk-linear",
        "label-propagation",
        "linkx",
        "deepwalk:dim=16:aggregation=mean",
    ],
)
def test_new_nodes_are_marked_and_predicted(grown, method):
    found = trained(method).model.predict(grown).reverse()
    assert found["new"].to_list() == [False] * 360 + [True] * 90
    assert (found["prediction"] == NODES["label"])[360:].mean() > 0.85


def test_old_vectors_stay_fixed_and_new_ones_are_trained(grown):
    result = trained("deepwalk:dim=16")
    vectors = result.model.embed(grown).vectors[::-1]
    assert np.array_equal(vectors[:360], result.embedding.vectors)
    neighbours = grown.adjacency.toarray()[::-1, ::-1][360:, :360]
    start = neighbours @ vectors[:360] / neighbours.sum(axis=1, keepdims=True)
    assert not np.allclose(vectors[360:], start, atol=0.02)


def test_the_output_follows_changed_edges(grown):
    model, fewer = trained("gcn:dim=8:epochs=6").model, EDGES.filter(pl.col("source") != "n0")
    changed = seesaw.read(fewer, nodes=NODES.select("id").reverse(), features=FEATURES[::-1])
    assert model.predict(changed)["p_ant"][-1] != model.predict(grown)["p_ant"][-1]


def test_a_different_graph_is_served_by_what_needs_no_old_nodes():
    edges, nodes, features = planted_tables(seed=1, signal=0.6)
    other = seesaw.read(
        edges.select(pl.all() + "x"),
        nodes=nodes.with_columns(pl.col("id") + "x"),
        features=features,
    )
    model = trained("deepwalk:dim=16,label-propagation,sage:dim=16").model
    found = model.predict(other, progress=seesaw.Progress())
    assert (found["prediction"] == nodes["label"]).mean() > 0.9
    with pytest.raises(seesaw.SeesawError, match="old graph together with the new nodes"):
        trained("deepwalk:dim=16").model.predict(other)


def test_columns_are_encoded_as_in_training_and_a_missing_one_is_named(run, files):
    nodes = pl.read_csv("nodes.csv").with_columns(
        kind=pl.col("label").str.head(1), size=pl.int_range(300)
    )
    nodes.write_csv("nodes.csv")
    run("compare", *files[:3], "--label", "label", "--methods", "linear", "-o", "out")
    nodes.filter(label="bee").drop("label").write_csv("bees.csv")
    pl.DataFrame({"source": ["n1"], "target": ["n4"]}).write_csv("pair.csv")
    assert run("predict", "out", "pair.csv", "--nodes", "bees.csv", "-o", "found.csv")[0] == 0
    delivered = pl.read_csv("out/predictions.csv").filter(nodes["label"] == "bee")
    np.testing.assert_allclose(pl.read_csv("found.csv")["p_bee"], delivered["p_bee"], atol=1e-5)
    nodes.drop("size").write_csv("less.csv")
    status, _, err = run("predict", "out", "edges.csv", "--nodes", "less.csv", "-o", "found.csv")
    assert (status, "reads 'size'" in err) == (2, True)


def test_another_graph_with_the_same_ids_is_refused():
    edges, nodes, features = planted_tables(seed=1)
    with pytest.raises(seesaw.SeesawError, match="give it other ids"):
        trained("label-propagation").model.predict(
            seesaw.read(edges, nodes=nodes, features=features)
        )
