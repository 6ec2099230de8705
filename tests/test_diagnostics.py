import numpy as np
import pytest
import scipy.sparse as sp
import torch
from conftest import planted, planted_tables
from torch_geometric.utils import homophily as pyg_homophily

import seesaw
from seesaw.data.merging import build_adjacency
from seesaw.features.diagnostics.homophily import measure_homophily, node_homophily
from seesaw.features.diagnostics.rank import measure_rank

EXAMPLE = build_adjacency(
    np.array([0, 1, 2, 2, 3, 4]), np.array([1, 2, 0, 3, 4, 5]), None, 6, directed=False
)[0]


def test_homophily_by_hand():
    found = measure_homophily(EXAMPLE, np.array([0, 0, 0, 0, 1, 1]))
    chance = (9 / 12) ** 2 + (3 / 12) ** 2
    assert found.edge == pytest.approx(5 / 6)
    assert found.adjusted == pytest.approx((5 / 6 - chance) / (1 - chance))
    assert found.label_informativeness == pytest.approx(0.25178, abs=1e-5)


def test_unlabelled_neighbours_do_not_count():
    found = node_homophily(EXAMPLE, np.array([0, 1, 0, -1, 1, -1]))
    np.testing.assert_equal(found, [0.5, 0, 0.5, np.nan, np.nan, np.nan])


def test_homophily_agrees_with_pyg(graph):
    labels = np.arange(graph.num_nodes) % 3
    index = torch.tensor(np.stack(graph.adjacency.nonzero()), dtype=torch.int64)
    found = measure_homophily(graph.adjacency, labels)
    for kind in ("edge", "node"):
        assert getattr(found, kind) == pytest.approx(
            pyg_homophily(index, torch.tensor(labels), method=kind)
        )


@pytest.mark.parametrize("rank", [1, 7, 40])
def test_rank_agrees_with_numpy(rank):
    rng = np.random.default_rng(0)
    matrix = (rng.normal(size=(500, rank)) @ rng.normal(size=(rank, 40))).astype(np.float32)
    assert measure_rank(matrix).rank == np.linalg.matrix_rank(matrix) == rank
    assert measure_rank(sp.csr_array(matrix.T)).rank == rank
    assert measure_rank(matrix).tolerance == pytest.approx(500 * 1.19e-7, rel=0.01)


def test_rankme_is_the_exponential_of_an_entropy():
    assert measure_rank(np.diag([2.0, 1, 1, 0])).rankme == pytest.approx(2**1.5)
    assert measure_rank(np.zeros((4, 4))).rank == 0


def test_inspect_counts_and_guides():
    facts = seesaw.inspect(planted(columns=90), "label")
    assert facts["classes"] == {"ant": 100, "bee": 100, "cat": 100}
    assert (facts["nodes"], facts["isolated"], facts["attribute_rank"]["rank"]) == (300, 0, 90)
    assert [rule["favours"] for rule in facts["guide"]] == ["gnn"] * 4
    edges, nodes, _ = planted_tables(nodes=60, inside=0.2)
    facts = seesaw.inspect(seesaw.read(edges, nodes=nodes), "label")
    assert facts["edges"] == len({frozenset(pair) for pair in edges.rows() if len(set(pair)) == 2})
    assert [rule["favours"] for rule in facts["guide"]] == ["shallow", "shallow", "gnn", "shallow"]
    assert "rules of thumb" in facts["guide_caveat"]
