"""What a user may ask of a database, and the checks that need no data."""

from dataclasses import dataclass
from datetime import timedelta
from typing import Any

from seesaw.errors import SeesawError
from seesaw.notes import Message


@dataclass(frozen=True)
class DatabaseQuestion:
    """The arguments of `compare` that make a database's examples."""

    examples: Any = None
    label: str | None = None
    split: str | None = None
    forecast: str | None = None
    entity: str | None = None
    horizon: str | float | timedelta | None = None
    where: str | None = None
    lookback: str | float | timedelta | None = None
    outcome: Any = None
    label_delay: str | float | timedelta | None = None
    label_time: str | None = None
    groups: str | None = None
    keep: tuple[str, ...] = ()
    seconds: float | None = None  # of the budget

    @property
    def is_of_column(self) -> bool:
        return self.examples is None and self.forecast is None

    def check(self) -> None:
        if message := self._mistake():
            raise SeesawError(message)

    def _mistake(self) -> Message | None:
        if self.forecast is None and self.label is None:
            return Message(
                "Ask the database a question: name a column as the `label`, give `examples` and "
                "their `label`, or give a `forecast` with `entity` and `horizon`."
            )
        if self.forecast is not None and self.label is not None:
            return Message("A `forecast` makes its own labels. Leave out `label`.")
        if self.forecast is not None and self.horizon is None:
            return Message("Say how far the `forecast` looks ahead, as in `horizon=28d`.")
        if self.is_of_column and not (self.entity is self.horizon is self.lookback is None):
            return Message(
                "`entity`, `horizon` and `lookback` go with a `forecast` or `examples`. If a "
                "column's labels come late, give `label_delay`."
            )
        if self.groups and not self.is_of_column:
            return Message("`split_groups` is for a column of a table. Leave it out.")
        if self.forecast is not None and self.examples is None and self.entity is None:
            return Message("Say whom the `forecast` is for: name a table or a key with `entity`.")
        if self.forecast is not None and self.examples is None and (self.split or self.label_time):
            return Message("`split` and `label_time` name columns of `examples`. Leave them out.")
        if self.lookback is not None and self.where is None:
            return Message("`lookback` is how far the aggregates of `where` look back. Give both.")
        if self.where and not (self.is_of_column or self.lookback or self.horizon):
            return Message("Say how far `where` looks back, as in `lookback=28d`.")
        return None
