"""Graph files and other libraries' objects, each written by a peer."""

import gzip
import json

import networkx as nx
import numpy as np
import openpyxl
import pandas as pd
import pytest
import scipy.io
import scipy.sparse as sp
import torch
from conftest import edges_of, said
from torch_geometric.data import Data

import seesaw

WEIGHTS = {("007", "7"): 1.5, ("7", "NA"): 2, ("NA", "New York"): 0.25, ("007", "zoë <&>"): 1}
KINDS = {
    "007": "spy",
    "7": "digit",
    "NA": "land",
    "New York": "city",
    "zoë <&>": "name",
    "z": "lone",
}
EDGES = pd.DataFrame(
    [(*ends, w) for ends, w in WEIGHTS.items()], columns=["source", "target", "weight"]
)
NODES = pd.DataFrame({"id": list(KINDS), "kind": list(KINDS.values())})


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def peer(kind=nx.Graph):
    graph = kind()
    graph.add_nodes_from((node, {"kind": value}) for node, value in KINDS.items())
    graph.add_weighted_edges_from((*ends, weight) for ends, weight in WEIGHTS.items())
    return graph


def written(name, content):
    with open(name, "w", encoding="utf-8") as file:  # noqa: PTH123
        file.write(content if isinstance(content, str) else json.dumps(content))
    return name


def check(graph):
    assert edges_of(graph) == WEIGHTS
    assert dict(zip(graph.ids, graph.nodes["kind"], strict=True)) == KINDS


GRAPH_FILES = {
    "g.graphml": nx.write_graphml,
    "g.graphml.gz": nx.write_graphml,
    "graphml.xml": nx.write_graphml,
    "g.gexf": nx.write_gexf,
    "g.gml": nx.write_gml,
    "links.json": lambda graph, name: written(name, nx.node_link_data(graph, edges="links")),
    "cytoscape.json": lambda graph, name: written(name, nx.cytoscape_data(graph)),
}


@pytest.mark.parametrize("name", GRAPH_FILES)
def test_a_graph_file_and_its_direction(name):
    GRAPH_FILES[name](peer(), name)
    check(seesaw.read(name))
    assert seesaw.read(name, directed=True).num_edges == 2 * len(WEIGHTS)
    GRAPH_FILES[name](peer(nx.DiGraph), name)
    check(seesaw.read(name, directed=True))
    assert "`directed=True` keeps" in said(seesaw.read(name))


TABLE_FILES = {
    "jsonl": lambda frame, name: frame.to_json(name, orient="records", lines=True),
    "jsonl.gz": lambda frame, name: frame.to_json(name, orient="records", lines=True),
    "records.json": lambda frame, name: frame.to_json(name, orient="records", indent=1),
    "columns.json": lambda frame, name: frame.to_json(name),
    "split.json": lambda frame, name: frame.to_json(name, orient="split"),
    "lists.json": lambda frame, name: written(name, frame.to_dict("list")),
    "xlsx": lambda frame, name: frame.to_excel(name),
    "moved.xlsx": lambda frame, name: frame.to_excel(name, index=False, startrow=3, startcol=2),
    "parquet": lambda frame, name: frame.iloc[[*range(len(frame))]].to_parquet(name, index=True),
    "tsv.gz": lambda frame, name: frame.to_csv(name, sep="\t"),
}


@pytest.mark.parametrize("ending", TABLE_FILES)
def test_tables_as_pandas_writes_them(ending):
    TABLE_FILES[ending](EDGES, f"e.{ending}")
    TABLE_FILES[ending](NODES, f"n.{ending}")
    check(seesaw.read(f"e.{ending}", nodes=f"n.{ending}"))


