"""Twins of the best methods that lack one thing, so that a difference is that thing's alone."""

from collections.abc import Callable
from dataclasses import replace
from operator import attrgetter

from seesaw.automl.evaluation import Evaluator
from seesaw.automl.leaderboard import Entry, Leaderboard, Status
from seesaw.engine.setup import Setup
from seesaw.features.data import Data
from seesaw.method.traits import Role, Traits

READERS: dict[str, Callable[[Traits], bool]] = {
    "types": attrgetter("reads_types"),
    "edge columns": attrgetter("reads_edge_columns"),
}


def gnn_to_ablate(board: Leaderboard) -> Entry | None:
    """Return the best GNN, if the comparison sets GNNs against graph-free networks on nodes."""
    free = board.best(lambda traits: traits.role is Role.NETWORK and not traits.reads_edges)
    if free is None or board.task.held_out_nodes("val") is None:
        return None
    return board.best(
        lambda traits: traits.role is Role.NETWORK and traits.aggregates and traits.is_inductive
    )


def ablate(evaluator: Evaluator, board: Leaderboard, deadline: float | None = None) -> None:
    """Set the board's `ablation`. The twin is trained only if no entry is the same network."""
    if (gnn := gnn_to_ablate(board)) is None:
        return
    method = gnn.method.with_settings({"aggregation": "none", "skip": False})
    twin = next((entry for entry in board.complete() if entry.method == method), None)
    if twin is None:
        twin = evaluator.entry(
            f"{gnn.name}:aggregation=none", method, title=f"{gnn.title} without it"
        )
        repeat_seeds(evaluator, gnn, twin, deadline)
    if twin.status is Status.OK:
        board.ablation = gnn, twin


def repeat_seeds(evaluator: Evaluator, entry: Entry, twin: Entry, deadline: float | None) -> None:
    for _ in entry.trials:
        if not evaluator.add_seed(twin, deadline):
            break


def inputs_of(setup: Setup) -> list[str]:
    """Return which of the types and the edge columns the graph has."""
    if (view := setup.data.view) is None or view.past:  # whose totals cannot be taken apart
        return []
    # If all edges are of one relation, an edge's ends already tell their kinds.
    has_types = len(view.schema) > 1 if view.level == "edges" else view.has_types
    has = has_types, view.edge_columns is not None
    return [name for name, is_there in zip(READERS, has, strict=True) if is_there]


def input_seconds(evaluator: Evaluator, board: Leaderboard) -> float:
    entries = (board.best(READERS[name]) for name in inputs_of(evaluator.setup))
    return sum(entry.seconds * len(entry.trials) for entry in entries if entry)


def ablate_inputs(evaluator: Evaluator, board: Leaderboard, deadline: float | None = None) -> None:
    """Set the board's `without`, by training the best method that reads each input without it."""
    setup = evaluator.setup
    for name in inputs_of(setup):
        if (entry := board.best(READERS[name])) is None:
            continue
        stripped = replace(setup, data=_without(name, setup.data))
        if setup.whole:
            whole = replace(setup.whole, data=_without(name, setup.whole.data))
            stripped = replace(stripped, whole=whole)
        blind = replace(evaluator, setup=stripped, trainer=evaluator.trainer.unheard())
        twin = blind.entry(f"{entry.title} without them", entry.method)
        repeat_seeds(blind, entry, twin, deadline)
        if twin.status is Status.OK:
            board.without[name] = entry, twin


def _without(name: str, data: Data) -> Data:
    assert data.view is not None
    view = data.view.without_types() if name == "types" else data.view.without_edge_columns()
    return replace(data, view=view)
