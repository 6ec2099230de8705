"""Predicting a column of a table: what a row may read, and when."""

from datetime import datetime, timedelta

import numpy as np
import polars as pl
import pytest
from conftest import assert_as_delivered
from sklearn.metrics import roc_auc_score

import seesaw
from seesaw.data.datasets.shop import shop_tables
from seesaw.data.io.database.reader import read_database_like
from seesaw.data.questions.asking import DatabaseQuestion
from seesaw.data.questions.examples import training_examples
from seesaw.data.questions.table_rows import rows_of_table, target_of
from seesaw.features.tables.channels import Channels
from seesaw.features.tables.plan import Plan
from seesaw.features.tables.routes import paths_of
from seesaw.runtime import Runtime

START, ONCE = datetime(2024, 1, 1), {"seeds": 1, "threads": 1}
TREES = {"methods": "table-trees:rounds=60:lr=0.1:column_share=0.5", **ONCE}
OUTCOMES = {"delay": "left_at", "minutes": "landed_at"}


def payments(count=3000, seed=0):
    """Some shops draw fraud, which only their earlier labels show."""
    rng = np.random.default_rng(seed)
    shops = rng.integers(60, size=count)
    return pl.DataFrame(
        {
            "at": [
                START + timedelta(minutes=int(m))
                for m in np.sort(rng.integers(90 * 1440, size=count))
            ],
            "card": [f"c{n}" for n in rng.integers(150, size=count)],
            "shop": shops,
            "amount": rng.lognormal(3, 1, count).round(2),
            "fraud": (rng.random(count) < np.where(rng.random(60) < 0.2, 0.7, 0.05)[shops]).astype(
                int
            ),
        }
    )


def trips(count=3000, seed=0, cancelled=0.03):
    """Nothing that is known at a trip's own time tells whether it will be late."""
    rng, rows = np.random.default_rng(seed), payments(count, seed).select("at", plane="card")
    rows = rows.with_columns(delay=rng.integers(1, 90, count), miles=rng.integers(100, 900, count))
    rows = rows.with_columns(pl.when(pl.Series(rng.random(count) > cancelled)).then("delay"))
    rows = rows.with_columns(
        minutes=pl.col("delay") + rng.integers(-5, 5, count),
        left_at=pl.col("at") + pl.duration(minutes="delay"),
    )
    flown = pl.col("miles") + rng.integers(150, size=count)
    return rows.with_columns(
        landed_at=pl.col("left_at") + pl.duration(minutes=flown), waited=pl.col("delay") / 60
    )


def left_out(asked):
    return set(asked.database.schema[asked.entity].left_out)


def examples_of(source, label, **more):
    return training_examples(seesaw.read_database(source), DatabaseQuestion(label=label, **more))


def every_feature(asked, like=None):
    """Return all that the paths offer, before any is chosen."""
    channels = Channels.of(asked, {}, Runtime(1))
    if like is None:
        paths = list(paths_of(asked, asked.cutoffs.max(), channels, None))
        like = Plan(paths, [f for n, path in enumerate(paths) for f in path.features(n)], {}, True)
    return like, pl.DataFrame(like.matrix(asked, channels), like.names, orient="row")


@pytest.fixture(scope="module")
def fraud():
    database, methods = seesaw.read_database(payments()), f"{TREES['methods']},own-mean,majority"
    return seesaw.compare(database, "fraud", label_delay="3d", methods=methods, backtest=2, **ONCE)


def test_earlier_labels_find_the_shops_and_every_row_is_predicted(fraud):
    table = fraud.predictions
    assert table.columns == ["row", "prediction", "p_0", "p_1", "split"]
    assert table["row"].cast(int).to_list() == list(range(1, 3001))
    test = payments().hstack(table).filter(split="test")
    assert roc_auc_score(test["fraud"], test["p_1"]) == pytest.approx(
        fraud.summary["delivered"]["test"], abs=1e-4
    )
    assert fraud.summary["delivered"]["test"] > 0.75
    assert all(row["model"] > 0.75 < row["rival"] for row in fraud.summary["backtest"]["periods"])


