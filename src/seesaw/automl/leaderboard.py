"""The methods of one comparison, each with its trials."""

import statistics
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any

import numpy as np

from seesaw import mapped
from seesaw.arrays import Array
from seesaw.features.diagnostics.rank import Rank
from seesaw.method.base import Method, Trained
from seesaw.method.traits import Role, Traits
from seesaw.method.tuned import tuning_of
from seesaw.model.format import to_json
from seesaw.tasks.base import Task
from seesaw.tasks.metrics import METRICS
from seesaw.tasks.supervision import Supervision

NO_TIME = "no time was left"
_LEAST_UPDATES = 5


class Status(StrEnum):
    WAITING = "waiting"
    SKIPPED = "skipped"
    FAILED = "failed"
    CUT_SHORT = "cut short"
    OK = "ok"


@dataclass(frozen=True)
class Trial:
    """One seed of one method, trained and scored."""

    seed: int
    trained: Trained
    scores: Array  # of the task's examples
    validation_score: float
    rank: Rank | None
    scoring_seconds: float = 0.0  # which for lists of links may be most of the work

    @property
    def parameters(self) -> int:
        return int(self.trained.total("parameters"))

    @property
    def is_cut_short(self) -> bool:
        return bool(self.trained.total("cut_short"))

    @property
    def is_untrained(self) -> bool:
        """Whether the clock stopped a network so soon that its score says nothing of it."""
        steps = (step.info for step in self.trained.weights.values())
        return any(i.get("cut_short") and i.get("updates", np.inf) < _LEAST_UPDATES for i in steps)

    @property
    def stages(self) -> dict[str, dict[str, Any]]:
        steps = self.trained.weights.values()
        return {k: stage for step in steps for k, stage in step.info.get("stages", {}).items()}


@dataclass(eq=False)
class Entry:
    """A row of the leaderboard."""

    name: str
    method: Method  # with the best settings so far
    settings: dict[str, Any] = field(default_factory=dict)  # those that the search changed
    trials: list[Trial] = field(default_factory=list)  # one for each seed
    tried: int = 0  # how many settings
    notes: list[str] = field(default_factory=lambda: ["its turn never came"])
    bag: list[Trial] = field(default_factory=list)  # one for each of the board's folds, or none
    title: str = ""  # the short name by which people read of it
    _absence: Status = Status.WAITING

    def __post_init__(self) -> None:
        self.title = self.title or self.name

    @property
    def status(self) -> Status:
        if not self.trials:
            return self._absence
        return Status.CUT_SHORT if self.trials[0].is_cut_short else Status.OK

    def excuse(self, status: Status, reason: str) -> None:
        """Record why the entry has no trial."""
        self._absence, self.notes = status, [reason]

    @property
    def traits(self) -> Traits:
        """Those of the method as it ran. A stage that was dropped has read no edges."""
        method, dropped = self.method, self.stages.keys() - self.kept_stages
        if dropped and (tuning := tuning_of(method)):
            for title in dropped & tuning.encoder.stage_switches.keys():
                method = method.with_settings(tuning.stage_switches[title])
        return method.traits

    @property
    def validation_score(self) -> float:
        """What orders the leaderboard."""
        scores = [trial.validation_score for trial in self.trials]
        return float(np.mean(scores)) if scores else -np.inf

    @property
    def scores(self) -> Array:
        return mapped.by_rows(
            lambda *seeds: np.mean(seeds, axis=0), *(t.scores for t in self.trials)
        )

    @property
    def seconds(self) -> float:
        """The time of one seed."""
        seconds = [trial.trained.total("seconds") + trial.scoring_seconds for trial in self.trials]
        return float(np.mean(seconds)) if seconds else 0.0

    @property
    def repeat_seconds(self) -> float:
        """The time of one more seed or setting, which finds any shared steps done."""
        shared = self.trials[0].trained.total("shared_seconds") if self.trials else 0.0
        return self.seconds - shared

    @property
    def holds_encoder(self) -> bool:
        """Whether it is one network with its encoder, so that other labels would tune both."""
        return self.traits.fine_tunes and not self.method.steps[1:]

    @property
    def relearning_seconds(self) -> float:
        """The time to learn other labels, which keeps the steps that need none."""
        return float(np.mean([trial.trained.relearning_seconds for trial in self.trials]))

    @property
    def stages(self) -> dict[str, dict[str, Any]]:
        """The first seed's stages of fine-tuning, each with its schedule and its `outcome`."""
        return self.trials[0].stages if self.trials else {}

    @property
    def kept_stages(self) -> list[str]:
        """The stage's name, for each stage that each seed kept."""
        stages = (item for trial in self.trials for item in trial.stages.items())
        return [title for title, stage in stages if stage["outcome"] == "kept"]

    def spread(self, task: Task, part: str, metric: str | None = None) -> dict[str, float | None]:
        """Return the mean and the sample standard deviation over seeds, which is 0 for one."""
        scored = (task.score(trial.scores, part, metric) for trial in self.trials)
        if not (values := [value for value in scored if value is not None]):
            return {"mean": None, "std": None}
        deviation = statistics.stdev(values) if len(values) > 1 else 0  # NumPy's could overflow
        return {"mean": float(np.mean(values)), "std": float(deviation)}

    def as_json(self, task: Task) -> dict[str, Any]:
        rank = self.trials[0].rank if self.trials else None
        return {
            "method": self.name,
            "name": self.title,
            "family": self.method.family,
            "status": (Status.SKIPPED if self.status is Status.WAITING else self.status).value,
            "seconds": round(self.seconds, 3),
            "val": self.spread(task, "val"),
            **{f"val_{c.part}": self.spread(task, c.part, c.metric) for c in task.criteria},
            "test": self.spread(task, "test"),
            **({"folds": len(self.bag)} if self.bag else {}),
            "seeds": len(self.trials),
            "effective_rank": rank and rank.rank,
            "rankme": rank and round(rank.rankme, 2),
            "dim": rank and rank.width,
            "parameters": self.trials[0].parameters if self.trials else None,
            "settings": self.settings,
            "settings_tried": self.tried,
            "notes": self.notes,
            **({"stages": [trial.stages for trial in self.trials]} if self.stages else {}),
            "recipe": to_json(self.method),
        }


