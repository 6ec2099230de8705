"""Edge lists and node tables, as people really have them."""

import gzip
from datetime import date, datetime
from pathlib import Path

import networkx as nx
import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.sparse as sp
from conftest import edges_of, said

import seesaw
from seesaw import SeesawError
from seesaw.cli.wording import in_flags
from seesaw.data.io.files import File
from seesaw.notes import Note

CLEAN = "source,target,weight\nann,bob,1.5\nbob,zoë,2\nzoë,ann,0.25\ndan,ann,1\n"
EXPECTED = {("ann", "bob"): 1.5, ("bob", "zoë"): 2, ("ann", "zoë"): 0.25, ("ann", "dan"): 1}


@pytest.fixture
def read(tmp_path):
    def from_text(edges, nodes=None, **options):
        for name, content in (("edges.csv", edges), ("nodes.csv", nodes or "")):
            (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return seesaw.read(
            tmp_path / "edges.csv", nodes=nodes and tmp_path / "nodes.csv", **options
        )

    return from_text


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        "\ufeff" + CLEAN,
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace("\n", "\n\n"),
        CLEAN.replace("\n", ",\n") + ",,,\n",
        *(CLEAN.replace(",", separator) for separator in (";", "\t", "|", " ", "   ", ", ")),
        CLEAN.replace(",", ";").replace(".", ","),
        '# made by hand, with "care\n% twice\n' + CLEAN.replace("dan", "# a, b, c, d\ndan"),
        "My friends\n\n" + CLEAN,
        "My friends,,\n" + CLEAN,
        "sep=;\n" + CLEAN.replace(",", ";"),
        "\n".join('"' + line.replace(",", '","') + '"' for line in CLEAN.splitlines()),
        CLEAN.replace("source,target,weight", "Source ID,Target ID,Weight"),
        CLEAN.encode("utf-16"),
        CLEAN.encode("cp1252"),
        gzip.compress(CLEAN.encode(), mtime=0),
    ],
    ids=lambda content: ascii(content[:28]),
)
def test_the_same_graph_however_it_was_saved(read, content):
    graph = read(content)
    assert graph.ids == ["ann", "bob", "zoë", "dan"]
    assert edges_of(graph) == EXPECTED


def test_parquet_frames_and_other_tools_exports(tmp_path):
    frame = pl.read_csv(CLEAN.encode())
    frame.write_parquet(tmp_path / "e.parquet")
    frame.to_pandas().to_csv(tmp_path / "indexed.csv")
    peer = nx.from_pandas_edgelist(frame.to_pandas(), edge_attr="weight")
    nx.write_edgelist(peer, tmp_path / "e.edgelist")
    for source in (frame, frame.to_pandas(), *tmp_path.iterdir()):
        assert edges_of(seesaw.read(source)) == EXPECTED


@pytest.mark.parametrize(
    ("content", "ids"),
    [
        ("1,2\n3,4\n", ["1", "2", "3", "4"]),
        ("a b\nb c\n", ["a", "b", "c"]),
        ("a,b\nc,d\n", ["a", "b", "c", "d"]),
        ("u,v\n1,2\n2,3\n3,1\n", ["1", "2", "3"]),
        ("node1,node2\nx,y\n", ["x", "y"]),
        ("to,from\nx,y\n", ["y", "x"]),
        ("source,target\n007,7\n", ["007", "7"]),
        ('source,target\n1,2\n"2",3\n', ["1", "2", "3"]),
        ("9007199254740992,9007199254740993\n", ["9007199254740992", "9007199254740993"]),
        (f"{10**21},{10**21 + 1}\n", [str(10**21), str(10**21 + 1)]),
        (":START_ID(A),role,:END_ID(B)\nx,lead,y\n", ["x", "y"]),
        ("source,target\nNA,null\nnan,None\n", ["NA", "null", "nan", "None"]),
        ("source,target\nC#,Java\nNew York,Rome\n", ["C#", "Java", "New York", "Rome"]),
        ("id,node1,node2\n0,x,y\n1,y,z\n", ["x", "y", "z"]),
        ("#,source,target\n0,x,y\n", ["x", "y"]),
        ("%sym unweighted\n%3 4\n1 2\n2 5\n", ["1", "2", "5"]),
        ("root,1\n1,2\n2,3\n3,4\n", ["root", "1", "2", "3", "4"]),
        ("1.0,1.1\n1.0,2.0\n2.0,2.1\n", ["1.0", "1.1", "2.0", "2.1"]),
        ("#tag,%C3%85\n%C3%85,#other\n", ["#tag", "%C3%85", "#other"]),
    ],
)
def test_ids_stay_as_written(read, content, ids):
    assert read(content).ids == ids


