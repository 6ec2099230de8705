"""Keys are exact, and tables are read as other programs write them."""

import sqlite3
from contextlib import closing
from pathlib import Path

import duckdb
import numpy as np
import polars as pl
import pytest

import seesaw
from seesaw.data.io.database.schema_file import schema_text

INPUTS = Path(__file__).with_name("inputs") / "reported"
ASK = {"forecast": "count(orders)", "entity": "customers", "horizon": "28d"}


def references(tables, **arguments):
    schema = seesaw.read_database(tables, **arguments).schema
    return {f"{t}.{c}": to for t, own in schema.items() for c, to in own.references.items()}


def labels_of(source, folder):
    seesaw.compare(seesaw.read_database(source), **ASK, methods="majority").save(folder)
    return (pl.read_csv(folder / f"{n}.csv", infer_schema=False) for n in ("examples", "forecast"))


@pytest.mark.parametrize(
    ("name", "first"),
    [
        ("row-numbers/blank", ("1",)),
        ("row-numbers/unnamed", ("1",)),
        ("decimal-keys", ("710000000000000097",)),
        ("padded-keys", ("001",)),
        ("composite-key/shop.db", ("1", "1")),
        ("table-in-a-folder", ("1",)),
    ],
)
def test_a_trait_changes_no_label(name, first, tmp_path):
    expected, _ = labels_of(INPUTS / "unseen-categories/before", tmp_path / "clean")
    found, forecast = labels_of(INPUTS / name, tmp_path / "found")
    assert found["date", "label"].sort(pl.all()).equals(expected["date", "label"].sort(pl.all()))
    assert forecast[:, : len(first)].n_unique() == len(forecast) == 120
    assert forecast.row(0)[: len(first)] == first


@pytest.mark.parametrize("name", ["blank", "unnamed"])
def test_row_numbers_join_nothing(name):
    assert references(INPUTS / "row-numbers" / name) == {"orders.customer_id": "customers"}


@pytest.mark.parametrize(
    ("name", "date", "undated"),
    [
        ("mixed-epochs", "2024-10-26", 0),
        ("placeholder-dates/early", "2024-07-28", 24),
        ("placeholder-dates/late", "2024-07-28", 24),
    ],
)
def test_a_forecast_starts_where_the_real_times_end(name, date, undated, tmp_path):
    _, forecast = labels_of(INPUTS / name, tmp_path)
    assert forecast["date"].str.starts_with(date).all()
    assert np.isinf(seesaw.read_database(INPUTS / name).times("orders")).sum() == undated


def test_a_key_of_two_columns_is_found_stated_and_served(tmp_path):
    with closing(
        sqlite3.connect(f"file:{INPUTS}/composite-key/shop.db?immutable=1", uri=True)
    ) as db:
        tables = {n: pl.read_database(f"select * from {n}", db) for n in ("customers", "orders")}
    database = seesaw.read_database(tables)
    assert references(tables)["orders.store_id+customer_id"] == "customers"
    (tmp_path / "schema.toml").write_text(schema_text(database.schema))
    assert references(tables, schema=tmp_path / "schema.toml") == references(tables)
    result = seesaw.compare(database, **ASK, methods="table-trees:rounds=9", seeds=1)
    served = result.model.predict(tables, examples=result.forecast[::-1, :3])
    assert served.equals(result.forecast[::-1].drop("active"))


def test_the_flights_find_their_planes_airports_and_weather(shared):
    assert references(shared / "databases/flights/tables") == {
        "flights.carrier": "airlines",
        "flights.tailnum": "planes",
        "flights.origin": "airports",
        "flights.dest": "airports",
        "flights.origin+year+month+day+hour": "weather",
        "weather.origin": "airports",
    }


def test_references_to_own_rows_and_to_one_of_two_tables():
    rows = np.arange(40)
    tables = {
        "users": {
            "id": rows,
            "referred_by": rows // 2,
            "total_posts": rows % 9,
            "photos": rows % 7,
        },
        "posts": {"id": rows, "code": [f"p{n}" for n in rows]},
        "photos": {"id": rows},
        "likes": {"target_type": ["Post", "Photo"] * 20, "target_id": rows},
        "firms": {"firm_id": [f"f{n}" for n in rows]},
        "persons": {"person_id": [f"p{n}x" for n in rows]},
        "cars": {"owner": [f"f{n}" if n % 2 else f"p{n}x" for n in rows]},
    }
    tables = {name: pl.DataFrame(columns) for name, columns in tables.items()}
    assert references(tables) == {
        "users.referred_by": "users",
        "likes.target_id[target_type=Post]": "posts",
        "likes.target_id[target_type=Photo]": "photos",
        "cars.owner[firms]": "firms",
        "cars.owner[persons]": "persons",
    }
    database = seesaw.read_database(tables)
    assert [*database.parents("likes", "target_id[target_type=Post]")[:4]] == [0, -1, 2, -1]
    assert [*database.parents("cars", "owner[firms]")[:4]] == [-1, 1, -1, 3]


