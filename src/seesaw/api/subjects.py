"""What `compare` is given, as a graph or a database that holds its labels."""

import os
from collections.abc import Mapping
from inspect import signature
from typing import Any

from seesaw.api.databases import read_database
from seesaw.api.reading import read, read_like
from seesaw.data.database import Database
from seesaw.data.graph import Graph
from seesaw.data.io.database.addresses import is_server
from seesaw.data.io.database.sources import is_database, is_one_table
from seesaw.data.io.given_labels import as_column, free_name, with_labels
from seesaw.data.io.tables import open_table
from seesaw.data.io.typed.split_folder import split_files
from seesaw.data.reading import Reading
from seesaw.errors import SeesawError, unknown
from seesaw.notes import Message
from seesaw.runtime import Progress


def with_label(
    given: Any,
    label: Any,
    reading: dict[str, Any],
    progress: Progress | None,
    edge_label: str | None,
    *,
    links: bool,
) -> tuple[Graph | Database, str | None]:
    """Read the data unless it is read, and return it with the name of its labels."""
    has_values = not isinstance(label, str | None)
    if isinstance(given, Graph | Database):
        if reading:
            _require_known(read if isinstance(given, Graph) else read_database, reading)
            template = "The data is read already. Give {name!r} to the call that reads it."
            raise SeesawError(Message(template, name=next(iter(reading))))
    elif _is_tables(given, label, reading, is_of_edges=bool(links or edge_label)):
        if has_values and _is_frame(given):
            frame = open_table(given, "the table").frame
            column = as_column(label)
            column = column.alias(free_name(column, frame))
            given, label, has_values = frame.with_columns(column), column.name, False
        _require_known(read_database, reading)
        given = read_database(given, **reading, progress=progress)
    else:
        _require_known(read, reading)
        given = read_like(Reading(), given, **reading, edge_label=edge_label, progress=progress)
    if not has_values:
        return given, label
    if isinstance(given, Database):
        raise SeesawError(Message("In a database, `label` names a column. Add the labels as one."))
    graph = with_labels(given, label)
    return graph, graph.label


def _is_frame(given: Any) -> bool:
    return hasattr(given, "collect_schema") or hasattr(given, "columns")


def _is_tables(given: Any, label: Any, reading: Mapping[str, Any], *, is_of_edges: bool) -> bool:
    """Return whether the labels are in the data's own rows, as the command line would take it."""
    is_path = isinstance(given, str | os.PathLike)
    if is_server(given) or (is_path and is_database(given)):
        return not (is_path and is_of_edges and split_files(given))
    if is_of_edges or reading.keys() & {"nodes", "features"}:
        return False
    if not isinstance(label, str | None):
        return _is_frame(given) and not isinstance(label, Mapping) and len(label) == len(given)
    return _is_frame(given) or isinstance(given, Mapping) or (is_path and is_one_table(given))


def _require_known(reader: Any, options: dict[str, Any]) -> None:
    known = list(signature(reader).parameters)[1:]
    if odd := [name for name in options if name not in known]:
        raise unknown("argument", odd[0], known, f" of `compare` or `{reader.__name__}`")
