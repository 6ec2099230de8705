"""Converting those of PyG's objects that have kinds, types, times or attributes of edges."""

import re
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl
import scipy.sparse as sp

from seesaw.data.io.formats.objects import arrays_in, from_pyg, node_columns, popped_edge_columns
from seesaw.data.io.messages import Noted
from seesaw.data.io.options import ReadOptions
from seesaw.data.reading import Reading
from seesaw.errors import SeesawError


def from_any_pyg(
    data: Any, options: ReadOptions, like: Reading
) -> tuple[Any, ReadOptions, str | None]:
    """Return the edges, options that name their columns, and the name of any label of the nodes."""
    given: Any
    if hasattr(data, "node_types"):
        given, options = _from_hetero(data, options)
        edges, nodes = (
            list(given.values()),
            [f for f in options.nodes if isinstance(f, pl.DataFrame)],
        )
    elif type(data).__name__ == "TemporalData":
        held = arrays_in(data)
        ends = {"source": held.pop("src"), "target": held.pop("dst")}
        given = pl.DataFrame(ends | popped_edge_columns(held, list(held), len(ends["source"])))
        edges, nodes = [given], []
    else:
        given = from_pyg(data)
        edges, nodes = [given.edges.frame], [given.nodes.frame] if given.nodes else []
    label = "label" if any("label" in frame.columns for frame in nodes) else None
    if like.has_edges:  # it is read as in training
        return given, options, label
    unused = {*options.ignore, options.edge_label, like.edge_label}

    def named(pattern: str, frames: Iterable[pl.DataFrame]) -> tuple[str, ...]:
        names = dict.fromkeys(name for frame in frames for name in frame.columns)
        return tuple(name for name in names if re.fullmatch(pattern, name) and name not in unused)

    has_times = bool(nodes) and all(named("time", [frame]) for frame in nodes)
    options = replace(
        options,
        edge_attributes=options.edge_attributes or named(r"(edge_attr|msg)(_\d+)?", edges),
        edge_type=options.edge_type or next(iter(named("edge_type", edges)), None),
        edge_time=options.edge_time or next(iter(named("edge_time|time|t", edges)), None),
        node_time=options.node_time or ("time" if has_times else None),
    )
    return given, options, label


def _from_hetero(data: Any, options: ReadOptions) -> tuple[dict[Any, Any], ReadOptions]:
    """Each kind's `x` gets columns of its own in the features."""
    nodes, blocks, edges = {}, [], {}
    for kind in data.node_types:
        if (count := data[kind].num_nodes) is None:
            raise SeesawError(f"The PyG graph does not count its {kind!r} nodes. Set num_nodes.")
        held = arrays_in(data[kind])
        x = np.asarray(held.pop("x", np.empty((count, 0))))
        # A kind with no nodes keeps its columns, so that the next kind's do not move.
        width = int(np.prod(x.shape[1:]))
        blocks.append(sp.csr_array(x.reshape(count, width), dtype=np.float32))
        if count:
            nodes[kind] = node_columns(held, count, Noted("the PyG graph"))
    for source, name, target in data.edge_types:
        # ToUndirected adds these copies, which would give away each edge's own label.
        if name.startswith("rev_") and (target, name[4:], source) in data.edge_types:
            continue
        held = arrays_in(data[source, name, target])
        index, columns = held.pop("edge_index", np.empty((2, 0), int)), {}
        if not index.size:
            continue
        for side, kind, rows in zip(("source", "target"), (source, target), index, strict=True):
            if kind not in nodes or not 0 <= rows.min() <= rows.max() < len(nodes[kind]):
                raise SeesawError(
                    f"The edges {name!r} name {kind!r} nodes that the PyG graph lacks."
                )
            columns[side] = nodes[kind]["id"].gather(rows)
        columns |= popped_edge_columns(held, list(held), index.shape[1])
        edges[source, name, target] = pl.DataFrame(columns)
    features = sp.block_diag(blocks, "csr") if any(block.shape[1] for block in blocks) else None
    features = features if options.features is None else options.features
    return edges, replace(options, nodes=nodes, features=features)
