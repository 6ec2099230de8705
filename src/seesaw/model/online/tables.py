"""Columns, forecasts and lists of a database that grows."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple, cast

import numpy as np
import polars as pl

from seesaw.arrays import Array
from seesaw.data.database import Database
from seesaw.data.dataset import ALWAYS
from seesaw.data.examples.rows import Asking, RowExamples
from seesaw.data.io.database.cells import as_keys, plain
from seesaw.data.io.database.derived import with_derived
from seesaw.data.io.database.naming import named
from seesaw.data.io.rows import require, table_rows
from seesaw.data.io.table import RawTable
from seesaw.data.io.typed.edge_lists import found
from seesaw.data.questions.examples import new_examples
from seesaw.data.questions.forecast import Forecast
from seesaw.data.questions.lists import ListExamples
from seesaw.data.questions.table_rows import rows_of_table, target_of
from seesaw.data.repeats import Row, placed
from seesaw.errors import SeesawError, a_few
from seesaw.model import lists
from seesaw.model.contract import Gate
from seesaw.model.faults import staleness_of
from seesaw.model.histories import History
from seesaw.model.online.state import State, refuse
from seesaw.model.saved import SavedModel
from seesaw.model.serving import Serving
from seesaw.notes import Message
from seesaw.runtime import Runtime
from seesaw.tasks.target import Wanted


class Placed(NamedTuple):
    """Where some rows belong in their table, and those of them that change it."""

    places: Array
    changes: pl.DataFrame
    changed: Array


class TableState(State):
    def __init__(self, model: SavedModel, database: Database, runtime: Runtime, gate: Gate) -> None:
        super().__init__(model, runtime, gate)
        self._asking, self._database = Asking.from_json(model.reading.database["asking"]), database
        self._latest: dict[str, float] = {}
        if isinstance(sample := self._sample(), ListExamples):
            lists.check(model, sample, gate)
            return
        self._serving = Serving(model, sample, self.runtime, gate)
        self._serving.predictor()
        self._preprocessing = self._serving.preprocessing

    def _sample(self) -> RowExamples:
        """Return the latest examples, with which the whole database passes the gate."""
        asking, database = replace(self._asking, where=None), self._database
        if asking.target is not None:
            every = rows_of_table(database, asking)
            return replace(every[np.argsort(every.cutoffs)[-200:]], notes=database.notes)
        if asking.forecast:
            since = Forecast.parse(asking.forecast, database, asking.entity).since()
            return new_examples(database, None, asking, np.argsort(since)[:1])
        times = np.concatenate([[0], *map(database.times, database.tables)])
        cutoff = np.floor(times[np.isfinite(times)].max(keepdims=True)) + 1
        written = pl.DataFrame({asking.key: database.keys(asking.entity)[:1], asking.time: cutoff})
        return RowExamples(
            database, asking, np.zeros(1, np.int32), cutoff, written, notes=database.notes
        )

    @property
    def size(self) -> int:
        return sum(map(len, self._database.tables.values()))

    def _table(self, name: str | None) -> str:
        tables = list(self._database.tables)
        if name is not None:
            return named(name, tables, "table", "")
        if tables[1:] and self._asking.target is None:
            raise SeesawError(Message("Name the rows' `table`: {names}.", names=a_few(tables, 12)))
        return self._asking.entity if tables[1:] else tables[0]

    def _later(self, table: str) -> set[str]:
        """Return the columns that are filled in after their row has come."""
        own, asking = self._database.schema[table], self._asking
        later = {*own.outcomes, *own.outcomes.values(), *own.left_out}
        if asking.target is not None and table == asking.entity:
            cells = target_of(asking.target, self._database, table).named
            later |= {each.column for each in cells if not each.via}
            later.add((asking.delay or {}).get("column") or "")
        return later - {own.key, own.time}

    def _placed(self, rows: RawTable, table: str, calls: Array | None) -> Placed:
        database, later = self._database, self._later(table)
        known, own = database.tables[table], database.schema[table]
        frame = table_rows(rows, database, table, later)
        is_keyed = own.key is not None and not frame[own.key].has_nulls()
        same = [str(own.key)] if is_keyed else [c for c in known.columns if c not in later]
        others = [c for c in known.columns if c not in same]
        first = own.time if own.time in same else same[0]
        near = known[first].is_in(frame[first].implode(), nulls_equal=True).arg_true().to_numpy()

        def described(some: pl.DataFrame) -> list[Row]:
            cells = zip(some[same].rows(), some[others].rows() or [()] * len(some), strict=False)
            return [Row(a, b if is_keyed or set(b) - {None} else None) for a, b in cells]

        if is_keyed:  # a key's rows are one, whichever call brought them
            calls = None if calls is None else np.arange(len(frame))
            if calls is None and frame[same[0]].is_duplicated().any():
                raise SeesawError(f"Several of the rows have the same {same[0]!r}. Give each once.")
        earlier = list(zip(near.tolist(), described(known[near]), strict=True))
        if is_keyed and calls is not None:  # of the known rows, only the blanks are filled in
            earlier = [(place, row._replace(label=None)) for place, row in earlier]
        places, is_written = placed(earlier, described(frame), len(known), calls)
        new, own_places = frame.filter(is_written), places[is_written]
        if (own_places < len(known)).any():  # a blank does not take away what is known
            old = known[pl.Series(own_places).set(pl.Series(own_places >= len(known)), None)]
            pairs = zip(*(new, old) if calls is None else (old, new), strict=True)
            new = pl.DataFrame([preferred.fill_null(other) for preferred, other in pairs])
        return Placed(places, new, own_places)

    def appending(
        self, rows: RawTable, table: str | None, calls: Array | None = None
    ) -> Callable[[], None]:
        placed = self._placed(rows, name := self._table(table), calls)
        if time := self._database.schema[name].time:
            times = placed.changes[time].to_numpy()
            if calls is None and len(times):
                self.require_no_gap(name, self._history(name), self._latest_in(name), times)

        def add() -> None:
            if time:
                self._latest[name] = times.max(initial=self._latest_in(name))
            self._add(name, placed)

        return add

    def _add(self, table: str, placed: Placed) -> None:
        self._database = self._database.with_rows(table, placed.changes, placed.changed)

    def _history(self, table: str) -> History | None:
        return self.model.profile.histories.get(table)

    def _latest_in(self, table: str) -> float:
        if table not in self._latest:
            times = self._database.times(table)
            self._latest[table] = times[np.isfinite(times)].max(initial=ALWAYS)
        return self._latest[table]

    def _asked(self, rows: RawTable, table: str | None) -> RowExamples:
        asking, database = self._asking, self._database
        if table is not None and table.casefold() != asking.entity.casefold():
            raise SeesawError(f"The model predicts for {asking.entity!r}, and not for {table!r}.")
        if asking.target is not None:
            places, frame, changed = self._placed(rows, asking.entity, np.zeros(rows.frame.height))
            name = asking.entity
            if (time := database.schema[name].time) and len(frame):
                times = frame[time].to_numpy()
                self.require_no_gap(name, self._history(name), self._latest_in(name), times)
            return rows_of_table(database.with_rows(name, frame, changed), asking, places)
        if not asking.forecast or found(rows, asking.time) is not None:
            return new_examples(database, rows, asking)
        require(rows, asking.parts or [asking.key])
        given = {name: plain(rows.column(name)) for name in asking.parts or [asking.key]}
        keys = as_keys(with_derived(pl.DataFrame(given), [asking.key])[asking.key])
        codes = database.codes_among(asking.entity, keys)
        since = Forecast.parse(asking.forecast, database, asking.entity).since()
        if len(strangers := keys.filter(np.append(since, np.inf)[codes] == np.inf)):
            raise SeesawError(
                f"The data has no rows of {a_few(strangers, 3)} to forecast from. Append some, or "
                f"give each row a {asking.time!r}."
            )
        return new_examples(database, None, asking, codes)

    def predict(self, rows: RawTable, table: str | None, top: int | None) -> pl.DataFrame:
        asked, model = self._asked(rows, table), self.model
        if isinstance(asked, ListExamples):
            lists.check(model, asked, self.gate)
            return lists.predicted_lists(model, asked, Wanted(top=top), self.runtime)
        self.gate.check(staleness_of(asked, self._preprocessing, model.profile.histories))
        refuse(top=top)
        serving = self._serving.of_rows(asked, self._preprocessing)
        return model.target.predictions(serving, Wanted())

    def to_explain(self, row: RawTable, table: str | None) -> dict[str, Any]:
        asked = self._asked(row, table)
        if self._asking.target is not None:
            return {"graph": asked.database, "row": int(cast(Any, asked).rows[0]) + 1}
        has_time = found(row, self._asking.time) is not None or not self._asking.forecast
        given = {"examples": row, "row": 1} if has_time else {"node": asked.written[0, 0]}
        return given | {"graph": asked.database}
