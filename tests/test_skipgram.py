import numpy as np
import polars as pl
import pytest
from scipy.special import expit

import seesaw
from seesaw.kernels.skipgram import GROUP, Tables, _gather, _train_on_path, _update, make_room


def tables_of(contexts, targets):
    unused = np.empty(0, np.float32)
    return Tables(contexts, targets, unused, unused, np.empty(0, np.int32))


@pytest.mark.parametrize("tied", [False, True])
@pytest.mark.parametrize(
    ("of_first", "of_second"),
    [([7], [8]), ([7, 7], [8, 9]), ([7, 7, 8], [7, 7, 8]), ([7, 7, 8, 9, 10], [7, 7, 8, 9, 10])],
)
def test_an_update_is_the_gradient_of_negative_sampling(tied, of_first, of_second):
    rng = np.random.default_rng(0)
    contexts = rng.normal(0, 0.6, (12, 32)).astype(np.float32)
    targets = contexts if tied else rng.normal(0, 0.6, (12, 32)).astype(np.float32)
    expected_contexts = contexts.copy()
    expected_targets = expected_contexts if tied else targets.copy()
    path = np.array([3, 0, 1, 5, 6, 0, 2])  # its centres are 5 and 6, with radii of 2 and 1
    for window, group in (([0, 1, 6, 0], [5, *of_first]), ([5, 0], [6, *of_second])):
        step = 0.1 * (np.eye(len(group))[0] - expit(contexts[window] @ targets[group].T))
        np.add.at(expected_contexts, window, step @ targets[group])
        np.add.at(expected_targets, group, step.T @ contexts[window])

    room, own = make_room(2, len(of_first), 0.1), np.resize([5, 6, *of_first, *of_second], GROUP)
    assert _gather(path, 3, (2, 1), 0, len(path), room) == 4
    _update(tables_of(contexts, targets), room, 4, 0, own, own, (0, 0))
    np.testing.assert_allclose(contexts, expected_contexts, atol=1e-4)
    np.testing.assert_allclose(targets, expected_targets, atol=1e-4)


@pytest.mark.parametrize("length", [1, 2, 7, 8])
@pytest.mark.parametrize("negatives", [1, 2, 5, 6, 13])
def test_pairs_and_negatives_are_trained_as_often_as_in_word2vec(length, negatives):
    reach, rate, rounds, noise = 3, 1e-7, 2000, 15
    # Each context is a column of its own, and steps are tiny, so a target's row counts its pairs.
    contexts, targets = np.eye(16, dtype=np.float32), np.zeros((16, 16), np.float32)
    room, path = make_room(reach, negatives, rate), np.arange(length)
    groups = np.full((4, len(room.goals) * GROUP), noise)
    for state in np.random.default_rng(0).integers(2**63, size=rounds).astype(np.uint64):
        _train_on_path(tables_of(contexts, targets), path, state, groups, reach, rate, room)
    counts = targets[:, :length] / (0.5 * rate * rounds)
    apart = np.abs(path - path[:, None])
    chances = (apart > 0) * (reach + 1 - apart).clip(0) / reach
    np.testing.assert_allclose(counts[:length], chances, atol=0.05)
    np.testing.assert_allclose(-counts[noise], negatives * counts[:length].sum(axis=0), rtol=0.01)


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
