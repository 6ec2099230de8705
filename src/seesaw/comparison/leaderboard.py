"""One method's trials, summed up as a row of the leaderboard."""

from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np

from seesaw.arrays import Array
from seesaw.catalogue.names import family
from seesaw.catalogue.recipes import Recipe
from seesaw.catalogue.settings import to_json
from seesaw.diagnostics.rank import Rank


@dataclass
class Entry:
    method: str
    recipe: Recipe
    status: Literal["ok", "skipped", "failed"] = "ok"
    notes: list[str] = field(default_factory=list)
    val: list[float | None] = field(default_factory=list)  # one for each seed
    test: list[float | None] = field(default_factory=list)
    seconds: float = 0.0
    parameters: int | None = None
    rank: Rank | None = None  # of the first seed's vectors
    probabilities: Array | None = None  # the mean over seeds

    @property
    def merit(self) -> float:
        """What orders the leaderboard: validation alone."""
        mean = spread(self.val)["mean"]
        return -np.inf if mean is None else mean

    def as_json(self) -> dict[str, Any]:
        return {
            "method": self.method,
            "family": family(self.recipe),
            "status": self.status,
            "seconds": round(self.seconds, 3),
            "val": spread(self.val),
            "test": spread(self.test),
            "effective_rank": self.rank and self.rank.rank,
            "rankme": self.rank and round(self.rank.rankme, 2),
            "dim": self.rank and self.rank.width,
            "parameters": self.parameters,
            "notes": self.notes,
            "recipe": to_json(self.recipe),
        }


def spread(scores: list[float | None]) -> dict[str, float | None]:
    """The mean and the sample standard deviation over seeds; 0 for a single seed."""
    values = [score for score in scores if score is not None]
    if not values:
        return {"mean": None, "std": None}
    deviation = np.std(values, ddof=1) if len(values) > 1 else 0
    return {"mean": float(np.mean(values)), "std": float(deviation)}
