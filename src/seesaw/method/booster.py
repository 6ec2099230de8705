"""The one place where LightGBM is loaded. On macOS that is in a process that never loads torch.

There, torch and LightGBM each bring an OpenMP library, and two of those can crash a process.
On Linux they share one, and it may be the only one that the machine has.
"""

import multiprocessing
import os
import sys
from concurrent.futures import BrokenExecutor
from functools import cache
from typing import Any, NamedTuple

from seesaw.arrays import Array
from seesaw.runtime import Runtime

NEEDS_OWN_PROCESS = sys.platform == "darwin"
_PATIENCE, _IDLE_SECONDS = 30, 60


class Job(NamedTuple):
    settings: dict[str, Any]
    train: tuple[Array, Array, Array | None]  # rows, labels and weights
    val: tuple[Array, ...] | None  # likewise, perhaps unweighted; without it, every round is kept
    rounds: int


class Boosted(NamedTuple):
    text: str
    rounds: int
    is_cut_short: bool


def train_booster(job: Job, runtime: Runtime) -> Boosted:
    """Train the trees until validation or the deadline stops them."""
    if not NEEDS_OWN_PROCESS:
        return _train(job, runtime)
    if multiprocessing.current_process().daemon:  # it may start no other, and one thread is safe
        return _train(job._replace(settings=job.settings | {"num_threads": 1}), runtime)
    worker = _worker(os.getpid())
    try:
        found: Boosted = worker.submit(_train, job, Runtime(1, deadline=runtime.deadline)).result()
    except (KeyboardInterrupt, BrokenExecutor):
        _worker.cache_clear()
        worker.shutdown(kill_workers=True)
        raise
    return found


@cache
def _worker(parent: int) -> Any:
    """Return the process of this `parent`, so that a forked one starts its own."""
    # Unlike `multiprocessing`, loky does not run the user's main module, which may load torch.
    from loky import ProcessPoolExecutor

    return ProcessPoolExecutor(1, timeout=_IDLE_SECONDS)


def _train(job: Job, runtime: Runtime) -> Boosted:
    try:
        import lightgbm
    except OSError as error:
        raise RuntimeError(
            f"LightGBM did not load ({error}). Install OpenMP: libgomp1, or libomp on macOS"
        ) from None
    try:
        return _boosted(lightgbm, job, runtime)
    except lightgbm.basic.LightGBMError as error:  # unpickling that would load LightGBM
        raise RuntimeError(str(error)) from None


def _boosted(lightgbm: Any, job: Job, runtime: Runtime) -> Boosted:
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
        runtime.progress.advance(done / job.rounds)
        if done - kept >= _PATIENCE or (is_cut_short := runtime.is_late):
            break
    return Boosted(booster.model_to_string(num_iteration=kept), kept, is_cut_short)
