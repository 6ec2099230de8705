"""Reading each of a dataset's edge lists: its ends, and the columns that the options name."""

import os
from dataclasses import dataclass, replace
from typing import Any

import polars as pl

from seesaw.data.columns import as_text, column_if_any
from seesaw.data.io.edges import EdgeRecords, read_edges
from seesaw.data.io.ends import has_header, named_ends
from seesaw.data.io.files import File
from seesaw.data.io.formats.detect import open_source
from seesaw.data.io.formats.source import Source
from seesaw.data.io.options import ReadOptions
from seesaw.data.io.reader import through_floats
from seesaw.data.io.table import RawTable, stem_of
from seesaw.data.io.times import clock_beside, with_clock
from seesaw.errors import SeesawError, unknown
from seesaw.notes import Message

_SIDES = ("source", "src", "from", "head"), ("target", "dst", "to", "tail")


@dataclass(frozen=True)
class EdgeList:
    source: Source
    table: RawTable  # with all its columns
    records: EdgeRecords
    types: pl.Series  # "" where the edges have none
    kinds: tuple[pl.Series | None, ...]  # of the sources and the targets, where the list says
    marks: tuple[str, ...]  # the columns that hold those types and kinds

    @property
    def end_names(self) -> list[str]:
        return [str(self.records.reading.source), str(self.records.reading.target)]

    def ids(self, side: int) -> pl.Series:
        return self.records.numbered.side(side)


def found(table: RawTable, name: str | None) -> pl.Series | None:
    """Return the table's column of this name, or None if it has none."""
    return column_if_any(table.frame, name) if name and isinstance(name, str) else None


def each_of(given: Any) -> list[tuple[Any, Any]]:
    """Return the key and the source of each list: of one, a list of them, or a dict of them."""
    if isinstance(given, dict):
        return list(given.items())
    return [(None, each) for each in (given if is_several(given) else [given])]


def read_edge_lists(keyed: list[tuple[Any, Any]], options: ReadOptions) -> list[EdgeList]:
    """Read sources whose keys are None, their types, or triples of a kind, a type and a kind."""
    if not keyed:
        raise SeesawError("The dict of edges is empty. Give a table for each type of edge.")
    sources = [opened(each, key, options) for key, each in keyed]
    for name in options.edge_columns:
        # A new log may come without its labels and its split.
        is_optional = name in (options.edge_label, options.edge_split) and options.like.has_edges
        if not is_optional and all(found(source.edges, name) is None for source in sources):
            if name == options.edge_type and sources[1:]:
                continue  # then each file's name is its type
            columns = dict.fromkeys(c for source in sources for c in source.edges.frame.columns)
            raise unknown("column", name, columns, f" in {sources[0].edges.name}")
    return [_read(source, key, options) for source, (key, _) in zip(sources, keyed, strict=True)]


def is_several(given: Any) -> bool:
    """Return whether this is several edge lists, and not one list of pairs."""
    if isinstance(given, list | tuple) and given:
        return all(
            isinstance(each, str | os.PathLike | Source) or hasattr(each, "columns")
            for each in given
        )
    return isinstance(given, dict)


def opened(given: Any, key: Any, options: ReadOptions) -> Source:
    if isinstance(given, str | os.PathLike):
        given = File.open(given, options.encoding)
    source = open_source(given, options.format)
    asked = {name.casefold() for name in options.edge_columns}

    def is_header(row: list[str]) -> bool:
        return bool(named_ends(row) or asked & {cell.casefold() for cell in row})

    table = source.edges.below_banner(is_header)
    if (
        table.is_text
        and table.frame.width > 1
        and (is_header(table.names) or has_header(table, None))
    ):
        table = table.with_header()
    name = table.name if key is None or isinstance(given, File | Source) else f"the edges {key!r}"
    return replace(source, edges=replace(table, name=name, is_text=False))


def _read(source: Source, key: Any, options: ReadOptions) -> EdgeList:
    table, height = source.edges, source.edges.frame.height
    if not (key is None or isinstance(key, str) or (isinstance(key, tuple) and len(key) == 3)):
        raise SeesawError(
            f"The key {key!r} names no type of edge. Write it as 'rates', or as "
            "('user', 'rates', 'movie')."
        )
    used = [c.name for name in options.edge_columns if (c := found(table, name)) is not None]
    if options.joins_clock and (day := found(table, options.edge_time)) is not None:
        clock = clock_beside(table.frame, day.name)
        if clock and clock not in (*used, *options.ignore):
            joined = with_clock(day, table.frame[clock])
            table = replace(table, frame=table.frame.with_columns(joined).drop(clock))
    if (label := found(table, options.edge_label)) is not None:
        inputs = options.source, options.target, options.weight, options.edge_time
        for name in (*inputs, options.edge_type, *options.edge_attributes):
            if (column := found(table, name)) is not None and column.name == label.name:
                template = (
                    "{column!r} is the `edge_label`, so it cannot also be an input. Name it once."
                )
                raise SeesawError(Message(template, column=label.name))
    own = {
        name: column.name
        for name in ("source", "target", "weight")
        if (column := found(table, vars(options)[name])) is not None
    }
    # Among several lists, an option may name a column of only some of them.
    asked: dict[str, Any] = {
        name: own.get(name) for name in ("source", "target", "weight") if options.is_several
    }
    stated = [_kinds_of_side(table, names, vars(options)[names[0]]) for names in _SIDES]
    used += [column.name for column in stated if column is not None]
    rest = replace(table, frame=table.frame.drop(set(used) - set(own.values())))
    is_two_kinds = bool(options.has_kinds or options.is_bipartite)
    # The kinds get their prefixes later, and several lists may have ends of any names.
    is_open = options.bipartite is None and not (is_two_kinds or options.is_several or source.key)
    asked["bipartite"] = None if is_open else False
    records = read_edges(rest, None, replace(options, **asked), has_kinds=is_two_kinds)
    if not source.key:
        records = replace(records, numbered=through_floats(records.numbered, table))

    def constant(value: object) -> pl.Series:
        return pl.repeat(str(value), height, dtype=pl.String, eager=True)

    kinds = [None if c is None or not options.has_kinds else as_text(c) for c in stated]
    if isinstance(key, tuple):
        kinds, key = [constant(key[0]), constant(key[2])], key[1]
    if (column := found(table, options.edge_type)) is not None:
        types = as_text(column).fill_null("")
    else:
        types = constant(key or (stem_of(table.name) if options.edge_type else ""))
    marks = tuple(own.name for own in (column, *stated) if own is not None)
    return EdgeList(source, table, records, types, tuple(kinds), marks)


def _kinds_of_side(table: RawTable, names: tuple[str, ...], own: str | None) -> pl.Series | None:
    tried = (f"{name}_{word}" for name in (own, *names) if name for word in ("type", "kind"))
    return next((c for name in tried if (c := found(table, name)) is not None), None)
