"""Scoring a saved model on the labels that have arrived since it was trained."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple, cast

import numpy as np
import polars as pl

from seesaw.arrays import Array, unique
from seesaw.data.examples.base import Examples
from seesaw.data.examples.rows import RowExamples
from seesaw.data.graph import Graph
from seesaw.data.questions.lists import ListExamples
from seesaw.data.times import are_dates, shown
from seesaw.errors import SeesawError
from seesaw.features.links.known import Pairs
from seesaw.model.lists import serving_at
from seesaw.model.saved import SavedModel
from seesaw.model.serving import Serving
from seesaw.runtime import Runtime
from seesaw.tasks.intervals import Variance, margin
from seesaw.tasks.label_target import EVERY_EXAMPLE, LabelTarget
from seesaw.tasks.links.queries import Queries
from seesaw.tasks.links.ranking import with_ends
from seesaw.tasks.links.supervision import LinkSupervision
from seesaw.tasks.links.targets import LinkTarget
from seesaw.tasks.metrics import METRICS
from seesaw.tasks.target import Target

_RESAMPLES, _MOST_RESAMPLED = 100, 50_000
_NOTHING_NEW = "This data has no {what} that training did not have. Give the data as it is now."


class Judged(NamedTuple):
    """Things to judge, each with its time, and the truth and the scores of any of them."""

    times: Array | None
    size: int
    of: Callable[[Array], tuple[Array, Array]]


def by_period(
    judged: Judged, target: Target, promise: dict[str, Any], periods: int
) -> pl.DataFrame:
    """Return a row for each of up to so many periods, and a last one for all of them."""
    (times, count, of), metric, rows = judged, METRICS[promise["metric"]], []
    parts: list[tuple[str, Array]] = [("all", np.arange(count))]
    if times is not None and len(distinct := unique(times)) > 1:
        shares = np.arange(periods) / periods
        starts = (
            np.unique(np.quantile(times, shares, method="lower"))
            if len(distinct) > periods
            else distinct
        )
        turns = starts.searchsorted(times, "right") - 1
        names = (f"from {shown(start, are_dates(times))}" for start in starts)
        parts[:0] = [(name, np.flatnonzero(turns == turn)) for turn, name in enumerate(names)]
    for name, own in parts:
        (truth, scores), unit = of(own), target.unit if metric.is_error else 1
        score, rng = (
            metric.measure(truth, scores) if len(truth) else np.nan,
            np.random.default_rng(0),
        )
        size = min(len(truth), _MOST_RESAMPLED)
        drawn = (
            rng.integers(len(truth), size=size) for _ in range(_RESAMPLES * np.isfinite(score))
        )
        others = np.array([metric.measure(truth[some], scores[some]) for some in drawn])
        half = np.nan
        if np.isfinite(others).sum() > 1:
            spread = Variance(np.nanvar(others, ddof=1) * size / len(truth))
            half = margin(spread, Variance.of_few_examples(len(truth)))
        rows.append((name, len(truth), unit * score, unit * half))
    table = pl.DataFrame(rows, ["period", "examples", "score", "margin"], orient="row")
    promised = {"promised": promise["test"], "promised_margin": promise["test_margin"]}
    return table.fill_nan(None).with_columns(
        metric=pl.lit(promise["metric"]), **{k: pl.lit(v, pl.Float64) for k, v in promised.items()}
    )


def judged_news(serving: Serving, promise: dict[str, Any]) -> Judged:
    return (_labels if serving.model.target.has_labels else _links)(serving, promise)


def _labels(serving: Serving, promise: dict[str, Any]) -> Judged:
    model, examples = serving.model, cast(Examples, serving.examples)
    target, table = cast(LabelTarget, model.target), examples.table
    name = table.label if isinstance(examples, RowExamples) and table.label else str(target.label)
    truth = target.perfect_scores(table.column(name), table.unlabelled)
    is_new, times = ~np.isnan(truth[:, 0]), table.times if "until" in promise else None
    if times is not None:
        is_new &= times > promise["until"]
    else:
        seen = (
            np.flatnonzero(model.arrays["parts"])
            if "parts" in model.arrays
            else model.arrays["train"]
        )
        rows = examples.rows_of_training(serving.saved, seen)
        is_new[rows[rows >= 0]] = False
    if not len(new := np.flatnonzero(is_new)):
        raise SeesawError(_NOTHING_NEW.format(what="labels"))
    truth, scores = truth[new], serving.predictor()(EVERY_EXAMPLE)[new]
    if not target.has_sets:
        truth = truth.argmax(axis=1) if target.classes else truth[:, 0]
    return Judged(
        None if times is None else times[new], len(new), lambda own: (truth[own], scores[own])
    )


def judged_lists(
    model: SavedModel, asked: ListExamples, promise: dict[str, Any], runtime: Runtime
) -> Judged:
    """Judge a database's lists as they would have been made at each cutoff."""
    found, cutoffs = [], asked.answers.cutoffs
    for cutoff in cutoffs:
        serving = serving_at(model, asked, cutoff, runtime)
        links = cast(LinkSupervision, serving.supervision).links
        held = with_ends(links, asked.answers.ends(cutoff, serving.ids))
        queries = Queries.of(held, links, promise["metric"])
        found.append(queries.scored(serving.predictor(), links, serving.runtime)[:, :1])
    values, times = np.vstack(found), np.repeat(cutoffs, list(map(len, found)))
    return Judged(times, len(times), lambda own: (values[own, 0], values[own]))


def _links(serving: Serving, promise: dict[str, Any]) -> Judged:
    """Rank the new links among the nodes of training, by the lists as they were delivered."""
    model, graph = serving.model, cast(Graph, serving.graph)
    if not model.target.makes_lists:
        raise SeesawError(
            "This model scores pairs, and new links alone hold no negatives to score it against. "
            "Give predict your own pairs, with and without a link."
        )
    then = Serving(model, None, serving.runtime)
    known, now = (
        cast(LinkSupervision, then.supervision).links,
        cast(LinkTarget, model.target).links_of(graph)[0].records,
    )
    pairs = Pairs(cast(Array, serving.origin)[now.ends], now.relations, now.times)
    pairs = pairs[(pairs.ends.min(axis=1) >= 0) & np.isin(pairs.relations, known.asked)]
    is_new = known.is_new(pairs) & known.is_possible(pairs)
    if pairs.times is not None and known.records.times is not None and known.has_repeats:
        is_new &= pairs.times > known.records.times.max()
    if not len(pairs := pairs[is_new]):
        raise SeesawError(_NOTHING_NEW.format(what="links"))

    def of(own: Array) -> tuple[Array, Array]:
        held = replace(known, records=pairs[own], values=None)
        queries = Queries.of(held, known, promise["metric"])
        values = queries.scored(then.predictor(), known, serving.runtime.unheard())
        return values[:, 0], values

    return Judged(pairs.times, len(pairs), of)
