"""A question about what comes next, such as `count(orders) = 0`, and the labels that answer it."""

import operator
import re
from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl

from seesaw.arrays import Array
from seesaw.data.database import Database
from seesaw.data.dataset import ALWAYS
from seesaw.data.events import EventIndex
from seesaw.data.examples.rows import RowExamples
from seesaw.data.io.database.naming import named
from seesaw.data.names import stem
from seesaw.data.times import DAY, are_dates, shown
from seesaw.errors import SeesawError, a_few, counted, unknown
from seesaw.notes import Message

_QUESTION = re.compile(
    r"(?i)\s*(count|sum|mean|avg|min|max)\s*\((.+)\)\s*(?:(<=|>=|==?|!=|<>|<|>)\s*([-+]?(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?))?\s*"
)
_COMPARISONS = {
    **dict.fromkeys(("=", "=="), operator.eq),
    **dict.fromkeys(("!=", "<>"), operator.ne),
    **{"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge},
}
_MOST_MOMENTS, _MOST_EXAMPLES, _LEAST_MOMENTS = 200, 200_000, 3


def entity_named(name: str, database: Database) -> str:
    """Return the table that has this name or this key. One that only extends another gives that."""
    schema = database.schema
    keyed = [table for table, own in schema.items() if own.key]
    alike = [t for t in keyed if t.casefold() == name.casefold()]
    alike = alike or [
        t for t in keyed if stem(name) and stem(name) in (stem(t), stem(str(schema[t].key)))
    ]
    homes = list(dict.fromkeys(schema[t].references.get(str(schema[t].key), t) for t in alike))
    if len(homes) != 1:
        raise unknown("table or key", name, keyed, " to make examples for")
    return homes[0]


@dataclass(frozen=True)
class Forecast:
    """An aggregate of the rows that refer to an entity, from a time up to a horizon after it."""

    database: Database
    entity: str
    aggregate: str
    table: str
    column: str | None
    comparison: tuple[str, float] | None
    chain: list[str]  # from the table to the entity

    @classmethod
    def parse(cls, question: str, database: Database, entity: str) -> Self:
        if not (found := _QUESTION.fullmatch(question)):
            template = (
                "Cannot read the `forecast` {question!r}. Write count(TABLE), or sum, mean, min or "
                "max of (TABLE.COLUMN), perhaps compared with a number, as in count(orders) = 0."
            )
            raise SeesawError(Message(template, question=question))
        aggregate, table, column = found[1].lower().replace("avg", "mean"), found[2], None
        if aggregate != "count":
            if "." not in table:
                raise SeesawError(
                    f"{aggregate} needs a column, as in {aggregate}({table.strip()}.amount)."
                )
            starts = [
                t
                for t in database.tables
                if table.strip().casefold().startswith(t.casefold() + ".")
            ]
            cut = len(max(starts, key=len)) if starts else table.strip().index(".")
            table, column = table.strip()[:cut], table.strip()[cut + 1 :]
        own = database.schema[table := named(table, list(database.tables), "table")]
        if column is not None:
            column = named(column, own.named("number"), "column of numbers", f" in {table!r}")
        chains = database.chains(table, entity, 3)
        if not (chains and own.is_timed):
            template = (
                "The rows of {table!r} {lack}, so nothing can be forecast from them. If they do, "
                "say so in the `schema`."
            )
            raise SeesawError(
                Message(
                    template,
                    table=table,
                    lack="have no time" if chains else f"do not refer to {entity!r}",
                )
            )
        if (
            len(shortest := [".".join(chain) for chain in chains if len(chain) == len(chains[0])])
            > 1
        ):
            template = (
                "{table!r} refers to {entity!r} by each of {ways}. Leave out all but one, as in "
                "`ignore={last}`."
            )
            last = f"{table}.{shortest[-1].partition('.')[0]}"
            facts = {"table": table, "entity": entity, "ways": a_few(shortest), "last": last}
            raise SeesawError(Message(template, **facts))
        return cls(
            database,
            entity,
            aggregate,
            table,
            column,
            (found[3], float(found[4])) if found[3] else None,
            chains[0],
        )

    def _events(self) -> tuple[Array, Array, Array]:
        """Return the rows that have an entity and a time, with both of those."""
        codes, times = self.database.followed(self.table, self.chain, of_events=True)
        own = self.database.schema[self.table]
        if self.chain[1:] and self.chain[0] in own.time_from:
            # An order's item still counts if its product, and so its own time, is unknown.
            parent = own.references[self.chain[0]]
            further = self.database.followed(parent, self.chain[1:], of_events=True)[1]
            parents = self.database.parents(self.table, self.chain[0])
            times = np.where(np.isinf(times), np.append(further, np.inf)[parents], times)
        rows = np.flatnonzero((codes >= 0) & np.isfinite(times))
        return rows, codes[rows], times[rows]

    @property
    def end(self) -> float:
        """The first whole second, or step, after the table's last row."""
        if not len(times := self._events()[2]):
            raise SeesawError(
                f"No row of {self.table!r} has both a time and an entity, so there is nothing to "
                "forecast."
            )
        return float(np.floor(times.max()) + 1)

    def labels(self, asked: RowExamples, horizon: float) -> pl.Series:
        """Return each example's answer, or null if its window is not over or has no value."""
        rows, codes, times = self._events()
        index = EventIndex(codes, times)
        first, last = (index.before(asked.codes, asked.cutoffs + span)[1] for span in (0, horizon))
        values = (last - first).astype(np.float64)
        if self.column:
            cells = self.database.tables[self.table][self.column].to_numpy()[rows[index.rows]]
            values = _reduced(self.aggregate, cells, first, last)
        is_known = (asked.cutoffs + horizon <= self.end) & ~np.isnan(values)
        is_known &= (asked.codes >= 0) | self.database.schema[self.entity].is_bare
        if self.comparison:
            values = _COMPARISONS[self.comparison[0]](values, self.comparison[1])
        labels = pl.Series("label", values).set(pl.Series(~is_known), None)
        return labels.cast(pl.Int64) if self.comparison or not self.column else labels

    def since(self) -> Array:
        """Return from when each entity is known to exist: by its own time, or by its first row."""
        _, codes, times = self._events()
        own = np.append(self.database.times(self.entity), np.inf)[
            self.database.rows_by_code(self.entity)[:-1]
        ]
        # A time that it only inherits, as from its shop's opening, does not say that it is there.
        since = np.where((own > ALWAYS) & bool(self.database.schema[self.entity].time), own, np.inf)
        np.minimum.at(since, codes, times)
        return since

    def _refuse_strays(self, horizon: float) -> None:
        """A mistyped year would move the end of the data, and every example with it."""
        times = np.sort(self._events()[2])
        usual, last = np.split(np.diff(times), [len(times) - 2 - len(times) // 200])
        if len(usual) and last.max() > 3 * max(horizon, usual.max()):
            template = (
                "{table!r} has {rows} long after all others, from {first} on, so it is not clear "
                "where the data ends. Correct or remove them."
            )
            late = times[len(usual) + last.argmax() + 1 :]
            facts = {"rows": counted(len(late), "row"), "first": shown(late[0], are_dates(times))}
            raise SeesawError(Message(template, table=self.table, **facts))

    def cutoffs(self, horizon: float) -> Array:
        """Return the times of the examples: a horizon apart, with the last window whole."""
        since, end = np.sort(self.since()), self.end
        self._refuse_strays(horizon)
        end = end // DAY * DAY if horizon % DAY == 0 else end
        cutoffs = end - horizon * np.arange(1, _MOST_MOMENTS + 1)
        counts = np.searchsorted(since, cutoffs)
        cutoffs = cutoffs[(counts > 0) & (cutoffs > self._events()[2].min())]
        if len(cutoffs) < _LEAST_MOMENTS:
            template = (
                "The rows of {table!r} leave room for {windows} after the first, and training, "
                "validation and test need one each. Give a shorter `horizon`."
            )
            raise SeesawError(
                Message(template, table=self.table, windows=counted(len(cutoffs), "whole window"))
            )
        return np.asarray(
            cutoffs[: max(int(np.sum(np.cumsum(counts) <= _MOST_EXAMPLES)), 2 * _LEAST_MOMENTS)][
                ::-1
            ]
        )


def _reduced(aggregate: str, cells: Array, first: Array, last: Array) -> Array:
    """Aggregate each stretch of the cells, less the missing ones."""
    # A stretch is reduced by itself, so that a sum compares exactly with a number.
    order = np.argsort(first, kind="stable")
    bounds, is_there = np.column_stack([first, last])[order].ravel(), ~np.isnan(cells)
    counts = np.diff(np.append(0, np.cumsum(is_there))[np.column_stack([first, last])])[:, 0]
    reducer = {"min": np.fmin, "max": np.fmax}.get(aggregate, np.add)
    values = np.empty(len(first))
    values[order] = reducer.reduceat(
        np.append(np.nan_to_num(cells) if reducer is np.add else cells, 0), bounds
    )[::2]
    if aggregate == "sum":
        return np.where(counts > 0, values.round(9), 0)
    return np.where(
        counts > 0,
        (values / np.maximum(counts, 1)).round(9) if aggregate == "mean" else values,
        np.nan,
    )
