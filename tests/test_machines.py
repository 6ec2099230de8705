"""Machines that are less roomy than a developer's."""

import os
import subprocess
import sys

import pytest

import seesaw
from seesaw import limits

COMMAND = [sys.executable, "-m", "seesaw"]


@pytest.mark.parametrize(
    ("line", "files", "cores"),
    [
        ("0::/pod/job", {"pod/cpu.max": "250000 100000", "pod/job/cpu.max": "max 100000"}, 3),
        ("0::/pod", {"pod/cpu.max": "max 100000"}, 64),
        ("0::/", {"cpu.max": "10000 100000"}, 1),
        ("3:cpu,cpuacct:/", {"cpu/cpu.cfs_quota_us": "400", "cpu/cpu.cfs_period_us": "100"}, 4),
        ("3:cpu,cpuacct:/", {"cpu/cpu.cfs_quota_us": "-1", "cpu/cpu.cfs_period_us": "100"}, 64),
    ],
)
def test_cores_are_counted_within_the_containers_quota(line, files, cores, tmp_path, monkeypatch):
    for name, text in (files | {"cgroup": line}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text + "\n")
    monkeypatch.setattr(limits, "_PROCESS", tmp_path)
    monkeypatch.setattr(limits, "_CGROUPS", tmp_path)
    monkeypatch.setattr(os, "sched_getaffinity", lambda process: range(64), raising=False)
    assert limits.usable_cores() == cores


# Even root can make no folder below a file, and Numba may use only the folder that it is given.
def test_a_machine_where_no_cache_can_be_written(files, tmp_path):
    (tmp_path / "file").touch()
    nowhere = dict.fromkeys(("HOME", "XDG_CACHE_HOME", "NUMBA_CACHE_DIR"), f"{tmp_path}/file/home")
    nowhere["NUMBA_CACHE_LOCATOR_CLASSES"] = "UserProvidedCacheLocator"
    environment = {k: v for k, v in os.environ.items() if k != "SEESAW_CACHE"} | nowhere
    arguments = ["compare", *files, "--label", "label", "--methods", "label-propagation", "-o", "o"]
    done = subprocess.run([*COMMAND, *arguments], env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert "SEESAW_CACHE" in done.stderr
    assert (tmp_path / "o" / "predictions.csv").exists()


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces this limit")
def test_a_cap_on_virtual_memory_loses_no_result(files, tmp_path):
    arguments = ["compare", *files, "--label", "label", "--methods", "linear", "-o", "o"]
    capped = ["sh", "-c", 'ulimit -v 8000000 && exec "$@"', "sh", *COMMAND, *arguments]
    done = subprocess.run([*capped, "--threads", "1"], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert "Traceback" not in done.stderr
    assert all((tmp_path / "o" / name).exists() for name in ("predictions.csv", "report.html"))
    assert seesaw.load(tmp_path / "o").methods == {"linear": 1}


FIRST_STEP = """
import sys
import numpy as np, polars as pl, seesaw

class Watch(seesaw.Progress):
    def advance(self, fraction):
        if "torch" in sys.modules:
            print(sys.modules["torch"].get_num_threads())

rng = np.random.default_rng(0)
nodes = pl.DataFrame({"id": range(60), "x": rng.normal(size=60), "y": ["a", "b"] * 30})
graph = seesaw.read(rng.integers(60, size=(300, 2)).tolist(), nodes=nodes)
seesaw.compare(graph, "y", methods=sys.argv[1], seeds=1, threads=1, device="cpu", progress=Watch())
"""


@pytest.mark.parametrize("method", ["linear", "gcn:dim=4:epochs=4"])
def test_the_step_that_first_loads_torch_keeps_to_its_threads(method, tmp_path):
    roomy = os.environ | {"MKL_NUM_THREADS": "2", "SEESAW_CACHE": str(tmp_path)}
    command = [sys.executable, "-c", FIRST_STEP, method]
    done = subprocess.run(command, env=roomy, capture_output=True, text=True, check=True)
    assert set(done.stdout.split()) == {"1"}
