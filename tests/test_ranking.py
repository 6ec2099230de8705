"""Recommending: the metrics of lists, the recommenders, and the lists that a model delivers."""

import numpy as np
import polars as pl
import pytest
from conftest import nearby_points
from planted_links import tastes, with_split
from sklearn.metrics import average_precision_score, ndcg_score

import seesaw
from seesaw.arrays import as_csr
from seesaw.automl.sum_weights import stacked_weights
from seesaw.features.links.factors import best_of
from seesaw.features.links.interactions import co_occurrences
from seesaw.method.catalogue import resolve
from seesaw.runtime import Runtime
from seesaw.tasks.base import Question
from seesaw.tasks.catalogue import make_task
from seesaw.tasks.findings import Contest
from seesaw.tasks.metrics import average_precision

QUICK = {"links": True, "seeds": 1, "threads": 1}
PLAIN_EASE = "ease:penalty=5:popularity=0:activity=0"
RERANKER = "reranker:dim=8:rounds=20"


def ratings(edges=None, **options):
    edges = with_split(tastes()) if edges is None else edges
    return seesaw.read(edges, bipartite=True, edge_split="split", **options)


def dense(edges, parts):
    own = edges.filter(pl.col("split").is_in(parts))
    matrix = np.zeros((edges["user"].max() + 1, edges["item"].max() + 1))
    matrix[own["user"], own["item"]] = 1
    return matrix


def every_pair(model, users, items):
    pairs = pl.DataFrame(
        {"user": np.repeat(range(users), items), "item": np.tile(range(items), users)}
    )
    return model.predict(pairs=pairs, threads=1)["score"].to_numpy().reshape(users, items)


def ease_by_the_book(matrix, penalty):
    inverse = np.linalg.inv(matrix.T @ matrix + penalty * np.eye(matrix.shape[1]))
    return matrix @ (np.eye(len(inverse)) - inverse / inverse.diagonal())


def test_average_precision_is_scikit_learns_also_with_ties():
    rng = np.random.default_rng(0)
    truth, scores = rng.random(500) < 0.3, rng.integers(20, size=500).astype(float)
    assert average_precision(truth, scores) == pytest.approx(average_precision_score(truth, scores))


@pytest.mark.parametrize("count", [1, 7, 600])
def test_the_best_of_a_block_are_those_of_a_stable_sort(count):
    block = np.random.default_rng(0).integers(50, size=(9, 700)).astype(np.float32)
    block[0, 3:] = -np.inf
    expected = np.argsort(-block, axis=1, kind="stable")[:, :count]
    expected[0, 3:] = -1
    assert np.array_equal(best_of(block, count)[0], expected)


@pytest.mark.parametrize("metric", ["ndcg@5", "recall@20", "mrr"])
def test_a_metric_of_lists_is_that_of_the_whole_matrix(metric):
    edges = with_split(tastes())
    result = seesaw.compare(ratings(edges), methods=PLAIN_EASE, metric=metric, **QUICK)
    known, truth = dense(edges, ["train", "val"]), dense(edges, ["test"])
    scores = np.where(known, -9, every_pair(result.model, *known.shape))[truth.any(axis=1)]
    truth = truth[truth.any(axis=1)]
    if metric == "mrr":
        ranks = [
            1 + np.sum(own[row == 0] > own[i])
            for own, row in zip(scores, truth, strict=True)
            for i in np.flatnonzero(row)
        ]
        expected = np.mean(1 / np.array(ranks))
    elif metric == "ndcg@5":
        expected = ndcg_score(truth, scores, k=5)
    else:
        expected = np.mean(
            np.take_along_axis(truth, np.argsort(-scores)[:, :20], 1).sum(1) / truth.sum(1)
        )
    assert result.summary["delivered"]["test"] == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize("metric", ["ndcg@5", "recall@20", "mrr"])
def test_chance_is_what_random_scores_get(metric):
    task, rng = (
        make_task(ratings(), Question(metric=metric, predicts="links"), 0),
        np.random.default_rng(0),
    )

    def noise(lists):
        return rng.random((len(lists.anchors), 120), np.float32)

    found = [task.score(task.scored(lambda _: noise, None, Runtime(1)), "test") for _ in range(60)]
    assert np.mean(found) == pytest.approx(task.by_chance("test").mean(), rel=0.1)


