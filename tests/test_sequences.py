"""Lists from the order of each user's choices, and from their repeats, against planted habits."""

from collections import Counter

import numpy as np
import polars as pl
import pytest
from planted_links import journeys

import seesaw

QUICK = {"links": True, "seeds": 1, "threads": 1}
ITEMS = 60


def errands(users=200, count=8000):
    """Two purchases of three are among a user's three favourites."""
    rng = np.random.default_rng(0)
    favourites, who = rng.integers(200, size=(users, 3)), rng.integers(users, size=count)
    usual = favourites[who, rng.integers(3, size=count)]
    items = np.where(rng.random(count) < 2 / 3, usual, rng.integers(200, size=count))
    times = 1_600_000_000 + 3600 * np.arange(count)
    return pl.DataFrame({"user": who, "item": items, "time": times}), favourites


def lists_of(result):
    return result.predictions.cast({"source": int, "target": int})


@pytest.mark.parametrize(
    "method",
    ["transitions", "sasrec:dim=16:dropout=0.1", "reranker:dim=8:rounds=30"],
)
def test_the_next_item_of_a_journey_comes_first(method):
    log = journeys()
    graph = seesaw.read(log, bipartite=True, edge_time="position")
    result = seesaw.compare(graph, holdout="last", methods=method, **QUICK)
    assert result.summary["delivered"]["test"] > 0.9
    firsts = lists_of(result).group_by("source").first().sort("source")["target"]
    wanted = (log.filter(position=7)["item"] + 7) % ITEMS
    assert (firsts == wanted).mean() > 0.9


def test_the_last_choices_reach_nothing_but_the_test():
    log, scores = journeys(), []
    is_last = pl.col("position") == 7
    for items in (
        pl.col("item"),
        pl.when(is_last).then(pl.col("item").shuffle(0)).otherwise("item"),
    ):
        graph = seesaw.read(log.with_columns(items), bipartite=True, edge_time="position")
        result = seesaw.compare(graph, holdout="last", methods="transitions", **QUICK)
        scores.append(result.leaderboard.filter(method="transitions").row(0, named=True))
    assert scores[0]["val_mean"] == scores[1]["val_mean"]
    assert scores[1]["test_mean"] < 0.2


def test_transitions_are_those_of_counting_by_hand():
    rng, near, own = np.random.default_rng(0), Counter(), {}
    for user in range(80):
        own[user] = items = rng.permutation(25)[:7].tolist()
        for first, second in zip(*np.triu_indices(7, 1), strict=True):
            if (gap := second - first) <= 5:
                near[items[first], items[second]] += 1 / gap
                near[items[second], items[first]] += 0.5 / gap
    rows = [(user, item, turn) for user in own for turn, item in enumerate(own[user])]
    log, degrees = (
        pl.DataFrame(rows, ["user", "item", "turn"], orient="row"),
        Counter(r[1] for r in rows),
    )
    graph = seesaw.read(log, bipartite=True, edge_time="turn")
    lists = lists_of(seesaw.compare(graph, holdout="last", methods="transitions", **QUICK))
    for user, items in own.items():
        votes = {item: 0.6**age / degrees[item] ** 0.5 for age, item in enumerate(items[::-1])}
        scores = {
            other: sum(vote * near[item, other] for item, vote in votes.items())
            / degrees[other] ** 0.2
            for other in set(range(25)) - set(items)
        }
        assert lists.filter(source=user)["target"][0] == max(scores, key=scores.get)


@pytest.mark.parametrize(
    "method",
    ["own-history", "favourites", "reranker:dim=8:rounds=40", "reranker:recommenders=false"],
)
def test_a_log_of_repeats_gets_lists_with_the_favourites(method):
    log, favourites = errands()
    result = seesaw.compare(seesaw.read(log, bipartite=True), methods=method, **QUICK)
    tops = lists_of(result).group_by("source").head(4)
    assert np.mean([target in favourites[source] for source, target, *_ in tops.rows()]) > 0.65
    assert result.summary["delivered"]["test"] > 0.5


def test_repeats_can_be_ruled_out():
    log = errands()[0]
    graph = seesaw.read(log, bipartite=True)
    lists = lists_of(seesaw.compare(graph, repeats=False, methods="transitions", **QUICK))
    assert len(lists) == 2000
    assert not len(lists.join(log, left_on=["source", "target"], right_on=["user", "item"]))


@pytest.mark.parametrize(
    ("asked", "cure"),
    [
        ({"holdout": "last"}, "edge_time"),
        ({"repeats": True}, "edge_time"),
        ({"holdout": "first"}, "last"),
    ],
)
def test_what_cannot_be_done_is_refused(asked, cure):
    graph = seesaw.read(journeys().drop("position"), bipartite=True)
    with pytest.raises(seesaw.SeesawError, match=cure):
        seesaw.compare(graph, metric="ndcg@10", methods="popularity", **asked, **QUICK)
