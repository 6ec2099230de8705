"""Folds, and the labels that the delivered model learns."""

import numpy as np
import polars as pl
import polars.selectors as cs
import pytest
from conftest import planted, planted_tables, steps_run
from planted_datasets import payments

import seesaw
from seesaw.api.questions import asked
from seesaw.automl.ensemble import pruned
from seesaw.features.residuals import earlier_residuals
from seesaw.features.view import View
from seesaw.tasks.base import Question
from seesaw.tasks.catalogue import make_task
from seesaw.tasks.folds import folding_in_time
from seesaw.tasks.splits import Splitting

RUN = {"seeds": 1, "threads": 1}
SEARCH = {
    "time": 1e4,
    **RUN,
}  # the methods below have nothing to tune, so the clock decides nothing
UNTUNED = "linear,label-propagation"


def floats(table):
    return table.select(cs.float()).to_numpy()


@pytest.mark.parametrize("shares", [(0.6, 0.2, 0.2), (0.1, 0.5, 0.4), (0.8, 0.05, 0.15)])
def test_folds_hold_each_label_out_once_and_touch_no_test_case(shares):
    edges, nodes, features = planted_tables(nodes=900)
    marks = np.random.default_rng(0).choice(["train", "val", "test"], 900, p=shares)
    graph = seesaw.read(edges, nodes=nodes.with_columns(split=marks), features=features)
    task, pool = make_task(graph, Question("label"), 0), np.flatnonzero(marks != "test").tolist()
    assert [len(folds) for folds in task.foldings()] == [4, 5, 8]
    assert (task.foldings()[0][0] is task.supervision) == (shares[1] == 0.2)
    for folds in task.foldings():
        assert sorted(np.concatenate([fold.val for fold in folds])) == pool
        for fold in folds:
            assert sorted([*fold.train, *fold.val]) == pool
            assert np.array_equal(fold.val_labels, fold.val % 3)
    counts = np.array([np.bincount(fold.val_labels) for fold in folds])
    assert np.ptp(counts, axis=0).max() <= 2


