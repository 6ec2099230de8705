"""Finding the cells of a database that were changed after their row was written."""

from collections.abc import Iterator

import numpy as np
import polars as pl

from seesaw.arrays import unique
from seesaw.data import names
from seesaw.data.examples.rows import RowExamples
from seesaw.data.hindsight import differs, is_state
from seesaw.data.io.database.times import is_imported
from seesaw.data.questions.suspects import CELLS, FEW, FEW_ROWS, MOST_STATES, Leak, open_columns
from seesaw.data.times import DAY


def changed_cells(asked: RowExamples, table: str) -> Iterator[Leak]:
    """Find the cells that were changed after an example could have read their row."""
    database, own = asked.database, asked.database.schema[table]
    times, cutoffs = database.times(table), unique(asked.cutoffs)
    for name in own.named("date"):
        dates, is_update = database.dates(table, name), names.is_update_name(name)
        if name in own.recorded or names.is_plan_name(name) or is_imported(dates, times):
            continue
        if not (is_update or (own.time and table != asked.entity)):
            continue
        made, changed = np.searchsorted(cutoffs, [times, np.fmax(dates, times)])
        is_changed = made < changed
        is_late = dates > times + (DAY / 24 if database.has_dates else 0)
        if is_changed.sum() <= FEW / 5 * len(times):
            continue
        if not own.is_timed:
            is_late = is_changed
        # Without rows that stayed as they were, nothing shows which cells an update touches.
        is_blind = is_update and np.sum(~is_late) < max(FEW_ROWS, 0.05 * len(times))
        for cells in open_columns(database, table, *CELLS):
            is_touched = differs(cells, is_late, FEW / 5 if is_update else 10 * FEW)
            if is_blind or is_touched or _is_status(cells):
                yield Leak(table, cells.name, f"the cells may have changed up to their {name!r}")
    if own.time and len(rows := np.flatnonzero(np.isfinite(times))) > 10 * FEW_ROWS:
        newest = rows[np.argsort(times[rows], kind="stable")]
        for cells in open_columns(database, table, *CELLS):
            if _is_unsettled(cells[newest]):
                yield Leak(table, cells.name, "the newest rows are not filled in yet")


def _is_status(cells: pl.Series) -> bool:
    """Return whether a column is named like a state, and holds a flag or a few words."""
    return is_state(cells) and cells.drop_nulls().n_unique() <= (
        2 if cells.dtype.is_numeric() else MOST_STATES
    )


def _is_unsettled(cells: pl.Series) -> bool:
    """Return whether a column, in the order of time, ends in blanks or in a passing status."""
    count = max(len(cells) // 100, FEW_ROWS)
    newest, older = cells.tail(count), cells.head(len(cells) * 4 // 5)
    blanks = older.is_null().to_numpy()
    blocks = blanks[: len(blanks) // count * count].reshape(-1, count).mean(axis=1)
    if newest.null_count() / count > blocks.max() + 0.4:
        return True
    if not _is_status(cells):
        return False
    is_new = np.arange(len(older) + 3 * count) >= len(older)
    return differs(pl.concat([older, cells.tail(3 * count)]), is_new, 0)
