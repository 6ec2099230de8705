"""An edge list: which row is the header, and which columns are the ends and the weight."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from seesaw.arrays import Array
from seesaw.errors import SeesawError, examples
from seesaw.io.table import Table

_END_NAMES = (
    ("source", "target"),
    ("src", "dst"),
    ("src", "dest"),
    ("src", "tgt"),
    ("source", "destination"),
    ("origin", "destination"),
    ("from", "to"),
    ("start", "end"),
    ("head", "tail"),
    ("citing", "cited"),
)
_HEADER_WORD = re.compile(r"(node|vertex|id|user|item|name|parent|child|sender|receiver)?[12ab]?")
_WEIGHT_RANGE = 1e-30, 1e30  # sums of these stay within float32


@dataclass(frozen=True)
class EdgeRecords:
    sources: pl.Series
    targets: pl.Series
    weights: Array | None
    columns: list[str]
    notes: list[str]


def read_edges(
    table: Table,
    nodes: Table | None,
    source: str | None = None,
    target: str | None = None,
    weight: str | None = None,
    ignore: Sequence[str] = (),
) -> EdgeRecords:
    table = table.below_banner(_named_ends)
    notes = list(table.notes)
    no_edges = SeesawError(f"{table.name} has no edges. Give it one for each pair of linked nodes.")
    if not table.frame.height:
        raise no_edges
    if table.frame.width < 2:
        raise SeesawError(
            f"{table.name} has one column, and an edge needs two: a source and a target, "
            "separated by a comma, a tab or a space."
        )
    if table.is_text:
        if {source, target, weight} & set(table.first_row) or _has_header(table, nodes):
            table = table.with_header()
        else:
            notes.append(
                f"{table.name} seems to have no header, so its first row "
                f"({examples(table.first_row, 3)}) is an edge. If not, name a column with --source."
            )
    if not table.frame.height:
        raise no_edges
    columns = table.frame.columns
    source, target, weight = (name and table.column(name).name for name in (source, target, weight))
    likely = (c for c in columns if re.fullmatch(r"(?i)weights?(:\w+)?", c) and c not in ignore)
    weight = weight or next(likely, None)
    source, target = _ends(table, source, target, weight)
    if (source, target) != ("source", "target"):
        notes.append(f"Edges run from column {source!r} to column {target!r}.")
    if weight is not None:
        notes.append(f"Edge weights come from column {weight!r}.")
    if others := [column for column in columns if column not in (source, target, weight)]:
        hint = "" if weight else " Name one with --weight to weigh the edges by it."
        notes.append(f"Ignored in {table.name}: {examples(others)}.{hint}")
    weights = None if weight is None else _weights(table, weight)
    return EdgeRecords(table.ids(source), table.ids(target), weights, columns, notes)


def _plain(name: str) -> str:
    """`~from`, `Source ID` and `:START_ID(User)` as from, source and start."""
    letters = re.sub(r"\(.*\)$|[\W_]", "", name.lower())
    return re.sub(r"(?<=...)(node)?(id)?$|(?<=^to)(node)?(id)?$", "", letters, count=1)


def _named_ends(names: list[str]) -> tuple[str, str] | None:
    by_plain = {_plain(name): name for name in reversed(names)}
    pairs = (pair for pair in _END_NAMES if set(pair) <= set(by_plain))
    return next(((by_plain[first], by_plain[second]) for first, second in pairs), None)


def _ends(
    table: Table, source: str | None, target: str | None, weight: str | None
) -> tuple[str, str]:
    columns = table.frame.columns
    free = [column for column in columns if column not in (source, target, weight)]
    is_numbering = free and free[0].lower() in ("column_1", "unnamed: 0", "id", "index", "#")
    if (
        is_numbering
        and len(free) > 2
        and free[1] != "column_2"
        and table.frame[free[0]].is_unique().all()
    ):
        free = free[1:]
    named = _named_ends(columns) or (None, None)
    source = source or (named[0] if named[0] in free else None)
    target = target or (named[1] if named[1] in free else None)
    rest = (column for column in free if column not in (source, target))
    source, target = source or next(rest, None), target or next(rest, None)
    if source is None or target is None or source == target:
        raise SeesawError(
            f"An edge needs two different columns of {table.name} ({examples(columns)}). "
            "Name them with --source and --target."
        )
    return source, target


def _has_header(table: Table, nodes: Table | None) -> bool:
    first, body = table.first_row, table.frame.slice(1)
    if _named_ends(first) or (not first[0] and len(first) > 2):
        return True
    is_word = pl.Series(first).cast(pl.Float64, strict=False).is_null()
    ends = first[:2]
    if not is_word[:2].all():
        return False
    for cell, word, column in zip(first, is_word, body, strict=True):
        above_numbers = len(column) > 2 and not column.cast(pl.Float64, strict=False).has_nulls()
        if cell and word and above_numbers:
            return True
    if _occur(ends, body[:, :2]):
        return False
    if nodes is not None:
        return not _occur([end for end in ends if end != "id"], nodes.frame)
    return all(len(end) > 1 and _HEADER_WORD.fullmatch(_plain(end)) for end in ends)


def _occur(cells: list[str], frame: pl.DataFrame) -> bool:
    return any(column.dtype == pl.String and column.is_in(cells).any() for column in frame)


def _weights(table: Table, column: str) -> Array:
    if table.column(column).dtype.is_nested():
        raise SeesawError(f"Column {column!r} holds lists. Add --ignore {column}, or give numbers.")
    weights = table.numbers(column).to_numpy()
    usable = (weights == 0) | ((weights >= _WEIGHT_RANGE[0]) & (weights <= _WEIGHT_RANGE[1]))
    if len(bad := np.flatnonzero(~usable)):
        cell = table.column(column)[int(bad[0])]
        raise SeesawError(
            f"The weight on {table.place(int(bad[0]))} of {table.name} is "
            f"{'blank' if cell is None else repr(cell)}. Weights must be 0, or numbers "
            "from 1e-30 to 1e30: "
            f"mend it, drop that row, or add --ignore {column} to go without."
        )
    return weights
