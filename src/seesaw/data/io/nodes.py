"""Reading a node table: its header, its id column and its repeated rows."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

import polars as pl

from seesaw.data.columns import as_text
from seesaw.data.io.table import INDEX, Table
from seesaw.errors import SeesawError, counted, examples
from seesaw.notes import Message, Note

_ID_NAMES = ("id", "node", "node_id", "nodeid", "~id", "name", "key")
_MOST_ID_CANDIDATES = 50
_LEAST_LISTS = 10


@dataclass(frozen=True)
class NodeRecords:
    ids: pl.Series
    table: Table  # without the id column, and with one row for each id
    row_ids: pl.Series  # of the source's rows, repeats and all
    notes: list[Note]


def without_point_zero(ids: pl.Series) -> pl.Series:
    """Remove the ".0" that a trip through floats left on the ids, if all of them have it."""
    if len(ids) and ids[0] is not None and ids[0].endswith("0") and "." in ids[0]:
        whole = ids.str.contains(r"^-?\d+\.0+$").all()
        return ids.str.replace(r"\.0+$", "") if whole else ids
    return ids


def point_zero_note(name: str) -> Note:
    return Note("float-ids", "Read the ids of {file} without their '.0'.", file=name)


def spelled_like(ids: pl.Series, linked: pl.Series) -> pl.Series:
    whole = without_point_zero(ids)
    return whole if whole is not ids and _matches(whole, linked) >= _matches(ids, linked) else ids


def require_match(
    ids: pl.Series, linked: pl.Series, where: str, cure: str = "", sides: Sequence[pl.Series] = ()
) -> None:
    """Raise an error unless enough ids match the graph's, or one of its bipartite `sides`."""
    if all(2 * _matches(ids, part) < min(ids.n_unique(), len(part)) for part in (linked, *sides)):
        strangers = linked.filter(~linked.is_in(ids.implode()))
        raise SeesawError(
            Message(
                "Most ids of the edges ({strangers}) are not in {where} ({ids}). Spell them "
                "alike{cure}.",
                strangers=examples(strangers, 3),
                where=where,
                ids=examples(ids, 3),
                cure=cure,
            )
        )


def read_nodes(
    table: Table,
    id_column: str | None,
    linked: pl.Series,
    lists: Sequence[str],
    sides: Sequence[pl.Series] = (),
    *,
    alone: bool,
) -> NodeRecords:
    """Return a table's ids and one row for each of them.

    `linked` holds the distinct ids that the graph uses. Rows of one id may differ in the columns
    `lists`. A table that has no header and is not `alone` names its columns after its file.
    """
    table = table.below_banner(lambda row: _names_an_id(row, linked))
    headless = table.is_text and not (id_column in table.first_row or _has_header(table, linked))
    if table.is_text and not headless:
        table = table.with_header()
    notes = list(table.notes)
    if not table.frame.height:
        raise SeesawError(f"{table.name} has no nodes. Give it a row for each node.")
    key = (
        table.column(id_column).name
        if id_column
        else _choose_key(table, linked, not headless, notes)
    )
    if key != INDEX:
        table = replace(table, frame=table.frame.drop(INDEX, strict=False))
    if headless and (others := [name for name in table.frame.columns if name != key]):
        if not alone:
            short = len(others) == 1
            names = {c: table.stem if short else c.replace("column", table.stem) for c in others}
            table, others = replace(table, frame=table.frame.rename(names)), list(names.values())
        span = repr(others[0]) + (f" to {others[-1]!r}" if others[1:] else "")
        notes.append(
            Note(
                "no-header",
                "{file} has no header, so beside its ids it has {columns}.",
                file=table.name,
                columns=span,
            )
        )
    where = f"column {key!r} of {table.name}"
    cure = Message(", or name the right column with `id`")
    try:
        ids = spelled_like(table.ids(key), linked)
    except SeesawError:
        if not id_column:  # a gap in a wrongly guessed column is not the trouble
            cells = spelled_like(as_text(table.frame[key]).drop_nulls(), linked)
            require_match(cells, linked, where, cure, sides)
        raise
    if not ids.equals(table.ids(key)):
        notes.append(point_zero_note(table.name))
    require_match(ids, linked, where, cure, sides)
    _refuse_offset(ids, linked, table.name)
    if key != "id":
        notes.append(
            Note(
                "id-column",
                "The ids of {file} are column {column!r}, which matches the edges.",
                file=table.name,
                column=key,
            )
        )
    if ids[-1].lower() in ("total", "grand total", "sum") and ids[-1] not in linked:
        notes.append(
            Note.warning(
                "total-row",
                "the last row of {file}, {id!r}, is taken as a node.",
                file=table.name,
                id=ids[-1],
            )
        )
    frame = table.frame.with_columns(ids.alias(key))
    kept = ids.is_first_distinct()
    if not kept.all():
        for name in _listed_columns(frame, key, table.name, lists):
            values = pl.col(name).drop_nulls().unique(maintain_order=True).implode()
            frame = frame.with_columns(values.over(key))
            notes.append(
                Note(
                    "list-column",
                    "{file} has a row for each {column!r} of a node, read as a list.",
                    file=table.name,
                    column=name,
                )
            )
        rows = counted(len(ids) - int(kept.sum()), "repeated row")
        notes.append(Note("repeated-rows", "Merged {rows} of {file}.", rows=rows, file=table.name))
    columns = [
        part
        for column in frame.filter(kept)
        if column.name != key
        for part in _spread(column, frame.columns)
    ]
    return NodeRecords(
        ids.filter(kept).alias("id"), replace(table, frame=pl.DataFrame(columns)), ids, notes
    )


