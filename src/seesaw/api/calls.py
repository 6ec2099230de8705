"""The call that made a result, kept so that it can be repeated."""

from collections.abc import Callable
from inspect import signature
from typing import Any


def call_as_text(function: Callable[..., object], arguments: dict[str, Any]) -> str:
    """Return the call as Python text, with the arguments that are not at their defaults."""
    given = (
        f"{name}={'...' if _is_data(name, arguments[name]) else repr(arguments[name])}"
        for name, parameter in signature(function).parameters.items()
        if name != "progress" and not _is_default(arguments[name], parameter.default)
    )
    return f"seesaw.{function.__name__}({', '.join(given)})"


def _is_default(value: object, default: object) -> bool:
    return value is None if default is None else value == default


def _is_data(name: str, value: object) -> bool:
    return name in ("graph", "own") or (
        name in ("negatives", "examples") and not isinstance(value, str)
    )
