"""The features that need no totals: an entity's own row, the calendar, and the question's own."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import polars as pl

from seesaw.arrays import Array
from seesaw.data.dataset import ALWAYS
from seesaw.data.examples.rows import RowExamples
from seesaw.data.times import DAY, MEAN_YEAR, as_datetimes
from seesaw.features.tables.channels import Channel, Channels
from seesaw.features.tables.paths import Feature, Path, RuleRole
from seesaw.kernels.cutoffs import is_known

# With the time that training must span. Within fewer than two cycles, it only tells the date.
_CALENDAR: dict[str, tuple[float, Callable[[Any], pl.Series]]] = {
    "the hour of the day": (2 * DAY, lambda dates: dates.hour() + dates.minute() / 60),
    "the day of the week": (14 * DAY, lambda dates: dates.weekday()),
    "the day of the month": (MEAN_YEAR / 2, lambda dates: dates.day()),
    "the day of the year": (2 * MEAN_YEAR, lambda dates: dates.ordinal_day()),
}


@dataclass(frozen=True)
class _Cells(Path):
    def features(self, number: int) -> Iterator[Feature]:
        return (Feature(number, channel, 0, "value") for channel in range(len(self.channels)))

    def in_words(self, feature: Feature, *, has_dates: bool) -> str:
        return str(self.channels[feature.channel])


@dataclass(frozen=True)
class OwnRow(_Cells):
    """The entity's row in `table`, with the rows that it refers to."""

    kind = "own"

    def matrix(self, asked: RowExamples, features: list[Feature], channels: Channels) -> Array:
        rows = asked.own_rows(self.table, self.by[0] if self.by else None)
        wanted = [self.channels[feature.channel] for feature in features]
        return channels.values(self.table, wanted, rows, asked.cutoffs)


@dataclass(frozen=True)
class OwnOutcomes(_Cells):
    """The outcomes in the example's own row, where they are known by its cutoff."""

    kind = "outcomes"

    def matrix(self, asked: RowExamples, features: list[Feature], channels: Channels) -> Array:
        rows, wanted = (
            asked.own_rows(self.table, None),
            [self.channels[f.channel] for f in features],
        )
        known_at = np.column_stack(
            [asked.database.known_at(self.table, c.column)[rows] for c in wanted]
        )
        values = channels.values(self.table, wanted, rows)
        return np.where(is_known(known_at, asked.cutoffs[:, None]), values, np.float32(np.nan))

    def in_words(self, feature: Feature, *, has_dates: bool) -> str:
        return f"{self.channels[feature.channel]}, if it is known already"


@dataclass(frozen=True)
class Given(_Cells):
    """The `cells` of the examples, which the question works out from `table`."""

    kind = "given"

    @classmethod
    def of(cls, asked: RowExamples) -> Self:
        table = next((table for table, _ in asked.question_reads), asked.entity)
        return cls(
            table, channels=[Channel([], table, name, "named") for name in asked.cells.columns]
        )

    def matrix(self, asked: RowExamples, features: list[Feature], channels: Channels) -> Array:
        columns = [asked.cells.get_column(self.channels[f.channel].column) for f in features]
        return np.column_stack(
            [np.where(np.isfinite(c), c, np.nan) for c in map(pl.Series.to_numpy, columns)]
        )

    def reads(self, asked: RowExamples, features: list[Feature]) -> Iterator[tuple[str, list[str]]]:
        yield from asked.question_reads

    def rule(self, feature: Feature, asked: RowExamples) -> RuleRole | None:
        column = self.channels[feature.channel].column
        name = next((name for name, cells in asked.rules.items() if column in cells), None)
        return RuleRole(name, name != "recency") if name else None


@dataclass(frozen=True)
class Calendar(_Cells):
    kind = "calendar"

    @classmethod
    def of(cls, asked: RowExamples) -> Self:
        span = np.ptp(np.append(asked.cutoffs[asked.cutoffs > ALWAYS], asked.cutoffs.max()))
        names = [name for name, (least, _) in _CALENDAR.items() if least <= span]
        channels = [Channel([], asked.entity, name, "named") for name in names]
        return cls(asked.entity, channels=channels if asked.database.has_dates else [])

    def matrix(self, asked: RowExamples, features: list[Feature], channels: Channels) -> Array:
        dates = as_datetimes(asked.cutoffs).dt
        columns = (_CALENDAR[self.channels[f.channel].column][1](dates) for f in features)
        return np.column_stack([column.cast(pl.Float32).to_numpy() for column in columns])

    def least_span(self, feature: Feature) -> float:
        return _CALENDAR[self.channels[feature.channel].column][0]

    def reads(self, asked: RowExamples, features: list[Feature]) -> Iterator[tuple[str, list[str]]]:
        yield from ()
