"""Notes on columns that look like a type or a time, and that no option names."""

import re
from collections.abc import Mapping

from seesaw.data.io.messages import Noted
from seesaw.data.reading import Role
from seesaw.notes import Message, joined

_TYPE = re.compile(r"(?i):?(edge|node)?[ _]?(type|kind)|relation(ship)?([ _]?type)?|rel|predicate")
_TIME = re.compile(r"(?i)(.*[ _])?(time|date|datetime|timestamp|ts)|.*[ _]at|when|t|year")
_NO_ATTRIBUTE = re.compile(r"(?i)(.*[ _])?(id|label|split)|column_\d+")


def note_unused_in_edges(names: list[str], log: Noted) -> None:
    """Say which options would use these columns of an edge list, which are ignored."""
    kind, time = (next(filter(words.fullmatch, names), None) for words in (_TYPE, _TIME))
    others = (n for n in names if n not in (kind, time) and not _NO_ATTRIBUTE.fullmatch(n))
    _tell(
        log,
        kind and Message("{name!r} looks like a type, which `edge_type={name}` uses.", name=kind),
        time and Message("{name!r} looks like a time, which `edge_time={name}` uses.", name=time),
        (other := next(others, None))
        and Message("`edge_attributes={name}` makes that column an input.", name=other),
    )


def note_unused_in_nodes(roles: Mapping[str, Role], log: Noted) -> None:
    """Say which options would take a node table's columns for more than attributes."""
    kind = next((n for n, role in roles.items() if role == "category" and _TYPE.fullmatch(n)), None)
    times = (n for n, role in roles.items() if role in ("date", "number") and _TIME.fullmatch(n))
    _tell(
        log,
        kind and Message("{name!r} looks like a type, which `node_type={name}` uses.", name=kind),
        (time := next(times, None))
        and Message("{name!r} looks like a time, which `node_time={name}` uses.", name=time),
    )


def _tell(log: Noted, *hints: str | None) -> None:
    if said := list(filter(None, hints)):
        log.note("unused-structure", "In {file}: {hints}", hints=joined(said))
