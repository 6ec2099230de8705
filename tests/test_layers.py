"""Our layers against PyTorch Geometric's, forward and backward, given the same weights."""

import numpy as np
import pytest
import scipy.sparse as sp
import torch
from torch_geometric import nn as pyg

from seesaw.arrays import as_csr
from seesaw.data.merging import build_adjacency
from seesaw.method.catalogue import resolve
from seesaw.nn import operations
from seesaw.nn.aggregations import Gat, Gcn, Sage, personalised_pagerank
from seesaw.nn.batching import Batch, FullGraph
from seesaw.nn.edges import Messages
from seesaw.nn.network import Network
from seesaw.nn.operations import SparseMatrix
from seesaw.nn.settings import Architecture

NODES = 40


@pytest.fixture(autouse=True, params=["numba", "torch"])
def route(request, monkeypatch):
    """Each test runs on the kernels and on the route that a GPU takes."""
    torch.manual_seed(0)
    if request.param == "torch":
        monkeypatch.setattr(operations, "uses_kernels", lambda tensor: False)


def random_graph(weighted=False):
    """The last three nodes are isolated. Weights have mean 1, as ours are scaled to."""
    rng = np.random.default_rng(0)
    weights = rng.uniform(0.1, 3, 120) if weighted else None
    matrix = build_adjacency(
        *rng.integers(NODES - 3, size=(2, 120)), weights, NODES, directed=False
    )[0]
    coo = matrix.tocoo()
    index = torch.tensor(np.stack([coo.col, coo.row]), dtype=torch.int64)
    return matrix, index, torch.tensor(coo.data / coo.data.mean())


def attributes(width, sparse):
    dense = torch.randn(NODES, width) * (torch.rand(NODES, width) < 0.3)
    if sparse:
        return SparseMatrix.of(as_csr(dense.numpy())), dense
    return dense.clone().requires_grad_(), dense.requires_grad_()


def share(*pairs):
    """Give PyG's parameters our values. Theirs are stored outputs x inputs."""
    with torch.no_grad():
        for ours, theirs in pairs:
            theirs.copy_(ours.normal_(std=0.3).t())
    return list(pairs)


def assert_same(ours, theirs, parameters, inputs=None):
    torch.testing.assert_close(ours, theirs, atol=1e-4, rtol=1e-4)
    upstream = torch.randn_like(ours)
    ours.backward(upstream)
    theirs.backward(upstream)
    for mine, other in parameters:
        torch.testing.assert_close(mine.grad.t(), other.grad, atol=2e-4, rtol=1e-3)
    if inputs and isinstance(inputs[0], torch.Tensor):
        torch.testing.assert_close(inputs[0].grad, inputs[1].grad, atol=1e-4, rtol=1e-3)


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("sparse", [False, True])
@pytest.mark.parametrize("widths", [(20, 7), (9, 75), (70, 64)])
def test_gcn(widths, sparse, weighted):
    matrix, index, weights = random_graph(weighted)
    ours, theirs, x = Gcn(*widths), pyg.GCNConv(*widths), attributes(widths[0], sparse)
    shared = share((ours.weight, theirs.lin.weight), (ours.bias, theirs.bias))
    assert_same(ours(x[0], Messages.of(matrix)), theirs(x[1], index, weights), shared, x)


@pytest.mark.parametrize("sparse", [False, True])
@pytest.mark.parametrize("widths", [(20, 7), (9, 75)])
def test_sage(widths, sparse):
    matrix, index, _ = random_graph()
    ours, theirs, x = Sage(*widths), pyg.SAGEConv(*widths), attributes(widths[0], sparse)
    shared = share(
        (ours.weight, theirs.lin_l.weight),
        (ours.bias, theirs.lin_l.bias),
        (ours.own_weight, theirs.lin_r.weight),
    )
    assert_same(ours(x[0], Messages.of(matrix)), theirs(x[1], index), shared, x)


