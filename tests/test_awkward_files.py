"""Files that are easily read as another graph than the one they hold."""

import gzip
import json
import uuid
import zipfile
from datetime import UTC, datetime
from pathlib import Path

import networkx as nx
import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from conftest import edges_of, said

import seesaw

INPUTS = Path(__file__).parent / "inputs" / "reading"
PATH = [("a", "b"), ("b", "c")]


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def written(name, text):
    Path(name).write_text(text, encoding="utf-8")
    return name


def arcs(source, **options):
    return {">".join(pair) for pair in edges_of(seesaw.read(source, directed=True, **options))}


def warnings_of(graph):
    return {note.code: note for note in graph.notes if note.is_warning}


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("interactions.txt", "11>22 22>33 33>11 11>44"),
        ("interactions.zip", "11>22 22>33 33>11 11>44"),
        ("network.sif", "a>b a>c a>d b>c c>e"),
        ("ratings.dat", "1>0111161 1>0068646 2>0111161"),
        ("parts", "a>b b>c c>d"),
        ("by-place.json", "a>b b>c"),
    ],
)
def test_the_ends(name, expected):
    assert arcs(INPUTS / name) == set(expected.split())
    assert set(seesaw.read(INPUTS / name).ids) == set(expected.replace(">", " ").split())


def test_the_relation_of_a_triple_is_no_end():
    rows = [line.split() for line in (INPUTS / "triples.txt").read_text().splitlines()]
    assert arcs(INPUTS / "triples.txt") == {f"{head}>{tail}" for head, _, tail in rows}
    assert "`target='column_2'`" in " ".join(seesaw.read(INPUTS / "triples.txt").notes)
    assert "19>1" in arcs(INPUTS / "triples.txt", target="column_2")


def test_rows_without_ids_belong_to_the_nodes_from_0():
    folder = INPUTS / "by-position"
    edges, features, labels = (folder / f"{n}.csv" for n in ("edge", "node-feat", "node-label"))
    rows = [[0.5, 1.5, 1], [0.25, 2.5, 0], [0.75, 3.5, 1], [0.1, 4.5, 0]]
    for graph in (seesaw.read(folder), seesaw.read(edges, nodes=[features, labels])):
        assert (graph.ids, graph.num_edges) == ([*"0123"], 3)
        assert graph.nodes.cast(pl.Float64).to_numpy().tolist() == rows
    for nodes in (None, labels):
        graph = seesaw.read(written("e.csv", "3,2\n2,1\n1,0\n"), nodes=nodes, features=features)
        assert graph.features[graph.ids.index("2")].tolist() == [0.75, 3.5]
    graph = seesaw.read(edges, nodes=written("n.csv", "2\n0\n1\n0\n"))
    assert graph.nodes["column_1"].to_list() == [*"2010"]
    for cells, message in (("ppqq", "Most ids"), ("1199", "rows that differ")):
        named = pl.DataFrame({"who": ["ann", "bob", "cy", "dan"], "x": [*cells]})
        with pytest.raises(seesaw.SeesawError, match=message):
            seesaw.read(edges, nodes=named)


def test_points_that_could_part_thousands_are_named():
    note = warnings_of(seesaw.read(INPUTS / "thousands.csv"))["thousands"]
    assert "1.200 in column 'weight' of thousands.csv could be 1.2 or 1200" in note
    assert not warnings_of(seesaw.read(written("e.csv", "from;to;weight\na;b;1.200\nb;c;0.950\n")))


def test_padded_graphml():
    assert edges_of(seesaw.read(INPUTS / "padded.graphml")) == {("a", "b"): 2.5, ("b", "c"): 4}


def test_a_range_index_in_parquet_holds_the_ids():
    graph = seesaw.read(INPUTS / "indexed/edges.csv", nodes=INPUTS / "indexed/nodes.parquet")
    assert dict(zip(graph.ids, graph.nodes["rooms"], strict=True)) == {
        "1": 3,
        "2": 1,
        "3": 2,
        "4": 4,
    }
    pd.DataFrame({"x": [*"pq"]}, range(10, 30, 10)).to_parquet("n.parquet")
    assert seesaw.read([(20, 10)], nodes="n.parquet").ids == ["10", "20"]


