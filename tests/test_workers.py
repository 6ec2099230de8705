"""Trials side by side in processes of their own."""

import os
import signal
import threading
from functools import partial
from types import SimpleNamespace

import numpy as np
import pytest

import seesaw
from seesaw.engine.executors import Executor
from seesaw.engine.trainer import Trainer, Training
from seesaw.engine.workers import Workers, worker_count
from seesaw.features.data import Data
from seesaw.method.catalogue import resolve
from seesaw.runtime import Runtime
from seesaw.tasks.base import Question
from seesaw.tasks.catalogue import make_task


def test_workers_give_what_one_thread_gives_and_outlive_their_processes(
    graph, tmp_path, monkeypatch
):
    given = (
        Data(graph.adjacency, graph.features),
        make_task(graph, Question("label"), 0).supervision,
    )

    def scores(executor, seeds, folder):
        monkeypatch.setenv("SEESAW_CACHE", str(tmp_path / folder))
        trainer, found, method = Trainer(Runtime(1), executor), {}, resolve("gcn:dim=8:epochs=5")

        def keep(seed, outcome):
            assert threading.current_thread() is threading.main_thread()
            found[seed] = outcome().weights["part0"].arrays
            found[seed] = np.concatenate(
                [found[seed][name].ravel() for name in sorted(found[seed])]
            )

        for seed in seeds:
            trainer.submit(method, Training(method, *given, seed).weights, partial(keep, seed))
        executor.wait()
        return [found[seed] for seed in seeds]

    expected = scores(Executor(), range(4), "here")
    monkeypatch.setenv("SEESAW_CACHE", str(tmp_path / "there"))
    workers = Workers(2, 2)
    try:
        with monkeypatch.context() as patch:
            patch.setattr("seesaw.method.network.Network.train", None)  # so it cannot run here
            np.testing.assert_array_equal(scores(workers, range(4), "there"), expected)
        trainer, ended = Trainer(Runtime(1), workers), []
        endless = resolve("gcn:epochs=100000000:patience=0")
        with pytest.raises(ZeroDivisionError):
            trainer.submit(endless, lambda trainer: 1 / 0, lambda outcome: outcome())
            workers.wait()
        trainer.submit(endless, Training(endless, *given, 0).weights, ended.append)
    finally:
        workers.interrupt()
    assert not ended
    np.testing.assert_array_equal(scores(workers, [0], "interrupted"), expected[:1])
    workers = Workers(2, 2)
    try:
        os.kill(workers._processes.submit(os.getpid).result(), signal.SIGKILL)
        with pytest.raises(RuntimeError, match="killed"):
            job = Training(endless, *given, 0).weights
            Trainer(Runtime(1), workers).submit(endless, job, lambda outcome: outcome())
            workers.wait()
        np.testing.assert_array_equal(scores(workers, range(4), "killed"), expected)
    finally:
        workers.interrupt()


def test_a_process_that_may_start_no_other_gets_one_worker(monkeypatch):
    monkeypatch.setattr("seesaw.engine.workers.memory_left", lambda: 5e9)
    assert [worker_count(Runtime(threads)) for threads in (1, 2, 16)] == [1, 2, 3]
    monkeypatch.setattr("multiprocessing.current_process", lambda: SimpleNamespace(daemon=True))
    assert worker_count(Runtime(2)) == 1


def test_a_search_on_workers_delivers_what_one_thread_does(graph, cache, monkeypatch):
    options = {"methods": "linear,label-propagation,majority", "time": 1e4, "seeds": 2}
    monkeypatch.setattr("seesaw.automl.run._LEAST_SECONDS_FOR_WORKERS", 0)
    monkeypatch.setattr("seesaw.automl.run.worker_count", lambda runtime: 2)
    monkeypatch.setattr("seesaw.runtime.usable_cores", lambda: 2)
    with monkeypatch.context() as patch:
        patch.setattr("seesaw.method.linear.Linear.train", None)  # so it cannot run here
        found = seesaw.compare(graph, "label", threads=2, **options)
    monkeypatch.setattr("seesaw.automl.run.worker_count", lambda runtime: 1)
    monkeypatch.setenv("SEESAW_CACHE", str(cache / "other"))
    expected = seesaw.compare(graph, "label", threads=1, **options)
    assert found.summary["delivered"]["folds"] == 8
    np.testing.assert_allclose(found.predictions[:, 2:-1], expected.predictions[:, 2:-1], atol=1e-5)
