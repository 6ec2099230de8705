"""Trying other settings for one entry, as Optuna suggests them."""

import time
from contextlib import suppress
from typing import Any

from seesaw.catalogue.methods import METHODS, Space
from seesaw.catalogue.settings import with_settings
from seesaw.comparison.contest import Contest, RefusedError
from seesaw.comparison.leaderboard import Entry
from seesaw.errors import OutOfTimeError, SeesawError
from seesaw.trials.trial import TRIAL_FAILURES


class Tuner:
    """It gives up after `patience` settings in a row that are no better."""

    def __init__(self, contest: Contest, entry: Entry, patience: int) -> None:
        self.entry, self.spent = entry, entry.seconds
        self._contest, self._patience, self._misses = contest, patience, 0
        name, *fixed = entry.method.lower().split(":")
        space = METHODS[name].space if name in METHODS and "+" not in entry.method else {}
        # What the user or the graph's size decided stays.
        decided = {*entry.settings, *(setting.partition("=")[0] for setting in fixed)}
        self.space: Space = {key: values for key, values in space.items() if key not in decided}
        self._study: Any = None

    @property
    def is_hopeful(self) -> bool:
        return self._misses < self._patience

    def try_once(self, deadline: float) -> None:
        entry, contest, started = self.entry, self._contest, time.monotonic()
        self._study = self._study or _study(contest.seeds[0])
        asked = self._study.ask()
        settings = {
            key: asked.suggest_categorical(key, values) for key, values in self.space.items()
        }
        self._misses += 1
        entry.tried += 1
        # A setting that cannot run is only a bad setting.
        with suppress(RefusedError, OutOfTimeError, SeesawError, *TRIAL_FAILURES):
            recipe = with_settings(entry.recipe, settings)
            run = contest.attempt(recipe, contest.seeds[0], deadline)
            self._study.tell(asked, run.merit)
            if run.merit > entry.merit:
                entry.recipe, entry.settings, entry.runs = recipe, entry.settings | settings, [run]
                self._misses = 0
        self.spent += time.monotonic() - started


def _study(seed: int) -> Any:
    import optuna

    verbosity = optuna.logging.get_verbosity()
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    try:
        sampler = optuna.samplers.TPESampler(n_startup_trials=4, seed=seed)
        return optuna.create_study(direction="maximize", sampler=sampler)
    finally:
        optuna.logging.set_verbosity(verbosity)
