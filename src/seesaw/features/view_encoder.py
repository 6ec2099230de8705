"""How a dataset became a view, so that one that has grown is seen in the same way."""

from dataclasses import dataclass, field, replace

import numpy as np
import polars as pl

from seesaw.arrays import Array, Matrix
from seesaw.data.columns import rows_of
from seesaw.data.dataset import Dataset
from seesaw.data.examples.base import Level
from seesaw.data.graph import Graph
from seesaw.data.table import Table
from seesaw.errors import SeesawError
from seesaw.features.attributes import Block, apply_blocks, block_values, fit_attributes
from seesaw.features.content import Encoders
from seesaw.features.encoders import Numbers
from seesaw.features.reduction import fit_projection
from seesaw.features.view import ANY, View
from seesaw.notes import Message, Note
from seesaw.runtime import Runtime

MOST_RELATIONS = 16
_PROJECTED, _MOST_AMOUNTS = 8, 4


@dataclass(frozen=True)
class ViewEncoder:
    kinds: list[str]
    relations: list[list[str]]  # the source's kind, the edge's type and the target's kind
    pools_others: bool  # whether the rarer relations are one more
    level: Level
    is_timed: bool
    has_attributes: bool
    blocks: list[Block] = field(default_factory=list)  # of the edges' attributes
    projection: list[list[float]] = field(default_factory=list)  # from those to the channels
    amounts: dict[str, float] = field(default_factory=dict)  # numbers to add up, with their units
    is_plain: bool = False  # the graph of training had no dataset

    @classmethod
    def fit(
        cls,
        graph: Graph,
        until: float | None,
        level: Level,
        encoders: Encoders,
        runtime: Runtime,
        *,
        has_attributes: bool,
    ) -> tuple["ViewEncoder", list[Note]]:
        """Fit it on what was known before `until`, if examples have cutoffs. Also return notes."""
        if graph.dataset is None:
            return cls([""], [["", "", ""]], False, level, False, has_attributes, is_plain=True), []
        dataset = graph.dataset if until is None else graph.dataset.view(until)
        known = dataset.node_types
        known = known if until is None else known.filter(dataset.known_nodes(until))
        counts = dataset.relations().group_by(pl.all()).len()
        ranked = counts.sort(-pl.col("len").cast(int), *counts.columns).drop("len")
        relations, pools = ranked[:MOST_RELATIONS].rows(), len(ranked) > MOST_RELATIONS
        kinds = sorted({*known.unique(), *ranked["source"], *ranked["target"]})
        view_encoder = cls(
            kinds, list(map(list, relations)), pools, level, until is not None, has_attributes
        )
        template = (
            "Typed methods tell the {most} commonest relations apart, and pool the other {rest}."
        )
        rest = len(ranked) - MOST_RELATIONS
        notes = [Note("relations-pooled", template, most=MOST_RELATIONS, rest=rest)] * pools
        if not (dataset.roles and dataset.num_edges):
            return view_encoder, notes
        edges = replace(graph, dataset=dataset).edge_table
        attributes = fit_attributes(edges, (), encoders, runtime)
        notes += [Note(note.code, "On the edges: {note}", note=note) for note in attributes.notes]
        if attributes.is_stand_in:
            return view_encoder, notes
        numeric = (b for b in attributes.blocks if isinstance(b.encoder, Numbers))
        named = [name for block in numeric for name in block.columns if name not in block.dates]
        amounts = {name: _unit(_numbers(edges, name)) for name in named[:_MOST_AMOUNTS]}
        projection = fit_projection(attributes.matrix, _PROJECTED).round(6).tolist()
        return replace(
            view_encoder, blocks=attributes.blocks, projection=projection, amounts=amounts
        ), notes

    def edge_inputs(self, edges: Table, runtime: Runtime) -> tuple[Matrix | None, Array]:
        """Return the edges' encoded columns, and their channels."""
        if not self.blocks:
            return None, np.zeros((edges.height, 0), np.float32)
        columns = apply_blocks(self.blocks, edges, runtime)
        amounts = (_numbers(edges, name)[:, None] / unit for name, unit in self.amounts.items())
        projected = columns @ np.array(self.projection, np.float32)
        parts = [projected, *(own.clip(-1e20, 1e20) for own in amounts)]
        return columns, np.hstack(parts, dtype=np.float32)

    def view(self, graph: Graph, runtime: Runtime) -> View:
        dataset = graph.dataset
        if self.is_plain:
            dataset = Dataset.plain(graph.adjacency, directed=graph.directed)
        if dataset is None or (self.is_timed and dataset.times is None):
            raise SeesawError(
                Message(
                    "The model reads types, edge columns or times that this graph lacks. Give "
                    "a graph from `seesaw.read`, read with the options of training."
                )
            )
        columns, channels = self.edge_inputs(replace(graph, dataset=dataset).edge_table, runtime)
        known = pl.DataFrame(
            self.relations, dict.fromkeys(("source", "type", "target"), pl.String), orient="row"
        )
        numbered = dataset.relations().join(
            known.with_row_index(), on=known.columns, how="left", maintain_order="left"
        )
        rare = len(self.relations) if self.pools_others else -1
        schema = [(self.kinds.index(s), self.kinds.index(t)) for s, _, t in self.relations]
        return View(
            tuple(self.kinds),
            rows_of(dataset.node_types, pl.Series(self.kinds, dtype=pl.String)),
            (*schema, *[(ANY, ANY)] * self.pools_others),
            numbered["index"].cast(pl.Int32).fill_null(rare).to_numpy(),
            dataset.ends,
            dataset.weights,
            graph.directed,
            columns,
            channels,
            len(self.amounts),
            dataset.node_times,
            dataset.edge_times,
            _described(graph) if self.is_timed else None,
            self.has_attributes,
            self.level,
            self.is_timed,
        )


def _described(graph: Graph) -> Array | None:
    if (dataset := graph.dataset) is None or dataset.node_times is None:
        return None
    cells = graph.nodes.select(pl.sum_horizontal(pl.all().is_not_null())).to_series()
    is_listed = (cells > (dataset.node_types != "")).to_numpy()
    if graph.features is not None:
        is_listed = is_listed | (abs(graph.features).sum(axis=1) > 0)
    return np.where(is_listed, dataset.node_times, np.inf)


def _numbers(edges: Table, name: str) -> Array:
    values = block_values(Block("number", [name], Numbers([], [], [], [])), edges)[:, 0]
    return np.asarray(np.nan_to_num(values, posinf=0, neginf=0))


def _unit(values: Array) -> float:
    return float(np.median(np.abs(values[values != 0]))) if values.any() else 1.0
