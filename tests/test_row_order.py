"""The order of a file's rows changes no split and no link model."""

import numpy as np
import polars as pl
import pytest
from conftest import link_task, planted_tables

import seesaw
from seesaw.tasks.base import Question
from seesaw.tasks.catalogue import make_task
from seesaw.tasks.splits import Splitting

EDGES, NODES, FEATURES = planted_tables()
NODES = NODES.drop("split").with_columns(
    size=FEATURES[:, 0].round(1) + 0.05,
    tags=pl.col("label") + pl.Series(["", "|big"] * 150),
    team=pl.Series([None if row % 9 == 0 else f"t{row % 40}" for row in range(300)]),
)


def shuffled(seed, with_nodes=True):
    edges, nodes = (table.sample(fraction=1, shuffle=True, seed=seed) for table in (EDGES, NODES))
    return seesaw.read(edges, nodes=nodes if with_nodes else None)


@pytest.mark.parametrize(
    "question",
    [
        *(Question(label) for label in ("label", "size", "tags")),
        Question("label", splitting=Splitting(groups="team")),
    ],
    ids=["classes", "numbers", "several labels", "groups"],
)
def test_a_split_of_nodes(question):
    def parts(graph):
        task, ids = make_task(graph, question, 0), np.array(graph.ids)
        stopping = np.flatnonzero(task.without_held_out(0).origin >= 0)[
            task.without_held_out(0).in_training.val
        ]
        return [set(ids[rows]) for rows in (task.supervision.val, task.test, stopping)]

    assert parts(shuffled(1)) == parts(shuffled(2))


def test_a_split_of_edges():
    first, second = (np.array(g.ids)[link_task(g, 0).selection] for g in (shuffled(1), shuffled(2)))
    assert np.array_equal(first, second)


@pytest.mark.parametrize("method", ["pair-trees", "gcn:dim=8:epochs=9", "deepwalk:dim=8"])
def test_a_link_model_in_training_and_in_serving(method):
    graphs = [shuffled(seed, with_nodes=False) for seed in (1, 2)]
    first, second = (
        seesaw.compare(graph, links=True, methods=method, seeds=1, threads=1) for graph in graphs
    )
    assert first.predictions.sort(pl.all()).equals(second.predictions.sort(pl.all()))
    assert second.predictions["source"].unique(maintain_order=True).to_list() == graphs[1].ids
    assert second.embedding.ids == graphs[1].ids
    rows = [graphs[0].ids.index(name) for name in graphs[1].ids]
    assert np.array_equal(first.embedding.vectors[rows], second.embedding.vectors)
    served = first.model.predict(graphs[1], pairs=first.predictions[:, :2], threads=1)
    np.testing.assert_allclose(served["score"], first.predictions["score"], atol=1e-6)
