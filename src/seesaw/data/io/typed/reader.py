"""Joining typed edge lists and node tables into a graph that holds a `Dataset`."""

import os
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from seesaw.data.columns import as_text
from seesaw.data.dataset import ALWAYS, Dataset
from seesaw.data.graph import Graph
from seesaw.data.io.assembly import assembled, name_of, summarised
from seesaw.data.io.edges import EdgeRecords
from seesaw.data.io.formats.objects import from_array
from seesaw.data.io.numbering import number_ends
from seesaw.data.io.options import ReadOptions, needs_nodes
from seesaw.data.io.reader import read_graph
from seesaw.data.io.retyping import warn_of_differences
from seesaw.data.io.sides import TwoKindsError
from seesaw.data.io.table import RawTable
from seesaw.data.io.tables import is_from, open_table
from seesaw.data.io.times import read_times
from seesaw.data.io.typed import kinds
from seesaw.data.io.typed.edge_columns import edge_columns, edge_times, edge_weights
from seesaw.data.io.typed.edge_lists import EdgeList, each_of, is_several, read_edge_lists
from seesaw.data.io.typed.joining import joined_by_kind
from seesaw.data.io.typed.pyg import from_any_pyg
from seesaw.data.io.typed.split_folder import from_split_files, split_files
from seesaw.data.reading import STRUCTURE, ColumnReading, Reading
from seesaw.data.schema import schema_note
from seesaw.data.times import END_OF_DAY, are_days
from seesaw.errors import SeesawError
from seesaw.notes import Message, Note

_SIDE = r"^[^:/\s][^:]*:[^/\s]"  # as in user:7, and not in a title or an address
_CLOCK = r"(^|[\sT])\d\d?:\d\d"


def read_any(given: Any, options: ReadOptions, like: Reading) -> Graph:
    """Read a graph, with a dataset if the options or the source ask for more than a plain one."""
    if is_from(given, "torch_geometric") and hasattr(given, "to_dict"):
        given, options, label = from_any_pyg(given, options, like)
        return replace(read_any(given, options, like), label=label)
    if isinstance(given, np.ndarray) or is_from(given, "torch"):
        is_listed = options.nodes or options.bipartite or like.bipartite
        given = from_array(given, None if is_listed else getattr(options.features, "shape", [0])[0])
    if files := split_files(given):
        sources, options = from_split_files(files, options)
        return replace(read_any(sources, options, like), name=Path(given).absolute().name)
    asked, is_typed = settled(given, options, like)
    try:
        return _read(given, asked) if is_typed else read_graph(given, asked, like)
    except TwoKindsError as error:
        template = (
            "{ends[0]!r} and {ends[1]!r} share ids, and are taken for two kinds of node. If they "
            "are one, add `bipartite=False`."
        )
        note = Note("two-kinds", template, ends=error.args)
    if isinstance(given, str | os.PathLike) and Path(given).is_fifo():
        raise SeesawError(
            Message("A pipe cannot be read twice, so add `bipartite=True`. {note}", note=note)
        )
    graph = read_any(given, replace(options, bipartite=True), like)
    return replace(graph, notes=(graph.notes[0], note, *graph.notes[1:]))


def settled(given: Any, options: ReadOptions, like: Reading) -> tuple[ReadOptions, bool]:
    """Return the options with what `like` and the source add, and whether they make a dataset."""
    taken = {name: vars(options)[name] or vars(like)[name] for name in STRUCTURE}
    options = replace(options, **taken, is_several=is_several(given), like=like)
    is_typed = any(taken.values()) or options.is_several or options.node_kinds or like.is_prefixed
    if not (is_typed or (options.is_bipartite and _lacks_sides(options))):
        return options, False
    has_triples = isinstance(given, dict) and any(isinstance(key, tuple) for key in given)
    has_kinds = bool(options.node_type or options.node_kinds or has_triples)
    options = replace(options, has_kinds=has_kinds).following(like)
    if options.directed is None:
        options.directed = is_from(given, "networkx") and given.is_directed()
    return options, True


