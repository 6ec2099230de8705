"""The common form of every graph source: a table of edges, and perhaps one of nodes."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from seesaw.arrays import Array, Matrix
from seesaw.data.io.documents import keyed
from seesaw.data.io.messages import Noted
from seesaw.data.io.table import RawTable, frame_of
from seesaw.errors import counted

Edge = tuple[Any, Any, dict[Any, Any], bool | None]  # ends, attributes, whether it has a direction


@dataclass(frozen=True)
class Source:
    edges: RawTable
    nodes: RawTable | None = None
    key: str | None = None  # the column of `nodes` with the very ids of the edges, if that is known
    arrows: Array | None = None  # whether each edge has a direction, if the source says
    features: Matrix | None = None  # in the order of `nodes`
    label: str | None = None


def from_frames(file: Noted, edges: pl.DataFrame, nodes: pl.DataFrame, key: str = "id") -> Source:
    links = RawTable(file.name, edges, place=lambda row: f"edge {row + 1}", notes=file.notes)
    listed = RawTable(file.name, nodes, place=lambda row: f"node {row + 1}")
    return Source(links, listed if nodes.height else None, key)


def source_of(
    file: Noted, nodes: Iterable[tuple[Any, dict[Any, Any]]], edges: Sequence[Edge]
) -> Source:
    """Build a source from pairs of a node's id and attributes, and a list of edges."""
    records = (
        {"source": source, "target": target}
        | {f"own_{key}" if key in ("source", "target") else key: v for key, v in attributes.items()}
        for source, target, attributes, _ in edges
    )
    frame, arrows = frame_of(records, file.name), [edge[3] for edge in edges]
    for column in (c for c in frame if c.name.lower() == "weight" and not c.dtype.is_nested()):
        if blank := sum(column.name not in attributes for _, _, attributes, _ in edges):
            frame = frame.with_columns(column.cast(pl.String).fill_null("1"))
            file.note(
                "default-weights", "{edges} with no weight weigh 1.", edges=counted(blank, "edge")
            )
    source = from_frames(file, frame, frame_of((keyed(*node) for node in nodes), file.name))
    return replace(source, arrows=None if None in arrows else np.array(arrows, bool))
