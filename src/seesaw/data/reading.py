"""The record of how a graph was read, by which new files are read as the old ones were."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from typing import Any, Literal, Self, TypeAlias

Role: TypeAlias = Literal[
    "number", "category", "text", "date", "image", "list", "id", "split", "time", "ignored"
]
# The options that make a graph more than a plain one.
STRUCTURE = (
    *("node_type", "edge_type", "node_time", "edge_time"),
    *("edge_attributes", "edge_split", "edge_label"),
)
_TABLES = {"columns", "edge_columns"}


@dataclass(frozen=True)
class ColumnReading:
    """What a node column is, and how its text was parsed. None means that no cell showed it."""

    role: Role
    decimal: str | None = None  # "." or ","
    date_format: str | None = None  # of the day alone, such as "%d/%m/%Y"
    separator: str | None = None  # between the items of a list
    digits: int | None = None  # of codes that are padded with zeros
    booleans: tuple[str, ...] = ()  # how true and false were spelled
    missing: tuple[str, ...] = ()  # what stood for a missing number or date, in lower case


@dataclass(frozen=True)
class Reading:
    """How a graph was read, whether the user said so or it was guessed.

    A graph that was not read from a user's data, such as a benchmark, has the empty `Reading()`.
    """

    source: str | None = None
    target: str | None = None
    weight: str | None = None  # None if the edges were not weighted
    weight_decimal: str | None = None
    directed: bool = False
    sides: tuple[str, ...] = ()  # what stands before the ids of sources and targets, if bipartite
    id: str | None = None
    text: tuple[str, ...] = ()
    image: str | None = None
    lists: tuple[str, ...] = ()
    ignore: tuple[str, ...] = ()
    split: str | None = None
    drop_unlisted: bool = False
    format: str | None = None
    encoding: str | None = None  # only if the user named one
    columns: Mapping[str, ColumnReading] = field(default_factory=dict)
    node_type: str | None = None
    edge_type: str | None = None
    node_time: str | None = None
    edge_time: str | None = None
    edge_attributes: tuple[str, ...] = ()
    edge_split: str | None = None
    edge_label: str | None = None
    edge_columns: Mapping[str, ColumnReading] = field(default_factory=dict)
    unlabelled: tuple[str, ...] = ()  # only in a model that reads earlier labels
    keeps_unrated: bool = False  # between two sides, an edge of weight 0 is a link all the same
    joins_clock: bool = False  # the edges' date takes its time of day from a column beside it
    is_prefixed: bool = False  # each id has its kind before it
    # The columns of predictions whose ids were whole numbers, and so come back as such.
    whole_ids: tuple[str, ...] = field(default=(), compare=False)
    # For a database: its `schema` and the `asking`, as plain data.
    database: Mapping[str, Any] = field(default_factory=dict)

    @property
    def bipartite(self) -> bool:
        return bool(self.sides)

    @property
    def has_edges(self) -> bool:
        """Whether the reading says anything of the edges."""
        return self.source is not None

    def to_json(self) -> dict[str, Any]:
        """Return the reading as values that `json.dumps` takes, less what is empty."""
        tables = {key: vars(self)[key] for key in _TABLES if vars(self)[key] or key == "columns"}
        return _stored(self) | {k: {n: _stored(c) for n, c in t.items()} for k, t in tables.items()}

    @classmethod
    def from_json(cls, stored: Mapping[str, Any]) -> Self:
        """Return the reading that `to_json` described."""
        tables: dict[str, Any] = {
            key: {name: ColumnReading(**_restored(how)) for name, how in stored[key].items()}
            for key in _TABLES & stored.keys()
        }
        return cls(**_restored(stored) | tables)


def _stored(record: Reading | ColumnReading) -> dict[str, Any]:
    return {k: list(v) if isinstance(v, tuple) else v for k, v in asdict(record).items() if v}


def _restored(stored: Mapping[str, Any]) -> dict[str, Any]:
    return {k: tuple(v) if isinstance(v, list) else v for k, v in stored.items()}