def test_a_pandas_column_may_mix_numbers_and_text():
    assert seesaw.read(pd.DataFrame({"a": [1, 2], "b": ["2", 3]})).ids == ["1", "2", "3"]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("# note\nsource,target\na,b\n\n,c\n", "empty on line 5"),
        ("source,target\na,b\nb,c,d\n", "Line 3 .* has 3 cells"),
        ('source,target\na,b\n"b,c\nc,d\ne,f\n', "line 3 .* never closed"),
        *(
            (f"source,target,weight\na,b,1\nb,c,{weight}\n", "weight on line 3")
            for weight in ("-1", "nan", "inf", "", "heavy", "1e-50")
        ),
        ("", "no rows"),
        ("source,target\n", "no edges"),
        ("a\nb\n", "one column"),
        (b"\x00\x01\x02", "CSV or Parquet"),
        (gzip.compress(CLEAN.encode(), mtime=0)[:30], "damaged"),
    ],
)
def test_bad_edges_are_refused_with_the_place(read, content, message):
    with pytest.raises(SeesawError, match=message):
        read(content)


def test_a_third_column_is_reported_until_it_is_named(read):
    assert "Ignored in edges.csv: 'column_3'" in said(read("1 2 5\n2 3 7\n"))
    assert edges_of(read("1 2 5\n2 3 7\n", weight="column_3")) == {("1", "2"): 5, ("2", "3"): 7}


def test_zero_weights_and_loops_are_dropped_and_counted(read):
    graph = read("source,target,weight\na,b,1\nb,c,0\nd,d,1\n")
    assert (graph.ids, graph.num_edges) == (["a", "b", "c", "d"], 1)
    assert "1 edge of weight 0" in said(graph)
    assert "1 self-loop" in said(graph)


@pytest.mark.parametrize("rows", ["a,b,1\nb,a,5\na,b,2\n", "b,a,5\na,b,2\na,b,1\n"])
def test_merging_does_not_depend_on_row_order(read, rows):
    content = "source,target,weight\n" + rows
    assert edges_of(read(content)) == {("a", "b"): 5}
    assert edges_of(read(content, directed=True)) == {("a", "b"): 3, ("b", "a"): 5}


def test_rows_follow_the_node_table(read):
    graph = read("a,b\nb,c\n", "id,label\nz,1\nc,2\na,3\nb,4\n")
    assert graph.ids == ["z", "c", "a", "b"]
    assert edges_of(graph) == {("a", "b"): 1, ("b", "c"): 1}
    assert "1 isolated node: 'z'" in said(graph)
    assert np.isfinite(seesaw.embed(graph).vectors).all()


@pytest.mark.parametrize("ids", [("1.0", "2.0"), (" 1", "2 ")])
def test_ids_join_through_floats_and_spaces(read, ids):
    assert read("1,2\n", "id,x\n{},p\n{},q\n".format(*ids)).ids == ["1", "2"]


def test_never_a_graph_of_strangers(read):
    with pytest.raises(SeesawError, match=r"'1'.*'n1'.*`id`"):
        read("1,2\n2,3\n", "id,x\nn1,p\nn2,q\nn3,r\n")


def test_an_edge_to_an_unlisted_node_adds_it(read):
    graph = read("a,b\nb,c\n", "id,x\na,p\nb,q\n", features=sp.eye(2, 5))
    assert graph.nodes["x"].to_list() == ["p", "q", None]
    assert graph.features.sum(axis=1).tolist() == [1, 1, 0]
    assert "Added 1 node" in said(graph)


