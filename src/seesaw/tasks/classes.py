"""What the tasks with named classes share: one class for each node, or several."""

from abc import abstractmethod
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import polars as pl

from seesaw import mapped
from seesaw.arrays import Array
from seesaw.errors import SeesawError, a_few
from seesaw.limits import MOST_CLASSES
from seesaw.notes import Message, Note
from seesaw.tasks.decisions import DecisionPolicy, conformal_bound, too_few_for
from seesaw.tasks.findings import Diagnosis
from seesaw.tasks.label_target import LabelTarget
from seesaw.tasks.label_task import LabelTask
from seesaw.tasks.mistakes import diagnosis_of

_MOST_SHOWN = 40


class ClassTarget(LabelTarget):
    """`classes` are those of the training and validation nodes, which are all a model knows."""

    @abstractmethod
    def chosen(self, scores: Array) -> Array:
        """Return whether each node is predicted to be in each class."""

    @abstractmethod
    def named(self, scores: Array) -> pl.Series:
        """Return each node's prediction."""

    def repaired(self, scores: Array) -> Array:
        return scores.clip(1e-6, 1)

    def table(self, scores: Array) -> pl.DataFrame:
        scores = mapped.by_rows(lambda rows: rows.astype(np.float32, copy=False), scores)
        # Polars takes these as they are, so they may stay in a mapped file.
        columns = map(
            pl.Series, (f"p_{name}" for name in self.classes), map(mapped.copied, scores.T)
        )
        table = pl.DataFrame([self.named(scores).alias("prediction"), *columns])
        return table.with_columns(set=self.listed(self._sets(scores))) if self.coverage else table

    def listed(self, memberships: Array) -> pl.Series:
        classes = np.array(self.classes)
        return pl.Series(
            [self.separator.join(classes[row]) for row in memberships], dtype=pl.String
        )

    def decided(
        self, policy: DecisionPolicy, truth: Array, scores: Array
    ) -> tuple[Self, list[Note]]:
        if not policy.coverage:
            return self, []
        members = self.encode(truth)
        errors = (members * (1 - scores.astype(np.float32))).max(axis=1)
        errors[~members.any(axis=1)] = 1  # no set holds a class that the model does not know
        bounds = [conformal_bound(errors[rows], policy.coverage) for rows in self._strata(truth)]
        notes = [too_few_for(policy.coverage, "the sets say little")] * (None in bounds)
        known = [1.0 if bound is None else bound for bound in bounds]
        return replace(self, coverage=policy.coverage, bounds=known), notes

    def _strata(self, truth: Array) -> list[Array]:
        """Return the groups of examples that each get a bound: all together, or each class."""
        return [np.ones(len(truth), bool)]

    def _sets(self, scores: Array) -> Array:
        return np.asarray((1 - scores.astype(np.float32) <= self.bounds) | self.chosen(scores))

    def _covered(self, truth: Array, scores: Array) -> tuple[Array, float]:
        sets, members = self._sets(scores), self.encode(truth) > 0
        is_covered = np.asarray((sets >= members).all(axis=1) & members.any(axis=1))
        return is_covered, float(sets.sum(axis=1).mean())


@dataclass(frozen=True)
class ClassTask(LabelTask):
    target: ClassTarget

    def diagnose(self, scores: Array) -> Diagnosis:
        truth, guess = self._memberships(scores, self.held_out(self.reported_part)[1])
        return diagnosis_of(
            self,
            scores,
            "Labels that the model is surest are wrong",
            classes=self._class_scores(truth, guess),
            confusion=self._confusion(truth, guess),
        )

    def _memberships(self, scores: Array, nodes: Array) -> tuple[Array, Array]:
        """Return the true and the predicted memberships, both nodes x classes."""
        return self.target.encode(self.labels[nodes]) > 0, self.target.chosen(scores[nodes])

    def _class_scores(self, truth: Array, guess: Array) -> pl.DataFrame:
        right, members, guesses = (pl.Series(x.sum(axis=0)) for x in (truth & guess, truth, guess))
        columns = {
            "class": self.target.classes,
            "nodes": members,
            "precision": right / guesses,
            "recall": right / members,
            "F1": 2 * right / (members + guesses),
        }
        table = pl.DataFrame(columns).fill_nan(None)
        return table.sort("nodes", descending=True, maintain_order=True).head(_MOST_SHOWN)

    def _confusion(self, truth: Array, guess: Array) -> pl.DataFrame:
        return pl.DataFrame()

    def doubt(self, scores: Array, nodes: Array) -> Array:
        truth, guess = self._memberships(scores, nodes)
        is_wrong = np.any(truth != guess, axis=1) & truth.any(axis=1)
        return np.asarray(self._sureness(scores, nodes) * is_wrong)

    def kinds_of_mistake(self, scores: Array, nodes: Array) -> Array:
        return np.asarray(self.target.encode(self.labels[nodes]).argmax(axis=1))

    def _sureness(self, scores: Array, nodes: Array) -> Array:
        return super().doubt(scores, nodes)

    def disagreement(self, scores: Array, node: int) -> dict[str, str]:
        truth, chosen = (row[0] for row in self._memberships(scores, np.array([node])))
        label, guess = (" | ".join(np.array(self.target.classes)[row]) for row in (truth, chosen))
        chance = f"{scores[node, chosen].max():.1%}"
        return {"label": label, "prediction": guess, "probability": chance}


def check_classes(label: str, classes: list[str], labelled: int) -> None:
    if len(classes) == 1:
        raise SeesawError(
            Message(
                "Every label to learn from in {label!r} is {only!r}. Label nodes of at least two "
                "classes, or name another `label`.",
                label=label,
                only=classes[0],
            )
        )
    if len(classes) > min(MOST_CLASSES, max(labelled // 3, 20)):
        raise SeesawError(
            Message(
                "Column {label!r} has {count:,} different values on {nodes:,} nodes ({some}), too "
                "many to be classes. Group them, or if they are quantities or lists, say so with "
                "`task`.",
                label=label,
                count=len(classes),
                nodes=labelled,
                some=a_few(classes, 3),
            )
        )
