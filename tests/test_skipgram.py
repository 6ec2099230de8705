import numpy as np
import polars as pl
import pytest
from scipy.special import expit

import seesaw
from seesaw.kernels.skipgram import Tables, _gather, _update, make_room


@pytest.mark.parametrize("tied", [False, True])
def test_an_update_is_the_gradient_of_negative_sampling(tied):
    rng = np.random.default_rng(0)
    contexts = rng.normal(0, 0.6, (12, 32)).astype(np.float32)
    targets = contexts if tied else rng.normal(0, 0.6, (12, 32)).astype(np.float32)
    window, group = np.array([0, 1, 0, 2]), np.array([5, 6, 7, 7, 8, 9])
    goals, rates = np.eye(8, dtype=np.float32)[0], np.full(8, 0.1, np.float32)
    step = 0.1 * (goals[:6] - expit(contexts[window] @ targets[group].T))
    expected_contexts = contexts.copy()
    expected_targets = expected_contexts if tied else targets.copy()
    np.add.at(expected_contexts, window, step @ targets[group])
    np.add.at(expected_targets, group, step.T @ contexts[window])

    unused = np.empty(0, np.float32)
    tables = Tables(contexts, targets, unused, unused, np.empty(0, np.int32))
    room = make_room(2)._replace(goals=goals, rates=rates)
    assert _gather(np.array([0, 1, 5, 0, 2]), 2, 0, 4, room) == 3
    _update(tables, room, 3, group, group, 0)
    np.testing.assert_allclose(contexts, expected_contexts, atol=1e-4)
    np.testing.assert_allclose(targets, expected_targets, atol=1e-4)


@pytest.mark.parametrize(
    "settings", [{}, {"dim": 13}, {"negatives": 1}, {"negatives": 9}, {"q": 4}]
)
def test_weights_alone_reveal_two_groups(settings):
    pairs = [(a, b, 50 if a % 2 == b % 2 else 1) for a in range(40) for b in range(a)]
    graph = seesaw.read(pl.DataFrame(pairs, ["source", "target", "weight"], orient="row"))
    vectors = seesaw.embed(graph, **settings).vectors
    assert vectors.shape == (40, settings.get("dim", 128))
    centred = vectors - vectors.mean(axis=0)
    parity = np.array(graph.ids, int) % 2
    assert np.array_equal(centred @ centred[0] > 0, parity == parity[0])


@pytest.mark.parametrize("settings", [{"window": 40}, {"lr": 0.1}])
def test_nodes_that_fill_their_own_windows_stay_stable(settings):
    pairs = pl.DataFrame({"source": range(0, 60, 2), "target": range(1, 60, 2)})
    assert np.abs(seesaw.embed(seesaw.read(pairs), threads=1, **settings).vectors).max() < 5
