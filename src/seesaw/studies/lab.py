"""What every study shares: running its arms over the seeds, and rows of results."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import polars as pl

from seesaw.arrays import Array
from seesaw.engine.setup import Setup
from seesaw.engine.suitability import caveats, obstacle
from seesaw.engine.trainer import TRIAL_FAILURES, Trainer, too_large
from seesaw.errors import SeesawError, counted, first_line
from seesaw.features import ablations
from seesaw.features.data import Data
from seesaw.features.diagnostics.rank import measure_rank
from seesaw.method.base import Method, Trained
from seesaw.notes import Message, Note
from seesaw.tasks.base import Question, StudiedTask
from seesaw.tasks.splits import Splitting
from seesaw.tasks.supervision import Supervision

RATIOS = (1.0, 0.01, 0.0001)


@dataclass(frozen=True)
class Arm:
    name: str
    method: Method
    ratio: float = 1.0  # the share of the attributes that it gets
    augmentation: str = "none"
    columns: dict[str, Any] = field(default_factory=dict)  # what sets it apart in results.csv


@dataclass(frozen=True)
class Outcome:
    arm: Arm
    correct: Array  # seeds x test examples: a node classed rightly, or an edge that is a hit
    dimension_ratio: float
    val: float

    @property
    def score(self) -> float:
        return float(self.correct.mean())


class Lab:
    def __init__(
        self, setup: Setup, task: StudiedTask, seeds: range, trainer: Trainer, held_out: float
    ) -> None:
        if task.reported_part != "test":
            raise SeesawError("A study reports test scores. Mark some labelled nodes as test.")
        self.setup, self.task, self.seeds = setup, task, seeds
        self.trainer, self.runtime, self.metric = trainer, trainer.runtime, task.study_metrics[0]
        self.notes: list[Note] = []
        self.redrawn, self.held_out = False, held_out
        self._tasks = dict.fromkeys(seeds, task)
        self._rows: list[dict[str, Any]] = []

    def redraw_splits(self) -> None:
        """Give each seed a split of its own, unless the user fixed one."""
        graph, task = self.setup.graph, self.task
        if graph.split is None:
            question = Question(
                task.target.label, splitting=Splitting(held_out=self.held_out), flattens=True
            )
            self._tasks = {seed: task.build(task.examples, question, seed) for seed in self.seeds}
            self.redrawn = True
            self.note(Note("split", "Each seed has a split of its own."))

    def run(self, arms: Iterable[Arm]) -> list[Outcome]:
        """Run the arms and return their outcomes. One that cannot run gets a row and a note."""
        planned = list(arms)
        if not planned:
            raise SeesawError(
                Message("These methods and sizes leave nothing to run. Give a wider `grid`.")
            )
        if self.setup.attributes.is_stand_in and any(arm.ratio < 1 for arm in planned):
            raise SeesawError(
                Message(
                    "This study takes attributes away, and the nodes have none. Give some with "
                    "`nodes` or `features`, or run paradigms, aggregation or rank."
                )
            )
        self.trainer.start_ahead(self._trials(planned))
        outcomes = [self._run_arm(arm, index, len(planned)) for index, arm in enumerate(planned)]
        if not any(outcomes):
            raise SeesawError(Message("No method could run. {reason}", reason=self.notes[0]))
        return [outcome for outcome in outcomes if outcome]

    def record(self, arm: Arm, seed: int, metric: str, value: float | None, **columns: Any) -> None:
        head = {"graph": self.setup.graph.name, "method": arm.name, **arm.columns, **columns}
        value = None if value is None else float(value)
        self._rows.append({**head, "seed": seed, "metric": metric, "value": value})

    def record_group(self, outcome: Outcome, metric: str, examples: Array, **columns: Any) -> None:
        """Record the score on some of the test examples, for each seed."""
        for seed, correct in zip(self.seeds, outcome.correct, strict=True):
            self.record(outcome.arm, seed, metric, correct[examples].mean(), **columns)

    @property
    def results(self) -> pl.DataFrame:
        frame = pl.DataFrame(self._rows, infer_schema_length=None)
        last = ["seed", "metric", "value"]
        return frame.select(pl.exclude(last), *last)

    def note(self, text: Note) -> None:
        if text not in self.notes:
            self.notes.append(text)
            self.runtime.progress.note(text)

    def _trials(self, arms: list[Arm]) -> Iterator[tuple[Method, Data, Supervision, int]]:
        made: dict[tuple[float, str], Data] = {}
        for arm in arms:
            if not self._obstacle(arm):
                treatment = arm.ratio, arm.augmentation
                data = made[treatment] = made.get(treatment) or self._data(arm)
                yield from ((arm.method, data, self._tasks[s].supervision, s) for s in self.seeds)

    def _obstacle(self, arm: Arm) -> str | None:
        setup = self.setup
        return obstacle(setup, arm.method) or too_large(
            arm.method, setup.data, setup.supervision, self.runtime
        )

    def _run_arm(self, arm: Arm, position: int, arms: int) -> Outcome | None:
        if obstacle := self._obstacle(arm):
            self.record(arm, self.seeds[0], "skipped", 1)
            self.note(
                Note("method-skipped", "{name} was skipped: {why}.", name=arm.name, why=obstacle)
            )
            return None
        if missed := caveats(self.setup, arm.method):
            self.note(Note("caveats", "{name} {what}.", name=arm.name, what=" and ".join(missed)))
        if arm.method.family == "shallow" and arm.method.traits.has_network:
            self.note(
                Note(
                    "trainer",
                    "{name} runs on the torch trainer here, with that trainer's schedule.",
                    name=arm.name,
                )
            )
        data, correct, measured = self._data(arm), [], []
        title = ", ".join([arm.name, *(f"{key} {value}" for key, value in arm.columns.items())])
        for done, seed in enumerate(self.seeds, position * len(self.seeds)):
            self.runtime.progress.start(f"{title}, seed {seed}", done, arms * len(self.seeds))
            task = self._tasks[seed]
            try:
                trained = self.trainer.fit(arm.method, data, task.supervision, seed)
            except TRIAL_FAILURES as error:
                self.record(arm, seed, "failed", 1)
                facts = {"method": title, "reason": first_line(error)}
                self.note(Note("method-failed", "{method} failed: {reason}.", **facts))
                return None
            assert trained.outputs is not None
            scores = trained.outputs.predictor(task.supervision)(task.selection)
            correct.append(task.correct(scores))
            measured.append(self._record_trial(arm, seed, trained, scores))
        return Outcome(arm, np.array(correct, np.float64), *np.mean(measured, axis=0).tolist())

    def _data(self, arm: Arm) -> Data:
        data = self.setup.data
        matrix = ablations.first_columns(data.attributes, arm.ratio)
        if arm.ratio < 1:
            kept = counted(matrix.shape[1], "column")
            self.note(
                Note(
                    "attribute-share",
                    "{percent:g}% of the attributes is the first {kept}.",
                    percent=100 * arm.ratio,
                    kept=kept,
                )
            )
        if arm.augmentation == "random":
            matrix = ablations.with_random(matrix, self.seeds[0])
        elif arm.augmentation == "degree":
            matrix = ablations.with_degrees(matrix, data.adjacency)
        return replace(data, attributes=ablations.row_normalised(matrix))

    def _record_trial(
        self, arm: Arm, seed: int, trained: Trained, scores: Array
    ) -> tuple[float, float]:
        """Record its rows, and return its dimension ratio and validation score."""
        task = self._tasks[seed]
        for metric in dict.fromkeys([*task.study_metrics, task.metric]):
            self.record(arm, seed, metric, task.score(scores, "test", metric))
            self.record(arm, seed, f"val_{metric}", task.score(scores, "val", metric))
        assert trained.outputs is not None
        rank = measure_rank(trained.outputs.vectors, most_rows=None)
        measures = {
            "effective_rank": rank.rank,
            "effective_dimension_ratio": rank.ratio,
            "rank_tolerance": rank.tolerance,
            "rankme": rank.rankme,
            "seconds": round(trained.total("seconds"), 2),
        }
        if "kept_update" in trained.weights["part0"].info:
            measures["kept_update"] = trained.weights["part0"].info["kept_update"]
        for name, value in measures.items():
            self.record(arm, seed, name, value)
        return rank.ratio, task.score(scores, "val", self.metric) or 0.0
