"""A graph and a question, made ready for trials."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from importlib.metadata import version
from typing import Any

from seesaw.catalogue.recipes import (
    Recipe,
    aggregates,
    is_sampled,
    parts_of,
    reads_attributes,
    reads_edges,
    tuned_parts,
)
from seesaw.errors import SeesawError, examples
from seesaw.features.attributes import Attributes, build_attributes
from seesaw.features.content import Encoders, raw_columns, read_content
from seesaw.graph import Graph
from seesaw.runtime import Runtime
from seesaw.tasks.links import LinkTask, link_task
from seesaw.tasks.nodes import NodeTask, node_task
from seesaw.training.data import Data, Raw
from seesaw.trials.leaks import label_copies, suspected_labels
from seesaw.trials.raw import frozen_stage


@dataclass(frozen=True)
class Needs:
    """What is going to run, so that nothing is encoded in vain."""

    recipes: list[Recipe]
    encoders: Encoders
    runtime: Runtime


@dataclass(frozen=True)
class Setup:
    graph: Graph
    leave_out: list[str]  # columns that must not be attributes
    attributes: Attributes
    data: Data
    notes: tuple[str, ...]  # the graph's own notes, then the task's and the attributes'
    links: bool

    @property
    def lacks_attributes(self) -> bool:
        return self.attributes.is_stand_in and not self._has_images

    @property
    def _has_images(self) -> bool:
        return any(r == "image" and c not in self.leave_out for c, r in self.graph.roles.items())

    def obstacle(self, recipe: Recipe) -> str | None:
        """Why the recipe can't run on this graph, if it can't."""
        if self.links and (tuned_parts(recipe) or is_sampled(recipe)):
            return "fine-tuning and sampled batches serve labels, not links"
        if tuned_parts(recipe) and self.data.raw is None:
            return "the nodes have no text or images"
        if not reads_edges(recipe):
            return (
                "the nodes have no attributes"
                if self.lacks_attributes and not tuned_parts(recipe)
                else None
            )
        return None if self.data.adjacency.nnz else "the graph has no edges"

    def caveats(self, recipe: Recipe) -> list[str]:
        """What the recipe ignores of the input, or has to do without."""
        found = {
            "ignores the edges": not reads_edges(recipe),
            "ignores the attributes": not reads_attributes(recipe) and not self.lacks_attributes,
            "uses degrees for want of attributes": _reads_matrix(recipe) and self.lacks_attributes,
            "aggregates along edges both ways": self.graph.directed and aggregates(recipe),
        }
        return [caveat for caveat, holds in found.items() if holds]


def for_nodes(
    graph: Graph, label: str | None, seed: int, needs: Needs, metric: str | None = None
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
    return _setup(graph, [label], [*task.notes, *label_copies(graph, task)], needs), task


def for_links(graph: Graph, seed: int, needs: Needs) -> tuple[Setup, LinkTask]:
    task = link_task(graph, seed)
    leave_out, warnings = suspected_labels(graph)
    return _setup(graph, leave_out, [*task.notes, *warnings], needs, task), task


def without_task(graph: Graph, needs: Needs) -> Setup:
    return _setup(graph, *suspected_labels(graph), needs)


def with_needs(setup: Setup, needs: Needs) -> Setup:
    """The same graph and label, encoded in another way."""
    return _setup(setup.graph, setup.leave_out, [], needs)


def provenance(graph: Graph, seeds: range, runtime: Runtime) -> dict[str, Any]:
    """What a stored result says of the run that made it."""
    return {
        "graph": {"name": graph.name, "nodes": graph.num_nodes, "edges": graph.num_edges},
        "seeds": list(seeds),
        "threads": runtime.threads,
        "versions": {name: version(name) for name in ("seesaw-graph", "torch", "numba", "numpy")},
    }


def _reads_matrix(recipe: Recipe) -> bool:
    """Whether some part reads the encoded attributes, and not the raw column."""
    return any(reads_attributes(part) and not tuned_parts(part) for part in parts_of(recipe))


def _setup(
    graph: Graph,
    leave_out: list[str],
    notes: list[str],
    needs: Needs,
    links: LinkTask | None = None,
) -> Setup:
    def tell(more: Iterable[str]) -> None:
        for note in more:
            if note not in told:
                told.append(note)
                runtime.progress.note(note)

    told: list[str] = []
    runtime, data = needs.runtime, Data(links.adjacency if links else graph.adjacency, None)
    tell(notes)
    tuned = [part for recipe in needs.recipes for part in tuned_parts(recipe)]
    if tuned and not links and (columns := raw_columns(graph, leave_out)):
        content = read_content(graph, columns[0])
        others = build_attributes(graph, [*leave_out, columns[0]], None, needs.encoders, runtime)
        raw = Raw(
            content,
            needs.encoders.backbone(content.kind),
            None if others.is_stand_in else others.matrix,
        )
        data = replace(data, raw=raw)
        tell([f"Fine-tuning reads column {columns[0]!r}.", *content.notes])
        # This pass keeps the lower layers' output too, so it goes before any plain encoding.
        for part in tuned:
            tell(frozen_stage(part, data, runtime)[2])
    is_read = any(map(_reads_matrix, needs.recipes))
    attributes = build_attributes(
        graph, leave_out, data.adjacency, needs.encoders if is_read else None, runtime
    )
    tell(attributes.notes if is_read else [])
    data = replace(data, attributes=attributes.matrix)
    return Setup(graph, leave_out, attributes, data, (*graph.notes, *told), links is not None)
