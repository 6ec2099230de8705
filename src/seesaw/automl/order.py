"""The learned order of methods for the labels of a plain graph, and what changes it.

`python -m benchmarks.portfolio` writes order.json, which has one order for each regime.
"""

import json
from collections.abc import Collection
from importlib.resources import files

import numpy as np

from seesaw.data.graph import Graph
from seesaw.tasks.base import Task

_FEW_LABELS = 0.1  # of the nodes
_RARE = 0.1  # of the largest class's size
# A setting that holds one of these is tried only where the statistic holds.
_CONDITIONS = {"dir-sage": "directed", "directed=": "directed", "balance=": "rare classes"}


def statistics(graph: Graph, task: Task) -> set[str]:
    """Return which of a few quick statistics hold for a graph and its training labels."""
    weights, labels = task.supervision.case_weights(1), len(task.supervision.train)
    found = {
        "directed": graph.directed,
        "rare classes": weights is not None and np.min(weights) < _RARE * np.max(weights),
        "few labels": labels < _FEW_LABELS * graph.num_nodes,
    }
    return {name for name, holds in found.items() if holds}


def regime(facts: Collection[str]) -> str:
    return "few labels" if "few labels" in facts else "many labels"


def suits(setting: str, facts: Collection[str]) -> bool:
    return all(fact in facts for word, fact in _CONDITIONS.items() if word in setting)


def learned_order(graph: Graph, task: Task) -> list[str]:
    facts = statistics(graph, task)
    orders = json.loads(files(__package__).joinpath("order.json").read_bytes())
    return [setting for setting in orders[regime(facts)] if suits(setting, facts)]
