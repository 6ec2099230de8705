"""The public GraNetLayer and connect, against Equation 3 written out node by node."""

import pytest
import scipy.sparse as sp
import torch
from torch import nn
from torch.nn import functional

import seesaw

# Node 0 hears 1 and 2, node 1 hears 0, and nodes 2 and 3 hear nobody.
EDGES = torch.tensor([[1, 2, 0], [0, 0, 1]])
KINDS = {
    "vectors": (lambda: nn.Linear(3, 5), (4, 3)),
    "tokens": (lambda: nn.Linear(3, 5), (4, 7, 3)),
    "maps": (lambda: nn.Conv2d(3, 5, 3), (4, 3, 6, 8)),
}


def wrapped(kind, attention=False, trained=True):
    torch.manual_seed(0)
    make, shape = KINDS[kind]
    layer = seesaw.GraNetLayer(make(), 5, attention=attention)
    if trained:
        layer.message.data.normal_()
    return layer, torch.randn(shape, requires_grad=True)


@pytest.mark.parametrize("attention", [False, True])
@pytest.mark.parametrize("kind", KINDS)
def test_it_starts_as_the_layer_and_then_hears_neighbours_alone(kind, attention):
    layer, x = wrapped(kind, attention, trained=False)
    assert torch.equal(layer(x, EDGES), layer.layer(x))
    layer(x, EDGES).square().sum().backward()
    assert layer.message.grad.any()
    layer, x = wrapped(kind, attention)
    for node, reached in enumerate([[0, 1, 2], [0, 1], [2], [3]]):
        (gradient,) = torch.autograd.grad(layer(x, EDGES)[node].sum(), x)
        assert gradient.flatten(1).any(dim=1).nonzero().flatten().tolist() == reached


def test_feature_maps_are_aggregated_position_by_position():
    layer, x = wrapped("maps")
    own = layer.layer(x)
    expected = own[0] + torch.einsum("chw,cd->dhw", (own[1] + own[2]) / 2, layer.message)
    torch.testing.assert_close(layer(x, EDGES)[0], expected)
    matrix = sp.coo_array(([1, 1, 1], EDGES.numpy()), (4, 4))
    torch.testing.assert_close(layer(x, matrix)[0], expected)


def test_padding_sends_nothing():
    layer, x = wrapped("tokens")
    own, mask = layer.layer(x), (torch.arange(7) < 4).expand(4, 7)
    torch.testing.assert_close(
        layer(x, EDGES, mask)[1], own[1] + own[0, :4].mean(0) @ layer.message
    )


@pytest.mark.parametrize("scale", [1, 15])
def test_attention_equals_the_papers_map_of_both_ends(scale):
    layer, x = wrapped("vectors", attention=True)
    own = layer.layer(scale * x)
    both_halves = torch.cat([torch.randn(5, 5), layer.score.weight], dim=1)
    pairs = torch.stack([torch.cat([own[0], own[j]]) for j in (1, 2)])
    shares = (functional.leaky_relu(pairs, 0.2) @ both_halves.T).softmax(dim=0)
    expected = own[0] + (shares * own[1:3]).sum(dim=0) @ layer.message
    torch.testing.assert_close(layer(scale * x, EDGES)[0], expected, atol=1e-3, rtol=1e-4)


def test_huge_scores_stay_finite():
    layer, x = wrapped("vectors", attention=True)
    out = layer(1e4 * x, EDGES)
    out.sum().backward()
    assert out.isfinite().all()
    assert x.grad.isfinite().all()


def test_a_connected_model_starts_as_the_model_and_leaves_it_unchanged():
    model = nn.Sequential(nn.Conv2d(3, 4, 3), nn.ReLU(), nn.Flatten(), nn.Linear(16, 2))
    x = torch.randn(4, 3, 4, 4)
    before, connected = model(x), seesaw.connect(model, {"0": 4, "3": 2})
    assert torch.equal(connected(x, edges=EDGES), before)
    connected.connections[0].message.data.normal_()
    assert (connected(x, edges=EDGES) != before).any(dim=1).tolist() == [True, True, False, False]
    assert torch.equal(model(x), before)


def test_mistakes_are_explained():
    layer, x = wrapped("vectors")
    with pytest.raises(seesaw.SeesawError, match="from 0 to 1"):
        layer(x[:2], EDGES)
    with pytest.raises(seesaw.SeesawError, match="width=5"):
        seesaw.GraNetLayer(nn.Linear(3, 5), 4)(x, EDGES)
    with pytest.raises(seesaw.SeesawError, match="no layer 'top'"):
        seesaw.connect(layer, {"top": 5})
