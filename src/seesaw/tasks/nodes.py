"""Predicting a column: its labels, the split, and the part of both that training may see."""

from dataclasses import dataclass, field, replace
from typing import Any, Literal

import numpy as np
import polars as pl

from seesaw.arrays import Array
from seesaw.data.columns import as_text
from seesaw.data.graph import Graph
from seesaw.errors import SeesawError, counted, examples
from seesaw.tasks import labels as columns
from seesaw.tasks.metrics import METRICS, Kind, checked_metric
from seesaw.tasks.splits import Splitting, split_nodes

_SKEWED_SHARE = 0.8


@dataclass(frozen=True)
class Question:
    """What the user said of the task. Whatever is None is inferred."""

    label: str | None = None
    kind: str | None = None
    metric: str | None = None
    splitting: Splitting = field(default_factory=Splitting)


@dataclass(frozen=True)
class NodeSupervision:
    """All that a step learns of a task. There is nothing of the test nodes in it.

    A label is a class's number, a row of memberships, or a standardised value.
    """

    train: Array
    train_labels: Array
    val: Array
    val_labels: Array
    outputs: int
    metric: str
    kind: Kind
    choices: dict[str, Any] | None = None  # what validation chose before; it is not asked again

    @property
    def has_classes(self) -> bool:
        """Whether each node is in exactly one class."""
        return self.kind in ("binary", "multiclass")

    def targets(self, labels: Array) -> Array:
        """The scores that a perfect model would give."""
        if self.has_classes:
            return np.asarray(labels[:, None] == np.arange(self.outputs), np.float32)
        return labels.reshape(len(labels), self.outputs)

    def merit(self, scores: Array) -> float:
        """The metric on the validation nodes, with ties broken by nearness to the truth."""
        if self.has_classes:
            nearness = scores[np.arange(len(scores)), self.val_labels].mean()
        else:
            nearness = -np.abs(scores - self.targets(self.val_labels)).mean()
        metric = METRICS[self.metric]
        value = np.nan_to_num(metric.measure(self.val_labels, scores))
        return metric.sign * float(value) + 1e-4 * float(nearness)


@dataclass(frozen=True)
class NodeTask:
    label: str
    classes: list[str]  # those of the training and validation nodes, which are all a model knows
    labels: Array  # classes: -1 where blank, and beyond `classes` if only test nodes have it
    test: Array
    known: NodeSupervision
    notes: tuple[str, ...]
    centre: float = 0.0  # a regression target is centre + unit * label
    unit: float = 1.0

    @property
    def kind(self) -> Kind:
        return self.known.kind

    @property
    def metric(self) -> str:
        return self.known.metric

    def held_out(self, part: Literal["val", "test"]) -> tuple[Array, Array]:
        """The truth, and which of a model's scores belong to it."""
        nodes = self.known.val if part == "val" else self.test
        return self.labels[nodes], nodes

    def with_all_labels(self) -> NodeSupervision:
        """For refitting, once every choice is made and the test score is taken."""
        nodes = np.sort(np.concatenate([self.known.train, self.known.val, self.test]))
        if self.known.has_classes:
            nodes = nodes[self.labels[nodes] < len(self.classes)]
        return replace(self.known, train=nodes, train_labels=self.labels[nodes])


def node_task(graph: Graph, question: Question, seed: int) -> NodeTask:
    label = question.label or graph.label or _no_label(graph)
    column = graph.column(label)
    kind = columns.kind_of(column, question.kind)
    build = {"regression": _regression, "multilabel": _multilabel}.get(kind, _classification)
    task = build(graph, column, question, seed)
    if question.metric is not None:
        metric = checked_metric(question.metric, task.kind)
        task = replace(task, known=replace(task.known, metric=metric))
    what = {"regression": "a number", "multilabel": f"any of {len(task.classes):,} labels"}.get(
        kind, counted(len(task.classes), "class")
    )
    is_numeric = task.classes[2:] and all(name.isdigit() for name in task.classes)
    if question.kind is None and (kind in ("regression", "multilabel") or is_numeric):
        what += " (--task says otherwise)"
    summary = (
        f"Predicting {label!r}: {what}, with {len(task.known.train):,} training, "
        f"{len(task.known.val):,} validation and {len(task.test):,} test nodes."
    )
    return replace(task, notes=(summary, *task.notes))


def _no_label(graph: Graph) -> str:
    choices = [column for column, role in graph.roles.items() if role != "split"]
    raise SeesawError(
        "There are no labels to predict. "
        + (
            f"Name their column with --label: {examples(choices, 10)}."
            if choices
            else "Give a node table with --nodes and its column of labels with --label, or "
            "predict --links."
        )
    )


