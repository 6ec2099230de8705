"""Trying other settings for one entry, as Optuna suggests them."""

import time
from contextlib import suppress
from typing import Any

from seesaw.automl.evaluation import FAILURES, SKIPS, Evaluator
from seesaw.automl.leaderboard import Entry, Status, Trial
from seesaw.method.base import Method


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
        # A setting that cannot run is only a bad setting.
        with suppress(*SKIPS, *FAILURES):
            method = entry.method.with_settings(settings)
            trial = self._evaluator.evaluate(method, seed, deadline)
            self._study.tell(asked, trial.validation_score)
            if _replaces(entry, method, settings, trial):
                self._misses = 0
        self.spent += time.monotonic() - started
        self.is_busy = False


def promote(evaluator: Evaluator, entry: Entry, deadline: float) -> bool:
    """Train an entry on a larger sample of the labels. Return whether that gained, and is kept."""
    settings = entry.method.promoted(evaluator.supervision)
    with suppress(*SKIPS, *FAILURES):
        method = entry.method.with_settings(settings)
        trial = evaluator.evaluate(method, evaluator.seeds[0], deadline)
        entry.tried += 1
        return _replaces(entry, method, settings, trial)
    return False


def _replaces(entry: Entry, method: Method, settings: dict[str, Any], trial: Trial) -> bool:
    """Give the entry these settings if their trial is better, and return whether it is."""
    may_replace = not trial.is_cut_short or entry.status is Status.CUT_SHORT
    if is_better := may_replace and trial.validation_score > entry.validation_score:
        entry.method, entry.trials, entry.settings = method, [trial], entry.settings | settings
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
