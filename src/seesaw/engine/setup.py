"""A graph made ready for methods: its columns encoded, and what each method can do with it."""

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
from seesaw.method.estimator import on_history
from seesaw.method.fitted import Inputs
from seesaw.method.history import for_timed_nodes
from seesaw.method.links.adapting import for_links
from seesaw.method.on_edges import for_edges
from seesaw.method.tables import for_tables
from seesaw.method.traits import EDGE_LABELS
from seesaw.notes import Note
from seesaw.remote import edges_of
from seesaw.runtime import Runtime
from seesaw.tasks.base import Task
from seesaw.tasks.leaks import suspected_labels
from seesaw.tasks.supervision import Supervision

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
        if not task.reads_view:
            # Stand-ins for attributes are degrees, which count events after an example's cutoff.
            is_early = task.target.is_timed and setup.attributes.is_stand_in
            return replace(setup, data=Data(task.adjacency, None)) if is_early else setup
        setup = setup._with_view(needs, task.until)
        whole = task.target.with_history(setup.data, examples.table)
        if (data := task.without_early_test_labels(whole)) is not whole:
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

    def suited(self, method: Method) -> Method:
        """Return the method in the form in which it predicts what is asked."""
        if self.examples.graph is None:
            return for_tables(method)
        if self.links:
            return for_links(method, self.links)
        if self.predicts in EDGE_LABELS:
            return for_edges(on_history(method))
        return for_timed_nodes(on_history(method)) if self.is_timed else method

    def obstacle(self, method: Method) -> str | None:
        """Return why the method can't run on this graph, if it can't."""
        traits = method.traits
        if self.whole and not traits.is_inductive:
            return "it cannot serve new nodes without training"
        if self.predicts and self.predicts not in traits.predicts:
            return f"it predicts {' or '.join(traits.predicts) or 'nothing'}, not {self.predicts}"
        if not edges_of(self.data.adjacency).is_whole and not method.streams(self.data):
            return "it needs the whole graph on one machine"
        if reason := method.lack_in(self.data):
            return reason
        if traits.reads_tables:
            if self.data.tables is None:
                return "it reads a database"
            is_empty = not self.data.tables.sources
            return "no table has anything to tell of the examples" if is_empty else None
        if self.examples.graph is None and (traits.reads_edges or traits.reads_raw):
            return "it reads a graph, and this is a database"
        if self.is_timed and (reason := self._against_time(method)):
            return reason
        if self.links and (reason := method.unfit_for(self.links)):
            return reason
        if traits.reads_view and self.data.view and not len(self.data.view.ends):
            return "the graph has no edges"
        if traits.reads_raw and self.data.raw is None:
            return "the nodes have no text or images"
        if traits.reads_history:
            return None
        if traits.reads_edges:
            return None if self.data.adjacency.nnz else "the graph has no edges"
        is_blind = traits.reads_matrix and self.attributes.is_stand_in
        if is_blind and traits.reads_edge_columns and (view := self.data.view):
            is_blind = view.edge_columns is None and not view.has_types
        lack = (
            "the nodes have no attributes"
            if self.examples.graph
            else "the entity has no row of its own"
        )
        return lack if is_blind else None

    def _against_time(self, method: Method) -> str | None:
        """Return why the method can't run where examples have cutoffs, if it can't."""
        traits, steps = method.traits, (step.traits for step in method.steps)
        if self.links:
            return (
                None if traits.reads_history else "it would let later edges reach earlier examples"
            )
        if all(step.reads_history or not (step.reads_edges or step.is_own) for step in steps):
            return None
        # Only the ends of edges can be embedded once, on the graph before the validation period.
        if self.predicts not in EDGE_LABELS or traits.is_own or traits.reads_history:
            return "it would let later edges reach earlier examples"
        return None if self.is_in_order else "it needs a split that is in the order of time"

    def caveats(self, method: Method) -> list[str]:
        """Return what the method ignores of the input, or has to do without."""
        traits, graph = method.traits, self.examples.graph
        if traits.is_own:
            return []
        if graph is None:
            return ["reads only the entity's own row"] * traits.reads_attributes
        lacks_matrix = traits.reads_matrix and self.attributes.is_stand_in
        lacks_matrix &= (traits.aggregates and not traits.reads_history) or not traits.reads_view
        lacks_matrix &= not traits.scores_lists
        lacks_weights = traits.ignores_weights and graph.weighted
        is_both_ways = traits.reads_edges and not traits.follows_direction
        found = {
            "ignores the edges": not traits.reads_edges,
            "ignores the attributes": not (self.lacks_attributes or traits.reads_attributes),
            "uses degrees for want of attributes": lacks_matrix,
            "takes edges both ways": graph.directed and is_both_ways,
            "counts paths without their weights": lacks_weights and not traits.reads_history,
            "ignores the weights": lacks_weights and traits.reads_history,
        }
        if (links := self.links) and traits.reads_edges:
            has_times = links.records.times is not None
            found |= {
                "ignores the attributes": found["ignores the attributes"] and not traits.backs_off,
                "takes edges both ways": is_both_ways and not links.is_unordered,
                "ignores the other types of edges": links.relations > 1
                and traits.follows_direction
                and not traits.reads_types,
                "ignores the types of edges": links.relations > 1 and is_both_ways,
                "ignores the times": has_times and not traits.reads_times,
            }
        if view := self.data.view:
            is_static = traits.reads_edges and not traits.reads_history
            lacks_types = traits.reads_edges and not traits.reads_types
            has_columns, has_times = view.edge_columns is not None, view.edge_times is not None
            found |= {
                "ignores the types of edges": view.has_types and lacks_types,
                "ignores the edges' columns": has_columns and not traits.reads_edge_columns,
                "fitted on the graph before the validation period": is_static and view.is_timed,
                "ignores the times": is_static and has_times and not view.is_timed,
            }
        elif graph.dataset and graph.dataset.stands_for is not None:
            found["ignores the types of edges"] = traits.reads_edges and graph.dataset.num_edges > 1
        return [caveat for caveat, holds in found.items() if holds]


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
        known, among = entities[rows], adjacency[rows][:, rows]
    attributes = fit_attributes(known, leave_out, encoders, runtime, edges_of(among))
    if known is not entities:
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
