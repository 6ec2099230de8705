"""All of a graph's columns and features as one attribute matrix."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import polars as pl
import scipy.sparse as sp

from seesaw.arrays import Matrix, Sparse, side_by_side
from seesaw.errors import counted, examples
from seesaw.features.encoders import Categories, Encoder, Numbers, SparseNumbers, Tfidf
from seesaw.features.structure import degree_profile
from seesaw.graph import Graph, as_text


@dataclass(frozen=True)
class Block:
    """Some neighbouring columns of the attribute matrix, and how they are made."""

    source: Literal["features", "number", "category", "text", "degrees"]
    columns: list[str]
    encoder: Encoder


@dataclass(frozen=True)
class Attributes:
    matrix: Matrix
    blocks: list[Block]
    notes: tuple[str, ...]

    @property
    def is_stand_in(self) -> bool:
        """Whether the graph has no attributes, so that these were made from its degrees."""
        return self.blocks[0].source == "degrees"


def build_attributes(
    graph: Graph, leave_out: Collection[str | None] = (), adjacency: Sparse | None = None
) -> Attributes:
    """Encode every usable column. `adjacency` stands for the graph's where edges are held out."""
    roles = {c: role for c, role in graph.roles.items() if c not in leave_out and c != graph.split}
    sources: list[tuple[Any, list[str], Any]] = []
    if graph.features is not None:
        sources.append(("features", [], graph.features))
    if numeric := [column for column, role in roles.items() if role in ("number", "date")]:
        numbers = [_as_numbers(graph.nodes[column], roles[column]) for column in numeric]
        sources.append(("number", numeric, np.column_stack(numbers)))
    for column, role in roles.items():
        if role in ("category", "text"):
            sources.append((role, [column], as_text(graph.nodes[column])))

    blocks, matrices, notes = [], [], []
    for source, columns, values in sources:
        encoder = _encoder_for(source, values)
        matrix = encoder.transform(values)
        name = examples(columns) or "the features"
        if not matrix.shape[1]:
            notes.append(f"Left out {name}: no two nodes share a word or a value in it.")
            continue
        if gaps := _gaps(values):
            notes.append(f"Filled {counted(gaps, 'empty or infinite value')} in {name}.")
        blocks.append(Block(source, columns, encoder))
        matrices.append(matrix)
    if not blocks:
        profile = degree_profile(graph.adjacency if adjacency is None else adjacency)
        scaler = Numbers.fit(profile)
        note = "The nodes have no attributes, so GNNs start from their degrees."
        matrix = side_by_side([scaler.transform(profile)])
        return Attributes(matrix, [Block("degrees", [], scaler)], (*notes, note))
    parts = ", ".join(_describe(b, m.shape[1]) for b, m in zip(blocks, matrices, strict=True))
    return Attributes(side_by_side(matrices), blocks, (f"Attributes: {parts}.", *notes))


def _encoder_for(source: str, values: Any) -> Encoder:
    if source == "text":
        return Tfidf.fit(values)
    if source == "category":
        return Categories.fit(values)
    return SparseNumbers.fit(values) if sp.issparse(values) else Numbers.fit(values)


def _as_numbers(column: pl.Series, role: str) -> Any:
    if column.dtype == pl.String:
        column = column.str.strip_chars()
        if role == "date":
            column = column.str.head(10).str.to_date("%Y-%m-%d", strict=False)
    if role == "date":
        column = column.cast(pl.Date).to_physical()
    return column.cast(pl.Float64, strict=False).to_numpy()


def _gaps(values: Any) -> int:
    if isinstance(values, pl.Series):
        return values.null_count()
    return int(np.sum(~np.isfinite(values.data if sp.issparse(values) else values)))


def _describe(block: Block, width: int) -> str:
    names = examples(block.columns, 3)
    return {
        "features": f"{width:,} from the feature matrix",
        "number": f"{width:,} from {names}",
        "category": f"{counted(width, 'value')} of {names}",
        "text": f"TF-IDF of {counted(width, 'word')} in {names}",
    }[block.source]