def give_titles(entries: list[Entry]) -> None:
    """Number the entries that have settings in their names, as in gcn#1 and gcn#2."""
    counts: Counter[str] = Counter()
    for entry in entries:
        method, _, settings = entry.name.partition(":")
        if settings:
            counts[method] += 1
            entry.title = f"{method}#{counts[method]}"


@dataclass(frozen=True)
class Stage:
    """A stage of an entry's fine-tuning."""

    title: str
    entry: Entry
    contrast: tuple[Entry, Entry] | None  # the entry up to this stage, and up to the one before


@dataclass
class Leaderboard:
    task: Task
    entries: list[Entry] = field(default_factory=list)
    ablation: tuple[Entry, Entry] | None = None  # a GNN, and the same network with no aggregation
    # For "types" and "edge columns": the best method that reads them, and the same without them.
    without: dict[str, tuple[Entry, Entry]] = field(default_factory=dict)
    # For each table of a database: the best trees, and the same without it.
    without_table: dict[str, tuple[Entry, Entry]] = field(default_factory=dict)
    stages: list[Stage] = field(default_factory=list)  # of the best method that fine-tunes
    folds: list[Supervision] = field(default_factory=list)  # over which some entries are bagged

    def title_of(self, name: str) -> str:
        return next(entry.title for entry in self.entries if entry.name == name)

    def ranked(self) -> list[Entry]:
        """Return the entries that have a result, the best on validation first."""
        return [entry for entry in self._in_order() if entry.trials]

    @property
    def lacked_time(self) -> bool:
        return any(e.status is Status.CUT_SHORT or e.notes == [NO_TIME] for e in self.entries)

    def complete(self) -> list[Entry]:
        """Return the ranked entries less those cut short, on which no conclusion may rest."""
        return [entry for entry in self.ranked() if entry.status is Status.OK]

    def best(self, test: Callable[[Traits], object]) -> Entry | None:
        """Return the best complete entry, other than the user's, whose traits pass the test."""
        return next((e for e in self.complete() if test(e.traits) and not e.traits.is_own), None)

    def rival(self) -> Entry | None:
        """Return what the user already has: the best simple rule, or else the guess.

        It is the best on the part that is reported, or a weaker one could flatter the model.
        """

        def strength(entry: Entry) -> tuple[float, bool]:
            score = entry.spread(self.task, self.task.reported_part)["mean"]
            sign = METRICS[self.task.metric].sign
            return -np.inf if score is None else sign * score, entry.traits.role is not Role.GUESS

        simple = (e for e in self.complete() if e.traits.role in (Role.RULE, Role.VOTE, Role.GUESS))
        return max((e for e in simple if not e.traits.is_own), key=strength, default=None)

    def best_of_family(self, family: str) -> Entry | None:
        return next((entry for entry in self.complete() if entry.method.family == family), None)

    def as_json(self) -> list[dict[str, Any]]:
        return [entry.as_json(self.task) for entry in self._in_order()]

    def _in_order(self) -> list[Entry]:
        return sorted(self.entries, key=lambda entry: -entry.validation_score)
