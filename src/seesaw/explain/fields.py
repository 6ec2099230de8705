"""The user's own columns, where each lies in a model's inputs, and how one is swapped out."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import scipy.sparse as sp

from seesaw.arrays import Array, Matrix, as_csr
from seesaw.features.attributes import Block
from seesaw.features.data import Data
from seesaw.features.encoders import Categories, Centred, Numbers, SparseNumbers, Tfidf
from seesaw.features.preprocessing import Preprocessing
from seesaw.features.tables.plan import Plan


@dataclass(frozen=True)
class Field:
    """A column of the nodes, and the columns that it became in the attribute matrix."""

    name: str
    columns: list[int]
    parts: list[str] = field(default_factory=list)  # the word or the item that each column holds
    is_sparse: bool = False  # zero says that it is absent
    is_feature: bool = False  # it is of the feature matrix, and so has only a number
    others: list[int] = field(default_factory=list)  # its columns beside a fine-tuned encoder
    is_raw: bool = False  # a pretrained model reads its text or images

    def matrix(self, data: Data) -> Matrix | None:
        return data.attributes

    def kinds(self, data: Data) -> Array:
        """Return the kind of each row. A value is only swapped for that of a row of its kind."""
        return data.view.node_kinds if data.view else np.zeros(data.nodes, np.int8)

    def swapped(self, data: Data, rows: Array, whole: Data, donors: Array | None) -> Data:
        """Return the data with the donors' values in these rows, or else with zeros."""
        attributes = _swapped(data.attributes, rows, self.columns, whole.attributes, donors)
        if (raw := data.raw) and whole.raw:
            others = _swapped(raw.others, rows, self.others, whole.raw.others, donors)
            content, given = raw.content, whole.raw.content
            if self.is_raw and donors is not None:
                content = replace(content, digests=[*content.digests], items=[*content.items])
                for row, donor in zip(rows, donors, strict=True):
                    content.digests[row] = given.digests[donor]
                    content.items[row] = given.items[donor]
            raw = replace(raw, content=content, others=others)
        return replace(data, attributes=attributes, raw=raw)


@dataclass(frozen=True)
class EdgeField(Field):
    """A column of the edges, which also reaches the model through a few dense channels."""

    projection: Any = None
    amount: int | None = None  # its place among the plain numbers that end the channels

    def matrix(self, data: Data) -> Matrix | None:
        return data.view and data.view.edge_columns

    def kinds(self, data: Data) -> Array:
        assert data.view is not None
        return data.view.relations

    def swapped(self, data: Data, rows: Array, whole: Data, donors: Array | None) -> Data:
        assert data.view is not None and whole.view is not None
        view, width = data.view, self.projection.shape[1]
        columns = _swapped(view.edge_columns, rows, self.columns, whole.view.edge_columns, donors)
        amounts = [] if self.amount is None else [width + self.amount]
        channels = _swapped(view.channels, rows, amounts, whole.view.channels, donors).copy()
        channels[rows, :width] = columns[rows] @ self.projection
        return replace(data, view=replace(view, edge_columns=columns, channels=channels))


@dataclass(frozen=True)
class TableField(Field):
    """A column or a table of a database, and the features that are made of it."""

    events: dict[int, list[int]] = field(default_factory=dict)  # its columns in each sequence

    def matrix(self, data: Data) -> Matrix | None:
        return data.tables and data.tables.matrix

    def swapped(self, data: Data, rows: Array, whole: Data, donors: Array | None) -> Data:
        assert data.tables is not None and whole.tables is not None
        own, given = data.tables, whole.tables
        sequences = [
            _swapped(events, rows, self.events.get(number, []), given.sequences[number], donors)
            for number, events in enumerate(own.sequences)
        ]
        matrix = _swapped(own.matrix, rows, self.columns, given.matrix, donors)
        return replace(data, tables=replace(own, matrix=matrix, sequences=sequences))


def node_fields(preprocessing: Preprocessing, data: Data) -> list[Field]:
    """Return the columns of the nodes that the model reads, and that these inputs hold."""
    blocks = preprocessing.blocks if data.attributes is not None else []
    found = {each.name: each for each in _fields(blocks)}
    if data.raw and (raw := preprocessing.raw):
        for other in _fields(preprocessing.other_blocks):
            own = found.get(other.name, replace(other, columns=[], parts=[]))
            found[other.name] = replace(own, others=other.columns)
        found[raw.name] = replace(found.get(raw.name, Field(raw.name, [])), is_raw=True)
    return list(found.values())


def edge_fields(preprocessing: Preprocessing, data: Data) -> list[Field]:
    if not ((view_encoder := preprocessing.view_encoder) and data.view):
        return []
    projection = np.array(view_encoder.projection, np.float32)
    amounts = {name: place for place, name in enumerate(view_encoder.amounts)}
    return [
        EdgeField(**vars(each), projection=projection, amount=amounts.get(each.name))
        for each in _fields(view_encoder.blocks)
    ]


def table_fields(plan: Plan, *, by_column: bool) -> list[Field]:
    """Return each table, or each `table.column` and each table's count and times of rows."""
    found: dict[str, TableField] = {}

    def named(path: Any, channel: int) -> Iterator[TableField]:
        own = path.channels[channel] if channel >= 0 else None
        tables = {path.table, own.table} if own else {path.table}
        for name in [own.name] if own and by_column else sorted(tables):
            yield found.setdefault(name, TableField(name, []))

    for place, feature in enumerate(plan.features):
        for each in named(plan.paths[feature.path], feature.channel):
            each.columns.append(place)
    for number, path in enumerate(plan.sequences):
        for column in range(2 + len(path.channels)):  # the first two are the count and the age
            for each in named(path, column - 2):
                each.events.setdefault(number, []).append(column)
    return list(found.values())


def _fields(blocks: list[Block]) -> Iterator[Field]:
    start = 0
    for block in blocks:
        encoder, name = block.encoder, "".join(block.columns[:1])
        if isinstance(encoder, Numbers | SparseNumbers):
            is_sparse, width = isinstance(encoder, SparseNumbers), encoder.width
            flagged = encoder.flagged if isinstance(encoder, Numbers) else [False] * width
            for place, has_flag in enumerate(flagged):
                columns = [start + place, *[start + width] * has_flag]
                name = block.columns[place] if block.columns else f"feature {place}"
                width += has_flag
                if block.source != "degrees":
                    yield Field(name, columns, is_sparse=is_sparse, is_feature=not block.columns)
        else:
            words = encoder.words if isinstance(encoder, Tfidf) else []
            words = encoder.values if isinstance(encoder, Categories) else words
            width = len(encoder.centre) if isinstance(encoder, Centred) else len(words)
            parts = [] if block.source == "category" else words
            yield Field(name, list(range(start, start + width)), parts)
        start += width


def _swapped(
    matrix: Matrix | None, rows: Array, columns: list[int], whole: Matrix, donors: Array | None
) -> Any:
    if matrix is None or not columns:
        return matrix
    new = 0 * matrix[rows] if donors is None else whole[donors]
    if not sp.issparse(matrix):
        cells, out = np.array(matrix[rows]), np.array(matrix)
        cells[..., columns] = new[..., columns]
        out[rows] = cells
        return out
    mask = np.isin(np.arange(matrix.shape[1]), columns).astype(np.float32)
    ones = np.ones(len(rows), np.float32), (rows, np.arange(len(rows)))
    spread = sp.csr_array(ones, shape=(matrix.shape[0], len(rows)))
    return as_csr(matrix - spread @ matrix[rows].multiply(mask) + spread @ new.multiply(mask))
