"""Settings are the fields of frozen dataclasses. These helpers declare, check and change them."""

import math
from collections.abc import Collection, Mapping
from dataclasses import Field, field, fields, replace
from typing import Any, TypeAlias, TypeVar, get_args, get_type_hints

from seesaw.errors import SeesawError, unknown

Section = TypeVar("Section")
Settings: TypeAlias = Mapping[str, object]  # values may be text, as on a command line
SearchSpace: TypeAlias = Mapping[str, tuple[str | float, ...]]


def within(
    default: float, low: float, high: float = math.inf, *, above: bool = False, **words: float
) -> Any:
    """Declare a number from `low` (or from just `above` it) up to but not including `high`.

    `words` are names that may be typed in place of a number.
    """
    return field(default=default, metadata={"range": (low, high, above), "words": words})


def names_of(section: Any) -> list[str]:
    """Return the names of a dataclass's settings. A field that is not compared is not one."""
    return [spec.name for spec in fields(section) if spec.compare]


def refuse_unknown(settings: Settings, names: Collection[str]) -> None:
    for name in settings:
        if name not in names:
            raise unknown("setting", name, names, " for this method")


def changed(section: Section, settings: Settings) -> Section:
    """Return the dataclass with those of the settings that are its own, each one checked."""
    given: Any = section
    changes = {n: checked(given, n, settings[n]) for n in names_of(given) if n in settings}
    result: Section = replace(given, **changes)
    return result


def checked(section: Any, name: str, value: object) -> Any:
    """Return a value in the type of the dataclass's field, or raise if it is out of range."""
    (spec,) = (spec for spec in fields(section) if spec.name == name)
    kind = get_type_hints(type(section))[name] if isinstance(spec.type, str) else spec.type
    if kind is str:
        return str(value)
    if kind is bool:
        return is_true(name, value)
    if kind in (int, float):
        return _number(spec, kind, value)
    return _choice(name, value, get_args(kind))


def is_true(name: str, value: object) -> bool:
    return _choice(name, value, ("true", "false")) == "true"


def _choice(name: str, value: object, choices: tuple[str, ...]) -> str:
    if (text := str(value).strip().lower()) not in choices:
        raise unknown(name, text, choices)
    return text


def _number(spec: Field[Any], kind: Any, value: object) -> Any:
    text = str(value).strip().lower()
    low, high, above = spec.metadata.get("range", (-math.inf, math.inf, True))
    if text in (words := spec.metadata.get("words", {})):
        return kind(words[text])
    try:
        number = kind(text)
    except ValueError:
        number = math.nan
    if not (low < number < high or (number == low and not above)):
        wanted = "a whole number" if kind is int else "a number"
        if math.isfinite(low):
            wanted += f" above {low}" if above else f" of at least {low}"
        wanted += f" and below {high}" if math.isfinite(high) else ""
        wanted += "".join(f", or {word}" for word in words)
        raise SeesawError(f"{spec.name}={value} is not possible. Give {wanted}.")
    return number
