"""Steps on a Ray cluster. Workers get their data from the object store, and never touch a disk.

Trials start ahead in threads that wait on the cluster. The ordinary loop follows them, and finds
each step in this machine's cache or about to arrive there.
"""

import copy
import time
import weakref
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import replace
from threading import Lock
from typing import Any

from seesaw.engine.executors import Executor, compute, step_key, through_cache
from seesaw.errors import SeesawError, first_line, require_extra
from seesaw.features.data import Data
from seesaw.method.base import Step
from seesaw.notes import Message
from seesaw.runtime import Runtime
from seesaw.store.bundles import Bundle
from seesaw.store.keys import content_key

_MOST_WAITING = 256


@contextmanager
def executor_at(address: str | None, threads: int | None, device: str) -> Iterator[Executor]:
    """Join the cluster at an address, if there is one. A step there has `threads`, or one."""
    if address is None:
        yield Executor()
        return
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
    executor = RayExecutor(ray, threads or 1, device)
    try:
        yield executor
    finally:
        executor.stop()
        if is_ours:
            ray.shutdown()


class RayExecutor(Executor):
    def __init__(self, ray: Any, threads: int, device: str) -> None:
        machines = [node["Resources"] for node in ray.nodes() if node["Alive"]]
        has_gpus = any(machine.get("GPU") for machine in machines)
        self.threads = max(min(threads, *(int(m["CPU"]) for m in machines if m.get("CPU"))), 1)
        self.device = "cuda" if has_gpus and device != "cpu" else "cpu"
        places = int(sum(machine.get("CPU", 0) for machine in machines)) // self.threads
        self._ray, self._work = ray, ray.remote(_work)
        self._pool = ThreadPoolExecutor(min(places + 1, _MOST_WAITING))
        self._stored: dict[int, Any] = {}
        self._locks: dict[str, Lock] = defaultdict(Lock)
        self._running: set[Any] = set()
        self._is_stopped = False

    def start_ahead(self, trials: Iterable[Callable[[], object]]) -> None:
        # Whatever fails here fails again in the loop that follows, and is reported there.
        for trial in trials:
            self._pool.submit(trial)

    def run(self, step: Step, runtime: Runtime) -> Bundle:
        if step.is_local:
            return super().run(step, runtime)
        device = self.device if step.method.uses_device else "cpu"
        key = step_key(step, device, self.threads)
        # Trials that share a step wait for it, and don't repeat it.
        with self._locks[content_key(key)]:
            return through_cache(step, key, lambda: self._remote(step, device, runtime), runtime)

    def _remote(self, step: Step, device: str, runtime: Runtime) -> Bundle:
        if self._is_stopped:
            raise RuntimeError("the run has ended")
        # By the wall clock, which machines share, so that the wait for a place counts.
        end = runtime.deadline and time.time() + runtime.deadline - time.monotonic()
        task = self._work.options(num_cpus=self.threads, num_gpus=int(device == "cuda")).remote(
            replace(step, data=Data(None, None)),
            Runtime(self.threads, device),
            end,
            *map(self._in_store, (step.data.adjacency, step.data.attributes)),
        )
        self._running.add(task)
        try:
            result: Bundle = copy.deepcopy(self._ray.get(task))  # the store's arrays are read-only
        except self._ray.exceptions.RayTaskError as error:
            raise error.cause from None
        except self._ray.exceptions.RayError as error:
            raise RuntimeError(f"the cluster lost it: {first_line(error)}") from None
        self._running.discard(task)
        return result

    def stop(self) -> None:
        self._is_stopped = True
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


def _work(step: Step, runtime: Runtime, end: float | None, *matrices: Any) -> Bundle:
    step = copy.deepcopy(replace(step, data=Data(*matrices)))
    deadline = None if end is None else time.monotonic() + end - time.time()
    return compute(step, replace(runtime, deadline=deadline))
