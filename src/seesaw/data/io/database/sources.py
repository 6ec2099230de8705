"""Opening a database's tables, read-only, with the keys that it declares."""

import os
import sqlite3
from collections.abc import Mapping
from contextlib import closing
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import polars as pl

from seesaw.data.io.files import files_in
from seesaw.data.io.table import INDEX, Table, series_of, stem_of
from seesaw.data.io.tables import open_table
from seesaw.errors import SeesawError, counted, first_line
from seesaw.limits import require_memory

_ENDINGS = (".csv", ".tsv", ".parquet", ".pq", ".csv.gz", ".tsv.gz")
_ROWS_AT_ONCE = 50_000
_BYTES_PER_CELL = 40


@dataclass(frozen=True)
class Opened:
    name: str
    tables: dict[str, Table]
    keys: dict[str, str] = field(default_factory=dict)  # those that are declared
    # By table and column, the table and column that are named, or None for that table's key.
    references: dict[tuple[str, str], tuple[str, str | None]] = field(default_factory=dict)


def _engine_of(path: Path) -> str | None:
    if not path.is_file():
        return None
    with path.open("rb") as file:
        head = file.read(16)
    return "sqlite" if head == b"SQLite format 3\0" else "duckdb" if head[8:12] == b"DUCK" else None


def _table_files(folder: Path) -> list[Path]:
    files = (path for path in files_in(folder, "*") if not path.name.startswith((".", "_", "~")))
    return [path for path in files if path.name.lower().endswith(_ENDINGS)]


def is_database(source: str | os.PathLike[str]) -> bool:
    """Return whether a path is a database, and not one of the folders that hold a graph."""
    path = Path(source).expanduser()
    is_graph = files_in(path, "edge.csv*") or files_in(path, "part[-.]*")
    return bool(_engine_of(path) or (_table_files(path) and not is_graph))


def open_database(source: Any, encoding: str | None = None) -> Opened:
    """Open a folder of tables, a SQLite or DuckDB file, or a dict of frames or paths."""
    if isinstance(source, Mapping):
        opened = Opened(
            "database", {str(k): _table(v, str(k), encoding) for k, v in source.items()}
        )
    elif not isinstance(source, str | os.PathLike):
        raise SeesawError(
            f"Cannot read a database from a {type(source).__name__}. Give a folder of tables, a "
            "SQLite or DuckDB file, or a dict of data frames."
        )
    elif engine := _engine_of(path := Path(source).expanduser().absolute()):
        opened = _from_sqlite(path) if engine == "sqlite" else _from_duckdb(path)
    elif path.is_dir():
        opened = _from_folder(path, encoding)
    elif path.exists():
        raise SeesawError(
            f"{source} is no SQLite or DuckDB file. For CSV or Parquet tables, name their folder."
        )
    else:
        raise SeesawError(f"There is no file or folder {source}. Check the path and its spelling.")
    if not opened.tables:
        raise SeesawError(
            f"There are no tables in {opened.name}. A folder needs CSV or Parquet files."
        )
    return replace(opened, tables=dict(sorted(opened.tables.items())))


def _table(source: Any, name: str, encoding: str | None) -> Table:
    table = open_table(source, f"the table {name!r}", of_nodes=True, encoding=encoding)
    table = table.below_banner(all).with_header()
    return replace(table, frame=table.frame.drop(INDEX, strict=False))


def _from_folder(folder: Path, encoding: str | None) -> Opened:
    tables: dict[str, Table] = {}
    for path in _table_files(folder):
        if (name := stem_of(path.name)) in tables:
            raise SeesawError(
                f"{tables[name].name} and {path.name} are both the table {name!r}. Remove or "
                "rename one."
            )
        tables[name] = _table(path, name, encoding)
    return Opened(folder.parent.name if folder.name == "tables" else folder.name, tables)


