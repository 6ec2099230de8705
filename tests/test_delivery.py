"""The blend, its calibration, the kinds of task, and the constraints."""

from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from conftest import planted, planted_tables, steps_run
from scipy.special import softmax
from sklearn import metrics

import seesaw
from seesaw.automl.ensemble import choose_weights
from seesaw.tasks.calibration import Temperature
from seesaw.tasks.metrics import METRICS

MIXED = (
    "majority,graph-linear,graph-trees,label-propagation,correct-smooth:dim=8,"
    "sage:dim=16,deepwalk:dim=8"
)


def compare(graph, methods=MIXED, **options):
    return seesaw.compare(graph, "label", methods=methods, **{"seeds": 1, "threads": 1, **options})


def relabelled(make):
    edges, nodes, features = planted_tables(nodes=450)
    labels = pl.Series(make(np.arange(450) % 3, features))
    return seesaw.read(edges, nodes=nodes.with_columns(label=labels), features=features)


def test_independent_errors_share_the_weight_and_noise_gets_none():
    rng = np.random.default_rng(0)
    truth = rng.normal(size=(4000, 1))
    scores = truth + rng.normal(size=(3, 4000, 1)) * np.array([1, 2**0.5, 30])[:, None, None]
    weights, blended = choose_weights(scores, truth)
    assert weights == pytest.approx([2 / 3, 1 / 3, 0], abs=0.05)  # by inverse variance
    assert np.var(blended - truth) == pytest.approx(2 / 3, abs=0.05)


def test_a_few_cases_cannot_crown_one_of_many_equals():
    rng = np.random.default_rng(0)
    weights, _ = choose_weights(rng.normal(size=(20, 50, 1)), np.zeros((50, 1)))
    assert weights.max() < 0.35


def test_with_doubt_a_method_that_was_lucky_on_validation_is_not_delivered_alone():
    rng, truth = np.random.default_rng(0), np.zeros((200, 1))
    scores = rng.normal(size=(1, 200, 1)) + 0.3 * rng.normal(size=(12, 200, 1))
    lucky, clear = scores.copy(), scores.copy()
    lucky[0, np.argsort(-np.abs(scores[0, :, 0]))[:5]] = 0  # it happens to get five hard cases
    clear[0] *= 0.3
    assert choose_weights(lucky, truth)[0][0] == 1
    assert choose_weights(lucky, truth, doubt=2)[0][0] < 0.8
    assert choose_weights(clear, truth, doubt=2)[0][0] == 1


def test_calibration_finds_a_planted_temperature():
    rng = np.random.default_rng(0)
    odds = 2 * rng.normal(size=(5000, 4))
    drawn = (odds + rng.gumbel(size=odds.shape)).argmax(axis=1)
    found = Temperature.fit(softmax(odds / 2, axis=1), np.eye(4)[drawn])
    assert found.slope == pytest.approx(2, abs=0.1)


def test_delivered_probabilities_are_as_sure_as_they_are_right():
    graph = planted(nodes=3000, inside=0.6, signal=0.3)
    tested = graph.nodes["split"] == "test"
    found = compare(graph, "label-propagation,gcn:dim=8:epochs=8").predictions.filter(tested)
    right = found["prediction"] == graph.nodes["label"].filter(tested)
    assert found[:, 2:-1].max_horizontal().mean() == pytest.approx(right.mean(), abs=0.04)


def test_regression_in_the_labels_own_unit(tmp_path):
    graph = relabelled(lambda classes, features: 5000 + 300 * classes + 100 * features[:, 0])
    result, tested = compare(graph, metric="mae"), graph.nodes["split"] == "test"
    error = metrics.mean_absolute_error(
        graph.nodes["label"].filter(tested), result.predictions["prediction"].filter(tested)
    )
    assert result.summary["delivered"]["test"] == pytest.approx(error, rel=1e-3)
    assert error < 80
    assert result.leaderboard["val_mean"].is_sorted()
    assert result.leaderboard["method"][-1] == "majority"
    result.save(tmp_path)
    assert pl.read_csv(tmp_path / "predictions.csv").columns == ["id", "prediction", "split"]


def test_several_labels_on_a_node():
    graph = relabelled(
        lambda classes, features: [
            f"c{c}" + ";tall" * (x > 0.5)
            for c, x in zip(classes, features[:, 0].tolist(), strict=True)
        ]
    )
    result, tested = compare(graph), graph.nodes["split"] == "test"
    truth, found = (
        [[name in cell for name in result.model.classes] for cell in cells.filter(tested)]
        for cells in (graph.nodes["label"], result.predictions["prediction"])
    )
    assert result.model.classes == ["c0", "c1", "c2", "tall"]
    assert result.summary["delivered"]["test"] == pytest.approx(
        metrics.f1_score(truth, found, average="micro")
    )
    assert result.summary["delivered"]["test"] > 0.9
    assert result.leaderboard["status"].to_list() == ["ok"] * 7


