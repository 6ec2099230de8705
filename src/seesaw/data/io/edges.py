"""Reading and checking the ends and weights of an edge list."""

import re
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from seesaw.arrays import Array
from seesaw.data.columns import are_whole, safe_name
from seesaw.data.io.bulk import LongFile
from seesaw.data.io.ends import choose_ends, has_header, named_ends
from seesaw.data.io.hints import evident_time, note_unused_in_edges
from seesaw.data.io.numbering import NotPlainError, Numbered, number_ends
from seesaw.data.io.numbers import as_numbers, decimal_mark, known_mark, warn_of_thousands
from seesaw.data.io.options import ReadOptions
from seesaw.data.io.sides import require_one_kind
from seesaw.data.io.table import INDEX, RawTable
from seesaw.data.reading import Reading
from seesaw.errors import a_few, counted
from seesaw.notes import Message

_POSITION = re.compile(r"(?i)(position|pos|order|seq|sequence|turn)([ _]?(no|number|index))?")
_FEW_EDGES = _FEW_NODES = 20
_WEIGHT_RANGE = 1e-30, 1e30  # sums of these stay within float32


@dataclass(frozen=True)
class EdgeRecords:
    numbered: Numbered
    weights: Array | None
    columns: list[str]
    reading: Reading  # of the ends and the weights
    time: str | None = None  # another column that evidently holds the edges' times

    @property
    def position(self) -> str | None:
        """The column, if any, that is named for an edge's place in its source's sequence."""
        used = self.reading.source, self.reading.target, self.reading.weight
        return next((c for c in self.columns if c not in used and _POSITION.fullmatch(c)), None)


def read_edges(
    table: RawTable,
    nodes: RawTable | None,
    options: ReadOptions | None = None,
    *,
    weighted: bool = True,
    whole: LongFile | None = None,
    has_kinds: bool = False,
) -> EdgeRecords:
    """Return the ends and weights of a table of edges, and note on it what was guessed.

    If `whole` is given, `table` is only the head of that file, and all its edges are returned.
    With `has_kinds`, the caller tells ends of different kinds apart.
    """
    options, table = options or ReadOptions(), table.below_banner(named_ends)
    like, given = options.like, (options.source, options.target, options.weight)
    if table.frame.height and table.frame.width < 2:
        raise table.error(
            "{file} has one column, and an edge needs two: a source and a target, separated by a "
            "comma, a tab or a space."
        )
    words = {name for name in table.names if not name.isdecimal()}
    is_named = {*given} & set(table.names) or {like.source, like.target} <= words
    if table.is_text and (is_named or has_header(table, nodes)):
        table = table.with_header()
    if not table.frame.height:
        raise table.error("{file} has no edges. Give it one for each pair of linked nodes.")
    columns = table.frame.columns
    source, target, weight = (name and table.column(name).name for name in given)
    if not (source or target) and {like.source, like.target} <= set(columns) - {weight}:
        source, target = like.source, like.target
    if weighted and not weight:
        weight = _likely_weight([c for c in columns if c not in (source, target)], options)
    is_guessed = not (source or target or named_ends(columns))
    is_settled = bool((source and target) or named_ends(columns))
    source, target = choose_ends(table, source, target, weight)
    if whole and not is_settled and {source, target} != {*[c for c in columns if c != weight][:2]}:
        raise NotPlainError  # what looks like row numbers in the head may repeat further down
    if whole:
        numbered = whole.ends(table, source, target)
    else:
        numbered = number_ends(table.ids(source), table.ids(target))
    ends = {"source": source, "target": target}
    numbers = [end for end in ends if are_whole(table.frame[ends[end]], has_types=table.has_types)]
    reading = Reading(
        source, target, weight, whole_ids=(*numbers, "id") if numbers[1:] else tuple(numbers)
    )
    _describe(table, reading, numbered, options, is_guessed=is_guessed)
    if options.is_bipartite:
        reading = replace(reading, sides=like.sides or (source, target))
        numbered = number_ends(*(f"{s}:" + numbered.side(i) for i, s in enumerate(reading.sides)))
    elif not (has_kinds or like.has_edges or options.bipartite is False):
        require_one_kind(table, source, target, numbered)
    others = [c for c in columns if c not in (source, target, weight, *options.ignore)]
    time = evident_time(table, others)
    if weight is None:
        return EdgeRecords(numbered, None, columns, reading, time)
    cells, usual = table.column(weight), like.weight_decimal
    decimal = known_mark(cells, usual) if usual else decimal_mark(cells, table)
    if decimal == "." and not usual:
        warn_of_thousands(cells, table)
    if whole and (decimal == "," or any(note.code == "thousands" for note in table.notes)):
        raise NotPlainError  # the head cannot settle what the points mean
    weights = _weights(table, cells, decimal, whole)
    if not weights.all() and (has_kinds or numbered.sides() is not None):
        weights = _with_unrated(weights, weight, table, are_kept=like.keeps_unrated)
    return EdgeRecords(numbered, weights, columns, replace(reading, weight_decimal=decimal), time)