def test_an_id_within_its_store_is_followed():
    rows = np.arange(600)
    customers = pl.DataFrame({"store_id": rows[:60] // 20, "id": rows[:60] % 20})
    orders = pl.DataFrame({"id": rows, "store_id": rows % 3, "customer_id": rows % 20})
    found = references({"customers": customers, "orders": orders})
    assert found["orders.store_id+customer_id"] == "customers"
    assert "orders.customer_id" not in found


def test_a_counter_that_every_table_has_joins_nothing():
    sizes = {"teams": 8, "players": 50, "goals": 90}
    tables = {name: pl.DataFrame({"row_id": range(size)}) for name, size in sizes.items()}
    assert references(tables) == {}


def test_a_key_may_begin_with_a_date():
    orders = pl.DataFrame({"order_id": [f"2024-01-05-{n}" for n in range(10, 40)]})
    assert references({"orders": orders, "items": pl.concat([orders] * 2)}) == {
        "items.order_id": "orders"
    }


def test_infinite_dates_intervals_and_generated_columns_leave_the_rest_readable(tmp_path):
    (folder := tmp_path / "tables").mkdir()
    with duckdb.connect(str(tmp_path / "a.duckdb")) as connection:
        odd = "'infinity'::date as valid_to, ['\\xff'::blob] as raw, interval 1 day as span"
        connection.execute(f"create table t as select 7 as n, {odd}")
        connection.table("t").select("n, span").write_parquet(str(folder / "t.parquet"))
    with closing(sqlite3.connect(tmp_path / "a.sqlite")) as connection:
        connection.create_function("mine", 1, abs, deterministic=True)
        connection.executescript("create table t(n, m as (mine(n))); insert into t values (7);")
    for source in (tmp_path / "a.duckdb", tmp_path / "a.sqlite", folder):
        assert seesaw.read_database(source).tables["t"]["n"].to_list() == [7]


def test_no_file_of_a_folder_is_passed_over_in_silence(tmp_path):
    for name in ("_events.csv", "visits.txt", "old.csv.zst", "_SUCCESS"):
        (tmp_path / name).write_text("a,b\n1,2\n")
    database = seesaw.read_database(tmp_path)
    assert list(database.tables) == ["_events"]
    assert database.notes[1].endswith("'old.csv.zst', 'visits.txt'.")


def test_keys_that_floats_have_rounded_are_refused():
    tables = {
        "users": pl.DataFrame({"id": [2**60 + 1]}),
        "posts": pl.DataFrame({"user_id": [2.0**60]}),
    }
    with pytest.raises(seesaw.SeesawError, match="saved as floats"):
        seesaw.read_database(tables)


def test_money_lists_and_structs_are_read_and_the_rest_is_named(tmp_path):
    (tmp_path / "bills.csv").write_text('euros,dollars\n"12,50","$1,234.50"\n"3,00",($2.00)\n')
    columns = {"tags": [["a", "b"], ["b"]], "place": [{"x": 1.5}, {"x": 2.5}], "empty": [None] * 2}
    pl.DataFrame(columns).write_parquet(tmp_path / "things.parquet")
    (tmp_path / "more.xlsx").touch()
    database = seesaw.read_database(tmp_path)
    assert database.tables["bills"].rows() == [(12.5, 1234.5), (3, -2)]
    assert database.tables["things"].rows() == [("a | b", 1.5), ("b", 2.5)]
    assert all(name in " ".join(database.notes) for name in ("things.empty", "more.xlsx"))


def test_one_odd_table_or_cell_leaves_the_rest_readable_and_the_folder_as_it_was(tmp_path):
    with closing(sqlite3.connect(tmp_path / "a.db")) as db:
        db.create_collation("own", lambda first, second: (first > second) - (first < second))
        db.executescript(
            """pragma journal_mode = wal;
            create table users (id integer primary key, name text collate own, city text);
            create index by_name on users (name);
            insert into users values (1, 'a', cast(x'4dfc6e6368656e' as text)), (2, 'a', 'Köln');
            create virtual table search using fts5(name);"""
        )
    database = seesaw.read_database(tmp_path / "a.db")
    assert [*database.tables] == ["users"]
    assert database.tables["users"]["city"].to_list() == ["München", "Köln"]
    assert "'search'" in " ".join(database.notes)
    assert [path.name for path in tmp_path.iterdir()] == ["a.db"]


def test_rows_that_a_writer_has_only_logged_are_read(tmp_path):
    with closing(sqlite3.connect(tmp_path / "a.db")) as db:
        db.executescript("pragma journal_mode = wal; create table t (x); insert into t values (7);")
        assert seesaw.read_database(tmp_path / "a.db").tables["t"]["x"].to_list() == [7]
        db.execute("insert into t values (8)")
    assert [path.name for path in tmp_path.iterdir()] == ["a.db"]


def test_a_record_number_is_no_end_and_a_child_is(tmp_path):
    rng = np.random.default_rng(0)
    first, second = rng.integers(30, size=(2, 200))
    graph = seesaw.read(pl.DataFrame({"no": range(200), "a": first, "b": second}))
    assert (graph.reading.source, graph.reading.target) == ("a", "b")
    tree = pl.DataFrame({"a": range(1, 201), "b": np.arange(200) // 3, "c": first})
    assert seesaw.read(tree).reading.source == "a"


def test_sparse_triples_link_heads_to_tails(tmp_path):
    ends = np.random.default_rng(0).integers(40_000, size=(6000, 2))
    lines = (f"{head:08}\t_r{head % 9}\t{tail:08}\n" for head, tail in ends)
    (tmp_path / "train.txt").write_text("".join(lines))
    assert seesaw.read(tmp_path / "train.txt").num_nodes == len(np.unique(ends))


@pytest.mark.parametrize(
    ("names", "kinds"),
    [
        (("user_id", "film_id"), 2),
        (("cardId", "atmId"), 2),
        (("user_id", "friend_id"), 1),
        (("user_id", "content_id"), 2),
        (("debit_account", "credit_account"), 1),
        (("user1", "user2"), 1),
        (("nameOrig", "nameDest"), 1),
        (("u", "v"), 1),
        (("user", "meme"), None),
    ],
)
def test_ends_that_share_numbers_are_two_kinds_if_they_are_named_so(names, kinds):
    edges = pl.DataFrame(np.random.default_rng(0).integers(30, size=(300, 2)), names, orient="row")
    assert seesaw.read(edges, bipartite=False).num_nodes == 30
    if kinds:
        assert seesaw.read(edges).num_nodes == 30 * kinds
    else:
        with pytest.raises(seesaw.SeesawError, match="share numbers"):
            seesaw.read(edges)


def test_an_item_that_is_rated_0_is_in_no_list():
    path = INPUTS / "zero-ratings/ratings.csv"
    graph = seesaw.read(path, bipartite=True, weight="rating")
    result = seesaw.compare(graph, links=True, metric="ndcg@10", methods="ease", seeds=1)
    lists = result.model.predict(top=5, side="source")
    assert len(lists) == 750
    assert not {*lists[:, :2].rows()} & {*pl.read_csv(path, infer_schema=False)[:, :2].rows()}


def test_a_last_name_may_stand_for_all_the_numbers_that_end_a_row():
    path, last = INPUTS / "short-header/events.csv", "features_3"
    graph = seesaw.read(path, bipartite=True, edge_time="timestamp", edge_attributes=last)
    assert graph.dataset.num_edges == 2100
    assert float(graph.dataset.columns[last][0]) == 0.64
    assert "ends in 3 numbers" in " ".join(graph.notes)


def test_a_few_of_many_keys_with_gaps_are_references_and_a_year_id_is_a_time():
    rng = np.random.default_rng(0)
    ids = 100_000 + rng.permutation(6000)[:3000]
    games = {
        "winner_id": rng.choice(ids[:100], 600),
        "yearID": np.repeat(np.arange(1941, 2001), 10),
    }
    tables = {"players": pl.DataFrame({"player_id": ids}), "games": pl.DataFrame(games)}
    database = seesaw.read_database(tables)
    assert database.schema["games"].references == {"winner_id": "players"}
    assert database.schema["games"].time == "yearID"
    assert np.isfinite(database.times("games")).all()
    assert seesaw.inspect(database)["tables"][0]["span"] == ["1941", "2000"]
