"""Where and how work runs: its threads, its device, its deadline and its progress reports."""

import math
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from dataclasses import dataclass, field, replace
from functools import cache, lru_cache
from pathlib import Path
from typing import Any, Protocol

from seesaw.devices import failure_on, is_present
from seesaw.errors import OutOfTimeError, SeesawError, unknown
from seesaw.limits import usable_cores
from seesaw.notes import Message, Note
from seesaw.processes import require_unforked

DEVICES = ("auto", "cpu", "cuda", "mps")
_LEAST_SAMPLE = 0.08
_MOST_SEED = 2**32


class Progress:
    """Receives a run's reports. This class ignores them; subclass it to show them."""

    def note(self, text: str) -> None:
        """Receive something that the user should know. Seesaw's own notes are `Note` objects."""

    def start(self, title: str, done: int, total: int) -> None:
        """Receive the title of the work that begins now, after `done` of `total` pieces."""

    def advance(self, fraction: float) -> None:
        """Receive the fraction of the current piece that is done, from 0 to 1."""


class Shards(Protocol):
    """Machines that each hold some rows of a graph."""

    def times(self, both_ways: Any, values: Any) -> Any:
        """Return the product of the graph's symmetric CSR matrix and a dense one."""

    def train(
        self, network: Any, data: Any, supervision: Any, seed: int, runtime: "Runtime"
    ) -> Any:
        """Return the bundle of a network's weights, trained on sampled neighbours."""


@dataclass(frozen=True)
class Runtime:
    threads: int
    device: str = "cpu"
    progress: Progress = field(default_factory=Progress)
    deadline: float | None = None  # by time.monotonic; without one, the clock decides nothing
    encoders: Path | None = None  # a saved model's pretrained models; if set, no others are read
    loaded: dict[int, Any] | None = None  # if set, a model stays loaded here from call to call
    shards: Shards | None = None  # if the graph is too large for any one machine of a cluster
    # Copies of a runtime share this set, so that a run hears each of these notes once.
    _noted: set[str] = field(default_factory=set, compare=False, repr=False)

    @classmethod
    def checked(cls, threads: int | None, device: str, progress: Progress | None) -> "Runtime":
        require_unforked()
        if threads is not None and threads < 1:
            raise SeesawError(
                Message("`threads` is {threads}. Give 1 or more, or leave it out.", threads=threads)
            )
        if device not in DEVICES:
            raise unknown("device", device, DEVICES)
        if device in ("cuda", "mps") and not is_present(device):
            raise SeesawError(
                Message(
                    "PyTorch finds no {device} device on this machine. Use `device=cpu`, or "
                    "install a build of PyTorch that supports your GPU.",
                    device=device,
                )
            )
        if device in ("cuda", "mps") and (reason := failure_on(device)):
            raise SeesawError(
                Message(
                    "PyTorch cannot run on the {device} device: {reason}. Use `device=cpu`, or "
                    "install a build of PyTorch that supports your GPU.",
                    device=device,
                    reason=reason,
                )
            )
        cores = usable_cores()
        return cls(int(min(threads or cores, cores)), device, progress or Progress())

    @property
    def torch_device(self) -> str:
        """The device to use, with `auto` resolved. Reading this may import torch."""
        if self.device != "auto":
            return self.device
        if not is_present("cuda"):
            return "cpu"
        if reason := failure_on("cuda"):
            self.note_once(
                Note(
                    "gpu-unusable",
                    "PyTorch cannot run on the GPU ({reason}), so this runs on the CPU. To use "
                    "the GPU, install a build of PyTorch that supports it.",
                    reason=reason,
                )
            )
        return "cpu" if reason else "cuda"

    def unheard(self) -> "Runtime":
        """Return a copy whose reports go nowhere, and whose notes do not count as already told."""
        return replace(self, progress=Progress(), _noted=set())

    def note_once(self, note: Note) -> None:
        if note not in self._noted:
            self._noted.add(note)
            self.progress.note(note)

    @property
    def is_late(self) -> bool:
        return self.deadline is not None and time.monotonic() > self.deadline

    def within(self, share: float) -> "Runtime":
        """Return one whose deadline comes after this share of the time that is left."""
        if self.deadline is None:
            return self
        return replace(self, deadline=(1 - share) * time.monotonic() + share * self.deadline)

    def pace(self) -> Callable[[float], None]:
        """Return a function that reports the share done, and gives up on work that will be late."""
        started, compiled = time.monotonic(), _compiling()

        def advance(fraction: float) -> None:
            self.progress.advance(fraction)
            if self.deadline is None or not 0 < fraction < 1:
                return
            once = _compiling() - compiled
            spent, allowed = time.monotonic() - started - once, self.deadline - started - once
            # The first moments include warming up, and say little of the rest.
            if spent > _LEAST_SAMPLE * allowed and spent / fraction > allowed:
                needed = max(spent / fraction, 0.1)
                reason = f"it would take about {math.ceil(needed)} s, and less was left"
                raise OutOfTimeError(reason if allowed > 0 else "its time ran out")

        return advance

    @contextmanager
    def limit_threads(self) -> Iterator[None]:
        """Limit the threads of Numba, BLAS and (if loaded) torch, and restore them afterwards."""
        import numba

        with ExitStack() as restore:
            # Numba's first use resets the OpenMP pool it shares with torch, so ask torch first.
            if torch := sys.modules.get("torch"):
                restore.callback(torch.set_num_threads, torch.get_num_threads())
            restore.callback(numba.set_num_threads, numba.get_num_threads())
            numba.set_num_threads(min(self.threads, numba.config.NUMBA_NUM_THREADS))
            if torch:
                torch.set_num_threads(self.threads)
            # Idle BLAS threads spin, and would take the cores from torch between its calls.
            restore.enter_context(one_blas_thread())
            pools = _thread_pools(len(sys.modules))
            # Once torch is given a number, MKL starts threads inside torch's own, and attention
            # runs 30 times slower.
            for pool in pools.select(user_api="openmp").lib_controllers:
                if set_levels := getattr(pool.dynlib, "omp_set_max_active_levels", None):
                    restore.callback(set_levels, pool.dynlib.omp_get_max_active_levels())
                    set_levels(1)
            yield


