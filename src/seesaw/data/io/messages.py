"""The notes and errors of the readers."""

from dataclasses import dataclass, field
from typing import Any, LiteralString

from seesaw.errors import SeesawError
from seesaw.notes import Message, Note


@dataclass(frozen=True)
class Noted:
    """An input that gathers notes while it is read. Templates may name it as {file}.

    A copy made by `dataclasses.replace` shares the list of notes.
    """

    name: str
    notes: list[Note] = field(default_factory=list, kw_only=True)

    def note(self, code: str, template: LiteralString, /, **facts: Any) -> None:
        self.notes.append(Note(code, template, file=self.name, **facts))

    def warn(self, code: str, template: LiteralString, /, **facts: Any) -> None:
        self.notes.append(Note.warning(code, template, file=self.name, **facts))

    def error(self, template: LiteralString, /, **facts: Any) -> SeesawError:
        return SeesawError(Message(template, file=self.name, **facts))
