"""Facts about a graph before any training, and SEESAW's rules of thumb applied to them."""

from dataclasses import asdict
from typing import Any

import numpy as np
from scipy.sparse.csgraph import connected_components

from seesaw.diagnostics.homophily import Homophily, measure_homophily
from seesaw.diagnostics.rank import Rank, measure_rank
from seesaw.features.attributes import build_attributes
from seesaw.graph import Graph, as_text
from seesaw.tasks.nodes import label_codes, ordered_classes
from seesaw.trials.leaks import suspected_labels

GUIDE_CAVEAT = (
    "These are rules of thumb from Section 5 of the SEESAW paper, and they often pick wrongly. "
    "`seesaw compare` puts them to the test."
)
# The paper gives no thresholds. Its GNNs collapse at 1% of the attributes, some 5 to 87 columns.
_RICH_RANK = 64
_HOMOPHILIC = 0.25
_RANK_SAMPLE = 2000
_WIDTH = 128


def inspect_graph(graph: Graph, label: str | None) -> dict[str, Any]:
    label = label or graph.label
    classes: dict[str, int] = {}
    homophily = None
    leave_out, warnings = ([label], []) if label else suspected_labels(graph)
    attributes = build_attributes(graph, leave_out)
    notes = [*graph.notes, *warnings, *attributes.notes]
    if "image" in graph.roles.values():
        notes[len(graph.notes) :] = [
            *warnings,
            "Images are not encoded here, so no figure counts them.",
        ]
    if label:
        texts = as_text(graph.column(label))
        names = ordered_classes(texts)
        codes = label_codes(texts, names)
        classes = dict(zip(names, np.bincount(codes[codes >= 0]).tolist(), strict=True))
        homophily = measure_homophily(graph.adjacency, codes)
    columns = 0 if attributes.is_stand_in else attributes.matrix.shape[1]
    rank = measure_rank(attributes.matrix, _RANK_SAMPLE) if columns else None
    degrees = graph.degrees
    return {
        "name": graph.name,
        "nodes": graph.num_nodes,
        "edges": graph.num_edges,
        "directed": graph.directed,
        "weighted": graph.weighted,
        "isolated": int(np.sum(degrees == 0)),
        "components": int(connected_components(graph.adjacency, directed=False)[0]),
        "degree": {
            "mean": float(degrees.mean()),
            "median": float(np.median(degrees)),
            "max": int(degrees.max()),
        },
        "columns": {**graph.roles, **({label: "label"} if label else {})},
        "attributes": columns,
        "attribute_rank": rank and asdict(rank),
        "classes": classes,
        "homophily": homophily and asdict(homophily),
        "guide": [
            _attribute_rule(rank),
            _homophily_rule(homophily),
            _rule(
                "new nodes",
                "gnn",
                "if the graph will grow. A shallow method has vectors only for "
                f"the {graph.num_nodes:,} nodes that it was trained on.",
            ),
            _parameter_rule(graph.num_nodes, attributes.matrix.shape[1]),
        ],
        "guide_caveat": GUIDE_CAVEAT,
        "notes": notes,
    }


def _rule(question: str, favours: str | None, reason: str) -> dict[str, str | None]:
    return {"question": question, "favours": favours, "reason": reason}


def _attribute_rule(rank: Rank | None) -> dict[str, str | None]:
    if rank is None:
        return _rule(
            "attributes", "shallow", "as there are none, and a GNN's vectors would collapse."
        )
    rich = rank.rank >= _RICH_RANK
    judgement = "rich" if rich else "so few that a GNN's vectors may collapse"
    return _rule(
        "attributes",
        "gnn" if rich else "shallow",
        f"as {rank.width:,} attributes of rank {rank.rank:,} are {judgement} "
        f"(the line is rank {_RICH_RANK}).",
    )


def _homophily_rule(homophily: Homophily | None) -> dict[str, str | None]:
    if homophily is None:
        return _rule("homophily", None, "as it takes linked nodes with a --label to measure it.")
    high = homophily.adjusted >= _HOMOPHILIC
    return _rule(
        "homophily",
        "gnn" if high else "shallow",
        f"as at an adjusted homophily of {homophily.adjusted:.2f} aggregation should "
        f"{'help' if high else 'hurt many nodes'} (the line is {_HOMOPHILIC}).",
    )


def _parameter_rule(nodes: int, columns: int) -> dict[str, str | None]:
    shallow, gnn = nodes * _WIDTH, (columns + _WIDTH + 2) * _WIDTH
    return _rule(
        "parameters",
        "gnn" if gnn < shallow else "shallow",
        f"if memory is short. At width {_WIDTH}, a table has {shallow:,} parameters and a "
        f"two-layer GCN {gnn:,}.",
    )
