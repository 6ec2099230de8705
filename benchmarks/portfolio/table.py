"""Every setting's held-out predictions and seconds on every task, kept in a folder."""

import re
import time
from pathlib import Path
from unittest import mock

import numpy as np

from benchmarks.portfolio.tasks import TASKS, redrawn
from seesaw.automl.evaluation import FAILURES, SKIPS, Evaluator
from seesaw.automl.order import statistics, suits
from seesaw.engine.setup import Needs, Setup
from seesaw.engine.trainer import Trainer
from seesaw.features.content import Encoders
from seesaw.method.catalogue import resolve
from seesaw.runtime import Runtime
from seesaw.tasks.base import Question
from seesaw.tasks.catalogue import make_task

MOST_SECONDS = 20  # of one core. A trial is cut short there, as it would be in a search

# The order that was written by hand, as far as a search gets in two minutes.
BY_HAND = (
    *("majority", "label-propagation", "linear", "graph-linear", "graph-trees", "sage", "mlp"),
    *("gcn", "correct-smooth", "deepwalk-linear", "deepwalk", "structure-trees", "trees"),
    *("deep-gnn", "deepwalk-sage", "appnp", "walk-gcn", "concat", "gatv2", "grace", "linkx"),
)
SETTINGS = (
    *BY_HAND,
    *("narrow-gnn", "masked-gnn", "numeric-gnn", "grand", "dir-sage"),
    "narrow-gnn:aggregation=gcn",
    "masked-gnn:aggregation=gcn:norm=batch",
    "grand:hops=2:input_dropout=0.2:sharpening=3",
    "deep-gnn:aggregation=gcn:norm=batch:dropout=0.5",
    "deep-gnn:layers=6:dropout=0.2:lr=0.003",
    "gcn:dim=64:input_dropout=0.7",
    "sage:layers=1:dim=32:input_dropout=0.5",
    "mlp:layers=1:dim=64:input_dropout=0.5:shrinkage=0.6",
    "graph-trees:extra_random=true:leaves=8",
    "graph-trees:hops=1:leaves=4:min_leaf=30",
    "graph-linear:hops=1",
    "graph-linear:directed=true",
    "graph-trees:directed=true",
    "graph-linear:balance=0.5",
    "sage:dim=64:balance=0.5",
)


def place(folder: Path, task: str, setting: str) -> Path:
    return folder / re.sub(r"\W+", "_", task) / (re.sub(r"[^\w.=-]+", "_", setting) + ".npz")


def evaluator_of(name: str, data: Path, device: str = "cpu", seed: int = 0) -> Evaluator:
    graph, runtime = redrawn(TASKS[name], data, seed), Runtime(1, device)
    task = make_task(graph, Question(TASKS[name].label), seed)
    setup = Setup.for_task(graph, task, Needs([resolve("gcn")], Encoders(), runtime))
    return Evaluator(setup, task, range(1), Trainer(runtime))


# On one thread, other programs barely move the processor's seconds.
@mock.patch.multiple(time, monotonic=time.process_time, perf_counter=time.process_time)
def fill(name: str, data: Path, folder: Path) -> None:
    """Train the settings that the folder lacks for a task. One that cannot run is stored empty."""
    if not (missing := [each for each in SETTINGS if not place(folder, name, each).exists()]):
        return
    evaluator = evaluator_of(name, data)
    task, facts = evaluator.task, statistics(evaluator.setup.graph, evaluator.task)
    parts = {part: task.held_out(part) for part in ("val", "test")}
    place(folder, name, "").parent.mkdir(parents=True, exist_ok=True)
    np.savez(
        place(folder, name, "task"),
        metric=task.metric,
        facts=sorted(facts),
        targets=task.target.encode(parts["val"][0]),
        **{part: truth for part, (truth, _) in parts.items()},
    )
    for setting in missing:
        found = {}
        try:
            if suits(setting, facts):
                trial = evaluator.evaluate(resolve(setting), 0, time.monotonic() + MOST_SECONDS)
                found = {part: trial.scores[rows] for part, (_, rows) in parts.items()}
                found["seconds"] = trial.trained.total("seconds")
        except (*SKIPS, *FAILURES) as error:
            print(f"{name}, {setting}: {error}", flush=True)
        np.savez(place(folder, name, setting), **found)
