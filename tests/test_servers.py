"""Reading real servers, which SEESAW_TEST_POSTGRES and SEESAW_TEST_MYSQL name by their URLs."""

import os
import secrets
import socket
from datetime import UTC, datetime

import polars as pl
import pytest
import sqlalchemy as sa
from polars.testing import assert_frame_equal

import seesaw
from seesaw.data.datasets.shop import shop_tables
from seesaw.data.io.database import servers

SHOP = shop_tables(100)
ASKED = "--forecast", "count(orders) = 0", "--for", "customers", "--horizon", "28d"
QUICKLY = "--methods", "table-trees:rounds=20", "--seeds", "1", "--threads", "1"


class Server:
    def __init__(self, url):
        self.url = url.render_as_string(hide_password=False)
        self.engine = servers._engine_of(url)[0].execution_options(isolation_level="AUTOCOMMIT")

    def run(self, script):
        with self.engine.connect() as connection:
            for statement in script.split(";"):
                connection.execute(sa.text(statement))

    def load(self, tables):
        for name, frame in tables.items():
            frame.to_pandas().to_sql(name, self.engine, index=False)


def own_database(kind):
    if not (address := os.environ.get(name := f"SEESAW_TEST_{kind.upper()}")):
        pytest.skip(f"needs a server's URL in {name}; for PostgreSQL, run .ci/postgres make test")
    url, database = sa.make_url(address), f"seesaw_{secrets.token_hex(4)}"
    (owner := Server(url)).run(f"create database {database}")
    yield (server := Server(url.set(database=database)))
    server.engine.dispose()
    owner.run(f"drop database {database}" + (" with (force)" if kind == "postgres" else ""))
    owner.engine.dispose()


@pytest.fixture(params=["postgres", "mysql"])
def server(request):
    yield from own_database(request.param)


@pytest.fixture
def postgres():
    yield from own_database("postgres")


def test_a_server_gives_the_forecasts_of_its_folder_and_keeps_its_password(
    server, run, tmp_path, cache
):
    server.load(SHOP)
    (folder := tmp_path / "tables").mkdir()
    for name, frame in SHOP.items():
        frame.write_parquet(folder / f"{name}.parquet")
    outputs, said = [tmp_path / "a", tmp_path / "b"], ""
    for source, out in zip((server.url, folder), outputs, strict=True):
        status, *printed = run("compare", source, *ASKED, *QUICKLY, "-o", out)
        assert status == 0, printed
        status, *more = run("predict", outputs[0], source, "-o", out / "again.csv")
        assert status == 0, more
        said += "".join(printed + more + list(run("inspect", source)[1:]))
    for name in ("forecast.csv", "predictions.csv", "again.csv"):
        assert_frame_equal(*(pl.read_csv(out / name) for out in outputs))
    password = sa.make_url(server.url).password
    assert password not in said
    files = [path for path in tmp_path.rglob("*") if path.is_file()]
    assert not [path for path in files if password.encode() in path.read_bytes()]


def test_declared_keys_are_followed_and_large_ones_stay_exact(server):
    big = 10**25
    server.run(f"""
        create table people (code decimal(30, 0) primary key, age int);
        create table visits (n int primary key, who decimal(30, 0), paid decimal(8, 2),
            foreign key (who) references people (code));
        insert into people values ({big}, 30), ({big + 1}, 40);
        insert into visits values (1, {big + 1}, 12.50), (2, {big}, 0.10), (3, {big + 1}, null);
        create view adults as select age from people""")
    for source in (server.url, server.engine):
        database = seesaw.read_database(source)
        assert database.schema["visits"].references == {"who": "people"}
        assert database.tables["visits"]["who"].to_list() == [str(big + n) for n in (1, 0, 1)]
        assert database.tables["visits"]["paid"].to_list() == [12.5, 0.1, None]
        assert database.tables["adults"].height == 2


