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

from seesaw.errors import SeesawError, first_line, require_extra
from seesaw.runtime import Runtime
from seesaw.store.bundles import Bundle
from seesaw.training.data import Data

_MOST_WAITING = 256


@contextmanager
def connected(address: str | None, runtime: Runtime, threads: int | None) -> Iterator[Runtime]:
    """The runtime, with the cluster if there is an address. A step there has `threads`, or one."""
    if address is None:
        yield runtime
        return
    ray = require_extra("ray", "cluster", "--cluster")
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
    cluster = RayCluster(ray, threads or 1, runtime.device)
    try:
        yield replace(runtime, cluster=cluster)
    finally:
        cluster.stop()
        if is_ours:
            ray.shutdown()


class RayCluster:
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

    def start(self, trials: Iterable[Callable[[], object]]) -> None:
        """Whatever fails here fails again in the loop that follows, and is reported there."""
        for trial in trials:
            self._pool.submit(trial)

    def alone(self, key: str) -> Lock:
        """Held while a step is computed, so that trials which share it wait and don't repeat it."""
        return self._locks[key]

    def run(
        self,
        compute: Callable[..., Bundle],
        inputs: tuple[Any, ...],
        device: str,
        deadline: float | None,
    ) -> Bundle:
        if self._is_stopped:
            raise RuntimeError("the run has ended")
        recipe, data, *rest = inputs
        matrices = (data.adjacency, data.attributes) if isinstance(data, Data) else (data,)
        # By the wall clock, which machines share, so that the wait for a place counts.
        end = None if deadline is None else time.time() + deadline - time.monotonic()
        task = self._work.options(num_cpus=self.threads, num_gpus=int(device == "cuda")).remote(
            compute,
            recipe,
            rest,
            Runtime(self.threads, device),
            end,
            *map(self._in_store, matrices),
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
        """Each matrix is sent once, and leaves the store when this process lets go of it."""
        with self.alone("store"):
            if matrix is not None and id(matrix) not in self._stored:
                self._stored[id(matrix)] = self._ray.put(matrix)
                weakref.finalize(matrix, self._stored.pop, id(matrix), None)
            return self._stored.get(id(matrix))


def _work(
    compute: Callable[..., Bundle],
    recipe: Any,
    rest: list[Any],
    runtime: Runtime,
    end: float | None,
    *matrices: Any,
) -> Bundle:
    first, *others = copy.deepcopy(matrices)
    inputs = recipe, Data(first, *others) if others else first, *copy.deepcopy(rest)
    deadline = None if end is None else time.monotonic() + end - time.time()
    return compute(inputs, replace(runtime, deadline=deadline))
