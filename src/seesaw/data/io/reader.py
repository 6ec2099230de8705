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
from seesaw.data.io.bulk import LongFile
from seesaw.data.io.edges import EdgeRecords, read_edges
from seesaw.data.io.files import File
from seesaw.data.io.formats.detect import open_source
from seesaw.data.io.formats.source import Source
from seesaw.data.io.joining import joined_features, joined_table
from seesaw.data.io.matrices import read_features
from seesaw.data.io.merging import build_adjacency
from seesaw.data.io.nodes import NodeRecords, point_zero_note, read_nodes, without_point_zero
from seesaw.data.io.numbering import NotPlainError, Numbered, number_ends
from seesaw.data.io.options import ReadOptions, needs_nodes
from seesaw.data.io.roles import assign_roles
from seesaw.data.io.table import Table
from seesaw.data.io.tables import open_table
from seesaw.errors import SeesawError, counted, examples
from seesaw.notes import Message, Note
from seesaw.runtime import Progress


def read_graph(edges: Any, options: ReadOptions, progress: Progress) -> Graph:
    """Read a graph from files, frames or another library's object."""
    return announced(replace(_assembled(edges, options), name=_name(edges)), progress)


def announced(graph: Graph, progress: Progress) -> Graph:
    """Add notes on the graph's size and its isolated nodes, and tell `progress` every note."""
    notes = [Note("read", "Read {graph}.", graph=graph.describe()), *graph.notes]
    if len(isolated := np.flatnonzero(graph.degrees == 0)):
        names = examples(graph.ids[node] for node in isolated)
        nodes = counted(len(isolated), "isolated node")
        notes.append(Note("isolated-nodes", "{nodes}: {ids}.", nodes=nodes, ids=names))
    for note in notes:
        progress.note(note)
    return replace(graph, notes=tuple(notes))


def _opened(given: Any, tables: list[Table], options: ReadOptions) -> tuple[Source, EdgeRecords]:
    def read(part: Any, whole: LongFile | None) -> tuple[Source, EdgeRecords]:
        source = open_source(part, options.format)
        if options.bipartite and source.nodes is not None:
            raise SeesawError(
                Message(
                    "`bipartite=True` is for an edge list, and this has its own nodes. Leave it "
                    "out."
                )
            )
        columns = options.source, options.target, options.weight, options.ignore
        nodes = next(iter(tables), source.nodes)
        return source, read_edges(
            source.edges, nodes, *columns, bipartite=options.bipartite, whole=whole
        )

    if isinstance(given, File) and (long := LongFile.of(given)):
        with suppress(NotPlainError, SeesawError):
            return read(long.head, long)
    return read(given, None)


def _assembled(given: Any, options: ReadOptions) -> Graph:
    given = File.open(given, options.encoding) if isinstance(given, str | os.PathLike) else given
    tables = [
        open_table(table, "the node table", of_nodes=True, encoding=options.encoding)
        for table in options.nodes
    ]
    source, edges = _opened(given, tables, options)
    del given  # a file's bytes take more room than its graph
    if source.key is None:
        edges = _through_floats(edges, source.edges.name)
    records, ids, notes = _node_records(source, tables, edges.numbered, options)
    graph = Graph(ids.to_list(), None, directed=options.directed, label=source.label)
    graph = _with_edges(graph, ids, edges, source)
    graph = replace(graph, notes=(*graph.notes, *notes, *_near_twins(ids)))
    if records:
        graph = _with_columns(graph, records, ids, options, edges.columns)
    else:
        unused = replace(options, ignore=tuple(c for c in options.ignore if c not in edges.columns))
        for name in ("id", "split", "text", "image", "ignore", "lists"):
            if getattr(unused, name):
                raise needs_nodes(name)
    if options.features is None and source.features is None:
        return graph
    is_own = options.features is None
    features = read_features(source.features if is_own else options.features, options.encoding)
    matrix, notes = joined_features(features, records[-is_own] if records else None, ids)
    return replace(
        graph, features=matrix, indexed=features.are_indices, notes=(*graph.notes, *notes)
    )


def _through_floats(edges: EdgeRecords, name: str) -> EdgeRecords:
    if not edges.numbered.ids[:2].str.contains(r"\.0+$").any():
        return edges
    whole = [without_point_zero(edges.numbered.side(index)) for index in (0, 1)]
    # Only if that leaves no dot in either column: 2.0 beside 2.1 is a name.
    if any(side.str.contains(".", literal=True).any() for side in whole):
        return edges
    notes = [*edges.notes, point_zero_note(name)]
    return replace(edges, numbered=number_ends(*whole), notes=notes)


