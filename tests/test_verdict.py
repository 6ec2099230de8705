"""The verdict, on graphs whose truth is planted."""

import numpy as np
import polars as pl
import pytest
from conftest import planted, planted_tables

import seesaw
from seesaw.automl.leaderboard import Entry

FIELD = "majority,linear,label-propagation,graph-linear,mlp:dim=16,sage:dim=16,deepwalk:dim=16"


def verdict(graph, methods=FIELD):
    return " ".join(seesaw.compare(graph, "label", methods=methods, seeds=1, threads=1).verdict)


@pytest.mark.parametrize(
    ("inside", "signal", "graph_helps", "attributes_help"),
    [(1 / 3, 1, False, True), (0.9, 0, True, False), (0.6, 0.45, True, True)],
    ids=["graph useless", "attributes useless", "both needed"],
)
def test_it_says_which_input_helps(inside, signal, graph_helps, attributes_help):
    text = verdict(planted(nodes=1200, inside=inside, signal=signal))
    assert "The graph " in text
    assert "What the nodes carry " in text
    assert ("The graph helps" in text) == graph_helps
    assert ("What the nodes carry helps" in text) == attributes_help


@pytest.mark.parametrize("seed", range(3))
def test_pure_noise_is_called_guessing(seed):
    text = verdict(planted(inside=1 / 3, signal=0, seed=seed))
    assert "No method is clearly better than guessing" in text
    assert "helps" not in text


def test_a_tie_is_called_a_tie_and_the_cheaper_is_named(graph, monkeypatch):
    monkeypatch.setattr(
        Entry, "seconds", property(lambda entry: 30.0 - entry.method.architecture.dim)
    )
    text = verdict(graph, "gcn:dim=16,gcn:dim=17")
    assert "is in a tie" in text
    assert "cheapest: gcn:dim=17" in text


def test_a_cheap_method_that_is_far_behind_is_not_advised_for_its_wide_interval(monkeypatch):
    monkeypatch.setattr("seesaw.automl.gaps.Gap.is_clear", False)
    monkeypatch.setattr(Entry, "seconds", property(lambda entry: float(len(entry.name))))
    text = verdict(planted(nodes=900, inside=0.9, signal=0.2), "graph-linear,linear")
    assert "cheapest: graph-linear" in text


def test_aggregation_hurts_where_neighbours_differ():
    edges, nodes, features = planted_tables(nodes=1800, inside=1, signal=0.5)
    # A seventh of the nodes take the next node's class and attributes, and keep their edges.
    rows = np.arange(1800) + (np.arange(1800) % 7 == 3)
    nodes = nodes.with_columns(label=nodes["label"][rows])
    graph = seesaw.read(edges, nodes=nodes, features=features[rows])
    text = verdict(graph, "gcn:dim=16,mlp:dim=16")
    assert "helps where most neighbours share the label" in text
    assert "hurts elsewhere" in text


def test_the_guide_is_put_to_the_test():
    """Two columns are too few for a GNN by the guide. Here they are all that there is to know."""
    methods = "sage:dim=16,deepwalk:dim=16"
    assert "this run disagrees" in verdict(planted(inside=1 / 3, signal=4, columns=2), methods)
    assert "this run agrees" in verdict(planted(nodes=900, signal=0, columns=2), methods)


def test_the_interval_is_that_of_a_paired_difference():
    graph = planted(nodes=1500, inside=0.6, signal=0.5)
    right = []
    for method in ("linear", "label-propagation"):
        found = seesaw.compare(
            graph, "label", methods=method, seeds=1, train_only=True
        ).predictions["prediction"]
        right.append((found == graph.nodes["label"]).filter(graph.nodes["split"] == "test"))
    difference = 100 * (right[1].cast(pl.Float64) - right[0]).to_numpy()
    sentence = verdict(graph, "linear,label-propagation").split("The graph")[1].split(". ")[0]
    low, high = (float(word) for word in sentence.split("interval ")[1].split(" to "))
    assert (low + high) / 2 == pytest.approx(difference.mean(), abs=0.1)
    assert (high - low) / 2 == pytest.approx(
        1.96 * difference.std() / np.sqrt(len(difference)), rel=0.15
    )


def test_an_input_gets_no_credit_without_a_rival_that_lacks_only_it():
    assert "helps" not in verdict(planted(inside=1 / 3), "majority,graph-linear")


@pytest.mark.parametrize(("signal", "is_doubted"), [(9, True), (0.5, False)])
def test_a_perfect_score_is_doubted(signal, is_doubted):
    assert ("often a leak" in verdict(planted(nodes=1200, signal=signal), "linear")) == is_doubted


def test_aggregation_is_judged_on_one_network_with_and_without_it():
    text = verdict(planted(nodes=900, signal=0.3), "sage:dim=16:layers=3,mlp:dim=2")
    assert "(sage:dim=16:layers=3 against sage:dim=16:layers=3 without it on test)" in text


@pytest.mark.parametrize("metric", ["macro_f1", "accuracy"])
def test_without_attributes_the_graph_is_set_against_the_best_guess(metric):
    edges, nodes, _ = planted_tables(nodes=900)
    options = {"methods": "majority,label-propagation", "metric": metric}
    text = str(seesaw.compare(seesaw.read(edges, nodes=nodes), "label", **options).verdict)
    lead = float(text.split("against the best guess on test is ")[1].split()[0])
    assert lead == pytest.approx(100 - 100 / 3, abs=5)


def test_an_input_gets_no_credit_for_what_the_method_does_without_it(monkeypatch):
    """The rival that validation happened to prefer is the weaker one on test."""
    graph = planted(nodes=900, signal=0)
    order = {"graph-linear": 3, "deepwalk:dim=2:walks=1": 2, "graph-linear:attributes=false": 1}
    monkeypatch.setattr(Entry, "validation_score", property(lambda entry: order[entry.name]))
    text = verdict(graph, ",".join(order))
    assert "makes no clear difference: graph-linear against graph-linear:attributes=false" in text
