"""Reading databases: keys, times, engines and the schema file."""

import re
import sqlite3
from contextlib import closing
from pathlib import Path

import duckdb
import numpy as np
import polars as pl
import pytest

import seesaw
from seesaw.data.datasets.shop import QUESTION, shop_tables

SHOP = shop_tables(120)
QUICK = {"methods": "table-trees:rounds=20", "seeds": 1, "threads": 1}
ODD = 'x"; drop table orders; --'


def outline(database):
    return {
        name: (own.key, own.references, own.time or own.time_from or None)
        for name, own in database.schema.items()
    }


def codes(database):
    return [note.code for note in database.notes]


def write_folder(tables, folder, **options):
    folder.mkdir()
    for name, frame in tables.items():
        frame.write_csv(folder / f"{name}.csv", **options)
    return folder


def write_sqlite(tables, path):
    with closing(sqlite3.connect(path)) as connection:
        for name, frame in tables.items():
            frame.to_pandas().to_sql(name, connection, index=False)
    return path


def write_duckdb(tables, path):
    with duckdb.connect(path) as connection:
        for name, frame in tables.items():
            connection.from_df(frame.to_pandas()).create(name)
    return path


def test_keys_and_times_are_inferred():
    assert outline(seesaw.read_database(SHOP)) == {
        "customers": ("customer_id", {}, "joined"),
        "order_items": (None, {"order_id": "orders", "product_id": "products"}, ["order_id"]),
        "orders": ("order_id", {"customer_id": "customers"}, "ordered_at"),
        "products": ("product_id", {}, None),
        "tickets": (None, {"customer_id": "customers"}, "opened_at"),
    }


def test_a_key_needs_no_table_of_its_own():
    database = seesaw.read_database({"orders": SHOP["orders"]})
    assert database.schema["orders"].references == {"customer_id": "customer_id"}
    result = seesaw.compare(database, **QUESTION | {"entity": "customer_id"}, **QUICK)
    assert len(result.forecast) == SHOP["orders"]["customer_id"].n_unique()


def test_every_way_of_storing_the_tables_gives_the_same_predictions(tmp_path):
    shouted = {"separator": ";", "decimal_comma": True, "datetime_format": "%d.%m.%Y %H:%M"}
    sources = [
        write_folder(SHOP, tmp_path / "plain"),
        write_folder(SHOP, tmp_path / "european", **shouted),
        write_sqlite(SHOP, tmp_path / "shop.db"),
        write_duckdb(SHOP, tmp_path / "shop.duckdb"),
    ]
    before = [path.read_bytes() for path in sources[2:]]
    first, *others = (
        seesaw.compare(seesaw.read_database(source), **QUESTION, **QUICK).predictions
        for source in (SHOP, *sources)
    )
    assert first["p_1"].n_unique() > 50
    assert [first.equals(other) for other in others] == [True] * 4
    assert before == [path.read_bytes() for path in sources[2:]]


@pytest.mark.parametrize("connect", [sqlite3.connect, duckdb.connect], ids=["sqlite", "duckdb"])
def test_declared_keys_are_used_and_names_stay_text(connect, tmp_path):
    quoted = '"' + ODD.replace('"', '""') + '"'
    with closing(connect(tmp_path / "file")) as connection:
        connection.execute(f"create table {quoted} (a int, b int primary key)")
        connection.execute(f"create table orders (c int references {quoted} (b), d int)")
        connection.execute(f"insert into {quoted} values (1, 5), (2, 6)")
        connection.execute("insert into orders values (5, 1), (5, 2), (6, 2)")
        connection.commit()
    database = seesaw.read_database(tmp_path / "file")
    assert outline(database) == {ODD: ("b", {}, None), "orders": (None, {"c": ODD}, None)}
    assert len(database.tables["orders"]) == 3


def test_dangling_keys_are_counted():
    database = seesaw.read_database(SHOP | {"customers": SHOP["customers"][3:]})
    count = (SHOP["orders"]["customer_id"] <= 3).sum()
    assert f"In {count} rows of 'orders', 'customer_id' names no row" in " ".join(
        map(str, database.notes)
    )


def test_what_is_ambiguous_is_said():
    orders = SHOP["orders"].with_columns(paid_at=pl.col("ordered_at") + pl.duration(hours=5))
    assert "ambiguous-time" in codes(seesaw.read_database(SHOP | {"orders": orders}))
    names = [f"k{n}" for n in range(20)]
    tables = {"cats": {"id": names}, "dogs": {"id": names}, "visits": {"pet": names * 2}}
    database = seesaw.read_database({name: pl.DataFrame(own) for name, own in tables.items()})
    assert "ambiguous-reference" in codes(database)
    assert not database.schema["visits"].references


def test_positions_written_as_text_refer_to_nothing():
    places = pl.Series([*map(str, range(1, 40)), "R"]).sample(
        len(SHOP["orders"]), with_replacement=True, seed=0
    )
    database = seesaw.read_database(SHOP | {"orders": SHOP["orders"].with_columns(place=places)})
    assert outline(database) == outline(seesaw.read_database(SHOP))
    assert "ambiguous-reference" not in codes(database)


