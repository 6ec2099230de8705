"""Edges that arrive after a graph was read: the nodes that they name, and the graph with them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import chain
from typing import Self

import numpy as np
import polars as pl

from seesaw.arrays import Array, one_above_another
from seesaw.data.dataset import ALWAYS, Dataset
from seesaw.data.graph import Graph
from seesaw.data.merging import build_adjacency


@dataclass(frozen=True)
class EdgeRows:
    sources: list[str]  # as the user spells them
    targets: list[str]
    types: list[str]
    times: Array | None
    weights: Array | None
    columns: pl.DataFrame

    def __len__(self) -> int:
        return len(self.sources)

    def __getitem__(self, rows: Array) -> Self:
        texts = ([own[row] for row in rows] for own in (self.sources, self.targets, self.types))
        numbers = (None if own is None else own[rows] for own in (self.times, self.weights))
        columns = self.columns[rows] if self.columns.width else self.columns
        return type(self)(*texts, *numbers, columns)  # type: ignore[arg-type, call-arg]

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        def numbers(name: str) -> Array | None:
            own = [vars(part)[name] for part in parts]
            return None if own[0] is None else np.concatenate(own)

        texts = ([*chain(*(vars(p)[n] for p in parts))] for n in ("sources", "targets", "types"))
        columns = _one_below_another([(part.columns, len(part)) for part in parts])
        return cls(*texts, numbers("times"), numbers("weights"), columns)  # type: ignore[arg-type, call-arg]


class Nodes:
    """A graph's nodes by their ids, and after them those that later edges have named."""

    def __init__(self, graph: Graph) -> None:
        self.ids, self._reading, dataset = list(graph.ids), graph.reading, graph.dataset
        self.kinds: list[str] = dataset.node_types.to_list() if dataset else [""] * len(self.ids)
        self._rows = {id: row for row, id in enumerate(self.ids)}
        # The kinds at each end of each type of edge, and of any, the commonest first.
        self._usual: dict[tuple[str | None, int], list[str]] = {}
        counts = dataset.relations().group_by(pl.all()).len() if dataset else pl.DataFrame()
        for source, name, target, _ in sorted(counts.rows(), key=lambda row: (-row[3], row)):
            for side, kind in enumerate((source, target)):
                for key in ((name, side), (None, side)):
                    self._usual[key] = list(dict.fromkeys([*self._usual.get(key, []), kind]))

    def row_of(self, id: str, side: int, relation: str = "") -> int:
        """Return the row of a node at this end of an edge. One that is new is added."""
        reading, usual = self._reading, self._usual
        kinds = usual.get((relation, side)) or usual.get((None, side), [""])
        starts = [reading.sides[side]] if reading.sides else kinds if reading.is_prefixed else [""]
        names = [id if not own or id.startswith(f"{own}:") else f"{own}:{id}" for own in starts]
        name = next((name for name in names if name in self._rows), names[0])
        if name not in self._rows:
            self._rows[name] = len(self.ids)
            self.ids.append(name)
            self.kinds.append(kinds[0])
        return self._rows[name]

    def ends_of(self, rows: EdgeRows) -> Array:
        each = zip(rows.sources, rows.targets, rows.types, strict=True)
        ends = [(self.row_of(a, 0, name), self.row_of(b, 1, name)) for a, b, name in each]
        return np.array(ends, np.int32).reshape(-1, 2)

    def forget_from(self, count: int) -> None:
        for name in self.ids[count:]:
            del self._rows[name]
        del self.ids[count:], self.kinds[count:]


def with_nodes(graph: Graph, ids: list[str], kinds: list[str], side: int = 0) -> Graph:
    """Return the graph with more nodes, which no table lists and no edge names."""
    if not ids:
        return graph
    count, dataset, features = graph.num_nodes + len(ids), graph.dataset, graph.features
    (adjacency := graph.adjacency.copy()).resize((count, count))
    if features is not None:
        blank = np.zeros((len(ids), features.shape[1]), features.dtype)
        features = one_above_another([features, blank])
    more, nodes = pl.Series(kinds, dtype=pl.String), graph.nodes
    if dataset:
        born = (
            None
            if dataset.node_times is None
            else np.append(dataset.node_times, [ALWAYS] * len(ids))
        )
        dataset = replace(
            dataset, node_types=pl.concat([dataset.node_types, more]), node_times=born
        )
    name = graph.reading.node_type or "node_type"
    own = more.replace("", None).to_frame(name) if name in nodes.columns else pl.DataFrame()
    return replace(
        graph,
        ids=graph.ids + ids,
        adjacency=adjacency,
        nodes=_one_below_another([(nodes, graph.num_nodes), (own, len(ids))]),
        features=features,
        sides=None
        if graph.sides is None
        else np.pad(graph.sides, (0, len(ids)), constant_values=side),
        raw=pl.DataFrame(),
        reread=None,
        dataset=dataset,
    )


def with_edges(graph: Graph, nodes: Nodes, rows: EdgeRows, places: Array | None = None) -> Graph:
    """Return the graph with these edges after its own, or in the `places` that they are to take."""
    ends, count = nodes.ends_of(rows), graph.num_nodes
    graph = with_nodes(graph, nodes.ids[count:], nodes.kinds[count:])
    old = graph.dataset or Dataset.plain(graph.adjacency, directed=graph.directed)
    places = old.num_edges + np.arange(len(rows)) if places is None else places
    order = np.arange(max(old.num_edges, places.max(initial=-1) + 1))
    order[places] = old.num_edges + np.arange(len(rows))

    def numbers(own: Array | None, more: Array | None) -> Array | None:
        return None if own is None or more is None else np.append(own, more)[order]

    columns = _one_below_another([(old.columns, old.num_edges), (rows.columns, len(rows))])
    dataset = replace(
        old,
        ends=np.vstack([old.ends, ends])[order],
        edge_types=pl.concat([old.edge_types, pl.Series(rows.types, dtype=pl.String)]).gather(
            order
        ),
        columns=columns[order] if columns.width else columns,
        weights=numbers(old.weights, rows.weights),
        edge_times=numbers(old.edge_times, rows.times),
    )
    sources, targets = dataset.ends.T
    given = sources, targets, dataset.weights, graph.num_nodes
    if (sides := graph.sides) is not None:
        (sides := sides.copy())[ends[ends[:, 1] >= count, 1]] = 1
        sides = sides if np.all(sides[ends] == [0, 1]) else None
    adjacency = build_adjacency(*given, directed=graph.directed)[0]
    return replace(
        graph, adjacency=adjacency, sides=sides, reread=None, dataset=graph.dataset and dataset
    )


def _one_below_another(parts: list[tuple[pl.DataFrame, int]]) -> pl.DataFrame:
    """Join frames, each with its height, as one with no columns has none of its own."""
    frames = (pl.DataFrame([pl.repeat(0, n, eager=True).alias("\0"), *own]) for own, n in parts)
    joined = pl.concat(frames, how="diagonal_relaxed", rechunk=True)
    return joined.drop("\0") if joined.width > 1 else pl.DataFrame()
