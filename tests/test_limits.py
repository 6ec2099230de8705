"""Inputs past a limit are refused with the cause, and nothing in a file is run."""

import gzip
import io
import pickle
import zipfile

import numpy as np
import pandas as pd
import polars as pl
import pytest
from PIL import Image

import seesaw
from seesaw import limits
from seesaw.features.content import read_content

ENTITY = '<?xml version="1.0"?><!DOCTYPE g [<!ENTITY a "aa">]><graphml><graph>&a;</graph></graphml>'


def zipped(name, content):
    with zipfile.ZipFile(archive := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as file:
        file.writestr(name, content)
    return archive.getvalue()


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("e.csv", lambda: "a,b\n" + "x" * (limits.MOST_LINE_CHARACTERS + 9), "Line 2 .* longer"),
        ("e.csv", lambda: "a," * limits.MOST_COLUMNS + "b\n", "100,000 columns"),
        ("e.csv.gz", lambda: gzip.compress(bytes(1 << 23)), "unpacks to more than"),
        ("e.xlsx", lambda: zipped("sheet.xml", bytes(1 << 23)), "unpacks to more than"),
        ("e.npz", lambda: zipped("a.npy", bytes(1 << 23)), "unpacks to more than"),
        ("e.xlsx", lambda: zipped("sheet.xml", ENTITY), "entities"),
        ("g.graphml", lambda: ENTITY, "XML entity"),
        ("g.gexf", lambda: "<gexf>" + "<a>" * 200, "nests more than 100"),
        ("g.gml", lambda: "graph [ " * 200, "nests more than 100"),
        ("g.json", lambda: "[" * 200 + "]" * 200, "nests more than 100"),
        ("g.json", lambda: "[" * 100_000, "nests more than 100"),
        (
            "m.mtx",
            lambda: f"%%MatrixMarket matrix coordinate pattern general\n{10**12} 5 1\n1 2",
            "GB",
        ),
        ("g.pkl", lambda: pickle.dumps([("a", "b")], 0), "not a table"),
    ],
)
def test_a_file_past_a_limit(tmp_path, monkeypatch, name, content, message):
    monkeypatch.setattr(limits, "_ALWAYS_UNPACKED", 1 << 20)
    made = content()
    (tmp_path / name).write_bytes(made.encode() if isinstance(made, str) else made)
    with pytest.raises(seesaw.SeesawError, match=message):
        seesaw.read(tmp_path / name)


def test_a_huge_index_is_refused_and_not_allocated():
    with pytest.raises(seesaw.SeesawError, match="the limit is 10,000,000"):
        seesaw.read([("a", "b")], features={"a": [10**12], "b": []})


def test_an_image_past_the_limit_is_named_and_not_decoded(tmp_path, monkeypatch):
    monkeypatch.setattr("seesaw.features.content.MOST_PIXELS", 99)
    for side in (9, 10):
        Image.new("L", (side, side)).save(tmp_path / f"{side}.png")
    nodes = pd.DataFrame({"id": [*"ab"], "photo": [f"{tmp_path}/9.png", f"{tmp_path}/10.png"]})
    content = read_content(seesaw.read([("a", "b")], nodes=nodes), "photo")
    assert [bool(item) for item in content.items] == [True, False]
    assert "megapixels" in content.notes[0]


@pytest.fixture
def container(tmp_path, monkeypatch):
    """A process that holds 100 MB, in a group under one that is limited to 300 MB."""

    def enter(line, file):
        (tmp_path / "cgroup").write_text(line)
        (tmp_path / "status").write_text("Name:\tpython\nRssAnon:\t  102400 kB\n")
        (tmp_path / file).parent.mkdir(parents=True)
        (tmp_path / file).write_text(f"{300 << 20}\n")
        monkeypatch.setattr(limits, "_PROCESS", tmp_path)
        monkeypatch.setattr(limits, "_CGROUPS", tmp_path)

    return enter


@pytest.mark.parametrize(
    "layout",
    [("0::/pod/job", "pod/memory.max"), ("4:memory:/pod/job", "memory/pod/memory.limit_in_bytes")],
)
def test_a_containers_limit_counts(container, layout):
    container(*layout)
    assert limits.memory_left() == 200 << 20


def test_work_that_cannot_fit_is_refused_before_it_starts(container, graph, cache, tmp_path):
    container("0::/pod", "pod/memory.max")
    for work in (
        lambda: seesaw.embed(graph, dim=100_000),
        lambda: seesaw.embed(graph, length=100_000),
        lambda: seesaw.compare(graph, "label", methods="gcn:dim=20000"),
        lambda: seesaw.study("paradigms", graph, "label", methods="gcn:dim=200000"),
    ):
        with pytest.raises(
            seesaw.SeesawError, match=r"GB of memory, and 0\.(1[5-9]|2[0-4]?) GB are left"
        ):
            work()
    assert not cache.exists()
    pl.DataFrame({"a": np.zeros(10**7, np.int8), "b": 1}).write_parquet(tmp_path / "e.parquet")
    with pytest.raises(seesaw.SeesawError, match="allow more memory"):
        seesaw.read([("a", "b")], nodes=tmp_path / "e.parquet")