@pytest.mark.parametrize(("users", "items"), [(240, 120), (60, 200)], ids=["primal", "dual"])
def test_ease_is_the_closed_form(users, items):
    edges = with_split(tastes(users, items, 30))
    model = seesaw.compare(ratings(edges), methods=PLAIN_EASE, **QUICK).model
    known = dense(edges, ["train", "val"])
    found, expected = (
        np.tan(np.pi * (every_pair(model, users, items) - 0.5)),
        ease_by_the_book(known, 5),
    )
    assert np.corrcoef(found[known == 0], expected[known == 0])[0, 1] > 0.9999


def test_truncated_ease_comes_near_the_closed_form():
    edges = with_split(tastes())
    methods = "ease:popularity=0:activity=0:exact_up_to=0:directions=16"
    model, known = (
        seesaw.compare(ratings(edges), methods=methods, **QUICK).model,
        dense(edges, ["train", "val"]),
    )
    found = np.tan(np.pi * (every_pair(model, *known.shape) - 0.5))
    assert np.corrcoef(found[known == 0], ease_by_the_book(known, 300)[known == 0])[0, 1] > 0.99


def test_als_solves_each_users_least_squares():
    supervision = make_task(ratings(), Question(predicts="links"), 0).supervision
    found = resolve("als:dim=6:alpha=4:penalty=2").learned(supervision, 0, Runtime(1)).arrays
    items, matrix = found["targets"].astype(float), supervision.links.matrix(0).toarray()
    for own, row in zip(found["sources"][:20], matrix, strict=False):
        confidence = 1 + 4 * row
        exact = np.linalg.solve(
            items.T * confidence @ items + 2 * np.eye(6), items.T @ (confidence * row)
        )
        np.testing.assert_allclose(own, exact, atol=1e-3)


@pytest.mark.parametrize("method", ["ease", "item-knn", "als:dim=4", "lightgcn:dim=8", RERANKER])
def test_a_recommender_finds_the_tastes_and_its_lists_are_its_own_best(method, tmp_path):
    edges = with_split(tastes())
    result = seesaw.compare(ratings(edges), methods=method, **QUICK)
    result.model.save(tmp_path)
    model, known = seesaw.load(tmp_path), dense(edges, ["train", "val"])
    assert model.predict(threads=1).equals(result.predictions)
    scores = np.where(known, 0, every_pair(model, *known.shape))
    for side, matrix in (("source", scores), ("target", scores.T)):
        table = model.predict(top=3, side=side, threads=1).cast({"source": int, "target": int})
        assert (table["source"] % 4 == table["target"] % 4).mean() > 0.95
        assert table[side].unique(maintain_order=True).len() == len(matrix)
        found = table.sort(side, maintain_order=True)["score"].to_numpy().reshape(-1, 3)
        np.testing.assert_allclose(found, -np.sort(-matrix)[:, :3], atol=1e-4)
    again = model.predict(ratings(edges), threads=1)
    np.testing.assert_allclose(again["score"], result.predictions["score"], atol=1e-4)


@pytest.mark.parametrize("method", ["ease", "item-knn", "als:dim=4", "lightgcn:dim=8", RERANKER])
def test_a_new_user_or_item_is_served_from_its_edges_or_attributes(method):
    def graph(edges, users, items):
        tables = {"user": range(users), "item": range(items)}
        nodes = [
            pl.DataFrame({key: ids, f"{key}_kind": [f"k{i % 4}" for i in ids]})
            for key, ids in tables.items()
        ]
        return seesaw.read(edges, nodes=nodes, bipartite=True)

    model = seesaw.compare(graph(tastes(), 240, 120), methods=method, **QUICK).model
    more = [(900, item) for item in (2, 6, 10, 14)] + [(user, 901) for user in range(1, 60, 4)]
    grown = graph(
        pl.concat([tastes(), pl.DataFrame(more, ["user", "item"], orient="row")]), 242, 124
    )
    lists = model.predict(grown, top=5, side="source").cast({"source": int, "target": int})
    assert set(lists.filter(source=900)["target"] % 4) == {2}, "from its edges"
    assert set(lists.filter(source=241)["target"] % 4) == {1}, "from its attributes"
    pairs = [(101, 901), (102, 901), (103, 123), (102, 123)]
    scores = model.predict(grown, pairs=pairs)["score"]
    assert scores[0] > scores[1]
    assert scores[2] > scores[3]


