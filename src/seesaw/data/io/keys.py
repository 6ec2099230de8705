"""Finding a node table's header, and the column whose ids match those of the edges."""

import re
from collections.abc import Sequence

import polars as pl

from seesaw.data.columns import as_text
from seesaw.data.io.table import INDEX, RawTable
from seesaw.data.names import is_row_number_name
from seesaw.errors import SeesawError, a_few
from seesaw.notes import Message

_ID_NAMES = ("id", "node", "node_id", "nodeid", "~id", "name", "key")
_MOST_CANDIDATES = 50


def without_point_zero(ids: pl.Series) -> pl.Series:
    """Remove the ".0" that a trip through floats left on the ids, if all of them have it."""
    if len(ids) and "." in (ids[0] or "") and ids.str.contains(r"^-?\d+\.0+$").all():
        return ids.str.replace(r"\.0+$", "")
    return ids


def spelled_like(ids: pl.Series, linked: pl.Series) -> pl.Series:
    whole = without_point_zero(ids)
    return whole if whole is not ids and matches(whole, linked) >= matches(ids, linked) else ids


def matches(ids: pl.Series, linked: pl.Series) -> int:
    return int(linked.is_in(ids.drop_nulls().implode()).sum())


def require_match(
    ids: pl.Series, linked: pl.Series, where: str, cure: str = "", sides: Sequence[pl.Series] = ()
) -> None:
    """Raise an error unless enough ids match the graph's, or one of its bipartite `sides`."""
    if all(2 * matches(ids, part) < min(ids.n_unique(), len(part)) for part in (linked, *sides)):
        strangers = a_few(linked.filter(~linked.is_in(ids.implode())), 3)
        template = (
            "Most ids of the edges ({theirs}) are not in {where} ({ids}). Spell them alike{cure}."
        )
        raise SeesawError(
            Message(template, theirs=strangers, where=where, ids=a_few(ids, 3), cure=cure)
        )


def are_places(linked: pl.Series, rows: int) -> bool:
    """Return whether the ids count from 0 to the last of so many rows, as OGB's do."""
    numbers = linked.str.extract(r"^(?:0|[1-9]\d*)$", 0).cast(pl.Int64, strict=False)
    return not numbers.has_nulls() and numbers.min() == 0 and numbers.max() == rows - 1


def lacks_ids(table: RawTable, linked: pl.Series) -> bool:
    """Return whether a table's rows belong to the nodes 0, 1, ... and no column names them."""
    frame = table.frame
    if not are_places(linked, frame.height) or any(_likeness(c) > 1 for c in frame.columns):
        return False
    texts = (column for column in frame if column.dtype == pl.String and column.is_unique().all())
    if any(not text.str.contains(r"^[-+\d.eE]+$").any() for text in texts):
        return False  # those are ids, and they do not match
    name, found = next(iter(_candidates(table, linked).items()))
    cells = without_point_zero(as_text(frame[name]))
    could_be_ids = cells.is_unique().all() and not cells.str.contains(r"\d\.\d").any()
    return not could_be_ids and (frame.width == 1 or 2 * found <= len(linked))


def names_an_id(row: list[str], linked: pl.Series) -> bool:
    return any(cell.lower() in _ID_NAMES and cell not in linked for cell in row)


def has_header(table: RawTable, linked: pl.Series) -> bool:
    first, body = table.first_row, table.frame.slice(1)
    if names_an_id(first, linked) or not first[0]:
        return True
    ids = spelled_like(table.column(next(iter(_candidates(table, linked)))), linked)
    if ids[0] in linked or not ids.cast(pl.Float64, strict=False).has_nulls():
        return False
    # The first node may just be isolated. Then its other cells recur below, as a name would not.
    return not any(cell in column for cell, column in zip(first, body, strict=True))


def choose_key(table: RawTable, linked: pl.Series, usual: str | None) -> str:
    """Return the column of ids, and object if another could be it."""
    found = _candidates(table, linked)
    if usual in found or table.is_text:
        return usual if usual in found else next(iter(found))
    ids = {name: without_point_zero(as_text(table.frame[name])) for name in found}
    # A subgraph's old ids overlap its new ones, but only the new ones name every end.
    full = [name for name, count in found.items() if count == len(linked)]
    complete = [name for name in full if _likeness(name) and ids[name].is_unique().all()]
    best = max(found, key=_likeness)
    best = best if best in full else max(complete or found, key=_likeness)
    for rival, theirs in ids.items():
        if not found[rival] or theirs.n_unique() < ids[best].n_unique() or theirs.equals(ids[best]):
            continue
        if _likeness(rival) == _likeness(best) and (rival in full or best not in complete):
            template = "Columns {a!r} and {b!r} of {file} both match the edges. Name one with `id`."
            raise table.error(template, a=best, b=rival)
        is_close = found[rival] == found[best] and (_likeness(rival) > 1 or _likeness(best) == 1)
        if is_close or found[rival] > found[best]:
            template = "{column!r} of {file} matches too. If it holds the ids, add `id={column}`."
            table.warn("rival-ids", template, column=rival)
    return best


def _candidates(table: RawTable, linked: pl.Series) -> dict[str, int]:
    """Count the edges' ids in each column that has about as many as any, the best first."""
    odd = (pl.Binary, pl.Duration, pl.Object)
    plain = [c for c in table.frame if not c.dtype.is_nested() and c.dtype not in odd]
    plain = [c for c in plain if c.count() and not c.name.endswith(":IGNORE")] or plain
    if any(_likeness(c.name) == 3 for c in plain):  # row numbers must not hide a mismatch of those
        rows = pl.int_range(table.frame.height, eager=True)
        plain = [c for c in plain if c.name != INDEX or not c.equals(rows)]
    tried = [c for i, c in enumerate(plain) if i < _MOST_CANDIDATES or _likeness(c.name) > 1]
    found = {c.name: matches(spelled_like(as_text(c), linked), linked) for c in tried}
    if not found:
        raise table.error("{file} has no column of ids. Give each node one plain id.")
    ranked = sorted(found.items(), key=lambda item: -item[1])
    return {name: count for name, count in ranked if count >= 0.9 * ranked[0][1]}


def _likeness(name: str) -> int:
    """Score from 0 to 3 how much a column's name sounds like an id. Row numbers score 0."""
    if is_row_number_name(name) or name.lower() in (INDEX, "index", "row", "#"):
        return 0
    if name.lower() in _ID_NAMES:
        return 3
    return 2 if re.search(r"(?i)id(\(\w+\))?$", name) else 1
