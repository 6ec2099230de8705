"""What the tasks that predict a column of the node table share."""

from abc import abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import polars as pl

from seesaw.arrays import Array, Matrix, row_of_entries
from seesaw.data.columns import as_text, rows_of
from seesaw.data.graph import Graph
from seesaw.data.spellings import tidied
from seesaw.errors import SeesawError, examples
from seesaw.features.data import Data
from seesaw.nn.settings import Architecture
from seesaw.notes import Message, Note
from seesaw.store.bundles import Bundle
from seesaw.tasks.base import (
    Cases,
    Diagnosis,
    InductiveSplit,
    Part,
    Predictor,
    Question,
    Server,
    Supervision,
    Target,
    Task,
)
from seesaw.tasks.metrics import METRICS
from seesaw.tasks.splits import split_nodes, stratified

if TYPE_CHECKING:
    from torch import Tensor

    from seesaw.nn.batching import FullGraph
    from seesaw.nn.heads import NodeHead
    from seesaw.nn.network import Network
    from seesaw.nn.objectives.supervised import NodeLoss

_EVERY_NODE = slice(None)
_NO_NODES: Array = np.empty(0, np.int64)
_MOST_TO_STOP_BY = 30_000  # validation nodes
_MOST_TO_PROBE_WITH = 8192  # training nodes
_STOPPING_SHARE = 0.15
_SAVED_EDGES = 500
_MOST_MISTAKES = 15


class NodeTarget(Target):
    """A label is a class's number, a row of memberships, or a standardised value."""

    @property
    def outputs(self) -> int:
        return len(self.classes) or 1

    @property
    @abstractmethod
    def head(self) -> "type[NodeHead]":
        """The last layer of a network, with its loss. Asking imports torch."""

    @property
    @abstractmethod
    def boosting_objective(self) -> dict[str, Any]:
        """LightGBM's settings for the loss."""

    @abstractmethod
    def table(self, ids: list[str], scores: Array) -> pl.DataFrame:
        """Return a row for each node, with its id and its prediction."""

    def encode(self, truth: Array) -> Array:
        return truth.reshape(len(truth), self.outputs)

    def nearness(self, scores: Array, labels: Array) -> float:
        """Return how near the scores are to the truth, which breaks ties in the metric."""
        return float(-np.abs(scores - self.encode(labels)).mean())

    def from_boosting(self, predictions: list[Array]) -> Array:
        """Return scores from LightGBM's predictions, of which there is one for each model."""
        return np.column_stack(predictions)

    def repaired(self, scores: Array) -> Array:
        """Return the nearest valid scores, after arithmetic that may have left their range."""
        return scores

    def supervision(
        self, arrays: Mapping[str, Matrix], old_ids: list[str], ids: list[str]
    ) -> "NodeSupervision":
        rows = rows_of(pl.Series(old_ids)[arrays["train"]], ids)
        labels = arrays["train_labels"][rows >= 0]
        return NodeSupervision(rows[rows >= 0], labels, _NO_NODES, _NO_NODES, self, "")

    def predictions(self, server: Server, pairs: Any, top: int | None) -> pl.DataFrame:
        if pairs is not None or top is not None:
            raise SeesawError(
                Message("`pairs` and `top` need a model trained with `links=True`. Leave them out.")
            )
        if server.origin is None:
            return self.table(server.ids, server.arrays["scores"])
        table = self.table(server.ids, server.predictor()(_EVERY_NODE))
        return table.with_columns(new=server.origin < 0)[server.given_order]


