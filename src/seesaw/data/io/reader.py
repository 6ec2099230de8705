"""Reading a plain graph, whose long edge list may take the fast path."""

import os
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from seesaw.data.graph import Graph
from seesaw.data.io.assembly import assembled, name_of, summarised
from seesaw.data.io.bulk import LongFile, long_forms
from seesaw.data.io.edges import EdgeRecords, read_edges
from seesaw.data.io.files import File, files_in
from seesaw.data.io.formats.detect import open_source
from seesaw.data.io.formats.source import Source
from seesaw.data.io.keys import without_point_zero
from seesaw.data.io.numbering import NotPlainError, Numbered, number_ends
from seesaw.data.io.options import ReadOptions
from seesaw.data.io.table import RawTable
from seesaw.data.io.tables import is_from, open_table
from seesaw.data.reading import Reading
from seesaw.errors import SeesawError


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
    if not source.key:
        edges = replace(edges, numbered=through_floats(edges.numbered, source.edges))
    graph = assembled(source, edges, tables, options, merges=True).graph
    return summarised(replace(graph, name=name_of(given)), source.edges.notes)


def _opened(given: Any, tables: list[RawTable], options: ReadOptions) -> tuple[Source, EdgeRecords]:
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


def through_floats(numbered: Numbered, log: RawTable) -> Numbered:
    """Take off the ".0" that a trip through floats left on all the ids of a side."""
    if not numbered.ids[:2].str.contains(r"\.0+$").any():
        return numbered
    whole = [without_point_zero(numbered.side(index)) for index in (0, 1)]
    # Only if that leaves no dot in either column: 2.0 beside 2.1 is a name.
    if any(side.str.contains(".", literal=True).any() for side in whole):
        return numbered
    log.note("float-ids", "Read the ids of {file} without their '.0'.")
    return number_ends(*whole)
