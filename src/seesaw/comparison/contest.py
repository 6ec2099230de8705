"""The entries of one comparison, and running a trial for one of them."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Literal

from seesaw.catalogue.portfolio import scaled
from seesaw.catalogue.recipes import Neural, Recipe
from seesaw.catalogue.settings import setting_names, with_settings
from seesaw.catalogue.traits import aggregates, is_own, is_supervised, reads_edges, serves_new_nodes
from seesaw.comparison.leaderboard import Entry, Run
from seesaw.diagnostics.rank import measure_rank
from seesaw.errors import OutOfTimeError, SeesawError, first_line
from seesaw.runtime import Runtime
from seesaw.tasks.links import LinkTask
from seesaw.tasks.metrics import METRICS
from seesaw.training.data import Supervision
from seesaw.trials.costs import least_parameters, too_large
from seesaw.trials.replay import Served, replay, weights_of
from seesaw.trials.scorer import Task, score, scores_of
from seesaw.trials.setup import Setup
from seesaw.trials.trial import TRIAL_FAILURES, decoder_for, run_trial, start_ahead

NOT_REACHED = "its turn never came"


class RefusedError(Exception):
    """Why a recipe is not, or may not be, in the comparison."""


@dataclass
class Contest:
    setup: Setup
    task: Task
    known: Supervision  # what training is told, by the rows of `setup.data`
    seeds: range
    runtime: Runtime
    whole: Served | None = None  # the graph that is scored, if training sees only part of it
    max_parameters: int | None = None
    entries: list[Entry] = field(default_factory=list)

    @property
    def served(self) -> Served:
        return self.whole or Served(self.setup.data, self.known)

    def ranked(self) -> list[Entry]:
        """Those with a result, the best on validation first."""
        return sorted((entry for entry in self.entries if entry.runs), key=lambda e: -e.merit)

    @property
    def reported_part(self) -> Literal["val", "test"]:
        """Where things are measured once every choice is made."""
        return "test" if len(self.task.held_out("test")[0]) else "val"

    def best(self, test: Callable[[Recipe], object]) -> Entry | None:
        """Among Seesaw's methods: nothing is known of what a user's own read."""
        return next((e for e in self.ranked() if test(e.recipe) and not is_own(e.recipe)), None)

    def with_and_without_aggregation(self) -> tuple[Entry, Entry] | None:
        """The best GNN and the best graph-free network, both trained on the labels."""

        def is_network(recipe: Recipe) -> bool:
            return isinstance(recipe, Neural) and is_supervised(recipe) and not recipe.tuning

        gnn = self.best(lambda recipe: is_network(recipe) and aggregates(recipe))
        free = self.best(lambda recipe: is_network(recipe) and not reads_edges(recipe))
        return (gnn, free) if gnn and free else None

    def enter(self, method: str, recipe: Recipe, *, may_adapt: bool = False) -> Entry:
        """`may_adapt` lets the settings follow the graph's size and the bound on parameters."""
        entry = Entry(method, recipe)
        if may_adapt:
            entry.recipe, entry.settings = scaled(recipe, self.setup.data.nodes, self.setup.links)
        if may_adapt and self.max_parameters and "dim" in setting_names(recipe):
            for dim in (64, 32, 16, 8, 4):
                if 1.2 * least_parameters(entry.recipe, self.setup.data) > self.max_parameters:
                    entry.settings["dim"] = dim
                    entry.recipe = with_settings(entry.recipe, entry.settings)
        entry.notes = [self.obstacle(entry.recipe) or NOT_REACHED]
        self.entries.append(entry)
        return entry

    def obstacle(self, recipe: Recipe) -> str | None:
        if self.whole and not serves_new_nodes(recipe):
            return "it cannot serve new nodes without training"
        data = self.setup.data
        return (
            self.setup.obstacle(recipe)
            or self._excess(least_parameters(recipe, data))
            or too_large(recipe, data, self.known)
        )

    def _excess(self, parameters: int) -> str | None:
        is_over = self.max_parameters is not None and parameters > self.max_parameters
        return f"it has more than {self.max_parameters:,} parameters" if is_over else None

    def start_ahead(
        self, entries: list[Entry], seeds: range, deadline: float | None = None
    ) -> None:
        trials = ((e.recipe, self.setup.data, self.known, seed) for e in entries for seed in seeds)
        start_ahead(trials, replace(self.runtime, deadline=deadline))

    def add_seed(self, entry: Entry, deadline: float | None = None) -> bool:
        """Run the entry with its next seed. If the first fails, the entry says why."""
        try:
            run = self.attempt(entry.recipe, self.seeds[len(entry.runs)], deadline)
        except (RefusedError, OutOfTimeError, SeesawError, *TRIAL_FAILURES) as error:
            if not entry.runs:
                entry.failed = not isinstance(error, RefusedError | OutOfTimeError)
                entry.notes = [first_line(error)]
            if not isinstance(error, RefusedError | OutOfTimeError):
                self.runtime.progress.note(f"{entry.method} failed: {first_line(error)}")
            return False
        if run.cut_short and entry.runs:
            return False
        entry.runs.append(run)
        entry.notes, entry.tried = self.setup.caveats(entry.recipe), max(entry.tried, 1)
        return True

    def attempt(self, recipe: Recipe, seed: int, deadline: float | None) -> Run:
        if obstacle := self.obstacle(recipe):
            raise RefusedError(obstacle)
        runtime, task = replace(self.runtime, deadline=deadline), self.task
        trial = run_trial(recipe, self.setup.data, self.known, seed, runtime)
        parameters, weights = int(trial.total("parameters")), weights_of(trial)
        if excess := self._excess(parameters):
            raise RefusedError(excess)
        if self.whole:
            trial = replay(recipe, weights, decoder_for(self.known), self.whole, runtime)
        scores = scores_of(task, trial)
        merit = METRICS[task.metric].sign * (score(task, scores, "val") or 0.0)
        if isinstance(task, LinkTask):
            merit += score(task, scores, "hard", "roc_auc") or 0.0
        rank = None if trial.vectors is None else measure_rank(trial.vectors)
        is_cut = bool(trial.total("cut_short"))
        return Run(seed, weights, scores, merit, trial.total("seconds"), parameters, rank, is_cut)
