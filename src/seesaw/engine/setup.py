"""A graph made ready for methods, with its columns encoded."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, replace
from importlib.metadata import version
from typing import Any, cast

import numpy as np

from seesaw.arrays import Sparse
from seesaw.data.examples.base import Examples
from seesaw.data.examples.graphs import NodeExamples
from seesaw.data.examples.rows import RowExamples
from seesaw.data.graph import Graph
from seesaw.data.table import Table
from seesaw.engine.tables import chosen_tables
from seesaw.errors import OutOfTimeError, unknown
from seesaw.features.attributes import Attributes, apply_blocks, fit_attributes
from seesaw.features.content import Encoders, raw_columns, read_content
from seesaw.features.data import Data, Raw
from seesaw.features.links.known import Links
from seesaw.features.preprocessing import Preprocessing, RawColumn
from seesaw.features.view_encoder import ViewEncoder
from seesaw.method.base import Method
from seesaw.method.fitted import Inputs
from seesaw.method.tables import for_tables
from seesaw.notes import Note
from seesaw.remote import edges_of
from seesaw.runtime import Runtime
from seesaw.tasks.base import Task
from seesaw.tasks.label_task import LabelTask
from seesaw.tasks.leaks import suspected_labels
from seesaw.tasks.supervision import Supervision

_MOST_TO_FIT_ON = 100_000  # of a database's examples, for the encoders of their own cells
_OF_NODES = ("no-attributes", "gaps-filled")  # notes that say nothing of use about examples
_EARLY_TEST = Note(
    "early-test-labels",
    "Some test examples come before those of training or validation. Their labels stay out of the "
    "history until the scores are taken, and the delivered predictions read them.",
)


class _AnyNodes(NodeExamples):
    """Nodes of which nothing is predicted, so that every method suits them."""

    predicts = ""


@dataclass(frozen=True)
class Needs:
    """What is going to run, so that nothing is encoded in vain."""

    methods: list[Method]
    encoders: Encoders
    runtime: Runtime


@dataclass(frozen=True)
class Setup:
    examples: Examples  # of training
    leave_out: list[str]  # columns that must not be attributes
    attributes: Attributes
    data: Data
    preprocessing: Preprocessing
    notes: tuple[Note, ...]  # the graph's own notes, then the task's and the attributes'
    supervision: Supervision | None = None  # by the rows of `data`
    whole: Inputs | None = None  # the graph that is scored, if training sees only part of it
    is_in_order: bool = True  # whether training, validation and test follow one another in time
    with_every_label: Data | None = None  # if `data` lacks some earlier labels, those of the test

    @classmethod
    def for_task(cls, task: Task, needs: Needs) -> "Setup":
        examples, (leave_out, notes) = task.examples, _left_out(task)
        setup = _encoded(examples, task.adjacency, leave_out, notes, needs, task.until)
        setup = replace(setup, supervision=task.supervision, is_in_order=task.is_in_order)
        if isinstance(examples, RowExamples):
            return setup._with_tables(examples.without_own_columns(leave_out), needs)
        if not task.target.has_labels:
            # Stand-ins for attributes are degrees, which count events after an example's cutoff.
            is_early = task.target.is_timed and setup.attributes.is_stand_in
            return replace(setup, data=Data(task.adjacency, None)) if is_early else setup
        setup = setup._with_view(needs, task.until)
        whole = task.target.with_history(setup.data, examples.table)
        if (data := cast(LabelTask, task).without_early_test_labels(whole)) is not whole:
            setup = replace(setup, with_every_label=whole)._with_notes([_EARLY_TEST], needs)
        return replace(setup, data=data)

    def _with_notes(self, notes: list[Note], needs: Needs) -> "Setup":
        for note in notes:
            needs.runtime.progress.note(note)
        return replace(self, notes=(*self.notes, *notes))

    def _with_tables(self, asked: RowExamples, needs: Needs) -> "Setup":
        readers = [
            traits for method in needs.methods if (traits := for_tables(method).traits).reads_tables
        ]
        if not readers or self.supervision is None:
            return self
        has_sequences = any(traits.aggregates for traits in readers)
        needs.runtime.progress.start("totalling the tables", 0, 1)
        plan, tables, notes = chosen_tables(
            asked, self.supervision, needs.encoders, needs.runtime, has_sequences=has_sequences
        )
        data, preprocessing = (
            replace(self.data, tables=tables),
            replace(self.preprocessing, tables=plan),
        )
        return replace(self, data=data, preprocessing=preprocessing)._with_notes(notes, needs)

    def _with_view(self, needs: Needs, until: float | None = None) -> "Setup":
        is_read = any(method.traits.reads_view for method in needs.methods)
        if not edges_of(self.data.adjacency).is_whole or not (self.graph.dataset or is_read):
            return self
        has_attributes, runtime = not self.attributes.is_stand_in, needs.runtime
        graph, level = self.graph, self.examples.level
        if graph.dataset and level == "edges":
            roles = {c: role for c, role in graph.dataset.roles.items() if c not in self.leave_out}
            graph = replace(graph, dataset=replace(graph.dataset, roles=roles))
        view_encoder, notes = ViewEncoder.fit(
            graph, until, level, needs.encoders, runtime, has_attributes=has_attributes
        )
        data = replace(self.data, view=view_encoder.view(self.graph, runtime))
        preprocessing = replace(self.preprocessing, view_encoder=view_encoder)
        return replace(self, data=data, preprocessing=preprocessing)._with_notes(notes, needs)

    @classmethod
    def for_new_nodes(cls, task: Task, seed: int, needs: Needs) -> "Setup":
        """Prepare to train without the held-out nodes, and then to score on the whole graph."""
        if task.until is not None:
            said = Note("inductive", "Examples have times, so each is new when its turn comes.")
            return cls.for_task(task, needs)._with_notes([said], needs)
        split = task.without_held_out(seed)
        leave_out, notes = _left_out(task)
        smaller = cast(Graph, task.examples.graph).subgraph(np.flatnonzero(split.origin >= 0))
        notes.append(split.note)
        setup = _encoded(NodeExamples(smaller), smaller.adjacency, leave_out, notes, needs)
        setup = setup._with_view(needs)
        data = setup.preprocessing.transform(task.examples, replace(needs.runtime, deadline=None))
        whole = Inputs(data, split.in_serving, split.origin)
        return replace(setup, supervision=split.in_training, whole=whole)

    @classmethod
    def without_task(cls, graph: Graph, needs: Needs) -> "Setup":
        examples = _AnyNodes(graph)
        leave_out, notes = suspected_labels(examples.table, graph.label)
        setup = _encoded(examples, graph.adjacency, leave_out, notes, needs)
        return setup._with_view(needs)

    def encoded_for(self, needs: Needs) -> "Setup":
        """Return the same graph and task, encoded in another way."""
        setup = _encoded(self.examples, self.data.adjacency, self.leave_out, [], needs)
        data = replace(setup.data, view=self.data.view)
        return replace(setup, data=data, supervision=self.supervision)

    @property
    def graph(self) -> Graph:
        """The graph of training, for code that never meets a database."""
        assert self.examples.graph is not None
        return self.examples.graph

    @property
    def predicts(self) -> str:
        return self.examples.predicts

    @property
    def scored(self) -> Inputs:
        """The graph on which the task's examples are scored."""
        return self.whole or Inputs(self.data, self.supervision)

    @property
    def lacks_attributes(self) -> bool:
        return self.attributes.is_stand_in and not raw_columns(
            self.examples.entities, self.leave_out
        )

    @property
    def is_timed(self) -> bool:
        """Whether each example has a cutoff, and may see only what came before it."""
        timed = self.links or self.data.view
        return bool(timed and timed.is_timed)

    @property
    def links(self) -> Links | None:
        return self.supervision.known_links if self.supervision else None


