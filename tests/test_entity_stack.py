"""The second level of a database, on workers whose output has causes that no table shows."""

from datetime import date

import numpy as np
import polars as pl
import pytest

import seesaw
from seesaw.data.database import Examples
from seesaw.features.tables.residuals import entity_residuals

WORKERS, TEAMS, MONTHS = 120, 12, [date(2024, month, 15) for month in range(1, 13)]
RUN = {"methods": "table-linear", "time": 1e4, "seeds": 1, "threads": 1}


def firm(spread=1.0):
    """Return the tables, and the examples. Each worker has a level, partly that of their team."""
    rng, worker = np.random.default_rng(0), np.tile(np.arange(WORKERS), len(MONTHS))
    level = spread * (rng.normal(size=TEAMS)[np.arange(WORKERS) % TEAMS] + rng.normal(size=WORKERS))
    month, hours = np.repeat(np.arange(len(MONTHS)), WORKERS), rng.normal(size=len(worker))
    examples = pl.DataFrame({"worker_id": worker, "date": pl.Series(MONTHS)[month]})
    shifts = examples.with_columns(pl.col("date").dt.offset_by("-3d"), hours=hours)
    tables = {
        "workers": pl.DataFrame({"worker_id": range(WORKERS)}),
        "teams": pl.DataFrame({"team_id": range(TEAMS)}),
        "shifts": shifts.with_columns(team_id=worker % TEAMS),
    }
    return tables, examples.with_columns(
        output=hours + level[worker] + 0.3 * rng.normal(size=len(worker)),
        split=np.array(["train", "val", "test"])[np.searchsorted([8, 10], month, "right")],
    )


def compared(tables, examples, **options):
    database = seesaw.read_database(tables)
    return seesaw.compare(database, "output", examples=examples, split="split", **RUN | options)


@pytest.fixture(scope="module")
def result():
    return compared(*firm())


def test_it_finds_the_levels_and_is_saved_served_and_explained(result, tmp_path):
    assert result.summary["delivered"]["stacked"]
    assert result.summary["delivered"]["test"] > result.leaderboard["test_mean"].max() + 0.2
    (tables, examples), _ = firm(), result.save(tmp_path)
    model, asked = seesaw.load(tmp_path), examples.select("worker_id", "date")
    served = model.predict(tables, examples=asked)["prediction"]
    np.testing.assert_allclose(served, result.predictions["prediction"], atol=1e-4)
    alone = model.predict(tables, examples=asked[-1:])["prediction"]
    assert alone[0] == pytest.approx(served[-1], abs=1e-4)
    assert any("hours" in row["name"] for row in result.summary["importance"][:2])


def test_no_test_label_and_no_later_row_reaches_it(result):
    tables, examples = firm()
    is_test, is_late = pl.col("split") == "test", pl.col("date") > MONTHS[-2]
    examples = examples.with_columns(output=pl.when(is_test).then(9.0).otherwise("output"))
    team = pl.when(is_late).then(pl.col("team_id") // 2).otherwise("team_id")
    other = compared(tables | {"shifts": tables["shifts"].with_columns(team_id=team)}, examples)
    earlier = (each.predictions["prediction"][:-WORKERS] for each in (other, result))
    np.testing.assert_allclose(*earlier, atol=1e-5)


def test_it_is_left_out_where_the_tables_tell_all():
    assert "stacked" not in compared(*firm(spread=0)).summary["delivered"]


def test_the_terms_are_means_over_an_entitys_latest_examples_and_over_its_team():
    database, codes = seesaw.read_database(firm()[0]), np.tile(np.arange(WORKERS), 3)
    keys = database.keys("workers")
    moments = np.repeat([1.71e9, 1.72e9, 1.73e9], WORKERS)
    learned = Examples(database, "workers", codes, moments, keys[codes].to_frame())
    residuals = np.random.default_rng(0).normal(size=(3, WORKERS))
    found, terms = entity_residuals(learned, residuals.reshape(-1, 1))
    latest, team = residuals[1:].sum(axis=0), keys.cast(int).to_numpy() % TEAMS
    mates = (np.bincount(team, latest)[team] - latest) / (2 * (WORKERS / TEAMS - 1) + 2)
    every = residuals.sum(axis=0) / (3 + 2)
    assert found.to_list() == keys.to_list()
    np.testing.assert_allclose(terms[:, 0].T, [latest / (2 + 2), every, every, mates], atol=1e-6)
