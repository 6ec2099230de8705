"""A delivered model's answers, for its own graph or for a grown or different one."""

from copy import copy
from dataclasses import replace
from functools import cached_property
from typing import cast

import numpy as np
import polars as pl

from seesaw import mapped
from seesaw.arrays import Array
from seesaw.data.columns import rows_of
from seesaw.data.examples.base import Examples, SavedExamples
from seesaw.data.examples.catalogue import Subject
from seesaw.data.examples.rows import RowExamples
from seesaw.data.graph import Graph
from seesaw.data.order import id_order, reordered
from seesaw.engine.setup import read_by
from seesaw.errors import SeesawError, a_few, counted
from seesaw.features.data import Data
from seesaw.features.preprocessing import Preprocessing
from seesaw.method.fitted import Inputs
from seesaw.method.traits import Role
from seesaw.model.alignment import Alignment
from seesaw.model.contract import Gate, conformed
from seesaw.model.ensembles import Blend, Member
from seesaw.model.faults import LOG, faults_of, faults_of_classes, faults_of_labels
from seesaw.model.saved import SavedModel
from seesaw.notes import Message, Note
from seesaw.runtime import Runtime
from seesaw.tasks.label_target import LabelSupervision
from seesaw.tasks.supervision import Predictor, Supervision

_LEAST_OLD_SHARE = 0.1  # of a graph's nodes, for it to count as the model's own, grown
_LEAST_EDGES = 20


