"""A description of a dataset: its kinds of nodes, its relations, and its events over time."""

from typing import Any

import numpy as np
import polars as pl

from seesaw.arrays import unique
from seesaw.data.dataset import ALWAYS, Dataset
from seesaw.data.graph import Graph
from seesaw.data.times import are_dates, shown
from seesaw.errors import counted
from seesaw.notes import Note

_PERIODS = 40


def describe_schema(graph: Graph) -> dict[str, Any] | None:
    """Return the kinds, the relations and the timeline as plain data, or None for a plain graph."""
    if (dataset := graph.dataset) is None:
        return None
    kinds = dataset.node_types.rename("name").value_counts(name="nodes")
    counts = 1 if dataset.stands_for is None else dataset.stands_for
    relations = dataset.relations().with_columns(edges=counts).group_by(pl.exclude("edges")).sum()
    return {
        "node_types": kinds.sort("nodes", "name", descending=[True, False]).to_dicts(),
        "edge_types": relations.sort(-pl.col("edges").cast(int), *relations.columns).to_dicts(),
        "edge_columns": dict(dataset.roles),
        "timeline": _timeline(dataset),
    }


def schema_note(graph: Graph) -> Note:
    schema = describe_schema(graph)
    assert schema is not None
    kinds = [f"{kind['name']} ({kind['nodes']:,})" for kind in schema["node_types"] if kind["name"]]
    facts = {
        "records": counted(sum(each["edges"] for each in schema["edge_types"]), "edge record"),
        "relations": counted(len(schema["edge_types"]), "relation"),
        "kinds": f" Kinds of node: {', '.join(kinds[:8])}{', ...' * bool(kinds[8:])}."
        * bool(kinds),
        "span": "",
    }
    if line := schema["timeline"]:
        facts["span"] = f", from {line['first']} to {line['last']}"
    return Note(
        "schema", "Kept all {records} with their direction, in {relations}{span}.{kinds}", **facts
    )


def _timeline(dataset: Dataset) -> dict[str, Any] | None:
    """Count the edges in periods of equal length, or the nodes if only they have times."""
    times = dataset.node_times if dataset.edge_times is None else dataset.edge_times
    if times is None or not len(times := times[times > ALWAYS]):
        return None
    counts, borders = np.histogram(times, min(_PERIODS, len(unique(times[:100_000]))))
    is_dated = are_dates(times)
    return {
        "of": "nodes" if dataset.edge_times is None else "edges",
        "are_dates": is_dated,
        "first": shown(times.min(), is_dated),
        "last": shown(times.max(), is_dated),
        "borders": borders.tolist(),
        "counts": counts.tolist(),
    }
