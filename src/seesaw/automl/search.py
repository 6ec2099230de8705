"""Choosing what to run next: a fixed plan, or a search within a time budget."""

import math
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial

from seesaw.automl import finetuning, tables
from seesaw.automl.ablation import ablate, ablate_inputs
from seesaw.automl.evaluation import Evaluator
from seesaw.automl.leaderboard import NO_TIME, Entry, Leaderboard, Status, Trial
from seesaw.automl.learning import Learning
from seesaw.automl.reserves import LEADERS, Reserves
from seesaw.automl.tuner import Tuner, promote
from seesaw.engine.budget import Budget
from seesaw.engine.trainer import needs_this_process
from seesaw.method.smoothing import Smoothed
from seesaw.method.traits import Role
from seesaw.notes import Note

_TUNING_SHARE = 0.2  # of the budget, at most, for one trial
_ENCODER_SHARE = 0.65  # of the time that is left when the encoder's turn comes
_BEFORE_THE_ENCODER = 6  # quick methods, which give a first model
_LEAST_SECONDS_FOR_AN_EARLY_ENCODER = 60  # of budget, as it takes seconds only to load one
_PROMOTION_COST = 3  # times a trial's seconds
_SECONDS_FOR_ONE_MORE_LEADER = 400  # of budget: a long search tunes more methods
_LEAST_SHARE, _LEAST_SECONDS = 0.3, 6  # for a rule, and the first learner on a log or tables
_MORE_TIME = 1.5  # times what it had, without which a method that was cut short gets no other turn
_LOADING_TORCH = 2.5  # seconds
_NO_GAIN = "tuning the encoder gained nothing on validation"


def run_plan(evaluator: Evaluator, board: Leaderboard) -> None:
    """Run every entry with every seed. The clock is never read."""
    seeds, runnable = evaluator.seeds, evaluator.runnable(board.entries)
    for entry in runnable:
        finetuning.share_between_seeds(evaluator, entry)
    evaluator.start_ahead(runnable, seeds)
    for index, entry in enumerate(runnable):
        for done, seed in enumerate(seeds, index * len(seeds)):
            title, total = f"{entry.name}, seed {seed}", len(runnable) * len(seeds)
            evaluator.trainer.runtime.progress.start(title, done, total)
            if not evaluator.add_seed(entry):
                break
    ablate(evaluator, board)
    ablate_inputs(evaluator, board)
    tables.ablate_tables(evaluator, board)
    finetuning.ablate_stages(evaluator, board)


