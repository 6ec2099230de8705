"""The calls that made a result, kept so that they can be repeated."""

import os
from collections.abc import Callable, Mapping
from contextlib import suppress
from datetime import timedelta
from inspect import signature
from pathlib import Path
from typing import Any

from seesaw.data.database import Database
from seesaw.data.graph import Graph
from seesaw.data.io.database.addresses import without_password

# The arguments whose text is a path.
_PATHS = ("edges", "nodes", "features", "schema", "examples", "negatives", "warm_start")
_SOURCES = ("edges", "nodes", "features")


def given_to(function: Callable[..., object], arguments: Mapping[str, Any]) -> dict[str, Any]:
    """Return the arguments that are not at their defaults, with `...` for data in memory."""
    defaults = {name: own.default for name, own in signature(function).parameters.items()}
    return {
        name: plain(arguments[name], is_path=name in _PATHS)
        for name, default in defaults.items()
        if name in arguments
        and name not in ("progress", "reading")
        and not _is_default(arguments[name], default)
    }


def plain(value: Any, *, is_path: bool) -> Any:
    """Return a value whose `repr` is Python, with paths made absolute, or else `...`."""
    if isinstance(value, str | os.PathLike):
        with suppress(OSError, RuntimeError, ValueError):  # the reader will say what is wrong
            if is_path and (path := Path(value).expanduser()).exists():
                return str(path.absolute())
        return without_password(os.fspath(value))
    if isinstance(value, dict):
        values = plain(list(value.values()), is_path=is_path)
        return ... if values is ... else dict(zip(value, values, strict=True))
    if isinstance(value, list | tuple | range) and len(value) <= 1000:
        is_data = is_path and not all(isinstance(item, str | os.PathLike) for item in value)
        items = [plain(item, is_path=is_path) for item in value]
        return ... if is_data or any(item is ... for item in items) else items
    if isinstance(value, timedelta):
        return f"{value.total_seconds():.0f}s"
    return value if type(value) in (int, float, bool) else ...


def _is_default(value: object, default: object) -> bool:
    return type(value) is type(default) and value == default


def program(function: Callable[..., object], arguments: dict[str, Any]) -> str:
    """Return Python that reads the graph as it was read, and makes this call."""
    graph = arguments["graph"]
    reader = "read_database" if isinstance(graph, Database) else "read"
    read, given = getattr(graph, "arguments", {}), given_to(function, arguments)
    lines = [f"graph = {_call(reader, read)}"] * bool(read) + [_call(function.__name__, given)]
    held = [
        n for n, value in {**read, **given}.items() if value is ... and (n != "graph" or not read)
    ]
    return "\n".join(
        ["import seesaw", *(f"# First define {name} as before." for name in held), *lines]
    )


def _call(name: str, arguments: Mapping[str, Any]) -> str:
    words = (f"{key}={key if value is ... else repr(value)}" for key, value in arguments.items())
    return f"seesaw.{name}({', '.join(words)})"


def sources_of(data: Graph | Database, examples: Any) -> dict[str, Any] | None:
    """Return the files to read the data from again, or None if it was not all in files."""
    if isinstance(data, Database):
        found = {"database": data.arguments.get("source", ...)}
        found |= {} if examples is None else {"examples": plain(examples, is_path=True)}
    else:
        found = {"edges": ...} | {k: v for k, v in data.arguments.items() if k in _SOURCES}
    keys = (key for value in found.values() if isinstance(value, dict) for key in value)
    is_json = all(v is not ... for v in found.values()) and all(isinstance(k, str) for k in keys)
    return found if is_json else None


def files_of(sources: Any) -> list[str]:
    """Return the paths in what `sources_of` gave."""
    if isinstance(sources, dict | list):
        each = sources.values() if isinstance(sources, dict) else sources
        return [path for source in each for path in files_of(source)]
    return [sources] if isinstance(sources, str) else []
