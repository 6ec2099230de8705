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

import numpy as np

from seesaw.arrays import Array
from seesaw.runtime import Runtime

NEEDS_OWN_PROCESS = sys.platform == "darwin"
SOFTMAX = "none"  # LightGBM's name for an objective that it does not compute itself
_PATIENCE, _IDLE_SECONDS = 30, 60


class Job(NamedTuple):
    settings: dict[str, Any]
    # Rows, labels and weights. To rank, also each row's list, and for a softmax its first score.
    train: tuple[Any, ...]
    val: tuple[Any, ...] | None  # likewise, perhaps unweighted; without it, every round is kept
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


def library() -> Any:
    try:
        import lightgbm
    except OSError as error:
        raise RuntimeError(
            f"LightGBM did not load ({error}). Install OpenMP: libgomp1, or libomp on macOS"
        ) from None
    return lightgbm


def _train(job: Job, runtime: Runtime) -> Boosted:
    lightgbm = library()
    try:
        return _boosted(lightgbm, job, runtime)
    except lightgbm.basic.LightGBMError as error:  # unpickling that would load LightGBM
        raise RuntimeError(str(error)) from None


def _softmax(scores: Array, lists: Array) -> Array:
    powers = np.exp(scores)
    return np.asarray(powers / np.bincount(lists, powers)[lists])


def _boosted(lightgbm: Any, job: Job, runtime: Runtime) -> Boosted:
    def fields(own: tuple[Any, ...]) -> dict[str, Any]:
        given = dict(zip(("data", "label", "weight", "group", "init_score"), own, strict=False))
        lists = given.pop("group", None)
        if job.settings["objective"] == "lambdarank":
            given["group"] = np.unique_counts(lists).counts
        return given | {"params": job.settings}

    def gradients(scores: Array, _: object) -> tuple[Array, Array]:
        chances = _softmax(scores, job.train[3])
        return answers * chances - job.train[1], answers * chances * (1 - chances) + 1e-6

    def deviance(scores: Array, _: object) -> tuple[str, float, bool]:
        assert job.val is not None
        return "deviance", -np.log(_softmax(scores, job.val[3])) @ job.val[1], False

    if is_listed := job.settings["objective"] == SOFTMAX:
        answers = np.bincount(job.train[3], job.train[1])[job.train[3]]
    rows = lightgbm.Dataset(**fields(job.train))
    booster = lightgbm.Booster(job.settings, rows)
    if job.val:
        booster.add_valid(rows.create_valid(**fields(job.val)), "val")
    best, kept, is_cut_short = float("inf"), 0, False
    for done in range(1, job.rounds + 1):
        booster.update(fobj=gradients if is_listed else None)
        loss = booster.eval_valid(deviance if is_listed else None)[0][2] if job.val else -done
        if loss < best:
            best, kept = loss, done
        runtime.progress.advance(done / job.rounds)
        if done - kept >= _PATIENCE or (is_cut_short := runtime.is_late):
            break
    return Boosted(booster.model_to_string(num_iteration=kept), kept, is_cut_short)
