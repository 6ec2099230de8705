"""Facts about a graph before any training, and SEESAW's rules of thumb applied to them."""

from dataclasses import asdict
from typing import Any

import numpy as np
from scipy.sparse.csgraph import connected_components

from seesaw.data.graph import Graph
from seesaw.data.schema import describe_schema
from seesaw.features.attributes import node_attributes
from seesaw.features.diagnostics.guide import GUIDE_CAVEAT, guide
from seesaw.features.diagnostics.homophily import measure_homophily
from seesaw.features.diagnostics.rank import measure_rank
from seesaw.notes import Note
from seesaw.tasks.base import Question
from seesaw.tasks.catalogue import task_of_column
from seesaw.tasks.leaks import suspected_labels

_RANK_SAMPLE = 2000


def inspect_graph(graph: Graph, label: str | None, edge_label: str | None = None) -> dict[str, Any]:
    label = graph.column(label).name if label else graph.label
    classes: dict[str, int] = {}
    homophily = None
    leave_out, warnings = ([label], []) if label else suspected_labels(graph.node_table, None)
    attributes = node_attributes(graph, leave_out)
    notes = [*graph.notes, *warnings, *attributes.notes]
    if "image" in graph.roles.values():
        notes[len(graph.notes) :] = [
            *warnings,
            Note("images-left-out", "Images are not encoded here, so no figure counts them."),
        ]
    if label:
        task = task_of_column(graph.node_table, label)
        labels, spelling_notes = task.read_labels(graph.node_table, Question(label))
        notes += spelling_notes
        classes, codes = task.class_sizes(labels)
        homophily = None if codes is None else measure_homophily(graph.adjacency, codes)
    elif edge_label:
        task = task_of_column(edges := graph.edge_table, edge_label)
        classes = task.class_sizes(task.read_labels(edges, Question(edge_label))[0])[0]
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
        "schema": describe_schema(graph),
        "attributes": columns,
        "attribute_rank": rank and {k: v for k, v in vars(rank).items() if k != "spectrum"},
        "classes": classes,
        "homophily": homophily and asdict(homophily),
        "guide": guide(rank, homophily, graph.num_nodes, attributes.matrix.shape[1]),
        "guide_caveat": GUIDE_CAVEAT,
        "notes": notes,
    }
