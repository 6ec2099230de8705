"""The paired difference between two methods, with its uncertainty."""

from dataclasses import dataclass

import numpy as np

from seesaw.arrays import Array
from seesaw.automl.leaderboard import Entry
from seesaw.tasks.base import Task
from seesaw.tasks.metrics import METRICS, Metric, few_cases_variance

_RESAMPLES = 200


@dataclass(frozen=True)
class Gap:
    """How much better the first method is, even where less is better."""

    mean: float
    margin: float  # half of the 95% interval
    metric: Metric

    def choose(self, better: str, worse: str, unclear: str) -> str:
        return unclear if not self.is_clear else better if self.mean > 0 else worse

    @property
    def is_clear(self) -> bool:
        return abs(self.mean) > self.margin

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
    truth, rows = task.held_out(part)
    if cases is not None:
        truth, rows = truth[cases], rows[cases]
    seeds = [
        [task.measure(truth, t.scores[rows], metric) for t in e.trials] for e in (first, second)
    ]
    if None in seeds[0] + seeds[1]:
        return None
    ours, theirs = (np.array(values, np.float64) for values in seeds)
    chosen = METRICS[metric or task.metric]
    variance = _bootstrap_variance(task, truth, [first.scores[rows], second.scores[rows]], metric)
    variance += few_cases_variance(len(rows)) * (task.target.unit**2 if chosen.is_error else 1)
    variance += sum(
        values.var(ddof=1) / len(values) for values in (ours, theirs) if len(values) > 1
    )
    return Gap(
        chosen.sign * float(ours.mean() - theirs.mean()), 1.96 * float(np.sqrt(variance)), chosen
    )


def validation_margin(entry: Entry, task: Task) -> float:
    """Half of the 95% interval of its validation score, over the draw of cases."""
    truth, rows = task.held_out("val")
    variance = _bootstrap_variance(task, truth, [entry.scores[rows]], None, _RESAMPLES // 4)
    return 1.96 * float(np.sqrt(variance))


def _bootstrap_variance(
    task: Task, truth: Array, scores: list[Array], metric: str | None, resamples: int = _RESAMPLES
) -> float:
    """Of one model's score, or of the difference between two."""
    drawn = int(min(len(truth), task.most_resampled))  # fewer cases vary more by a known factor
    rng, found = np.random.default_rng(0), []
    for _ in range(resamples):
        sample = rng.integers(len(truth), size=drawn)
        values = np.array([task.measure(truth[sample], s[sample], metric) for s in scores], float)
        found.append(values[0] - values[1:].sum())
    return float(np.nanvar(found)) * drawn / len(truth)
