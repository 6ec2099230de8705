"""Finding each table's key, and the columns that refer to one, from names and containment."""

import re
from collections import defaultdict
from functools import cache

import polars as pl

from seesaw.data.database import Schema, TableSchema
from seesaw.data.io.database.cells import as_keys
from seesaw.data.io.database.sources import Opened
from seesaw.data.io.messages import Noted
from seesaw.errors import examples

_KEY_WORDS = ("id", "key", "uuid", "guid", "pk", "fk", "sku", "upc")
_NEARLY_ALL = 0.9
_SPREAD = 0.3  # of a table's keys, which whole numbers must reach to be taken for them unnamed
_LEAST_VALUES = 10


def words_of(name: str) -> list[str]:
    """Return the words of a name such as `driverId` or `order_items`, in the singular."""
    words = re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z0-9])(?=[A-Z])", " ", name).lower())
    # Both numbers are cut alike, so that "movie" and "movies" meet, if only in "movy".
    ending = r"(?<=..[^su])s$|(?<=ss|ch|sh|us)es?$|(?<=x)es$"
    return [re.sub(ending, "", re.sub("ies?$", "y", word)) for word in words]


def is_key_name(name: str) -> bool:
    return bool(set(words_of(name)[-1:]) & set(_KEY_WORDS))


def stem(name: str) -> str:
    """Reduce `customer_id`, `CustomerID` and `customers` to one word."""
    words = words_of(name)
    return "".join(words[:-1] if is_key_name(name) else words)


def _names_table(column: str, table: str) -> bool:
    """Return whether a column such as `order_id`, `orderid` or `first_order` names a table."""
    own, words = "".join(words_of(table.rpartition(".")[2])), words_of(column)
    words = words[:-1] if is_key_name(column) else words
    return any("".join(words[first:]) in (own, own + "id") for first in range(len(words)))


def _is_prose(cells: pl.Series) -> bool:
    return cells.dtype == pl.String and 2 * (cells.str.count_matches(" ") > 2).sum() > len(cells)


