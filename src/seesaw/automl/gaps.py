"""The difference between two methods, or between a method and chance, with its uncertainty."""

from dataclasses import dataclass

import numpy as np

from seesaw.arrays import Array
from seesaw.automl.leaderboard import Entry
from seesaw.tasks.base import Task
from seesaw.tasks.intervals import Variance, margin
from seesaw.tasks.metrics import METRICS, Metric

_RESAMPLES = 200
_SHUFFLES = 60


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
        most = np.inf if self.metric.is_error else 1 - self.metric.least
        values = np.clip(self.mean + self.margin * np.array([0, -1, 1]), -most, most)
        mean, low, high = (self.metric.text(value, signed=True) for value in values)
        is_error = self.metric.is_error
        gap = f"a gain of {mean} in {self.metric.title}" if is_error else f"{mean} points"
        return f"{gap}, 95% interval {low} to {high}"


class HeldOut:
    """Some held-out examples under one metric, on which models are set against each other.

    Errors stay in standard units until a gap is made, as their squares could overflow.
    """

    def __init__(
        self, task: Task, part: str, metric: str | None = None, examples: Array | None = None
    ) -> None:
        """`cases` chooses among the part's."""
        self.task, self.part, self.metric = task, part, METRICS[metric or task.metric]
        self.truth, self.rows = task.held_out(part)
        if self.truth.ndim == 2:  # memberships, which as booleans are quick to resample
            self.truth = self.truth.astype(bool)
        if examples is not None:
            self.truth, self.rows = self.truth[examples], self.rows[examples]
        self._unit = task.target.unit if self.metric.is_error else 1.0

    def gap(self, first: Entry, second: Entry, claims: int = 1) -> Gap | None:
        """Return the first's lead, or None if the examples are too few to be scored.

        The interval covers the seeds and, by a paired bootstrap, the draw of examples.
        """
        ours, theirs = self._by_seed(first), self._by_seed(second)
        if np.isnan([*ours, *theirs]).any():
            return None
        by_example = self._bootstrap([first.scores[self.rows], second.scores[self.rows]])
        return self._gap(ours, theirs.mean(), by_example, Variance.of_mean(theirs), claims=claims)

    def gap_over_chance(self, entry: Entry, claims: int = 1) -> Gap | None:
        """Return the entry's lead over the guess that comes closest to it.

        One guess is the entry's own predictions in a random order, since a metric such as macro-F1
        rewards the mere spread of predictions. The task adds those that never look at an example.
        """
        ours, scores = self._by_seed(entry), entry.scores[self.rows]
        if np.isnan(ours).any():
            return None
        if (expected := self.task.by_chance(self.part)) is not None:
            theirs, by_example = (
                self._measure(self.truth, expected),
                self._bootstrap([scores, expected]),
            )
            return self._gap(ours, theirs, by_example, claims=claims)
        shuffled, by_shuffle = self._shuffled(entry)
        gaps = [self._gap(ours, shuffled, by_shuffle, claims=claims)]
        for guess in self.task.constant_guesses():
            constant = np.broadcast_to(guess, scores.shape)
            theirs, by_example = (
                self._measure(self.truth, constant),
                self._bootstrap([scores, constant]),
            )
            gaps.append(self._gap(ours, theirs, by_example, claims=claims))
        return min(gaps, key=lambda gap: gap.mean - gap.margin)

    def margin_of(self, scores: Array, resamples: int = _RESAMPLES) -> float:
        """Return half of the 95% interval of one model's score, over the draw of examples."""
        few = Variance.of_few_examples(len(self.rows))
        return self._unit * margin(self._bootstrap([scores[self.rows]], resamples), few)

    def _gap(self, ours: Array, theirs: float, *sources: Variance, claims: int = 1) -> Gap:
        own = Variance.of_mean(ours), Variance.of_few_examples(len(self.rows))
        lead, half = float(ours.mean() - theirs), margin(*sources, *own, claims=claims)
        return Gap(self._unit * self.metric.sign * lead, self._unit * half, self.metric)

    def _measure(self, truth: Array, scores: Array) -> float:
        return self.metric.measure(truth, scores) if len(truth) else np.nan

    def _by_seed(self, entry: Entry) -> Array:
        return np.array([self._measure(self.truth, t.scores[self.rows]) for t in entry.trials])

    def _drawn(self) -> int:
        # Fewer examples vary more by a known factor, so many need not all be drawn.
        return int(min(len(self.truth), self.task.most_resampled))

    def _bootstrap(self, scores: list[Array], resamples: int = _RESAMPLES) -> Variance:
        """Return the variance of one model's score, or of the difference between two."""
        rng, examples, found = np.random.default_rng(0), len(self.truth), []
        decided = [self.metric.decide(self.truth, each) for each in scores]
        for _ in range(resamples):
            sample = rng.integers(examples, size=self._drawn())
            first, *other = (self._measure(self.truth[sample], each[sample]) for each in decided)
            found.append(first - sum(other))
        return Variance(float(np.nanvar(found)) * self._drawn() / examples, examples - 1)

    def _shuffled(self, entry: Entry) -> tuple[float, Variance]:
        """Return the entry's mean score against shuffled labels, and how much that varies."""
        rng, found = np.random.default_rng(0), []
        seeds = [self.metric.decide(self.truth, trial.scores[self.rows]) for trial in entry.trials]
        for _ in range(_SHUFFLES):
            truth = self.truth[rng.permutation(len(self.truth))]
            found.append(np.mean([self._measure(truth, scores) for scores in seeds]))
        variance = float(np.var(found, ddof=1)) * (1 + 1 / _SHUFFLES)
        return float(np.mean(found)), Variance(variance, _SHUFFLES - 1)
