"""Finding each table's key, and the columns that refer to one, from names and containment."""

import re
from collections import defaultdict
from functools import cache, partial
from itertools import permutations

import numpy as np
import polars as pl

from seesaw.data.columns import bare_keys
from seesaw.data.io.database.cells import as_keys
from seesaw.data.io.database.derived import with_derived
from seesaw.data.io.database.joint_keys import JointKeys
from seesaw.data.io.database.opened import Opened
from seesaw.data.io.messages import Noted
from seesaw.data.names import (
    has_word,
    is_key_name,
    is_period_key,
    is_row_number_name,
    stem,
    words_of,
)
from seesaw.data.table_schema import Schema, TableSchema
from seesaw.errors import a_few

_NEARLY_ALL = 0.9
_SPREAD = 0.3  # of a table's keys, which whole numbers must reach to be taken for them unnamed
_LEAST_VALUES, _NO_CHANCE = 10, 1e-12
_AMOUNTS = re.compile(r"total|n|nb|num|count|cnt|sum|avg|mean|max|min|per|since|of|has|is")
_TO_OWN_ROWS = re.compile(
    r"parent|manager|boss|supervisor|mentor|sponsor|refer+(er|ed|al)|invite[rd]|reply|report|"
    r"previou|prev|original|duplicate|spouse|father|mother"
)


@cache
def _names_table(column: str, table: str) -> bool:
    """Return whether a column such as `order_id`, `orderid` or `first_order` names a table."""
    own, words = "".join(words_of(table.rpartition(".")[2])), words_of(column)
    if is_key_name(column):
        words = words[:-1]
    elif has_word(column, _AMOUNTS):  # as in total_orders
        return False
    return any("".join(words[first:]) in (own, own + "id") for first in range(len(words)))


def _is_prose(cells: pl.Series) -> bool:
    return cells.dtype == pl.String and 2 * (cells.str.count_matches(" ") > 2).sum() > len(cells)


def _are_numbers(values: pl.Series) -> bool:
    return 2 * values.str.contains(r"^-?\d+$").sum() > len(values)


def _names_type(name: str, column: str) -> bool:
    *words, last = words_of(name) or [""]
    return last in ("type", "kind", "table") and "".join(words) == stem(column) != ""


