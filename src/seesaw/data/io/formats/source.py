"""The common form of every graph source: a table of edges, and perhaps one of nodes."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from seesaw.arrays import Array, Matrix
from seesaw.data.io.documents import keyed
from seesaw.data.io.table import Table, frame_of
from seesaw.errors import counted
from seesaw.notes import Note

Edge = tuple[Any, Any, dict[Any, Any], bool | None]  # ends, attributes, whether it has a direction


@dataclass(frozen=True)
class Source:
    edges: Table
    nodes: Table | None = None
    key: str | None = None  # the column of `nodes` with the very ids of the edges, if that is known
    arrows: Array | None = None  # whether each edge has a direction, if the source says
    features: Matrix | None = None  # in the order of `nodes`
    label: str | None = None


def source_of(
    name: str,
    nodes: Iterable[tuple[Any, dict[Any, Any]]],
    edges: list[Edge],
    notes: Iterable[Note] = (),
) -> Source:
    """Build a source from pairs of a node's id and attributes, and a list of edges."""
    records = (
        {"source": source, "target": target}
        | {f"own_{key}" if key in ("source", "target") else key: v for key, v in attributes.items()}
        for source, target, attributes, _ in edges
    )
    frame, notes = frame_of(records, name), list(notes)
    for column in (c for c in frame if c.name.lower() == "weight" and not c.dtype.is_nested()):
        if blank := sum(column.name not in attributes for _, _, attributes, _ in edges):
            frame = frame.with_columns(column.cast(pl.String).fill_null("1"))
            notes.append(
                Note(
                    "default-weights",
                    "Took 1 as the weight of {edges} with none.",
                    edges=counted(blank, "edge"),
                )
            )
    table = Table(name, frame, notes=notes, place=lambda row: f"edge {row + 1}")
    listed = frame_of((keyed(*node) for node in nodes), name)
    arrows = [edge[3] for edge in edges]
    return Source(
        table,
        Table(name, listed, place=lambda row: f"node {row + 1}") if listed.height else None,
        "id",
        None if None in arrows else np.array(arrows, bool),
    )
