"""A graph spread over three Ray nodes on this machine: python -m benchmarks.cluster [NODES]

Ray runs in Linux namespaces of its own, where there is only loopback, as its defaults may contact
outside addresses. So the bytes that loopback carries are those that would cross a network.
"""

import fcntl
import json
import os
import signal
import socket
import struct
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from unittest import mock

import numpy as np

import seesaw
from benchmarks import generated
from benchmarks.common import SEESAW, empty_cache, run_process, store
from seesaw.engine.cluster import executor_at
from seesaw.engine.trainer import Trainer
from seesaw.features.attributes import node_attributes
from seesaw.features.data import Data
from seesaw.features.neighbours import Neighbours
from seesaw.method.catalogue import resolve
from seesaw.remote import RemoteEdges
from seesaw.runtime import Runtime
from seesaw.tasks.base import Question
from seesaw.tasks.catalogue import make_task

ISOLATED = [
    "unshare",
    "--map-root-user",
    "--net",
    "--pid",
    "--fork",
    "--mount-proc",
    "--kill-child",
]
GNN = "sage:batching=neighbours:roots=1024:dim=64:max_updates=200:check_every=200"
_SIOCSIFFLAGS, _UP = 0x8914, 1


@contextmanager
def local_cluster(store_bytes=10**8):
    """Yield a Ray cluster that has only a head. The process must have been started `ISOLATED`."""
    assert [name for _, name in socket.if_nameindex()] == ["lo"], "Ray must not reach a network"
    with socket.socket() as control:
        fcntl.ioctl(control, _SIOCSIFFLAGS, struct.pack("16sH14x", b"lo", _UP))
    # By default Ray's workers give way to every other program, and starve on a busy machine.
    os.environ.update(RAY_USAGE_STATS_ENABLED="0", RAY_worker_niceness="0")
    from ray.cluster_utils import Cluster

    cluster = Cluster()
    cluster.add_node = partial(
        cluster.add_node, include_dashboard=False, object_store_memory=store_bytes
    )
    try:
        cluster.add_node(num_cpus=0)
        yield cluster
    finally:
        cluster.shutdown()


def processes(title: str) -> list[int]:
    found = subprocess.run(["pgrep", "-f", f"^ray::{title}"], capture_output=True, text=True)
    return list(map(int, found.stdout.split()))


def kill_one(title: str, killed: list, once=lambda: True) -> None:
    """In the background, kill the first worker whose title starts so, `once` that returns true."""

    def wait_and_kill():
        while not (once() and (found := processes(title))):
            time.sleep(0.05)
        os.kill(found[0], signal.SIGKILL)
        killed.append(title)

    threading.Thread(target=wait_and_kill, daemon=True).start()


def after_a_checkpoint():
    """Return a function that says whether the next training has written a checkpoint."""
    import ray

    from seesaw.engine.shards.cluster import RayShards

    jobs, finished = [], RayShards._finished

    def noted(self, job):
        RayShards._finished = finished
        jobs.append(job)
        return finished(self, job)

    RayShards._finished = noted
    return lambda: jobs and ray.get(jobs[0].keeper.get.remote("checkpoint"))


def _moved() -> int:
    return int(Path("/proc/net/dev").read_text().split("lo:")[1].split()[0])


def _watch(held: dict) -> None:
    """Note the most that a shard, a training worker and a parser hold outside mapped files."""
    while not time.sleep(1):
        for title in ("Shard", "RayTrainWorker", "MapWorker"):
            for process in processes(title):
                words = subprocess.getoutput(f"grep -s RssAnon /proc/{process}/status").split()
                held[title] = max(held.get(title, 0), round(int(words[1]) / 1e6, 2) if words else 0)


