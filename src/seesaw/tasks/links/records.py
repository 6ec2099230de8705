"""A graph's edges as the records of `Links`, and those as a graph or as saved arrays again."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import polars as pl

from seesaw.arrays import Array, Matrix, Sparse, unique
from seesaw.data.columns import SPLIT_WORDS, as_text, rows_of
from seesaw.data.dataset import ALWAYS, Dataset
from seesaw.data.graph import Graph
from seesaw.data.merging import build_adjacency
from seesaw.errors import SeesawError, a_few
from seesaw.features.links.known import ANY_KIND, Links, Pairs

TRAIN, VAL, TEST, BLANK = range(4)


def dataset_of(graph: Graph) -> Dataset:
    return graph.dataset or Dataset.plain(graph.adjacency, directed=graph.directed)


def relation_names(graph: Graph) -> list[str]:
    return sorted(graph.dataset.edge_types.unique()) if graph.dataset else [""]


def kind_columns(graph: Graph) -> list[str]:
    """Return the columns of the node table that only say what the kinds already do."""
    if graph.dataset is None or graph.dataset.node_types.n_unique() < 2:
        return []
    texts = (column for column in graph.nodes if column.dtype == pl.String)
    return [c.name for c in texts if c.fill_null("").equals(graph.dataset.node_types)]


def value_column(graph: Graph) -> str | None:
    """Return the column of the edges that stands for confidence, if no weight does."""
    if graph.dataset is None or graph.dataset.weights is not None:
        return None
    return next((name for name, role in graph.dataset.roles.items() if role == "number"), None)


def attributes_known_at(graph: Graph, columns: list[str]) -> Array | None:
    """Return from when each node has a value in these columns or a feature, or None if none has."""
    is_listed = np.zeros(graph.num_nodes, bool)
    for name in set(columns) & set(graph.nodes.columns):
        is_listed |= graph.nodes[name].is_not_null().to_numpy()
    if graph.features is not None:
        is_listed |= abs(graph.features).sum(axis=1) > 0
    times = graph.dataset.node_times if graph.dataset else None
    return (
        np.where(is_listed, ALWAYS if times is None else times, np.inf) if is_listed.any() else None
    )


def read_links(
    graph: Graph, relations: list[str], sides: Array | None, *, may_be_symmetric: bool
) -> tuple[Links, Array]:
    """Return the records in an order that the file's rows don't change, and the mark of each.

    A mark is `TRAIN`, `VAL`, `TEST` or `BLANK`. Edges of other `relations` are left out.
    """
    dataset, values = dataset_of(graph), None
    numbers = rows_of(dataset.edge_types, pl.Series(relations)).astype(np.int64)
    ends, kinds = dataset.ends.astype(np.int64), dataset.node_types.rank("dense").to_numpy() - 1
    is_kept = numbers >= 0
    if dataset.weights is not None:
        values, is_kept = dataset.weights, is_kept & (dataset.weights > 0)
    elif name := value_column(graph):
        column = dataset.columns[name].cast(pl.Float64, strict=False).fill_nan(None)
        values = column.fill_null(0).clip(-1e30, 1e30).to_numpy()
    if len(relations) == 1:  # as in a plain graph
        is_kept &= ends[:, 0] != ends[:, 1]
    marks = np.full(len(ends), BLANK)
    if (name := graph.reading.edge_split) in dataset.columns.columns:
        marks = marks_of(dataset.columns[name])
    if may_be_symmetric and dataset.weights is not None and dataset.times is None:
        values = _counted_once(ends, dataset.weights, marks)
    if may_be_symmetric and sides is None:
        ends = _by_kind(ends, kinds)
    if sides is not None:
        kinds, ends = sides, np.where(sides[ends[:, :1]] == 1, ends[:, ::-1], ends)
    kinds, times = kinds.astype(np.int64), dataset.times
    allowed = np.zeros((len(relations), 2, kinds.max(initial=0) + 1 + (sides is not None)), bool)
    allowed[numbers[is_kept, None], np.arange(2), kinds[ends[is_kept]]] = True
    if is_symmetric := bool(may_be_symmetric and allowed[0].all(axis=0).any()):
        ends, allowed = np.sort(ends, axis=1), allowed | allowed[:, ::-1]
    has_loops = np.isin(np.arange(len(relations)), numbers[ends[:, 0] == ends[:, 1]])
    links = Links(
        Pairs(ends, numbers, times),
        None if values is None or np.all(values == 1) else values.astype(np.float32),
        kinds,
        allowed,
        has_loops & (len(relations) > 1),
        np.arange(len(relations)),
        is_symmetric,
    )
    keys = {"time": times, "code": links.codes(links.records), "value": links.values}
    frame = pl.DataFrame({name: key for name, key in keys.items() if key is not None})
    order = frame.select(pl.arg_sort_by(frame.columns, maintain_order=True))[:, 0].to_numpy()
    order = order[is_kept[order]]
    return links[order], marks[order]


def _counted_once(ends: Array, weights: Array, marks: Array) -> Array:
    """Shrink the weights of a pair that is listed both ways, to add up to its heavier way's."""
    low, high = np.sort(ends, axis=1).T
    frame = pl.DataFrame(
        {"low": low, "high": high, "mark": marks, "first": ends[:, 0], "w": weights}
    )
    pair, weight = ["low", "high", "mark"], pl.col("w").cast(pl.Float64)
    frame = frame.with_columns(way=weight.sum().over(*pair, "first"))
    shares = frame.select(pl.max("way").over(pair) / weight.sum().over(pair))[:, 0].fill_nan(1)
    return np.asarray(weights * shares.to_numpy())


