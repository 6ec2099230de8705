"""What happens next: the history of a pair, the rule on time, and what is reported."""

import numpy as np
import polars as pl
import pytest
from conftest import link_task, runnable, steps_run
from planted_links import conversations

import seesaw
from seesaw.features.links import history
from seesaw.features.links.known import Pairs
from seesaw.tasks.base import Question

QUICK = {"links": True, "seeds": 1, "threads": 1}
METHODS = [
    *("recency", "popularity", "common-neighbours", "history-linear"),
    *(
        "history-trees:rounds=30",
        "history-mlp:dim=8:max_updates=60",
        "temporal-gnn:dim=8:max_updates=60",
    ),
]
MOMENT = 17_507


def log(edges, **options):
    return seesaw.read(edges, edge_time="time", **options)


def richer(edges):
    """Add types, amounts, and a table of the people that lacks some of them."""
    row = pl.int_range(pl.len())
    people = pl.DataFrame({"id": range(140), "age": np.arange(140) % 7})
    options = {"edge_type": "kind", "edge_attributes": "amount", "nodes": people}
    return edges.with_columns(kind=pl.format("k{}", row % 2), amount=row % 5 - 1), options


def changes_from_the_future(model, edges, options):
    """Return how far the scores at a moment move when all from then on is deleted or scrambled."""
    ends = np.random.default_rng(0).integers(150, size=(400, 2))
    pairs = pl.DataFrame(ends, ["source", "target"], orient="row").with_columns(time=MOMENT)
    pairs = pl.concat(
        [pairs, edges.filter(time=MOMENT)[pairs.columns].cast(pairs.schema)]
    ).with_columns(kind=pl.lit("k0"))
    past, future = edges.filter(pl.col("time") < MOMENT), edges.filter(pl.col("time") >= MOMENT)
    scrambled = future.with_columns(pl.col("source").shuffle(0), target=pl.col("target") + 100)
    first, *others = (
        model.predict(log(each, **options), pairs=pairs, threads=1)["score"].to_numpy()
        for each in (edges, past, pl.concat([past, scrambled]))
    )
    assert np.ptp(first) > 0.01
    return np.abs(others - first).max()


@pytest.mark.parametrize("is_rich", [False, True], ids=["plain", "rich"])
@pytest.mark.parametrize("method", METHODS)
def test_nothing_from_a_moment_on_reaches_its_scores(method, is_rich):
    edges, options = richer(conversations()) if is_rich else (conversations(), {})
    model = seesaw.compare(log(edges, **options), methods=method, **QUICK).model
    assert changes_from_the_future(model, edges, options) < 1e-6


def test_that_property_is_tried_on_every_method_that_may_run():
    found = runnable(log(conversations()), Question(predicts="links"))
    assert found == {method.partition(":")[0] for method in METHODS}


def test_a_planted_leak_fails_that_test(monkeypatch):
    model = seesaw.compare(log(conversations()), methods="recency", **QUICK).model
    moments = history.PairHistory.cutoffs
    monkeypatch.setattr(history.PairHistory, "cutoffs", lambda *given: moments(*given) + 0.5)
    assert changes_from_the_future(model, conversations(), {}) > 0.01


def test_the_history_of_a_pair_is_what_a_loop_over_the_log_finds():
    links = link_task(log(conversations(people=30)), 0).split.links
    (sources, targets), times = links.records.ends.T, links.records.times
    asked, found = links.records[::37], history.PairHistory(links, 10.0)
    asked = Pairs.joined([asked, asked.with_ends(1, np.roll(asked.ends[:, 1], 1))])
    forth, shared = found.of_pair(asked, np.array([500.0]))[0], found.shared(asked)
    for row, ((a, b), now) in enumerate(zip(asked.ends, asked.times, strict=True)):
        past = times < now
        own = times[past & (sources == a) & (targets == b)]
        partners = [
            {*targets[past & (sources == n)], *sources[past & (targets == n)]} for n in (a, b)
        ]
        assert forth[row, [0, -1]].tolist() == [len(own), np.sum(own >= now - 500)]
        assert forth[row, 2] == pytest.approx((now - own.max()) / 10 if len(own) else 1e9)
        assert shared[row, 0] == len(partners[0] & partners[1])


def test_a_past_partner_is_one_and_a_rival_is_no_event():
    task = link_task(log(conversations()), 0)
    records = task.split.links.records
    events = set(zip(*records.ends.T, records.times, strict=True))
    for name in ("past", "test past", "test"):
        rivals = task.parts[name].examples[~task.parts[name].linked]
        assert len(rivals) > 100
        for (a, b), now in zip(rivals.ends, rivals.times, strict=True):
            assert (a, b, now) not in events
            assert name == "test" or np.any(
                (records.ends == (a, b)).all(axis=1) & (records.times < now)
            )


def test_no_test_event_is_trained_on_before_the_test_is_scored(monkeypatch):
    graph, steps = log(edges := conversations()), steps_run(monkeypatch)
    seesaw.compare(graph, methods="history-linear", **QUICK)
    learned = [len(step.supervision.learned) / len(edges) for step in steps]
    known = [len(step.supervision.links.records) / len(edges) for step in steps]
    assert learned == pytest.approx([0.7, 0.85, 1], abs=0.01)
    assert known == pytest.approx([0.85, 0.85, 1], abs=0.01)


def test_repeated_and_first_time_links_are_reported_apart(tmp_path):
    edges = conversations()
    result = seesaw.compare(log(edges), methods="history-trees:rounds=60,recency,deepwalk", **QUICK)
    found = result.summary["findings"]
    is_repeat = edges.select(~pl.struct("source", "target").is_first_distinct()).to_series()
    assert found["repeated_share"] == pytest.approx(
        is_repeat[-len(edges) * 15 // 100 :].mean(), abs=0.01
    )
    assert found["repeated"] > 0.99 > found["first_time"] > 0.6
    assert found["past_partners"] > 0.8
    assert result.summary["leaderboard"][-1]["notes"] == [
        "it would let later edges reach earlier examples"
    ]
    result.save(tmp_path)
    assert "first-time links" in (tmp_path / "report.html").read_text(encoding="utf-8")


def test_the_pairs_times_are_read_as_the_logs_were(tmp_path):
    day = pl.datetime(2024, 1, 1) + pl.duration(minutes=pl.col("time") * 10)
    edges = conversations().with_columns(time=day)
    edges.with_columns(pl.col("time").dt.strftime("%d/%m/%Y %H:%M")).write_csv(tmp_path / "log.csv")
    model = seesaw.compare(log(tmp_path / "log.csv"), methods="recency", **QUICK).model
    lines = (tmp_path / "log.csv").read_text().splitlines()
    (tmp_path / "pairs.csv").write_text(
        "\n".join([lines[0].upper(), *lines[1:9]]).replace(",", ";")
    )
    typed, given = (model.predict(pairs=pairs) for pairs in (tmp_path / "pairs.csv", edges[:8]))
    assert typed["score"].equals(given["score"])
    assert typed["score"].n_unique() > 2
