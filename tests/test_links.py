"""`compare --links`, and the links that its model suggests."""

import numpy as np
import polars as pl
import pytest
from conftest import link_task, nearby_points, steps_run

import seesaw


def links(graph, methods):
    return seesaw.compare(graph, links=True, methods=methods, seeds=1, threads=1)


def as_matrix(graph, table):
    rows = [
        table[end].cast(str).replace_strict(graph.ids, range(graph.num_nodes))
        for end in ("source", "target")
    ]
    return tuple(np.array(rows))


@pytest.mark.parametrize("nodes", [200, 700], ids=["every pair", "a shortlist"])
def test_suggestions_are_the_best_unlinked_pairs_by_every_known_edge(nodes):
    graph = nearby_points(nodes, 2.2 / nodes**0.5)
    table = links(graph, "resource-allocation").predictions
    dense = graph.adjacency.toarray()
    exact = np.where(dense + np.eye(nodes), -1, dense / dense.sum(axis=0).clip(1) @ dense)
    assert table.columns == ["source", "target", "score"]
    assert table["source"].cast(str).to_list() == np.repeat(graph.ids, 10).tolist()
    found, best = exact[as_matrix(graph, table)].reshape(nodes, 10), -np.sort(-exact)[:, :10]
    assert found.min() >= 0, "a known edge was suggested"
    assert np.isclose(found, best, atol=1e-5).mean() > 0.99


@pytest.mark.parametrize("users", [100, 450])
def test_on_a_bipartite_graph_suggestions_cross_the_sides(users):
    rng = np.random.default_rng(0)
    user = np.repeat(np.arange(users), 6)
    item = 5 * rng.integers(16, size=len(user)) + user % 5
    edges = pl.DataFrame({"user": [f"u{u}" for u in user], "item": [f"i{i}" for i in item]})
    result = links(seesaw.read(edges), "pair-trees,adamic-adar")
    assert result.winner == "pair-trees"
    table = result.model.predict(top=3)
    assert (table["source"].str.head(1) != table["target"].str.head(1)).all()
    tastes = table.select(pl.col("source", "target").str.slice(1).cast(int) % 5)
    assert (tastes["source"] == tastes["target"]).mean() > 0.95


def test_the_trees_are_trained_and_chosen_without_the_test_edges(monkeypatch):
    graph, steps = nearby_points(), steps_run(monkeypatch)
    result = links(graph, "pair-trees:leaves=7")
    held = tuple(link_task(graph, 0).test.pairs.T)
    assert [step.data.adjacency.toarray()[held].any() for step in steps] == [False, True]
    assert result.summary["leaderboard"][0]["val_hard"]["mean"] > 0.8


def test_pairs_are_scored_in_order_and_alike_both_ways(run, files):
    methods = "--methods", "pair-trees,deepwalk:dim=8,common-neighbours", "--seeds", "1"
    status, out, _ = run("compare", *files, "--links", *methods, "--verbose", "-o", "out")
    assert (status, "hard" in out) == (0, True)
    asked = pl.DataFrame({"source": ["n7", "n0", "n1", "n7"], "target": ["n1", "n1", "n7", "n1"]})
    asked.write_csv("pairs.csv")
    assert run("predict", "out", "--pairs", "pairs.csv", "-o", "scored.csv")[0] == 0
    scored = pl.read_csv("scored.csv")
    assert scored[:, :2].equals(asked)
    assert scored["score"][0] == scored["score"][2] > scored["score"][1]
    assert run("predict", "out", "--top", "10", "-o", "top.csv")[0] == 0
    assert pl.read_csv("top.csv").equals(pl.read_csv("out/predictions.csv"))
    asked.with_columns(target=pl.lit("nobody")).write_csv("pairs.csv")
    status, _, err = run("predict", "out", "--pairs", "pairs.csv", "-o", "scored.csv")
    assert (status, "'nobody'" in err) == (2, True)


def test_popularity_orders_pairs_by_the_product_of_degrees():
    graph = nearby_points(200)
    result = links(graph, "popularity,resource-allocation")
    assert "the best simple rule" not in str(result.verdict), "it won, so it is no rival"
    pairs = np.random.default_rng(0).permutation(200).reshape(-1, 2)
    asked = pl.DataFrame(np.array(graph.ids)[pairs], ["source", "target"], orient="row")
    scores = links(graph, "popularity").model.predict(pairs=asked)["score"].to_numpy()
    products = (graph.degrees[pairs] + 1).prod(axis=1)
    assert (np.diff(scores[np.argsort(products)]) > -1e-6).all()
    assert np.ptp(scores) > 0.01


def test_the_verdict_gives_the_best_rule_the_hard_negatives_and_chance():
    graph = nearby_points(400)
    result = links(graph, "pair-trees,popularity")
    text, hard = str(result.verdict), result.summary["leaderboard"][0]["val_hard"]["mean"]
    assert "\nAgainst the best simple rule, popularity, on test the winner is +" in text
    assert f"its ROC-AUC is {hard:.1%}" in text
    chance = 50 / (graph.num_edges // 10 + 1)
    assert f"and {chance:.1%} on test" in " ".join(result.summary["notes"])