def test_the_zone_of_the_server_moves_no_time(postgres):
    postgres.run(f"""
        alter database {postgres.engine.url.database} set timezone = 'Asia/Tokyo';
        create table events (id int primary key, happened_at timestamptz, size int);
        insert into events values (1, '2024-03-01 10:30+02', 1), (2, '2024-03-02 23:15-05', 2)""")
    times = datetime(2024, 3, 1, 8, 30, tzinfo=UTC), datetime(2024, 3, 3, 4, 15, tzinfo=UTC)
    found = seesaw.read_database(postgres.url).times("events")
    assert found.tolist() == [time.timestamp() for time in times]


def test_all_tables_are_read_as_of_one_moment(server, monkeypatch):
    server.run("create table a (x int); create table b (y int)")
    server.run("insert into a values (1), (2); insert into b values (1), (2)")
    fetched = servers._fetched

    def while_others_write(*arguments):
        server.run("insert into a values (3); insert into b values (3)")
        return fetched(*arguments)

    monkeypatch.setattr(servers, "_fetched", while_others_write)
    assert [len(table) for table in seesaw.read_database(server.url).tables.values()] == [2, 2]


def test_a_view_cannot_write_and_what_is_ignored_is_not_fetched(postgres):
    postgres.run("""
        create sequence counter; create table t (x int); insert into t values (1), (2);
        create view counting as select x, nextval('counter') as turn from t;
        create view failing as select x, 1 / (x - x) as ratio from t""")
    with pytest.raises(seesaw.SeesawError, match="read-only"):
        seesaw.read_database(postgres.url)
    database = seesaw.read_database(postgres.url, ignore=["counting", "failing.ratio"])
    assert len(database.tables["failing"]) == 2


def test_schemas_are_named_where_there_are_several(postgres):
    postgres.run("""
        create schema sales; create table people (id int primary key, age int);
        create table sales."Order" (buyer int references people, "sum, %" real)""")
    postgres.run(
        """insert into people values (1, 5), (2, 6); insert into sales."Order" values (1, 2)"""
    )
    assert seesaw.read_database(postgres.url).schema["sales.Order"].references == {
        "buyer": "people"
    }
    assert list(seesaw.read_database(f"{postgres.url}?schema=sales").tables) == ["Order"]
    with pytest.raises(seesaw.SeesawError, match="sales"):
        seesaw.read_database(f"{postgres.url}?schema=sale")


def test_odd_types_do_not_make_a_table_unreadable(postgres):
    postgres.run("""
        create type mood as enum ('sad', 'glad');
        create table t (id uuid primary key, span interval, doc jsonb, tags text[], raw bytea,
            net inet, feeling mood, price numeric, clock time, ended_at timestamp, size int);
        insert into t select gen_random_uuid(), n * interval '1 day', '[1]', array['a', 'b'], 'x',
            '10.0.0.1', 'sad', case n when 1 then 'NaN' else n / 2.0 end, '10:00',
            case n when 2 then 'infinity' else date '2024-01-01' + n * interval '1 h' end,
            n from generate_series(1, 50) n""")
    table = seesaw.read_database(postgres.url).tables["t"]
    assert sorted(table["size"]) == list(range(1, 51))
    assert table["price"].null_count() == table["ended_at"].null_count() == 1


def test_a_wrong_password_is_not_repeated(server, run):
    url = sa.make_url(server.url).set(password="hunter2").render_as_string(hide_password=False)
    status, out, err = run("inspect", url)
    assert status == 2
    assert "password" in err
    assert "hunter2" not in out + err


@pytest.mark.parametrize("scheme", ["postgresql", "mysql"])
@pytest.mark.parametrize("password", ["hunter2", "hun@ter2", "hun/ter2"])
def test_a_server_that_is_down_gets_a_clear_error(run, scheme, password):
    with socket.socket() as closed:  # held, so that no other program can have the port
        closed.bind(("127.0.0.1", 0))
        url = f"{scheme}://me:{password}@127.0.0.1:{closed.getsockname()[1]}/shop"
        status, out, err = run("inspect", url)
    assert status == 2
    assert "server" in err
    assert "ter2" not in out + err
