"""Finding the columns that would let the label into the attributes."""

from collections.abc import Iterator

import numpy as np
import polars as pl

from seesaw.arrays import Array, unique
from seesaw.data.dataset import ALWAYS
from seesaw.data.graph import Graph
from seesaw.data.hindsight import Futures, is_state
from seesaw.data.io.table import RawTable
from seesaw.data.io.times import read_times
from seesaw.data.names import is_plan_name
from seesaw.data.table import Table
from seesaw.data.times import DAY, are_days
from seesaw.notes import Note

_LABEL_NAMES = ("label", "labels", "class", "target", "y")
_COPY_AGREEMENT = 0.98
_LEAST_NODES_TO_SUSPECT = 20
_CELLS_AT_ONCE = 1 << 22
_FIRST, _MOST_TOTALS, _MODE_ROWS = 100, 200, 10_000
_ATTRIBUTES = "number", "category", "text", "date", "list"


def suspected_labels(table: Table, label: str | None) -> tuple[list[str], list[Note]]:
    """Return the columns to keep out of the attributes when none is predicted, and warnings."""
    suspects = [c for c in table.frame.columns if c.lower() in _LABEL_NAMES and c != label]
    suspects = [column for column in suspects if table.roles.get(column) not in ("ignored", "id")]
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


def class_copies(table: Table, label: str, labels: Array, train: Array, val: Array) -> list[Note]:
    """Return a warning for each column whose value on a validation node tells its class."""
    if len(train) + len(val) < _LEAST_NODES_TO_SUSPECT:
        return []
    chance, warnings = np.bincount(labels[val]).max() / len(val), []
    most_wrong = (1 - _COPY_AGREEMENT) * (1 - chance) * len(val) + 1e-9
    for frame in _in_groups(table, label, ("number", "category", "text")):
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


def _in_groups(table: Table, label: str, roles: tuple[str, ...]) -> Iterator[pl.DataFrame]:
    """Yield the other columns of these roles, as many at a time as take little memory."""
    names = [column for column, role in table.roles.items() if role in roles and column != label]
    width = _CELLS_AT_ONCE // table.height + 1
    for first in range(0, len(names), width):
        yield pl.DataFrame([table.frame[name] for name in names[first : first + width]])


def value_copies(table: Table, label: str, labels: Array, train: Array) -> list[Note]:
    """Return a warning for each column that puts the training nodes in the label's order."""
    if len(train) < _LEAST_NODES_TO_SUSPECT:
        return []
    warnings = []
    for frame in _in_groups(table, label, ("number",)):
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
    return _left_out("label-copy", column, "gives away the label")


def _left_out(code: str, column: str, reason: str) -> Note:
    template = (
        "column {column!r} {reason}, so it is left out. If it will be known when you predict, "
        "`keep={column}` puts it back."
    )
    return Note.warning(code, template, column=column, reason=reason)


def _inputs(table: Table, *roles: str) -> list[pl.Series]:
    return [table.frame[name] for name, role in table.roles.items() if role in roles]


def blank_with_label(table: Table, label: str) -> list[Note]:
    """Return a note on each column that is blank just where the label is, or is not yet known."""
    columns = [c for c in _inputs(table, *_ATTRIBUTES) if c.name != label and c.has_nulls()]
    is_blank = table.column(label).is_null().to_numpy()
    if not (columns and is_blank.any()):
        return []
    # A node of another kind, or one that no table lists, is blank in both for a harmless reason.
    filled = table.frame.select(pl.sum_horizontal(pl.all().is_not_null())).to_series().to_numpy()
    is_peer = filled > 0
    if table.has_kinds and (kinds := table.kinds) is not None:
        is_peer = kinds.is_in(kinds.filter(~is_blank).unique().implode()).to_numpy() & (filled > 1)
    flags = ((c.name, c.is_null().to_numpy()[is_peer]) for c in columns)
    return [
        _left_out("label-copy", name, "is blank where the label is")
        for name, own in flags
        if _are_alike(own, is_blank[is_peer])
    ]


