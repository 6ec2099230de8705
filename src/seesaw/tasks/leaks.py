"""Finding the columns that would let the label into the attributes."""

import numpy as np
import polars as pl

from seesaw.arrays import Array
from seesaw.data.columns import as_text
from seesaw.data.graph import Graph
from seesaw.notes import Note

_LABEL_NAMES = ("label", "labels", "class", "target", "y")
_COPY_AGREEMENT = 0.98
_LEAST_NODES_TO_SUSPECT = 20


def suspected_labels(graph: Graph, label: str | None) -> tuple[list[str], list[Note]]:
    """Return the columns to keep out of the attributes when none is predicted, and warnings."""
    suspects = [c for c in graph.nodes.columns if c.lower() in _LABEL_NAMES and c != label]
    suspects = [column for column in suspects if graph.roles.get(column) not in ("ignored", "id")]
    warnings = [
        Note.warning(
            "suspected-label",
            "column {column!r} looks like a label, so it is not an attribute. Rename it if it "
            "should be one.",
            column=column,
        )
        for column in suspects
    ]
    return suspects + ([label] if label else []), warnings


def class_copies(graph: Graph, label: str, labels: Array, train: Array, val: Array) -> list[Note]:
    """Return a warning for each column whose value on a validation node tells its class."""
    if len(train) + len(val) < _LEAST_NODES_TO_SUSPECT:
        return []
    chance, warnings = np.bincount(labels[val]).max() / len(val), []
    for column, role in graph.roles.items():
        if column == label or role not in ("number", "category", "text"):
            continue
        cells = pl.DataFrame({"value": as_text(graph.nodes[column]), "label": labels})
        usual = cells[train].group_by("value").agg(guess=pl.col("label").mode().min())
        tried = cells[val].join(usual, on="value")
        right = (tried["label"] == tried["guess"]).sum() / len(val)
        if right >= chance + _COPY_AGREEMENT * (1 - chance):
            warnings.append(_gives_away(column))
    return warnings


def value_copies(graph: Graph, label: str, labels: Array, train: Array) -> list[Note]:
    """Return a warning for each column that puts the training nodes in the label's order."""
    warnings = []
    for column, role in graph.roles.items():
        if role == "number" and column != label and len(train) >= _LEAST_NODES_TO_SUSPECT:
            values = as_text(graph.nodes[column]).cast(pl.Float64, strict=False)[train]
            both = pl.DataFrame({"value": values, "label": labels[train]})
            correlation = pl.corr("value", "label", method="spearman").abs().fill_nan(0)
            if both.select(correlation > 0.999).item():
                warnings.append(_gives_away(column))
    return warnings


def _gives_away(column: str) -> Note:
    return Note.warning(
        "label-copy",
        "column {column!r} gives away the label. If it won't be known when you predict, add "
        "`ignore={column}`.",
        column=column,
    )
