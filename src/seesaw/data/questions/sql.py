"""Reading the SQL of a question into a tree. It is never run: only the words listed here pass."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from difflib import get_close_matches

import sqlglot
from sqlglot import exp

from seesaw.errors import SeesawError
from seesaw.notes import Message

AGGREGATES: dict[type, str] = {
    **{exp.Count: "count", exp.Sum: "sum", exp.Avg: "mean"},
    **{exp.Min: "min", exp.Max: "max", exp.ArrayAgg: "list"},
}
COMPARISONS = exp.EQ, exp.NEQ, exp.LT, exp.LTE, exp.GT, exp.GTE, exp.Between, exp.In
_FUNCTIONS = {
    **{exp.Abs: "abs", exp.Round: "round", exp.Floor: "floor", exp.Ceil: "ceil", exp.Ln: "ln"},
    **{exp.Sqrt: "sqrt", exp.Coalesce: "coalesce", exp.Nullif: "nullif", exp.Least: "least"},
    **{exp.Greatest: "greatest", exp.Lower: "lower", exp.Upper: "upper", exp.Length: "length"},
    **{exp.Extract: "extract", exp.Year: "year", exp.Month: "month", exp.Day: "day"},
}
_ALLOWED = (
    *(*AGGREGATES, *COMPARISONS, *_FUNCTIONS, exp.Filter, exp.Where, exp.Distinct, exp.Star),
    *(exp.Column, exp.Identifier, exp.Literal, exp.Boolean, exp.Null, exp.Paren, exp.Var),
    *(exp.Add, exp.Sub, exp.Mul, exp.Div, exp.Mod, exp.Neg, exp.And, exp.Or, exp.Not, exp.Is),
    *(exp.Like, exp.ILike, exp.Case, exp.If, exp.Interval, exp.Cast, exp.DataType),
)
_QUOTED = "|".join(f"{mark}[^{mark}]*{mark}" for mark in "'\"")
_LONGEST = 2000  # characters


@dataclass(frozen=True)
class Written:
    """What the user wrote, and the option that they gave it to."""

    words: str
    option: str

    def error(self, cause: str, word: str = "") -> SeesawError:
        """Return the error that shows the text, with a mark under the word."""
        words = " ".join(self.words.split())[:_LONGEST]
        found = word and (
            re.search(rf"(?i)(?<!\w){re.escape(word)}(?!\w)", words)
            or re.search(f"(?i){re.escape(word)}", words)
        )
        mark = f"\n  {' ' * found.start()}{'^' * len(word)}" if found else ""
        template = "In {option}: {cause}\n  {words}{mark}"
        return SeesawError(
            Message(template, option=self.option, cause=cause, words=words, mark=mark)
        )

    def parsed(self, names: Iterable[str]) -> exp.Expr:
        """Return the tree. The `names` of tables and columns need no quotes, however odd."""
        if len(self.words) > _LONGEST:
            raise self.error(f"this is longer than {_LONGEST:,} characters. Shorten it.")
        names = sorted(set(names), key=len, reverse=True)
        odd = [name for name in names if not name.isidentifier() and re.search(r"[^\W\d]", name)]
        try:
            tree = _tree(self.words, odd)
        except (sqlglot.errors.SqlglotError, RecursionError) as error:
            try:
                tree = _tree(self.words, names)  # a name may be one of SQL's own words
            except (sqlglot.errors.SqlglotError, RecursionError):
                word = "".join(each["highlight"] for each in getattr(error, "errors", ())[:1])
                cause = (
                    "this is not SQL. Check its brackets, its quotes and its names, which go as in "
                    "count(TABLE) or sum(TABLE.COLUMN)."
                )
                raise self.error(cause, word) from None
        tree = tree.transform(_with_mean)
        for node in tree.walk():
            if not isinstance(node, _ALLOWED):
                raise self._refusal(node)
        return tree

    def _refusal(self, node: exp.Expr) -> SeesawError:
        if not isinstance(node, exp.Func):
            cause = "write one expression, with no query, statement, window or other name in it."
            return self.error(cause, node.alias or node.key)
        word = node.name if isinstance(node, exp.Anonymous) else node.sql("duckdb").split("(")[0]
        known = [*AGGREGATES.values(), *_FUNCTIONS.values()]
        nearest = get_close_matches(word.lower(), [*known, "avg"], n=1)
        hint = f"Did you mean {nearest[0]!r}?" if nearest else f"Choose from: {', '.join(known)}."
        return self.error(f"there is no function {word.lower()!r}. {hint}", word)


def _tree(words: str, names: list[str]) -> exp.Expr:
    def quoted(found: re.Match[str]) -> str:
        return found[0] if found[1] else '"' + found[0].replace('"', '""') + '"'

    words = re.sub(rf"({_QUOTED})|`([^`]*)`", lambda found: found[1] or f'"{found[2]}"', words)
    if names:
        listed = "|".join(map(re.escape, names))
        words = re.sub(rf"(?i)({_QUOTED})|(?<!\w)(?:{listed})(?!\w|\s*\()", quoted, words)
    return sqlglot.parse_one(words, read="duckdb")


def _with_mean(node: exp.Expr) -> exp.Expr:
    is_mean = isinstance(node, exp.Anonymous) and node.name.lower() == "mean"
    return exp.Avg(this=node.expressions[0]) if is_mean and len(node.expressions) == 1 else node


def is_aggregate(node: exp.Expr) -> bool:
    return isinstance(node, (exp.Filter, *AGGREGATES))


def conjuncts(tree: exp.Expr) -> list[exp.Expr]:
    """Return the conditions that `and` joins."""
    tree = tree.unnest()
    return [*conjuncts(tree.this), *conjuncts(tree.expression)] if type(tree) is exp.And else [tree]
