"""The cells that a column's label has left its trace in: its parts, its copies and its states."""

from collections.abc import Iterator

import numpy as np
import polars as pl

from seesaw.data import names
from seesaw.data.dataset import ALWAYS
from seesaw.data.hindsight import LEAST_TOLD, Futures, differs, goes_with, is_state
from seesaw.data.questions.leaks import own_and_named
from seesaw.data.questions.row_cells import (
    ENDINGS,
    EXACT,
    following_dates,
    is_function_of,
    named_kinds,
    own_cells,
)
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
from seesaw.data.questions.table_rows import ColumnExamples

_LEAST_OF_A_SEQUEL = 0.1  # of the variance, for a column that is named after a later date
_SETTLES_AMONG_MANY = 0.75  # of the variance; many values are more often sound things than states


def parts_of_label(asked: ColumnExamples) -> Iterator[Leak]:
    """Find numbers that add up to one of the target's, as the casual riders and the members do."""
    frame = asked.database.tables[asked.entity]
    columns = [cells.gather(asked.rows) for cells in own_cells(asked, "number")]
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
        if np.var(values - matrix @ weights) < (1 - EXACT) * np.var(values):
            # Where the label is a part of a total, only that total must go. What may be below 0
            # is no other part, but a difference from the label, as the error of an estimate is.
            added, taken = (np.abs(weights / scales - sign) < 0.1 for sign in (1, -1))
            taken &= np.array([(own < 0).sum() > 5 * FEW * len(own) for own in columns])
            for place in np.flatnonzero(taken if taken.any() else added):
                yield Leak(asked.entity, columns[place].name, "a sum with these gives the label")


def _as_numbers(labels: pl.Series) -> pl.Series:
    numbers = labels.cast(pl.Float64, strict=False)
    return numbers if numbers.count() == labels.count() else labels.rank("dense")


def going_with_label(asked: ColumnExamples, labels: pl.Series) -> Iterator[Leak]:
    """Find the label's copies in other tables, and with time the endings that go with it."""
    database, numbers = asked.database, _as_numbers(labels)
    values, classes, steps = numbers.to_numpy(), numbers.n_unique(), _later_steps(asked)
    others = [
        (t, cells[pl.Series(asked.codes).replace(-1, None)])
        for t, cells, is_copy in columns_of(asked, asked.entity)
        if is_copy
    ]
    for table, rows in own_and_named(asked):
        at, own = pl.Series(rows).replace(-1, None), database.schema[table]
        columns = (*open_columns(database, table, *CELLS), *named_kinds(database, table))
        others += [(table, cells[at]) for cells in columns]
        keys = (database.tables[table][c] for c in own.references if c not in own.left_out)
        others += [(table, cells[at].is_null()) for cells in keys if cells.has_nulls()]
    for table, cells in others:
        is_own = table == asked.entity
        is_ending = names.has_word(cells.name, ENDINGS) if is_own else is_state(cells)
        is_ending |= names.words_of(cells.name) in (["score"], ["winner"])
        is_ending &= "marital" not in names.words_of(cells.name)
        is_sequel = is_own and any(words <= {*names.words_of(cells.name)} for words in steps)
        distinct = cells.n_unique()
        is_many = is_own and not cells.dtype.is_numeric() and distinct > MOST_STATES
        may_copy = distinct < len(cells) / FEW_ROWS if is_many else distinct <= 2 * classes
        if may_copy and (is_many or not is_own) and is_function_of(numbers, cells, 0.98):
            yield Leak(table, cells.name, "the labels are there too")
        elif asked.is_timed and (is_ending or is_sequel or classes == 2):
            least = _SETTLES_AMONG_MANY if is_many else SETTLES
            least = LEAST_TOLD if is_ending else _LEAST_OF_A_SEQUEL if is_sequel else least
            has_many = is_own and distinct > MOST_STATES and not names.is_code_name(cells.name)
            if differs(cells, values, least) or (has_many and goes_with(cells, values, least)):
                yield Leak(table, cells.name, "a state or a total may have followed the label")


def _later_steps(asked: ColumnExamples) -> list[set[str]]:
    """Return the words for each later date's event, as "highpoint" of `highpoint_date`."""
    usual = names.words_of(f"{asked.entity} {asked.database.schema[asked.entity].time}")
    steps = (names.subject_words(name) - {*usual} for name in following_dates(asked))
    return [words for words in steps if words]


def rates_of_label(asked: ColumnExamples, labels: pl.Series) -> Iterator[Leak]:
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
