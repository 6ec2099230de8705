"""Whole searches on a graph whose matrices are held elsewhere. Plain objects stand in for Ray."""

import gzip
from contextlib import nullcontext
from dataclasses import dataclass, field, replace

import cloudpickle
import numpy as np
import polars as pl
import pytest
import scipy.sparse as sp
from conftest import planted_tables

import seesaw
from seesaw.arrays import undirected
from seesaw.data.io import assembly, bulk
from seesaw.data.io.options import ReadOptions
from seesaw.data.io.spread import blocks
from seesaw.data.io.spread.reader import read_spread
from seesaw.data.schema import describe_schema
from seesaw.engine.executors import Executor
from seesaw.features.data import Data
from seesaw.features.neighbours import Neighbours
from seesaw.features.structure import degree_profile
from seesaw.remote import RemoteEdges, RemoteRows
from seesaw.runtime import Runtime


@dataclass
class HeldRows(RemoteRows):
    held: object

    def __post_init__(self):
        self.shape = self.held.shape

    def __getitem__(self, rows):
        return self.held[rows]

    def __matmul__(self, dense):
        return HeldRows(self.held @ dense)


@dataclass
class HeldEdges(RemoteEdges):
    held: object
    shards: list = field(compare=False)
    address: str = field(default="", compare=False)

    def __post_init__(self):
        self._own = Neighbours(self.held, Runtime(1))
        RemoteEdges.__init__(self, self.shards)

    def sums(self, values, times):
        return self._own.sums(values)

    def means(self, values):
        return HeldRows(self._own.means(values.held))

    def on_parts(self, work, *arguments):
        turns = np.arange(self.shape[0]) % 7
        masks = (sp.diags_array(np.float32(mask)) for mask in (turns == 0, turns > 0))
        return [work(sp.csr_array(mask @ self.held), *arguments) for mask in masks]

    def rows_of(self, pieces):
        pieces = list(pieces)
        return HeldRows(sp.vstack(pieces, "csr") if sp.issparse(pieces[0]) else np.vstack(pieces))


class HereCluster:
    """Does all the work at once, in this process. What is shared makes a journey as on Ray."""

    machines = 3

    def is_needed(self, needed):
        return True

    def blocks(self, pieces, work):
        rows = list(self.share(pieces)())
        return [work(pl.concat(rows[first : first + 2])) for first in range(0, len(rows), 2)]

    def share(self, value):
        return cloudpickle.loads(cloudpickle.dumps(value))

    def start(self, work, *arguments):
        return work(*arguments)

    def start_parts(self, count, work, *arguments):
        return list(work(*arguments))

    def fetch(self, held):
        return held

    def shards(self, recipes, bounds):
        rows, facts = zip(*(build(pieces) for build, pieces in recipes), strict=True)
        return HeldEdges(sp.vstack(rows, "csr"), facts)


@pytest.fixture(autouse=True)
def short_files_are_long(monkeypatch):
    for name, value in {"_LONG_BYTES": 1000, "_HEAD_BYTES": 1000, "_PIECE_BYTES": 1500}.items():
        monkeypatch.setattr(bulk, name, value)
    monkeypatch.setattr(bulk, "_ROWS_AT_ONCE", 200)
    monkeypatch.setattr(bulk, "_HEAD_ROWS", 50)
    monkeypatch.setattr("seesaw.data.io.spread.reader._HASH_BYTES_AT_ONCE", 5000)


def both_readings(folder, edges, **options):
    """Write the edge lists, and return their graph as it is spread and as it is read here."""

    def written(frame, name="edges"):
        frame.write_csv(path := folder / f"{name}.csv")
        return path

    if isinstance(edges, dict):
        edges = {key: written(own, f"list{n}") for n, (key, own) in enumerate(edges.items())}
    else:
        edges = list(map(written, edges, "abc")) if isinstance(edges, list) else written(edges)
    return read_spread(edges, ReadOptions(**options), HereCluster()), seesaw.read(edges, **options)


class InOnePlace(Executor):
    def shards_for(self, needed):
        return self

    def train(self, network, data, supervision, seed, runtime):
        data = Data(data.adjacency.held, data.attributes[:])
        return network.train(data, supervision, seed, replace(runtime, shards=None))


