"""All of a table's columns and features as one matrix, whose columns have names."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from functools import partial
from typing import Any, Literal, cast

import numpy as np
import polars as pl
import scipy.sparse as sp

from seesaw import mapped
from seesaw.arrays import Array, Matrix, Sparse, row_blocks, side_by_side
from seesaw.data.columns import as_text
from seesaw.data.graph import Graph
from seesaw.data.table import Table
from seesaw.errors import OutOfTimeError, SeesawError, a_few, counted
from seesaw.features.content import Encoders, read_content
from seesaw.features.encoders import Categories, Centred, Encoder, Numbers, SparseNumbers, Tfidf
from seesaw.features.structure import degree_profile
from seesaw.notes import Message, Note
from seesaw.remote import Edges, edges_of
from seesaw.runtime import Runtime

_LEAST_BAG = 50


@dataclass(frozen=True)
class Block:
    """Some neighbouring columns of the attribute matrix, and how they are made."""

    source: Literal["features", "number", "category", "list", "text", "image", "degrees"]
    columns: list[str]
    encoder: Encoder
    model: str | None = None  # the pretrained model whose vectors the encoder is given
    dates: list[str] = field(default_factory=list)  # which of the numeric columns hold dates

    @property
    def names(self) -> list[str]:
        """The name of each column that it makes, such as `city = Oslo` or `title has "graph"`."""
        encoder, column = self.encoder, "".join(self.columns[:1])
        if isinstance(encoder, Categories):
            verb = "has" if self.source == "list" else "="
            return [f"{column} {verb} {value}" for value in encoder.values]
        if isinstance(encoder, Tfidf):
            return [f'{column} has "{word.strip()}"' for word in encoder.words]
        if isinstance(encoder, Centred):
            return [f"{column}, as {self.model} sees it"] * len(encoder.centre)
        names = self.columns or [f"feature {index}" for index in range(encoder.width)]
        flagged = encoder.flagged if isinstance(encoder, Numbers) else []
        flags = zip(names, flagged, strict=False)
        return names + [f"{name} is blank" for name, has_flag in flags if has_flag]

    @property
    def width(self) -> int:
        return self.encoder.width if isinstance(self.encoder, SparseNumbers) else len(self.names)


@dataclass(frozen=True)
class Attributes:
    matrix: Matrix
    blocks: list[Block]
    notes: tuple[Note, ...]

    @property
    def is_stand_in(self) -> bool:
        """Whether the table has no attributes, so that any that are here were made of degrees."""
        return all(block.source == "degrees" for block in self.blocks)


def fit_attributes(
    table: Table,
    leave_out: Collection[str] = (),
    encoders: Encoders | None = None,
    runtime: Runtime | None = None,
    edges: Edges | None = None,
) -> Attributes:
    """Encode every usable column. If the rows are nodes, the matrix lies beside their `edges`.

    With no usable column, the nodes' degrees stand in, and without `edges` nothing does.
    Without `encoders`, no pretrained model is loaded: text is TF-IDF, and images are left out.
    """
    kept, notes = list[tuple[Block, Any]](), list[Note]()
    for block, values in _fitted(table, leave_out, encoders, runtime or Runtime(1), notes):
        name = a_few(block.columns) or "the features"
        if not block.width:
            template = "Left out {name}: no two nodes share a word or a value in it."
            notes.append(Note("column-left-out", template, name=name))
            continue
        if gaps := _gaps(values, table):
            count = counted(gaps, "empty or infinite value")
            notes.append(Note("gaps-filled", "Filled {count} in {name}.", count=count, name=name))
        kept.append((block, values))
    if not kept:
        return _stand_in(edges, notes)

    def encoded(rows: slice) -> Matrix:
        is_all = rows == slice(None)  # which would copy a sparse matrix
        return side_by_side([b.encoder.transform(v if is_all else v[rows]) for b, v in kept])

    blocks = [block for block, _ in kept]
    summary = Note("attributes", "Attributes: {parts}.", parts=", ".join(map(_describe, blocks)))
    matrix = edges.rows_beside(encoded) if edges else encoded(slice(None))
    return Attributes(matrix, blocks, (summary, *notes))


def _stand_in(edges: Edges | None, notes: list[Note]) -> Attributes:
    if edges is None:
        return Attributes(None, [], tuple(notes))
    profile = degree_profile(edges.matrix)
    scaler = Numbers.fit(profile)
    note = Note("no-attributes", "The nodes have no attributes, so GNNs start from their degrees.")
    matrix = side_by_side([scaler.transform(profile)])
    return Attributes(matrix, [Block("degrees", [], scaler)], (*notes, note))


def node_attributes(graph: Graph, leave_out: Collection[str] = ()) -> Attributes:
    """Encode a graph's nodes, with no pretrained model."""
    return fit_attributes(graph.node_table, leave_out, edges=edges_of(graph.adjacency))


def attribute_columns(table: Table, leave_out: Collection[str]) -> list[str]:
    """Return the columns that may become attributes."""
    unread = "id", "split", "time", "ignored"
    return [
        name for name, role in table.roles.items() if role not in unread and name not in leave_out
    ]