def test_a_workbook_with_both_sheets_gzipped_or_not(tmp_path):
    with pd.ExcelWriter("book.xlsx") as book:
        NODES.to_excel(book, sheet_name="Nodes", index=False)
        EDGES.to_excel(book, sheet_name="Edges", index=False)
        EDGES[:1].to_excel(book, sheet_name="old", index=False)
    (tmp_path / "book.xlsx.gz").write_bytes(gzip.compress((tmp_path / "book.xlsx").read_bytes()))
    check(seesaw.read("book.xlsx"))
    check(seesaw.read("book.xlsx.gz"))
    assert seesaw.read("book.xlsx#old").num_edges == 1
    with pytest.raises(seesaw.SeesawError, match="Did you mean 'old'"):
        seesaw.read("book.xlsx#odl")


def test_spreadsheet_cells_are_read_as_they_are_shown():
    book = openpyxl.Workbook()
    for row in (["My graph"], [], ["from", "to", "note"], [7, 7.0, "=1+1"], [2, "7"]):
        book.active.append(row)
    book.active["A4"].number_format = "000"
    book.save("e.xlsx")
    graph = seesaw.read("e.xlsx")
    assert graph.ids == ["007", "7", "2"]
    assert "no stored value" in said(graph)


def test_json_keeps_long_numbers_and_names_a_bad_line():
    lines = f'{{"source": {10**21 + 1}, "target": 2}}\n\n{{"source": "2", "target": 3}}\n'
    assert seesaw.read(written("e.jsonl", lines)).ids == [str(10**21 + 1), "2", "3"]
    with pytest.raises(seesaw.SeesawError, match=r"Line 4 .* not JSON"):
        seesaw.read(written("e.jsonl", lines + "{oops"))
    with pytest.raises(seesaw.SeesawError, match="empty on line 4"):
        seesaw.read(written("e.jsonl", lines + '{"source": 1}'))


KARATE = nx.relabel_nodes(nx.Graph(nx.karate_club_graph().edges), str)
ADJACENCIES = {
    "k.adjlist": nx.write_adjlist,
    "unmarked.txt": nx.write_adjlist,
    "commas.adjlist": lambda graph, name: nx.write_adjlist(graph, name, delimiter=","),
    "colons.adjlist": lambda g, name: written(name, "\n".join(f"{n}: {' '.join(g[n])}" for n in g)),
    "lists.json": lambda graph, name: written(name, nx.to_dict_of_lists(graph)),
    "dicts.json": lambda graph, name: written(name, nx.to_dict_of_dicts(graph)),
    "pairs.jsonl": lambda graph, name: written(name, "\n".join(map(json.dumps, graph.edges))),
    "grid.csv": lambda graph, name: nx.to_pandas_adjacency(graph).to_csv(name),
    "grid.xlsx": lambda graph, name: nx.to_pandas_adjacency(graph).to_excel(name),
}


@pytest.mark.parametrize("name", ADJACENCIES)
def test_adjacency_lists_and_grids(name):
    ADJACENCIES[name](KARATE, name)
    assert edges_of(seesaw.read(name)) == {tuple(sorted(edge)): 1 for edge in KARATE.edges}


def test_a_ragged_file_is_not_guessed_at_and_the_message_names_the_argument():
    with pytest.raises(seesaw.SeesawError, match="`format='adjlist'`"):
        seesaw.read(written("e.txt", "a b\nb c\nc a d\nd b\ne a\n"))
    assert seesaw.read("e.txt", format="adjlist").num_edges == 6


@pytest.mark.parametrize("layout", [sp.coo_array, np.asarray])
def test_matrices(layout):
    matrix = np.array([[0, 2, 0, 0], [0, 0, 0.5, 0], [1, 0, 0, 0], [0, 0, 0, 0]])
    scipy.io.mmwrite("m.mtx", layout(matrix))
    sp.save_npz("m.npz", sp.csr_array(matrix))
    for source, first in (("m.mtx", "1"), ("m.npz", "0"), (sp.csc_matrix(matrix), "0")):
        graph = seesaw.read(source, directed=True)
        assert (graph.ids[0], graph.to_scipy().toarray().tolist()) == (first, matrix.tolist())
    assert edges_of(seesaw.read(sp.csr_array([[0, 1, 0]]))) == {("column1", "row0"): 1}


