"""Finding the paths that a database offers its examples, the nearest first."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from seesaw.arrays import Array, unique
from seesaw.data.dataset import ALWAYS
from seesaw.data.events import sorted_by, usual_gap, windows_from
from seesaw.data.examples.rows import RowExamples
from seesaw.data.questions.table_rows import ColumnExamples
from seesaw.data.times import DAY, END_OF_DAY, are_dates
from seesaw.features.content import Encoders
from seesaw.features.tables.channels import Channels
from seesaw.features.tables.own import Calendar, Given, OwnOutcomes, OwnRow
from seesaw.features.tables.paths import EVER, Path
from seesaw.features.tables.sharing import shared_paths
from seesaw.features.tables.totals import Totals

_DAYS = (1, 7, 14, 28, 56, 90, 180, 365, 730, 1825)
_MOST_PATHS, _MOST_CHANNELS, _MOST_FAR_CHANNELS = 40, 60, 16


def paths_of(
    asked: RowExamples, until: float, channels: Channels, encoders: Encoders
) -> Iterator[Path]:
    """Yield the paths that have rows before `until`. `asked` are the examples to choose by."""
    database, entity, count = asked.database, asked.entity, 0
    for table, by in asked.own_tables():
        rows = asked.own_rows(table, by)
        chosen = channels.chosen(table, rows[rows >= 0], {entity}, 2, encoders, is_own=True)
        yield OwnRow(table, [by] if by else [], channels=chosen)
    if isinstance(asked, ColumnExamples) and asked.early_outcomes:
        yield OwnOutcomes(
            entity, channels=channels.of_columns(entity, asked.early_outcomes, asked.rows)
        )
    yield from (path for path in (Given.of(asked), Calendar.of(asked)) if path.channels)
    yield from shared_paths(asked, until, channels)
    for path, anchor in _routes(asked):
        codes, times = database.followed(path.table, path.by)
        rows = np.flatnonzero((codes >= 0) & (times < until))
        # By time and key, so that the order of a table's rows changes no sample.
        if not len(rows := sorted_by(rows, codes, times)) or (count := count + 1) > _MOST_PATHS:
            continue
        if path.start:
            chosen = channels.chosen(path.table, rows, {anchor}, 0, None)[:_MOST_FAR_CHANNELS]
        else:
            chosen = channels.chosen(path.table, rows, {anchor}, 3 - len(path.by), encoders)[
                :_MOST_CHANNELS
            ]
        spans, turns = _windows(codes[rows], times[rows], is_far=bool(path.start))
        yield replace(path, channels=chosen, spans=spans, turns=turns)


def _routes(asked: RowExamples) -> Iterator[tuple[Path, str]]:
    """Yield each path without its channels, and the table that its references lead to."""
    database, entity, own_tables = asked.database, asked.entity, dict(asked.own_tables())
    # Without times, the other rows of the entity's own table would include those that came later.
    counted = (
        table
        for table in database.tables
        if not (own := database.schema[table]).is_left_out
        and (own.is_timed or table not in own_tables)
    )
    by_size = sorted(counted, key=lambda table: -len(database.tables[table]))
    near = [(t, chain) for t in by_size for chain in database.chains(t, entity)]
    # A table that names the entity itself has no need of a longer way to it.
    near = [
        (t, c)
        for t, c in near
        if len(c) == len(database.chains(t, entity)[0]) and own_tables.get(t) != c[0]
    ]
    yield from (
        (Totals(table, chain), entity)
        for table, chain in sorted(near, key=lambda each: len(each[1]))
    )
    if asked.sees_own_row:  # what it names is read along shared paths
        return
    own = database.schema[entity]
    starts = {to: [c] for c, to in own.references.items() if to != entity and c not in own.left_out}
    for table, chain in near:
        for column, to in database.schema[table].references.items():
            if not chain[1:] and database.schema[table].is_timed and column != chain[0]:
                starts.setdefault(to, [table, chain[0], column])
    for anchor, start in starts.items():
        ways = ((table, chain) for table in by_size for chain in database.chains(table, anchor, 1))
        yield from ((Totals(table, chain, start), anchor) for table, chain in ways)


def _windows(codes: Array, times: Array, *, is_far: bool) -> tuple[list[float], list[int]]:
    """Return lengths from the usual gap between a key's rows up to half their span, and turns."""
    if times[0] <= ALWAYS:
        return [EVER], []
    if (usual := usual_gap(codes[-500_000:], times[-500_000:])) is None:
        return [EVER], [1] * (not is_far)  # as for the lines of one order
    span, ladder = float(np.ptp(times)), windows_from(usual, times, 7, share=1 / 2, gaps=2)
    if (are_dates(times) or np.all(times % DAY == END_OF_DAY)) and span > 60 * DAY:
        ladder = np.array(
            [DAY * days for days in _DAYS if usual <= DAY * days <= 0.7 * span], float
        )
    spans = unique(
        [float(f"{length:.2g}") if length % DAY else length for length in ladder]
    ).tolist()
    return ([*spans[1::2], EVER], [1, 5]) if is_far else ([*spans, EVER], [1, 3, 10])
