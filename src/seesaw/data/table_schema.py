"""What each table of a database is: its key, its references, its time and its columns."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, replace
from typing import Any, Self, TypeAlias


@dataclass(frozen=True)
class Column:
    """What a column is, and how its text is written."""

    role: str  # "key", "time", "number", "category", "text", "date", "split" or "ignored"
    decimal: str | None = None
    date_format: str | None = None
    missing: list[str] = field(default_factory=list)  # the words that stood among its numbers


@dataclass(frozen=True)
class TableSchema:
    key: str | None = None
    references: dict[str, str] = field(default_factory=dict)  # the table that each column names
    time: str | None = None
    time_from: list[str] = field(default_factory=list)  # references whose latest time a row takes
    columns: dict[str, Column] = field(default_factory=dict)
    is_daily: bool = False  # its times are days, so a row is known only once its day has ended
    is_bare: bool = False  # it is a key that other tables use, and has no table of its own
    period: str | None = None  # such as "1mo", if each row stands for one and is dated by its start
    recorded: list[str] = field(default_factory=list)  # dates before which a row is not known
    # What may have been filled in later. Such a table's rows are looked up, and never counted.
    left_out: list[str] = field(default_factory=list)
    is_left_out: bool = False
    # The columns that are said to be filled in later, each with the column that says when, or "".
    outcomes: dict[str, str] = field(default_factory=dict)

    def with_outcomes(self, outcomes: Mapping[str, str]) -> Self:
        """Return it with these too. A row is then known without waiting for their times."""
        times = [time for time in outcomes.values() if time]
        return replace(
            self,
            outcomes={**self.outcomes, **outcomes},
            left_out=list(dict.fromkeys([*self.left_out, *outcomes, *times])),
            recorded=[column for column in self.recorded if column not in times],
        )

    def named(self, *roles: str) -> list[str]:
        return [name for name, column in self.columns.items() if column.role in roles]

    def inputs(self, *roles: str) -> list[str]:
        """Return the columns of these roles that examples may read."""
        return [name for name in self.named(*roles) if name not in self.left_out]

    @property
    def is_timed(self) -> bool:
        return bool(self.time or self.time_from)


Schema: TypeAlias = dict[str, TableSchema]


def schema_to_json(schema: Schema) -> dict[str, Any]:
    return {name: asdict(table) for name, table in schema.items()}


def schema_from_json(stored: dict[str, Any]) -> Schema:
    return {
        name: TableSchema(
            **own | {"columns": {c: Column(**how) for c, how in own["columns"].items()}}
        )
        for name, own in stored.items()
    }
