"""Opening a file or a data frame as a table."""

import os
from dataclasses import replace
from pathlib import Path
from typing import Any

import polars as pl

from seesaw import mapped
from seesaw.data.io.delimited import parse_table
from seesaw.data.io.documents import document_table, read_document
from seesaw.data.io.files import File
from seesaw.data.io.parquet import read_by_columns, read_parquet
from seesaw.data.io.spreadsheets import Workbook
from seesaw.data.io.table import INDEX, RawTable, series_of
from seesaw.errors import SeesawError

_GRAPHS = (".dot", ".gv", ".net", ".xml", ".graphml", ".gexf", ".gml", ".mtx")
_UNREAD = (".xls", ".ods", ".html", ".pkl", ".pickle", ".gpickle")


def is_from(source: Any, package: str) -> bool:
    """Return whether an object's class comes from a package, without importing that package."""
    return any(kind.__module__.partition(".")[0] == package for kind in type(source).__mro__)


def open_table(
    source: Any, role: str, *, of_nodes: bool = False, encoding: str | None = None
) -> RawTable:
    """Read a path, or take a Polars or pandas frame. `role` names a frame in messages."""
    if isinstance(source, RawTable):
        return source
    if isinstance(source, pl.DataFrame | pl.LazyFrame):
        frame = source.collect() if isinstance(source, pl.LazyFrame) else source.clone()
        return RawTable(role, frame, has_types=True)
    if is_from(source, "pandas") and hasattr(source, "columns"):
        return RawTable(role, _from_pandas(source, role, with_index=of_nodes), has_types=True)
    if not isinstance(source, str | os.PathLike):
        kind = type(source).__name__
        raise SeesawError(f"Cannot read {role} from a {kind}. Give a path or a data frame.")
    if of_nodes and mapped.spills() and (table := _mapped_table(Path(source).expanduser())):
        return table
    return file_table(File.open(source, encoding), of_nodes=of_nodes)


def _mapped_table(path: Path) -> RawTable | None:
    if path.suffix.lower() != ".parquet" or not path.is_file():
        return None
    if (frame := read_by_columns(path)) is None:
        return None
    return RawTable(path.name, frame, has_types=True, folder=path.absolute().parent)


def file_table(file: File, *, of_nodes: bool = False) -> RawTable:
    if file.content.startswith(b"PAR1"):
        table = RawTable(file.name, read_parquet(file, with_index=of_nodes), has_types=True)
    elif file.is_zip:
        table = Workbook(file).table(of_nodes=of_nodes)
    elif file.ends_in(*_GRAPHS, *_UNREAD) or "\0" in file.text:
        raise SeesawError(
            f"{file.path} is not a table that Seesaw reads. Save it as CSV or Parquet, xlsx or "
            "JSON Lines; a whole graph may be GraphML, GEXF, GML, Pajek or Matrix Market."
        )
    elif (document := read_document(file)) is not None:
        table = document_table(document, file.name)
    else:
        table = parse_table(file.text, file.name, free_text=of_nodes)
    return replace(table, notes=file.notes + table.notes, folder=file.path.absolute().parent)


def _from_pandas(frame: Any, role: str, *, with_index: bool) -> pl.DataFrame:
    """Convert a pandas frame. Unlike `pl.from_pandas`, this lets 2 and "2" share a column."""
    is_matrix = frame.index.equals(frame.columns) and len(frame) > 3
    if any(frame.index.names):
        frame = frame.reset_index(drop=frame.index.name in frame.columns)
    elif frame.index.dtype.kind not in "iu":
        frame = frame.reset_index()
    elif frame.index.is_unique and (with_index or is_matrix):
        frame = frame.reset_index(names=INDEX)
    if frame.columns.has_duplicates:
        raise SeesawError(f"Two columns of {role} have the same name. Rename one.")
    columns = []
    for name, values in frame.items():
        if values.dtype.kind in "iufb" and not (values.hasnans and values.dtype.kind != "f"):
            columns.append(pl.Series(str(name), values.to_numpy()))
        else:
            columns.append(series_of(str(name), values.astype(object).where(values.notna(), None)))
    return pl.DataFrame(columns)
