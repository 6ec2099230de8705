"""Trying other settings for one entry, as Optuna suggests them."""

import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any

from seesaw.automl.evaluation import FAILURES, SKIPS, Evaluator, refuse
from seesaw.automl.leaderboard import Entry, Status, Trial
from seesaw.engine.executors import Then
from seesaw.errors import SeesawError, first_line
from seesaw.settings import Settings


class Tuner:
    """It gives up after `patience` settings in a row that are no better."""

    def __init__(self, evaluator: Evaluator, entry: Entry, patience: int) -> None:
        self.entry, self.spent = entry, entry.repeat_seconds
        self._evaluator, self._patience, self._misses = evaluator, patience, 0
        # What the graph's size decided stays.
        space = entry.method.search_space
        self.space = {key: values for key, values in space.items() if key not in entry.settings}
        self._study: Any = None
        self.is_busy = False  # from when a trial is submitted until it ends

    @property
    def is_ready(self) -> bool:
        return self._misses < self._patience and not self.is_busy

    def try_once(self, deadline: float) -> None:
        entry, seed, started = self.entry, self._evaluator.seeds[0], time.monotonic()
        self._study = self._study or _study(seed)
        asked = self._study.ask()
        settings = {
            key: asked.suggest_categorical(key, values) for key, values in self.space.items()
        }
        self._misses += 1
        entry.tried += 1
        self.is_busy = True

        def judge(outcome: Callable[[], Trial]) -> None:
            with suppress(*SKIPS, *FAILURES):  # a setting that cannot run is only a bad setting
                self._study.tell(asked, (trial := outcome()).validation_score)
                if _replaces(entry, settings, trial):
                    self._misses = 0
            self.spent += time.monotonic() - started
            self.is_busy = False

        _start(self._evaluator, entry, settings, deadline, judge)


def promote(evaluator: Evaluator, entry: Entry, deadline: float) -> bool:
    """Train an entry on a larger sample of the labels. Return whether that gained, and is kept."""
    settings, before = entry.method.promoted(evaluator.supervision), entry.method

    def judge(outcome: Callable[[], Trial]) -> None:
        with suppress(*SKIPS, *FAILURES):
            _replaces(entry, settings, outcome())
            entry.tried += 1

    _start(evaluator, entry, settings, deadline, judge)
    evaluator.trainer.executor.wait()
    return entry.method is not before


def _start(
    evaluator: Evaluator, entry: Entry, settings: Settings, deadline: float, then: Then[Trial]
) -> None:
    try:
        method = entry.method.with_settings(settings)
    except SeesawError as error:
        then(partial(refuse, first_line(error)))
    else:
        evaluator.start(method, evaluator.seeds[0], deadline, then)


def _replaces(entry: Entry, settings: dict[str, Any], trial: Trial) -> bool:
    """Give the entry these settings if their trial is better, and return whether it is."""
    may_replace = not trial.is_cut_short or entry.status is Status.CUT_SHORT
    if is_better := may_replace and trial.validation_score > entry.validation_score:
        entry.method, entry.trials = entry.method.with_settings(settings), [trial]
        entry.settings = entry.settings | settings
    return is_better


def _study(seed: int) -> Any:
    import optuna

    verbosity = optuna.logging.get_verbosity()
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    try:
        sampler = optuna.samplers.TPESampler(n_startup_trials=4, seed=seed)
        return optuna.create_study(direction="maximize", sampler=sampler)
    finally:
        optuna.logging.set_verbosity(verbosity)
