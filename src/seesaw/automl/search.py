"""Choosing what to run next: a fixed plan, or a search within a time budget."""

import time

from seesaw.automl.ablation import ablate, gnn_to_ablate
from seesaw.automl.delivery import delivery_seconds
from seesaw.automl.evaluation import Evaluator
from seesaw.automl.leaderboard import Entry, Leaderboard, Status
from seesaw.automl.tuner import Tuner
from seesaw.engine.budget import Budget
from seesaw.method.smoothing import Smoothed
from seesaw.notes import Note

_TUNING_SHARE = 0.2  # of the budget, at most, for one trial
_LEADERS = 4
_NO_TIME = "no time was left"


def run_plan(evaluator: Evaluator, board: Leaderboard) -> None:
    """Run every entry with every seed. The clock is never read."""
    seeds, runnable = evaluator.seeds, evaluator.runnable(board.entries)
    evaluator.start_ahead(runnable, seeds)
    for index, entry in enumerate(runnable):
        for done, seed in enumerate(seeds, index * len(seeds)):
            title, total = f"{entry.name}, seed {seed}", len(runnable) * len(seeds)
            evaluator.trainer.runtime.progress.start(title, done, total)
            if not evaluator.add_seed(entry):
                break
    ablate(evaluator, board)


class Search:
    """One seed of each core method; then tuning, in turns with further methods; then more seeds."""

    def __init__(
        self, evaluator: Evaluator, board: Leaderboard, budget: Budget, *, refits: bool
    ) -> None:
        self.evaluator, self.board, self.budget, self._refits = evaluator, board, budget, refits
        self._tuners: dict[str, Tuner] = {}
        self._is_ablated = False

    def shortage(self) -> Note | None:
        """Return a warning if even the least that is delivered will overrun the budget."""
        if (lacking := -self._left()) <= 2 + 0.1 * self.budget.seconds:
            return None
        return Note.warning(
            "time-too-short",
            "`time` is too short for this graph, so only the quickest methods run. Once the graph "
            "is read, they and the files need about {seconds:.0f} s.",
            seconds=self.budget.seconds + lacking + 1,
        )

    def run(self, core: list[Entry], further: list[Entry], *, may_add: bool) -> None:
        evaluator = self.evaluator
        if evaluator.setup.lacks_attributes:  # then networks have only degrees to go on
            core = sorted(core, key=lambda entry: entry.traits.has_network)
        halfway = self.budget.started + self.budget.seconds / 2
        evaluator.start_ahead(evaluator.runnable(core + further), evaluator.seeds[:1], halfway)
        for entry in evaluator.runnable(core):
            self._first_trial(entry, self._left())
        # A first trial may have lost its time to compiling and loading, so it gets another.
        again = [entry for entry in core if entry.status not in (Status.OK, Status.FAILED)]
        waiting, lead = evaluator.runnable(again[:3] + further), 0.0
        while (left := self._left() - self._seeding_time()) > 0:
            tuner, started = self._next_tuner(left), time.monotonic()
            if waiting and (lead <= 0 or tuner is None):
                self._first_trial(waiting.pop(0), left)
                lead += time.monotonic() - started
            elif tuner:
                self._announce(f"tuning {tuner.entry.name}")
                tuner.try_once(self._deadline(left, _TUNING_SHARE))
                lead -= time.monotonic() - started
            else:
                break
        self._add_seeds()
        if (left := self._left() + self._ablation_time()) > 0:
            ablate(evaluator, self.board, time.monotonic() + left)
        self._is_ablated = True
        if may_add:
            self._smooth_leader()
        for entry in waiting:
            if entry.status is Status.WAITING:
                entry.excuse(Status.SKIPPED, _NO_TIME)

    def _first_trial(self, entry: Entry, left: float) -> None:
        # However short the time, something better than a guess is delivered.
        entries = len(self.board.entries)
        is_needed = len(self.board.ranked()) < max(min(2, entries - 1), 1)
        if left <= 0 and not is_needed:
            entry.excuse(Status.SKIPPED, _NO_TIME)
            return
        self._announce(entry.name)
        deadline = self._deadline(max(left, 1.0), max(entry.traits.time_share, 1 / entries))
        earlier, notes, entry.trials = entry.trials, entry.notes, []
        try:
            self.evaluator.add_seed(entry, deadline)
        finally:
            is_no_better = earlier and earlier[0].validation_score >= entry.validation_score
            if is_no_better and entry.status is not Status.OK:
                entry.trials, entry.notes = earlier, notes

    def _left(self) -> float:
        """Return the seconds that are left, less what delivering will take."""
        evaluator, task, ranked = self.evaluator, self.board.task, self.board.ranked()
        reserve = delivery_seconds(evaluator, len(ranked)) + 0.01 * self.budget.seconds
        if not task.blends:
            reserve += 1.2 * sum(entry.seconds for entry in ranked[:1]) * task.always_refits
        elif self._refits:
            reserve += sum(entry.seconds * len(entry.trials) for entry in ranked[: 2 * _LEADERS])
        return self.budget.left - reserve - self._ablation_time()

    def _ablation_time(self) -> float:
        gnn = None if self._is_ablated else gnn_to_ablate(self.board)
        return min(gnn.seconds * len(gnn.trials), 0.04 * self.budget.seconds) if gnn else 0.0

    def _deadline(self, left: float, share: float) -> float:
        if self._refits or self.board.task.always_refits:  # should it win, it is trained again
            left /= 2
        return time.monotonic() + min(left, max(share * self.budget.seconds, 1.0))

    def _seeding_time(self) -> float:
        seeds, leaders = len(self.evaluator.seeds), self.board.ranked()[:_LEADERS]
        wanted = sum(entry.seconds * (seeds - len(entry.trials)) for entry in leaders)
        return min(wanted, 0.15 * self.budget.seconds)

    def _next_tuner(self, left: float) -> Tuner | None:
        """Of the leaders and their graph-free rival, return the one that has had the least time."""
        ranked = self.board.ranked()
        for entry in ranked:
            if entry.name not in self._tuners:
                patience = max(4, round(self.budget.seconds / 75))
                self._tuners[entry.name] = Tuner(self.evaluator, entry, patience)
        tunable = [tuner for entry in ranked if (tuner := self._tuners[entry.name]).space]
        rival = [tuner for tuner in tunable if not tuner.entry.traits.reads_edges][:1]
        ready = [t for t in tunable[:_LEADERS] + rival if t.is_hopeful and t.entry.seconds < left]
        return min(ready, key=lambda tuner: tuner.spent, default=None)

    def _add_seeds(self) -> None:
        """Give the leaders all their seeds, and then the rest as far as the time goes."""
        evaluator, ranked, stuck = self.evaluator, self.board.ranked(), set()
        end = time.monotonic() + self._left()
        evaluator.start_ahead(ranked[: 3 * _LEADERS], evaluator.seeds[1:], end)
        for group in (ranked[:_LEADERS], ranked[_LEADERS : 3 * _LEADERS]):
            for seed in evaluator.seeds[1:]:
                for entry in group:
                    cost = entry.seconds * (2 if self._refits else 1.1)
                    if entry.status is not Status.OK or entry.name in stuck or cost > self._left():
                        continue
                    self._announce(f"{entry.name}, seed {seed}")
                    if not evaluator.add_seed(entry, time.monotonic() + self._left()):
                        stuck.add(entry.name)

    def _smooth_leader(self) -> None:
        """Add Correct and Smooth on the best network, whose steps are in the cache."""
        ranked = self.board.ranked()
        suited = (e for e in ranked if e.status is Status.OK and e.traits.is_worth_smoothing)
        if (entry := next(suited, None)) is None:
            return
        method = Smoothed(entry.method)
        is_new = all(other.method != method for other in ranked)
        if is_new and not self.evaluator.obstacle(method) and self._left() > -0.5:
            smoothed = self.evaluator.entry(f"{entry.name}:smooth=true", method, entry.settings)
            self.board.entries.append(smoothed)
            for _ in entry.trials:
                self.evaluator.add_seed(smoothed, self.budget.end)

    def _announce(self, title: str) -> None:
        total = round(self.budget.seconds)
        done = min(int(time.monotonic() - self.budget.started), total)
        self.evaluator.trainer.runtime.progress.start(title, done, total)
