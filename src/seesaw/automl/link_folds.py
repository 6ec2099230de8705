"""Training the leaders again with other links held out, so that their weights rest on more.

A fold's models are not delivered. Each has done without some edges, and each would add its time to
every list, so the blend that the folds choose is trained once more on all the links instead.
"""

import math
import time
from collections.abc import Callable
from contextlib import suppress

from seesaw.automl.evaluation import FAILURES, SKIPS, Evaluator
from seesaw.automl.leaderboard import Entry, Leaderboard
from seesaw.automl.learning import with_edges
from seesaw.automl.members import summable
from seesaw.errors import OutOfTimeError
from seesaw.tasks.base import Task
from seesaw.tasks.findings import Contest

_MOST_SHARE = 0.2  # of the budget
_ENOUGH_CASES = 5000  # for which time is kept. Further folds get only what the search leaves over
_MOST_CASES = 50_000  # each further one slows the choice of the weights
_OVERHEAD = 0.1  # seconds for each trial


class LinkFolds:
    def __init__(self, evaluator: Evaluator, board: Leaderboard) -> None:
        self._evaluator, self._board = evaluator, board
        self._folds = board.task.further_splits(evaluator.setup.graph)

    def seconds_wanted(self, budget: float) -> float:
        """Return the time to keep for as many folds as are needed, and fit in their share."""
        if not (leaders := self._leaders())[1:]:
            return 0.0
        each = 1.1 * _seconds(leaders)
        return each * min(len(self._giving(_ENOUGH_CASES)), _MOST_SHARE * budget // each)

    def run(self, seconds: float, announce: Callable[[str], None]) -> None:
        """Add the leaders' contest in each fold to the board, as far as the time goes."""
        end, leaders = time.monotonic() + seconds, self._leaders()
        each = _seconds(leaders)
        for number, fold in enumerate(self._giving(_MOST_CASES) if leaders[1:] else (), 2):
            if (started := time.monotonic()) + each > end:
                return
            announce(f"the leaders in fold {number}")
            with suppress(*SKIPS, *FAILURES):
                self._board.contests.append(self._contest(fold(), leaders, end))
                self._board.contestants = [entry.name for entry in leaders]
            each = time.monotonic() - started

    def _giving(self, cases: int) -> list[Callable[[], Task]]:
        """Return the folds that, with validation, hold out so many cases."""
        return self._folds[: math.ceil(cases / len(self._board.task.held_out("val")[0])) - 1]

    def _leaders(self) -> list[Entry]:
        return summable(self._board.task, self._board.ranked())

    def _contest(self, fold: Task, leaders: list[Entry], deadline: float) -> Contest:
        """Each stops where validation stopped it, so the fold's own links choose nothing."""
        trainer, told = self._evaluator.trainer.until(deadline).unheard(), fold.supervision
        data, models = with_edges(self._evaluator, self._evaluator.setup.graph, fold.adjacency), []
        for entry in leaders:
            first = entry.trials[0]
            trained = trainer.fit(entry.method, data, told, first.seed, first.trained)
            if trained.total("cut_short") and (
                time.monotonic() > deadline or not first.is_cut_short
            ):
                raise OutOfTimeError("no time was left")
            assert trained.outputs is not None
            models.append(trained.outputs.predictor)
        return fold.contest_of(models, trainer.runtime)


def _seconds(leaders: list[Entry]) -> float:
    return sum(entry.seconds + _OVERHEAD for entry in leaders)
