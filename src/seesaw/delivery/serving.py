"""A delivered model's answers, for its own graph or for a grown or different one."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from seesaw.arrays import Array, undirected
from seesaw.catalogue.recipes import Majority
from seesaw.catalogue.traits import serves_other_graphs
from seesaw.data.columns import rows_of
from seesaw.data.graph import Graph
from seesaw.data.io.edges import read_edges
from seesaw.data.io.tables import open_table
from seesaw.delivery.blend import Member, blend
from seesaw.delivery.saved import SavedModel
from seesaw.delivery.suggestions import suggest
from seesaw.errors import SeesawError, counted, examples
from seesaw.features.reduction import fit_projection
from seesaw.runtime import Runtime
from seesaw.tasks.links import HeldOutPairs, LinkSupervision
from seesaw.tasks.metrics import chosen_labels
from seesaw.tasks.nodes import NodeSupervision
from seesaw.tasks.pairs import two_sides
from seesaw.training.data import Data, Supervision
from seesaw.trials.replay import Served, replay
from seesaw.trials.trial import Trial

SUGGESTIONS = 10
_LEAST_OLD_SHARE = 0.1  # of a graph's nodes, for it to count as the model's own, grown
_LEAST_EDGES = 20
_NONE: Array = np.empty(0, np.int64)


class Serving:
    """With no `graph`, the one that the model was trained on."""

    def __init__(self, model: SavedModel, graph: Graph | None, runtime: Runtime) -> None:
        self.model, self.graph = model, graph
        self.runtime = replace(runtime, encoders=model.encoders)
        self.ids = graph.ids if graph else model.ids
        self.origin = None
        if graph is not None:
            if graph.directed != model.directed:
                cure = "Add" if model.directed else "Leave out"
                raise SeesawError(f"The model was trained with other edges. {cure} --directed.")
            self.origin = rows_of(pl.Series(graph.ids), model.ids)
            if new := int(np.sum(self.origin < 0)):
                runtime.progress.note(f"The model has not seen {counted(new, 'node')}.")
            if new == graph.num_nodes:
                runtime.progress.note(
                    "That is all of them. If this should be the graph of training, read it with "
                    "the same options, such as --source and --target."
                )
            self._check_kinship(graph)

    def _check_kinship(self, graph: Graph) -> None:
        """Two unrelated graphs share ids if both number their nodes."""
        ends = self.model.arrays.get("edges", _NONE.reshape(0, 2))
        rows = rows_of(pl.Series(self.model.ids), graph.ids)[ends]
        rows = rows[rows.min(axis=1) >= 0]
        builds_on_old = not all(
            serves_other_graphs(m.recipe) for m in self.model.members if m.weight
        )
        if builds_on_old and len(rows) >= _LEAST_EDGES:
            share = np.mean(graph.adjacency[rows[:, 0], rows[:, 1]] > 0)
            if share < _LEAST_OLD_SHARE:
                self.runtime.progress.note(
                    f"Warning: these ids are taken for the nodes of training, but only {share:.0%} "
                    "of those nodes' edges are here. If this is another graph, give it other ids."
                )

    def node_predictions(self) -> pl.DataFrame:
        model = self.model
        if self.origin is None:
            return _node_table(model, self.ids, model.arrays["scores"])
        members = self._able([member for member in model.members if member.weight])
        served = self._served(members)
        scores = [
            np.mean([trial.scores for trial in self._trials(member, served)], axis=0)
            for member in members
        ]
        blended = blend(members, scores, model.calibration, model.kind)
        return _node_table(model, self.ids, blended).with_columns(new=self.origin < 0)

    def vectors(self) -> Array:
        model = self.model
        if self.origin is None:
            return np.asarray(model.arrays["vectors"])
        if model.embedder is None:
            raise SeesawError("No method of this model makes vectors. Use seesaw.embed.")
        member = model.members[model.embedder]
        if self._is_stranger and not serves_other_graphs(member.recipe):
            raise self._strange([member])
        (trial,) = self._trials(replace(member, seeds=member.seeds[:1]), self._served([member]))
        assert trial.vectors is not None
        return trial.vectors

    def link_predictions(self, pairs: Any, top: int) -> pl.DataFrame:
        asked = None if pairs is None else self._read_pairs(pairs)
        (member,) = self._able([member for member in self.model.members if member.weight])
        served = self._served([member])
        trials = self._trials(member, served)
        scorers: list[Callable[[Array], Array]] = [trial.pair_scorer() for trial in trials]

        def scorer(chosen: Array) -> Array:
            return member.calibration.apply(np.mean([s(chosen) for s in scorers], axis=0), "links")

        if asked is None:
            adjacency, vectors = served.data.adjacency, trials[0].vectors
            if vectors is None and (attributes := served.data.attributes) is not None:
                vectors = attributes @ fit_projection(attributes, 64)
            asked, scores = suggest(adjacency, self._sides(), vectors, scorer, top)
            if not len(asked):
                self.runtime.progress.note("Warning: this graph has no unlinked pair to suggest.")
        else:
            scores = np.concatenate(
                [scorer(c) for c in np.array_split(asked, len(asked) // 2**18 + 1)]
            )
        ids = pl.Series(self.ids)
        table = pl.DataFrame(
            {"source": ids[asked[:, 0]], "target": ids[asked[:, 1]], "score": scores}
        )
        return (
            table
            if self.origin is None
            else table.with_columns(new=self.origin[asked].min(axis=1) < 0)
        )

    @property
    def _is_stranger(self) -> bool:
        return self.origin is not None and bool(np.mean(self.origin >= 0) < _LEAST_OLD_SHARE)

    def _able(self, members: list[Member]) -> list[Member]:
        """On a graph of strangers, only what needs none of the old nodes."""
        if not self._is_stranger or all(serves_other_graphs(m.recipe) for m in members):
            return members
        able = [
            m
            for m in self.model.members
            if serves_other_graphs(m.recipe) and not isinstance(m.recipe, Majority)
        ]
        able = [member for member in able if member.weight] or able[:1]
        if not able:
            raise self._strange(members)
        self.runtime.progress.note(
            "Warning: hardly any of these nodes were in training, so the predictions come from "
            f"{examples(member.method for member in able)} alone, and may score lower."
        )
        return able

    def _strange(self, members: list[Member]) -> SeesawError:
        return SeesawError(
            f"Hardly any of these nodes were in training, and {members[0].method} builds on those. "
            "Give the old graph together with the new nodes, or train with --methods sage,gcn."
        )

    def _sides(self) -> Array | None:
        if self.graph is None or "sides" not in self.model.arrays:
            return self.model.arrays.get("sides")
        return two_sides(undirected(self.graph.adjacency), self.graph.sides)

    def _served(self, members: list[Member]) -> Served:
        model = self.model
        if self.graph is None:
            data = Data(model.arrays["adjacency"], model.arrays.get("attributes"))
        else:
            data = model.inputs.read_by([m.recipe for m in members]).data(self.graph, self.runtime)
        known: Supervision = LinkSupervision(_NONE, HeldOutPairs(_NONE, _NONE))
        if model.kind != "links":
            rows = rows_of(pl.Series(model.ids)[model.arrays["train"]], self.ids)
            labels, outputs = model.arrays["train_labels"][rows >= 0], len(model.classes) or 1
            known = NodeSupervision(rows[rows >= 0], labels, _NONE, _NONE, outputs, "", model.kind)
        return Served(data, known, self.origin)

    def _trials(self, member: Member, served: Served) -> list[Trial]:
        return [
            replay(member.recipe, seed, member.decoder, served, self.runtime)
            for seed in member.seeds
        ]

    def _read_pairs(self, source: Any) -> Array:
        known = open_table(pl.DataFrame({"id": self.ids}), "the graph")
        records = read_edges(open_table(source, "the pairs"), known, weighted=False)
        named, ends = records.numbered
        rows = rows_of(named, self.ids)
        if len(strangers := named.filter(rows < 0)):
            raise SeesawError(
                f"The pairs name nodes that the graph lacks: {examples(strangers)}. "
                "Correct them, or give a graph that has them after the model's folder."
            )
        return np.asarray(rows[ends])


def _node_table(model: SavedModel, ids: list[str], scores: Array) -> pl.DataFrame:
    if model.kind == "regression":
        values = model.centre + model.unit * scores[:, 0].astype(np.float64)
        return pl.DataFrame({"id": ids, "prediction": values})
    scores, classes = scores.astype(np.float32), np.array(model.classes)
    if model.kind == "multilabel":
        prediction = ["|".join(classes[chosen]) for chosen in chosen_labels(scores)]
    else:
        prediction = classes[scores.argmax(axis=1)].tolist()
    columns = {f"p_{name}": scores[:, index] for index, name in enumerate(model.classes)}
    return pl.DataFrame({"id": ids, "prediction": prediction, **columns})
