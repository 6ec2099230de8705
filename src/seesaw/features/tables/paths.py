"""What every source of a database's features answers for."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import ClassVar, NamedTuple

from seesaw.arrays import Array
from seesaw.data.examples.rows import RowExamples
from seesaw.data.times import DAY
from seesaw.features.tables.channels import Channel, Channels
from seesaw.numerals import written

EVER = 1e40  # the length of the window that holds every row


class Feature(NamedTuple):
    path: int
    channel: int  # -1 for what is told of the rows themselves
    window: int  # among the path's spans and then its turns
    statistic: str


class RuleRole(NamedTuple):
    """The simple rule that may go by a feature."""

    name: str
    is_answer: bool = False  # the feature is in the label's own unit


@dataclass(frozen=True)
class Path(ABC):
    """A way from an example to some cells of a table."""

    kind: ClassVar[str]  # as models store it

    table: str
    by: list[str] = field(default_factory=list)
    start: list[str] = field(default_factory=list)
    channels: list[Channel] = field(default_factory=list)
    spans: list[float] = field(default_factory=list)  # the windows that are lengths of time
    turns: list[int] = field(default_factory=list)  # and those that count back from the latest

    @abstractmethod
    def features(self, number: int) -> Iterator[Feature]:
        """Yield all that might be worth telling along it."""

    @abstractmethod
    def matrix(self, asked: RowExamples, features: list[Feature], channels: Channels) -> Array:
        """Return examples x features, with NaN where there is nothing to tell."""

    @abstractmethod
    def in_words(self, feature: Feature, *, has_dates: bool) -> str:
        """Name a feature, as in "mean of results.position over the last 90 days"."""

    def reads(self, asked: RowExamples, features: list[Feature]) -> Iterator[tuple[str, list[str]]]:
        """Yield the tables that these features read, each with a way to a column."""
        yield self.table, self.by
        for channel in (self.channels[f.channel] for f in features if f.channel >= 0):
            yield self.table, [*channel.via, channel.column]

    def rule(self, feature: Feature, asked: RowExamples) -> RuleRole | None:
        return None

    def least_span(self, feature: Feature) -> float:
        """Return the time that a model's examples must span for a feature to teach it anything."""
        return 0.0

    def _window_in_words(self, window: int, unit: str, *, has_dates: bool) -> str:
        if (turn := window - len(self.spans)) >= 0:
            count = self.turns[turn]
            return f" at the last {unit}" if count == 1 else f" over the last {count} {unit}s"
        if self.spans[window] == EVER:
            return " so far" if self.turns else ""
        return f" over the last {_length(self.spans[window], has_dates)}"


def _length(span: float, is_seconds: bool) -> str:
    units = (
        ((DAY, "day"), (3600, "hour"), (60, "minute"), (0, "second"))
        if is_seconds
        else ((0, "step"),)
    )
    size, name = next(unit for unit in units if span >= unit[0])
    count = span / (size or 1)
    return name if count == 1 else f"{written(count)} {name}s"
