"""The cells of a row that are filled in after its time, as the user says or the data shows."""

import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from seesaw.arrays import Array
from seesaw.data import names
from seesaw.data.database import Database
from seesaw.data.dataset import ALWAYS
from seesaw.data.hindsight import LEAST_TOLD, Futures, differs, goes_with, is_state
from seesaw.data.io.database.naming import columns_named, named
from seesaw.data.io.database.schema_file import with_checked_outcomes
from seesaw.data.questions.leaks import Finder, own_and_named
from seesaw.data.questions.states import SETTLES
from seesaw.data.questions.suspects import (
    CELLS,
    FEW,
    FEW_ROWS,
    MOST_STATES,
    Leak,
    columns_of,
    open_columns,
)
from seesaw.data.questions.table_rows import ColumnExamples, row_cutoffs
from seesaw.errors import SeesawError
from seesaw.kernels.cutoffs import is_known
from seesaw.notes import Message, Note

_MOST_ROWS = 100_000
_NEARLY_ALL = 0.95
_EXACT = 0.995
_SETTLES_AMONG_MANY = 0.75  # of the variance; many values are more often sound things than states
_ENDINGS = re.compile(
    r"status|outcome|resolution|result|actual|final|"
    r"(churn|cancel|clos|delet|bann|block|suspend|terminat|refund|return|chargeback|disput)\w*"
)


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


