"""Steps on a Ray cluster. Workers get their data from the object store, and never touch a disk.

Trials start ahead in threads that wait on the cluster. The ordinary loop follows them, and finds
each step in this machine's cache or about to arrive there.
"""

import copy
import math
import time
import weakref
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import partial
from threading import Lock
from typing import Any

from seesaw.devices import failure_on
from seesaw.engine.executors import (
    Exchange,
    Executor,
    compute,
    is_too_large,
    step_key,
    through_cache,
)
from seesaw.engine.trainer import bytes_needed
from seesaw.errors import OutOfTimeError, SeesawError, first_line, require_extra
from seesaw.features.data import Data
from seesaw.method.base import Step
from seesaw.notes import Message, Note
from seesaw.runtime import Runtime, Shards
from seesaw.store.bundles import Bundle
from seesaw.store.keys import content_key

_MOST_WAITING = 256
_BYTES_OF_A_CELL = 8  # a sparse matrix holds a value and an index
_CHECK_EVERY = 2  # seconds
_LEAST_GRACE = 30  # seconds; a new worker first imports torch, and may compile the kernels
_NO_MACHINE = "the cluster no longer has a machine that can run it"


@contextmanager
def executor_at(address: str | None, threads: int | None, device: str) -> Iterator[Executor]:
    """Join the cluster at an address, if there is one. A step there has `threads`, or one."""
    if address is None:
        yield Executor()
        return
    ray, is_ours = join(address)
    with ExitStack() as leaving:
        if is_ours:
            leaving.callback(ray.shutdown)
        executor = RayExecutor(ray, threads or 1, device)
        leaving.callback(executor.stop)
        yield executor


def join(address: str) -> tuple[Any, bool]:
    """Join a cluster. Return Ray, and whether this call joined it and so should leave it."""
    ray = require_extra("ray", "cluster", Message("`cluster`"))
    is_ours = not ray.is_initialized()
    try:
        if address == "local":
            raise ValueError("that would start a cluster, and not join one")
        if is_ours:
            ray.init(address, log_to_driver=False, logging_level="error")
    except (OSError, ValueError, RuntimeError) as error:
        raise SeesawError(
            f"Cannot join the Ray cluster at {address}: {first_line(error).rstrip('.')}. Give the "
            "address that `ray start --head` printed, on one of the cluster's machines."
        ) from None
    return ray, is_ours


class UnusableGpuError(RuntimeError):
    """Ray gave a worker a GPU on which its PyTorch cannot run."""


