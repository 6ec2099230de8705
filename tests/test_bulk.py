"""A long file read from its bytes must give the very graph, notes and errors of the slow way."""

import numpy as np
import polars as pl
import pytest
import scipy.sparse as sp

import seesaw
from seesaw.arrays import as_csr, undirected
from seesaw.data.io import bulk, numbering
from seesaw.data.merging import build_adjacency

NAMES = ["a", "node_007", "é" * 4, "exactly8", "x" * 16, "a-long-name-with-many-words-in-it"]
PAIRS = np.random.default_rng(0).integers(900, size=(3000, 2))
LINES = [[f"{NAMES[node % 6]}{node // 6 or ''}" for node in pair] for pair in PAIRS]


@pytest.fixture(autouse=True)
def small_pieces(monkeypatch):
    monkeypatch.setattr(bulk, "_PIECE_BYTES", 5000)
    monkeypatch.setattr(bulk, "_HEAD_BYTES", 2000)


def text(header="source,target\n", layout="{0},{1}\n", late="", end=""):
    rows = [layout.format(*line, index % 7 + 0.5) for index, line in enumerate(LINES)]
    return header + "".join(rows[:2000]) + late + "".join(rows[2000:]) + end


def outcome(path, **options):
    try:
        graph = seesaw.read(path, **options)
    except seesaw.SeesawError as error:
        return str(error)
    return graph.ids, graph.notes, graph.adjacency.toarray().tolist()


def both_ways(content, tmp_path, monkeypatch, **options):
    """Whether the fast way was taken, once it is seen to agree with the slow one."""
    path = tmp_path / "edges.txt"
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    expected, slow = outcome(path, **options), []
    monkeypatch.setattr(bulk, "_LONG_BYTES", 0)
    opener = seesaw.data.io.reader.open_source
    monkeypatch.setattr(
        "seesaw.data.io.reader.open_source",
        lambda file, format: slow.append(len(file.content) > 9000) or opener(file, format),
    )
    assert outcome(path, **options) == expected
    return not any(slow)


@pytest.mark.parametrize(
    ("content", "options"),
    [
        (text(), {}),
        (text(), {"directed": True}),
        (text(), {"bipartite": True}),
        (text(header=""), {}),
        (text(header="\ufeff"), {}),
        (text(header="\ufefftarget,source\n"), {}),
        (text(header="# A crawl\n# From\tTo\n", layout="{0}\t{1}\n"), {}),
        (text(header="", layout="{0} {1}\n"), {}),
        (text().replace("\n", "\r\n"), {}),
        (text().rstrip(), {}),
        (text(end="\n\n"), {}),
        (text("when;to;from\n", "{2};{0};{1}\n"), {}),
        (text("source,weight,target\n", "{0},{2},{1}\n"), {}),
        (text("source,target,weight\n", "{0},{1},{2}\n", "a,b,0\n"), {}),
    ],
    ids=range(14),
)
def test_a_plain_file_is_read_the_fast_way(content, options, tmp_path, monkeypatch):
    assert both_ways(content, tmp_path, monkeypatch, **options)


@pytest.mark.parametrize(
    "late",
    [
        *('"a,b",c\n', "a , b\n", "a,\n", "a\n", "a,b,c\n", "a,b,\n", "\n", "# a,b\n", "'=a,b\n"),
        *("source,target\n", "a\0,b\n", "a,b\rc,d\n", "a,\u00a0b\n"),
    ],
)
def test_an_odd_line_far_down_sends_it_the_slow_way(late, tmp_path, monkeypatch):
    assert not both_ways(text(late=late), tmp_path, monkeypatch)


@pytest.mark.parametrize("weight", ["-1", "", "x", "nan", "1,5"])
def test_so_does_an_odd_weight(weight, tmp_path, monkeypatch):
    content = text("source;target;weight\n", "{0};{1};{2}\n", f"a;b;{weight}\n")
    assert not both_ways(content, tmp_path, monkeypatch)


@pytest.mark.parametrize("mark", "#%")
def test_so_does_a_comment_where_the_first_column_is_no_end(mark, tmp_path, monkeypatch):
    content = text("when,source,target\n", "{2},{0},{1}\n", f"{mark} of,two,parts\n")
    assert not both_ways(content, tmp_path, monkeypatch)


@pytest.mark.parametrize("options", [{}, {"target": "item"}])
def test_so_do_ids_that_start_out_like_row_numbers(options, tmp_path, monkeypatch):
    rows = (f"u{row % 1000},i{row % 37},{row % 5},x\n" for row in range(3000))
    content = "id,item,rating,note\n" + "".join(rows)
    assert not both_ways(content, tmp_path, monkeypatch, **options)


def test_so_does_another_encoding(tmp_path, monkeypatch):
    content = text().replace("é", "e").encode() + "é,b\n".encode("cp1252")
    assert not both_ways(content, tmp_path, monkeypatch)


@pytest.mark.parametrize("odd", ["plain", "a\nb", "a\x1fb", "a\x1fb\nc", "a\0", 'a"b'])
def test_a_long_frame_is_numbered_in_order_of_first_appearance(odd, monkeypatch):
    monkeypatch.setattr(numbering, "MANY_EDGES", 0)
    lines = [*LINES, ["a", odd]]
    ids, ends = numbering.number_ends(*pl.DataFrame(lines, orient="row"))
    assert ids.to_list() == list(dict.fromkeys(cell for line in lines for cell in line))
    assert np.array(ids.to_list(), object)[ends].tolist() == lines


@pytest.mark.parametrize("many", [0, 10**6], ids=["kernel", "scipy"])
@pytest.mark.parametrize("directed", [False, True])
def test_merging_against_sets(directed, many, monkeypatch):
    monkeypatch.setattr("seesaw.data.merging.MANY_EDGES", many)
    pairs = 97 * np.random.default_rng(0).integers(30, size=(500, 2))
    records = [(a, b) for a, b in pairs.tolist() if a != b]
    arcs, expected = set(records), np.zeros((3000, 3000), bool)
    expected[tuple(np.transpose(records))] = 1
    matrix, notes = build_adjacency(*pairs.T, None, 3000, directed=directed)
    assert np.array_equal(matrix.toarray(), expected if directed else expected | expected.T)
    assert sp.csr_array(matrix.copy()).has_canonical_format
    assert notes[1] == f"Merged {len(records) - len(arcs)} repeated edges."
    mutual = sum((b, a) in arcs for a, b in arcs) // 2
    assert directed or notes[2].startswith(f"Merged {mutual} pairs")


def test_a_tiny_weight_beside_large_ones_is_mirrored_too():
    matrix = as_csr(sp.csr_array([[0, 1, 1e-25], [1, 0, 1], [0, 1, 0]]))
    assert undirected(matrix)[2, 0] == np.float32(1e-25)


def test_more_edges_than_32_bit_indices_hold_are_refused():
    ends = np.broadcast_to(np.int32(0), 2**30)
    with pytest.raises(seesaw.SeesawError, match="1,073,741,824 edges"):
        build_adjacency(ends, ends, None, 1, directed=False)