def test_repeated_rows_merge_and_conflicts_are_named(read):
    graph = read("a,b\n", "id,x\na,p\na,p\nb,q\n", features=np.array([1, 1, 2]))
    assert (graph.ids, graph.features.tolist()) == (["a", "b"], [[1], [2]])
    with pytest.raises(SeesawError, match="same id: 'a'"):
        read("a,b\n", "id,x\na,p\na,r\nb,q\n")


def test_the_id_column_is_the_one_that_matches(read):
    graph = read("0,1\n1,2\n", "id,new_id\n700,2\n800,0\n900,1\n")
    assert graph.ids == ["2", "0", "1"]
    assert "'new_id'" in said(graph)
    assert graph.roles == {"id": "id"}


def test_row_numbers_are_not_taken_for_the_ids(read):
    edges = "0,1\n1,2\n2,3\n"
    assert read(edges, ",paper,label\n0,3,d\n1,2,c\n2,1,b\n3,0,a\n").ids == ["3", "2", "1", "0"]
    with pytest.raises(SeesawError, match=r"'rank' and 'user'.*`id`"):
        read(edges, "rank,user\n0,3\n1,2\n2,1\n3,0\n")


def test_mixed_decimal_signs(read):
    found = edges_of(read("from;to;weight\na;b;1,5\nb;c;2.5\nc;d;1.200,5\n"))
    assert list(found.values()) == [1.5, 2.5, 1200.5]


def test_ids_that_differ_only_in_case_stay_apart_with_a_warning(read):
    graph = read("source,target\nann,bob\nbob,Ann\n")
    assert graph.num_nodes == 3
    assert "Warning: 2 ids differ" in said(graph)


def test_a_split_is_found_beside_a_blank_column_and_despite_a_stray_value():
    nodes = pl.DataFrame({"id": [*"abc"], "blank": [""] * 3, "part": ["train", "test", "unused"]})
    graph = seesaw.read(pl.DataFrame({"source": ["a"], "target": ["b"]}), nodes=nodes)
    assert (graph.split, graph.roles["blank"]) == ("part", "ignored")


def test_a_node_table_without_a_header_keeps_its_first_row(read):
    graph = read("a,b\nb,c\n", "a,red\nb,red\nc,blue\n")
    assert graph.nodes["column_2"].to_list() == ["red", "red", "blue"]
    assert read("a,b\n", "alone,red\na,red\nb,blue\n").ids == ["alone", "a", "b"]


def test_quoted_text_keeps_its_lines(read):
    graph = read("a,b\n", 'id,bio\na,"one, ""two""\n# three"\nb,x\n')
    assert graph.nodes["bio"].to_list() == ['one, "two"\n# three', "x"]
    assert "comment" not in said(graph)


def test_roles_are_inferred_and_can_be_overridden():
    count = 40
    nodes = pl.DataFrame(
        {
            "id": [f"n{i}" for i in range(count)],
            "age": ["NA", *map(str, range(1, count))],
            "zip": ["00501", "90210"] * 20,
            "country": ["NA", "ZA"] * 20,
            "bio": [f"likes thing {i}" for i in range(count)],
            "email": [f"u{i}@example.org" for i in range(count)],
            "joined": ["2020-01-31"] * count,
            "photo": [f"{i}.jpg" for i in range(count)],
            "fold": ["train", "Test"] * 20,
        }
    )
    edges = pl.DataFrame({"source": ["n0"], "target": ["n1"]})
    graph = seesaw.read(edges, nodes=nodes)
    expected = ["number", "category", "category", "text", "id", "date", "image", "split"]
    assert list(graph.roles.values()) == expected
    assert graph.split == "fold"
    graph = seesaw.read(edges, nodes=nodes, text="email", ignore=["fold"])
    assert (graph.roles["email"], graph.split) == ("text", None)


