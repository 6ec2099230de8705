"""Leaving out what a database may know too early: untimed rows, and columns filled in later."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import cache
from typing import NamedTuple

import numpy as np
import polars as pl

from seesaw.arrays import Array
from seesaw.data import names
from seesaw.data.columns import as_text
from seesaw.data.database import Database, Examples
from seesaw.data.hindsight import Futures, differs, is_state_name
from seesaw.data.io.database.naming import columns_named
from seesaw.data.io.database.times import is_imported
from seesaw.data.times import DAY
from seesaw.errors import examples
from seesaw.notes import Message, Note

_CELLS = "number", "category", "text"
_FEW, _FEW_ROWS = 0.01, 20  # a share and a count, under which nothing is concluded
_MOST_EVENT_TABLES, _MOST_STATES, _MOST_SUMMED = 6, 20, 4
_STATES = ["stage"], ["outcome"], ["resolution"]
_LONG_LIVED = 0.1  # of the data's span, by which the rows that name a thing typically follow it
_COVERED = 0.8  # of the orders, which have items but not returns
_AFTERMATH = re.compile(
    r"(return|refund|cancel|review|complaint|chargeback|dispute|churn|closure|outcome|feedback)\w*"
)
_SET_ONCE = re.compile(
    r"first|dob|born|(birth|start|open|creat|join|sign|regist|activat|verif|cancel|clos|end|expir|"
    r"delet|upgrad|releas|launch|found)\w*"
)


class Leak(NamedTuple):
    table: str
    column: str | None  # None for the table's rows
    reason: str  # or nothing, if no feature is lost by it


def without_leaks(
    asked: Examples, labels: pl.Series | None, keep: Iterable[str]
) -> tuple[Examples, list[Note]]:
    """Return the examples with a database that leaves the leaks out, and a note on each kind.

    `labels` are the user's own, with null for those that must reach no choice.
    """
    database, notes = asked.database, list[Note]()
    kept = columns_named(keep, {name: own.columns for name, own in database.schema.items()})

    def leave_out(found: Iterable[Leak]) -> Examples:
        reasons: dict[tuple[str, str | None], str] = {}
        for table, column, reason in found:
            if not {(table, column), (table, None)} & kept:
                reasons.setdefault((table, column), reason)
        notes.extend(_notes({k: reason for k, reason in reasons.items() if reason}))
        return replace(asked, database=asked.database.leaving_out(reasons))

    asked = leave_out([*_untimed(asked), *_references_ahead(asked)])
    if labels is not None:
        asked = leave_out(_of_labels(asked, labels))
    asked = leave_out(leak for name in _read_tables(asked) for leak in _changed(asked, name))
    asked = leave_out(_dates_ahead(asked))
    return leave_out(leak for name in database.schema for leak in _totals(asked, name)), notes


def _notes(reasons: dict[tuple[str, str | None], str]) -> Iterator[Note]:
    groups: dict[str, list[str]] = {}
    for (table, column), reason in reasons.items():
        groups.setdefault(reason, []).append(f"{table}.{column}" if column else table)
    for reason, own in groups.items():
        yield Note(
            "left-out",
            "Left out {names}: {reason}. If {one} was known at each example's time, `keep={name}` "
            "puts it back.",
            names=examples(own, 12),
            reason=reason,
            one="one" if own[1:] else "it",
            name=own[0],
            columns=own,
        )


def _read_tables(asked: Examples) -> list[str]:
    """Return the tables whose cells may be read: all but those that are left out and unnamed."""
    database = asked.database
    return [
        name
        for name in database.tables
        if not database.schema[name].is_left_out or any(database.children(name))
    ]


def _open(database: Database, table: str, *roles: str) -> Iterator[pl.Series]:
    return (database.tables[table][name] for name in database.schema[table].inputs(*roles))


def _untimed(asked: Examples) -> Iterator[Leak]:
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


def _dates_its_rows(asked: Examples, table: str, column: str) -> bool:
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
    named = np.setdiff1d(database.parents(table, column), [-1])
    if not len(named):
        return True
    is_then = (born >= born[named].min()) & (born <= born[named].max())
    return bool(len(named) >= _COVERED * is_then.sum())


def _own_and_named(asked: Examples) -> Iterator[tuple[str, Array]]:
    """Yield the entity's tables and those that they refer to, with each example's row."""
    database = asked.database
    found = [(table, asked.own_rows(table, by), 0) for table, by in asked.own_tables()]
    for table, rows, depth in found:
        yield table, rows
        own = database.schema[table]
        for column, to in own.references.items() if depth < 2 else ():
            if to in database.tables and to != asked.entity and column not in own.left_out:
                found.append((to, np.append(database.parents(table, column), -1)[rows], depth + 1))


def _references_ahead(asked: Examples) -> Iterator[Leak]:
    """Find references such as `last_order_id`, to rows that an example cannot know yet."""
    database = asked.database
    for table, by in asked.own_tables():
        rows = asked.own_rows(table, by)
        for column, to in database.schema[table].references.items():
            if column != by and to in database.tables:
                named = np.append(database.parents(table, column), -1)[rows]
                times = database.times(to)[named[named >= 0]]
                is_ahead = np.isfinite(times) & (times >= asked.moments[named >= 0])
                if is_ahead.sum() > _FEW * len(times):
                    yield Leak(table, column, "the references lead to rows that came later")


def _dates_ahead(asked: Examples) -> Iterator[Leak]:
    """Find dates that are overwritten, whose passing would say that nothing more will come."""
    database = asked.database
    events = (t for t, _ in database.children(asked.entity) if database.schema[t].time)
    lasts = [_last_times(database, table, asked.entity) for table in dict.fromkeys(events)]
    for table, rows in _own_and_named(asked):
        for name in database.schema[table].inputs("date"):
            dates = np.append(database.dates(table, name), np.nan)[rows]
            filled = max(np.sum(~np.isnan(dates)), 1)
            is_last = any(
                np.sum(np.abs(dates - last[asked.codes]) <= DAY) > filled / 2 for last in lasts
            )
            is_once = names.has_word(name, _SET_ONCE) and "last" not in names.words_of(name)
            is_once &= not is_last or "first" in names.words_of(name)
            if np.sum(dates >= asked.moments) > _FEW * filled and not is_once:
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


def _of_labels(asked: Examples, labels: pl.Series) -> Iterator[Leak]:
    """Find the label's own column, and states of the entity that go with the label."""
    database, rows = asked.database, labels.is_not_null().arg_true().to_numpy()
    known, own_tables = asked[rows], dict(asked.own_tables())
    reason, name = "the labels are there too", names.words_of(labels.name)
    numbers = labels[rows].cast(pl.Float64, strict=False)
    numbers = as_text(labels[rows]).rank("dense") if numbers.has_nulls() else numbers
    for table in _read_tables(asked):
        chains = database.chains(table, asked.entity)
        for cells in _open(database, table, *_CELLS):
            is_namesake = names.words_of(cells.name) == name
            if table in own_tables:
                own = known.own_rows(table, own_tables[table])
                has_row = own >= 0
                if is_namesake:
                    yield Leak(table, cells.name, reason)
                elif is_state_name(cells.name) and differs(
                    cells[own[has_row]], numbers.to_numpy()[has_row]
                ):
                    yield Leak(table, cells.name, "a state or a total may have followed the label")
            elif is_namesake and chains and _are_the_examples(known, table, chains[0]):
                yield Leak(table, cells.name, reason)


