"""Several node tables, and features that carry ids."""

import json

import numpy as np
import polars as pl
import pytest
from conftest import edges_of, said

import seesaw

PATH = [("a", "b"), ("b", "c")]


def test_a_second_table_joins_by_id_and_may_lack_nodes():
    ages = pl.DataFrame({"id": ["c", "a", "b"], "age": [3, 1, 2]})
    labels = pl.DataFrame({"user": ["b", "c", "z"], "label": ["B", "C", "Z"]})
    graph = seesaw.read(PATH, nodes=[ages, labels])
    assert graph.ids == ["c", "a", "b", "z"]
    assert graph.nodes.rows() == [(3, "C"), (1, None), (2, "B"), (None, "Z")]


def test_tables_that_share_a_column_lose_nothing(tmp_path):
    (tmp_path / "one.csv").write_text("id,same,x\na,1,p\nb,2,q\nc,,r\n")
    (tmp_path / "two.csv").write_text("id,same,x\nb,2,other\nc,3,r\n")
    graph = seesaw.read(PATH, nodes=sorted(tmp_path.iterdir()))
    assert graph.nodes.to_dict(as_series=False) == {
        "same": ["1", "2", "3"],
        "x": ["p", "q", "r"],
        "two.x": [None, "other", "r"],
    }
    assert "Warning: two tables differ in 'x'" in said(graph)


def test_tables_without_headers_are_named_after_their_files(tmp_path):
    (tmp_path / "titles.txt").write_text(
        'a On "graphs", at length\nb Short\nc One more to read here, now, too\n'
    )
    (tmp_path / "topic.json").write_text('{"c": 1, "a": 2}')
    graph = seesaw.read(PATH, nodes=sorted(tmp_path.iterdir()))
    assert graph.nodes.row(0, named=True) == {"titles": 'On "graphs", at length', "topic": "2"}


def test_unlisted_nodes_can_be_dropped():
    graph = seesaw.read(PATH, nodes=pl.DataFrame({"id": ["b", "a"]}), drop_unlisted=True)
    assert [n.facts["edges"] for n in graph.notes if n.code == "dropped-edges"] == ["1 edge"]
    assert (graph.ids, edges_of(graph)) == (["b", "a"], {("a", "b"): 1})
    assert "Dropped 1 node that no node table lists: 'c'" in said(graph)


def test_features_by_id(tmp_path):
    (tmp_path / "f.json").write_text(json.dumps({"c": [0, 3, 3], "a": [1], "gone": [2]}))
    graph = seesaw.read(PATH, features=tmp_path / "f.json")
    assert graph.features.toarray().tolist() == [[0, 1, 0, 0], [0, 0, 0, 0], [1, 0, 0, 1]]
    assert "blank for 1 node" in said(graph)
    assert "'gone'" in said(graph)
    vectors = np.array([[3, 0.5], [2, 0.5], [1, 0.5]], np.float32)
    seesaw.Embedding([*"cba"], vectors).save(tmp_path / "v.npz")
    for given in (tmp_path / "v.npz", dict(zip("cba", vectors, strict=True))):
        assert np.array_equal(seesaw.read(PATH, features=given).features, vectors[::-1])


def test_features_that_disagree_are_refused(tmp_path):
    (tmp_path / "f.json").write_text('{"a": [1], "b": [2], "a": [3]}')
    with pytest.raises(seesaw.SeesawError, match="'a' has two different values"):
        seesaw.read(PATH, features=tmp_path / "f.json")
    with pytest.raises(seesaw.SeesawError, match="differ for the same id: 'a'"):
        seesaw.read(PATH, nodes=pl.DataFrame({"id": [*"aabc"]}), features=np.arange(4))
    with pytest.raises(seesaw.SeesawError, match="not in the features"):
        seesaw.read(PATH, features={"x": [1], "y": [2]})


def test_a_model_on_indices_serves_a_map_with_new_ones(graph):
    indices = {node: [row % 3, 3 + row % 7] for row, node in enumerate(graph.ids)}
    nodes = graph.nodes.with_columns(id=pl.Series(graph.ids))
    edges = list(edges_of(graph))
    model = seesaw.compare(
        seesaw.read(edges, nodes=nodes, features=indices), "label", methods="linear"
    ).model
    later = seesaw.read([*edges, ("n0", "new")], features=indices | {"new": [1, 99]})
    assert model.predict(later).filter("new")["prediction"].to_list() == ["bee"]


def test_a_map_of_vectors_is_not_taken_for_indices():
    for vectors in ([[0, 1], [1, 0], [1, 0]], [[34.0, 500.0], [7.0, 2.0], [1.0, 9.0]]):
        features = seesaw.read(PATH, features=dict(zip("abc", vectors, strict=True))).features
        assert features.tolist() == vectors
    assert "decimal point" in said(seesaw.read(PATH, features={"a": [34, 500], "b": [7, 2]}))


def test_a_catalogue_may_list_one_side_and_much_else():
    edges = pl.DataFrame({"user": [f"u{n}" for n in range(40)], "item": ["i0", "i1"] * 20})
    items = pl.DataFrame({"sku": [f"i{n}" for n in range(50)], "price": range(50)})
    graph = seesaw.read(edges, nodes=items)
    assert graph.nodes["price"].to_list() == [*range(50), *[None] * 40]
    assert "drop_unlisted" not in " ".join(graph.notes)
    with pytest.raises(seesaw.SeesawError, match="Most ids"):
        seesaw.read(edges, nodes=items[2:])


def test_gaps_in_a_table_that_matches_nothing_are_not_blamed():
    nodes = pl.DataFrame({"blank": [None] * 3, "brand": ["x", None, "y"]})
    with pytest.raises(seesaw.SeesawError, match="name the right column with `id`"):
        seesaw.read([("a", "b"), ("b", "c")], nodes=nodes)


def test_ends_that_were_guessed_and_hold_few_ids_are_doubted():
    reviews = pl.DataFrame(
        [(n % 5, n % 2 == 0, f"u{n}", f"i{n % 30}") for n in range(200)],
        ["stars", "verified", "who", "what"],
        orient="row",
    )
    assert "were guessed to be the ends" in " ".join(seesaw.read(reviews).notes)
    assert "Warning" not in " ".join(seesaw.read(reviews, source="who", target="what").notes)
