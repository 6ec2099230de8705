"""What the tasks that predict a column of labels share: their split and their figures."""

from abc import abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import polars as pl

from seesaw import mapped
from seesaw.arrays import Array, Matrix, Sparse
from seesaw.data.columns import as_text
from seesaw.data.examples.base import Examples
from seesaw.data.spellings import tidied
from seesaw.data.table import Table
from seesaw.errors import SeesawError, a_few
from seesaw.features.data import Data
from seesaw.notes import Message, Note
from seesaw.remote import edges_of
from seesaw.runtime import Runtime
from seesaw.tasks import leaks
from seesaw.tasks.base import InductiveSplit, Part, Question, StudiedTask
from seesaw.tasks.folds import folding_in_time, foldings
from seesaw.tasks.label_target import EVERY_EXAMPLE, LabelSupervision, LabelTarget, part_names
from seesaw.tasks.splits import Split, earlier_and_latest, split_examples, stratified, times_of
from seesaw.tasks.supervision import Predictor, Selection, Supervision

_STOPPING_SHARE = 0.15
_SAVED_EDGES = 500
_SECONDS_FOR_AN_EDGE = 3e-6  # to write its prediction; the nodes are counted for every task


@dataclass(frozen=True)
class LabelTask(StudiedTask):
    study_metrics = ("accuracy", "macro_f1")

    target: LabelTarget
    supervision: LabelSupervision
    labels: Array  # of every node
    test: Array
    split: Split
    times: Array | None = None  # of every node, if the labelled ones have any
    groups: Array | None = None  # of every node, which folds keep whole; None in a split by time
    is_drawn: bool = False  # Seesaw made the split
    edges_until: float | None = None  # in a backtest: the start of its period

    @classmethod
    def read_labels(cls, table: Table, question: Question) -> tuple[pl.Series, list[Note]]:
        """Return each node's label as text, or null if it has none, and notes on the spellings."""
        return tidied(as_text(label_column(table, question)), table.unlabelled)

    @classmethod
    def class_sizes(cls, labels: pl.Series) -> tuple[dict[str, int], Array | None]:
        """Count the nodes of each class. Also return each node's class, if it has just one."""
        return {}, None

    @classmethod
    def _split(
        cls, examples: Examples, label: str, strata: Array, question: Question, seed: int
    ) -> Split:
        if not np.any(strata >= 0):
            raise SeesawError(
                Message(
                    "Column {label!r} has no labels. Fill some in, or name another `label`.",
                    label=label,
                )
            )
        split, noun = (
            split_examples(examples, label, strata, question.splitting, seed),
            examples.noun,
        )
        train, val, _ = split.parts
        if not len(train) or not len(val):
            raise SeesawError(
                f"The split leaves {len(train)} training and {len(val)} validation {noun}s with a "
                f"label in {label!r}. Label more {noun}s, or mark more of them as train and val."
            )
        return split

    @classmethod
    def _assembled(
        cls,
        examples: Examples,
        question: Question,
        target: LabelTarget,
        labels: Array,
        split: Split,
        *,
        metric: str,
        what: str,
        is_in_doubt: bool,
        notes: list[Note],
    ) -> Self:
        """`what` says what is predicted, and `is_in_doubt` that it may be another kind of task."""
        train, val, test = parts = split.parts
        metric = metric if question.metric is None else target.checked_metric(question.metric)
        if is_in_doubt and question.kind is None:
            what = Message("{what} (`task` says otherwise)", what=what)
        summary = Note(
            "task",
            "Predicting {label!r}: {what}, with {train:,} training, {val:,} validation and "
            "{test:,} test {noun}s.",
            noun=examples.noun,
            label=examples.title or target.label,
            what=what,
            train=len(train),
            val=len(val),
            test=len(test),
        )
        table, labelled = examples.table, np.concatenate(parts)
        times, until = times_of(table, labelled, examples.noun), None
        if times is not None:
            until = float(np.nextafter(times[train].max(), np.inf))
        if examples.level == "nodes" and table.kinds is not None:
            kinds = table.kinds.gather(labelled).unique().sort()
            is_all = len(kinds) == table.kinds.n_unique()
            target = replace(target, kinds=[] if is_all else kinds.to_list())
        target = replace(target, level=examples.level, delay=split.delay)
        supervision = LabelSupervision(
            train, labels[train], val, labels[val], target, metric, until is not None
        )
        leave_out = [str(target.label), *(table.column(c).name for c in question.splitting.columns)]
        groups = np.arange(table.height) if split.groups is None else split.groups
        return cls(
            examples,
            target,
            supervision,
            metric,
            examples.adjacency_until(until),
            leave_out if table is examples.entities else [],
            (summary, *notes),
            labels,
            test,
            split,
            times,
            groups if times is None else None,
            table.split is None,
            until=until,
        )

    @property
    def selection(self) -> Selection:
        return EVERY_EXAMPLE

    @staticmethod
    def scored(
        predictor_of: Callable[[Supervision], Predictor],
        supervision: Supervision,
        runtime: Runtime,
        only: Part | None = None,
    ) -> Array:
        """It holds nothing of the task, so it can go to another process without the labels."""
        return predictor_of(supervision)(EVERY_EXAMPLE)

    @property
    def is_in_order(self) -> bool:
        if self.times is None or self.until is None:
            return True
        val, test = self.times[self.supervision.val], self.times[self.test]
        return bool(self.until <= val.min() and val.max() < test.min(initial=np.inf))

    def with_validation_labels(self) -> LabelSupervision | None:
        if not self.is_in_order:
            return None
        nodes = np.concatenate([self.supervision.train, self.supervision.val, self.split.spare])
        nodes = self._learnable(nodes)
        return replace(self.supervision, train=nodes, train_labels=self.labels[nodes])

    def foldings(self) -> list[list[Supervision]]:
        """Return ways to part the training and validation examples into folds, the cheapest first.

        Each fold validates on its own examples, and trains on all the others or on the earlier
        ones.
        """
        own, classes = self.supervision, self.classes
        if self.times is not None:
            found = folding_in_time(own.train, own.val, self.times, classes)
        else:
            found = (
                [] if self.groups is None else foldings(own.train, own.val, self.groups, classes)
            )
        return [
            [
                own
                if val is own.val
                else replace(
                    own,
                    train=train,
                    train_labels=self.labels[train],
                    val=val,
                    val_labels=self.labels[val],
                )
                for train, val in folding
            ]
            for folding in found
        ]

    @property
    def is_test_drawn(self) -> bool:
        return self.is_drawn and bool(len(self.test))

    @property
    def _labelled(self) -> Array:
        return np.concatenate([*self.parts.values(), self.split.spare, self.split.unscored])

    @property
    def _scorable(self) -> Array:
        rows, examples = self._labelled, self.examples
        rows = rows if examples.is_active is None else rows[examples.is_active[rows]]
        return rows if examples.is_extra is None else rows[~examples.is_extra[rows]]

    def unseen_by_the_test(self) -> Array:
        """Return the examples that keep the scores from before the model learned their labels."""
        if self.examples.is_active is None or self.times is None or not len(self.test):
            return self.test
        return np.flatnonzero(np.isin(self.times, self.times[self.test]))  # the inactive too

    def scored_times(self) -> tuple[Array, Array] | None:
        return None if self.times is None else (self.times[self._scorable], self.times[self.test])

    def in_period(self, question: Question, start: float, end: float) -> Self:
        assert self.times is not None
        times, rows, test = self.times, self._learnable(self._labelled), self._scorable
        known_at = times if self.split.known_at is None else self.split.known_at
        known = rows[(times[rows] < start) & (known_at[rows] <= start)]
        train, val = earlier_and_latest(known, times, 0.1) if len(known) else (known, known)
        if not len(train):
            raise SeesawError("too few labels are known by then")
        test, target = test[(start <= times[test]) & (times[test] < end)], self.target
        if target.delay.periods:
            target = replace(target, delay=target.delay.with_periods(times, val, test))
        labels = {"train_labels": self.labels[train], "val_labels": self.labels[val]}
        return replace(
            self,
            target=target,
            supervision=replace(self.supervision, train=train, val=val, **labels),  # type: ignore[arg-type]
            test=test,
            split=Split([train, val, test], []),
            until=float(times[val].min()),
            edges_until=start,
        )

    def adjacency_for(self, supervision: Supervision) -> Sparse:
        return self.examples.adjacency_until(self.edges_until)

    def without_early_test_labels(self, data: Data) -> Data:
        """Return the data less the test labels that could reach a weight or a choice as history."""
        if self.times is None or data.view is None or data.view.labels is None:
            return data
        last = self.times[np.concatenate([self.supervision.train, self.supervision.val])].max()
        if not len(early := self.test[self.times[self.test] < last]):
            return data
        labels = data.view.labels.copy()
        labels[early] = np.nan
        return replace(data, view=replace(data.view, labels=labels))

    def held_out(self, part: str) -> tuple[Array, Array]:
        nodes = self.supervision.val if part == "val" else self.test
        return self.labels[nodes], nodes

    @property
    def classes(self) -> Array | None:
        """Each example's class or -1, if it has just one."""
        return None

    @property
    def node_classes(self) -> Array | None:
        return self.classes if self.examples.level == "nodes" else None

    def held_out_nodes(self, part: Part) -> Array | None:
        return self.held_out(part)[1] if self.examples.level == "nodes" else None

    def delivery_seconds(self, threads: int) -> float:
        return _SECONDS_FOR_AN_EDGE * len(self.labels) if self.examples.level == "edges" else 0.0

    def split_table(self) -> pl.DataFrame | None:
        labels = self.examples.table.column(str(self.target.label))
        labels = (
            labels.cast(pl.List(pl.String)).list.join(self.target.separator)
            if labels.dtype == pl.List
            else self.target.typed(as_text(labels))
        )
        return pl.DataFrame({"label": labels, "split": part_names(self._part_numbers)})

    @property
    def _part_numbers(self) -> Array:
        numbers = np.zeros(len(self.labels), np.int8)
        for number, nodes in enumerate(self.parts.values(), 1):
            numbers[nodes] = number
        return numbers

    @property
    def parts(self) -> dict[str, Array]:
        return {"train": self.supervision.train, "val": self.supervision.val, "test": self.test}

    def with_all_labels(self) -> LabelSupervision:
        nodes = self._learnable(np.sort(self._labelled))
        return replace(self.supervision, train=nodes, train_labels=self.labels[nodes])

    def constant_guesses(self) -> list[Array]:
        return [self.supervision.train_targets.mean(axis=0)]

    def _learnable(self, nodes: Array) -> Array:
        return nodes

    def without_held_out(self, seed: int) -> InductiveSplit:
        if self.examples.level == "edges":
            template = (
                "`inductive=True` holds out nodes. For edges, name their `edge_time` instead."
            )
            raise SeesawError(Message(template))
        supervision, is_present = self.supervision, np.ones(len(self.labels), bool)
        is_present[supervision.val] = is_present[self.test] = False
        origin = np.where(is_present, np.cumsum(is_present) - 1, -1)
        strata = np.zeros(len(origin), np.int64) if self.classes is None else self.classes
        rng = np.random.default_rng(seed)
        train, stop = stratified(supervision.train, strata, (_STOPPING_SHARE,), rng)
        if not len(stop):
            raise SeesawError(
                Message("`inductive=True` needs two training nodes of a class. Label more nodes.")
            )
        in_serving = replace(supervision, train=train, train_labels=self.labels[train])
        in_training = replace(
            in_serving, train=origin[train], val=origin[stop], val_labels=self.labels[stop]
        )
        note = Note(
            "inductive",
            "The validation and test nodes are absent in training, with their edges, so "
            "{count:,} training nodes decide when to stop.",
            count=len(stop),
        )
        return InductiveSplit(origin, in_training, in_serving, note)

    def leaks(self) -> list[Note]:
        table, graph = self.examples.table, self.examples.graph
        found = self._copies(table)
        if graph is None:  # a database was searched as a whole, before its examples were made
            return found
        found += leaks.blank_with_label(table, str(self.target.label))
        if self.times is None:
            return found
        labels = None
        if self.examples.level == "edges":  # the test's must reach no choice, and so not this one
            rows = np.concatenate([self.supervision.train, self.supervision.val])
            labels = np.full(table.height, np.nan)
            labels[rows] = self.target.encode(self.labels[rows])[:, -1]
        found += leaks.later_dates(table, self.times, self.target.delay.column)
        return found + leaks.totals(graph, labels)

    def _copies(self, table: Table) -> list[Note]:
        """Return a note on each column that gives the label away."""
        return []

    def saved_arrays(
        self, scores: Array, supervision: Supervision, attributes: Matrix | None
    ) -> dict[str, Matrix | None]:
        assert isinstance(supervision, LabelSupervision)
        # A few edges are enough to tell later whether a graph with the same ids is the same graph.
        adjacency = edges_of(self.examples.adjacency_until(None)).sample
        every = adjacency.nnz // _SAVED_EDGES + 1
        entries = np.arange(0, adjacency.nnz, every, dtype=adjacency.indptr.dtype)
        sources = adjacency.indptr.searchsorted(entries, "right").astype(np.int32) - 1
        edges = np.column_stack([sources, adjacency.indices[entries]])
        return {
            "asked": self.target.asked_rows(self.examples.table),
            "scores": mapped.copied(scores, np.float32),
            "parts": self._part_numbers,
            "train": supervision.train,
            "train_labels": supervision.train_labels,
            "edges": edges,
            **self.examples.saved_arrays(),
        }

    def stand_in_vectors(self, scores: Array, data: Data) -> Array:
        return self.examples.stand_in_vectors(scores)

    def correct(self, scores: Array) -> Array:
        return np.asarray(scores[self.test].argmax(axis=1) == self.labels[self.test])

    def per_example(self, per_node: Array) -> Array:
        return per_node[self.test]

    def study_classes(self) -> Array:
        return self.labels

    def doubt(self, scores: Array, nodes: Array) -> Array:
        """Return how far the model is from each node's label, or 0 where it agrees."""
        errors: Array = np.abs(scores[nodes] - self.target.encode(self.labels[nodes])).max(axis=1)
        return errors

    @abstractmethod
    def kinds_of_mistake(self, scores: Array, nodes: Array) -> Array:
        """Return a number for each node, which is the same where they would err in the same way."""

    @abstractmethod
    def disagreement(self, scores: Array, node: int) -> dict[str, str]:
        """Return one node's label and prediction as text."""


def label_column(table: Table, question: Question) -> pl.Series:
    if label := question.label or table.label:
        return table.column(label)
    choices = [column for column, role in table.roles.items() if role != "split"]
    cure = Message(
        "Give a node table with `nodes` and its column of labels with `label`, or predict "
        "`links=True`."
    )
    if choices:
        cure = Message("Name their column with `label`: {names}.", names=a_few(choices, 10))
    raise SeesawError(Message("There are no labels to predict. {cure}", cure=cure))
