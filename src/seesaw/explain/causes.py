"""What may have moved one prediction, and how each is taken away."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import cast

import numpy as np
import polars as pl
import scipy.sparse as sp

from seesaw.arrays import Array, undirected
from seesaw.data.columns import as_text
from seesaw.data.dataset import ALWAYS
from seesaw.data.examples.base import Examples
from seesaw.data.graph import Graph
from seesaw.data.table import Table
from seesaw.data.times import are_dates, shown
from seesaw.explain.fields import Field, edge_fields, node_fields
from seesaw.explain.pieces import Piece
from seesaw.features.data import Data
from seesaw.features.preprocessing import Preprocessing
from seesaw.numerals import written

_DONORS, _POOL = 4, 2000
_LONGEST_VALUE = 60


@dataclass(frozen=True)
class Cause:
    kind: str  # "attribute", "neighbour" or "rule"
    name: str
    detail: str
    removals: list[Callable[[Piece], Piece]]  # whose mean score stands for its absence
    end: int = -1  # the node of the example that it belongs to
    neighbour: int = -1
    edges: Callable[[Piece], Array] | None = None  # which edges of a piece it is


def attribute_causes(
    whole: Piece, examples: Examples, preprocessing: Preprocessing, most: int
) -> list[Cause]:
    """Return the example's own columns, words and items. Of too many, the least usual are taken."""
    data, ends, found = whole.inputs.data, whole.example_ends[0], list[tuple[float, Cause]]()
    for node in dict.fromkeys(ends.tolist()):
        whose = f" at {examples.entities.ids[node]}" * (len(ends) > 1)
        fields = node_fields(preprocessing, data)
        place, value = partial(_place_of, node), partial(_cell, examples.entities, node)
        found += _of_row(fields, data, node, place, value, whose)
    if whole.is_on_edges:
        row, columns = int(whole.examples[0]), examples.table.frame
        fields, written = edge_fields(preprocessing, data), whole.edges[row]
        found += _of_row(
            fields, data, row, lambda p: p.examples, lambda f: _text(columns[f.name], written), ""
        )
    return [cause for _, cause in sorted(found, key=lambda each: -each[0])[:most]]


def _of_row(
    fields: list[Field],
    data: Data,
    row: int,
    place_in: Callable[[Piece], Array],
    value: Callable[[Field], str],
    whose: str,
) -> Iterator[tuple[float, Cause]]:
    """Yield each cause after how unusual it is."""
    if not fields:
        return
    kinds, matrix = fields[0].kinds(data), fields[0].matrix(data)
    pool = np.flatnonzero(kinds == kinds[row])
    pool = np.sort(np.random.default_rng(0).permutation(pool)[:_POOL])
    own = np.empty(0) if matrix is None else _dense(matrix[[row]])[0]
    others = None if matrix is None else matrix[pool]

    def cause(field: Field, detail: str, donors: list[int | None]) -> Cause:
        removals = [partial(_swapped, field, data, place_in, donor) for donor in donors]
        return Cause("attribute", field.name, detail + whose, [*removals])

    for field in fields:
        cells = own[field.columns]
        if field.parts:
            for place in np.flatnonzero(cells):
                part = replace(field, columns=[field.columns[place]], others=[], is_raw=False)
                yield abs(cells[place]), cause(part, f'has "{field.parts[place].strip()}"', [None])
        if field.is_sparse and field.columns:
            if cells.any():
                yield abs(cells[0]), cause(field, value(field), [None])
        elif field.is_raw or not field.parts:
            keys, oddness = np.arange(len(pool)), np.inf
            if others is not None and field.columns:
                keys = others[:, field.columns] @ np.arange(1, len(cells) + 1)
                oddness = np.inf if cells[2:].size else abs(cells[0] - np.median(keys))
            yield oddness, cause(field, value(field), [*spread(pool, keys, _DONORS)])


def spread(rows: Array, keys: Array, count: int) -> list[int]:
    """Return the rows at `count` even quantiles of the keys, the more central ones first."""
    shares = sorted((np.arange(count) + 0.5) / count, key=lambda share: abs(share - 0.5))
    places = (np.array(shares) * len(rows)).astype(int)
    return list(rows[np.argsort(keys, kind="stable")[places]].tolist())


def _place_of(node: int, piece: Piece) -> Array:
    return np.flatnonzero(piece.nodes == node)


def _swapped(
    field: Field, whole: Data, place_in: Callable[[Piece], Array], donor: int | None, piece: Piece
) -> Piece:
    rows, donors = place_in(piece), None if donor is None else np.array([donor])
    return piece.with_data(**vars(field.swapped(piece.inputs.data, rows, whole, donors)))


