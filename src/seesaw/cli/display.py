"""The terminal: results on stdout, notes and progress on stderr. Users' text is never markup."""

import io
import re
import sys
import textwrap
import time
from collections.abc import Iterable
from typing import Any, Self

from rich.cells import cell_len, set_cell_size
from rich.console import Console

from seesaw.cli.wording import in_flags
from seesaw.notes import Note
from seesaw.runtime import Progress

_SECONDS_BETWEEN_LINES = 15
# These notes hold no guess for the user to check. The report has them.
_ROUTINE = (
    "attributes",
    "no-attributes",
    "table-features",
    "raw-column",
    "isolated-nodes",
    "not-refitted",
)
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


def console(*, stderr: bool = False) -> Console:
    return Console(stderr=stderr, markup=False, emoji=False, highlight=False, soft_wrap=True)


def survive_narrow_consoles() -> None:
    """Spell out what a console's encoding lacks, as Windows-1252 lacks most of the world's text."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")


def printable(text: str) -> str:
    """Control characters spelled out, so that a label can't send commands to the terminal."""
    return _CONTROL.sub(lambda found: repr(found[0])[1:-1], text)


class _Row(str):
    """A line of a table, which is never wrapped, so that it survives a narrow window."""

    is_header = False


def say(*lines: str, stderr: bool = False) -> None:
    out = console(stderr=stderr)
    for line in lines:
        if isinstance(line, _Row):
            out.print(line, style="bold" if line.is_header else None)
        elif out.is_terminal and not line.startswith("seesaw "):  # a command is to be copied
            out.print(textwrap.fill(printable(line), min(out.width, 100)))
        else:
            out.print(printable(line))


def table_lines(header: list[str], rows: Iterable[list[str]]) -> list[str]:
    """Return aligned columns, for `say`."""
    cells = [[printable(cell) for cell in row] for row in (header, *rows)]
    widths = [max(map(cell_len, column)) for column in zip(*cells, strict=True)]
    lines = [_Row("  ".join(map(set_cell_size, row, widths)).rstrip()) for row in cells]
    lines[0].is_header = True
    return [*lines]


def show_table(header: list[str], rows: Iterable[list[str]]) -> None:
    say(*table_lines(header, rows))


class TerminalProgress(Progress):
    """A bar on a terminal. Anywhere else, a line now and then, or for each trial if `verbose`."""

    def __init__(self, quiet: bool, *, verbose: bool = False) -> None:
        self._quiet, self._verbose = quiet, verbose
        self._console = console(stderr=True)
        self._bar: Any = None
        self.muted: set[str] = set()  # the codes of notes that are not printed for now
        self._done, self._line, self._said_at = 0, "", time.monotonic()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        if self._bar is not None:
            self._bar.stop()

    def note(self, text: str) -> None:
        is_warning = isinstance(text, Note) and text.is_warning
        is_routine = isinstance(text, Note) and text.code in _ROUTINE and not self._verbose
        is_routine |= isinstance(text, Note) and text.code in self.muted
        if is_warning or not (self._quiet or is_routine):
            self._console.print(printable(in_flags(text)), style="yellow" if is_warning else None)

    def notes(self, texts: Iterable[str]) -> None:
        for text in texts:
            self.note(text)

    def start(self, title: str, done: int, total: int) -> None:
        if self._quiet or not sys.stderr.isatty():
            is_due = self._verbose or time.monotonic() > self._said_at + _SECONDS_BETWEEN_LINES
            if is_due and (line := f"[{done + 1}/{total}] {title}") != self._line:
                self.note(line)
                self._line, self._said_at = line, time.monotonic()
            return
        if self._bar is None:
            from rich import progress

            self._bar = progress.Progress(
                progress.BarColumn(),
                progress.MofNCompleteColumn(),
                progress.TimeRemainingColumn(compact=True),
                progress.TextColumn("left"),
                progress.TextColumn("{task.description}", markup=False),
                console=self._console,
                transient=True,
                speed_estimate_period=600,
            )
            self._bar.add_task("")
            self._bar.start()
        self._done = done
        self._bar.update(0, description=printable(title), completed=done, total=total)

    def advance(self, fraction: float) -> None:
        if self._bar is not None:
            # A trial has several steps that each count from 0; the bar must not go back.
            reached = max(self._bar.tasks[0].completed, self._done + min(fraction, 0.99))
            self._bar.update(0, completed=reached)
