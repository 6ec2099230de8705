"""A graph and a question, made ready for trials."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, replace
from importlib.metadata import version
from typing import Any

import numpy as np

from seesaw.catalogue import traits
from seesaw.catalogue.recipes import Recipe
from seesaw.data.graph import Graph
from seesaw.errors import OutOfTimeError, SeesawError
from seesaw.features.attributes import Attributes, build_attributes
from seesaw.features.content import Encoders, raw_columns, read_content
from seesaw.runtime import Runtime
from seesaw.tasks.links import LinkTask, link_task
from seesaw.tasks.nodes import NodeSupervision, NodeTask, Question, node_task
from seesaw.tasks.splits import stratified
from seesaw.training.data import Data, Raw
from seesaw.trials.inputs import Inputs, RawColumn
from seesaw.trials.leaks import label_copies, suspected_labels
from seesaw.trials.raw import frozen_stage
from seesaw.trials.replay import Served

_STOPPING_SHARE = 0.15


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
    inputs: Inputs
    notes: tuple[str, ...]  # the graph's own notes, then the task's and the attributes'
    links: bool

    @property
    def lacks_attributes(self) -> bool:
        return self.attributes.is_stand_in and not raw_columns(self.graph, self.leave_out)

    def obstacle(self, recipe: Recipe) -> str | None:
        """Why the recipe can't run on this graph, if it can't."""
        if self.links and not traits.predicts_links(recipe):
            return "it predicts labels, not links"
        if not self.links and not traits.predicts_nodes(recipe):
            return "it predicts links, not labels"
        if traits.reads_raw(recipe) and self.data.raw is None:
            return "the nodes have no text or images"
        if traits.reads_edges(recipe):
            return None if self.data.adjacency.nnz else "the graph has no edges"
        is_blind = traits.reads_matrix(recipe) and self.attributes.is_stand_in
        return "the nodes have no attributes" if is_blind else None

    def caveats(self, recipe: Recipe) -> list[str]:
        """What the recipe ignores of the input, or has to do without."""
        if traits.is_own(recipe):
            return []
        reads_edges, has_attributes = traits.reads_edges(recipe), not self.lacks_attributes
        found = {
            "ignores the edges": not reads_edges,
            "ignores the attributes": has_attributes and not traits.reads_attributes(recipe),
            "uses degrees for want of attributes": traits.reads_matrix(recipe)
            and self.attributes.is_stand_in,
            "takes edges both ways": self.graph.directed
            and reads_edges
            and not traits.follows_direction(recipe),
            "counts paths without their weights": self.graph.weighted
            and not traits.predicts_nodes(recipe),
        }
        return [caveat for caveat, holds in found.items() if holds]


def for_nodes(graph: Graph, question: Question, seed: int, needs: Needs) -> tuple[Setup, NodeTask]:
    task = node_task(graph, question, seed)
    leave_out = [task.label, *question.splitting.columns]
    return _setup(graph, leave_out, [*task.notes, *label_copies(graph, task)], needs), task


def for_new_nodes(
    graph: Graph, question: Question, seed: int, needs: Needs
) -> tuple[Setup, NodeTask, NodeSupervision, Served]:
    """A setup and labels for the graph less its held-out nodes, and the whole graph to serve."""
    task = node_task(graph, question, seed)
    known, is_present = task.known, np.ones(graph.num_nodes, bool)
    is_present[known.val] = is_present[task.test] = False
    origin = np.where(is_present, np.cumsum(is_present) - 1, -1)
    strata = task.labels if known.has_classes else np.zeros(graph.num_nodes, np.int64)
    train, stop = stratified(known.train, strata, (_STOPPING_SHARE,), np.random.default_rng(seed))
    if not len(stop):
        raise SeesawError("--inductive needs two training nodes of a class. Label more nodes.")
    served = replace(known, train=train, train_labels=task.labels[train])
    present = replace(served, train=origin[train], val=origin[stop], val_labels=task.labels[stop])
    note = (
        "The validation and test nodes are absent in training, with their edges, so "
        f"{len(stop):,} training nodes decide when to stop."
    )
    notes = [*task.notes, note, *label_copies(graph, task)]
    leave_out = [task.label, *question.splitting.columns]
    setup = _setup(graph.subgraph(np.flatnonzero(is_present)), leave_out, notes, needs)
    whole = setup.inputs.data(graph, replace(needs.runtime, deadline=None))
    return setup, task, present, Served(whole, served, origin)


def for_links(graph: Graph, question: Question, seed: int, needs: Needs) -> tuple[Setup, LinkTask]:
    """A label in the question is only kept out of the attributes."""
    if question.kind or question.splitting.columns:
        raise SeesawError(
            "--task, --split-time and --split-groups are about labels. Leave them out."
        )
    if question.label is not None:
        graph = replace(graph, label=graph.column(question.label).name)
    task = link_task(graph, seed, question.metric)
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
    inputs, columns = Inputs([]), raw_columns(graph, leave_out)
    if columns and not links and any(map(traits.reads_raw, needs.recipes)):
        raw, inputs = _raw(graph, columns[0], leave_out, needs)
        data = replace(data, raw=raw)
        tell([f"Any pretrained model reads column {columns[0]!r}.", *raw.content.notes])
        # This pass keeps the lower layers' output too, so it goes before any plain encoding.
        # Under a deadline, text can wait: the cheap methods read it through TF-IDF.
        if runtime.deadline is None or raw.content.kind == "image":
            for part in (part for recipe in needs.recipes for part in traits.tuned_parts(recipe)):
                with suppress(OutOfTimeError):
                    tell(frozen_stage(part, data, runtime)[2].info["notes"])
    is_read = any(map(traits.reads_matrix, needs.recipes))
    encoders = needs.encoders if is_read else None
    attributes = build_attributes(graph, leave_out, data.adjacency, encoders, runtime)
    tell(attributes.notes if is_read else [])
    data, inputs = (
        replace(data, attributes=attributes.matrix),
        replace(inputs, blocks=attributes.blocks),
    )
    return Setup(
        graph, leave_out, attributes, data, inputs, (*graph.notes, *told), links is not None
    )


def _raw(graph: Graph, column: str, leave_out: list[str], needs: Needs) -> tuple[Raw, Inputs]:
    content = read_content(graph, column)
    backbone = needs.encoders.backbone(content.kind)
    others = build_attributes(graph, [*leave_out, column], None, needs.encoders, needs.runtime)
    tunings = (part.tuning for recipe in needs.recipes for part in traits.tuned_parts(recipe))
    blocks = next((tuning.blocks for tuning in tunings if tuning and not tuning.backbone), 0)
    raw = Raw(content, backbone, None if others.is_stand_in else others.matrix, blocks)
    named = RawColumn(column, content.kind, backbone)
    return raw, Inputs([], named, [] if others.is_stand_in else others.blocks)
