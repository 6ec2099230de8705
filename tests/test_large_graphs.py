"""The routes that only a large graph takes, against the plain ones and exact arithmetic."""

from dataclasses import replace

import numpy as np
import polars as pl
import pytest
import scipy.sparse as sp
from conftest import planted
from sklearn.model_selection import cross_val_score
from sklearn.tree import DecisionTreeClassifier

import seesaw
from seesaw import arrays
from seesaw.arrays import as_csr
from seesaw.engine.shards.rows import Rows
from seesaw.engine.trainer import Trainer
from seesaw.features import encoders
from seesaw.features.data import Data
from seesaw.features.diagnostics.homophily import measure_homophily
from seesaw.features.neighbours import Neighbours
from seesaw.kernels import products
from seesaw.method import aggregates
from seesaw.method.catalogue import resolve
from seesaw.method.fitted import Inputs
from seesaw.runtime import Runtime
from seesaw.tasks.base import Question
from seesaw.tasks.catalogue import make_task

RNG = np.random.default_rng(0)


@pytest.fixture
def weighted(graph, monkeypatch):
    """The planted graph with weights, and with its first node cut off."""
    monkeypatch.setattr(arrays, "_CELLS_AT_ONCE", 500)
    dense = graph.adjacency.toarray() * np.random.default_rng(0).uniform(
        1, 5, graph.adjacency.shape
    )
    dense[0] = dense[:, 0] = 0
    return replace(graph, adjacency=as_csr(dense + dense.T))


@pytest.mark.parametrize("width", [3, 8, 20, 33, 64, 100, 192])
@pytest.mark.parametrize(("rows", "fill"), [(50, 0.01), (90, 0.3), (300, 0.2), (1500, 0.01)])
def test_every_route_of_the_product_is_exact(width, rows, fill):
    matrix = as_csr(RNG.integers(1, 5, (700, rows)) * (RNG.random((700, rows)) < fill))
    dense = RNG.integers(-9, 9, (rows, width))
    assert np.array_equal(products.times(matrix, dense), matrix.astype(int) @ dense)


def test_a_shard_gives_the_product_to_the_bit(weighted, monkeypatch):
    monkeypatch.setattr("ray.get", lambda value: value)
    matrix, dense = weighted.adjacency, RNG.standard_normal((300, 72), np.float32)
    pieces = Rows(matrix[100:]).times(np.array_split(dense, 7), 72)
    assert np.array_equal(np.vstack(list(pieces)), products.times(matrix, dense)[100:])


def test_a_shards_sample_is_unbiased(weighted):
    shard, rows = Rows(weighted.adjacency), np.array([7, 0, 3])
    samples = [shard.sample(rows, 3, seed) for seed in range(2000)]
    assert all(np.diff(as_csr(each).indptr).tolist() == [3, 0, 3] for each in samples[:50])
    np.testing.assert_allclose(
        sum(samples).toarray() / 2000, weighted.adjacency[rows].toarray(), rtol=0.12
    )


def test_means_over_neighbours(weighted):
    mean = weighted.adjacency.toarray().astype(float)
    mean[0, 0] = 1
    mean /= mean.sum(axis=1, keepdims=True)
    neighbours = Neighbours(weighted.adjacency, Runtime(1))
    np.testing.assert_allclose(
        neighbours.means(weighted.features), mean @ weighted.features, atol=1e-5
    )
    whole, asked = neighbours.means(weighted.features), neighbours.means_by_rows(weighted.features)
    for rows in (slice(0, 9), slice(9, None), np.array([7, 0, 3, 7])):
        assert np.array_equal(asked[rows], whole[rows])


def test_the_leaves_of_a_hub_cannot_read_their_own_labels():
    rng, leaves = np.random.default_rng(0), np.arange(10, 3000)
    nodes = pl.DataFrame({"id": range(3000), "label": rng.integers(2, size=3000), "x": 1.5})
    graph = seesaw.read(pl.DataFrame({"source": leaves, "target": leaves % 10}), nodes=nodes)
    told, data = (
        make_task(graph, Question("label"), 0).supervision,
        Data(graph.adjacency, np.ones((3000, 1), np.float32)),
    )
    method = resolve("sign-trees")
    rows = method.featurizer.fit(data, told, method.model, 0, Runtime(1)).matrix[: len(told.train)]
    assert cross_val_score(DecisionTreeClassifier(), rows, told.train_labels).mean() < 0.55


