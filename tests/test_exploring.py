"""The commands for a graph with no labels, against planted truth and NetworkX."""

import json
import os
import re
import shlex
from pathlib import Path
from xml.etree import ElementTree

import networkx as nx
import numpy as np
import polars as pl
import pytest
from conftest import planted, planted_tables
from PIL import Image
from sklearn.datasets import load_digits
from sklearn.manifold import trustworthiness
from sklearn.metrics import adjusted_rand_score
from sklearn.neighbors import NearestNeighbors

import seesaw
from benchmarks.exploring import aucs
from seesaw.features.attributes import node_attributes
from seesaw.features.flattening import flattened, nearest
from seesaw.runtime import Progress
from seesaw.store.bundles import Bundle
from seesaw.store.cache import cached


def test_similar_nodes_are_of_one_class(graph):
    found = seesaw.similar(graph, "n4", 20, label="label")
    assert {int(name[1:]) % 3 for name in found["id"]} == {1}
    assert "n4" not in found["id"] and found["similarity"].is_sorted(descending=True)
    around = set(graph.to_networkx()["n4"])
    assert found["linked"].to_list() == [name in around for name in found["id"]]
    with pytest.raises(seesaw.SeesawError, match="no node 'x'"):
        seesaw.similar(graph, "x")


def test_communities_are_the_planted_ones_and_are_described_by_their_column():
    edges, nodes, _ = planted_tables(inside=0.95)
    nodes = nodes.select("id", town="label", noise=np.random.default_rng(0).random(300))
    graph = seesaw.read(edges.with_columns(weight=pl.int_range(len(edges)) % 3 + 1), nodes=nodes)
    found = seesaw.communities(graph)
    assert adjusted_rand_score(nodes["town"], found.members["community"]) > 0.95
    parts = found.members.group_by("community").agg("id")["id"].to_list()
    assert found.modularity == pytest.approx(nx.community.modularity(graph.to_networkx(), parts))
    assert sorted(text[:10] for text in found.summary["description"]) == [
        "town = ant",
        "town = bee",
        "town = cat",
    ]
    assert "noise" not in str(found.summary["description"].to_list())
    assert found.summary["nodes"].is_sorted(descending=True)
    assert len(seesaw.communities(graph, resolution=5).summary) > 6


def test_planted_anomalies_of_both_kinds_are_found():
    assert min(aucs(planted(nodes=1200, inside=0.95, signal=2), 0).values()) > 0.9


def test_an_anomalys_reason_names_its_column():
    edges, nodes, features = planted_tables()
    nodes = nodes.select(
        "id", age=features[:, 0], pay=np.where(np.arange(300) == 7, 9, features[:, 1])
    )
    first = seesaw.anomalies(seesaw.read(edges, nodes=nodes)).row(0)
    assert (first[0], first[2]) == ("n7", "its attributes are unusual: pay (high)")


@pytest.mark.parametrize(
    "find",
    [
        seesaw.anomalies,
        lambda graph: seesaw.communities(graph).members,
        lambda graph: seesaw.similar(graph, "n1"),
    ],
)
def test_the_order_of_rows_changes_nothing(find):
    edges, nodes, features = planted_tables()
    nodes = nodes.select("id", x=features[:, 0])
    first, second = (
        find(seesaw.read(edges[::step], nodes=nodes[::step])).sort("id") for step in (1, -1)
    )
    assert first.equals(second)


@pytest.mark.parametrize(
    "pairs", [[("a", "b")], [("a", "a"), ("b", "b")], [("a", x) for x in "bcdef"]]
)
def test_the_smallest_graphs(pairs, tmp_path):
    graph = seesaw.read(pairs)
    assert len(seesaw.communities(graph).members) == graph.num_nodes
    assert seesaw.anomalies(graph)["score"].is_finite().all()
    assert len(seesaw.similar(graph, "a")) == graph.num_nodes - 1
    seesaw.draw(graph, tmp_path / "map.svg")
    assert (tmp_path / "map.svg").read_text().count("h0") == graph.num_nodes


