"""Converting PyG's HeteroData to dicts of frames."""

from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl
import scipy.sparse as sp

from seesaw.data.io.formats.objects import arrays_in, node_columns
from seesaw.data.io.messages import Noted
from seesaw.data.io.options import ReadOptions
from seesaw.errors import SeesawError


def from_hetero(
    data: Any, options: ReadOptions, edge_label: str | None
) -> tuple[dict[Any, Any], ReadOptions, str | None]:
    """Return the edges, options that hold the nodes and features, and the name of any label.

    Each kind's `x` gets columns of its own in the features, and `edge_attr` becomes attributes.
    """
    nodes, blocks, edges, attributes = {}, [], {}, dict[str, None]()
    for kind in data.node_types:
        if (count := data[kind].num_nodes) is None:
            raise SeesawError(f"The PyG graph does not count its {kind!r} nodes. Set num_nodes.")
        held = arrays_in(data[kind])
        x = held.pop("x", np.empty((count, 0)))
        blocks.append(sp.csr_array(np.reshape(x, (count, -1)), dtype=np.float32))
        nodes[kind] = node_columns(held, count, Noted("the PyG graph"))
    for source, name, target in data.edge_types:
        # ToUndirected adds these copies, which would give away each edge's own label.
        if name.startswith("rev_") and (target, name[4:], source) in data.edge_types:
            continue
        held = arrays_in(data[source, name, target])
        index, columns = held.pop("edge_index", np.empty((2, 0), int)), {}
        for side, kind, rows in zip(("source", "target"), (source, target), index, strict=True):
            if kind not in nodes or (
                rows.size and not 0 <= rows.min() <= rows.max() < len(nodes[kind])
            ):
                raise SeesawError(
                    f"The edges {name!r} name {kind!r} nodes that the PyG graph lacks."
                )
            columns[side] = nodes[kind]["id"].gather(rows)
        for key, value in held.items():
            if isinstance(value, np.ndarray) and len(value) == index.shape[1] > 0:
                parts = value.reshape(len(value), -1).T
                names = [f"{key}_{i}" for i in range(len(parts))] if parts[1:].size else [key]
                columns |= dict(
                    zip(["weight"] if key == "edge_weight" else names, parts, strict=True)
                )
                attributes |= dict.fromkeys(names if key == "edge_attr" else ())
        if index.size:
            edges[source, name, target] = pl.DataFrame(columns)
    features = sp.block_diag(blocks, "csr") if any(block.shape[1] for block in blocks) else None
    attributes.pop(str(edge_label), None)
    options = replace(
        options,
        nodes=nodes,
        features=features if options.features is None else options.features,
        edge_attributes=options.edge_attributes or tuple(attributes),
    )
    return edges, options, "label" if any("label" in f.columns for f in nodes.values()) else None
