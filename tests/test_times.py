"""No time of day is lost or shifted, however it is written."""

import os
import subprocess
import sys
from datetime import UTC, datetime

import duckdb
import numpy as np
import polars as pl
import pytest

import seesaw
from seesaw.data.times import END_OF_DAY


def seconds(text):
    return datetime.fromisoformat(text).replace(tzinfo=UTC).timestamp()


def in_a_log(cells, name="time"):
    ends = {"source": range(len(cells)), "target": range(1, len(cells) + 1)}
    return seesaw.read(pl.DataFrame(ends | {name: cells}), edge_time=name).dataset.times


def in_a_table(cells, name="date"):
    return seesaw.read_database({"events": pl.DataFrame({name: cells})}).times("events")


@pytest.mark.parametrize("read", [in_a_log, in_a_table])
@pytest.mark.parametrize(
    ("cell", "meant"),
    [
        ("2024-01-05 14:05:00 PST", "2024-01-05 22:05"),
        ("2024-07-05 14:05 CEST", "2024-07-05 12:05"),
        ("2024-01-05 14:05:00,123", "2024-01-05 14:05:00.123"),
        ("2024-01-05T14:05:00+01:00[Europe/Paris]", "2024-01-05 13:05"),
        ("2024-07-05T14:05:00[Europe/Paris]", "2024-07-05 12:05"),
        ("2024-01-05 14:05:00 America/New_York", "2024-01-05 19:05"),
        ("2024-01-05 14:05:00 +0100 CET", "2024-01-05 13:05"),
        ("2024-01-05 14:05 GMT-3:30", "2024-01-05 17:35"),
        ("Jan 5, 2024 at 12:05 a.m.", "2024-01-05 00:05"),
        ("Fri, 05 Jan 2024 14:05:00 GMT", "2024-01-05 14:05"),
        ("Wed Oct 10 20:19:24 +0200 2018", "2018-10-10 18:19:24"),
        ("10/Oct/2000:13:55:36 -0700", "2000-10-10 20:55:36"),
        ("05JAN2024:14:00:00", "2024-01-05 14:00"),
        ("20240105T015300Z", "2024-01-05 01:53"),
        ("20240105015300", "2024-01-05 01:53"),
        ("20240105_015300", "2024-01-05 01:53"),
        ("20240105 01:53:00 utc", "2024-01-05 01:53"),
        ("2024-01-05-01.53.00.000000", "2024-01-05 01:53"),
        ("2024-Jan-05 01:53", "2024-01-05 01:53"),
        ("January 5th, 2024 01:53", "2024-01-05 01:53"),
        ("2024年1月5日 01:53", "2024-01-05 01:53"),
        ("01:53 15/01/2024", "2024-01-15 01:53"),
        (20240105015300, "2024-01-05 01:53"),
        ("1/13/24 2:05 PM", "2024-01-13 14:05"),
        ("13/1/99 14:05", "1999-01-13 14:05"),
        ("01-Feb-24 09.30.00", "2024-02-01 09:30"),
        (45296.75, "2024-01-05 18:00"),
        (2460315.25, "2024-01-05 18:00"),
    ],
)
def test_a_time_is_read_to_the_second(cell, meant, read):
    assert read([cell] * 3) == pytest.approx([seconds(meant)] * 3, abs=1e-3)


@pytest.mark.parametrize("read", [in_a_log, in_a_table])
def test_unix_times_may_mix_their_units(read):
    assert [*read([1704105800, 1704105801000, 1704105802000000])] == [
        1704105800 + n for n in range(3)
    ]


@pytest.mark.parametrize("read", [in_a_log, in_a_table])
@pytest.mark.parametrize(
    ("cell", "message"),
    [("1/2/24", "day or its month first"), ("2024-01-05 14:05 IST", "zone 'IST'")],
)
def test_a_time_that_the_data_cannot_settle_is_refused(cell, message, read):
    with pytest.raises(seesaw.SeesawError, match=message):
        read([cell] * 3)


@pytest.mark.parametrize("read", [in_a_log, in_a_table])
def test_a_bare_date_among_times_of_day_counts_from_its_end(read):
    found = read(["2024-01-05", "2024-01-05 14:05", "2024-01-05 00:00"])
    assert [*found - seconds("2024-01-05")] == [END_OF_DAY, 50700, 0]


@pytest.mark.parametrize(
    "odd", ["TBD", "1900-01-01", "1753-01-01 00:00:00", "9999-12-31", "0001-01-01"]
)
def test_one_cell_that_is_no_time_loses_only_itself(odd):
    cells = [odd, *(f"2024-01-{day:02} 10:00" for day in range(1, 29))]
    meant = [seconds(cell) for cell in cells[1:]]
    assert [*in_a_table(cells)] == [np.inf, *meant]
    assert [*in_a_log(cells)] == [meant[-1], *meant]


def test_a_short_year_may_come_first():
    cells = [f"23-01-{day:02} 10:00" for day in range(1, 32)]
    assert [*in_a_table(cells)] == [seconds(f"20{cell}") for cell in cells]