def _measured(files: dict, trainer: Trainer, killed: list | None = None) -> tuple[dict, dict]:
    """Return the results of each piece of work, and its seconds and bytes for each edge."""
    results, costs, began = {}, {}, (time.perf_counter(), _moved())
    graph = seesaw.read(**files)
    data = Data(graph.adjacency, node_attributes(graph, ["label"]).matrix)

    def note(name: str, started: float, before: int) -> None:
        costs[name] = {
            "seconds": round(time.perf_counter() - started, 1),
            "bytes_per_edge": round((_moved() - before) / graph.num_edges, 1),
        }

    note("reading", *began)
    trainer, task = trainer.for_graph(graph), make_task(graph, Question("label"), 0)
    assert isinstance(graph.adjacency, RemoteEdges) == ("cluster" in files)
    works = {
        "means": lambda: Neighbours(graph.adjacency, trainer.runtime).means(data.attributes),
        "fastrp": lambda: (
            resolve("fastrp:dim=64:hops=4").fit(data, None, 0, trainer).outputs.vectors
        ),
        "gnn": lambda: (
            trainer.fit(resolve(GNN), data, task.supervision, 0)
            .outputs.steps["part0"]
            .arrays["scores"]
        ),
    }
    with empty_cache(), trainer.runtime.limit_threads():
        for name, work in works.items():
            if killed is not None and name == "means":
                kill_one("Shard.times", killed)
            if killed is not None and name == "gnn":
                kill_one("RayTrainWorker", killed, after_a_checkpoint())
            began, result = (time.perf_counter(), _moved()), work()
            note(name, *began)
            results[name] = result[:]
    costs["test"] = round(100 * task.score(results["gnn"], "test"), 2)
    print(costs, flush=True)
    return results, costs


def _whole_command(files: dict, folder: Path) -> dict:
    """Go from the files to predictions in parts, as a user would."""
    flags = [word for name in files if name != "edges" for word in (f"--{name}", files[name])]
    flags += ["--label", "label", "--methods", "sign-linear:cases=30000", "--seeds", 1]
    process = run_process(*SEESAW, "compare", files["edges"], *flags, "-q", "-o", folder)
    test = json.loads((folder / "results.json").read_bytes())["delivered"]["test"]
    return {
        "seconds": round(process.seconds),
        "gigabytes outside mapped files": round(process.unmapped_gigabytes, 2),
        "test": round(100 * test, 2),
        "parts": len(list(folder.glob("predictions/*"))),
    }


def main(nodes: int) -> None:
    held, killed = {}, []
    with tempfile.TemporaryDirectory() as scratch, local_cluster(2 * 10**8) as cluster:
        names = {"edges": "e.csv", "nodes": "n.csv", "features": "x.npy"}
        files = {role: Path(scratch, name) for role, name in names.items()}
        generated.write_edges(nodes, files["edges"])
        generated.write_nodes(nodes, files["nodes"], files["features"], columns=32)
        local, report = _measured(files, Trainer(Runtime(1)))
        report["compare"] = _whole_command(files, Path(scratch, "local"))
        for _ in range(3):
            cluster.add_node(num_cpus=1, memory=1000 * nodes)
        files |= {"cluster": cluster.address}
        threading.Thread(target=_watch, args=[held], daemon=True).start()
        command = _whole_command(files | {"memory": f"{nodes / 1e6}GB"}, Path(scratch, "spread"))
        print("The whole command:", command, flush=True)
        # This process holds the results of one machine, so it cannot be given a real bound.
        with (
            executor_at(cluster.address, 1, "cpu") as executor,
            mock.patch("seesaw.engine.shards.reading.memory_allowed", return_value=0),
        ):
            (spread, costs), (harmed, again) = (
                _measured(files, Trainer(Runtime(1), executor), k) for k in (None, killed)
            )
    found = {
        "one machine": report,
        "three nodes": costs | {"compare": command},
        "with workers killed": again | {"killed": killed},
        "equal to one machine": [
            name for name in local if np.array_equal(local[name], spread[name])
        ],
        "equal after the kills": [
            name for name in local if np.array_equal(harmed[name], spread[name])
        ],
        "gigabytes": held,
    }
    store("cluster", {str(nodes): found})
    print(*(f"{name}: {value}" for name, value in found.items()), sep="\n")


if __name__ == "__main__":
    if os.getpid() == 1:
        main(int(sys.argv[1]) if sys.argv[1:] else 10**6)
    else:
        os.execvp("unshare", [*ISOLATED, sys.executable, "-m", "benchmarks.cluster", *sys.argv[1:]])
