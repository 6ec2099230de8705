"""A count, a sum or the like of the rows that refer to an entity, within any window of time."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import polars as pl
from sqlglot import exp

from seesaw.arrays import Array
from seesaw.data.database import Database
from seesaw.data.events import EventIndex, places_within
from seesaw.data.questions.formulas import Formula, homes_of, spelled
from seesaw.data.questions.sql import AGGREGATES, Written, conjuncts
from seesaw.errors import SeesawError, a_few, unknown
from seesaw.notes import Message


@dataclass(frozen=True, eq=False)
class Aggregate:
    database: Database
    function: str  # one of SQL's, or "distinct" for its count, or "last" for the latest row's
    table: str
    chain: list[str]  # from the table to the entity
    value: Formula | None
    conditions: list[Formula]
    is_history: bool = False  # a row then counts from when it is known, not from when it happened

    @classmethod
    def of(cls, node: exp.Expr, database: Database, entity: str, text: Written) -> Self:
        """Read an aggregate with any filter. A bare column stands for that of the latest row."""
        tests = conjuncts(node.expression.this) if isinstance(node, exp.Filter) else []
        node = node.this if isinstance(node, exp.Filter) else node
        function = AGGREGATES.get(type(node), "last")
        inner = node if function == "last" else node.this
        if isinstance(inner, exp.Distinct) and function in ("count", "list"):
            function, (inner, *others) = function.replace("count", "distinct"), inner.expressions
            inner = None if others else inner
        if inner is None or isinstance(inner, exp.Distinct) or node.expressions:
            raise text.error("this needs one table or column, as in count(orders).", node.key)
        table = _table_named(inner, database, text) if function != "last" else None
        if table and function != "count":
            example = next(iter(database.schema[table].named("number")), "amount")
            raise text.error(f"this needs a column, as in {table}.{example}.", table)
        is_of_rows = bool(table) or (function == "count" and isinstance(inner, exp.Star))
        homes = [table] if table else homes_of(inner, database, text)
        fitting = [t for t in homes if database.chains(t, entity, 3) and t != entity]
        if isinstance(inner, exp.Star) and fitting[1:]:
            raise text.error(f"name the table whose rows count: {a_few(fitting)}.", "*")
        table = (fitting or homes)[0]
        return cls(
            database,
            function,
            table,
            _chain(database, table, entity, needs_time=function != "last"),
            None if is_of_rows else Formula.of(inner, database, table, text),
            [Formula.of(test, database, table, text) for test in tests],
        )

    @property
    def formulas(self) -> list[Formula]:
        return [*self.conditions, *filter(None, [self.value])]

    @property
    def adds_up(self) -> bool:
        return self.function in ("count", "sum")

    def as_history(self) -> Self | None:
        """Return it as far as an example can know it: without conditions on what is left out."""
        schema = self.database.schema
        if schema[self.table].is_left_out or (self.value and unreadable(self.value)):
            return None
        known = [test for test in self.conditions if not unreadable(test)]
        return replace(self, conditions=known, is_history=True)

    @cached_property
    def placed(self) -> tuple[Array, Array]:
        """The entity and the time of each row, with -1 for a row that lacks either."""
        database, own = self.database, self.database.schema[self.table]
        codes, times = database.followed(self.table, self.chain, of_events=not self.is_history)
        if self.is_history:
            rows = np.arange(len(times))
            for formula in self.formulas:
                for named in formula.named:
                    known_at = np.append(database.known_at(*named[1:]), -np.inf)
                    times = np.maximum(times, known_at[formula.rows_of(named, rows)])
        elif self.chain[1:] and self.chain[0] in own.time_from:
            # An order's item still counts if its product, and so its own time, is unknown.
            parent = own.references[self.chain[0]]
            further = database.followed(parent, self.chain[1:], of_events=True)[1]
            parents = database.parents(self.table, self.chain[0])
            times = np.where(np.isinf(times), np.append(further, np.inf)[parents], times)
        return np.where(times < np.inf, codes, -1), times

    @cached_property
    def events(self) -> tuple[EventIndex, pl.Series]:
        """The rows that count, and the value at each place of their index."""
        codes, times = self.placed
        rows = np.arange(len(codes))
        cells = self.value.values(rows) if self.value else pl.Series(np.ones(len(rows)))
        is_counted = np.logical_and.reduce([test.holds(rows) for test in self.conditions])
        if self.function != "last":
            is_counted &= cells.is_not_null().to_numpy()
        if self.value and self.function in ("sum", "mean", "min", "max"):
            if not (cells.dtype.is_numeric() or cells.dtype == pl.Boolean):
                raise self.value.text.error(f"{self.function} needs numbers.", self.function)
            cells = cells.cast(pl.Float64)
        index = EventIndex(np.where(is_counted, codes, -1), times)
        return index, cells.gather(index.rows)

    def bounds(self, codes: Array, starts: Array, ends: Array) -> tuple[Array, Array]:
        """Return the place of each window's first row, and the one after its last."""
        return self.events[0].before(codes, starts)[1], self.events[0].before(codes, ends)[1]

    def over(self, codes: Array, starts: Array, ends: Array) -> pl.Series:
        """Return its value in each entity's window, which holds its start and not its end."""
        cells, (first, last) = self.events[1], self.bounds(codes, starts, ends)
        if self.function == "last":
            first = self.events[0].before(codes, ends)[0]
            return cells.gather(pl.Series(np.where(last > first, last - 1, -1)).replace(-1, None))
        if self.function == "count":
            return pl.Series(last - first)
        if self.function == "distinct":
            windows, places = places_within(first, last)
            is_new = self._previous[places] < first[windows]
            return pl.Series(np.bincount(windows[is_new], minlength=len(first)))
        return pl.Series(_reduced(self.function, cells.to_numpy(), first, last), nan_to_null=True)

    @cached_property
    def _previous(self) -> Array:
        """The place before each at which its value last came, or -1."""
        places = self.events[1].to_frame("value").with_row_index()
        earlier = pl.col("index").cast(pl.Int64).shift(fill_value=-1).over("value")
        return places.select(earlier).to_series().to_numpy()


