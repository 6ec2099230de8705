"""All of a graph's columns and features as one attribute matrix."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import polars as pl
import scipy.sparse as sp

from seesaw.arrays import Matrix, Sparse, side_by_side
from seesaw.errors import counted, examples
from seesaw.features.content import Encoders, read_content
from seesaw.features.encoders import Categories, Centred, Encoder, Numbers, SparseNumbers, Tfidf
from seesaw.features.structure import degree_profile
from seesaw.graph import Graph, as_text
from seesaw.runtime import Runtime


@dataclass(frozen=True)
class Block:
    """Some neighbouring columns of the attribute matrix, and how they are made."""

    source: Literal["features", "number", "category", "text", "image", "degrees"]
    columns: list[str]
    encoder: Encoder
    model: str | None = None  # the pretrained model whose vectors the encoder is given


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
    graph: Graph,
    leave_out: Collection[str] = (),
    adjacency: Sparse | None = None,
    encoders: Encoders | None = None,
    runtime: Runtime | None = None,
) -> Attributes:
    """Encode every usable column. `adjacency` stands for the graph's where edges are held out.

    Without `encoders`, no pretrained model is loaded: text is TF-IDF, and images are left out.
    """
    blocks, matrices = [], []
    notes: list[str] = []
    for block, values in _fitted(graph, leave_out, encoders, runtime or Runtime(1), notes):
        matrix = block.encoder.transform(values)
        name = examples(block.columns) or "the features"
        if not matrix.shape[1]:
            notes.append(f"Left out {name}: no two nodes share a word or a value in it.")
            continue
        if gaps := _gaps(values):
            notes.append(f"Filled {counted(gaps, 'empty or infinite value')} in {name}.")
        blocks.append(block)
        matrices.append(matrix)
    if not blocks:
        profile = degree_profile(graph.adjacency if adjacency is None else adjacency)
        scaler = Numbers.fit(profile)
        note = "The nodes have no attributes, so GNNs start from their degrees."
        matrix = side_by_side([scaler.transform(profile)])
        return Attributes(matrix, [Block("degrees", [], scaler)], (*notes, note))
    parts = ", ".join(_describe(b, m.shape[1]) for b, m in zip(blocks, matrices, strict=True))
    return Attributes(side_by_side(matrices), blocks, (f"Attributes: {parts}.", *notes))


def _fitted(
    graph: Graph,
    leave_out: Collection[str],
    encoders: Encoders | None,
    runtime: Runtime,
    notes: list[str],
) -> Iterator[tuple[Block, Any]]:
    """Each block, with the values that its encoder turns into columns."""
    roles = {c: role for c, role in graph.roles.items() if c not in leave_out and c != graph.split}
    if graph.features is not None:
        kind = SparseNumbers if sp.issparse(graph.features) else Numbers
        yield Block("features", [], kind.fit(graph.features)), graph.features
    if numeric := [column for column, role in roles.items() if role in ("number", "date")]:
        numbers = np.column_stack([_as_numbers(graph.nodes[c], roles[c]) for c in numeric])
        yield Block("number", numeric, Numbers.fit(numbers)), numbers
    counting = {"tfidf": Tfidf.fit, "bow": Tfidf.fit_bag}.get(
        encoders.text if encoders else "tfidf"
    )
    for column, role in roles.items():
        if role == "category":
            cells = as_text(graph.nodes[column])
            yield Block("category", [column], Categories.fit(cells)), cells
        elif role == "text" and counting:
            cells = as_text(graph.nodes[column])
            yield Block("text", [column], counting(cells)), cells
        elif role in ("text", "image") and encoders:
            from seesaw.features.pretrained.encoded import frozen_vectors

            content = read_content(graph, column)
            model = encoders.text if role == "text" else encoders.image
            vectors, remarks = frozen_vectors(content, model, runtime)
            notes += [*content.notes, *remarks]
            yield Block(content.kind, [column], Centred.fit(vectors), model), vectors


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
    if block.model:
        return f"{width:,} from {block.model} on {names}"
    return {
        "features": f"{width:,} from the feature matrix",
        "number": f"{width:,} from {names}",
        "category": f"{counted(width, 'value')} of {names}",
        "text": f"{counted(width, 'word')} of {names}",
    }[block.source]