@pytest.mark.parametrize("kind", ["classes", "numbers from text", "no attributes", "types"])
def test_the_default_search_runs_and_its_model_serves_the_same(kind, tmp_path, monkeypatch):
    monkeypatch.setattr("seesaw.automl.search.Search._next_tuner", lambda *_: None)
    monkeypatch.setattr("seesaw.automl.bagging.Bagging.of", lambda *_: None)
    edges, nodes, features = planted_tables()
    if kind == "numbers from text":
        rows = pl.int_range(300)
        note = pl.format("{} w{} w{} w{}", "label", rows % 50, rows % 70, rows % 110)
        nodes = nodes.with_columns(note=note, label=rows % 3 + rows / 1000)
    options = {"features": features} if kind in ("classes", "types") else {"directed": True}
    if kind == "types":
        edges = edges.with_columns(type=np.resize(["cites", "likes"], len(edges)))
        nodes = nodes.with_columns(kind=np.resize(["book", "film"], len(nodes)))
        options |= {"node_type": "kind", "edge_type": "type"}
    remote, graph = both_readings(tmp_path, edges, nodes=nodes, **options)
    monkeypatch.setattr("seesaw.api.comparing.executor_at", lambda *_: nullcontext(InOnePlace()))
    (result := seesaw.compare(remote, "label", time=1e4, seeds=1, threads=1)).save(tmp_path / "o")
    rows = {row["method"]: row for row in result.summary["leaderboard"]}
    assert {rows[name]["status"] for name in ("sign", "sage", "fastrp")} == {"ok"}
    assert "failed" not in {row["status"] for row in rows.values()}
    assert rows["deepwalk"]["notes"] == ["it needs the whole graph on one machine"]
    assert result.summary["delivered"]["test"] > 0.8
    assert ("ignores the types of edges" in rows["sign"]["notes"]) == (kind == "types")
    served = seesaw.load(tmp_path / "o").predict(graph).select(pl.selectors.float())
    np.testing.assert_allclose(served, result.predictions.select(served.columns), atol=1e-4)


def test_all_else_refuses_such_a_graph(tmp_path):
    edges, nodes, _ = planted_tables()
    remote = both_readings(tmp_path, edges, nodes=nodes)[0]
    for call in (
        lambda: seesaw.embed(remote),
        lambda: seesaw.inspect(remote),
        lambda: seesaw.communities(remote),
        lambda: seesaw.compare(remote, links=True),
        lambda: seesaw.compare(remote, "label", inductive=True),
        remote.to_networkx,
    ):
        with pytest.raises(seesaw.SeesawError, match="spread over a cluster"):
            call()