def test_a_replay_gives_what_the_whole_file_does(fraud, tmp_path):
    fraud.model.save(tmp_path)
    model, rows = seesaw.load(tmp_path), payments()
    assert_as_delivered(whole := model.predict(rows), fraud)
    for row in (2000, 2700):
        now = rows["at"][row]
        then = rows[: row + 1].with_columns(
            pl.when(pl.col("at") < now - timedelta(3)).then("fraud")
        )
        then.write_csv(tmp_path / "today.csv")
        assert model.predict(tmp_path / "today.csv")["p_1"][row] == pytest.approx(
            whole["p_1"][row], abs=1e-6
        )


def test_a_file_without_its_history_or_its_labels_is_refused(fraud):
    rows = payments()
    late = rows.with_columns(pl.when(pl.col("at") < START + timedelta(60)).then("fraud"))
    for data, cause in (
        (rows[-100:], "earlier rows"),
        (late, "labels trail"),
        (rows.drop("amount"), "missing"),
    ):
        with pytest.raises(seesaw.SeesawError, match=cause):
            fraud.model.predict(data)


def test_one_row_is_explained_by_its_shops_labels(fraud):
    row = int(fraud.predictions["p_1"][2500:].arg_max()) + 2501
    assert "shop" in fraud.model.explain(row=row).reasons["detail"][0]


def test_features_are_those_of_a_plain_filter():
    rows = payments(1500)
    found = every_feature(examples_of(rows, "fraud", label_delay="3d"))[1]
    for place in (700, 1100, 1499):
        now, card, shop, amount, _ = rows.row(place)
        known = rows.filter(pl.col("at") < now - timedelta(3), shop=shop)
        week, own = (
            known.filter(pl.col("at") >= now - timedelta(10)),
            rows.filter(pl.col("at") < now, card=card),
        )
        flags = known["fraud"].to_list()
        expected = {
            "share of fraud = 1 so far, for the same shop": known["fraud"].mean(),
            "share of fraud = 1 over the last 7 days, for the same shop": week["fraud"].mean(),
            "length of the unbroken run of fraud = 1, for the same shop": [*flags[::-1], 0].index(
                0
            ),
            "table.amount against its mean so far, for the same card": amount
            / own["amount"].mean(),
            "mean of table.amount over the last 3 rows, for the same card": own["amount"][
                -3:
            ].mean(),
            "count of table rows so far, for the same card and shop": len(own.filter(shop=shop)),
            "time since the last of the table rows, for the same card": (
                now - own["at"][-1]
            ).total_seconds(),
            "the hour of the day": now.hour + now.minute / 60,
        }
        ours = [found[name][place] for name in expected]
        np.testing.assert_allclose(ours, np.array(list(expected.values()), float), rtol=1e-5)


@pytest.mark.parametrize("outcome", [None, OUTCOMES])
def test_no_feature_changes_when_the_table_is_put_back_as_it_stood(outcome):
    rows = trips(1200).drop("waited")
    rows = rows.with_columns(pl.col("left_at") - pl.duration(minutes=30))  # some leave early
    asked = examples_of(rows, "minutes > 45", outcome=outcome)
    plan, whole = every_feature(asked)
    assert any("still wait" in name for name in plan.names) == bool(outcome)
    for place in (400, 801, 1102, 1199):
        now = rows["at"][place]
        then = rows.with_columns(
            pl.when(pl.col(time) < now).then(pl.col(name, time)) for name, time in OUTCOMES.items()
        )
        is_there = (
            (pl.col("at") < now) | pl.col("left_at").is_not_null() | (pl.col("index") == place)
        )
        then = then.with_row_index().filter(is_there)
        database = read_database_like(then.drop("index"), asked.database.schema)
        earlier = rows_of_table(database, asked.asking)
        found = every_feature(earlier, plan)[1].row(then["index"].index_of(place))
        np.testing.assert_allclose(found, whole.row(place), rtol=1e-5, atol=1e-4)


