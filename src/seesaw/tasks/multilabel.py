"""Multi-label classification: each node has any number of labels."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import polars as pl
from scipy.special import expit, logit

from seesaw.arrays import Array
from seesaw.data.columns import as_text
from seesaw.data.examples.base import Examples
from seesaw.data.spellings import tidied
from seesaw.data.table import Table
from seesaw.errors import a_few
from seesaw.notes import Note
from seesaw.tasks.base import Question
from seesaw.tasks.calibration import PlattOnProbabilities
from seesaw.tasks.classes import ClassTarget, ClassTask, check_classes
from seesaw.tasks.label_task import label_column
from seesaw.tasks.labels import as_lists, class_codes, label_codes, ordered_classes, separator_of
from seesaw.tasks.metrics import METRICS, chosen_labels

if TYPE_CHECKING:
    from seesaw.nn.heads import NodeHead

_GUESSES = 30
_MOST_TO_GUESS_FROM = 5000


class Memberships(ClassTarget):
    kind = "multilabel"
    has_sets = True
    metrics = ("macro_f1", "micro_f1")
    calibration = PlattOnProbabilities

    @property
    def head(self) -> "type[NodeHead]":
        from seesaw.nn.heads import SigmoidHead

        return SigmoidHead

    @property
    def boosting_objective(self) -> dict[str, Any]:
        return {"objective": "binary"}

    def to_margins(self, scores: Array) -> Array:
        return np.asarray(logit(scores.clip(1e-6, 1 - 1e-6)))

    def from_margins(self, margins: Array) -> Array:
        return np.asarray(expit(margins))

    def perfect_scores(self, column: pl.Series, unlabelled: tuple[str, ...]) -> Array:
        matrix = _memberships(as_lists(column), self.classes)
        return np.where(matrix.any(axis=1, keepdims=True), matrix, np.nan)

    def chosen(self, scores: Array) -> Array:
        return chosen_labels(scores)

    def named(self, scores: Array) -> pl.Series:
        return self.listed(self.chosen(scores))


@dataclass(frozen=True)
class Multilabel(ClassTask):
    """A label is a row with 1 for each class that the node is in."""

    targets = (Memberships,)
    has_list_labels = True

    @classmethod
    def build(cls, examples: Examples, question: Question, seed: int) -> Self:
        lists, spelling_notes = cls.read_labels(examples.table, question)
        label, first = lists.name, lists.list.sort().list.first()
        strata = label_codes(first, ordered_classes(first))
        split = cls._split(examples, label, strata, question, seed)
        parts, notes = split.parts, split.notes
        seen = lists.gather(np.concatenate(parts[:2])).explode()
        classes = ordered_classes(seen)
        check_classes(label, classes, len(seen))
        if unseen := sorted(set(lists.explode().drop_nulls()) - set(classes)):
            notes.append(
                Note(
                    "unseen-classes",
                    "Not scored, as no training or validation node has them: {names}.",
                    names=a_few(unseen),
                )
            )
        return cls._assembled(
            examples,
            question,
            Memberships(label, classes, separator=_separator(examples, label)),
            _memberships(lists, classes),
            split,
            metric="micro_f1",
            what=f"any of {len(classes):,} labels",
            is_in_doubt=True,
            notes=spelling_notes + notes,
        )

    @classmethod
    def read_labels(cls, table: Table, question: Question) -> tuple[pl.Series, list[Note]]:
        return tidied(as_lists(label_column(table, question)), table.unlabelled)

    @classmethod
    def class_sizes(cls, labels: pl.Series) -> tuple[dict[str, int], Array | None]:
        members = labels.explode().drop_nulls().rename("name")
        return dict(members.value_counts().sort("name").rows()), None

    def constant_guesses(self) -> list[Array]:
        """Name the commonest labels for every node: as many as suits the metric in training."""
        labels, metric = self.supervision.train_labels[:_MOST_TO_GUESS_FROM], METRICS[self.metric]
        places = np.argsort(np.argsort(-labels.mean(axis=0), kind="stable"))
        counts = np.unique(np.geomspace(1, len(places), _GUESSES).round())
        guesses = [np.broadcast_to(places < count, labels.shape) for count in counts]
        return [max(guesses, key=lambda guess: metric.measure(labels, guess))[0]]

    def delivery_seconds(self, threads: int) -> float:
        # Each label is calibrated by itself, and counted again in every draw of a bootstrap.
        examples = min(len(self.held_out("val")[0]), self.most_resampled)
        return super().delivery_seconds(threads) + 4e-6 * examples * len(self.target.classes)


def _separator(examples: Examples, label: str) -> str:
    """Return what parted the labels in the user's cells. Lists in memory had nothing."""
    column, reading = examples.table.column(label), examples.reading
    if column.dtype != pl.List:
        return separator_of(as_text(column)) or "|"
    how = (reading.edge_columns if examples.level == "edges" else reading.columns).get(label)
    return (how and how.separator) or "|"


def _memberships(lists: pl.Series, classes: list[str]) -> Array:
    rows = lists.rename("label").to_frame().with_row_index("node").explode("label")
    codes = class_codes(rows["label"], classes)
    matrix = np.zeros((len(lists), len(classes)), np.float32)
    matrix[rows["node"].to_numpy()[codes >= 0], codes[codes >= 0]] = 1
    return matrix
