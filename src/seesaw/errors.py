"""The errors that users are meant to see, and helpers that word them."""

import importlib
from collections.abc import Iterable
from difflib import get_close_matches
from itertools import islice
from typing import Any

from seesaw.notes import Message


class SeesawError(ValueError):
    """A mistake in the input or the arguments. The message names the cause and the cure."""


class DivergedError(ArithmeticError):
    def __init__(self, what: str) -> None:
        super().__init__(f"training diverged: {what} was not finite; try a lower lr")


class OutOfTimeError(Exception):
    """Work that cannot end by the deadline, and is worth nothing unfinished."""


def a_few(values: Iterable[object], most: int = 5) -> str:
    """Return the first few values, quoted, for a message."""
    first = [repr(str(value)[:60]) for value in islice(values, most + 1)]
    return ", ".join(first[:most]) + (" and more" if len(first) > most else "")


def message_of(error: BaseException) -> str:
    """Return what an error says, as a `Message` if it was raised with one."""
    return error.args[0] if error.args and isinstance(error.args[0], Message) else str(error)


def first_line(error: BaseException) -> str:
    if isinstance(message := message_of(error), Message):
        return message
    return str(error).strip().partition("\n")[0] or type(error).__name__


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}" + ("" if count == 1 else "es" if noun.endswith("s") else "s")


def unknown(kind: str, name: str, known: Iterable[str], where: str = "") -> SeesawError:
    """Return the error for a name that is not among `known`, with the nearest match."""
    choices = list(known)
    by_case = {choice.lower(): choice for choice in reversed(choices)}
    nearest = get_close_matches(name.lower(), by_case, n=1)
    hint = f" Did you mean {by_case[nearest[0]]!r}?" if nearest else ""
    listed = f" Choose from: {a_few(choices, 30)}." if choices else ""
    facts = {"kind": kind, "name": name, "where": where, "hint": hint + listed}
    return SeesawError(Message("There is no {kind} {name!r}{where}.{hint}", **facts))


def require_extra(module: str, extra: str, needed_by: str) -> Any:
    try:
        return importlib.import_module(module)
    except ImportError:
        raise SeesawError(
            Message(
                "{needed_by} needs {package}. In Seesaw's folder, run: pip install '.[{extra}]'",
                needed_by=needed_by,
                package=module.partition(".")[0],
                extra=extra,
            )
        ) from None