def _node_records(
    source: Source, tables: list[Table], numbered: Numbered, options: ReadOptions
) -> tuple[list[NodeRecords], pl.Series, list[Note]]:
    """Return the node tables' records, the graph's ids in order, and notes.

    The user's tables come first, and the source's own table last.
    """
    records: list[NodeRecords] = []
    own, linked = [], numbered.ids
    marks = _sides(numbered.ends, len(linked)) if tables else None
    sides = [] if marks is None else [linked.filter(marks == side) for side in (0, 1)]
    if source.nodes is not None:
        key = source.key or (None if tables else options.id)
        own = [read_nodes(source.nodes, key, linked, options.lists, alone=True)]
        linked = _union(own[0].ids, linked)
    keyed = [
        t for t in tables if options.id in (t.first_row if t.is_text else []) + t.frame.columns
    ]
    for table in tables:
        key = options.id if not keyed or any(table is other for other in keyed) else None
        known = _union(linked, *(earlier.ids for earlier in records))
        records.append(read_nodes(table, key, known, options.lists, sides, alone=len(tables) == 1))
    notes = [note for each in records + own for note in each.notes]
    if not records + own:
        if options.drop_unlisted:
            raise needs_nodes("drop_unlisted")
        return [], linked, notes
    listed = _union(*(each.ids for each in records or own))
    if len(strangers := linked.filter(~linked.is_in(listed.implode()))):
        nodes = counted(len(strangers), "node")
        which = Message(
            "{nodes} that no node table lists: {ids}.", nodes=nodes, ids=examples(strangers)
        )
        if options.drop_unlisted:
            notes.append(Note("dropped-nodes", "Dropped {which}", which=which))
            return records + own, listed, notes
        if any(not side.is_in(listed.implode()).any() for side in sides):
            template = "One side of the graph has no attributes. Added {which}"
            notes.append(Note("bare-side", template, which=which))
        elif len(strangers) > len(listed):
            template = "added {which} `drop_unlisted=True` leaves such nodes out."
            notes.append(Note.warning("unlisted-nodes", template, which=which))
        else:
            template = "Added {which} `drop_unlisted=True` leaves such nodes out."
            notes.append(Note("unlisted-nodes", template, which=which))
    return records + own, _union(listed, strangers), notes


def _union(*ids: pl.Series) -> pl.Series:
    return pl.concat(ids).unique(maintain_order=True) if ids[1:] else ids[0]


def _with_edges(graph: Graph, ids: pl.Series, edges: EdgeRecords, source: Source) -> Graph:
    notes, arrows = list(edges.notes), source.arrows
    (linked, ends), weights = edges.numbered, edges.weights
    ends = ends if ids is linked else rows_of(linked, ids)[ends]
    if ends.min() < 0:
        kept = ends.min(axis=1) >= 0
        dropped = counted(int(np.sum(~kept)), "edge")
        notes.append(
            Note(
                "dropped-edges", "Dropped {edges} of nodes that no node table lists.", edges=dropped
            )
        )
        ends, weights = ends[kept], None if weights is None else weights[kept]
        arrows = None if arrows is None else arrows[kept]
    sides = _sides(ends, len(ids))
    if arrows is not None and graph.directed and len(back := np.flatnonzero(~arrows)):
        notes.append(
            Note(
                "undirected-edges",
                "{edges} of the source run both ways.",
                edges=counted(len(back), "undirected edge"),
            )
        )
        weights = None if weights is None else np.r_[weights, weights[back]]
        ends = np.vstack([ends, ends[back, ::-1]])
    if arrows is not None and not graph.directed and arrows.any():
        notes.append(
            Note(
                "directed-source",
                "{file} calls its edges directed. `directed=True` keeps them so.",
                file=source.edges.name,
            )
        )
    adjacency, merged = build_adjacency(
        ends[:, 0], ends[:, 1], weights, len(ids), directed=graph.directed
    )
    return replace(graph, adjacency=adjacency, sides=sides, notes=(*notes, *merged))


def _sides(ends: Array, nodes: int) -> Array | None:
    sides = np.full(nodes, -1, np.int8)
    for sources, targets in (ends[:100_000].T, ends.T):  # the first few usually settle it
        sides[sources] = 0
        sides[targets] = 1
        if sides[sources].any():
            return None
    return sides


def _near_twins(ids: pl.Series) -> list[Note]:
    """Warn of ids that differ only in case or Unicode form, which often mean one node."""
    if not ids.str.contains(r"[A-Z[:^ascii:]]").any():
        return []
    twins = ids.filter(ids.str.normalize("NFKC").str.to_lowercase().is_duplicated())
    if twins.is_empty():
        return []
    return [
        Note.warning(
            "similar-ids",
            "{count:,} ids differ from another only in case or Unicode form, and stay separate "
            "nodes: {ids}.",
            count=len(twins),
            ids=examples(sorted(twins, key=str.lower), 4),
        )
    ]


def _with_columns(
    graph: Graph,
    records: list[NodeRecords],
    ids: pl.Series,
    options: ReadOptions,
    of_edges: list[str],
) -> Graph:
    table = joined_table(records, ids)
    ignore = [c for c in options.ignore if c in table.frame.columns or c not in of_edges]
    frame, roles, notes = assign_roles(table, options.text, options.image, ignore, options.split)
    split = options.split and table.column(options.split).name
    found = [column for column, role in roles.items() if role == "split"]
    if split is None and len(found) == 1:
        split = found[0]
        notes.append(
            Note(
                "split-column",
                "Column {column!r} is taken as the split. Add `ignore={column}` to draw a random "
                "one.",
                column=split,
            )
        )
    elif split is None and found:
        notes.append(
            Note.warning(
                "several-splits",
                "{columns} all look like splits. Choose one with `split`.",
                columns=examples(found),
            )
        )
    images = {column for column, role in roles.items() if role == "image"}
    home = next((each.table for each in records if images & set(each.table.frame.columns)), table)
    notes = [*graph.notes, *table.notes, *notes]
    return replace(
        graph, nodes=frame, roles=roles, split=split, folder=home.folder, notes=tuple(notes)
    )


def _name(source: Any) -> str:
    """Name the graph after its file, or after the folder if the file is just edges.csv."""
    if not isinstance(source, str | os.PathLike):
        return "graph"
    path = Path(source).absolute()
    stem = path.name.split(".")[0]
    return (path.parent.name or stem) if stem.lower() in ("edges", "edgelist", "links") else stem
