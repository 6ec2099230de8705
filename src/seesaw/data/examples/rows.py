"""The examples of a database: keys of one table, each at a cutoff."""

from dataclasses import asdict, dataclass, field, fields, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import polars as pl

from seesaw.arrays import Array, Matrix, Sparse, no_edges
from seesaw.data.columns import in_parts
from seesaw.data.database import Database
from seesaw.data.examples.base import Examples, SavedExamples
from seesaw.data.reading import Reading
from seesaw.data.table import Table
from seesaw.data.table_schema import schema_to_json
from seesaw.data.times import Span, ages_at
from seesaw.kernels.cutoffs import is_known
from seesaw.notes import Note

_AT = " at "


@dataclass(frozen=True)
class Asking:
    """What was asked of a database, by which a saved model reads new examples."""

    entity: str  # a table, perhaps a bare one
    key: str  # the examples' own names for their columns
    time: str
    date_format: str | None = None
    forecast: str | None = None
    horizon: float | None = None
    parts: list[str] = field(default_factory=list)  # of a key of several columns
    pace: dict[str, Any] | None = None  # by which entities are active, if some have left
    months: int = 0  # of the horizon, if it follows the calendar
    where: str | None = None
    lookback: list[float] = field(default_factory=list)  # its length and its months
    target: str | None = None  # a column of the entity's table, or an expression on its row
    delay: dict[str, Any] | None = None  # after which that is history, if it ever is

    @property
    def span(self) -> Span:
        return Span(self.horizon or 0.0, self.months)

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> "Asking":
        return cls(**{name: stored[name] for name in cls.__dataclass_fields__ if name in stored})