def test_a_negative_weight_can_be_done_without():
    matrix = sp.csr_array([[0, -1], [0, 0]])
    with pytest.raises(seesaw.SeesawError, match=r"entry \(0, 1\).*`ignore='weight'`"):
        seesaw.read(matrix)
    assert edges_of(seesaw.read(matrix, ignore="weight")) == {("0", "1"): 1}


def test_neo4j_dumps():
    table = "_id,_labels,name,_start,_end,_type\n4,:P,ann,,,\n9,:P,bob,,,\n,,,9,4,KNOWS\n"
    records = [
        {"type": "node", "id": "4", "properties": {"name": "ann"}},
        {"type": "node", "id": "9", "properties": {"name": "bob"}},
        {"type": "relationship", "id": "4", "start": {"id": "9"}, "end": {"id": "4"}},
    ]
    for name in (written("d.csv", table), written("d.json", "\n".join(map(json.dumps, records)))):
        graph = seesaw.read(name, directed=True)
        assert (edges_of(graph), list(graph.nodes["name"])) == ({("9", "4"): 1}, ["ann", "bob"])


def test_graphml_defaults_and_a_drawing_editors_labels():
    content = """<graphml xmlns:y="y"><key id="c" for="node" attr.name="colour">
    <default>red</default></key><graph><node id="a"><data key="c">blue</data></node>
    <node id="b"><data key="g"><y:Shape><y:NodeLabel>Bob</y:NodeLabel></y:Shape></data></node>
    <edge source="a" target="b"/></graph></graphml>"""
    assert seesaw.read(written("g.graphml", content)).nodes.rows() == [
        ("blue", None),
        ("red", "Bob"),
    ]


@pytest.mark.parametrize("name", [*GRAPH_FILES, "m.mtx", "e.xlsx", "e.parquet"])
def test_a_file_cut_short_is_refused(name, tmp_path):
    others = {
        "m.mtx": lambda graph, name: scipy.io.mmwrite(name, nx.adjacency_matrix(KARATE)),
        "e.xlsx": lambda graph, name: EDGES.to_excel(name),
        "e.parquet": lambda graph, name: EDGES.to_parquet(name),
    }
    (GRAPH_FILES | others)[name](peer(), name)
    (tmp_path / name).write_bytes((tmp_path / name).read_bytes()[:-30])
    with pytest.raises(seesaw.SeesawError, match="again"):
        seesaw.read(name)


@pytest.mark.parametrize("kind", [nx.Graph, nx.DiGraph])
def test_networkx_there_and_back(kind):
    graph = seesaw.read(peer(kind))
    check(graph)
    assert type(graph.to_networkx()) is kind
    assert nx.utils.graphs_equal(graph.to_networkx(), peer(kind))


def test_networkx_nodes_of_any_type_and_vectors_on_them():
    grid = nx.grid_2d_graph(2, 2)
    nx.set_node_attributes(grid, {node: np.array(node) + 0.5 for node in grid}, "at")
    graph = seesaw.read(grid)
    assert (graph.ids[1], graph.num_edges) == ("(0, 1)", 4)
    assert graph.nodes.row(1, named=True) == {"at_0": 0.5, "at_1": 1.5}


def test_pyg_there_and_back():
    data = Data(
        x=torch.arange(8.0).view(4, 2),
        edge_index=torch.tensor([[0, 1, 1, 2], [1, 0, 2, 1]]),
        edge_weight=torch.tensor([2.0, 2, 3, 3]),
        y=torch.tensor([1, 0, -1, 1]),
        train_mask=torch.tensor([True, False, False, False]),
        val_mask=torch.tensor([False, True, False, False]),
        test_mask=torch.tensor([False, False, False, True]),
    )
    graph = seesaw.read(data)
    assert graph.nodes.rows() == [("1", "train"), ("0", "val"), (None, ""), ("1", "test")]
    back = graph.to_pyg()
    assert back.validate()
    assert all(torch.equal(back[key], value) for key, value in data.to_dict().items())
    again = seesaw.read(seesaw.read(peer()).to_pyg("kind"))
    assert (again.ids, list(again.nodes["label"])) == (list(KINDS), list(KINDS.values()))


