"""The figures behind a report. They describe finished trials, so they may use all labels."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from seesaw.arrays import Array, unique
from seesaw.automl.delivery import Delivery
from seesaw.automl.gaps import HeldOut
from seesaw.automl.leaderboard import Leaderboard
from seesaw.engine.setup import Setup
from seesaw.features.diagnostics.homophily import node_homophily
from seesaw.method.traits import Role
from seesaw.remote import edges_of
from seesaw.tasks.findings import Diagnosis, chart_sample

_MOST_SPECTRA = 6
_RESAMPLES = 50
_LEAST_IN_GROUP = 10
_HOMOPHILY_STEPS = np.array([0, 0.25, 0.5, 0.75, 1])


@dataclass(frozen=True)
class Evidence:
    """A table is empty where the run gives nothing to show."""

    part: str  # "test", or "val" with no test examples
    board: pl.DataFrame
    spectra: pl.DataFrame
    groups: pl.DataFrame
    encoders: pl.DataFrame
    diagnosis: Diagnosis
    points: pl.DataFrame  # a sample of the nodes
    vectors: Array  # theirs


def gather_evidence(board: Leaderboard, setup: Setup, delivery: Delivery) -> Evidence:
    # Where only some kinds of node are predicted, the map shows those.
    task, ids = delivery.task, delivery.model.ids
    shown = delivery.model.arrays.get("asked", np.arange(len(ids)))
    sample = shown[chart_sample(len(shown))]
    diagnosis = task.diagnose(delivery.scores)
    return Evidence(
        task.reported_part,
        _scores(board),
        _spectra(board),
        _groups(board),
        _encoders(board, setup),
        diagnosis,
        pl.DataFrame({"id": pl.Series(ids)[sample], "shade": diagnosis.shade[sample]}),
        delivery.model.arrays["vectors"][sample],
    )


def _scores(board: Leaderboard) -> pl.DataFrame:
    return pl.DataFrame(
        [
            {
                "method": entry.title,
                "family": entry.method.family,
                "is_guess": entry.traits.role is Role.GUESS,
                "val": entry.spread(board.task, "val")["mean"],
                "margin": HeldOut(board.task, "val").margin_of(entry.scores, _RESAMPLES),
                "test": entry.spread(board.task, "test")["mean"],
                "seconds": max(entry.seconds, 0.01),
            }
            for entry in board.ranked()
        ],
        schema_overrides={"val": pl.Float64, "test": pl.Float64},
    )


def _spectra(board: Leaderboard) -> pl.DataFrame:
    distinct = [entry for entry in board.complete() if entry.method.embedder is entry.method]
    ranks = [(entry, rank) for entry in distinct if (rank := entry.trials[0].rank)]
    ranks.sort(key=lambda pair: pair[0].traits.needs_labels)
    return pl.DataFrame(
        {
            "method": entry.title,
            "place": (index + 1) / rank.width,
            "value": max(float(rank.spectrum[index]), 1e-7),
        }
        for entry, rank in ranks[:_MOST_SPECTRA]
        for index in np.unique(np.linspace(0, len(rank.spectrum) - 1, 128).round().astype(int))
    )


def _groups(board: Leaderboard) -> pl.DataFrame:
    """Score a network with and without aggregation, on nodes of each homophily and degree."""
    task, pair = board.task, board.ablation
    nodes = task.held_out_nodes(task.reported_part)
    if pair is None or nodes is None:
        return pl.DataFrame()
    degrees, groups = edges_of(task.adjacency).degrees[nodes], []
    if task.node_classes is not None:
        alike = node_homophily(task.adjacency, task.node_classes)[nodes]
        steps = np.abs(alike[:, None] - _HOMOPHILY_STEPS).argmin(axis=1)
        for index, step in enumerate(_HOMOPHILY_STEPS):
            groups.append(("homophily", f"{step:.0%}", (steps == index) & ~np.isnan(alike)))
    fifths = np.searchsorted(np.quantile(degrees, [0.2, 0.4, 0.6, 0.8]), degrees)
    for examples in (fifths == fifth for fifth in unique(fifths)):
        span = "-".join(map(str, unique([degrees[examples].min(), degrees[examples].max()])))
        groups.append(("degree", span, examples))
    truth, scores = task.held_out(task.reported_part)[0], [entry.scores[nodes] for entry in pair]
    table = pl.DataFrame(
        {
            "by": by,
            "group": name,
            "nodes": int(examples.sum()),
            "method": method,
            "value": task.measure(truth[examples], found[examples]),
        }
        for by, name, examples in groups
        if examples.sum() >= _LEAST_IN_GROUP
        for method, found in zip((pair[0].title, "without it"), scores, strict=True)
    )
    return table.cast({"value": pl.Float64}).drop_nans().drop_nulls() if len(table) else table


def _encoders(board: Leaderboard, setup: Setup) -> pl.DataFrame:
    """Find the best validation score of each kind of model on each encoding of the raw data."""
    blocks = (block for block in setup.attributes.blocks if block.source in ("text", "image"))
    usual, cells = [block.model or "word counts" for block in blocks][:1], {}
    for entry in reversed(board.complete()):
        traits, names = entry.traits, usual if entry.traits.reads_matrix else []
        if raw := setup.data.raw:
            suffix = ", tuned" * traits.fine_tunes
            names = [*names, *((name or raw.backbone) + suffix for name in entry.method.backbones)]
        if names and entry.method.learner:
            model = f"{entry.method.learner}, {'with the' if traits.reads_edges else 'no'} graph"
            cells[" + ".join(names), model] = entry.spread(board.task, "val")["mean"]
    return pl.DataFrame(
        {"encoder": encoder, "model": model, "val": val}
        for (encoder, model), val in sorted(cells.items())
    )