def _with_unrated(weights: Array, column: str, table: RawTable, *, are_kept: bool) -> Array:
    """Keep a user's items that are rated 0. Only a flag of 0 or 1 says that there is no link."""
    rated = weights[weights > 0]
    if not len(rated) or not (np.ptp(rated) or re.search("(?i)rat(ing|ed)|star|score", column)):
        return weights
    if not are_kept:
        table.note(
            "zero-ratings", "In {file}, a weight of 0 is a link only if links are predicted."
        )
        return weights
    template = (
        "{edges} of weight 0 still link their two sides, and get the least other weight, {least:g}."
    )
    edges = counted(len(weights) - len(rated), "edge")
    table.note("unrated-edges", template, edges=edges, least=rated.min())
    return np.where(weights > 0, weights, rated.min())


def _likely_weight(columns: list[str], options: ReadOptions) -> str | None:
    free = [column for column in columns if column not in map(safe_name, options.ignore)]
    if options.like.has_edges and options.like.weight in (None, *free):
        return options.like.weight
    return next((c for c in free if re.fullmatch(r"(?i)weights?(:(?!IGNORE)\w+)?", c)), None)


def _describe(
    table: RawTable, reading: Reading, numbered: Numbered, options: ReadOptions, *, is_guessed: bool
) -> None:
    """Note which columns were used, and object to ends that look wrongly guessed."""
    (ids, ends), weight = numbered, reading.weight
    named = {"source": reading.source, "target": reading.target}
    if table.is_text:
        is_long = len(ends) - 1 > _FEW_EDGES and all(c[:1].isalpha() for c in table.first_row[:2])
        is_doubtful = is_long and ends[1:].min() > ends[0].max()  # neither cell occurs again
        (table.warn if is_doubtful else table.note)(
            "no-header",
            "{file} seems to have no header, so its first row ({row}) is an edge. If not, name a "
            "column with `source`.",
            row=a_few(table.first_row, 3),
        )
    if list(named.values()) != list(named):
        table.note("ends", "Edges run from column {source!r} to column {target!r}.", **named)
    if weight:
        table.note("weights", "Edge weights come from column {column!r}.", column=weight)
    if others := [c for c in table.frame if c.name not in (*named.values(), weight, INDEX)]:
        has_number = any(c[0] is None or re.match(r"[-+.]?\d", str(c[0])) for c in others)
        hint = Message(" Name one with `weight` to weigh the edges by it.")
        names, cure = a_few(c.name for c in others), hint if has_number and not weight else ""
        table.note("ignored-columns", "Ignored in {file}: {names}.{cure}", names=names, cure=cure)
        note_unused_in_edges([c.name for c in others if c.name not in options.ignore], table)
        if is_guessed and len(ids) <= min(_FEW_NODES, len(ends) / _FEW_NODES):
            template = (
                "{source!r} and {target!r} were guessed to be the ends, and hold only {count} ids. "
                "If they are not, name others with `source` and `target`."
            )
            table.warn("doubtful-ends", template, count=len(ids), **named)
    is_binary = set(ids[: ends[:99].max() + 1]) <= {"0", "1"}
    if is_guessed and is_binary and table.frame.width > 3 and len(ends) > 4:
        raise table.error(
            "Columns {source!r} and {target!r} of {file} hold only 0 and 1. If it is a matrix, "
            "give it the same names along and down; if not, use `source` and `target`.",
            **named,
        )


def are_usable(weights: Array) -> Array:
    least, most = _WEIGHT_RANGE
    return np.asarray((weights == 0) | ((weights >= least) & (weights <= most)))


def _weights(
    table: RawTable, cells: pl.Series, decimal: str | None, whole: LongFile | None
) -> Array:
    column = cells.name
    if cells.dtype.is_nested():
        template = "Column {column!r} holds lists. Add `ignore={column}`, or give numbers."
        raise table.error(template, column=column)
    weights = whole.numbers(table, column) if whole else as_numbers(cells, decimal).to_numpy()
    if (usable := are_usable(weights)).all():
        return weights
    if whole:
        raise NotPlainError  # the slow way finds the line
    cell = cells[row := int(usable.argmin())]
    raise table.error(
        "The weight on {place} of {file} is {cell}. Weights must be 0, or numbers from 1e-30 to "
        "1e30: mend it, drop that row, or add `ignore={column}` to go without.",
        place=table.place(row),
        cell="blank" if cell is None else repr(cell),
        column=column,
    )
