"""Graphs that other libraries hold in memory, or write as JSON."""

from typing import Any

import numpy as np
import polars as pl

from seesaw.errors import SeesawError
from seesaw.io.documents import all_are, is_map_by_id
from seesaw.io.formats.adjacency import from_neighbours
from seesaw.io.formats.source import Edge, Source, source_of
from seesaw.io.table import Table, series_of

_MASKS = {"train_mask": "train", "val_mask": "val", "test_mask": "test"}


def from_networkx(graph: Any) -> Source:
    is_directed = graph.is_directed()
    edges = [(*edge, is_directed) for edge in graph.edges(data=True)]
    return source_of("the NetworkX graph", graph.nodes(data=True), edges)


def from_pyg(data: Any) -> Source:
    """`x` gives the features, `y` the column `label`, and the masks the column `split`."""
    name, count = "the PyG graph", data.num_nodes
    held = {
        key: value.detach().cpu().to_dense().numpy() if hasattr(value, "detach") else value
        for key, value in data.to_dict().items()
    }
    if "edge_index" not in held:
        raise SeesawError("The PyG graph has no edge_index. Give a Data, as from to_homogeneous().")
    index, notes = held.pop("edge_index"), []
    if index.size and not 0 <= index.min() <= index.max() < count:
        raise SeesawError(f"edge_index names nodes beyond the {count:,} of the PyG graph. Mend it.")
    ids = series_of("id", held.pop("id", range(count)))
    edges = pl.DataFrame({"source": ids[index[0]], "target": ids[index[1]]})
    if "edge_weight" in held:
        edges = edges.with_columns(weight=held.pop("edge_weight").ravel())
    features, columns = held.pop("x", None), [ids]
    if "y" in held and len(held["y"]) == count:
        columns.append(_labels(np.asarray(held.pop("y")), held.pop("classes", None)))
    if masks := {key: np.asarray(held.pop(key), bool) for key in _MASKS if key in held}:
        first = [mask.reshape(count, -1)[:, 0] for mask in masks.values()]
        if np.sum(first, axis=0).max() > 1:
            raise SeesawError("A node is in two masks of the PyG graph. Keep each in one.")
        columns.append(pl.Series("split", np.select(first, [_MASKS[key] for key in masks], "")))
        if any(mask.size > count for mask in masks.values()):
            notes.append("The masks hold several splits, and the first was taken.")
    for key, value in held.items():
        is_per_node = isinstance(value, np.ndarray | list) and len(value) == count
        if is_per_node and "edge" not in key and key not in [column.name for column in columns]:
            columns.append(series_of(key, value))
        elif key != "num_nodes":
            notes.append(f"Ignored in {name}: {key!r}.")
    nodes = Table(name, pl.DataFrame(columns))
    label = "label" if "label" in nodes.frame.columns else None
    return Source(Table(name, edges, notes=notes), nodes, "id", None, features, label)


def _labels(y: Any, classes: list[str] | None) -> pl.Series:
    if y.ndim == 2 and y.shape[1] > 1:
        if not np.isin(y, (0, 1)).all():
            raise SeesawError("y has several targets for a node. Keep one column of it.")
        return series_of("label", [np.flatnonzero(row) for row in y])
    if y.dtype.kind == "f":
        return pl.Series("label", y.ravel())
    codes = y.ravel().astype(np.int64).tolist()
    return series_of("label", [None if c < 0 else classes[c] if classes else c for c in codes])


def from_document(value: Any, name: str) -> Source | None:
    """Node-link JSON, as NetworkX, D3, Cytoscape and Sigma write; or a map to neighbours."""
    if not isinstance(value, dict):
        return None
    graph = value["elements"] if isinstance(value.get("elements"), dict) else value
    nodes, links = graph.get("nodes", []), graph.get("links", graph.get("edges"))
    if isinstance(links, list) and isinstance(nodes, list) and links and all_are(links, dict):
        records = [_unwrapped(node if isinstance(node, dict) else {"id": node}) for node in nodes]
        ids = [node.pop("id", node.pop("key", index)) for index, node in enumerate(records)]
        edges: list[Edge] = [
            (
                link.pop("source", link.pop("from", None)),
                link.pop("target", link.pop("to", None)),
                link,
                value.get("directed"),
            )
            for link in map(_unwrapped, links)
        ]
        return source_of(name, zip(ids, records, strict=True), edges)
    if not is_map_by_id(value):
        return None
    if all_are(value.values(), list) and not any(
        isinstance(c, list | dict) for row in value.values() for c in row
    ):
        return from_neighbours([[node, *others] for node, others in value.items()], name, [])
    if all_are(value.values(), dict):
        edges = [
            (node, other, data if isinstance(data, dict) else {"weight": data}, None)
            for node, others in value.items()
            for other, data in others.items()
        ]
        return source_of(name, ((node, {}) for node in value), edges)
    raise SeesawError(
        f"{name} holds no graph that Seesaw reads. Give a record for each edge, lists of 'nodes' "
        "and 'links', or a map from each node to its neighbours."
    )


def _unwrapped(record: dict[str, Any]) -> dict[str, Any]:
    if isinstance(record.get("data"), dict):
        return dict(record["data"])
    inner = record.pop("attributes") if isinstance(record.get("attributes"), dict) else {}
    return inner | record


def from_database_dump(table: Table) -> Source | None:
    """Neo4j's exports, which keep nodes and relationships in one table."""
    names = table.first_row if table.is_text else table.frame.columns
    layouts = (("_id", "_start", "_end"), ("id", "start.id", "end.id"))
    if not (found := [layout for layout in layouts if set(layout) <= set(names)]):
        return None
    (key, start, end), frame = found[0], (table.with_header() if table.is_text else table).frame
    parts = [frame.filter(frame[start].is_null() == is_node) for is_node in (True, False)]
    nodes, edges = map(_filled_columns, parts)
    if key not in nodes.columns or end not in edges.columns:
        return None
    links = Table(table.name, edges, notes=table.notes, place=lambda row: f"edge {row + 1}")
    return Source(links, Table(table.name, nodes), key)


def _filled_columns(frame: pl.DataFrame) -> pl.DataFrame:
    short = {name: name.removeprefix("properties.") for name in frame.columns}
    frame = frame.rename({old: new for old, new in short.items() if new not in short})
    return pl.DataFrame([column for column in frame if column.count()])
