"""Sampled batches against the whole graph."""

import numpy as np
import pytest
import torch
from conftest import planted

import seesaw
from seesaw.features.data import Data
from seesaw.method.catalogue import resolve
from seesaw.nn.network import Network

GRAPH = planted(nodes=60)
TRAIN = np.arange(0, 60, 2)


def draws(method, count):
    torch.manual_seed(0)
    method, rng = resolve(method), np.random.default_rng(0)
    batching = method.batching(Data(GRAPH.adjacency, GRAPH.features), "cpu")
    return batching, [batching.draw(TRAIN, rng) for _ in range(count)]


@pytest.mark.parametrize("method", ["gcn", "sage", "gat", "gatv2", "appnp", "granet-mlp", "mlp"])
def test_with_every_neighbour_a_batch_equals_the_whole_graph(method):
    batching, epoch = draws(f"{method}:batching=neighbours:roots=2:fanout=99", 15)
    network = Network(resolve(method).architecture, 60, 24).eval()
    for parameter in network.parameters():
        parameter.data.normal_(std=0.1)
    whole = network(batching.batch())
    assert sorted(np.concatenate([draw.chosen for draw in epoch])) == list(range(30))
    for draw in epoch:
        torch.testing.assert_close(network(draw.batch), whole[TRAIN[draw.chosen]])


def test_a_node_gets_distinct_real_neighbours_up_to_the_fanout():
    for draw in draws("sage:batching=neighbours:roots=5:fanout=3", 20)[1]:
        sampled, nodes = draw.batch.edges.messages, draw.batch.nodes
        rows, columns = sampled.nonzero()
        assert GRAPH.adjacency.toarray()[nodes[rows], nodes[columns]].all()
        assert len(set(zip(rows, columns, strict=True))) == sampled.nnz
        assert np.array_equal(np.diff(sampled.indptr)[:5], np.minimum(GRAPH.degrees[nodes[:5]], 3))


@pytest.mark.parametrize("sampler", ["neighbours:roots=10:fanout=2", "saint:roots=8"])
def test_messages_and_losses_are_unbiased(sampler, monkeypatch):
    monkeypatch.setattr("seesaw.nn.batching._SAINT_COVERAGE", 1500)
    heard, visits, loss_weight = np.zeros((30, 60)), np.zeros(30), np.zeros(30)
    for draw in draws(f"sage:batching={sampler}", 3000)[1]:
        batch = draw.batch
        heard[np.ix_(draw.chosen, batch.nodes)] += batch.edges.messages.toarray()[batch.outputs]
        visits[draw.chosen] += 1
        loss_weight[draw.chosen] += 1 / len(draw.chosen) if draw.weights is None else draw.weights
    np.testing.assert_allclose(heard / visits[:, None], GRAPH.adjacency.toarray()[TRAIN], atol=0.25)
    np.testing.assert_allclose(loss_weight / 3000, 1 / 30, rtol=0.15)


@pytest.mark.parametrize("sampler", ["neighbours", "saint"])
def test_sage_learns_from_the_edges_under_either_sampler(sampler):
    methods = [f"sage:dim=16:batching={sampler}:roots=50:epochs=30", "mlp:dim=16"]
    board = seesaw.compare(planted(signal=0.4), "label", methods=methods, seeds=1).leaderboard
    assert board["method"].to_list() == methods
    assert board["test_mean"][0] > max(0.8, board["test_mean"][1] + 0.1)


@pytest.mark.parametrize("method", ["gcn:skip=true", "sage", "gat", "gatv2", "deep-gnn:layers=7"])
def test_narrowing_each_layer_changes_neither_vectors_nor_gradients(method):
    method, nodes = resolve(method), np.array([41, 3, 17])
    batching = method.batching(Data(GRAPH.adjacency, GRAPH.features), "cpu")
    network, narrow = Network(method.architecture, 60, 24).eval(), batching.lasting_batch(nodes)
    assert narrow.by_layer[-1].messages.shape[0] == 3 < narrow.by_layer[0].messages.shape[0]
    vectors = network(narrow), network(batching.batch())[nodes]
    torch.testing.assert_close(*vectors)
    gradients = (torch.autograd.grad(each.sin().sum(), network.parameters()) for each in vectors)
    torch.testing.assert_close(*gradients, atol=1e-4, rtol=1e-3)


def test_a_graph_free_model_predicts_the_same_in_chunks(monkeypatch):
    result = seesaw.compare(GRAPH, "label", methods="mlp:epochs=5", seeds=1)
    monkeypatch.setattr("seesaw.nn.batching._ROWS_AT_ONCE", 7)
    np.testing.assert_allclose(
        result.model.embed(GRAPH).vectors, result.embedding.vectors, atol=1e-5
    )
    np.testing.assert_allclose(
        result.model.predict(GRAPH)[:, 2:5], result.predictions[:, 2:-1], atol=1e-5
    )
