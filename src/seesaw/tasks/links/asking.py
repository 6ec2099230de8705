"""Reading the pairs that a user names, with ids as their own files spell them."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from seesaw.arrays import Array, unique
from seesaw.data.columns import as_text, rows_of
from seesaw.data.io.edges import read_edges
from seesaw.data.io.ends import named_ends
from seesaw.data.io.options import ReadOptions
from seesaw.data.io.table import RawTable
from seesaw.data.io.tables import open_table
from seesaw.data.io.times import read_times
from seesaw.data.io.typed.edge_lists import found
from seesaw.data.reading import Reading
from seesaw.errors import SeesawError, a_few
from seesaw.features.links.known import Links, Pairs
from seesaw.notes import Message
from seesaw.tasks.links.splits import no_such_relation


@dataclass(frozen=True)
class Asked:
    pairs: Pairs  # a stranger's row comes after those of the graph's nodes
    written: pl.DataFrame  # `source` and `target`, and any type and time, as the user gave them
    strangers: pl.Series  # the ids that the graph lacks
    split: pl.Series | None

    def refuse_strangers(self) -> None:
        if len(self.strangers):
            raise SeesawError(
                f"The pairs name nodes that the graph lacks: {a_few(self.strangers)}. "
                "Correct them, or also give a graph that has them."
            )


def bare_ids(ids: list[str], reading: Reading) -> pl.Series:
    """Return the ids without the side or the kind that reading put before them."""
    names = pl.Series("id", ids, pl.String)
    if reading.sides:
        starts = "|".join(pl.Series(reading.sides).str.escape_regex())
        return names.str.replace(f"^(?:{starts}):", "")
    return names.str.replace("^[^:]*:", "") if reading.is_prefixed else names


def read_pairs(
    source: Any, ids: list[str], like: Reading, links: Links, names: list[str], relation: str | None
) -> Asked:
    """Read the pairs in a file, a data frame or a list. `relation` is for those that name none."""
    if isinstance(source, list | tuple | np.ndarray | Iterator):
        source = _as_frame(list(source))
    wanted = like.edge_type or "type" * bool(names[1:]), like.edge_time, like.edge_split or "split"
    table = _with_any_header(open_table(source, "the pairs"), [*wanted, like.source, like.target])
    types, times, split = columns = [None if table.is_text else found(table, n) for n in wanted]
    rest = replace(table, frame=table.frame.drop(c.name for c in columns if c is not None))
    if table.is_text and names[1:]:  # facts without a header, as the files of a split hold them
        for cells in table.frame.get_columns()[1:3] if table.frame.width > 2 else ():
            if types is None and as_text(cells).is_in(names).all():
                types = cells.alias(wanted[0])
                rest = replace(table, frame=table.frame.drop(cells.name))
    bare = bare_ids(ids, like)
    nodes = open_table(pl.concat([pl.Series("id", ids), bare]).unique().to_frame(), "the graph")
    options = ReadOptions(like=Reading(like.source, like.target))
    numbered = read_edges(rest, nodes, options, weighted=False, has_kinds=True).numbered
    written = pl.DataFrame({"source": numbered.side(0), "target": numbered.side(1)})
    relations = _relations(types, len(written), names, links, relation, wanted[0])
    ends = np.column_stack([rows_of(side, ids) for side in written]).astype(np.int64)
    for side, own in enumerate(written):
        for number in unique(relations[ends[:, side] < 0]).tolist():
            rows, fitting = (
                (ends[:, side] < 0) & (relations == number),
                links.candidates(number, side),
            )
            fitting = fitting[bare.gather(fitting).is_unique().to_numpy()]
            ends[rows, side] = np.append(fitting, -1)[
                rows_of(own.filter(rows), bare.gather(fitting))
            ]
    strangers = pl.concat(own.filter(ends[:, side] < 0) for side, own in enumerate(written))
    strangers = strangers.unique(maintain_order=True)
    for side, own in enumerate(written):
        is_stranger = ends[:, side] < 0
        ends[is_stranger, side] = len(ids) + rows_of(own.filter(is_stranger), strangers)
    own_times = None
    if times is not None:
        own_times = read_times(times, table, like.edge_columns.get(f"{like.edge_time} as a time"))[
            0
        ]
        own_times = np.where(np.isnan(own_times), np.inf, own_times)
    kept = [
        c
        for c in (types, times)
        if c is not None and c.name not in ("score", "new", *written.columns)
    ]
    return Asked(Pairs(ends, relations, own_times), written.hstack(kept), strangers, split)


def _with_any_header(table: RawTable, known: list[str | None]) -> RawTable:
    words = {name.casefold() for name in known if name and not name.isdecimal()}

    def is_header(row: list[str]) -> bool:
        return bool(named_ends(row) or len(words & {cell.casefold() for cell in row}) > 1)

    table = table.below_banner(is_header)
    has_header = table.is_text and table.frame.width > 1 and is_header(table.names)
    return replace(table.with_header(), is_text=False) if has_header else table


def _relations(
    types: pl.Series | None,
    count: int,
    names: list[str],
    links: Links,
    relation: str | None,
    column: str,
) -> Array:
    if types is None:
        if relation is None and len(links.asked) > 1:
            template = "The pairs need a type. Give them a column {column!r}, or name a `relation`."
            raise SeesawError(Message(template, column=column))
        return np.full(count, links.asked[0] if relation is None else names.index(relation))
    texts = as_text(types).fill_null(relation or "")
    if len(odd := texts.filter(~texts.is_in(names))):
        raise no_such_relation(odd[0], names)
    return rows_of(texts, names).astype(np.int64)


def _as_frame(pairs: list[Any]) -> pl.DataFrame:
    if not pairs or any(np.shape(pair) != (2,) for pair in pairs):
        raise SeesawError(Message('Give `pairs` with two ids in each, as in [("a", "b")].'))
    return pl.DataFrame(
        [list(map(str, pair)) for pair in pairs], ["source", "target"], orient="row"
    )
