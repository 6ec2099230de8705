"""Train each method on the same split, and deliver the one that validates best."""

from dataclasses import asdict, dataclass
from typing import Any

from seesaw.arrays import Array
from seesaw.catalogue.recipes import Recipe
from seesaw.comparison.leaderboard import Entry
from seesaw.comparison.verdict import verdict
from seesaw.diagnostics.homophily import measure_homophily
from seesaw.diagnostics.rank import measure_rank
from seesaw.errors import SeesawError, first_line
from seesaw.runtime import Runtime
from seesaw.tasks.nodes import NodeTask
from seesaw.trials.saved import SavedModel, average
from seesaw.trials.setup import Setup, provenance
from seesaw.trials.trial import (
    TRIAL_FAILURES,
    Trial,
    run_trial,
    score,
    score_nodes,
)

RESULTS_FORMAT = 1
DEFAULT_METHODS = ("mlp", "deepwalk", "walk-gcn", "gcn", "sage", "concat")


@dataclass(frozen=True)
class Comparison:
    summary: dict[str, Any]  # results.json
    probabilities: Array
    vectors: Array
    model: SavedModel


def run_comparison(
    setup: Setup, task: NodeTask, recipes: dict[str, Recipe], seeds: range, runtime: Runtime
) -> Comparison:
    entries = [Entry(method, recipe) for method, recipe in recipes.items()]
    winner: tuple[Entry, list[Trial]] | None = None  # only the leader's weights stay in memory
    for index, entry in enumerate(entries):
        trials = _run_entry(entry, setup, task, seeds, runtime, index, len(entries))
        if trials and (winner is None or entry.merit > winner[0].merit):
            winner = entry, trials
    if winner is None:
        reasons = "; ".join(f"{entry.method} ({entry.notes[0]})" for entry in entries)
        raise SeesawError(f"No method could run: {reasons}. Name others with --methods.")

    best, trials = winner
    assert best.probabilities is not None
    entries.sort(key=lambda entry: -entry.merit)
    delivered = {
        part: score_nodes(task, best.probabilities, nodes, task.metric)
        for part, nodes in (("val", task.known.val), ("test", task.test))
    }
    graph = setup.graph
    homophily = measure_homophily(graph.adjacency, task.labels)
    summary = {
        "format": RESULTS_FORMAT,
        "task": task.kind,
        "label": task.label,
        "classes": task.classes,
        "metric": task.metric,
        "winner": best.method,
        "delivered": delivered,
        "verdict": verdict(entries, task, delivered["test"], homophily),
        "leaderboard": [entry.as_json() for entry in entries],
        "homophily": homophily and asdict(homophily),
        "notes": list(setup.notes),
        **provenance(graph, seeds, runtime),
    }
    model = SavedModel.of(best.method, best.recipe, setup, task, trials)
    return Comparison(summary, best.probabilities, trials[0].vectors, model)


def _run_entry(
    entry: Entry,
    setup: Setup,
    task: NodeTask,
    seeds: range,
    runtime: Runtime,
    position: int,
    entries: int,
) -> list[Trial]:
    """Fill in the entry, and return its trials: none if it was skipped or failed."""
    if obstacle := setup.obstacle(entry.recipe):
        entry.status, entry.notes = "skipped", [obstacle]
        return []
    trials = []
    for done, seed in enumerate(seeds, position * len(seeds)):
        runtime.progress.start(f"{entry.method}, seed {seed}", done, entries * len(seeds))
        try:
            trials.append(run_trial(entry.recipe, setup.data, task.known, seed, runtime))
        except TRIAL_FAILURES as error:
            entry.status, entry.notes = "failed", [first_line(error)]
            runtime.progress.note(f"{entry.method} failed: {entry.notes[0]}")
            return []
    for trial in trials:
        val, test = score(task, trial, task.metric)
        entry.val.append(val)
        entry.test.append(test)
    entry.notes = setup.caveats(entry.recipe)
    entry.seconds = sum(trial.total("seconds") for trial in trials)
    entry.parameters = int(trials[0].total("parameters"))
    entry.rank = measure_rank(trials[0].vectors)
    entry.probabilities = average([trial.probabilities for trial in trials])
    return trials