def unreadable(formula: Formula, *, waits: bool = True) -> list[str]:
    """Return its columns that are filled in later, less those with a time if one `waits`."""
    schema = formula.database.schema
    return [
        f"{table}.{column}"
        for _, table, column in formula.named
        if column in schema[table].left_out and not (waits and schema[table].outcomes.get(column))
    ]


def require_readable(formula: Formula, *, waits: bool = False) -> None:
    """Refuse to choose examples by what is only filled in later."""
    for name in unreadable(formula, waits=waits):
        template = (
            "{name} seems to be filled in later, so it would choose by the future. If it is known "
            "at each example's time, add `keep={name}`."
        )
        raise formula.text.error(Message(template, name=name), name.rpartition(".")[2])


def _table_named(node: exp.Expr, database: Database, text: Written) -> str | None:
    if not isinstance(node, exp.Column):
        return None
    if node.is_star or not node.table:
        name, tables = node.table or node.name, list(database.tables)
        columns = [column for table in tables for column in database.schema[table].columns]
        is_counted = isinstance(node.parent, exp.Count)
        if not spelled(name, tables) and is_counted and not spelled(name, columns):
            raise text.error(unknown("table", name, tables).args[0], name)
        return spelled(name, tables) if is_counted or not spelled(name, columns) else None
    return None


def _chain(database: Database, table: str, entity: str, *, needs_time: bool) -> list[str]:
    chains = database.chains(table, entity, 3)
    if not chains or (needs_time and not database.schema[table].is_timed):
        template = (
            "The rows of {table!r} {lack}, so nothing can be forecast from them. If they do, say "
            "so in the `schema`."
        )
        lack = "have no time" if chains else f"do not refer to {entity!r}"
        raise SeesawError(Message(template, table=table, lack=lack))
    if len(shortest := [".".join(chain) for chain in chains if len(chain) == len(chains[0])]) > 1:
        template = (
            "{table!r} refers to {entity!r} by each of {ways}. Leave out all but one, as in "
            "`ignore={last}`."
        )
        last = f"{table}.{shortest[-1].partition('.')[0]}"
        facts = {"table": table, "entity": entity, "ways": a_few(shortest), "last": last}
        raise SeesawError(Message(template, **facts))
    return chains[0]


def _reduced(function: str, cells: Array, first: Array, last: Array) -> Array:
    # A stretch is reduced by itself, so that a sum compares exactly with a number.
    order, counts, values = np.argsort(first, kind="stable"), last - first, np.empty(len(first))
    reducer = {"min": np.minimum, "max": np.maximum}.get(function, np.add)
    bounds = np.column_stack([first, last])[order].ravel()
    values[order] = reducer.reduceat(np.append(cells, 0), bounds)[::2]
    if function == "sum":
        return np.where(counts > 0, values.round(9), 0)
    values = (values / np.maximum(counts, 1)).round(9) if function == "mean" else values
    return np.where(counts > 0, values, np.nan)
