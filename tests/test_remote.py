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
from seesaw.data.columns import rows_of
from seesaw.data.io import bulk
from seesaw.data.io.merging import build_adjacency
from seesaw.data.io.options import ReadOptions
from seesaw.data.io.spreading import read_spread
from seesaw.engine.executors import Executor
from seesaw.features.data import Data
from seesaw.features.neighbours import Neighbours
from seesaw.remote import RemoteEdges, RemoteRows
from seesaw.runtime import Runtime


@dataclass
class HeldRows(RemoteRows):
    held: object

    def __post_init__(self):
        self.shape, self.is_sparse = self.held.shape, sp.issparse(self.held)

    def __getitem__(self, rows):
        return self.held[rows]

    def __matmul__(self, dense):
        return HeldRows(self.held @ dense)


@dataclass
class HeldEdges(RemoteEdges):
    held: object
    address: str = field(default="", compare=False)

    def __post_init__(self):
        self._own = own = Neighbours(self.held, Runtime(1))
        self.shape, self.nnz, self.sums = self.held.shape, self.held.nnz, own.sums
        self.degrees, self.strengths, self.mean_weight = own.degrees, own.strengths, own.mean_weight
        self.is_weighted, self.sample = False, self.on_shards(lambda part: part)[0]

    def means(self, values):
        return HeldRows(self._own.means(values.held))

    def on_shards(self, work, *arguments):
        turns = np.arange(self.shape[0]) % 7
        masks = (sp.diags_array(np.float32(mask)) for mask in (turns == 0, turns > 0))
        return [work(sp.csr_array(mask @ self.held), *arguments) for mask in masks]

    def rows_of(self, pieces):
        pieces = list(pieces)
        return HeldRows(sp.vstack(pieces, "csr") if sp.issparse(pieces[0]) else np.vstack(pieces))


class InOnePlace(Executor):
    def shards_for(self, needed):
        return self

    def train(self, network, data, supervision, seed, runtime):
        data = Data(data.adjacency.held, data.attributes[:])
        return network.train(data, supervision, seed, replace(runtime, shards=None))


@pytest.mark.parametrize("kind", ["classes", "numbers from text", "no attributes"])
def test_the_default_search_runs_and_its_model_serves_the_same(kind, tmp_path, monkeypatch):
    monkeypatch.setattr("seesaw.automl.search.Search._next_tuner", lambda *_: None)
    monkeypatch.setattr("seesaw.automl.bagging.Bagging.of", lambda *_: None)
    edges, nodes, features = planted_tables()
    if kind == "numbers from text":
        rows = pl.int_range(300)
        note = pl.format("{} w{} w{} w{}", "label", rows % 50, rows % 70, rows % 110)
        nodes = nodes.with_columns(note=note, label=rows % 3 + rows / 1000)
    graph = seesaw.read(edges, nodes=nodes, features=features if kind == "classes" else None)
    remote = replace(graph, adjacency=HeldEdges(graph.adjacency))
    monkeypatch.setattr("seesaw.api.comparing.executor_at", lambda *_: nullcontext(InOnePlace()))
    (result := seesaw.compare(remote, "label", time=1e4, seeds=1, threads=1)).save(tmp_path)
    rows = {row["method"]: row for row in result.summary["leaderboard"]}
    assert {rows[name]["status"] for name in ("sign", "sage", "fastrp")} == {"ok"}
    assert "failed" not in {row["status"] for row in rows.values()}
    assert rows["deepwalk"]["notes"] == ["it needs the whole graph on one machine"]
    assert result.summary["delivered"]["test"] > 0.8
    served = seesaw.load(tmp_path).predict(graph).select(pl.selectors.float())
    np.testing.assert_allclose(served, result.predictions.select(served.columns), atol=1e-4)


def test_all_else_refuses_such_a_graph(graph):
    remote = replace(graph, adjacency=HeldEdges(graph.adjacency))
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


class HereSpreader:
    """Parses the pieces in this process, after the file's description has made a journey."""

    def is_needed(self, needed):
        return True

    def spread(self, edges, ids, more):
        edges = cloudpickle.loads(cloudpickle.dumps(edges))  # as Ray sends it
        parts = [edges.parsed(piece)[0] for piece in edges.pieces()]
        sides = [pl.concat([part.side(end) for part in parts]) for end in (0, 1)]
        ids = more(ids.clear())
        matrix = build_adjacency(*(rows_of(s, ids) for s in sides), None, len(ids), directed=False)
        return HeldEdges(matrix[0]), {}


@pytest.fixture
def long_edges(monkeypatch):
    for name, value in {"_LONG_BYTES": 1000, "_HEAD_BYTES": 1000, "_PIECE_BYTES": 3000}.items():
        monkeypatch.setattr(bulk, name, value)
    monkeypatch.setattr(bulk, "_ROWS_AT_ONCE", 500)
    monkeypatch.setattr(bulk, "memory_left", lambda: 0)
    return planted_tables()[:2]


@pytest.mark.parametrize(
    "form", ["plain", "gzip", "parquet", "title, semicolons and CRLF", "quoted"]
)
def test_a_long_file_gives_the_same_edges_in_pieces(form, long_edges, tmp_path):
    (edges, nodes), path = long_edges, tmp_path / "edges"
    text = edges.write_csv(quote_style="always" if form == "quoted" else "never")
    if form.startswith("title"):
        text = "Our export\r\n\r\n" + text.replace(",", ";").replace("\n", "\r\n")
    path.write_bytes(gzip.compress(text.encode()) if form == "gzip" else text.encode())
    if form == "parquet":
        edges.write_parquet(path)
    spread, whole = (
        read_spread(path, ReadOptions(nodes), HereSpreader()),
        seesaw.read(edges, nodes=nodes),
    )
    assert spread.ids == whole.ids
    assert not (spread.adjacency.held != whole.adjacency).nnz


@pytest.mark.parametrize("row", ["n1,", "source,target", "n1,n2,n3"])
def test_a_file_with_an_odd_row_is_left_to_the_reader_that_can_name_it(row, long_edges, tmp_path):
    (edges, nodes), path = long_edges, tmp_path / "edges.csv"
    path.write_text(f"{edges.write_csv()}{row}\nn5,n6\n")
    assert read_spread(path, ReadOptions(nodes), HereSpreader()) is None
    if row == "n1,":
        with pytest.raises(seesaw.SeesawError, match=f"empty on line {len(edges) + 2}"):
            seesaw.read(path, nodes=nodes)
