"""The serving contract: new data is read as the data of training was, or the user is told."""

from dataclasses import replace

from seesaw.data.graph import Graph
from seesaw.data.io.retyping import read_as
from seesaw.data.reading import ColumnReading, Reading
from seesaw.errors import SeesawError
from seesaw.features.preprocessing import Preprocessing
from seesaw.notes import Message, Note, joined
from seesaw.runtime import Progress

# The reader's warnings that are about the model, and not about the files alone.
_BREACHES = ("unread-cells", "other-weight", "other-directed", "other-bipartite")


def reading_of(graph: Graph, preprocessing: Preprocessing) -> Reading:
    """Return how a graph was read, with only the columns that the model uses."""
    used = {*_roles(preprocessing), graph.reading.node_time}
    columns = {name: how for name, how in graph.reading.columns.items() if name in used}
    is_timed = preprocessing.layout and preprocessing.layout.is_timed
    return replace(graph.reading, columns=columns, unlabelled=graph.unlabelled if is_timed else ())


def inferred_reading(preprocessing: Preprocessing) -> Reading:
    """Return what is known of the columns of a model of format 1, which recorded no reading."""
    # How its numbers and dates were written is not known, so those are guessed as they were then.
    roles = _roles(preprocessing).items()
    return Reading(columns={n: how for n, how in roles if how.role in ("category", "text")})


def conformed(graph: Graph, reading: Reading, progress: Progress) -> tuple[Graph, list[Note]]:
    """Return the graph as training would have read it, and the warnings of what did not fit."""
    again = read_as(graph, reading)
    if reading.unlabelled:
        again = replace(again, unlabelled=(*again.unlabelled, *reading.unlabelled))
    for note in again.notes:
        if note not in graph.notes:
            progress.note(note)
    return again, [note for note in again.notes if getattr(note, "code", "") in _BREACHES]


def refuse(warnings: list[Note]) -> SeesawError:
    """Return the error that `strict` makes of these warnings."""
    return SeesawError(
        Message(
            "This data is unlike that of training: {reasons} Correct it, or leave out "
            "`strict=True`.",
            reasons=joined((warning.message for warning in warnings), " Also, "),
        )
    )


def _roles(preprocessing: Preprocessing) -> dict[str, ColumnReading]:
    roles = {}
    if raw := preprocessing.raw:
        roles[raw.name] = ColumnReading(raw.kind)
    for block in preprocessing.blocks + preprocessing.other_blocks:
        if block.source != "features" and block.source != "degrees":
            roles |= dict.fromkeys(block.columns, ColumnReading(block.source))
    return roles
