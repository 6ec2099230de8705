"""Inferring what each column of a node table is, and how its text is written."""

import re
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from seesaw.data.columns import NO_NUMBER, SPLIT_WORDS
from seesaw.data.graph import Graph
from seesaw.data.io.cells import as_lists, parsed
from seesaw.data.io.dates import as_dates, date_format
from seesaw.data.io.hints import note_unused_in_nodes
from seesaw.data.io.nodes import NodeRecords
from seesaw.data.io.numbers import CODE, as_numbers, decimal_mark, plain_numbers, warn_of_thousands
from seesaw.data.io.options import ReadOptions
from seesaw.data.io.table import RawTable
from seesaw.data.reading import ColumnReading, Role
from seesaw.errors import a_few, counted

_IMAGE = r"(?i)\.(?:png|jpe?g|gif|bmp|webp|tiff?)$"
_ID_NAME = re.compile(r"(?i:(?:^|[\W_])(?:id|index|key))$|[a-z]I[dD]$|^column_1$|^Unnamed: 0$")
_SPECIAL_NAME = re.compile(f"{_ID_NAME.pattern}|:IGNORE$")
_NEARLY_A_NUMBER = r"^[\p{Dash}+(\p{Sc}\s]*\d[\d.,'\s]*[-%)\p{Sc}]?$"
_FEW_VALUES = 20
_TITLES: dict[Role, str] = {
    "number": "numbers",
    "category": "categories",
    "text": "text",
    "date": "dates",
    "list": "lists",
    "split": "split",
    "image": "images",
    "time": "time",
    "id": "other ids (not used)",
    "ignored": "ignored",
}


def with_columns(
    graph: Graph, table: RawTable, records: list[NodeRecords], options: ReadOptions
) -> Graph:
    """Return the graph with the parsed columns of `table`, which was joined from `records`."""
    given: list[tuple[Role, Any]] = [("text", options.text), ("ignored", options.ignore)]
    given += [("image", [options.image]), ("split", [options.split])]
    given += [("time", [options.node_time])]
    known = {table.column(c).name: ColumnReading(r) for r, names in given for c in names if c}
    known, readings, columns, raw = {**options.like.columns, **known}, {}, [], []
    plain = plain_numbers(table.frame)
    for column in table.frame:
        name = column.name
        if name not in known and name in plain and not _SPECIAL_NAME.search(name):
            readings[name] = ColumnReading("number", plain[name])
            columns.append(column)
            continue
        how = readings[name] = known.get(name) or infer(column, table)
        columns.append(parsed(column, how, table))
        if columns[-1] is not column and not columns[-1].equals(column, check_dtypes=True):
            raw.append(column)
    roles = {name: how.role for name, how in readings.items()}
    groups = {role: [name for name in roles if roles[name] == role] for role in _TITLES}
    if listed := [f"{_TITLES[role]}: {a_few(c, 8)}" for role, c in groups.items() if c]:
        table.note("columns", "Columns: {roles}.", roles="; ".join(listed))
    note_unused_in_nodes({n: r for n, r in roles.items() if n not in options.like.columns}, table)
    split = _split_column(table, groups["split"], options)
    homes = (r for r in records if {*groups["image"]} & {*r.table.frame.columns})
    reading = replace(graph.reading, id=records[0].row_ids.name, split=split, columns=readings)
    graph = replace(graph, nodes=pl.DataFrame(columns), raw=pl.DataFrame(raw), roles=roles)
    return replace(graph, split=split, folder=next(homes, records[0]).table.folder, reading=reading)


def _split_column(table: RawTable, found: list[str], options: ReadOptions) -> str | None:
    if options.split or options.like.split in found:
        return table.column(options.split).name if options.split else options.like.split
    if len(found) == 1:
        template = (
            "Column {column!r} is taken as the split. Add `ignore={column}` to draw a random one."
        )
        table.note("split-column", template, column=found[0])
        return found[0]
    if found:
        template = "{columns} all look like splits. Choose one with `split`."
        table.warn("several-splits", template, columns=a_few(found))
    return None


