"""A question about what comes next, such as `count(orders) = 0`, and the labels that answer it."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import polars as pl
from sqlglot import exp

from seesaw.arrays import Array, difference
from seesaw.data.database import Database
from seesaw.data.dataset import ALWAYS
from seesaw.data.examples.rows import RowExamples
from seesaw.data.label_times import blank_end
from seesaw.data.questions.aggregates import Aggregate
from seesaw.data.questions.entities import EntityFormula
from seesaw.data.questions.formulas import parsed
from seesaw.data.questions.sql import Written, is_aggregate
from seesaw.data.times import DAY, Span, are_dates, shown
from seesaw.errors import SeesawError, counted
from seesaw.notes import Message

_MOST_CUTOFFS, _LEAST_CUTOFFS = 200, 3
_ENOUGH_CUTOFFS, _MOST_OVERLAP = 24, 6
_ORDERINGS = exp.EQ, exp.NEQ, exp.LT, exp.LTE, exp.GT, exp.GTE


@dataclass(frozen=True, eq=False)
class Forecast:
    """An expression on the rows that refer to an entity, from a cutoff up to a horizon after it."""

    database: Database
    entity: str
    answer: EntityFormula
    measure: EntityFormula  # the same, less any comparison with a number
    title: str  # of the measure

    @classmethod
    def parse(cls, question: str, database: Database, entity: str) -> Self:
        text = Written(question, Message("`forecast`"))
        inner = tree = parsed(text, database).unnest()
        if not any(map(is_aggregate, tree.walk())):
            raise text.error(
                "this needs count(TABLE), count(distinct COLUMN), list(COLUMN), or the sum, mean, "
                "min or max of something, as in count(orders) = 0."
            )
        if isinstance(tree, _ORDERINGS) and tree.expression.is_number:
            inner = tree.this
        answer, measure = (EntityFormula.of(t, database, entity, text) for t in (tree, inner))
        functions = [each.function for each in answer.aggregates.values()]
        if "list" in functions and not answer.only_aggregate:
            raise text.error("a list must be the whole question.", "list")
        title = inner.sql("duckdb", normalize_functions="lower").replace(
            " FILTER(WHERE", " filter (where"
        )
        return cls(database, entity, answer, measure, title)

    @property
    def main(self) -> Aggregate:
        """The first aggregate, whose rows say who is there, and when the data ends."""
        return next(each for each in self.answer.aggregates.values() if each.function != "last")

    @property
    def table(self) -> str:
        return self.main.table

    @cached_property
    def _times(self) -> Array:
        codes, times = self.main.placed
        if not np.any(codes >= 0):
            raise SeesawError(
                f"No row of {self.table!r} has both a time and an entity, so there is nothing to "
                "forecast."
            )
        times = times[rows := np.flatnonzero(codes >= 0)]
        if self.main.value is None:
            return np.asarray(times)
        # Rows at the end that are yet to be filled in are the future, and no sum of nothing.
        is_filled = self.main.value.values(rows).is_not_null().to_numpy()
        return np.asarray(times[times <= times.max() - blank_end(times, is_filled)])

    @property
    def end(self) -> float:
        """The first whole second, or step, after the table's last row."""
        return float(np.floor(self._times.max()) + 1)

    @property
    def duration(self) -> float:
        return float(np.ptp(self._times))

    def is_answered(self, asked: RowExamples, span: Span) -> Array:
        """Return whether each example's key is known, and its window is over."""
        has_key = (asked.codes >= 0) | self.database.schema[self.entity].is_bare
        return np.asarray((span.after(asked.cutoffs) <= self.end) & has_key)

    def labels(self, asked: RowExamples, span: Span) -> pl.Series:
        """Return each example's answer, or null if its window is not over or has no value."""
        labels = self.answer.values(asked.codes, asked.cutoffs, span.after(asked.cutoffs))
        return labels.alias("label").set(pl.Series(~self.is_answered(asked, span)), None)

    def since(self) -> Array:
        """Return from when each entity is known to exist: by its own time, or by its first row."""
        database, (codes, times) = self.database, self.main.placed
        own = np.append(database.times(self.entity), np.inf)[
            database.rows_by_code(self.entity)[:-1]
        ]
        # A time that it only inherits, as from its shop's opening, does not say that it is there.
        since = np.where((own > ALWAYS) & bool(database.schema[self.entity].time), own, np.inf)
        np.minimum.at(since, codes[codes >= 0], times[codes >= 0])
        return since

    def _refuse_strays(self, horizon: float) -> None:
        """A mistyped year would move the end of the data, and every example with it."""
        times = np.sort(self._times)
        usual, last = np.split(np.diff(times), [len(times) - 2 - len(times) // 200])
        if len(usual) and last.max() > 3 * max(horizon, usual.max()):
            template = (
                "{table!r} has {rows} long after all others, from {first} on, so it is not clear "
                "where the data ends. Correct or remove them."
            )
            late = times[len(usual) + last.argmax() + 1 :]
            facts = {"rows": counted(len(late), "row"), "first": shown(late[0], are_dates(times))}
            raise SeesawError(Message(template, table=self.table, **facts))

    def cutoffs(self, span: Span, most: int, share: float = 1) -> tuple[Array, Array]:
        """Return cutoffs a horizon apart, with the last window whole, and more between those.

        The further ones are for a history that has room for only a few windows. All give about
        `most` examples at the most, if this `share` of the entities is asked about.
        """
        since, first = np.sort(self.since()), self._times.min()
        self._refuse_strays(span.length)
        cutoffs = span.after(np.array(span.last_whole(self.end)), -np.arange(1, _MOST_CUTOFFS + 1))
        counts = np.ceil(share * np.searchsorted(since, cutoffs))
        cutoffs = cutoffs[(counts > 0) & (cutoffs > first)]
        if len(cutoffs) < _LEAST_CUTOFFS:
            template = (
                "The rows of {table!r} leave room for {windows} after the first, and training, "
                "validation and test need one each. Give a shorter `horizon`."
            )
            windows = counted(len(cutoffs), "whole window")
            raise SeesawError(Message(template, table=self.table, windows=windows))
        cutoffs = cutoffs[: max(np.sum(np.cumsum(counts) <= most), 2 * _LEAST_CUTOFFS)]
        room = int(most // counts[: len(cutoffs)].sum())
        overlap = min(-(-_ENOUGH_CUTOFFS // len(cutoffs)), _MOST_OVERLAP, room)
        more = (cutoffs[:, None] - span.length * np.arange(1, overlap) / max(overlap, 1)).ravel()
        # They keep to the hour, or the step, at which the others lie.
        unit = DAY if self.database.has_dates and span.length >= DAY else 1
        more = cutoffs[0] - np.round((cutoffs[0] - more) / unit) * unit
        return cutoffs[::-1], difference(more[more > max(first, since[0])], cutoffs)