@pytest.mark.parametrize(
    "method", ["linear", "trees", "mlp:dim=16", "walk-gcn:epochs=1:dim=32", "correct-smooth:dim=16"]
)
def test_refit_learns_what_only_the_test_labels_know(method):
    edges, nodes, features = planted_tables(nodes=600, inside=1 / 3, signal=0, columns=4)
    tested, classes = (nodes["split"] == "test").to_numpy(), np.arange(600) % 3
    cues = 3 * np.eye(6)[classes + 3 * tested] + 0.3 * np.random.default_rng(0).normal(
        size=(600, 6)
    )
    graph = seesaw.read(edges, nodes=nodes, features=np.hstack([features, cues]))
    method += ":aggregation=none" * method.startswith("walk")
    plain, refitted = (compare(graph, method, refit=refit) for refit in (False, True))
    assert refitted.summary["delivered"]["test"] == plain.summary["delivered"]["test"] < 0.6
    assert (refitted.model.predict(graph)["prediction"] == nodes["label"]).filter(
        tested
    ).mean() > 0.75


def test_inductive_training_never_sees_a_held_out_node(graph, monkeypatch):
    steps = steps_run(monkeypatch)
    result = compare(graph, inductive=True)
    assert {step.data.nodes for step in steps} == {(graph.nodes["split"] == "train").sum()}
    assert result.leaderboard.filter(status="skipped")["method"].to_list() == ["deepwalk:dim=8"]
    assert result.summary["delivered"]["test"] > 0.9
    np.testing.assert_allclose(
        result.model.predict(graph)[:, 2:5], result.predictions[:, 2:-1], atol=1e-4
    )


def test_the_delivered_model_keeps_under_the_bound_with_all_its_members(graph):
    result = compare(
        graph, "gcn:dim=16,sage:dim=8,mlp:dim=8,deepwalk:dim=8", seeds=3, max_parameters=1500
    )
    stored = [
        array.size
        for member in result.model._saved.blend.members
        for seed in member.seeds
        for name, array in seed.weights["part0"].arrays.items()
        if member.weight and "/" in name
    ]
    assert sum(stored) == result.summary["delivered"]["parameters"] <= 1500
    assert result.summary["leaderboard"][-1]["notes"] == ["it has more than 1,500 parameters"]


def test_what_would_not_fit_in_memory_is_reported_and_the_run_goes_on(graph):
    entry = compare(graph, "gcn:dim=10000000,linear").summary["leaderboard"][-1]
    assert entry["status"] == "skipped"
    assert "GB" in entry["notes"][0]


def test_with_few_cases_a_poor_method_gets_no_share():
    targets = np.random.default_rng(0).normal(size=(20, 1))
    scores = np.array([targets + 0.1, targets - 0.11, 0 * targets])
    assert choose_weights(scores, targets)[0].tolist() == [0.5, 0.5, 0]


def test_the_blend_follows_the_metric():
    """On skewed values the mean has the least squared error, and the median the least absolute."""
    truth = np.random.default_rng(0).lognormal(sigma=1.5, size=2000)
    scores = np.array([np.full((2000, 1), guess) for guess in (np.median(truth), truth.mean())])
    given = scores, truth[:, None], truth
    assert choose_weights(*given, METRICS["mae"])[0][0] > 0.9
    assert choose_weights(scores[::-1], *given[1:], METRICS["rmse"])[0][0] > 0.8


def test_a_blend_is_found_that_only_the_metric_wants():
    truth = np.random.default_rng(0).lognormal(sigma=1.5, size=2000)
    scores = np.array([np.full((2000, 1), guess) for guess in (0.3, 2.4, truth.mean())])
    weights, _ = choose_weights(scores, truth[:, None], truth, METRICS["mae"])
    assert weights @ scores[:, 0, 0] == pytest.approx(np.median(truth), abs=0.2)


@pytest.mark.parametrize("seed", range(3))
def test_calibration_does_not_cost_the_metric(seed):
    edges, nodes, features = planted_tables(nodes=1500, inside=0.5, signal=0.3, seed=seed)
    is_rare = (nodes["label"] == "ant").to_numpy() & (features[:, 1] > 0)
    graph = seesaw.read(edges, nodes=nodes.with_columns(label=is_rare), features=features)
    result = compare(graph, "majority,label-propagation,mlp:dim=8:epochs=4", metric="macro_f1")
    assert result.summary["delivered"]["val"] >= result.leaderboard["val_mean"][0]


def test_predictions_in_parts_replace_only_what_an_earlier_run_wrote(graph, tmp_path, monkeypatch):
    whole = seesaw.compare(graph, "label", methods="label-propagation", seeds=1)
    spread = seesaw.Result(replace(whole._comparison, is_spread=True))

    def saved(result, rows):
        monkeypatch.setattr("seesaw.store.outputs.ROWS_OF_A_PART", rows)
        result.save(tmp_path)
        files = sorted([*tmp_path.glob("predictions.csv"), *tmp_path.glob("predictions/*")])
        assert pl.concat(map(pl.read_csv, files))["id"].to_list() == graph.ids
        return [path.name for path in files]

    assert saved(whole, 100) == ["predictions.csv"]
    assert saved(spread, 100) == [f"part-0000{number}.csv" for number in range(3)]
    assert saved(spread, 200) == ["part-00000.csv", "part-00001.csv"]
    assert saved(whole, 100) == ["predictions.csv"]
    (tmp_path / "predictions" / "part-00000.csv").write_text("mine")
    with pytest.raises(seesaw.SeesawError, match="is there already"):
        spread.save(tmp_path)
