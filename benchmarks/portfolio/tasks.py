"""The tasks that the order is learned on. No test label of a public split is ever read."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl

import seesaw
from benchmarks import planted
from benchmarks.common import read_task


@dataclass(frozen=True)
class Task:
    graph: str  # tasks on one graph are left out together
    read: Callable[[Path], "seesaw.Graph"]
    label: str = "label"
    train: float = 0.5  # a share of the labels, or a count
    val: float = 0.2


def _shared(name: str, **more) -> Task:
    return Task(name, lambda data: read_task(data / "tasks" / name), **more)


def _named(name: str, **more) -> Task:
    return Task(name, lambda _: seesaw.read(name), **more)


def _directed_wiki(data: Path) -> "seesaw.Graph":
    folder = data / "tasks" / "wikispeedia"
    nodes = pl.read_csv(folder / "nodes.csv").drop("text")
    return seesaw.read(folder / "edges.csv", nodes=nodes, directed=True)


def _blogs(data: Path) -> "seesaw.Graph":
    path = data / "as-found" / "formats" / "polblogs.gml"
    return seesaw.read(path, directed=True, ignore=["label", "source"])


def _planted(name: str, _: Path) -> "seesaw.Graph":
    return planted.graph(name, 3000, seed=0)


TASKS = {
    "cora, few": _named("cora", train=140, val=500),
    "cora": _named("cora"),
    "citeseer, few": _named("citeseer", train=120, val=500),
    "citeseer": _named("citeseer"),
    "pubmed, few": _named("pubmed", train=60, val=500),
    "cora-ml, 10%": _named("cora-ml", train=0.1, val=0.1),
    "amazon_photo": _shared("amazon_photo"),
    "actor": _shared("actor"),
    "squirrel_filtered": _shared("squirrel_filtered"),
    "squirrel_filtered, 10%": _shared("squirrel_filtered", train=0.1, val=0.1),
    "tolokers": _shared("tolokers"),
    "airports_europe": _shared("airports_europe"),
    "twitch_engb": _shared("twitch_engb"),
    "twitch_engb, days": _shared("twitch_engb", label="days"),
    "facebook_pages": _shared("facebook_pages"),
    "wikispeedia": _shared("wikispeedia"),
    "wikispeedia, arrows alone": Task("wikispeedia", _directed_wiki, train=0.2),
    "polblogs": Task("polblogs", _blogs, "value", train=0.1),
    **{f"planted {name}": Task(name, partial(_planted, name)) for name in planted.KINDS},
    "planted communities, few": Task("communities", partial(_planted, "communities"), train=60),
}


def redrawn(task: Task, data: Path, seed: int = 0) -> "seesaw.Graph":
    """Return the graph with a new split of the cases outside its own test set."""
    graph = task.read(data)
    is_free = graph.nodes[task.label].is_not_null()
    if graph.split:
        is_free &= graph.nodes[graph.split].ne_missing("test")
    free = np.random.default_rng(seed).permutation(is_free.arg_true())
    train, val = (int(n if n > 1 else n * len(free)) for n in (task.train, task.val))
    marks = np.full(graph.num_nodes, None)
    marks[free], marks[free[: train + val]], marks[free[:train]] = "test", "val", "train"
    column = graph.split or "split"
    nodes = graph.nodes.with_columns(pl.Series(column, marks.tolist(), pl.String))
    return replace(graph, nodes=nodes, split=column, roles={**graph.roles, column: "split"})
