"""A model that holds its data, and answers for a few rows at a time."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import polars as pl

from seesaw.api.explaining import Explanation
from seesaw.arrays import Array
from seesaw.data.io.rows import open_rows
from seesaw.data.reading import Reading
from seesaw.errors import SeesawError
from seesaw.model.ids import with_own_ids
from seesaw.model.online.state import State
from seesaw.processes import require_unforked


class Online:
    """What `Model.online` returns. Threads may share it, and then take turns.

    Rows are a data frame or a file with the columns of training, a dict for one row, or a list of
    dicts. `table` names theirs, where a database has several.
    """

    def __init__(self, state: State, explain: Callable[..., Explanation], reading: Reading) -> None:
        self._state, self._explain, self._lock = state, explain, threading.RLock()
        self._reading = reading

    @property
    def size(self) -> int:
        """How many rows or edges it holds."""
        return self._state.size

    def predict(
        self, rows: Any, *, table: str | None = None, top: int | None = None
    ) -> pl.DataFrame:
        """Return what `Model.predict` would give these rows, had they been added to the data.

        Later rows see the earlier ones, and none is kept. For a forecast, a row needs only the
        entity's key. For a model of links, a row with one end gets its `top` links, and one with
        both gets the score of that pair.
        """
        with self._turn():
            return with_own_ids(self._state.predict(open_rows(rows), table, top), self._reading)

    def append(self, rows: Any, *, table: str | None = None) -> None:
        """Add rows to the data, in any order of time. If one is refused, none is added.

        A row that has a known row's key fills in that row. Without a key, a row with a label gives
        it to the known row that is the same in all else, if there is one.
        """
        self._append(rows, table)

    def explain(self, row: Any, *, table: str | None = None, top: int = 10) -> Explanation:
        """Return the reasons for one row's prediction, as `Model.explain` gives them."""
        if (own := open_rows(row)).frame.height > 1:
            raise SeesawError("Reasons are given for one row at a time.")
        with self._turn():
            return self._explain(**self._state.to_explain(own, table), top=top)

    def _append(
        self,
        rows: Any,
        table: str | None,
        *,
        calls: Array | None = None,
        record: Callable[[], None] = lambda: None,
    ) -> None:
        """Check the rows, `record` them, and only then add them."""
        with self._turn():
            add = self._state.appending(open_rows(rows), table, calls)
            record()
            add()

    @contextmanager
    def _turn(self) -> Iterator[None]:
        require_unforked()
        with self._lock:
            yield

    def __repr__(self) -> str:
        return f"<Online: {self.size:,} rows>"
