"""The best GNN without its aggregation, so that a difference between the two is that alone."""

from seesaw.automl.evaluation import Evaluator
from seesaw.automl.leaderboard import Entry, Leaderboard, Status
from seesaw.method.traits import Role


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
        twin = evaluator.entry(f"{gnn.name}:aggregation=none", method)
        for _ in gnn.trials:
            if not evaluator.add_seed(twin, deadline):
                break
    if twin.status is Status.OK:
        board.ablation = gnn, twin
