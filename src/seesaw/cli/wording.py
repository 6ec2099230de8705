"""The library's messages as the command line words them: with flags in place of arguments."""

import shlex
from typing import Any

from seesaw.notes import Message

# The arguments and functions whose flag or command is not simply their name.
_SPELLINGS = {
    "folder": "-o",
    "path": "-o",
    "side": "--for",
    "entity": "--for",
    "seesaw.read_database": "a folder of tables, or a SQLite or DuckDB file",
    "edge_attributes": "--edge-attribute",
    "seesaw.amazon_graph": "`seesaw build amazon`",
    "seesaw.shared_edges": "`seesaw build shared`",
}


def as_flag(name: str, value: object) -> str:
    """Spell one of the library's arguments as the user would type it."""
    if name.startswith("seesaw."):
        return _SPELLINGS.get(name, f"`{name.replace('.', ' ')}`")
    flag = _SPELLINGS.get(name, f"--{name.replace('_', '-')}")
    if value is False:
        return flag.replace("--", "--no-")
    return flag if value is None or value is True else f"{flag} {shlex.quote(str(value))}"


def in_flags(value: Any) -> Any:
    """Word a message for the command line, or every message within lists and dicts."""
    if isinstance(value, dict):
        return {key: in_flags(item) for key, item in value.items()}
    if isinstance(value, list):
        return [in_flags(item) for item in value]
    return value.worded(as_flag) if isinstance(value, Message) else value