def neighbour_causes(whole: Piece, graph: Graph, label: str | None, most: int) -> list[Cause]:
    """Return an example's neighbours or, for an edge, the other events of its ends."""
    ends, own = whole.ends, whole.example_ends[0]
    rows = np.flatnonzero(np.isin(ends, own).any(axis=1) & (ends[:, 0] != ends[:, 1]))
    is_out = np.isin(ends[rows, 0], own)
    pairs = np.where(is_out[:, None], ends[rows], ends[rows, ::-1])
    if whole.is_on_edges:
        times = cast(Array, graph.dataset and graph.dataset.times)
        edges, is_other = whole.edges[rows], rows != whole.examples[0]
        order = np.argsort(edges if times is None else times[edges], kind="stable")[::-1]
        return [
            _cause(graph, pairs[k], _event(graph, edges[k], label), partial(_is_edge, edges[k]))
            for k in order[is_other[order]][:most]
        ]
    pairs, firsts = np.unique(pairs, axis=0, return_index=True)
    order = np.argsort(-_promise(whole, pairs), kind="stable")[:most]
    labels, found = whole.inputs.supervision, []
    known = set(labels.train.tolist()) if labels and not labels.known_links else set()
    view = whole.inputs.data.view
    for (end, other), row in zip(pairs[order].tolist(), rows[firsts[order]], strict=True):
        words = [_link(graph, end, other)] if len(own) > 1 else []
        if len(own) == 1 and view and view.has_types and graph.dataset:
            words.append(graph.dataset.edge_types[int(whole.edges[row])])
        if label in graph.nodes.columns and (other in known or (view and view.labels is not None)):
            words.append(f"{label} = {_text(graph.nodes[str(label)], other)}")
        detail = ", ".join(filter(None, words))
        found.append(_cause(graph, (end, other), detail, partial(_is_between, end, other)))
    return found


def _link(graph: Graph, end: int, other: int) -> str:
    """Say how two nodes are linked: by their first typed edges, if they have any."""
    facts = []
    if dataset := graph.dataset:
        rows = np.flatnonzero(dataset.ends == end) // 2
        for row in rows[(dataset.ends[rows] == other).any(axis=1)].tolist():
            if name := dataset.edge_types[row]:
                source, target = dataset.ends[row]
                facts.append(f"{graph.ids[source]} {name} {graph.ids[target]}")
    return ", ".join([*dict.fromkeys(facts)][:3]) or f"linked to {graph.ids[end]}"


def _promise(whole: Piece, pairs: Array) -> Array:
    """Guess which neighbours matter most, for when there are too many to try."""
    linked, own = undirected(whole.inputs.data.adjacency), whole.example_ends[0]
    if not len(pairs):
        return np.empty(0)
    if len(own) == 1:
        is_known = np.isin(pairs[:, 1], whole.inputs.labels.train)
        return np.asarray(linked[pairs[:, 0], pairs[:, 1]] * (1 + is_known))
    # For a link, it is those that are like its other end, or linked to it.
    rows, far = (linked[side].astype(bool) for side in (pairs[:, 1], own.sum() - pairs[:, 0]))
    likeness = rows.multiply(far).sum(axis=1) / np.sqrt(rows.sum(axis=1) * far.sum(axis=1) + 1)
    likeness += linked[pairs[:, 1], own.sum() - pairs[:, 0]] > 0
    return np.asarray((likeness + 1e-3) * (1 + (pairs[:, 0] == own[0])))


def _cause(
    graph: Graph, pair: Array | tuple[int, int], detail: str, edges: Callable[[Piece], Array]
) -> Cause:
    end, other = map(int, pair)
    removals = [lambda piece: piece.without(edges(piece))]
    return Cause("neighbour", graph.ids[other], detail, [*removals], end, other, edges)


def _is_edge(edge: int, piece: Piece) -> Array:
    return np.asarray(piece.edges == edge)


def _is_between(one: int, other: int, piece: Piece) -> Array:
    ends = piece.nodes[piece.ends]
    return np.asarray((ends == one).any(axis=1) & (ends == other).any(axis=1))


def edge_in_words(graph: Graph, row: int) -> str:
    assert graph.dataset is not None
    dataset = graph.dataset
    (source, target), times = dataset.ends[row], dataset.times
    words = f"{graph.ids[source]} {dataset.edge_types[row] or 'to'} {graph.ids[target]}"
    if times is not None and times[row] > ALWAYS:
        words += f" at {shown(times[row], are_dates(times[times > ALWAYS]))}"
    return f"{words} (row {row + 1})"


def _event(graph: Graph, row: int, label: str | None) -> str:
    assert graph.dataset is not None
    columns = graph.dataset.columns
    names = [name for name in (label, *graph.dataset.roles) if name in columns.columns]
    cells = (f"{name} = {_text(columns[name], row)}" for name in dict.fromkeys(names[:3]) if name)
    return ", ".join([edge_in_words(graph, int(row)), *cells])


def _cell(table: Table, node: int, field: Field) -> str:
    if field.is_feature and table.features is not None:
        values, place = _dense(table.features[[node]])[0], int(field.name.split()[-1])
        return written(values[place])
    return _text(table.frame[field.name], node)


def _text(column: pl.Series, row: int) -> str:
    cell = column[int(row) : int(row) + 1]
    text = "|".join(map(str, cell[0])) if cell.count() and cell.dtype == pl.List else None
    text = text or (as_text(cell)[0] if cell.count() and cell.dtype != pl.List else None) or "blank"
    text = re.sub(r"^(-?\d+)\.0$", r"\1", text)  # as a file may spell a whole number
    return text if len(text) <= _LONGEST_VALUE else text[: _LONGEST_VALUE - 3] + "..."


def _dense(matrix: Array) -> Array:
    return np.asarray(matrix.toarray() if sp.issparse(matrix) else matrix)  # type: ignore[attr-defined]
