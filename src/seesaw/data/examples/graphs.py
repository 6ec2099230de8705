"""The examples of a graph: its nodes, its edges, or pairs that may be linked."""

import zlib
from dataclasses import replace
from functools import cached_property
from typing import ClassVar, Self

import numpy as np
import polars as pl

from seesaw.arrays import Array, Matrix, Sparse
from seesaw.data.columns import as_text, rows_of
from seesaw.data.examples.base import Examples, Level, SavedExamples
from seesaw.data.graph import Graph
from seesaw.data.merging import build_adjacency
from seesaw.data.order import id_order
from seesaw.data.reading import Reading
from seesaw.data.table import Table
from seesaw.errors import counted
from seesaw.notes import Note

_MIRRORED = 0.9


class NodeExamples(Examples):
    level: ClassVar[Level] = "nodes"
    noun = "node"

    graph: Graph

    def __init__(self, graph: Graph) -> None:
        self.graph, self.name, self.notes = graph, graph.name, graph.notes

    @property
    def table(self) -> Table:
        return self.entities

    @cached_property
    def entities(self) -> Table:
        return self.graph.node_table

    @property
    def reading(self) -> Reading:
        return self.graph.reading

    @property
    def records(self) -> int:
        return self.graph.dataset.num_edges if self.graph.dataset else int(self.graph.adjacency.nnz)

    def adjacency_until(self, until: float | None) -> Sparse:
        return self.graph.adjacency

    def known_entities(self, until: float) -> Array:
        assert self.graph.dataset is not None
        return self.graph.dataset.known_nodes(until)


class PairExamples(NodeExamples):
    """Any two nodes are an example. Their task draws them, and the known links are the labels."""

    noun, predicts = "link", "links"


class EdgeExamples(NodeExamples):
    """Every record of the edge lists, such as a payment or a rating."""

    level, noun, predicts = "edges", "edge", "edge labels"

    def __init__(self, graph: Graph, table: Table | None = None) -> None:
        super().__init__(graph)
        assert graph.dataset is not None
        self._dataset, self._table = graph.dataset, table or graph.edge_table

    @property
    def table(self) -> Table:
        return self._table

    @property
    def order(self) -> Array:
        if (times := self.table.times) is None:
            return super().order
        # A long log is nearly sorted by time, and writing out its edges' ids would take longer.
        sources, targets = np.argsort(id_order(self.graph.ids))[self._dataset.ends.T]
        return np.lexsort((sources * self.graph.num_nodes + targets, times))

    def adjacency_until(self, until: float | None) -> Sparse:
        if until is None:
            return self.graph.adjacency
        past, graph = self._dataset.view(until), self.graph
        sources, targets = past.ends.T
        return build_adjacency(
            sources, targets, past.weights, graph.num_nodes, directed=graph.directed
        )[0]

    def without_copied_labels(self, label: str) -> tuple[Self, list[Note]]:
        """If the list gives its edges both ways, blank one of each two labels."""
        column, dataset = self.table.column(label), self._dataset
        if dataset.edge_times is not None or column.dtype.is_nested():
            return self, []
        low, high = np.sort(dataset.ends, axis=1).T
        is_back, labels = pl.col("is_back"), as_text(column)
        frame = pl.DataFrame(
            {"a": low, "b": high, "label": labels, "is_back": dataset.ends[:, 0] > low}
        )
        has_twin = (is_back.n_unique().over("a", "b", "label") == 2) & pl.col("label").is_not_null()
        twins = frame.select(has_twin).to_series()
        if twins.sum() <= _MIRRORED * labels.count():
            return self, []
        copies = twins & frame["is_back"]
        note = Note(
            "mirrored-labels",
            "The edges come both ways with the same label, so {copies} are taken as unlabelled. "
            "Otherwise each would give its twin's label away.",
            copies=counted(int(copies.sum()), "reversed edge"),
        )
        fewer = self.table.frame.with_columns(labels.set(copies, None))
        return type(self)(self.graph, replace(self.table, frame=fewer)), [note]

    def by_entity(self, scores: Array) -> Array:
        return self._mean_by(self._dataset.ends.ravel(), np.repeat(scores, 2, axis=0))

    def stand_in_vectors(self, scores: Array) -> Array:
        """Return the mean scores of each node's edges, out and then in."""
        means = [self._mean_by(side, scores) for side in self._dataset.ends.T]
        return np.hstack(means, dtype=np.float32)

    def _mean_by(self, nodes: Array, scores: Array) -> Array:
        """Return the mean scores of each node, or those of all edges for a node that has none."""
        count = self.graph.num_nodes
        sizes = np.bincount(nodes, minlength=count)[:, None]
        sums = np.column_stack([np.bincount(nodes, column, count) for column in scores.T])
        return np.asarray(np.where(sizes > 0, sums / np.maximum(sizes, 1), scores.mean(axis=0)))

    def saved_arrays(self) -> dict[str, Matrix]:
        types, kinds = self._dataset.edge_types, self._dataset.node_types
        # A type's number must not depend on what other types there are.
        codes = {name: zlib.crc32(name.encode()) for name in types.unique()}
        lengths = kinds.str.len_chars().to_numpy().astype(np.int32)
        return {
            "ends": self._dataset.ends,
            "edge_types": types.replace_strict(codes, return_dtype=pl.UInt32).to_numpy(),
            # So many characters of each id name its kind, and are not in the user's files.
            "prefixes": (lengths + (lengths > 0)) * self.reading.is_prefixed,
        }

    @classmethod
    def keys_of(cls, saved: SavedExamples) -> pl.DataFrame:
        ids = pl.DataFrame({"id": saved.ids, "from": saved.arrays["prefixes"]})
        plain, ends = ids.select(pl.col("id").str.slice("from"))["id"], saved.arrays["ends"]
        return pl.DataFrame({"source": plain[ends[:, 0]], "target": plain[ends[:, 1]]})

    def rows_of_training(self, saved: SavedExamples, rows: Array) -> Array:
        """An edge is known by its ends and its type, and by how many such edges come before it."""
        own, origin = self.saved_arrays(), rows_of(pl.Series(self.graph.ids), saved.ids)
        old = _numbered(saved.arrays["ends"], saved.arrays["edge_types"])
        new = _numbered(origin[own["ends"]], own["edge_types"])
        found = old[rows].join(new.with_row_index(), old.columns, "left", maintain_order="left")
        return found["index"].cast(pl.Int64).fill_null(-1).to_numpy()


def _numbered(ends: Array, types: Array) -> pl.DataFrame:
    frame = pl.DataFrame(ends.astype(np.int64), ["source", "target"], orient="row")
    frame = frame.with_columns(type=types)
    return frame.with_columns(turn=pl.int_range(pl.len()).over(frame.columns))
