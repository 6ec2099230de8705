"""Predicting a column of the edge list: which payment is fraud, or what rating will be given."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import polars as pl

from seesaw.arrays import Array, Matrix, Sparse
from seesaw.data.columns import as_text
from seesaw.data.dataset import Dataset
from seesaw.data.graph import Graph, edges_as_nodes
from seesaw.data.io.merging import build_adjacency
from seesaw.errors import SeesawError, counted
from seesaw.features.data import Data
from seesaw.notes import Message, Note
from seesaw.tasks.base import InductiveSplit, Question, Task
from seesaw.tasks.columns import task_of_column
from seesaw.tasks.edge_rows import prefix_lengths, type_codes, without_prefixes
from seesaw.tasks.findings import Diagnosis
from seesaw.tasks.leaks import totals
from seesaw.tasks.node_task import NodeTask
from seesaw.tasks.supervision import Cases, Supervision
from seesaw.tasks.target import Target

_MIRRORED = 0.9


@dataclass(frozen=True)
class EdgeLabels(Task):
    """The edges stand in for the nodes of an inner task, which reads, splits and scores them."""

    predicts = "edge labels"
    targets = ()
    study_metrics = NodeTask.study_metrics

    inner: NodeTask
    rows: Graph  # the edges as nodes
    ends: Array

    @classmethod
    def build(cls, graph: Graph, question: Question, seed: int) -> Self:
        assert graph.dataset is not None and question.label is not None
        rows, notes = _without_mirrors(edges_as_nodes(graph), graph.dataset, question.label)
        inner = task_of_column(rows, rows.column(question.label), question.kind).build(
            rows, question, seed
        )
        target = replace(inner.target, cases="edges", kinds=[])
        supervision = replace(inner.supervision, target=target)
        adjacency = graph.adjacency if inner.until is None else _flattened(graph, inner.until)
        inner = replace(inner, target=target, supervision=supervision)
        parts = target, supervision, inner.metric, adjacency
        told, ends = (*inner.notes, *notes), graph.dataset.ends
        return cls(*parts, [], told, inner, rows, ends, until=inner.until)

    @property
    def cases(self) -> Cases:
        return self.inner.cases

    @property
    def is_in_order(self) -> bool:
        return self.inner.is_in_order

    @property
    def reads_view(self) -> bool:
        return True

    def held_out(self, part: str) -> tuple[Array, Array]:
        return self.inner.held_out(part)

    def with_all_labels(self) -> Supervision:
        return self.inner.with_all_labels()

    def with_validation_labels(self) -> Supervision | None:
        return self.inner.with_validation_labels()

    def foldings(self) -> list[list[Supervision]]:
        return self.inner.foldings()

    @property
    def folds_follow_time(self) -> bool:
        return self.inner.folds_follow_time

    @property
    def is_test_drawn(self) -> bool:
        return self.inner.is_test_drawn

    def without_early_test_labels(self, data: Data) -> Data:
        return self.inner.without_early_test_labels(data)

    def with_target(self, target: Target) -> Self:
        return replace(self, target=target, inner=self.inner.with_target(target))

    def without_held_out(self, seed: int) -> InductiveSplit:
        raise SeesawError(
            Message("`inductive=True` holds out nodes. For edges, name their `edge_time` instead.")
        )

    def constant_guesses(self) -> list[Array]:
        return self.inner.constant_guesses()

    def delivery_seconds(self, threads: int) -> float:
        return self.inner.delivery_seconds(threads) + 2e-5 * self.rows.num_nodes

    def leaks(self, graph: Graph) -> list[Note]:
        found = self.inner.leaks(self.rows)
        if (times := self.inner.moments) is None:
            return found
        # The test's labels must reach no choice, and so not this one.
        rows = np.concatenate([self.inner.supervision.train, self.inner.supervision.val])
        labels = np.full(len(times), np.nan)
        labels[rows] = self.inner.target.encode(self.inner.labels[rows])[:, -1]
        return found + totals(graph, labels)

    def saved_arrays(
        self, graph: Graph, scores: Array, supervision: Supervision, attributes: Matrix | None
    ) -> dict[str, Matrix | None]:
        assert graph.dataset is not None
        arrays = self.inner.saved_arrays(graph, scores, supervision, attributes)
        arrays["edge_types"] = type_codes(graph.dataset)
        return arrays | {"ends": graph.dataset.ends, "prefixes": prefix_lengths(graph)}

    def split_table(self, graph: Graph) -> pl.DataFrame | None:
        table = self.inner.split_table(self.rows)
        assert table is not None
        return without_prefixes(graph.ids, prefix_lengths(graph), self.ends).hstack(
            table.drop("id")
        )

    def stand_in_vectors(self, scores: Array, data: Data) -> Array:
        """Return the mean scores of each node's edges, out and then in."""
        assert data.view is not None
        means = (_mean_by(side, scores, data.nodes) for side in data.view.ends.T)
        return np.hstack(list(means), dtype=np.float32)

    def diagnose(self, graph: Graph, scores: Array) -> Diagnosis:
        assert graph.dataset is not None
        found, target = self.inner.diagnose(self.rows, scores), self.target
        both = np.repeat(scores, 2, axis=0)
        means = _mean_by(graph.dataset.ends.ravel(), both, graph.num_nodes).astype(float)
        shade, title = (
            target.centre + target.unit * means[:, -1],
            "the mean prediction of its edges",
        )
        if len(target.classes) > 2:
            shade, title = (
                np.array(target.classes)[means.argmax(axis=1)],
                "its edges' likeliest class",
            )
        elif target.classes:
            title = f"its edges' mean chance of {target.classes[-1]}"
        return replace(
            found,
            shade=shade,
            shade_title=title,
            mistakes=found.mistakes.rename({"id": "edge"}, strict=False),
            classes=found.classes.rename({"nodes": "edges"}, strict=False),
            cases="edges",
        )

    def correct(self, scores: Array) -> Array:
        return self.inner.correct(scores)

    def per_case(self, per_node: Array) -> Array:
        return np.asarray(per_node[self.ends[self.inner.test]].mean(axis=1))

    def study_classes(self, graph: Graph) -> Array:
        return np.full(graph.num_nodes, -1)


