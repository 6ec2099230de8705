"""New files are read as those of training were."""

import json
import pickle
import shutil
from dataclasses import replace
from datetime import date
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from conftest import edges_of

import seesaw
from seesaw.api.reading import read_like
from seesaw.cli.options import GraphOptions
from seesaw.data.io.retyping import read_as
from seesaw.data.reading import ColumnReading, Reading

INPUTS = Path(__file__).parent / "inputs" / "serving"
PAIR = [("a", "b")]


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    shutil.copytree(INPUTS, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def trained():
    return seesaw.read("edges.csv", nodes="nodes.csv", weight="amount")


@pytest.fixture(params=["read_like", "read_as"])
def again(request):
    """Read like a graph, from the start or after the fact, with the reading stored in between."""

    def read(graph, edges, **arguments):
        reading = Reading.from_json(json.loads(json.dumps(graph.reading.to_json())))
        assert reading == graph.reading
        if request.param == "read_like":
            return read_like(reading, edges, **arguments)
        return read_as(seesaw.read(edges, **arguments), reading)

    return read


def written(text, name="new.csv"):
    Path(name).write_text(text, encoding="utf-8")
    return name


def warnings_of(graph):
    return {note.code: note for note in graph.notes if note.is_warning}


def test_what_is_recorded(trained):
    reading = trained.reading
    assert (reading.source, reading.target, reading.weight) == ("source", "target", "amount")
    assert (reading.id, reading.directed, reading.bipartite) == ("id", False, False)
    assert reading.columns == {
        "joined": ColumnReading("date", date_format="%d %B %Y"),
        "verified": ColumnReading("category", booleans=("False", "True")),
        "zip": ColumnReading("category", digits=5),
        "plan": ColumnReading("category"),
        "spend": ColumnReading("number", decimal="."),
        "label": ColumnReading("category"),
    }
    assert pickle.loads(pickle.dumps(trained)).reading == reading


@pytest.mark.parametrize("name", ["nodes", "zeros-dropped", "dollars", "capital-booleans"])
def test_the_same_values_however_they_are_spelled(trained, again, name):
    graph = again(trained, "edges.csv", nodes=f"{name}.csv")
    assert graph.nodes.rows() == trained.nodes.rows()
    assert graph.nodes.row(0) == (date(2020, 5, 20), "True", "02134", "Free", "101.79", "c0")
    assert (graph.weighted, edges_of(graph)) == (True, edges_of(trained))
    assert (graph.roles, graph.reading, warnings_of(graph)) == (trained.roles, trained.reading, {})


def test_one_missing_date_changes_one_cell(trained, again):
    graph = again(trained, "edges.csv", nodes="one-date-missing.csv")
    (row,) = pl.read_csv("one-date-missing.csv")["joined"].eq("N/A").arg_true()
    expected = trained.nodes.rows()
    expected[row] = (None, *expected[row][1:])
    assert graph.nodes.rows() == expected
    assert "'joined'" in (note := warnings_of(graph)["unread-cells"]) and "'N/A'" in note
    assert read_as(graph, trained.reading).notes == graph.notes


def test_a_blank_column_keeps_its_role(trained, again):
    graph = again(trained, "edges.csv", nodes="blank-column.csv")
    assert (graph.roles["spend"], graph.nodes["spend"].count()) == ("number", 0)


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        (("1,5", "2"), ("1.200", "950"), [1200, 950]),
        (("1,5", "2"), ("1.250", "0.5"), [1.25, 0.5]),
        (("1.5", "2"), ("1,200", "€ 3"), [1200, 3]),
        (("1.5", "2"), ("1,250", "2,5"), [1.25, 2.5]),
        (("1", "NA"), ("NA", "007"), ["NA", "007"]),
        (
            ("2020-01-31", "2020-02-01"),
            ("3 Feb 2021", "2021/12/01"),
            [date(2021, 2, 3), date(2021, 12, 1)],
        ),
        (("x|y", "y|x"), ("x", "z|w"), [["x"], ["z", "w"]]),
        (("x|y", "z"), ("x|y", "y|x"), ["x|y", "y|x"]),
        (("soon", "31.01.2020"), ("31.01.2020", "30.01.2020"), ["31.01.2020", "30.01.2020"]),
        (("S", "1,5"), ("1,5", "2,5"), ["1,5", "2,5"]),
    ],
)
def test_a_column_takes_the_type_of_training(again, old, new, expected):
    first = seesaw.read(PAIR, nodes=written("id;x\na;{}\nb;{}\n".format(*old), "old.csv"))
    graph = again(first, PAIR, nodes=written("id;x\na;{}\nb;{}\n".format(*new)))
    assert (graph.nodes["x"].to_list(), graph.roles) == (expected, first.roles)
    assert "unread-cells" not in warnings_of(graph)


