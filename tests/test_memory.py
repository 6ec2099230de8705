"""Past a bound on memory, arrays go to mapped files, and the results stay the same."""

import gzip
import os
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.sparse as sp
from conftest import planted_tables
from test_bulk import LINES, outcome, text

import seesaw
from seesaw import limits, mapped
from seesaw.arrays import as_csr, undirected
from seesaw.data import columns, memory
from seesaw.data.io import bulk
from seesaw.data.io import files as opened
from seesaw.data.merging import build_adjacency

on_linux = pytest.mark.skipif(sys.platform != "linux", reason="arrays are mapped only there")


def file_behind(array):
    for line in Path("/proc/self/maps").read_text().splitlines():
        start, end = (int(each, 16) for each in line.split()[0].split("-"))
        if start <= array.ctypes.data < end:
            return "".join(line.split(maxsplit=5)[5:])
    raise AssertionError("it is nowhere")


@pytest.mark.parametrize(
    ("size", "count"),
    [("4GB", 4e9), ("1.5 g", 1.5e9), ("512MiB", 2**29), ("600mb", 6e8), (2e9, 2e9), (1e16, 1e16)],
)
def test_a_size_as_people_write_it(size, count):
    assert limits.as_bytes(size) == count


@pytest.mark.parametrize("size", ["4", "lots", "-4GB", "4,5GB", "100MB", float("nan")])
def test_another_size_is_refused(size):
    with pytest.raises(seesaw.SeesawError, match="written like 4GB"):
        seesaw.read([("a", "b")], memory=size)


@on_linux
def test_large_arrays_go_to_files_that_leave_no_trace(cache):
    with memory.within_memory(limits._held()["RssAnon"] + 10**8, 1e15):
        before = limits._held()["RssAnon"]
        small = mapped.zeros(1000, int)
        large = [mapped.copied(np.broadcast_to(n, 10**6)) for n in range(30)]
        assert not mapped.zeros((1000, 1000), float).any()
        assert limits._held()["RssAnon"] - before < 5e7
    assert str(cache) not in file_behind(small) + file_behind(mapped.zeros(10**6, int))
    assert all(file_behind(array).startswith(str(cache)) for array in large)
    assert [array.mean() for array in large] == list(range(30))
    assert not list(cache.iterdir())
    del large
    assert str(cache) not in Path("/proc/self/maps").read_text()


@on_linux
def test_arrays_stay_in_memory_while_there_is_room(cache):
    with memory.within_memory(None, 1e15):
        assert file_behind(mapped.zeros(10**6, int)) in ("", "[heap]")


@on_linux
def test_a_disk_with_no_room_is_an_error_and_no_crash(cache, monkeypatch, tmp_path):
    with memory.within_memory(10**9, 1e15), pytest.raises(OSError, match=r"space|large"):
        mapped.zeros(2**57, np.int8)
    (tmp_path / "file").touch()
    monkeypatch.setenv("SEESAW_CACHE", os.fspath(tmp_path / "file"))
    with memory.within_memory(None, 1e15):  # which the user did not ask for
        assert not mapped.spills()
    with (
        pytest.raises(seesaw.SeesawError, match="Set SEESAW_CACHE"),
        memory.within_memory(10**12, 1e15),
    ):
        pass


@on_linux
def test_a_folder_counts_by_its_files(cache, tmp_path):
    with (tmp_path / "edge.csv").open("wb") as file:
        file.truncate(10**9)
    with memory.reading_from(10**10, [tmp_path]):
        assert mapped.spills()


def test_edges_with_a_time_zone_that_polars_lacks(tmp_path):
    when = pd.to_datetime(["2024-01-01T00:00+05:30"] * 2)
    pd.DataFrame({"source": [*"ab"], "target": [*"bc"], "at": when}).to_parquet(
        tmp_path / "e.parquet"
    )
    assert seesaw.read(tmp_path / "e.parquet").ids == [*"abc"]


