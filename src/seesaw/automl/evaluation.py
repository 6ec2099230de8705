"""Training a method on the comparison's split, and scoring it."""

import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace

from seesaw.automl.leaderboard import Entry, Status, Trial
from seesaw.engine.setup import Setup
from seesaw.engine.trainer import TRIAL_FAILURES, Trainer, too_large
from seesaw.errors import OutOfTimeError, SeesawError, first_line
from seesaw.features.diagnostics.rank import measure_rank
from seesaw.method.base import Method
from seesaw.notes import Note
from seesaw.tasks.base import Task
from seesaw.tasks.supervision import Supervision


class RefusedError(Exception):
    """Why a method is not, or may not be, in the comparison."""


_SCORING_SHARE = 0.5  # of the time of its training

SKIPS = (RefusedError, OutOfTimeError)
FAILURES = (SeesawError, *TRIAL_FAILURES)


@dataclass(frozen=True)
class Evaluator:
    setup: Setup
    task: Task
    seeds: range
    trainer: Trainer
    max_parameters: int | None = None

    @property
    def supervision(self) -> Supervision:
        assert self.setup.supervision is not None
        return self.setup.supervision

    def entry(self, name: str, method: Method, settings: dict[str, object] | None = None) -> Entry:
        """Return a new entry, which is marked as skipped if it can't run."""
        entry = Entry(name, self.setup.suited(method), settings or {})
        if obstacle := self.obstacle(entry.method):
            entry.excuse(Status.SKIPPED, obstacle)
        return entry

    def obstacle(self, method: Method) -> str | None:
        data = self.setup.data
        return (
            self.setup.obstacle(method)
            or self.excess(method.least_parameters(data))
            or too_large(method, data, self.supervision, self.trainer.runtime)
        )

    def runnable(self, entries: Iterable[Entry]) -> list[Entry]:
        return [entry for entry in entries if not self.obstacle(entry.method)]

    def excess(self, parameters: int) -> str | None:
        is_over = self.max_parameters is not None and parameters > self.max_parameters
        return f"it has more than {self.max_parameters:,} parameters" if is_over else None

    def start_ahead(
        self, entries: list[Entry], seeds: range, deadline: float | None = None
    ) -> None:
        given = self.setup.data, self.supervision
        trials = ((entry.method, *given, seed) for entry in entries for seed in seeds)
        self.trainer.until(deadline).start_ahead(trials)

    def add_seed(self, entry: Entry, deadline: float | None = None) -> bool:
        """Run the entry with its next seed. If its first fails, the entry says why."""
        try:
            trial = self.evaluate(entry.method, self.seeds[len(entry.trials)], deadline)
        except (*SKIPS, *FAILURES) as error:
            status = Status.SKIPPED if isinstance(error, SKIPS) else Status.FAILED
            if not entry.trials:
                entry.excuse(status, first_line(error))
            if status is Status.FAILED:
                facts = {"method": entry.name, "reason": first_line(error)}
                note = Note("method-failed", "{method} failed: {reason}", **facts)
                self.trainer.runtime.progress.note(note)
            return False
        if trial.is_cut_short and entry.trials:
            return False
        entry.trials.append(trial)
        entry.notes, entry.tried = self.setup.caveats(entry.method), max(entry.tried, 1)
        return True

    def submit(self, entry: Entry, trial: Callable[[], object]) -> None:
        """Run a trial of the entry, beside others if its work can be done in another process."""
        is_heavy = entry.traits.reads_raw and not (entry.trials and entry.method.steps[1:])
        self.trainer.executor.submit(trial, alone=is_heavy or entry.traits.is_own)

    def in_fold(self, entry: Entry, fold: Supervision, seed: int, deadline: float | None) -> Trial:
        """Train the entry on a fold's labels. The steps that need none keep their weights."""
        first, trainer = entry.trials[0], self.trainer.until(deadline)
        # One that the clock stopped is trained for as long again, and not until the next deadline.
        earlier = first.trained if first.is_cut_short else None
        trained = trainer.fit(entry.method, self.setup.data, fold, seed, earlier, first.trained)
        assert trained.outputs is not None
        scores = self.task.scored(trained.outputs.predictor, fold, trainer.runtime)
        return replace(first, seed=seed, trained=trained.without_outputs(), scores=scores)

    def evaluate(self, method: Method, seed: int, deadline: float | None) -> Trial:
        if obstacle := self.obstacle(method):
            raise RefusedError(obstacle)
        trainer, whole, begun = self.trainer.until(deadline), self.setup.whole, time.monotonic()
        trained = trainer.fit(method, self.setup.data, self.supervision, seed)
        if excess := self.excess(int(trained.total("parameters"))):
            raise RefusedError(excess)
        if deadline is not None:  # a model that trained until then is still worth scoring
            now = time.monotonic()
            trainer = trainer.until(max(deadline, now + _SCORING_SHARE * (now - begun)))
        outputs = trained.apply(whole, trainer.runtime) if whole else trained.outputs
        assert outputs is not None
        started = time.perf_counter()
        scores = self.task.scored(outputs.predictor, self.supervision, trainer.runtime)
        scoring_seconds = time.perf_counter() - started
        score = self.task.validation_score(scores)
        rank = None if outputs.vectors is None else measure_rank(outputs.vectors)
        return Trial(seed, trained.without_outputs(), scores, score, rank, scoring_seconds)
