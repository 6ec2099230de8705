"""The terminal: results on stdout, notes and progress on stderr. Users' text is never markup."""

import io
import re
import sys
import textwrap
from collections.abc import Iterable
from typing import Any, Self

from rich.cells import cell_len
from rich.console import Console

from seesaw.cli.wording import in_flags
from seesaw.notes import Note
from seesaw.runtime import Progress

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


def say(*lines: str) -> None:
    out = console()
    for line in map(printable, lines):
        is_prose = out.is_terminal and not line.startswith("seesaw ")  # a command is to be copied
        out.print(textwrap.fill(line, min(out.width, 100)) if is_prose else line)


def show_table(header: list[str], rows: Iterable[list[str]]) -> None:
    """Print aligned columns that are never cut, so that they survive a pipe or a narrow window."""
    lines = [[printable(cell) for cell in row] for row in (header, *rows)]
    widths = [max(map(cell_len, column)) for column in zip(*lines, strict=True)]
    out = console()
    for index, line in enumerate(lines):
        cells = (
            cell + " " * (width - cell_len(cell)) for cell, width in zip(line, widths, strict=True)
        )
        out.print("  ".join(cells).rstrip(), style=None if index else "bold")


class TerminalProgress(Progress):
    """A bar on a terminal, and a line for each trial anywhere else."""

    def __init__(self, quiet: bool) -> None:
        self._quiet = quiet
        self._console = console(stderr=True)
        self._bar: Any = None
        self._done, self._line = 0, ""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        if self._bar is not None:
            self._bar.stop()

    def note(self, text: str) -> None:
        is_warning = isinstance(text, Note) and text.is_warning
        if is_warning or not self._quiet:
            self._console.print(printable(in_flags(text)), style="yellow" if is_warning else None)

    def notes(self, texts: Iterable[str]) -> None:
        for text in texts:
            self.note(text)

    def start(self, title: str, done: int, total: int) -> None:
        if self._quiet or not sys.stderr.isatty():
            if (line := f"[{done + 1}/{total}] {title}") != self._line:
                self.note(line)
            self._line = line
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
