"""Benchmarks by name. No test downloads anything: the loaders' fetch is replaced."""

import json
import pickle
import shutil
import sys

import numpy as np
import pytest
import scipy.sparse as sp

import seesaw
from seesaw.data.datasets.benchmarks import BENCHMARKS

RING = sp.csr_array(np.roll(np.eye(6, dtype=np.float32), 1, axis=1))
LABELS = np.array([0, 0, 0, 1, 1, 1])


@pytest.fixture(autouse=True)
def data(tmp_path, monkeypatch):
    def offline(*arguments, **options):
        raise OSError("no network")

    from torch_geometric.datasets import (
        Amazon,
        CitationFull,
        Coauthor,
        Flickr,
        Planetoid,
        WikipediaNetwork,
    )

    for loader in (Amazon, CitationFull, Coauthor, Flickr, Planetoid, WikipediaNetwork):
        monkeypatch.setattr(loader, "download", offline)
    monkeypatch.setenv("SEESAW_DATA", str(tmp_path / "data"))
    monkeypatch.setattr(
        "seesaw.data.datasets.benchmarks.user_data_path", lambda name: tmp_path / "home"
    )
    return tmp_path / "data"


def raw_folder(data, name):
    (data / BENCHMARKS[name].folder).mkdir(parents=True)
    return data / BENCHMARKS[name].folder


def write_citation_archive(path):
    matrices = {"adj": RING, "attr": sp.csr_array(np.eye(6, 4, dtype=np.float32))}
    parts = ("data", "indices", "indptr", "shape")
    np.savez(
        path,
        labels=LABELS,
        **{f"{k}_{p}": getattr(m, p) for k, m in matrices.items() for p in parts},
    )


def assert_is_the_ring(graph):
    assert (graph.num_nodes, graph.num_edges, graph.features.shape) == (6, 6, (6, 4))
    assert graph.nodes["label"].to_list() == list("000111")
    assert graph.split is None


@pytest.mark.parametrize(
    ("name", "nodes", "arcs", "columns", "classes"),
    [
        ("cora", 2708, 10556, 1433, 7),
        ("citeseer", 3327, 9104, 3703, 6),
        ("pubmed", 19717, 88648, 500, 3),
        ("dblp", 17716, 105734, 1639, 4),
        ("amazon-computers", 13752, 491722, 767, 10),
        ("amazon-photo", 7650, 238162, 745, 8),
        ("coauthor-cs", 18333, 163788, 6805, 15),
        ("coauthor-physics", 34493, 495924, 8415, 5),
        ("squirrel", 5201, 396706, 2089, 5),
    ],
)
def test_counts_match_the_papers(shared, monkeypatch, name, nodes, arcs, columns, classes):
    monkeypatch.setenv("SEESAW_DATA", str(shared / "pyg"))
    before = set((shared / "pyg").rglob("*"))
    graph = seesaw.read(name)
    assert (graph.features.shape, 2 * graph.num_edges) == ((nodes, columns), arcs)
    assert graph.nodes["label"].n_unique() == classes
    if name in ("cora", "citeseer", "pubmed"):
        sizes = dict(graph.nodes[graph.split].value_counts().rows())
        assert (sizes["train"], sizes["val"], sizes["test"]) == (20 * classes, 500, 1000)
    assert set((shared / "pyg").rglob("*")) == before


def test_cora_full_on_cora_ml_which_has_its_format(shared, data):
    shutil.copy(shared / "pyg/cora_ml/raw/cora_ml.npz", raw_folder(data, "cora-full") / "cora.npz")
    assert seesaw.read("cora-full").features.shape == (2995, 2879)


def test_cora_full_layout(data):
    write_citation_archive(raw_folder(data, "cora-full") / "cora.npz")
    assert_is_the_ring(seesaw.read("cora-full"))


def test_flickr_layout_leaves_its_own_split_aside(data):
    raw = raw_folder(data, "flickr")
    sp.save_npz(raw / "adj_full.npz", RING + RING.T)
    np.save(raw / "feats.npy", np.eye(6, 4))
    (raw / "class_map.json").write_text(json.dumps(dict(enumerate(LABELS.tolist()))))
    (raw / "role.json").write_text(json.dumps({"tr": [0, 1, 3], "va": [2], "te": [4, 5]}))
    assert_is_the_ring(seesaw.read("flickr"))


@pytest.mark.parametrize("name", BENCHMARKS)
def test_a_failed_download_says_which_files_to_put_where(data, name):
    with pytest.raises(seesaw.SeesawError, match="no network") as raised:
        seesaw.read(name)
    assert str(data / BENCHMARKS[name].folder) in str(raised.value)
    assert all(file in str(raised.value) for file in BENCHMARKS[name].files)


@pytest.mark.parametrize("writable", [True, False])
def test_a_download_is_kept(data, monkeypatch, writable):
    downloads = []

    def download(loader):
        downloads.append(write_citation_archive(loader.raw_paths[0]))

    monkeypatch.setattr("torch_geometric.datasets.CitationFull.download", download)
    if not writable:
        data.write_text("not a folder")
    assert_is_the_ring(seesaw.read("dblp"))
    assert_is_the_ring(seesaw.read("dblp"))
    assert len(downloads) == 1
    assert (data / "dblp/raw/dblp.npz").exists() == writable


def test_a_planetoid_file_that_would_run_code_is_refused(data, tmp_path):
    class MakesAFolder:
        def __reduce__(self):
            return shutil.os.mkdir, (str(tmp_path / "ran"),)

    raw = raw_folder(data, "cora")
    for file in BENCHMARKS["cora"].files:
        (raw / file).write_bytes(pickle.dumps(MakesAFolder()))
    with pytest.raises(seesaw.SeesawError, match="asks to run"):
        seesaw.read("cora")
    assert not (tmp_path / "ran").exists()


def test_a_missing_extra_gives_the_install_command(monkeypatch):
    monkeypatch.setitem(sys.modules, "torch_geometric", None)
    with pytest.raises(seesaw.SeesawError, match=r"pip install '\.\[benchmarks\]'"):
        seesaw.read("cora")