def test_features_are_checked_and_never_unpickled(read, tmp_path):
    with pytest.raises(SeesawError, match=r"3 rows and nodes\.csv has 2"):
        read("a,b\n", "id\na\nb\n", features=np.ones((3, 2)))
    with pytest.raises(SeesawError, match="`nodes`"):
        read("a,b\n", features=np.ones((2, 2)))
    np.save(tmp_path / "objects.npy", np.array([1.0, 2.0], dtype=object))
    with pytest.raises(SeesawError, match="not a matrix"):
        read("a,b\n", "id\na\nb\n", features=tmp_path / "objects.npy")


@pytest.mark.parametrize(
    "layout", ["%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y 00:00", "%Y/%m/%d", "%d %b %Y", "%B %d, %Y"]
)
def test_dates_in_any_one_layout(read, layout):
    days = [date(2020, 1, 31), date(2021, 3, 4)]
    graph = read("a,b\n", "id;day\na;{}\nb;{}\n".format(*(day.strftime(layout) for day in days)))
    assert (graph.roles["day"], list(graph.nodes["day"])) == ("date", days)


@pytest.mark.parametrize(
    "layout",
    [
        *("%d.%m.%Y %H:%M", "%m/%d/%Y %I:%M %p", "%Y/%m/%d %H:%M:%S.%f", "%d %b %Y, %H:%M:%S UTC"),
        *("%B %d, %Y at %I:%M:%S %p", "%a, %d %b %Y %H:%M:%S +0000", "%Y-%m-%d %I:%M %p"),
    ],
)
def test_timestamps_keep_their_time_of_day(read, layout):
    times = [datetime(2020, 1, 31, 0, 30), datetime(2021, 3, 4, 17, 5)]
    graph = read("a,b\n", "id;at\na;{}\nb;{}\n".format(*(at.strftime(layout) for at in times)))
    assert (graph.roles["at"], list(graph.nodes["at"])) == ("date", times)


def test_offsets_give_utc_and_a_gap_leaves_a_column_of_dates(read):
    graph = read("a,b\n", "id,at\na,31/01/2020 10:00 +05:30\nb,01/02/2020\nc,N/A\n")
    assert list(graph.nodes["at"]) == [datetime(2020, 1, 31, 4, 30), datetime(2020, 2, 1), None]
    assert "Warning" not in said(graph)


def test_a_date_that_reads_two_ways_is_not_guessed(read):
    with pytest.raises(SeesawError, match=r"'01/02/2024'.*`ignore='day'`"):
        read("a,b\n", "id,day\na,01/02/2024\nb,03/03/2024\n")


def test_thousands_commas_a_banner_and_a_total(read):
    graph = read(
        'Ends,,Size\nsource,target,weight\na,b,"1,200.5"\nb,c,"2,000"\n',
        "Who,,What\nid,age,job\na,1,x\nb,2,y\nc,3,z\nTotal,6,\n",
    )
    assert edges_of(graph) == {("a", "b"): 1200.5, ("b", "c"): 2000}
    assert graph.roles == {"age": "number", "job": "category"}
    assert "Warning: the last row" in said(graph)


@pytest.mark.parametrize(
    "content",
    [
        "#my graph\na b\n#x y\n% note\nb c\n",
        "source,target\na,b\nsource,target\nb,c\n",
        "0,1\na,b\nb,c\n",
        "follower,followee\na,b\nb,c\n",
        "tx_id,from_user,to_user\nt1,a,b\nt2,b,c\n",
        "id,label,outV,inV\n1,knows,a,b\n2,knows,b,c\n",
        "id,manager_id,floor\na,b,1\nb,c,2\nc,c,2\n",
        "a pp b\nb pp c\n",
        '"from" "to"\n"1" "a" "b"\n"2" "b" "c"\n' + '"3" "b" "c"\n' * 5,
        "a b {'dist': 5, 'weight': np.float64(1.0)}\nb c {}\n",
        '{"source_id": ["a", "b"], "target_id": ["b", "c"]}',
        '{"0": {"source": "a", "target": "b"}, "1": {"source": "b", "target": "c"}}',
    ],
)
def test_a_path_as_other_tools_write_it(read, content):
    assert edges_of(read(content)) == {("a", "b"): 1, ("b", "c"): 1}