def test_parts_in_parquet_and_the_members_of_an_archive():
    Path("parts").mkdir()
    for number, pair in enumerate(PATH):
        pl.DataFrame([pair], ["src", "dst"], orient="row").write_parquet(
            f"parts/part-{number}.parquet"
        )
    assert arcs("parts") == {"a>b", "b>c"}
    with zipfile.ZipFile("both.zip", "w") as archive:
        archive.writestr("one.csv.gz", gzip.compress(b"a,b\n"))
        archive.writestr("data/two.sif", "c pp d e\n")
    assert (arcs("both.zip#one.csv.gz"), arcs("both.zip#two.sif")) == ({"a>b"}, {"c>d", "c>e"})
    with pytest.raises(seesaw.SeesawError, match=r"'one.csv.gz'.*both.zip#NAME"):
        seesaw.read("both.zip")


def test_double_colons_in_ids_and_titles():
    assert arcs(written("calls.dat", "std::sort,std::swap\n")) == {"std::sort>std::swap"}
    films = written("movies.dat", "1::Up, Up (2009)::Comedy|Drama\n2::Heat (1995)::Drama\n")
    assert seesaw.read([(1, 2)], nodes=films).nodes[0, 0] == "Up, Up (2009)"


@pytest.mark.parametrize("new", ["new_id", "position"])
def test_a_subgraph_whose_old_ids_nearly_match_its_edges(new):
    old = [number for number in range(103) if number not in (5, 50, 70)]
    nodes = pl.DataFrame({"id": old, new: range(100)})
    graph = seesaw.read([(n, n + 1) for n in range(99)], nodes=nodes)
    assert (graph.ids, graph.nodes["id"].to_list()) == (list(map(str, range(100))), old)


def test_two_id_columns_that_both_match_get_a_warning():
    graph = seesaw.read(
        [(0, 1), (1, 2)], nodes=pl.DataFrame({"id": [2, 0, 1], "new_id": [0, 1, 2]})
    )
    assert "`id='new_id'`" in warnings_of(graph)["rival-ids"]


def test_cells_with_bars_are_lists_unless_they_are_titles():
    nodes = "id,genres,title\na,War|Drama,Home | Ann\nb,Drama,News | Bob\nc,Noir | War,Shop\nd,,\n"
    graph = seesaw.read(PATH, nodes=written("n.csv", nodes))
    assert graph.roles == {"genres": "list", "title": "category"}
    assert graph.nodes["genres"].to_list() == [["War", "Drama"], ["Drama"], ["Noir", "War"], None]


def test_neo4j_import_headers():
    nodes = (
        "key:ID,:IGNORE,:IGNORE,secret:IGNORE,tags:string[],at:float[],:LABEL\n"
        "a,1,2,x,p;q,0.5;1,Person;Actor\nb,3,4,y,r,2;3,Person\n"
    )
    edges = ":START_ID,weight:IGNORE,:END_ID,:TYPE\na,9,b,KNOWS\n"
    graph = seesaw.read(written("e.csv", edges), nodes=written("n.csv", nodes))
    used = [name for name, role in graph.roles.items() if role != "ignored"]
    assert graph.nodes[used].rows() == [
        (["p", "q"], 0.5, 1, ["Person", "Actor"]),
        (["r"], 2, 3, ["Person"]),
    ]
    assert edges_of(graph) == {("a", "b"): 1}


@pytest.mark.parametrize("cell", ["p|q r", "[p, q r]", "p;q r"])
def test_lists_in_a_gexf_that_changes_over_time(cell):
    content = f"""<gexf><graph mode="dynamic"><attributes class="node" mode="dynamic">
    <attribute id="0" title="tags" type="liststring"><default>none</default></attribute>
    </attributes><nodes><node id="a" start="2001"><attvalues><attvalue for="0" value="old"/>
    <attvalue for="0" value="{cell}" start="2002"/></attvalues><nodes><node id="b"/></nodes></node>
    </nodes><edges><edge id="7" source="a" target="b" weight="2"><spells><spell start="1"/></spells>
    </edge><edge id="7" source="a" target="b" weight="3"/></edges></graph></gexf>"""
    graph = seesaw.read(written("g.gexf", content))
    assert graph.nodes.to_dict(as_series=False) == {"tags": [["p", "q r"], ["none"]]}
    assert (graph.roles, edges_of(graph)) == ({"tags": "list"}, {("a", "b"): 5})


