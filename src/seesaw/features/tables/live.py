"""The history of the table whose rows are the examples, kept up to date as that table grows."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import polars as pl

from seesaw.arrays import Array
from seesaw.data.database import Database
from seesaw.data.events import EventIndex
from seesaw.data.examples.rows import RowExamples
from seesaw.data.live_events import LiveIndex
from seesaw.features.live import written
from seesaw.features.tables.channels import Channels
from seesaw.features.tables.paths import Feature
from seesaw.features.tables.plan import Plan
from seesaw.features.tables.shared import Runs, Shared, moments, waiting
from seesaw.features.tables.totals import Totals
from seesaw.runtime import Runtime


class _LiveRuns(Runs):
    def __init__(self, path: Shared, features: list[Feature]) -> None:
        used = sorted({feature.channel for feature in features} - {-1})
        self._used, self.terms = used, [(channel, power) for channel in used for power in range(3)]
        self._cells = np.zeros((0, len(used)), np.float32)
        self.index: LiveIndex = LiveIndex(len(self.terms), self._ties if used else None, "float64")
        spans = {path.spans[f.window] for f in features if f.statistic in ("pending", "waiting")}
        self._waits = {span: LiveIndex(1, None, "float64") for span in (*spans, None) if spans}
        self.numbers: dict[tuple[Any, ...], int] = {}  # of the keys, which never change

    def _ties(self, rows: Array) -> list[Array]:
        return [rows, np.nan_to_num(self._cells[rows, 0])]

    def write(
        self, rows: Array, keys: Array, times: Array, values: dict[int, Array], begun: Array
    ) -> None:
        if values:
            self._cells = written(self._cells, rows, np.column_stack(list(values.values())))
        own = np.where(times < np.inf, keys, -1)
        self.index.rewrite(rows, own, times, moments(values, np.arange(len(rows)), self.terms))
        for span, index in self._waits.items():
            index.rewrite(rows, *waiting(keys, begun, times, span))

    def remove(self, rows: Array) -> None:
        for index in (self.index, *self._waits.values()):
            index.rewrite(rows, np.full(len(rows), -1), np.zeros(len(rows)))

    def times_at(self, places: Array) -> Array:
        return np.where(places < 0, np.nan, self.index.times.take(places, mode="clip"))

    def latest(self, channel: int, value: int, first: Array, end: Array) -> Array:
        flags, found = self._cells[:, self._used.index(channel)], np.full(len(end), -1)
        for turn, (start, stop) in enumerate(zip(first.tolist(), end.tolist(), strict=True)):
            size = 64
            while stop > start and found[turn] < 0:
                begin, size = max(stop - size, start), 4 * size
                hits = np.flatnonzero(flags[self.index.rows[begin:stop]] == value)
                found[turn], stop = begin + hits[-1] if len(hits) else -1, begin
        return found

    def waits(self, span: float | None) -> EventIndex:
        return self._waits[span]


@dataclass(frozen=True)
class _LiveShared(Shared):
    runs: _LiveRuns = field(kw_only=True)

    def indexed(
        self, asked: RowExamples, features: list[Feature], channels: Channels
    ) -> tuple[Runs, Array, dict[int, Array]]:
        numbers, own = self.runs.numbers, _keys(asked, self.anchors)
        anchors = [-1 if None in key else numbers.get(key, len(numbers)) for key in own]
        values = self.read(asked, features, channels) if self.is_comparable else {}
        return self.runs, np.array(anchors), values


def _keys(asked: RowExamples, ways: list[list[str]]) -> list[tuple[Any, ...]]:
    """Return the values that these ways lead to from each example's row."""
    database, table, rows = asked.database, asked.entity, asked.own_rows(asked.entity, None)

    def cells(way: list[str]) -> list[Any]:
        column = database.tables[database.table_at(table, way[:-1])][way[-1]]
        if not way[1:]:
            return column[rows].to_list()
        found = pl.Series(database.reached(table, way[:-1], rows, of_events=True))
        return column.gather(found.set(found < 0, None)).to_list()

    return list(zip(*map(cells, ways), strict=True)) if ways else [()] * len(rows)


class LiveTable:
    """Its `plan` gives the features of examples whose database holds only a few of their table."""

    def __init__(self, plan: Plan, table: str, runtime: Runtime) -> None:
        self._runtime, paths = runtime, list(plan.paths)
        self._paths: list[tuple[_LiveShared, list[Feature]]] = []
        for number, path in enumerate(plan.paths):
            features = [feature for feature in plan.features if feature.path == number]
            if features and isinstance(path, Shared) and path.table == table:
                paths[number] = live = _LiveShared(**vars(path), runs=_LiveRuns(path, features))
                self._paths.append((live, features))
        self.plan = replace(plan, paths=paths)

    @staticmethod
    def suits(plan: Plan, database: Database, table: str) -> bool:
        """Return whether the table's other rows are read only as those that share something."""
        used = [plan.paths[feature.path] for feature in plan.features]
        totalled = [*plan.sequences, *(path for path in used if isinstance(path, Totals))]
        is_totalled = any(table in (path.table, *path.start[:-1][:1]) for path in totalled)
        return database.schema[table].is_timed and not (
            is_totalled or any(database.children(table))
        )

    def write(self, asked: RowExamples, places: Array) -> None:
        """Make the examples' rows history, at these places of the whole table."""
        rows, begun = asked.own_rows(asked.entity, None), asked.database.times(asked.entity)
        channels = Channels.of(asked, self.plan.texts, self._runtime)
        for path, features in self._paths:
            numbers, own = path.runs.numbers, _keys(asked, path.keys)
            keys = [-1 if None in key else numbers.setdefault(key, len(numbers)) for key in own]
            values = {n: cells[rows] for n, cells in path.read(asked, features, channels).items()}
            times = path.counts_from(asked, begun)[rows]
            path.runs.write(places, np.array(keys), times, values, begun[rows])

    @contextmanager
    def holding(self, asked: RowExamples, places: Array) -> Iterator[None]:
        """Make new rows history for a while."""
        counts = [len(path.runs.numbers) for path, _ in self._paths]
        try:
            self.write(asked, places)
            yield
        finally:
            for (path, _), count in zip(self._paths, counts, strict=True):
                path.runs.remove(places)
                while len(path.runs.numbers) > count:
                    path.runs.numbers.popitem()
