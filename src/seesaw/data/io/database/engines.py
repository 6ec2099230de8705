"""Reading the tables and the declared keys of a SQLite or DuckDB file, without changing it."""

import shutil
import sqlite3
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from datetime import date, datetime, timedelta
from pathlib import Path
from typing import Any

import polars as pl

from seesaw.data.io.database.opened import Opened
from seesaw.data.io.duck import frame_of, quoted
from seesaw.data.io.table import RawTable, series_of
from seesaw.errors import SeesawError, a_few, counted, first_line
from seesaw.limits import require_memory
from seesaw.notes import Note

ROWS_AT_ONCE = 50_000
_BYTES_PER_CELL = 40
_SHADOWS = (
    *("data", "idx", "content", "docsize", "config", "segments", "segdir", "stat"),  # of text
    *("node", "parent", "rowid"),  # of an R-tree
)


def engine_of(path: Path) -> str | None:
    if not path.is_file():
        return None
    with path.open("rb") as file:
        head = file.read(16)
    return "sqlite" if head == b"SQLite format 3\0" else "duckdb" if head[8:12] == b"DUCK" else None


def require_room(
    name: str, rows: int, columns: int, cure: str = "Copy fewer tables to another file"
) -> None:
    work = f"read the {counted(rows, 'row')} of {name!r}"
    require_memory(_BYTES_PER_CELL * rows * columns, work, cure)


def _note_unread(opened: Opened, names: list[str]) -> None:
    if names:
        template = "Not read, as they are no plain tables: {names}."
        opened.notes.append(Note("unread-tables", template, names=a_few(names, 12)))


def from_sqlite(path: Path) -> Opened:
    opened, unread = Opened(path.stem, {}), []
    listing = (
        "select name, type = 'table' and rootpage > 0 from sqlite_master "
        "where type in ('table', 'view') and name not like 'sqlite\\_%' escape '\\'"
    )
    try:
        with _connected(path) as connection:
            listed = dict(connection.execute(listing))
            virtual = "select name from sqlite_master where type = 'table' and not rootpage"
            # A virtual table, such as an index of text, keeps its data in shadow tables.
            shadows = {
                f"{name}_{ending}" for (name,) in connection.execute(virtual) for ending in _SHADOWS
            }
            for name, is_plain in listed.items():
                if is_plain and name not in shadows and _read_table(connection, name, opened):
                    continue
                unread.append(name)
    except sqlite3.Error as error:
        raise SeesawError(
            f"Cannot read {path}: {first_line(error)}. Copy it again, or close what is writing to "
            "it."
        ) from None
    _note_unread(opened, unread)
    return opened


@contextmanager
def _connected(path: Path) -> Iterator[sqlite3.Connection]:
    """Yield a connection that reads one state of the file."""
    path = path.resolve()
    with path.open("rb") as file, tempfile.TemporaryDirectory() as scratch:
        # A reader of a write-ahead log makes two files beside it, and cannot remove them. They
        # would belong to this user, and so could lock the owner out.
        if file.read(19)[18:] == b"\2" and not Path(f"{path}-shm").exists():
            for each in filter(Path.exists, (path, Path(f"{path}-wal"))):
                shutil.copyfile(each, Path(scratch, each.name))
            path = Path(scratch, path.name)
        with closing(sqlite3.connect(f"{path.as_uri()}?mode=ro", uri=True)) as connection:
            connection.execute("begin")
            yield connection


def _decoded(cell: bytes) -> str:
    try:
        return cell.decode()
    except UnicodeDecodeError:
        return cell.decode("latin-1")


def _read_table(connection: sqlite3.Connection, name: str, opened: Opened) -> bool:
    """Add a table with its keys. Return False if it needs something that this SQLite lacks."""
    try:
        columns = connection.execute("select name, pk from pragma_table_info(?)", [name]).fetchall()
        # An index may have a collation of the owner's own, and the rows are read without it.
        rows = f"{quoted(name)} not indexed"
        (count,) = connection.execute(f"select count(*) from {rows}").fetchone()
        require_room(name, count, len(columns))
        frame = _fetched(_selected(connection, rows, [column for column, _ in columns]))
    except sqlite3.OperationalError as error:
        if "UTF-8" in str(error) and connection.text_factory is str:  # which is faster
            connection.text_factory = _decoded
            return _read_table(connection, name, opened)
        if "no such" in str(error) or "no query solution" in str(error):
            return False
        raise
    opened.tables[name] = RawTable(f"the table {name!r}", frame)
    if keys := [column for column, place in sorted(columns, key=lambda c: c[1]) if place]:
        opened.keys[name] = "+".join(keys)
    declared = (
        """select group_concat("from", '+'), "table", group_concat("to", '+') """
        "from (select * from pragma_foreign_key_list(?) order by id, seq) group by id"
    )
    for column, *parent in connection.execute(declared, [name]):
        opened.references[name, column] = tuple(parent)
    return True


def _selected(connection: sqlite3.Connection, rows: str, stored: list[str]) -> sqlite3.Cursor:
    try:
        return connection.execute(f"select * from {rows}")
    except sqlite3.OperationalError as error:
        if "function" not in str(error):
            raise
        # A generated column may need the owner's own function. It follows from the stored ones.
        return connection.execute(f"select {', '.join(map(quoted, stored))} from {rows}")


def column_of(name: str, cells: Sequence[Any]) -> pl.Series:
    """Return the cells that a driver gave as a column. Those of no plain type become text."""
    kinds = set(map(type, cells)) - {type(None)}
    if bytes in kinds:
        return series_of(name, (cell.hex() if isinstance(cell, bytes) else cell for cell in cells))
    if kinds <= {int, float}:
        return pl.Series(name, cells, pl.Float64 if float in kinds else None)
    # SQLite lets numbers and text share a column, and MySQL writes an unknown date as text.
    is_plain = len(kinds) == 1 and kinds <= {str, bool, date, datetime, timedelta}
    return pl.Series(name, cells) if is_plain else series_of(name, cells)


def _fetched(cursor: sqlite3.Cursor) -> pl.DataFrame:
    names, parts = [each[0] for each in cursor.description], []
    while rows := cursor.fetchmany(ROWS_AT_ONCE):
        parts.append(pl.DataFrame(list(map(column_of, names, zip(*rows, strict=True)))))
    return pl.concat(parts, how="vertical_relaxed") if parts else pl.DataFrame(schema=names)


def from_duckdb(path: Path) -> Opened:
    import duckdb

    def full(group: str, table: str) -> str:
        return table if group == "main" else f"{group}.{table}"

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
                require_room(name := full(group, table), rows, columns)
                whole = connection.sql(f"select * from {quoted(group)}.{quoted(table)}")
                opened.tables[name] = RawTable(f"the table {name!r}", frame_of(whole))
            declared = (
                "select schema_name, table_name, constraint_type, constraint_column_names, "
                "referenced_table, referenced_column_names from duckdb_constraints()"
            )
            for group, table, kind, own, parent, other in connection.execute(declared).fetchall():
                if kind == "PRIMARY KEY":
                    opened.keys[full(group, table)] = "+".join(own)
                elif kind == "FOREIGN KEY":
                    named = full(group, parent), "+".join(other)
                    opened.references[full(group, table), "+".join(own)] = named
            views = "select schema_name, view_name from duckdb_views() where not internal"
            _note_unread(opened, [full(*view) for view in connection.execute(views).fetchall()])
    except duckdb.Error as error:
        raise SeesawError(
            f"Cannot read {path}: {first_line(error)}. Copy it again, or close what has it open."
        ) from None
    return opened
