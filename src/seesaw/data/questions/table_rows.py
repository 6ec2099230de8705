"""The rows of a table as examples, each at its own time if it has one."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl
from sqlglot import exp

from seesaw.arrays import Array, Matrix
from seesaw.data.database import Database
from seesaw.data.dataset import ALWAYS
from seesaw.data.examples.rows import Asking, RowExamples
from seesaw.data.label_times import LabelDelay
from seesaw.data.questions.formulas import Formula, homes_of, parsed, spelled
from seesaw.data.questions.sql import Written, is_aggregate
from seesaw.data.table import Table
from seesaw.data.times import as_datetimes, cutoffs_of
from seesaw.errors import SeesawError, unknown
from seesaw.notes import Message

_MOST_CODES = 200  # of a reference that is read as a category, where its history could be read


@dataclass(frozen=True, eq=False)
class ColumnExamples(RowExamples):
    """Each sees its own cells but the target and the outcomes, and the past of what it names."""

    sees_own_row = True

    rows: Array = field(kw_only=True)
    waits: bool = field(default=False, kw_only=True)  # whether training waits for the labels too

    @cached_property
    def target(self) -> Formula:
        return target_of(str(self.asking.target), self.database, self.entity)

    @property
    def is_timed(self) -> bool:
        return self.database.schema[self.entity].is_timed

    @cached_property
    def labels(self) -> pl.Series:
        """The label of each of the table's rows."""
        labels = self.target.values(np.arange(len(self.database.tables[self.entity])))
        labels = labels.cast(pl.Int64) if labels.dtype == pl.Boolean else labels
        return labels.alias(str(self.asking.target))

    @cached_property
    def label_times(self) -> Array | None:
        """When the label of each of the table's rows becomes history, if any does."""
        if self.asking.delay is None:
            return None
        database, delay = self.database, LabelDelay(**self.asking.delay)
        dates = date_columns(database, self.entity, [delay.column] if delay.column else [])
        known_at = delay.known_at(database.times(self.entity, of_events=True), dates)
        return np.maximum(known_at, database.times(self.entity))

    @property
    def answered_at(self) -> Array | None:
        if not self.waits or self.label_times is None:
            return self.cutoffs
        # Taking each label as soon as it is known would favour the class that is reported sooner.
        return np.maximum(self.label_times[self.rows], self.cutoffs + self.history_delay)

    @property
    def history_delay(self) -> float:
        return float((self.asking.delay or {}).get("span", 0.0))

    @property
    def question_reads(self) -> list[tuple[str, list[str]]]:
        time = (self.asking.delay or {}).get("column")
        ways = [[*named.via, named.column] for named in self.target.named]
        return [(self.entity, way) for way in ([*ways, [time]] if time else ways)]

    @property
    def early_outcomes(self) -> list[str]:
        """The outcomes that may come before their row's time, as a flight may leave early.

        Those that come with the label are not among them, as they would give it away.
        """
        own, sources = self.database.schema[self.entity], [n.column for n in self.target.named]
        late = {"", (self.asking.delay or {}).get("column"), *map(own.outcomes.get, sources)}
        return [name for name, time in own.outcomes.items() if time not in late]

    def are_ahead(self, times: Array) -> Array:
        return np.asarray(times > self.database.times(self.entity, of_events=True)[self.rows])

    def own_rows(self, table: str, column: str | None) -> Array:
        return self.rows if table == self.entity else super().own_rows(table, column)

    @cached_property
    def table(self) -> Table:
        database, own = self.database, self.database.schema[self.entity]
        frame, roles = database.tables[self.entity], dict[str, Any]()
        codes = (c for c in own.references if c not in (*own.left_out, own.key))
        few = [c for c in codes if not self.is_timed or frame[c].n_unique() <= _MOST_CODES]
        columns = []
        for column in (*own.inputs("number", "category", "text", "date"), *few):
            cells, role = frame[column].gather(self.rows), own.columns[column].role
            cells = pl.Series(self.cutoffs) - cells if role == "date" and self.is_timed else cells
            columns.append(cells.alias(name := f"{self.entity}.{column}"))
            roles[name] = {"date": "number", "key": "category"}.get(role, role)
        return Table(
            pl.DataFrame([*columns, *self.given]),
            roles,
            len(self),
            make_ids=self.written[:, 0].cast(pl.String).to_list,
            times=self.cutoffs if self.is_timed else None,
            label=self.label,
            split=self.split,
        )

    def saved_arrays(self) -> dict[str, Matrix]:
        return {}


def rows_of_table(database: Database, asking: Asking, rows: Array | None = None) -> ColumnExamples:
    """Return these rows as examples, or else all in their order."""
    table, own = asking.entity, database.schema[asking.entity]
    frame = database.tables[table]
    rows = np.arange(len(frame)) if rows is None else rows
    if asking.where:
        rows = rows[where_of(database, asking).holds(rows)]
    if not len(rows):
        cause = Message(" for which `where` holds") if asking.where else ""
        raise SeesawError(Message("{table!r} has no rows{cause}.", table=table, cause=cause))
    cutoffs = row_cutoffs(database, table)
    is_named = own.key and any(database.children(table))
    codes = (
        database.codes_among(table, frame[str(own.key)]) if is_named else np.full(len(frame), -1)
    )
    keys = (
        frame[asking.key] if asking.key == own.key else pl.int_range(1, len(frame) + 1, eager=True)
    )
    written = keys.gather(rows).alias(asking.key).to_frame()
    return ColumnExamples(database, asking, codes[rows], cutoffs[rows], written, rows=rows)


def row_cutoffs(database: Database, table: str) -> Array:
    """Return when each row is predicted: as its time, its day or its month begins."""
    own, frame = database.schema[table], database.tables[table]
    if own.time:
        return frame[own.time].fill_null(ALWAYS).to_numpy()
    if own.is_timed:
        cutoffs = cutoffs_of(np.nan_to_num(database.times(table, of_events=True), posinf=ALWAYS))
        return np.asarray(cutoffs)
    times = np.concatenate([[0], *map(database.times, database.tables)])
    return np.full(len(frame), np.floor(times[np.isfinite(times)].max()) + 1)


def target_of(label: str, database: Database, table: str | None) -> Formula:
    text = Written(label, Message("`label`"))
    tree: exp.Expr = exp.column(label, quoted=True)
    if not any(spelled(label, list(own.columns)) for own in database.schema.values()):
        tree = parsed(text, database).unnest()
        if isinstance(tree, exp.Column) and not tree.table and len(database.tables) == 1:
            ((name, frame),) = database.tables.items()
            if not spelled(tree.name, list(database.schema[name].columns)):
                template = "{error} If the file holds a graph's edges, add its `nodes`."
                error = unknown("column", tree.name, frame.columns, f" in {name!r}").args[0]
                raise SeesawError(Message(template, error=error))
    if any(map(is_aggregate, tree.walk())):
        raise text.error(Message("this is about one row. Ask about several with `forecast`."))
    if not tree.find(exp.Column):
        raise text.error("this names no column.")
    return Formula.of(tree, database, table or homes_of(tree, database, text)[0], text)


def where_of(database: Database, asking: Asking) -> Formula:
    text = Written(str(asking.where), Message("`where`"))
    return Formula.of(parsed(text, database), database, asking.entity, text)


def date_columns(database: Database, table: str, names: list[str]) -> pl.DataFrame:
    """Return these columns of times as dates, unless the database counts in steps."""
    frame = database.tables[table]
    return pl.DataFrame([as_datetimes(frame[n]) if database.has_dates else frame[n] for n in names])
