"""Splits and metrics."""

from itertools import combinations

import numpy as np
import polars as pl
import pytest
import scipy.sparse as sp
from conftest import link_task
from sklearn import metrics

import seesaw
from seesaw import SeesawError
from seesaw.api.questions import asked
from seesaw.engine.setup import Needs, Setup
from seesaw.features.content import Encoders
from seesaw.method.catalogue import resolve
from seesaw.runtime import Runtime
from seesaw.tasks.base import Question
from seesaw.tasks.catalogue import make_task
from seesaw.tasks.metrics import METRICS, chosen_labels, hits_at_50, macro_f1, roc_auc
from seesaw.tasks.splits import Splitting


def from_pairs(pairs, **options):
    return seesaw.read(pl.DataFrame(pairs, ["source", "target"], orient="row"), **options)


def node_task(graph, label, seed, **asked):
    return make_task(graph, Question(label, **asked), seed)


def labelled(labels, **columns):
    table = pl.DataFrame({"id": range(len(labels)), "label": labels, **columns})
    return from_pairs([(0, 1)], nodes=table)


def as_set(pairs):
    return {frozenset(pair) for pair in pairs.tolist()}


def test_a_random_split_is_stratified_disjoint_and_seeded():
    graph = labelled(["a"] * 20 + ["b"] * 20 + ["rare"] + [None, " "])
    task = node_task(graph, "label", seed=0)
    parts = task.supervision.train, task.supervision.val, task.test
    assert task.target.classes == ["a", "b", "rare"]
    assert sorted(np.concatenate(parts)) == list(range(41))
    sizes = [np.bincount(task.labels[part], minlength=3).tolist() for part in parts]
    assert sizes == [[12, 12, 1], [4, 4, 0], [4, 4, 0]]
    assert "'rare'" in " ".join(task.notes)
    assert np.array_equal(task.test, node_task(graph, "label", seed=0).test)
    assert not np.array_equal(task.test, node_task(graph, "label", seed=1).test)


def test_a_class_found_only_in_the_test_nodes_is_unknown_to_the_model():
    graph = labelled(["b", "c", "b", "c", "a"], split=["train", "train", "val", "val", "test"])
    task = node_task(graph, "label", seed=0)
    assert (task.target.classes, task.labels.tolist()) == (["b", "c"], [0, 1, 0, 1, 2])


def test_validation_is_drawn_from_training_when_none_is_marked():
    task = node_task(labelled(["a", "b"] * 15, split=["train"] * 20 + ["test"] * 10), "label", 0)
    assert (len(task.supervision.train), len(task.supervision.val), task.test.min()) == (16, 4, 20)


def test_numeric_classes_are_in_numeric_order():
    assert node_task(labelled([10.0, 2.0, 1.0, None] * 5), "label", 0).target.classes == [
        "1",
        "2",
        "10",
    ]


@pytest.mark.parametrize(
    ("sizes", "metric"),
    [
        ([2000, 5], "roc_auc"),
        ([799, 2], "roc_auc"),
        ([50, 40, 30], "accuracy"),
        ([2000, 5, 5], "macro_f1"),
    ],
)
def test_the_metric_suits_the_labels(sizes, metric):
    assert node_task(labelled(np.repeat(range(len(sizes)), sizes)), "label", 0).metric == metric


@pytest.mark.parametrize(
    ("labels", "message"),
    [
        ([None] * 9, "no labels"),
        (["a"] * 9, "two classes"),
        (["a"] * 9 + ["b"], "Every validation node"),
        ([f"x{n}" for n in range(99)], "too many"),
    ],
)
def test_what_cannot_be_classified_is_refused(labels, message):
    with pytest.raises(SeesawError, match=message):
        node_task(labelled(labels), "label", 0)


def test_metrics_by_hand():
    labels, second = np.array([0, 0, 1, 1]), np.array([0.1, 0.6, 0.55, 0.9])
    scores = np.column_stack([1 - second, second])
    assert macro_f1(labels, scores) == pytest.approx((2 / 3 + 4 / 5) / 2)
    assert roc_auc(labels, scores) == 0.75
    # The 50th best of the negatives 1..100 is 51, and a tie with it is no hit.
    assert hits_at_50(np.arange(104) < 4, np.r_[51, 51.5, 200, 3, 1:101]) == 0.5


def test_degrees_that_stand_in_for_attributes_miss_the_held_out_edges():
    graph = from_pairs([(n, (n + 1) % 200) for n in range(200)])
    task = link_task(graph, 0)
    setup = Setup.for_task(task, Needs([resolve("gcn")], Encoders(), Runtime(1)))
    degree_column = sp.csr_array(setup.data.attributes).toarray()[:, 0]
    assert np.corrcoef(degree_column, np.log1p(task.adjacency.sum(axis=1)))[0, 1] > 0.999


@pytest.mark.parametrize("directed", [False, True])
def test_a_held_out_pair_is_absent_both_ways(directed):
    ring = [(node, (node + step) % 200) for node in range(200) for step in (1, -1)]
    graph = from_pairs(ring, directed=directed)
    task = make_task(graph, Question(predicts="links", flattens=True), 0)
    val, test = (as_set(held.pairs[held.linked]) for held in (task.supervision.val, task.test))
    visible = as_set(np.column_stack(task.adjacency.nonzero()))
    assert (len(visible), len(val), len(test)) == (170, 10, 20)
    assert visible == as_set(task.supervision.train)
    assert visible | val | test == as_set(np.column_stack(graph.adjacency.nonzero()))
    assert task.adjacency.shape == (200, 200)


