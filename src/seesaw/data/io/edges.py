"""Reading and checking the ends and weights of an edge list."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from seesaw.arrays import Array
from seesaw.data.io.bulk import LongFile
from seesaw.data.io.ends import choose_ends, has_header, named_ends, seem_two_kinds
from seesaw.data.io.numbering import NotPlainError, Numbered, number_ends
from seesaw.data.io.table import INDEX, Table
from seesaw.errors import SeesawError, examples
from seesaw.notes import Message, Note

_FEW_EDGES = _FEW_NODES = 20
_WEIGHT_RANGE = 1e-30, 1e30  # sums of these stay within float32


@dataclass(frozen=True)
class EdgeRecords:
    numbered: Numbered
    weights: Array | None
    columns: list[str]
    notes: list[Note]


def read_edges(
    table: Table,
    nodes: Table | None,
    source: str | None = None,
    target: str | None = None,
    weight: str | None = None,
    ignore: Sequence[str] = (),
    *,
    weighted: bool = True,
    bipartite: bool = False,
    whole: LongFile | None = None,
) -> EdgeRecords:
    """Return the ends and weights of a table of edges, with notes on what was guessed.

    If `whole` is given, `table` is only the head of that file, and all its edges are returned.
    """
    table = table.below_banner(named_ends)
    no_edges = SeesawError(f"{table.name} has no edges. Give it one for each pair of linked nodes.")
    if not table.frame.height:
        raise no_edges
    if table.frame.width < 2:
        raise SeesawError(
            f"{table.name} has one column, and an edge needs two: a source and a target, "
            "separated by a comma, a tab or a space."
        )
    is_headless = table.is_text and not (
        {source, target, weight} & set(table.first_row) or has_header(table, nodes)
    )
    if table.is_text and not is_headless:
        table = table.with_header()
    if not table.frame.height:
        raise no_edges
    columns = table.frame.columns
    source, target, weight = (name and table.column(name).name for name in (source, target, weight))
    likely = (c for c in columns if re.fullmatch(r"(?i)weights?(:\w+)?", c) and c not in ignore)
    weight = weight or (next(likely, None) if weighted else None)
    is_guessed = not (source or target or named_ends(columns))
    is_settled = bool((source and target) or named_ends(columns))
    source, target = choose_ends(table, source, target, weight)
    if whole:
        if not is_settled and {source, target} != {*[c for c in columns if c != weight][:2]}:
            raise NotPlainError  # what looks like row numbers in the head may repeat further down
        numbered = whole.ends(table, source, target)
    else:
        numbered = number_ends(table.ids(source), table.ids(target))
    notes = [*table.notes, *([_headless_note(table, numbered.ends)] if is_headless else [])]
    if (source, target) != ("source", "target"):
        notes.append(
            Note(
                "ends",
                "Edges run from column {source!r} to column {target!r}.",
                source=source,
                target=target,
            )
        )
    if weight is not None:
        notes.append(Note("weights", "Edge weights come from column {column!r}.", column=weight))
    if others := [column for column in columns if column not in (source, target, weight, INDEX)]:
        notes.append(_ignored_note(table, others, may_weigh=not weight))
        if is_guessed and len(numbered.ids) <= min(_FEW_NODES, len(numbered.ends) / _FEW_NODES):
            notes.append(
                Note.warning(
                    "doubtful-ends",
                    "{source!r} and {target!r} were guessed to be the ends, and hold only {count} "
                    "ids. If they are not, name others with `source` and `target`.",
                    source=source,
                    target=target,
                    count=len(numbered.ids),
                )
            )
    first_ids = set(numbered.ids[: numbered.ends[:99].max() + 1])
    if is_guessed and len(columns) > 3 and len(numbered.ends) > 4 and first_ids <= {"0", "1"}:
        raise SeesawError(
            Message(
                "Columns {source!r} and {target!r} of {file} hold only 0 and 1. If it is a matrix, "
                "give it the same names along and down; if not, use `source` and `target`.",
                source=source,
                target=target,
                file=table.name,
            )
        )
    if bipartite:
        numbered = number_ends(f"{source}:" + numbered.side(0), f"{target}:" + numbered.side(1))
    elif seem_two_kinds(table, source, target) and np.isin(*numbered.ends.T, kind="table").any():
        notes.append(
            Note.warning(
                "two-kinds",
                "{source!r} and {target!r} seem to be different kinds of node, and an id in both "
                "is taken as one node. `bipartite=True` keeps them apart.",
                source=source,
                target=target,
            )
        )
    weights = None if weight is None else _weights(table, weight, whole)
    return EdgeRecords(numbered, weights, columns, notes)


def _ignored_note(table: Table, columns: list[str], *, may_weigh: bool) -> Note:
    cells = table.frame.select(columns).row(0)
    has_number = any(cell is None or re.match(r"[-+.]?\d", str(cell)) for cell in cells)
    hint = Message(" Name one with `weight` to weigh the edges by it.")
    return Note(
        "ignored-columns",
        "Ignored in {file}: {columns}.{hint}",
        file=table.name,
        columns=examples(columns),
        hint=hint if may_weigh and has_number else "",
    )


def _headless_note(table: Table, ends: Array) -> Note:
    first = table.first_row
    is_doubtful = (
        len(ends) - 1 > _FEW_EDGES
        and all(cell[:1].isalpha() for cell in first[:2])
        and int(ends[1:].min()) > int(ends[0].max())  # neither of its cells occurs again
    )
    return (Note.warning if is_doubtful else Note)(
        "no-header",
        "{file} seems to have no header, so its first row ({row}) is an edge. If not, name a "
        "column with `source`.",
        file=table.name,
        row=examples(first, 3),
    )


def _weights(table: Table, column: str, whole: LongFile | None) -> Array:
    if table.column(column).dtype.is_nested():
        raise SeesawError(
            Message(
                "Column {column!r} holds lists. Add `ignore={column}`, or give numbers.",
                column=column,
            )
        )
    weights = whole.numbers(table, column) if whole else table.numbers(column).to_numpy()
    usable = (weights == 0) | ((weights >= _WEIGHT_RANGE[0]) & (weights <= _WEIGHT_RANGE[1]))
    if len(bad := np.flatnonzero(~usable)):
        if whole:
            raise NotPlainError  # the slow way finds the line
        cell = table.column(column)[int(bad[0])]
        raise SeesawError(
            Message(
                "The weight on {place} of {file} is {cell}. Weights must be 0, or numbers from "
                "1e-30 to 1e30: mend it, drop that row, or add `ignore={column}` to go without.",
                place=table.place(int(bad[0])),
                file=table.name,
                cell="blank" if cell is None else repr(cell),
                column=column,
            )
        )
    return weights
