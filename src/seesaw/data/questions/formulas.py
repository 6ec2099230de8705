"""An expression on a table's row, which may name the columns of the rows that it refers to."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
import polars as pl
from sqlglot import exp

from seesaw.arrays import Array
from seesaw.data.database import Database
from seesaw.data.questions.literals import Cells, as_word
from seesaw.data.questions.sql import Written, is_aggregate
from seesaw.errors import SeesawError, a_few, first_line, unknown
from seesaw.notes import Message

_FURTHEST = 3  # references


class Named(NamedTuple):
    """A column, and the references that lead to its table."""

    via: tuple[str, ...]
    table: str
    column: str


def parsed(text: Written, database: Database) -> exp.Expr:
    columns = (column for own in database.schema.values() for column in own.columns)
    return text.parsed([*database.schema, *columns])


def spelled(name: str, known: list[str]) -> str | None:
    """Return the one of these names that is meant, in whatever letter case."""
    alike = [each for each in known if each.casefold() == name.casefold()]
    return name if name in known else alike[0] if len(alike) == 1 else None


def ways_to(node: exp.Column, database: Database, table: str) -> list[Named]:
    """Return what a name may stand for in a row of this table, by the shortest ways to it."""
    schema, found = database.schema, []
    # As in `dest.name`, where two references lead to one table.
    by = spelled(node.table, [c for c, to in schema[table].references.items() if to in schema])
    homes = [spelled(node.table, list(database.tables))] if node.table else list(database.tables)
    if by and not homes[0]:
        homes = [schema[table].references[by]]
    else:
        by = None
    for home in filter(None, homes):
        if column := spelled(node.name, list(schema[home].columns)):
            chains = [[]] if home == table else database.chains(table, home, _FURTHEST, every=True)
            found += [Named(tuple(chain), home, column) for chain in ([[by]] if by else chains)]
    return [way for way in found if len(way.via) == min(len(each.via) for each in found)]


def no_column(
    node: exp.Column, database: Database, text: Written, table: str | None
) -> SeesawError:
    """Return the error for a name that a row of this table, or of any, cannot reach."""
    tables = list(database.tables)
    if node.table and not spelled(node.table, tables):
        return text.error(unknown("table", node.table, tables).args[0], node.table)
    tables = [str(spelled(node.table, tables))] if node.table else tables
    homes = [t for t in tables if spelled(node.name, list(database.schema[t].columns))]
    if homes:
        start = f"a row of {table!r}" if table else "no row with the other columns"
        cause = f"{start} {'does not refer' if table else 'refers'} to one of {homes[0]!r}."
        return text.error(cause, node.name)
    columns = dict.fromkeys(column for t in tables for column in database.schema[t].columns)
    where = f" in {tables[0]!r}" if len(tables) == 1 else ""
    return text.error(unknown("column", node.name, columns, where).args[0], node.name)


def homes_of(tree: exp.Expr, database: Database, text: Written) -> list[str]:
    """Return the tables whose rows reach all the columns, those that are nearest to them first."""
    steps, nodes = dict.fromkeys(database.tables, 0), list(tree.find_all(exp.Column))
    for node in nodes:
        ways = {table: ways_to(node, database, table) for table in steps}
        steps = {table: steps[table] + len(own[0].via) for table, own in ways.items() if own}
        if not steps:
            raise no_column(node, database, text, None)
    # A key is the same column as the references to it, which are the likelier to be meant.
    keyed = {t for t in steps if all(spelled(n.name, [str(database.schema[t].key)]) for n in nodes)}
    homes = sorted(steps, key=lambda table: (steps[table], table in keyed))
    if nodes and len(rivals := [t for t in homes if not steps[t] and t not in keyed]) > 1:
        example = f"{rivals[0]}.{nodes[0].name}"
        cause = f"each of {a_few(rivals)} has that column. Name the table, as in {example}."
        raise text.error(cause, nodes[0].name)
    return homes


@dataclass(frozen=True, eq=False)
class Formula:
    database: Database
    table: str
    text: Written
    tree: exp.Expr  # whose columns are numbered
    columns: dict[str, Named]  # by those numbers

    @classmethod
    def of(cls, tree: exp.Expr, database: Database, table: str, text: Written) -> Self:
        columns: dict[str, Named] = {}

        def numbered(node: exp.Expr) -> exp.Expr:
            if is_aggregate(node) or isinstance(node, exp.Star):
                cause = "this is about one row, so it can hold no count, sum or other aggregate."
                raise text.error(cause, node.key)
            if not isinstance(node, exp.Column) or node.meta.get("is_given"):
                return node
            if not (ways := ways_to(node, database, table)):
                raise no_column(node, database, text, table)
            if ways[1:]:
                names = [f"{w.via[0] if node.table else w.table}.{w.column}" for w in ways]
                raise text.error(f"this could be any of {a_few(names)}. Write one.", node.name)
            if not len(database.tables[ways[0].table]):
                cause = f"the table {ways[0].table!r} has no rows. Check that its file is whole."
                raise text.error(cause, node.name)
            if database.schema[ways[0].table].columns[ways[0].column].role == "ignored":
                template = "{name!r} is ignored. The `schema` can give it a role."
                raise text.error(Message(template, name=ways[0].column), node.name)
            columns[name := f"c{len(columns)}"] = ways[0]
            return exp.column(name)

        return cls(database, table, text, tree.transform(numbered), columns)

    @property
    def named(self) -> list[Named]:
        return list(dict.fromkeys(self.columns.values()))

    def rows_of(self, named: Named, rows: Array) -> Array:
        """Return the row that each of these leads to in the column's table, or -1."""
        table = self.table
        for column in named.via:
            rows = np.append(self.database.parents(table, column), -1)[rows]
            table = self.database.schema[table].references[column]
        return rows

    def values(self, rows: Array, given: Mapping[str, pl.Series] | None = None) -> pl.Series:
        """Return its value for these rows. `given` holds the cells of columns in no table."""
        columns, times = dict(given or {}) | {"row": pl.Series(rows)}, set()
        for name, named in self.columns.items():
            cells = self.database.tables[named.table][named.column]
            columns[name] = cells.gather(pl.Series(self.rows_of(named, rows)).replace(-1, None))
            role = self.database.schema[named.table].columns[named.column].role
            if role in ("date", "time") and self.database.has_dates:
                times.add(name)
        tree = Cells(columns, times, self.text).rewritten(self.tree)
        try:
            value = pl.sql_expr(tree.sql("postgres"))
            found = pl.DataFrame(columns).with_columns(value=value)["value"]
        except pl.exceptions.PolarsError as error:
            cause = "text, numbers, dates and conditions are mixed up, or the like"
            raise self.text.error(f"{cause} ({first_line(error)[:100]}).") from None
        is_float = found.dtype.is_float()
        return found.set(~found.is_finite().fill_null(True), None) if is_float else found

    def holds(self, rows: Array, given: Mapping[str, pl.Series] | None = None) -> Array:
        """Return where it is true, as a condition."""
        if not (found := self.values(rows, given)).dtype.is_numeric() and found.dtype != pl.Boolean:
            raise self.text.error("this is no condition. Compare it with something.")
        return found.cast(pl.Boolean).fill_null(False).to_numpy()

    def require_values(self) -> None:
        """Refuse a comparison with text that no cell holds, which is most often a slip."""
        for node in self.tree.find_all(exp.EQ, exp.NEQ, exp.In):
            if isinstance(node.this, exp.Column) and (named := self.columns.get(node.this.name)):
                cells = self.database.tables[named.table][named.column]
                literals = (
                    n for n in node.iter_expressions() if isinstance(n, exp.Literal | exp.Boolean)
                )
                words = map(as_word, literals)
                for word in words if cells.dtype == pl.String else ():
                    if not (cells == word).any():
                        known = cells.drop_nulls().value_counts(sort=True)[:5000, 0]
                        error = unknown("value", word, known, f" in {named.column!r}")
                        raise self.text.error(error.args[0], word)


def given_column(name: str) -> exp.Column:
    """Return a column whose cells are handed to `values`."""
    node = exp.column(name)
    node.meta["is_given"] = True
    return node