class Serving:
    """A saved model and the graph that it is asked about, by default the graph of training.

    The nodes are put in the order of training, so that the order of a file's rows changes nothing.
    `given_order` leads back to the user's order. Without a `gate`, faulty data is only warned of.
    """

    def __init__(
        self, model: SavedModel, given: Subject | None, runtime: Runtime, gate: Gate | None = None
    ) -> None:
        self.model, self._gate = model, gate or Gate(runtime.progress, force=True)
        self.saved = SavedExamples(model.ids, model.arrays, model.reading)
        self.runtime = replace(runtime, encoders=model.encoders)
        self.ids, self.given_order = model.ids, model.arrays.get("order", np.arange(len(model.ids)))
        self.examples: Examples | None = None
        self.graph: Graph | None = None
        self.origin: Array | None = None
        if isinstance(given, Graph):
            self._admit(given)
        elif given is not None:
            self._gate.check_reading(given.notes)
            self.examples, self.ids = given, given.table.ids
            self.origin = rows_of(pl.Series(self.ids), model.ids)

    def _admit(self, graph: Graph) -> None:
        model = self.model
        if self._gate.strict and not model.profile.is_recorded:
            raise SeesawError(
                Message(
                    "This model is from an earlier Seesaw, and has no summary of its data to check "
                    "new data against. Train it again, or leave out `strict=True`."
                )
            )
        graph = conformed(graph, model.reading, self.runtime.progress)
        if graph.directed != model.directed:
            raise SeesawError(
                Message(
                    "The model was trained with other edges. {cure} `directed=True`.",
                    cure="Add" if model.directed else "Leave out",
                )
            )
        self._gate.check_reading(graph.notes)
        origin, order = rows_of(pl.Series(graph.ids), model.ids), np.arange(graph.num_nodes)
        # A user's own code may hold values by the rows of the graph that they gave.
        if not any(member.method.traits.is_own for member in model.blend.members):
            order, places = id_order(graph.ids), np.where(origin < 0, len(model.ids), origin)
            order = order[np.argsort(places[order], kind="stable")]
        self.graph = model.target.known_part(reordered(graph, order))
        self.ids, self.origin, self.given_order = self.graph.ids, origin[order], np.argsort(order)
        self.examples = model.target.examples_in(self.graph)
        self._note_new_nodes(int(np.sum(origin < 0)))
        self._gate.check(self._kinship_warnings(self.graph))

    def require_history(self, times: Array, cutoff: float) -> None:
        if log := self.model.profile.histories.get(LOG):
            self._gate.check(log.staleness("the log", times, cutoff))

    def _note_new_nodes(self, count: int) -> None:
        tell = self.runtime.progress.note
        if count:
            tell(Note("new-nodes", "The model has not seen {nodes}.", nodes=counted(count, "node")))
        if count == len(self.ids):
            tell(
                Note(
                    "all-nodes-new",
                    "That is all of them. If this should be the graph of training, read it with "
                    "the same options, such as `source` and `target`.",
                )
            )

    def _kinship_warnings(self, graph: Graph) -> list[Note]:
        """Find an unrelated graph with the old ids, as when both graphs number their nodes."""
        ends = self.model.arrays.get("edges", np.empty((0, 2), np.int64))
        rows = rows_of(pl.Series(self.model.ids), graph.ids)[ends]
        rows = rows[rows.min(axis=1) >= 0]
        if self.is_timed:  # a log may start anywhere
            return []
        blend = self.model.blend
        needs_no_old = not blend.stack and all(map(_serves_other_graphs, blend.predicting))
        if len(rows) < _LEAST_EDGES or needs_no_old:
            return []
        share = float(np.mean(graph.adjacency[rows[:, 0], rows[:, 1]] > 0))
        template = (
            "these ids are taken for the nodes of training, but only {share:.0%} of those nodes' "
            "edges are here. If this is another graph, give it other ids."
        )
        return (
            [Note.fault("other-graph", template, share=share)] if share < _LEAST_OLD_SHARE else []
        )

    @property
    def data(self) -> Data:
        return self.inputs.data

    @property
    def supervision(self) -> Supervision | None:
        return self.inputs.supervision

    @property
    def scores_lists(self) -> bool:
        return all(member.method.traits.scores_lists for member in self.blend.predicting)

    def predictor(self, supervision: Supervision | None = None) -> Predictor:
        if supervision is None:
            return self._predictor
        return self.blend.predict(replace(self.inputs, supervision=supervision), self.runtime)

    @cached_property
    def _predictor(self) -> Predictor:
        return self.blend.predict(self.inputs, self.runtime)

    def predicting_vectors(self) -> Array | None:
        """Return the vectors of the first method that predicts, if it makes any."""
        first = self.blend.predicting[0]
        return first.embed(self.inputs, self.runtime) if first.method.traits.has_vectors else None

    def embedding(self) -> tuple[list[str], Array]:
        """Return the ids and their vectors, in the user's order."""
        return [self.ids[row] for row in self.given_order], mapped.taken(
            self._vectors(), self.given_order
        )

    def _vectors(self) -> Array:
        blend = self.model.blend
        if self.origin is None:
            return np.asarray(self.model.arrays["vectors"])
        if blend.embedder is None:
            raise SeesawError(Message("No method of this model makes vectors. Use `seesaw.embed`."))
        member = blend.members[blend.embedder]
        if self._is_other_graph and not _serves_other_graphs(member):
            raise _needs_old_nodes(member)
        vectors = blend.embed(self._inputs_for([member]), self.runtime)
        if "alignment" not in self.model.arrays:
            return vectors
        alignment = Alignment(self.model.arrays["alignment"], self.model.arrays.get("offsets"))
        return alignment.apply(vectors, self.origin)

    @property
    def is_timed(self) -> bool:
        view_encoder = self.model.preprocessing.view_encoder
        return self.model.target.is_timed or bool(view_encoder and view_encoder.is_timed)

    @property
    def _is_other_graph(self) -> bool:
        if self.is_timed:  # how many nodes come later must not change a prediction
            return False
        return self.origin is not None and bool(np.mean(self.origin >= 0) < _LEAST_OLD_SHARE)

    @cached_property
    def blend(self) -> Blend:
        """The whole model, or on another graph only the members that need no old node."""
        blend = self.model.blend
        if not self._is_other_graph:
            return blend
        if all(map(_serves_other_graphs, blend.predicting)):
            return replace(blend, stack=None)  # which reads the labels of old nodes
        learners = (m for m in blend.members if m.method.traits.role is not Role.GUESS)
        if not (able := list(filter(_serves_other_graphs, learners))):
            raise _needs_old_nodes(blend.predicting[0])
        blend = Blend(able, blend.calibration, None)
        warning = Note.warning(
            "fewer-members",
            "hardly any of these nodes were in training, so the predictions come from {methods} "
            "alone, and may score lower.",
            methods=a_few(member.name for member in blend.predicting),
        )
        self._gate.check([warning])
        return blend

    @cached_property
    def inputs(self) -> Inputs:
        return self._inputs_for(self.blend.predicting)

    @property
    def preprocessing(self) -> Preprocessing:
        """What the members that predict read of a graph."""
        return read_by(
            self.model.preprocessing, (member.method for member in self.blend.predicting)
        )

    def of_rows(self, examples: RowExamples, preprocessing: Preprocessing) -> "Serving":
        """Return it for other examples, of a database that has passed the gate already."""
        other, labels = copy(self), cast(LabelSupervision, self.supervision)
        vars(other).pop("_predictor", None)
        other.examples, other.origin = examples, np.full(len(examples), -1)
        labels = replace(labels, train=labels.train[:0], train_labels=labels.train_labels[:0])
        data = preprocessing.transform(examples, self.runtime)
        other.inputs = Inputs(data, labels, other.origin)
        return other

    def _inputs_for(self, members: list[Member]) -> Inputs:
        model = self.model
        if (examples := self.examples) is None or self.origin is None:
            data = Data(self.model.arrays["adjacency"], self.model.arrays.get("attributes"))
        else:
            needed = read_by(model.preprocessing, (member.method for member in members))
            profile, graph = model.profile, self.graph
            reads_history = any(member.method.traits.reads_history for member in members)
            found = list(faults_of(examples, needed, profile.histories))
            found += faults_of_classes(examples, needed, model.target)
            if graph:  # in a database, ages and totals grow as a matter of course
                found += profile.warnings(graph, needed, self.origin)
            if reads_history and self.is_timed:
                log = profile.histories.get(LOG)
                found += faults_of_labels(examples.table, model.target, profile.label_lag, log)
            self._gate.check(found)
            data = needed.transform(examples, self.runtime)
            if reads_history:
                data = model.target.with_history(data, examples.table)
        return Inputs(data, model.target.supervision(self), self.origin)


def _serves_other_graphs(member: Member) -> bool:
    return member.method.traits.serves_other_graphs


def _needs_old_nodes(member: Member) -> SeesawError:
    return SeesawError(
        Message(
            "Hardly any of these nodes were in training, and {method} builds on those. Give the "
            "old graph together with the new nodes, or train with `methods=sage,gcn`.",
            method=member.name,
        )
    )
