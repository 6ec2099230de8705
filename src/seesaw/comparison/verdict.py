"""The result in a few sentences. Differences are paired, on the validation nodes."""

import numpy as np

from seesaw.catalogue.names import family
from seesaw.catalogue.recipes import needs_labels, reads_edges
from seesaw.comparison.leaderboard import Entry, spread
from seesaw.diagnostics.homophily import Homophily
from seesaw.tasks.metrics import METRIC_TITLES, NODE_METRICS, few_cases_variance
from seesaw.tasks.nodes import NodeTask

_RESAMPLES = 200


def verdict(
    entries: list[Entry], task: NodeTask, delivered_test: float | None, homophily: Homophily | None
) -> list[str]:
    """`entries` are in leaderboard order."""
    finished = [entry for entry in entries if entry.status == "ok"]
    winner, metric = finished[0], METRIC_TITLES[task.metric]
    outcome = "wins" if finished[1:] else "ran alone"
    opening = f"{winner.method} {outcome}, with {metric} {winner.merit:.1%} on validation."
    if delivered_test is not None:
        model = "the mean of its seeds" if len(winner.val) > 1 else "its one seed"
        opening += f" The delivered model, {model}, scores {delivered_test:.1%} on the test nodes."
    sentences = [opening]
    if finished[1:]:
        gap, low, high = paired_difference(winner, finished[1], task)
        relation = (
            f"It is ahead of {finished[1].method}"
            if low > 0
            else f"It is a tie with {finished[1].method}"
        )
        sentences.append(f"{relation}: {_points(gap, low, high)}.")
    free = next((entry for entry in finished if not reads_edges(entry.recipe)), None)
    linked = next((entry for entry in finished if reads_edges(entry.recipe)), None)
    if free and linked:
        gap, low, high = paired_difference(linked, free, task)
        effect = (
            "helps" if low > 0 else "does not help" if high < 0 else "makes no clear difference"
        )
        sentences.append(
            f"The graph {effect}: {linked.method} against {free.method}, which ignores the edges, "
            f"is {_points(gap, low, high)}."
        )
    for entry in finished:
        # Training on labels lowers the rank by itself, so only self-supervised vectors are judged.
        if entry.rank and entry.rank.collapsed and not needs_labels(entry.recipe):
            cause = (
                " Few or poor attributes do that to a GNN." if family(entry.recipe) == "gnn" else ""
            )
            sentences.append(
                f"The vectors of {entry.method} collapsed into {entry.rank.rank} of their "
                f"{entry.rank.width} dimensions.{cause}"
            )
    if homophily:
        sentences.append(
            f"On average {homophily.node:.0%} of a node's neighbours share its label (node "
            f"homophily, over all labels; adjusted for chance, {homophily.adjusted:.2f})."
        )
    return sentences


def paired_difference(first: Entry, second: Entry, task: NodeTask) -> tuple[float, float, float]:
    """The difference of two methods' mean validation scores, and its 95% interval.

    The interval covers both the draw of validation nodes, by a paired bootstrap, and the seeds.
    """
    assert first.probabilities is not None and second.probabilities is not None
    metric, rng = NODE_METRICS[task.metric], np.random.default_rng(0)
    gaps = []
    for _ in range(_RESAMPLES):
        nodes = rng.choice(task.known.val, len(task.known.val))
        labels = task.labels[nodes]
        gaps.append(
            metric(labels, first.probabilities[nodes]) - metric(labels, second.probabilities[nodes])
        )
    over_seeds = sum((spread(e.val)["std"] or 0) ** 2 / len(e.val) for e in (first, second))
    margin = 1.96 * float(
        np.sqrt(np.nanvar(gaps) + few_cases_variance(len(task.known.val)) + over_seeds)
    )
    gap = first.merit - second.merit
    return gap, gap - margin, gap + margin


def _points(gap: float, low: float, high: float) -> str:
    interval = f"95% interval {100 * low:+.1f} to {100 * high:+.1f}"
    return f"{100 * gap:+.1f} points on validation ({interval})"
