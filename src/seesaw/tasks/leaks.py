"""Finding the columns that would let the label into the attributes."""

from collections.abc import Iterator

import numpy as np
import polars as pl

from seesaw.arrays import Array
from seesaw.data.graph import Graph
from seesaw.notes import Note

_LABEL_NAMES = ("label", "labels", "class", "target", "y")
_COPY_AGREEMENT = 0.98
_LEAST_NODES_TO_SUSPECT = 20
_CELLS_AT_ONCE = 1 << 22
_FIRST = 100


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
    most_wrong = (1 - _COPY_AGREEMENT) * (1 - chance) * len(val) + 1e-9
    for frame in _in_groups(graph, label, ("number", "category", "text")):
        hashes = frame.select(pl.all().hash()).to_numpy().T
        for column, values in zip(frame.columns, hashes, strict=True):
            if _least_wrong(values, labels, train, val) > most_wrong:  # as nearly all columns are
                continue
            cells = pl.DataFrame({"value": values, "label": labels})
            usual = cells[train].group_by("value").agg(guess=pl.col("label").mode().min())
            tried = cells[val].join(usual, on="value")
            if len(val) - (tried["label"] == tried["guess"]).sum() <= most_wrong:
                warnings.append(_gives_away(column))
    return warnings


def _least_wrong(values: Array, labels: Array, train: Array, val: Array) -> int:
    """Return a lower bound on the mistakes of any table from values to classes.

    A value that comes with a second class costs one, and so does a value that training lacks.
    """
    pairs = _distinct(values[val] + labels[val].astype(np.uint64))
    known, asked = np.sort(values[train]), values[val]
    unseen = known[np.searchsorted(known, asked).clip(max=len(known) - 1)] != asked
    return max(pairs - _distinct(asked), int(unseen.sum()))


def _distinct(values: Array) -> int:
    return int(np.count_nonzero(np.diff(np.sort(values)))) + 1


def _in_groups(graph: Graph, label: str, roles: tuple[str, ...]) -> Iterator[pl.DataFrame]:
    """Yield the other columns of these roles, as many at a time as take little memory."""
    names = [column for column, role in graph.roles.items() if role in roles and column != label]
    width = _CELLS_AT_ONCE // graph.num_nodes + 1
    for first in range(0, len(names), width):
        yield pl.DataFrame([graph.nodes[name] for name in names[first : first + width]])


def value_copies(graph: Graph, label: str, labels: Array, train: Array) -> list[Note]:
    """Return a warning for each column that puts the training nodes in the label's order."""
    if len(train) < _LEAST_NODES_TO_SUSPECT:
        return []
    warnings = []
    for frame in _in_groups(graph, label, ("number",)):
        matrix = frame[train].cast(pl.Float64, strict=False).to_numpy().T
        for column, values in zip(frame.columns, matrix, strict=True):
            is_filled = ~np.isnan(values)
            values, truth = values[is_filled], labels[train][is_filled]
            # The first nodes rule out nearly every column.
            if _agreement(values[:_FIRST], truth[:_FIRST]) < 0.7:
                continue
            both = pl.DataFrame({"value": values, "label": truth})
            correlation = pl.corr("value", "label", method="spearman").abs().fill_nan(0)
            if both.select(correlation > 0.999).item():
                warnings.append(_gives_away(column))
    return warnings


def _agreement(first: Array, second: Array) -> float:
    """Return how far two columns rise and fall together from row to row, or oppositely: 0 to 1."""
    steps = np.sign(first[1:] - first[:-1]) * np.sign(second[1:] - second[:-1])
    return float(abs(steps.sum()) / moves) if (moves := np.count_nonzero(steps)) else 1.0


def _gives_away(column: str) -> Note:
    return Note.warning(
        "label-copy",
        "column {column!r} gives away the label. If it won't be known when you predict, add "
        "`ignore={column}`.",
        column=column,
    )
