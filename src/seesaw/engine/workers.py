"""Trials side by side on one machine, each in a process of its own.

On a small graph one trial cannot keep several cores busy. Threads would not do, as they share
torch's random state and spend much of an update waiting for the interpreter.
"""

import gc
import multiprocessing
import signal
from collections.abc import Callable
from concurrent import futures
from functools import partial
from importlib import import_module
from typing import Any

from seesaw import mapped
from seesaw.engine.executors import Executor, Found, Then
from seesaw.engine.trainer import Trainer
from seesaw.limits import memory_left, reuse_freed_memory
from seesaw.notes import Note
from seesaw.runtime import Progress, Runtime

_MOST_WORKERS = 8
_BYTES_OF_A_WORKER = 1.2e9  # torch, the kernels, and a trial on the largest graph that gets workers
_IDLE_SECONDS = 60  # then a process ends, so that none outlives a run that was killed
_LOST = Note.warning(
    "process-lost",
    "a process of the search was killed, perhaps for want of memory. Trials now run one at a time.",
)


def worker_count(runtime: Runtime) -> int:
    """Return how many trials the cores and the memory allow at once. A GPU takes one."""
    if multiprocessing.current_process().daemon:  # as in a pool; such a process may start no other
        return 1
    if mapped.spills():  # each process would hold a copy of the graph
        return 1
    count = int(min(runtime.threads, _MOST_WORKERS, memory_left() / _BYTES_OF_A_WORKER - 1))
    return count if count > 1 and runtime.torch_device == "cpu" else 1


class Workers(Executor):
    def __init__(self, workers: int, threads: int) -> None:
        # Unlike `multiprocessing`, loky does not run the user's main module again.
        from loky import ProcessPoolExecutor

        self.workers, self._threads = workers, threads // workers
        # Memory that is kept for the next trial would look like a leak, and restart the process.
        settings = {"LOKY_MAX_MEMORY_LEAK_SIZE": str(_BYTES_OF_A_WORKER)}
        self._processes = ProcessPoolExecutor(
            workers, timeout=_IDLE_SECONDS, initializer=_prepare, env=settings
        )
        self._processes.submit(int)  # they start now, while the graph is being encoded
        self._running: dict[futures.Future[Any], Callable[[], object]] = {}

    def submit(
        self, job: Callable[[Any], Found], trainer: Any, then: Then[Found], *, alone: bool
    ) -> None:
        if alone or self.workers == 1:
            self.wait()
            then(partial(job, trainer))
            return
        runtime = Runtime(self._threads, "cpu", _Notes(), trainer.runtime.deadline)
        try:
            future = self._processes.submit(_run, job, Trainer(runtime, starts=trainer.starts))
        except futures.BrokenExecutor as error:
            (future := futures.Future()).set_exception(error)
        self._running[future] = partial(then, partial(self._result, future, trainer.runtime))
        self._wait_for(self.workers - 1)

    def wait(self) -> bool:
        was_running = bool(self._running)
        self._wait_for(0)
        return was_running

    def _wait_for(self, most_running: int) -> None:
        while len(self._running) > most_running:
            for future in futures.wait(self._running, None, futures.FIRST_COMPLETED).done:
                self._running.pop(future)()

    def interrupt(self) -> None:
        self.workers, self._running = 1, {}
        self._processes.shutdown(kill_workers=True)

    def _result(self, future: "futures.Future[Any]", runtime: Runtime) -> Any:
        try:
            found, notes = future.result()
        except futures.BrokenExecutor:
            # It is not tried here, as whatever killed that process could kill this one.
            self.workers = 1
            runtime.note_once(_LOST)
            raise RuntimeError("its process was killed") from None
        for note in notes:
            runtime.note_once(note)
        return found


class _Notes(Progress, list[str]):
    def note(self, text: str) -> None:
        self.append(text)


def _run(job: Callable[[Trainer], Found], trainer: Trainer) -> tuple[Found, Progress]:
    with trainer.runtime.limit_threads():
        return job(trainer), trainer.runtime.progress


def _prepare() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is for the caller, who then ends them
    reuse_freed_memory()
    import_module("seesaw.nn.training")
    gc.freeze()  # or every collection would walk over all that the imports made
