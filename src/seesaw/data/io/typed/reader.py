"""Joining typed edge lists and node tables into a graph that holds a `Dataset`."""

from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from seesaw.arrays import Array
from seesaw.data.columns import as_text, rows_of
from seesaw.data.dataset import ALWAYS, Dataset
from seesaw.data.graph import Graph
from seesaw.data.io.cells import parsed
from seesaw.data.io.options import ReadOptions, needs_nodes
from seesaw.data.io.reader import name_of, read_graph, summarised
from seesaw.data.io.retyping import warn_of_differences
from seesaw.data.io.roles import infer
from seesaw.data.io.table import Table
from seesaw.data.io.tables import is_from, open_table
from seesaw.data.io.typed import kinds
from seesaw.data.io.typed.edge_lists import EdgeList, found, is_several, read_edge_lists
from seesaw.data.io.typed.hetero import from_hetero
from seesaw.data.io.typed.times import read_times
from seesaw.data.reading import STRUCTURE, ColumnReading, Reading, Role
from seesaw.data.schema import schema_note
from seesaw.errors import SeesawError, counted, examples, unknown
from seesaw.notes import Message

_KIND = "node_type"  # the column of kinds, where no table has one
# What the reader of plain graphs says of the flattened graph, and is not true of the dataset.
_OF_FLATTENING = (
    *("read", "isolated-nodes", "weights"),
    *("repeated-edges", "both-directions", "self-loops", "zero-weights"),
)


def read_any(given: Any, options: ReadOptions, like: Reading) -> Graph:
    """Read a graph, with a dataset if the options or the source ask for more than a plain one."""
    if is_from(given, "torch_geometric") and hasattr(given, "node_types"):
        given, options, label = from_hetero(given, options, options.edge_label or like.edge_label)
        return replace(read_any(given, options, like), label=label)
    taken = {name: vars(options)[name] or vars(like)[name] for name in STRUCTURE}
    options = replace(options, **taken, is_several=is_several(given), like=like)
    if not (any(taken.values()) or options.is_several or options.node_kinds):
        return read_graph(given, options, like)
    has_triples = isinstance(given, dict) and any(isinstance(key, tuple) for key in given)
    has_kinds = bool(options.node_type or options.node_kinds or has_triples)
    options = replace(options, has_kinds=has_kinds).following(like)
    if options.directed is None:
        options.directed = is_from(given, "networkx") and given.is_directed()
    return _read(given, options)


def _read(given: Any, options: ReadOptions) -> Graph:
    lists = read_edge_lists(given, options)
    first, like = lists[0], options.like
    log = replace(first.table, notes=[note for each in lists for note in each.table.notes])
    tables = [
        open_table(t, "the node table", of_nodes=True, encoding=options.encoding)
        for t in options.nodes
    ]
    flat = pl.concat(pl.DataFrame({"source": e.ids(0), "target": e.ids(1)}) for e in lists)
    source, column, is_prefixed = first.source, None, False
    if options.has_kinds or options.is_bipartite:
        if source.nodes is not None and not tables:
            tables, source = [source.nodes], replace(source, nodes=None)
        flat, table, column, is_prefixed = _with_kinds(lists, tables, options)
        tables = [table]
    elif options.node_time and not tables and source.nodes is None:
        raise needs_nodes("node_time")
    weights = _weights(lists)
    frame = flat if weights is None else flat.with_columns(weight=weights)
    edges = replace(log, frame=frame, separator="", notes=[])
    of_edges = {c for each in lists for c in each.table.frame.columns}
    of_nodes = {c for table in tables for c in table.names}
    plain = replace(
        options,
        source=None,
        target=None,
        weight=None,
        format=None,
        text=[name for name in options.text if name not in of_edges - of_nodes],
        ignore=[name for name in options.ignore if name not in of_edges - of_nodes],
        nodes=tables,
        id="id" if column else options.id,
        bipartite=False,
    )
    known = dict(like.columns) | ({column: ColumnReading("category")} if column else {})
    whole = replace(source, edges=edges, arrows=None if lists[1:] else source.arrows)
    graph = read_graph(whole, plain, Reading(id=like.id, split=like.split, columns=known))
    log.notes.extend(note for note in graph.notes if note.code not in _OF_FLATTENING)

    ends = np.column_stack([rows_of(side, graph.ids) for side in flat])
    columns, roles, readings = _edge_columns(lists, options, log)
    node_types = pl.repeat("", graph.num_nodes, dtype=pl.String, eager=True)
    if column:
        node_types = as_text(graph.nodes[column]).fill_null("")
    types = pl.concat(each.types for each in lists)
    times = _edge_times(lists, options, readings)
    dataset = Dataset(node_types, ends, types, columns, roles, weights, None, times)
    dataset = dataset.with_edges(np.flatnonzero(ends.min(axis=1) >= 0))
    weighed = next(
        (each for each in lists if each.records.weights is not None), first
    ).records.reading
    reading = replace(
        options.recorded(first.records.reading),
        weight=weighed.weight,
        weight_decimal=weighed.weight_decimal,
        **{name: vars(options)[name] for name in STRUCTURE},
        sides=kinds.side_names(first, options) if options.is_bipartite else (),
        id=options.id or like.id if column else graph.reading.id,
        split=graph.reading.split,
        columns=graph.reading.columns,
        edge_columns=readings,
        is_prefixed=is_prefixed,
    )
    warn_of_differences(reading, like, log, is_named=bool(options.weight))
    graph = replace(graph, dataset=dataset, reading=reading, name=name_of(given))
    graph = _with_node_times(graph, tables[0] if tables else log, options)
    return summarised(replace(graph, notes=(schema_note(graph), *log.notes)))


