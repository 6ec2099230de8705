"""The search within a budget, on a clock that only work moves."""

from collections import defaultdict
from dataclasses import replace
from types import SimpleNamespace

import pytest

import seesaw
from seesaw.automl import portfolio
from seesaw.method.catalogue import METHODS, resolve
from seesaw.nn.linear import LinearModel


class Clock(seesaw.Progress):
    """Each update of any training takes `tick` seconds."""

    def __init__(self, monkeypatch, tick):
        self.now, self.tick, self.titles = 0.0, tick, []
        for module in (
            "runtime",
            "automl.search",
            "automl.bagging",
            "automl.tuner",
            "engine.budget",
            "engine.executors",
        ):
            clock = SimpleNamespace(monotonic=lambda: self.now, perf_counter=lambda: self.now)
            monkeypatch.setattr(f"seesaw.{module}.time", clock)

    def start(self, title, done, total):
        self.titles.append(title)

    def advance(self, fraction):
        self.now += self.tick


def search(graph, clock, **options):
    return seesaw.compare(graph, "label", threads=1, progress=clock, **options)


def test_the_budget_is_kept_and_what_it_cost_is_said(graph, cache, monkeypatch):
    clock = Clock(monkeypatch, 0.08)
    result = search(graph, clock, time=60)
    assert 45 < clock.now <= 60
    assert clock.titles[:3] == ["majority", "label-propagation", "linear"]
    assert ["no time was left"] in [entry["notes"] for entry in result.summary["leaderboard"]]
    assert result.summary["delivered"]["test"] > 0.9
    assert "too short" not in str(result.summary["notes"])


def test_a_trial_that_is_cut_short_says_so_and_is_not_cached(graph, cache, monkeypatch):
    result = search(graph, Clock(monkeypatch, 1), time=12, methods="gcn:dim=8")
    assert result.leaderboard["status"].to_list() == ["cut short"]
    assert not list(cache.rglob("*.safetensors"))


def test_with_time_to_spare_it_tunes_adds_seeds_and_ends_early(graph, cache, monkeypatch):
    clock = Clock(monkeypatch, 0.001)
    (entry,) = search(graph, clock, time=300, methods="mlp:dim=2:epochs=30").summary["leaderboard"]
    assert clock.now < 30
    assert entry["settings_tried"] > 4
    assert entry["seeds"] == 3
    assert entry["dim"] == 2, "what the user set is not tuned"
    untuned = seesaw.compare(graph, "label", methods="mlp:dim=2:epochs=30", threads=1)
    assert entry["val"]["mean"] > untuned.leaderboard["val_mean"][0]


def test_a_moment_still_delivers_more_than_a_guess_and_says_what_it_needs(
    graph, cache, monkeypatch
):
    summary = search(graph, Clock(monkeypatch, 1), time=0.01).summary
    assert summary["delivered"]["test"] > 0.8
    assert "need about 4 s" in str(summary["notes"])


def test_a_linear_model_stops_inside_its_descent(graph, cache, monkeypatch):
    clock, forward, passes = Clock(monkeypatch, 0), LinearModel.forward, []

    def slow(model):
        clock.now += 1
        passes.append(clock.now)
        return forward(model)

    monkeypatch.setattr(LinearModel, "forward", slow)
    result = search(graph, clock, time=10, methods="linear")
    assert result.leaderboard["status"].to_list() == ["cut short"]
    assert passes[-1] <= 10


@pytest.mark.parametrize("options", [{"time": 300}, {"methods": "linear,graph-linear,mlp"}])
def test_ctrl_c_delivers_the_best_so_far(graph, options):
    class Impatient(seesaw.Progress):
        def start(self, title, done, total):
            if title.startswith("graph-linear"):
                raise KeyboardInterrupt

    result = search(graph, Impatient(), **options)
    assert "interrupted" in result.summary["notes"][-1]
    assert result.summary["delivered"]["test"] > 0.85


def test_a_large_graph_gets_sampled_batches_and_each_family(graph, monkeypatch):
    monkeypatch.setattr("seesaw.automl.size.LARGE_NODES", 100)
    monkeypatch.setattr("seesaw.automl.search.Search._next_tuner", lambda *_: None)
    plan = portfolio.listed("large", defaultdict(bool))[0], ("deepwalk", "deepwalk-sage")
    monkeypatch.setattr(portfolio, "listed", lambda kind, _: {"large": plan}[kind])
    summary = seesaw.compare(graph, "label", time=1e6, seeds=1).summary
    rows = {row["method"]: row for row in summary["leaderboard"]}
    assert rows["sage"]["recipe"]["schedule"]["batching"] == "neighbours"
    assert "sampled neighbours" in str(summary["notes"])
    assert rows["deepwalk-sage"]["recipe"]["extra"]["length"] == 40
    assert min(rows[method]["test"]["mean"] for method in ("sage", "mlp", "deepwalk")) > 0.85


class Slow(Clock):
    """Only the trials with this title take any time, and they take all of it."""

    def __init__(self, monkeypatch, title, tick=40):
        super().__init__(monkeypatch, 0)
        self.title, self.slow_tick = title, tick

    def start(self, title, done, total):
        self.tick = self.slow_tick * title.startswith(self.title)


def test_a_method_cut_short_gives_neither_a_verdict_nor_the_vectors(graph, cache, monkeypatch):
    methods = "majority,label-propagation,mlp:dim=2:lr=1e-9"
    result = search(graph, Slow(monkeypatch, "mlp", 2), time=60, methods=methods)
    assert result.leaderboard.filter(status="cut short")["method"].to_list() == [methods[27:]]
    assert "mlp" not in str(result.verdict[1:])
    assert result.summary["delivered"]["vectors"] is None


def test_a_tuning_trial_cut_short_never_replaces_a_complete_one(graph, cache, monkeypatch):
    # Two updates with the rate of the first settings learn nothing, and one with another rate does.
    method = "gcn:epochs=2:check_every=1"
    monkeypatch.setitem(
        METHODS, "gcn", replace(resolve("gcn:lr=1e-9"), search_space={"lr": (0.05,)})
    )
    result = search(graph, Slow(monkeypatch, "tuning"), time=100, methods=method)
    (entry,) = result.summary["leaderboard"]
    assert (entry["status"], entry["settings"]) == ("ok", {})
    assert entry["settings_tried"] > 1
