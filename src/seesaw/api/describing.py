"""Facts about a graph and about the methods, with no training."""

from typing import Any

import polars as pl

from seesaw.automl.inspection import inspect_graph
from seesaw.data.database import Database, describe_database
from seesaw.data.graph import Graph, require_graph
from seesaw.data.io.retyping import with_columns_as
from seesaw.data.memory import working_on
from seesaw.method.catalogue import METHODS, describe


def inspect(
    graph: Graph | Database, label: str | None = None, *, edge_label: str | None = None
) -> dict[str, Any]:
    """Describe a graph: its sizes, classes, homophily, attributes' rank and the paper's guide.

    If it has types, edge columns or times, `schema` holds its kinds, relations and timeline. Of a
    database, it gives the `tables` with their keys, times and references, and the `notes`.
    """
    if isinstance(graph, Database):
        return describe_database(graph) | {"notes": list(graph.notes)}
    graph = require_graph(graph)
    with working_on(graph):
        return inspect_graph(with_columns_as(graph, edge_label=edge_label), label, edge_label)


def methods() -> pl.DataFrame:
    """List the methods, with what each one is and what it can use."""
    return pl.DataFrame([describe(method) for method in METHODS.values()])