def test_ratings_and_counts_are_confidence():
    """User 900 has one item of each of two tastes, and cares far more for the second."""
    edges = tastes().with_columns(stars=1)
    own = pl.DataFrame({"user": 900, "item": [0, 1], "stars": [1, 9]}, edges.schema)
    rated = seesaw.read(pl.concat([edges, own]), bipartite=True, weight="stars")
    repeated = ratings(
        with_split(tastes()).vstack(own[[0] + [1] * 9, :2].with_columns(split=pl.lit("train")))
    )
    for graph in (rated, repeated):
        table = seesaw.compare(
            graph, methods="ease:confidence=1", metric="ndcg@5", **QUICK
        ).model.predict(top=5, side="source")
        assert set(table.filter(source=900)["target"].cast(int) % 4) == {1}


@pytest.mark.parametrize("metric", ["ndcg@10", "average_precision"])
def test_edges_marked_test_reach_nothing_but_the_test_score(metric):
    edges = with_split(tastes())
    moved = edges.with_columns(
        item=pl.when(split="test").then((pl.col("item") + 1) % 120).otherwise("item")
    )
    first, second = (
        seesaw.compare(ratings(each), methods=f"ease,als:dim=4,{RERANKER}", metric=metric, **QUICK)
        for each in (edges, moved)
    )
    assert first.leaderboard["method", "val_mean"].equals(second.leaderboard["method", "val_mean"])
    assert first.predictions.equals(second.predictions)
    assert first.summary["delivered"]["test"] > 1.5 * second.summary["delivered"]["test"]


def test_with_refit_the_test_edges_are_known_and_never_suggested():
    edges = with_split(tastes())
    known = edges.select(source="user", target="item")
    named = [
        len(
            seesaw.compare(ratings(edges), methods="ease", refit=refit, **QUICK).predictions.join(
                known, on=known.columns
            )
        )
        for refit in (False, True)
    ]
    assert named[0] > 100
    assert named[1] == 0


def test_the_report_shows_coverage_and_popularity(tmp_path):
    edges = with_split(tastes())
    result = seesaw.compare(ratings(edges), methods="ease", **QUICK)
    asked = edges.filter(split="test")["user"].unique().implode()
    listed = result.predictions.filter(pl.col("source").is_in(asked))["target"]
    assert result.summary["findings"]["coverage"] == listed.n_unique() / 120
    counts = (
        edges.filter(pl.col("split") != "test")["item"]
        .value_counts()
        .sort("count", "item", descending=[True, False])
    )
    assert result.summary["findings"]["popular_share"] == (listed == str(counts["item"][0])).mean()
    result.save(tmp_path)
    assert "Coverage and popularity" in (tmp_path / "report.html").read_text(encoding="utf-8")


def test_in_a_log_lists_follow_what_is_popular_now():
    rng, times = np.random.default_rng(0), np.arange(3000)
    edges = pl.DataFrame(
        {
            "user": rng.integers(300, size=3000),
            "item": times // 600 * 40 + rng.integers(80, size=3000),
            "time": times,
        }
    )
    result = seesaw.compare(
        seesaw.read(edges, bipartite=True, edge_time="time"), methods="recency,popularity", **QUICK
    )
    assert (result.summary["metric"], result.winner) == ("ndcg@10", "recency")
    assert (result.predictions["target"].cast(int) >= 160).mean() > 0.9
    with pytest.raises(seesaw.SeesawError, match="earlier time"):
        result.model.predict(pairs=edges[:3])


def test_two_models_that_each_know_half_are_summed_and_noise_is_left_out():
    rng = np.random.default_rng(0)
    halves, noise = rng.normal(size=(2, 4000)), rng.normal(size=(1, 4000))
    truth = halves.sum(axis=0) > 0

    def weights(scores):
        return stacked_weights(
            Contest(scores, scores.std(axis=1), lambda s: 1.0 * ((s > 0) == truth), None)
        )

    np.testing.assert_allclose(
        weights(np.vstack([halves * [[1], [50]], noise])), [0.5, 0.5, 0], atol=0.05
    )
    assert weights(np.vstack([halves.sum(axis=0), noise])).tolist() == [1, 0]


