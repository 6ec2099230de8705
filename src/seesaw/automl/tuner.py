"""Trying other settings for one entry, as Optuna suggests them."""

import time
from contextlib import suppress
from typing import Any

from seesaw.automl.evaluation import FAILURES, SKIPS, Evaluator
from seesaw.automl.leaderboard import Entry, Status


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
            may_replace = not trial.is_cut_short or entry.status is Status.CUT_SHORT
            if may_replace and trial.validation_score > entry.validation_score:
                entry.method, entry.trials = method, [trial]
                entry.settings = entry.settings | settings
                self._misses = 0
        self.spent += time.monotonic() - started
        self.is_busy = False


def _study(seed: int) -> Any:
    import optuna

    verbosity = optuna.logging.get_verbosity()
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    try:
        sampler = optuna.samplers.TPESampler(n_startup_trials=4, seed=seed)
        return optuna.create_study(direction="maximize", sampler=sampler)
    finally:
        optuna.logging.set_verbosity(verbosity)