@pytest.mark.parametrize("layout", [np.asarray, as_csr])
@pytest.mark.parametrize(
    "name",
    [
        "sage",
        "gcn",
        "gcn:skip=true:rank=4",
        "sage:layers=3:norm=batch:residual=true:plain_last=true",
    ],
)
def test_layer_by_layer_gives_the_networks_own_vectors(name, layout, weighted, cache, monkeypatch):
    data, told = (
        Data(weighted.adjacency, layout(weighted.features)),
        make_task(weighted, Question("label"), 0).supervision,
    )
    trained = Trainer(Runtime(1)).fit(
        resolve(f"{name}:batching=neighbours:dim=16:max_updates=3"), data, told, 0
    )
    monkeypatch.setattr("seesaw.method.network.MOST_COPIED_EDGES", 0)
    monkeypatch.setattr("seesaw.nn.training.node_outputs", None)
    found = trained.apply(Inputs(data, told), Runtime(1)).steps["part0"].arrays
    for output in ("vectors", "scores"):
        np.testing.assert_allclose(
            found[output], trained.outputs.steps["part0"].arrays[output], atol=2e-5
        )


def test_the_better_half_of_a_race_gets_more_labels(cache, monkeypatch):
    graph = planted(nodes=3000, signal=0.15, inside=0.5, columns=60)
    methods = "sign-linear", "sign-trees:rounds=1"
    monkeypatch.setattr(aggregates, "_FIRST_EXAMPLES", 30)
    monkeypatch.setattr("seesaw.automl.size.LARGE_NODES", 0)
    monkeypatch.setattr("seesaw.automl.portfolio.to_try", lambda *_: (methods, ()))
    monkeypatch.setattr("seesaw.automl.tuner.Tuner.is_ready", False)
    found = seesaw.compare(graph, "label", time=300, seeds=1, train_only=True)
    assert [row["settings"]["cases"] for row in found.summary["leaderboard"]] == [0, 30]
    named = seesaw.compare(graph, "label", methods="sign-linear:cases=30", time=300, seeds=1)
    assert named.summary["leaderboard"][0]["settings"] == {}


def test_a_network_that_the_clock_stops_at_once_gets_no_score(graph, cache, monkeypatch):
    monkeypatch.setattr(Runtime, "is_late", True)
    found = seesaw.compare(
        graph, "label", methods="majority,label-propagation,sage", time=300, seeds=1
    )
    last = found.summary["leaderboard"][-1]
    assert (last["method"], last["status"], last["val"]["mean"]) == ("sage", "skipped", None)


def test_rare_values_are_scaled_though_a_sample_misses_them(monkeypatch):
    monkeypatch.setattr(encoders, "_MOST_ROWS", 50)
    matrix = np.column_stack([np.zeros(9000), np.full(9000, np.nan)])
    matrix[[5, 700]] = [[1e9], [3e9]]
    assert np.abs(encoders.Numbers.fit(matrix).transform(matrix)[700, :2]).min() > 0.9
    assert np.abs(encoders.Numbers.fit(matrix).transform(matrix)).max() < 10


def test_homophily_of_very_many_classes():
    ends = np.arange(40_000)
    found = measure_homophily(as_csr(sp.coo_array((np.ones(40_000), (ends, ends ^ 1)))), ends // 2)
    assert (found.edge, found.label_informativeness) == pytest.approx((1, 1))


def test_sparse_attributes_are_projected_before_their_means_are_taken(graph, cache):
    wide = sp.hstack([as_csr(graph.features > 1), as_csr((300, 500))], "csr")
    found = seesaw.compare(
        replace(graph, features=as_csr(wide)), "label", methods="sign-linear:labels=false", seeds=1
    )
    assert found.summary["delivered"]["test"] > 0.9
