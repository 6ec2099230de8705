"""Joining the nodes of edges, node tables and features by id."""

from dataclasses import replace

import numpy as np
import polars as pl
import scipy.sparse as sp

from seesaw import mapped
from seesaw.arrays import Matrix, compact
from seesaw.data.columns import as_text, rows_of
from seesaw.data.io.features import Features
from seesaw.data.io.keys import are_places, require_match, spelled_like
from seesaw.data.io.messages import Noted
from seesaw.data.io.nodes import NodeRecords
from seesaw.data.io.numbering import Numbered
from seesaw.data.io.options import needs_nodes
from seesaw.data.io.table import RawTable, stem_of
from seesaw.errors import SeesawError, a_few, counted
from seesaw.notes import Message


def joined_ids(
    records: list[NodeRecords], given: int, edges: Numbered, log: Noted, drop_unlisted: bool | None
) -> pl.Series:
    """Return the graph's ids: those that the tables list, and then any others that are kept.

    The first `given` records are of the user's tables, and any other is of the source's own.
    """
    ids = edges.ids
    if records:
        ids = pl.concat([each.ids for each in records[: given or None]]).unique(maintain_order=True)
        linked = pl.concat([*(each.ids for each in records[given:]), edges.ids])
        strangers = linked.filter(~linked.is_in(ids.implode())).unique(maintain_order=True)
        nodes, names = counted(len(strangers), "node"), a_few(strangers)
        which = Message("{nodes} that no node table lists: {ids}.", nodes=nodes, ids=names)
        if names and drop_unlisted:
            log.note("dropped-nodes", "Dropped {which}", which=which)
        elif names and any(not side.is_in(ids.implode()).any() for side in edges.side_ids()):
            log.note("bare-side", "One side has no attributes. Added {which}", which=which)
        elif names:
            tell, verb = (log.warn, "added") if len(strangers) > len(ids) else (log.note, "Added")
            template = "{verb} {which} `drop_unlisted=True` leaves such nodes out."
            tell("unlisted-nodes", template, verb=verb, which=which)
        ids = ids if drop_unlisted else pl.concat([ids, strangers])
    if ids.str.contains(r"[A-Z[:^ascii:]]").any():
        twins = ids.filter(ids.str.normalize("NFKC").str.to_lowercase().is_duplicated())
        if names := a_few(sorted(twins, key=str.lower), 4):
            template = "{count:,} ids differ only in case or Unicode form, and stay apart: {ids}."
            log.warn("similar-ids", template, count=len(twins), ids=names)
    return ids


def joined_table(tables: list[NodeRecords], ids: pl.Series, log: Noted) -> RawTable:
    """Join node tables into one, with a row for each of `ids` and blanks where one lacks it.

    Columns that share a name are merged if they agree, and are renamed if they don't.
    """
    columns: dict[str, pl.Series] = {}
    for records in tables:
        rows, file = pl.Series(rows_of(ids, records.ids)).replace(-1, None), records.table.name
        for column in mapped.rows_at(records.table.frame, rows):
            name = column.name
            if (first := columns.get(name)) is not None and _agree(first, column):
                column = as_text(first).fill_null(as_text(column)) if first.has_nulls() else first
            elif first is not None:
                while name in columns:
                    name = f"{stem_of(file)}.{name}"
                template = "two tables differ in {column!r}. That of {table} is now {name!r}."
                log.warn("shared-column", template, column=column.name, table=file, name=name)
            columns[name] = column
    name = " and ".join(dict.fromkeys(records.table.name for records in tables))
    # Decimal commas are looked for if any of the files could hold them.
    home = max((each.table for each in tables), key=lambda table: table.separator not in ("", ","))
    return replace(home, name=name, frame=pl.DataFrame(columns), notes=log.notes)


def _agree(first: pl.Series, second: pl.Series) -> bool:
    if first.dtype.is_nested() or second.dtype.is_nested():
        return first.equals(second) and not first.has_nulls()
    return bool((as_text(first) == as_text(second)).all())


def joined_features(
    features: Features, first: NodeRecords | None, ids: pl.Series, log: Noted
) -> Matrix:
    """Return a row of features for each of `ids`. Rows without ids follow the `first` table."""
    matrix, (height, width) = features.matrix, features.matrix.shape
    if features.ids is not None:
        named = spelled_like(as_text(features.ids), ids)
        require_match(named, ids, "the features")
        if len(unused := named.filter(~named.is_in(ids.implode()))):
            template = "Left out the features of {count} not in the graph: {ids}."
            count = counted(len(unused), "id")
            log.note("unused-features", template, count=count, ids=a_few(unused))
    elif first is None and are_places(ids, height):
        named = pl.int_range(height, eager=True).cast(pl.String)
        log.note("ids-by-place", "The features have no ids, so they belong to the nodes 0, 1, ...")
    elif first is None:
        raise needs_nodes("features")
    elif height != len(named := first.row_ids[: first.table.listed_rows]):
        raise SeesawError(
            f"The features have {height:,} rows and {first.table.name} has {len(named):,}. Give a "
            "row of features for each row of it, in its order."
        )
    firsts = named.is_first_distinct().arg_true().to_numpy().astype(np.int64)
    if len(firsts) < len(named):
        twins = matrix[firsts[rows_of(named, named[firsts])]]
        if odd := a_few(named[np.flatnonzero(abs(twins - matrix).sum(axis=1) > 0)]):
            raise SeesawError(f"The features differ for the same id: {odd}. Keep one of them.")
    rows = np.r_[firsts, -1][rows_of(ids, named[firsts])]
    kind = "indexed" if features.are_indices else "sparse" if sp.issparse(matrix) else "dense"
    blank = f", blank for {counted(int(np.sum(rows < 0)), 'node')}" if rows.min() < 0 else ""
    columns = counted(width, f"{kind} column")
    log.note("features", "Features: {columns}{blank}.", columns=columns, blank=blank)
    if features.are_indices and np.ptp(matrix.sum(axis=1)) == 0 and matrix.sum() > height:
        log.warn(
            "indices-or-vectors",
            "the features' lists are all as long, and were read as indices. If they are vectors, "
            "write their numbers with a decimal point.",
        )
    if np.array_equal(rows, np.arange(height)):
        return matrix
    if sp.issparse(matrix):
        return compact(sp.vstack([matrix, sp.csr_array((1, width))], "csr")[rows])
    return mapped.by_rows(
        lambda own: np.where(own[:, None] < 0, np.float32(np.nan), matrix[own]), rows
    )
