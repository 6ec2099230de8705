"""Labels that come as an array, a series or a dict, and not as a column of the data."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from seesaw.data.columns import as_text, as_whole_numbers, rows_of
from seesaw.data.graph import Graph
from seesaw.data.io.formats.objects import as_array
from seesaw.data.io.table import series_of
from seesaw.data.io.tables import is_from, open_table
from seesaw.data.reading import Role
from seesaw.errors import SeesawError, a_few, counted
from seesaw.notes import Message


def as_column(labels: Any) -> pl.Series:
    """Return the labels, with a blank for each None or NaN. Rows of 0 and 1 are sets of classes."""
    if isinstance(labels, Mapping):
        labels = list(labels.values())
    if is_from(labels, "pandas") and labels.ndim == 1:
        frame = labels.to_frame(str(labels.name or "label")).reset_index(drop=True)
        labels = open_table(frame, "the labels").frame[:, 0]
    elif isinstance(labels, list | tuple):
        labels = series_of("label", labels)
    elif not isinstance(labels, pl.Series):
        values = np.squeeze(as_array(labels))
        if values.ndim == 2 and np.isin(values, (0, 1)).all():
            labels = series_of("label", [np.flatnonzero(row) for row in values])
        elif values.ndim == 1:
            labels = (series_of if values.dtype == object else pl.Series)("label", values)
        else:
            raise SeesawError(Message("Give `label` a column's name, or one label for each node."))
    column: pl.Series = labels.alias(labels.name or "label")
    return column.fill_nan(None) if column.dtype.is_float() else column


def free_name(labels: pl.Series, frame: pl.DataFrame) -> str:
    """Return a name for the labels. They take the place of the column that they came from."""
    if (name := labels.name) != "label":
        return name
    while name in frame.columns and not as_text(frame[name]).equals(as_text(labels)):
        name += "_"
    return name


def with_labels(graph: Graph, labels: Any) -> Graph:
    """Return the graph with these labels as a column, which is its `label`."""
    column = as_column(labels)
    ids = _ids_of(labels, graph, len(column))
    if len(odd := ids.filter(~ids.is_in(graph.ids) & column.is_not_null())) == column.count():
        template = "No label is for a node. They are for {odd}, and the nodes are {ids}."
        raise SeesawError(Message(template, odd=a_few(odd, 3), ids=a_few(graph.ids, 3)))
    if repeated := a_few(ids.filter(ids.is_duplicated()).unique(maintain_order=True)):
        raise SeesawError(f"There are several labels for {repeated}. Give each node one.")

    def placed(plain: Graph) -> Graph:
        own = column.gather(pl.Series(rows_of(pl.Series(plain.ids), ids)).replace(-1, None))
        name = free_name(own, plain.nodes)
        role: Role = "number" if own.dtype.is_numeric() else "category"
        reread = plain.reread
        return replace(
            plain,
            nodes=pl.DataFrame(plain.nodes.to_dict() | {name: own}),
            roles={**plain.roles, name: "list" if own.dtype == pl.List else role},
            label=name,
            reread=reread and (lambda reading: placed(reread(reading))),
        )

    return placed(graph)


def _ids_of(labels: Any, graph: Graph, count: int) -> pl.Series:
    """Return the node of each label."""
    if isinstance(labels, Mapping):
        return as_text(series_of("id", list(labels)))
    ids = pl.Series(graph.ids)
    if is_from(labels, "pandas") and type(labels.index).__name__ != "RangeIndex":
        index = as_text(series_of("id", list(labels.index)))
        # A frame that was filtered or shuffled leaves an index of row numbers, which has no name.
        is_of_rows = labels.index.name is None and labels.index.dtype.kind in "iu"
        is_of_table = count == len(ids) and graph.reading.id not in (None, "(index)")
        if not (is_of_rows and is_of_table):
            return index
        if (
            not index.equals(ids)
            and index.is_in(graph.ids).all()
            and labels.name not in graph.nodes
        ):
            raise _ambiguous("their index")
    numbers, places = as_whole_numbers(ids), pl.int_range(count, eager=True)
    are_places = numbers.dtype.is_integer() and numbers.is_between(0, count - 1).all()
    if count > len(ids) and are_places:
        return as_text(places)
    if count != len(ids):
        raise SeesawError(
            f"There are {counted(count, 'label')} for {counted(len(ids), 'node')}. Name one "
            "column, or give a label for each of graph.ids, or a dict or a pandas Series by id."
        )
    if are_places and not numbers.is_sorted() and "nodes" not in graph.arguments:
        raise _ambiguous("their places")
    return ids


def _ambiguous(what: str) -> SeesawError:
    return SeesawError(
        f"The labels may be in the order of graph.ids, or {what} may be the ids, and the two "
        "differ. Give a dict from each id to its label."
    )
