"""Columns that are made of others: keys of several columns, and references to several tables.

The name of such a column says how it is made, so a schema needs nothing else to state one.

- `store+number` joins the values of those columns.
- `date@time` joins a date and its time of day.
- `owner_id[owner_type=Shop]` holds the ids of the rows of that type, and is blank in the others.
- `owner_id[shops]` holds the ids that are keys of the table that it refers to.
"""

import re
from collections.abc import Iterable

import polars as pl

from seesaw.data.columns import KEY_ESCAPES
from seesaw.data.io.database.cells import as_keys
from seesaw.data.io.times import with_clock

_PICKED = re.compile(r"(.+)\[(?:(.+?)=(.*)|.+)\]")


def parts_of(name: str, columns: Iterable[str]) -> list[str]:
    """Return the columns of which a column is made, or nothing if it is not made of these."""
    picked, columns = _PICKED.fullmatch(name), set(columns)
    parts = (
        [part for part in picked.groups()[:2] if part]
        if picked
        else name.split("@" if "@" in name else "+")
    )
    return parts if name not in columns and columns >= set(parts) else []


def is_picked_by_keys(name: str) -> bool:
    return bool((picked := _PICKED.fullmatch(name)) and not picked[2])


def with_derived(frame: pl.DataFrame, names: Iterable[str]) -> pl.DataFrame:
    """Add those of these columns that can be made of the frame's."""
    made = []
    for name in dict.fromkeys(names):
        if not (parts := [as_keys(frame[part]) for part in parts_of(name, frame.columns)]):
            continue
        if picked := _PICKED.fullmatch(name):
            cells = parts[0].set(parts[1].ne_missing(picked[3]), None) if picked[2] else parts[0]
        elif "@" in name:
            cells = with_clock(*parts[:2])
        else:
            escaped = (part.str.replace_many(KEY_ESCAPES) for part in parts)
            cells = pl.select(pl.concat_str(escaped, separator="+")).to_series()
        made.append(cells.alias(name))
    return frame.hstack(made)
