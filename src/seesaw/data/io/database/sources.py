"""Opening a database's tables, read-only: a folder, a file of an engine, or frames."""

import os
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import polars as pl

from seesaw.data.io.database.addresses import is_server
from seesaw.data.io.database.engines import engine_of, from_duckdb, from_sqlite
from seesaw.data.io.database.opened import Opened, Wanted
from seesaw.data.io.database.servers import from_server
from seesaw.data.io.files import files_in
from seesaw.data.io.table import INDEX, RawTable, stem_of
from seesaw.data.io.tables import open_table
from seesaw.data.io.typed.kinds import one_below_another
from seesaw.errors import SeesawError, a_few
from seesaw.notes import Note
from seesaw.store.outputs import is_output

_ENDINGS = (".csv", ".tsv", ".parquet", ".pq", ".csv.gz", ".tsv.gz")
_NO_TABLES = ("", ".md", ".toml", ".log", ".py", ".sql", ".html", ".pdf", ".png", ".ipynb")
ONE_TABLE = "table"  # the name of a data frame that is given by itself
_NO_VALUE = "__HIVE_DEFAULT_PARTITION__"


def _listed(folder: Path) -> list[Path]:
    """Return what a folder holds, less what is hidden or is a marker such as Spark's _SUCCESS."""
    shown = (path for path in files_in(folder, "*") if not path.name.startswith((".", "~")))
    return [path for path in shown if not path.name.startswith("_") or _is_table(path)]


def _is_table(path: Path) -> bool:
    return path.name.lower().endswith(_ENDINGS) and path.is_file()


def _parts(folder: Path) -> list[Path]:
    """Return the files of a table that is a folder, as Spark and its like write one."""
    if folder.is_symlink() and folder.resolve() in folder.parents:
        return []
    deeper = (part for path in _listed(folder) if "=" in path.name for part in _parts(path))
    own = (
        p for p in _listed(folder) if _is_table(p) or (p.name.startswith("part-") and p.is_file())
    )
    return [path for path in (*own, *deeper) if path.stat().st_size]


def is_database(source: str | os.PathLike[str]) -> bool:
    """Return whether a path is a database, and not one of the folders that hold a graph."""
    if is_server(source):
        return True
    path = Path(source).expanduser()
    is_graph = files_in(path, "edge.csv*") or files_in(path, "part[-.]*")
    has_tables = any(_is_table(each) or _parts(each) for each in _listed(path))
    return bool(engine_of(path) or (has_tables and not is_graph))


def is_one_table(source: str | os.PathLike[str]) -> bool:
    """Return whether a path is a file that holds a plain table."""
    path = Path(source).expanduser()
    return _is_table(path) or (
        path.is_file() and path.suffix.lower() in (".xlsx", ".jsonl", ".txt")
    )


def open_database(source: Any, encoding: str | None = None, wanted: Wanted = dict) -> Opened:
    """Open a server, a folder of tables, a SQLite or DuckDB file, a table, or a dict of tables."""
    if is_server(source):
        opened = from_server(source, wanted)
    elif isinstance(source, Mapping):
        tables = {str(name): _table(each, str(name), encoding) for name, each in source.items()}
        paths = {str(k): Path(v) for k, v in source.items() if isinstance(v, str | os.PathLike)}
        opened = Opened("database", tables, paths=paths)
    elif hasattr(source, "collect_schema") or hasattr(source, "columns"):
        opened = Opened("table", {ONE_TABLE: _table(source, ONE_TABLE, encoding)})
    elif not isinstance(source, str | os.PathLike):
        raise SeesawError(
            f"Cannot read a database from a {type(source).__name__}. Give a folder of tables, a "
            "SQLite or DuckDB file, a server's URL, one table, or a dict of data frames."
        )
    elif engine := engine_of(path := Path(source).expanduser().absolute()):
        opened = from_sqlite(path) if engine == "sqlite" else from_duckdb(path)
    elif path.is_dir():
        opened = _from_folder(path, encoding)
    elif path.exists():
        name = stem_of(path.name)
        opened = Opened(name, {name: _table(path, name, encoding)}, paths={name: path})
    else:
        raise SeesawError(f"There is no file or folder {source}. Check the path and its spelling.")
    if not opened.tables:
        raise SeesawError(
            f"There are no tables in {opened.name}. A folder needs CSV or Parquet files."
        )
    return replace(opened, tables=dict(sorted(opened.tables.items())))


def with_header(table: RawTable) -> RawTable:
    """Name the columns by the first full row. Only the row numbers of pandas or R have no name."""
    return table.below_banner(lambda row: row[1:] and all(row[1:])).with_header()


def _table(source: Any, name: str, encoding: str | None) -> RawTable:
    table = with_header(open_table(source, f"the table {name!r}", of_nodes=True, encoding=encoding))
    return replace(table, frame=table.frame.drop(INDEX, strict=False))


def _from_folder(folder: Path, encoding: str | None) -> Opened:
    opened = Opened(folder.parent.name if folder.name == "tables" else folder.name, {})
    outputs, unread = [], []
    for path in _listed(folder):
        name, table = stem_of(path.name), None
        if is_output(path):
            outputs.append(path.name)
        elif _is_table(path):
            table = _table(path, name, encoding)
        elif parts := _parts(path):
            table = _from_parts(path, parts, encoding)
        if table is None:
            if path.name not in outputs and (
                path.is_dir() or path.suffix.lower() not in _NO_TABLES
            ):
                unread.append(path.name)
        elif "prediction" in table.frame.columns[1:4] and name in ("predictions", "forecast"):
            outputs.append(path.name)
        elif name in opened.tables:
            raise SeesawError(
                f"{opened.paths[name].name} and {path.name} are both the table {name!r}. Remove "
                "or rename one."
            )
        else:
            opened.tables[name], opened.paths[name] = table, path
    if outputs:
        template = "Not read, as Seesaw wrote them: {names}."
        opened.notes.append(Note("earlier-outputs", template, names=a_few(outputs, 12)))
    if unread:
        template = "Not read, as they are neither CSV, Parquet nor the parts of one table: {names}."
        opened.notes.append(Note("unread-tables", template, names=a_few(unread, 12)))
    return opened


def _from_parts(folder: Path, parts: list[Path], encoding: str | None) -> RawTable | None:
    """Join a folder's files, with the values in the names of its folders as columns."""
    tables, frames = [_table(part, folder.name, encoding) for part in parts], []
    names = [set(table.frame.columns) for table in tables]
    is_split = all(part.name.startswith("part") or part.parent != folder for part in parts)
    if not is_split and (not parts[1:] or any(each != names[0] for each in names)):
        return None
    if 2 * len(set.intersection(*names)) <= len(names[0]):
        raise SeesawError(
            f"The parts in {folder} do not begin with the same header. Write them with one, or as "
            "Parquet."
        )
    for part, table in zip(parts, tables, strict=True):
        values = (name.split("=", 1) for name in part.relative_to(folder).parent.parts)
        columns = {k: pl.lit(None if v == _NO_VALUE else unquote(v), pl.String) for k, v in values}
        new = {name: cells for name, cells in columns.items() if name not in table.frame.columns}
        frames.append(table.frame.with_columns(**new))
    notes = [note for table in tables for note in table.notes]
    return RawTable(
        folder.name, one_below_another(frames), separator=tables[0].separator, notes=notes
    )
