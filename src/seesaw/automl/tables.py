"""What a comparison says of a database: which features and which tables matter."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from seesaw.automl.ablation import repeat_seeds
from seesaw.automl.evaluation import Evaluator
from seesaw.automl.gaps import HeldOut
from seesaw.automl.leaderboard import Entry, Leaderboard, Status
from seesaw.data.examples.rows import RowExamples
from seesaw.engine.setup import Setup
from seesaw.errors import a_few
from seesaw.method.tables import feature_gains

_MOST_TABLES = 6  # that are each left out in turn
_MOST_FEATURES = 50


def _best_trees(board: Leaderboard) -> Entry | None:
    return next(
        (e for e in board.complete() if e.traits.reads_tables and e.method.learner == "trees"), None
    )


def _shares(board: Leaderboard, setup: Setup) -> list[float]:
    """Return each feature's share of the gain of the best trees, or nothing if no trees ran."""
    if (entry := _best_trees(board)) is None or (plan := setup.preprocessing.tables) is None:
        return []
    gains = np.sum(
        [feature_gains(t.trained.weights["part0"], len(plan.features)) for t in entry.trials],
        axis=0,
    )
    return list(gains / gains.sum()) if gains.any() else []


def feature_shares(board: Leaderboard, setup: Setup) -> list[dict[str, Any]]:
    """Return the features that the best trees gained most by, in words."""
    if not (shares := _shares(board, setup)) or (plan := setup.preprocessing.tables) is None:
        return []
    rows = sorted(zip(plan.names, shares, strict=True), key=lambda row: -row[1])[:_MOST_FEATURES]
    return [{"name": name, "value": round(float(share), 5)} for name, share in rows if share]


def table_shares(board: Leaderboard, setup: Setup) -> dict[str, float]:
    """Return each table's share of that gain, the largest first."""
    found: dict[str, float] = {}
    for share, sources in zip(
        _shares(board, setup), setup.data.tables.sources if setup.data.tables else [], strict=False
    ):
        found[sources[-1]] = found.get(sources[-1], 0.0) + float(share)
    return {
        table: round(share, 5)
        for table, share in sorted(found.items(), key=lambda row: -row[1])
        if share
    }


def _trees_to_ablate(board: Leaderboard) -> Entry | None:
    examples = board.task.examples
    has_several = isinstance(examples, RowExamples) and len(examples.database.tables) > 1
    return _best_trees(board) if has_several else None


def ablation_seconds(board: Leaderboard) -> float:
    entry = _trees_to_ablate(board)
    return _MOST_TABLES * entry.seconds * len(entry.trials) if entry else 0.0


def ablate_tables(evaluator: Evaluator, board: Leaderboard, deadline: float | None = None) -> None:
    """Set the board's `without_table`, by training the best trees again without each table."""
    if (entry := _trees_to_ablate(board)) is None:
        return
    quiet = replace(evaluator, trainer=evaluator.trainer.unheard())
    tables = list(table_shares(board, evaluator.setup))[:_MOST_TABLES]
    for table in tables if tables[1:] else ():
        twin = quiet.entry(
            f"{entry.name} without {table}", entry.method.with_settings({"without": table})
        )
        repeat_seeds(quiet, entry, twin, deadline)
        if twin.status is Status.OK:
            board.without_table[table] = entry, twin


def table_sentences(
    board: Leaderboard, setup: Setup, held_out: HeldOut, where: str
) -> Iterator[str]:
    if not (shares := table_shares(board, setup)):
        return
    said = [f"{table} ({share:.0%})" for table, share in shares.items() if share >= 0.01][:5]
    opening = f"The trees draw most on {', '.join(said)}. Their" if said[1:] else "The trees'"
    yield f'{opening} strongest feature is "{feature_shares(board, setup)[0]["name"]}".'
    claims = len(board.without_table)
    gaps = {
        t: gap
        for t, pair in board.without_table.items()
        if (gap := held_out.gap(*pair, claims=claims))
    }
    for table, gap in gaps.items():
        if gap.is_clear:
            effect = gap.choose("helps", "hurts", "")
            yield (
                f"The table {table} {effect}: against the same trees without it, {where} it is "
                f"{gap}."
            )
    if others := [table for table, gap in gaps.items() if not gap.is_clear]:
        subject = "any one of " * bool(others[1:]) + a_few(others, _MOST_TABLES)
        yield (
            f"Leaving out {subject} makes no clear difference, perhaps as other tables tell the "
            "same."
        )
