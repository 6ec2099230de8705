"""Choosing from portfolio.toml the methods that `compare` tries when it is given no names."""

import tomllib
from importlib.resources import files
from typing import cast

import numpy as np

from seesaw.automl.evaluation import Evaluator
from seesaw.automl.leaderboard import Entry
from seesaw.automl.size import is_large
from seesaw.data.examples.rows import RowExamples
from seesaw.engine.suitability import suited
from seesaw.method.base import Method
from seesaw.method.tables import are_seldom_zero
from seesaw.tasks.base import Task
from seesaw.tasks.label_target import LabelSupervision
from seesaw.tasks.links.supervision import LinkSupervision
from seesaw.tasks.links.targets import PAIR_METRICS

DEFAULT_SECONDS = 300.0
# Quick, and with nothing to download.
DEMO = ("mlp", "label-propagation", "deepwalk", "walk-gcn", "gcn", "graph-linear")
SHOP_DEMO = ("majority", "trees", "table-trees", "table-linear")

# For images the attributes already come from the first encoder, so another one is tried. This one
# has learned from captions, and so knows more than the objects of ImageNet.
SECOND_IMAGE_ENCODER = "clip"

_FEW_LABELS = 0.1  # of the nodes
_MANY_EXAMPLES = 40_000  # with more, a first model learns from a sample
_MANY_TO_RANK = 20_000  # nodes; with more, the full reranker may not finish
_RARE = 0.1  # of the largest class's size

MethodNames = tuple[str, ...]
Facts = dict[str, bool]


def to_try(task: Task) -> tuple[MethodNames, MethodNames]:
    """Return the core methods and the further ones."""
    if task.supervision.known_links:
        return _for_links(
            cast(LinkSupervision, task.supervision), ranks=task.metric not in PAIR_METRICS
        )
    weights = task.supervision.example_weights(1)
    facts = {"rare classes": weights is not None and np.min(weights) < _RARE * np.max(weights)}
    facts["many examples"] = len(task.supervision.train) > _MANY_EXAMPLES
    facts["a million examples"] = len(task.supervision.train) > 1_000_000
    if (graph := task.examples.graph) is None:
        return _for_tables(task, facts)
    dataset = graph.dataset
    facts["directed"] = graph.directed
    facts["timed edges"] = dataset is not None and dataset.edge_times is not None
    if task.examples.predicts == "edge labels":
        return listed("edge-labels", facts)
    if task.until is not None:
        return listed("timed-nodes", facts)
    if is_large(graph.adjacency):
        return listed("large-types" if dataset else "large", facts)
    has_few = len(task.supervision.train) < _FEW_LABELS * graph.num_nodes
    plain = listed("few-labels" if has_few else "many-labels", facts)
    if dataset is None:
        return plain
    core, further = listed("types", facts)
    if dataset.node_types.n_unique() == 1:
        every = dict.fromkeys((*plain[0], *further, *plain[1]))
        further = tuple(name for name in every if name not in core)
    return core, further


def _for_tables(task: Task, facts: Facts) -> tuple[MethodNames, MethodNames]:
    examples = cast(RowExamples, task.examples)
    is_number = not task.target.classes
    facts |= {
        "very many examples": len(task.supervision.train) > 5 * _MANY_EXAMPLES,
        "absolute errors": task.metric == "mae",
        "amounts": is_number and task.target.least is not None,
        "seasons": bool(examples.rules.get("last-year")),
    }
    # Encoding every row's cells once more is then worth its time only for their words.
    facts["text or fewer examples"] = "text" in examples.table.roles.values() or (
        not facts["very many examples"]
    )
    if is_number and examples.rules and examples.rules["scale"][0] in examples.cells.columns:
        labels = cast(LabelSupervision, task.supervision)
        if are_seldom_zero(labels.train_labels, labels.target):
            return listed("levels", facts)
        if facts["amounts"]:
            return listed("amounts", facts)
    return listed("columns" if examples.sees_own_row else "tables", facts)


def _for_links(supervision: LinkSupervision, *, ranks: bool) -> tuple[MethodNames, MethodNames]:
    links, holds_out = supervision.links, supervision.holds_out
    facts = {
        "directed": not links.is_symmetric,
        "attributes": links.known_at is not None,
        "timed edges": links.records.times is not None,
        "sparse": links.is_sparse,
        "dense": not links.is_sparse,
        "repeats": links.has_repeats,
        "repeats among many": links.has_repeats and links.nodes > _MANY_TO_RANK,
        "sequences": holds_out in ("last", "latest of each"),
        "no sequences": holds_out in ("random", "latest"),
        "one relation": len(links.asked) == 1,
        "pairs of one relation": len(links.asked) == 1 and not ranks,
    }
    if links.is_timed:
        return listed("next-links", facts)
    if links.relations > 1:
        return listed("relations", facts)
    if links.is_bipartite:
        return listed("recommendations" if ranks else "bipartite-pairs", facts)
    return listed("lists" if ranks else "pairs", facts)


def listed(kind: str, facts: Facts) -> tuple[MethodNames, MethodNames]:
    """Return the core and the further methods of a kind of task, less those that do not suit it."""
    lists = tomllib.loads(files(__package__).joinpath("portfolio.toml").read_text("utf-8"))[kind]

    def suited(entries: list[str]) -> MethodNames:
        parts = (entry.partition(" if ") for entry in entries)
        return tuple(name for name, _, fact in parts if not fact or facts[fact])

    return suited(lists["core"]), suited(lists["further"])


def adapted(name: str, method: Method, evaluator: Evaluator) -> Entry:
    """Return an entry whose settings suit the graph's size and the bound on parameters."""
    data, bound = evaluator.setup.data, evaluator.max_parameters
    method = suited(evaluator.setup, method)
    settings: dict[str, object] = {}
    if data.raw and data.raw.content.kind == "image" and "encoder" in method.setting_names:
        method = method.with_settings({"encoder": SECOND_IMAGE_ENCODER})
    if is_large(data.adjacency):
        method, settings = method.scaled(data.nodes, evaluator.supervision)
    if bound and "dim" in method.setting_names:
        for dim in (64, 32, 16, 8, 4):
            if 1.2 * method.least_parameters(data) > bound:
                settings["dim"] = dim
                method = method.with_settings(settings)
    return evaluator.entry(name, method, settings)
