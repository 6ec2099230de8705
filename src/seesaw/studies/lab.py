"""What every study shares: running its arms over the seeds, and rows of results."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import polars as pl

from seesaw.arrays import Array
from seesaw.catalogue.recipes import Neural, Recipe
from seesaw.diagnostics.rank import measure_rank
from seesaw.errors import SeesawError, counted, first_line
from seesaw.features import ablations
from seesaw.runtime import Runtime
from seesaw.tasks.links import LinkTask
from seesaw.tasks.metrics import hits
from seesaw.tasks.nodes import NodeTask, Question, node_task
from seesaw.training.data import Data
from seesaw.trials.costs import too_large
from seesaw.trials.scorer import Task, score, scores_of
from seesaw.trials.setup import Setup
from seesaw.trials.trial import TRIAL_FAILURES, Trial, run_trial, start_ahead

RATIOS = (1.0, 0.01, 0.0001)


@dataclass(frozen=True)
class Arm:
    method: str
    recipe: Recipe
    ratio: float = 1.0  # the share of the attributes that it gets
    augmentation: str = "none"
    columns: dict[str, Any] = field(default_factory=dict)  # what sets it apart in results.csv


@dataclass(frozen=True)
class Outcome:
    arm: Arm
    correct: Array  # seeds x test cases: a node classed rightly, or an edge that is a hit
    dimension_ratio: float
    val: float

    @property
    def score(self) -> float:
        return float(self.correct.mean())


class Lab:
    def __init__(self, setup: Setup, task: Task, seeds: range, runtime: Runtime) -> None:
        if not isinstance(task, LinkTask) and not len(task.test):
            raise SeesawError("A study reports test scores. Mark some labelled nodes as test.")
        self.setup, self.task, self.seeds, self.runtime = setup, task, seeds, runtime
        self.metric = "hits@50" if isinstance(task, LinkTask) else "accuracy"
        self.notes: list[str] = []
        self.redrawn = False
        self._tasks = dict.fromkeys(seeds, task)
        self._rows: list[dict[str, Any]] = []

    def redraw_splits(self) -> None:
        """Give each seed a split of its own, unless the user fixed one."""
        graph, task = self.setup.graph, self.task
        if isinstance(task, NodeTask) and graph.split is None:
            self._tasks = {
                seed: node_task(graph, Question(task.label, "multiclass"), seed)
                for seed in self.seeds
            }
            self.redrawn = True
            self.note("Each seed has a split of its own.")

    def run(self, arms: Iterable[Arm]) -> list[Outcome]:
        """The outcomes of the arms that could run. The others get a row and a note that say why."""
        planned = list(arms)
        if not planned:
            raise SeesawError("These methods and sizes leave nothing to run. Give a wider --grid.")
        if self.setup.attributes.is_stand_in and any(arm.ratio < 1 for arm in planned):
            raise SeesawError(
                "This study takes attributes away, and the nodes have none. Give some with --nodes "
                "or --features, or run paradigms, aggregation or rank."
            )
        self._start_ahead(planned)
        outcomes = [self._run_arm(arm, index, len(planned)) for index, arm in enumerate(planned)]
        if not any(outcomes):
            raise SeesawError(f"No method could run. {self.notes[0]}")
        return [outcome for outcome in outcomes if outcome]

    def record(self, arm: Arm, seed: int, metric: str, value: float | None, **columns: Any) -> None:
        head = {"graph": self.setup.graph.name, "method": arm.method, **arm.columns, **columns}
        value = None if value is None else float(value)
        self._rows.append({**head, "seed": seed, "metric": metric, "value": value})

    def record_group(self, outcome: Outcome, metric: str, cases: Array, **columns: Any) -> None:
        """The score on some of the test cases, for each seed."""
        for seed, correct in zip(self.seeds, outcome.correct, strict=True):
            self.record(outcome.arm, seed, metric, correct[cases].mean(), **columns)

    def per_case(self, per_node: Array) -> Array:
        """A node's quantity for each test case. A held-out edge takes the mean of its ends."""
        if isinstance(self.task, LinkTask):
            ends: Array = per_node[self.task.test.pairs[self.task.test.linked]].mean(axis=1)
            return ends
        return per_node[self.task.test]

    @property
    def results(self) -> pl.DataFrame:
        frame = pl.DataFrame(self._rows, infer_schema_length=None)
        last = ["seed", "metric", "value"]
        return frame.select(pl.exclude(last), *last)

    def note(self, text: str) -> None:
        if text not in self.notes:
            self.notes.append(text)
            self.runtime.progress.note(text)

    def _start_ahead(self, arms: list[Arm]) -> None:
        made: dict[tuple[float, str], Data] = {}
        for arm in arms if self.runtime.cluster else []:
            if not self._obstacle(arm):
                treatment = arm.ratio, arm.augmentation
                data = made[treatment] = made.get(treatment) or self._data(arm)
                trials = ((arm.recipe, data, self._tasks[s].known, s) for s in self.seeds)
                start_ahead(trials, self.runtime)

    def _obstacle(self, arm: Arm) -> str | None:
        setup = self.setup
        return setup.obstacle(arm.recipe) or too_large(arm.recipe, setup.data, self.task.known)

    def _run_arm(self, arm: Arm, position: int, arms: int) -> Outcome | None:
        if obstacle := self._obstacle(arm):
            self.record(arm, self.seeds[0], "skipped", 1)
            self.note(f"{arm.method} was skipped: {obstacle}.")
            return None
        if caveats := self.setup.caveats(arm.recipe):
            self.note(f"{arm.method} {' and '.join(caveats)}.")
        if isinstance(arm.recipe, Neural) and arm.recipe.architecture.prior == "table":
            self.note(f"{arm.method} runs on the torch trainer here, with that trainer's schedule.")
        data, correct, measured = self._data(arm), [], []
        title = ", ".join([arm.method, *(f"{key} {value}" for key, value in arm.columns.items())])
        for done, seed in enumerate(self.seeds, position * len(self.seeds)):
            self.runtime.progress.start(f"{title}, seed {seed}", done, arms * len(self.seeds))
            try:
                trial = run_trial(arm.recipe, data, self._tasks[seed].known, seed, self.runtime)
            except TRIAL_FAILURES as error:
                self.record(arm, seed, "failed", 1)
                self.note(f"{title} failed: {first_line(error)}.")
                return None
            scores = scores_of(self._tasks[seed], trial)
            correct.append(_correct(self._tasks[seed], scores))
            measured.append(self._record_trial(arm, seed, trial, scores))
        return Outcome(arm, np.array(correct, np.float64), *np.mean(measured, axis=0).tolist())

    def _data(self, arm: Arm) -> Data:
        data = self.setup.data
        matrix = ablations.first_columns(data.attributes, arm.ratio)
        if arm.ratio < 1:
            kept = counted(matrix.shape[1], "column")
            self.note(f"{100 * arm.ratio:g}% of the attributes is the first {kept}.")
        if arm.augmentation == "random":
            matrix = ablations.with_random(matrix, self.seeds[0])
        elif arm.augmentation == "degree":
            matrix = ablations.with_degrees(matrix, data.adjacency)
        return replace(data, attributes=ablations.row_normalised(matrix))

    def _record_trial(
        self, arm: Arm, seed: int, trial: Trial, scores: Array
    ) -> tuple[float, float]:
        """Record its rows, and return its dimension ratio and validation score."""
        task = self._tasks[seed]
        metrics = (
            ("hits@50", "roc_auc")
            if isinstance(task, LinkTask)
            else ("accuracy", "macro_f1", task.metric)
        )
        for metric in dict.fromkeys(metrics):
            self.record(arm, seed, metric, score(task, scores, "test", metric))
            self.record(arm, seed, f"val_{metric}", score(task, scores, "val", metric))
        rank = measure_rank(trial.vectors, most_rows=None)
        measures = {
            "effective_rank": rank.rank,
            "effective_dimension_ratio": rank.ratio,
            "rank_tolerance": rank.tolerance,
            "rankme": rank.rankme,
            "seconds": round(trial.total("seconds"), 2),
        }
        if "kept_update" in trial.steps["part0"].info:
            measures["kept_update"] = trial.steps["part0"].info["kept_update"]
        for name, value in measures.items():
            self.record(arm, seed, name, value)
        return rank.ratio, score(task, scores, "val", self.metric) or 0.0


def _correct(task: Task, scores: Array) -> Array:
    truth, rows = task.held_out("test")
    if isinstance(task, LinkTask):
        return hits(truth, scores[rows])
    correct: Array = scores[rows].argmax(axis=1) == truth
    return correct