class RayExecutor(Executor):
    def __init__(self, ray: Any, threads: int, device: str) -> None:
        self._ray, self._asked = ray, device
        if not (machines := self._machines(1, "cpu")):
            raise SeesawError(
                Message(
                    "No machine of the Ray cluster offers a CPU. Start a worker with ray start "
                    "--address, or leave out `cluster`."
                )
            )
        self.threads = min(threads, *(int(machine["CPU"]) for machine in machines))
        self._why_no_gpu = None if self._machines(1, "cuda") else "no worker has a GPU"
        places = sum(int(machine["CPU"]) // self.threads for machine in machines)
        self._work = {
            "cpu": ray.remote(_work),
            # A process keeps its GPU's memory, and the first GPU that it saw, until it ends.
            "cuda": ray.remote(num_gpus=1, max_calls=1)(_work),
        }
        self._pool = ThreadPoolExecutor(min(places + 1, _MOST_WAITING))
        self._stored: dict[int, Any] = {}
        self._locks: dict[str, Lock] = defaultdict(Lock)
        self._running: set[Any] = set()
        self._is_stopped, self._leaving = False, ExitStack()

    def _machines(self, threads: int, device: str) -> list[dict[str, float]]:
        """Return the resources of the live machines that could run such a step."""
        needs = {"CPU": threads, "GPU": int(device == "cuda")}
        alive = (node["Resources"] for node in self._ray.nodes() if node["Alive"])
        return [has for has in alive if all(has.get(name, 0) >= needs[name] for name in needs)]

    def shards_for(self, needed: float | None) -> Shards | None:
        if needed is not None and not is_too_large(needed, self._machines(self.threads, "cpu")):
            return None
        from seesaw.engine.shards.cluster import RayShards

        shards = RayShards(self.threads)
        self._leaving.callback(shards.close)
        return shards

    def exchange(self) -> Exchange:
        from seesaw.engine.shards.reading import RayCluster

        return RayCluster("")

    def start_ahead(self, trials: Iterable[Callable[[], object]]) -> None:
        # Whatever fails here fails again in the loop that follows, and is reported there.
        for trial in trials:
            self._pool.submit(trial)

    def run(self, step: Step, runtime: Runtime) -> Bundle:
        if step.is_local or runtime.shards:  # the method then hands its work to the shards
            return super().run(step, runtime)
        device = self._device(runtime) if step.method.uses_device else "cpu"
        key = step_key(step, device, self.threads)
        work = partial(self._remote, step, device, runtime)
        try:
            # Trials that share a step wait for it, and don't repeat it.
            with self._locks[content_key(key)]:
                return through_cache(step, key, work, runtime)
        except UnusableGpuError as error:
            self._why_no_gpu = str(error)
            return self.run(step, runtime)

    def _device(self, runtime: Runtime) -> str:
        """Return the device for a torch step, and warn if a GPU was expected and is not used."""
        if self._asked == "cpu":
            return "cpu"
        if not (reason := self._why_no_gpu):
            return "cuda"
        if self._asked != "auto" or self._ray.cluster_resources().get("GPU"):
            said = "On the cluster, networks train on CPUs, because {reason}."
            runtime.note_once(Note.warning("cluster-without-gpu", said, reason=reason))
        return "cpu"

    def _remote(self, step: Step, device: str, runtime: Runtime) -> Bundle:
        if self._is_stopped:
            raise RuntimeError("the run has ended")
        errors = self._ray.exceptions
        try:
            return self._result(step, device, runtime.deadline)
        except errors.RayError as error:
            cause = error.cause if isinstance(error, errors.RayTaskError) else error
            if isinstance(cause, errors.ObjectStoreFullError | errors.OutOfDiskError):
                cause = RuntimeError(
                    "Ray's object store is full. Enlarge it with ray start --object-store-memory, "
                    "or free some space on the disk that it spills to"
                )
            elif isinstance(cause, errors.RayError):
                cause = RuntimeError(f"the cluster lost it: {first_line(cause)}")
            raise cause from None

    def _result(self, step: Step, device: str, deadline: float | None) -> Bundle:
        """Send the step to a worker and wait, for as long as it can still arrive in time."""
        needs = {"num_cpus": self.threads, "memory": self._memory(step, device)}
        # By the wall clock, which machines share, so that the wait for a place counts.
        end = deadline and time.time() + deadline - time.monotonic()
        matrices = [self._in_store(step.data.adjacency), self._in_store(step.data.attributes)]
        sent = (
            replace(step, data=Data(None, None, view=step.data.view)),
            Runtime(self.threads, device),
            end,
        )
        task = self._work[device].options(**needs).remote(*sent, *matrices)
        self._running.add(task)
        now = time.monotonic()
        last = math.inf if deadline is None else now + _allowed(deadline - now)
        try:
            while not self._ray.wait([task], timeout=_CHECK_EVERY, fetch_local=False)[0]:
                if time.monotonic() > last:
                    raise OutOfTimeError("the cluster did not finish it in time")
                # Ray would wait for ever for a machine that is large enough.
                if self._memory(step, device) < needs["memory"]:
                    raise RuntimeError(_NO_MACHINE)
        except BaseException:
            self._ray.cancel(task, force=True)
            raise
        finally:
            self._running.discard(task)
        result: Bundle = copy.deepcopy(self._ray.get(task))  # the store's arrays are read-only
        return result

    def _memory(self, step: Step, device: str) -> int:
        """Return the bytes to reserve, which are at most all that the largest machine offers."""
        if not (machines := self._machines(self.threads, device)):
            raise RuntimeError(_NO_MACHINE)
        outputs = step.supervision.outputs if step.supervision else 0
        largest = max(machine.get("memory", 0) for machine in machines)
        copied = 0 if step.data.attributes is None else _BYTES_OF_A_CELL * step.data.attributes.size
        return int(min(bytes_needed(step.method, step.data, outputs) + copied, largest))

    def stop(self) -> None:
        self._is_stopped = True
        self._leaving.close()
        for task in list(self._running):
            self._ray.cancel(task, force=True)
        self._pool.shutdown(cancel_futures=True)

    def _in_store(self, matrix: Any) -> Any:
        """Send a matrix once. It leaves the store when this process lets go of it."""
        with self._locks["store"]:
            if matrix is not None and id(matrix) not in self._stored:
                self._stored[id(matrix)] = self._ray.put(matrix)
                weakref.finalize(matrix, self._stored.pop, id(matrix), None)
            return self._stored.get(id(matrix))


def _allowed(seconds_left: float) -> float:
    """Return how long to wait. A step that its deadline stops must still put out its result."""
    return max(seconds_left, 0) + max(_LEAST_GRACE, seconds_left / 4)


def _work(step: Step, runtime: Runtime, end: float | None, *matrices: Any) -> Bundle:
    if runtime.device == "cuda" and (reason := failure_on("cuda")):
        raise UnusableGpuError(f"a worker's PyTorch cannot run on its GPU ({reason})")
    adjacency, attributes = matrices
    step = copy.deepcopy(replace(step, data=Data(adjacency, attributes, view=step.data.view)))
    deadline = None if end is None else time.monotonic() + end - time.time()
    return compute(step, replace(runtime, deadline=deadline))
