"""Vectors for their own sake: one method with no decoder."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import cast

import numpy as np
import polars as pl

from seesaw.arrays import Array
from seesaw.data.columns import rows_of
from seesaw.data.examples.graphs import NodeExamples
from seesaw.data.graph import Graph
from seesaw.data.reading import Reading
from seesaw.engine.setup import Needs, Setup, read_by
from seesaw.engine.suitability import caveats, obstacle
from seesaw.engine.trainer import Trainer, too_large
from seesaw.errors import SeesawError
from seesaw.features.content import Encoders
from seesaw.features.data import Data
from seesaw.features.diagnostics.rank import measure_rank
from seesaw.features.preprocessing import Preprocessing
from seesaw.method.base import Trained
from seesaw.method.catalogue import resolve
from seesaw.method.fitted import Inputs
from seesaw.method.on_edges import for_edges
from seesaw.method.smoothing import with_settings
from seesaw.method.traits import EDGE_LABELS
from seesaw.model.alignment import EarlierVectors
from seesaw.model.contract import conformed, reading_of
from seesaw.model.drift import Profile
from seesaw.model.export import export_encoder, require_exportable
from seesaw.notes import Message, Note
from seesaw.runtime import Runtime, seed_range
from seesaw.settings import Settings
from seesaw.tasks.base import Question
from seesaw.tasks.catalogue import make_task
from seesaw.tasks.label_target import LabelSupervision
from seesaw.tasks.target import Target


@dataclass(frozen=True)
class Embedder:
    """A method trained on one graph, which can give vectors for another."""

    trained: Trained
    preprocessing: Preprocessing
    ids: list[str]
    vectors: Array
    reading: Reading
    profile: Profile
    target: Target | None = None  # if it reads earlier labels

    def vectors_of(self, graph: Graph, runtime: Runtime) -> Array:
        graph = conformed(graph, self.reading, runtime.progress)
        origin = rows_of(pl.Series(graph.ids), self.ids)
        if not self.trained.method.traits.is_inductive and np.all(origin < 0):
            raise SeesawError(
                "None of these nodes were in training, and this method builds on those. Give the "
                "old graph together with the new nodes, or choose one such as walk-gcn."
            )
        for warning in self.profile.warnings(graph, self.preprocessing, origin):
            runtime.progress.note(warning)
        data = self.preprocessing.transform(NodeExamples(graph), runtime)
        if self.target:
            data = self.target.with_history(data, self.target.examples_in(graph).table)
        return self.trained.embed(Inputs(data, None, origin), runtime)


def fit_embedder(
    graph: Graph,
    name: str,
    settings: Settings,
    question: Question,
    encoders: Encoders,
    seed: int,
    runtime: Runtime,
    export: Path | None = None,
    earlier: EarlierVectors | None = None,
) -> Embedder:
    seed_range(seed, 1)
    method = with_settings(resolve(name), settings).embedder
    if is_on_edges := question.predicts in EDGE_LABELS:
        method = for_edges(method)
    if not method.traits.has_vectors:
        raise SeesawError(f"{name} predicts without vectors. Choose an embedding or a network.")
    if question.label and not is_on_edges:
        graph.column(question.label)
    elif not (question.label or graph.label):
        method = method.without_labels() or method
    if export:
        require_exportable(method, name, export)
    with runtime.limit_threads():
        data, preprocessing, supervision = Data(graph.adjacency, None), Preprocessing([]), None
        if setup := _setup(graph, name, question, seed, Needs([method], encoders, runtime)):
            data, supervision = setup.data, setup.supervision
            preprocessing = read_by(setup.preprocessing, [method])
        if reason := too_large(method, data, None, runtime):
            raise _cannot_run(name, reason, Message("Lower `dim`, or allow more memory."))
        runtime.progress.start(name, 0, 1)
        trainer = Trainer(runtime)
        if earlier:
            method = method if export else method.for_warm_start()
            trainer = replace(trainer, starts=((method, earlier.start_for(graph.ids)),))
        trained = method.fit(data, supervision, seed, trainer)
        assert trained.outputs is not None and trained.outputs.vectors is not None
        vectors = trained.outputs.vectors
        if export:
            export_encoder(trained, data, export, runtime)
        if not method.traits.needs_labels and (rank := measure_rank(vectors)).collapsed:
            runtime.progress.note(
                Note.warning(
                    "collapse",
                    "the vectors collapsed into {rank} of their {width} dimensions.",
                    rank=rank.rank,
                    width=rank.width,
                )
            )
        if earlier:
            alignment, notes = earlier.alignment(graph.ids, vectors)
            vectors = alignment.apply(vectors)
            for note in notes:
                runtime.progress.note(note)
    nodes = NodeExamples(graph)
    profile = Profile.of(nodes, preprocessing, None, reads_edges=method.traits.reads_edges)
    contract = reading_of(nodes, preprocessing), profile
    target = cast(LabelSupervision, supervision).target if method.traits.reads_history else None
    return Embedder(trained.without_outputs(), preprocessing, graph.ids, vectors, *contract, target)


def _setup(graph: Graph, name: str, question: Question, seed: int, needs: Needs) -> Setup | None:
    """Encode the columns and split the labels, unless the method reads neither."""
    (method,), tell = needs.methods, needs.runtime.progress.note
    traits, label = method.traits, question.label
    if traits.needs_labels and not (label or graph.label):
        raise SeesawError(
            Message(
                "{name} learns from labels. Name their column with `label`, or choose a method "
                "that needs none, such as deepwalk or walk-gcn.",
                name=name,
            )
        )
    if not (traits.needs_labels or traits.reads_attributes or traits.reads_view):
        if not graph.num_edges:
            raise _cannot_run(name, "the graph has no edges", "Check the edge list.")
        if graph.features is not None or set(graph.nodes.columns) - {label, graph.split}:
            tell(
                Note(
                    "caveats",
                    "{name} reads only the edges. walk-gcn would use the attributes too.",
                    name=name,
                )
            )
        return None
    if traits.needs_labels or label:
        setup = Setup.for_task(make_task(graph, question, seed), needs)
    else:
        setup = Setup.without_task(graph, needs)
    if reason := obstacle(setup, method):
        raise _cannot_run(name, reason, Message("Choose another `method`."))
    if missed := caveats(setup, method):
        tell(Note("caveats", "{name}: {caveats}.", name=name, caveats="; ".join(missed)))
    return setup


def _cannot_run(name: str, reason: str, cure: str) -> SeesawError:
    facts = {"name": name, "reason": reason, "cure": cure}
    return SeesawError(Message("{name} cannot run: {reason}. {cure}", **facts))
