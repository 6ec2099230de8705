"""Graphs built from Amazon dumps and from shared values."""

import gzip
import json
from itertools import combinations

import numpy as np
import polars as pl
import pytest

import seesaw

OF_2018 = [
    {
        "asin": "001",
        "category": ["Books", "Art &amp; Craft"],
        "title": "<b>Glue</b>",
        "description": ["Sticks", "well"],
        "also_buy": ["B", "gone"],
        "also_view": ["C"],
    },
    {"asin": "B", "category": ["Books", "Law"], "title": "Torts", "also_buy": ["001", "B"]},
    {"asin": "C", "category": [], "title": "<script>x()</script>"},
    {"asin": "B", "category": ["Books", "Law"], "title": "Torts"},
]
OF_2014 = [
    {
        "asin": "001",
        "categories": [["Books", "Art & Craft"]],
        "title": "Glue",
        "description": "Sticks well",
        "related": {"also_bought": ["B"], "also_viewed": ["C"]},
    },
    {"asin": "B", "categories": [["Books", "Law"]], "title": "Torts"},
    {"asin": "C", "categories": [["Books"]]},
]


@pytest.mark.parametrize(
    ("records", "spell"), [(OF_2018, json.dumps), (OF_2014, repr)], ids=["2018", "2014"]
)
def test_both_amazon_layouts_give_the_same_graph(tmp_path, records, spell):
    path = tmp_path / "meta.json.gz"
    path.write_bytes(gzip.compress("\n".join(map(spell, records)).encode()))
    edges, nodes = seesaw.amazon_graph(path)
    assert edges.rows() == [("001", "B")]
    assert nodes.rows() == [
        ("001", "Art & Craft", "Glue Sticks well"),
        ("B", "Law", "Torts"),
        ("C", None, None),
    ]
    assert seesaw.amazon_graph(path, also_viewed=True)[0].rows() == [("001", "B"), ("001", "C")]


def test_reviews_become_the_text(tmp_path):
    (tmp_path / "meta").write_text("\n".join(map(json.dumps, OF_2018)))
    reviews = [
        {"asin": "B", "reviewText": "Dry."},
        {"asin": "C"},
        {"asin": "B", "reviewText": "Long."},
    ]
    (tmp_path / "reviews").write_text("\n".join(map(json.dumps, reviews)))
    nodes = seesaw.amazon_graph(tmp_path / "meta", tmp_path / "reviews")[1]
    assert nodes["text"].to_list() == [None, "Dry. Long.", None]


@pytest.mark.parametrize(
    "line", ["{'asin': print('x')}", '{"title": "T"}', "[1]", '{"asin": "A", "related": 3}']
)
def test_a_bad_record_is_refused_with_its_line(tmp_path, line):
    (tmp_path / "meta").write_text(f'{{"asin": "A"}}\n{line}')
    with pytest.raises(seesaw.SeesawError, match="Line 2"):
        seesaw.amazon_graph(tmp_path / "meta")


def test_the_magazines_have_their_published_size(run, shared, tmp_path):
    (dump,) = (shared / "as-found" / "amazon_magazines").glob("meta*")
    assert run("build", "amazon", dump, "--also-viewed", "-o", tmp_path)[0] == 0
    graph = seesaw.read(tmp_path / "edges.csv", nodes=tmp_path / "nodes.csv")
    assert (graph.num_nodes, graph.num_edges) == (2320, 9509)
    assert not graph.nodes["label"].str.contains("<|&amp;").any()


def test_shared_values_against_every_pair():
    rng = np.random.default_rng(0)
    tags = [rng.choice(list("abcdefghijkl"), rng.integers(4)).tolist() for _ in range(40)]
    places = rng.choice(["a", "Rome", "Oslo", None], 40).tolist()
    ids = [f"p{number:02}" for number in range(40)]
    expected = []
    for i, j in combinations(range(40), 2):
        if count := len({*tags[i]} & {*tags[j]}) + (places[i] == places[j] is not None):
            expected.append((ids[i], ids[j], count))
    table = pl.DataFrame({"id": ids, "tags": tags, "place": places})
    assert seesaw.shared_edges(table, ["tags", "place"]).rows() == expected
    joined = table.with_columns(pl.col("tags").list.join("; "))
    assert seesaw.shared_edges(joined, ["tags", "place"], separator=";").rows() == expected


def test_a_huge_group_links_nothing_and_is_named(run, tmp_path):
    tags = ["photo;owl"] * 2 + ["photo"] * 20_000
    pl.DataFrame({"id": range(len(tags)), "tags": tags}).write_csv(tmp_path / "photos.csv")
    options = "--by", "tags", "--separator", ";", "-o", tmp_path / "edges.csv"
    status, _, err = run("build", "shared", tmp_path / "photos.csv", *options)
    assert status == 0
    assert "'photo'" in err
    assert pl.read_csv(tmp_path / "edges.csv").rows() == [(0, 1, 1)]
