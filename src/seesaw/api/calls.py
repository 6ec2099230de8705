"""The call that made a result, kept so that it can be repeated."""

from collections.abc import Callable
from inspect import signature
from typing import Any


def call_as_text(function: Callable[..., object], arguments: dict[str, Any]) -> str:
    """Return the call as Python text, with the arguments that are not at their defaults."""
    given = (
        f"{name}={'...' if name in ('graph', 'own') else repr(arguments[name])}"
        for name, parameter in signature(function).parameters.items()
        if name != "progress" and arguments[name] != parameter.default
    )
    return f"seesaw.{function.__name__}({', '.join(given)})"
