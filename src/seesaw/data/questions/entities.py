"""An expression on an entity: its own columns, and aggregates of its rows within a window."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import polars as pl
from sqlglot import exp

from seesaw.arrays import Array
from seesaw.data.database import Database
from seesaw.data.io.database.naming import columns_named
from seesaw.data.io.database.reader import with_entity
from seesaw.data.names import stem
from seesaw.data.questions.aggregates import Aggregate, unreadable
from seesaw.data.questions.formulas import Formula, given_column, ways_to
from seesaw.data.questions.sql import Written, is_aggregate
from seesaw.errors import SeesawError, unknown


def entity_named(name: str, database: Database) -> str | None:
    """Return the table that has this name or this key. One that only extends another gives that."""
    schema = database.schema
    keyed = [table for table, own in schema.items() if own.key]
    alike = [t for t in keyed if t.casefold() == name.casefold()]
    alike = alike or [
        t for t in keyed if stem(name) and stem(name) in (stem(t), stem(str(schema[t].key)))
    ]
    homes = list(dict.fromkeys(schema[t].references.get(str(schema[t].key), t) for t in alike))
    return homes[0] if len(homes) == 1 else None


def with_entity_named(name: str, database: Database) -> tuple[Database, str]:
    """Return the database and the entity. Any column's values can be made entities."""
    if entity := entity_named(name, database):
        return database, entity
    schema = database.schema
    columns = {t: own.named("key", "number", "category") for t, own in schema.items()}
    try:
        (table, column), *others = columns_named([name], columns)
    except SeesawError:
        table, column, others = "", None, []
    if column is None or others or database.reread is None:
        keyed = [table for table, own in schema.items() if own.key]
        raise unknown("table or key", name, keyed, " to make examples for")
    if column not in schema[table].references:
        again = database.reread(schema := with_entity(schema, table, column))
        database = replace(database, tables=again.tables, schema=schema)
    return database, schema[table].references[column]


@dataclass(frozen=True, eq=False)
class EntityFormula:
    formula: Formula  # on the entity's row, with a given column for each aggregate
    aggregates: dict[str, Aggregate]

    @classmethod
    def of(cls, tree: exp.Expr, database: Database, entity: str, text: Written) -> Self:
        aggregates: dict[str, Aggregate] = {}

        def apart(node: exp.Expr) -> exp.Expr:
            is_elsewhere = isinstance(node, exp.Column) and not ways_to(node, database, entity)
            if not (is_aggregate(node) or is_elsewhere):
                return node
            aggregates[name := f"a{len(aggregates)}"] = Aggregate.of(node, database, entity, text)
            return given_column(name)

        return cls(Formula.of(tree.transform(apart), database, entity, text), aggregates)

    @property
    def formulas(self) -> list[Formula]:
        return [self.formula, *(f for each in self.aggregates.values() for f in each.formulas)]

    @property
    def only_aggregate(self) -> Aggregate | None:
        """The aggregate, if it is nothing but one."""
        tree = self.formula.tree.unnest()
        return self.aggregates.get(tree.name) if isinstance(tree, exp.Column) else None

    def as_history(self) -> Self | None:
        """Return it as far as an example can know it, if at all."""
        known = {name: own for name, each in self.aggregates.items() if (own := each.as_history())}
        is_known = len(known) == len(self.aggregates) and not unreadable(self.formula, waits=False)
        return replace(self, aggregates=known) if is_known else None

    def _inputs(
        self, codes: Array, starts: Array, ends: Array
    ) -> tuple[Array, dict[str, pl.Series]]:
        rows = self.formula.database.rows_by_code(self.formula.table)[codes]
        return rows, {n: each.over(codes, starts, ends) for n, each in self.aggregates.items()}

    def values(self, codes: Array, starts: Array, ends: Array) -> pl.Series:
        return self.formula.values(*self._inputs(codes, starts, ends))

    def holds(self, codes: Array, starts: Array, ends: Array) -> Array:
        return np.asarray(self.formula.holds(*self._inputs(codes, starts, ends)))
