"""A column of a table, for rows whose features do not take longer as the table grows."""

from contextlib import nullcontext
from dataclasses import replace
from typing import cast

import numpy as np
import polars as pl

from seesaw.data.database import Database
from seesaw.data.examples.rows import RowExamples
from seesaw.data.io.table import RawTable
from seesaw.data.questions.table_rows import rows_of_table
from seesaw.features.tables.live import LiveTable
from seesaw.features.tables.plan import Plan
from seesaw.model.contract import Gate
from seesaw.model.faults import staleness_of
from seesaw.model.online.state import refuse
from seesaw.model.online.tables import Placed, TableState
from seesaw.model.saved import SavedModel
from seesaw.runtime import Runtime
from seesaw.tasks.target import Wanted

_CONTEXT = 16  # rows, by which a midnight is told from a bare date


class ColumnState(TableState):
    """New rows are read in a copy of the database that holds only a few rows of their table.

    The others are in a `LiveTable`. A model that reads them in some other way reads all each time.
    """

    def __init__(self, model: SavedModel, database: Database, runtime: Runtime, gate: Gate) -> None:
        super().__init__(model, database, runtime, gate)
        self._plan, self._entity = cast(Plan, self._preprocessing.tables), self._asking.entity
        self._is_live = bool(self._plan) and LiveTable.suits(self._plan, database, self._entity)
        self._live = self._indexed() if self._is_live else None
        if self._is_live:
            self._database = replace(database)  # without the codes, which no row now needs
            few = database.tables[self._entity].tail(_CONTEXT)
            self._few = replace(database, tables=database.tables | {self._entity: few})

    def _indexed(self) -> LiveTable:
        live = LiveTable(self._plan, self._entity, self.runtime)
        every = rows_of_table(replace(self._database), replace(self._asking, where=None))
        live.write(every, np.arange(len(every)))
        return live

    def _examples(self, rows: pl.DataFrame, *, every: bool = False) -> RowExamples:
        places = len(self._few.tables[self._entity]) + np.arange(len(rows))
        asking = replace(self._asking, where=None) if every else self._asking
        return rows_of_table(self._few.with_rows(self._entity, rows, places), asking, places)

    def _add(self, table: str, placed: Placed) -> None:
        super()._add(table, placed)
        if not self._is_live or not len(placed.changed):
            return
        if table != self._entity:
            self._few = self._few.with_rows(table, placed.changes, placed.changed)
            if self._database.chains(self._entity, table, 3):  # old rows may lead to these now
                self._live = None
        elif self._live:
            self._live.write(self._examples(placed.changes, every=True), placed.changed)

    def predict(self, rows: RawTable, table: str | None, top: int | None) -> pl.DataFrame:
        count, entity = len(self._database.tables[self._entity]), self._entity
        if not self._is_live or (table or entity).casefold() != entity.casefold():
            return super().predict(rows, table, top)
        refuse(top=top)
        places, frame, changed = self._placed(rows, entity, np.zeros(rows.frame.height))
        if not np.array_equal(places, changed) or places.min() < count:
            return super().predict(rows, table, top)
        asked = self._examples(frame)
        self._live = live = self._live or self._indexed()
        if asked.asking.key != self._database.schema[entity].key:  # they go by their numbers
            first = len(self._few.tables[entity])
            numbers = pl.Series(asked.asking.key, asked.own_rows(entity, None) - first + count + 1)
            asked = replace(asked, written=numbers.to_frame())
        self.require_no_gap(entity, self._history(entity), self._latest_in(entity), asked.cutoffs)
        others = {n: own for n, own in self.model.profile.histories.items() if n != entity}
        self.gate.check(staleness_of(asked, self._preprocessing, others) if others else [])
        # Later rows see the earlier ones, as they do in a batch.
        with (
            live.holding(self._examples(frame, every=True), places)
            if places[1:].size
            else nullcontext()
        ):
            serving = self._serving.of_rows(asked, replace(self._preprocessing, tables=live.plan))
        return self.model.target.predictions(serving, Wanted())