def _quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def _require_room(name: str, rows: int, columns: int) -> None:
    work = f"read the {counted(rows, 'row')} of {name!r}"
    require_memory(_BYTES_PER_CELL * rows * columns, work, "Copy fewer tables to another file")


def _from_sqlite(path: Path) -> Opened:
    opened = Opened(path.stem, {})
    listing = (
        "select name from sqlite_master where type = 'table' and name not like 'sqlite\\_%' "
        "escape '\\'"
    )
    try:
        with closing(sqlite3.connect(f"{path.as_uri()}?mode=ro", uri=True)) as connection:
            for (name,) in connection.execute(listing).fetchall():
                columns = connection.execute(
                    "select name, pk from pragma_table_info(?)", [name]
                ).fetchall()
                (count,) = connection.execute(f"select count(*) from {_quoted(name)}").fetchone()
                _require_room(name, count, len(columns))
                frame = _fetched(connection.execute(f"select * from {_quoted(name)}"))
                opened.tables[name] = Table(f"the table {name!r}", frame)
                if len(keys := [column for column, is_key in columns if is_key]) == 1:
                    opened.keys[name] = keys[0]
                declared = (
                    'select "from", "table", "to" from pragma_foreign_key_list(?) '
                    "group by id having count(*) = 1"
                )
                for column, *parent in connection.execute(declared, [name]):
                    opened.references[name, column] = tuple(parent)
    except sqlite3.Error as error:
        raise SeesawError(
            f"Cannot read {path}: {first_line(error)}. Copy it again, or close what is writing to "
            "it."
        ) from None
    return opened


def _fetched(cursor: sqlite3.Cursor) -> pl.DataFrame:
    def column(name: str, cells: tuple[Any, ...]) -> pl.Series:
        kinds = set(map(type, cells)) - {type(None)}
        if bytes in kinds:
            return series_of(
                name, (cell.hex() if isinstance(cell, bytes) else cell for cell in cells)
            )
        # SQLite lets numbers and text share a column.
        return (
            series_of(name, cells)
            if str in kinds and len(kinds) > 1
            else pl.Series(name, cells, pl.Float64 if float in kinds else None)
        )

    names, parts = [each[0] for each in cursor.description], []
    while rows := cursor.fetchmany(_ROWS_AT_ONCE):
        parts.append(pl.DataFrame(list(map(column, names, zip(*rows, strict=True)))))
    return pl.concat(parts, how="vertical_relaxed") if parts else pl.DataFrame(schema=names)


def _from_duckdb(path: Path) -> Opened:
    import duckdb

    opened = Opened(path.stem, {})
    # Nothing in the file may make DuckDB read other files or fetch an extension.
    closed: dict[str, Any] = {
        "enable_external_access": False,
        "autoinstall_known_extensions": False,
    }
    try:
        with duckdb.connect(str(path), read_only=True, config=closed) as connection:
            listed = connection.execute(
                "select schema_name, table_name, estimated_size, column_count from duckdb_tables()"
            ).fetchall()
            for group, table, rows, columns in listed:
                name = table if group == "main" else f"{group}.{table}"
                _require_room(name, rows, columns)
                frame = pl.DataFrame(
                    connection.sql(f"select * from {_quoted(group)}.{_quoted(table)}")
                )
                opened.tables[name] = Table(f"the table {name!r}", frame)
            declared = (
                "select schema_name, table_name, constraint_type, constraint_column_names[1], "
                "referenced_table, referenced_column_names[1] from duckdb_constraints() "
                "where len(constraint_column_names) = 1"
            )
            for group, table, kind, column, parent, other in connection.execute(
                declared
            ).fetchall():
                start = "" if group == "main" else f"{group}."
                if kind == "PRIMARY KEY":
                    opened.keys[start + table] = column
                elif kind == "FOREIGN KEY":
                    opened.references[start + table, column] = start + parent, other
    except duckdb.Error as error:
        raise SeesawError(
            f"Cannot read {path}: {first_line(error)}. Copy it again, or close what has it open."
        ) from None
    return opened