def _fitted(
    table: Table,
    leave_out: Collection[str],
    encoders: Encoders | None,
    runtime: Runtime,
    notes: list[Note],
) -> Iterator[tuple[Block, Any]]:
    """Yield each block, with the values that its encoder turns into columns."""
    roles = {c: role for c, role in table.roles.items() if c not in leave_out and c != table.split}
    if table.features is not None:
        kind = SparseNumbers if sp.issparse(table.features) else Numbers
        yield Block("features", [], kind.fit(table.features)), table.features
    if numeric := [column for column, role in roles.items() if role in ("number", "date")]:
        dates = [column for column in numeric if roles[column] == "date"]
        yield from _number_blocks(np.array(numeric), dates, _number_columns(table, numeric, dates))
    counting = {"tfidf": Tfidf.fit, "bow": Tfidf.fit_bag}.get(
        encoders.text if encoders else "tfidf"
    )
    for column, role in roles.items():
        if role == "list":
            yield (
                Block("list", [column], Categories.fit(_cells(table, column))),
                _cells(table, column),
            )
        elif role == "category":
            cells = as_text(table.frame[column])
            yield Block("category", [column], Categories.fit(cells)), cells
        elif role == "text" and counting:
            cells = as_text(table.frame[column])
            yield Block("text", [column], counting(cells)), cells
        elif role in ("text", "image") and encoders:
            from seesaw.features.pretrained.encoded import frozen_vectors

            content = read_content(table, column)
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
    zeros, is_signed = np.zeros(len(names)), np.zeros(len(names), bool)
    for rows in row_blocks(*numbers.shape):
        zeros += np.sum(numbers[rows] == 0, axis=0)
        is_signed |= np.any(numbers[rows] < 0, axis=0)
    is_count = (zeros > len(numbers) / 2) & ~is_signed
    if is_count.sum() >= _LEAST_BAG:
        bag = sp.csr_array(numbers[:, is_count])
        yield Block("number", names[is_count].tolist(), SparseNumbers.fit(bag)), bag
        names, numbers = names[~is_count], numbers[:, ~is_count]
    if len(names):
        yield Block("number", names.tolist(), Numbers.fit(numbers), dates=dates), numbers


def apply_blocks(
    blocks: list[Block], table: Table, runtime: Runtime, adjacency: Sparse | None = None
) -> Matrix:
    """Encode another table as the one that the blocks were fitted on. Degrees need the edges."""
    if blocks[0].source == "degrees":
        return side_by_side([cast(Numbers, blocks[0].encoder).transform(degree_profile(adjacency))])
    return side_by_side(
        [block.encoder.transform(_values(block, table, runtime)) for block in blocks]
    )


def _values(block: Block, table: Table, runtime: Runtime) -> Any:
    if block.model is None:
        return block_values(block, table)
    from seesaw.features.pretrained.encoded import frozen_vectors

    require_columns(table, block.columns)
    content = read_content(table, block.columns[0], "image" if block.source == "image" else "text")
    vectors, remarks = frozen_vectors(content, block.model, runtime)
    for note in (*content.notes, *remarks):
        runtime.progress.note(note)
    return vectors


def block_values(block: Block, table: Table) -> Any:
    """Return what a block with no pretrained model gives its encoder."""
    require_columns(table, block.columns)
    if block.source == "number":
        for column in set(block.columns) - set(block.dates):
            if table.roles[column] not in ("number", "id", "ignored"):
                raise SeesawError(
                    f"The model reads {column!r} as numbers. Write it as plain numbers."
                )
        return _number_columns(table, block.columns, block.dates)
    if block.source == "features":
        encoder, features = block.encoder, table.features
        assert isinstance(encoder, Numbers | SparseNumbers)
        if features is not None and table.indexed:  # an index unknown in training says nothing
            features = sp.csr_array(features, copy=True)
            features.resize((table.height, encoder.width))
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
    return _cells(table, block.columns[0], is_list=block.source == "list")


def require_columns(table: Table, columns: list[str]) -> None:
    present = set(table.frame.columns)
    if missing := [column for column in columns if column not in present]:
        raise SeesawError(
            Message(
                "The model reads {missing}, which the node table lacks. Give a table with `nodes` "
                "that has the columns it was trained on.",
                missing=a_few(missing),
            )
        )


def _cells(table: Table, name: str, is_list: bool = True) -> pl.Series:
    column = table.frame[name]
    return (
        column.cast(pl.List(pl.String)) if is_list and column.dtype == pl.List else as_text(column)
    )


def _number_columns(table: Table, columns: list[str], dates: list[str]) -> Any:
    frame = pl.DataFrame([table.frame[name] for name in columns])
    return mapped.by_rows(partial(_as_matrix, dates=dates), frame)


def _as_matrix(frame: pl.DataFrame, dates: list[str]) -> Any:
    if not dates and set(frame.dtypes) == {pl.Float64}:
        return frame.to_numpy(order="c", writable=True)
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


def _gaps(values: Any, table: Table) -> int:
    """Count the blank cells, but not those of a kind of node that does not have the column."""
    if sp.issparse(values):
        return int(np.sum(~np.isfinite(values.data)))
    if not isinstance(values, pl.Series):
        count = sum(int(np.sum(~np.isfinite(values[rows]))) for rows in row_blocks(*values.shape))
        if table.kinds is None or not count:
            return count
    is_blank = (
        values.is_null().to_numpy()[:, None]
        if isinstance(values, pl.Series)
        else ~np.isfinite(values)
    )
    if table.kinds is None or not is_blank.any():
        return int(is_blank.sum())
    kinds = table.kinds
    blanks = (is_blank[(kinds == kind).to_numpy()] for kind in kinds.unique())
    return sum(int(own[:, ~own.all(axis=0)].sum()) for own in blanks)


def _describe(block: Block) -> str:
    names, width = a_few(block.columns, 3), block.width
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
