"""A label is history, and may be trained on, only once it is known."""

from datetime import timedelta

import numpy as np
import polars as pl
import pytest
from planted_leaks import World, dates

import seesaw

TREES = {"edge_label": "fraud", "methods": "history-trees:rounds=60", "seeds": 1}
WEEKS = timedelta(14)


def bursts(count=5000, days=200):
    """Each shop is fraudulent in half of its weeks, which only that week's labels can tell."""
    rng = np.random.default_rng(0)
    times, shops = np.sort(rng.uniform(0, days, count)), rng.integers(20, size=count)
    return pl.DataFrame(
        {
            "source": [f"c{card}" for card in rng.integers(200, size=count)],
            "target": [f"s{shop}" for shop in shops],
            "time": dates(times),
            "fraud": rng.integers(2, size=(20, days))[shops, (times // 7).astype(int)],
        }
    )


LOG = bursts()
END = LOG["time"].max()


def compared(log=LOG, **arguments):
    return seesaw.compare(seesaw.read(log), **TREES | arguments)


def blanked(log, since):
    return log.with_columns(pl.when(pl.col("time") < since).then("fraud"))


@pytest.fixture(scope="module")
def at_once():
    return compared(label_delay=0)


@pytest.mark.parametrize(
    ("log", "said"),
    [
        (LOG, {"label_delay": "14d"}),
        (LOG, {"label_delay": WEEKS}),
        (LOG.with_columns(x=pl.col("time") + WEEKS), {"label_time": "x"}),
        (LOG.with_columns(confirmedOn=(pl.col("time") + WEEKS).dt.date()), {}),
        (LOG.with_columns(fraud_date=pl.when(fraud=1).then(pl.col("time") + WEEKS)), {}),
        (blanked(LOG, END - WEEKS), {}),
    ],
    ids=["text", "timedelta", "named", "evident", "only for frauds", "blank end"],
)
def test_a_late_label_is_no_history_and_teaches_no_earlier_part(log, said):
    result = compared(log, **said)
    assert result.summary["delivered"]["test"] < 0.6
    parts = result.splits.with_columns(log["time"]).drop_nulls("split")
    times = {name: parts.filter(split=name)["time"] for name in ("train", "val", "test")}
    assert times["train"].max() + 0.98 * WEEKS < times["val"].min()
    assert times["val"].max() + 0.98 * WEEKS < times["test"].min()


@pytest.mark.parametrize(
    "log",
    [
        LOG.with_columns(settled_at=pl.col("time") + timedelta(minutes=5)),
        blanked(LOG, LOG["time"][-12]),
    ],
    ids=["a date minutes later", "a few blanks"],
)
def test_weak_evidence_leaves_the_cautious_case(log):
    assert "test_without_delay" in compared(log).summary["delivered"]


def test_without_evidence_no_label_of_a_period_is_known_within_it(at_once):
    cautious, fresh = compared().summary, at_once.summary["delivered"]["test"]
    assert cautious["delivered"]["test"] < 0.62 < 0.85 < fresh
    assert cautious["delivered"]["test_without_delay"] == pytest.approx(fresh, abs=0.04)
    assert "label_delay" in cautious["headline"]["quality"]
    assert "test_without_delay" not in at_once.summary["delivered"]


@pytest.mark.parametrize(
    "methods", ["history-trees:rounds=30", "temporal-gnn:dim=8:max_updates=30"]
)
@pytest.mark.parametrize("said", [{}, {"label_delay": "14d"}], ids=["cautious", "stated"])
def test_labels_that_are_not_yet_known_change_no_choice_and_no_score(said, methods):
    marks = np.array(["train", "val", "test"])[
        np.searchsorted([3500, 4500], np.arange(5000), "right")
    ]
    start = LOG["time"][4500]
    log = LOG.with_columns(split=marks).filter(pl.col("time") < start + WEEKS)
    is_hidden = pl.col("time") >= start
    flipped = log.with_columns(pl.when(is_hidden).then(1 - pl.col("fraud")).otherwise("fraud"))
    first, second = (
        seesaw.compare(
            seesaw.read(each, edge_split="split"),
            **TREES | {"methods": methods},
            **said,
            recall=0.8,
        )
        for each in (log, flipped)
    )
    assert first.predictions.equals(second.predictions)
    assert first.summary["decision"]["threshold"] == second.summary["decision"]["threshold"]


def test_a_replay_with_only_the_known_labels_gives_the_tested_predictions(tmp_path):
    marks = np.array(["train", "val", "test"])[
        np.searchsorted([3500, 4250], np.arange(5000), "right")
    ]
    graph = seesaw.read(LOG.with_columns(split=marks), edge_split="split")
    result = seesaw.compare(graph, **TREES, label_delay="14d")
    result.save(tmp_path)
    for row in (4250, 4600, 4999):
        then = blanked(LOG[: row + 1], LOG["time"][row] - WEEKS)
        served = seesaw.load(tmp_path).predict(seesaw.read(then))
        assert served["p_1"][row] == pytest.approx(result.predictions["p_1"][row], abs=1e-6)


def test_labels_that_now_come_later_are_refused(at_once):
    late = seesaw.read(blanked(LOG, END - 2 * WEEKS))
    with pytest.raises(seesaw.SeesawError, match="labels trail the log by 28 days"):
        at_once.model.predict(late)
    with pytest.warns(UserWarning, match="labels trail"):
        assert len(at_once.model.predict(late, force=True)) == len(LOG)
    at_once.model.predict(seesaw.read(blanked(LOG, END - timedelta(3))), strict=True)
    with pytest.raises(seesaw.SeesawError, match="no history to read"):
        at_once.model.predict(seesaw.read(LOG.drop("fraud")))


def test_labels_that_come_later_than_the_cautious_case_assumed_are_refused():
    lasting = LOG.with_columns(fraud=pl.col("fraud") * pl.col("target").str.contains("[02468]$"))
    assert "labels take under 30 days" in compared(lasting).summary["headline"]["caution"]
    result = compared()
    result.model.predict(seesaw.read(blanked(LOG, END - 2 * WEEKS)), strict=True)
    with pytest.raises(seesaw.SeesawError, match="labels trail the log by 49 days"):
        result.model.predict(seesaw.read(blanked(LOG, END - 3.5 * WEEKS)))


def test_the_examples_of_a_database_wait_for_their_labels_too():
    world = World.drawn(0)
    asked, database = world.labels(), seesaw.read_database(world.tables)
    known = asked["examples"].with_columns(resolved_at=pl.col("date") + WEEKS)
    for said in ({"label_delay": "14d"}, {"examples": known}):
        found = seesaw.compare(database, **asked | said, methods="majority").predictions
        times = {name: known["date"].filter(found["split"] == name) for name in ("val", "test")}
        assert times["val"].max() + WEEKS <= times["test"].min()


@pytest.mark.parametrize(
    ("said", "message"),
    [
        ({"label_delay": "soon"}, "Give a length such as 28d"),
        ({"label_delay": "180d"}, "The labels come so late"),
        ({"label_delay": "1d", "label_time": "early"}, "Give one of"),
        ({"label_time": "told"}, "There is no column 'told'"),
        ({"label_time": "early"}, "often lies before"),
    ],
)
def test_a_delay_that_cannot_be_meant_is_refused(said, message):
    with pytest.raises(seesaw.SeesawError, match=message):
        compared(LOG.with_columns(early=pl.col("time") - WEEKS), **said)


@pytest.mark.parametrize("form", ["log", "table"])
def test_a_brief_test_does_not_make_labels_look_prompt(form):
    """A shop's fraud lasts ten days, and the test five, so labels of before it would tell."""
    log = bursts(6000, 100).with_columns(day=(pl.col("time") - LOG["time"][0]).dt.total_days())
    spells = np.random.default_rng(1).integers(2, size=(20, 11))
    fraud = spells[log["target"].str.slice(1).cast(int).to_numpy(), log["day"].to_numpy() // 10]
    parts = np.array(["train", "val", "test"])[np.searchsorted([80, 95], log["day"], "right")]
    log = log.drop("day").with_columns(fraud=fraud, split=parts)

    def score(**said):
        if form == "log":
            result = seesaw.compare(seesaw.read(log, edge_split="split"), **TREES, **said)
        else:
            result = seesaw.compare(log, "fraud", methods="table-trees:rounds=60", seeds=1, **said)
        return result.summary["delivered"]["test"]

    assert score() < 0.75 < 0.95 < score(label_delay=0)


def test_training_keeps_enough_rows_that_see_a_label():
    """Waiting twice for 50 days would leave only training rows with no labels in their past."""
    is_bad = pl.col("target").str.slice(1).cast(int) % 2
    result = compared(LOG.with_columns(fraud=is_bad), label_delay="50d")
    assert "short-history" in [note.code for note in result.summary["notes"]]
    assert result.summary["delivered"]["test"] > 0.99
    parts = result.splits.with_columns(LOG["time"])
    learned = parts.filter(pl.col("split").is_in(["train", "val"]))["time"].max()
    assert learned + timedelta(50) <= parts.filter(split="test")["time"].min()
