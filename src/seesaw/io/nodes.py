"""A node table: its header, the column that matches the edges' ids, and repeated rows."""

from dataclasses import dataclass, replace

import polars as pl

from seesaw.arrays import Array
from seesaw.errors import SeesawError, counted, examples
from seesaw.graph import as_text
from seesaw.io.tables import Table

_ID_NAMES = ("id", "node", "node_id", "nodeid", "~id", "name", "key")
_MOST_ID_CANDIDATES = 50


@dataclass(frozen=True)
class NodeRecords:
    ids: pl.Series
    table: Table  # without the id column, and with one row for each id
    rows: Array  # where each kept row stood in the source
    source_rows: int
    notes: list[str]


def without_point_zero(ids: pl.Series) -> pl.Series:
    """Ids that all end in .0 went through floats. Take that off."""
    if len(ids) and ids[0] is not None and ids[0].endswith("0") and "." in ids[0]:
        whole = ids.str.contains(r"^-?\d+\.0+$").all()
        return ids.str.replace(r"\.0+$", "") if whole else ids
    return ids


def read_nodes(table: Table, id_column: str | None, linked: pl.Series) -> NodeRecords:
    """`linked` holds the distinct ids that the edges use."""
    notes = list(table.notes)
    if table.is_text:
        if id_column in table.first_row or _has_header(table, linked):
            table = table.with_header()
        else:
            notes.append(f"{table.name} has no header, so its columns are column_1, column_2, ...")
    if not table.frame.height:
        raise SeesawError(f"{table.name} has no nodes. Give it a row for each node.")
    key = id_column or _best_key(table, linked)
    ids = without_point_zero(table.ids(key))
    if not ids.equals(table.ids(key)):
        notes.append(f"Read the ids of {table.name} without their '.0'.")
    if 2 * _matches(ids, linked) < min(ids.n_unique(), len(linked)):
        strangers = linked.filter(~linked.is_in(ids.implode()))
        raise SeesawError(
            f"Most ids of the edges ({examples(strangers, 3)}) are not in column {key!r} of "
            f"{table.name} ({examples(ids, 3)}). "
            "Spell them alike, or name the right column with --id."
        )
    if key != "id":
        notes.append(f"Node ids come from column {key!r}, which matches the edges.")
    frame = table.frame.with_columns(ids.alias(key))
    kept = ids.is_first_distinct()
    if not kept.all():
        distinct = frame.unique(maintain_order=True)[key]
        if conflicts := list(distinct.filter(distinct.is_duplicated()).unique(maintain_order=True)):
            raise SeesawError(
                f"{table.name} has rows that differ for the same id: {examples(conflicts)}. "
                "Keep one row for each node."
            )
        notes.append(
            f"Merged {counted(len(ids) - int(kept.sum()), 'repeated row')} of {table.name}."
        )
    rest = replace(table, frame=frame.filter(kept).drop(key))
    return NodeRecords(ids.filter(kept), rest, kept.arg_true().to_numpy(), len(ids), notes)


def _matches(ids: pl.Series, linked: pl.Series) -> int:
    return int(linked.is_in(ids.drop_nulls().implode()).sum())


def _has_header(table: Table, linked: pl.Series) -> bool:
    if any(cell.lower() in _ID_NAMES and cell not in linked for cell in table.first_row):
        return True
    ids = without_point_zero(table.column(_best_key(table, linked)))
    numeric = not ids.cast(pl.Float64, strict=False).has_nulls()
    return not (numeric or ids[0] in linked)


def _best_key(table: Table, linked: pl.Series) -> str:
    """The column that holds the most of the edges' ids. A tie goes to a name like `id`."""
    plain = [c for c in table.frame.get_columns() if not c.dtype.is_nested()]
    named = [column for column in plain if column.name.lower() in _ID_NAMES]

    def merit(column: pl.Series) -> tuple[int, bool, bool]:
        matches = _matches(without_point_zero(as_text(column)), linked)
        return matches, column.name.lower() in _ID_NAMES, column.name != "column_1" or not named

    return max([*named, *plain[:_MOST_ID_CANDIDATES]], key=merit).name