@pytest.mark.parametrize("cancelled", [0, 0.03])
def test_outcomes_are_left_out_unasked(cancelled):
    rows = trips(cancelled=cancelled)
    result = seesaw.compare(seesaw.read_database(rows), "minutes > 45", **TREES)
    assert abs(result.summary["delivered"]["test"] - 0.5) < 0.08
    assert left_out(result._comparison.examples) == {
        "minutes",
        "delay",
        "waited",
        "left_at",
        "landed_at",
    }


def test_an_outcome_that_comes_with_the_label_is_never_read_early():
    rows = trips().with_columns(pl.col("left_at") - pl.duration(minutes=60))
    named = dict.fromkeys(("delay", "waited", "minutes"), "left_at")
    result = seesaw.compare(seesaw.read_database(rows), "delay > 45", outcome=named, **TREES)
    assert abs(result.summary["delivered"]["test"] - 0.5) < 0.08


def test_what_adds_up_to_the_label_or_was_worked_out_from_it_is_left_out():
    rows, rng = payments(), np.random.default_rng(1)
    rows = rows.with_columns(tip=rng.random(3000) * 9, shop_rate=pl.mean("fraud").over("shop"))
    rows = rows.with_columns(bill=pl.col("tip") + pl.col("amount"), seen=pl.len().over("card"))
    assert left_out(examples_of(rows.drop("shop_rate", "seen"), "tip")) == {"tip", "bill"}
    assert left_out(examples_of(rows.drop("shop_rate", "seen"), "bill")) == {
        "tip",
        "amount",
        "bill",
    }
    assert left_out(examples_of(rows, "fraud")) == {"fraud", "shop_rate", "seen"}
    assert left_out(examples_of(rows, "fraud", keep=("seen",))) == {"fraud", "shop_rate"}
    with pytest.raises(seesaw.SeesawError, match="give away"):
        examples_of(rows, "fraud", keep=("fraud",))


def test_without_a_delay_no_label_of_the_test_reaches_another_of_it():
    rows = payments().with_columns(split=np.repeat(["train", "val", "test"], [2000, 500, 500]))
    other = rows.with_columns(
        fraud=pl.when(split="test").then(1 - pl.col("fraud")).otherwise("fraud")
    )
    first, second = (
        seesaw.compare(seesaw.read_database(each), "fraud", **TREES) for each in (rows, other)
    )
    assert first.predictions.equals(second.predictions)
    assert first.summary["delivered"]["test"] > 0.75


def test_a_split_out_of_order_reads_no_labels():
    parts = np.random.default_rng(0).choice(["train", "val", "test"], 3000)
    rows = payments().with_columns(split=parts, seen_at=pl.col("at") + timedelta(1))
    asked = examples_of(rows, "fraud", outcome="fraud=seen_at")
    assert not any("fraud" in name for name in every_feature(asked)[0].names)


def test_a_days_own_totals_are_not_read():
    days = payments().with_columns(pl.col("at").dt.date().alias("day")).drop("at")
    totals = days.group_by("shop", "day").agg(frauds=pl.sum("fraud"))
    result = seesaw.compare(
        seesaw.read_database({"payments": days, "totals": totals}), "payments.fraud", **TREES
    )
    assert 0.7 < result.summary["delivered"]["test"] < 0.92


def test_a_table_without_times_is_split_at_random_and_serves_a_few_rows():
    rows = payments().drop("at").with_columns(fraud=(pl.col("amount") > 30) ^ (pl.col("fraud") > 0))
    result = seesaw.compare(seesaw.read_database(rows), "fraud", **TREES)
    assert result.predictions["split"].value_counts(sort=True)["count"].to_list() == [
        1800,
        600,
        600,
    ]
    assert result.summary["delivered"]["test"] > 0.8
    few, whole = (result.model.predict(each)["p_1"] for each in (rows[:3].drop("fraud"), rows))
    np.testing.assert_allclose(few, whole[:3], atol=1e-6)


def test_rows_that_share_their_things_label_stay_in_one_part():
    rows = payments().drop("at").with_columns(fraud=pl.col("card").hash(0) % 2)
    parts = seesaw.compare(
        seesaw.read_database(rows), "fraud", methods="majority", **ONCE
    ).predictions
    assert rows.hstack(parts).group_by("card").agg(pl.n_unique("split"))["split"].max() == 1


