"""Every setting's held-out predictions and seconds on every task, kept in a folder."""

import re
import time
from pathlib import Path
from unittest import mock

import numpy as np

from benchmarks.portfolio.settings import BY_HAND, OF_PLAIN_GRAPHS, VARIANTS
from benchmarks.portfolio.tasks import TASKS
from seesaw.automl.evaluation import FAILURES, SKIPS, Evaluator
from seesaw.automl.leaderboard import Trial
from seesaw.automl.order import PLAIN, regime, statistics, suits
from seesaw.automl.portfolio import PRETRAINED, adapted, suited
from seesaw.data.order import id_order, reordered
from seesaw.engine.setup import Needs, Setup
from seesaw.engine.trainer import Trainer
from seesaw.features.content import Encoders
from seesaw.method.catalogue import resolve
from seesaw.runtime import Runtime
from seesaw.tasks.catalogue import make_task, task_type

MOST_SECONDS = 20  # of one core. A trial is cut short there, as it would be in a search


def place(folder: Path, task: str, setting: str) -> Path:
    return folder / re.sub(r"\W+", "_", task) / (re.sub(r"[^\w.=-]+", "_", setting) + ".npz")


def evaluator_of(name: str, data: Path, device: str = "cpu", seed: int = 0) -> Evaluator:
    graph, question = TASKS[name].asked(data, seed)
    if task_type(graph, question).trains_in_id_order:
        graph = reordered(graph, id_order(graph.ids))
    task, runtime = make_task(graph, question, seed), Runtime(1, device)
    methods = [resolve(setting) for setting in _settings(task, graph)[1]]
    setup = Setup.for_task(graph, task, Needs(methods, Encoders(), runtime))
    return Evaluator(setup, task, range(1), Trainer(runtime))


def _settings(task, graph) -> tuple[list[str], list[str]]:
    """Return the order that was written by hand, and all the settings that suit the task."""
    if (kind := regime(facts := statistics(graph, task))) in PLAIN:
        return list(BY_HAND), [each for each in OF_PLAIN_GRAPHS if suits(each, facts)]
    by_hand = [name for names in suited(task, graph) for name in names if name not in PRETRAINED]
    more = [each for each in VARIANTS[kind] if each.partition(":")[0] in by_hand]
    return by_hand, by_hand + [each for each in more if suits(each, facts)]


def _trial(evaluator: Evaluator, setting: str) -> Trial | None:
    method = adapted(setting, resolve(setting), evaluator).method
    seconds = MOST_SECONDS * (1 + evaluator.task.stacks_scores)  # links' best methods are slow
    try:
        return evaluator.evaluate(method, 0, time.monotonic() + seconds)
    except (*SKIPS, *FAILURES) as error:
        print(f"{setting}: {error}", flush=True)
        return None


# On one thread, other programs barely move the processor's seconds.
@mock.patch.multiple(time, monotonic=time.process_time, perf_counter=time.process_time)
def fill(name: str, data: Path, folder: Path) -> None:
    """Train the settings that the folder lacks for a task. One that cannot run is stored empty."""
    if (path := place(folder, name, "task")).exists():
        return
    print(name, flush=True)
    path.parent.mkdir(parents=True, exist_ok=True)
    evaluator = evaluator_of(name, data)
    task, graph = evaluator.task, evaluator.setup.graph
    by_hand, settings = _settings(task, graph)
    with evaluator.trainer.runtime.limit_threads():
        if task.stacks_scores:
            about = _of_links(evaluator, settings)
        else:
            about = _of_labels(evaluator, {each: place(folder, name, each) for each in settings})
    kind = regime(statistics(graph, task))
    core = [] if kind in PLAIN else suited(task, graph)[0]
    np.savez(path, regime=kind, core=core, by_hand=by_hand, **about)


def _of_labels(evaluator: Evaluator, places: dict[str, Path]) -> dict:
    task = evaluator.task
    parts = {part: task.held_out(part) for part in ("val", "test")}
    for setting, path in places.items():
        if path.exists():
            continue
        found = {}
        if trial := _trial(evaluator, setting):
            found = {part: trial.scores[rows] for part, (_, rows) in parts.items()}
            found["seconds"] = trial.trained.total("seconds")
        np.savez(path, **found)
    return {
        "settings": list(places),
        "metric": task.metric if task.target.classes else "r2",
        "targets": task.target.encode(parts["val"][0]),
        **{part: truth for part, (truth, _) in parts.items()},
    }


def _of_links(evaluator: Evaluator, settings: list[str]) -> dict:
    """A list's scores are too many to keep, so this keeps what each two settings' sum gains."""
    trials = {each: trial for each in settings if (trial := _trial(evaluator, each))}
    runtime, given = evaluator.trainer.runtime, evaluator.setup.scored
    contest = evaluator.task.contest(
        [trial.scores for trial in trials.values()],
        lambda: [trial.trained.predict(given, runtime) for trial in trials.values()],
        runtime,
    )
    standard = contest.scores / np.where(contest.spreads > 0, contest.spreads, 1)[:, None]
    return {
        "settings": list(trials),
        "seconds": [t.trained.total("seconds") + t.scoring_seconds for t in trials.values()],
        "gains": [[contest.gains((2 * a + b) / 3) for b in standard] for a in standard],
    }