def _with_kinds(
    lists: list[EdgeList], tables: list[Table], options: ReadOptions
) -> tuple[pl.DataFrame, Table, str, bool]:
    """Return the edges and one table of all nodes, the name of its column of kinds, and whether
    the ids of both have their kind before them."""
    keys = options.node_kinds or [None] * len(tables)
    named = [
        t if k is None else replace(t, name=f"the nodes {k!r}")
        for t, k in zip(tables, keys, strict=True)
    ]
    nodes = [kinds.read_node_list(t, k, lists, options) for t, k in zip(named, keys, strict=True)]
    column = _column_of_kinds(tables, lists, options)
    frames = [pl.DataFrame({"kind": each.kinds, "id": each.ids}) for each in nodes]
    listed = pl.concat([pl.DataFrame(schema={"kind": pl.String, "id": pl.String}), *frames])
    listed = listed.unique(maintain_order=True)
    names = [each.key for each in nodes]
    by_key = {n.key: n.kinds[0] for n in nodes if names.count(n.key) == n.kinds.n_unique() == 1}
    sides: list[pl.DataFrame] = []
    for side in (0, 1):
        ids = pl.concat(each.ids(side) for each in lists)
        if options.is_bipartite and not options.has_kinds:
            of_ends: Any = kinds.side_names(lists[0], options)[side]
        else:
            of_ends = pl.concat(kinds.kinds_of_ends(each, side, listed, by_key) for each in lists)
        sides.append(pl.DataFrame({"kind": of_ends, "id": ids}))
    every = pl.concat([listed, *sides]).unique(maintain_order=True)
    clashes, like = every["id"].filter(every["id"].is_duplicated()), options.like
    is_prefixed = bool(
        len(clashes) or options.is_bipartite or options.node_kinds or like.is_prefixed
    )
    if len(clashes) and like.has_edges and like.node_type and not like.is_prefixed:
        raise SeesawError(
            f"Nodes of different kinds share the ids {examples(clashes.unique().sort(), 3)}, and "
            "in training none did. Give those nodes other ids, or train the model again."
        )

    def full(frame: pl.DataFrame) -> pl.Series:
        both = frame["kind"] + ":" + frame["id"]
        return both.zip_with(frame["kind"] != "", frame["id"]) if is_prefixed else frame["id"]

    bare = every[len(listed) :].filter(pl.col("kind") != "")
    if len(bare) and not options.drop_unlisted:
        extra = Table(lists[0].table.name, pl.DataFrame())
        if len(odd := bare.filter(pl.col("kind").is_in(listed["kind"].implode()))):
            template = "Added {nodes} that no node table lists: {ids}."
            count = counted(len(odd), "node")
            extra.note("unlisted-nodes", template, nodes=count, ids=examples(full(odd)))
        nodes.append(kinds.NodeList(extra, "id", bare["id"], bare["kind"]))
        frames.append(bare)
    if not nodes:
        raise needs_nodes("drop_unlisted")
    table = kinds.stacked(nodes, list(map(full, frames)), options, column)
    if len(clashes) and not options.is_bipartite:
        template = "Kinds share ids, so each id has its kind before it, as in {id!r}."
        table.note("prefixed-ids", template, id=table.frame["id"][0])
    table = replace(table, listed_rows=sum(map(len, frames[: len(tables)])))
    flat = pl.DataFrame({"source": full(sides[0]), "target": full(sides[1])})
    return flat, table, column, is_prefixed