@dataclass(frozen=True)
class NodeSupervision(Supervision):
    decoder = Architecture(layers=1, dim=256, dropout=0.5)
    is_batched_by_node = True

    train_labels: Array
    val: Array
    val_labels: Array
    target: NodeTarget
    metric: str

    @property
    def outputs(self) -> int:
        return self.target.outputs

    @property
    def validation_nodes(self) -> float:
        return len(self.val)

    @property
    def train_targets(self) -> Array:
        """The scores that a perfect model would give the training nodes."""
        return self.target.encode(self.train_labels)

    def validation_score(self, scores: Array) -> float:
        metric = METRICS[self.metric]
        value = np.nan_to_num(metric.measure(self.val_labels, scores))
        return metric.sign * float(value) + 1e-4 * self.target.nearness(scores, self.val_labels)

    def loss(
        self, network: "Network", batching: "FullGraph", rng: np.random.Generator
    ) -> "NodeLoss":
        from seesaw.nn.objectives.supervised import NodeLoss

        some = np.sort(np.random.default_rng(0).permutation(len(self.val))[:_MOST_TO_STOP_BY])
        fewer = replace(self, val=self.val[some], val_labels=self.val_labels[some])
        return NodeLoss(
            network,
            batching,
            rng,
            head=self.head(network.width),
            train_nodes=self.train,
            train_labels=self.train_labels,
            val_nodes=fewer.val,
            validation_score=fewer.validation_score,
        )

    def head(self, width: int) -> "NodeHead":
        return self.target.head(width, self.outputs)

    def probe_scores(self, vectors: "Tensor") -> Array:
        from seesaw.nn.probes import ridge_scores

        every = len(self.train) // _MOST_TO_PROBE_WITH + 1
        targets = self.target.encode(self.train_labels[::every])
        return ridge_scores(vectors, self.train[::every], targets, self.val)

    def errors(self, scores: Array) -> Array:
        squared: Array = np.square(scores - self.target.encode(self.val_labels)).sum(axis=1)
        return squared

    def sampled(self, most: int) -> tuple[Array, Self]:
        rng = np.random.default_rng(0)
        train, val = (rng.permutation(len(part))[: most // 2] for part in (self.train, self.val))
        return np.concatenate([self.train[train], self.val[val]]), replace(
            self,
            train=np.arange(len(train)),
            train_labels=self.train_labels[train],
            val=len(train) + np.arange(len(val)),
            val_labels=self.val_labels[val],
        )

    def predictor(self, vectors: Array | None, network: Bundle) -> Predictor:
        return network.arrays["scores"].__getitem__


@dataclass(frozen=True)
class NodeTask(Task):
    predicts = "labels"
    study_metrics = ("accuracy", "macro_f1")

    target: NodeTarget
    supervision: NodeSupervision
    labels: Array  # of every node
    test: Array

    @classmethod
    def read_labels(cls, graph: Graph, column: pl.Series) -> tuple[pl.Series, list[Note]]:
        """Return each node's label as text, or null if it has none, and notes on the spellings."""
        return tidied(as_text(column), graph.unlabelled)

    @classmethod
    def class_sizes(cls, labels: pl.Series) -> tuple[dict[str, int], Array | None]:
        """Count the nodes of each class. Also return each node's class, if it has just one."""
        return {}, None

    @classmethod
    def _split(
        cls, graph: Graph, label: str, strata: Array, question: Question, seed: int
    ) -> tuple[list[Array], list[Note]]:
        """Return the training, validation and test nodes, and notes on how they were chosen."""
        if not np.any(strata >= 0):
            raise SeesawError(
                Message(
                    "Column {label!r} has no labels. Fill some in, or name another `label`.",
                    label=label,
                )
            )
        (train, val, test), notes = split_nodes(graph, strata, question.splitting, seed)
        if not len(train) or not len(val):
            raise SeesawError(
                f"The split leaves {len(train)} training and {len(val)} validation nodes with a "
                f"label in {label!r}. Label more nodes, or mark more of them as train and val."
            )
        return [train, val, test], notes

    @classmethod
    def _assembled(
        cls,
        graph: Graph,
        question: Question,
        target: NodeTarget,
        labels: Array,
        parts: list[Array],
        *,
        metric: str,
        what: str,
        is_in_doubt: bool,
        notes: list[Note],
    ) -> Self:
        """`what` says what is predicted, and `is_in_doubt` that it may be another kind of task."""
        train, val, test = parts
        metric = metric if question.metric is None else target.checked_metric(question.metric)
        if is_in_doubt and question.kind is None:
            what = Message("{what} (`task` says otherwise)", what=what)
        summary = Note(
            "task",
            "Predicting {label!r}: {what}, with {train:,} training, {val:,} validation and "
            "{test:,} test nodes.",
            label=target.label,
            what=what,
            train=len(train),
            val=len(val),
            test=len(test),
        )
        supervision = NodeSupervision(train, labels[train], val, labels[val], target, metric)
        leave_out = [str(target.label), *(graph.column(c).name for c in question.splitting.columns)]
        return cls(
            target, supervision, metric, graph.adjacency, leave_out, (summary, *notes), labels, test
        )

    @property
    def cases(self) -> Cases:
        return _EVERY_NODE

    def held_out(self, part: str) -> tuple[Array, Array]:
        nodes = self.supervision.val if part == "val" else self.test
        return self.labels[nodes], nodes

    def held_out_nodes(self, part: Part) -> Array:
        return self.held_out(part)[1]

    def with_all_labels(self) -> NodeSupervision:
        nodes = np.sort(np.concatenate([self.supervision.train, self.supervision.val, self.test]))
        nodes = self._learnable(nodes)
        return replace(self.supervision, train=nodes, train_labels=self.labels[nodes])

    def constant_guesses(self) -> list[Array]:
        return [self.supervision.train_targets.mean(axis=0)]

    def _learnable(self, nodes: Array) -> Array:
        return nodes

    def without_held_out(self, seed: int) -> InductiveSplit:
        supervision, is_present = self.supervision, np.ones(len(self.labels), bool)
        is_present[supervision.val] = is_present[self.test] = False
        origin = np.where(is_present, np.cumsum(is_present) - 1, -1)
        strata = np.zeros(len(origin), np.int64) if self.node_classes is None else self.node_classes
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

    def leak_warnings(self, graph: Graph) -> list[Note]:
        return []

    def saved_arrays(
        self, graph: Graph, scores: Array, supervision: Supervision, attributes: Matrix | None
    ) -> dict[str, Matrix | None]:
        assert isinstance(supervision, NodeSupervision)
        # A few edges are enough to tell later whether a graph with the same ids is the same graph.
        adjacency, every = graph.adjacency, graph.adjacency.nnz // _SAVED_EDGES + 1
        edges = np.column_stack([row_of_entries(adjacency)[::every], adjacency.indices[::every]])
        return {
            "scores": scores.astype(np.float32),
            "train": supervision.train,
            "train_labels": supervision.train_labels,
            "edges": edges,
        }

    def stand_in_vectors(self, scores: Array, data: Data) -> Array:
        return scores.astype(np.float32)

    def correct(self, scores: Array) -> Array:
        return np.asarray(scores[self.test].argmax(axis=1) == self.labels[self.test])

    def per_case(self, per_node: Array) -> Array:
        return per_node[self.test]

    def study_classes(self, graph: Graph) -> Array:
        return self.labels

    def _diagnosis(
        self, graph: Graph, scores: Array, shade: Array, title: str, **tables: Any
    ) -> Diagnosis:
        """Add the labels that the model most doubts to the tables of one kind of task."""
        parts = {"train": self.supervision.train, "val": self.supervision.val, "test": self.test}
        nodes = np.concatenate(list(parts.values()))
        names = np.repeat(list(parts), list(map(len, parts.values())))
        doubt = self._doubt(scores, nodes)
        worst = [row for row in np.argsort(-doubt, kind="stable")[:_MOST_MISTAKES] if doubt[row]]
        mistakes = pl.DataFrame(
            {"id": graph.ids[nodes[row]], "part": str(names[row])}
            | self._disagreement(scores, nodes[row])
            for row in worst
        )
        caption = "If any labels are mistaken, these are the ones to check first."
        return Diagnosis(shade, "prediction", mistakes, title, caption, **tables)

    def _doubt(self, scores: Array, nodes: Array) -> Array:
        """Return how far the model is from each node's label, or 0 where it agrees."""
        errors: Array = np.abs(scores[nodes] - self.target.encode(self.labels[nodes])).max(axis=1)
        return errors

    @abstractmethod
    def _disagreement(self, scores: Array, node: int) -> dict[str, str]:
        """Return one node's label and prediction as text."""


def label_column(graph: Graph, question: Question) -> pl.Series:
    if label := question.label or graph.label:
        return graph.column(label)
    choices = [column for column, role in graph.roles.items() if role != "split"]
    cure = Message(
        "Give a node table with `nodes` and its column of labels with `label`, or predict "
        "`links=True`."
    )
    if choices:
        cure = Message("Name their column with `label`: {names}.", names=examples(choices, 10))
    raise SeesawError(Message("There are no labels to predict. {cure}", cure=cure))
