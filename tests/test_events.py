"""The index of events, against a plain search of every event."""

import numpy as np
import pytest

from seesaw.data.events import EventIndex, sorted_by, usual_gap
from seesaw.data.live_events import LiveIndex


@pytest.mark.parametrize("count", [0, 1, 300])
@pytest.mark.parametrize("seed", range(3))
def test_a_query_finds_just_the_earlier_events_of_its_key(count, seed):
    rng = np.random.default_rng(seed)
    keys, ties = rng.integers(-1, 9, count) * 10**10, rng.permutation(count)
    times = rng.choice([-1e30, *range(20), np.inf], count)
    asked, cutoffs = rng.integers(-1, 11, 200) * 10**10, rng.integers(22, size=200)
    index = EventIndex(keys, times, ties)
    found = zip(*index.before(asked, cutoffs), index.last(asked, cutoffs, 3), strict=True)
    for key, cutoff, (first, end, last) in zip(asked, cutoffs, found, strict=True):
        rows = [row for row in range(count) if 0 <= key == keys[row] and times[row] < cutoff]
        rows.sort(key=lambda row: (times[row], ties[row]))
        assert [*index.rows[first:end]] == rows
        assert [*index.rows[last[last >= 0]]] == rows[::-1][:3]


def test_the_usual_gap_is_between_the_distinct_times_of_one_key():
    assert usual_gap(np.array([1, 0, 1, 0, 0, 1]), np.array([100.0, 7, 100, 0, 3, 105])) == 4
    assert usual_gap(np.array([0, 1, 1]), np.array([0.0, 5, 5])) is None


def random_events(seed, size):
    """Return an index that was given its events in two goes, and those events."""
    rng = np.random.default_rng(seed)
    keys, times = rng.integers(8, size=150), rng.integers(60, size=150).astype(float)
    values, some = rng.normal(size=(150, 2)).astype(np.float32), [150, 150, 90, 0][seed]
    index = EventIndex(keys, times, values=values, size=size)
    if some < 150:  # first some, and others that are wrong and then put right or taken out
        index, wrong = LiveIndex(2), np.arange(some, 170)
        index.rewrite(np.arange(some), keys[:some], times[:some], values[:some])
        index.rewrite(wrong, wrong % 5, wrong % 61.0, np.ones((len(wrong), 2)))
        index.pooled(np.arange(8).reshape(1, 8, 1), np.array([30.0]))
        for rows in np.array_split(rng.permutation(np.arange(some, 150)), 20):
            index.rewrite(rows, keys[rows], times[rows], values[rows])
        index.rewrite(np.arange(150, 170), np.full(20, -1), np.zeros(20))
    return rng, index, keys, times, values


@pytest.mark.parametrize("size", [None, 8])
@pytest.mark.parametrize("seed", range(4))
def test_aggregates_are_the_totals_of_the_earlier_events(seed, size):
    rng, index, keys, times, values = random_events(seed, size)
    nows, windows = rng.integers(70, size=40).astype(float), np.array([3.0, 20.0])
    cutoffs, asked = nows - 5 * (seed % 2), rng.integers(-1, 10, size=(40, 2))
    found = index.aggregate(asked, cutoffs, windows, nows=nows, prior=2, summed=1)
    for (query, slot), key in np.ndenumerate(asked):
        seen, now = (keys == key) & (times < cutoffs[query]), nows[query]
        expected = [-1, -1, 0, 0]
        if seen.any():
            last = times[seen].max()
            latest = values[seen & (times == last)].mean(axis=0)
            expected = [now - times[seen].min(), now - last, *latest]
        for window in (np.inf, *windows):
            inside = values[seen & (times >= now - window)]
            expected += [len(inside), *inside.sum(axis=0) / (len(inside) + 2), inside[:, 1].sum()]
        np.testing.assert_allclose(found[query, slot], expected, atol=1e-5)


@pytest.mark.parametrize("seed", range(4))
def test_the_latest_events_and_the_pooled_totals_of_their_partners(seed):
    rng, index, keys, times, values = random_events(seed, 8)
    others, asked, cutoffs = (rng.integers(*how) for how in ((0, 8, 150), (0, 8, 40), (0, 70, 40)))
    places = index.last(asked[:, None], cutoffs, 3)
    latest = np.where(places < 0, -1, others[index.rows[places]])
    pooled, order = index.pooled(latest, cutoffs), np.argsort(times, kind="stable")[::-1]
    for query, cutoff in enumerate(cutoffs):
        found = [others[e] for e in order if keys[e] == asked[query] and times[e] < cutoff][:3]
        assert latest[query, 0].tolist() == found + [-1] * (3 - len(found))
        own = [values[(keys == key) & (times < cutoff)] for key in found]
        rows = [[len(v), *v.sum(axis=0) / max(len(v), 1)] for v in own] or [[0, 0, 0]]
        np.testing.assert_allclose(pooled[query, 0], np.mean(rows, axis=0), atol=1e-5)


@pytest.mark.parametrize("spread", [5, 1 << 16, 1 << 40])
def test_rows_are_sorted_as_numpy_sorts_them(spread):
    rng = np.random.default_rng(0)
    keys, times = rng.choice([-3, 0, 1, spread - 4, spread - 3], 400), rng.integers(9, size=400) / 2
    rows = np.flatnonzero(rng.random(400) < 0.8)
    assert np.array_equal(sorted_by(rows, times, keys), rows[np.lexsort((times[rows], keys[rows]))])
