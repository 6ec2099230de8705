"""Facts about a graph and about the methods, with no training."""

from typing import Any

import polars as pl

from seesaw.automl.inspection import inspect_graph
from seesaw.data.graph import Graph, require_graph
from seesaw.method.catalogue import METHODS, describe


def inspect(graph: Graph, label: str | None = None) -> dict[str, Any]:
    """Describe a graph: its sizes, classes, homophily, attributes' rank and the paper's guide."""
    return inspect_graph(require_graph(graph), label)


def methods() -> pl.DataFrame:
    """List the methods, with what each one is and what it can use."""
    return pl.DataFrame([describe(method) for method in METHODS.values()])
