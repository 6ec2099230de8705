"""Joining node tables and features by id."""

from dataclasses import replace

import numpy as np
import polars as pl
import scipy.sparse as sp

from seesaw.arrays import Array, Matrix, compact
from seesaw.data.columns import as_text, rows_of
from seesaw.data.io.matrices import Features
from seesaw.data.io.nodes import NodeRecords, require_match, spelled_like
from seesaw.data.io.options import needs_nodes
from seesaw.data.io.table import Table
from seesaw.errors import SeesawError, counted, examples
from seesaw.notes import Note


def joined_table(tables: list[NodeRecords], ids: pl.Series) -> Table:
    """Join node tables into one, with a row for each of `ids` and blanks where one lacks it.

    Columns that share a name are merged if they agree, and are renamed if they don't.
    """
    columns: dict[str, pl.Series] = {}
    notes = []
    for records in tables:
        rows = pl.Series(rows_of(ids, records.ids)).replace(-1, None)
        for column in records.table.frame:
            name, column = column.name, column.gather(rows)
            if name in columns and _agree(columns[name], column):
                column = (
                    as_text(columns[name]).fill_null(as_text(column))
                    if columns[name].has_nulls()
                    else columns[name]
                )
            elif name in columns:
                while name in columns:
                    name = f"{records.table.stem}.{name}"
                notes.append(
                    Note.warning(
                        "shared-column",
                        "two tables differ in {column!r}. That of {file} is now {renamed!r}.",
                        column=column.name,
                        file=records.table.name,
                        renamed=name,
                    )
                )
            columns[name] = column.alias(name)
    return replace(
        tables[0].table,
        name=" and ".join(dict.fromkeys(records.table.name for records in tables)),
        frame=pl.DataFrame(list(columns.values())),
        decimal_comma=any(records.table.decimal_comma for records in tables),
        notes=notes,
    )


def _agree(first: pl.Series, second: pl.Series) -> bool:
    if first.dtype.is_nested() or second.dtype.is_nested():
        return first.equals(second) and not first.has_nulls()
    return bool((as_text(first) == as_text(second)).all())


def joined_features(
    features: Features, first: NodeRecords | None, ids: pl.Series
) -> tuple[Matrix, list[Note]]:
    """Return a row of features for each of `ids`. Rows without ids follow the `first` table."""
    matrix, notes = features.matrix, []
    if features.ids is not None:
        named = spelled_like(as_text(features.ids), ids)
        require_match(named, ids, "the features")
        if len(unused := named.filter(~named.is_in(ids.implode()))):
            count = counted(len(unused), "id")
            notes.append(
                Note(
                    "unused-features",
                    "Left out the features of {count} not in the graph: {ids}.",
                    count=count,
                    ids=examples(unused),
                )
            )
    elif first is None:
        raise needs_nodes("features")
    elif matrix.shape[0] != len(named := first.row_ids):
        raise SeesawError(
            f"The features have {matrix.shape[0]:,} rows and {first.table.name} has "
            f"{len(named):,}. Give a row of features for each row of it, in its order."
        )
    firsts = named.is_first_distinct().arg_true().to_numpy()
    if len(firsts) < len(named):
        twins = matrix[firsts[rows_of(named, named[firsts])]]
        if len(odd := np.flatnonzero(abs(twins - matrix).sum(axis=1) > 0)):
            raise SeesawError(
                f"The features differ for the same id: {examples(named[odd])}. Keep one of them."
            )
    rows = rows_of(ids, named[firsts])
    rows = np.where(rows < 0, -1, firsts[rows].astype(np.int64))
    if features.are_indices and np.ptp(matrix.sum(axis=1)) == 0 and matrix.sum() > matrix.shape[0]:
        notes.append(
            Note.warning(
                "indices-or-vectors",
                "the features' lists are all as long, and were read as indices. If they are "
                "vectors, write their numbers with a decimal point.",
            )
        )
    kind = "indexed" if features.are_indices else "sparse" if sp.issparse(matrix) else "dense"
    blank = f", blank for {counted(int(np.sum(rows < 0)), 'node')}" if rows.min() < 0 else ""
    columns = counted(matrix.shape[1], f"{kind} column")
    summary = Note("features", "Features: {columns}{blank}.", columns=columns, blank=blank)
    return _gathered(matrix, rows), [summary, *notes]


def _gathered(matrix: Matrix, rows: Array) -> Matrix:
    """Return the given rows of a matrix, with a blank row for each -1."""
    if np.array_equal(rows, np.arange(matrix.shape[0])):
        return matrix
    if sp.issparse(matrix):
        return compact(sp.vstack([matrix, sp.csr_array((1, matrix.shape[1]))], "csr")[rows])
    return np.where(rows[:, None] < 0, np.float32(np.nan), matrix[rows])
