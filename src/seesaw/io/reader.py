"""Edges, a node table and features, joined into a graph."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
import scipy.sparse as sp

from seesaw.arrays import Array, Matrix, compact
from seesaw.errors import SeesawError, counted, examples, unknown
from seesaw.graph import Graph, build_adjacency
from seesaw.io.benchmarks import BENCHMARKS, load_benchmark
from seesaw.io.edges import read_edges
from seesaw.io.matrices import read_matrix
from seesaw.io.nodes import NodeRecords, read_nodes, without_point_zero
from seesaw.io.roles import assign_roles
from seesaw.io.tables import open_table
from seesaw.runtime import Progress


@dataclass(frozen=True)
class ReadOptions:
    nodes: Any = None
    features: Any = None
    id: str | None = None
    source: str | None = None
    target: str | None = None
    weight: str | None = None
    text: Sequence[str] = ()
    image: str | None = None
    ignore: Sequence[str] = ()
    split: str | None = None
    directed: bool = False
    lists: Sequence[str] = ()


def read_graph(edges: Any, options: ReadOptions, progress: Progress) -> Graph:
    if isinstance(edges, str) and not Path(edges).is_file() and edges.lower() in BENCHMARKS:
        graph = _benchmark(edges.lower(), options, progress)
    elif isinstance(edges, str) and edges.replace("-", "").isalnum() and not Path(edges).exists():
        raise unknown("file or benchmark", edges, BENCHMARKS)
    else:
        graph = _from_tables(edges, options)
    notes = [f"Read {graph.describe()}.", *graph.notes]
    if len(isolated := np.flatnonzero(graph.degrees == 0)):
        names = examples(graph.ids[node] for node in isolated)
        notes.append(f"{counted(len(isolated), 'isolated node')}: {names}.")
    for note in notes:
        progress.note(note)
    return replace(graph, notes=tuple(notes))


def _benchmark(name: str, options: ReadOptions, progress: Progress) -> Graph:
    if given := [
        key
        for key, value in vars(options).items()
        if value is not None and value != () and value is not False and key != "split"
    ]:
        raise SeesawError(f"The benchmark {name!r} comes complete. Leave out --{given[0]}.")
    graph = load_benchmark(name, progress)
    if options.split not in (None, graph.split):
        raise SeesawError(f"The benchmark {name!r} has its own protocol. Leave out --split.")
    return graph


def _from_tables(source: Any, options: ReadOptions) -> Graph:
    table = open_table(source, "the edge list")
    node_table = None if options.nodes is None else open_table(options.nodes, "the node table")
    edges = read_edges(table, options.source, options.target, options.weight, node_table)
    notes = edges.notes
    ends = [edges.sources, edges.targets]
    whole = [without_point_zero(side) for side in ends]
    changed = not (whole[0].equals(ends[0]) and whole[1].equals(ends[1]))
    # Only if that leaves no dot in either column: 2.0 beside 2.1 is a name.
    if changed and not any(side.str.contains(".", literal=True).any() for side in whole):
        ends = whole
        notes.append(f"Read the ids of {table.name} without their '.0'.")
    interleaved = np.arange(2 * len(ends[0])).reshape(2, -1).T.ravel()
    ids = (
        pl.concat([side.alias("id") for side in ends])
        .gather(interleaved)
        .unique(maintain_order=True)
    )

    graph = Graph([], None, directed=options.directed, name=_name(source))
    if node_table is not None:
        records = read_nodes(node_table, options.id, ids, options.lists)
        strangers = ids.filter(~ids.is_in(records.ids.implode()))
        ids = pl.concat([records.ids.alias("id"), strangers])
        graph = _with_nodes(graph, records, strangers, options)
        if isinstance(options.nodes, str | os.PathLike):
            graph = replace(graph, folder=Path(options.nodes).expanduser().absolute().parent)
    else:
        for flag in ("features", "id", "split", "text", "image", "ignore", "lists"):
            if (value := getattr(options, flag)) is not None and not (
                isinstance(value, tuple) and not value
            ):
                raise SeesawError(f"--{flag} refers to a node table. Give one with --nodes.")
    notes += _near_twins(ids)
    positions = pl.Series(np.arange(len(ids), dtype=np.int32))
    sources, targets = (side.replace_strict(ids, positions).to_numpy() for side in ends)
    adjacency, merged = build_adjacency(
        sources, targets, edges.weights, len(ids), directed=options.directed
    )
    graph = replace(graph, ids=ids.to_list(), adjacency=adjacency)
    return replace(
        graph, sides=_sides(sources, targets, len(ids)), notes=(*notes, *merged, *graph.notes)
    )


def _sides(sources: Array, targets: Array, nodes: int) -> Array | None:
    sides = np.full(nodes, -1, np.int8)
    sides[sources] = 0
    sides[targets] = 1
    return None if sides[sources].any() else sides


def _near_twins(ids: pl.Series) -> list[str]:
    """Ids are exact text, but two that differ only in case or Unicode form are often one node."""
    twins = ids.filter(ids.str.normalize("NFKC").str.to_lowercase().is_duplicated())
    if twins.is_empty():
        return []
    return [
        f"Warning: {len(twins):,} ids differ from another only in case or Unicode form, and stay "
        f"separate nodes: {examples(sorted(twins, key=str.lower), 4)}."
    ]


def _with_nodes(
    graph: Graph, records: NodeRecords, strangers: pl.Series, options: ReadOptions
) -> Graph:
    frame, roles, role_notes = assign_roles(
        records.table, options.text, options.image, options.ignore, options.split
    )
    notes = records.notes + role_notes
    if len(strangers):
        if frame.width:
            frame = pl.concat([frame, frame.clear(len(strangers))])
        notes.append(
            f"Added {counted(len(strangers), 'node')} that only the edges name, with no label or "
            f"attributes: {examples(strangers)}."
        )
    split = options.split
    found = [column for column, role in roles.items() if role == "split"]
    if split is None and len(found) == 1:
        split = found[0]
        notes.append(f"Column {split!r} is taken as the split. --ignore it to draw a random one.")
    elif split is None and found:
        notes.append(f"Warning: {examples(found)} all look like splits. Choose one with --split.")
    features = None
    if options.features is not None:
        features = _features(read_matrix(options.features), records, len(strangers))
        layout = "sparse" if sp.issparse(features) else "dense"
        notes.append(f"Features: {counted(features.shape[1], f'{layout} column')}.")
    return replace(
        graph, nodes=frame, features=features, roles=roles, split=split, notes=tuple(notes)
    )


def _features(matrix: Matrix, records: NodeRecords, strangers: int) -> Matrix:
    if matrix.shape[0] != records.source_rows:
        raise SeesawError(
            f"The features have {matrix.shape[0]:,} rows and {records.table.name} has "
            f"{records.source_rows:,}. Give a row of features for each row of it, in its order."
        )
    if len(records.rows) < records.source_rows:
        matrix = matrix[records.rows]
    if not strangers:
        return matrix
    if sp.issparse(matrix):
        return compact(sp.vstack([matrix, sp.csr_array((strangers, matrix.shape[1]))]))
    return np.vstack([matrix, np.full((strangers, matrix.shape[1]), np.nan, np.float32)])


def _name(source: Any) -> str:
    """The file's name, or its folder's if the file is called something like edges.csv."""
    if not isinstance(source, str | os.PathLike):
        return "graph"
    path = Path(source).absolute()
    stem = path.name.split(".")[0]
    return (path.parent.name or stem) if stem.lower() in ("edges", "edgelist", "links") else stem
