"""Leaving out what a database may know too early: untimed rows, and columns filled in later."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import cache
from typing import Generic, TypeVar

import numpy as np
import polars as pl

from seesaw.arrays import Array, difference
from seesaw.data import names
from seesaw.data.database import Database
from seesaw.data.examples.rows import RowExamples
from seesaw.data.io.database.naming import columns_named
from seesaw.data.questions.changes import changed_cells
from seesaw.data.questions.states import label_columns, totals
from seesaw.data.questions.suspects import (
    FEW,
    Leak,
    read_tables,
)
from seesaw.data.times import DAY
from seesaw.errors import a_few
from seesaw.notes import Message, Note

_LONG_LIVED = 0.1  # of the data's span, by which the rows that name a thing typically follow it
_COVERED = 0.8  # of the orders, which have items but not returns
_AFTERMATH = re.compile(
    r"(return|refund|cancel|review|complaint|chargeback|dispute|churn|closure|outcome|feedback|"
    r"history|status|change|audit|update)\w*"
)
_SET_ONCE = re.compile(
    r"first|dob|born|(birth|start|open|creat|join|sign|regist|activat|verif|cancel|clos|end|expir|"
    r"delet|upgrad|releas|launch|found)\w*"
)


Asked = TypeVar("Asked", bound=RowExamples)


class Finder(Generic[Asked]):
    """Leaves leaks out of the examples' database one kind after another, with a note on each."""

    def __init__(self, asked: Asked, keep: Iterable[str]) -> None:
        self.asked, self.notes = asked, list[Note]()
        self.kept = columns_named(
            keep, {t: own.columns for t, own in asked.database.schema.items()}
        )

    def leave_out(self, found: Iterable[Leak]) -> None:
        reasons: dict[tuple[str, str | None], str] = {}
        for table, column, reason in found:
            if not {(table, column), (table, None)} & self.kept:
                reasons.setdefault((table, column), reason)
        self.notes.extend(_notes({k: reason for k, reason in reasons.items() if reason}))
        self.asked = replace(self.asked, database=self.asked.database.leaving_out(reasons))

    def search(self, labels: pl.Series | None = None) -> None:
        """`labels` are the user's own, with null for those that must reach no choice."""
        self.leave_out([*_untimed(self.asked), *_references_ahead(self.asked)])
        if labels is not None:
            self.leave_out(label_columns(self.asked, labels))
        tables = read_tables(self.asked)
        self.leave_out(leak for name in tables for leak in changed_cells(self.asked, name))
        self.leave_out(_dates_ahead(self.asked))
        tables = list(self.asked.database.schema)
        self.leave_out(leak for name in tables for leak in totals(self.asked, name))


def without_leaks(
    asked: RowExamples, labels: pl.Series | None, keep: Iterable[str]
) -> tuple[RowExamples, list[Note]]:
    """Return the examples with a database that leaves the leaks out, and a note on each kind."""
    finder = Finder(asked, keep)
    finder.search(labels)
    return finder.asked, finder.notes


def _notes(reasons: dict[tuple[str, str | None], str]) -> Iterator[Note]:
    groups: dict[str, list[str]] = {}
    for (table, column), reason in reasons.items():
        groups.setdefault(reason, []).append(f"{table}.{column}" if column else table)
    for reason, own in groups.items():
        yield Note(
            "left-out",
            "Left out {names}: {reason}. If {one} was known at each example's time, `keep={name}` "
            "puts it back.",
            names=a_few(own, 12),
            reason=reason,
            one="one" if own[1:] else "it",
            name=own[0],
            columns=own,
        )


def _untimed(asked: RowExamples) -> Iterator[Leak]:
    """Find the tables whose rows belong to others, and may have been added at any later time."""
    database, entity = asked.database, asked.entity

    @cache
    def is_dated(name: str) -> bool:
        own = database.schema[name]
        if own.time or names.has_word(name, _AFTERMATH):
            return bool(own.time)
        return any(
            _dates_its_rows(asked, name, c) and is_dated(own.references[c]) for c in own.time_from
        )

    for name, frame in database.tables.items():
        own = database.schema[name]
        parents = set(own.references.values()) - {name}
        if name == entity or not parents or is_dated(name):
            continue
        if (parent := own.references.get(own.key or "")) and not names.has_word(name, _AFTERMATH):
            is_whole = len(frame) >= 0.95 * len(database.keys(parent))
            if is_whole or database.schema[parent].is_bare:
                continue  # it holds more columns of that table's rows
        reason = Message(
            "the rows have no time, and may have been added later (the `schema` can give them one)"
        )
        is_catalogue = any(database.children(name)) and not database.chains(name, entity)
        yield Leak(name, None, "" if is_catalogue else reason)


