"""Taking a table from DuckDB into Polars."""

from typing import Any

import polars as pl

# What Polars cannot take from DuckDB as it is.
_CONVERSIONS = {
    "INTERVAL": "epoch({})",
    "TIMESTAMP WITH TIME ZONE": "if(isfinite({0}), make_timestamp(epoch_us({0})), null)",
    **dict.fromkeys(("DATE", "TIMESTAMP"), "if(isfinite({0}), {0}, null)"),
    **dict.fromkeys(("HUGEINT", "UHUGEINT", "BIGNUM", "VARINT", "UUID", "BIT"), "{}::varchar"),
}


def frame_of(relation: Any) -> pl.DataFrame:
    cells = map(_converted, relation.columns, map(str, relation.types))
    return pl.DataFrame(relation.project(", ".join(cells)))


def quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def _converted(column: str, kind: str) -> str:
    """Return the SQL that selects a column in a type that Polars has, in no machine's own zone."""
    is_odd = any(word in kind for word in ("INTERVAL", "UNION(", "TIME ZONE", "VARIANT", "GEOM"))
    template = _CONVERSIONS.get(kind, "{}::varchar" if is_odd else "{}")
    return f"{template.format(quoted(column))} as {quoted(column)}"
