"""Training the best methods once in each fold of the training and validation labels.

Every label then has an out-of-fold prediction to choose the blend by, and the mean over the folds
has learned them all. Folds that follow time only choose the blend, which is then trained again.
"""

import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import cast

from seesaw.automl.evaluation import FAILURES, SKIPS, Evaluator
from seesaw.automl.leaderboard import Entry, Leaderboard, Trial
from seesaw.automl.members import averaged
from seesaw.tasks.label_task import LabelTask
from seesaw.tasks.supervision import Supervision

_MOST_SHARE = 0.4  # of the budget
_FEWEST, _USUAL, _MOST = 3, 10, 16  # entries
_ENOUGH_WEIGHT = 0.7  # of the blend that validation chose; with less in the bag, that one stays
_OVERHEAD = 0.1  # seconds for each trial
PREDICTING = 0.1  # times the training: the delivered model predicts once, in one process


@dataclass(frozen=True)
class Plan:
    folds: list[Supervision]
    entries: list[Entry]  # the heaviest first
    weights: dict[str, float]  # in the blend that validation chose

    def is_enough(self, bagged: list[Entry]) -> bool:
        return sum(self.weights.get(entry.name, 0) for entry in bagged) >= _ENOUGH_WEIGHT


class Bagging:
    def __init__(
        self, evaluator: Evaluator, board: Leaderboard, foldings: list[list[Supervision]]
    ) -> None:
        self._evaluator, self._board, self._foldings = evaluator, board, foldings
        self._lost: set[Entry] = set()  # those that will lack a fold

    @classmethod
    def of(cls, evaluator: Evaluator, board: Leaderboard) -> "Bagging | None":
        # Without one of its folds a bag is of no use, so it cannot be cut down to a bound.
        if board.task.stacks_scores or evaluator.max_parameters is not None:
            return None
        foldings = cast(LabelTask, board.task).foldings()
        return cls(evaluator, board, foldings) if foldings else None

    def seconds_wanted(self, budget: float) -> float:
        """Return the time to keep for bagging, or 0 if not even the leaders could be bagged."""
        leaders, most = self._board.ranked()[:_USUAL], _MOST_SHARE * budget
        if self._board.task.until is not None:  # the members will be trained again as well
            most /= 2
        if self._seconds(leaders[:_FEWEST], self._foldings[0]) > most:
            return 0.0
        return min(self._seconds(list(filter(self._can_bag, leaders)), self._foldings[-1]), most)

    def _seconds(self, entries: list[Entry], folds: list[Supervision]) -> float:
        if not all(map(self._can_bag, entries)):
            return float("inf")
        fits = sum(fold is not self._evaluator.supervision for fold in folds)
        each = sum(entry.relearning_seconds + _OVERHEAD for entry in entries)
        return each * (fits / self._evaluator.trainer.executor.workers + PREDICTING * len(folds))

    def plan(self, seconds: float) -> Plan | None:
        """Choose the folds and the likeliest members that fit in the time, if enough of them do."""
        ranked = self._board.ranked()
        blend = averaged(self._board.task, ranked, None, 0).blend
        weights = {member.name: member.weight for member in blend.predicting}
        wanted = [
            e for e in ranked if self._can_bag(e) and (e.name in weights or e in ranked[:_MOST])
        ]
        wanted.sort(key=lambda entry: -weights.get(entry.name, 0))
        plans = [Plan(f, self._within(wanted, f, seconds), weights) for f in self._foldings]
        # More methods gain more than more folds do.
        enough = min(len(plans[0].entries), _USUAL)
        plan = [each for each in plans if len(each.entries) >= enough][-1]
        return plan if plan.is_enough(plan.entries) else None

    def run(self, seconds: float, announce: Callable[[str], None]) -> None:
        """Bag as many of the likeliest members as the time allows, and set the board's `folds`."""
        end = time.monotonic() + seconds
        if (plan := self.plan(seconds)) is None:
            return
        folds, entries = plan.folds, plan.entries
        for place, entry in enumerate(entries):
            if not plan.is_enough([e for e in entries if e not in self._lost]):
                break  # the time that is left is better spent on training the blend again
            ahead = self._predicting_seconds(entries[: place + 1], folds)
            if place >= _FEWEST and self._seconds([entry], folds) > end - ahead - time.monotonic():
                self._lost.add(entry)
                continue
            announce(f"{entry.title} in {len(folds)} folds")
            self._bag(entry, folds, end - ahead / 2)
        self._evaluator.trainer.executor.wait()
        if plan.is_enough([entry for entry in entries if entry.bag]):
            self._board.folds = folds
        else:
            for entry in entries:
                entry.bag = []

    def _predicting_seconds(self, entries: list[Entry], folds: list[Supervision]) -> float:
        return PREDICTING * len(folds) * sum(e.relearning_seconds for e in entries[:_USUAL])

    def _within(self, wanted: list[Entry], folds: list[Supervision], seconds: float) -> list[Entry]:
        taken: list[Entry] = []
        for entry in wanted:
            if self._seconds([*taken, entry], folds) <= seconds:
                taken.append(entry)
        return taken

    def _bag(self, entry: Entry, folds: list[Supervision], deadline: float) -> None:
        evaluator, found = self._evaluator, dict[int, Trial]()

        def keep(index: int, outcome: Callable[[], Trial]) -> None:
            with suppress(*SKIPS, *FAILURES):
                if not (trial := outcome()).is_cut_short or trial is entry.trials[0]:
                    found[index] = trial
            if index not in found:
                self._lost.add(entry)
            elif len(found) == len(folds):
                entry.bag = [found[index] for index in range(len(folds))]

        for index, fold in enumerate(folds):
            if fold is evaluator.supervision:
                keep(index, lambda: entry.trials[0])
            elif entry not in self._lost:
                seed = evaluator.seeds[0] + index
                evaluator.start_in_fold(entry, fold, seed, deadline, partial(keep, index))

    def _can_bag(self, entry: Entry) -> bool:
        """Return whether no part that the folds share has learned their labels, or their future."""
        traits = entry.traits
        if self._evaluator.setup.is_timed and traits.reads_edges and not traits.reads_history:
            return False
        return not entry.holds_encoder and {*entry.kept_stages} <= {"edges"}