def _by_kind(ends: Array, kinds: Array) -> Array:
    """If every edge joins the same two kinds, put first the kind that most often is."""
    own = kinds[ends]
    if len(unique(own)) != 2 or np.any(own[:, 0] == own[:, 1]):
        return ends
    return np.where(own[:, :1] == np.bincount(own[:, 0]).argmax(), ends, ends[:, ::-1])


def unordered_links(adjacency: Sparse, sides: Array | None) -> Links:
    """Return the links of a plain graph, without their direction."""
    plain = Graph([""] * adjacency.shape[0], adjacency)
    return read_links(plain, [""], sides, may_be_symmetric=True)[0]


def marks_of(column: pl.Series) -> Array:
    words = as_text(column).str.to_lowercase()
    if strange := sorted(set(words.drop_nulls()) - set(SPLIT_WORDS)):
        raise SeesawError(
            f"The split column {column.name!r} holds {a_few(strange)}. "
            "Use train, val, test or a blank."
        )
    parts = rows_of(words.replace(SPLIT_WORDS).fill_null(""), ["train", "val", "test", ""])
    return parts.astype(np.int64)


def flattened(links: Links, graph: Graph) -> Sparse:
    """Return the adjacency matrix that the graph would have with only these records."""
    weights = links.values if dataset_of(graph).weights is not None else None
    sources, targets = links.records.ends.T
    return build_adjacency(sources, targets, weights, links.nodes, directed=graph.directed)[0]


def as_arrays(links: Links) -> dict[str, Matrix | None]:
    records = links.records
    return {
        "link_ends": records.ends.astype(np.int32),
        "link_relations": records.relations.astype(np.int32) if links.relations > 1 else None,
        "link_times": records.times,
        "link_values": links.values,
        "link_kinds": links.kinds,
        "link_allowed": links.allowed,
        "link_loops": links.has_loops,
        "link_symmetry": np.array([links.is_symmetric]),
        "link_described": links.known_at,
    }


def from_arrays(arrays: Mapping[str, Matrix]) -> Links:
    ends = arrays["link_ends"].astype(np.int64)
    relations = arrays.get("link_relations", np.zeros(len(ends))).astype(np.int64)
    return Links(
        Pairs(ends, relations, arrays.get("link_times")),
        arrays.get("link_values"),
        arrays["link_kinds"],
        arrays["link_allowed"],
        arrays["link_loops"],
        np.arange(len(arrays["link_allowed"])),
        bool(arrays["link_symmetry"][0]),
        known_at=arrays.get("link_described"),
    )


def with_strangers(links: Links, count: int) -> Links:
    """Return the links with so many more nodes, of which nothing is known."""
    known_at = links.known_at
    if known_at is not None:
        known_at = np.pad(known_at, (0, count), constant_values=np.inf)
    kinds = np.pad(links.kinds, (0, count), constant_values=ANY_KIND)
    return replace(links, kinds=kinds, known_at=known_at, _memo={})