@on_linux
def test_the_floats_of_a_node_table_lie_in_files_and_give_the_same(cache, monkeypatch, tmp_path):
    edges, nodes, features = planted_tables(nodes=3000, columns=6)
    floats = pl.DataFrame(np.asarray(features, np.float32))
    floats = floats.with_columns(pl.when(pl.nth(1) > -1).then(pl.nth(1)))
    nodes.hstack(floats).sample(fraction=1, shuffle=True, seed=0).write_parquet(
        path := tmp_path / "nodes.parquet"
    )
    options = {"methods": "sign-linear", "seeds": 1, "threads": 1}
    whole = seesaw.read(edges, nodes=path)
    expected = seesaw.compare(whole, "label", **options).predictions
    monkeypatch.setenv("SEESAW_CACHE", os.fspath(tmp_path / "bounded"))
    for module, name, value in [
        (memory, "_COPIES_OF_A_FILE", 10**9),
        (memory, "_BYTES_OF_A_NODE", 10**9),
        (memory, "_ARRAY_SHARE", 0),
        (mapped, "_ROWS_AT_ONCE", 1000),
        (mapped, "_LARGE_BYTES", 1000),
        (opened, "MEMORY_PER_BYTE", 10**9),  # so that the whole file would be refused
    ]:
        monkeypatch.setattr(module, name, value)
    graph = seesaw.read(edges, nodes=path, memory=limits._held()["RssAnon"] + 6e8)
    assert graph.nodes.equals(whole.nodes) and graph.nodes["column_1"].has_nulls()
    assert file_behind(graph.nodes["column_0"].to_numpy()).startswith(str(tmp_path))
    assert seesaw.compare(graph, "label", **options).predictions.equals(expected)


@on_linux
def test_what_streams_gives_the_same_and_the_rest_says_what_it_needs(cache, monkeypatch, tmp_path):
    edges, nodes, features = planted_tables(nodes=12_000, columns=90)
    streamed = "sign-linear:cases=500,mlp:epochs=9,label-propagation,fastrp:dim=96:hops=2"
    options = {"seeds": 1, "threads": 1, "train_only": True}
    graph = seesaw.read(edges, nodes=nodes, features=features)
    expected = seesaw.compare(graph, "label", methods=streamed, **options)
    monkeypatch.setenv("SEESAW_CACHE", os.fspath(tmp_path / "bounded"))
    monkeypatch.setattr(memory, "_BYTES_OF_A_NODE", 10**9)
    monkeypatch.setattr(memory, "_ARRAY_SHARE", 0)
    monkeypatch.setattr(mapped, "_ROWS_AT_ONCE", 1000)
    graph = seesaw.read(
        edges, nodes=nodes, features=features, memory=limits._held()["RssAnon"] + 6e8
    )
    found = seesaw.compare(graph, "label", methods=f"{streamed},deepwalk:dim=8000", **options)
    assert found.predictions.equals(expected.predictions)
    assert file_behind(seesaw.embed(graph, "fastrp:dim=96:hops=1").vectors).startswith(
        str(tmp_path)
    )
    *_, skipped = found.summary["leaderboard"]
    assert skipped["status"] == "skipped"
    assert skipped["notes"][0].startswith("it needs about 1.")
    assert limits.present_bound() == np.inf and not mapped.spills()


@on_linux
@pytest.mark.parametrize("directed", [False, True])
def test_weighted_edges_are_merged_in_runs_of_rows_as_they_are_at_once(
    directed, cache, monkeypatch
):
    rng = np.random.default_rng(0)
    sources, targets = (300 * rng.random((2, 5000)) ** 3).astype(np.int32)
    weights, dense = rng.integers(4, size=5000).astype(float), np.zeros((320, 320))
    np.add.at(dense, (sources, targets), weights * (sources != targets))
    monkeypatch.setattr(mapped, "_ENTRIES_AT_ONCE", 400)
    with memory.within_memory(10**12, 1e15):
        found, _ = build_adjacency(sources, targets, weights, 320, directed=directed)
        both_ways = undirected(found)
    assert np.array_equal(found.toarray(), dense if directed else np.maximum(dense, dense.T))
    assert np.array_equal(both_ways.toarray(), np.maximum(dense, dense.T))