@cache
def _compiler_clock() -> Any:
    from numba.core import event

    event.register("numba:compiler_lock", clock := event.TimingListener())
    return clock


def _compiling() -> float:
    """Return the seconds that went into compiling and loading kernels, which do not recur."""
    return float(getattr(_compiler_clock(), "duration", 0))


def shared_by_threads(
    setting: Callable[[], AbstractContextManager[Any]],
) -> Callable[[], AbstractContextManager[None]]:
    """Undo a change to a setting of the whole process only when its last user has left.

    Threads leave in any order, and one that restored what another had set would leave that behind.
    """
    lock, undoings, users = threading.Lock(), ExitStack(), 0

    @contextmanager
    def shared() -> Iterator[None]:
        nonlocal users
        with lock:
            undoings.enter_context(setting())
            users += 1
        try:
            yield
        finally:
            with lock:
                if not (users := users - 1):
                    undoings.close()

    return shared


@shared_by_threads
def one_blas_thread() -> AbstractContextManager[Any]:
    pools = _thread_pools(len(sys.modules)).select(user_api="blas")
    busy = [pool.filepath for pool in pools.lib_controllers if pool.num_threads > 1]
    limit: AbstractContextManager[Any] = pools.select(filepath=busy).limit(limits=1)
    return limit


@lru_cache(1)
def _thread_pools(modules: int) -> Any:
    """Find the libraries that keep threads. That is slow, and only an import can add to them."""
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()


def seed_range(seed: int, seeds: int) -> range:
    if not 0 <= seed < _MOST_SEED:
        raise SeesawError(
            Message(
                "`seed` is {seed}. Give a whole number from 0 to {most}.",
                seed=seed,
                most=_MOST_SEED - 1,
            )
        )
    if seeds < 1:
        raise SeesawError(Message("`seeds` is {seeds}. Give 1 or more.", seeds=seeds))
    return range(seed, seed + seeds)
