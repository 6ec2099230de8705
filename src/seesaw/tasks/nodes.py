"""Node classification: labels, the split, and the part of both that training may see."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from seesaw.arrays import Array
from seesaw.errors import SeesawError, counted, examples, unknown
from seesaw.graph import SPLIT_WORDS, Graph, as_text
from seesaw.tasks.metrics import NODE_METRICS

MOST_CLASSES = 1000
_SKEWED_SHARE = 0.8


@dataclass(frozen=True)
class NodeSupervision:
    """All that a step learns of a task. There is nothing of the test nodes in it."""

    train: Array
    train_labels: Array
    val: Array
    val_labels: Array
    classes: int
    metric: str

    def merit(self, scores: Array) -> float:
        """The metric on the validation nodes, with ties broken by confidence in the truth."""
        confidence = scores[np.arange(len(scores)), self.val_labels].mean()
        return NODE_METRICS[self.metric](self.val_labels, scores) + 1e-4 * float(confidence)


@dataclass(frozen=True)
class NodeTask:
    label: str
    classes: list[str]  # those of the training and validation nodes, which are all a model knows
    labels: Array  # -1 where blank; a class found only among test nodes is beyond `classes`
    test: Array
    known: NodeSupervision
    notes: tuple[str, ...]

    @property
    def kind(self) -> str:
        return "binary" if len(self.classes) == 2 else "multiclass"

    @property
    def metric(self) -> str:
        return self.known.metric


def ordered_classes(texts: pl.Series) -> list[str]:
    """The distinct labels, in numeric order if they are all numbers."""
    names = texts.drop_nulls().unique().sort()
    numbers = names.cast(pl.Float64, strict=False)
    order = np.arange(len(names)) if numbers.has_nulls() else np.argsort(numbers, kind="stable")
    return list(names.gather(order))


def label_codes(texts: pl.Series, classes: list[str]) -> Array:
    codes = texts.cast(pl.Enum(classes)).to_physical().cast(pl.Int64)
    return codes.fill_null(-1).to_numpy(writable=True)


def node_task(graph: Graph, label: str, seed: int, metric: str | None = None) -> NodeTask:
    texts = as_text(graph.column(label))
    everywhere = ordered_classes(texts)
    _check_classes(label, everywhere, texts.count())
    parts, notes = _split(graph, label_codes(texts, everywhere), seed)
    train, val, test = parts
    if not len(train) or not len(val):
        raise SeesawError(
            f"The split leaves {len(train)} training and {len(val)} validation nodes with a label "
            f"in {label!r}. Label more nodes, or mark more of them as train and val."
        )
    seen = texts.gather(np.concatenate([train, val]))
    classes = ordered_classes(seen)
    _check_classes(label, classes, len(seen))
    unseen = [name for name in everywhere if name not in set(classes)]
    labels = label_codes(texts, classes + unseen)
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
    metric = _choose_metric(metric, sizes)
    known = NodeSupervision(train, labels[train], val, labels[val], len(classes), metric)
    summary = (
        f"Predicting {label!r}: {counted(len(classes), 'class')}, with {len(train):,} training, "
        f"{len(val):,} validation and {len(test):,} test nodes."
    )
    return NodeTask(label, classes, labels, test, known, (summary, *notes))


def _check_classes(label: str, classes: list[str], labelled: int) -> None:
    if not classes:
        raise SeesawError(f"Column {label!r} has no labels. Fill some in, or name another --label.")
    if len(classes) == 1:
        raise SeesawError(
            f"Every label to learn from in {label!r} is {classes[0]!r}. "
            "Label nodes of at least two classes, or name another --label."
        )
    if len(classes) > min(MOST_CLASSES, max(labelled // 3, 20)):
        raise SeesawError(
            f"Column {label!r} has {len(classes):,} different values on {labelled:,} nodes "
            f"({examples(classes, 3)}), too many to be classes. "
            "Group them, or name another --label."
        )


def _choose_metric(asked: str | None, sizes: Array) -> str:
    can_rank = len(sizes) == 2
    if asked is None:
        if can_rank:
            return "roc_auc"
        return "macro_f1" if sizes.max() > _SKEWED_SHARE * sizes.sum() else "accuracy"
    if asked not in NODE_METRICS:
        raise unknown("metric", asked, NODE_METRICS)
    if asked == "roc_auc" and not can_rank:
        raise SeesawError("roc_auc needs exactly two classes. Use accuracy or macro_f1.")
    return asked


def _split(graph: Graph, codes: Array, seed: int) -> tuple[list[Array], list[str]]:
    rng = np.random.default_rng(seed)
    if graph.split is None:
        parts = _stratified(np.flatnonzero(codes >= 0), codes, (0.2, 0.2), rng)
        return parts, ["Split the labelled nodes 60/20/20 at random, class by class."]
    words = as_text(graph.column(graph.split)).str.to_lowercase()
    if strange := sorted(set(words.drop_nulls()) - set(SPLIT_WORDS)):
        raise SeesawError(
            f"The split column {graph.split!r} holds {examples(strange)}. "
            "Use train, val, test or a blank."
        )
    marks = words.replace(SPLIT_WORDS).fill_null("").to_numpy()
    train, val, test = (
        np.flatnonzero((marks == p) & (codes >= 0)) for p in ("train", "val", "test")
    )
    notes = []
    if blank := int(np.sum((marks != "") & (codes < 0))):
        notes.append(f"Left out of the split: {counted(blank, 'node')} with no label.")
    if not len(val):
        train, val = _stratified(train, codes, (0.2,), rng)
        notes.append("No node is marked val, so a fifth of the training nodes validate.")
    return [train, val, test], notes


def _stratified(
    nodes: Array, codes: Array, held_out: tuple[float, ...], rng: np.random.Generator
) -> list[Array]:
    """The training nodes and then each held-out share. A tiny class fills them in that order."""
    part = np.zeros(len(codes), np.int64)
    for code in np.unique(codes[nodes]):
        members = rng.permutation(nodes[codes[nodes] == code])
        count = len(members)
        for index, share in enumerate(held_out, 1):
            size = min(max(round(share * count), 1), len(members) - 1)
            part[members[:size]], members = index, members[size:]
    return [nodes[part[nodes] == index] for index in range(len(held_out) + 1)]
