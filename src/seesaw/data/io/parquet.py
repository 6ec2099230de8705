"""Reading Parquet, with what pandas and Arrow store in it and Polars does not read."""

import base64
import io
import json
import re
import tempfile
from collections.abc import Iterable
from pathlib import Path

import polars as pl

from seesaw import mapped
from seesaw.data.columns import safe_name
from seesaw.data.io.duck import frame_of
from seesaw.data.io.files import File
from seesaw.data.io.table import INDEX
from seesaw.limits import require_columns_within, require_memory

MEMORY_PER_CELL = 32
_PERIODS = {"Y": "y", "A": "y", "Q": "q", "M": "mo", "W": "w", "D": "d", "h": "h", "min": "m"}


def read_parquet(file: File, *, with_index: bool) -> pl.DataFrame:
    try:
        parts = [_read_part(part, file, with_index) for part in file.parts or [file.content]]
        return pl.concat(parts, how="diagonal_relaxed")
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError) as error:
        raise file.damaged("Parquet", error) from None


def _read_part(content: bytes, file: File, with_index: bool) -> pl.DataFrame:
    metadata = pl.read_parquet_metadata(io.BytesIO(content))
    # Polars panics at a time zone such as +05:30. The values are in UTC whatever the zone.
    schema = base64.b64decode(metadata.get("ARROW:schema", ""))
    if (in_utc := re.sub(rb"(?<=\x06\0\0\0)[-+]\d\d:\d\d", b"+00:00", schema)) != schema:
        content = content.replace(base64.b64encode(schema), base64.b64encode(in_utc))
    scan = _scanned(content)
    _require_room(scan, len(scan.collect_schema()) * max(len(file.parts), 1), file.path)
    return _as_in_pandas(scan.collect(), metadata, with_index)


def read_by_columns(path: Path) -> pl.DataFrame | None:
    """Read a node table with its floats in mapped files, if it is Parquet that allows that."""
    try:
        schema = (scan := pl.scan_parquet(path, glob=False)).collect_schema()
        _require_room(scan, sum(not kind.is_float() for kind in schema.dtypes()), path)
        columns = (scan.select(pl.nth(place)).collect()[:, 0] for place in range(len(schema)))
        return _as_in_pandas(map(mapped.column, columns), pl.read_parquet_metadata(path), True)
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException):
        return None


def _require_room(scan: pl.LazyFrame, columns: int, path: Path) -> None:
    require_columns_within(len(scan.collect_schema()), path.name)
    cells = columns * scan.select(pl.len()).collect().item()
    require_memory(MEMORY_PER_CELL * cells, f"read {path}", "Give a part of it")


def _as_in_pandas(
    columns: Iterable[pl.Series], metadata: dict[str, str], with_index: bool
) -> pl.DataFrame:
    pandas = json.loads(metadata.get("pandas", "{}"))
    kinds = {c.get("field_name"): c.get("numpy_type") or "" for c in pandas.get("columns", [])}
    frame = pl.DataFrame([_plain(column, kinds.get(column.name, "")) for column in columns])
    for index in pandas.get("index_columns", []):
        if isinstance(index, dict):  # evenly spaced, so only its bounds are stored
            values = pl.int_range(index["start"], index["stop"], index["step"], eager=True)
            name = str(index["name"] or INDEX)
            is_wanted = index["name"] or (with_index and (index["start"], index["step"]) != (0, 1))
            if is_wanted and len(values) == len(frame) and name not in frame.columns:
                frame.insert_column(0, values.alias(name))
    return frame.rename({"__index_level_0__": INDEX}, strict=False)


def _scanned(content: bytes) -> pl.LazyFrame:
    scan = pl.scan_parquet(io.BytesIO(content))
    try:
        scan.collect_schema()
    except pl.exceptions.PanicException as error:
        if "interval" not in str(error):
            raise
        import duckdb  # Polars reads no column of a file that has an INTERVAL

        with tempfile.TemporaryDirectory() as folder, duckdb.connect() as connection:
            (path := Path(folder, "part.parquet")).write_bytes(content)
            return frame_of(connection.read_parquet(str(path))).lazy()
    return scan


def _plain(column: pl.Series, kind: str) -> pl.Series:
    """Return periods as dates and UUIDs as text. `kind` is the column's type in pandas."""
    column = column.alias(safe_name(column.name))
    if period := re.match(r"period\[\d*([a-zA-Z]+)", kind):
        counts = pl.Series(column.name, column.to_list(), pl.Int64)  # of periods since 1970
        if unit := _PERIODS.get(period[1]):
            start = pl.datetime(1969, 12, 22) if unit == "w" else pl.datetime(1970, 1, 1)
            cutoffs = start.dt.offset_by(pl.lit(counts.cast(str) + unit))
            return pl.select(cutoffs.alias(column.name)).to_series()
        return counts
    if column.dtype == pl.Binary and (column.bin.size() == 16).all():
        digits = column.bin.encode("hex")
        if digits.str.contains("^(?:..)*[89a-f]").any():  # or else it is ASCII text
            return digits.str.replace("(.{8})(.{4})(.{4})(.{4})", "$1-$2-$3-$4-")
    return column
