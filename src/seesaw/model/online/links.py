"""Lists and the scores of pairs, on a graph whose recommenders are made again when it has grown."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, cast

import numpy as np
import polars as pl

from seesaw.arrays import Array
from seesaw.data.appending import EdgeRows, Nodes, with_edges, with_nodes
from seesaw.data.columns import as_text
from seesaw.data.graph import Graph
from seesaw.data.io.rows import edge_rows, end_names, has_clocks
from seesaw.data.io.table import RawTable
from seesaw.data.io.typed.edge_lists import found
from seesaw.data.repeats import Row, placed
from seesaw.errors import SeesawError
from seesaw.model.contract import Gate, conformed
from seesaw.model.faults import LOG
from seesaw.model.online.state import State, refuse
from seesaw.model.saved import SavedModel
from seesaw.model.serving import Serving
from seesaw.notes import Message
from seesaw.runtime import Progress, Runtime
from seesaw.tasks.links.splits import no_such_relation
from seesaw.tasks.links.targets import LinkTarget
from seesaw.tasks.target import Wanted


class LinkState(State):
    def __init__(self, model: SavedModel, graph: Graph, runtime: Runtime, gate: Gate) -> None:
        super().__init__(model, runtime, gate)
        self._target, self._waiting = cast(LinkTarget, model.target), list[EdgeRows]()
        self._graph = replace(conformed(graph, model.reading, runtime.progress), reread=None)
        self._serving = Serving(model, self._graph, self.runtime, gate)
        self._serving.predictor()
        self._nodes = Nodes(cast(Graph, self._serving.graph))
        times = self._graph.dataset.edge_times if self._graph.dataset else None
        self._latest = -np.inf if times is None else float(times.max(initial=-np.inf))
        self._has_clocks = times is not None and has_clocks(times)

    @property
    def size(self) -> int:
        return (self._graph.dataset or self._graph).num_edges + sum(map(len, self._waiting))

    def _served(self, graph: Graph) -> Serving:
        return Serving(self.model, graph, self.runtime.unheard(), Gate(Progress(), force=True))

    def _catch_up(self) -> None:
        if self._waiting:
            graph = with_edges(self._graph, Nodes(self._graph), EdgeRows.joined(self._waiting))
            self._graph, self._serving, self._waiting = graph, self._served(graph), []
            self._nodes = Nodes(cast(Graph, self._serving.graph))

    def appending(
        self, rows: RawTable, table: str | None, calls: Array | None = None
    ) -> Callable[[], None]:
        refuse(table=table)
        edges = edge_rows(rows, self._graph.reading, has_clocks=self._has_clocks)
        for name in set(edges.types) - {*self._target.relations, ""}:
            raise no_such_relation(name, self._target.relations)
        if calls is not None:
            edges = edges[self._unheld(edges, calls)]
        elif edges.times is not None:
            self.require_no_gap(
                "the log", self.model.profile.histories.get(LOG), self._latest, edges.times
            )

        def add() -> None:
            self._waiting += [edges] * bool(len(edges))
            if edges.times is not None:
                self._latest = edges.times.max(initial=self._latest)

        return add

    def _unheld(self, edges: EdgeRows, calls: Array) -> Array:
        """Return the rows of these edges that the graph does not hold yet."""
        ends, graph = Nodes(self._graph).ends_of(edges), self._graph
        if (dataset := graph.dataset) is None:
            is_old = ends.max(axis=1) < graph.num_nodes
            is_old[is_old] = graph.adjacency[*ends[is_old].T] > 0 if is_old.any() else []
            return np.flatnonzero(~is_old)

        def described(ends: Array, types: Any, times: Array | None) -> list[Row]:
            moments = [0] * len(ends) if times is None else times.tolist()
            return [Row(own, None) for own in zip(*ends.T.tolist(), types, moments, strict=True)]

        near = dataset.with_edges(np.flatnonzero(np.isin(dataset.ends[:, 0], ends[:, 0])))
        known = enumerate(described(near.ends, near.edge_types, near.edge_times))
        rows = described(ends, edges.types, edges.times)
        return np.flatnonzero(placed(known, rows, near.num_edges, calls)[1])

    def _ends(self, rows: RawTable) -> dict[int, list[str]]:
        """Return the ids on each side that the rows have a column for."""
        names = end_names(rows, self._graph.reading)
        own = {s: rows.ids(n).to_list() for s, n in enumerate(names) if found(rows, n) is not None}
        if not own:
            raise SeesawError(
                f"The rows need a column {names[0]!r} or {names[1]!r} to get lists, or both to get "
                "the scores of pairs."
            )
        return own

    def _relations(self, rows: RawTable) -> list[str]:
        asked, name = self._target.asked or [""], self._graph.reading.edge_type
        if (column := found(rows, name)) is None:
            if asked[1:]:
                raise SeesawError(f"The rows need a column {name!r} with the type of link.")
            return asked * rows.frame.height
        names: list[str] = as_text(column).fill_null("").to_list()
        for other in set(names) - set(asked):
            raise no_such_relation(other, asked)
        return names

    def predict(self, rows: RawTable, table: str | None, top: int | None) -> pl.DataFrame:
        refuse(table=table)
        self._catch_up()
        if len(ends := self._ends(rows)) > 1:
            return self._target.predictions(self._serving, Wanted(rows, top))
        ((side, ids),), names = ends.items(), self._relations(rows)
        nodes, serving, count = self._nodes, self._serving, len(self._nodes.ids)
        anchors = np.array([nodes.row_of(id, side, n) for id, n in zip(ids, names, strict=True)])
        wanted = [nodes.ids[row] for row in anchors]
        new = nodes.ids[count:], nodes.kinds[count:]
        nodes.forget_from(count)
        if new[0]:  # a newcomer gets the list of a node with no links
            serving = self._served(with_nodes(self._graph, *new, side))
            anchors = np.array([serving.ids.index(name) for name in wanted])
        numbers = np.array([(self._target.relations or [""]).index(name) for name in names])
        asked = Wanted(None, top, ("source", "target")[side], None, (anchors, numbers))
        return self._target.predictions(serving, asked)

    def to_explain(self, row: RawTable, table: str | None) -> dict[str, Any]:
        refuse(table=table)
        self._catch_up()
        if 0 not in (ends := self._ends(row)):
            raise SeesawError(Message("Give the link's source too."))
        given = {"node": ends[0][0], "to": ends.get(1, [None])[0]}
        return given | {"graph": self._graph, "relation": self._relations(row)[0] or None}
