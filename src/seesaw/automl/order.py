"""The learned orders of methods, and the statistics of a task that choose and change one.

`python -m benchmarks.portfolio` writes order.json, which has one order for each regime.
"""

import json
from collections.abc import Collection
from importlib.resources import files

import numpy as np

from seesaw.arrays import Sparse
from seesaw.data.graph import Graph
from seesaw.remote import RemoteEdges
from seesaw.tasks.base import Task
from seesaw.tasks.links.targets import PAIR_METRICS

PLAIN = ("few labels", "many labels")  # of the nodes of a plain graph
# A task is in the first of these that holds for it.
REGIMES = (
    *("tables", "next links", "relations", "lists", "pairs", "history", "types", "large"),
    *PLAIN,
)
LARGE_NODES = 50_000

_FEW_LABELS = 0.1  # of the nodes
_RARE = 0.1  # of the largest class's size
# A setting that holds one of these is tried only where the statistic holds.
_CONDITIONS = {
    "dir-sage": "directed",
    "directed=": "directed",
    "balance=": "rare classes",
    "reranker:attributes=": "described",
}


def statistics(graph: Graph, task: Task) -> set[str]:
    """Return which of a few quick statistics hold for a graph and its training cases."""
    if links := task.supervision.known_links:
        found = {
            "next links": links.is_timed,
            "relations": links.relations > 1,
            "lists": task.metric not in PAIR_METRICS,
            "pairs": True,
            "described": links.described is not None,
        }
    else:
        weights, labels = task.supervision.case_weights(1), len(task.supervision.train)
        found = {
            "tables": bool(graph.examples),
            "history": task.until is not None or task.predicts == "edge labels",
            "types": graph.dataset is not None,
            "large": is_large(graph.adjacency),
            "few labels": labels < _FEW_LABELS * graph.num_nodes,
            "many labels": labels >= _FEW_LABELS * graph.num_nodes,
            "directed": graph.directed,
            "rare classes": weights is not None and np.min(weights) < _RARE * np.max(weights),
        }
    return {name for name, holds in found.items() if holds}


def is_large(adjacency: Sparse) -> bool:
    return adjacency.shape[0] > LARGE_NODES or isinstance(adjacency, RemoteEdges)


def regime(facts: Collection[str]) -> str:
    return next(name for name in REGIMES if name in facts)


def suits(setting: str, facts: Collection[str]) -> bool:
    return all(fact in facts for word, fact in _CONDITIONS.items() if word in setting)


def learned_order(facts: Collection[str]) -> list[str]:
    orders = json.loads(files(__package__).joinpath("order.json").read_bytes())
    return [setting for setting in orders[regime(facts)] if suits(setting, facts)]