def test_graphml_with_groups_undeclared_keys_and_a_default_for_all():
    content = """<graphml><key id="weight"><default>3</default></key><graph>
    <node id="a"><data key="key"> 1 </data><graph><node id="b"/><edge source="b" target="c"/>
    </graph></node><edge source="a" target="b"><data key="weight">2</data></edge>
    </graph></graphml>"""
    graph = seesaw.read(written("g.graphml", content))
    assert edges_of(graph) == {("a", "b"): 2, ("b", "c"): 3}
    assert graph.nodes.rows() == [("3", "1"), ("3", None), (None, None)]
    with pytest.raises(seesaw.SeesawError, match="empty on edge 1"):
        seesaw.read(written("g.graphml", content.replace('target="c"', "")))
    with pytest.raises(seesaw.SeesawError, match="differ for the same id: 'a'"):
        seesaw.read(written("g.graphml", content.replace('id="b"', 'id="a"')))


def test_gml_with_comments_odd_keys_and_long_strings():
    content = """graph [ # a 5" disk\n node [ id 007 _kind "two\n[lines] # é" graphics [ x 1 ] ]
    node [ id 7 _kind bare ] edge [ source 7 target 007 ] edge [ source 7 target 007 ] ]"""
    graph = seesaw.read(written("g.gml", content))
    assert (graph.ids, graph.sides.tolist()) == (["007", "7"], [1, 0])
    assert graph.nodes.to_dict(as_series=False) == {"_kind": ["two\n[lines] # é", "bare"]}


def test_gml_with_a_repeated_node_and_an_end_that_is_not_declared():
    content = """graph [ node [ id 1 kind "p" ] node [ id 1 kind "p" ] node [ id 2 kind "q" ]
    edge [ source 1 target 2 ] edge [ source 2 target 3 ] ]"""
    graph = seesaw.read(written("g.gml", content))
    assert (graph.ids, graph.nodes["kind"].to_list()) == ([*"123"], ["p", "q", None])
    assert edges_of(graph) == {("1", "2"): 1, ("2", "3"): 1}
    with pytest.raises(seesaw.SeesawError, match="differ for the same id: '1'"):
        seesaw.read(written("g.gml", content.replace('"p"', '"r"', 1)))
    assert arcs(written("g.gml", "graph [ edge [ source 1 target 2 ] ]")) == {"1>2", "2>1"}


def test_pajek():
    nx.write_pajek(nx.DiGraph([("New York", "b", {"weight": 2.5}), ("b", "c")]), "g.net")
    assert edges_of(seesaw.read("g.net", directed=True)) == {("New York", "b"): 2.5, ("b", "c"): 1}
    for body in ('1 "a"\n2 "a"\n*Edges\n1 2', '1 "a"\n2 "b"\n*Edgeslist\n1 2 2', "*Edges\n1 2"):
        with pytest.raises(seesaw.SeesawError, match="Pajek"):
            seesaw.read(written("g.net", f"*Vertices 2\n{body}\n"))


def test_a_hidden_sheet_is_passed_over_and_rows_may_begin_with_a_hash():
    book = openpyxl.Workbook()
    book.active.append(["old", "junk"])
    book.active.sheet_state, shown = "hidden", book.create_sheet("Data")
    for row in (["# by hand"], ["from", "to"], ["# 1", "b"], ["#", "b"], ["# note"], ["% x", "b"]):
        shown.append(row)
    book.active = shown
    book.save("e.xlsx")
    assert arcs("e.xlsx") == {"# 1>b", "#>b", "% x>b"}
    assert arcs("e.xlsx#Sheet") == {"old>junk"}