def test_every_column_has_a_name():
    nodes = pl.DataFrame(
        {"id": [*"abc"], "age": [1.5, None, 3], "town": ["x", "y", "x"], "tags": [["p"], ["q"], []]}
    )
    found = node_attributes(seesaw.read([("a", "b")], nodes=nodes, features=np.ones((3, 1))))
    assert [name for block in found.blocks for name in block.names] == [
        "feature 0",
        "age",
        "age is blank",
        "town = x",
        "town = y",
        "tags has p",
        "tags has q",
    ]
    assert found.matrix.shape[1] == 7


def test_the_map_keeps_neighbours_together():
    digits = load_digits().data.astype(np.float32)
    assert trustworthiness(digits, flattened(digits)) > 0.98
    exact = NearestNeighbors(n_neighbors=10).fit(digits).kneighbors()[1]
    found = nearest(digits, 10, np.random.default_rng(0))
    assert np.mean([len({*a} & {*b}) for a, b in zip(exact, found, strict=True)]) > 9


def test_users_text_stays_text_on_a_map(tmp_path):
    odd = '</script><b x="\x01&'
    graph = seesaw.read([(odd, "b")], nodes=pl.DataFrame({"id": [odd, "b"], "kind": [odd, None]}))
    for name in ("map.html", "map.svg"):
        seesaw.draw(graph, tmp_path / name, "kind")
    page = (tmp_path / "map.html").read_text()
    assert page.count("</script>") == 1 and "<b x" not in page
    assert odd in json.loads(re.search(r"values } = (.*);", page)[1])["ids"]
    texts = [each.text for each in ElementTree.parse(tmp_path / "map.svg").iter()]
    assert odd.replace("\x01", " ") in texts and "blank" in texts


def test_the_commands_write_their_files_and_spare_the_users(run, files):
    for command, name, header in (
        (["similar", "--node", "n1", "--top", "3"], "s.csv", ["id", "similarity", "linked"]),
        (["communities", "--summary", "about.csv"], "c.csv", ["id", "community"]),
        (["anomalies"], "a.csv", ["id", "score", "reason"]),
    ):
        for _ in range(2):  # it replaces its own file
            assert run(*command, *files, "-o", name)[0] == 0
        assert pl.read_csv(name).columns == header
        assert run(*command, "edges.csv", "-o", "nodes.csv")[0] == 2
    assert run("draw", *files, "--label", "label", "--method", "fastrp", "-o", "map.png")[0] == 0
    assert len(Image.open("map.png").getcolors(10**6)) > 10
    Path("mine.html").write_text("mine")
    assert run("draw", *files, "-o", "mine.html")[0] == 2
    assert Path("mine.html").read_text() == "mine"


def test_inspect_suggests_commands_that_run(run, files):
    first, second, _ = re.findall(r"(?m)^seesaw (.*)", run("inspect", *files, "--directed")[1])
    assert first == f"draw {' '.join(files)} --directed -o map.html"
    assert run(*shlex.split(second))[0] == 0
    assert "--label label -o out" in run("inspect", *files, "--label", "label")[1]


def test_the_cache_drops_what_was_used_longest_ago(cache, monkeypatch, run):
    monkeypatch.setenv("SEESAW_CACHE_SIZE", "300kB")
    made = []

    def step(name):
        cached(
            "step", 1, name, lambda: made.append(name) or Bundle({"a": np.zeros(10**4)}), Progress()
        )
        for path in cache.glob("*/*"):  # a minute passes
            os.utime(path, (path.stat().st_mtime - 60,) * 2)

    for name in "abcadacb":
        step(name)
    assert "".join(made) == "abcdb"
    (cache / "step" / "mine.safetensors").write_text("mine")
    assert "holds 3 files (0.2 MB), and may hold 0.3 MB" in run("cache")[1]
    assert "Removed 3 files" in run("cache", "--clear")[1]
    assert [path.name for path in cache.glob("*/*")] == ["mine.safetensors"]
