"""The cells of a row that are filled in after its time, as the user says or the data shows."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from seesaw.arrays import Array
from seesaw.data import names
from seesaw.data.database import Database
from seesaw.data.io.database.naming import columns_named, named
from seesaw.data.io.database.schema_file import with_checked_outcomes
from seesaw.data.questions.label_traces import going_with_label, parts_of_label, rates_of_label
from seesaw.data.questions.leaks import Finder
from seesaw.data.questions.row_cells import (
    ENDINGS,
    EXACT,
    NEARLY_ALL,
    following_dates,
    is_function_of,
    named_kinds,
    own_cells,
)
from seesaw.data.questions.suspects import CELLS, FEW, FEW_ROWS, MOST_STATES, Leak
from seesaw.data.questions.table_rows import ColumnExamples
from seesaw.errors import SeesawError
from seesaw.kernels.cutoffs import is_known
from seesaw.notes import Message, Note

_MOST_ROWS = 100_000


def with_outcomes(database: Database, said: Any, table: str | None = None) -> Database:
    """Return the database with these outcomes: each COLUMN or COLUMN=TIME, or all in a dict."""
    if isinstance(said, Mapping):
        pairs = [(str(name), time or "") for name, time in said.items()]
    else:
        pairs = [
            each.partition("=")[::2] for each in ([said] if isinstance(said, str) else said or ())
        ]
    schema = dict(database.schema)
    for name, time in pairs:
        columns = {t: own.columns for t, own in schema.items()}
        found = columns_named([name], columns)
        found = {each for each in found if each[0] == table} or found
        for home, column in sorted(found, key=str):
            if column is None:
                template = "`outcome` names a column, and {name!r} is a table. Write TABLE.COLUMN."
                raise SeesawError(Message(template, name=home))
            when = time.strip().removeprefix(f"{home}.")
            when = when and named(when, list(columns[home]), "column", f" in {home!r}")
            schema[home] = with_checked_outcomes(home, schema[home], {column: when})
    if not pairs:
        return database
    # A row no longer waits for a time that only its outcomes wait for.
    notes = tuple(
        note
        for note in database.notes
        if note.code != "recorded" or schema[note.facts["table"]].recorded
    )
    return replace(database, schema=schema, notes=notes)


def without_outcomes(
    asked: ColumnExamples, early: pl.Series, keep: Iterable[str]
) -> tuple[ColumnExamples, list[Note]]:
    """Return the examples that read neither the target nor anything that follows their time.

    `early` holds the labels, with null for those that must reach no choice.
    """
    finder, sources = Finder(asked, keep), [each[1:] for each in asked.target.named]
    own = asked.database.schema[asked.entity]
    sources = [source for source in sources if source != (asked.entity, own.time)]
    if all(source in finder.kept for source in sources) and sources:
        raise SeesawError(Message("`keep` would give away the `label`. Leave it out."))
    finder.asked = replace(asked, database=asked.database.leaving_out(set(sources) - finder.kept))
    if len(set(sources)) > 1:  # of which one may well be known beforehand
        finder.leave_out(Leak(*source, "the label is made of them") for source in sources)
    rows = early.is_not_null().arg_true().to_numpy()
    rows = rows[:: len(rows) // _MOST_ROWS + 1]
    if own.time and not {(asked.entity, own.time), (asked.entity, None)} & finder.kept:
        _require_own_time(asked, own.time)
    finder.leave_out(_following(finder.asked))
    finder.leave_out(parts_of_label(finder.asked[rows]))
    finder.leave_out(going_with_label(finder.asked[rows], early.gather(rows)))
    if asked.is_timed:
        finder.asked = _with_kept_parts(finder.asked, finder.kept)
        finder.leave_out(_coming_with_rows(finder.asked))
        finder.leave_out(rates_of_label(finder.asked, early))
        finder.search()
        finder.leave_out(_filled_together(finder.asked))
    return finder.asked, finder.notes


def _with_kept_parts(asked: ColumnExamples, kept: set[tuple[str, str | None]]) -> ColumnExamples:
    """Let an example read the rows that come with it, as an order's items do, if they are kept."""
    schema = dict(asked.database.schema)
    for table, column in asked.database.children(asked.entity):
        if (table, None) in kept and column in schema[table].time_from:
            schema[table] = replace(schema[table], time_from=[])
    is_same = schema == asked.database.schema
    return asked if is_same else replace(asked, database=replace(asked.database, schema=schema))


def _require_own_time(asked: ColumnExamples, time: str) -> None:
    """A row that is dated by its ending tells how it ended, whatever else is left out."""
    if names.has_word(time, ENDINGS) and not asked.database.stated_in:
        template = (
            "The time of {table!r} seems to be {time!r}, which is named like that of an outcome. "
            "Name the time at which you predict in the `schema`. Or add `ignore={name}` for a "
            "split at random, or `keep={name}` if it is that time."
        )
        facts = {"table": asked.entity, "time": time, "name": f"{asked.entity}.{time}"}
        raise SeesawError(Message(template, **facts))


