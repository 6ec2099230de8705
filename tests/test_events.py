"""The index of events, against a plain search of every event."""

import numpy as np
import pytest

from seesaw.data.events import EventIndex, usual_gap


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
