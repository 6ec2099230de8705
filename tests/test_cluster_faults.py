"""What steps ask of a cluster and how its faults are met, with a stand-in for Ray's scheduler."""

import time
from types import SimpleNamespace

import pytest
from ray import exceptions

import seesaw
from seesaw.engine import cluster
from seesaw.errors import OutOfTimeError
from seesaw.features.data import Data
from seesaw.method.base import Step
from seesaw.method.catalogue import METHODS
from seesaw.runtime import Progress, Runtime

HEAD, WORKER = {"memory": 1e9}, {"CPU": 2, "memory": 1e9}


class Ray:
    """Runs a task in this process when its result is asked for, unless the cluster `is_busy`."""

    exceptions = exceptions

    def __init__(self, *machines, is_busy=False):
        self.machines, self.is_busy, self.asked, self.cancelled = list(machines), is_busy, [], []

    def nodes(self):
        return [{"Alive": True, "Resources": machine} for machine in self.machines]

    def cluster_resources(self):
        return {"GPU": sum(machine.get("GPU", 0) for machine in self.machines)}

    def remote(self, work=None, **fixed):
        if work is None:
            return lambda work: self.remote(work, **fixed)

        def options(**needs):
            self.asked.append(fixed | needs)
            return SimpleNamespace(remote=lambda *arguments: lambda: work(*arguments))

        return SimpleNamespace(options=options)

    def put(self, value):
        return value.copy()

    def wait(self, tasks, **options):
        return ([], tasks) if self.is_busy else (tasks, [])

    def get(self, task):
        return task()

    def cancel(self, task, force):
        self.cancelled.append(task)


class Heard(Progress, list):
    note = list.append


@pytest.fixture
def train(graph, cache):
    def run(ray, device="auto", runtime=None, dim=4):
        method = METHODS["walk-gcn"].with_settings({"dim": dim, "max_updates": 1})
        step = Step(method, Data(graph.adjacency, graph.features), None, 0)
        return cluster.RayExecutor(ray, 1, device).run(step, runtime or Runtime(1))

    return run


def test_a_step_reserves_its_memory_up_to_the_largest_machines(train):
    ray, small = Ray(HEAD, WORKER), Ray(HEAD, {"CPU": 1, "memory": 1000})
    for where, dim in ((ray, 4), (ray, 64), (small, 8)):
        train(where, dim=dim)
    assert 0 < ray.asked[0]["memory"] < ray.asked[1]["memory"] < 1e9
    assert small.asked == [{"num_cpus": 1, "memory": 1000}]


def test_a_step_that_is_late_is_cancelled(train, monkeypatch):
    monkeypatch.setattr(cluster, "_LEAST_GRACE", 0)
    ray = Ray(WORKER, is_busy=True)
    with pytest.raises(OutOfTimeError, match="did not finish it in time"):
        train(ray, runtime=Runtime(1, deadline=time.monotonic()))
    assert len(ray.cancelled) == 1


@pytest.mark.parametrize("left", [HEAD, {"CPU": 1, "memory": 1000}])
def test_a_step_does_not_wait_for_a_machine_that_is_gone(train, left):
    ray = Ray(left, WORKER)
    ray.wait = lambda tasks, **options: ray.machines.remove(WORKER) or ([], tasks)
    with pytest.raises(RuntimeError, match="no longer has a machine"):
        train(ray)
    assert len(ray.cancelled) == 1


@pytest.mark.parametrize(
    ("machines", "device", "warnings"),
    [
        ([WORKER], "cuda", 1),
        ([HEAD | {"GPU": 1}, WORKER], "auto", 1),  # a step also needs a CPU
        ([WORKER], "auto", 0),
        ([WORKER | {"GPU": 1}], "cpu", 0),
    ],
)
def test_a_gpu_that_was_expected_and_is_not_used_is_reported_once(
    train, machines, device, warnings
):
    ray, runtime = Ray(*machines), Runtime(1, progress=Heard())
    for each in (runtime.unheard(), runtime, runtime):
        train(ray, device, each)
    assert [note.code for note in runtime.progress] == ["cluster-without-gpu"] * warnings
    assert "num_gpus" not in ray.asked[0]


def test_a_worker_that_cannot_use_its_gpu_says_so(train, monkeypatch):
    monkeypatch.setattr(cluster, "failure_on", lambda device: "no kernel image")
    ray, heard = Ray(WORKER | {"GPU": 1}), Heard()
    assert "vectors" in train(ray, runtime=Runtime(1, progress=heard)).arrays
    on_gpu, on_cpu = ray.asked
    assert (on_gpu["num_gpus"], on_gpu["max_calls"], "num_gpus" in on_cpu) == (1, 1, False)
    assert "train on CPUs" in heard[0]
    assert "no kernel image" in heard[0]


@pytest.mark.parametrize("kind", [exceptions.ObjectStoreFullError, exceptions.OutOfDiskError])
@pytest.mark.parametrize("call", ["put", "get"])
def test_a_full_object_store_is_explained(graph, cache, monkeypatch, kind, call):
    def fail(value):
        raise kind() if call == "put" else exceptions.RayTaskError("_work", "", kind())

    ray = Ray(WORKER)
    vars(ray).update({call: fail, "is_initialized": lambda: True})
    monkeypatch.setattr(cluster, "require_extra", lambda *names: ray)
    with pytest.raises(seesaw.SeesawError, match=r"store is full.*--object-store-memory"):
        seesaw.compare(graph, "label", methods="linear", seeds=1, cluster="stand-in")