def _following(asked: ColumnExamples) -> Iterator[Leak]:
    """Find the later dates, and the columns that are blank with them or worked out from them."""
    table, frame = asked.entity, asked.database.tables[asked.entity]
    later, own = following_dates(asked), asked.database.schema[table]
    yield from (
        Leak(table, c, "the dates follow their row's own time")
        for c in later
        if c not in own.left_out
    )
    yield from _flags_of(asked, later)
    blanks = {"the label": asked.labels.is_null()} | {repr(c): frame[c].is_null() for c in later}
    yield from _blank_with(asked, blanks)
    every = len(frame) // _MOST_ROWS + 1
    starts = {str(own.time): pl.Series(asked.database.times(table, of_events=True))[::every]}
    starts |= {name: frame[name][::every] for name in own.named("date")}
    now = starts[str(own.time)]
    columns = [*own_cells(asked, "number", "category"), *named_kinds(asked.database, table)]
    for name in later:
        dates = frame[name][::every]
        others = [start for other, start in starts.items() if other != name]
        for cells in columns:
            some = cells[::every]
            is_clock = is_function_of(some, dates) and not is_function_of(some, now, 0.8)
            # An age measures the time since a birth at the row's own time as well as at any other.
            waits = (start for start in others if _measures(some, dates - start))
            if is_clock or any(not _measures(some, now - start) for start in waits):
                yield Leak(table, cells.name, f"the cells are worked out from {name!r}")


def _flags_of(asked: ColumnExamples, later: list[str]) -> Iterator[Leak]:
    """Find the columns that only say whether a later date is filled, as `is_returned` does."""
    frame = asked.database.tables[asked.entity]
    every, gappy = len(frame) // _MOST_ROWS + 1, [c for c in later if frame[c].has_nulls()]
    for cells in own_cells(asked, "number", "category") if gappy else ():
        for name in gappy if cells.n_unique() == 2 else ():
            if is_function_of(cells[::every], frame[name][::every].is_null()):
                yield Leak(asked.entity, cells.name, f"the cells are worked out from {name!r}")


def _blank_with(asked: ColumnExamples, blanks: dict[str, pl.Series]) -> Iterator[Leak]:
    for cells in own_cells(asked, *CELLS, "key", "date"):
        for name, is_blank in blanks.items():
            if _waits_for(cells.is_null().to_numpy(), is_blank.to_numpy()):
                reason = f"the cells are blank where {name} is, so a row to predict may lack them"
                yield Leak(asked.entity, cells.name, reason)


def _waits_for(is_blank: Array, is_open: Array) -> bool:
    """Return whether a column is blank in just the open rows, or in all of them beyond chance."""
    both, others = np.sum(is_blank & is_open), np.sum(~is_open)
    if (telling := min(both, others)) < FEW_ROWS / 2:
        return False
    usual = (is_blank.sum() - both) / others
    is_always = both >= (1 - FEW) * is_open.sum() and usual < NEARLY_ALL and usual**both < 1e-6
    return bool(is_always or np.sum(is_blank != is_open) < telling / 4)


def _filled_together(asked: ColumnExamples) -> Iterator[Leak]:
    """Find the columns that are filled in with an outcome, as all of a match's statistics are."""
    own, frame = asked.database.schema[asked.entity], asked.database.tables[asked.entity]
    outcomes = [frame[name] for name in own.left_out if own.columns[name].role in CELLS]
    yield from _blank_with(asked, {repr(c.name): c.is_null() for c in outcomes if c.has_nulls()})
    zeros = {c.name: _are_zero(c) for c in outcomes if c.dtype.is_numeric() and c.n_unique() > 2}
    for cells in own_cells(asked, "number") if zeros else ():
        for name, is_zero in zeros.items() if cells.n_unique() > MOST_STATES else ():
            fewer = min(is_zero.sum(), np.sum(~is_zero))
            if fewer >= FEW_ROWS and np.sum(_are_zero(cells) != is_zero) < FEW * fewer:
                yield Leak(asked.entity, cells.name, f"the cells are 0 just where {name!r} is")


def _are_zero(cells: pl.Series) -> Array:
    return (cells.fill_null(0) == 0).to_numpy()


def _measures(cells: pl.Series, lags: pl.Series) -> bool:
    """Return whether a column is a wait in other units, or says whether it was long."""
    if not cells.dtype.is_numeric() or cells.n_unique() <= MOST_STATES:
        return is_function_of(cells, lags.rank("min") * 200 // max(lags.count(), 1))
    both = pl.DataFrame({"cell": cells, "lag": lags}).drop_nulls()
    return bool(abs(both.select(pl.corr("cell", "lag", method="spearman")).item() or 0) > EXACT)


def _coming_with_rows(asked: ColumnExamples) -> Iterator[Leak]:
    """Find what shares the example's own time, and so may hold its ending: a day's totals."""
    database, own = asked.database, asked.database.schema[asked.entity]
    for column, to in own.references.items():
        other = database.schema[to]
        is_of_day = other.time and other.time in (other.key, *str(other.key).split("+"))
        is_of_day = is_of_day or (
            other.time and other.time.split("+")[0] in str(other.key).split("+")
        )
        if is_of_day and (other.is_daily or other.period) and column not in own.time_from:
            times = np.append(database.times(to), -np.inf)[database.parents(asked.entity, column)]
            if np.mean(~is_known(times[asked.rows], asked.cutoffs)) > FEW:
                reason = f"a row of {to!r} stands for the example's own day, and may sum it up"
                yield Leak(asked.entity, column, reason)