@pytest.mark.parametrize("sparse", [False, True])
@pytest.mark.parametrize(("heads", "width"), [(1, 5), (4, 8), (3, 19)])
def test_gat(heads, width, sparse):
    matrix, index, _ = random_graph()
    ours, theirs = Gat(20, heads * width, heads, dynamic=False), pyg.GATConv(20, width, heads)
    shared, x = (
        share((ours.weight, theirs.lin.weight), (ours.bias, theirs.bias)),
        attributes(20, sparse),
    )
    theirs.att_src.data[0], theirs.att_dst.data[0] = ours.query.data, ours.centre_query.data
    assert_same(ours(x[0], Messages.of(matrix)), theirs(x[1], index), shared, x)
    torch.testing.assert_close(ours.query.grad, theirs.att_src.grad[0], atol=1e-4, rtol=1e-3)


@pytest.mark.parametrize("sparse", [False, True])
@pytest.mark.parametrize(("heads", "width"), [(1, 5), (4, 8), (3, 19)])
def test_gatv2(heads, width, sparse):
    matrix, index, _ = random_graph()
    ours = Gat(20, heads * width, heads, dynamic=True)
    theirs, x = pyg.GATv2Conv(20, width, heads, bias=False), attributes(20, sparse)
    shared = share((ours.weight, theirs.lin_l.weight), (ours.centre_weight, theirs.lin_r.weight))
    theirs.att.data[0] = ours.query.data
    assert_same(ours(x[0], Messages.of(matrix)), theirs(x[1], index), shared, x)
    torch.testing.assert_close(ours.query.grad, theirs.att.grad[0], atol=1e-4, rtol=1e-3)


def test_attention_without_scores_is_the_weighted_mean():
    edges, layer = Messages.of(random_graph(weighted=True)[0]), Gat(6, 8, 2, dynamic=True)
    layer.query.data.zero_()
    x = torch.randn(NODES, 6)
    torch.testing.assert_close(layer(x, edges), edges.closed_mean @ (x @ layer.weight))


def test_appnp():
    matrix, index, weights = random_graph(weighted=True)
    x = attributes(12, sparse=False)
    ours = personalised_pagerank(x[0], Messages.of(matrix), hops=10, teleport=0.1)
    assert_same(ours, pyg.APPNP(10, 0.1)(x[1], index, weights), [], x)


def test_deepwalk_with_a_mean_aggregator():
    matrix, index, _ = random_graph()
    ours = Network(Architecture(prior="table", aggregation="mean", layers=0, dim=9), NODES, 0)
    table = ours.prior.vectors.detach().clone().requires_grad_()
    theirs = pyg.SimpleConv("mean", combine_root="self_loop")(table, index)
    assert_same(ours(Batch(None, Messages.of(matrix))), theirs, [], (ours.prior.vectors, table))


def test_walk_gcn_encoder():
    matrix, index, _ = random_graph()
    architecture = Architecture(
        aggregation="gcn", layers=1, dim=16, norm="graph", activation="prelu"
    )
    ours, x = Network(architecture, NODES, 20), attributes(20, sparse=True)
    conv, norm, prelu = pyg.GCNConv(20, 16), pyg.LayerNorm(16, eps=1e-12), torch.nn.PReLU()
    layer, after = ours.layers[0], ours.activations[0]
    shared = share(
        (layer.weight, conv.lin.weight),
        (layer.bias, conv.bias),
        (after.norm.weight, norm.weight),
        (after.norm.bias, norm.bias),
        (after.slope, prelu.weight),
    )
    assert_same(ours(Batch(x[0], Messages.of(matrix))), prelu(norm(conv(x[1], index))), shared)


def test_linkx():
    matrix, index, _ = random_graph()
    architecture = Architecture(prior="adjacency", layers=1, hidden=8, dim=5, plain_last=True)
    ours, theirs = Network(architecture, NODES, 20), pyg.LINKX(NODES, 20, 8, 5, num_layers=1)
    prior, x = ours.prior, attributes(20, sparse=True)
    shared = share(
        (prior.of_row.bias, theirs.edge_lin.bias),
        (prior.of_attributes.weight, theirs.node_mlp.lins[0].weight),
        (prior.of_attributes.bias, theirs.node_mlp.lins[0].bias),
        (prior.of_both.bias, theirs.cat_lin1.bias),
        (ours.layers[0].weight, theirs.final_mlp.lins[0].weight),
        (ours.layers[0].bias, theirs.final_mlp.lins[0].bias),
    )
    with torch.no_grad():
        theirs.edge_lin.weight.copy_(prior.of_row.weight)
        theirs.cat_lin1.weight.copy_(prior.of_both.weight[:8].T)
        theirs.cat_lin2.weight.copy_(prior.of_both.weight[8:].T)
        theirs.cat_lin2.bias.zero_()
    rows = (prior.of_row.weight, theirs.edge_lin.weight)
    assert_same(ours(Batch(x[0], Messages.of(matrix))), theirs(x[1], index), shared, rows)


