"""Runs on a Ray head and two workers. test_cluster.py starts it where there is only loopback."""

import fcntl
import json
import os
import signal
import socket
import struct
import subprocess
import sys
import threading
import time
from pathlib import Path

assert [name for _, name in socket.if_nameindex()] == ["lo"], "Ray must not reach a network"
SIOCSIFFLAGS, UP = 0x8914, 1
with socket.socket() as control:
    fcntl.ioctl(control, SIOCSIFFLAGS, struct.pack("16sH14x", b"lo", UP))


def kill_a_busy_worker(killed):
    while not killed:
        time.sleep(0.2)
        found = subprocess.run(["pgrep", "-f", "^ray::_work"], capture_output=True, text=True)
        for pid in found.stdout.split()[:1]:
            os.kill(int(pid), signal.SIGKILL)
            killed.append(pid)


def main(folder):
    import ray
    from conftest import planted
    from ray.cluster_utils import Cluster

    import seesaw

    def results(cache, **options):
        os.environ["SEESAW_CACHE"] = str(folder / cache)
        methods = "gcn:dim=8,deepwalk:dim=8,concat:dim=16:epochs=1,graph-trees,gcn:lr=1e30"
        found = seesaw.compare(graph, "label", methods=methods, seeds=2, threads=1, **options)
        study = seesaw.study(
            "degree", graph, "label", methods="gcn:dim=8", seeds=1, threads=1, **options
        )
        measured = study.results.filter(study.results["metric"] != "seconds")
        return [found.predictions.rows(), found.leaderboard.drop("seconds").rows(), measured.rows()]

    os.environ["SEESAW_CACHE"] = str(folder / "workers")
    cluster, graph, killed, sent = Cluster(), planted(), [], []
    try:
        cluster.add_node(num_cpus=0, include_dashboard=False, object_store_memory=10**8)
        try:
            refusal = results("driver", cluster=cluster.address)
        except seesaw.SeesawError as error:
            refusal = [str(error), ray.is_initialized()]
        for _ in range(2):
            cluster.add_node(num_cpus=1, include_dashboard=False, object_store_memory=10**8)
        threading.Thread(target=kill_a_busy_worker, args=[killed], daemon=True).start()
        put, ray.put = ray.put, lambda value: sent.append(value is graph.adjacency) or put(value)
        found = {"cluster": results("driver", cluster=cluster.address), "killed": killed}
    finally:
        cluster.shutdown()
    found |= {"local": results("local"), "graph sent": sum(sent), "head alone": refusal}
    (folder / "found.json").write_text(json.dumps(found))


main(Path(sys.argv[1]))
