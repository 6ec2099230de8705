"""Walk frequencies against exact probabilities."""

import os
import subprocess
import sys
from collections import Counter

import numpy as np
import pytest
from scipy.stats import chisquare

from seesaw.data.merging import build_adjacency
from seesaw.kernels.walks import draw_walks, make_walker

TAILED_TRIANGLE = [(0, 1, 1), (1, 2, 3), (2, 0, 0.5), (2, 3, 2), (3, 4, 1)]


def adjacency(edges, nodes, *, weighted=True, directed=False):
    sources, targets, weights = map(np.array, zip(*edges, strict=True))
    weights = weights if weighted else None
    return build_adjacency(sources, targets, weights, nodes, directed=directed)[0]


def test_first_steps_follow_the_weights():
    weights = np.array([99, 1, 20, 0.5, 7])
    star = adjacency([(0, leaf + 1, w) for leaf, w in enumerate(weights)], 6)
    steps = draw_walks(make_walker(star), np.zeros(200_000), 2, seed=1)[:, 1]
    assert chisquare(np.bincount(steps)[1:], weights / weights.sum() * len(steps)).pvalue > 1e-4


@pytest.mark.parametrize(("p", "q"), [(1, 1), (0.25, 4), (4, 0.25), (0.1, 0.5), (300, 300)])
@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("directed", [False, True])
def test_second_order_steps_follow_node2vec(p, q, weighted, directed):
    edges = TAILED_TRIANGLE + ([(2, 1, 1), (3, 2, 4), (4, 0, 1), (1, 3, 1)] if directed else [])
    matrix = adjacency(edges, 5, weighted=weighted, directed=directed)
    dense = matrix.toarray().astype(float)
    walks = draw_walks(make_walker(matrix, p, q), np.arange(150_000) % 5, 3, seed=2)
    seen = Counter(map(tuple, walks.tolist()))
    assert all(dense[a, b] and dense[b, c] for a, b, c in seen)
    for previous, node in zip(*dense.nonzero(), strict=True):
        bias = np.where(dense[previous] > 0, 1, 1 / q)
        bias[previous] = 1 / p
        exact = dense[node] * bias / (dense[node] * bias).sum()
        counts = np.array([seen[previous, node, following] for following in range(5)])
        error = np.sqrt(exact * (1 - exact) / counts.sum())
        assert np.all(np.abs(counts / counts.sum() - exact) <= 4.5 * error + 1e-9)


def test_a_directed_walk_stops_at_a_sink():
    matrix = adjacency([(0, 1, 1), (1, 0, 1), (2, 3, 1)], 4, directed=True)
    walks = draw_walks(make_walker(matrix), np.array([0, 2, 3]), 4, seed=0)
    assert walks.tolist() == [[0, 1, 0, 1], [2, 3, -1, -1], [3, -1, -1, -1]]


def test_a_seed_fixes_the_walks():
    walker = make_walker(adjacency(TAILED_TRIANGLE, 5), 0.5, 2)
    first, again, other = (draw_walks(walker, np.arange(5), 30, seed) for seed in (3, 3, 4))
    assert np.array_equal(first, again)
    assert not np.array_equal(first, other)


def test_a_large_star_needs_memory_linear_in_its_edges():
    star = adjacency([(0, leaf, 1) for leaf in range(1, 50_001)], 50_001)
    walker = make_walker(star, q=0.5)
    assert sum(part.nbytes for part in walker if isinstance(part, np.ndarray)) < 40 * star.nnz
    walks = draw_walks(walker, np.arange(1, 50_001), 5, seed=0)
    assert (walks[:, 1::2] == 0).all()
    assert len(np.unique(walks[:, 2])) > 30_000


def test_isolated_first_and_last_nodes_stay_in_bounds(tmp_path):
    script = """
import numpy as np
from seesaw.data.merging import build_adjacency
from seesaw.kernels.walks import draw_walks, make_walker
edges = np.array([1, 2, 3]), np.array([2, 3, 1]), np.array([1.0, 2, 3])
matrix = build_adjacency(*edges, 5, directed=False)[0]
walks = draw_walks(make_walker(matrix, 0.5, 2), np.arange(500) % 5, 9, 0)
moved = walks[walks[:, 1] >= 0]
assert len(moved) == 300 and matrix.toarray()[moved[:, :-1], moved[:, 1:]].all()
"""
    checked = os.environ | {"NUMBA_BOUNDSCHECK": "1", "NUMBA_CACHE_DIR": str(tmp_path)}
    subprocess.run([sys.executable, "-c", script], env=checked, check=True)
