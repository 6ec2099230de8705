"""Making an expression mean what its writer did, given how the cells are kept.

Keys are kept as text, truths as numbers, and times as numbers of some unit.
"""

from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cached_property

import polars as pl
from sqlglot import exp

from seesaw.data.columns import plain_spelling
from seesaw.data.questions.sql import COMPARISONS, Written
from seesaw.data.times import DAY, as_datetimes, span_in
from seesaw.errors import SeesawError
from seesaw.notes import Message

_OF_THE_CALENDAR = exp.Extract, exp.Year, exp.Month, exp.Day
_ORDERINGS = exp.LT, exp.LTE, exp.GT, exp.GTE, exp.Between


@dataclass(frozen=True)
class Cells:
    """The columns of an expression. Rewriting it may add other forms of them."""

    columns: dict[str, pl.Series]
    times: set[str]  # those that are dates, in seconds
    text: Written

    @cached_property
    def _unit(self) -> float:
        """As in SQL, the difference of two bare dates counts days."""
        known = [self.columns[name].drop_nulls().to_numpy() % DAY == 0 for name in self.times]
        return DAY if known and all(2 * own.sum() >= len(own) for own in known) else 1

    def rewritten(self, node: exp.Expr) -> exp.Expr:
        """Return a copy that Polars evaluates as it was meant."""
        self._check(node)
        if (found := self._of_time(node) or self._of_kind(node)) is not None:
            return found
        copy = node.copy()
        for own, twin in zip(node.iter_expressions(), list(copy.iter_expressions()), strict=True):
            twin.replace(self.rewritten(own))
        return copy

    def _form(self, node: exp.Expr, name: str, cells: pl.Series) -> exp.Column:
        self.columns[name := f"{node.name}_{name}"] = cells
        return exp.column(name)

    def _kind(self, node: exp.Expr | None) -> object:
        is_plain = isinstance(node, exp.Column) and node.name not in self.times
        return self.columns[node.name].dtype if node is not None and is_plain else None

    def _is_time(self, node: exp.Expr) -> bool:
        if isinstance(node, exp.Column):
            return node.name in self.times
        if isinstance(node, exp.Cast):
            return node.to.is_type(*exp.DataType.TEMPORAL_TYPES)
        sides = [self._is_time(side) for side in node.iter_expressions()]
        if isinstance(node, exp.Add | exp.Sub):
            return sum(sides) == 1
        return any(sides) and isinstance(node, exp.Paren | exp.Coalesce | exp.Least | exp.Greatest)

    def _check(self, node: exp.Expr) -> None:
        sides = list(node.iter_expressions())
        if isinstance(node, COMPARISONS) and isinstance(node.this, _ORDERINGS):
            raise self.text.error("join two comparisons with and, or use between.")
        if not any(map(self._is_time, sides)):
            return
        others = [side for side in sides if not self._is_time(side)]
        if isinstance(node, COMPARISONS) and not all(side.is_string for side in others):
            raise self.text.error("a time is compared with a number. Write a date as '2024-01-31'.")
        is_bare = any(not side.find(exp.Interval, exp.Column) for side in others)
        if isinstance(node, exp.Add | exp.Sub) and is_bare and self._unit != DAY:
            raise self.text.error("a number is added to a time. Write it as in interval 7 day.")

    def _of_time(self, node: exp.Expr) -> exp.Expr | None:
        if isinstance(node, exp.Column) and node.name in self.times:
            return self._form(node, "units", self.columns[node.name] / self._unit)
        if isinstance(node, exp.Interval):
            try:
                span = span_in(
                    f"{node.name}{node.text('unit')}", Message(""), are_dates=True, may_be_zero=True
                )
            except SeesawError:
                raise self.text.error(
                    "an interval is of seconds, up to weeks.", "interval"
                ) from None
            return exp.Literal.number(span / self._unit)
        beside = node.parent.iter_expressions() if isinstance(node.parent, COMPARISONS) else ()
        is_cast = isinstance(node, exp.Cast) and self._is_time(node)
        if (is_cast and node.this.is_string) or (
            node.is_string and any(map(self._is_time, beside))
        ):
            return exp.Literal.number(self._seconds(node.name) / self._unit)
        if is_cast:
            step, inner = (
                DAY / self._unit if node.args["to"].is_type("date") else 0,
                exp.paren(self.rewritten(node.this)),
            )
            return exp.paren(exp.Floor(this=inner / step) * step) if step else inner
        if not isinstance(node, _OF_THE_CALENDAR):
            return None
        inner = node.expression if isinstance(node, exp.Extract) else node.this
        part = node.name.lower() if isinstance(node, exp.Extract) else node.key
        if part == "epoch":
            return exp.paren(exp.paren(self.rewritten(inner)) * self._unit)
        if (
            not isinstance(
                column := inner.this if isinstance(inner, exp.Cast) else inner, exp.Column
            )
            or column.name not in self.times
        ):
            raise self.text.error(f"the {part} is taken of a column of dates.", part)
        dates = self._form(column, "dates", as_datetimes(self.columns[column.name]))
        return exp.Extract(this=exp.var(part), expression=dates)

    def _seconds(self, text: str) -> float:
        try:
            moment = datetime.fromisoformat(text)
        except ValueError:
            raise self.text.error("write this date as '2024-01-31'.", text) from None
        return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()

    def _of_kind(self, node: exp.Expr) -> exp.Expr | None:
        parent, kind = node.parent, self._kind(node)
        if kind == pl.Float64 and isinstance(parent, exp.And | exp.Or | exp.Not):
            return exp.cast(node.copy(), "boolean")
        if not isinstance(parent, COMPARISONS):
            return None
        sides = list(parent.iter_expressions())
        if isinstance(parent, _ORDERINGS) and any(side.is_number for side in sides):
            is_text = kind == pl.String
            return self._form(node, "number", self._numbers(node)) if is_text else None
        kinds = list(map(self._kind, sides))
        if pl.String in kinds and (node.is_number or isinstance(node, exp.Boolean)):
            return exp.Literal.string(as_word(node))
        is_number = node.is_string and node.name.removeprefix("-").replace(".", "", 1).isdecimal()
        return exp.Literal.number(node.name) if pl.Float64 in kinds and is_number else None

    def _numbers(self, node: exp.Expr) -> pl.Series:
        cells = self.columns[node.name]
        if 2 * (numbers := cells.cast(pl.Float64, strict=False)).count() < cells.count():
            raise self.text.error("text is compared with a number. Put that in quotes.")
        return numbers


def as_word(node: exp.Expr) -> str:
    """Return a literal as a column of text would hold it."""
    if isinstance(node, exp.Boolean):
        return str(node.this).lower()
    return node.name if node.is_string else plain_spelling(node.sql())
