"""Ray, in namespaces of its own: its defaults may contact outside addresses."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import polars as pl
import polars.selectors as cs
import pytest

import seesaw
from benchmarks.cluster import ISOLATED


@pytest.fixture(scope="module")
def found(tmp_path_factory):
    tools, folder = all(map(shutil.which, ("unshare", "pgrep"))), tmp_path_factory.mktemp("ray")
    if not tools or subprocess.run([*ISOLATED, "true"], capture_output=True).returncode:
        pytest.skip("needs Linux namespaces, to keep Ray off the network")
    script = [sys.executable, Path(__file__).with_name("on_ray.py"), folder]
    paths = os.environ | {"PYTHONPATH": str(Path(__file__).parents[1])}
    subprocess.run([*ISOLATED, *script], env=paths, check=True, timeout=500)
    assert not (folder / "workers").exists()
    return json.loads((folder / "found.json").read_text()) | {"folder": folder}


def test_a_head_alone_is_refused(found):
    message, is_still_joined = found["head alone"]
    assert "No machine of the Ray cluster offers a CPU" in message
    assert not is_still_joined


def test_two_nodes_give_the_local_results_though_a_worker_is_killed(found):
    on_cluster, local = found["whole"]
    assert "_work" in found["killed"]
    assert on_cluster == local
    assert found["graph sent"] == 2  # once for the comparison, and once for the study


def test_a_long_log_is_shuffled_between_the_nodes_and_gives_the_local_predictions(found):
    on_cluster, local = found["long log"]
    assert found["partitions sent"] > 20
    assert on_cluster == local


def test_a_graph_in_memory_that_fits_no_node_is_sent_in_pieces_and_gives_the_same(found):
    on_cluster, local = found["spread"]
    assert found["pieces sent"] > 10
    assert not found["sent again"]
    assert on_cluster == local


@pytest.mark.parametrize("fact", ["ids", "degrees", "notes", "homophily"])
def test_files_that_are_read_into_shards_give_the_same_graph(found, fact):
    on_cluster, local = found["files"]
    assert "spread over a cluster" in on_cluster["refusal"]
    assert local["refusal"] == [len(local["ids"])] * 2
    expected = pytest.approx(local[fact], rel=1e-12) if fact == "homophily" else local[fact]
    assert on_cluster[fact] == expected


def test_directed_lists_with_kinds_of_nodes_are_read_into_shards_too(found):
    on_cluster, local = found["kinds"]
    assert [on_cluster.pop("is spread"), local.pop("is spread")] == [True, False]
    assert on_cluster == local


def test_methods_on_those_shards_score_the_same_though_workers_are_killed(found):
    on_cluster, local = (each["board"] for each in found["files"])
    assert {"RayTrainWorker", "Shard"} <= set(found["killed"])
    assert on_cluster.pop("gcn:epochs=2")["notes"] == ["it needs the whole graph on one machine"]
    for method, row in on_cluster.items():
        assert row["status"] == "ok", row["notes"]
        ours, theirs = row["val"]["mean"], local[method]["val"]["mean"]
        assert ours == pytest.approx(theirs, abs=0.04 * method.startswith(("sage", "mlp")))
        assert ours > 0.5


def test_their_predictions_are_written_in_parts_and_the_model_serves_on_one_machine(found):
    folder = Path(found["folder"])
    assert not (folder / "out-driver" / "predictions.csv").exists()
    written = pl.read_csv(folder / "out-driver" / "predictions" / "part-*.csv")
    more = {"nodes": folder / "nodes.csv", "features": folder / "features.npy"}
    served = seesaw.load(folder / "out-driver").predict(seesaw.read(folder / "edges.csv", **more))
    assert written["id"].cast(pl.String).equals(served["id"])
    written, served = (
        each.filter(written["split"].ne_missing("test")) for each in (written, served)
    )
    np.testing.assert_allclose(written.select(cs.float()), served.select(cs.float()), atol=1e-4)