def test_folds_keep_groups_whole_and_never_cross_time():
    edges, nodes, features = planted_tables(nodes=900)
    more = {"team": pl.format("t{}", pl.int_range(900) // 10), "day": pl.int_range(900)}
    graph = seesaw.read(edges, nodes=nodes.drop("split").with_columns(**more), features=features)
    grouped = make_task(graph, Question("label", splitting=Splitting(groups="team")), 0).foldings()
    assert grouped
    assert not any({*fold.val // 10} & {*fold.train // 10} for folds in grouped for fold in folds)
    timed = make_task(
        *asked(graph, Question("label", splitting=Splitting(time="day")), False, None), 0
    )
    ((latest, *earlier),) = timed.foldings()
    assert latest is timed.supervision
    assert len(earlier) == 2
    for later, fold in zip([latest, *earlier], earlier, strict=False):
        assert fold.train.max() < fold.val.min()
        assert sorted([*fold.train, *fold.val]) == sorted(later.train)


def test_a_period_is_as_far_from_its_training_cases_as_validation_is():
    days = np.arange(1000) // 10
    train, val = np.flatnonzero(days < 80), np.flatnonzero(days >= 87)
    (folds,) = folding_in_time(train, val, days, None)
    spans = [(days[known].max(), days[held].min(), days[held].max()) for known, held in folds]
    assert spans == [(79, 87, 99), (59, 67, 79), (39, 47, 59)]
    assert not folding_in_time(val, train, days, None)


def test_folds_in_time_choose_the_blend_which_then_learns_the_latest_labels(monkeypatch):
    graph = seesaw.read(payments(), edge_time="time", edge_attributes="amount")
    steps, methods = steps_run(monkeypatch), "linear,history-linear"
    result = seesaw.compare(graph, edge_label="fraud", methods=methods, **SEARCH)
    assert result.summary["delivered"]["periods"] == 3
    learned = sorted({len(step.supervision.train) for step in steps})
    assert learned == pytest.approx([480, 660, 840, 1020, 1200], abs=10)
    assert len(steps[-1].supervision.train) == 1200


@pytest.mark.parametrize(("cases", "is_timed"), [("edges", 1), ("edges", 0), ("nodes", 1)])
def test_residuals_are_the_means_of_earlier_cases_at_each_end(cases, is_timed):
    rng, nodes = np.random.default_rng(0), 12
    ends, times = rng.integers(nodes, size=(300, 2)), rng.permutation(300).astype(float)
    born = rng.permutation(300)[:nodes] + 0.5 if cases == "nodes" else None
    plain = np.zeros(nodes, int), ((0, 0),), np.zeros(300, int), ends, None, True, None
    stamps = born, times if is_timed else None, None
    view = View(("",), *plain, np.zeros((300, 0)), 0, *stamps, False, cases, is_timed)
    residuals = rng.normal(size=(300 if cases == "edges" else nodes, 1))
    residuals[rng.random(len(residuals)) < 0.2] = np.nan
    found = earlier_residuals(view, residuals)[:, 0]
    for case, terms in enumerate(found):
        expected = []
        for node in ends[case] if cases == "edges" else [case]:
            for way in (0, 1):
                edges = np.flatnonzero(ends[:, way] == node)
                others = edges if cases == "edges" else ends[edges, 1 - way]
                since = times[edges] if born is None else np.maximum(times[edges], born[others])
                now = times[case] if born is None else born[case]
                is_seen = (since < now) if is_timed else (others != case)
                order = np.lexsort((times[edges][is_seen], since[is_seen]))
                seen = residuals[others[is_seen][order], 0]
                seen = seen[~np.isnan(seen)]
                parts = (seen[-2:], seen[-10:], seen) if is_timed else (seen,)
                expected += [part.sum() / (len(part) + 2) for part in parts]
        assert terms == pytest.approx(expected, abs=1e-6)


def cued(cued_part):
    """The unlabelled nodes show their class in columns that only one part's labels explain."""
    edges, nodes, _ = planted_tables(nodes=900, inside=1 / 3)
    rng, split = np.random.default_rng(0), nodes["split"].to_numpy()
    is_asked = rng.random(900) < 0.3
    cues = 3 * np.eye(6)[np.arange(900) % 3 + 3 * (is_asked | (split == cued_part))]
    table = nodes.with_columns(pl.when(~pl.Series(is_asked)).then(pl.col("label", "split")))
    graph = seesaw.read(edges, nodes=table, features=cues + 0.3 * rng.normal(size=cues.shape))
    return (
        graph,
        lambda result: (result.predictions["prediction"] == nodes["label"]).filter(is_asked).mean(),
    )


@pytest.mark.parametrize("options", [RUN, SEARCH], ids=["trained again", "bagged"])
def test_validation_labels_are_learned_unless_the_user_says_not(options):
    graph, accuracy = cued("val")
    whole, paper = (
        seesaw.compare(graph, "label", methods="linear", train_only=only, **options)
        for only in (False, True)
    )
    assert accuracy(whole) > 0.9
    assert accuracy(paper) < 0.65
    assert whole.leaderboard.drop("seconds").equals(paper.leaderboard.drop("seconds"))
    assert whole.summary["delivered"]["test_train_only"] == paper.summary["delivered"]["test"]
    assert ("folds" in whole.summary["delivered"]) == ("time" in options)


@pytest.mark.parametrize("options", [RUN, SEARCH], ids=["trained again", "bagged"])
def test_test_labels_that_the_user_marked_change_no_prediction(options):
    edges, nodes, features = planted_tables(nodes=600, inside=0.7, signal=0.3)
    shuffled = (
        pl.when(pl.col("split") == "test").then(pl.col("label").shuffle(0)).otherwise("label")
    )
    first, second = (
        seesaw.compare(
            seesaw.read(edges, nodes=table, features=features), "label", methods=UNTUNED, **options
        )
        for table in (nodes, nodes.with_columns(shuffled))
    )
    assert first.predictions.equals(second.predictions)
    assert first.summary["delivered"]["test"] > second.summary["delivered"]["test"] + 0.3


@pytest.mark.parametrize("options", [RUN, SEARCH], ids=["trained again", "bagged"])
def test_a_drawn_test_part_is_scored_and_then_learned(options, monkeypatch):
    edges, nodes, _ = planted_tables(nodes=400, inside=1 / 3)
    graph = seesaw.read(edges, nodes=nodes.drop("split"), features=np.eye(400))
    steps = steps_run(monkeypatch)
    result = seesaw.compare(graph, "label", methods="linear", **options)
    assert result.summary["delivered"]["test"] < 0.5, "each node's own column tells of no other"
    assert len(steps[-1].supervision.train) == 400 > len(steps[-2].supervision.train)
    assert result.summary["delivered"]["refitted"]
    assert "then trained again on all that is known" in result.verdict[0]


def test_an_embedding_is_trained_once_for_all_the_folds(graph, monkeypatch):
    steps = steps_run(monkeypatch)
    methods = "walk-gcn:dim=8:max_updates=3"
    monkeypatch.setattr("seesaw.automl.search.Search._next_tuner", lambda *_: None)
    folds = seesaw.compare(graph, "label", methods=methods, **SEARCH).summary["delivered"]["folds"]
    assert [step.method.step_name for step in steps] == ["neural", *["decoder"] * (1 + folds)]


def test_a_bagged_model_reports_its_own_test_score_and_is_saved_and_served(tmp_path):
    graph = planted(nodes=1500, inside=0.05, signal=0.3)
    result = seesaw.compare(graph, "label", methods=UNTUNED, **SEARCH)
    delivered, tested = result.summary["delivered"], graph.nodes["split"] == "test"
    is_right = (result.predictions["prediction"] == graph.nodes["label"]).filter(tested)
    assert delivered["folds"] > 1
    assert delivered["test"] == is_right.mean()
    error = 1.96 * np.sqrt(delivered["test"] * (1 - delivered["test"]) / tested.sum())
    assert delivered["test_margin"] == pytest.approx(error, rel=0.25)
    result.model.save(tmp_path / "model")
    served = seesaw.load(tmp_path / "model").predict(graph)
    np.testing.assert_allclose(floats(served), floats(result.predictions), atol=1e-6)


def test_a_member_that_adds_nothing_is_pruned():
    first, second = np.linalg.qr(np.random.default_rng(0).normal(size=(500, 2)))[0].T[:, :, None]
    scores, weights = np.array([first, second, second]), np.array([0.47, 0.49, 0.04])
    assert pruned(weights, scores, 0 * first, np.ones(3)) == pytest.approx([47 / 96, 49 / 96, 0])
    scores[2] = -first - second
    assert pruned(weights, scores, 0 * first, np.ones(3)) == pytest.approx(weights)


def test_the_split_is_written_and_a_users_own_file_of_that_name_stays(tmp_path):
    edges, nodes, features = planted_tables()
    nodes = nodes.drop("split").with_columns(pl.when(pl.int_range(300) >= 50).then("label"))
    graph = seesaw.read(edges, nodes=nodes, features=features)
    result = seesaw.compare(graph, "label", methods="label-propagation", train_only=True, **RUN)
    result.save(tmp_path)
    splits = pl.read_csv(tmp_path / "splits.csv")
    assert splits.drop("split").equals(nodes)
    assert splits["split"].is_null().equals(nodes["label"].is_null())
    is_right = (result.predictions["prediction"] == nodes["label"]).filter(
        splits["split"] == "test"
    )
    assert is_right.mean() == result.summary["delivered"]["test"]
    (tmp_path / "splits.csv").write_text("mine")
    assert "left as it is" in result.save(tmp_path)[0]
    assert (tmp_path / "splits.csv").read_text() == "mine"


@pytest.mark.parametrize("bipartite", [False, True])
def test_the_splits_of_a_log_have_its_rows(bipartite):
    log = payments()
    graph = seesaw.read(log, edge_time="time", edge_attributes="amount", bipartite=bipartite)
    splits = seesaw.compare(graph, edge_label="fraud", methods="linear", **RUN).splits
    assert splits.drop("split").equals(log.select("source", "target", label="fraud"))
    assert splits["split"].unique(maintain_order=True).to_list() == ["train", "val", "test"]
