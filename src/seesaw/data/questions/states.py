"""Finding the states and totals of a database's entities that follow the label or later rows."""

from collections.abc import Iterator

import numpy as np
import polars as pl

from seesaw.arrays import Array
from seesaw.data import names
from seesaw.data.columns import as_text
from seesaw.data.database import Database
from seesaw.data.examples.rows import RowExamples
from seesaw.data.hindsight import Futures, differs, is_state
from seesaw.data.questions.suspects import (
    CELLS,
    MOST_STATES,
    Leak,
    columns_of,
    open_columns,
    read_tables,
)
from seesaw.data.times import DAY

_MOST_EVENT_TABLES, _MOST_SUMMED = 6, 4
SETTLES = 0.5  # of the variance of two classes, which one undated column is too good to explain


def label_columns(asked: RowExamples, labels: pl.Series) -> Iterator[Leak]:
    """Find the label's own column, and states of the entity that go with the label."""
    database, rows = asked.database, labels.is_not_null().arg_true().to_numpy()
    known, own_tables = asked[rows], dict(asked.own_tables())
    for table in read_tables(asked):
        chains = database.chains(table, asked.entity)
        for cells in open_columns(database, table, *CELLS):
            if names.words_of(cells.name) == names.words_of(labels.name) and (
                table in own_tables or (chains and _are_the_examples(known, table, chains[0]))
            ):
                yield Leak(table, cells.name, "the labels are there too")
    numbers = labels[rows].cast(pl.Float64, strict=False)
    numbers = as_text(labels[rows]).rank("dense") if numbers.has_nulls() else numbers
    codes, is_binary = known.codes[known.codes >= 0], numbers.n_unique() == 2
    values = numbers.to_numpy()[known.codes >= 0]
    for table, cells, is_copy in columns_of(asked, asked.entity):
        # That an entity has no row there yet says nothing of the column.
        has_row = cells[codes].is_not_null().to_numpy() if is_copy else np.ones(len(codes), bool)
        if table in own_tables:
            has_row = known.own_rows(table, own_tables[table])[known.codes >= 0] >= 0
        own = cells[codes[has_row]], values[has_row]
        if differs(*own) if is_state(cells) else is_binary and differs(*own, SETTLES):
            yield Leak(table, cells.name, "a state or a total may have followed the label")


def _are_the_examples(asked: RowExamples, table: str, chain: list[str]) -> bool:
    """Return whether most examples have a row of their own day in this table, or most rows one."""
    codes, times = asked.database.followed(table, chain, of_events=True)
    unit = DAY if asked.database.has_dates else 1
    rows, own = (
        pl.DataFrame({"code": c, "day": np.nan_to_num(t, posinf=0) // unit}).unique()
        for c, t in ((codes, times), (asked.codes, asked.cutoffs))
    )
    return 2 * len(own.join(rows, ["code", "day"], "semi")) > min(len(own), len(rows))


def totals(asked: RowExamples, parent: str) -> Iterator[Leak]:
    """Find the columns of a thing that know how the rows that name it went on."""
    database, schema, is_entity = asked.database, asked.database.schema, parent == asked.entity
    columns = [
        (table, cells)
        for table, cells, is_copy in columns_of(asked, parent)
        if schema[table].columns[cells.name].role != "text"
        # What sells in which season goes with a product's category, and is no leak.
        if (is_entity and not is_copy) or cells.dtype.is_numeric() or is_state(cells)
    ]
    events = [
        (table, chain)
        for table in sorted(database.tables, key=lambda table: -len(database.tables[table]))
        for chain in database.chains(table, parent, 1 + is_entity)[:1]
        if not schema[table].is_left_out and chain[0] != schema[table].key
        if schema[table].time or set(schema[table].time_from) - ({chain[0]} - set(chain[:-1]))
    ]
    for table, chain in events[:_MOST_EVENT_TABLES] if columns else ():
        codes, times = database.followed(table, chain, of_events=True)
        rows = np.flatnonzero((codes >= 0) & np.isfinite(times))
        born = None
        if schema[parent].time:
            born = np.append(database.times(parent, of_events=True), np.inf)
            born = born[database.rows_by_code(parent)[:-1]]
        values = list(_values(database, table, rows, [c.name for t, c in columns if t == table]))
        futures = Futures(codes[rows], times[rows], len(database.keys(parent)), born, values)
        found = list(map(id, futures.known_to([cells for _, cells in columns])))
        reason = f"the values tell about later rows of {table!r}, as a total or a last state would"
        yield from (Leak(home, cells.name, reason) for home, cells in columns if id(cells) in found)


def _values(
    database: Database, table: str, rows: Array, but: list[str]
) -> Iterator[tuple[Array, bool]]:
    """Yield the rows' numbers, and flags of their commonest values, with whether to take means."""
    own, frame = database.schema[table], database.tables[table]
    for name in [c for c in own.inputs("number") if c not in but][:_MOST_SUMMED]:
        yield frame[name].fill_null(0).to_numpy()[rows], True
    for name in [c for c in own.inputs("category") if c not in but][:2]:
        counts = frame[name].drop_nulls().rename("value").value_counts()
        if len(counts) <= MOST_STATES:
            for value in counts.sort("count", "value", descending=True)["value"][1:_MOST_SUMMED]:
                yield frame[name].eq_missing(value).to_numpy()[rows].astype(float), False