class Search:
    """One seed of each core method; further methods, and then tuning; more seeds; bagging."""

    def __init__(
        self, evaluator: Evaluator, board: Leaderboard, budget: Budget, learning: Learning
    ) -> None:
        self.evaluator, self.board, self.budget, self._learning = evaluator, board, budget, learning
        self._executor = evaluator.trainer.executor
        self._reserves = Reserves(evaluator, board, budget, learning)
        self._tuners: dict[str, Tuner] = {}
        self._pending: set[Entry] = set()  # whose first trial is yet to end, and so are not tuned
        self._tried: set[Entry] = set()
        self._has_tuned = False

    def shortage(self) -> Note | None:
        """Return a warning if even the least that is delivered will overrun the budget."""
        if (lacking := -self._reserves.left()) <= 2 + 0.1 * self.budget.seconds:
            return None
        return Note.warning(
            "time-too-short",
            "`time` is too short for this data, so only the quickest methods run. Once the data "
            "is read, they and the files need about {seconds:.0f} s.",
            seconds=self.budget.seconds + lacking + 1,
        )

    def run(self, core: list[Entry], further: list[Entry], *, may_add: bool) -> None:
        evaluator = self.evaluator
        if evaluator.setup.lacks_attributes:  # then networks have only degrees to go on
            core = sorted(core, key=lambda entry: entry.traits.has_network)
        if self.budget.seconds >= _LEAST_SECONDS_FOR_AN_EARLY_ENCODER:
            # The encoder often matters more than the method does.
            early = [e for e in further if e.traits.reads_raw and not e.traits.fine_tunes][:1]
            core = [*core[:_BEFORE_THE_ENCODER], *early, *core[_BEFORE_THE_ENCODER:]]
            further = [entry for entry in further if entry not in early]
        halfway = self.budget.started + self.budget.seconds / 2
        evaluator.start_ahead(evaluator.runnable(core + further), evaluator.seeds[:1], halfway)
        for entry in evaluator.runnable(core):
            self._first_trial(entry)
        self._executor.wait()
        self._race()
        # A first trial may have lost its time to compiling and loading, so it gets another.
        again = [entry for entry in core if entry.status not in (Status.OK, Status.FAILED)]
        again[3:] = [entry for entry in again[3:] if entry.notes == [NO_TIME]]
        waiting = self._explore(evaluator.runnable(again + further), may_add=may_add)
        if waiting and self._reserves.shrink():
            waiting = self._explore(waiting, may_add=may_add)
        self._add_seeds()
        self._ablate()
        if may_add:
            self._smooth_leader()
        if bagging := self._reserves.bagging:
            bagging.run(self._reserves.for_bagging(), self._announce)
        for entry in waiting:
            if entry.status is Status.WAITING:
                entry.excuse(Status.SKIPPED, NO_TIME)

    def _race(self) -> None:
        """Give a larger sample of the labels to the better half of those that learn from one."""
        labels = self.evaluator.supervision
        # What the user has set stays. The entry's own settings are those that the search chose.
        racing = [e for e in self.board.ranked() if e.method.promoted(labels).keys() & e.settings]
        while racing:
            going_on = []
            for entry in racing[: math.ceil(len(racing) / 2)]:
                # It may have to be trained once more, on the labels that validate.
                if _PROMOTION_COST * entry.repeat_seconds < (left := self._reserves.left()):
                    self._announce(f"{entry.title} on more labels")
                    going_on += [entry] * promote(
                        self.evaluator, entry, self._deadline(left, _TUNING_SHARE)
                    )
            racing = [e for e in self.board.ranked() if e in going_on and e.method.promoted(labels)]

    def _explore(self, waiting: list[Entry], *, may_add: bool) -> list[Entry]:
        """Try further methods, and tune in the time that they leave. Return those that wait."""
        self._pending = set(waiting)
        while (left := self._reserves.left() - self._reserves.for_seeds()) > 0:
            if waiting and may_add and not self._has_tuned and waiting[0].traits.fine_tunes:
                self._executor.wait()
                waiting = self._tune_encoder(
                    waiting, self._reserves.left() - self._reserves.for_seeds()
                )
            elif waiting:
                entry, kept_back = waiting.pop(0), self._reserves.for_seeds()
                self._first_trial(entry, kept_back, partial(self._pending.discard, entry))
            elif tuner := self._next_tuner(left):
                self._announce(f"tuning {tuner.entry.title}")
                tuner.try_once(self._deadline(left, _TUNING_SHARE))
            elif not self._executor.wait():
                break
        self._executor.wait()
        return waiting

    def _ablate(self) -> None:
        evaluator = self.evaluator
        if (left := self._reserves.left() + self._reserves.for_ablation()) > 0:
            end = time.monotonic() + left
            finetuning.ablate_stages(evaluator, self.board, end)
            ablate_inputs(evaluator, self.board, end)
            tables.ablate_tables(evaluator, self.board, end)
            ablate(evaluator, self.board, end)
        self._reserves.is_ablated = True

    def _tune_encoder(self, waiting: list[Entry], left: float) -> list[Entry]:
        """Tune the encoder once, and hand it to the leaders. Return the entries that still wait."""
        self._has_tuned = True
        entries = finetuning.leaders_with_tuned_encoder(self.evaluator, self.board)
        if not entries:
            return waiting
        (first, *others), own = entries, [entry for entry in waiting if entry.traits.fine_tunes]
        self._announce("measuring the encoder's speed")
        seconds = min(_ENCODER_SHARE * left, first.traits.time_share * self.budget.seconds)
        if finetuning.pace(
            self.evaluator, self.board, first, seconds / (1 + self._reserves.refits)
        ):
            self.board.entries.append(first)
            self._announce(first.title)
            self.evaluator.add_seed(first, self._deadline(left, 1))
        if not first.kept_stages:
            reason = _NO_GAIN if first.trials else first.notes[0]
            for entry in own:
                entry.excuse(
                    Status.FAILED if first.status is Status.FAILED else Status.SKIPPED, reason
                )
            return [entry for entry in waiting if not entry.traits.fine_tunes]
        shared = {name: first.settings[name] for name in ("work", "tune_seed")}
        for entry in (*others, waiting[0]):
            finetuning.change(entry, shared)
        self.board.entries += others
        for entry in others:
            self._first_trial(entry)
        return waiting

    def _first_trial(
        self, entry: Entry, kept_back: float = 0.0, ended: Callable[[], None] = lambda: None
    ) -> None:
        if needs_this_process(entry.method):  # its time starts when the others have ended
            self._executor.wait()
        entries, is_needed = len(self.board.entries), self._is_needed()
        loading = _LOADING_TORCH * (entry.method.uses_torch and "torch" not in sys.modules)
        if self._reserves.left() - kept_back <= loading and not is_needed:
            entry.excuse(Status.SKIPPED, NO_TIME)
            return ended()
        self._announce(entry.title)
        if self._executor.workers == 1:
            with suppress(RuntimeError):  # the trial will say what is wrong
                entry.method.load_libraries()
        left = self._reserves.left() - kept_back
        # One that ran out of time before gets all that is left.
        share = 1 if entry in self._tried else max(entry.traits.time_share, 1 / entries)
        deadline, now = self._deadline(max(left, 1.0), share), time.monotonic()
        if is_needed and (self.board.task.until is not None or entry.traits.role is Role.RULE):
            deadline = max(deadline, now + max(_LEAST_SHARE * self.budget.seconds, _LEAST_SECONDS))
        if entry.trials and deadline - now < _MORE_TIME * entry.seconds:
            return ended()
        self._tried.add(entry)
        is_unpaced = entry.traits.fine_tunes and not entry.trials
        if is_unpaced and not finetuning.pace(
            self.evaluator, self.board, entry, deadline - time.monotonic()
        ):
            return ended()

        def keep_the_better(outcome: Callable[[], Trial]) -> None:
            earlier, notes, entry.trials = entry.trials, entry.notes, []
            try:
                is_added = self.evaluator.record(entry, outcome)
                if is_added and entry.trials[0].is_untrained and not is_needed:
                    entry.trials = []
                    entry.excuse(Status.SKIPPED, NO_TIME)
            finally:
                is_no_better = earlier and earlier[0].validation_score >= entry.validation_score
                if is_no_better and entry.status is not Status.OK:
                    entry.trials, entry.notes = earlier, notes
            ended()

        return self.evaluator.start(
            entry.method, self.evaluator.seeds[0], deadline, keep_the_better
        )

    def _is_needed(self) -> bool:
        """However short the time, more than a guess is delivered: for labels, more than a rule."""
        ranked = self.board.ranked()
        if self.board.task.stacks_scores:
            return len(ranked) < max(min(2, len(self.board.entries) - 1), 1)
        return all(other.traits.role in (Role.GUESS, Role.RULE) for other in ranked)

    def _deadline(self, left: float, share: float) -> float:
        left /= 1 + self._learning.is_thorough * self._learning.turns  # if it wins, it trains again
        return time.monotonic() + min(left, max(share * self.budget.seconds, 1.0))

    def _next_tuner(self, left: float) -> Tuner | None:
        """Of the leaders and their graph-free rival, return the one that has had the least time."""
        ranked = self.board.ranked()
        for entry in ranked:
            if entry.name not in self._tuners:
                patience = max(4, round(self.budget.seconds / 75))
                self._tuners[entry.name] = Tuner(self.evaluator, entry, patience)
        tunable = [tuner for entry in ranked if (tuner := self._tuners[entry.name]).space]
        rival = [tuner for tuner in tunable if not tuner.entry.traits.reads_edges][:1]
        leaders = tunable[: LEADERS + int(self.budget.seconds // _SECONDS_FOR_ONE_MORE_LEADER)]
        idle = (t for t in leaders + rival if t.is_ready and t.entry not in self._pending)
        ready = [tuner for tuner in idle if tuner.entry.repeat_seconds < left]
        return min(ready, key=lambda tuner: tuner.spent, default=None)

    def _add_seeds(self) -> None:
        """Give the leaders all their seeds, and then the rest as far as the time goes."""
        evaluator, ranked, stuck = self.evaluator, self.board.ranked(), set()

        def add(entry: Entry, outcome: Callable[[], Trial]) -> None:
            if not evaluator.record(entry, outcome):
                stuck.add(entry.name)

        end = time.monotonic() + self._reserves.left()
        evaluator.start_ahead(ranked[: 3 * LEADERS], evaluator.seeds[1:], end)
        for group in (ranked[:LEADERS], ranked[LEADERS : 3 * LEADERS]):
            for seed in evaluator.seeds[1:]:
                self._executor.wait()  # an entry's seeds come in order
                for entry in group:
                    cost = entry.repeat_seconds * (
                        2 if self._reserves.refits and not self.board.task.stacks_scores else 1.1
                    )
                    if (
                        entry.status is not Status.OK
                        or entry.name in stuck
                        or cost > self._reserves.left()
                    ):
                        continue
                    self._announce(f"{entry.title}, seed {seed}")
                    own, end = (
                        evaluator.seeds[len(entry.trials)],
                        time.monotonic() + self._reserves.left(),
                    )
                    evaluator.start(entry.method, own, end, partial(add, entry))
        self._executor.wait()

    def _smooth_leader(self) -> None:
        """Add Correct and Smooth on the best network, whose steps are in the cache."""
        ranked = self.board.ranked()
        suited = (e for e in ranked if e.status is Status.OK and e.traits.is_worth_smoothing)
        if (entry := next(suited, None)) is None:
            return
        method = Smoothed(entry.method)
        is_new = all(other.method != method for other in ranked)
        if is_new and not self.evaluator.obstacle(method) and self._reserves.left() > -0.5:
            name, title = f"{entry.name}:smooth=true", f"smoothed {entry.title}"
            smoothed = self.evaluator.entry(name, method, entry.settings, title)
            self.board.entries.append(smoothed)
            for _ in entry.trials:
                self.evaluator.add_seed(smoothed, self.budget.end)

    def _announce(self, title: str) -> None:
        total = max(round(self.budget.seconds), 1)
        done = min(int(time.monotonic() - self.budget.started), total - 1)
        self.evaluator.trainer.runtime.progress.start(title, done, total)
