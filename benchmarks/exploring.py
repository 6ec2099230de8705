"""Communities beside igraph's, and planted anomalies: python -m benchmarks.exploring TASKS

igraph is GPL, so it runs in an environment of its own.
"""

import argparse
import tempfile
from dataclasses import replace
from itertools import combinations
from pathlib import Path

import numpy as np
import polars as pl
import scipy.sparse as sp
from sklearn.metrics import roc_auc_score

import seesaw
from benchmarks.common import print_table, read_task, run_process, store
from benchmarks.speed.peers import command_of
from seesaw.arrays import as_csr

GRAPHS = "cora", "amazon_photo", "actor", "twitch_engb", "squirrel_filtered"
_CLIQUE, _CANDIDATES = 15, 50


def planted(graph: seesaw.Graph, seed: int) -> tuple[seesaw.Graph, dict[str, np.ndarray]]:
    """Plant anomalies as Ding et al. 2019 do, each kind in about 2.5% of the nodes.

    Random nodes are joined into cliques of 15. Others take the attributes of the furthest of 50.
    """
    rng, nodes = np.random.default_rng(seed), graph.num_nodes
    count = _CLIQUE * max(round(0.025 * nodes / _CLIQUE), 1)
    joined, swapped = rng.permutation(nodes)[: 2 * count].reshape(2, -1)
    pairs = np.array(
        [pair for group in joined.reshape(-1, _CLIQUE) for pair in combinations(group, 2)]
    )
    added = sp.coo_array((np.ones(len(pairs)), tuple(pairs.T)), (nodes, nodes))
    features, rows = sp.csr_array(graph.features), np.arange(nodes)
    for node in swapped:
        others = rng.choice(nodes, _CANDIDATES, replace=False)
        rows[node] = others[
            np.linalg.norm(features[others].toarray() - features[[node]].toarray(), axis=1).argmax()
        ]
    adjacency = as_csr(graph.adjacency.maximum(added + added.T))
    return replace(graph, adjacency=adjacency, features=graph.features[rows]), {
        "structure": joined,
        "attributes": swapped,
    }


def aucs(graph: seesaw.Graph, seed: int) -> dict[str, float]:
    """Return the ROC-AUC of each kind against the untouched nodes."""
    changed, kinds = planted(graph, seed)
    found = pl.DataFrame({"id": graph.ids}).join(
        seesaw.anomalies(changed, label="label"), "id", maintain_order="left"
    )
    scores = found["score"].to_numpy()
    usual = np.delete(scores, np.concatenate(list(kinds.values())))
    return {
        kind: roc_auc_score([0] * len(usual) + [1] * len(nodes), np.r_[usual, scores[nodes]])
        for kind, nodes in kinds.items()
    }


def row(folder: Path) -> list[str]:
    graph = read_task(folder)
    with tempfile.TemporaryDirectory() as scratch:
        np.save(
            path := Path(scratch, "edges.npy"), np.transpose(sp.triu(graph.adjacency).nonzero())
        )
        theirs = run_process(*command_of("igraph"), path).report["modularity"]
    seeds = pl.DataFrame([aucs(graph, seed) for seed in (1, 2, 3)]).mean().row(0, named=True)
    found = {
        "modularity": seesaw.communities(graph, label="label").modularity,
        "igraph": theirs,
        **seeds,
    }
    store("exploring", {folder.name: {name: round(value, 3) for name, value in found.items()}})
    return [folder.name, *(f"{value:.3f}" for value in found.values())]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tasks", type=Path)
    header = ["", "modularity", "igraph's", "AUC, structure", "AUC, attributes"]
    print_table(header, (row(parser.parse_args().tasks / name) for name in GRAPHS))
