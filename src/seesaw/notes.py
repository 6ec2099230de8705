"""What Seesaw tells its users, in a form that each interface can word for itself.

A message is a template and its facts. The template is always a literal. It names the library's
arguments in backticks, as in "add `ignore={column}`", and the command line shows those as flags.
Users' text only ever enters as a fact, so it is never taken for an argument.
"""

import re
from collections.abc import Callable, Iterable
from enum import StrEnum
from typing import Any, Self, TypeAlias

# Spells an argument, given its name and perhaps its value. A function is named as "seesaw.read".
Spelling: TypeAlias = Callable[[str, object], str]

_ARGUMENT = re.compile(r"`([\w.]+)(?:=([^`]*))?`")
_WARNING = "Warning: "
_FACT = re.compile(r"\{(\w+)\}")


def as_python(name: str, value: object) -> str:
    """Spell an argument as a caller of the library would write it."""
    return f"`{name}`" if value is None else f"`{name}={value!r}`"


class Message(str):
    """A sentence for the user. As a string, it is worded for the library."""

    template: str
    facts: dict[str, Any]

    def __new__(cls, template: str, /, **facts: Any) -> Self:
        message = super().__new__(cls, _worded(template, facts, as_python))
        message.template, message.facts = template, facts
        return message

    def worded(self, spell: Spelling) -> Self:
        """Return the same message with its arguments spelled by `spell`."""
        text = _worded(self.template, self.facts, spell)
        message: Self = _restored(type(self), text, vars(self))
        return message

    def __reduce__(self) -> tuple[Any, ...]:
        return _restored, (type(self), str(self), vars(self))


class Severity(StrEnum):
    INFO = "info"
    WARNING = "warning"


class Note(Message):
    """Something that the user should know about their data or their run.

    A note is a string, so it can be printed as it is. Programs should read its `code`, which
    names the kind of note, its `severity` and its `facts`, because the wording may change.
    """

    code: str
    severity: Severity
    is_fault: bool = False

    def __new__(cls, code: str, template: str, /, **facts: Any) -> Self:
        note = super().__new__(cls, template, **facts)
        note.code, note.severity = code, Severity.INFO
        return note

    @classmethod
    def warning(cls, code: str, template: str, /, **facts: Any) -> Self:
        """Make a note about something that the user should check."""
        note = cls(code, _WARNING + template, **facts)
        note.severity = Severity.WARNING
        return note

    @classmethod
    def fault(cls, code: str, template: str, /, **facts: Any) -> Self:
        """Make a warning about data that makes a model's answers wrong, and so is refused."""
        note = cls.warning(code, template, **facts)
        note.is_fault = True
        return note

    @property
    def is_warning(self) -> bool:
        return self.severity is Severity.WARNING

    @property
    def message(self) -> Message:
        """The sentence alone, for where the severity is shown in another way."""
        return Message(self.template.removeprefix(_WARNING), **self.facts)


def joined(parts: Iterable[str], separator: str = " ") -> Message:
    """Join messages and plain text, so that the messages can still be worded."""
    facts = {f"part{index}": part for index, part in enumerate(parts)}
    return Message(separator.join(f"{{{name}}}" for name in facts), **facts)


def _restored(kind: type[Any], text: str, state: dict[str, Any]) -> Any:
    message = str.__new__(kind, text)
    vars(message).update(state)
    return message


def _worded(template: str, facts: dict[str, Any], spell: Spelling) -> str:
    shown = {k: v.worded(spell) if isinstance(v, Message) else v for k, v in facts.items()}
    pieces, end = [], 0
    for found in _ARGUMENT.finditer(template):
        pieces.append(template[end : found.start()].format_map(shown))
        pieces.append(spell(found[1], _value(found[2], shown)))
        end = found.end()
    return "".join(pieces) + template[end:].format_map(shown)


def _value(text: str | None, facts: dict[str, Any]) -> object:
    if text is None or text in ("True", "False"):
        return text and text == "True"
    fact = _FACT.fullmatch(text)
    return facts[fact[1]] if fact else text
