"""The figures behind a report. They describe finished trials, so they may use all labels."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from seesaw.arrays import Array
from seesaw.catalogue import traits
from seesaw.catalogue.recipes import Enriched, Linear, Neural, Pretrained, Smoothed, Trees
from seesaw.comparison.contest import Contest
from seesaw.comparison.deliver import Delivery
from seesaw.comparison.gaps import validation_margin
from seesaw.comparison.mistakes import class_scores, confusion, surest_mistakes
from seesaw.data.graph import Graph
from seesaw.diagnostics.homophily import node_homophily
from seesaw.tasks.nodes import NodeTask
from seesaw.trials.scorer import measure

_MOST_SPECTRA = 6
_MOST_POINTS = 1000
_LEAST_IN_GROUP = 10
_HOMOPHILY_STEPS = np.array([0, 0.25, 0.5, 0.75, 1])


@dataclass(frozen=True)
class Evidence:
    """A table is empty where the run gives nothing to show."""

    part: str  # "test", or "val" with no test cases
    board: pl.DataFrame
    spectra: pl.DataFrame
    groups: pl.DataFrame
    encoders: pl.DataFrame
    classes: pl.DataFrame
    confusion: pl.DataFrame
    cases: pl.DataFrame  # a sample of held-out numbers or pairs, with their scores
    mistakes: pl.DataFrame
    points: pl.DataFrame  # a sample of the nodes
    vectors: Array  # theirs


def gather_evidence(contest: Contest, graph: Graph, delivery: Delivery) -> Evidence:
    task, part, scores = contest.task, contest.reported_part, delivery.scores
    sample = _sample(graph.num_nodes)
    points = pl.DataFrame({"id": pl.Series(graph.ids)[sample], "shade": graph.degrees[sample]})
    if isinstance(task, NodeTask):
        named = np.array(task.classes)[scores[sample].argmax(axis=1)] if task.classes else None
        points = points.with_columns(
            shade=task.centre + task.unit * scores[sample, 0] if named is None else named
        )
    return Evidence(
        part,
        _board(contest),
        _spectra(contest),
        _groups(contest, graph),
        _encoders(contest),
        class_scores(task, scores, part),
        confusion(task, scores, part),
        _cases(contest, scores),
        surest_mistakes(task, scores, part, graph.ids),
        points,
        delivery.model.arrays["vectors"][sample],
    )


def _sample(count: int) -> Array:
    return np.sort(np.random.default_rng(0).permutation(count)[:_MOST_POINTS])


def _board(contest: Contest) -> pl.DataFrame:
    task = contest.task
    return pl.DataFrame(
        [
            {
                "method": entry.method,
                "family": traits.family(entry.recipe),
                "val": entry.spread(task, "val")["mean"],
                "margin": validation_margin(entry, task),
                "test": entry.spread(task, "test")["mean"],
                "seconds": max(entry.seconds, 0.01),
            }
            for entry in contest.ranked()
        ],
        schema_overrides={"val": pl.Float64, "test": pl.Float64},
    )


def _spectra(contest: Contest) -> pl.DataFrame:
    distinct = [entry for entry in contest.ranked() if not isinstance(entry.recipe, Smoothed)]
    ranks = [(e, rank) for e in distinct if (rank := e.runs[0].rank)]
    ranks.sort(key=lambda pair: traits.needs_labels(pair[0].recipe))
    return pl.DataFrame(
        {
            "method": entry.method,
            "place": (index + 1) / rank.width,
            "value": max(float(rank.spectrum[index]), 1e-7),
        }
        for entry, rank in ranks[:_MOST_SPECTRA]
        for index in np.unique(np.linspace(0, len(rank.spectrum) - 1, 128).round().astype(int))
    )


def _groups(contest: Contest, graph: Graph) -> pl.DataFrame:
    task, pair = contest.task, contest.with_and_without_aggregation()
    if not (pair and isinstance(task, NodeTask)):
        return pl.DataFrame()
    truth, nodes = task.held_out(contest.reported_part)
    degrees, groups = graph.degrees[nodes], []
    if task.known.has_classes:
        alike = node_homophily(graph.adjacency, task.labels)[nodes]
        steps = np.abs(alike[:, None] - _HOMOPHILY_STEPS).argmin(axis=1)
        for index, step in enumerate(_HOMOPHILY_STEPS):
            groups.append(("homophily", f"{step:.0%}", (steps == index) & ~np.isnan(alike)))
    fifths = np.searchsorted(np.quantile(degrees, [0.2, 0.4, 0.6, 0.8]), degrees)
    for cases in (fifths == fifth for fifth in np.unique(fifths)):
        span = "-".join(map(str, np.unique([degrees[cases].min(), degrees[cases].max()])))
        groups.append(("degree", span, cases))
    metric, scores = "accuracy" if task.known.has_classes else None, [e.scores[nodes] for e in pair]
    return pl.DataFrame(
        {
            "by": by,
            "group": name,
            "nodes": int(cases.sum()),
            "method": entry.method,
            "value": measure(task, truth[cases], found[cases], metric),
        }
        for by, name, cases in groups
        if cases.sum() >= _LEAST_IN_GROUP
        for entry, found in zip(pair, scores, strict=True)
    )


def _encoders(contest: Contest) -> pl.DataFrame:
    """The best validation score of each kind of model on each encoding of the text or images."""
    setup, cells = contest.setup, {}
    usual = [
        block.model or "word counts"
        for block in setup.attributes.blocks
        if block.source in ("text", "image")
    ][:1]
    for entry in reversed(contest.ranked()):
        recipe: Any = entry.recipe
        names = usual if traits.reads_matrix(recipe) else []
        if isinstance(recipe, Enriched) and isinstance(recipe.extra, Pretrained) and setup.data.raw:
            names, recipe = [*names, recipe.extra.encoder or setup.data.raw.backbone], recipe.model
        if not isinstance(recipe, Neural | Linear | Trees):
            continue
        if isinstance(recipe, Neural) and recipe.tuning and setup.data.raw:
            names = [f"{recipe.tuning.backbone or setup.data.raw.backbone}, tuned"]
        kind = "network" if isinstance(recipe, Neural) else type(recipe).__name__.lower()
        model = f"{kind}, {'with the' if traits.reads_edges(recipe) else 'no'} graph"
        if names:
            cells[" + ".join(names), model] = entry.spread(contest.task, "val")["mean"]
    return pl.DataFrame(
        {"encoder": e, "model": m, "val": val} for (e, m), val in sorted(cells.items())
    )


def _cases(contest: Contest, scores: Array) -> pl.DataFrame:
    task = contest.task
    truth, rows = task.held_out(contest.reported_part)
    sample = _sample(len(rows))
    if task.kind == "links":
        return pl.DataFrame(
            {"truth": np.where(truth, "an edge", "no edge"), "score": scores[rows]}
        )[sample]
    if isinstance(task, NodeTask) and task.kind == "regression":
        both = task.centre + task.unit * np.column_stack([truth, scores[rows, 0]]).astype(float)
        return pl.DataFrame(both[sample], ["truth", "score"], orient="row")
    return pl.DataFrame()
