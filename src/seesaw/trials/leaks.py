"""Columns that would let the label into the attributes."""

import numpy as np
import polars as pl

from seesaw.data.columns import as_text
from seesaw.data.graph import Graph
from seesaw.tasks.nodes import NodeTask

_LABEL_NAMES = ("label", "labels", "class", "target", "y")
_COPY_AGREEMENT = 0.98
_LEAST_NODES_TO_SUSPECT = 20


def suspected_labels(graph: Graph) -> tuple[list[str], list[str]]:
    """The columns to keep out of the attributes when no label is named, and the notes with why."""
    suspects = [c for c in graph.nodes.columns if c.lower() in _LABEL_NAMES and c != graph.label]
    suspects = [column for column in suspects if graph.roles.get(column) not in ("ignored", "id")]
    warnings = [
        f"Warning: column {column!r} looks like a label, so it is not an attribute. "
        "Rename it if it should be one."
        for column in suspects
    ]
    return suspects + ([graph.label] if graph.label else []), warnings


def label_copies(graph: Graph, task: NodeTask) -> list[str]:
    """A warning for each column whose value on a validation node tells its label."""
    known = task.known
    if not known.has_classes:
        return _value_copies(graph, task) if task.kind == "regression" else []
    chance = np.bincount(known.val_labels).max() / len(known.val)
    if len(known.train) + len(known.val) < _LEAST_NODES_TO_SUSPECT:
        return []
    warnings = []
    for column, role in graph.roles.items():
        if column == task.label or role not in ("number", "category", "text"):
            continue
        cells = pl.DataFrame({"value": as_text(graph.nodes[column]), "label": task.labels})
        usual = cells[known.train].group_by("value").agg(guess=pl.col("label").mode().min())
        tried = cells[known.val].join(usual, on="value")
        right = (tried["label"] == tried["guess"]).sum() / len(known.val)
        if right >= chance + _COPY_AGREEMENT * (1 - chance):
            warnings.append(_gives_away(column))
    return warnings


def _value_copies(graph: Graph, task: NodeTask) -> list[str]:
    """Numeric columns that put the training nodes in the label's order."""
    train, warnings = task.known.train, []
    for column, role in graph.roles.items():
        if role == "number" and column != task.label and len(train) >= _LEAST_NODES_TO_SUSPECT:
            values = as_text(graph.nodes[column]).cast(pl.Float64, strict=False)[train]
            both = pl.DataFrame({"value": values, "label": task.known.train_labels})
            if both.select(
                pl.corr("value", "label", method="spearman").abs().fill_nan(0) > 0.999
            ).item():
                warnings.append(_gives_away(column))
    return warnings


def _gives_away(column: str) -> str:
    return (
        f"Warning: column {column!r} gives away the label. If it won't be known when you "
        f"predict, add --ignore {column}."
    )
