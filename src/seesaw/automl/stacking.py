"""Delivering a model of links: the weighted sum of the scores of a few methods."""

from dataclasses import replace

import numpy as np

from seesaw.arrays import Array, Matrix
from seesaw.automl.delivery import Finisher
from seesaw.automl.evaluation import Evaluator
from seesaw.automl.gaps import HeldOut
from seesaw.automl.leaderboard import Entry, Status
from seesaw.automl.learning import refitted
from seesaw.automl.members import assembled, fitting_together, with_seeds_within
from seesaw.automl.sum_weights import stacked_weights
from seesaw.method.fitted import Inputs
from seesaw.model.ensembles import Blend
from seesaw.tasks.base import Part
from seesaw.tasks.calibration import Calibration
from seesaw.tasks.links.base import LinkTask
from seesaw.tasks.target import Target

_NEAR = 0.7  # of the best validation score


class Stacker(Finisher):
    """Held-out links are also edges to read, so every member is trained again in full."""

    _task: LinkTask
    _whole: tuple[LinkTask, Array] | None = None  # and its scores, if trials got a sample

    def _choose(self) -> None:
        seconds, ranked = self._left() if self._budget else 0.0, self._board.ranked()
        self._blend, self._entries = _stacked(
            self._task, self._evaluator, ranked, seconds, self._learning.turns
        )
        self._serve(self._blend, self._inputs)
        self._tested, self._facts["val"] = self._scores, self._task.score(self._scores, "val")

    def _test(self) -> None:
        inputs = self._inputs
        if labels := self._learning.validation:
            self._learn(inputs := self._with(labels), "the validation examples too", "test")
            self._learned.add("val")
            self._tested = self._scores
        elif history := self._task.history_of_the_test():
            self._facts["test_train_only"] = self._task.score(self._tested, "test")
            self._tested = self._timed(self._blend, inputs := self._with(history), "test")
        self._score_every_example(inputs)

    def _learn(self, inputs: Inputs, what: str, only: Part | None = None) -> bool:
        blend = refitted(self._blend, self._entries, inputs, self._evaluator, what)
        if only:
            self._serve(blend, inputs, only)
        else:  # nothing is left to be scored
            self._blend, self._inputs = blend, inputs
        return True

    def _score_every_example(self, inputs: Inputs) -> None:
        """Take the final figure from the whole test, if trials were scored on a sample of it."""
        if (whole := self._task.unsampled()) is None:
            return
        runtime = self._evaluator.trainer.runtime
        runtime.progress.start("scoring every test query", 0, 1)
        predictor = self._blend.predict(inputs, runtime)
        assert inputs.supervision is not None
        scores = whole.scored(lambda _: predictor, inputs.supervision, runtime, "test")
        self._whole = whole, scores
        self._facts["test"] = whole.score(scores, "test")
        self._facts["test_margin"] = HeldOut(whole, "test").margin_of(scores)

    def _saved(self, attributes: Matrix | None) -> tuple[Target, dict[str, Matrix | None]]:
        task, scores = self._whole or (self._task, self._scores)
        assert self._inputs.supervision is not None
        target = task.delivered_target(has_learned_all="all" in self._learned)
        return target, task.saved_arrays(scores, self._inputs.supervision, attributes)


def _stacked(
    task: LinkTask, evaluator: Evaluator, ranked: list[Entry], seconds: float, turns: int
) -> tuple[Blend, dict[str, Entry]]:
    """Return the weighted sum of the leaders, and each member's entry.

    Each leader gives its first seed, and the best one as many more as `seconds` allow. They will
    be trained again in so many `turns`.
    """
    runtime = evaluator.trainer.runtime
    bound = evaluator.max_parameters or np.inf
    spare = seconds - _summing_seconds(task, ranked, turns)
    more = spare // max(_seed_seconds(task, ranked, turns), 1e-3) if task.averages_seeds else 0
    most = 1 + int(np.clip(more, 0, len(ranked[0].trials)))
    ranked = [
        with_seeds_within(entry, bound, 1 if place else most) for place, entry in enumerate(ranked)
    ]
    names = [entry.name for entry in _summable(task, ranked)]
    leaders = [index for index in fitting_together(ranked, bound) if ranked[index].name in names]
    trials = [ranked[index].trials[0] for index in leaders]
    contest = task.contest(
        [ranked[index].scores for index in leaders],
        lambda: [trial.trained.predict(evaluator.setup.scored, runtime) for trial in trials],
        runtime,
    )
    spreads = np.where(contest.spreads > 0, contest.spreads, 1.0)
    calibration: type[Calibration] = task.target.calibration
    weights = np.zeros(len(ranked))
    weights[leaders] = shares = stacked_weights(replace(contest, spreads=spreads))
    calibrations, last = [calibration()] * len(ranked), calibration()
    if np.count_nonzero(shares) == 1:
        calibrations[leaders[shares.argmax()]] = contest.calibration(
            contest.scores[shares.argmax()]
        )
    else:
        for index, spread in zip(leaders, spreads, strict=True):
            calibrations[index] = calibration(1 / float(spread))
        last = contest.calibration(shares / spreads @ contest.scores)
    return assembled(task, ranked, weights, calibrations, last, bound)


def _summable(task: LinkTask, ranked: list[Entry]) -> list[Entry]:
    """Return the entries that may be summed: the best, and the next that ran to their end.

    One that is far behind would get no weight, and the time kept for it is better spent on tuning.
    """
    near = (e for e in ranked[1:] if e.validation_score >= _NEAR * ranked[0].validation_score)
    return [*ranked[:1], *(e for e in near if e.status is Status.OK)][: task.most_members]


def _summing_seconds(task: LinkTask, ranked: list[Entry], turns: int) -> float:
    """Estimate how long it takes to sum the leaders, train them again and make their lists."""
    return sum(_seconds_of_leaders(task, ranked, turns))


def _seed_seconds(task: LinkTask, ranked: list[Entry], turns: int) -> float:
    """Estimate how much longer it takes to deliver one more seed of the best entry."""
    return sum(_seconds_of_leaders(task, ranked, turns)[:1])


def _seconds_of_leaders(task: LinkTask, ranked: list[Entry], turns: int) -> list[float]:
    leaders, seconds = _summable(task, ranked), []
    scores_lists = all(entry.traits.scores_lists for entry in leaders)
    for entry in leaders:
        scoring = min(trial.scoring_seconds for trial in entry.trials)
        serving = task.serving_seconds(scoring, scores_lists=scores_lists)
        trained = entry.trials[0].trained
        again = trained.relearning_seconds if entry.method.continues else trained.total("seconds")
        seconds.append(turns * again + 2 * scoring + serving)
    return seconds


def seconds_to_keep(
    task: LinkTask, ranked: list[Entry], turns: int, seeds: int, budget: float
) -> float:
    """Return what a search must keep back for the sum, with further seeds of the best entry."""
    more = min(1.1 * (seeds - 1) * _seed_seconds(task, ranked, turns), 0.35 * budget)
    return _summing_seconds(task, ranked, turns) + more * task.averages_seeds
