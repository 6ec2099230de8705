"""Reading a database, and the examples that are asked of it."""

import os
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

from seesaw.api.calls import given_to, plain
from seesaw.data.database import Database
from seesaw.data.examples.rows import Asking, RowExamples
from seesaw.data.graph import Graph
from seesaw.data.io.database import reader
from seesaw.data.questions.examples import new_examples
from seesaw.data.table_schema import schema_from_json
from seesaw.errors import SeesawError
from seesaw.limits import as_bytes, bound_by
from seesaw.notes import Message, Note
from seesaw.runtime import Progress


def read_database(
    source: Any,
    *,
    schema: str | os.PathLike[str] | Mapping[str, Any] | None = None,
    ignore: str | Iterable[str] = (),
    encoding: str | None = None,
    memory: str | float | None = None,
    progress: Progress | None = None,
) -> Database:
    """Read tables with keys. The result's `notes` say what was found, guessed and counted.

    Args:
        source: A folder of CSV or Parquet tables, a SQLite or DuckDB file, the URL or the
            SQLAlchemy engine of a PostgreSQL or MySQL server, a dict of data frames by their
            names, or one file or data frame. A database is only ever read.
        schema: A file such as the schema.toml that `compare` writes, or the same as a dict. By
            default the declared keys are used, and the other keys and the times are inferred.
        ignore: Tables, or columns as in "orders.status", that are not to be read.
        encoding: The encoding of the text files. By default UTF-8, UTF-16 or Windows-1252.
        memory: The most that reading it, and later work on it, may hold, such as "4GB".
        progress: Hears the notes.
    """
    given = given_to(read_database, locals()) | {"source": plain(source, is_path=True)}
    with bound_by(most := None if memory is None else as_bytes(memory)):
        ignore = [ignore] if isinstance(ignore, str) else ignore
        database = reader.read_database(source, schema, encoding, ignore)
    tell(database.notes, progress)
    return replace(database, arguments=given, memory=most)


def tell(notes: Iterable[Note], progress: Progress | None) -> None:
    for note in notes:
        (progress or Progress()).note(note)


def served_database(record: Mapping[str, Any], source: Any, progress: Progress) -> Database:
    """Return a database as the `record` of training says that it is read."""
    schema = schema_from_json(record["schema"])
    if source is None or isinstance(source, Graph):
        raise SeesawError(Message("This model reads a database. Give that, and any `examples`."))
    if not isinstance(source, Database):
        database = reader.read_database_like(source, schema)
    elif source.schema == schema or source.reread is None:
        return source
    else:
        database = source.reread(schema)
    tell(database.notes, progress)
    return database


def served_examples(
    record: Mapping[str, Any], source: Any, examples: Any, progress: Progress
) -> RowExamples:
    database = served_database(record, source, progress)
    found = new_examples(database, examples, Asking.from_json(record["asking"]))
    tell(found.notes[len(database.notes) :], progress)
    return found
