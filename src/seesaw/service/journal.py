"""The rows that a service has taken in, which it reads again when it starts."""

import json
import sqlite3
from collections import defaultdict
from pathlib import Path
from typing import Any

import numpy as np

from seesaw.api.online import Online
from seesaw.errors import SeesawError, first_line
from seesaw.notes import Message

Rows = list[dict[str, Any]]
_MARK = 0x53454553  # in the file's header, so that no other database is written to


class Journal:
    """A SQLite file, which one service holds at a time."""

    def __init__(self, path: Path) -> None:
        self.path = path
        try:
            self._file = sqlite3.connect(
                path, timeout=1, isolation_level=None, check_same_thread=False
            )
            (mark,) = self._file.execute("pragma application_id").fetchone()
            (tables,) = self._file.execute("select count(*) from sqlite_master").fetchone()
            if tables and mark != _MARK:
                raise sqlite3.DatabaseError("it is another database")
            self._file.executescript(
                "pragma locking_mode = exclusive; pragma journal_mode = wal;"
                f"pragma synchronous = full; pragma application_id = {_MARK};"
                "create table if not exists appends(call integer primary key, name text, rows text)"
            )
        except sqlite3.Error as error:
            raise SeesawError(
                Message(
                    "Cannot keep appended rows in {path}: {reason}. Stop any other service that "
                    "uses it, or name another file with `journal`.",
                    path=str(path),
                    reason=first_line(error),
                )
            ) from None

    def record(self, rows: Rows, table: str | None) -> None:
        """Return once the rows are on the disk."""
        self._file.execute("insert into appends values (null, ?, ?)", [table, json.dumps(rows)])

    def replay(self, live: Online) -> int:
        """Add the recorded rows that the data does not hold yet. Return how many are recorded."""
        tables = defaultdict[str | None, list[Rows]](list)
        for table, rows in self._file.execute("select name, rows from appends order by call"):
            tables[table].append(json.loads(rows))
        for table, calls in tables.items():
            _replay(live, table, calls)
        return sum(len(rows) for calls in tables.values() for rows in calls)

    def close(self) -> None:
        self._file.close()


def _replay(live: Online, table: str | None, calls: list[Rows]) -> None:
    numbers = np.repeat(np.arange(len(calls)), list(map(len, calls)))
    try:
        live._append([row for rows in calls for row in rows], table, calls=numbers)
    except SeesawError:
        if not calls[1:]:
            raise
        # Clients may have spelled a column in ways that cannot be read together.
        _replay(live, table, calls[: len(calls) // 2])
        _replay(live, table, calls[len(calls) // 2 :])
