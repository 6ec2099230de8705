"""The one place where LightGBM is loaded. On macOS that is in a process that never loads torch.

There, torch and LightGBM each bring an OpenMP library, and two of those can crash a process.
On Linux they share one, and it may be the only one that the machine has.
"""

import atexit
import os
import pickle
import subprocess
import sys
from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress
from importlib import import_module
from typing import IO, Any, NamedTuple

from seesaw.arrays import Array
from seesaw.limits import IS_OWN_PROCESS

NEEDS_OWN_PROCESS = sys.platform == "darwin"
_PATIENCE = 30


class Job(NamedTuple):
    settings: dict[str, Any]
    train: tuple[Array, Array, Array | None]  # rows, labels and weights
    val: tuple[Array, ...] | None  # likewise, perhaps unweighted; without it, every round is kept
    rounds: int


class Boosted(NamedTuple):
    text: str
    rounds: int
    is_cut_short: bool


def train_booster(job: Job, must_stop: Callable[[int], bool]) -> Boosted:
    """Train the trees. After each round, `must_stop` is called with the number of rounds done."""
    return (_train_in_worker if NEEDS_OWN_PROCESS else _train)(job, must_stop)


def _lightgbm() -> Any:
    # It does without these, which take over a second to load. A user's program may want them.
    unused = {"sklearn", "pandas"} - sys.modules.keys() if IS_OWN_PROCESS.is_set() else set()
    sys.modules.update(dict.fromkeys(unused))  # type: ignore[arg-type]
    try:
        return import_module("lightgbm")
    except OSError as error:
        raise RuntimeError(
            f"LightGBM did not load ({error}). Install OpenMP: libgomp1, or libomp on macOS"
        ) from None
    finally:
        for name in unused:
            del sys.modules[name]


def _train(job: Job, must_stop: Callable[[int], bool]) -> Boosted:
    lightgbm = _lightgbm()
    rows = lightgbm.Dataset(*job.train[:2], weight=job.train[2], params=job.settings)
    booster = lightgbm.Booster(job.settings, rows)
    if job.val:
        weight = job.val[2] if job.val[2:] else None
        booster.add_valid(
            rows.create_valid(job.val[0], job.val[1], weight, params=job.settings), "val"
        )
    best, kept, is_cut_short = float("inf"), 0, False
    for done in range(1, job.rounds + 1):
        booster.update()
        loss = booster.eval_valid()[0][2] if job.val else -done
        if loss < best:
            best, kept = loss, done
        is_stopped = must_stop(done)
        if done - kept >= _PATIENCE or (is_cut_short := is_stopped):
            break
    return Boosted(booster.model_to_string(num_iteration=kept), kept, is_cut_short)


# The idle workers are filed by their parent's id, so that a forked process starts its own.
_idle: dict[int, list["subprocess.Popen[bytes]"]] = defaultdict(list)


def _train_in_worker(job: Job, must_stop: Callable[[int], bool]) -> Boosted:
    try:
        worker = _idle[os.getpid()].pop()
    except IndexError:
        worker = _start_worker()
    assert worker.stdin and worker.stdout
    try:
        _send(job, worker.stdin)
        while isinstance(answer := pickle.load(worker.stdout), int):
            _send(must_stop(answer), worker.stdin)
    except (EOFError, BrokenPipeError, pickle.UnpicklingError):
        raise RuntimeError(f"LightGBM's process ended with status {_end(worker)}") from None
    except BaseException:
        _end(worker)
        raise
    _idle[os.getpid()].append(worker)
    if isinstance(answer, str):
        raise RuntimeError(answer)
    return Boosted(*answer)


def _start_worker() -> "subprocess.Popen[bytes]":
    # `multiprocessing` would import the user's main module again, and with it perhaps torch.
    return subprocess.Popen(
        [sys.executable, "-P", "-c", f"from {__name__} import serve; serve()"],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        env=os.environ | {"PYTHONPATH": os.pathsep.join(map(str, sys.path))},
        start_new_session=True,  # Ctrl-C reaches the parent alone, which then ends the worker
    )


def _end(worker: "subprocess.Popen[bytes]") -> int:
    with suppress(BrokenPipeError), worker:
        worker.kill()
    return worker.wait()


@atexit.register
def _end_idle_workers() -> None:
    for worker in _idle.pop(os.getpid(), []):
        _end(worker)


def serve() -> None:
    """Train the jobs that arrive on the standard input, until the parent closes it."""
    # LightGBM does without scikit-learn, which is slow to load and brings a third OpenMP.
    sys.modules.update(dict.fromkeys(("torch", "sklearn", "pandas")))  # type: ignore[arg-type]
    requests, answers = os.fdopen(0, "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # whatever LightGBM prints must stay out of the answers

    def must_stop(done: int) -> bool:
        _send(done, answers)
        return bool(pickle.load(requests))

    with suppress(EOFError, BrokenPipeError), answers:
        while requests.peek(1):
            try:
                _send(_train(pickle.load(requests), must_stop), answers)
            except Exception as error:  # unpickling LightGBM's own error would load it
                _send(str(error) or type(error).__name__, answers)


def _send(value: object, pipe: IO[bytes]) -> None:
    pickle.dump(value, pipe, pickle.HIGHEST_PROTOCOL)
    pipe.flush()
