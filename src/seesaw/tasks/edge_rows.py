"""Telling which row of an edge list is which, for a saved model that predicts edges' labels."""

import zlib
from collections.abc import Sequence

import numpy as np
import polars as pl

from seesaw.arrays import Array
from seesaw.data.dataset import Dataset
from seesaw.data.graph import Graph
from seesaw.tasks.target import Server


def prefix_lengths(graph: Graph) -> Array:
    """Return how many characters of each id name its kind, and so are not in the user's files."""
    assert graph.dataset is not None
    lengths = graph.dataset.node_types.str.len_chars().to_numpy().astype(np.int32)
    return np.asarray((lengths + (lengths > 0)) * graph.reading.is_prefixed)


def written_ends(server: Server) -> pl.DataFrame:
    """Return the `source` and `target` of each edge, as the user's files spell them."""
    ends, lengths = server.arrays["ends"], server.arrays["prefixes"]
    if server.graph and server.graph.dataset:
        ends, lengths = server.graph.dataset.ends, prefix_lengths(server.graph)
    return without_prefixes(server.ids, lengths, ends)


def without_prefixes(ids: Sequence[str] | pl.Series, lengths: Array, ends: Array) -> pl.DataFrame:
    plain = pl.DataFrame({"id": ids, "from": lengths}).select(pl.col("id").str.slice("from"))["id"]
    return pl.DataFrame({"source": plain[ends[:, 0]], "target": plain[ends[:, 1]]})


def training_rows(server: Server) -> Array:
    """Return the row that each training edge has in the server's graph, or -1.

    An edge is known by its ends and its type, and by how many such edges come before it.
    """
    train: Array = server.arrays["train"]
    if server.origin is None or not (server.graph and server.graph.dataset):
        return train
    dataset = server.graph.dataset
    old = _numbered(server.arrays["ends"], server.arrays["edge_types"])
    new = _numbered(server.origin[dataset.ends], type_codes(dataset))
    found = old[train].join(new.with_row_index(), old.columns, "left", maintain_order="left")
    return found["index"].cast(pl.Int64).fill_null(-1).to_numpy()


def type_codes(dataset: Dataset) -> Array:
    """Return a number for each edge's type, which does not depend on what other types there are."""
    codes = {name: zlib.crc32(name.encode()) for name in dataset.edge_types.unique()}
    return dataset.edge_types.replace_strict(codes, return_dtype=pl.UInt32).to_numpy()


def _numbered(ends: Array, types: Array) -> pl.DataFrame:
    frame = pl.DataFrame(ends.astype(np.int64), ["source", "target"], orient="row")
    frame = frame.with_columns(type=types)
    return frame.with_columns(turn=pl.int_range(pl.len()).over(frame.columns))