def infer(column: pl.Series, table: RawTable) -> ColumnReading:
    kind = column.dtype
    if column.name.endswith(":IGNORE") or not column.count():
        return ColumnReading("ignored")
    if kind in (pl.List(pl.String), pl.List(pl.Int64), pl.List(pl.Int32)):
        return ColumnReading("list" if column.explode().count() else "ignored")
    if kind in (pl.Date, pl.Datetime):
        return ColumnReading("date")
    if kind.is_nested() or kind.is_temporal() or kind in (pl.Binary, pl.Object):
        return ColumnReading("ignored")
    if kind.is_numeric():
        return ColumnReading(_numeric_role(column.cast(pl.Float64)))
    values = column.cast(pl.String).replace("", None).drop_nulls()
    if values.is_empty():
        return ColumnReading("ignored")
    numbers = as_numbers(values, decimal := decimal_mark(column, table))
    odd = values.filter(numbers.is_null()).unique(maintain_order=True)
    is_code = values.str.contains(CODE).any()
    missing = set(odd.str.to_lowercase())
    if kind == pl.String and numbers.count() and missing <= set(NO_NUMBER) and not is_code:
        if decimal == ".":
            warn_of_thousands(values, table)
        role = _numeric_role(numbers.extend_constant(None, len(column) - len(values)))
        return ColumnReading(role, decimal, missing=tuple(sorted(missing)))
    if len(odd) and values.str.contains(_NEARLY_A_NUMBER).sum() > 0.7 * len(values):
        template = (
            "Column {column!r} is not read as numbers because of {cells}. If it should be, write "
            "them as plain numbers or leave them blank."
        )
        if not date_format(values):
            table.note("not-numbers", template, column=column.name, cells=a_few(odd, 3))
    return _of_text(values, table)


def _numeric_role(numbers: pl.Series) -> Role:
    is_key = _ID_NAME.search(numbers.name) and (numbers == numbers.round()).all()
    is_key = is_key and numbers.n_unique() > 0.95 * max(numbers.count(), len(numbers) / 4)
    return "id" if is_key else "number"


def _of_text(values: pl.Series, table: RawTable) -> ColumnReading:
    distinct, lowered = values.unique(), values.str.to_lowercase()
    parts = set(lowered.unique().replace(SPLIT_WORDS))
    # A stray value must not turn the split into an attribute: the task names it instead.
    if parts <= set(SPLIT_WORDS) or (lowered.n_unique() <= 6 and {"train", "test"} <= parts):
        return ColumnReading("split")
    if values.str.contains(_IMAGE).all():
        return ColumnReading("image")
    is_gap = lowered.is_in(NO_NUMBER)
    if not is_gap.all() and (layout := date_format(values.filter(~is_gap))):
        is_odd = as_dates(values, layout).is_null()
        if len(odd := values.filter(is_odd & ~is_gap)):
            template = "In {count} of column {column!r}, there is no date: {cells}."
            facts = {"count": counted(len(odd), "cell"), "cells": a_few(odd.unique().sort(), 3)}
            table.note("no-time", template, column=values.name, **facts)
        missing = tuple(sorted(set(lowered.filter(is_odd))))
        return ColumnReading("date", date_format=layout, missing=missing)
    if values.name.endswith(":LABEL") and distinct.str.contains(";").any():  # from Neo4j
        return ColumnReading("list", separator=";")
    if distinct.str.contains("|", literal=True).any():
        items = as_lists(distinct, "|").explode().drop_nulls()
        # The items of lists are short, and turn up in other company. The parts of titles do not.
        if 2 * items.is_duplicated().sum() > len(items) and _words(items) < 3:
            return ColumnReading("list", separator="|")
    varied = len(distinct) > max(len(values) / 2, _FEW_VALUES)
    if _words(values) >= (1.5 if varied else 8):
        return ColumnReading("text")
    if varied and len(distinct) > 0.95 * len(values):
        return ColumnReading("id")
    if parts <= {"true", "false"} and len(parts) == len(distinct):
        return ColumnReading("category", booleans=tuple(distinct.sort()))
    is_padded = distinct.str.contains(rf"^\d{{{min(len(values[0]), 99)}}}$").all()
    return ColumnReading("category", digits=len(values[0]) if is_padded else None)


def _words(texts: pl.Series) -> float:
    return float(np.mean(texts.str.count_matches(r"\S+").to_numpy()))
