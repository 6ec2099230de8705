"""Joining numbered edges, node tables and features into a graph, for plain and typed reading."""

import os
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from seesaw import mapped
from seesaw.arrays import Array
from seesaw.data.columns import rows_of
from seesaw.data.graph import Graph
from seesaw.data.io.edges import EdgeRecords
from seesaw.data.io.features import read_features
from seesaw.data.io.formats.source import Source
from seesaw.data.io.joining import joined_features, joined_ids, joined_table
from seesaw.data.io.nodes import NodeRecords, read_nodes
from seesaw.data.io.numbering import Numbered
from seesaw.data.io.options import ReadOptions, needs_nodes
from seesaw.data.io.retyping import warn_of_differences
from seesaw.data.io.roles import with_columns
from seesaw.data.io.table import RawTable
from seesaw.data.merging import build_adjacency, merging_notes
from seesaw.errors import a_few, counted
from seesaw.notes import Note


class Assembled(NamedTuple):
    graph: Graph  # with no notes, which are on the source's table of edges
    ends: Array  # of each record, as rows of the graph, with -1 for a node that was dropped


def assembled(
    source: Source,
    edges: EdgeRecords,
    tables: list[RawTable],
    options: ReadOptions,
    *,
    merges: bool,
) -> Assembled:
    """If the graph `merges` its records and keeps only their matrix, the notes say how."""
    log, numbered = source.edges, edges.numbered
    records = _node_records(source, tables, numbered, options)
    log.notes.extend(note for each in records for note in each.table.notes)
    ids = joined_ids(records, len(tables), numbered, log, drop_unlisted=options.drop_unlisted)
    ends = (
        numbered.ends
        if ids is numbered.ids
        else mapped.taken(rows_of(numbered.ids, ids), numbered.ends)
    )
    graph = _linked(ids, ends, edges.weights, source, options, merges=merges)
    graph = replace(graph, reading=options.recorded(edges.reading), evident_time=edges.time)
    graph = replace(graph, evident_position=edges.position)
    return Assembled(_completed(graph, ids, source, edges, records, options), ends)


def _completed(
    graph: Graph,
    ids: pl.Series,
    source: Source,
    edges: EdgeRecords,
    records: list[NodeRecords],
    options: ReadOptions,
) -> Graph:
    """Add the columns and the features to a graph that has its ids and edges."""
    log = source.edges
    warn_of_differences(graph.reading, options.like, log, is_named=bool(options.weight))
    of_nodes = replace(options, ignore=[c for c in options.ignore if c not in edges.columns])
    if records:
        table = joined_table(records, ids, log)
        ignore = [c for c in options.ignore if c in table.frame.columns or c in of_nodes.ignore]
        graph = with_columns(graph, table, records, replace(options, ignore=ignore))
    for name in ("id", "split", "text", "image", "ignore", "lists", "drop_unlisted"):
        if getattr(of_nodes, name) and not records:
            raise needs_nodes(name)
    if options.features is not None or source.features is not None:
        is_own = options.features is None
        given = source.features if is_own else options.features
        features = read_features(given, options.encoding)
        matrix = joined_features(features, records[-is_own] if records else None, ids, log)
        graph = replace(graph, features=matrix, indexed=features.are_indices)
    return replace(graph, label=source.label)


def summarised(graph: Graph, said: list[Note]) -> Graph:
    """Add these notes, each once, and those on the graph's size and its isolated nodes."""
    notes = [Note("read", "Read {graph}.", graph=graph.describe()), *dict.fromkeys(said)]
    if len(isolated := np.flatnonzero(graph.degrees == 0)):
        names = a_few(graph.ids[node] for node in isolated)
        nodes = counted(len(isolated), "isolated node")
        notes.append(Note("isolated-nodes", "{nodes}: {ids}.", nodes=nodes, ids=names))
    return replace(graph, notes=tuple(notes))


def _node_records(
    source: Source, tables: list[RawTable], numbered: Numbered, options: ReadOptions
) -> list[NodeRecords]:
    """Return the records of the user's tables, and then of the source's own."""
    own, records = [], list[NodeRecords]()
    if source.nodes is not None:
        key = source.key or (None if tables else options.id)
        own = [read_nodes(source.nodes, numbered.ids, replace(options, id=key, nodes=()))]
    sides = numbered.side_ids() if tables else []
    keyed = [options.id in table.names + table.frame.columns for table in tables]
    for table, has_key in zip(tables, keyed, strict=True):
        known = pl.concat([*(r.ids for r in own), numbered.ids, *(r.ids for r in records)])
        asked = options if has_key or not any(keyed) else replace(options, id=None)
        records.append(read_nodes(table, known.unique(maintain_order=True), asked, sides))
    return records + own


def _linked(
    ids: pl.Series,
    ends: Array,
    weights: Array | None,
    source: Source,
    options: ReadOptions,
    *,
    merges: bool,
) -> Graph:
    """Return the graph of the edges between `ids`, with no columns or features yet."""
    log, arrows, directed = source.edges, source.arrows, bool(options.directed)
    if options.spread:
        held, counts = options.spread.linked(ends, len(ids), directed=directed)
        counts = counts if merges else {"dropped-edges": counts.get("dropped-edges", 0)}
        log.notes.extend(merging_notes(counts, is_weighted=weights is not None))
        log.note("spread", "No one machine can hold this graph, so the cluster holds its edges.")
        return Graph(ids.to_list(), held, directed=directed)
    if ends.min() < 0:
        kept = ends.min(axis=1) >= 0
        log.notes.extend(merging_notes({"dropped-edges": int(np.sum(~kept))}, is_weighted=False))
        rows = np.flatnonzero(kept)
        ends, weights = (
            mapped.taken(ends, rows),
            None if weights is None else mapped.taken(weights, rows),
        )
        arrows = None if arrows is None else arrows[kept]
    sides = Numbered(ids, ends).sides()
    if arrows is not None and directed and len(back := np.flatnonzero(~arrows)):
        edges = counted(len(back), "undirected edge")
        log.note("undirected-edges", "{edges} of the source run both ways.", edges=edges)
        weights = None if weights is None else np.r_[weights, weights[back]]
        ends = np.vstack([ends, ends[back, ::-1]])
    if arrows is not None and not directed and arrows.any():
        log.note("directed-source", "{file} calls its edges directed. `directed=True` keeps that.")
    matrix, merged = build_adjacency(ends[:, 0], ends[:, 1], weights, len(ids), directed=directed)
    log.notes.extend(merged if merges else ())
    return Graph(ids.to_list(), matrix, directed=directed, sides=sides)


def name_of(source: Any) -> str:
    """Name the graph after its file, or after the folder if the file is just edges.csv."""
    source = source[0] if isinstance(source, list | tuple) and source else source
    if not isinstance(source, str | os.PathLike):
        return "graph"
    stem = (path := Path(source).absolute()).name.split(".")[0]
    is_generic = stem.lower() in ("edge", "edges", "edgelist", "links")
    return (path.parent.name or stem) if is_generic else stem
