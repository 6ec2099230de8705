"""Reading a server's tables, views and declared keys, read-only and in one snapshot."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from decimal import Decimal
from typing import TYPE_CHECKING, Any

import polars as pl

from seesaw.data.io.database.addresses import without_password
from seesaw.data.io.database.engines import ROWS_AT_ONCE, column_of, require_room
from seesaw.data.io.database.opened import Opened, Wanted
from seesaw.data.io.table import RawTable
from seesaw.errors import SeesawError, a_few, first_line, require_extra, unknown
from seesaw.notes import Message, Note

if TYPE_CHECKING:
    from sqlalchemy import Connection, Engine

_DRIVERS = dict.fromkeys(("postgres", "postgresql"), "postgresql+psycopg")
_DRIVERS |= dict.fromkeys(("mysql", "mariadb"), "mysql+pymysql")
_SNAPSHOT = {
    "postgresql": [
        "set transaction isolation level repeatable read, read only",
        "set local time zone 'UTC'",
    ],
    "mysql": [
        "set transaction isolation level repeatable read",
        "start transaction with consistent snapshot, read only",
    ],
}
_SECONDS_TO_CONNECT = 5
_MOST_DIGITS = 38  # of a decimal in Polars


def from_server(source: Any, wanted: Wanted) -> Opened:
    require_extra("sqlalchemy", "sql", "Reading from a server")
    import sqlalchemy as sa

    engine, groups = _engine_of(source) if isinstance(source, str | sa.URL) else (source.engine, [])
    url, is_connected = engine.url, False
    try:
        with _snapshot(engine) as connection:
            is_connected = True
            return _read(connection, groups, wanted)
    except sa.exc.SQLAlchemyError as error:
        reason = first_line(getattr(error, "orig", None) or error).rstrip(".")
        for secret in filter(None, [url.password, url.query.get("password")]):
            reason = reason.replace(str(secret), "***")
        cure = (
            Message("Leave the table that causes it out with `ignore`")
            if is_connected
            else "Check the address, the user and the password, and that the server is running"
        )
        address = without_password(url.set(drivername=url.get_backend_name()).render_as_string())
        facts = {"address": address, "reason": reason, "cure": cure}
        raise SeesawError(Message("Cannot read {address}: {reason}. {cure}.", **facts)) from None
    finally:
        if engine is not getattr(source, "engine", None):
            engine.dispose()


def _engine_of(address: Any) -> tuple["Engine", list[str]]:
    """Return an engine for a URL, and the schemas that the URL names."""
    import sqlalchemy as sa

    try:
        url = sa.make_url(address)
    except (sa.exc.ArgumentError, ValueError):
        url = None
    if url is None or "@" in f"{url.host}{url.database}" or not url.database:
        raise SeesawError(
            "Write a server's address as postgresql://USER:PASSWORD@HOST:PORT/DATABASE, or with "
            "mysql in front. In the password, write an @ as %40 and a / as %2F."
        )
    groups = [name for own in url.normalized_query.get("schema", ()) for name in own.split(",")]
    url = url.difference_update_query(["schema"])
    url = url.set(drivername=_DRIVERS.get(url.drivername.lower(), url.drivername))
    require_extra(url.get_driver_name(), "sql", "Reading from a server")
    waits = {} if "connect_timeout" in url.query else {"connect_timeout": _SECONDS_TO_CONNECT}
    return sa.create_engine(url, connect_args=waits), groups


@contextmanager
def _snapshot(engine: "Engine") -> Iterator["Connection"]:
    """Yield a connection that sees one state of the data, cannot write, and counts in UTC."""
    kind = "mysql" if engine.dialect.name == "mariadb" else engine.dialect.name
    if kind not in _SNAPSHOT:
        raise SeesawError(
            f"Seesaw reads PostgreSQL and MySQL servers, and this is {kind}. Give a SQLite or "
            "DuckDB file by its path, or the tables as data frames."
        )
    with engine.connect() as connection:
        connection.execution_options(isolation_level="REPEATABLE READ")  # and so no autocommit
        if kind == "mysql":
            connection.detach()  # its zone would outlast the transaction in the owner's pool
            connection.exec_driver_sql("set time_zone = '+00:00'")
        for statement in _SNAPSHOT[kind]:
            connection.exec_driver_sql(statement)
        yield connection


def _read(connection: "Connection", groups: list[str], wanted: Wanted) -> Opened:
    import sqlalchemy as sa

    inspector, is_postgres = sa.inspect(connection), connection.dialect.name == "postgresql"
    usual, opened = inspector.default_schema_name, Opened(str(connection.engine.url.database), {})
    every = [name for name in inspector.get_schema_names() if name != "information_schema"]
    for name in set(groups) - set(every):
        raise unknown("schema", name, every)
    groups = groups or (every if is_postgres else [str(usual)])  # MySQL's others are databases
    columns, keys, references = dict[Any, Any](), dict[Any, Any](), dict[Any, Any]()
    for group in groups:
        asked: dict[str, Any] = {"schema": group, "kind": sa.engine.ObjectKind.ANY}
        columns |= inspector.get_multi_columns(**asked)
        keys |= inspector.get_multi_pk_constraint(**asked)
        references |= inspector.get_multi_foreign_keys(**asked)
    if is_postgres:
        columns = _readable(connection, columns, opened)
    homes = {group for group, _ in columns}

    def full(group: str | None, table: str) -> str:
        return table if group in (None, usual) or len(homes) == 1 else f"{group}.{table}"

    listed = {full(*table): [column["name"] for column in own] for table, own in columns.items()}
    needed = wanted(listed)
    for (home, table), own in columns.items():
        name, key = full(home, table), keys.get((home, table), {}).get("constrained_columns") or []
        wanted_here = (c for c in own if c["name"] in needed.get(name, ()))
        read = {c["name"]: c["type"] for c in wanted_here if not isinstance(c["type"], sa.JSON)}
        frame = _fetched(connection, sa.table(table, schema=home), read, key, name)
        blank = pl.repeat(None, len(frame), dtype=pl.String, eager=True)
        frame = pl.DataFrame({c: frame[c] if c in read else blank for c in listed[name]})
        opened.tables[name] = RawTable(f"the table {name!r}", frame)
        opened.keys.update({name: "+".join(key)} if key else {})
        for each in references.get((home, table), ()):
            parent = full(each["referred_schema"], each["referred_table"])
            ours, theirs = "+".join(each["constrained_columns"]), "+".join(each["referred_columns"])
            opened.references[name, ours] = parent, theirs
    return opened


def _readable(connection: "Connection", columns: dict[Any, Any], opened: Opened) -> dict[Any, Any]:
    """Return the columns that this user may read, less those of another table's partitions."""
    listing = """
        select nspname, relname, attname, relispartition, relispopulated
            and has_schema_privilege(n.oid, 'usage')
            and has_column_privilege(c.oid, attnum, 'select')
        from pg_attribute join pg_class c on c.oid = attrelid
            join pg_namespace n on n.oid = relnamespace
        where attnum > 0 and not attisdropped and relkind in ('r', 'p', 'v', 'm', 'f')"""
    rows = [row for row in connection.exec_driver_sql(listing) if tuple(row[:2]) in columns]
    allowed = {tuple(row[:3]) for row in rows if row[4] and not row[3]}
    found = {t: [c for c in own if (*t, c["name"]) in allowed] for t, own in columns.items()}
    closed = (
        row[1] + f".{row[2]}" * bool(found[row[0], row[1]])
        for row in rows
        if not (row[3] or row[4])
    )
    if names := sorted(set(closed)):
        template = "Not read, as this user may not: {names}."
        opened.notes.append(Note("unread-tables", template, names=a_few(names, 12)))
    return {table: own for table, own in found.items() if own}


