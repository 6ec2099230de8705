"""All of a graph's columns and features as one attribute matrix."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np
import polars as pl
import scipy.sparse as sp

from seesaw.arrays import Array, Matrix, Sparse, as_csr, bytes_of, row_blocks, side_by_side
from seesaw.data.columns import as_text
from seesaw.data.graph import Graph
from seesaw.errors import OutOfTimeError, SeesawError, counted, examples
from seesaw.features.content import Encoders, read_content
from seesaw.features.encoders import Categories, Centred, Encoder, Numbers, SparseNumbers, Tfidf
from seesaw.features.structure import degree_profile
from seesaw.notes import Message, Note
from seesaw.remote import RemoteEdges
from seesaw.runtime import Runtime

_LEAST_BAG = 50
_FIRST_ROWS, _BYTES_PER_CELL = 4096, 4


@dataclass(frozen=True)
class Block:
    """Some neighbouring columns of the attribute matrix, and how they are made."""

    source: Literal["features", "number", "category", "list", "text", "image", "degrees"]
    columns: list[str]
    encoder: Encoder
    model: str | None = None  # the pretrained model whose vectors the encoder is given
    dates: list[str] = field(default_factory=list)  # which of the numeric columns hold dates


@dataclass(frozen=True)
class Attributes:
    matrix: Matrix
    blocks: list[Block]
    notes: tuple[Note, ...]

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
    blocks, matrices, given = [], [], []
    is_remote = isinstance(graph.adjacency, RemoteEdges)
    notes: list[Note] = []
    for block, values in _fitted(graph, leave_out, encoders, runtime or Runtime(1), notes):
        matrix = block.encoder.transform(values[:_FIRST_ROWS] if is_remote else values)
        name = examples(block.columns) or "the features"
        if not matrix.shape[1]:
            notes.append(
                Note(
                    "column-left-out",
                    "Left out {name}: no two nodes share a word or a value in it.",
                    name=name,
                )
            )
            continue
        if gaps := _gaps(values, graph):
            count = counted(gaps, "empty or infinite value")
            notes.append(Note("gaps-filled", "Filled {count} in {name}.", count=count, name=name))
        blocks.append(block)
        matrices.append(matrix)
        given.append(values)
    if not blocks:
        profile = degree_profile(graph.adjacency if adjacency is None else adjacency)
        scaler = Numbers.fit(profile)
        note = Note(
            "no-attributes", "The nodes have no attributes, so GNNs start from their degrees."
        )
        matrix = side_by_side([scaler.transform(profile)])
        return Attributes(matrix, [Block("degrees", [], scaler)], (*notes, note))
    parts = ", ".join(_describe(b, m.shape[1]) for b, m in zip(blocks, matrices, strict=True))
    summary = Note("attributes", "Attributes: {parts}.", parts=parts)
    matrix = side_by_side(matrices)
    if is_remote:
        matrix = graph.adjacency.rows_of(_in_pieces(blocks, given, graph.num_nodes, matrix))
    return Attributes(matrix, blocks, (summary, *notes))


def _in_pieces(blocks: list[Block], given: list[Any], nodes: int, like: Matrix) -> Iterator[Matrix]:
    """Yield the attributes some rows at a time, all in the layout of the first rows."""
    for rows in row_blocks(nodes, bytes_of(like) // like.shape[0] // _BYTES_PER_CELL):
        pairs = zip(blocks, given, strict=True)
        piece = side_by_side([block.encoder.transform(values[rows]) for block, values in pairs])
        yield (
            as_csr(piece) if sp.issparse(like) else piece.toarray() if sp.issparse(piece) else piece
        )


def attribute_columns(graph: Graph, leave_out: Collection[str]) -> list[str]:
    """Return the columns of the node table that may become attributes."""
    unread = "id", "split", "time", "ignored"
    return [
        name for name, role in graph.roles.items() if role not in unread and name not in leave_out
    ]


def _fitted(
    graph: Graph,
    leave_out: Collection[str],
    encoders: Encoders | None,
    runtime: Runtime,
    notes: list[Note],
) -> Iterator[tuple[Block, Any]]:
    """Yield each block, with the values that its encoder turns into columns."""
    roles = {c: role for c, role in graph.roles.items() if c not in leave_out and c != graph.split}
    if graph.features is not None:
        kind = SparseNumbers if sp.issparse(graph.features) else Numbers
        yield Block("features", [], kind.fit(graph.features)), graph.features
    if numeric := [column for column, role in roles.items() if role in ("number", "date")]:
        dates = [column for column in numeric if roles[column] == "date"]
        yield from _number_blocks(np.array(numeric), dates, _number_columns(graph, numeric, dates))
    counting = {"tfidf": Tfidf.fit, "bow": Tfidf.fit_bag}.get(
        encoders.text if encoders else "tfidf"
    )
    for column, role in roles.items():
        if role == "list":
            yield (
                Block("list", [column], Categories.fit(_cells(graph, column))),
                _cells(graph, column),
            )
        elif role == "category":
            cells = as_text(graph.nodes[column])
            yield Block("category", [column], Categories.fit(cells)), cells
        elif role == "text" and counting:
            cells = as_text(graph.nodes[column])
            yield Block("text", [column], counting(cells)), cells
        elif role in ("text", "image") and encoders:
            from seesaw.features.pretrained.encoded import frozen_vectors

            content = read_content(graph, column)
            model = encoders.text if role == "text" else encoders.image
            try:
                vectors, remarks = frozen_vectors(content, model, runtime)
            except OutOfTimeError as error:
                notes.append(
                    Note.warning(
                        "not-encoded",
                        "{column!r} was not encoded: {reason}. Allow more `time`.",
                        column=column,
                        reason=str(error),
                    )
                )
                continue
            notes += [*content.notes, *remarks]
            yield Block(content.kind, [column], Centred.fit(vectors), model), vectors


def _number_blocks(names: Array, dates: list[str], numbers: Array) -> Iterator[tuple[Block, Any]]:
    """Many columns of mostly zeros are a bag of words, which standardising would ruin."""
    is_count = (np.mean(numbers == 0, axis=0) > 0.5) & ~np.any(numbers < 0, axis=0)
    if is_count.sum() >= _LEAST_BAG:
        bag = sp.csr_array(numbers[:, is_count])
        yield Block("number", names[is_count].tolist(), SparseNumbers.fit(bag)), bag
        names, numbers = names[~is_count], numbers[:, ~is_count]
    if len(names):
        yield Block("number", names.tolist(), Numbers.fit(numbers), dates=dates), numbers


def apply_blocks(blocks: list[Block], graph: Graph, runtime: Runtime) -> Matrix:
    """Another graph's attributes, encoded as those of the graph that the blocks were fitted on."""
    return side_by_side(
        [block.encoder.transform(_values(block, graph, runtime)) for block in blocks]
    )


