"""Examples as a graph with a node for each, whose attributes are its entity's own row."""

from dataclasses import asdict, replace
from typing import Any

import numpy as np
import polars as pl

from seesaw.arrays import Array, as_csr
from seesaw.data.database import Examples, schema_to_json
from seesaw.data.dataset import Dataset
from seesaw.data.graph import Graph
from seesaw.data.io.database.example_files import Asking
from seesaw.data.reading import Reading
from seesaw.data.times import DAY
from seesaw.notes import Note

_AT = " at "


def own_columns(asked: Examples) -> tuple[pl.DataFrame, dict[str, Any]]:
    """Return the entity's own row as each example could know it, and the role of each column."""
    columns, roles = [], {}
    for name, by in asked.own_tables():
        own, rows = (
            asked.database.schema[name],
            pl.Series(asked.own_rows(name, by)).replace(-1, None),
        )
        for column in own.inputs("number", "category", "text", "date", "time"):
            cells, role = (
                asked.database.tables[name][column].gather(rows).alias(f"{name}.{column}"),
                own.columns[column].role,
            )
            if role in ("date", "time"):  # a date says nothing until it has passed
                ages = asked.moments - cells.to_numpy()
                cells, role = (
                    pl.Series(cells.name, np.where(ages >= DAY * (role == "date"), ages, np.nan)),
                    "number",
                )
            columns.append(cells)
            roles[cells.name] = role
    return pl.DataFrame(columns), roles


def without_own_columns(asked: Examples, names: list[str]) -> Examples:
    """Return the examples with those of `own_columns` that have these names left out."""
    schema = asked.database.schema
    columns = (
        (table, column) for table, _ in asked.own_tables() for column in schema[table].columns
    )
    found = [own for own in columns if ".".join(own) in names]
    return replace(asked, database=asked.database.leaving_out(found))


def as_graph(asked: Examples, asking: Asking, notes: list[Note]) -> Graph:
    count, database, (nodes, roles) = len(asked), asked.database, own_columns(asked)
    key, time = (column.cast(pl.String) for column in asked.written)
    turn = pl.int_range(pl.len()).over("id")
    ids = (
        (key + _AT + time)
        .rename("id")
        .to_frame()
        .select(pl.when(turn > 0).then(pl.format("{} ({})", "id", turn + 1)).otherwise("id"))
    )
    kinds, none = pl.repeat("", count, dtype=pl.String, eager=True), np.empty((0, 2), np.int32)
    return Graph(
        ids[:, 0].to_list(),
        as_csr((count, count)),
        nodes=nodes,
        roles=roles,
        name=database.name,
        notes=(*database.notes, *notes),
        reading=Reading(
            database={"schema": schema_to_json(database.schema), "asking": asdict(asking)}
        ),
        dataset=Dataset(kinds, none, pl.Series(dtype=pl.String), node_times=asked.moments),
        examples=asked,
    )


def written_lengths(asked: Examples) -> Array:
    """Return how many characters of each example's id are its key, and how many its time."""
    return asked.written.select(pl.all().cast(pl.String).str.len_chars()).to_numpy()


def written_again(ids: list[str], lengths: Array, asking: Asking) -> pl.DataFrame:
    frame = pl.DataFrame({"id": ids, "key": lengths[:, 0], "time": lengths[:, 1]})
    texts = pl.col("id").str
    return frame.select(
        texts.slice(0, "key").alias(asking.key),
        texts.slice(pl.col("key") + len(_AT), "time").alias(asking.time),
    )