def set_for_one_class(
    table: Table, label: str, classes: Array, rows: Array, *, is_timed: bool
) -> list[Note]:
    """Return a note on each column that is filled, or blank, for just one of two classes.

    Where rows have times, so that a cell may follow the label, its usual value counts as a blank.
    """
    if len(unique(classes[rows])) != 2:
        return []
    is_first, found = classes[rows] == classes[rows].min(), []
    for column in _inputs(table, *_ATTRIBUTES):
        ways = [column.is_null(), column.is_not_null()] if column.has_nulls() else []
        if is_timed and table.roles[column.name] in ("number", "category"):
            ways.append(column.ne_missing(column[rows[-_MODE_ROWS:]].mode().sort().head(1)))
        flags = (way.to_numpy()[rows] for way in ways if column.name != label)
        if any(_marks(own, is_first) or _marks(own, ~is_first) for own in flags):
            found.append(_gives_away(column.name))
    return found


def _marks(flags: Array, is_member: Array) -> bool:
    """Return whether a flag is set for most of a class, and for next to nothing else."""
    inside, outside = np.sum(flags & is_member), np.sum(flags & ~is_member)
    # Any flag at all is set mostly for a class that holds nearly all rows.
    fewer = min(inside, np.sum(~is_member))
    is_most = inside >= (0.5 if is_member.mean() < 0.6 else 0.95) * is_member.sum()
    return bool(is_most and fewer >= _LEAST_NODES_TO_SUSPECT / 2 and outside <= 0.05 * fewer)


def _are_alike(first: Array, second: Array) -> bool:
    """Return whether two flags nearly always agree, where they are set and where they are not."""
    fewer = min(second.sum(), (~second).sum())
    return bool(fewer >= _LEAST_NODES_TO_SUSPECT / 2 and np.sum(first != second) <= 0.05 * fewer)


def later_dates(table: Table, times: Array, label_time: str | None) -> list[Note]:
    """Return a note on each column of dates that lie after their own row's time."""
    found = [c for c in [label_time] if c and table.roles.get(c) in _ATTRIBUTES]
    for column in _inputs(table, "date"):
        if column.name != label_time and not is_plan_name(column.name):
            dates = read_times(column, RawTable(column.name, table.frame), None, most_lost=1)[0]
            lags = (dates - times)[~np.isnan(dates) & (times > ALWAYS)]
            if np.sum(lags > (DAY if are_days(times) else 60)) > 0.01 * len(lags):
                found.append(column.name)
    return [_left_out("filled-in-later", c, "holds dates after its row's own time") for c in found]


def totals(graph: Graph, labels: Array | None = None) -> list[Note]:
    """Return a note on each column of the nodes that knows their later edges, or their `labels`."""
    dataset, found = graph.dataset, dict[str, None]()
    columns = [
        column.cast(pl.Float64, strict=False) if graph.roles[column.name] == "number" else column
        for column in _inputs(graph.node_table, "number", "category")
        if graph.roles[column.name] == "number" or is_state(column)
    ]
    if not (columns and dataset and dataset.num_edges) or (times := dataset.times) is None:
        return []
    rows = np.flatnonzero((times > ALWAYS) & (True if labels is None else ~np.isnan(labels)))
    born = None
    if dataset.node_times is not None:
        born = np.where(dataset.node_times > ALWAYS, dataset.node_times, np.inf)
    values = [] if labels is None else [(labels[rows] - labels[rows].min(initial=0), True)]
    for nodes in dataset.ends[rows].T:
        futures = Futures(nodes, times[rows], graph.num_nodes, born, values)
        found |= dict.fromkeys(cells.name for cells in futures.known_to(columns[:_MOST_TOTALS]))
    reason = "tells about its nodes' later edges, as a total or a last state would"
    return [_left_out("filled-in-later", name, reason) for name in found]