def _values(block: Block, graph: Graph, runtime: Runtime) -> Any:
    if block.model is None:
        return block_values(block, graph)
    from seesaw.features.pretrained.encoded import frozen_vectors

    require_columns(graph, block.columns)
    content = read_content(graph, block.columns[0], "image" if block.source == "image" else "text")
    vectors, remarks = frozen_vectors(content, block.model, runtime)
    for note in (*content.notes, *remarks):
        runtime.progress.note(note)
    return vectors


def block_values(block: Block, graph: Graph) -> Any:
    """Return what a block with no pretrained model gives its encoder."""
    require_columns(graph, block.columns)
    if block.source == "degrees":
        return degree_profile(graph.adjacency)
    if block.source == "number":
        for column in set(block.columns) - set(block.dates):
            if graph.roles[column] not in ("number", "id", "ignored"):
                raise SeesawError(
                    f"The model reads {column!r} as numbers. Write it as plain numbers."
                )
        return _number_columns(graph, block.columns, block.dates)
    if block.source == "features":
        encoder, features = block.encoder, graph.features
        assert isinstance(encoder, Numbers | SparseNumbers)
        if features is not None and graph.indexed:  # an index unknown in training says nothing
            features = sp.csr_array(features, copy=True)
            features.resize((graph.num_nodes, encoder.width))
        if features is None or features.shape[1] != encoder.width:
            raise SeesawError(
                Message(
                    "The model reads {width:,} features. Give them with `features`.",
                    width=encoder.width,
                )
            )
        if isinstance(encoder, Numbers) and sp.issparse(features):
            return features.toarray()
        return features
    return _cells(graph, block.columns[0], is_list=block.source == "list")


def require_columns(graph: Graph, columns: list[str]) -> None:
    present = set(graph.nodes.columns)
    if missing := [column for column in columns if column not in present]:
        raise SeesawError(
            Message(
                "The model reads {missing}, which the node table lacks. Give a table with `nodes` "
                "that has the columns it was trained on.",
                missing=examples(missing),
            )
        )


def _cells(graph: Graph, name: str, is_list: bool = True) -> pl.Series:
    column = graph.nodes[name]
    return (
        column.cast(pl.List(pl.String)) if is_list and column.dtype == pl.List else as_text(column)
    )


def _number_columns(graph: Graph, columns: list[str], dates: list[str]) -> Any:
    frame = graph.nodes[list(columns)]
    # One cast reads nearly every column. Dates, and cells with spaces around them, need more.
    plain = frame.drop(dates, strict=False).cast(pl.Float64, strict=False)
    read = {c.name: c for c in plain if c.count() == frame[c.name].count()}
    parts = (read[c.name] if c.name in read else _as_numbers(c, c.name in dates) for c in frame)
    return pl.DataFrame(list(parts)).to_numpy(order="c", writable=True)


def _as_numbers(column: pl.Series, is_date: bool) -> pl.Series:
    if column.dtype == pl.String:
        column = column.str.strip_chars()
        if is_date:
            column = column.str.head(10).str.to_date("%Y-%m-%d", strict=False)
    if is_date:
        column = column.cast(pl.Date).to_physical()
    return column.cast(pl.Float64, strict=False)


def _gaps(values: Any, graph: Graph) -> int:
    """Count the blank cells, but not those of a kind of node that does not have the column."""
    if sp.issparse(values):
        return int(np.sum(~np.isfinite(values.data)))
    if not isinstance(values, pl.Series):
        count = sum(int(np.sum(~np.isfinite(values[rows]))) for rows in row_blocks(*values.shape))
        if graph.dataset is None or not count:
            return count
    is_blank = (
        values.is_null().to_numpy()[:, None]
        if isinstance(values, pl.Series)
        else ~np.isfinite(values)
    )
    if graph.dataset is None or not is_blank.any():
        return int(is_blank.sum())
    kinds = graph.dataset.node_types
    blanks = (is_blank[(kinds == kind).to_numpy()] for kind in kinds.unique())
    return sum(int(own[:, ~own.all(axis=0)].sum()) for own in blanks)


def _describe(block: Block, width: int) -> str:
    names = examples(block.columns, 3)
    is_letters = isinstance(block.encoder, Tfidf) and block.encoder.letters
    if block.model:
        return f"{width:,} from {block.model} on {names}"
    return {
        "features": f"{width:,} from the feature matrix",
        "number": f"{width:,} from {names}",
        "category": f"{counted(width, 'value')} of {names}",
        "list": f"{counted(width, 'value')} of {names}",
        "text": f"{counted(width, 'word piece' if is_letters else 'word')} of {names}",
    }[block.source]
