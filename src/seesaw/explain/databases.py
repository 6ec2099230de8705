"""What may have moved the prediction for one example of a database: its columns and its rows."""

from dataclasses import replace
from functools import partial

import numpy as np

from seesaw.arrays import Array, unique
from seesaw.data.database import Database
from seesaw.data.dataset import ALWAYS
from seesaw.data.examples.rows import RowExamples
from seesaw.data.questions.table_rows import rows_of_table
from seesaw.data.times import DAY, are_dates, shown, shown_span
from seesaw.explain.causes import Cause, spread
from seesaw.explain.fields import Field, table_fields
from seesaw.explain.pieces import Piece
from seesaw.features.data import Data
from seesaw.features.tables.channels import codes_of
from seesaw.features.tables.plan import Plan
from seesaw.kernels.cutoffs import is_known
from seesaw.numerals import written
from seesaw.runtime import Runtime

_POOL, _DONORS = 300, 8
_MOST_ROWS, _CELLS_SHOWN = 16, 3
_OF_TIME = ("age", "gap", "longest gap", "since", "onset", "before", "waiting")


def column_causes(asked: RowExamples, plan: Plan, data: Data, runtime: Runtime) -> list[Cause]:
    """Return each column, for which those of other entities at the same time stand in."""
    assert data.tables is not None
    tables = plan.tables(others := _peers(asked, plan), runtime)
    pool, names, found = replace(data, tables=tables), plan.names, []
    for field in table_fields(plan, by_column=True):
        keys, detail = np.arange(len(others)), "its latest rows"
        if field.columns:  # the first is the most useful
            first = field.columns[0]
            keys = tables.matrix[:, first]
            detail = _stated(
                asked.database, plan, names[first], first, data.tables.matrix[0, first]
            )
        donors = spread(np.arange(len(others)), keys, _DONORS)
        removals = [partial(_swapped, field, pool, donor) for donor in donors]
        found.append(Cause("attribute", field.name, detail, [*removals]))
    return found


def _peers(asked: RowExamples, plan: Plan) -> RowExamples:
    """Return other examples like the one: entities at its cutoff, or the rows just before it."""
    database = asked.database
    if asked.sees_own_row:
        every = rows_of_table(database, asked.asking)
        order = np.random.default_rng(0).permutation(len(every))
        is_later = ~is_known(every.cutoffs[order], asked.cutoffs[0])
        gaps = np.abs(every.cutoffs[order] - asked.cutoffs[0])
        return every[np.sort(order[np.lexsort((gaps, is_later))][:_POOL])]
    known = [np.empty(0, np.int32)]
    for path in _own_paths(plan):
        codes, times = database.followed(path[0], path[1])
        known.append(unique(codes[is_known(times, asked.cutoffs[0]) & (codes >= 0)]))
    others: Array = unique(np.concatenate(known))
    others = others if len(others) else np.arange(len(database.keys(asked.entity)))
    others = np.sort(np.random.default_rng(0).permutation(others)[:_POOL]).astype(np.int32)
    return replace(asked[np.zeros(len(others), int)], codes=others)


def _stated(database: Database, plan: Plan, name: str, place: int, value: float) -> str:
    """Say what value a feature has."""
    feature = plan.features[place]
    channel = plan.paths[feature.path].channels[feature.channel] if feature.channel >= 0 else None
    kind = channel and channel.kind
    if np.isnan(value):
        return f"{name} is unknown"
    if channel and kind == "code":
        codes = codes_of(database.tables[channel.table][channel.column])
        return f"{channel.name} is {min(text for text, code in codes.items() if code == value)}"
    if channel and kind in ("is", "missing") and feature.statistic == "value":
        return f"{channel.name} is {'' if value else 'not '}{channel.value or 'missing'}"
    if plan.has_dates and (kind == "age" or feature.statistic in _OF_TIME):
        return f"{name} is {'-' if value < 0 else ''}{shown_span(abs(value), True)}"
    return f"{name} is {written(value)}"


def _swapped(field: Field, pool: Data, donor: int, piece: Piece) -> Piece:
    data = field.swapped(piece.inputs.data, np.array([0]), pool, np.array([donor]))
    return piece.with_data(tables=data.tables)


def row_causes(asked: RowExamples, plan: Plan, runtime: Runtime) -> list[Cause]:
    """Return the entity's latest rows in each table that the model reads."""
    database, latest = asked.database, {}
    for table, by in _own_paths(plan):
        codes, times = database.followed(table, by)
        rows = np.flatnonzero((codes == asked.codes[0]) & is_known(times, asked.cutoffs[0]))
        for turn, row in enumerate(rows[np.argsort(-times[rows], kind="stable")][:_MOST_ROWS]):
            latest[table, int(row)] = turn

    def without(table: str, row: int, piece: Piece) -> Piece:
        fewer = replace(asked, database=database.without_row(table, row))
        return piece.with_data(tables=plan.tables(fewer, runtime))

    return [
        Cause("neighbour", *_in_words(database, table, row), [partial(without, table, row)], 0)
        for table, row in sorted(latest, key=latest.__getitem__)[:_MOST_ROWS]
    ]


def _own_paths(plan: Plan) -> list[tuple[str, list[str]]]:
    paths = [*plan.paths_in_use(), *plan.sequences]
    own = {(p.table, *p.by): 0 for p in paths if p.by and p.spans and not p.start}
    return [(table, by) for table, *by in own]


def _in_words(database: Database, table: str, row: int) -> tuple[str, str]:
    schema, frame = database.schema[table], database.tables[table]
    name = f"{table} {frame[schema.key][row]}" if schema.key else f"{table}, row {row + 1}"
    times = database.written_times(table)
    words = []
    if times[row] > ALWAYS:
        is_dated = schema.is_daily or are_dates(times[np.isfinite(times) & (times > ALWAYS)])
        words.append(shown(times[row] // DAY * DAY if is_dated else times[row], is_dated))
    cells = ((column, frame[column][row]) for column in schema.inputs("number", "category"))
    words += [
        f"{column} = {written(cell, 6) if isinstance(cell, float) else cell}"
        for column, cell in cells
        if cell is not None
    ][:_CELLS_SHOWN]
    return name, ", ".join(words)