class _Finder:
    def __init__(self, opened: Opened, log: Noted) -> None:
        self.opened, self.log = opened, log
        self.frames = {name: table.frame for name, table in opened.tables.items()}
        self.values = cache(self._values)
        self.keys: dict[str, str] = {}
        self.unfollowed: set[tuple[str, str]] = set()
        self.references: dict[str, dict[str, str]] = defaultdict(dict)

    def _values(self, table: str, column: str) -> pl.Series:
        """Return a column's distinct values as keys. Fractions and dates are none."""
        cells = self.frames[table][column].drop_nulls().unique()
        keys = as_keys(cells).drop_nulls()
        is_odd = (
            cells.dtype.is_temporal()
            or keys.head(1000).str.contains(r"^-?\d*\.\d+$|^\d{4}-\d\d-\d\d").any()
        )
        return keys.clear() if is_odd else keys

    def is_unique(self, table: str, column: str) -> bool:
        cells = self.frames[table][column]
        return (
            len(cells) > 0
            and cells.head(1000).is_unique().all()
            and len(self.values(table, column)) == len(cells)
        )

    def share(self, child: tuple[str, str], parent: tuple[str, str]) -> float:
        own = self.values(*child)
        return float(own.is_in(self.values(*parent).implode()).sum() / max(len(own), 1))

    def namesakes(self, table: str, column: str) -> list[tuple[str, str]]:
        others = ((t, c) for t, frame in self.frames.items() for c in frame.columns if t != table)
        return [(t, c) for t, c in others if words_of(c) == words_of(column) and stem(c)]

    def find_keys(self) -> None:
        for table, frame in self.frames.items():
            named = [c for c in frame.columns if not stem(c) or _names_table(c, table)]
            named.sort(key=lambda column: not is_key_name(column))
            first = [
                c
                for c in frame.columns[:1]
                if is_key_name(c) or self.namesakes(table, c) or self._is_named(table)
            ]
            found = (
                c for c in (*named, *first) if self.is_unique(table, c) and not _is_prose(frame[c])
            )
            if key := self.opened.keys.get(table) or next(found, None):
                self.keys[table] = key
            elif repeated := [
                c
                for c in named
                if is_key_name(c) and self.values(table, c).len() > _NEARLY_ALL * len(frame) > 0
            ]:
                self.keys[table] = repeated[0]

    def _is_named(self, table: str) -> bool:
        return any(
            _names_table(c, table)
            for t, frame in self.frames.items()
            for c in frame.columns
            if t != table
        )

    def take_declared(self) -> None:
        by_case = {name.casefold(): name for name in self.frames}
        for (table, column), (parent, other) in self.opened.references.items():
            if (found := by_case.get(parent.casefold())) is None:
                continue
            if other and found not in self.opened.keys and other in self.frames[found].columns:
                self.keys[found] = other
            if (
                found in self.keys
                and (other or self.keys[found]).casefold() == self.keys[found].casefold()
            ):
                self.references[table][column] = found
            else:
                self.unfollowed.add((table, column))
                template = (
                    "{table}.{column} is declared to refer to a column of {parent!r} that is not "
                    "its key, so it is not followed. The `schema` can make that column the key."
                )
                self.log.warn(
                    "unfollowed-reference", template, table=table, column=column, parent=found
                )

    def _is_open(self, table: str, column: str) -> bool:
        return column not in self.references[table] and (table, column) not in self.unfollowed

    def find_references(self) -> None:
        for table, frame in self.frames.items():
            for column in (c for c in frame.columns if self._is_open(table, c)):
                if parent := self._by_name(table, column) or self._by_values(table, column):
                    self.references[table][column] = parent
        # A key that only numbers its own table's rows may share its name and values by accident.
        for table, key in self.keys.items():
            parent, cells = (
                self.references[table].get(key),
                self.frames[table][key].cast(pl.Int64, strict=False),
            )
            is_numbering = cells.max() == len(cells) and len(self.references[table]) > 1
            if (
                parent
                and is_numbering
                and (table, key) not in self.opened.references
                and len(cells) != len(self.frames[parent])
            ):
                del self.references[table][key]
                template = (
                    "{table}.{key} could also refer to {parent!r}, and is taken as the table's "
                    "own numbering."
                )
                self.log.note("ambiguous-key", template, table=table, key=key, parent=parent)

    def _by_name(self, table: str, column: str) -> str | None:
        is_own = column == self.keys.get(table)
        if is_own and (not stem(column) or _names_table(column, table)):
            return None
        others = [(t, key) for t, key in self.keys.items() if (t, key) != (table, column)]
        least = 0 if is_key_name(column) else 0.5
        named = [
            t
            for t, key in others
            if _names_table(column, t) and self.share((table, column), (t, key)) > least
        ]
        if named:
            return max(named, key=len)  # as order_item_id names order_items, and not items
        alike = [(table, column), *self.namesakes(table, column)]
        homes = [
            t
            for t, key in self.keys.items()
            if (t, key) in alike
            and all(
                self.share(each, (t, key)) >= _NEARLY_ALL
                for each in alike
                if len(self.values(*each))
            )
        ]
        home = max(homes, key=lambda t: (len(self.frames[t]), self.frames[t].width), default=None)
        return None if home == table else home

    def _by_values(self, table: str, column: str) -> str | None:
        if column == self.keys.get(table) or not (
            is_key_name(column) or self.frames[table][column].dtype == pl.String
        ):
            return None
        values = self.values(table, column)
        are_numbers = 2 * values.str.contains(r"^-?\d+$").sum() > len(values)
        is_shared = is_key_name(column) and self.namesakes(table, column)
        if len(values) < _LEAST_VALUES or (are_numbers and (is_shared or not is_key_name(column))):
            return None
        homes = [
            t
            for t, key in self.keys.items()
            if key not in self.references[t]
            and self.share((table, column), (t, key)) >= (1 if are_numbers else _NEARLY_ALL)
            and len(values) >= are_numbers * _SPREAD * len(self.frames[t])
            and (t != table or not are_numbers or stem(column) in ("parent", "manager"))
        ]
        facts = {"table": table, "column": column, "homes": examples(homes)}
        if len(homes) > 1:
            template = (
                "{table}.{column} could refer to {homes}, so it refers to none. Say which in the "
                "`schema`."
            )
            self.log.warn("ambiguous-reference", template, **facts)
        elif homes:
            template = "{table}.{column} is taken to refer to {homes}, by its values alone."
            self.log.note("guessed-reference", template, **facts)
        return homes[0] if len(homes) == 1 else None

    def add_bare_keys(self) -> Schema:
        """Give a table with no rows to each key that has none of its own."""
        bare: dict[str, str] = {}
        for table, frame in self.frames.items():
            for column in frame.columns:
                is_key = is_key_name(column) and stem(column) and len(self.values(table, column))
                is_own = column == self.keys.get(table) and not any(
                    (self.keys.get(t) != c and c not in self.references[t]) or bare.get(stem(c))
                    for t, c in self.namesakes(table, column)
                )
                if is_key and not is_own and self._is_open(table, column):
                    name = bare.setdefault(stem(column), column + "_" * (column in self.frames))
                    self.references[table][column] = name
        return {name: TableSchema(name, is_bare=True) for name in sorted(bare.values())}


def find_keys(opened: Opened, log: Noted) -> Schema:
    """Return a schema with only its keys and references: those declared, and those that show."""
    finder = _Finder(opened, log)
    finder.find_keys()
    finder.take_declared()
    finder.find_references()
    bare = finder.add_bare_keys()
    return {
        name: TableSchema(
            finder.keys.get(name),
            {c: finder.references[name][c] for c in frame.columns if c in finder.references[name]},
        )
        for name, frame in finder.frames.items()
    } | bare