def _fetched(
    connection: "Connection", table: Any, types: dict[str, Any], key: list[str], name: str
) -> pl.DataFrame:
    """Return these columns, in the order of the table's key if they hold that."""
    import sqlalchemy as sa

    def cells(name: str) -> Any:
        own: Any = sa.column(name)
        if connection.dialect.name == "postgresql" and isinstance(
            types[name], sa.Date | sa.DateTime
        ):
            # Python has no date for 'infinity', nor for years beyond these.
            limits: Any = map(sa.literal_column, ("'0001-01-02'", "'9999-12-30'"))
            return sa.case((own.between(*limits), own))
        return own

    if not (names := list(types)):
        return pl.DataFrame()
    count = connection.execute(sa.select(sa.func.count()).select_from(table)).scalar_one()
    require_room(name, count, len(names), "Leave some of its columns out, or read a view of it")
    query: Any = sa.select(*map(cells, names)).select_from(table)
    query = query.order_by(*map(sa.column, key)) if set(key) <= set(names) else query
    batches = connection.execute(query.execution_options(yield_per=ROWS_AT_ONCE)).partitions()
    parts = [pl.DataFrame(list(map(_column, names, zip(*rows, strict=True)))) for rows in batches]
    return pl.concat(parts, how="vertical_relaxed") if parts else pl.DataFrame(schema=names)


def _column(name: str, cells: Sequence[Any]) -> pl.Series:
    first = next((cell for cell in cells if cell is not None), None)
    if isinstance(first, Decimal):
        cells = [cell if cell is not None and cell.is_finite() else None for cell in cells]
        if all(cell is None or cell == cell.to_integral_value() for cell in cells):
            whole = [None if cell is None else int(cell) for cell in cells]
            fits = all(abs(cell or 0) < 10**_MOST_DIGITS for cell in whole)
            texts = pl.Series(name, [None if cell is None else str(cell) for cell in whole])
            return texts.cast(pl.Decimal(_MOST_DIGITS, 0)) if fits else texts
        return pl.Series(name, [None if cell is None else float(cell) for cell in cells])
    return column_of(name, cells)