def test_the_command_line_bounds_a_whole_command(run, files, cache):
    quick = "--label", "label", "--methods", "majority", "--memory", "1TB"
    assert run("compare", *files, *quick, "-o", "out")[0] == 0
    assert run("predict", "out", "--memory", "1TB", "-o", "p.csv")[0] == 0
    status, _, errors = run("inspect", *files, "--memory", "4")
    assert status == 2
    assert "--memory is '4'" in errors


@pytest.mark.parametrize(
    "content",
    [
        text('"source","target"\n', '"{0}","{1}"\n'),
        text("source;target;weight\r\n", "{0} ; {1};{2}\r\n", late="\r\n;;\r\n# half way\r\n"),
        text("", "{0}  {1} \n"),
        text(late='"a,b",\'=c\n').replace("\n", "\n\n"),
        text().replace("é", "e").encode() + "é,b\n".encode("cp1252"),
    ],
    ids=["quoted", "padded", "spaces", "empty rows", "windows"],
)
@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_an_untidy_file_that_does_not_fit_is_read_in_pieces(content, pack, tmp_path, monkeypatch):
    path = tmp_path / "edges.txt"
    path.write_bytes(pack(content if isinstance(content, bytes) else content.encode()))
    ids, _, matrix = outcome(path)
    for module, name, value in (
        (bulk, "_PIECE_BYTES", 5000),
        (bulk, "_HEAD_BYTES", 2000),
        (bulk, "_LONG_BYTES", 0),
    ):
        monkeypatch.setattr(module, name, value)
    for module in (bulk, limits):
        monkeypatch.setattr(module, "memory_left", lambda: 1000)
    assert outcome(path)[::2] == (ids, matrix)


def test_so_is_parquet(tmp_path, monkeypatch):
    frame = pl.DataFrame(LINES, ["a", "b"], orient="row").with_row_index("weight")
    frame.write_parquet(path := tmp_path / "edges.parquet")
    expected = outcome(path)
    for name in ("_HEAD_ROWS", "_ROWS_AT_ONCE"):
        monkeypatch.setattr(bulk, name, 700)
    for module in (bulk, limits):
        monkeypatch.setattr(module, "memory_left", lambda: 1000)
    assert outcome(path) == expected


@pytest.mark.parametrize("collides", [False, True])
def test_many_ids_are_found_by_their_hashes(collides, monkeypatch):
    monkeypatch.setattr(columns, "_MANY_IDS", 0)
    if collides:
        monkeypatch.setattr(pl.Series, "hash", lambda texts: texts.str.len_bytes().fill_null(0))
    found = columns.rows_of(pl.Series(["c", "a", "z", None, "a", "bb"]), ["a", "bb", "c"])
    assert found.tolist() == [2, 0, -1, -1, 0, 1]


def test_a_large_graph_is_reordered_as_scipy_would(monkeypatch):
    monkeypatch.setattr("seesaw.data.graph._MANY_ENTRIES", 0)
    rng = np.random.default_rng(0)
    dense = rng.random((200, 200)) * (rng.random((200, 200)) < np.linspace(0, 0.6, 200)[:, None])
    order = rng.permutation(200)
    found = seesaw.Graph(list(map(str, range(200))), as_csr(dense)).subgraph(order)
    assert found.ids == list(map(str, order))
    assert np.array_equal(found.adjacency.toarray(), dense.astype(np.float32)[order][:, order])
    assert sp.csr_array(found.adjacency.copy()).has_canonical_format


@pytest.mark.parametrize("asked", [{"label": "flag"}, {"edge_label": "flag"}])
def test_rows_whose_history_will_not_fit_are_refused_before_training(asked, monkeypatch):
    rows = np.arange(300)
    log = pl.DataFrame({"source": rows % 7, "target": rows % 11, "time": rows, "flag": rows % 2})
    monkeypatch.setattr("seesaw.automl.run._LEAST_BYTES_OF_A_ROW", 10**12)
    with pytest.raises(seesaw.SeesawError, match="learn from 300 rows: it needs about 300,000"):
        seesaw.compare(log, methods="majority", **asked)