def test_a_near_clique_gets_only_distinct_true_non_edges():
    pairs = list(combinations(range(30), 2))
    graph = from_pairs([pair for index, pair in enumerate(pairs) if index % 7])
    task = link_task(graph, seed=0)
    negatives = np.vstack([held.pairs[~held.linked] for held in (task.supervision.val, task.test)])
    assert len(as_set(negatives)) == len(negatives) == 18 + 37
    assert not graph.adjacency.toarray()[tuple(negatives.T)].any()
    assert (negatives[:, 0] != negatives[:, 1]).all()
    with pytest.raises(SeesawError, match="unlinked pairs"):
        link_task(from_pairs(pairs), seed=0)


def test_metrics_agree_with_scikit_learn():
    rng = np.random.default_rng(0)
    scores, values = rng.random((200, 4)).round(1), rng.normal(size=200)
    classes, sets = rng.integers(5, size=200), rng.random((200, 4)) < 0.3
    cases = [
        ("macro_f1", classes, metrics.f1_score(classes, scores.argmax(1), average="macro")),
        ("macro_f1", sets, metrics.f1_score(sets, chosen_labels(scores), average="macro")),
        ("micro_f1", sets, metrics.f1_score(sets, chosen_labels(scores), average="micro")),
        ("roc_auc", classes % 2, metrics.roc_auc_score(classes % 2, scores[:, 1])),
        ("r2", values, metrics.r2_score(values, scores[:, 0])),
        ("mae", values, metrics.mean_absolute_error(values, scores[:, 0])),
        ("rmse", values, metrics.root_mean_squared_error(values, scores[:, 0])),
    ]
    for name, truth, expected in cases:
        assert METRICS[name].measure(truth, scores) == pytest.approx(expected), name


@pytest.mark.parametrize(
    ("labels", "kind"),
    [
        ([0, 1] * 50, "binary"),
        ([1, 2, 3, 5] * 25, "multiclass"),
        (list(range(40)) * 10, "multiclass"),
        (list(range(18, 68)) * 10, "regression"),
        (list(range(100)), "regression"),
        (["1.5", "NA", "2.25", "7"] * 25, "regression"),
        (["1.5", "#N/A", "2.25", "7", "\\N"] * 25, "regression"),
        (["a;b", "a", "b;c", "c"] * 25, "multilabel"),
        (["['a', 'b']", "['c', 'a']", "['b', 'c']"] * 25, "multilabel"),
        ([["a", "b"], ["c"], []] * 25, "multilabel"),
        (["Paris, France", "Lyon, France", "Rome, Italy"] * 25, "multiclass"),
    ],
)
def test_the_kind_of_task_is_inferred(labels, kind):
    assert node_task(labelled(labels), "label", 0).target.kind == kind


def test_the_kind_of_task_can_be_given():
    assert node_task(labelled([1, 2, 3] * 30), "label", 0, kind="regression").metric == "r2"
    with pytest.raises(SeesawError, match="no regression target"):
        node_task(labelled(["1", "x"] * 30), "label", 0, kind="regression")
    with pytest.raises(SeesawError, match="'r2', 'mae', 'rmse'"):
        node_task(labelled(np.arange(99) / 7), "label", 0, metric="accuracy")


def test_a_row_for_each_membership_is_a_multi_label_task():
    rows = [(node, group) for node in range(60) for group in ("a", "b", "c")[: node % 3 + 1]]
    task = node_task(
        from_pairs([(0, 1)], nodes=pl.DataFrame(rows, ["id", "label"], orient="row")), "label", 0
    )
    assert task.labels[:3].tolist() == [[1, 0, 0], [1, 1, 0], [1, 1, 1]]


def test_a_split_by_time_puts_the_future_in_the_test():
    days = np.random.default_rng(0).permutation(np.arange(100) // 2)
    graph = labelled(["a", "b"] * 50, day=np.datetime_as_string(np.datetime64("2020-01-01") + days))
    task = make_task(
        *asked(graph, Question("label", splitting=Splitting(time="day")), False, None), 0
    )
    spans = [
        (days[part].min(), days[part].max())
        for part in (task.supervision.train, task.supervision.val, task.test)
    ]
    assert spans == [(0, 29), (30, 39), (40, 49)]


def test_a_split_by_groups_keeps_each_in_one_part():
    groups = np.arange(200) // 10
    task = node_task(
        labelled(["a", "b"] * 100, shop=groups), "label", 0, splitting=Splitting(groups="shop")
    )
    parts = [
        set(groups[part]) for part in (task.supervision.train, task.supervision.val, task.test)
    ]
    assert [len(part) for part in parts] == [12, 4, 4]
    assert set.union(*parts) == set(range(20))


@pytest.mark.parametrize("both_ways", [False, True])
def test_on_a_bipartite_graph_negatives_cross_the_sides(both_ways):
    drawn = np.random.default_rng(0).integers(40, size=(400, 2))
    pairs = [(f"user{user}", f"item{item}") for user, item in drawn]
    graph = from_pairs(pairs + [pair[::-1] for pair in pairs] * both_ways)
    is_user = np.char.startswith(graph.ids, "user")
    assert (is_user[link_task(graph, 0).selection].sum(axis=1) == 1).all()


def test_hard_negatives_share_a_neighbour_and_are_no_edges():
    graph = from_pairs([(n, (n + step) % 300) for n in range(300) for step in (1, 2, 5)])
    task, dense = link_task(graph, 0), graph.adjacency.toarray()
    hard = tuple(task.parts["hard"].pairs[~task.parts["hard"].linked].T)
    assert len(hard[0]) == 45
    assert (task.adjacency @ task.adjacency).toarray()[hard].all()
    assert not dense[hard].any()
