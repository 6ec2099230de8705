"""The methods outside the grid, against NetworkX, scikit-learn and dense arithmetic."""

from dataclasses import replace
from itertools import combinations

import networkx as nx
import numpy as np
import polars as pl
import pytest
from sklearn.linear_model import LogisticRegression

import seesaw
from seesaw.arrays import as_csr, undirected
from seesaw.features.data import Data
from seesaw.features.diffusion import neighbour_labels
from seesaw.features.structure import path_counts, structure
from seesaw.kernels.paths import likest_neighbour
from seesaw.method.linear import Linear
from seesaw.method.propagation import Propagation
from seesaw.runtime import Runtime
from seesaw.tasks.base import Question
from seesaw.tasks.catalogue import make_task


@pytest.fixture
def supervision(graph):
    return make_task(graph, Question("label"), 0).supervision


def test_path_counts_agree_with_networkx(graph):
    peer, pairs = nx.from_scipy_sparse_array(graph.adjacency), list(combinations(range(40), 2))
    counts = path_counts(graph.adjacency, np.array(pairs), longer=True)
    assert counts[:, 0].tolist() == [len(nx.common_neighbors(peer, *pair)) for pair in pairs]
    for column, index in ((1, nx.adamic_adar_index), (2, nx.resource_allocation_index)):
        np.testing.assert_allclose(
            counts[:, column], [s for *_, s in index(peer, pairs)], rtol=1e-5
        )
    dense = graph.adjacency.toarray()
    step = dense / dense.sum(axis=0)
    np.testing.assert_allclose(
        counts[:, 3], (step @ step @ dense)[tuple(np.array(pairs).T)], rtol=1e-4
    )


def test_clustering_and_pagerank_agree_with_networkx(graph):
    peer, columns = nx.from_scipy_sparse_array(graph.adjacency), structure(graph.adjacency)
    np.testing.assert_allclose(columns[:, 6], list(nx.clustering(peer).values()), atol=1e-6)
    np.testing.assert_allclose(
        np.exp(columns[:, 7]) / 300, list(nx.pagerank(peer).values()), rtol=0.01
    )


def test_a_nodes_own_label_never_reaches_its_columns(graph, supervision):
    prior, node = np.full(3, 1 / 3), supervision.train[5]
    changed = supervision.train_labels.copy()
    changed[5] = (changed[5] + 1) % 3
    before, after = (
        neighbour_labels(graph.adjacency, supervision.train, np.eye(3)[labels], prior)
        for labels in (supervision.train_labels, changed)
    )
    assert np.array_equal(before[node], after[node])
    assert not np.array_equal(before, after)


def test_label_propagation_reaches_its_closed_form(graph, supervision):
    supervision = replace(supervision, choices={"setting": [0.5]})
    found = Propagation().train(Data(graph.adjacency, None), supervision, 0, Runtime(1))
    dense, seeds = graph.adjacency.toarray(), np.zeros((300, 3))
    seeds[supervision.train, supervision.train_labels] = 1
    exact = np.linalg.solve(np.eye(300) - 0.5 * dense / dense.sum(axis=1, keepdims=True), seeds)
    np.testing.assert_allclose(
        found.arrays["scores"], exact / exact.sum(axis=1, keepdims=True), atol=1e-3
    )


def test_the_linear_model_is_logistic_regression_on_neighbourhood_means(graph, supervision):
    supervision, data = (
        replace(supervision, choices={"stages": 4}),
        Data(graph.adjacency, graph.features),
    )
    found = Linear(hops=2).train(data, supervision, 0, Runtime(1))
    dense = graph.adjacency.toarray()
    means = [np.linalg.matrix_power(dense / dense.sum(axis=1, keepdims=True), k) for k in range(3)]
    scales = found.arrays["model/scales"]
    table = np.hstack(
        [scale * mean @ graph.features for scale, mean in zip(scales, means, strict=True)]
    )
    peer = LogisticRegression(C=27 / 100, tol=1e-8).fit(
        table[supervision.train], supervision.train_labels
    )
    np.testing.assert_allclose(found.arrays["scores"], peer.predict_proba(table), atol=5e-3)


def test_the_likest_neighbour_against_numpy(graph):
    rng, matrix = np.random.default_rng(0), graph.adjacency[:100, :100]
    vectors = rng.uniform(-0.2, 0.2, (100, 16)).astype(np.float32)
    (nodes, others), found = rng.integers(100, size=(2, 200)), np.empty(200, np.float32)
    likest_neighbour(matrix.indptr, matrix.indices, vectors, nodes, others, found)
    dots = np.where(matrix.toarray()[others], vectors[nodes] @ vectors.T, -1)
    np.testing.assert_allclose(found, dots.max(axis=1), atol=1e-6)


def test_one_missing_direction_is_enough_to_be_mirrored(graph):
    matrix = graph.adjacency.copy()
    assert undirected(matrix) is matrix
    matrix.data[5] = 0
    assert (undirected(as_csr(matrix)) != graph.adjacency).nnz == 0


def test_rounding_does_not_move_a_linear_model_on_columns_that_nearly_repeat():
    rng = np.random.default_rng(0)
    hidden = rng.normal(size=(200, 12)) * np.geomspace(1, 0.003, 12)
    features = (hidden @ rng.normal(size=(12, 60))).astype(np.float32)
    nodes = pl.DataFrame({"id": range(200), "label": (hidden / hidden.std(axis=0)).sum(axis=1) > 0})

    def chances(features):
        graph = seesaw.read([(0, 1)], nodes=nodes, features=features)
        return seesaw.compare(graph, "label", methods="linear", seeds=1).predictions["p_true"]

    rounded = np.nextafter(features, rng.choice(np.float32([-9, 9]), features.shape))
    np.testing.assert_allclose(chances(rounded), chances(features), atol=0.002)
