"""Executors run steps, and keep their results in the cache. No step is given a test label."""

import time
from collections.abc import Callable, Iterable
from functools import partial
from typing import Any, Protocol, TypeAlias, TypeVar

import numpy as np

from seesaw.arrays import Array
from seesaw.errors import DivergedError
from seesaw.features.encoders import Centred
from seesaw.limits import return_freed_memory
from seesaw.method.base import Step
from seesaw.runtime import Runtime, Shards
from seesaw.store.bundles import Bundle
from seesaw.store.cache import cached

Found = TypeVar("Found")
# It is given the function that returns a job's result, or raises its error.
Then: TypeAlias = Callable[[Callable[[], Found]], object]

_MANY_NODES = 200_000


class Exchange(Protocol):
    """Holds values, and runs work whose held arguments become those values."""

    def share(self, value: Any) -> Any: ...

    def start_parts(self, count: int, work: Callable[..., Any], *arguments: Any) -> list[Any]: ...

    def fetch(self, held: list[Any]) -> list[Any]: ...


class Executor:
    """Decides where a step runs. This one runs it in this process."""

    workers = 1  # how many trials run side by side

    def submit(
        self, job: Callable[[Any], Found], trainer: Any, then: Then[Found], *, alone: bool
    ) -> None:
        """Start a job with a trainer, and return once another could start.

        `then` is called in this thread when the job has ended, during this call or a later one. A
        job that runs `alone` stays in this process. Any other must be fit to be pickled.
        """
        then(partial(job, trainer))

    def wait(self) -> bool:
        """Wait until every submitted job has ended, and return whether any was running."""
        return False

    def interrupt(self) -> None:
        """Give up the submitted jobs that are still running. Later ones run one at a time."""

    def shards_for(self, needed: float | None) -> Shards | None:
        """Return machines to spread a graph over, if work on it needs more than any one has.

        `needed` is None for a graph that was spread as it was read.
        """
        return None

    def exchange(self) -> Exchange | None:
        """Return the machines among which a long log is shuffled, if there are any."""
        return None

    def run(self, step: Step, runtime: Runtime) -> Bundle:
        """Return the step's result, from the cache if it is there."""
        if not step.is_cached:
            return compute(step, runtime)
        device = runtime.torch_device if step.method.uses_device else "cpu"
        key = step_key(step, "shards" if runtime.shards else device, runtime.threads)
        return through_cache(step, key, lambda: compute(step, runtime), runtime)

    def start_ahead(self, trials: Iterable[Callable[[], object]]) -> None:
        """Start trials that will soon be asked for, if there is anywhere else to run them."""


def is_too_large(needed: float, machines: list[dict[str, float]]) -> bool:
    """Return whether there are several machines, none of which has so many bytes."""
    return bool(machines[1:]) and needed > max(machine.get("memory", 0) for machine in machines)


def step_key(step: Step, device: str, threads: int) -> tuple[Any, ...]:
    # One thread repeats to the bit, so it never takes a result that several threads made.
    return step.method, step.data, step.supervision, step.seed, step.more, device, threads == 1


def through_cache(step: Step, key: Any, run: Callable[[], Bundle], runtime: Runtime) -> Bundle:
    return cached(step.method.step_name, step.method.version, key, run, runtime.progress)


def _is_finite(array: Array) -> bool:
    return bool(np.isfinite([array.min(initial=0), array.max(initial=0)]).all())


def compute(step: Step, runtime: Runtime) -> Bundle:
    """Train the step, and add its time and the scale of its vectors to the result."""
    step.method.load_libraries()
    started = time.perf_counter()
    with runtime.limit_threads():
        result = step.method.train(step.data, step.supervision, step.seed, runtime, *step.more)
    assert isinstance(result, Bundle)
    if not all(map(_is_finite, result.arrays.values())):
        raise DivergedError("the result")
    if "vectors" in result.arrays:
        result.arrays.update(Centred.fit(result.arrays["vectors"]).arrays())
    if step.data.nodes > _MANY_NODES:
        return_freed_memory()
    result.info["seconds"] = time.perf_counter() - started
    return result
