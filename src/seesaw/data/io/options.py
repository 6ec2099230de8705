"""The options of a read, as the caller gave them."""

from dataclasses import dataclass, field, replace
from typing import Any, Protocol

import polars as pl

from seesaw.arrays import Array
from seesaw.data.dataset import Dataset
from seesaw.data.reading import Reading
from seesaw.errors import SeesawError
from seesaw.notes import Message
from seesaw.remote import RemoteEdges

# Each option as a fact of a message, which the command line words as a flag.
ARGUMENTS = {
    template.strip("`"): Message(template)
    for template in (
        *("`nodes`", "`features`", "`id`", "`source`", "`target`", "`weight`", "`text`", "`image`"),
        *("`ignore`", "`split`", "`directed`", "`lists`", "`format`", "`drop_unlisted`"),
        *("`bipartite`", "`encoding`", "`node_type`", "`node_time`"),
        *("`edge_type`", "`edge_time`", "`edge_attributes`", "`edge_split`", "`edge_label`"),
    )
}


class Spread(Protocol):
    """The edges on a cluster, of which the reader is given only a few rows that name every node."""

    def linked(
        self, ends: Array, nodes: int, *, directed: bool
    ) -> tuple[RemoteEdges, dict[str, int]]:
        """Return all the edges, given the nodes of those rows, with -1 for one that is dropped.

        The counts are of the records that were dropped or merged, by a note's code.
        """

    def summarised(self, node_types: pl.Series, edge_types: pl.Series) -> Dataset:
        """Return an edge and a count for each relation, given the types of those rows."""


@dataclass
class ReadOptions:
    """The arguments of `seesaw.read`, which describes them. None means that one was not given."""

    nodes: Any = ()
    features: Any = None
    id: str | None = None
    source: str | None = None
    target: str | None = None
    weight: str | None = None
    text: Any = ()
    image: str | None = None
    ignore: Any = ()
    split: str | None = None
    directed: bool | None = None
    lists: Any = ()
    format: str | None = None
    drop_unlisted: bool | None = None
    bipartite: bool | None = None
    encoding: str | None = None
    node_type: str | None = None
    edge_type: str | None = None
    node_time: str | None = None
    edge_time: str | None = None
    edge_attributes: Any = ()
    edge_split: str | None = None
    edge_label: str | None = None
    node_kinds: tuple[str, ...] = ()  # of each of `nodes`, if those came in a dict
    has_kinds: bool = False  # whether anything says that the nodes are of several kinds
    is_several: bool = False  # whether there are several edge lists
    spread: Spread | None = None
    like: Reading = field(default_factory=Reading)

    def __post_init__(self) -> None:
        self.text, self.ignore, self.lists, self.edge_attributes = (
            (names,) if isinstance(names, str) else tuple(names or ())
            for names in (self.text, self.ignore, self.lists, self.edge_attributes)
        )
        if isinstance(self.nodes, dict):
            self.node_kinds, self.nodes = tuple(map(str, self.nodes)), tuple(self.nodes.values())
        if not isinstance(self.nodes, list | tuple):
            self.nodes = () if self.nodes is None else (self.nodes,)

    @property
    def is_bipartite(self) -> bool:
        return self.like.bipartite if self.bipartite is None else self.bipartite

    @property
    def joins_clock(self) -> bool:
        return self.like.joins_clock or not self.like.has_edges

    @property
    def edge_columns(self) -> list[str]:
        """The columns of the edges that are neither an end nor the weight."""
        names = self.edge_type, self.edge_time, *self.edge_attributes, self.edge_split
        return list(dict.fromkeys(filter(None, (*names, self.edge_label))))

    def following(self, like: Reading) -> "ReadOptions":
        """Return the options with what does not depend on a file's columns taken from `like`."""
        known: dict[str, Any] = {"format": like.format, "encoding": like.encoding}
        known["directed"] = like.directed if like.has_edges else None
        known["drop_unlisted"] = like.drop_unlisted and bool(self.nodes)
        return replace(self, like=like, **{k: v for k, v in known.items() if vars(self)[k] is None})

    def recorded(self, reading: Reading) -> Reading:
        """Return a reading of the edges with these options added."""
        kept = {
            k: vars(self)[k] or vars(self.like)[k] for k in ("text", "image", "lists", "ignore")
        }
        kept |= {k: bool(vars(self)[k]) for k in ("directed", "drop_unlisted")}
        kept["keeps_unrated"] = self.like.keeps_unrated
        kept["joins_clock"] = self.joins_clock
        return replace(reading, format=self.format, encoding=self.encoding, **kept)


def needs_nodes(name: str) -> SeesawError:
    """Return the error for an option that was given without a node table."""
    template = "{option} refers to a node table. Give one with `nodes`."
    return SeesawError(Message(template, option=ARGUMENTS[name]))
