"""Forecasts of amounts that follow the seasons, and the rule that they are set against."""

from datetime import date, timedelta

import numpy as np
import polars as pl
import pytest

import seesaw

ASKED = {"forecast": "sum(sales)", "entity": "store_id", "horizon": "7d", "seeds": 1}
TREES = "table-trees:loss=tweedie:relative=5:features=30:leaves=7:rounds=200"


def sales(by_week, noise=0.0):
    """Twenty stores of very different sizes, with a row for each week."""
    rng, sizes = np.random.default_rng(0), np.geomspace(10, 1000, 20)
    amounts = np.outer(by_week, sizes) * (1 + noise * rng.standard_normal((len(by_week), 20)))
    days = [date(2020, 1, 6) + timedelta(weeks=week) for week in range(len(by_week))]
    columns = {"store_id": np.tile(range(20), len(days)), "date": np.repeat(days, 20).tolist()}
    return pl.DataFrame(columns | {"sales": amounts.ravel()})


def scores(result):
    return dict(result.leaderboard.select("method", "test_mean").iter_rows())


@pytest.fixture(scope="module")
def seasons():
    return np.tile(np.random.default_rng(1).uniform(1, 3, 52), 3)


def test_the_rule_is_exact_where_each_year_repeats_the_last(seasons):
    result = seesaw.compare(sales(seasons), methods="last-period,last-year", **ASKED)
    assert scores(result)["last-year"] == pytest.approx(1, abs=1e-6)
    assert scores(result)["last-period"] < 0.9
    expected = seasons[0] * np.geomspace(10, 1000, 20)
    np.testing.assert_allclose(result.forecast.sort("store_id")["prediction"], expected, rtol=1e-3)


def test_trees_follow_the_season_and_a_growth_beyond_all_that_they_saw(seasons):
    growing = sales(seasons + np.linspace(0, 4, len(seasons)), noise=0.01)
    found = scores(seesaw.compare(growing, methods=f"last-period,{TREES}", **ASKED))
    assert found[TREES] > 0.995 > 0.98 > found["last-period"]


def test_under_a_year_there_is_no_such_rule(seasons):
    result = seesaw.compare(sales(seasons[:40]), methods="last-period,last-year", **ASKED)
    assert scores(result)["last-year"] is None


def test_the_rival_is_the_rule_that_is_best_on_test():
    by_week = np.full(100, 2.0)
    by_week[:85:2], by_week[85:] = 1, np.linspace(3, 5, 15)  # a zigzag, and then a smooth rise
    result = seesaw.compare(sales(by_week), methods=f"last-period,own-mean,{TREES}", **ASKED)
    rules = result.leaderboard.filter(family="baseline")
    assert rules["method"].to_list() == ["own-mean", "last-period"]  # by validation
    assert result.summary["rival"] == "last-period"
    assert f"last-period, gets {rules['test_mean'][1]:.1%}" in result.summary["headline"]["quality"]


def test_a_file_of_stores_and_dates_is_inspected_as_a_table(run, tmp_path, seasons):
    sales(seasons).write_csv(path := tmp_path / "sales.csv")
    assert "read it as a table" in run("inspect", str(path))[1]
    sales(seasons).with_columns(pl.col("date").dt.strftime("%d-%m-%Y"), holiday=0).write_csv(path)
    status, out, _ = run("inspect", str(path))
    assert status == 0 and "3,120" in out and "edges" not in out
    assert "edges" in run("inspect", str(path), "--source", "store_id", "--target", "date")[1]


def test_row_numbers_are_no_input_and_each_column_has_one_importance(seasons):
    rows = sales(seasons, 0.1).with_row_index("rownames", 1)
    rows = rows.with_columns(hint=pl.col("sales").log().round(), high=pl.col("sales") > 200)
    methods = "trees:rounds=20,table-trees:rounds=20"
    result = seesaw.compare(rows.drop("sales"), "high", methods=methods, seeds=1, keep="hint")
    names = result.importance["name"]
    assert names.is_unique().all() and names[:2].str.ends_with("hint").any()
    assert not names.str.contains("rownames").any()


def test_amounts_that_are_seldom_zero_are_learned_as_ratios(seasons, monkeypatch):
    class Listed(Exception):
        pass

    def listed(kind, facts):
        raise Listed(kind)

    monkeypatch.setattr("seesaw.automl.portfolio.listed", listed)
    rare = sales(seasons).filter(pl.int_range(pl.len()) % 3 == 0)
    for rows, question, kind in [
        (sales(seasons), "sum(sales)", "levels"),
        (rare, "sum(sales)", "amounts"),
        (sales(seasons), "max(sales)", "tables"),
    ]:
        with pytest.raises(Listed, match=kind):
            seesaw.compare(rows, **ASKED | {"forecast": question})
