"""A flat file that is too long for memory, read as the log between two of its entities."""

import os
from typing import Any

from sqlglot import exp

from seesaw.api.databases import read_database, tell
from seesaw.data.io.database.sources import is_one_table
from seesaw.data.io.long_logs import sample_of_table
from seesaw.data.io.table import stem_of
from seesaw.data.questions.asking import DatabaseQuestion
from seesaw.data.questions.columns import column_examples
from seesaw.errors import SeesawError, a_few
from seesaw.limits import as_bytes, bound_by
from seesaw.notes import Message, Note
from seesaw.runtime import Progress

_OF_TABLES = {"memory", "encoding", "ignore"}
_MOST_CATEGORIES = 100
_AS_LOG = (
    "{file} is too long for `memory` as a table, so it is read as a log from {source!r} to "
    "{target!r}, at the time {time!r}."
)
_NO_LOG = (
    "{file} is too long for `memory`. It could be read as a log if it had a time and two columns "
    "of ids, and if the `label` were a plain column, with no `where` or `split_groups`. Allow more "
    "memory, or give its latest rows."
)


def as_log(
    given: Any, question: DatabaseQuestion, reading: dict[str, Any], progress: Progress | None
) -> tuple[dict[str, Any], dict[str, Any]] | None:
    """Return the arguments of `read` and of `compare` that change, if this is such a file.

    A sample is asked the question as a table, which finds the columns that are filled in later.
    """
    is_of_rows = isinstance(question.label, str) and question.is_of_column
    if not (is_of_rows and isinstance(given, str | os.PathLike) and reading.keys() <= _OF_TABLES):
        return None
    memory, encoding = reading.get("memory"), reading.get("encoding")
    with bound_by(None if memory is None else as_bytes(memory)):
        if not is_one_table(given) or (table := sample_of_table(given, encoding)) is None:
            return None
    database = read_database({stem_of(table.name): table}, ignore=reading.get("ignore", ()))
    asked = column_examples(database, question)
    own, frame = asked.database.schema[asked.entity], asked.database.tables[asked.entity]
    keys = (c for c in own.references if c in table.names and c not in own.left_out)
    ends = sorted(keys, key=lambda column: -frame[column].n_unique())
    is_plain = isinstance(asked.target.tree, exp.Column) and not (question.where or question.groups)
    if not (is_plain and own.time in table.names and ends[1:]):
        raise SeesawError(Message(_NO_LOG, file=table.name))
    source, target = sorted(ends[:2], key=table.names.index)
    inputs = [c for c in own.inputs("number", "category", "text") if c in table.names]
    # Further ids have no history here, but one with few values is as good as a category.
    named = {name.rpartition(".")[2] for name in question.keep}
    inputs += [c for c in ends[2:] if c in named or frame[c].n_unique() <= _MOST_CATEGORIES]
    notes = [Note("as-log", _AS_LOG, file=table.name, source=source, target=target, time=own.time)]
    if rest := [name for name in ends[2:] if name not in inputs]:
        template = "A log has two ends, so it lacks {rest}. `keep` makes such a column an input."
        notes.append(Note("as-log", template, rest=a_few(rest)))
    tell([*notes, *(note for note in asked.notes if note.code == "left-out")], progress)
    of_read = {"memory": memory, "encoding": encoding, "source": source, "target": target}
    of_read |= {"edge_time": own.time, "edge_attributes": inputs, "edge_split": asked.split}
    used = {source, target, own.time, *inputs, asked.split, asked.label}
    kept = [name for name in inputs if name in named]
    delay = asked.asking.delay or {}
    time = None if question.label_delay is not None else delay.get("column")
    of_read["ignore"] = [name for name in table.names if name not in {*used, time}]
    of_compare = {"edge_label": asked.label, "keep": kept, "label_time": time}
    return of_read, of_compare | dict.fromkeys(("label", "split", "outcome"))