def _refuse_offset(ids: pl.Series, linked: pl.Series, name: str) -> None:
    """Refuse ids that count from 0 in one file and from 1 in the other, which shifts every row."""
    if len(ids) != len(linked) or _matches(ids, linked) == len(linked):
        return
    ours, theirs = (side.cast(pl.Int64, strict=False).sort() for side in (ids, linked))
    if not (ours.has_nulls() or theirs.has_nulls()) and set(ours - theirs) in ({1}, {-1}):
        raise SeesawError(
            f"{name} numbers the nodes from {ours[0]}, and the graph from {theirs[0]}. "
            "Shift one of them by 1."
        )


def _spread(column: pl.Series, taken: list[str]) -> list[pl.Series]:
    """Split a column of vectors into one column for each position. Others stay as they are."""
    lists = column.arr.to_list() if column.dtype == pl.Array else column
    if lists.dtype != pl.List or lists.list.len().drop_nulls().n_unique() != 1:
        return [column]
    items = lists.drop_nulls().explode().drop_nulls()
    if items.dtype.is_nested() or items.is_empty():
        return [column]
    numbers = items.cast(pl.Float64, strict=False)
    if numbers.has_nulls() or (not items.dtype.is_float() and (numbers % 1 == 0).all()):
        return [column]
    places = range(lists.list.len().drop_nulls()[0])
    mark = "_" if all(f"{column.name}_{i}" not in taken for i in places) else "#"
    return [lists.list.get(i).cast(pl.Float64).alias(f"{column.name}{mark}{i}") for i in places]


def _listed_columns(frame: pl.DataFrame, key: str, name: str, lists: Sequence[str]) -> list[str]:
    """Return the columns in which rows of one id differ. Raise an error if it seems a mistake."""
    varies = frame.group_by(key, maintain_order=True).agg(pl.all().n_unique() > 1)
    differing = [column.name for column in varies.drop(key) if column.any()]
    if set(differing) <= set(lists):
        return differing
    conflicts = varies.filter(pl.any_horizontal(differing))[key]
    if len(differing) == 1 and len(conflicts) >= max(_LEAST_LISTS, len(varies) / 50):
        return differing
    raise SeesawError(
        Message(
            "{file} has rows that differ for the same id: {ids}. Keep one row for each node, or if "
            "it may have several values, add `lists={column}`.",
            file=name,
            ids=examples(conflicts),
            column=differing[0],
        )
    )


def _matches(ids: pl.Series, linked: pl.Series) -> int:
    return int(linked.is_in(ids.drop_nulls().implode()).sum())


def _names_an_id(row: list[str], linked: pl.Series) -> bool:
    return any(cell.lower() in _ID_NAMES and cell not in linked for cell in row)


def _has_header(table: Table, linked: pl.Series) -> bool:
    first, body = table.first_row, table.frame.slice(1)
    if _names_an_id(first, linked) or not first[0]:
        return True
    ids = spelled_like(table.column(_candidates(table, linked)[0]), linked)
    if ids[0] in linked or not ids.cast(pl.Float64, strict=False).has_nulls():
        return False
    # The first node may just be isolated. Then its other cells recur below, as a name would not.
    return not any(cell in column for cell, column in zip(first, body, strict=True))


def _candidates(table: Table, linked: pl.Series) -> list[str]:
    """Return the columns that match about as many of the edges' ids as any, the best first."""
    plain = [
        c
        for c in table.frame
        if not c.dtype.is_nested() and c.dtype not in (pl.Binary, pl.Duration, pl.Object)
    ]
    plain = [column for column in plain if column.count()] or plain
    if any(_likeness(c.name) == 3 for c in plain):  # row numbers must not hide a mismatch of those
        plain = [
            c for c in plain if c.name != INDEX or not c.equals(pl.int_range(len(c), eager=True))
        ]
    tried = [c for i, c in enumerate(plain) if i < _MOST_ID_CANDIDATES or _likeness(c.name) > 1]
    matches = {c.name: _matches(spelled_like(as_text(c), linked), linked) for c in tried}
    if not matches:
        raise SeesawError(f"{table.name} has no column of ids. Give each node one plain id.")
    close = [name for name, count in matches.items() if count >= 0.9 * max(matches.values())]
    return sorted(close, key=lambda name: -matches[name])


def _likeness(name: str) -> int:
    """Score from 0 to 3 how much a column's name sounds like an id. Row numbers score 0."""
    if name in ("column_1", "Unnamed: 0", INDEX) or name.lower() in ("index", "row", "#"):
        return 0
    if name.lower() in _ID_NAMES:
        return 3
    return 2 if re.search(r"(?i)id(\(\w+\))?$", name) else 1


def _choose_key(table: Table, linked: pl.Series, has_header: bool, notes: list[Note]) -> str:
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
                Message(
                    "Columns {best!r} and {rival!r} of {file} both match the ids of the edges. "
                    "Name the right one with `id`.",
                    best=best,
                    rival=rival,
                    file=table.name,
                )
            )
        if (
            (_likeness(rival), _likeness(best)) == (0, 1)
            and could_be_key
            and not theirs.equals(ids)
        ):
            notes.append(
                Note.warning(
                    "row-numbers",
                    "{column!r} of {file} matches the edges too, and was taken for row numbers. If "
                    "it holds the ids, add `id={column}`.",
                    column=rival,
                    file=table.name,
                )
            )
    return best
