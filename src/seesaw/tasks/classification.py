"""Classification: each node is in exactly one class."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np
import polars as pl
from scipy.special import log_softmax, softmax

from seesaw.arrays import Array
from seesaw.data.columns import as_text
from seesaw.data.graph import Graph
from seesaw.errors import SeesawError, counted, examples
from seesaw.notes import Message, Note
from seesaw.tasks.base import Question
from seesaw.tasks.calibration import Calibration, PlattOnTwoClasses, Temperature
from seesaw.tasks.classes import ClassTarget, ClassTask, check_classes
from seesaw.tasks.labels import class_codes, label_codes, ordered_classes
from seesaw.tasks.leaks import class_copies
from seesaw.tasks.node_task import label_column

if TYPE_CHECKING:
    from seesaw.nn.heads import NodeHead

_SKEWED_SHARE = 0.8
_MOST_CONFUSED = 15


class Multiclass(ClassTarget):
    kind = "multiclass"
    metrics: ClassVar[tuple[str, ...]] = ("accuracy", "macro_f1")
    calibration: ClassVar[type[Calibration]] = Temperature

    @property
    def head(self) -> "type[NodeHead]":
        from seesaw.nn.heads import SoftmaxHead

        return SoftmaxHead

    @property
    def boosting_objective(self) -> dict[str, Any]:
        return {"objective": "multiclass", "num_class": self.outputs}

    def encode(self, truth: Array) -> Array:
        return np.asarray(truth[:, None] == np.arange(self.outputs), np.float32)

    def nearness(self, scores: Array, labels: Array) -> float:
        return float(scores[np.arange(len(scores)), labels].mean())

    def to_margins(self, scores: Array) -> Array:
        logs = np.log(scores.clip(1e-6))
        return np.asarray(logs - logs.mean(axis=1, keepdims=True))

    def from_margins(self, margins: Array) -> Array:
        return np.asarray(softmax(margins, axis=1))

    def deviance(self, margins: Array, targets: Array) -> float:
        return float(-(targets * log_softmax(margins, axis=1)).sum())

    def repaired(self, scores: Array) -> Array:
        scores = super().repaired(scores)
        return np.asarray(scores / scores.sum(axis=1, keepdims=True))

    def perfect_scores(self, column: pl.Series, unlabelled: tuple[str, ...]) -> Array:
        codes = class_codes(as_text(column), self.classes)
        return np.where(codes[:, None] < 0, np.nan, self.encode(codes))

    def chosen(self, scores: Array) -> Array:
        return self.encode(scores.argmax(axis=1)) > 0

    def named(self, scores: Array) -> pl.Series:
        return pl.Series(self.classes).gather(scores.argmax(axis=1))


class Binary(Multiclass):
    kind = "binary"
    metrics = ("accuracy", "macro_f1", "roc_auc")
    calibration = PlattOnTwoClasses

    @property
    def boosting_objective(self) -> dict[str, Any]:
        return {"objective": "binary"}

    def from_boosting(self, predictions: list[Array]) -> Array:
        return np.column_stack([1 - predictions[0], predictions[0]])


@dataclass(frozen=True)
class Classification(ClassTask):
    """A label is -1 where it is blank, and beyond the classes if only test nodes have it."""

    targets = (Binary, Multiclass)

    @classmethod
    def build(cls, graph: Graph, question: Question, seed: int) -> Self:
        texts, spelling_notes = cls.read_labels(graph, label_column(graph, question))
        label, everywhere = texts.name, ordered_classes(texts)
        check_classes(label, everywhere, texts.count())
        parts, notes = cls._split(graph, label, label_codes(texts, everywhere), question, seed)
        train, val, _ = parts
        seen = texts.gather(np.concatenate([train, val]))
        classes = ordered_classes(seen)
        check_classes(label, classes, len(seen))
        if question.kind == Binary.kind and len(classes) > 2:
            raise SeesawError(
                Message(
                    "Column {label!r} has {count} classes. Use `task=multiclass`.",
                    label=label,
                    count=len(classes),
                )
            )
        unseen = sorted(set(everywhere) - set(classes))
        labels = label_codes(texts, classes + unseen)
        if len(set(labels[val])) == 1:
            raise SeesawError(
                f"Every validation {question.noun} is {classes[labels[val[0]]]!r}, so no method "
                f"can be told from guessing. Label more {question.noun}s of the other classes, or "
                "mark some of them as val."
            )
        sizes = np.bincount(labels[train], minlength=len(classes))
        metric = "macro_f1" if sizes.max() > _SKEWED_SHARE * sizes.sum() else "accuracy"
        is_binary = len(classes) == 2
        return cls._assembled(
            graph,
            question,
            (Binary if is_binary else Multiclass)(label, classes),
            labels,
            parts,
            metric="roc_auc" if is_binary else metric,
            what=counted(len(classes), "class"),
            is_in_doubt=not is_binary and all(name.isdigit() for name in classes),
            notes=spelling_notes + notes + _rare_class_notes(classes, sizes, unseen),
        )

    @classmethod
    def class_sizes(cls, labels: pl.Series) -> tuple[dict[str, int], Array | None]:
        names = ordered_classes(labels)
        codes = label_codes(labels, names)
        return dict(zip(names, np.bincount(codes[codes >= 0]).tolist(), strict=True)), codes

    @property
    def node_classes(self) -> Array:
        return self.labels

    def leak_warnings(self, graph: Graph) -> list[Note]:
        train, val = self.supervision.train, self.supervision.val
        return class_copies(graph, str(self.target.label), self.labels, train, val)

    def _learnable(self, nodes: Array) -> Array:
        return np.asarray(nodes[self.labels[nodes] < len(self.target.classes)])

    def _sureness(self, scores: Array, nodes: Array) -> Array:
        return np.asarray(scores[nodes].max(axis=1))

    def _confusion(self, truth: Array, guess: Array) -> pl.DataFrame:
        shown = np.sort(np.argsort(-truth.sum(axis=0), kind="stable")[:_MOST_CONFUSED])
        return pl.DataFrame(
            {
                "truth": self.target.classes[row],
                "predicted": self.target.classes[column],
                "nodes": int(count),
                "share": count / max(truth[:, row].sum(), 1),
            }
            for row in shown
            for column, count in zip(shown, guess[truth[:, row]].sum(axis=0)[shown], strict=True)
        )


def _rare_class_notes(classes: list[str], sizes: Array, unseen: list[str]) -> list[Note]:
    notes = []
    if small := [name for name, size in zip(classes, sizes, strict=True) if size < 3]:
        notes.append(
            Note(
                "small-classes",
                "Classes with fewer than 3 training labels are hard to learn: {names}.",
                names=examples(small),
            )
        )
    if unseen:
        notes.append(
            Note(
                "unseen-classes",
                "Classes that no training or validation node has: {names}.",
                names=examples(unseen),
            )
        )
    return notes