def test_cells_that_do_not_fit_are_missing_and_named(again):
    first = seesaw.read(PAIR, nodes=pl.DataFrame({"id": [*"ab"], "age": [1, 2]}))
    graph = again(first, PAIR, nodes=written("id,age\na,old\nb,7\nc,\n"))
    assert (graph.roles["age"], graph.nodes["age"].to_list()) == ("number", [None, "7", None])
    facts = warnings_of(graph)["unread-cells"].facts
    assert (facts["column"], facts["count"], facts["cells"]) == ("age", "1 cell", "'old'")


@pytest.mark.parametrize(
    ("old", "day"), [("31/01/2020", (2024, 2, 1)), ("01/31/2020", (2024, 1, 2))]
)
def test_training_settles_whether_the_day_comes_first(old, day):
    reading = seesaw.read(PAIR, nodes=written(f"id,at\na,{old}\nb,{old}\n")).reading
    graph = read_like(reading, PAIR, nodes=written("id,at\na,01/02/2024\nb,01/02/24\n"))
    assert graph.nodes["at"].to_list() == [date(*day)] * 2


def test_ends_direction_and_sides_are_remembered(again):
    old = written("item,user,weight\n1,1,5\n2,1,3\n", "old.csv")
    options = {"source": "user", "target": "item", "ignore": "weight"}
    first = seesaw.read(old, directed=True, bipartite=True, **options)
    expected = {("user:1", "item:1"): 1, ("user:1", "item:2"): 1}
    for new in (old, written("from,to\n1,1\n1,2\n")):
        graph = again(first, new)
        assert (edges_of(graph), warnings_of(graph)) == (expected, {})


def test_ends_that_were_named_are_remembered(again):
    edges = written("p,q,r\n1,2,3\n4,5,6\n")
    assert again(seesaw.read(edges, source="r", target="p"), edges).ids == [*"3164"]


def test_the_id_format_encoding_and_lists_are_remembered():
    Path("e.txt").write_bytes("ж b c\n".encode("cp1251"))
    Path("n.csv").write_bytes("p,q,tag\nж,b,x\nж,b,y\nb,c,x\nc,ж,x\n".encode("cp1251"))
    first = seesaw.read(
        "e.txt", nodes="n.csv", id="q", lists="tag", format="adjlist", encoding="cp1251"
    )
    graph = read_like(first.reading, "e.txt", nodes="n.csv")
    assert (graph.ids, graph.nodes["tag"].to_list()) == ([*"bcж"], [["x", "y"], ["x"], ["x"]])
    assert read_like(first.reading, "e.txt").num_edges == 2


def test_the_users_arguments_win(trained, again):
    edges = written("source,target,amount,cost\nn0,n1,2,7\n")
    graph = again(trained, edges, nodes="nodes.csv", weight="cost", text="plan", directed=True)
    assert (edges_of(graph), graph.roles["plan"]) == ({("n0", "n1"): 7}, "text")
    assert set(warnings_of(graph)) == {"other-directed"}


def test_a_weight_that_the_new_edges_lack_is_named(trained, again):
    assert "'amount'" in warnings_of(again(trained, PAIR))["other-weight"]


@pytest.mark.parametrize("change", ["deleted", "rewritten", "subgraph"])
def test_a_graph_that_cannot_be_read_again_stays_and_gets_a_warning(trained, change):
    graph = seesaw.read("edges.csv", nodes="dollars.csv")
    if change == "deleted":
        Path("edges.csv").unlink()
    elif change == "rewritten":
        written("source,target,amount\nn0,n1,2\n", "edges.csv")
    else:
        graph = graph.subgraph(np.arange(100))
    served = read_as(graph, trained.reading)
    assert edges_of(served) == edges_of(graph)
    assert served.nodes.rows() == trained.nodes.rows()[: graph.num_nodes]
    assert "'amount'" in warnings_of(served)["other-weight"]


def test_sources_are_found_from_another_folder_and_edited_columns_stay(trained, monkeypatch):
    graph = seesaw.read("edges.csv", nodes="nodes.csv")
    monkeypatch.chdir("..")
    assert edges_of(read_as(graph, trained.reading)) == edges_of(trained)
    edited = replace(graph, nodes=graph.nodes.with_columns(joined=pl.lit("never")))
    as_category = Reading(columns={"joined": ColumnReading("category")})
    assert read_as(graph, as_category).nodes["joined"][0] == "20 May 2020"
    assert read_as(edited, as_category).nodes["joined"][0] == "never"


def test_flags_that_were_left_out_follow_the_reading():
    first = seesaw.read("edges.csv", weight="amount", directed=True)
    graph = GraphOptions("edges.csv").read(seesaw.Progress(), first.reading)
    assert (graph.directed, edges_of(graph)) == (True, edges_of(first))
