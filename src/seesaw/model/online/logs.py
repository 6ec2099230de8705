"""The labels of a log's edges, each in a time that does not depend on the log's length."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import lru_cache
from typing import Any, NamedTuple, cast

import numpy as np
import polars as pl

from seesaw.arrays import Array, Matrix, no_edges, one_above_another
from seesaw.data.appending import EdgeRows, Nodes, with_edges, with_nodes
from seesaw.data.columns import as_text
from seesaw.data.dataset import Dataset
from seesaw.data.graph import Graph
from seesaw.data.io.rows import edge_rows, has_clocks
from seesaw.data.io.table import RawTable
from seesaw.data.repeats import Row, placed
from seesaw.data.table import Table
from seesaw.errors import SeesawError, a_few
from seesaw.features.attributes import apply_blocks
from seesaw.features.data import Data
from seesaw.features.live import LiveLog, written
from seesaw.features.view import View
from seesaw.features.view_encoder import ViewEncoder
from seesaw.method.fitted import Inputs
from seesaw.model.contract import Gate
from seesaw.model.faults import LOG
from seesaw.model.online.log_scores import LogScores
from seesaw.model.online.state import State, refuse
from seesaw.model.saved import SavedModel
from seesaw.model.serving import Serving
from seesaw.runtime import Progress, Runtime
from seesaw.tasks.label_target import LabelTarget
from seesaw.tasks.target import Wanted

_no_edges = lru_cache(16)(no_edges)
_MOST_PARTS = 200  # of the appended rows, after which they are joined


class _Arrival(NamedTuple):
    """Some rows as a graph of their own, and where its nodes and edges lie in the log."""

    rows: EdgeRows
    inputs: Inputs
    nodes: Array
    edges: Array
    is_written: Array


class LogState(State):
    def __init__(self, model: SavedModel, graph: Graph, runtime: Runtime, gate: Gate) -> None:
        super().__init__(model, runtime, gate)
        serving = Serving(model, graph, self.runtime, gate)
        self._graph, self._blocks = cast(Graph, serving.graph), serving.preprocessing.blocks
        self._encoder = cast(ViewEncoder, model.preprocessing.view_encoder)
        self._target, self._nodes = cast(LabelTarget, model.target), Nodes(self._graph)
        self._origins = {id: row for row, id in enumerate(model.ids)}
        self._relations = {tuple(own): n for n, own in enumerate(self._encoder.relations)}
        self._blanks: dict[str, Matrix] = {}
        self._appended: list[tuple[EdgeRows, Array]] = []
        dataset, inputs = cast(Dataset, self._graph.dataset), serving.inputs
        view = inputs.data.view or self._encoder.view(self._graph, self.runtime)
        data = self._target.with_history(replace(inputs.data, view=view), self._graph.edge_table)
        view = replace(cast(View, data.view), edge_times=(times := cast(Array, dataset.times)))
        if view.labels is None:
            view = replace(view, labels=np.full((len(times), self._target.outputs), np.nan, "f"))
        labels = inputs.labels
        labels = replace(labels, train=labels.train[:0], train_labels=labels.train_labels[:0])
        whole = replace(inputs, data=replace(data, view=view), supervision=labels)
        self._view, self._attributes, self._labels = (
            view.with_edges(times[:0].astype(int)),
            data.attributes,
            labels,
        )
        self._count, self._latest, self._has_clocks = len(times), times.max(), has_clocks(times)
        self._scores = LogScores(model.blend, LiveLog(view, self._ranks), whole, self.runtime)
        self._scores.write(edges := np.arange(len(times)), np.arange(view.nodes), whole)
        self._scores.rewrite(edges)
        self._prints = _prints(view)

    @property
    def size(self) -> int:
        return self._count

    def _ranks(self, nodes: Array) -> Array:
        """Return the order of a batch: the nodes of training as they were, and then by id."""
        distinct, which = np.unique(nodes, return_inverse=True)
        ids, last = [self._nodes.ids[node] for node in distinct], len(self._origins)
        keys = [(self._origins.get(id, last), len(id.encode()), id) for id in ids]
        return np.argsort(sorted(range(len(keys)), key=keys.__getitem__))[which]

    def _attributes_of(self, nodes: Array) -> Matrix | None:
        if self._attributes is None or nodes[-1] < (count := self._graph.num_nodes):
            return None if self._attributes is None else self._attributes[nodes]
        kinds = [self._nodes.kinds[node] for node in nodes[nodes >= count]]
        for kind in set(kinds) - self._blanks.keys():
            alone = with_nodes(self._graph.subgraph(nodes[:0]), ["new"], [kind])
            self._blanks[kind] = apply_blocks(
                self._blocks, alone.node_table, self.runtime, alone.adjacency
            )
        return one_above_another(
            [self._attributes[nodes[nodes < count]], *map(self._blanks.__getitem__, kinds)]
        )

    def _inputs(self, rows: EdgeRows, nodes: Array, ends: Array) -> Inputs:
        """Return the rows as a graph of these nodes, which are sorted."""
        encoder, view, target = self._encoder, self._view, self._target
        roles, marks = cast(Dataset, self._graph.dataset).roles, self._graph.unlabelled
        table = Table(rows.columns, roles, len(rows), unlabelled=marks, folder=self._graph.folder)
        columns, channels = encoder.edge_inputs(table, self.runtime)
        kinds, rare = self._nodes.kinds, len(self._relations) if encoder.pools_others else -1
        each = zip(nodes[ends].tolist(), rows.types, strict=True)
        relations = [self._relations.get((kinds[a], name, kinds[b]), rare) for (a, b), name in each]
        times, is_old = cast(Array, rows.times), nodes < self._graph.num_nodes
        known_at = target.delay.known_at(times, rows.columns, has_clocks=self._has_clocks)
        view = replace(
            view,
            node_kinds=np.zeros(len(nodes), np.int32),  # no method of a log reads them any more
            relations=np.array(relations, np.int32),
            ends=ends,
            edge_columns=columns,
            channels=channels,
            node_times=None,
            edge_times=times,
            known_at=None
            if view.known_at is None
            else np.where(is_old, view.known_at[nodes * is_old], np.inf),
            labels=self._labels_in(table),
            label_times=known_at if target.delay.is_late else times,
        )
        origin = np.array([self._origins.get(self._nodes.ids[node], -1) for node in nodes])
        data = Data(_no_edges(len(nodes)), self._attributes_of(nodes), view=view)
        return Inputs(data, self._labels, origin)

    def _labels_in(self, table: Table) -> Array:
        name, target = self._target.label, self._target
        if name not in table.frame.columns or not table.frame[name].count():
            return np.full((table.height, target.outputs), np.nan, np.float32)
        labels, cells = cast(Array, target.known_labels(table)), table.frame[name]
        if (is_blank := np.isnan(labels[:, 0])).any() and not cells.dtype.is_nested():
            texts = as_text(cells).filter(is_blank).drop_nulls()
            if len(odd := texts.filter(~texts.is_in(table.unlabelled))) and not self.gate.force:
                raise SeesawError(
                    f"The model knows no label {a_few(odd.unique(), 3)}. Correct it, or leave it "
                    "blank."
                )
        return labels.astype(np.float32)

    @contextmanager
    def _arriving(
        self, rows: EdgeRows, calls: Array | None, *, matches: bool = True
    ) -> Iterator[_Arrival]:
        """Find the rows' nodes and places. What is new is forgotten again, unless it is kept."""
        log, sizes = self._scores.log, (len(self._nodes.ids), len(self._scores.log.later_pairs))
        count = self._count
        try:
            nodes, ends = np.unique(self._nodes.ends_of(rows), return_inverse=True)
            inputs = self._inputs(rows, nodes, ends.reshape(-1, 2))
            view = cast(View, inputs.data.view)
            edges, is_written = count + np.arange(len(rows)), np.ones(len(rows), bool)
            if matches:
                times, labels = cast(Array, view.edge_times), cast(Array, view.labels)
                near = log.at(nodes[view.ends], times)
                facts = log.view.ends[near], log.view.relations[near], log.times[2 * near]
                known = _described(*facts, self._prints[near], self._scores.labels(near))
                own = _described(nodes[view.ends], view.relations, times, _prints(view), labels)
                edges, is_written = placed(
                    zip(near.tolist(), known, strict=True), own, count, calls
                )
            yield _Arrival(rows, inputs, nodes, edges, is_written)
        finally:
            if self._count == count:
                self._nodes.forget_from(sizes[0])
                while len(log.later_pairs) > sizes[1]:
                    log.later_pairs.popitem()

    def _write(self, arrival: _Arrival, rows: Array) -> tuple[Array, Array]:
        """Write some of its rows into the log. Return their places, and their prints."""
        inputs, view = arrival.inputs, cast(View, arrival.inputs.data.view)
        if len(rows) < len(arrival.edges):
            own = {name: vars(view)[name][rows] for name in ("labels", "label_times")}
            view = replace(view.with_edges(rows), **own)
            inputs = replace(inputs, data=replace(inputs.data, view=view))
        self._scores.write(arrival.edges[rows], arrival.nodes, inputs)
        return arrival.edges[rows], _prints(view)

    def _read(self, rows: RawTable, table: str | None, *, is_checked: bool = True) -> EdgeRows:
        refuse(table=table)
        edges = edge_rows(rows, self._graph.reading, has_clocks=self._has_clocks)
        if is_checked:
            then = self.model.profile.histories.get(LOG)
            self.require_no_gap("the log", then, self._latest, cast(Array, edges.times))
        return edges

    def appending(
        self, rows: RawTable, table: str | None, calls: Array | None = None
    ) -> Callable[[], None]:
        edges = self._read(rows, table, is_checked=calls is None)
        self._labels_in(Table(edges.columns, {}, len(edges), unlabelled=self._graph.unlabelled))

        def add() -> None:
            with self._arriving(edges, calls) as arrival:
                if not len(own := np.flatnonzero(arrival.is_written)):
                    return
                places, prints = self._write(arrival, own)
                self._scores.rewrite(places)
                self._prints = written(self._prints, places, prints)
                self._count = max(self._count, int(places.max()) + 1)
                self._latest = max(self._latest, cast(Array, edges.times).max())
            self._keep(edges if len(own) == len(edges) else edges[own], places)

        return add

    def _keep(self, rows: EdgeRows, places: Array) -> None:
        """Keep the rows as they came, for what needs the whole graph."""
        parts = self._appended
        parts.append((rows, places))
        if len(parts) >= _MOST_PARTS and len(parts[-_MOST_PARTS][0]) < _MOST_PARTS:
            parts[-_MOST_PARTS:] = [_joined(parts[-_MOST_PARTS:])]

    def _whole(self, rows: EdgeRows) -> tuple[Graph, Array]:
        """Return the graph with all that was appended and with these rows, and their places."""
        with self._arriving(rows, np.zeros(len(rows))) as arrival:
            new = np.flatnonzero(arrival.edges >= self._count)
        parts = _joined([*self._appended, (rows[new], arrival.edges[new])])
        return with_edges(self._graph, Nodes(self._graph), *parts), arrival.edges

    def predict(self, rows: RawTable, table: str | None, top: int | None) -> pl.DataFrame:
        refuse(top=top)
        edges, model = self._read(rows, table), self.model
        if model.blend.stack:  # which reads the scores of all earlier edges
            graph, places = self._whole(edges)
            serving = Serving(model, graph, self.runtime.unheard(), Gate(Progress(), force=True))
            return self._target.predictions(serving, Wanted())[places]
        # Later rows see the earlier ones, as they do in a batch.
        is_history = bool(np.ptp(cast(Array, edges.times)))
        with self._arriving(edges, np.zeros(len(edges)), matches=is_history) as arrival:
            new = self._write(arrival, np.flatnonzero(arrival.edges >= self._count))[0]
            try:
                if is_history:
                    self._scores.rewrite(new)
                scores = self._scores.of(arrival.edges, arrival.inputs)
            finally:
                if is_history:
                    self._scores.rewrite(new, are_there=False)
        ends = pl.DataFrame(
            [pl.Series("source", edges.sources), pl.Series("target", edges.targets)]
        )
        return ends.hstack(self._target.table(scores))

    def to_explain(self, row: RawTable, table: str | None) -> dict[str, Any]:
        graph, places = self._whole(self._read(row, table))
        return {"graph": graph, "row": int(places[0]) + 1}


def _joined(parts: list[tuple[EdgeRows, Array]]) -> tuple[EdgeRows, Array]:
    return EdgeRows.joined([rows for rows, _ in parts]), np.concatenate([own for _, own in parts])


def _prints(view: View) -> Array:
    """Return a number for each edge that is the same if its columns are."""
    if view.edge_columns is None:
        return np.zeros(len(view.ends))
    return np.asarray(view.edge_columns @ np.cos(np.arange(view.edge_columns.shape[1]))).round(9)


def _described(
    ends: Array, relations: Array, times: Array, prints: Array, labels: Array
) -> list[Row]:
    identities = zip(*(own.tolist() for own in (*ends.T, relations, times, prints)), strict=True)
    named = (None if np.isnan(own[0]) else own.tobytes() for own in labels)
    return list(map(Row, identities, named))
