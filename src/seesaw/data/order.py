"""An order of the nodes that depends on their ids alone, and not on the rows of a file."""

import numpy as np
import polars as pl

from seesaw.arrays import Array
from seesaw.data.graph import Graph


def id_order(ids: list[str]) -> Array:
    """Return the rows sorted by id. Shorter ids come first, so numbers are in their own order."""
    names = pl.col("id")
    order = pl.DataFrame({"id": ids}, {"id": pl.String}).select(
        pl.arg_sort_by(names.str.len_bytes(), names, maintain_order=True).cast(pl.Int64)
    )
    return order.to_series().to_numpy()


def reordered(graph: Graph, rows: Array) -> Graph:
    """Return the graph with its nodes in this order. It is not copied if they are already."""
    return graph if np.array_equal(rows, np.arange(graph.num_nodes)) else graph.subgraph(rows)