def test_words_among_dates_and_a_stray_zone_lose_only_their_cells():
    cells = ["unknown"] * 40 + ["2024-01-05 10:00 TBD"] + ["2024-01-05 10:00"] * 120
    assert [*in_a_table(cells)] == [np.inf] * 41 + [seconds(cells[-1])] * 120


DAYS = 1_700_000_000 + 86_000 * np.arange(40)


@pytest.mark.parametrize(
    ("columns", "time"),
    [
        ({"sent": DAYS}, "sent"),
        ({"account_id": DAYS}, None),
        ({"updated_at": DAYS}, "updated_at"),
        ({"signup_time": DAYS - 10**7, "purchase_time": DAYS}, "purchase_time"),
        ({"day": np.arange(40)}, "day"),
        ({"days": np.arange(40)}, None),
        ({"created_at": [f"/Date({day}000)/" for day in DAYS]}, "created_at"),
    ],
)
def test_the_evident_time_of_a_log(columns, time):
    ends = {"source": np.arange(40) % 7, "target": np.arange(40) % 5}
    assert seesaw.read(pl.DataFrame(ends | columns)).evident_time == time


@pytest.mark.parametrize("names", [("date", "time"), ("OrderDate", "Order Time")])
@pytest.mark.parametrize("clocks", [["09:30", "14:05:10"], ["9:30 AM", "2:05:10 pm"]])
def test_a_date_takes_its_time_of_day_from_the_column_beside_it(names, clocks):
    frame = pl.DataFrame({names[0]: ["15/01/2024"] * 41, names[1]: [*clocks * 20, None]})
    meant = [seconds("2024-01-15 09:30"), seconds("2024-01-15 14:05:10")] * 20
    meant.append(seconds("2024-01-15") + END_OF_DAY)
    log = frame.with_columns(source=pl.int_range(41), target=pl.int_range(1, 42))
    assert [*seesaw.read(log, edge_time=names[0]).dataset.times] == meant
    assert [*seesaw.read_database({"orders": frame}).times("orders")] == meant
    other = frame.rename({names[1]: "lap_time"})
    assert len({*seesaw.read_database({"orders": other}).times("orders")}) == 1


def test_a_real_day_of_1900_stays():
    assert np.isfinite(in_a_table(["1899-12-20", "1900-01-01", "1900-01-09", "1900-03-02"])).all()


@pytest.mark.parametrize(
    ("columns", "known"),
    [
        ({"month": ["2024-01", "2024-02", "2024-03"]}, "2024-02-01"),
        ({"month": ["Jan 2024", "Feb 2024", "Mar 2024"]}, "2024-02-01"),
        ({"month": [202401, 202402, 202403]}, "2024-02-01"),
        ({"year": [2024] * 3, "month": [1, 2, 3]}, "2024-02-01"),
        ({"quarter": ["2024Q1", "2024Q2", "2024Q3"]}, "2024-04-01"),
        ({"week": ["2024-01-01", "2024-01-08", "2024-01-15"]}, "2024-01-08"),
        (
            {"hour": ["2024-01-01 01:00", "2024-01-01 02:00", "2024-01-01 03:00"]},
            "2024-01-01 02:00",
        ),
        ({"season": [2021, 2022, 2023]}, "2022-01-01"),
    ],
)
def test_the_totals_of_a_period_are_known_when_it_is_over(columns, known):
    tables = {"totals": pl.DataFrame(columns), "other": pl.DataFrame({"date": ["2024-01-05"]})}
    assert seesaw.read_database(tables).times("totals")[0] == seconds(known) - 0.5


def test_seasons_alone_can_be_forecast():
    rows = [(player, 2000 + year, player + year) for player in range(30) for year in range(10)]
    stats = pl.DataFrame(rows, ["player_id", "season", "goals"], orient="row")
    asked = {"forecast": "sum(stats.goals)", "entity": "player_id", "horizon": 1}
    result = seesaw.compare(seesaw.read_database({"stats": stats}), **asked, methods="majority")
    assert result.forecast["time"].unique().to_list() == ["2010"]


def test_a_last_visit_is_not_the_time_of_its_row():
    visits = pl.DataFrame(
        {"user_id": [*range(30)] * 2, "date": ["2024-01-05"] * 30 + ["2024-03-09"] * 30}
    )
    users = pl.DataFrame({"user_id": range(30), "seen": "2024-03-09"})
    assert not seesaw.read_database({"users": users, "visits": visits}).schema["users"].is_timed


def test_the_zone_of_the_machine_changes_nothing(tmp_path):
    with duckdb.connect(tmp_path / "a.duckdb") as connection:
        connection.execute(
            "create table events as select timestamptz '2024-01-05 00:00:00+09' + to_days(i::int) "
            "as created_at, to_hours(i) as length from range(3) t(i)"
        )
    code = (
        "import seesaw, sys; database = seesaw.read_database(sys.argv[1]); "
        "print(database.times('events')[0], database.tables['events']['length'][1])"
    )
    for zone in ("Asia/Tokyo", "America/Lima"):
        command = [sys.executable, "-c", code, tmp_path / "a.duckdb"]
        printed = subprocess.check_output(command, env=os.environ | {"TZ": zone})
        assert [*map(float, printed.split())] == [seconds("2024-01-04 15:00"), 3600]