def read_by(preprocessing: Preprocessing, methods: Iterable[Method]) -> Preprocessing:
    """Return only what these methods need, so that no other column is asked for."""
    traits = [step.traits for method in methods for step in method.steps]
    view_encoder, plan = preprocessing.view_encoder, preprocessing.tables
    is_viewed = view_encoder and (
        view_encoder.level == "edges" or any(each.reads_view for each in traits)
    )
    return Preprocessing(
        preprocessing.blocks if any(each.reads_matrix for each in traits) else [],
        preprocessing.raw if any(each.reads_raw for each in traits) else None,
        preprocessing.other_blocks if any(t.fine_tunes and t.needs_labels for t in traits) else [],
        view_encoder if is_viewed else None,
        # The features stay in any case, so that they can be exported.
        plan
        and (
            plan
            if any(t.reads_tables and t.aggregates for t in traits)
            else replace(plan, sequences=[])
        ),
    )


def provenance(examples: Examples, seeds: range, runtime: Runtime) -> dict[str, Any]:
    """Return what a stored result says of the run that made it."""
    nodes, edges = examples.entities.height, examples.graph.num_edges if examples.graph else 0
    return {
        "graph": {"name": examples.name, "nodes": nodes, "edges": edges},
        "seeds": list(seeds),
        "threads": runtime.threads,
        "versions": {name: version(name) for name in ("seesaw-graph", "torch", "numba", "numpy")},
    }