def _column_of_kinds(tables: list[Table], lists: list[EdgeList], options: ReadOptions) -> str:
    if not options.node_type:
        taken = {name for table in tables for name in table.names}
        return next(name for count in range(99) if (name := _KIND + "_" * count) not in taken)
    headed = [replace(table, notes=[]).with_header() for table in tables]
    columns = [c for table in headed if (c := found(table, options.node_type)) is not None]
    is_stated = any(side is not None for each in lists for side in each.kinds)
    if not tables and not is_stated:
        raise needs_nodes("node_type")
    if not columns and len(tables) == 1 and not (is_stated or options.node_kinds):
        raise unknown("column", options.node_type, headed[0].names, f" in {headed[0].name}")
    return columns[0].name if columns else options.node_type


def _weights(lists: list[EdgeList]) -> Array | None:
    if all(each.records.weights is None for each in lists):
        return None
    parts = ((each.records.weights, len(each.types)) for each in lists)
    return np.concatenate([np.ones(count) if own is None else own for own, count in parts])


def _edge_columns(
    lists: list[EdgeList], options: ReadOptions, log: Table
) -> tuple[pl.DataFrame, dict[str, Role], dict[str, ColumnReading]]:
    """Return the edges' columns, the roles of the attributes among them, and how they were read."""
    frames = []
    for each in lists:
        own = [c.alias(n) for n in options.edge_columns if (c := found(each.table, n)) is not None]
        taken = [*each.end_names, *(found(each.table, c.name).name for c in own)]  # type: ignore[union-attr]
        others = each.table.frame.drop(taken, strict=False)
        frames.append(pl.DataFrame([each.ids(0).alias("\0"), *own, *others]))
    frame = kinds.one_below_another(frames).drop("\0")
    readings, known = dict[str, ColumnReading](), options.like.edge_columns
    for name in dict.fromkeys([*options.edge_attributes, *filter(None, [options.edge_label])]):
        if name not in frame.columns:
            continue
        how = known.get(name) or infer(frame[name], log)
        if name in options.text:
            how = ColumnReading("text")
        elif how.role in ("id", "split", "image"):  # it was asked for, so it is not left out
            how = ColumnReading(
                "number" if how.role == "id" and _is_numeric(frame[name]) else "category"
            )
        if name == options.edge_label and not (how.role == "number" and how.decimal == ","):
            continue  # a label keeps its spelling
        frame, readings[name] = frame.with_columns(parsed(frame[name], how, log).alias(name)), how
    roles = {name: readings[name].role for name in options.edge_attributes}
    if roles:
        said = ", ".join(f"{name!r} ({role})" for name, role in roles.items())
        log.note("edge-columns", "Columns on the edges: {columns}.", columns=said)
    return frame, roles, readings


def _is_numeric(column: pl.Series) -> bool:
    return column.cast(pl.Float64, strict=False).count() == column.count()


def _edge_times(
    lists: list[EdgeList], options: ReadOptions, readings: dict[str, ColumnReading]
) -> Array | None:
    if not (name := options.edge_time):
        return None
    parts, key = [], f"{name} as a time"  # the column may be an attribute too
    for each in lists:
        times = np.full(len(each.types), np.nan)
        if (column := found(each.table, name)) is not None:
            times, readings[key] = read_times(
                column, each.table, options.like.edge_columns.get(key)
            )
        # A whole type of edge may have no time, as a catalogue beside a log has none.
        is_timed = each.types.is_in(each.types.filter(~np.isnan(times)).unique().implode())
        if (is_blank := np.isnan(times) & is_timed.to_numpy()).any():
            raise each.table.error(
                "The time on {place} of {file} is blank. Fill in {column!r}, or remove that row.",
                place=each.table.place(int(is_blank.argmax())),
                column=name,
            )
        parts.append(times)
    if np.isnan(times := np.concatenate(parts)).all():
        raise SeesawError(Message("Column {name!r} is blank. Name another `edge_time`.", name=name))
    return np.where(np.isnan(times), ALWAYS, times)


def _with_node_times(graph: Graph, table: Table, options: ReadOptions) -> Graph:
    if not options.node_time:
        return graph
    assert graph.dataset is not None
    name = graph.column(options.node_time).name
    placed = replace(table, place=lambda row: f"the row of node {graph.ids[row]!r}")
    times, how = read_times(graph.nodes[name], placed, options.like.columns.get(name))
    return replace(
        graph,
        dataset=replace(graph.dataset, node_times=np.nan_to_num(times, nan=ALWAYS)),
        reading=replace(graph.reading, columns={**graph.reading.columns, name: how}),
    )
