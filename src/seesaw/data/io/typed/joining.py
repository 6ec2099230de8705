"""Joining the edge lists and the node tables of a graph whose nodes are of several kinds."""

from dataclasses import replace
from typing import Any

import polars as pl

from seesaw.data.io.options import ReadOptions, needs_nodes
from seesaw.data.io.table import RawTable
from seesaw.data.io.typed import kinds
from seesaw.data.io.typed.edge_lists import EdgeList, found
from seesaw.errors import SeesawError, a_few, counted, unknown

_KIND = "node_type"  # the column of kinds, where no table has one


def joined_by_kind(
    lists: list[EdgeList], tables: list[RawTable], options: ReadOptions
) -> tuple[pl.DataFrame, RawTable, str, bool]:
    """Return the edges, one table of all nodes, and the name of its column of kinds.

    The last value says whether the ids in both have their kind before them.
    """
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
            f"Nodes of different kinds share the ids {a_few(clashes.unique().sort(), 3)}, and "
            "in training none did. Give those nodes other ids, or train the model again."
        )

    def full(frame: pl.DataFrame) -> pl.Series:
        both = frame["kind"] + ":" + frame["id"]
        return both.zip_with(frame["kind"] != "", frame["id"]) if is_prefixed else frame["id"]

    bare = every[len(listed) :].filter(pl.col("kind") != "")
    if len(bare) and not options.drop_unlisted:
        extra = RawTable(lists[0].table.name, pl.DataFrame())
        if len(odd := bare.filter(pl.col("kind").is_in(listed["kind"].implode()))):
            template = "Added {nodes} that no node table lists: {ids}."
            count = counted(len(odd), "node")
            extra.note("unlisted-nodes", template, nodes=count, ids=a_few(full(odd)))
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


def _column_of_kinds(tables: list[RawTable], lists: list[EdgeList], options: ReadOptions) -> str:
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
