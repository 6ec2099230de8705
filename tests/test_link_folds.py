"""Folds of the known links, on which the weights of a blend of link models are chosen."""

import numpy as np
import polars as pl
import pytest
from conftest import planted_tables, steps_run
from planted_links import conversations, tastes, with_split, workplaces

import seesaw
from seesaw.automl.stacking import stacked_weights
from seesaw.method.links.base import folds as hidden_links
from seesaw.tasks.base import Question
from seesaw.tasks.catalogue import make_task
from seesaw.tasks.findings import Contest
from seesaw.tasks.links.records import TEST, TRAIN, VAL

SEARCH = {"time": 1e4, "seeds": 1, "threads": 1}
RULES = "adamic-adar,resource-allocation"
AT_RANDOM = {
    "plain": lambda: seesaw.read(planted_tables()[0]),
    "directed": lambda: seesaw.read(planted_tables()[0], directed=True),
    "lists": lambda: seesaw.read(with_split(tastes()), bipartite=True, edge_split="split"),
    "relations": lambda: seesaw.read(workplaces(), edge_type="type"),
}


def with_folds(graph, **question):
    task = make_task(graph, Question(predicts="links", **question), 0)
    return task, [fold() for fold in task.further_splits(graph)]


def codes(task, part):
    links = task.split.links
    return set(links.codes(links.records[task.split.parts == part]).tolist())


@pytest.mark.parametrize("kind", AT_RANDOM)
def test_each_known_link_is_held_out_once_and_no_test_link_is_in_any_fold(kind):
    task, folds = with_folds(AT_RANDOM[kind]())
    known, held = codes(task, TRAIN) | codes(task, VAL), [codes(f, VAL) for f in (task, *folds)]
    assert sum(map(len, held)) == len(known) == len(set.union(*held))
    assert not known & codes(task, TEST)
    for fold in folds:
        told = fold.supervision.links
        assert set(told.codes(told.records).tolist()) == known - codes(fold, VAL)
        ends = fold.split.links.records.ends[fold.split.parts == VAL]
        if kind != "relations":  # where another relation may link the same pair
            assert not fold.adjacency[tuple(ends.T)].any()


@pytest.mark.parametrize("metric", ["average_precision", "ndcg@10"])
def test_folds_of_a_log_are_the_periods_before_validation(metric):
    task, folds = with_folds(seesaw.read(conversations(), edge_time="time"), metric=metric)
    assert len(folds) == 2
    for later, fold in zip([task, *folds], folds, strict=False):
        times, parts = fold.split.links.records.moments, fold.split.parts
        assert times[parts == TRAIN].max() < times[parts == VAL].min()
        assert times.max() < later.split.links.records.moments[later.split.parts == VAL].min()
        assert np.sum(parts == VAL) == pytest.approx(np.sum(task.split.parts == VAL), rel=0.02)


def test_the_relation_that_is_asked_about_sets_the_periods():
    """Most records are of another relation: some without a time, and some from long before."""
    talks = conversations().select(
        pl.col("source", "target").cast(str), "time", type=pl.lit("talks")
    )
    tags = pl.concat([talks] * 3).with_columns(
        target=pl.format("tag {}", pl.int_range(pl.len()) % 97),
        time=pl.col("time").min(),
        type=pl.lit("tagged"),
    )
    untimed = tags[1::2].drop("time").with_columns(type=pl.lit("is"))
    graph = seesaw.read([talks, tags[::2], untimed], edge_time="time", edge_type="type")
    task, folds = with_folds(graph, relation="talks", metric="ndcg@10")
    for fold in folds:
        assert np.sum(fold.split.parts == VAL) == pytest.approx(0.15 * len(talks), rel=0.02)
        assert np.sum(fold.split.links.records.relations != task.split.links.asked) == len(tags)
    assert len(folds) == 2
    for rest, _ in hidden_links(task.supervision, np.random.default_rng(0)):
        assert np.sum(rest.records.relations == task.split.links.asked) > 0.2 * len(talks)


def test_where_each_users_last_item_validates_the_folds_hold_out_the_two_before():
    rng, rows = np.random.default_rng(0), []
    for user in range(60):
        items = rng.permutation(80)[: 5 + user % 4 * 15]
        parts = [*["train"] * (len(items) - 2), "val", "test"]
        rows += [(user, i, 100 * user + t, parts[t]) for t, i in enumerate(items.tolist())]
    edges = pl.DataFrame(rows, ["user", "item", "time", "split"], orient="row")
    graph = seesaw.read(edges, bipartite=True, edge_time="time", edge_split="split")
    task, folds = with_folds(graph, metric="ndcg@10")
    held = [np.sort(f.split.links.records.moments[f.split.parts == VAL]) for f in (task, *folds)]
    assert np.diff(held, axis=0).tolist() == [[-1] * 60] * 2
    assert [len(fold.split.parts) for fold in folds] == [len(edges) - 120, len(edges) - 180]


def test_random_folds_do_not_outvote_a_validation_of_new_nodes():
    edges = planted_tables()[0].select(source=pl.nth(0), target=pl.nth(1))
    new = edges["source"].unique().sort()[:15].implode()
    is_cold = pl.col("source").is_in(new) | pl.col("target").is_in(new)
    edges = edges.with_columns(split=pl.when(is_cold).then(pl.lit("val")))
    assert not with_folds(seesaw.read(edges, edge_split="split"))[1]


def test_the_users_own_negatives_are_not_replaced_by_drawn_ones():
    graph = AT_RANDOM["plain"]()
    pairs = pl.DataFrame({"source": graph.ids[:100], "target": graph.ids[100:200]})
    assert not with_folds(graph, negatives=pairs)[1]


def test_further_folds_outweigh_a_lucky_validation():
    """The first model is the better on validation, and the second in three folds of other scale."""
    rng = np.random.default_rng(0)

    def contest(noise, scale):
        truth = rng.normal(size=300)
        scores = scale * (truth + np.array(noise)[:, None] * rng.normal(size=(2, 300)))
        return Contest(scores, scores.std(axis=1), lambda own: -np.square(own - truth), None)

    first, others = contest([0.1, 0.5], 1), [contest([3, 0.1], 100) for _ in range(3)]
    assert stacked_weights(first)[0] > 0.7
    assert stacked_weights(first.joined(others))[1] > 0.7


@pytest.mark.parametrize(
    ("kind", "methods", "fact", "count"),
    [
        ("plain", RULES, "link_folds", 10),
        ("lists", "item-knn,item-knn:neighbours=5", "link_folds", 6),
        ("log", "recency,common-neighbours", "periods", 3),
    ],
)
def test_a_search_chooses_its_blend_on_the_folds(kind, methods, fact, count, monkeypatch):
    monkeypatch.setattr("seesaw.automl.search.Search._next_tuner", lambda *_: None)
    monkeypatch.setattr("seesaw.automl.members._NEAR", 0)
    graph = seesaw.read(conversations(), edge_time="time") if kind == "log" else AT_RANDOM[kind]()
    steps = steps_run(monkeypatch)
    result = seesaw.compare(graph, links=True, methods=methods, **SEARCH)
    assert result.summary["delivered"][fact] == count
    assert len({step.data.adjacency.indices.tobytes() for step in steps}) >= count


def test_with_the_training_links_alone_there_are_no_folds():
    result = seesaw.compare(
        AT_RANDOM["plain"](), links=True, methods=RULES, train_only=True, **SEARCH
    )
    assert "link_folds" not in result.summary["delivered"]