@dataclass(frozen=True, eq=False)
class RowExamples(Examples):
    """Each has the entity's own row as its attributes, and reads the rows that its key leads to."""

    level, noun = "examples", "example"

    database: Database
    asking: Asking
    codes: Array
    cutoffs: Array
    written: pl.DataFrame  # the key and the time, under their own names and as they were given
    is_active: Array | None = None
    is_extra: Array | None = None
    given: pl.DataFrame = field(default_factory=pl.DataFrame)  # labels, their times and a split
    label: str | None = None
    split: str | None = None
    groups: str | None = None  # the given column whose equal values stay in one part
    kind: str | None = None  # of task, if the question settles that
    notes: tuple[Note, ...] = ()

    def __len__(self) -> int:
        return len(self.codes)

    def __getitem__(self, rows: Array) -> Self:
        columns = ((spec.name, getattr(self, spec.name)) for spec in fields(self))
        by_row = ((n, own) for n, own in columns if isinstance(own, np.ndarray | pl.DataFrame))
        chosen: dict[str, Any] = {name: own[rows] for name, own in by_row if len(own)}
        return replace(self, **chosen)

    @property
    def entity(self) -> str:
        return self.asking.entity

    @property
    def name(self) -> str:  # type: ignore[override]
        return self.database.name

    @property
    def title(self) -> str | None:  # type: ignore[override]
        return self.asking.forecast

    @property
    def records(self) -> int:
        return sum(map(len, self.database.tables.values()))

    @property
    def answered_at(self) -> Array | None:
        return self.asking.span.after(self.cutoffs) if self.asking.horizon else None

    @property
    def cells(self) -> pl.DataFrame:
        """The numbers that the question itself gives each example, named in words."""
        return pl.DataFrame()

    @property
    def rules(self) -> dict[str, list[str]]:
        """The `cells` that each simple rule may go by."""
        return {}

    @property
    def question_reads(self) -> list[tuple[str, list[str]]]:
        """The tables that the question is asked of, each with a way to a column that it reads."""
        return []

    def are_ahead(self, times: Array) -> Array:
        """Return whether a row of each of these times comes too late for its example to see."""
        return np.asarray(~is_known(times, self.cutoffs))

    @property
    def reading(self) -> Reading:
        schema = schema_to_json(self.database.schema)
        whole = self.database.whole_keys
        key = self.database.schema[self.entity].key
        if key in whole or (self.asking.target is not None and key != self.asking.key):
            whole |= {self.asking.key}
        record = {"schema": schema, "asking": asdict(self.asking)}
        return Reading(database=record, whole_ids=tuple(sorted(whole)))

    def adjacency_until(self, until: float | None) -> Sparse:
        return no_edges(len(self))

    def known_entities(self, until: float) -> Array:
        return self.cutoffs < until

    def own_tables(self) -> list[tuple[str, str | None]]:
        """Return the entity's table, and those that extend it with the column by which they do."""
        schema = self.database.schema
        more = [(t, c) for t, c in self.database.children(self.entity) if c == schema[t].key]
        more = [(table, column) for table, column in more if not schema[table].is_left_out]
        return [*more] if schema[self.entity].is_bare else [(self.entity, None), *more]

    def own_rows(self, table: str, column: str | None) -> Array:
        """Return each example's row in one of those tables, or -1 if it had none by then."""
        rows = self.database.rows_by_code(table, column)[self.codes]
        known_at = np.append(self.database.times(table), np.inf)[rows]
        return np.where(is_known(known_at, self.cutoffs), rows, -1)

    @cached_property
    def table(self) -> Table:
        """The entity's own row as each example could know it, beside the columns that are given."""
        columns, roles = list[pl.Series](), dict[str, Any]()
        for name, by in self.own_tables():
            schema = self.database.schema[name]
            rows = pl.Series(self.own_rows(name, by)).replace(-1, None)
            for column in schema.inputs("number", "category", "text", "date", "time"):
                cells = self.database.tables[name][column].gather(rows).alias(f"{name}.{column}")
                if (role := schema.columns[column].role) in ("date", "time"):
                    ages = ages_at(self.cutoffs, cells.to_numpy(), are_dates=role == "date")
                    cells, role = pl.Series(cells.name, ages), "number"
                columns.append(cells)
                roles[cells.name] = role
        return Table(
            pl.DataFrame([*columns, *self.given]),
            roles,
            len(self),
            make_ids=self._ids,
            times=self.cutoffs,
            label=self.label,
            split=self.split,
        )

    def _ids(self) -> list[str]:
        key, time = (column.cast(pl.String) for column in self.written)
        turn = pl.int_range(pl.len()).over("id")
        numbered = pl.when(turn > 0).then(pl.format("{} ({})", "id", turn + 1)).otherwise("id")
        return (key + _AT + time).rename("id").to_frame().select(numbered)[:, 0].to_list()

    def without_own_columns(self, names: list[str]) -> Self:
        """Return the examples with these columns of their `table` left out of the database too."""
        schema = self.database.schema
        columns = ((t, column) for t, _ in self.own_tables() for column in schema[t].columns)
        found = [own for own in columns if ".".join(own) in names]
        return replace(self, database=self.database.leaving_out(found))

    def saved_arrays(self) -> dict[str, Matrix]:
        """Return how many characters of each id are its key, and how many its time."""
        return {"written": self.written.select(pl.all().cast(pl.String).str.len_chars()).to_numpy()}

    @classmethod
    def keys_of(cls, saved: SavedExamples) -> pl.DataFrame:
        asking = Asking.from_json(saved.reading.database["asking"])
        if (lengths := saved.arrays.get("written")) is None:  # then the ids are the keys
            return in_parts(pl.DataFrame({asking.key: saved.ids}), asking.parts)
        frame = pl.DataFrame({"id": saved.ids, "key": lengths[:, 0], "time": lengths[:, 1]})
        written = frame.select(
            pl.col("id").str.slice(0, "key").alias(asking.key),
            pl.col("id").str.slice(pl.col("key") + len(_AT), "time").alias(asking.time),
        )
        return in_parts(written, asking.parts)
