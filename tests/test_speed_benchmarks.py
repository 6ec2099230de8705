"""What the speed benchmarks rest on. Nothing here is timed."""

import json
import sys
from dataclasses import replace

import numpy as np
import pytest

import seesaw
from benchmarks import generated
from benchmarks.common import run_process
from benchmarks.speed import epochs, quality
from benchmarks.speed.peers import command_of

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="the benchmarks need wait4")


def test_a_process_is_charged_its_own_memory_and_not_ours():
    idle, hungry = (run_process(sys.executable, "-c", f"b'x' * {size}") for size in (1, 3 * 10**8))
    assert idle.gigabytes < 0.1
    assert hungry.gigabytes == pytest.approx(0.3, abs=0.05)


def test_pandas_and_seesaw_read_the_same_generated_graph(tmp_path):
    generated.write_edges(30_000, path := tmp_path / "edges.csv")
    graph = seesaw.read(path)
    found = json.loads(run_process(*command_of("pandas"), path).output)
    assert found == {"nodes": graph.num_nodes, "edges": graph.num_edges}
    assert graph.degrees.max() > 100 * np.median(graph.degrees)


def test_the_timed_epochs_learn_the_labels(graph, tmp_path, monkeypatch):
    monkeypatch.setattr(seesaw, "read", lambda _: replace(graph, label="label"))
    epochs.write_arrays("planted", path := tmp_path / "graph.npz")
    process = run_process(sys.executable, "-m", "benchmarks.speed.our_epochs", path, "gcn", 20)
    assert process.report["quality"] > 0.8


def test_quality_tells_the_truth_from_noise():
    rng = np.random.default_rng(0)
    labels = np.eye(8, dtype=bool)[rng.integers(8, size=400)]
    assert quality.micro_f1(labels * 5.0, labels) == 1
    assert quality.micro_f1(rng.normal(size=(400, 8)), labels) < 0.2
    pairs = rng.integers(400, size=(2000, 2))
    alike = (labels[pairs[:, 0]] == labels[pairs[:, 1]]).all(axis=1)
    assert quality.link_auc(labels * 1.0, pairs, alike) == 1
