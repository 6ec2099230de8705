"""A user's own `Method`, and the two embeddings that are written as a user's would be."""

from dataclasses import dataclass

import networkx as nx
import numpy as np
import pytest
from conftest import assert_as_delivered, nearby_points, planted, planted_tables
from scipy.linalg import subspace_angles
from sklearn.linear_model import LogisticRegression

import seesaw
from seesaw.method import spectral
from seesaw.runtime import Runtime


@dataclass(frozen=True)
class Diffusion(seesaw.Method):
    dim: int = 2
    hops: int = 4

    def train(self, data, supervision, seed, runtime):
        vectors = np.random.default_rng(seed).normal(size=(data.adjacency.shape[0], self.dim))
        for _ in range(self.hops):
            vectors = data.adjacency @ vectors / data.adjacency.sum(axis=1).clip(1)[:, None]
        return {"vectors": vectors}


@dataclass(frozen=True)
class Logistic(seesaw.Method):
    traits = seesaw.Traits(
        predicts=("labels",),
        reads_edges=False,
        reads_matrix=True,
        needs_labels=True,
        has_vectors=False,
        is_inductive=True,
    )

    def train(self, data, supervision, seed, runtime):
        model = LogisticRegression().fit(
            data.attributes[supervision.train], supervision.train_labels
        )
        scores = model.predict_proba(data.attributes)
        return {"scores": scores, "weight": model.coef_, "bias": model.intercept_}

    def apply(self, weights, inputs, runtime):
        odds = np.exp(inputs.data.attributes @ weights.arrays["weight"].T + weights.arrays["bias"])
        return {"scores": odds / odds.sum(axis=1, keepdims=True)}


@pytest.mark.parametrize("method", [Diffusion(dim=32), Logistic()], ids=["vectors", "scores"])
def test_it_is_compared_saved_and_served(graph, method, tmp_path):
    result = seesaw.compare(graph, "label", methods=[], own={"mine": method}, refit=True)
    assert result.summary["delivered"]["test"] > 0.9
    result.save(tmp_path)
    assert seesaw.load(tmp_path).predict().equals(result.predictions)
    with pytest.raises(seesaw.SeesawError, match="code is not saved"):
        seesaw.load(tmp_path).predict(graph)
    served = seesaw.load(tmp_path, own={"mine": type(method)()}).predict(graph)
    assert_as_delivered(served, result, 1e-4)


def test_it_predicts_links():
    own = {"mine": Diffusion(dim=32)}
    result = seesaw.compare(nearby_points(), links=True, methods=[], own=own, metric="roc_auc")
    assert result.summary["delivered"]["test"] > 0.9


def test_its_search_space_is_searched(graph):
    own = {"mine": Diffusion(dim=1, hops=0, search_space={"dim": (32,), "hops": (4,)})}
    result = seesaw.compare(graph, "label", methods=[], own=own, time=1e4, seeds=1)
    assert result.summary["leaderboard"][0]["settings"] == {"dim": 32, "hops": 4}


def test_a_wrong_shape_fails_that_method_alone(graph):
    class Short(seesaw.Method):
        def train(self, data, supervision, seed, runtime):
            return {"vectors": np.zeros((3, 2))}

    board = seesaw.compare(graph, "label", methods="majority", own={"mine": Short()}).summary
    assert "a row for each of the 300 nodes" in board["leaderboard"][1]["notes"][0]


def test_an_entry_may_have_the_name_of_a_method_that_came_later(graph):
    own = {"spectral": graph.features}
    result = seesaw.compare(graph, "label", methods="spectral", own=own, seeds=1)
    assert result.leaderboard["family"].to_list() == ["own"]


@pytest.mark.parametrize("nodes", [300, 900], ids=["dense", "iterative"])
def test_spectral_spans_the_laplacians_first_eigenvectors(nodes):
    graph = planted(nodes=nodes)
    laplacian = nx.normalized_laplacian_matrix(graph.to_networkx(), graph.ids).toarray()
    exact = np.linalg.eigh(laplacian)[1][:, :3]
    found = seesaw.embed(graph, "spectral", dim=3, regularisation=0).vectors
    assert subspace_angles(found, exact / np.linalg.norm(exact, axis=1)[:, None]).max() < 1e-3


def test_spectral_gives_up_at_its_deadline():
    with pytest.raises(spectral.OutOfTimeError):
        spectral._leading_eigenvectors(planted(nodes=900).adjacency, 3, 0, Runtime(1, deadline=0))


def test_fastrp_keeps_the_angles_between_walk_distributions(graph):
    step = graph.adjacency.toarray() / graph.degrees[:, None]
    exact = step @ step - (step @ step).mean(axis=0)
    exact /= np.linalg.norm(exact, axis=1, keepdims=True)
    found = seesaw.embed(graph, "fastrp", dim=4096, first_hop=2, hops=2).vectors
    np.testing.assert_allclose(found @ found.T, exact @ exact.T, atol=0.09)


@pytest.mark.parametrize("method", ["fastrp", "spectral"])
def test_new_nodes_and_tiny_graphs_are_served(method):
    edges, nodes, _ = planted_tables(nodes=600)
    graph = seesaw.read(edges, nodes=nodes)
    model = seesaw.compare(graph.subgraph(np.arange(540)), "label", methods=method, seeds=1).model
    right = model.predict(graph)["prediction"] == nodes["label"]
    assert right[540:].mean() > 0.9
    assert np.isfinite(seesaw.embed(seesaw.read([(0, 1), (2, 3), (4, 4)]), method).vectors).all()
