"""Ray, in namespaces of its own: its defaults may contact outside addresses."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ISOLATED = [
    "unshare",
    "--map-root-user",
    "--net",
    "--pid",
    "--fork",
    "--mount-proc",
    "--kill-child",
]


def test_two_nodes_give_the_local_results_though_a_worker_is_killed(tmp_path):
    tools = all(map(shutil.which, ("unshare", "pgrep")))
    if not tools or subprocess.run([*ISOLATED, "true"], capture_output=True).returncode:
        pytest.skip("needs Linux namespaces, to keep Ray off the network")
    script = [sys.executable, Path(__file__).with_name("two_nodes.py"), tmp_path]
    quiet = os.environ | {"RAY_USAGE_STATS_ENABLED": "0"}
    subprocess.run([*ISOLATED, *script], env=quiet, check=True, timeout=400)
    found = json.loads((tmp_path / "found.json").read_text())
    message, is_still_joined = found["head alone"]
    assert "No machine of the Ray cluster offers a CPU" in message
    assert not is_still_joined
    assert found["killed"]
    assert found["cluster"] == found["local"]
    assert found["graph sent"] == 2  # once for the comparison, and once for the study
    assert not (tmp_path / "workers").exists()
