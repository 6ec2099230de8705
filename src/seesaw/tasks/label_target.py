"""The target and the supervision of a column of labels, which nodes or edges carry."""

from abc import abstractmethod
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, ClassVar, Self, cast

import numpy as np
import polars as pl

from seesaw.arrays import Array, Matrix
from seesaw.data.examples.catalogue import LEVELS
from seesaw.data.table import Table
from seesaw.errors import SeesawError
from seesaw.nn.settings import Architecture
from seesaw.notes import Message
from seesaw.store.bundles import Bundle
from seesaw.tasks.decisions import DecisionPolicy
from seesaw.tasks.metrics import METRICS
from seesaw.tasks.supervision import Predictor, Supervision
from seesaw.tasks.target import Server, Target, Wanted

if TYPE_CHECKING:
    from torch import Tensor

    from seesaw.nn.batching import FullGraph
    from seesaw.nn.heads import NodeHead
    from seesaw.nn.network import Network
    from seesaw.nn.objectives.supervised import NodeLoss

EVERY_EXAMPLE = slice(None)
_NO_NODES: Array = np.empty(0, np.int64)
_RARE = 0.1
_MOST_TO_STOP_BY = 30_000  # validation nodes
_MOST_TO_PROBE_WITH = 8192  # training nodes


class LabelTarget(Target):
    """A label is a class's number, a row of memberships, or a standardised value."""

    has_sets: ClassVar[bool] = False  # a label may be several classes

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
    def table(self, scores: Array) -> pl.DataFrame:
        """Return a row with each example's prediction."""

    def typed(self, classes: pl.Series) -> pl.Series:
        """Return the names of classes as values of the type that the labels had."""
        return classes

    def encode(self, truth: Array) -> Array:
        return truth.reshape(len(truth), self.outputs)

    def check(self, policy: DecisionPolicy) -> None:
        policy.refuse_threshold(self.kind)

    def outcomes(self, truth: Array, scores: Array) -> dict[str, Any]:
        if not (self.coverage and len(truth)):
            return {}
        covered, size = self._covered(truth, scores)
        return {"coverage": float(covered.mean()), "size": size}

    @abstractmethod
    def _covered(self, truth: Array, scores: Array) -> tuple[Array, float]:
        """Return whether each example's set or interval holds its label, and their mean size."""

    def nearness(self, scores: Array, labels: Array) -> float:
        """Return how near the scores are to the truth, which breaks ties in the metric."""
        return float(-np.abs(scores - self.encode(labels)).mean())

    def spreads(self, scores: Array, targets: Array) -> Array | None:
        """Return how far each label tends to lie from its scores, if that varies widely."""
        return None

    def from_boosting(self, predictions: list[Array]) -> Array:
        """Return scores from LightGBM's predictions, of which there is one for each model."""
        return np.column_stack(predictions)

    def to_margins(self, scores: Array) -> Array:
        """Return the scores on the scale on which evidence adds up, such as log-odds."""
        return scores

    def from_margins(self, margins: Array) -> Array:
        return margins

    def repaired(self, scores: Array) -> Array:
        """Return the nearest valid scores, after arithmetic that may have left their range."""
        return scores

    @abstractmethod
    def perfect_scores(self, column: pl.Series, unlabelled: tuple[str, ...]) -> Array:
        """Return a row for each cell of a column of labels, with NaN where the model knows none."""

    def supervision(self, server: Server) -> "LabelSupervision":
        rows, labels = server.saved.arrays["train"], server.saved.arrays["train_labels"]
        if server.examples:
            rows = server.examples.rows_of_training(server.saved, rows)
        return LabelSupervision(rows[rows >= 0], labels[rows >= 0], _NO_NODES, _NO_NODES, self, "")

    def known_labels(self, table: Table) -> Array | None:
        if self.label not in table.frame.columns:
            return None
        return self.perfect_scores(table.frame[str(self.label)], table.unlabelled)

    def asked_rows(self, table: Table) -> Array | None:
        """Return the rows of the kinds that carry labels, or None if all do."""
        if not self.kinds or table.kinds is None:
            return None
        return table.kinds.is_in(self.kinds).arg_true().to_numpy()

    def predictions(self, server: Server, wanted: Wanted) -> pl.DataFrame:
        if any(value is not None for value in vars(wanted).values()):
            cure = "Add the edges to the log, with blank labels." * (self.level == "edges")
            raise SeesawError(
                Message(
                    "`pairs`, `top`, `side` and `relation` need a model trained with "
                    "`links=True`. {cure}",
                    cure=cure or "Leave them out.",
                )
            )
        examples, saved = server.examples, server.saved
        scores = server.predictor()(EVERY_EXAMPLE) if examples else saved.arrays["scores"]
        keys = examples.keys() if examples else LEVELS[self.level].keys_of(saved)
        table = keys.hstack(self.table(scores))
        if examples is None:
            if "parts" in saved.arrays:
                name = "split" + "_" * ("split" in table.columns)
                table = table.with_columns(part_names(saved.arrays["parts"]).alias(name))
            return table[saved.arrays["asked"]] if self.kinds else table
        if examples.is_active is not None:
            return table.with_columns(active=examples.is_active)
        if self.level != "nodes":
            return table
        rows, asked = server.given_order, self.asked_rows(examples.table)
        table = table.with_columns(new=cast(Array, server.origin) < 0)
        return table[rows if asked is None else rows[np.isin(rows, asked)]]


