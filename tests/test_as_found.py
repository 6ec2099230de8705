"""Files as their makers published them, against their published counts."""

import networkx as nx
import numpy as np
import pytest
from conftest import edges_of

import seesaw


@pytest.fixture
def found(shared, monkeypatch):
    monkeypatch.chdir(shared / "as-found")


def read(folder, edges, *nodes, **options):
    return seesaw.read(f"{folder}/{edges}", nodes=[f"{folder}/{name}" for name in nodes], **options)


@pytest.mark.parametrize(
    ("files", "counts"),
    [
        ("blogcatalog edges.csv nodes.csv group-edges.csv", (10_312, 333_983)),
        ("cora_linqs cora.cites cora.content.gz", (2_708, 5_278)),
        ("airports_europe europe-airports.edgelist labels-europe-airports.txt", (399, 5_993)),
        ("air_routes air-routes-latest-edges.csv air-routes-latest-nodes.csv", (3_749, 32_496)),
        ("wikispeedia links.tsv articles.tsv categories.tsv", (4_604, 106_537)),
        ("amazon_magazines meta_Magazine_Subscriptions.json.gz", (2_320, 9_509)),
        ("country_flags edges.csv nodes.csv", (240, 319)),
        ("epinions soc-Epinions1.txt.gz", (75_879, 405_740)),
        ("web_notredame web-NotreDame.txt.gz", (325_729, 1_090_108)),
        ("formats LesMiserables.gexf", (77, 254)),
        ("formats PowerGrid.gml", (4_941, 6_594)),
        ("formats chesapeake.mtx", (39, 170)),
        ("formats karate.mtx", (34, 78)),
        ("formats karate.adjlist", (34, 78)),
    ],
)
def test_counts(found, files, counts):
    graph = read(*files.split())
    assert (graph.num_nodes, graph.num_edges) == counts


@pytest.mark.parametrize(
    ("name", "peer"),
    [
        ("formats/Java.gexf", nx.read_gexf),
        ("air_routes/air-routes-small-latest.graphml", nx.read_graphml),
    ],
)
def test_graph_files_agree_with_networkx(found, name, peer):
    graph, expected = seesaw.read(name, directed=True), peer(name)
    assert graph.ids == list(expected)
    assert set(edges_of(graph)) == {(a, b) for a, b in expected.edges() if a != b}


def test_every_record_of_polblogs_is_accounted_for(found):
    graph = read("formats", "polblogs.gml", directed=True)
    lost = [n.facts["count"] for n in graph.notes if n.code in ("self-loops", "repeated-edges")]
    assert (graph.num_nodes, graph.num_edges + sum(lost)) == (1_490, 19_090)


def test_twitch_joins_by_new_id_and_takes_its_attributes_from_json(found):
    files = "twitch_engb", "ENGB_edges.csv", "ENGB_target.csv"
    graph = read(*files, features="twitch_engb/ENGB.json")
    assert (graph.num_nodes, graph.num_edges) == (7_126, 35_324)
    assert {2605, 1191, 751} < set(
        np.flatnonzero(graph.features[[graph.ids.index("3032")]].toarray())
    )


def test_citeseer_m10_with_titles_and_labels(found):
    files = "citeseer_m10", "adjedges.txt", "docs.txt", "labels.txt"
    assert any(n.is_warning and "`drop_unlisted=True`" in n for n in read(*files).notes)
    graph = read(*files, drop_unlisted=True)
    assert (graph.num_nodes, graph.num_edges) == (10_310, 5_688)
    assert graph.nodes["docs"][0].endswith("CROP PRODUCTION AND MARKETING, 1988-1999")
    assert len(seesaw.inspect(graph, "labels")["classes"]) == 10


def test_labels(found):
    blogs = read("blogcatalog", "edges.csv", "group-edges.csv")
    assert len(seesaw.inspect(blogs, "column_2")["classes"]) == 39
    routes = read("air_routes", "air-routes-latest-edges.csv", "air-routes-latest-nodes.csv")
    assert "NA" in seesaw.inspect(routes, "country")["classes"]