@pytest.mark.parametrize("unit", ["Y", "Q", "M", "W", "D", "h"])
def test_parquet_with_offsets_and_periods(unit):
    periods = pd.period_range("2020-05-06 07:00", periods=3, freq=unit)
    seen = pd.to_datetime(["2020-01-01 10:00+05:30"] * 3)
    pd.DataFrame({"id": [*"abc"], "seen": seen, "period": periods}).to_parquet("n.parquet")
    graph = seesaw.read(PATH, nodes="n.parquet")
    assert graph.roles == {"seen": "date", "period": "date"}
    assert graph.nodes["seen"][0] == datetime(2020, 1, 1, 4, 30, tzinfo=UTC)
    assert graph.nodes["period"].to_list() == list(periods.start_time)


def test_parquet_with_uuids():
    ids = [uuid.uuid5(uuid.NAMESPACE_DNS, name) for name in "ab"]
    ends = [pa.array([each.bytes], pa.uuid()) for each in ids]
    pq.write_table(pa.table(ends, ["source", "target"]), "e.parquet")
    assert seesaw.read("e.parquet").ids == list(map(str, ids))


@pytest.mark.parametrize("name", ["^a.*$", "*"])
@pytest.mark.parametrize("form", ["csv", "parquet", "ndjson", "frame", "pandas"])
def test_a_column_named_like_a_pattern(form, name):
    def given(stem, columns):
        frame = pl.DataFrame(columns)
        if form in ("frame", "pandas"):
            return frame if form == "frame" else pd.DataFrame(columns)
        if form == "parquet":
            pq.write_table(pa.table(columns), f"{stem}.parquet")
        elif form == "csv":
            pd.DataFrame(columns).to_csv(f"{stem}.csv", index=False)
        else:
            pd.DataFrame(columns).to_json(f"{stem}.ndjson", orient="records", lines=True)
        return f"{stem}.{form}"

    edges = given("e", {"source": [*"ab"], "target": [*"bc"], name: [2, 3]})
    nodes = given("n", {"id": [*"aabc"], name: [*"xxyx"], "age": [*"ppqr"]})
    graph = seesaw.read(edges, nodes=nodes, weight=name)
    assert edges_of(graph) == {("a", "b"): 2, ("b", "c"): 3}
    assert (list(graph.column(name)), list(graph.column("age"))) == ([*"xyx"], [*"pqr"])
    assert len(seesaw.inspect(graph, name)["classes"]) == 2
    assert [*seesaw.read(edges, nodes=nodes, ignore=name).roles.values()] == ["ignored", "category"]


@pytest.mark.parametrize("count", [5000, 20_000])
def test_one_long_id_does_not_swell_a_vector_file(count):
    ids = ["é" * 8000, *map(str, range(1, count))]
    vectors = np.arange(1, count + 1, dtype=np.float32)[:, None]
    notes = seesaw.Embedding(ids, vectors).save("v.npz")
    assert Path("v.npz").stat().st_size < 1e6
    stored = np.load("v.npz")["ids"]
    assert (json.loads(stored.tobytes()) if notes else stored.tolist()) == ids
    assert bool(notes) == (count > 5000)
    assert seesaw.read([("7", ids[0])], features="v.npz").features.tolist() == [[8], [1]]


def test_vectors_as_numpy_saves_them_are_read():
    np.savez("v.npz", ids=np.array([*"cba"]), vectors=np.float32([[3], [2], [1]]))
    graph = seesaw.read(PATH, features="v.npz")
    assert (graph.features.tolist(), "Warning" in said(graph)) == ([[1], [2], [3]], False)


def test_an_option_finds_its_column_in_another_letter_case():
    edges = pl.DataFrame({"A": range(40), "B": [*range(1, 40), 0], "COST": 2.5})
    nodes = pl.DataFrame({"SIZE": range(40, 80), "KEY": range(40), "KIND": [*"ab"] * 20, "X": 1.5})
    graph = seesaw.read(
        edges, source="a", target="b", weight="cost", nodes=nodes, id="key", ignore=["x"]
    )
    assert set(graph.adjacency.data) == {2.5}
    result = seesaw.compare(graph, "kind", methods="linear", seeds=1)
    assert result.summary["label"] == "KIND"
    assert "Attributes: 1 from 'SIZE'." in str(result.summary["notes"])
    with pytest.raises(seesaw.SeesawError, match="no column 'cost'"):
        seesaw.read(edges.with_columns(Cost=1), weight="cost")
