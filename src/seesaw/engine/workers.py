"""Trials side by side on one machine, each with its steps in a process of its own.

On a small graph one trial cannot keep several cores busy. Threads would not do, as they share
torch's random state and spend much of an update waiting for the interpreter.
"""

import gc
import multiprocessing
import signal
import threading
from collections import defaultdict
from collections.abc import Callable, Iterator
from concurrent import futures
from contextlib import contextmanager, suppress
from functools import partial
from importlib import import_module

from seesaw.engine.executors import Executor, compute, step_key, through_cache
from seesaw.limits import memory_left, own_process, present_bound
from seesaw.method.base import Step
from seesaw.notes import Note
from seesaw.runtime import Runtime
from seesaw.store.bundles import Bundle
from seesaw.store.keys import content_key

_MOST_WORKERS = 8
_BYTES_OF_A_WORKER = 1.2e9  # torch, the kernels, and a trial on the largest graph that gets workers
_IDLE_SECONDS = 60  # then a process ends, so that none outlives a run that was killed
_LOST = Note.warning(
    "process-lost",
    "a process of the search was killed, perhaps for want of memory. Trials now run one at a time.",
)


class _Stopped(BaseException):
    """Ends a trial without a trace on the leaderboard."""


def worker_count(runtime: Runtime) -> int:
    """Return how many trials the cores and the memory allow at once. A GPU takes one."""
    if multiprocessing.current_process().daemon:  # as in a pool; such a process may start no other
        return 1
    if present_bound().spills:  # each process would hold a copy of the graph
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
        self._trials = futures.ThreadPoolExecutor(workers)
        self._running: set[futures.Future[None]] = set()
        self._steps: dict[str, threading.Lock] = defaultdict(threading.Lock)
        self._turn, self._caller = threading.Lock(), threading.current_thread()
        self._is_stopped = False
        self._turn.acquire()

    @contextmanager
    def _waiting(self) -> Iterator[None]:
        self._turn.release()
        try:
            yield
        finally:
            try:
                self._turn.acquire()
            except KeyboardInterrupt:  # whoever catches it takes the turn to be theirs
                self._turn.acquire()
                raise

    def submit(self, trial: Callable[[], object], *, alone: bool = False) -> None:
        def in_turn() -> None:
            with self._turn, suppress(_Stopped):
                self._leave_if_stopped()
                trial()

        if alone or self.workers == 1:
            self.wait()
            trial()
        else:
            self._running.add(self._trials.submit(in_turn))
            self._wait_for(self.workers - 1)

    def wait(self) -> bool:
        was_running = bool(self._running)
        self._wait_for(0)
        return was_running

    def _wait_for(self, most_running: int) -> None:
        while len(self._running) > most_running:
            with self._waiting():
                done, self._running = futures.wait(self._running, None, futures.FIRST_COMPLETED)
            for trial in done:
                trial.result()

    def interrupt(self) -> None:
        self._is_stopped, self.workers, self._running = True, 1, set()
        with self._waiting():
            self._processes.shutdown(kill_workers=True)
            self._trials.shutdown()

    def _leave_if_stopped(self) -> None:
        if self._is_stopped and threading.current_thread() is not self._caller:
            raise _Stopped

    def run(self, step: Step, runtime: Runtime) -> Bundle:
        self._leave_if_stopped()
        if step.is_local or not step.is_cached or self.workers == 1:
            return super().run(step, runtime)
        key = step_key(step, "cpu", self._threads)
        lock = self._steps[content_key(key)]  # trials that share a step wait for it
        with self._waiting():
            lock.acquire()
        try:
            return through_cache(step, key, partial(self._computed, step, runtime), runtime)
        finally:
            lock.release()

    def _computed(self, step: Step, runtime: Runtime) -> Bundle:
        self._leave_if_stopped()
        given = Runtime(self._threads, "cpu", deadline=runtime.deadline)
        try:
            with self._waiting():
                result: Bundle = self._processes.submit(compute, step, given).result()
        except RuntimeError as error:
            self._leave_if_stopped()
            if not isinstance(error, futures.BrokenExecutor):
                raise
            # It is not tried here, as whatever killed that process could kill this one.
            self.workers = 1
            runtime.note_once(_LOST)
            raise RuntimeError("its process was killed") from None
        return result


def _prepare() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is for the caller, who then ends them
    own_process()
    import_module("seesaw.nn.training")
    gc.freeze()  # or every collection would walk over all that the imports made
