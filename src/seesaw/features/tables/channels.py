"""A table's rows as numbers: their own columns, and those of the rows that they refer to."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from typing import Any, Self, cast
from zlib import crc32

import numpy as np
import polars as pl

from seesaw.arrays import Array
from seesaw.data.database import Database
from seesaw.data.examples.rows import RowExamples
from seesaw.data.table import Table
from seesaw.data.times import ages_at
from seesaw.features.attributes import Block, apply_blocks, fit_attributes
from seesaw.features.content import Encoders
from seesaw.features.reduction import fit_projection
from seesaw.runtime import Runtime

_SAMPLE, _TEXT_SAMPLE = 50_000, 5000
_LEAST_SHARE = 0.01  # of the rows, for a value or a gap to get a channel
_LIKE_A_CLOCK = 0.9
_TEXT_WIDTH, _FEW_VALUES, _ROWS_OF_A_VALUE = 6, 8, 200
_LARGEST = 1e18


@dataclass(frozen=True)
class Channel:
    """One number for each row of a table, or NaN."""

    via: list[str]  # the references that lead to the column's table
    table: str
    column: str
    # "value", "missing", "is", "text", "code", "age" in an own row, or "named" if in no table.
    kind: str
    value: str = ""  # the category, or the number of the text's component

    @property
    def name(self) -> str:
        """That of its column."""
        if not self.column:
            return "earlier labels"
        return self.column if self.kind == "named" else f"{self.table}.{self.column}"

    def __str__(self) -> str:
        name = self.name
        return {
            "missing": f"{name} missing",
            "is": f"{name} = {self.value}",
            "text": f"the text of {name} (component {self.value})",
            "age": f"time since {name}",
            "code": f"code of {name}",
        }.get(self.kind, name)


@dataclass(frozen=True)
class Text:
    """How a column of text becomes a few numbers."""

    block: Block
    projection: list[list[float]]


@dataclass(frozen=True)
class Channels:
    """Chooses and reads channels. Every choice rests on rows that were known before `until`."""

    database: Database
    texts: dict[str, Text]  # by table and column, as in "products.name"
    runtime: Runtime
    own_table: str | None = None  # whose rows are the examples, and so are read at their own times
    _memo: dict[Any, Any] = field(default_factory=dict)

    @classmethod
    def of(cls, asked: RowExamples, texts: dict[str, Text], runtime: Runtime) -> Self:
        return cls(asked.database, texts, runtime, asked.entity if asked.sees_own_row else None)

    def kept(self, key: tuple[Any, ...], make: Callable[[], Array]) -> Array:
        """Return what several paths need of a table, having made it once."""
        if key not in self._memo:
            self._memo[key] = make()
        return cast(Array, self._memo[key])

    def reached(self, table: str, via: list[str], rows: Array) -> Array:
        return self.database.reached(table, via, rows, of_events=table == self.own_table)

    def values(
        self, table: str, channels: list[Channel], rows: Array, cutoffs: Array | None = None
    ) -> Array:
        """Return rows x channels. `cutoffs` are those at which each row is read."""
        out, reached = np.empty((len(channels), len(rows)), np.float32), {}
        for place, channel in enumerate(channels):
            if (via := tuple(channel.via)) not in reached:
                reached[via] = self.reached(table, channel.via, rows)
            cells = self.cells(channel, reached[via])
            if (
                channel.kind == "age" and cutoffs is not None
            ):  # a date says nothing until it has passed
                is_date = self.database.schema[channel.table].columns[channel.column].role == "date"
                is_plan = channel.table == self.own_table and not channel.via
                cells = cutoffs - cells if is_plan else ages_at(cutoffs, cells, are_dates=is_date)
            out[place] = cells
        return np.ascontiguousarray(out.T)

    def cells(self, channel: Channel, rows: Array | None = None) -> Array:
        """Return the channel in every row of its table, or in these, with NaN at -1."""
        cells = self.database.tables[channel.table][channel.column]
        if rows is None:
            return self._numbers(channel, cells)
        if 4 * len(rows) < len(cells) and channel.kind != "text":
            some = self._numbers(channel, cells[rows.clip(0)])
            return np.where(rows < 0, np.float32(np.nan), some)
        return np.asarray(np.append(self._numbers(channel, cells), np.float32(np.nan))[rows])

    def _numbers(self, channel: Channel, cells: pl.Series) -> Array:
        if channel.kind == "text":
            vectors, rows = self._vectors(channel, cells)
            return np.asarray(vectors[rows, int(channel.value) - 1])
        if channel.kind == "age":
            return cells.to_numpy()
        if channel.kind == "code":
            codes = codes_of(cells)
            return cells.replace_strict(codes, default=None, return_dtype=pl.Float32).to_numpy()
        if channel.kind == "value":
            return cells.clip(-_LARGEST, _LARGEST).cast(pl.Float32).to_numpy()
        flags = cells.is_null() if channel.kind == "missing" else cells.eq_missing(channel.value)
        return flags.cast(pl.Float32).to_numpy()

    def _vectors(self, channel: Channel, cells: pl.Series) -> tuple[Array, Array]:
        """Return the components of each distinct text, after NaN for none, and each row's."""
        name, rows = f"{channel.table}.{channel.column}", self.database.tables[channel.table]
        kept = self._memo if self.runtime.loaded is None else self.runtime.loaded
        if kept.get(key := id(self.texts[name]), [None])[0] is not rows:
            text, distinct = self.texts[name], cells.drop_nulls().unique().sort()
            vectors = np.full((len(distinct) + 1, len(text.projection[0])), np.nan, np.float32)
            if len(distinct):
                matrix = apply_blocks([text.block], _as_table(distinct), self.runtime)
                vectors[1:] = matrix @ np.array(text.projection, np.float32)
            kept[key] = rows, text, (vectors, cells.rank("dense").fill_null(0).to_numpy())
        return cast(tuple[Array, Array], kept[key][2])

    def chosen(
        self,
        table: str,
        rows: Array,
        skipped: set[str],
        depth: int,
        encoders: Encoders | None,
        *,
        is_own: bool = False,
    ) -> list[Channel]:
        """Return the channels that vary among these rows, up to `depth` references away.

        The tables in `skipped` are not entered. Without `encoders`, text is left out.
        """
        rows, found = rows[:: len(rows) // _SAMPLE + 1], list[Channel]()
        for via, other in self._routes(table, skipped | {table}, depth):
            reached = self.reached(table, via, rows)
            if not len(reached := reached[reached >= 0]):
                continue
            schema = self.database.schema[other]
            for column, how in schema.columns.items():
                if column in schema.left_out:
                    continue
                start = Channel(via, other, column, "value")
                if how.role in ("date", "time") and is_own:
                    found.append(replace(start, kind="age"))
                elif how.role == "text" and encoders and len(via) < 2:
                    found += self._of_text(start, reached, encoders)
                elif how.role in ("number", "category") or self._is_category(other, column):
                    cells = self.database.tables[other][column].gather(reached)
                    is_example = other == self.own_table and is_own
                    most = 30 if is_example else 12 if is_own else 5 - len(via)
                    is_clocked = not is_own or (is_example and schema.is_timed)
                    times = self.database.times(other)[reached] if is_clocked else None
                    found += _of_cells(start, cells, most, times)
                    if is_own and self._has_many_values(cells):
                        found.append(replace(start, kind="code"))
        return found

    def _has_many_values(self, cells: pl.Series) -> bool:
        """Return whether a category is read as the mean label of each value.

        In time, the mean of a rare value would tell a training example of the few that follow it.
        """
        if not self.own_table or cells.dtype != pl.String:
            return False
        is_timed = self.database.schema[self.own_table].is_timed
        return _FEW_VALUES < cells.n_unique() <= len(cells) / (_ROWS_OF_A_VALUE if is_timed else 1)

    def _is_category(self, table: str, column: str) -> bool:
        """Return whether a reference's commonest values are worth flags of their own."""
        own = self.database.schema[table]
        is_plain = table == self.own_table or len(self.database.tables) == 1
        return is_plain and column in own.references and column != own.key

    def of_columns(self, table: str, names: list[str], rows: Array) -> list[Channel]:
        """Return the channels of these columns, whether or not they are left out."""
        own, frame = self.database.schema[table], self.database.tables[table]
        return [
            channel
            for name in own.named("number", "category")
            if name in names
            for channel in _of_cells(
                Channel([], table, name, "value"), frame[name].gather(rows), 5, None
            )
        ]

    def _routes(self, table: str, skipped: set[str], depth: int) -> list[tuple[list[str], str]]:
        routes: list[tuple[list[str], str]] = [([], table)]
        for via, last in routes:
            own = self.database.schema[last]
            for column, to in own.references.items() if len(via) < depth else ():
                if (
                    to not in skipped
                    and column not in own.left_out
                    and to in self.database.tables
                    and (not via or to not in (t for _, t in routes))
                ):
                    routes.append(([*via, column], to))
        return routes

    def _of_text(self, start: Channel, rows: Array, encoders: Encoders) -> list[Channel]:
        if (name := f"{start.table}.{start.column}") not in self.texts:
            cells = (
                self.database.tables[start.table][start.column]
                .gather(rows)
                .drop_nulls()
                .unique()
                .sort()
            )
            if not len(cells := cells.gather_every(len(cells) // _TEXT_SAMPLE + 1)):
                return []
            encoded = fit_attributes(_as_table(cells), (), encoders, self.runtime)
            if encoded.is_stand_in:
                return []
            projection = fit_projection(encoded.matrix, _TEXT_WIDTH)[:, -_TEXT_WIDTH:]
            self.texts[name] = Text(encoded.blocks[0], projection.astype(float).round(5).tolist())
        return [
            replace(start, kind="text", value=str(k + 1))
            for k in range(len(self.texts[name].projection[0]))
        ]


def codes_of(cells: pl.Series) -> dict[str, int]:
    """Return a number of 24 bits, which a float32 holds exactly, for each value of a category."""
    return {value: crc32(value.encode()) >> 8 for value in cells.drop_nulls().unique()}


def _of_cells(
    start: Channel, cells: pl.Series, most: int, times: Array | None
) -> Iterator[Channel]:
    if _LEAST_SHARE < cells.null_count() / len(cells) < 1 - _LEAST_SHARE:
        yield replace(start, kind="missing")
    if not cells.dtype.is_numeric():
        counts = (
            cells.drop_nulls()
            .rename("value")
            .value_counts()
            .sort("count", "value", descending=[True, False])
        )
        counts = counts.filter(
            (pl.col("count") / len(cells)).is_between(_LEAST_SHARE, 1 - _LEAST_SHARE)
        )
        is_pair = len(counts) == 2 and counts["count"].sum() == len(cells)
        yield from (
            replace(start, kind="is", value=value)
            for value in counts["value"][: 1 if is_pair else most]
        )
    elif cells.drop_nulls().n_unique() > 1:
        # A number that only tells the date is always new, so nothing learned of it would hold.
        both = pl.DataFrame({"own": cells, "time": 0.0 if times is None else times}).drop_nulls()
        if (
            not abs(both.select(pl.corr("own", "time", method="spearman")).item() or 0)
            > _LIKE_A_CLOCK
        ):
            yield start


def _as_table(texts: pl.Series) -> Table:
    return Table(texts.to_frame(), {texts.name: "text"}, len(texts))