def _split(
    graph: Graph, label: str, strata: Array, question: Question, seed: int
) -> tuple[list[Array], list[str]]:
    if not np.any(strata >= 0):
        raise SeesawError(f"Column {label!r} has no labels. Fill some in, or name another --label.")
    (train, val, test), notes = split_nodes(graph, strata, question.splitting, seed)
    if not len(train) or not len(val):
        raise SeesawError(
            f"The split leaves {len(train)} training and {len(val)} validation nodes with a label "
            f"in {label!r}. Label more nodes, or mark more of them as train and val."
        )
    return [train, val, test], notes


def _known(
    labels: Array, parts: list[Array], outputs: int, metric: str, kind: Kind
) -> NodeSupervision:
    train, val, _ = parts
    return NodeSupervision(train, labels[train], val, labels[val], outputs, metric, kind)


def _classification(graph: Graph, column: pl.Series, question: Question, seed: int) -> NodeTask:
    label, texts = column.name, as_text(column)
    everywhere = columns.ordered_classes(texts)
    columns.check_classes(label, everywhere, texts.count())
    parts, notes = _split(graph, label, columns.label_codes(texts, everywhere), question, seed)
    train, val, test = parts
    seen = texts.gather(np.concatenate([train, val]))
    classes = columns.ordered_classes(seen)
    columns.check_classes(label, classes, len(seen))
    if question.kind == "binary" and len(classes) > 2:
        raise SeesawError(f"Column {label!r} has {len(classes)} classes. Use --task multiclass.")
    unseen = sorted(set(everywhere) - set(classes))
    labels = columns.label_codes(texts, classes + unseen)
    sizes = np.bincount(labels[train], minlength=len(classes))
    if small := [name for name, size in zip(classes, sizes, strict=True) if size < 3]:
        notes.append(
            f"Classes with fewer than 3 training nodes are hard to learn: {examples(small)}."
        )
    if unseen:
        notes.append(f"Classes that no training or validation node has: {examples(unseen)}.")
    if len(set(labels[val])) == 1:
        raise SeesawError(
            f"Every validation node is {classes[labels[val[0]]]!r}, so no method can be told from "
            "guessing. Label more nodes of the other classes, or mark some of them as val."
        )
    if len(classes) == 2:
        known = _known(labels, parts, 2, "roc_auc", "binary")
    else:
        metric = "macro_f1" if sizes.max() > _SKEWED_SHARE * sizes.sum() else "accuracy"
        known = _known(labels, parts, len(classes), metric, "multiclass")
    return NodeTask(label, classes, labels, test, known, tuple(notes))


def _multilabel(graph: Graph, column: pl.Series, question: Question, seed: int) -> NodeTask:
    label, lists = column.name, columns.as_lists(column)
    first = lists.list.sort().list.first()
    strata = columns.label_codes(first, columns.ordered_classes(first))
    parts, notes = _split(graph, label, strata, question, seed)
    seen = lists.gather(np.concatenate(parts[:2])).explode()
    classes = columns.ordered_classes(seen)
    columns.check_classes(label, classes, len(seen))
    if unseen := sorted(set(lists.explode().drop_nulls()) - set(classes)):
        notes.append(f"Not scored, as no training or validation node has them: {examples(unseen)}.")
    labels = columns.memberships(lists, classes)
    known = _known(labels, parts, len(classes), "micro_f1", "multilabel")
    return NodeTask(label, classes, labels, parts[2], known, tuple(notes))


def _regression(graph: Graph, column: pl.Series, question: Question, seed: int) -> NodeTask:
    label, values = column.name, columns.as_values(column)
    ranks = np.argsort(np.argsort(values, kind="stable"))
    count = max(int(np.isfinite(values).sum()), 1)
    strata = np.where(np.isfinite(values), ranks * min(count // 50 + 1, 10) // count, -1)
    parts, notes = _split(graph, label, strata, question, seed)
    if not (np.ptp(values[parts[0]]) and np.ptp(values[parts[1]])):
        raise SeesawError(
            f"The training or the validation nodes all have the same {label!r}. Label more nodes, "
            "or name another --label."
        )
    centre, unit = float(values[parts[0]].mean()), float(values[parts[0]].std())
    labels = ((values - centre) / unit).astype(np.float32)
    known = _known(labels, parts, 1, "r2", "regression")
    return NodeTask(label, [], labels, parts[2], known, tuple(notes), centre, unit)
