"""A graph and a question, made ready for trials."""

from dataclasses import dataclass
from importlib.metadata import version
from typing import Any

import numpy as np
import polars as pl

from seesaw.catalogue.recipes import (
    Recipe,
    aggregates,
    reads_attributes,
    reads_edges,
)
from seesaw.errors import SeesawError, examples
from seesaw.features.attributes import Attributes, build_attributes
from seesaw.graph import Graph, as_text
from seesaw.runtime import Progress, Runtime
from seesaw.tasks.links import LinkTask, link_task
from seesaw.tasks.nodes import NodeTask, node_task
from seesaw.training.data import Data

_LABEL_NAMES = ("label", "labels", "class", "target", "y")
_COPY_AGREEMENT = 0.98
_LEAST_NODES_TO_SUSPECT = 20


@dataclass(frozen=True)
class Setup:
    graph: Graph
    attributes: Attributes
    data: Data
    notes: tuple[str, ...]  # the graph's own notes, then the task's and the attributes'

    def obstacle(self, recipe: Recipe) -> str | None:
        """Why the recipe can't run on this graph, if it can't."""
        if not reads_edges(recipe):
            return "the nodes have no attributes" if self.attributes.is_stand_in else None
        return None if self.data.adjacency.nnz else "the graph has no edges"

    def caveats(self, recipe: Recipe) -> list[str]:
        """What the recipe ignores of the input, or has to do without."""
        stand_in = self.attributes.is_stand_in
        found = {
            "ignores the edges": not reads_edges(recipe),
            "ignores the attributes": not reads_attributes(recipe) and not stand_in,
            "uses degrees for want of attributes": reads_attributes(recipe) and stand_in,
            "aggregates along edges both ways": self.graph.directed and aggregates(recipe),
        }
        return [caveat for caveat, holds in found.items() if holds]


def for_nodes(
    graph: Graph, label: str | None, seed: int, progress: Progress, metric: str | None = None
) -> tuple[Setup, NodeTask]:
    label = label or graph.label
    if label is None:
        choices = [column for column, role in graph.roles.items() if role != "split"]
        raise SeesawError(
            "There are no labels to predict. "
            + (
                f"Name their column with --label: {examples(choices, 10)}."
                if choices
                else "Give a node table with --nodes, and name its column of labels with --label."
            )
        )
    task = node_task(graph, label, seed, metric)
    return _setup(graph, [label], [*task.notes, *_label_copies(graph, task)], progress), task


def for_links(graph: Graph, seed: int, progress: Progress) -> tuple[Setup, LinkTask]:
    task = link_task(graph, seed)
    return _setup(graph, *_suspected_labels(graph, list(task.notes)), progress, task), task


def without_task(graph: Graph, progress: Progress) -> Setup:
    return _setup(graph, *_suspected_labels(graph, []), progress)


def provenance(graph: Graph, seeds: range, runtime: Runtime) -> dict[str, Any]:
    """What a stored result says of the run that made it."""
    return {
        "graph": {"name": graph.name, "nodes": graph.num_nodes, "edges": graph.num_edges},
        "seeds": list(seeds),
        "threads": runtime.threads,
        "versions": {name: version(name) for name in ("seesaw-graph", "torch", "numba", "numpy")},
    }


def _setup(
    graph: Graph,
    leave_out: list[str],
    notes: list[str],
    progress: Progress,
    links: LinkTask | None = None,
) -> Setup:
    adjacency = links.adjacency if links else graph.adjacency
    attributes = build_attributes(graph, leave_out, adjacency)
    notes = [*notes, *attributes.notes]
    for note in notes:
        progress.note(note)
    return Setup(graph, attributes, Data(adjacency, attributes.matrix), (*graph.notes, *notes))


def _suspected_labels(graph: Graph, notes: list[str]) -> tuple[list[str], list[str]]:
    """The columns to keep out of the attributes when no label is named, and the notes with why."""
    suspects = [c for c in graph.nodes.columns if c.lower() in _LABEL_NAMES and c != graph.label]
    suspects = [column for column in suspects if graph.roles.get(column) != "ignored"]
    warnings = [
        f"Warning: column {column!r} looks like a label, so it is not an attribute. "
        "Rename it if it should be one."
        for column in suspects
    ]
    return suspects + ([graph.label] if graph.label else []), notes + warnings


def _label_copies(graph: Graph, task: NodeTask) -> list[str]:
    """A warning for each column whose value on a validation node tells its label."""
    known = task.known
    chance = np.bincount(known.val_labels).max() / len(known.val)
    if len(known.train) + len(known.val) < _LEAST_NODES_TO_SUSPECT or chance == 1:
        return []
    warnings = []
    for column, role in graph.roles.items():
        if column == task.label or role not in ("number", "category", "text"):
            continue
        cells = pl.DataFrame({"value": as_text(graph.nodes[column]), "label": task.labels})
        usual = cells[known.train].group_by("value").agg(guess=pl.col("label").mode().min())
        tried = cells[known.val].join(usual, on="value")
        right = (tried["label"] == tried["guess"]).sum() / len(known.val)
        if right >= chance + _COPY_AGREEMENT * (1 - chance):
            warnings.append(
                f"Warning: column {column!r} gives away the label. If it won't be known when you "
                f"predict, add --ignore {column}."
            )
    return warnings
