"""The weights, the attributes, the labels and the times of the edges, from all their lists."""

from dataclasses import replace

import numpy as np
import polars as pl

from seesaw.arrays import Array
from seesaw.data.dataset import ALWAYS
from seesaw.data.io.cells import parsed
from seesaw.data.io.options import ReadOptions
from seesaw.data.io.roles import infer
from seesaw.data.io.table import RawTable
from seesaw.data.io.times import read_times
from seesaw.data.io.typed import kinds
from seesaw.data.io.typed.edge_lists import EdgeList, found
from seesaw.data.reading import ColumnReading, Role
from seesaw.errors import SeesawError, counted
from seesaw.notes import Message

_MOST_LOST = 0.05  # of the times; more shows a column that is misread


def edge_weights(lists: list[EdgeList]) -> Array | None:
    if all(each.records.weights is None for each in lists):
        return None
    parts = ((each.records.weights, len(each.types)) for each in lists)
    return np.concatenate([np.ones(count) if own is None else own for own, count in parts])


def edge_columns(
    lists: list[EdgeList], options: ReadOptions, log: RawTable
) -> tuple[pl.DataFrame, dict[str, Role], dict[str, ColumnReading]]:
    """Return the edges' columns, the roles of the attributes among them, and how they were read."""
    frames = []
    for each in lists:
        own = {n: c for n in options.edge_columns if (c := found(each.table, n)) is not None}
        others = each.table.frame.drop({*each.end_names, *(c.name for c in own.values())})
        # The first column only keeps the count of rows, where there is no other.
        frames.append(pl.DataFrame({"\0": each.types} | others.to_dict() | own))
    frame = kinds.one_below_another(frames).drop("\0")
    readings, known = dict[str, ColumnReading](), options.like.edge_columns
    for name in dict.fromkeys([*options.edge_attributes, *filter(None, [options.edge_label])]):
        if name not in frame.columns:
            continue
        how = known.get(name) or infer(frame[name], log)
        if name in options.text:
            how = ColumnReading("text")
        elif how.role in ("id", "split", "image"):  # it was asked for, so it is not left out
            how = ColumnReading(
                "number" if how.role == "id" and _is_numeric(frame[name]) else "category"
            )
        if name == options.edge_label and not (how.role == "number" and how.decimal == ","):
            continue  # a label keeps its spelling
        frame, readings[name] = frame.with_columns(parsed(frame[name], how, log).alias(name)), how
    roles = {name: readings[name].role for name in options.edge_attributes}
    if roles:
        said = ", ".join(f"{name!r} ({role})" for name, role in roles.items())
        log.note("edge-columns", "Columns on the edges: {columns}.", columns=said)
    return frame, roles, readings


def _is_numeric(column: pl.Series) -> bool:
    return column.cast(pl.Float64, strict=False).count() == column.count()


def edge_times(
    lists: list[EdgeList], options: ReadOptions, readings: dict[str, ColumnReading], log: RawTable
) -> tuple[Array | None, Array]:
    """Return each edge's time, and whether it lost its own and was put after all the others."""
    if not (name := options.edge_time):
        return None, np.zeros(0, bool)
    parts, lost = list[Array](), list[Array]()
    key = f"{name} as a time"  # the column may be an attribute too
    for each in lists:
        times, table = np.full(len(each.types), np.nan), replace(each.table, notes=log.notes)
        if (column := found(table, name)) is not None:
            usual = options.like.edge_columns.get(key)
            times, readings[key] = read_times(column, table, usual, most_lost=_MOST_LOST)
        # A whole type of edge may have no time, as a catalogue beside a log has none.
        is_timed = each.types.is_in(each.types.filter(~np.isnan(times)).unique().implode())
        is_lost = np.isnan(times) & is_timed.to_numpy()
        facts = {"place": table.place(int(is_lost.argmax())), "column": name}
        if is_lost.sum() > _MOST_LOST * int(is_timed.sum()):
            template = (
                "The time on {place} of {file} is blank. Fill in {column!r}, or remove that row."
            )
            raise table.error(template, **facts)
        if is_lost.any():
            template = (
                "{edges} in {file} have no time, from {place} on. They are put after all the "
                "others, and their labels are not used."
            )
            table.note(
                "undated-edges", template, edges=counted(int(is_lost.sum()), "edge"), **facts
            )
        parts, lost = [*parts, times], [*lost, is_lost]
    if np.isnan(times := np.concatenate(parts)).all():
        raise SeesawError(Message("Column {name!r} is blank. Name another `edge_time`.", name=name))
    is_lost = np.concatenate(lost)
    return np.where(is_lost, np.nanmax(times), np.nan_to_num(times, nan=ALWAYS)), is_lost
