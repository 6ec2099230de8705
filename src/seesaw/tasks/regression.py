"""Regression: each node has a number."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import polars as pl

from seesaw.arrays import Array, mean_and_deviation
from seesaw.data.columns import NO_NUMBER, as_text
from seesaw.data.examples.base import Examples
from seesaw.data.spellings import tidied
from seesaw.data.table import Table
from seesaw.errors import SeesawError, a_few
from seesaw.notes import Message, Note
from seesaw.numerals import written
from seesaw.tasks.base import Question
from seesaw.tasks.calibration import Calibration
from seesaw.tasks.decisions import DecisionPolicy, conformal_bound, too_few_for
from seesaw.tasks.findings import Diagnosis, chart_sample
from seesaw.tasks.label_target import LabelTarget
from seesaw.tasks.label_task import LabelTask
from seesaw.tasks.leaks import value_copies
from seesaw.tasks.mistakes import diagnosis_of

if TYPE_CHECKING:
    from seesaw.nn.heads import NodeHead

_MOST_DEVIATIONS = 1e30  # of a held-out label from the training mean, to stay within float32


class Number(LabelTarget):
    kind = "regression"
    metrics = ("r2", "mae", "rmse")
    calibration = Calibration

    @property
    def head(self) -> "type[NodeHead]":
        from seesaw.nn.heads import ValueHead

        return ValueHead

    @property
    def boosting_objective(self) -> dict[str, Any]:
        return {"objective": "l2"}

    def spreads(self, scores: Array, targets: Array) -> Array | None:
        """Large amounts err by more, and a few such would decide every choice by themselves."""
        squares = np.sort(np.square(targets - targets.mean()).ravel())
        if self.least is None or squares[-(len(squares) // 100 + 1) :].sum() < squares.sum() / 3:
            return None
        sizes = (scores - self.least).clip(0)
        return np.asarray((sizes + 0.3 * sizes.mean() + 1e-9) ** 0.75)

    def perfect_scores(self, column: pl.Series, unlabelled: tuple[str, ...]) -> Array:
        texts = as_text(column)
        values = _as_values(tidied(texts, unlabelled)[0] if unlabelled else texts)
        return ((values[:, None] - self.centre) / self.unit).clip(
            -_MOST_DEVIATIONS, _MOST_DEVIATIONS
        )

    def table(self, scores: Array) -> pl.DataFrame:
        floor = -np.inf if self.least is None else 0
        values = self.shown(scores[:, 0]).clip(floor)  # by rounding alone, as the scores keep to it
        table = pl.DataFrame({"prediction": values})
        if not self.coverage:
            return table
        reach = self.unit * self.bounds[0]
        return table.with_columns(lower=(values - reach).clip(floor), upper=values + reach)

    def decided(
        self, policy: DecisionPolicy, truth: Array, scores: Array
    ) -> tuple[Self, list[Note]]:
        if not policy.coverage:
            return self, []
        errors = np.abs(scores[:, 0] - truth)
        bound = conformal_bound(errors, policy.coverage)
        notes = [too_few_for(policy.coverage, "the intervals may cover less")] * (bound is None)
        bounds = [float(errors.max()) if bound is None else bound]
        return replace(self, coverage=policy.coverage, bounds=bounds), notes

    def _covered(self, truth: Array, scores: Array) -> tuple[Array, float]:
        return np.abs(scores[:, 0] - truth) <= self.bounds[0], 2 * self.unit * self.bounds[0]


@dataclass(frozen=True)
class Regression(LabelTask):
    """A label is standardised by the training nodes' mean and deviation, and NaN where blank."""

    targets = (Number,)

    @classmethod
    def build(cls, examples: Examples, question: Question, seed: int) -> Self:
        texts, spelling_notes = cls.read_labels(examples.table, question)
        label, values, order = texts.name, _as_values(texts), examples.order
        ranks = np.argsort(order[np.argsort(values[order], kind="stable")])
        count = max(int(np.isfinite(values).sum()), 1)
        strata = np.where(np.isfinite(values), ranks * min(count // 50 + 1, 10) // count, -1)
        split = cls._split(examples, label, strata, question, seed)
        parts, notes = split.parts, split.notes
        if not (np.ptp(values[parts[0]]) and np.ptp(values[parts[1]])):
            raise SeesawError(
                Message(
                    "The training or the validation {noun}s all have the same {label!r}. Label "
                    "more {noun}s, or name another `label`.",
                    noun=examples.noun,
                    label=label,
                )
            )
        centre, unit = mean_and_deviation(values[parts[0]])
        standard = ((values - centre) / unit).clip(-_MOST_DEVIATIONS, _MOST_DEVIATIONS)
        is_amount = values[np.concatenate(parts[:2])].min() >= 0
        least = float(-centre / unit) if is_amount else None
        return cls._assembled(
            examples,
            question,
            Number(label, [], centre, unit, least),
            standard.astype(np.float32),
            split,
            metric="r2",
            what="a number",
            is_in_doubt=True,
            notes=spelling_notes + notes,
        )

    @classmethod
    def read_labels(cls, table: Table, question: Question) -> tuple[pl.Series, list[Note]]:
        texts, notes = super().read_labels(table, question)
        return texts, [note for note in notes if note.code != "labels-merged"]  # they are numbers

    def constant_guesses(self) -> list[Array]:
        return [*super().constant_guesses(), np.median(self.supervision.train_targets, axis=0)]

    def _copies(self, table: Table) -> list[Note]:
        return value_copies(table, str(self.target.label), self.labels, self.supervision.train)

    def diagnose(self, scores: Array) -> Diagnosis:
        centre, unit = self.target.centre, self.target.unit
        truth, nodes = self.held_out(self.reported_part)
        both = centre + unit * np.column_stack([truth, scores[nodes, 0]]).astype(float)
        return diagnosis_of(
            self,
            scores,
            "Labels that lie furthest from the prediction",
            numbers=pl.DataFrame(both[chart_sample(len(nodes))], ["truth", "score"], orient="row"),
        )

    def kinds_of_mistake(self, scores: Array, nodes: Array) -> Array:
        return np.asarray(scores[nodes, 0] > self.labels[nodes])

    def disagreement(self, scores: Array, node: int) -> dict[str, str]:
        label, guess = (
            written(self.target.centre + self.target.unit * float(standard), 5)
            for standard in (self.labels[node], scores[node, 0])
        )
        return {"label": label, "prediction": guess}


def _as_values(column: pl.Series) -> Array:
    """Return the column's numbers, with NaN where there is none."""
    texts = as_text(column)
    numbers = texts.cast(pl.Float64, strict=False)
    odd = texts.filter(numbers.is_null() & ~texts.str.to_lowercase().is_in(NO_NUMBER))
    if odd.count():
        raise SeesawError(
            Message(
                "Column {label!r} holds {odd}, so it is no regression target. Write numbers or "
                "blanks, or use `task=multiclass`.",
                label=column.name,
                odd=a_few(odd.drop_nulls().unique().sort(), 3),
            )
        )
    values = numbers.to_numpy()
    return np.where(np.isfinite(values), values, np.nan)