def _left_out(task: Task) -> tuple[list[str], list[Note]]:
    """Return the columns that must not be inputs, and the task's notes with one on each leak."""
    kept, graph = {name.casefold() for name in task.keep}, task.examples.graph
    if graph:
        columns = [*graph.nodes.columns, *(graph.dataset.roles if graph.dataset else ())]
        if odd := kept - set(map(str.casefold, columns)):
            raise unknown("column", min(odd), columns, " to keep")
    found = {note.facts["column"]: note for note in reversed(task.leaks())}
    # A database's column is kept by its own name too, and by that of its table.
    names = {c: {c} if graph else {c, *c.split(".", 1)} for c in found}
    leaks = {c: note for c, note in found.items() if not kept & set(map(str.casefold, names[c]))}
    leaks = {c: note for c, note in leaks.items() if c != task.target.label}
    return [*task.leave_out, *leaks], [*task.notes, *reversed(leaks.values())]


def _encoded(
    examples: Examples,
    adjacency: Sparse,
    leave_out: list[str],
    notes: list[Note],
    needs: Needs,
    until: float | None = None,
) -> Setup:
    """With `until`, the encoders are fitted on the nodes that were known before it."""

    def tell(more: Iterable[Note]) -> None:
        for note in more:
            if note not in remarks:
                remarks.append(note)
                runtime.progress.note(note)

    remarks: list[Note] = []
    runtime, preprocessing = needs.runtime, Preprocessing([])
    entities, graph, predicts = examples.entities, examples.graph, examples.predicts
    data = Data(adjacency, None)
    tell(notes)
    suited = (m for m in needs.methods if not predicts or predicts in m.traits.predicts)
    raw_steps = [step for method in suited for step in method.steps if step.traits.reads_raw]
    if raw_steps and (columns := raw_columns(entities, leave_out)):
        raw, preprocessing = _raw(entities, columns[0], leave_out, raw_steps, needs)
        data = replace(data, raw=raw)
        said = Note(
            "raw-column", "If a pretrained model runs, it reads column {name!r}.", name=columns[0]
        )
        tell([said, *raw.content.notes])
        # Under a deadline, text can wait: the cheap methods read it through TF-IDF.
        if runtime.deadline is None or raw.content.kind == "image":
            for step in raw_steps:
                with suppress(OutOfTimeError):
                    tell(step.prepare(data, runtime))
    is_read = any(method.traits.reads_matrix for method in needs.methods)
    encoders = needs.encoders if is_read else None
    known, among = entities, adjacency
    if until is not None:
        rows = np.flatnonzero(examples.known_entities(until))
        rows = rows if graph else rows[:: len(rows) // _MOST_TO_FIT_ON + 1]
        known, among = entities[rows], adjacency[rows][:, rows]
    unread = leave_out if is_read or graph else [*entities.roles]
    edges = edges_of(among) if graph else None
    attributes = fit_attributes(known, unread, encoders, runtime, edges)
    if known is not entities and attributes.blocks:
        matrix = apply_blocks(attributes.blocks, entities, runtime, adjacency)
        attributes = replace(attributes, matrix=matrix)
    tell(n for n in attributes.notes if is_read and (graph or n.code not in _OF_NODES))
    return Setup(
        examples,
        leave_out,
        attributes,
        replace(data, attributes=attributes.matrix),
        replace(preprocessing, blocks=attributes.blocks),
        (*examples.notes, *remarks),
    )


def _raw(
    table: Table, column: str, leave_out: list[str], steps: list[Method], needs: Needs
) -> tuple[Raw, Preprocessing]:
    content = read_content(table, column)
    backbone = needs.encoders.backbone(content.kind)
    others = fit_attributes(table, [*leave_out, column], needs.encoders, needs.runtime)
    blocks = next((step.trained_blocks for step in steps if step.trained_blocks), 0)
    raw = Raw(content, backbone, others.matrix, blocks)
    named = RawColumn(column, content.kind, backbone)
    return raw, Preprocessing([], named, others.blocks)
