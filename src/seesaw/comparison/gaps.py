"""The paired difference between two methods, with its uncertainty."""

from dataclasses import dataclass

import numpy as np

from seesaw.arrays import Array
from seesaw.comparison.leaderboard import Entry
from seesaw.tasks.metrics import METRICS, Metric, few_cases_variance
from seesaw.trials.scorer import Task, measure

_RESAMPLES = 200
_MOST_DRAWN = 4000


@dataclass(frozen=True)
class Gap:
    """How much better the first method is, even where less is better."""

    mean: float
    margin: float  # half of the 95% interval
    metric: Metric

    def choose(self, better: str, worse: str, unclear: str) -> str:
        return unclear if abs(self.mean) <= self.margin else better if self.mean > 0 else worse

    @property
    def is_ahead(self) -> bool:
        return self.mean > self.margin

    def __str__(self) -> str:
        mean, low, high = (
            self.metric.text(self.mean + side * self.margin, signed=True) for side in (0, -1, 1)
        )
        unit = "less error" if self.metric.is_error else "points"
        return f"{mean} {unit}, 95% interval {low} to {high}"


def paired_gap(
    first: Entry,
    second: Entry,
    task: Task,
    part: str,
    cases: Array | None = None,
    metric: str | None = None,
) -> Gap | None:
    """The interval covers the draw of cases, by a paired bootstrap, and the seeds.

    `cases` chooses among the part's. None if they are too few to be scored.
    """
    truth, rows = task.held_out(part)  # type: ignore[arg-type]
    if cases is not None:
        truth, rows = truth[cases], rows[cases]
    seeds = [
        [measure(task, truth, run.scores[rows], metric) for run in e.runs] for e in (first, second)
    ]
    if None in seeds[0] + seeds[1]:
        return None
    ours, theirs = (np.array(values, np.float64) for values in seeds)
    chosen, rng = METRICS[metric or task.metric], np.random.default_rng(0)
    # Fewer cases vary more by a known factor; but Hits@50 means something else among fewer.
    drawn = len(rows) if task.kind == "links" else min(len(rows), _MOST_DRAWN)
    both, gaps = (first.scores[rows], second.scores[rows]), []
    for _ in range(_RESAMPLES):
        sample = rng.integers(len(rows), size=drawn)
        one, other = (measure(task, truth[sample], scores[sample], metric) for scores in both)
        if one is not None and other is not None:
            gaps.append(one - other)
    variance = np.var(gaps) * drawn / len(rows)
    variance += few_cases_variance(len(rows)) * (task.unit**2 if chosen.is_error else 1)
    variance += sum(
        values.var(ddof=1) / len(values) for values in (ours, theirs) if len(values) > 1
    )
    return Gap(
        chosen.sign * float(ours.mean() - theirs.mean()), 1.96 * float(np.sqrt(variance)), chosen
    )
