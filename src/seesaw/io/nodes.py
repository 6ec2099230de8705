"""A node table: its header, the column that matches the edges' ids, and repeated rows."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import polars as pl

from seesaw.arrays import Array
from seesaw.errors import SeesawError, counted, examples
from seesaw.graph import as_text
from seesaw.io.tables import Table

_ID_NAMES = ("id", "node", "node_id", "nodeid", "~id", "name", "key")
_MOST_ID_CANDIDATES = 50
_LEAST_LISTS = 10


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


def read_nodes(
    table: Table, id_column: str | None, linked: pl.Series, lists: Sequence[str]
) -> NodeRecords:
    """`linked` holds the distinct ids that the edges use. Rows of one id may differ in `lists`."""
    notes = list(table.notes)
    headless = table.is_text and not (id_column in table.first_row or _has_header(table, linked))
    if headless:
        notes.append(f"{table.name} has no header, so its columns are column_1, column_2, ...")
    elif table.is_text:
        table = table.with_header()
    if not table.frame.height:
        raise SeesawError(f"{table.name} has no nodes. Give it a row for each node.")
    key = id_column or _choose_key(table, linked, not headless)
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
        for name in _listed_columns(frame, key, table.name, lists):
            values = pl.col(name).drop_nulls().unique(maintain_order=True).implode()
            frame = frame.with_columns(values.over(key))
            notes.append(f"{table.name} has a row for each {name!r} of a node, read as a list.")
        notes.append(
            f"Merged {counted(len(ids) - int(kept.sum()), 'repeated row')} of {table.name}."
        )
    rest = replace(table, frame=frame.filter(kept).drop(key))
    return NodeRecords(ids.filter(kept), rest, kept.arg_true().to_numpy(), len(ids), notes)


def _listed_columns(frame: pl.DataFrame, key: str, name: str, lists: Sequence[str]) -> list[str]:
    """The columns in which rows of one id differ, if those are memberships and not a mistake."""
    varies = frame.group_by(key, maintain_order=True).agg(pl.all().n_unique() > 1)
    differing = [column.name for column in varies.drop(key) if column.any()]
    if set(differing) <= set(lists):
        return differing
    conflicts = varies.filter(pl.any_horizontal(differing))[key]
    if len(differing) == 1 and len(conflicts) >= max(_LEAST_LISTS, len(varies) / 50):
        return differing
    raise SeesawError(
        f"{name} has rows that differ for the same id: {examples(conflicts)}. Keep one row for "
        f"each node, or if it may have several values, add --lists {differing[0]}."
    )


def _matches(ids: pl.Series, linked: pl.Series) -> int:
    return int(linked.is_in(ids.drop_nulls().implode()).sum())


def _has_header(table: Table, linked: pl.Series) -> bool:
    first, body = table.first_row, table.frame.slice(1)
    if any(cell.lower() in _ID_NAMES and cell not in linked for cell in first) or not first[0]:
        return True
    ids = without_point_zero(table.column(_candidates(table, linked)[0]))
    if ids[0] in linked or not ids.cast(pl.Float64, strict=False).has_nulls():
        return False
    # The first node may just be isolated. Then its other cells recur below, as a name would not.
    return not any(cell in column for cell, column in zip(first, body, strict=True))


def _candidates(table: Table, linked: pl.Series) -> list[str]:
    """The columns that hold about as many of the edges' ids as any, the best first."""
    plain = [column for column in table.frame if not column.dtype.is_nested()]
    tried = [c for i, c in enumerate(plain) if i < _MOST_ID_CANDIDATES or _likeness(c.name) > 1]
    matches = {c.name: _matches(without_point_zero(as_text(c)), linked) for c in tried}
    close = [name for name, count in matches.items() if count >= 0.9 * max(matches.values())]
    return sorted(close, key=lambda name: -matches[name])


def _likeness(name: str) -> int:
    """How much a column's name sounds like the id. Row numbers match numeric ids by accident."""
    if name in ("column_1", "Unnamed: 0") or name.lower() in ("index", "row", "#"):
        return 0
    if name.lower() in _ID_NAMES:
        return 3
    return 2 if name.lower().endswith("id") else 1


def _choose_key(table: Table, linked: pl.Series, has_header: bool) -> str:
    candidates = _candidates(table, linked)
    if not has_header:
        return candidates[0]
    best = max(candidates, key=_likeness)
    ids = without_point_zero(as_text(table.frame[best]))
    for rival in candidates:
        theirs = without_point_zero(as_text(table.frame[rival]))
        could_be_key = theirs.n_unique() >= ids.n_unique() and _matches(theirs, linked) > 0
        if _likeness(rival) == _likeness(best) and could_be_key and not theirs.equals(ids):
            raise SeesawError(
                f"Columns {best!r} and {rival!r} of {table.name} both match the ids of the edges. "
                "Name the right one with --id."
            )
    return best