def test_a_directed_grid_with_any_of_its_names(tmp_path):
    expected = nx.gnp_random_graph(12, 0.3, seed=0, directed=True)
    frame = nx.to_pandas_adjacency(expected, nodelist=range(11, -1, -1))
    frame.to_csv("headed.csv", index=False)
    np.savetxt("bare.txt", nx.to_numpy_array(expected))
    for source in (frame, "headed.csv", "bare.txt"):
        assert set(edges_of(seesaw.read(source, directed=True))) == {
            (str(a), str(b)) for a, b in expected.edges
        }


@pytest.mark.parametrize(
    "content",
    ["#make.py --n 5\na b c\n", "a:b c\n", "a\tb c\nb\n", "a: b, c\n"],
)
def test_marks_in_adjacency_lists(content):
    assert edges_of(seesaw.read(written("g.adjlist", content))) == {("a", "b"): 1, ("a", "c"): 1}


@pytest.mark.parametrize(
    "content",
    [
        {"nodes": [{"name": "a"}, {"name": "b"}], "links": [{"source": "a", "target": "b"}]},
        {
            "elements": [
                {"data": {"id": "a"}},
                {"data": {"id": "b"}},
                {"data": {"source": "a", "target": "b"}},
            ]
        },
        nx.adjacency_data(nx.Graph([("a", "b")])),
    ],
)
def test_other_json_graphs(content):
    graph = seesaw.read(written("g.json", content))
    assert (graph.ids, graph.num_edges) == (["a", "b"], 1)


def test_pyg_signed_labels_weights_and_masks_of_indices():
    data = Data(
        x=torch.ones(3, 1, dtype=torch.bfloat16),
        edge_index=torch.tensor([[0, 1, 2], [1, 2, 0]]),
        weight=torch.tensor([1.0, 2, 3]),
        y=torch.tensor([-1, 1, -1]),
        train_mask=torch.tensor([2]),
    )
    graph = seesaw.read(data)
    assert graph.nodes.rows() == [("-1", ""), ("1", ""), ("-1", "train")]
    assert sorted(edges_of(graph).values()) == [1, 2, 3]


def test_gml_numbers_as_igraph_writes_them():
    content = "graph [ node [ id 0 ] node [ id 1 ] edge [ source 1 target 0 weight 1e-05 ] ]"
    assert edges_of(seesaw.read(written("g.gml", content))) == {("0", "1"): np.float32(1e-5)}


def test_a_tiny_weight_in_a_workbook():
    EDGES[:1].assign(weight=1e-12).to_excel("e.xlsx", index=False)
    assert edges_of(seesaw.read("e.xlsx")) == {("007", "7"): np.float32(1e-12)}


def test_gexf_keeps_sides_mixed_directions_and_an_attribute_named_label():
    content = """<gexf xmlns="http://gexf.net/1.3" version="1.3"><graph><attributes class="node">
    <attribute id="0" title="label" type="string"/>
    <attribute id="1" title="years" type="listinteger"/></attributes><nodes>
    <node id="a" label="Ann"><attvalues><attvalue for="0" value="spam"/></attvalues></node>
    <node id="b"/><node id="c"/></nodes><edges><edge source="a" target="b" type="directed"/>
    <edge source="c" target="b"/></edges></graph></gexf>"""
    graph = seesaw.read(written("g.gexf", content), directed=True)
    assert set(edges_of(graph)) == {("a", "b"), ("b", "c"), ("c", "b")}
    assert (graph.sides.tolist(), graph.nodes["label"][0]) == ([0, 1, 0], "spam")
