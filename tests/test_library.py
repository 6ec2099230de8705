"""What the library offers beyond the command line."""

import subprocess
import sys

import numpy as np
import pytest
import torch
from conftest import edges_of, planted
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.metrics.pairwise import cosine_similarity
from threadpoolctl import ThreadpoolController
from torch_geometric.nn.models import GraphSAGE

import seesaw
from seesaw.runtime import Runtime


def test_importing_is_silent():
    code = "import seesaw; [getattr(seesaw, name) for name in seesaw.__all__]"
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, check=True)
    assert done.stdout + done.stderr == b""


@pytest.mark.parametrize("method", ["deepwalk", "walk-gcn:epochs=1", "sage:epochs=2"])
def test_an_embedder_can_be_cloned_and_agrees_with_embed(graph, method):
    embedder = clone(seesaw.NodeEmbedder(method, label="label", threads=1)).set_params(dim=6)
    with pytest.raises(NotFittedError):
        embedder.transform(graph)
    vectors = embedder.fit_transform(graph)
    assert np.array_equal(
        vectors, seesaw.embed(graph, method, label="label", dim=6, threads=1).vectors
    )
    backwards = graph.subgraph(np.arange(300)[::-1])
    np.testing.assert_allclose(embedder.transform(backwards)[::-1], vectors, atol=1e-5)


def test_an_embedder_places_a_new_node_among_its_neighbours(graph):
    embedder = seesaw.NodeEmbedder(dim=16).fit(graph)
    grown = seesaw.read([*edges_of(graph), *(("new", f"n{i}") for i in (1, 4, 7, 10))])
    near = seesaw.Embedding(grown.ids, embedder.transform(grown)).most_similar("new", 5)
    assert {int(name[1:]) % 3 for name in near["id"]} == {1}
    with pytest.raises(seesaw.SeesawError, match="None of these nodes"):
        embedder.transform(seesaw.read([("x", "y")]))


def test_most_similar_agrees_with_scikit_learn():
    vectors = np.random.default_rng(0).normal(size=(20, 4)).astype(np.float32)
    embedding, cosines = (
        seesaw.Embedding([*map(str, range(20))], vectors),
        cosine_similarity(vectors)[7],
    )
    found = embedding.most_similar(7, top=3)
    assert found["id"].cast(int).to_list() == np.argsort(-cosines)[1:4].tolist()
    np.testing.assert_allclose(found["similarity"], np.sort(cosines)[-2:-5:-1], rtol=1e-5)
    with pytest.raises(seesaw.SeesawError, match="no node 'x'"):
        embedding.most_similar("x")


def test_a_notebook_shows_the_verdict_and_the_table(graph):
    cell = seesaw.compare(
        graph, "label", methods="linear", own={"<b>": graph.features}
    )._repr_html_()
    assert "<td>linear</td>" in cell
    assert "<td>&lt;b&gt;</td>" in cell


def test_own_vectors_join_by_id_and_are_saved(graph, tmp_path):
    telling = np.eye(3, dtype=np.float32)[np.arange(300) % 3]
    own = {"telling": seesaw.Embedding(graph.ids[::-1], telling[::-1]), "blank": torch.ones(300, 2)}
    result = seesaw.compare(graph, "label", methods=[], own=own, seeds=1)
    assert result.leaderboard["method", "family"].rows() == [("telling", "own"), ("blank", "own")]
    assert result.leaderboard["test_mean"][0] == 1
    result.model.save(tmp_path)
    assert (
        seesaw.load(tmp_path).predict(graph)["prediction"].equals(result.predictions["prediction"])
    )


def test_an_own_module_is_trained_and_serves_another_graph_once_its_code_is_given(tmp_path):
    own = {"pyg": lambda inputs: GraphSAGE(inputs, 8, num_layers=2)}
    result = seesaw.compare(planted(signal=0.5), "label", methods=["pyg"], own=own, seeds=1)
    result.model.save(tmp_path)
    other = planted(signal=0.5, seed=1)
    assert seesaw.load(tmp_path).predict().equals(result.predictions)
    with pytest.raises(seesaw.SeesawError, match="code is not saved"):
        seesaw.load(tmp_path).predict(other)
    found = seesaw.load(tmp_path, own=own).predict(other)
    assert (found["prediction"] == other.nodes["label"]).mean() > 0.85


@pytest.mark.parametrize(
    ("own", "message"),
    [
        ({"gcn": np.ones((300, 2))}, "another name"),
        ({"mine": np.ones((7, 2))}, "300 rows"),
        ({"mine": seesaw.Embedding(["n0"], np.ones((1, 2)))}, "lacks 'n1'"),
        ({"mine": torch.nn.Linear(2, 2)}, "fresh weights"),
    ],
)
def test_a_bad_entry_of_ones_own_is_explained(graph, own, message):
    with pytest.raises(seesaw.SeesawError, match=message):
        seesaw.compare(graph, "label", methods="linear", own=own)


def test_threads_never_nest_while_seesaw_works():
    def levels():
        pools = ThreadpoolController().select(user_api="openmp").lib_controllers
        return [pool.dynlib.omp_get_max_active_levels() for pool in pools]

    with Runtime(2).limit_threads():
        pass  # loads Numba's pool
    before = levels()
    with Runtime(2).limit_threads():
        assert set(levels()) == {1}
    assert levels() == before


def test_a_list_in_place_of_a_column_is_explained(graph):
    with pytest.raises(seesaw.SeesawError, match="Name one column"):
        seesaw.compare(graph, ["label", "split"])
