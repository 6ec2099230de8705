"""The losses against their definitions, written out the slow way."""

import numpy as np
import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode

from seesaw.data.merging import build_adjacency
from seesaw.nn.batching import FullGraph
from seesaw.nn.network import Network
from seesaw.nn.objectives.views import BootstrapLoss, GraceLoss, info_nce, redundancy
from seesaw.nn.objectives.walks import WalkLoss
from seesaw.nn.settings import Architecture, Bootstrap, Grace, Schedule, Walk


def on_a_path(kind, settings, nodes, architecture, directed=False):
    torch.manual_seed(0)
    starts = np.arange(nodes - 1)
    path = build_adjacency(starts, starts + 1, None, nodes, directed=directed)[0]
    batching = FullGraph(path, torch.randn(nodes, 4).numpy(), architecture, Schedule(), "cpu")
    return kind(Network(architecture, nodes, 4), batching, np.random.default_rng(0), settings)


def test_info_nce_is_graces_equation():
    first, second = (torch.randn(6, 5, dtype=torch.float64, requires_grad=True) for _ in "uv")

    def one_way(u, v, i):
        near = [torch.exp(torch.cosine_similarity(u[i : i + 1], side) / 0.4) for side in (u, v)]
        return -torch.log(near[1][i] / (near[1].sum() + near[0].sum() - near[0][i]))

    expected = sum(one_way(first, second, i) + one_way(second, first, i) for i in range(6)) / 12
    found = info_nce(first, second, 0.4)
    torch.testing.assert_close(found, expected)
    torch.testing.assert_close(*(torch.autograd.grad(loss, first) for loss in (found, expected)))


def test_redundancy_is_barlow_twins():
    first, second = np.random.default_rng(0).normal(size=(2, 50, 4))
    correlation = np.corrcoef(first.T, second.T)[:4, 4:]
    expected = np.sum((correlation - np.eye(4)) ** 2 * np.where(np.eye(4), 1, 1 / 4))
    found = redundancy(torch.tensor(first), torch.tensor(second))
    assert float(found) == pytest.approx(expected, rel=1e-4)


def test_walk_pairs_lie_within_the_window_and_follow_the_arrows():
    table = Architecture(prior="table", layers=0, dim=4)
    loss = on_a_path(WalkLoss, Walk(window=3, batch=30), 30, table, directed=True)
    left, right = loss.positive_pairs()
    assert set(right - left) == {1, 2, 3}


def test_walk_loss_is_equation_2():
    table = Architecture(prior="table", layers=0, dim=4)
    loss = on_a_path(WalkLoss, Walk(negatives=3, scale=0.5), 10, table)
    with torch.no_grad():
        loss.network.prior.vectors.fill_(1)  # every scaled dot product is 1
    assert loss().item() == pytest.approx(np.log1p(np.exp(-1)) + 3 * np.log1p(np.exp(1)))


def test_grace_makes_nothing_that_grows_with_the_square_of_the_nodes():
    sizes = []

    class Watch(TorchDispatchMode):
        def __torch_dispatch__(self, function, types, args=(), kwargs=None):
            out = function(*args, **(kwargs or {}))
            sizes.append(out.numel() if isinstance(out, torch.Tensor) else 0)
            return out

    loss = on_a_path(GraceLoss, Grace(), 60_000, Architecture(aggregation="gcn", dim=8))
    with Watch():
        loss().backward()
    assert max(sizes) == (2 * Grace().contrasted) ** 2


def test_bgrl_target_follows_slowly_and_gets_no_gradient():
    loss = on_a_path(BootstrapLoss, Bootstrap(), 20, Architecture(aggregation="gcn", dim=8))
    loss().backward()
    online, target = loss.network.layers[0].weight, loss.target.layers[0].weight
    assert online.grad.any()
    assert target.grad is None
    before = target.clone()
    online.data += 1
    loss.after_update(0)
    torch.testing.assert_close(target, before + 0.01)
