"""The seconds that a search keeps back for the work that follows it."""

import math
from typing import cast

from seesaw.automl import finetuning, tables
from seesaw.automl.ablation import gnn_to_ablate, input_seconds
from seesaw.automl.bagging import Bagging
from seesaw.automl.delivery import delivery_seconds
from seesaw.automl.evaluation import Evaluator
from seesaw.automl.leaderboard import Entry, Leaderboard, Status
from seesaw.automl.learning import Learning, predicting_share, relearning_seconds
from seesaw.automl.members import averaged
from seesaw.automl.stacking import seconds_to_keep
from seesaw.engine.budget import Budget
from seesaw.tasks.links.base import LinkTask

LEADERS = 4
_RELEARNING_SHARE = 0.3  # of the budget, at most, for training again where that may be left out


class Reserves:
    def __init__(
        self, evaluator: Evaluator, board: Leaderboard, budget: Budget, learning: Learning
    ) -> None:
        self._evaluator, self._board, self._budget = evaluator, board, budget
        self._learning, self._executor = learning, evaluator.trainer.executor
        # Whether all seeds of the members will be trained again, whatever the time.
        self.refits = learning.is_thorough and learning.goes_beyond(board.task)
        self.bagging = Bagging.of(evaluator, board) if learning.validation else None
        self.is_ablated = False
        self._members: set[str] = set()  # of the blend, once they have been foreseen

    def left(self) -> float:
        """Return the seconds that are left, less what delivering will take."""
        budget, entries = self._budget, len(self._board.ranked())
        delivery = delivery_seconds(self._evaluator, entries) + 0.01 * budget.seconds
        return (
            budget.left
            - delivery
            - self._for_learning()
            - self._for_the_rest()
            - self.for_ablation()
        )

    def shrink(self) -> bool:
        """Unless a bag will be delivered, keep only the time to train the likely members again."""
        ranked, learning = self._board.ranked(), self._learning
        if self._board.task.stacks_scores or not (ranked and learning.turns):
            return False
        if self.bagging and not self.bagging.plan(self.for_bagging()):
            self.bagging = None
        if self._delivers_a_bag:
            return False
        choice = averaged(self._board.task, ranked, self._evaluator.max_parameters, 0)
        self._members = {member.name for member in choice.blend.predicting}
        return True

    def for_bagging(self) -> float:
        """Return the seconds that are left, less those for training again after it."""
        return self.left() + self._for_learning() - self._turns_after_folds * self._for_a_turn()

    def for_ablation(self) -> float:
        if self.is_ablated:
            return 0.0
        board, total = self._board, self._budget.seconds
        gnn = gnn_to_ablate(board)
        seconds = min(gnn.seconds * len(gnn.trials), 0.04 * total) if gnn else 0.0
        seconds += min(1.2 * input_seconds(self._evaluator, board), 0.12 * total)
        seconds += min(tables.ablation_seconds(board), 0.15 * total)
        return seconds + min(1.2 * finetuning.ablation_seconds(board), 0.15 * total)

    def for_seeds(self) -> float:
        # A bag averages as seeds do, so with one more seeds only show the spread.
        most = (0.04 if self._delivers_a_bag else 0.15) * self._budget.seconds
        leaders = (e for e in self._board.ranked()[:LEADERS] if e.status is Status.OK)
        wanted = sum(
            e.repeat_seconds * (len(self._evaluator.seeds) - len(e.trials))
            for e in leaders
            if e.repeat_seconds <= most
        )
        return min(wanted / self._executor.workers, most)

    @property
    def _delivers_a_bag(self) -> bool:
        return self.bagging is not None and self._board.task.until is None

    @property
    def _turns_after_folds(self) -> int:
        return self._learning.test if self._delivers_a_bag else self._learning.turns

    def _for_learning(self) -> float:
        """Return the seconds to keep for the labels beyond those of training."""
        task, ranked, total = self._board.task, self._board.ranked(), self._budget.seconds
        if task.stacks_scores:
            turns, seeds = self._learning.turns, len(self._evaluator.seeds)
            return seconds_to_keep(cast(LinkTask, task), ranked, turns, seeds, total)
        if self.bagging and (seconds := self.bagging.seconds_wanted(total)):
            return seconds + self._turns_after_folds * self._for_a_turn()
        return self._learning.turns * self._for_a_turn()

    def _for_the_rest(self) -> float:
        """Return the seconds for the training examples' scores, which trials in time go without."""
        return sum(t.trained.total("rest_seconds") for e in self._likely() for t in e.trials)

    def _likely(self) -> list[Entry]:
        """Return the entries that may well be members of the blend."""
        ranked = self._board.ranked()
        if self._members:
            return [e for e in ranked if e.name in self._members or e is ranked[0]]
        return ranked[: 2 * LEADERS if self._learning.is_thorough else 6]

    def _for_a_turn(self) -> float:
        """Return the seconds that it takes to train the members again once."""
        members, workers = self._likely(), self._executor.workers
        if self._learning.is_thorough:
            shared = max((entry.seconds - entry.repeat_seconds for entry in members), default=0)
            seeds = len(self._evaluator.seeds) * self._delivers_a_bag  # folds stand in for seeds
            each = [entry.repeat_seconds * (seeds or len(entry.trials)) for entry in members]
            return shared + sum(each) / workers
        each = [seconds for e in members if (seconds := relearning_seconds(e)) < math.inf]
        wanted = max(sum(each) / workers, max(each, default=0))
        wanted += predicting_share(self._evaluator) * sum(each)
        return min(1.2 * wanted, _RELEARNING_SHARE * self._budget.seconds)
