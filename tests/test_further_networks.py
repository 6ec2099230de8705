"""Direction, labels as inputs, embeddings of numbers, class weights and consistency training."""

import numpy as np
import polars as pl
import pytest
import torch
from conftest import planted, planted_tables
from sklearn.linear_model import LogisticRegression
from sklearn.utils.class_weight import compute_sample_weight

import seesaw
from benchmarks import planted as generated
from seesaw.arrays import as_csr
from seesaw.features.data import Data
from seesaw.kernels.sparse_pairs import sparse_pair_dots
from seesaw.method.binned import Binned
from seesaw.nn.aggregations import DirectedSage, Grand
from seesaw.nn.edges import Messages
from seesaw.runtime import Runtime
from seesaw.tasks.base import Question
from seesaw.tasks.catalogue import make_task

RUN = {"seeds": 1, "threads": 1, "train_only": True}


def scores_of(graph, *methods):
    board = seesaw.compare(graph, "label", methods=methods, **RUN).leaderboard
    return [board.filter(method=method)["test_mean"].item() for method in methods]


def arrows():
    matrix = (np.random.default_rng(0).random((30, 30)) < 0.1) & ~np.eye(30, dtype=bool)
    return torch.tensor(matrix).float(), torch.randn(30, 5, generator=torch.manual_seed(0))


def test_the_directed_layer_is_its_formula():
    (matrix, x), layer = arrows(), DirectedSage(5, 4)
    out, into = (way / way.sum(1, keepdim=True).clamp(1) @ x for way in (matrix, matrix.T))
    expected = x @ layer.weight + out @ layer.out_weight + into @ layer.in_weight
    torch.testing.assert_close(layer(x, Messages.of(as_csr(matrix.numpy()))), expected)


def test_grands_layer_is_the_mean_of_the_powers():
    (matrix, x), layer = arrows(), Grand(5, 4, 3, 0.5).eval()
    looped = torch.maximum(matrix, matrix.T) + torch.eye(30)
    step = looped / (looped.sum(1)[:, None] * looped.sum(0)).sqrt()
    expected = sum(step.matrix_power(hop) for hop in range(4)) / 4 @ x @ layer.weight
    torch.testing.assert_close(layer(x, Messages.of(as_csr(matrix.numpy()))), expected)


@pytest.mark.parametrize(
    "pair",
    [
        ("dir-sage:dim=16", "sage:dim=16"),
        ("graph-linear:directed=true", "graph-linear"),
        ("graph-trees:directed=true:rounds=60", "graph-trees:rounds=60"),
    ],
)
def test_direction_tells_apart_what_nothing_else_does(pair):
    apart, together = scores_of(generated.graph("arrows", 1500, 0), *pair)
    assert apart > together + 0.03


def test_labels_as_inputs_work_without_attributes_and_no_node_reads_its_own():
    method = "masked-gnn:dim=16:epochs=60"
    masked, plain = scores_of(planted(nodes=600, signal=0), method, f"{method}:label_rate=0")
    assert masked > plain + 0.1
    noise = planted(nodes=900, inside=1 / 3, signal=0, columns=1)
    found = seesaw.compare(noise, "label", methods=f"{method}:epochs=3", **RUN)
    nodes = noise.nodes.with_row_index("row")
    (row,) = nodes.filter(split="train")["row"][:1]
    saved = found.model._saved
    place = saved.arrays["train"].tolist().index(row)
    before = found.model.predict(noise)
    saved.arrays["train_labels"][place] = (saved.arrays["train_labels"][place] + 1) % 3
    moved = (found.model.predict(noise)["p_ant"] != before["p_ant"]).to_numpy()
    assert moved.any()
    assert not moved[row]


def test_consistency_training_gains_from_unlabelled_nodes():
    edges, nodes, features = planted_tables(nodes=900, inside=0.7, signal=0.35)
    marks = ["train"] * 12 + ["val"] * 90 + ["test"] * 798
    graph = seesaw.read(edges, nodes=nodes.with_columns(split=pl.Series(marks)), features=features)
    method = "grand:hops=2:epochs=450:input_dropout=0.2"
    consistent, plain = scores_of(graph, method, f"{method}:consistency=0")
    assert consistent > plain + 0.02


def test_numbers_become_ramps_between_their_quantiles():
    values = np.column_stack([np.arange(1, 10), np.arange(9) % 2 + 1]).astype(np.float32)
    found = Binned(bins=2).train(Data(as_csr((9, 9)), values), None, 0, Runtime(1)).arrays
    quarters = [0, 0.25, 0.5, 0.75]
    assert found["vectors"].T.tolist() == [[*quarters, 1, 1, 1, 1, 1], [0, 0, 0, 0, *quarters, 1]]


@pytest.mark.parametrize("method", ["linear", "mlp:dim=8", "trees"])
def test_class_weights_find_as_much_of_a_rare_class_as_scikit_learns(method):
    edges, nodes, features = planted_tables(nodes=3000, signal=0, columns=2)
    labels = np.random.default_rng(1).choice(["big", "rare", "small"], 3000, p=[0.9, 0.04, 0.06])
    features += 1.2 * np.column_stack([labels == "rare", labels == "small"])
    graph = seesaw.read(edges, nodes=nodes.with_columns(label=labels), features=features)
    told = make_task(graph, Question("label"), 0).supervision
    np.testing.assert_allclose(
        told.example_weights(1), compute_sample_weight("balanced", told.train_labels), rtol=1e-5
    )
    peer = LogisticRegression(class_weight="balanced").fit(features[told.train], labels[told.train])
    plain, balanced = (
        seesaw.compare(graph, "label", methods=method + more, **RUN).predictions["prediction"]
        for more in ("", ":balance=1")
    )
    recalls = [
        np.mean(np.array(found)[labels == "rare"] == "rare")
        for found in (plain, balanced, peer.predict(features))
    ]
    assert recalls[1] > max(recalls[0] + 0.1, recalls[2] - 0.25)


def test_dots_of_sparse_rows():
    rng = np.random.default_rng(0)
    first, second = rng.normal(size=(2, 20, 9)) * (rng.random((2, 20, 9)) < 0.3)
    pairs = np.sort(rng.integers(20, size=(200, 2)), axis=0)
    expected = (first @ second.T)[tuple(pairs.T)]
    np.testing.assert_allclose(
        sparse_pair_dots(as_csr(first), as_csr(second), pairs), expected, atol=1e-5
    )
