"""A database's tables as they were stored, with the keys that it declares."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Self, TypeAlias

from seesaw.data.io.table import RawTable
from seesaw.notes import Note

# From the columns of all tables to those that are needed, so that a server sends no others.
Wanted: TypeAlias = Callable[[dict[str, list[str]]], dict[str, list[str]]]


@dataclass(frozen=True)
class Opened:
    name: str
    tables: dict[str, RawTable]
    keys: dict[str, str] = field(default_factory=dict)  # those that are declared
    # By table and column, the table and column that are named, or None for that table's key.
    references: dict[tuple[str, str], tuple[str, str | None]] = field(default_factory=dict)
    paths: dict[str, Path] = field(default_factory=dict)  # of the tables that are files
    notes: list[Note] = field(default_factory=list)

    def only(self, tables: dict[str, RawTable]) -> Self:
        """Return it with these tables, and with what is declared of the columns that they have."""

        def has(table: str, column: str) -> bool:
            own = {*tables[table].frame.columns} if table in tables else set()
            return column in own or own >= {*column.split("+")}

        return replace(
            self,
            tables=tables,
            keys={table: key for table, key in self.keys.items() if has(table, key)},
            references={own: to for own, to in self.references.items() if has(*own)},
        )
