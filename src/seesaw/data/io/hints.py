"""Columns that look like a type or a time, and that no option names."""

import re
from collections.abc import Mapping
from dataclasses import replace

import polars as pl

from seesaw.data import names as named
from seesaw.data.io.messages import Noted
from seesaw.data.io.table import RawTable
from seesaw.data.io.times import are_unix, dates_in
from seesaw.data.reading import Role
from seesaw.errors import SeesawError
from seesaw.notes import Message, joined

_TYPE = re.compile(r"(?i):?(edge|node)?[ _]?(type|kind)|relation(ship)?([ _]?type)?|rel|predicate")
_TIME = re.compile(r"(?i)(.*[ _])?(time|date|datetime|timestamp|ts)|.*[ _]at|when|t|year")
_NO_EVENT = re.compile(r"(?i)birth|born|dob|expir|due|deadline")
_MOST_COLUMNS, _SAMPLE = 50, 2000
_NO_ATTRIBUTE = re.compile(r"(?i)(.*[ _])?(id|label|split)|column_\d+")


def evident_time(table: RawTable, names: list[str]) -> str | None:
    """Return which of these columns says when each row came about, if one evidently does."""

    def is_time(column: pl.Series) -> bool:
        if column.count() < len(column) / 2 or column.dtype.is_nested() or column.n_unique() < 3:
            return False
        numbers = column.head(_SAMPLE).cast(pl.String).cast(pl.Float64, strict=False)
        if named.is_step_name(column.name) or column.name.startswith("column_"):
            is_unnamed = column.name.startswith("column_")
            if numbers.count() > len(numbers) / 2 and (not is_unnamed or are_unix(numbers)):
                return True
        return holds_dates(column, table)

    def rank(name: str) -> tuple[bool, ...]:
        doubts = named.is_other_date_name, named.is_label_time_name, named.is_joining_name
        return (*(doubt(name) for doubt in doubts), not named.is_main_time_name(name))

    free = sorted((n for n in names[:_MOST_COLUMNS] if not _NO_EVENT.search(n)), key=rank)
    found = next((name for name in free if is_time(table.frame[name])), None)
    # Reading such a column ends in an error that says how to write it. Without it, a log would be
    # split at random.
    return found or next((name for name in free if _is_unread_time(table.frame[name])), None)


def _is_unread_time(column: pl.Series) -> bool:
    """Return whether a column is named like a time and holds years, in no layout that is known."""
    if column.dtype != pl.String or not _TIME.fullmatch(column.name):
        return False
    cells = column.head(_SAMPLE).drop_nulls()
    is_dated = cells.str.contains(r"(19|20)\d\d|\d{10}") & cells.str.contains(r"[^\d.,]")
    return cells.n_unique() > 20 and 2 * is_dated.sum() > len(cells)


def holds_dates(column: pl.Series, table: RawTable) -> bool:
    try:
        some = column.gather_every(len(column) // _SAMPLE + 1)
        return dates_in(some, replace(table, notes=[])) is not None
    except SeesawError:  # its day or its month could come first, which is said once it is read
        return True


def note_unused_in_edges(names: list[str], log: Noted) -> None:
    """Say which options would use these columns of an edge list, which are ignored."""
    kind, time = (next(filter(words.fullmatch, names), None) for words in (_TYPE, _TIME))
    others = (n for n in names if n not in (kind, time) and not _NO_ATTRIBUTE.fullmatch(n))
    _tell(
        log,
        kind and Message("{name!r} looks like a type, which `edge_type={name}` uses.", name=kind),
        time and Message("{name!r} looks like a time, which `edge_time={name}` uses.", name=time),
        (other := next(others, None))
        and Message("`edge_attributes={name}` makes that column an input.", name=other),
    )


def note_unused_in_nodes(roles: Mapping[str, Role], log: Noted) -> None:
    """Say which options would take a node table's columns for more than attributes."""
    kind = next((n for n, role in roles.items() if role == "category" and _TYPE.fullmatch(n)), None)
    times = (n for n, role in roles.items() if role in ("date", "number") and _TIME.fullmatch(n))
    _tell(
        log,
        kind and Message("{name!r} looks like a type, which `node_type={name}` uses.", name=kind),
        (time := next(times, None))
        and Message("{name!r} looks like a time, which `node_time={name}` uses.", name=time),
    )


def _tell(log: Noted, *hints: str | None) -> None:
    if said := list(filter(None, hints)):
        log.note("unused-structure", "In {file}: {hints}", hints=joined(said))
