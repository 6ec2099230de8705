"""Every method on a fake accelerator and on a GPU if there is one, and the choice of a device."""

import json
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pins
import pytest
import torch

import seesaw
from seesaw import devices
from seesaw.method.catalogue import resolve_all
from seesaw.runtime import Progress, Runtime

FURTHER = ("exact", "images", "own", "network regression", "network multilabel")


@pytest.fixture(scope="module", params=["fake", *["cuda"] * torch.cuda.is_available()])
def outcomes(tmp_path_factory, request):
    folder, script = (
        tmp_path_factory.mktemp("device"),
        Path(__file__).with_name("on_accelerator.py"),
    )
    command = [sys.executable, script, request.param]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    assert not done.returncode, done.stderr[-3000:]
    return json.loads((folder / "found.json").read_text())


@pytest.mark.parametrize("case", [*pins.cases(), *FURTHER])
def test_a_case_trains_on_an_accelerator_and_serves_the_same_on_the_cpu(outcomes, case):
    found = outcomes[case]
    assert "error" not in found, found["error"]
    assert found["difference"] < 1e-4
    assert found["operations"]["serving on the CPU"] == 0
    methods = resolve_all(pins.cases()[case]["methods"]).values() if case not in FURTHER else ()
    if case in FURTHER or any(step.uses_device for method in methods for step in method.steps):
        assert found["operations"]["training"] > 0


@pytest.fixture
def unusable_card(monkeypatch):
    """A card that PyTorch calls available, and for which it has no code."""

    def ones(*sizes, device=None):
        if device == "cuda":
            raise RuntimeError("CUDA error: no kernel image is available")
        return real(*sizes)

    real = torch.ones
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch, "ones", ones)
    devices.failure_on.cache_clear()
    yield
    devices.failure_on.cache_clear()


def test_auto_leaves_a_card_that_cannot_run_and_says_so_once(unusable_card):
    heard, progress = [], Progress()
    progress.note = heard.append
    runtime = Runtime.checked(1, "auto", progress)
    assert [runtime.torch_device, replace(runtime, deadline=1).torch_device] == ["cpu", "cpu"]
    assert len(heard) == 1
    assert "no kernel image" in heard[0]


def test_a_named_card_that_cannot_run_is_refused(unusable_card, graph):
    with pytest.raises(seesaw.SeesawError, match=r"no kernel image.*device=.?cpu"):
        seesaw.compare(graph, "label", device="cuda")


def test_a_network_too_large_for_the_card_is_skipped(graph, monkeypatch):
    monkeypatch.setattr("seesaw.engine.trainer.memory_left_on", lambda device: 1000)
    result = seesaw.compare(graph, "label", methods="label-propagation,gcn", seeds=1)
    rows = {row["method"]: row for row in result.summary["leaderboard"]}
    assert (rows["label-propagation"]["status"], rows["gcn"]["status"]) == ("ok", "skipped")
    assert "GPU memory" in rows["gcn"]["notes"][0]
