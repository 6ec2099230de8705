"""Tiny, lopsided and degenerate graphs, of the kinds that break graph tools."""

import os
import subprocess
import sys

import numpy as np
import polars as pl
import pytest
import torch
from conftest import link_task

import seesaw
from seesaw.features.data import Data
from seesaw.method.catalogue import resolve
from seesaw.tasks.base import Question
from seesaw.tasks.catalogue import make_task


def ring(labels, **columns):
    count = len(labels)
    nodes = pl.DataFrame({"id": range(count), "label": labels, **columns})
    return seesaw.read([(i, (i + 1) % count) for i in range(count)], nodes=nodes)


@pytest.mark.parametrize("seed", range(5))
def test_on_a_path_of_four_validation_and_test_share_no_negative(seed):
    task = link_task(seesaw.read([("a", "b"), ("b", "c"), ("c", "d")]), seed)
    val, test = (tuple(part.pairs[~part.linked][0]) for part in (task.supervision.val, task.test))
    assert val != test
    assert {val, test} < {(0, 2), (0, 3), (1, 3)}


@pytest.mark.parametrize(
    "edges", [[("hub", i) for i in range(30)], [(0, 1), (1, 2), (2, 3)]], ids=["star", "path"]
)
def test_with_edges_held_out_every_node_keeps_its_row(edges):
    graph = seesaw.read(edges)
    methods = "deepwalk:dim=4,gcn:dim=4:epochs=4,pair-trees,adamic-adar"
    result = seesaw.compare(graph, links=True, methods=methods, seeds=1)
    assert set(result.leaderboard["status"]) == {"ok"}
    assert result.embedding.ids == graph.ids
    assert np.isfinite(result.embedding.vectors).all()


def test_a_clique_gets_a_message():
    with pytest.raises(seesaw.SeesawError, match="unlinked pairs"):
        link_task(seesaw.read([(a, b) for a in range(9) for b in range(a)]), 0)


def test_a_class_of_one_is_named_and_blank_is_no_class():
    graph = ring(["a"] * 20 + ["b"] * 20 + ["rare", None, "", " "])
    result = seesaw.compare(graph, "label", methods="label-propagation,sage:dim=4", seeds=1)
    assert result.model.classes == ["a", "b", "rare"]
    assert any("fewer than 3" in note and "'rare'" in note for note in result.summary["notes"])


@pytest.mark.parametrize("rare", [["yes"] * 10, ["x", "y"] * 10], ids=["two classes", "three"])
def test_at_400_to_1_the_majority_loses(rare):
    labels = ["no"] * 400 * len(rare) + rare
    graph = ring(labels, sign=[f"{label}!" for label in labels])
    board = seesaw.compare(
        graph, "label", methods="majority,linear", seeds=1, keep="sign"
    ).leaderboard
    assert board["method"][0] == "linear"
    assert board["test_mean"][1] <= 0.5 < board["test_mean"][0]


def test_no_walk_pair_joins_two_directed_pieces():
    graph = seesaw.read([("x", "y"), ("y", "x"), ("a", "b")], directed=True)
    data = Data(graph.adjacency, np.eye(4, dtype=np.float32))
    left, right = resolve("walk-gcn").loss(data, None, 0, "cpu").positive_pairs()
    met = {graph.ids[a] + graph.ids[b] for a, b in zip(left, right, strict=True)}
    assert met == {"xy", "yx", "xx", "yy", "ab"}


def test_a_ring_of_7_in_batches_of_2_equals_the_whole():
    graph = ring([*"aaabbbb"])
    supervision, everyone = make_task(graph, Question("label"), 0).supervision, np.arange(7)
    data = Data(graph.adjacency, np.eye(7, dtype=np.float32))
    loss = resolve("sage:batching=neighbours:roots=2").loss(data, supervision, 0, "cpu").eval()
    rows = torch.full((7, 128), torch.nan)
    for _ in range(4):
        draw = loss.batching.draw(everyone, loss.rng)
        rows[draw.chosen] = loss.network(draw.batch)
    torch.testing.assert_close(rows, loss.network(loss.batching.batch()))


STAGES = """
import sys, numpy, seesaw
from seesaw.kernels.walks import draw_walks, make_walker
from seesaw.store.keys import content_key
from seesaw.tasks.base import Question
from seesaw.tasks.catalogue import make_task

graph = seesaw.read("edges.csv", nodes="nodes.csv", ignore="split")
for seed in (1, 2):
    walks = draw_walks(make_walker(graph.adjacency, 2, 0.5), numpy.arange(300), 9, seed)
    tasks = [make_task(graph, Question("label", predicts=p), seed) for p in ("labels", "links")]
    parts = [part for task in tasks for part in (task.test, task.supervision.val)]
    print(*map(content_key, (walks, *parts)))
"""


def test_the_seed_alone_decides_splits_and_walks(files):
    def keys(number):
        settings = dict.fromkeys(
            ("PYTHONHASHSEED", "NUMBA_NUM_THREADS", "POLARS_MAX_THREADS"), number
        )
        return subprocess.check_output(
            [sys.executable, "-c", STAGES], env=os.environ | settings
        ).split()

    assert keys("1") == (others := keys("3"))
    assert len(set(others)) == 10
