"""Opening a file or a data frame as a table."""

import io
import os
from dataclasses import replace
from typing import Any

import polars as pl

from seesaw.data.io.delimited import parse_table
from seesaw.data.io.documents import document_table, read_document
from seesaw.data.io.files import File
from seesaw.data.io.spreadsheets import Workbook
from seesaw.data.io.table import INDEX, Table, series_of
from seesaw.errors import SeesawError
from seesaw.limits import require_columns_within, require_memory

_OTHER_FORMATS = (
    ".xls",
    ".ods",
    ".dot",
    ".gv",
    ".net",
    ".html",
    ".xml",
    ".graphml",
    ".gexf",
    ".gml",
    ".mtx",
)


def is_from(source: Any, package: str) -> bool:
    """Return whether an object's class comes from a package, without importing that package."""
    return any(kind.__module__.partition(".")[0] == package for kind in type(source).__mro__)


def open_table(
    source: Any, role: str, *, of_nodes: bool = False, encoding: str | None = None
) -> Table:
    """Read a path, or take a Polars or pandas frame. `role` names it in messages."""
    if isinstance(source, pl.DataFrame | pl.LazyFrame):
        return Table(role, source.lazy().collect())
    if is_from(source, "pandas") and hasattr(source, "columns"):
        return Table(role, _from_pandas(source, role, with_index=of_nodes))
    if not isinstance(source, str | os.PathLike):
        raise SeesawError(
            f"Cannot read {role} from a {type(source).__name__}. Give a path or a data frame."
        )
    return file_table(File.open(source, encoding), of_nodes=of_nodes)


def file_table(file: File, *, of_nodes: bool = False) -> Table:
    if file.content.startswith(b"PAR1"):
        table = Table(file.name, _from_parquet(file))
    elif file.is_zip:
        table = Workbook(file).table(of_nodes=of_nodes)
    elif file.ends_in(*_OTHER_FORMATS, ".pkl", ".pickle", ".gpickle") or "\0" in file.text:
        raise SeesawError(
            f"{file.path} is not a table that Seesaw reads. Save it as CSV or Parquet, xlsx or "
            "JSON Lines; a whole graph may be GraphML, GEXF, GML or Matrix Market."
        )
    elif (document := read_document(file)) is not None:
        table = document_table(document, file.name)
    else:
        table = parse_table(file.text, file.name, free_text=of_nodes)
    return replace(table, notes=file.notes + table.notes, folder=file.path.absolute().parent)


def _from_parquet(file: File) -> pl.DataFrame:
    try:
        scan = pl.scan_parquet(io.BytesIO(file.content))
        columns = len(scan.collect_schema())
        require_columns_within(columns, file.name)
        cells = columns * scan.select(pl.len()).collect().item()
        require_memory(32 * cells, f"read {file.path}", "Give a part of it")
        frame = scan.collect()
    except (pl.exceptions.PolarsError, OSError) as error:
        raise SeesawError(
            f"{file.path} is a damaged Parquet file ({error}). Export it again."
        ) from None
    return frame.rename({"__index_level_0__": INDEX}, strict=False)  # pandas' index


def _from_pandas(frame: Any, role: str, *, with_index: bool) -> pl.DataFrame:
    """Convert a pandas frame. Unlike `pl.from_pandas`, this lets 2 and "2" share a column."""
    if any(frame.index.names):
        frame = frame.reset_index(drop=frame.index.name in frame.columns)
    elif frame.index.dtype.kind not in "iu":
        frame = frame.reset_index()
    elif frame.index.is_unique and (
        with_index or (frame.index.equals(frame.columns) and len(frame) > 3)
    ):
        frame = frame.reset_index(names=INDEX)
    if frame.columns.has_duplicates:
        raise SeesawError(f"Two columns of {role} have the same name. Rename one.")
    columns = []
    for name, values in frame.items():
        if values.dtype.kind in "iufb" and not (values.hasnans and values.dtype.kind != "f"):
            columns.append(pl.Series(str(name), values.to_numpy()))
        else:
            cells = zip(values, values.isna(), strict=True)
            columns.append(series_of(str(name), [None if gap else cell for cell, gap in cells]))
    return pl.DataFrame(columns)