def following_dates(asked: ColumnExamples) -> list[str]:
    """Return the dates that come after their row's time, and are not named like plans."""
    database, own = asked.database, asked.database.schema[asked.entity]
    times, found = row_cutoffs(database, asked.entity), []
    for name in own.named("date") if asked.is_timed else ():
        lags = database.tables[asked.entity][name].to_numpy() - times
        is_later = np.sum(lags[times > ALWAYS] > 1) > FEW * np.sum(~np.isnan(lags))
        if is_later and not names.is_plan_name(name):
            found.append(name)
    return found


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
    finder.asked = replace(
        finder.asked, database=finder.asked.database.leaving_out(set(sources) - finder.kept)
    )
    rows = early.is_not_null().arg_true().to_numpy()
    rows = rows[:: len(rows) // _MOST_ROWS + 1]
    if own.time and not {(asked.entity, own.time), (asked.entity, None)} & finder.kept:
        _require_own_time(asked, own.time)
    finder.leave_out(_following(finder.asked))
    finder.leave_out(_parts_of_label(finder.asked[rows]))
    finder.leave_out(_going_with_label(finder.asked[rows], early.gather(rows)))
    if asked.is_timed:
        finder.asked = _with_kept_parts(finder.asked, finder.kept)
        finder.leave_out(_coming_with_rows(finder.asked))
        finder.leave_out(_rates_of_label(finder.asked, early))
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
    if names.has_word(time, _ENDINGS) and not asked.database.stated_in:
        template = (
            "The time of {table!r} seems to be {time!r}, which is named like that of an outcome. "
            "Name the time at which you predict in the `schema`. Or add `ignore={name}` for a "
            "split at random, or `keep={name}` if it is that time."
        )
        facts = {"table": asked.entity, "time": time, "name": f"{asked.entity}.{time}"}
        raise SeesawError(Message(template, **facts))


def _own_cells(asked: ColumnExamples, *roles: str) -> Iterator[pl.Series]:
    own = asked.database.schema[asked.entity]
    columns = open_columns(asked.database, asked.entity, *roles)
    return (cells for cells in columns if cells.name not in (own.key, *own.time_from))


def _following(asked: ColumnExamples) -> Iterator[Leak]:
    """Find the later dates, and the columns that are blank with them or worked out from them."""
    table, frame = asked.entity, asked.database.tables[asked.entity]
    later, own = following_dates(asked), asked.database.schema[table]
    yield from (
        Leak(table, c, "the dates follow their row's own time")
        for c in later
        if c not in own.left_out
    )
    blanks = {"the label": asked.labels.is_null()} | {repr(c): frame[c].is_null() for c in later}
    yield from _blank_with(asked, blanks)
    every = len(frame) // _MOST_ROWS + 1
    starts = {str(own.time): pl.Series(asked.database.times(table, of_events=True))[::every]}
    starts |= {name: frame[name][::every] for name in own.named("date")}
    for name in later:
        dates = frame[name][::every]
        lags = [dates - start for other, start in starts.items() if other != name]
        kinds = _named_kinds(asked.database, table)
        for cells in (*_own_cells(asked, "number", "category"), *kinds):
            some = cells[::every]
            is_clock = _is_function_of(some, dates) and not _is_function_of(
                some, starts[str(own.time)], 0.8
            )
            if is_clock or any(_measures(some, lag) for lag in lags):
                yield Leak(table, cells.name, f"the cells are worked out from {name!r}")


def _blank_with(asked: ColumnExamples, blanks: dict[str, pl.Series]) -> Iterator[Leak]:
    for cells in _own_cells(asked, *CELLS, "key", "date"):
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
    is_always = both >= (1 - FEW) * is_open.sum() and usual < _NEARLY_ALL and usual**both < 1e-6
    return bool(is_always or np.sum(is_blank != is_open) < telling / 4)


def _filled_together(asked: ColumnExamples) -> Iterator[Leak]:
    """Find the columns that are filled in with an outcome, as all of a match's statistics are."""
    own, frame = asked.database.schema[asked.entity], asked.database.tables[asked.entity]
    gappy = (frame[name] for name in own.left_out if own.columns[name].role in CELLS)
    return _blank_with(asked, {repr(c.name): c.is_null() for c in gappy if c.has_nulls()})


def _is_function_of(cells: pl.Series, other: pl.Series, least: float = _NEARLY_ALL) -> bool:
    """Return whether rows that agree in the other column agree in this one, far beyond chance."""
    pairs = (
        pl.DataFrame({"other": other, "cell": cells})
        .drop_nulls()
        .sample(fraction=1, shuffle=True, seed=0)
    )
    alike = (
        pairs.sort("other", maintain_order=True)
        .select(pl.all() == pl.all().shift())
        .filter("other")["cell"]
    )
    if len(alike) < max(5 * FEW_ROWS, len(pairs) / 100):
        return False
    by_chance = (pairs["cell"] != pairs["cell"].shift()).to_numpy()[1:].mean()
    return bool((~alike).to_numpy().mean() < (1 - least) * by_chance)


def _measures(cells: pl.Series, lags: pl.Series) -> bool:
    """Return whether a column is a wait in other units, or says whether it was long."""
    if not cells.dtype.is_numeric() or cells.n_unique() <= MOST_STATES:
        return _is_function_of(cells, lags.rank("min") * 200 // max(lags.count(), 1))
    both = pl.DataFrame({"cell": cells, "lag": lags}).drop_nulls()
    return bool(abs(both.select(pl.corr("cell", "lag", method="spearman")).item() or 0) > _EXACT)


def _parts_of_label(asked: ColumnExamples) -> Iterator[Leak]:
    """Find numbers that add up to one of the target's, as the casual riders and the members do."""
    frame = asked.database.tables[asked.entity]
    columns = [cells.gather(asked.rows) for cells in _own_cells(asked, "number")]
    if not columns or len(asked) < 5 * len(columns) + FEW_ROWS or len(columns) > 200:
        return
    matrix = pl.DataFrame(columns).fill_null(0).to_numpy()
    matrix = (matrix - matrix.mean(axis=0)) / (scales := matrix.std(axis=0).clip(1e-12))
    for each in asked.target.named:
        if (
            each.via
            or not (cells := frame[each.column]).dtype.is_numeric()
            or cells.n_unique() <= 2
        ):
            continue
        values = cells.gather(asked.rows).fill_null(0).to_numpy()
        values = values - values.mean()
        weights = np.linalg.lstsq(matrix.T @ matrix, matrix.T @ values)[0]
        if np.var(values - matrix @ weights) < (1 - _EXACT) * np.var(values):
            # Where the label is a part of a total, only that total must go.
            for place in np.flatnonzero(np.abs(weights / scales - 1) < 0.1):
                yield Leak(asked.entity, columns[place].name, "a sum with these gives the label")


def _as_numbers(labels: pl.Series) -> pl.Series:
    numbers = labels.cast(pl.Float64, strict=False)
    return numbers if numbers.count() == labels.count() else labels.rank("dense")


def _going_with_label(asked: ColumnExamples, labels: pl.Series) -> Iterator[Leak]:
    """Find the label's copies in other tables, and with time the endings that go with it."""
    database, numbers = asked.database, _as_numbers(labels)
    values, classes = numbers.to_numpy(), numbers.n_unique()
    others = [
        (t, cells[pl.Series(asked.codes).replace(-1, None)])
        for t, cells, is_copy in columns_of(asked, asked.entity)
        if is_copy
    ]
    for table, rows in own_and_named(asked):
        at, own = pl.Series(rows).replace(-1, None), database.schema[table]
        columns = (*open_columns(database, table, *CELLS), *_named_kinds(database, table))
        others += [(table, cells[at]) for cells in columns]
        keys = (database.tables[table][c] for c in own.references if c not in own.left_out)
        others += [(table, cells[at].is_null()) for cells in keys if cells.has_nulls()]
    for table, cells in others:
        is_own = table == asked.entity
        is_ending = names.has_word(cells.name, _ENDINGS) if is_own else is_state(cells)
        is_ending |= names.words_of(cells.name) in (["score"], ["winner"])
        is_ending &= "marital" not in names.words_of(cells.name)
        distinct = cells.n_unique()
        is_many = is_own and not cells.dtype.is_numeric() and distinct > MOST_STATES
        may_copy = distinct < len(cells) / FEW_ROWS if is_many else distinct <= 2 * classes
        if may_copy and (is_many or not is_own) and _is_function_of(numbers, cells, 0.98):
            yield Leak(table, cells.name, "the labels are there too")
        elif asked.is_timed and (is_ending or classes == 2):
            least = LEAST_TOLD if is_ending else _SETTLES_AMONG_MANY if is_many else SETTLES
            if differs(cells, values, least) or (is_many and goes_with(cells, values, least)):
                yield Leak(table, cells.name, "a state or a total may have followed the label")


def _named_kinds(database: Database, table: str) -> Iterator[pl.Series]:
    """Yield the categories that count as things only because they have many values."""
    own = database.schema[table]
    for column, to in own.references.items():
        is_id = names.is_key_name(column) or names.is_code_name(column)
        is_id &= not names.has_word(column, _ENDINGS)
        if database.schema[to].is_bare and not is_id and column not in (own.key, *own.left_out):
            yield database.tables[table][column]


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


def _rates_of_label(asked: ColumnExamples, labels: pl.Series) -> Iterator[Leak]:
    """Find the columns of a card or a shop that were worked out from its labels, later ones too."""
    database, table = asked.database, asked.entity
    numbers = _as_numbers(labels).to_numpy()
    for column, to in database.schema[table].references.items():
        codes = database.codes(table, column)[asked.rows]
        rows = np.flatnonzero((codes >= 0) & ~np.isnan(numbers) & (asked.cutoffs > ALWAYS))
        columns = [each for each in columns_of(asked, to) if each.cells.dtype.is_numeric()]
        if columns and len(rows):
            values = [(numbers[rows] - numbers[rows].min(), True)]
            futures = Futures(
                codes[rows], asked.cutoffs[rows], len(database.keys(to)), None, values
            )
            found = list(map(id, futures.known_to([each.cells for each in columns])))
            reason = (
                f"the values tell about later rows of {table!r}, as a total or a last state would"
            )
            yield from (
                Leak(each.table, each.cells.name, reason)
                for each in columns
                if id(each.cells) in found
            )