def untidy(kind):
    """Return edges with weights, loops, repeats and unlisted ends, and the options to read them."""
    rng = np.random.default_rng(0)
    ends = pl.DataFrame(rng.integers(90, size=(1500, 2)) + np.arange(1500)[:, None] // 50)
    edges = ends.rename({"column_0": "source", "column_1": "target"})
    edges = edges.with_columns(weight=rng.integers(4, size=1500))
    nodes = pl.DataFrame({"id": range(5, 125), "size": rng.normal(size=120)})
    of_kinds = {"user": nodes, "item": nodes[:70]}
    typed = edges.with_columns(type=rng.choice(["buys", "views"], 1500))
    named = edges.rename({"source": "user", "target": "item"})
    sides = rng.choice(list(of_kinds), (2, 1500))
    return {
        "weighted": (edges, {"nodes": nodes}),
        "directed": (edges, {"nodes": nodes, "directed": True}),
        "unweighted, dropping": (edges.drop("weight"), {"nodes": nodes, "drop_unlisted": True}),
        "bipartite": (named, {"nodes": nodes.rename({"id": "item"}), "bipartite": True}),
        "bipartite, with sides in the ids": (
            named,
            {"nodes": nodes.with_columns(id=pl.format("item:{}", "id")), "bipartite": True},
        ),
        "types of edges": (typed, {"nodes": nodes, "edge_type": "type", "directed": True}),
        "kinds in columns": (
            typed.with_columns(source_type=sides[0], target_type=sides[1]),
            {"nodes": of_kinds, "edge_type": "type", "drop_unlisted": True},
        ),
        "several files": (
            [edges[:900], edges[900:910].drop("weight"), edges[910:]],
            {"nodes": nodes},
        ),
        "triples": (
            {("user", "buys", "item"): edges[:800], ("user", "knows", "user"): edges[800:]},
            {"nodes": of_kinds},
        ),
    }[kind]


@pytest.mark.parametrize(
    "kind",
    [
        *("weighted", "directed", "unweighted, dropping", "bipartite"),
        *("bipartite, with sides in the ids", "types of edges", "kinds in columns"),
        *("several files", "triples"),
    ],
)
def test_each_kind_of_graph_is_spread_as_it_would_be_read_here(kind, tmp_path):
    edges, options = untidy(kind)
    spread, whole = both_readings(tmp_path, edges, **options)
    assert spread.ids == whole.ids
    assert spread.nodes.equals(whole.nodes)
    assert spread.reading == whole.reading
    assert not (spread.adjacency.held != undirected(whole.adjacency)).nnz
    assert not (spread.adjacency.sample != whole.adjacency).nnz  # which here is all of it
    assert [note for note in spread.notes if note.code != "spread"] == list(whole.notes)
    assert describe_schema(spread) == describe_schema(whole)
    np.testing.assert_allclose(*(degree_profile(g.adjacency) for g in (spread, whole)), atol=1e-6)


def test_this_process_reads_few_more_rows_than_there_are_nodes(tmp_path, monkeypatch):
    heights, link = [], assembly._linked
    counting = lambda *given, **more: heights.append(len(given[1])) or link(*given, **more)  # noqa: E731
    monkeypatch.setattr(assembly, "_linked", counting)
    edges, nodes, _ = planted_tables()
    both_readings(tmp_path, pl.concat([edges] * 5), nodes=nodes)
    assert heights[0] < len(nodes) + 150 < 5 * len(edges) == heights[1]


def test_ids_that_share_a_hash_are_never_taken_for_one_node(tmp_path, monkeypatch):
    hashes = blocks.hashes
    monkeypatch.setattr(
        blocks, "hashes", lambda keys, seed=0: hashes(keys, seed) >> 56 * (1 - seed)
    )
    edges, nodes, _ = planted_tables()
    assert both_readings(tmp_path, edges, nodes=nodes)[0] is None


def test_a_graph_with_times_is_read_here(tmp_path):
    edges, nodes, _ = planted_tables()
    edges = edges.with_row_index("time")
    assert both_readings(tmp_path, edges, nodes=nodes, edge_time="time")[0] is None


@pytest.mark.parametrize(
    "form", ["plain", "gzip", "parquet", "title, semicolons and CRLF", "quoted"]
)
def test_a_long_file_gives_the_same_edges_in_pieces(form, tmp_path):
    (edges, nodes, _), path = planted_tables(), tmp_path / "edges"
    text = edges.write_csv(quote_style="always" if form == "quoted" else "never")
    if form.startswith("title"):
        text = "Our export\r\n\r\n" + text.replace(",", ";").replace("\n", "\r\n")
    path.write_bytes(gzip.compress(text.encode()) if form == "gzip" else text.encode())
    if form == "parquet":
        edges.write_parquet(path)
    spread, whole = (
        read_spread(path, ReadOptions(nodes), HereCluster()),
        seesaw.read(edges, nodes=nodes),
    )
    assert spread.ids == whole.ids
    assert not (spread.adjacency.held != whole.adjacency).nnz


@pytest.mark.parametrize("row", ["n1,", "source,target", "n1,n2,n3"])
def test_a_file_with_an_odd_row_is_left_to_the_reader_that_can_name_it(row, tmp_path):
    (edges, nodes, _), path = planted_tables(), tmp_path / "edges.csv"
    path.write_text(f"{edges.write_csv()}{row}\nn5,n6\n")
    assert read_spread(path, ReadOptions(nodes), HereCluster()) is None
    if row == "n1,":
        with pytest.raises(seesaw.SeesawError, match=f"empty on line {len(edges) + 2}"):
            seesaw.read(path, nodes=nodes)
