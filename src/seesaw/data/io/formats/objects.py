"""The readers of graphs that other libraries hold in memory or write as JSON."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from seesaw.arrays import unique
from seesaw.data.io.documents import all_are, is_map_by_id
from seesaw.data.io.ends import named_ends
from seesaw.data.io.formats.adjacency import from_matrix, from_neighbours
from seesaw.data.io.formats.source import Edge, Source, from_frames, source_of
from seesaw.data.io.messages import Noted
from seesaw.data.io.table import RawTable, series_of
from seesaw.errors import SeesawError, counted

_MASKS = {"train_mask": "train", "val_mask": "val", "test_mask": "test"}


def from_networkx(graph: Any) -> Source:
    edges = [(*edge, graph.is_directed()) for edge in graph.edges(data=True)]
    source = source_of(Noted("the NetworkX graph"), graph.nodes(data=True), edges)
    has_text = any(isinstance(node, str) for node in graph)
    return replace(source, edges=replace(source.edges, has_types=has_text))


def from_pyg(data: Any) -> Source:
    """Convert a PyG Data: `x` to the features, `y` to `label`, and the masks to `split`."""
    file, count = Noted("the PyG graph"), data.num_nodes
    held = arrays_in(data)
    if "edge_index" not in held:
        raise SeesawError("The PyG graph has no edge_index. Give a Data, as from to_homogeneous().")
    index = held.pop("edge_index")
    if index.size and not 0 <= index.min() <= index.max() < count:
        raise SeesawError(f"edge_index names nodes beyond the {count:,} of the PyG graph. Mend it.")
    ids = series_of("id", held.get("id", range(count)))
    edges = pl.DataFrame({"source": ids[index[0]], "target": ids[index[1]]})
    is_of_nodes = len(edges) == count or np.size(held.get("time", ())) != len(edges)
    keys = (
        "weight",
        "edge_weight",
        "edge_attr",
        "edge_type",
        "edge_time",
        *["time"] * (not is_of_nodes),
    )
    edges = edges.with_columns(**popped_edge_columns(held, keys, len(edges)))
    features, nodes = held.pop("x", None), node_columns(held, count, file)
    label = "label" if "label" in nodes.columns else None
    return replace(from_frames(file, edges, nodes), features=features, label=label)


def popped_edge_columns(held: dict[str, Any], keys: Iterable[str], count: int) -> dict[str, Any]:
    """Take out those of these arrays that have a row for each edge, and return their columns."""
    columns: dict[str, Any] = {}
    for key in keys:
        if isinstance(held.get(key), np.ndarray | list) and len(held[key]) == count > 0:
            parts = np.reshape(held.pop(key), (count, -1)).T
            names = [f"{key}_{i}" for i in range(len(parts))] if parts[1:].size else [key]
            columns |= dict(zip(["weight"] if key == "edge_weight" else names, parts, strict=False))
    return columns


def from_array(given: Any, rows: int | None) -> Source:
    """Read pairs, an edge_index or an adjacency matrix.

    Unless `rows` is None, numbered nodes are listed in their order, and include so many from 0.
    """
    array, file = as_array(given), Noted("the array")
    if array.ndim == 2 and len(array) == array.shape[1] > 2:
        return from_matrix(array, file.name)
    if array.ndim != 2 or 2 not in array.shape:
        raise SeesawError(
            f"The edges have the shape {array.shape}. Give two columns or two rows, or for edges "
            "with more than their ends, a data frame."
        )
    is_index = array.shape[1] != 2 or (len(array) == 2 and hasattr(given, "detach"))
    ends = array if is_index else array.T
    make = series_of if array.dtype == object else pl.Series
    edges = pl.DataFrame(list(map(make, ("source", "target"), ends)))
    if rows is None or array.dtype.kind not in "iu":
        return Source(RawTable(file.name, edges, notes=file.notes, has_types=True))
    return from_frames(file, edges, pl.DataFrame({"id": unique(array.ravel(), np.arange(rows))}))


def arrays_in(store: Any) -> dict[str, Any]:
    """Return what a PyG object holds, with arrays in place of its tensors."""
    return {k: as_array(v) if hasattr(v, "detach") else v for k, v in store.to_dict().items()}


def node_columns(held: dict[str, Any], count: int, file: Noted) -> pl.DataFrame:
    """Return the node table: the ids, `y` as `label`, the masks as `split`, and the rest."""
    columns = [series_of("id", held.pop("id", range(count)))]
    if "y" in held and np.asarray(held["y"]).shape[:1] == (count,):
        columns.append(_labels(np.asarray(held.pop("y")), held.pop("classes", None), file))
    if masks := {key: np.asarray(held.pop(key)) for key in _MASKS if key in held}:
        first = [_first_mask(mask, count) for mask in masks.values()]
        if np.sum(first, axis=0).max() > 1:
            raise SeesawError("A node is in two masks of the PyG graph. Keep each in one.")
        columns.append(pl.Series("split", np.select(first, [_MASKS[key] for key in masks], "")))
        if any(mask.size > count for mask in masks.values()):
            file.note("several-splits", "The masks hold several splits, and the first was taken.")
    for key, value in held.items():
        is_per_node = isinstance(value, np.ndarray | list) and len(value) == count
        if is_per_node and not key.startswith("edge") and key not in [c.name for c in columns]:
            columns.append(series_of(key, value))
        elif key != "num_nodes":
            file.note("ignored-columns", "Ignored in {file}: {columns}.", columns=repr(key))
    return pl.DataFrame(columns)


def _first_mask(mask: Any, count: int) -> Any:
    if mask.dtype == np.int64 and len(mask) != count:
        return np.isin(np.arange(count), mask)
    return mask.reshape(count, -1)[:, 0] > 0


def as_array(tensor: Any) -> Any:
    if not hasattr(tensor, "detach"):
        return np.asarray(tensor)
    tensor = tensor.detach().cpu().to_dense()
    is_narrow = tensor.is_floating_point() and tensor.element_size() < 4
    return np.atleast_1d((tensor.float() if is_narrow else tensor).numpy())


def _labels(y: Any, classes: list[str] | None, file: Noted) -> pl.Series:
    if y.ndim == 2 and y.shape[1] > 1:
        if not np.isin(y, (0, 1)).all():
            raise SeesawError("y has several targets for a node. Keep one column of it.")
        return series_of("label", [np.flatnonzero(row) for row in y])
    if y.dtype.kind == "f":
        return pl.Series("label", y.ravel())
    codes = y.ravel().astype(np.int64).tolist()
    if min(codes) == -1 and 0 in codes:  # beside classes from 0, as against the pair -1 and 1
        nodes = counted(codes.count(-1), "node")
        file.note("minus-one", "A y of -1 is taken as no label, on {nodes}.", nodes=nodes)
        codes = [None if code < 0 else code for code in codes]
    return series_of("label", [classes[c] if classes and c is not None else c for c in codes])


def from_document(value: Any, file: Noted) -> Source | None:
    """Read the JSON of NetworkX, D3, Cytoscape or Sigma. Return None for a plain table."""
    if not isinstance(value, dict):
        return None
    graph = _as_node_link(value)
    nodes, links = graph.get("nodes", []), graph.get("links", graph.get("edges"))
    if isinstance(links, list) and isinstance(nodes, list) and links and all_are(links, dict):
        return _from_node_link(nodes, list(map(_unwrapped, links)), value.get("directed"), file)
    if not is_map_by_id(value):
        return None
    cells = (cell for row in value.values() for cell in row)
    if all_are(value.values(), list) and not any(isinstance(c, list | dict) for c in cells):
        return from_neighbours([[node, *others] for node, others in value.items()], file)
    if all_are(value.values(), dict):
        if named_ends(list(next(iter(value.values())))):  # a record for each edge, by its number
            return None
        edges: list[Edge] = [
            (node, other, data if isinstance(data, dict) else {"weight": data}, None)
            for node, others in value.items()
            for other, data in others.items()
        ]
        return source_of(file, ((node, {}) for node in value), edges)
    raise file.error(
        "{file} holds no graph that Seesaw reads. Give a record for each edge, lists of 'nodes' "
        "and 'links', or a map from each node to its neighbours."
    )


def _from_node_link(nodes: list[Any], links: list[Any], directed: Any, file: Noted) -> Source:
    records = [_unwrapped(node if isinstance(node, dict) else {"id": node}) for node in nodes]
    ends = [
        [e.pop("source", e.pop("from", None)), e.pop("target", e.pop("to", None))] for e in links
    ]
    keys = ["id", "key", *["name"] * isinstance(ends[0][0], str)]
    names = {i: n["name"] for i, n in enumerate(records) if n.get("name") and not n.keys() & keys}
    if names and len(set(map(str, names.values()))) == len(records):  # D3 links nodes by place
        ends = [[names.get(e, e) if isinstance(e, int) else e for e in pair] for pair in ends]
        keys.append("name")
    ids = [next((node.pop(k) for k in keys if k in node), i) for i, node in enumerate(records)]
    edges = [(a, b, link, directed) for (a, b), link in zip(ends, links, strict=True)]
    return source_of(file, zip(ids, records, strict=True), edges)


def _as_node_link(value: dict[str, Any]) -> dict[str, Any]:
    elements, adjacency = value.get("elements"), value.get("adjacency")
    if isinstance(elements, list) and all_are(elements, dict):
        records = list(map(_unwrapped, elements))
        edges = [record for record in records if "source" in record]
        return {"nodes": [record for record in records if "source" not in record], "edges": edges}
    if isinstance(adjacency, list) and len(adjacency) == len(value.get("nodes", ())):
        rows = zip(value["nodes"], adjacency, strict=True)
        edges = [{"source": n["id"], "target": e.pop("id"), **e} for n, row in rows for e in row]
        return value | {"edges": edges}
    return elements if isinstance(elements, dict) else value


def _unwrapped(record: dict[str, Any]) -> dict[str, Any]:
    if isinstance(record.get("data"), dict):
        return dict(record["data"])
    inner = record.pop("attributes") if isinstance(record.get("attributes"), dict) else {}
    return inner | record


def from_database_dump(table: RawTable) -> Source | None:
    """Split a Neo4j export into nodes and relationships. Return None for any other table."""
    layouts = (("_id", "_start", "_end"), ("id", "start.id", "end.id"))
    if not (found := [layout for layout in layouts if set(layout) <= set(table.names)]):
        return None
    (key, start, end), frame = found[0], table.with_header().frame
    nodes, edges = (
        _filled_columns(frame.filter(frame[start].is_null() == k)) for k in (True, False)
    )
    is_whole = key in nodes.columns and end in edges.columns
    return from_frames(table, edges, nodes, key) if is_whole else None


def _filled_columns(frame: pl.DataFrame) -> pl.DataFrame:
    short = {name: name.removeprefix("properties.") for name in frame.columns}
    frame = frame.rename({old: new for old, new in short.items() if new not in short})
    return pl.DataFrame([column for column in frame if column.count()])
