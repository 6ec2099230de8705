"""Ray, in namespaces of its own: its defaults may contact outside addresses."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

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
    return json.loads((folder / "found.json").read_text())


def test_a_head_alone_is_refused(found):
    message, is_still_joined = found["head alone"]
    assert "No machine of the Ray cluster offers a CPU" in message
    assert not is_still_joined


def test_two_nodes_give_the_local_results_though_a_worker_is_killed(found):
    on_cluster, local = found["whole"]
    assert "_work" in found["killed"]
    assert on_cluster == local
    assert found["graph sent"] == 2  # once for the comparison, and once for the study


def test_a_graph_that_fits_no_node_is_sent_in_pieces_and_gives_the_same(found):
    on_cluster, local = found["spread"]
    assert "RayTrainWorker" in found["killed"]
    assert found["pieces sent"] > 20
    assert not found["sent again"]
    assert on_cluster["others"] == local["others"]
    assert on_cluster["gnn"] > local["gnn"] - 0.03 > 0.9