def _flattened(graph: Graph, until: float) -> Sparse:
    assert graph.dataset is not None
    past = graph.dataset.view(until)
    sources, targets = past.ends.T
    return build_adjacency(
        sources, targets, past.weights, graph.num_nodes, directed=graph.directed
    )[0]


def _mean_by(nodes: Array, scores: Array, count: int) -> Array:
    """Return the mean scores of each node, or those of all edges for a node that has none."""
    sizes = np.bincount(nodes, minlength=count)[:, None]
    sums = np.column_stack([np.bincount(nodes, column, count) for column in scores.T])
    return np.asarray(np.where(sizes > 0, sums / np.maximum(sizes, 1), scores.mean(axis=0)))


def _without_mirrors(rows: Graph, dataset: Dataset, label: str) -> tuple[Graph, list[Note]]:
    """If the list gives its edges both ways, blank one of each two labels, or it is an input."""
    column = rows.column(label)
    if dataset.edge_times is not None or column.dtype.is_nested():
        return rows, []
    low, high = np.sort(dataset.ends, axis=1).T
    is_back, labels = pl.col("is_back"), as_text(column)
    frame = pl.DataFrame(
        {"a": low, "b": high, "label": labels, "is_back": dataset.ends[:, 0] > low}
    )
    has_twin = (is_back.n_unique().over("a", "b", "label") == 2) & pl.col("label").is_not_null()
    twins = frame.select(has_twin).to_series()
    if twins.sum() <= _MIRRORED * labels.count():
        return rows, []
    copies = twins & frame["is_back"]
    note = Note(
        "mirrored-labels",
        "The edges come both ways with the same label, so {copies} are taken as unlabelled. "
        "Otherwise each would give its twin's label away.",
        copies=counted(int(copies.sum()), "reversed edge"),
    )
    return replace(rows, nodes=rows.nodes.with_columns(labels.set(copies, None))), [note]