@pytest.mark.parametrize("width", [1, 7, 8, 9, 64, 71, 136])
def test_sparse_product_and_pair_dots_at_any_width(width):
    matrix = as_csr(sp.random(30, NODES, 0.2, random_state=0))
    x = attributes(width, sparse=False)
    assert_same(SparseMatrix.of(matrix) @ x[0], torch.tensor(matrix.toarray()) @ x[1], [], x)
    left, right = np.random.default_rng(0).integers(NODES, size=(2, 300))
    dots = operations.pair_dots(x[0], left, right)
    assert_same(dots, (x[1][left] * x[1][right]).sum(dim=1), [], x)


@pytest.mark.parametrize("is_sorted", [True, False])
def test_a_product_in_tiles(is_sorted, monkeypatch):
    monkeypatch.setattr("seesaw.kernels.products._TILE_FLOATS", 1500)
    matrix = as_csr(sp.random(30, NODES, 0.9, random_state=0))
    if not is_sorted:
        matrix.indices = (matrix.indices * 7 % NODES).astype(np.int32)
    x = attributes(140, sparse=False)
    assert_same(SparseMatrix.of(matrix) @ x[0], torch.tensor(matrix.toarray()) @ x[1], [], x)


@pytest.mark.parametrize("whole_columns", [False, True])
def test_sparse_dropout_drops_the_same_entries_backward(whole_columns):
    dropped = SparseMatrix.of(as_csr(np.ones((300, 400)))).dropped(0.3, whole_columns=whole_columns)
    forward = dropped.multiply(torch.eye(400))
    assert torch.equal(forward.T, dropped.transposed.multiply(torch.eye(300)))
    assert forward.max() == pytest.approx(1 if whole_columns else 1 / 0.7)
    assert (forward == 0).float().mean() == pytest.approx(0.3, abs=0.07 if whole_columns else 0.01)
    assert bool((forward == forward[0]).all()) == whole_columns


@pytest.mark.parametrize("relu", [False, True])
def test_dense_dropout(relu):
    x = torch.randn(400, 250, requires_grad=True)
    out = operations.dropout(x, 0.25, relu=relu)
    kept, alive = out != 0, x > 0 if relu else x != 0
    assert not (kept & ~alive).any()
    assert kept[alive].float().mean() == pytest.approx(0.75, abs=0.01)
    torch.testing.assert_close(out, x * kept / 0.75)
    out.sum().backward()
    torch.testing.assert_close(x.grad, kept / 0.75)
    assert not torch.equal(out, operations.dropout(x, 0.25, relu=relu))


@pytest.mark.parametrize("aggregation", ["none", "gcn"])
def test_a_batch_gives_the_rows_of_the_whole(aggregation):
    method = resolve(f"gcn:aggregation={aggregation}:dim=6")
    network = Network(method.architecture, NODES, 5).eval()
    batching = FullGraph(
        random_graph()[0],
        torch.randn(NODES, 5).numpy(),
        method.architecture,
        method.schedule,
        "cpu",
    )
    nodes = np.array([7, 2, 39])
    torch.testing.assert_close(network(batching.batch(nodes)), network(batching.batch())[nodes])


def test_thinned_edges_stay_symmetric():
    matrix = random_graph()[0]
    thinned = Messages.of(matrix).thinned(0.5, np.random.default_rng(0)).messages.toarray()
    assert np.array_equal(thinned, thinned.T)
    assert np.all(thinned <= matrix.toarray())
    assert 0.35 < thinned.sum() / matrix.sum() < 0.65
