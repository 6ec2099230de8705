"""Which entities of a forecast are still active, by the data's own pace.

Those that left long ago are easy to predict, and would flatter the score of those that matter.
"""

from dataclasses import dataclass, replace

import numpy as np

from seesaw.arrays import Array
from seesaw.data.events import EventIndex
from seesaw.data.examples.rows import RowExamples
from seesaw.data.questions.forecast import Forecast
from seesaw.data.times import Span

_COVERED = 0.95  # of the entities that have a row in the window, which are to count as active
_MOST_RATE = 0.25  # at which the others have one, against the rate of the active
_LEAST_TO_JUDGE = 30


@dataclass(frozen=True)
class Pace:
    """An entity is active until it has gone without a row in this table for so long."""

    table: str
    chain: list[str]
    silence: float

    def is_active(self, asked: RowExamples, question: Forecast) -> Array:
        return _silences(asked, self.table, self.chain, question.since()) <= self.silence


def pace_of(asked: RowExamples, question: Forecast, span: Span) -> Pace | None:
    """Return the pace that these examples show, or None if no silence means that one has left."""
    database, since, found = asked.database, question.since(), {}
    rows = replace(question.main, function="count", value=None, conditions=[])
    returns = rows.over(asked.codes, asked.cutoffs, span.after(asked.cutoffs)).to_numpy() > 0
    for table, own in database.schema.items():
        chains = database.chains(table, asked.entity)
        if table == question.table:
            chains = [question.main.chain]
        elif not own.time or table == asked.entity:
            continue
        for chain in chains[:1] if returns.sum() >= _LEAST_TO_JUDGE else ():
            silences = _silences(asked, table, chain, since)
            longest = float(np.quantile(silences[returns], _COVERED, method="higher"))
            is_gone = silences > longest
            if is_gone.any() and returns[is_gone].mean() < _MOST_RATE * returns[~is_gone].mean():
                found[int(is_gone.sum())] = Pace(table, chain, longest)
    return found[max(found)] if found else None


def _silences(asked: RowExamples, table: str, chain: list[str], since: Array) -> Array:
    """Return how long each example's entity has gone without a row, or has been there at all."""
    index = EventIndex(*asked.database.followed(table, chain))
    latest = np.append(index.times, np.nan)[index.last(asked.codes, asked.cutoffs, 1)[:, 0]]
    return np.asarray(asked.cutoffs - np.where(np.isnan(latest), since[asked.codes], latest))
