"""Trees predict without LightGBM, and can train in a process that never loads torch."""

import os
import signal
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import lightgbm
import numpy as np
import pytest

import seesaw
from seesaw.method import booster
from seesaw.method.boosting import Boosting
from seesaw.method.forest import tree_predictor
from seesaw.runtime import Progress, Runtime

RNG = np.random.default_rng(0)
ROWS = RNG.normal(size=(900, 6)).astype(np.float32)
CLASSES = (ROWS[:, :3] + RNG.normal(size=(900, 3))).argmax(axis=1)
ROWS[RNG.random(ROWS.shape) < 0.2] = 0
ROWS[:, :2][RNG.random((900, 2)) < 0.1] = np.nan
BINARY = {"objective": "binary"}


def as_array(text):
    return np.frombuffer(text.encode(), np.uint8)


def trained(settings):
    labels = CLASSES if "num_class" in settings else CLASSES == 0
    return lightgbm.train(settings | {"verbose": -1}, lightgbm.Dataset(ROWS, labels), 20)


@pytest.mark.parametrize(
    "settings",
    [
        BINARY,
        {"objective": "l2"},
        {"objective": "multiclass", "num_class": 3},
        {"objective": "multiclass", "num_class": 4},  # the absent class has trees of one leaf
        BINARY | {"zero_as_missing": True},
        BINARY | {"min_data_in_leaf": 900},
    ],
    ids=str,
)
@pytest.mark.parametrize("raw_score", [False, True])
def test_predictions_equal_lightgbms_to_the_bit(settings, raw_score):
    model = trained(settings)
    odd = RNG.choice([np.nan, np.inf, -np.inf, 0, 1e-36, -1e-36, 1], (300, 6))
    rows = np.vstack([ROWS, odd]).astype(np.float32)
    found = tree_predictor(as_array(model.model_to_string()))(rows, raw_score=raw_score)
    np.testing.assert_array_equal(found, model.predict(rows, raw_score=raw_score), strict=True)


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("left_child=1 ", "left_child=0 "),
        ("left_child=1 ", "left_child=99999 "),
        ("left_child=1 ", "left_child=-99999 "),
        ("split_feature=0 ", "split_feature=6 "),
        ("threshold=", "threshold=1 "),
    ],
)
def test_damaged_trees_are_refused(old, new):
    text = trained(BINARY).model_to_string()
    with pytest.raises(seesaw.SeesawError, match="damaged"):
        tree_predictor(as_array(text.replace(old, new)))(ROWS)


class Calling(Progress):
    def __init__(self, advance):
        self.advance = advance


def boost(advance=lambda fraction: None, deadline=None, objective=BINARY):
    train, val = (ROWS[:600], CLASSES[:600] == 0, None), (ROWS[600:], CLASSES[600:] == 0)
    runtime = Runtime(1, progress=Calling(advance), deadline=deadline)
    model, facts = Boosting().boost(objective, train, val, 0, runtime)
    return model.tobytes(), facts


@pytest.fixture
def worker(monkeypatch):
    """Train as on macOS, and give the function that returns the worker's process id."""
    monkeypatch.setattr(booster, "NEEDS_OWN_PROCESS", True)
    return lambda: booster._worker(os.getpid()).submit(os.getpid).result()


def test_one_worker_gives_the_same_models(worker, monkeypatch):
    process, found, steps = worker(), (boost(), boost(deadline=0)), []
    assert worker() == process != os.getpid()
    monkeypatch.setattr(booster, "NEEDS_OWN_PROCESS", False)
    assert found == (boost(steps.append), boost(deadline=0))
    assert len(steps) == found[0][1]["rounds"] + 30
    assert (found[1][1]["rounds"], found[1][1]["cut_short"]) == (1, True)


def test_ctrl_c_ends_the_worker(worker, monkeypatch):
    process = worker()
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr("loky.Future.result", lambda self: signal.raise_signal(signal.SIGINT))
        boost()
    with pytest.raises(ProcessLookupError):
        os.kill(process, 0)
    assert boost()[1]["rounds"] > 1


def test_a_worker_that_dies_or_fails_costs_one_trial(worker):
    os.kill(worker(), signal.SIGKILL)
    with pytest.raises(RuntimeError, match="terminated"):
        boost()
    with pytest.raises(RuntimeError, match="Unknown objective"):
        boost(objective={"objective": "no such loss"})
    assert boost()[1]["rounds"] > 1


def test_a_process_that_may_start_no_other_trains_by_itself(worker, monkeypatch):
    monkeypatch.setattr("multiprocessing.current_process", lambda: SimpleNamespace(daemon=True))
    monkeypatch.setattr(booster, "_worker", None)
    assert boost()[1]["rounds"] > 1


AS_ON_MACOS = """
import os, sys, torch, seesaw
from pathlib import Path
from seesaw.method import booster

booster.NEEDS_OWN_PROCESS = True
graph = seesaw.read("edges.csv", nodes="nodes.csv")
seesaw.compare(graph, "label", methods="graph-trees", seeds=1).model.predict(graph)
worker = booster._worker(os.getpid()).submit(os.getpid).result()
ours, its = (Path(f"/proc/{pid}/maps").read_text() for pid in ("self", worker))
print(["libtorch" in ours, "lib_lightgbm" in ours, "libtorch" in its, "lib_lightgbm" in its])
"""


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_no_process_holds_both_libraries(cache):
    folder = Path(__file__).with_name("saved") / "format-1"
    found = subprocess.check_output([sys.executable, "-c", AS_ON_MACOS], cwd=folder)
    assert found.decode().strip() == "[True, False, False, True]"
