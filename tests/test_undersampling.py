"""A model that learned from a sample of the common class gives the chances of all examples."""

import numpy as np
import polars as pl
import pytest

import seesaw
from seesaw.method.undersampling import corrected


def test_the_chances_in_a_log_are_the_planted_ones_in_a_batch_and_live(monkeypatch):
    monkeypatch.setattr("seesaw.method.undersampling._LEAST_COMMON", 0)
    rng, count = np.random.default_rng(0), 12_000
    is_large = rng.random(count) < 0.2
    log = pl.DataFrame(
        {
            "source": rng.integers(300, size=count),
            "target": rng.integers(300, size=count),
            "time": np.arange(count),
            "amount": 1.0 + is_large,
            "flag": (rng.random(count) < np.where(is_large, 0.15, 0.01)).astype(int),
        }
    )
    asked = {"edge_label": "flag", "edge_attributes": "amount", "label_delay": 0}
    method = "history-trees:rounds=60:lr=0.2:leaves=4"
    model = seesaw.compare(log, **asked, methods=method, seeds=1, train_only=True).model
    (weights,) = model._saved.blend.members[0].seeds[0].weights.values()
    assert weights.arrays["plan/kept"][0] < 0.3
    chances = model.predict(log)["p_1"].to_numpy()
    later, is_large = chances[-1800:], is_large[-1800:]
    assert later[is_large].mean() == pytest.approx(0.15, abs=0.05)
    assert later[~is_large].mean() == pytest.approx(0.01, abs=0.012)
    live = model.online(log[:-1]).predict(log[-1:].drop("flag"))["p_1"][0]
    assert live == pytest.approx(chances[-1], abs=1e-6)


def test_even_odds_among_a_tenth_of_one_class_are_ten_to_one():
    found = corrected(np.array([[0.5, 0.5]]), {"kept": np.array([0.1, 1])})
    np.testing.assert_allclose(found, [[10 / 11, 1 / 11]])
