"""Where the delivered model goes wrong."""

from typing import Literal

import numpy as np
import polars as pl

from seesaw.arrays import Array
from seesaw.tasks.links import LinkTask
from seesaw.tasks.metrics import chosen_labels
from seesaw.tasks.nodes import NodeTask
from seesaw.trials.scorer import Task

Part = Literal["val", "test"]
_MOST_CLASSES, _MOST_CONFUSED, _MOST_MISTAKES = 40, 15, 15


def _memberships(task: NodeTask, scores: Array, nodes: Array) -> tuple[Array, Array]:
    """The true and the predicted ones, both nodes x classes."""
    truth = task.known.targets(task.labels[nodes]) > 0
    if task.kind == "multilabel":
        return truth, chosen_labels(scores[nodes])
    return truth, task.known.targets(scores[nodes].argmax(axis=1)) > 0


def class_scores(task: Task, scores: Array, part: Part) -> pl.DataFrame:
    """Of the largest classes."""
    if isinstance(task, LinkTask) or not task.classes:
        return pl.DataFrame()
    truth, guess = _memberships(task, scores, task.held_out(part)[1])
    right, members, guesses = (pl.Series(x.sum(axis=0)) for x in (truth & guess, truth, guess))
    table = {
        "class": task.classes,
        "nodes": members,
        "precision": right / guesses,
        "recall": right / members,
        "F1": 2 * right / (members + guesses),
    }
    by_size = pl.DataFrame(table).fill_nan(None).sort("nodes", descending=True, maintain_order=True)
    return by_size.head(_MOST_CLASSES)


def confusion(task: Task, scores: Array, part: Part) -> pl.DataFrame:
    if isinstance(task, LinkTask) or not task.known.has_classes:
        return pl.DataFrame()
    truth, guess = _memberships(task, scores, task.held_out(part)[1])
    shown = np.sort(np.argsort(-truth.sum(axis=0), kind="stable")[:_MOST_CONFUSED])
    return pl.DataFrame(
        {
            "truth": task.classes[row],
            "predicted": task.classes[column],
            "nodes": int(count),
            "share": count / max(truth[:, row].sum(), 1),
        }
        for row in shown
        for column, count in zip(shown, guess[truth[:, row]].sum(axis=0)[shown], strict=True)
    )


def surest_mistakes(task: Task, scores: Array, part: Part, ids: list[str]) -> pl.DataFrame:
    """Labels that the model most doubts, or held-out edges that it finds least likely."""
    if isinstance(task, LinkTask):
        linked, rows = task.held_out(part)
        rows = rows[linked][np.argsort(scores[rows[linked]], kind="stable")[:_MOST_MISTAKES]]
        return pl.DataFrame(
            {"source": ids[source], "target": ids[target], "score": f"{score:.3f}"}
            for (source, target), score in zip(task.pairs[rows], scores[rows], strict=True)
        )
    parts = {"train": task.known.train, "val": task.known.val, "test": task.test}
    nodes, names = (
        np.concatenate(list(parts.values())),
        np.repeat(list(parts), list(map(len, parts.values()))),
    )
    doubt = np.abs(scores[nodes] - task.known.targets(task.labels[nodes])).max(axis=1)
    if task.classes:
        truth, guess = _memberships(task, scores, nodes)
        if task.known.has_classes:
            doubt = scores[nodes].max(axis=1)
        doubt *= np.any(truth != guess, axis=1) & truth.any(axis=1)
    worst = [row for row in np.argsort(-doubt, kind="stable")[:_MOST_MISTAKES] if doubt[row]]
    return pl.DataFrame(
        {"id": ids[nodes[row]], "part": str(names[row]), **_disagreement(task, scores, nodes[row])}
        for row in worst
    )


def _disagreement(task: NodeTask, scores: Array, node: int) -> dict[str, str]:
    if not task.classes:
        label, guess = (
            f"{task.centre + task.unit * x:.5g}" for x in (task.labels[node], scores[node, 0])
        )
        return {"label": label, "prediction": guess}
    label, guess = (
        " | ".join(np.array(task.classes)[row[0]])
        for row in _memberships(task, scores, np.array([node]))
    )
    return {"label": label, "prediction": guess, "probability": f"{scores[node].max():.1%}"}
