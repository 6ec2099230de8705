"""Parts of a model's inputs. Many changed copies of a small part are scored as one graph."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self, cast

import numpy as np
import scipy.sparse as sp

from seesaw.arrays import (
    Array,
    Matrix,
    Sparse,
    as_csr,
    difference,
    row_of_entries,
    undirected,
    unique,
)
from seesaw.data.merging import build_adjacency
from seesaw.features.data import Data, Raw
from seesaw.features.tables.plan import Tables
from seesaw.features.view import View
from seesaw.method.fitted import Inputs
from seesaw.tasks.links.supervision import LinkSupervision
from seesaw.tasks.supervision import Selection

_OF_NODES = ("node_kinds", "node_times", "known_at")
_OF_EXAMPLES = "labels", "label_times"
_OF_EDGES = ("relations", "ends", "weights", "edge_columns", "channels", "edge_times")
_ENTRIES_PER_NODE = 10  # so many entries of the adjacency matrix cost about as much as a node
_HOPS, _FADING = 4, 0.5


def work_of(data: Data) -> float:
    """Return the cost of predicting on this graph, in nodes."""
    events = len(data.view.ends) if data.view and data.view.level == "edges" else 0
    return float(data.nodes + data.adjacency.nnz / _ENTRIES_PER_NODE + events)


@dataclass(frozen=True)
class Piece:
    """Some nodes with the edges among them, and the examples whose scores are wanted."""

    inputs: Inputs
    examples: Selection  # by the piece's own rows
    nodes: Array  # the row of each in the whole graph
    edges: Array  # likewise, if there is a view

    @classmethod
    def whole(cls, inputs: Inputs, examples: Selection) -> "Piece":
        data = inputs.data
        nodes, edges = np.arange(data.nodes), np.arange(len(data.view.ends) if data.view else 0)
        inputs = replace(inputs, origin=nodes if inputs.origin is None else inputs.origin)
        if inputs.supervision and inputs.supervision.known_links:
            return LinkPiece(inputs, examples, nodes, edges)
        is_other = ~np.isin(
            inputs.labels.train, examples
        )  # an example's own label explains nothing
        train, labels = inputs.labels.train[is_other], inputs.labels.train_labels[is_other]
        labelled = replace(inputs.labels, train=train, train_labels=labels)
        return cls(replace(inputs, supervision=labelled), examples, nodes, edges)

    @property
    def is_on_edges(self) -> bool:
        view = self.inputs.data.view
        return bool(view and view.level == "edges")

    @property
    def ends(self) -> Array:
        """The two nodes of each edge that `without` can drop."""
        data = self.inputs.data
        return data.view.ends if data.view else _entries(data.adjacency)

    @property
    def example_ends(self) -> Array:
        """The node of each example, or its two nodes."""
        return np.asarray(self.ends[self.examples] if self.is_on_edges else self.examples[:, None])

    def with_data(self, **changes: Any) -> Self:
        data = replace(self.inputs.data, **changes)
        return replace(self, inputs=replace(self.inputs, data=data))

    def as_new(self, nodes: Array) -> Self:
        """Return the piece in which the model has not seen these nodes."""
        assert self.inputs.origin is not None
        origin = np.where(np.isin(self.nodes, nodes), -1, self.inputs.origin)
        return replace(self, inputs=replace(self.inputs, origin=origin))

    def without(self, is_dropped: Array) -> Self:
        """Return the piece less some of its `ends`. An edge that is an example stays."""
        data = self.inputs.data
        if data.view is None:
            return self.with_data(adjacency=_masked(data.adjacency, is_dropped))
        if self.is_on_edges:
            is_dropped = is_dropped & ~np.isin(np.arange(len(is_dropped)), self.examples)
        return self._cut(np.arange(data.nodes), np.flatnonzero(~is_dropped))

    def around(self, work: float, first: Sequence[int] | Array = ()) -> Self:
        """Return the part that is nearest to the examples, with at least the nodes `first`."""
        data, seeds = self.inputs.data, unique(self.example_ends)
        if work_of(data) <= work:
            return self
        musts = unique(seeds, np.asarray(first, int))
        others = _nearest(undirected(data.adjacency), seeds, int(work))
        others = others[~np.isin(others, musts)]
        while True:
            piece = self._of_nodes(unique(musts, others), int(_ENTRIES_PER_NODE * work))
            if not len(others) or (excess := work_of(piece.inputs.data) / work) <= 1.2:
                return piece
            others = others[: int(len(others) / excess**0.7)]

    def _of_nodes(self, nodes: Array, most_edges: int) -> Self:
        if (view := self.inputs.data.view) is None:
            return self._cut(nodes, self.edges)
        edges = np.flatnonzero((_places(nodes, view.nodes)[view.ends] >= 0).all(axis=1))
        # Of too many, those of the examples' own nodes stay, and then the latest.
        is_near = np.isin(view.ends[edges], self.example_ends).any(axis=1)
        times = edges if view.edge_times is None else view.edge_times[edges]
        edges = np.sort(edges[np.lexsort((times, is_near))[-most_edges:]])
        return self._cut(nodes, unique(edges, self.examples) if self.is_on_edges else edges)

    def _cut(self, nodes: Array, edges: Array) -> Self:
        inputs, data, labels = self.inputs, self.inputs.data, self.inputs.labels
        examples = edges if self.is_on_edges else nodes
        if view := data.view:
            parts = {name: _rows(vars(view)[name], nodes) for name in _OF_NODES}
            parts |= {name: _rows(vars(view)[name], edges) for name in _OF_EDGES}
            parts["ends"] = _places(nodes, data.nodes)[parts["ends"]]
            parts |= {name: _rows(vars(view)[name], examples) for name in _OF_EXAMPLES}
            view = replace(view, **parts)
        adjacency = _flattened(view) if view else as_csr(data.adjacency[nodes][:, nodes])
        raw, tables = _raw([(data.raw, nodes)]), _tables([(data.tables, nodes)])
        places = _places(examples, data.num_examples)
        train, nobody = places[labels.train], labels.val[:0]
        labels = replace(
            labels,
            train=train[train >= 0],
            train_labels=labels.train_labels[train >= 0],
            val=nobody,
            val_labels=labels.val_labels[:0],
        )
        data = Data(adjacency, _rows(data.attributes, nodes), raw, view, tables)
        return replace(
            self,
            inputs=Inputs(data, labels, _rows(inputs.origin, nodes)),
            examples=places[self.examples],
            nodes=self.nodes[nodes],
            edges=self.edges[edges],
        )


class LinkPiece(Piece):
    """The whole graph of a model of links, whose examples are pairs and whose edges are records."""

    @property
    def supervision(self) -> LinkSupervision:
        return cast(LinkSupervision, self.inputs.supervision)

    @property
    def ends(self) -> Array:
        return self.supervision.links.records.ends

    @property
    def example_ends(self) -> Array:
        return np.asarray(getattr(self.examples, "ends", self.examples))

    def without(self, is_dropped: Array) -> Self:
        data = self.inputs.data
        gone = difference(_codes(self.ends[is_dropped]), _codes(self.ends[~is_dropped]))
        view = data.view and data.view.with_edges(~np.isin(_codes(data.view.ends), gone))
        adjacency = _masked(data.adjacency, np.isin(_codes(_entries(data.adjacency)), gone))
        labels = replace(self.supervision, links=self.supervision.links[~is_dropped])
        data = replace(data, adjacency=adjacency, view=view)
        return replace(self, inputs=replace(self.inputs, data=data, supervision=labels))

    def around(self, work: float, first: Sequence[int] | Array = ()) -> Self:
        return self


def stacked(pieces: list[Piece]) -> Inputs:
    """Return one graph with no edge between its pieces. Their examples are its `explained`."""
    inputs = [piece.inputs for piece in pieces]
    datas, every = [each.data for each in inputs], slice(None)
    nodes = np.cumsum([0, *(data.nodes for data in datas[:-1])])
    examples = np.cumsum([0, *(data.num_examples for data in datas[:-1])])
    if view := datas[0].view:
        names = *_OF_NODES, *_OF_EDGES, *_OF_EXAMPLES
        parts = {name: _joined([vars(data.view)[name] for data in datas]) for name in names}
        parts["ends"] = _shifted([piece.ends for piece in pieces], nodes).astype(np.int32)
        view = replace(view, **parts)
    data = Data(
        as_csr(sp.block_diag([data.adjacency for data in datas], format="csr")),
        _joined([data.attributes for data in datas]),
        _raw([(data.raw, np.arange(data.nodes)) for data in datas]),
        view,
        _tables([(data.tables, every) for data in datas]),
    )
    labels = replace(
        inputs[0].labels,
        train=_shifted([each.labels.train for each in inputs], examples),
        train_labels=_joined([each.labels.train_labels for each in inputs]),
    )
    origin = _joined([each.origin for each in inputs])
    return Inputs(data, labels, origin, _shifted([piece.examples for piece in pieces], examples))


def _nearest(both_ways: Sparse, seeds: Array, count: int) -> Array:
    """Return up to `count` nodes, first those that short walks from the seeds visit most."""
    size = both_ways.shape[0]
    visits, front, mass = np.zeros(size), seeds, np.ones(len(seeds))
    for _ in range(_HOPS):
        rows = both_ways[front]
        reached = _FADING * (mass / rows.sum(axis=1).clip(1e-30)) @ rows
        front = _largest(reached, count)
        visits[front] += (mass := reached[front])
    return _largest(visits, count)


def _largest(values: Array, count: int) -> Array:
    found = np.flatnonzero(values)
    return found[np.argsort(-values[found], kind="stable")[:count]]


def _entries(adjacency: Sparse) -> Array:
    return np.column_stack([row_of_entries(adjacency), adjacency.indices])


def _masked(adjacency: Sparse, is_dropped: Array) -> Sparse:
    weights = np.where(is_dropped, 0, adjacency.data)
    return as_csr(sp.csr_array((weights, adjacency.indices, adjacency.indptr), adjacency.shape))


def _flattened(view: View) -> Sparse:
    sources, targets = view.ends.T
    return build_adjacency(sources, targets, view.weights, view.nodes, directed=view.directed)[0]


def _codes(ends: Array) -> Array:
    return np.asarray(ends.min(axis=1).astype(np.int64) << 32 | ends.max(axis=1))


def _places(rows: Array, count: int) -> Array:
    places = np.full(count, -1, np.int32)
    places[rows] = np.arange(len(rows))
    return places


def _rows(matrix: Matrix | None, rows: Array | slice) -> Any:
    return None if matrix is None else matrix[rows]


def _joined(parts: list[Matrix]) -> Any:
    if parts[0] is None:
        return None
    return as_csr(sp.vstack(parts, "csr")) if sp.issparse(parts[0]) else np.concatenate(parts)


def _shifted(parts: list[Array], starts: Array) -> Array:
    return np.concatenate([part + start for part, start in zip(parts, starts, strict=True)])


def _raw(parts: Sequence[tuple[Raw | None, Array]]) -> Raw | None:
    """Return these rows of each raw column, one after the other."""
    if not (given := [(raw, rows) for raw, rows in parts if raw]):
        return None
    content = replace(
        given[0][0].content,
        digests=[raw.content.digests[row] for raw, rows in given for row in rows],
        items=[raw.content.items[row] for raw, rows in given for row in rows],
    )
    others = _joined([_rows(raw.others, rows) for raw, rows in given])
    return replace(given[0][0], content=content, others=others)


def _tables(parts: Sequence[tuple[Tables | None, Array | slice]]) -> Tables | None:
    """Return these rows of each database's features, one after the other."""
    if not (given := [(tables, rows) for tables, rows in parts if tables]):
        return None
    arrays = ([a[rows] for a in (t.matrix, t.cutoffs, *t.sequences)] for t, rows in given)
    matrix, cutoffs, *sequences = map(np.concatenate, zip(*arrays, strict=True))
    first, keys = given[0][0], np.concatenate([t.entities[rows] for t, rows in given])
    return replace(first, matrix=matrix, cutoffs=cutoffs, sequences=sequences, entities=keys)