def test_the_schema_file_can_be_corrected_and_given_back(run, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    folder = write_folder(SHOP, tmp_path / "shop")
    status, out, _ = run("inspect", str(folder), "-o", "schema.toml")
    assert status == 0
    assert "ordered_at" in out
    assert (
        seesaw.read_database(folder, schema="schema.toml").schema
        == seesaw.read_database(folder).schema
    )
    text = Path("schema.toml").read_text().replace('text = ["message"]', 'ignore = ["message"]')
    Path("schema.toml").write_text(text)
    assert "message" not in seesaw.read_database(folder, schema="schema.toml").tables["tickets"]
    assert run("inspect", str(folder), "-o", "schema.toml")[0] == 2
    assert Path("schema.toml").read_text() == text


@pytest.mark.parametrize(
    ("schema", "message"),
    [
        ({"order": {}}, "orders"),
        ({"orders": {"time": "when"}}, "'when'"),
        ({"orders": {"kye": "order_id"}}, "'kye'"),
        ({"orders": {"references": {"customer_id": "customers"}}}, "gives that table no key"),
        ({"orders": {"key": ["order_id"]}}, 'key = "column"'),
    ],
)
def test_a_wrong_schema_names_its_fault(schema, message):
    with pytest.raises(seesaw.SeesawError, match=message):
        seesaw.read_database(SHOP, schema=schema)


def left_out(tables):
    result = seesaw.compare(seesaw.read_database(tables), **QUESTION, methods="majority", seeds=1)
    notes = (note for note in result.summary["notes"] if note.code == "left-out")
    return [name for note in notes for name in note.facts["columns"]]


@pytest.mark.parametrize("column", [pl.len(), pl.max("ordered_at")], ids=["total", "date"])
def test_a_column_that_was_filled_in_afterwards_is_left_out(column):
    later = SHOP["orders"].group_by("customer_id").agg(later=column)
    customers = SHOP["customers"].join(later, on="customer_id", how="left")
    assert left_out(SHOP | {"customers": customers}) == ["customers.later"]


def test_times_may_be_plain_numbers():
    rng = np.random.default_rng(0)
    log = pl.DataFrame({"user_id": rng.integers(50, size=900), "day": rng.integers(100, size=900)})
    asked = {"forecast": "count(log)", "entity": "user_id", "horizon": 10}
    result = seesaw.compare(seesaw.read_database({"log": log}), **asked, **QUICK)
    assert result.forecast["time"].unique().to_list() == [str(log["day"].max() + 1)]


@pytest.mark.parametrize("rows", [[0, 1, 2, 3], [0, 1, 1, 2]], ids=["one each", "several"])
def test_rows_that_nothing_dates_but_their_customer_are_left_out(rows):
    products = SHOP["products"].with_columns(created_at=pl.date(2023, 1, 1))
    returns = pl.DataFrame({"customer_id": np.add(rows, 5), "product_id": [3, 3, 5, 6]})
    assert left_out(SHOP | {"products": products, "notes": returns}) == ["notes"]


def test_a_time_with_many_blanks_is_still_the_time():
    orders = SHOP["orders"].with_columns(pl.when(pl.col("order_id") % 5 > 0).then("ordered_at"))
    assert seesaw.read_database(SHOP | {"orders": orders}).schema["orders"].time == "ordered_at"


@pytest.mark.parametrize(
    "name", ["update_time", "churn_date", "enddate", "ModifiedDate", "dateofbirth"]
)
def test_a_date_that_is_not_when_a_row_came_is_not_its_time(name):
    customers = SHOP["customers"].rename({"joined": name})
    assert seesaw.read_database(SHOP | {"customers": customers}).schema["customers"].time is None


@pytest.mark.parametrize("form", ["zone", "offset", "one clock"])
def test_a_row_with_only_a_date_is_known_when_that_day_ends(form):
    days = SHOP["orders"]["ordered_at"].dt.truncate("1d")
    local = days.dt.replace_time_zone("Europe/Berlin")
    written = {
        "zone": local,
        "offset": local.dt.strftime("%F %T%:z"),
        "one clock": pl.concat([SHOP["orders"]["ordered_at"][:1], days[1:]]),
    }
    database = seesaw.read_database(SHOP | {"orders": SHOP["orders"].with_columns(written[form])})
    assert np.array_equal(np.ceil(database.times("orders")[1:]), days[1:].dt.epoch("s") + 86400)


@pytest.mark.parametrize("thing", ["movie", "warehouse", "niche"])
def test_a_plural_names_its_table(thing):
    reviews = {f"{thing}_id": [1, 1, 2], "review": [f"I liked it {n} times" for n in range(3)]}
    tables = {f"{thing}s": pl.DataFrame({"id": [1, 2]}), "reviews": pl.DataFrame(reviews)}
    assert outline(seesaw.read_database(tables))["reviews"] == (
        None,
        {f"{thing}_id": f"{thing}s"},
        None,
    )


def test_a_reference_to_another_column_is_not_joined_to_the_key(tmp_path):
    with closing(sqlite3.connect(tmp_path / "file")) as connection:
        connection.executescript(
            "create table customers (id int primary key, no int unique);"
            "create table orders (customer_id int references customers (no));"
            "insert into customers values (1, 2), (2, 1); insert into orders values (1), (1), (2)"
        )
    database = seesaw.read_database(tmp_path / "file")
    assert not database.schema["orders"].references
    assert "unfollowed-reference" in codes(database)


def test_a_column_of_numbers_that_one_cell_spoils_loses_only_that_cell():
    prices = pl.Series("price", ["about 3", *map(str, np.arange(59) * 1.5)])
    database = seesaw.read_database(SHOP | {"products": SHOP["products"].with_columns(prices)})
    assert re.search("1 cell of column 'price'.*about 3", " ".join(database.notes))
    assert not [note for note in database.reread(database.schema).notes if note.is_warning]
    assert database.tables["products"]["price"][:3].to_list() == [None, 0, 1.5]
