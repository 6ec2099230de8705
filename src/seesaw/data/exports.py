"""A graph as other libraries' objects."""

from collections.abc import Iterable, Mapping
from html import escape
from typing import Any, Protocol

import numpy as np
import polars as pl
import scipy.sparse as sp

from seesaw.arrays import Array, Matrix, Sparse
from seesaw.data.columns import SPLIT_WORDS, as_text, rows_of
from seesaw.data.spellings import tidied
from seesaw.errors import require_extra
from seesaw.limits import require_memory

_MOST_SHOWN = 60  # rows


class Exportable(Protocol):
    """What the exports use of a `Graph`."""

    @property
    def ids(self) -> list[str]: ...
    @property
    def adjacency(self) -> Sparse: ...
    @property
    def nodes(self) -> pl.DataFrame: ...
    @property
    def features(self) -> Matrix | None: ...
    @property
    def roles(self) -> Mapping[str, str]: ...
    @property
    def split(self) -> str | None: ...
    @property
    def unlabelled(self) -> tuple[str, ...]: ...
    @property
    def directed(self) -> bool: ...
    @property
    def weighted(self) -> bool: ...


def to_networkx(graph: Exportable) -> Any:
    import networkx

    peer = networkx.DiGraph() if graph.directed else networkx.Graph()
    numbers = [
        _numbers(c)
        for c in graph.nodes
        if graph.roles.get(c.name) == "number" and c.dtype == pl.String
    ]
    rows = (
        graph.nodes.with_columns(numbers).to_dicts() if graph.nodes.width else [{}] * len(graph.ids)
    )
    known = ({key: cell for key, cell in row.items() if cell is not None} for row in rows)
    peer.add_nodes_from(zip(graph.ids, known, strict=True))
    arcs = graph.adjacency.tocoo()
    ends = ([graph.ids[row] for row in side] for side in arcs.coords)
    if graph.weighted:
        peer.add_weighted_edges_from(zip(*ends, arcs.data.tolist(), strict=True))
    else:
        peer.add_edges_from(zip(*ends, strict=True))
    return peer


def to_pyg(graph: Exportable, label: str | None) -> Any:
    import torch

    data = require_extra("torch_geometric.data", "benchmarks", "to_pyg").Data()
    arcs = graph.adjacency.tocoo()
    held: dict[str, Any] = {"id": list(graph.ids), "edge_index": np.array(arcs.coords, np.int64)}
    if graph.weighted:
        held["edge_weight"] = arcs.data
    if (features := graph.features) is not None:
        require_memory(8 * np.prod(features.shape, dtype=float), "make x dense", "Use to_scipy")
        held["x"] = features.toarray() if sp.issparse(features) else features
    for column in graph.nodes:
        is_number = graph.roles.get(column.name) == "number"
        if column.name == label:
            labels, _ = tidied(as_text(column), graph.unlabelled)
            held |= {"y": _targets(labels)} if is_number else _classes(labels)
        elif column.name == graph.split:
            parts = as_text(column).str.to_lowercase().replace(SPLIT_WORDS)
            held |= {f"{p}_mask": parts.eq_missing(p).to_numpy() for p in SPLIT_WORDS.values()}
        else:
            name = f"own_{column.name}" if column.name in ("id", "x", "y") else column.name
            held[name] = _floats(column) if is_number else column.to_list()
    for key, value in held.items():
        data[key] = torch.tensor(value) if isinstance(value, np.ndarray) else value
    data.num_nodes = len(graph.ids)
    return data


def _numbers(column: pl.Series) -> pl.Series:
    floats, whole = (column.cast(kind, strict=False) for kind in (pl.Float64, pl.Int64))
    return whole if whole.count() == floats.count() else floats


def _floats(column: pl.Series) -> Array:
    return column.cast(pl.Float64, strict=False).to_numpy()


def _targets(column: pl.Series) -> Array:
    """Whole numbers are likely classes, which torch wants as integers."""
    values = _floats(column)
    known = values[~np.isnan(values)]
    if np.all((known >= 0) & (known % 1 == 0)):
        return np.nan_to_num(values, nan=-1).astype(np.int64)
    return values.astype(np.float32)


def _classes(texts: pl.Series) -> dict[str, Any]:
    classes = sorted(texts.drop_nulls().unique())
    return {"classes": classes, "y": rows_of(texts, classes).astype(np.int64)}


def as_html(title: str, rows: pl.DataFrame) -> str:
    """Return a line and a table of text, as a notebook shows them."""

    def line(cells: Iterable[str], tag: str) -> str:
        return f"<tr>{''.join(f'<{tag}>{escape(cell)}</{tag}>' for cell in cells)}</tr>"

    lines = [line(rows.columns, "th"), *(line(row, "td") for row in rows.head(_MOST_SHOWN).rows())]
    return f"<p>{escape(title)}</p>" + (f"<table>{''.join(lines)}</table>" if len(rows) else "")