class _Finder:
    def __init__(self, opened: Opened, log: Noted) -> None:
        self.opened, self.log = opened, log
        self.frames = {name: table.frame for name, table in opened.tables.items()}
        self.values = cache(self._values)
        self._by_words: dict[tuple[str, ...], list[tuple[str, str]]] = defaultdict(list)
        for table, frame in self.frames.items():
            for column in (c for c in frame.columns if stem(c) and not is_row_number_name(c)):
                self._by_words[tuple(words_of(column))].append((table, column))
        self.keys: dict[str, str] = {}
        self.unfollowed: set[tuple[str, str]] = set()
        self.references: dict[str, dict[str, str]] = defaultdict(dict)

    def _values(self, table: str, column: str) -> pl.Series:
        """Return a column's distinct values as keys. Fractions and dates are none."""
        if (cells := self.frames[table][column]).dtype.is_temporal():
            return pl.Series(column, [], pl.String)
        keys = bare_keys(as_keys(cells.drop_nulls().unique(maintain_order=True)).drop_nulls())
        odd = r"^\d{4}-\d\d-\d\d($|[T ])"
        if not (cells.dtype == pl.String and is_key_name(column)):
            odd += r"|^-?\d*\.\d+$"
        return keys.clear() if keys.head(1000).str.contains(odd).any() else keys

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
        return [each for each in self._by_words[tuple(words_of(column))] if each[0] != table]

    def derive(self, table: str, name: str) -> str:
        self.frames[table] = with_derived(self.frames[table], [name])
        return name

    def find_keys(self) -> None:
        for table, frame in self.frames.items():
            columns = [c for c in frame.columns if not is_row_number_name(c)]
            named = [c for c in columns if not stem(c) or _names_table(c, table)]
            named.sort(key=lambda column: not is_key_name(column))
            first = [
                c
                for c in columns[:1]
                if is_key_name(c)
                or self.namesakes(table, c)
                or self._is_named(table)
                or self._is_quoted(table, c)
            ]
            # An index of pandas may be all that holds the ids.
            first += [c for c in frame.columns[:1] if c not in columns and self._is_named(table)]
            found = (
                c for c in (*named, *first) if self.is_unique(table, c) and not _is_prose(frame[c])
            )
            declared = self.opened.keys.get(table)
            if declared and declared not in frame.columns and not self._is_declared_parent(table):
                declared = None  # its columns only pair other things
            if key := declared or next(found, None):
                self.keys[table] = self.derive(table, key)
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

    def _is_declared_parent(self, table: str) -> bool:
        return any(to.casefold() == table.casefold() for to, _ in self.opened.references.values())

    def _is_quoted(self, table: str, column: str) -> bool:
        """Return whether this is a column of codes that another table's text is drawn from."""
        if self.frames[table][column].dtype != pl.String or not self.is_unique(table, column):
            return False
        texts = ((t, c.name) for t, f in self.frames.items() for c in f if c.dtype == pl.String)
        return any(self._fits(each, (table, column)) for each in texts if each[0] != table)

    def _fits(self, child: tuple[str, str], parent: tuple[str, str]) -> bool:
        """Return whether a column's words are a key's, and too many or too long to be by chance."""
        values = self.values(*child)
        if not len(values) or len(values) > len(self.frames[parent[0]]) / _NEARLY_ALL:
            return False
        if _are_numbers(values):
            return False
        if len(values) >= _LEAST_VALUES:
            return self.share(child, parent) >= _NEARLY_ALL
        is_long = len(values) > 1 and (values.str.len_chars() > 2).all()
        return is_long and self.share(child, parent) == 1

    def take_declared(self) -> None:
        by_case = {name.casefold(): name for name in self.frames}
        for (table, column), (parent, other) in self.opened.references.items():
            if (found := by_case.get(parent.casefold())) is None:
                continue
            own, theirs = column.split("+"), (other or "").casefold().split("+")
            if sorted(theirs) == sorted(parts := self.keys.get(found, "").casefold().split("+")):
                column, other = "+".join(own[theirs.index(p)] for p in parts), None  # in its order
            self.derive(table, column)
            is_free = other and found not in self.opened.keys
            if is_free and self.derive(found, str(other)) in self.frames[found].columns:
                self.keys[found] = str(other)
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

    def find_counters(self) -> None:
        """Set aside a column such as `row_id`, by which each of several tables numbers its rows."""

        def counts(table: str, column: str) -> bool:
            numbers = self.frames[table][column].cast(pl.Int64, strict=False)
            return not numbers.has_nulls() and bool((numbers.diff() == 1).all())

        for table, frame in self.frames.items():
            for column in filter(is_key_name, frame.columns):
                alike = [(table, column), *self.namesakes(table, column)]
                is_named = any(_names_table(column, other) for other in self.frames)
                sizes = {len(self.frames[other]) for other, _ in alike}
                if len(sizes) > 2 and not is_named and all(counts(*each) for each in alike):
                    self.unfollowed.add((table, column))

    def _is_open(self, table: str, column: str) -> bool:
        if column in self.references[table] or (table, column) in self.unfollowed:
            return False
        # A part such as `customer_id` in `store_id+customer_id` means nothing by itself.
        keyed = {**self.references[table], self.keys.get(table, ""): table}
        is_part = any(
            "+" in name and column in name.split("+") and _names_table(column, to)
            for name, to in keyed.items()
        )
        return not (is_part or is_row_number_name(column) or "+" in column)

    def find_joint_keys(self) -> None:
        """Give a table with no key the columns by which another names its rows, if any."""
        search = JointKeys(self.frames)
        for parent, child in permutations(self.frames, 2):
            key, shared = self.keys.get(parent), self._shared(parent, child)
            if key is None:
                found = search.between(parent, child, shared, partial(self._is_own, parent, child))
            elif "+" in key and parent not in self.references[child].values():
                found = search.held(parent, child, shared, key.split("+"))
            else:
                continue
            if found:
                self.keys[parent] = self.derive(parent, "+".join(found))
                self.references[child][self.derive(child, "+".join(found.values()))] = parent

    def _shared(self, parent: str, child: str) -> dict[str, str]:
        """Return the child's name for each column of the parent that may be part of a key."""
        theirs, shared = self.frames[child].columns, {}
        naming = [c for c in theirs if is_key_name(c) and _names_table(c, parent)]
        for cells in self.frames[parent]:
            name = cells.name if stem(cells.name) or not naming else naming[0]
            is_shared = name in theirs and not is_row_number_name(name)
            if is_shared and (cells.dtype.is_temporal() or len(self.values(parent, cells.name))):
                shared[cells.name] = name
        return shared

    def _is_own(self, parent: str, child: str, column: str) -> bool:
        """Return whether a column could name the parent's rows, and does not only pair others."""
        is_elsewhere = any(table != child for table, _ in self.namesakes(parent, column))
        is_others = is_key_name(column) and is_elsewhere and not _names_table(column, parent)
        return not (is_others or self._by_name(parent, column))

    def find_typed_references(self) -> None:
        """Follow a column such as `owner_id` to the table that `owner_type` names in each row."""
        for table, frame in dict(self.frames).items():
            for column in (c for c in frame.columns if is_key_name(c) and self._is_open(table, c)):
                kinds = (c for c in frame if c.dtype == pl.String and c.name != column)
                kind = next((c for c in kinds if _names_type(c.name, column)), pl.Series())
                homes = {
                    value: home
                    for value in kind.drop_nulls().unique().sort()
                    for home in self.keys
                    if stem(value) == stem(home) and column != self.keys.get(table)
                }
                for value, home in homes.items():
                    name = self.derive(table, f"{column}[{kind.name}={value}]")
                    self.references[table][name] = home
                    self.unfollowed.add((table, column))

    def find_references(self) -> None:
        for table, frame in dict(self.frames).items():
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
            if _names_table(column, t)
            and self.share((table, column), (t, key)) > least
            and (is_key_name(column) or not self._is_count(table, column, t))
        ]
        if named:
            return max(named, key=len)  # as order_item_id names order_items, and not items
        alike = [(table, column), *self.namesakes(table, column)]
        # Words do not match by chance, so a catalogue may lack many of them.
        are_words = not (is_key_name(column) or _are_numbers(self.values(table, column)))
        homes = [
            t
            for t, key in self.keys.items()
            if (t, key) in alike
            and all(
                self.share(each, (t, key)) >= (0.5 if are_words else _NEARLY_ALL)
                for each in alike
                if len(self.values(*each))
            )
        ]
        home = max(homes, key=lambda t: (len(self.frames[t]), self.frames[t].width), default=None)
        return None if home == table else home

    def _is_count(self, table: str, column: str, parent: str) -> bool:
        """Return whether a column named after a table says how many of its rows, and not which."""
        values = self.values(table, column)
        if not _are_numbers(values):
            return False
        is_plural = words_of(column)[-1] != re.findall(r"[a-z]*$", column.lower())[0]
        return is_plural or parent == table or len(values) < 0.01 * len(self.frames[parent])

    def _by_values(self, table: str, column: str) -> str | None:
        is_upward = has_word(column, _TO_OWN_ROWS)
        is_text = self.frames[table][column].dtype == pl.String
        if column == self.keys.get(table) or not (is_key_name(column) or is_text or is_upward):
            return None
        values, child = self.values(table, column), (table, column)
        keyed = {t: (t, key) for t, key in self.keys.items() if key not in self.references[t]}
        is_named = is_key_name(column) or words_of(column)[-1:] in (["by"], ["to"])
        is_upward &= table in keyed and (is_named or len(words_of(column)) == 1)
        if is_upward and self.share(child, keyed[table]) >= _NEARLY_ALL:
            return table
        if not _are_numbers(values):
            homes = [t for t, parent in keyed.items() if self._fits(child, parent)]
        elif is_key_name(column) and not self.namesakes(table, column):
            homes = [
                t
                for t, parent in keyed.items()
                if t != table
                and len(values) >= _LEAST_VALUES
                and self.share(child, parent) == 1
                and (
                    len(values) >= _SPREAD * len(self.frames[t])
                    or self._is_no_chance(child, parent)
                )
            ]
        else:
            return None
        facts = {"table": table, "column": column, "homes": a_few(homes)}
        if len(homes) > 1:
            template = (
                "{table}.{column} could refer to {homes}, so it refers to none. Say which in the "
                "`schema`."
            )
            self.log.warn("ambiguous-reference", template, **facts)
        elif homes:
            template = "{table}.{column} is taken to refer to {homes}, by its values alone."
            self.log.note("guessed-reference", template, **facts)
        elif len(values) >= _LEAST_VALUES:
            self._share_out(child, keyed)
        return homes[0] if len(homes) == 1 else None

    def _is_no_chance(self, child: tuple[str, str], parent: tuple[str, str]) -> bool:
        """Return whether keys leave so many gaps that other numbers would not all have met one."""
        own, keys = (
            self.values(*c).cast(pl.Int64, strict=False).drop_nulls().to_numpy()
            for c in (child, parent)
        )
        if not len(own):
            return False
        density = np.sum((own.min() <= keys) & (keys <= own.max())) / (
            float(own.max()) - own.min() + 1
        )
        return bool(density ** len(own) < _NO_CHANCE)

    def _share_out(self, child: tuple[str, str], keyed: dict[str, tuple[str, str]]) -> None:
        """Follow a column to several tables, if each of its values is a key of just one."""
        values, (table, column) = self.values(*child), child
        held = {
            t: values.is_in(self.values(*key).implode()) for t, key in keyed.items() if t != table
        }
        held = {t: flags for t, flags in held.items() if flags.sum() > 0.05 * len(values)}
        homes = pl.DataFrame(held).sum_horizontal() if len(held) > 1 else pl.Series([0])
        if (homes <= 1).all() and homes.sum() >= _NEARLY_ALL * len(values):
            self.unfollowed.add(child)
            for home in held:
                self.references[table][self.derive(table, f"{column}[{home}]")] = home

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
                if (
                    is_key
                    and not (is_own or is_period_key(column))
                    and self._is_open(table, column)
                ):
                    name = bare.setdefault(stem(column), column + "_" * (column in self.frames))
                    self.references[table][column] = name
        return {name: TableSchema(name, is_bare=True) for name in sorted(bare.values())}


def find_keys(opened: Opened, log: Noted) -> Schema:
    """Return a schema with only its keys and references: those declared, and those that show."""
    finder = _Finder(opened, log)
    finder.find_keys()
    finder.take_declared()
    finder.find_counters()
    finder.find_joint_keys()
    finder.find_typed_references()
    finder.find_references()
    bare = finder.add_bare_keys()
    return {
        name: TableSchema(
            finder.keys.get(name),
            {c: finder.references[name][c] for c in frame.columns if c in finder.references[name]},
        )
        for name, frame in finder.frames.items()
    } | bare
