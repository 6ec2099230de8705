"""Training a method on the comparison's split, and scoring it."""

import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import partial
from typing import NoReturn

import numpy as np

from seesaw.arrays import Array
from seesaw.automl.leaderboard import Entry, Status, Trial
from seesaw.engine.executors import Then
from seesaw.engine.setup import Setup
from seesaw.engine.suitability import caveats, obstacle, suited
from seesaw.engine.trainer import TRIAL_FAILURES, Trainer, Training, too_large
from seesaw.errors import OutOfTimeError, SeesawError, first_line
from seesaw.features.diagnostics.rank import measure_rank
from seesaw.method.base import Method
from seesaw.method.fitted import Inputs
from seesaw.notes import Note
from seesaw.tasks.base import Task
from seesaw.tasks.supervision import Predictor, Supervision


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

    def entry(
        self, name: str, method: Method, settings: dict[str, object] | None = None, title: str = ""
    ) -> Entry:
        """Return a new entry, which is marked as skipped if it can't run."""
        entry = Entry(name, suited(self.setup, method), settings or {}, title=title)
        if reason := self.obstacle(entry.method):
            entry.excuse(Status.SKIPPED, reason)
        return entry

    def obstacle(self, method: Method) -> str | None:
        data = self.setup.data
        return (
            obstacle(self.setup, method)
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
        """Run the entry with its next seed, and return whether that gave it a trial."""
        count = len(entry.trials)
        self.start(entry.method, self.seeds[count], deadline, partial(self.record, entry))
        self.trainer.executor.wait()
        return len(entry.trials) > count

    def record(self, entry: Entry, outcome: Callable[[], Trial]) -> bool:
        """Add a trial to the entry, and return whether it did. A first that fails says why."""
        try:
            trial = outcome()
        except (*SKIPS, *FAILURES) as error:
            status = Status.SKIPPED if isinstance(error, SKIPS) else Status.FAILED
            if not entry.trials:
                entry.excuse(status, first_line(error))
            if status is Status.FAILED:
                facts = {"method": entry.title, "reason": first_line(error)}
                note = Note("method-failed", "{method} failed: {reason}", **facts)
                self.trainer.runtime.progress.note(note)
            return False
        if trial.is_cut_short and entry.trials:
            return False
        entry.trials.append(trial)
        entry.notes, entry.tried = caveats(self.setup, entry.method), max(entry.tried, 1)
        if dropped := [title for title in entry.stages if title not in entry.kept_stages]:
            entry.notes = [*entry.notes, f"stages dropped: {', '.join(dropped)}"]
        return True

    def start(self, method: Method, seed: int, deadline: float | None, then: Then[Trial]) -> None:
        """Start a trial, beside others if it can run in another process."""
        if reason := self.obstacle(method):
            then(partial(refuse, reason))
            return

        def trial(outcome: Callable[[], Trial]) -> Trial:
            if excess := self.excess((found := outcome()).parameters):
                refuse(excess)
            return replace(found, validation_score=self.task.validation_score(found.scores))

        training = Training(method, self.setup.data, self.supervision, seed)
        job = partial(_trial, training, self.task.scored, self.setup.whole)
        self.trainer.until(deadline).submit(method, job, lambda found: then(partial(trial, found)))

    def start_in_fold(
        self, entry: Entry, fold: Supervision, seed: int, deadline: float | None, then: Then[Trial]
    ) -> None:
        """Train the entry on a fold's labels. The steps that need none keep their weights."""
        first = entry.trials[0]
        # One that the clock stopped is trained for as long again, and not until the next deadline.
        earlier = first.trained if first.is_cut_short else None
        training = Training(entry.method, self.setup.data, fold, seed, earlier, first.trained)

        def trial(outcome: Callable[[], Trial]) -> Trial:
            trained = (found := outcome()).trained.sharing(first.trained)
            return replace(first, seed=seed, trained=trained, scores=found.scores)

        job = partial(_trial, training, self.task.scored, None)
        self.trainer.until(deadline).submit(entry.method, job, lambda f: then(partial(trial, f)))


def refuse(reason: str) -> NoReturn:
    raise RefusedError(reason)


def _trial(
    training: Training, scored: Callable[..., Array], whole: Inputs | None, trainer: Trainer
) -> Trial:
    """Train a method and have it score the examples, which takes no held-out label."""
    begun, trained = time.monotonic(), trainer.fit(*training)
    if (deadline := trainer.runtime.deadline) is not None:  # it is still worth scoring
        now = time.monotonic()
        trainer = trainer.until(max(deadline, now + _SCORING_SHARE * (now - begun)))
    outputs = trained.apply(whole, trainer.runtime) if whole else trained.outputs
    assert outputs is not None
    started = time.perf_counter()

    def predictor_of(labels: Supervision) -> Predictor:
        if labels is training.supervision or whole:
            return outputs.predictor(labels)
        return trained.predict(Inputs(training.data, labels), trainer.runtime)

    scores = scored(predictor_of, training.supervision, trainer.runtime)
    seconds = time.perf_counter() - started
    is_ranked = outputs.vectors is not None and training.reused is None
    rank = measure_rank(outputs.vectors) if is_ranked else None
    return Trial(training.seed, trained.without_outputs(), scores, -np.inf, rank, seconds)