def test_a_model_that_scores_pair_by_pair_says_how_much_its_lists_hold(monkeypatch):
    monkeypatch.setattr("seesaw.tasks.links.suggestions._EVERY_PAIR", 0)
    monkeypatch.setattr("seesaw.tasks.links.suggestions._LEAST_RECALL", 0)
    result = seesaw.compare(graph := nearby_points(500, 0.07), methods="pair-trees", **QUICK)
    lists = result.predictions["score"].to_numpy().reshape(500, 10)
    (note,) = (note for note in result.summary["notes"] if note.code == "candidate-recall")
    scores = np.where(
        graph.adjacency.toarray() + np.eye(500), 0, every_pair(result.model, 500, 500)
    )
    recall = np.mean(lists >= np.sort(scores)[:, -10:-9] - 1e-6)
    assert recall > 0.95
    assert note.facts["recall"] == pytest.approx(recall, abs=0.02)


def test_the_command_line_joins_a_catalogue_and_speaks_in_raw_ids(run, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    tastes().write_csv("ratings.csv")
    pl.DataFrame({"item": range(124), "genre": list("abcd") * 31}).write_csv("films.csv")
    files = "ratings.csv", "--nodes", "films.csv", "--bipartite"
    status, out, _ = run(
        "compare", *files, "--links", "--methods", "ease", "--seeds", "1", "--verbose", "-o", "out"
    )
    assert (status, "NDCG@10" in out, "of the 124 targets" in " ".join(out.split())) == (
        0,
        True,
        True,
    )
    assert run("predict", "out", *files, "--top", "2", "--for", "target", "-o", "top.csv")[0] == 0
    top = pl.read_csv("top.csv")
    assert top["target"].to_list() == np.repeat(range(124), 2).tolist()
    assert run("predict", "out", "--pairs", "top.csv", "-o", "scored.csv")[0] == 0
    np.testing.assert_allclose(
        pl.read_csv("scored.csv").to_numpy(), top[:, :3].to_numpy(), atol=1e-4
    )
    status, _, err = run("predict", "out", "--for", "users", "-o", "top.csv")
    assert (status, "'source'" in err) == (2, True)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"metric": "ndcg@0"}, "no metric 'ndcg@0'"),
        ({"metric": "mrr", "negatives": [("1", "2")]}, "every candidate"),
        ({"relation": "rates"}, "edge_type"),
    ],
)
def test_a_question_that_cannot_be_asked_is_explained(options, message):
    with pytest.raises(seesaw.SeesawError, match=message):
        seesaw.compare(ratings(), methods="ease", **options, **QUICK)


def test_the_reranker_is_half_done_after_its_last_fold_of_a_small_log(cache):
    class Heard(seesaw.Progress):
        def advance(self, fraction):
            fractions.append(fraction)

    fractions, edges = [], tastes().sample(fraction=1, shuffle=True, seed=0)
    graph = seesaw.read(
        edges.with_row_index("time")[:, [1, 2, 0]], bipartite=True, edge_time="time"
    )
    seesaw.compare(graph, methods=RERANKER, progress=Heard(), **QUICK)
    assert fractions[:11] == pytest.approx(np.arange(1, 12) / 22)


@pytest.mark.parametrize("kept", [1, 7, 500])
def test_co_occurrences_are_the_largest_entries_of_the_whole_product(kept):
    rng = np.random.default_rng(kept)
    chosen = rng.integers(1, 4, (90, 60)) * (rng.random((90, 60)) < np.linspace(0, 0.3, 60))
    whole = (chosen.T @ chosen) * (1 - np.eye(60))
    found = co_occurrences(as_csr(chosen.T), as_csr(chosen), kept).toarray()
    assert np.array_equal(found[found > 0], whole[found > 0])
    assert np.array_equal(np.sort(found)[:, -kept:], np.sort(whole)[:, -kept:])
    assert np.count_nonzero(found, axis=1).max() <= kept