def _dates_its_rows(asked: RowExamples, table: str, column: str) -> bool:
    """Return whether rows come with the row that they name, as items do with their order."""
    database, parent = asked.database, asked.database.schema[table].references[column]
    if parent == asked.entity:
        return False
    born = database.times(parent)
    for child, by in database.children(parent):
        times = database.times(child)
        lags = (times - np.append(born, np.nan)[database.parents(child, by)])[np.isfinite(times)]
        lags = lags[np.isfinite(lags)]
        if len(lags) and np.median(lags) > _LONG_LIVED * np.ptp(times[np.isfinite(times)]):
            return False  # it is a thing, such as a product, and no occasion
    if not database.chains(parent, asked.entity):
        return True
    named = difference(database.parents(table, column), [-1])
    if not len(named):
        return True
    is_then = (born >= born[named].min()) & (born <= born[named].max())
    return bool(len(named) >= _COVERED * is_then.sum())


def own_and_named(asked: RowExamples) -> Iterator[tuple[str, Array]]:
    """Yield the entity's tables and those that they refer to, with each example's row."""
    database = asked.database
    found = [(table, asked.own_rows(table, by), 0) for table, by in asked.own_tables()]
    for table, rows, depth in found:
        yield table, rows
        own = database.schema[table]
        for column, to in own.references.items() if depth < 2 else ():
            if to in database.tables and to != asked.entity and column not in own.left_out:
                found.append((to, np.append(database.parents(table, column), -1)[rows], depth + 1))


def _references_ahead(asked: RowExamples) -> Iterator[Leak]:
    """Find references such as `last_order_id`, to rows that an example cannot know yet."""
    database = asked.database
    for table, by in asked.own_tables():
        rows = asked.own_rows(table, by)
        for column, to in database.schema[table].references.items():
            if column not in (by, *database.schema[table].left_out) and to in database.tables:
                named = np.append(database.parents(table, column), -1)[rows]
                times = np.append(database.times(to), np.inf)[named]
                is_ahead = np.isfinite(times) & asked.are_ahead(times)
                # Rows with no time that name the entity in turn are its own, early or late.
                other = database.schema[to]
                is_own = not other.is_timed and asked.entity in other.references.values()
                if is_ahead.sum() > FEW * np.sum(named >= 0) or (is_own and to != asked.entity):
                    yield Leak(table, column, "the references may lead to rows that came later")


def _dates_ahead(asked: RowExamples) -> Iterator[Leak]:
    """Find dates that are overwritten, whose passing would say that nothing more will come."""
    database = asked.database
    events = (t for t, _ in database.children(asked.entity) if database.schema[t].time)
    lasts = [_last_times(database, table, asked.entity) for table in dict.fromkeys(events)]
    for table, rows in own_and_named(asked):
        if asked.sees_own_row and table == asked.entity:
            continue  # its later dates are outcomes, and the rest are plans
        for name in database.schema[table].inputs("date"):
            dates = np.append(database.dates(table, name), np.nan)[rows]
            filled = max(np.sum(~np.isnan(dates)), 1)
            is_last = any(
                np.sum(np.abs(dates - last[asked.codes]) <= DAY) > filled / 2 for last in lasts
            )
            is_once = names.has_word(name, _SET_ONCE) and "last" not in names.words_of(name)
            is_once &= not is_last or "first" in names.words_of(name)
            if np.sum(dates >= asked.cutoffs) > FEW * filled and not is_once:
                yield Leak(
                    table, name, "the dates lie ahead of many examples, and may be overwritten"
                )


def _last_times(database: Database, table: str, entity: str) -> Array:
    last = np.full(len(database.keys(entity)) + 1, -np.inf)
    for chain in database.chains(table, entity)[:1]:
        codes, times = database.followed(table, chain)
        rows = np.flatnonzero((codes >= 0) & np.isfinite(times))
        np.maximum.at(last, codes[rows], times[rows])
    return last
