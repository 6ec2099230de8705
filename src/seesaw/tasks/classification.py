"""Classification: each node is in exactly one class."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np
import polars as pl
from scipy.special import softmax

from seesaw import mapped
from seesaw.arrays import Array
from seesaw.data.columns import as_text, plain_spelling
from seesaw.data.examples.base import Examples
from seesaw.data.table import Table
from seesaw.errors import SeesawError, a_few, counted, unknown
from seesaw.notes import Message, Note
from seesaw.tasks import rare
from seesaw.tasks.base import Question
from seesaw.tasks.calibration import Calibration, PlattOnTwoClasses, Temperature
from seesaw.tasks.classes import ClassTarget, ClassTask, check_classes
from seesaw.tasks.decisions import Curve, DecisionPolicy
from seesaw.tasks.findings import Diagnosis
from seesaw.tasks.labels import class_codes, label_codes, ordered_classes
from seesaw.tasks.leaks import class_copies, set_for_one_class

if TYPE_CHECKING:
    from seesaw.nn.heads import NodeHead

_SKEWED_SHARE = 0.8
_MINORITY = 0.4  # below this share, the first of two classes is the one to find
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
        return mapped.by_rows(
            lambda own: np.float32(own[:, None] == np.arange(self.outputs)), truth
        )

    def nearness(self, scores: Array, labels: Array) -> float:
        return float(scores[np.arange(len(scores)), labels].mean())

    def to_margins(self, scores: Array) -> Array:
        logs = np.log(scores.clip(1e-6))
        return np.asarray(logs - logs.mean(axis=1, keepdims=True))

    def from_margins(self, margins: Array) -> Array:
        return np.asarray(softmax(margins, axis=1))

    def repaired(self, scores: Array) -> Array:
        scores = super().repaired(scores)
        return np.asarray(scores / scores.sum(axis=1, keepdims=True))

    def perfect_scores(self, column: pl.Series, unlabelled: tuple[str, ...]) -> Array:
        codes = class_codes(as_text(column), self.classes)
        return np.where(codes[:, None] < 0, np.nan, self.encode(codes))

    def chosen(self, scores: Array) -> Array:
        return self.encode(self._predicted(scores)) > 0

    def named(self, scores: Array) -> pl.Series:
        return self.typed(pl.Series(self.classes))[self._predicted(scores)]

    def typed(self, classes: pl.Series) -> pl.Series:
        if self.class_type == "Boolean":
            return classes == "true"
        return classes.cast(getattr(pl, self.class_type), strict=False)

    def explained(self, scores: Array) -> int:
        return int(self._predicted(scores[None])[0])

    def _predicted(self, scores: Array) -> Array:
        return np.asarray(scores.argmax(axis=1))


class Binary(Multiclass):
    kind = "binary"
    metrics: ClassVar[tuple[str, ...]] = ("accuracy", "macro_f1", "roc_auc", "average_precision")
    calibration: ClassVar[type[Calibration]] = PlattOnTwoClasses

    @property
    def boosting_objective(self) -> dict[str, Any]:
        return {"objective": "binary"}

    def from_boosting(self, predictions: list[Array]) -> Array:
        return np.column_stack([1 - predictions[0], predictions[0]])

    def check(self, policy: DecisionPolicy) -> None:
        """Every wish can be met."""

    def of_positive(self, truth: Array, scores: Array) -> tuple[Array, Array]:
        """Return whether each example is of the positive class, and its chance as it is written."""
        return truth == self._column, scores[:, self._column].astype(np.float32).astype(float)

    @property
    def _column(self) -> int:
        return self.classes.index(self.positive) if self.positive else 1

    def _predicted(self, scores: Array) -> Array:
        if self.threshold is None:
            return super()._predicted(scores)
        is_flagged = self.of_positive(np.empty(0), scores)[1] >= self.threshold
        return np.where(is_flagged, self._column, 1 - self._column)

    def decided(
        self, policy: DecisionPolicy, truth: Array, scores: Array
    ) -> tuple[Self, list[Note]]:
        target, notes = super().decided(policy, truth, scores)
        if not policy.wants_threshold:
            return target, notes
        threshold, more = Curve.of(*self.of_positive(truth, scores)).threshold(policy)
        return replace(target, threshold=threshold), notes + more

    def _strata(self, truth: Array) -> list[Array]:
        # A bound for all examples together could leave out a rare class every time.
        return [truth == 0, truth == 1]

    def outcomes(self, truth: Array, scores: Array) -> dict[str, Any]:
        found = super().outcomes(truth, scores)
        if self.threshold is None or not len(truth):
            return found
        return found | rare.outcome(truth == self._column, self._predicted(scores) == self._column)


@dataclass(frozen=True)
class Classification(ClassTask):
    """A label is -1 where it is blank, and beyond the classes if only test nodes have it."""

    targets = (Binary, Multiclass)

    @classmethod
    def build(cls, examples: Examples, question: Question, seed: int) -> Self:
        texts, spelling_notes = cls.read_labels(examples.table, question)
        label, everywhere = texts.name, ordered_classes(texts)
        check_classes(label, everywhere, texts.count())
        split = cls._split(examples, label, label_codes(texts, everywhere), question, seed)
        parts, notes = split.parts, split.notes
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
        positive = None
        if len(classes) == 2:
            positive = _positive(texts.gather(train), classes, question.policy.positive)
            if question.metric == "average_precision":  # which is that of the second class
                classes = sorted(classes, key=lambda name: name == positive)
        unseen = sorted(set(everywhere) - set(classes))
        labels = label_codes(texts, classes + unseen)
        if len(set(labels[val])) == 1:
            raise SeesawError(
                f"Every validation {examples.noun} is {classes[labels[val[0]]]!r}, so no method "
                f"can be told from guessing. Label more {examples.noun}s of the other classes, or "
                "mark some of them as val."
            )
        sizes = np.bincount(labels[train], minlength=len(classes))
        metric = "macro_f1" if sizes.max() > _SKEWED_SHARE * sizes.sum() else "accuracy"
        is_binary = len(classes) == 2
        class_type = _class_type(examples.table.column(label), everywhere)
        return cls._assembled(
            examples,
            question,
            (Binary if is_binary else Multiclass)(
                label, classes, positive=positive, class_type=class_type
            ),
            labels,
            split,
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
    def classes(self) -> Array:
        return self.labels

    def diagnose(self, scores: Array) -> Diagnosis:
        found, target, part = super().diagnose(scores), self.target, self.reported_part
        truth, nodes = self.held_out(part)
        if not isinstance(target, Binary):
            own = scores[nodes]
            return replace(found, calibration=rare.reliability(own.argmax(1) == truth, own.max(1)))
        is_positive, chances = target.of_positive(truth, scores[nodes])
        if not 0 < is_positive.mean() < 1:
            return found
        examples = f"{'test' if part == 'test' else 'validation'} {target.level}"
        findings = rare.ranking_findings(is_positive, chances, str(target.positive), examples)
        return replace(
            found,
            findings=findings,
            curve=rare.curve_points(is_positive, chances),
            lift=rare.lift_by_tenth(is_positive, chances),
            calibration=rare.reliability(is_positive, chances),
        )

    def _copies(self, table: Table) -> list[Note]:
        train, val = self.supervision.train, self.supervision.val
        label, rows = str(self.target.label), np.concatenate([train, val])
        copies = class_copies(table, label, self.labels, train, val)
        return copies + set_for_one_class(
            table, label, self.labels, rows, is_timed=self.times is not None
        )

    def _learnable(self, nodes: Array) -> Array:
        return np.asarray(nodes[self.labels[nodes] < len(self.target.classes)])

    def _sureness(self, scores: Array, nodes: Array) -> Array:
        return np.asarray((scores[nodes] * self.target.chosen(scores[nodes])).max(axis=1))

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


def _class_type(labels: pl.Series, classes: list[str]) -> str:
    """Return the type in which predictions can be compared with these labels."""
    if labels.dtype.is_numeric():
        return "Float64" if pl.Series(classes).cast(pl.Int64, strict=False).has_nulls() else "Int64"
    return "Boolean" if labels.dtype == pl.Boolean else "String"


def _positive(trained: pl.Series, classes: list[str], named: str | None) -> str:
    """Return which of two classes is to be found: the one named, or else a clearly rarer one."""
    if named is None:
        return classes[int((trained == classes[0]).sum() >= _MINORITY * len(trained))]
    alike = [name for name in classes if plain_spelling(name) == plain_spelling(named)]
    if not alike:
        raise unknown("class", named, classes)
    return named if named in alike else alike[0]


def _rare_class_notes(classes: list[str], sizes: Array, unseen: list[str]) -> list[Note]:
    notes = []
    if small := [name for name, size in zip(classes, sizes, strict=True) if size < 3]:
        notes.append(
            Note(
                "small-classes",
                "Classes with fewer than 3 training labels are hard to learn: {names}.",
                names=a_few(small),
            )
        )
    if unseen:
        notes.append(
            Note(
                "unseen-classes",
                "Classes that no training or validation node has: {names}.",
                names=a_few(unseen),
            )
        )
    return notes