def _are_the_examples(asked: Examples, table: str, chain: list[str]) -> bool:
    """Return whether most examples have a row of their own day in this table, or most rows one."""
    codes, times = asked.database.followed(table, chain, of_events=True)
    unit = DAY if asked.database.has_dates else 1
    rows, own = (
        pl.DataFrame({"code": c, "day": np.nan_to_num(t, posinf=0) // unit}).unique()
        for c, t in ((codes, times), (asked.codes, asked.moments))
    )
    return 2 * len(own.join(rows, ["code", "day"], "semi")) > min(len(own), len(rows))


def _changed(asked: Examples, table: str) -> Iterator[Leak]:
    """Find the cells that were changed after an example could have read their row."""
    database, own = asked.database, asked.database.schema[table]
    times, cutoffs = database.times(table), np.unique(asked.moments)
    for name in own.named("date"):
        dates, is_update = database.dates(table, name), names.is_update_name(name)
        if name in own.recorded or names.is_plan_name(name) or is_imported(dates, times):
            continue
        if not (is_update or (own.time and table != asked.entity)):
            continue
        is_changed = np.searchsorted(cutoffs, times) < np.searchsorted(
            cutoffs, np.fmax(dates, times)
        )
        is_late = dates > times + (DAY / 24 if database.has_dates else 0)
        if is_changed.sum() <= _FEW / 5 * len(times):
            continue
        if not own.is_timed:
            is_late = is_changed
        # Without rows that stayed as they were, nothing shows which cells an update touches.
        is_blind = is_update and np.sum(~is_late) < max(_FEW_ROWS, 0.05 * len(times))
        for cells in _open(database, table, *_CELLS):
            is_touched = differs(cells, is_late, _FEW / 5 if is_update else 10 * _FEW)
            if is_blind or is_touched or _is_status(cells):
                yield Leak(table, cells.name, f"the cells may have changed up to their {name!r}")
    if own.time and len(rows := np.flatnonzero(np.isfinite(times))) > 10 * _FEW_ROWS:
        newest = rows[np.argsort(times[rows], kind="stable")]
        for cells in _open(database, table, *_CELLS):
            if _is_unsettled(cells[newest]):
                yield Leak(table, cells.name, "the newest rows are not filled in yet")


def _is_status(cells: pl.Series) -> bool:
    is_flag = cells.n_unique() <= (3 if cells.dtype.is_numeric() else _MOST_STATES)
    return is_flag and (is_state_name(cells.name) or names.words_of(cells.name) in _STATES)


def _is_unsettled(cells: pl.Series) -> bool:
    """Return whether a column, in the order of time, ends in blanks or in a passing status."""
    count = max(len(cells) // 100, _FEW_ROWS)
    newest, older = cells.tail(count), cells.head(len(cells) * 4 // 5)
    blanks = older.is_null().to_numpy()
    blocks = blanks[: len(blanks) // count * count].reshape(-1, count).mean(axis=1)
    if newest.null_count() / count > blocks.max() + 0.4:
        return True
    if not _is_status(cells):
        return False
    is_new = np.arange(len(older) + 3 * count) >= len(older)
    return differs(pl.concat([older, cells.tail(3 * count)]), is_new, 0)


def _totals(asked: Examples, parent: str) -> Iterator[Leak]:
    """Find the columns of a thing that know how the rows that name it went on."""
    database, schema = asked.database, asked.database.schema
    homes: list[tuple[str, str | None]]
    homes = [(parent, None)] if parent in database.tables and schema[parent].key else []
    homes += [(t, c) for t, c in database.children(parent) if c == schema[t].key and t != parent]
    homes = [(t, by) for t, by in homes if t in _read_tables(asked)]
    is_entity, columns = parent == asked.entity, []
    for table, by in homes:
        own = pl.Series(database.rows_by_code(table, by)[:-1]).replace(-1, None)
        for cells in _open(database, table, "number", "category"):
            # What sells in which season goes with a product's category, and is no leak.
            if is_entity or cells.dtype.is_numeric() or is_state_name(cells.name):
                columns.append((table, cells[own]))
    events = [
        (table, chain)
        for table in sorted(database.tables, key=lambda table: -len(database.tables[table]))
        for chain in database.chains(table, parent, 1 + is_entity)[:1]
        if not schema[table].is_left_out and chain[0] != schema[table].key
        if schema[table].time or set(schema[table].time_from) - ({chain[0]} - set(chain[:-1]))
    ]
    for table, chain in events[:_MOST_EVENT_TABLES] if columns else ():
        codes, times = database.followed(table, chain)
        rows = np.flatnonzero((codes >= 0) & np.isfinite(times))
        born = None
        if schema[parent].time:
            born = np.append(database.times(parent), np.inf)[database.rows_by_code(parent)[:-1]]
        values = list(_values(database, table, rows))
        futures = Futures(codes[rows], times[rows], len(database.keys(parent)), born, values)
        found = list(map(id, futures.known_to([cells for _, cells in columns])))
        reason = f"the values tell about later rows of {table!r}, as a total or a last state would"
        yield from (Leak(home, cells.name, reason) for home, cells in columns if id(cells) in found)


def _values(database: Database, table: str, rows: Array) -> Iterator[tuple[Array, bool]]:
    """Yield the rows' numbers, and flags of their commonest values, with whether to take means."""
    own, frame = database.schema[table], database.tables[table]
    for name in own.named("number")[:_MOST_SUMMED]:
        yield frame[name].fill_null(0).to_numpy()[rows], True
    for name in own.named("category")[:2]:
        counts = frame[name].drop_nulls().rename("value").value_counts()
        if len(counts) <= _MOST_STATES:
            for value in counts.sort("count", "value", descending=True)["value"][1:_MOST_SUMMED]:
                yield frame[name].eq_missing(value).to_numpy()[rows].astype(float), False