@pytest.mark.parametrize("head", ["% bip unweighted", "userId movieId", ":START_ID(A) :END_ID(B)"])
def test_two_kinds_of_node_that_share_numbers(read, head):
    content = f"{head}\n1 1\n1 2\n2 1\n2 3\n"
    assert read(content).ids == read(content, bipartite=True).ids
    assert read(content, bipartite=False).num_nodes == 3
    assert (read(content, bipartite=True).num_nodes, read(content, bipartite=True).num_edges) == (
        5,
        4,
    )


def test_a_table_that_counts_from_0_beside_edges_that_count_from_1(read):
    with pytest.raises(SeesawError, match="from 0, and the graph from 1"):
        read("1,2\n2,3\n3,4\n", "id,label\n0,a\n1,b\n2,c\n3,d\n")


def test_a_pandas_index_can_be_the_ids():
    path, index = [(10, 20), (20, 30)], [30, 10, 20]
    graph = seesaw.read(
        path,
        nodes=pd.DataFrame({"label": [*"cab"], "took": pd.to_timedelta([1, 2, 3])}, index),
        features=pd.DataFrame({"x": [1, 2, 3]}, [10, 20, 30]),
    )
    assert (graph.ids, graph.features.ravel().tolist()) == (["30", "10", "20"], [3, 1, 2])
    assert graph.nodes.columns == ["label", "took"]
    ranked = seesaw.read(path, nodes=pd.DataFrame({"rank": [10, 20, 30]}, index))
    assert "add `id='(index)'`" in said(ranked)


def test_a_long_block_of_comments_saved_on_windows(read):
    assert edges_of(read(("# a note \n" * 60 + CLEAN).replace("\n", "\r\n"))) == EXPECTED


@pytest.mark.parametrize("name", ["€", "§§¶", "Ж0"])
def test_valid_utf8_is_never_taken_for_another_encoding(read, name):
    assert read(f"a,{name}\n").ids == ["a", name]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_text_full_of_symbols_is_decoded_as_it_was_written(encoding):
    symbols = "€§¶™©®±÷°¿«»†•…‰ab" + ("" if encoding == "cp1252" else "←∑√★♥✓😀Ж東")
    rng = np.random.default_rng(0)
    for _ in range(500):
        text = ",".join("".join(rng.choice([*symbols], rng.integers(1, 7))) for _ in "ab") + "\n"
        assert File("e.csv", Path("e.csv"), text.encode(encoding)).text == text


@pytest.mark.parametrize(
    ("encoding", "name"), [("cp1251", "Жора"), ("shift_jis", "東京"), ("utf-16-le", "zoë")]
)
def test_a_named_encoding_serves_edges_and_nodes(read, encoding, name):
    files = f"source,target\na,{name}\n", f"id,x\n{name},{name}\na,b\n"
    graph = read(*(text.encode(encoding) for text in files), encoding=encoding)
    assert (graph.ids, graph.nodes["x"][0]) == ([name, "a"], name)


@pytest.mark.parametrize("encoding", [None, "utf-8", "klingon"])
def test_text_that_cannot_be_decoded_asks_for_the_encoding(read, encoding):
    with pytest.raises(SeesawError, match="`encoding"):
        read("a,東京、大阪\n".encode("shift_jis"), encoding=encoding)


def test_notes_name_arguments_and_never_take_a_users_text_for_one(read):
    graph = read("source,target,`by` {x}\na,b,1\nb,a,2\nb,c,3\n", "id,part\na,train\nb,test\n")
    assert all(isinstance(note, Note) for note in graph.notes)
    assert "--" not in said(graph)
    worded = {note.code: in_flags(note) for note in graph.notes}
    assert "'`by` {x}'. Name one with --weight " in worded["ignored-columns"]
    assert "--ignore part " in worded["split-column"]
    assert "--drop-unlisted leaves" in worded["unlisted-nodes"]
