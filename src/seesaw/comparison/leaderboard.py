"""One method's trials, summed up as a row of the leaderboard."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from seesaw.arrays import Array
from seesaw.catalogue.recipes import Recipe
from seesaw.catalogue.settings import to_json
from seesaw.catalogue.traits import family
from seesaw.diagnostics.rank import Rank
from seesaw.store.bundles import Bundle
from seesaw.tasks.links import LinkTask
from seesaw.trials.scorer import Task, score


@dataclass(frozen=True)
class Run:
    """What is kept of a trial."""

    seed: int
    weights: dict[str, Bundle]
    scores: Array
    merit: float  # from validation alone; more is better
    seconds: float
    parameters: int
    rank: Rank | None
    cut_short: bool


@dataclass
class Entry:
    method: str
    recipe: Recipe  # with the best settings so far
    settings: dict[str, Any] = field(default_factory=dict)  # those that tuning changed
    runs: list[Run] = field(default_factory=list)  # one for each seed
    tried: int = 0  # how many settings
    notes: list[str] = field(default_factory=list)
    failed: bool = False

    @property
    def status(self) -> str:
        if not self.runs:
            return "failed" if self.failed else "skipped"
        return "cut short" if self.runs[0].cut_short else "ok"

    @property
    def merit(self) -> float:
        """What orders the leaderboard."""
        return float(np.mean([run.merit for run in self.runs])) if self.runs else -np.inf

    @property
    def scores(self) -> Array:
        return np.asarray(np.mean([run.scores for run in self.runs], axis=0))

    @property
    def seconds(self) -> float:
        """Of one seed."""
        return float(np.mean([run.seconds for run in self.runs])) if self.runs else 0.0

    def spread(self, task: Task, part: str, metric: str | None = None) -> dict[str, float | None]:
        """The mean and the sample standard deviation over seeds; 0 for a single seed."""
        scored = (score(task, run.scores, part, metric) for run in self.runs)
        if not (values := [value for value in scored if value is not None]):
            return {"mean": None, "std": None}
        deviation = np.std(values, ddof=1) if len(values) > 1 else 0
        return {"mean": float(np.mean(values)), "std": float(deviation)}

    def as_json(self, task: Task) -> dict[str, Any]:
        rank = self.runs[0].rank if self.runs else None
        hard = (
            {"val_hard": self.spread(task, "hard", "roc_auc")} if isinstance(task, LinkTask) else {}
        )
        return {
            "method": self.method,
            "family": family(self.recipe),
            "status": self.status,
            "seconds": round(self.seconds, 3),
            "val": self.spread(task, "val"),
            **hard,
            "test": self.spread(task, "test"),
            "seeds": len(self.runs),
            "effective_rank": rank and rank.rank,
            "rankme": rank and round(rank.rankme, 2),
            "dim": rank and rank.width,
            "parameters": self.runs[0].parameters if self.runs else None,
            "settings": self.settings,
            "settings_tried": self.tried,
            "notes": self.notes,
            "recipe": to_json(self.recipe),
        }