def _lacks_sides(options: ReadOptions) -> bool:
    """Return whether a node table has the user's raw ids, and none that begins with a side."""
    if options.like.has_edges:
        return False  # it is read as in training
    for given in options.nodes:
        table = open_table(given, "the node table", of_nodes=True, encoding=options.encoding)
        texts = (
            column.drop_nulls() for column in table.frame.head(100) if column.dtype == pl.String
        )
        sided = (column.str.contains(_SIDE) & ~column.str.contains(_CLOCK) for column in texts)
        if not any(2 * each.sum() > len(each) for each in sided):
            return True
    return False


def _read(given: Any, options: ReadOptions) -> Graph:
    lists = read_edge_lists(each_of(given), options)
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
        flat, table, column, is_prefixed = joined_by_kind(lists, tables, options)
        tables = [table]
    elif options.node_time and not tables and source.nodes is None:
        raise needs_nodes("node_time")
    weights, numbered = edge_weights(lists), number_ends(flat["source"], flat["target"])
    whole = replace(source, edges=log, arrows=None if lists[1:] else source.arrows)
    edges, of_nodes = (
        EdgeRecords(numbered, weights, [], Reading()),
        _of_nodes(options, lists, tables, column),
    )
    graph, ends = assembled(whole, edges, tables, of_nodes, merges=False)
    columns, roles, readings = edge_columns(lists, options, log)
    node_types = pl.repeat("", graph.num_nodes, dtype=pl.String, eager=True)
    if column:
        node_types = as_text(graph.nodes[column]).fill_null("")
    types = pl.concat(each.types for each in lists)
    times, is_lost = edge_times(lists, options, readings, log)
    if is_lost.any():  # with no time of its own, such an edge can neither teach nor be scored
        marks = {options.edge_label, options.edge_split} & {*columns.columns}
        columns = columns.with_columns(pl.when(~pl.Series(is_lost)).then(name) for name in marks)
    dataset = Dataset(node_types, ends, types, columns, roles, weights, None, times)
    dataset = dataset.with_edges(np.flatnonzero(ends.min(axis=1) >= 0))
    if options.spread:
        dataset = options.spread.summarised(node_types, types)
    own = [each.records.reading for each in lists]
    weighed = next((each for each in own if each.weight), own[0])
    reading = replace(
        options.recorded(own[0]),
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
    evident = (each.records.time for each in lists if each.records.time and not options.edge_time)
    graph = replace(graph, dataset=dataset, reading=reading, evident_time=next(evident, None))
    graph = replace(graph, name=name_of(given))
    graph = _with_node_times(graph, replace(tables[0] if tables else log, notes=log.notes), options)
    return summarised(graph, [schema_note(graph), *log.notes])


def _of_nodes(
    options: ReadOptions, lists: list[EdgeList], tables: list[RawTable], kinds: str | None
) -> ReadOptions:
    """Return the options that are about the node tables, which may have a column of `kinds`."""
    of_edges = {name for each in lists for name in each.table.frame.columns}
    of_edges -= {name for table in tables for name in table.names}
    like, more = options.like, {kinds: ColumnReading("category")} if kinds else {}
    return replace(
        options,
        text=[name for name in options.text if name not in of_edges],
        ignore=[name for name in options.ignore if name not in of_edges],
        nodes=tables,
        id="id" if kinds else options.id,
        like=Reading(id=like.id, split=like.split, columns={**like.columns, **more}),
    )


def _with_node_times(graph: Graph, table: RawTable, options: ReadOptions) -> Graph:
    if not options.node_time:
        return graph
    assert graph.dataset is not None
    name = graph.column(options.node_time).name
    placed = replace(table, place=lambda row: f"the row of node {graph.ids[row]!r}")
    times, how = read_times(
        graph.nodes[name], placed, options.like.columns.get(name), most_lost=0.05
    )
    both: dict[str, Any] = {
        "node_times": np.nan_to_num(times, nan=ALWAYS),
        "edge_times": graph.dataset.edge_times,
    }
    # Beside times of day, a bare date may stand for any time up to its end.
    daily = {name: own for name, own in both.items() if own is not None and are_days(own)}
    if len(daily) == 1 and graph.dataset.edge_times is not None:
        both |= {name: own + END_OF_DAY for name, own in daily.items()}
    return replace(
        graph,
        dataset=replace(graph.dataset, **both),
        reading=replace(graph.reading, columns={**graph.reading.columns, name: how}),
    )
