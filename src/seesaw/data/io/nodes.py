"""Reading a node table: its ids, its repeated rows, and its columns of lists and vectors."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import polars as pl

from seesaw.data.columns import as_text, safe_name
from seesaw.data.io import keys
from seesaw.data.io.cells import as_lists
from seesaw.data.io.options import ReadOptions
from seesaw.data.io.table import INDEX, RawTable, stem_of
from seesaw.errors import a_few, counted
from seesaw.notes import Message

_LEAST_LISTS = 10


@dataclass(frozen=True)
class NodeRecords:
    ids: pl.Series
    table: RawTable  # without the id column, and with one row for each id
    row_ids: pl.Series  # of the source's rows, repeats and all, under the name of their column


def read_nodes(
    table: RawTable, linked: pl.Series, options: ReadOptions, sides: Sequence[pl.Series] = ()
) -> NodeRecords:
    """Return a table's ids and one row for each. `linked` holds the graph's distinct ids."""
    key, usual = options.id, options.like.id
    table = table.below_banner(lambda row: keys.names_an_id(row, linked))
    is_named = key in table.names or (usual in table.names and usual not in linked)
    if table.is_text and (is_named or keys.has_header(table, linked)):
        table = table.with_header()
    if not table.frame.height:
        raise table.error("{file} has no nodes. Give it a row for each node.")
    if not key and keys.lacks_ids(table, linked):
        table.note("ids-by-place", "{file} has no ids, so its rows belong to the nodes 0, 1, ...")
        frame = table.frame.drop(INDEX, strict=False).with_row_index(key := INDEX)
        table = replace(table, frame=frame)
    key = key or keys.choose_key(table, linked, usual)
    ids = _checked_ids(table, key, linked, sides, is_given=bool(options.id))
    frame = table.frame.drop(ids.name, INDEX, strict=False)
    if table.is_text and frame.width:
        if options.nodes[1:]:  # among several tables, columns are named after their file
            stem, is_single = stem_of(table.name), frame.width == 1
            frame.columns = [
                stem if is_single else c.replace("column", stem) for c in frame.columns
            ]
        span = repr(frame.columns[0]) + (f" to {frame.columns[-1]!r}" if frame.width > 1 else "")
        table.note("no-header", "{file} has no header, so beside its ids it has {span}.", span=span)
    if not (kept := ids.is_first_distinct()).all():
        frame = (
            _merged(frame.with_columns(ids.alias(INDEX)), table, options).filter(kept).drop(INDEX)
        )
        rows = counted(len(ids) - int(kept.sum()), "repeated row")
        table.note("repeated-rows", "Merged {rows} of {file}.", rows=rows)
    frame = pl.DataFrame([part for column in frame for part in _spread(column, frame)])
    return NodeRecords(ids.filter(kept).alias("id"), replace(table, frame=frame), ids)


def _checked_ids(
    table: RawTable, key: str, linked: pl.Series, sides: Sequence[pl.Series], *, is_given: bool
) -> pl.Series:
    """Return the ids as the edges spell them, unless they are not the edges' ids at all."""
    cells = as_text(table.column(key))
    key, ids = cells.name, keys.spelled_like(cells.drop_nulls(), linked)
    if not (is_given and cells.has_nulls()):  # a gap in a wrongly guessed column is not the trouble
        cure = Message(", or name the right column with `id`")
        keys.require_match(ids, linked, f"column {key!r} of {table.name}", cure, sides)
    if not ids.equals(table.ids(key)):
        table.note("float-ids", "Read the ids of {file} without their '.0'.")
    if len(ids) == len(linked) != keys.matches(ids, linked):
        ours, theirs = (side.cast(pl.Int64, strict=False).sort() for side in (ids, linked))
        if set(ours - theirs) in ({1}, {-1}):  # which would shift every row
            template = "{file} numbers the nodes from {a}, and the graph from {b}. Shift one by 1."
            raise table.error(template, a=ours[0], b=theirs[0])
    if key != "id":
        template = "The ids of {file} are column {column!r}, which matches the edges."
        table.note("id-column", template, column=key)
    if ids[-1].lower() in ("total", "grand total", "sum") and ids[-1] not in linked:
        table.warn("total-row", "the last row of {file}, {id!r}, is taken as a node.", id=ids[-1])
    return ids


def _merged(frame: pl.DataFrame, table: RawTable, options: ReadOptions) -> pl.DataFrame:
    """Gather into lists the values that differ for one id, unless that seems a mistake."""
    varies = frame.group_by(INDEX, maintain_order=True).agg(pl.all().n_unique() > 1)
    differing = [column.name for column in varies.drop(INDEX) if column.any()]
    trained = [name for name, how in options.like.columns.items() if how.role == "list"]
    if not set(differing) <= {*map(safe_name, options.lists or options.like.lists), *trained}:
        conflicts = varies.filter(pl.any_horizontal(differing))[INDEX]
        if len(differing) > 1 or len(conflicts) < max(_LEAST_LISTS, len(varies) / 50):
            template = (
                "{file} has rows that differ for the same id: {ids}. Keep one row for each node, "
                "or if it may have several values, add `lists={column}`."
            )
            raise table.error(template, ids=a_few(conflicts), column=differing[0])
    for name in differing:
        template = "{file} has a row for each {column!r} of a node, read as a list."
        table.note("list-column", template, column=name)
    values = (pl.col(c).drop_nulls().unique(maintain_order=True).implode() for c in differing)
    return frame.with_columns(listed.over(INDEX) for listed in values)


def _spread(column: pl.Series, frame: pl.DataFrame) -> list[pl.Series]:
    """Split a column of vectors into one column for each position. Others stay as they are."""
    if column.dtype == pl.String and column.name.endswith("[]") and ":" in column.name:
        column = as_lists(column, ";")  # an array, as Neo4j imports it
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
    mark = "#" if {f"{column.name}_{i}" for i in places} & set(frame.columns) else "_"
    return [lists.list.get(i).cast(pl.Float64).alias(f"{column.name}{mark}{i}") for i in places]
