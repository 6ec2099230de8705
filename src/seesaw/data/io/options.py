"""The options of a read, as the caller gave them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from seesaw.errors import SeesawError
from seesaw.notes import Message


@dataclass(frozen=True)
class ReadOptions:
    """The arguments of `seesaw.read`, which describes them."""

    nodes: Sequence[Any] = ()
    features: Any = None
    id: str | None = None
    source: str | None = None
    target: str | None = None
    weight: str | None = None
    text: Sequence[str] = ()
    image: str | None = None
    ignore: Sequence[str] = ()
    split: str | None = None
    directed: bool = False
    lists: Sequence[str] = ()
    format: str | None = None
    drop_unlisted: bool = False
    bipartite: bool = False
    encoding: str | None = None


def argument(field: str) -> Message:
    """Return the name of a field of `ReadOptions` as a fact that is worded as an argument."""
    return Message(field.join("``"))


def needs_nodes(field: str) -> SeesawError:
    """Return the error for an option that was given without a node table."""
    template = "{option} refers to a node table. Give one with `nodes`."
    return SeesawError(Message(template, option=argument(field)))
