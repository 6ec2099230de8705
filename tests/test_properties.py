"""What must hold for any graph, tried on seeded random ones with awkward ids."""

import numpy as np
import polars as pl
import pytest
from conftest import edges_of, link_task

import seesaw
from seesaw.data.io.writers import write_table
from seesaw.tasks.base import Question
from seesaw.tasks.catalogue import make_task
from seesaw.tasks.splits import Splitting

PIECES = [*"ab07,;|#%'\"=+-@<>&.é東", "NA", "null", "a b", "x\ty", "1.0", "9" * 22]
pytestmark = pytest.mark.parametrize("seed", range(20))


def random_tables(seed):
    rng = np.random.default_rng(seed)
    ids = sorted({"".join(rng.choice(PIECES, rng.integers(1, 4))) for _ in range(70)})
    ends = rng.choice(ids, (2, 150))
    edges = {"source": ends[0], "target": ends[1], "weight": rng.integers(1, 9, 150) / 4}
    nodes = {
        "id": rng.permutation(ids),
        "label": rng.choice(["NA", "=1", "a, b c", None], len(ids)).tolist(),
        "year": rng.integers(2000, 2012, len(ids)).astype(str),
    }
    return pl.DataFrame(edges), pl.DataFrame(nodes)


def contents(graph):
    return edges_of(graph), dict(zip(graph.ids, graph.nodes["label", "year"].rows(), strict=True))


@pytest.mark.parametrize("ending", ["csv", "parquet"])
def test_write_then_read_is_the_identity(seed, ending, tmp_path):
    edges, nodes = random_tables(seed)
    write_table(edges, tmp_path / f"e.{ending}")
    write_table(nodes, tmp_path / f"n.{ending}")
    again = seesaw.read(tmp_path / f"e.{ending}", nodes=tmp_path / f"n.{ending}")
    assert again.ids == nodes["id"].to_list()
    assert contents(again) == contents(seesaw.read(edges, nodes=nodes))


def test_through_networkx_and_back_is_the_identity(seed):
    edges, nodes = random_tables(seed)
    graph = seesaw.read(edges, nodes=nodes, directed=bool(seed % 2))
    assert contents(seesaw.read(graph.to_networkx())) == contents(graph)


def test_row_order_changes_nothing(seed):
    edges, nodes = random_tables(seed)
    mixed = [table.sample(fraction=1, shuffle=True, seed=seed) for table in (edges, nodes)]
    assert contents(seesaw.read(mixed[0], nodes=mixed[1])) == contents(
        seesaw.read(edges, nodes=nodes)
    )


def test_new_names_and_another_order_of_edges_give_the_same_vectors(seed, cache):
    edges, nodes = random_tables(seed)
    names = {name: f"n{index}" for index, name in enumerate(nodes["id"].shuffle(seed))}
    renamed = seesaw.read(
        edges.reverse().with_columns(pl.col("source", "target").replace_strict(names)),
        nodes=nodes.with_columns(pl.col("id").replace_strict(names)),
    )
    vectors = [
        seesaw.embed(graph, dim=8, walks=1, threads=1).vectors
        for graph in (seesaw.read(edges, nodes=nodes), renamed)
    ]
    assert np.array_equal(*vectors)


@pytest.mark.parametrize("splitting", [Splitting(), Splitting("year"), Splitting(groups="year")])
def test_node_splits_part_the_labelled_nodes(seed, splitting):
    edges, nodes = random_tables(seed)
    question = Question("label", "multiclass", splitting=splitting)
    task = make_task(seesaw.read(edges, nodes=nodes), question, seed)
    together = sorted([*task.supervision.train, *task.supervision.val, *task.test])
    assert together == nodes["label"].is_not_null().arg_true().to_list()


def test_link_splits_are_disjoint(seed):
    graph = seesaw.read(random_tables(seed)[0])
    task = link_task(graph, seed)
    pairs = np.vstack([task.supervision.train, task.supervision.val.pairs, task.test.pairs])
    assert len({frozenset(pair) for pair in pairs.tolist()}) == len(pairs)
    linked = np.r_[
        np.ones(len(task.supervision.train)), task.supervision.val.linked, task.test.linked
    ]
    assert np.array_equal(graph.adjacency[pairs[:, 0], pairs[:, 1]] > 0, linked)
