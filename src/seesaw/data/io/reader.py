"""Joining edges, node tables and features into a graph."""

import os
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from seesaw.arrays import Array
from seesaw.data.columns import rows_of
from seesaw.data.graph import Graph
from seesaw.data.io.bulk import LongFile, long_forms
from seesaw.data.io.edges import EdgeRecords, read_edges
from seesaw.data.io.features import read_features
from seesaw.data.io.files import File, files_in
from seesaw.data.io.formats.detect import open_source
from seesaw.data.io.formats.source import Source
from seesaw.data.io.joining import joined_features, joined_ids, joined_table
from seesaw.data.io.keys import without_point_zero
from seesaw.data.io.merging import build_adjacency, merging_notes
from seesaw.data.io.nodes import NodeRecords, read_nodes
from seesaw.data.io.numbering import NotPlainError, Numbered, number_ends
from seesaw.data.io.options import ReadOptions, Spread, needs_nodes
from seesaw.data.io.retyping import warn_of_differences
from seesaw.data.io.roles import with_columns
from seesaw.data.io.table import Table
from seesaw.data.io.tables import is_from, open_table
from seesaw.data.reading import Reading
from seesaw.errors import SeesawError, counted, examples
from seesaw.notes import Note


def read_graph(given: Any, options: ReadOptions, like: Reading) -> Graph:
    """Read a graph from files, frames or another library's object.

    Whatever `options` leave open follows `like`, or else is guessed.
    """
    if found := files_in(given, "edge.csv*"):  # a folder as OGB ships it
        nodes = files_in(given, "node-feat.csv*") + files_in(given, "node-label.csv*")
        given, options = found[0], replace(options, nodes=options.nodes or nodes)
    options, role = options.following(like), "the node table"
    if options.directed is None:
        options.directed = is_from(given, "networkx") and given.is_directed()
    tables = [open_table(t, role, of_nodes=True, encoding=options.encoding) for t in options.nodes]
    source, edges = _opened(given, tables, options)
    log = source.edges
    numbered = edges.numbered if source.key else through_floats(edges.numbered, log)
    records = _node_records(source, tables, numbered, options)
    log.notes.extend(note for each in records for note in each.table.notes)
    ids = joined_ids(records, len(tables), numbered, log, drop_unlisted=options.drop_unlisted)
    reading = options.recorded(edges.reading)
    graph = _linked(ids, numbered, edges.weights, source, reading, options.spread)
    graph = replace(graph, name=name_of(given), evident_time=edges.time)
    return _completed(graph, ids, source, edges, records, options)


def _completed(
    graph: Graph,
    ids: pl.Series,
    source: Source,
    edges: EdgeRecords,
    records: list[NodeRecords],
    options: ReadOptions,
) -> Graph:
    """Add the columns, the features and the notes to a graph that has its ids and edges."""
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
    return summarised(replace(graph, label=source.label, notes=tuple(log.notes)))


def summarised(graph: Graph) -> Graph:
    """Add notes on the graph's size and its isolated nodes, and drop any that repeats."""
    notes = [Note("read", "Read {graph}.", graph=graph.describe()), *dict.fromkeys(graph.notes)]
    if len(isolated := np.flatnonzero(graph.degrees == 0)):
        names = examples(graph.ids[node] for node in isolated)
        nodes = counted(len(isolated), "isolated node")
        notes.append(Note("isolated-nodes", "{nodes}: {ids}.", nodes=nodes, ids=names))
    return replace(graph, notes=tuple(notes))


def _opened(given: Any, tables: list[Table], options: ReadOptions) -> tuple[Source, EdgeRecords]:
    def read(part: Any, whole: LongFile | None) -> tuple[Source, EdgeRecords]:
        source = open_source(part, options.format)
        if options.bipartite and source.nodes is not None:
            template = "`bipartite=True` is for an edge list, and {file} has nodes. Leave it out."
            raise source.edges.error(template)
        asked = options if source.nodes is None else replace(options, bipartite=False)
        nodes = next(iter(tables), source.nodes)
        return source, read_edges(source.edges, nodes, asked, whole=whole)

    if isinstance(given, str | os.PathLike):
        path = Path(given).expanduser()
        is_whole = os.path.isfile(path) and path.suffix.lower() != ".zip"  # noqa: PTH113  # which raises no error
        given = path if is_whole else File.open(given, options.encoding)
    for long in long_forms(given, options.encoding) if isinstance(given, Path | File) else ():
        with suppress(NotPlainError, SeesawError):
            return read(long.head, long)
    return read(File.open(given, options.encoding) if isinstance(given, Path) else given, None)


def through_floats(numbered: Numbered, log: Table) -> Numbered:
    """Take off the ".0" that a trip through floats left on all the ids of a side."""
    if not numbered.ids[:2].str.contains(r"\.0+$").any():
        return numbered
    whole = [without_point_zero(numbered.side(index)) for index in (0, 1)]
    # Only if that leaves no dot in either column: 2.0 beside 2.1 is a name.
    if any(side.str.contains(".", literal=True).any() for side in whole):
        return numbered
    log.note("float-ids", "Read the ids of {file} without their '.0'.")
    return number_ends(*whole)


def _node_records(
    source: Source, tables: list[Table], numbered: Numbered, options: ReadOptions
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
    numbered: Numbered,
    weights: Array | None,
    source: Source,
    reading: Reading,
    spread: Spread | None,
) -> Graph:
    """Return the graph of the edges between `ids`, with no columns or features yet."""
    log, arrows, directed = source.edges, source.arrows, reading.directed
    ends = numbered.ends if ids is numbered.ids else rows_of(numbered.ids, ids)[numbered.ends]
    if spread:
        held, counts = spread.linked(ends, len(ids), directed=directed)
        log.notes.extend(merging_notes(counts, is_weighted=weights is not None))
        log.note("spread", "No one machine can hold this graph, so the cluster holds its edges.")
        return Graph(ids.to_list(), held, directed=directed, reading=reading)
    if ends.min() < 0:
        kept = ends.min(axis=1) >= 0
        log.notes.extend(merging_notes({"dropped-edges": int(np.sum(~kept))}, is_weighted=False))
        ends, weights = ends[kept], None if weights is None else weights[kept]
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
    log.notes.extend(merged)
    return Graph(ids.to_list(), matrix, directed=directed, sides=sides, reading=reading)


def name_of(source: Any) -> str:
    """Name the graph after its file, or after the folder if the file is just edges.csv."""
    source = source[0] if isinstance(source, list | tuple) and source else source
    if not isinstance(source, str | os.PathLike):
        return "graph"
    stem = (path := Path(source).absolute()).name.split(".")[0]
    is_generic = stem.lower() in ("edge", "edges", "edgelist", "links")
    return (path.parent.name or stem) if is_generic else stem