def test_a_row_reads_what_it_refers_to_and_the_past_of_that():
    shop = shop_tables(100)
    names = every_feature(examples_of(shop, "order_items.amount"))[0].names
    assert {"products.price", "customers.plan = guest"} <= set(names)
    assert "mean of amount so far, for the same customer_id" in names
    assert "count of tickets rows so far, for the same customer_id" in names


def test_the_command_line_takes_one_file(run, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    trips().write_csv("trips.csv", separator=";")
    asked = "--label", "minutes > 45", "--outcome", "delay=left_at", "--where", "miles > 500"
    status, _, err = run("compare", "trips.csv", *asked, "--methods", "own-mean", "-o", "out")
    assert status == 0, err
    assert 'outcomes.delay = "left_at"' in (tmp_path / "out/schema.toml").read_text()
    again = "--schema", "out/schema.toml", "--methods", "own-mean", "-o", "again"
    assert run("compare", "trips.csv", *asked[:2], *asked[4:], *again)[0] == 0
    assert run("predict", "again", "trips.csv", "-o", "p.csv")[0] == 0
    assert pl.read_csv("p.csv")["row"].equals((trips()["miles"] > 500).arg_true() + 1)
    assert (
        "Did you mean 'minutes'" in run("compare", "trips.csv", "--label", "minuts", "-o", "no")[2]
    )


@pytest.mark.parametrize(
    ("expression", "answer"),
    [
        ("(landed_at - at) / 60", (pl.col("landed_at") - pl.col("at")).dt.total_minutes()),
        ("extract(epoch from left_at - at)", pl.col("delay") * 60),
        ("left_at - at > interval 30 minute", pl.col("delay") > 30),
        ("left_at > at + interval '1 hour'", pl.col("delay") > 60),
        ("cast(landed_at as date) > at", pl.col("landed_at").dt.date() > pl.col("at")),
        ("month(left_at) + 0 * delay", pl.col("left_at").dt.month()),
        ("due - day > 3 and due > day + 1", pl.col("miles") % 7 > 3),
        ("gate_id between 5 and 20", pl.col("gate_id").is_between(5, 20)),
        ("left_at >= date '2024-02-01'", pl.col("left_at") >= datetime(2024, 2, 1)),
    ],
)
def test_times_and_keys_mean_what_they_do_in_sql(expression, answer):
    rows = trips(300, cancelled=0).with_columns(
        day=pl.col("at").dt.date(), gate_id=pl.col("miles") % 120
    )
    rows = rows.with_columns(due=pl.col("day") + pl.duration(days=pl.col("miles") % 7))
    found = target_of(expression, seesaw.read_database(rows), None).values(np.arange(300))
    np.testing.assert_allclose(found.cast(float), rows.select(answer).to_series().cast(float))


@pytest.mark.parametrize(
    ("where", "cause"),
    [
        ("at > 2024-03-01", "compared with a number"),
        ("400 < miles < 600", "between"),
        ("plane = true", "no value 'true'"),
        ("at + 7 > '2024-02-01'", "interval"),
        ("delay > 15", "choose by the future"),
        ("minutes > 0", "leave the others blank"),
    ],
)
def test_a_condition_that_would_mislead_is_refused(where, cause):
    with pytest.raises(seesaw.SeesawError, match=cause):
        examples_of(trips(300), "minutes > 45", where=where, outcome=OUTCOMES)


def test_a_time_later_on_the_rows_own_day_is_an_outcome():
    rows = trips().select("delay", "left_at", "plane", date=pl.col("at").dt.date())
    rows = rows.with_columns(
        left_at=pl.col("date").cast(pl.Datetime) + pl.duration(minutes=10 * pl.col("delay"))
    )
    assert "left_at" in left_out(examples_of(rows.drop_nulls(), "delay"))


def test_what_has_not_happened_yet_is_no_label():
    rows, rng = payments().drop("fraud"), np.random.default_rng(2)
    back = pl.col("at") + pl.duration(days=pl.Series(rng.integers(5, 15, 3000)))
    is_back = pl.Series(rng.random(3000) < 0.5) & (back < pl.max("at"))
    asked = examples_of(
        rows.with_columns(returned_at=pl.when(is_back).then(back)), "returned_at is not null"
    )
    assert asked.given[:, 0].drop_nulls().tail(400).mean() == pytest.approx(0.5, abs=0.07)


def test_respelled_labels_are_refused():
    words, letters = (
        payments().with_columns(pl.col("fraud").replace_strict([0, 1], names))
        for names in (["no", "yes"], ["N", "Y"])
    )
    model = seesaw.compare(seesaw.read_database(words), "fraud", methods="own-mean", **ONCE).model
    with pytest.raises(seesaw.SeesawError, match="none that the model knows"):
        model.predict(letters)


def test_a_row_that_is_dated_by_its_ending_is_refused():
    rows = payments(300).rename({"at": "status_date"})
    with pytest.raises(seesaw.SeesawError, match="named like that of an outcome"):
        examples_of(rows, "fraud")
    assert examples_of(rows, "fraud", keep=("status_date",)).is_timed


def test_columns_that_are_filled_in_with_an_outcome_go_with_it():
    rows, rng = payments(), np.random.default_rng(3)
    is_there = pl.Series(rng.random(3000) < 0.9)
    rows = rows.with_columns(
        points=pl.when(is_there).then(9 * pl.col("fraud") + rng.integers(10, size=3000)),
        aces=pl.when(is_there).then(pl.col("fraud") + rng.integers(4, size=3000)),
    )
    assert left_out(examples_of(rows, "fraud")) == {"fraud", "points", "aces"}


def test_a_file_with_only_a_header_is_said_to_have_no_rows(run, tmp_path):
    (tmp_path / "p.csv").write_text("card,time,amount,fraud\n")
    status, _, err = run("compare", tmp_path / "p.csv", "--label", "fraud", "-o", tmp_path / "out")
    assert (status, "'p' has no rows" in err) == (2, True)


@pytest.mark.parametrize("period", ["%Y-%m", "season"])
def test_the_time_is_the_date_and_not_a_season_or_a_month_before_it(period):
    days = pl.date_range(datetime(2010, 8, 1), datetime(2015, 7, 1), "3d", eager=True)
    year = days.dt.year() - (days.dt.month() < 8)
    seasons = pl.select(pl.format("{}-{}", year, year - 1999)).to_series()
    coarse = seasons if period == "season" else days.dt.strftime(period)
    rows = pl.DataFrame({"period": coarse, "game_date": days, "y": np.arange(len(days)) % 2})
    schema = seesaw.read_database(rows).schema["table"]
    assert schema.time == "game_date"
    assert period != "season" or schema.columns["period"].role == "category"


def test_with_no_time_for_further_paths_the_rule_still_goes_by_the_best_thing(monkeypatch):
    monkeypatch.setattr("seesaw.engine.tables._TIME_SHARE", 1e-9)
    rng, rows = np.random.default_rng(1), payments()
    ids = {f"{name}_id": rng.integers(30, size=len(rows)) for name in "abcd"}
    rows = rows.select("at", **ids).with_columns(a_name=pl.format("a{}", "a_id"))
    rows = rows.with_columns(y=(pl.col("d_id") % 2 == 0) ^ (rng.random(len(rows)) < 0.1))
    result = seesaw.compare(rows, "y", methods="own-mean,table-trees:rounds=9", seeds=1, time=60)
    assert result.leaderboard.filter(method="own-mean")["test_mean"][0] > 0.85
    assert "paths-pruned" in [note.code for note in result.summary["notes"]]
    assert not any("the same a_name" in f["name"] for f in result.summary["database"]["features"])


def test_the_past_is_not_said_to_help_unless_a_method_read_the_row_alone():
    rows = payments().with_columns(size=np.random.default_rng(2).random(3000))
    rows = rows.select("at", "size", shop=pl.int_range(3000) % 30, y=pl.col("size") > 0.5)

    def said(methods):
        result = seesaw.compare(rows, "y", methods=methods, keep="size", seeds=1)
        return [line for line in result.verdict if line.startswith("Reading beyond")]

    assert not said("majority,own-mean,table-trees:rounds=20")
    assert "helps" not in said("majority,trees:rounds=20,table-trees:rounds=20")[0]


def test_two_ids_that_are_nearly_always_blank_each_have_a_history():
    rows, rng = payments(20_000), np.random.default_rng(1)
    for name in ("coupon_id", "courier_id"):
        ids = pl.Series([f"{name[:3]}{n}" for n in rng.integers(25, size=len(rows))])
        rows = rows.with_columns(
            pl.when(pl.Series(rng.random(len(rows)) < 0.005)).then(ids).alias(name)
        )
    rows = rows.with_columns(card_name=pl.col("card") + " Ltd")
    asked = examples_of(rows, "fraud", label_delay=0)
    paths = paths_of(asked, asked.cutoffs.max(), Channels.of(asked, {}, Runtime(1)), None)
    things = {way[0] for path in paths for way in getattr(path, "keys", [])}
    assert things == {"card", "shop", "coupon_id", "courier_id"}


def test_the_own_row_alone_finds_rare_categories_and_no_history():
    rows, rng = payments(30_000), np.random.default_rng(2)
    kinds = rng.integers(100, size=len(rows))  # too many for each to have a flag
    chances = rng.choice([0.1, 0.9], 100)[kinds]
    rows = rows.with_columns(
        kind=pl.Series([f"k{n}" for n in kinds]), odd=rng.random(len(rows)) < chances
    )
    result = seesaw.compare(rows, "odd", methods="table-trees:own_row=true:lr=0.2", **ONCE)
    is_test = (result.predictions["split"] == "test").to_numpy()
    best = roc_auc_score(rows["odd"].filter(is_test), chances[is_test])
    assert result.summary["delivered"]["test"] > best - 0.02
    others = rows.with_columns(amount=pl.when(pl.Series(is_test)).then("amount").otherwise(1.0))
    again = result.model.predict(others, force=True)
    assert (
        again[:, 2].filter(is_test).to_list()
        == result.model.predict(rows)[:, 2].filter(is_test).to_list()
    )


def test_a_model_of_the_latest_examples_does_not_take_the_season_for_the_date():
    rng = np.random.default_rng(0)
    days = np.sort(rng.integers(3 * 365, size=6000))
    rows = pl.DataFrame(
        {"at": [START + timedelta(int(day), 60) for day in days], "size": rng.random(6000)}
    )
    rows = rows.with_columns(busy=rng.random(6000) < 0.5 + 0.45 * np.cos(days / 365 * 2 * np.pi))
    scores = [
        seesaw.compare(rows, "busy", methods=f"table-trees:own_row=true:examples={count}", **ONCE)
        for count in (0, 600)
    ]
    seasonal = [
        any("of the year" in f["name"] for f in s.summary["database"]["features"]) for s in scores
    ]
    assert seasonal == [True, False]


def stays(count=12_000):
    """Each ends in one of 240 ways, of which a third are bad. Only `ward` is known beforehand."""
    rng, rows = np.random.default_rng(3), payments(count, 3).select("at", ward="card")
    ways = pl.Series(rng.integers(240, size=count))
    return rows.with_columns(way=ways, bad=(ways < 80).cast(int), kind=ways % 5)


@pytest.mark.parametrize(
    ("name", "label", "noise"),
    [("outcome_detail", "bad", 0.6), ("remark", "bad", 0.05), ("remark", "kind", 0)],
)
def test_an_outcome_of_many_values_is_not_taken_for_a_thing_with_a_history(name, label, noise):
    rows, rng = stays(), np.random.default_rng(0)
    ways = np.where(rng.random(len(rows)) < noise, rng.permutation(rows["way"]), rows["way"])
    rows = rows.select("at", "ward", label, pl.Series(name, [f"way {n}" for n in ways]))
    assert left_out(examples_of(rows, label)) == {label, name}
    assert left_out(examples_of(rows, label, keep=(name,))) == {label}
    sound = rows.with_columns(pl.col(name).shuffle(0))
    assert left_out(examples_of(sound, label)) == {label}
    assert left_out(examples_of(sound, label, outcome=name)) == {label, name}


def test_a_column_that_is_often_blank_and_always_so_while_a_row_is_open_is_an_outcome():
    rows, rng = stays().select("at", "ward", "bad"), np.random.default_rng(0)
    is_open = pl.Series(rng.random(len(rows)) < 0.02)
    often = [pl.Series(rng.random(len(rows)) < 0.4) for _ in range(2)]
    rows = rows.with_columns(
        ended_at=pl.when(~is_open).then(pl.col("at") + pl.duration(days=2)),
        fee=pl.when(~is_open & ~often[0]).then(pl.Series(rng.random(len(rows)))),
        weight=pl.when(~often[1]).then(pl.Series(rng.random(len(rows)))),
    )
    assert left_out(examples_of(rows, "bad")) == {"bad", "ended_at", "fee"}


def climbs(count=4000):
    rng, rows = np.random.default_rng(4), payments(count, 4).select("at", peak="card")
    won, backers = rng.random(count) < 0.5, rng.poisson(1.5, count)
    rows = rows.with_columns(won=won, team=rng.integers(1, 90, count) + 10 * won)
    later = pl.col("at") + pl.duration(days=pl.Series(rng.integers(3, 9, count)))
    return rows.with_columns(
        camp_date=later,
        camp_metres=rng.normal(won, 1),
        top=np.where(
            won, rng.integers(60, size=count) * 100 + 50, rng.integers(60, size=count) * 100
        ),
        rescued_at=pl.when(rescued := pl.Series(rng.random(count) < 0.1)).then(later),
        was_helped=rescued.cast(int),
        born=(
            born := pl.col("at") - pl.duration(days=pl.Series(rng.integers(7000, 25_000, count)))
        ),
        age=(pl.col("at") - born).dt.total_days() // 365,
        backers=backers,
        usual_gift=np.where(backers, rng.lognormal(size=count), 0),
    )


def test_what_is_made_of_other_outcomes_or_named_after_them_goes_too():
    rows = climbs()
    sound = set(rows.columns) - left_out(examples_of(rows, "won", outcome="backers"))
    assert sound == {"at", "peak", "team", "born", "age"}


def test_the_error_of_an_estimate_goes_and_the_estimate_stays():
    rng = np.random.default_rng(0)
    estimate, hours = rng.lognormal(size=(2, 500))
    rows = pl.DataFrame({"estimate": estimate, "hours": hours, "margin": estimate - hours})
    assert left_out(examples_of(rows, "hours")) == {"hours", "margin"}
    asked = examples_of(rows.drop("margin"), "hours > estimate")
    assert any("the label is made of them" in note for note in asked.notes)


@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_rows_without_a_time_teach_nothing_and_do_not_stretch_the_delay():
    rows = trips(cancelled=0).with_columns(pl.when(pl.int_range(3000) % 12 > 0).then("at"))
    rows = rows.select(
        "plane",
        created_at="at",
        delivered_at="left_at",
        due_at=pl.col("landed_at") - pl.duration(hours=9),
    )
    asked = examples_of(rows, "delivered_at > due_at")
    assert asked.database.schema["table"].time == "created_at"
    assert asked.history_delay < 12 * 3600
    assert asked.given[:, 0].gather_every(12).null_count() == 250


def test_a_date_is_not_passed_over_for_the_hours_of_another_event():
    rows, rng = payments(), np.random.default_rng(0)
    later = pl.col("at") + pl.duration(hours=pl.Series(rng.integers(2000, size=3000)))
    rows = rows.with_columns(
        seen=pl.col("at").dt.date(), jailed=pl.when(pl.col("amount") > 3).then(later)
    )
    assert seesaw.read_database(rows.drop("at")).schema["table"].time == "seen"
    assert (
        seesaw.read_database(rows.rename({"at": "noted"})[:, ::-1]).schema["table"].time == "noted"
    )
