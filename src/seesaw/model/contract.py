"""The serving contract: new data is read as the data of training was, or the user is told."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

from seesaw.data.examples.base import Examples
from seesaw.data.graph import Graph
from seesaw.data.io.retyping import read_as
from seesaw.data.reading import ColumnReading, Reading
from seesaw.errors import SeesawError
from seesaw.features.preprocessing import Preprocessing
from seesaw.notes import Message, Note, joined
from seesaw.runtime import Progress

# The reader's warnings that are about the model, and not about the files alone.
_BREACHES = ("unread-cells", "changed-schema", "unknown-keys", "other-weight", "other-bipartite")


@dataclass(frozen=True)
class Gate:
    """What new data must pass. It refuses a fault unless `force`, and a warning if `strict`."""

    progress: Progress
    strict: bool = False
    force: bool = False

    def check(self, warnings: Iterable[Note], *, are_reported: bool = False) -> None:
        warnings = list(warnings)
        faults = [] if self.force else [note for note in warnings if note.is_fault]
        if refused := faults or (warnings if self.strict else []):
            cure = Message("add `force=True`" if faults else "leave out `strict=True`")
            reasons = joined((note.message for note in refused[:5]), " Also, ")
            template = "This data is unlike that of training: {reasons} Correct it, or {cure}."
            raise SeesawError(Message(template, reasons=reasons, cure=cure))
        for note in () if are_reported else warnings:
            self.progress.note(note)

    def check_reading(self, notes: Iterable[str]) -> None:
        """Check what the reader has said already."""
        found = (n for n in notes if isinstance(n, Note) and n.is_warning and n.code in _BREACHES)
        self.check(found, are_reported=True)


def reading_of(examples: Examples, preprocessing: Preprocessing) -> Reading:
    """Return how the data was read, with only the columns that the model uses."""
    reading, marks = examples.reading, examples.table.unlabelled
    used = {*_roles(preprocessing), reading.node_time}
    columns = {name: how for name, how in reading.columns.items() if name in used}
    is_timed = preprocessing.view_encoder and preprocessing.view_encoder.is_timed
    return replace(reading, columns=columns, unlabelled=marks if is_timed else ())


def inferred_reading(preprocessing: Preprocessing) -> Reading:
    """Return what is known of the columns of a model of format 1, which recorded no reading."""
    # How its numbers and dates were written is not known, so those are guessed as they were then.
    roles = _roles(preprocessing).items()
    return Reading(columns={n: how for n, how in roles if how.role in ("category", "text")})


def conformed(graph: Graph, reading: Reading, progress: Progress) -> Graph:
    """Return the graph as training would have read it."""
    again = read_as(graph, reading)
    if reading.unlabelled:
        again = replace(again, unlabelled=(*again.unlabelled, *reading.unlabelled))
    for note in again.notes:
        if note not in graph.notes:
            progress.note(note)
    return again


def _roles(preprocessing: Preprocessing) -> dict[str, ColumnReading]:
    roles = {}
    if raw := preprocessing.raw:
        roles[raw.name] = ColumnReading(raw.kind)
    for block in preprocessing.blocks + preprocessing.other_blocks:
        if block.source != "features" and block.source != "degrees":
            roles |= dict.fromkeys(block.columns, ColumnReading(block.source))
    return roles