def part_names(numbers: Array) -> pl.Series:
    """Return the part of the split that each example is in, given its number from 1, or else 0."""
    return pl.Series("split", [None, "train", "val", "test"]).gather(numbers)


@dataclass(frozen=True)
class LabelSupervision(Supervision):
    decoder = Architecture(layers=1, dim=256, dropout=0.5)
    is_batched_by_node = True

    train_labels: Array
    val: Array
    val_labels: Array
    target: LabelTarget
    metric: str
    is_timed: bool = False  # then the other examples are the future, of which no statistic is taken
    weights: tuple[Array, Array] | None = None  # of the training and the validation examples

    def held_out_of(self, examples: int) -> Array | None:
        if not self.is_timed:
            return None
        return np.flatnonzero(np.bincount(self.train, minlength=examples) == 0)

    def fitting_rows(self, matrix: Matrix) -> Matrix:
        """Return the rows on which a scaling or a projection may be fitted."""
        return matrix[self.train] if self.is_timed else matrix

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

    def example_weights(self, balance: float, part: str = "train") -> Array | None:
        if not (balance and self.target.classes):
            return self.weights and self.weights[part != "train"]
        sizes = self.train_targets.sum(axis=0).clip(1)
        targets = self.target.encode(self.train_labels if part == "train" else self.val_labels)
        weights = (targets * sizes**-balance).max(axis=1).clip(sizes.max() ** -balance)
        return np.asarray(weights / weights.mean(), np.float32)

    def rare_class(self, part: str = "train") -> Array | None:
        """Return which examples of a part are of the rare one of two classes, if one is rare."""
        if self.outputs != 2 or self.train_labels.ndim != 1:
            return None
        sizes = np.bincount(self.train_labels, minlength=2)
        labels = self.train_labels if part == "train" else self.val_labels
        return labels == sizes.argmin() if sizes.min() < _RARE * sizes.sum() else None

    def validation_score(self, scores: Array) -> float:
        metric = METRICS[self.metric]
        value = np.nan_to_num(metric.measure(self.val_labels, scores))
        return metric.sign * float(value) + 1e-4 * self.target.nearness(scores, self.val_labels)

    def loss(
        self,
        network: "Network",
        batching: "FullGraph",
        rng: np.random.Generator,
        kind: "type[NodeLoss] | None" = None,
    ) -> "NodeLoss":
        from seesaw.nn.objectives.supervised import NodeLoss

        some = np.sort(np.random.default_rng(0).permutation(len(self.val))[:_MOST_TO_STOP_BY])
        fewer = replace(self, val=self.val[some], val_labels=self.val_labels[some])
        return (kind or NodeLoss)(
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
