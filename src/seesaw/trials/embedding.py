"""Vectors for their own sake: the steps of a trial, with no decoder."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import polars as pl

from seesaw.arrays import Array
from seesaw.catalogue.names import resolve
from seesaw.catalogue.recipes import Recipe, Smoothed
from seesaw.catalogue.settings import with_settings
from seesaw.catalogue.traits import has_vectors, needs_labels, reads_attributes, serves_new_nodes
from seesaw.data.columns import rows_of
from seesaw.data.graph import Graph
from seesaw.diagnostics.rank import measure_rank
from seesaw.errors import SeesawError
from seesaw.features.content import Encoders
from seesaw.runtime import Runtime, seed_range
from seesaw.store.bundles import Bundle
from seesaw.tasks.nodes import Question
from seesaw.training.data import Data
from seesaw.trials import setup as setups
from seesaw.trials.costs import too_large
from seesaw.trials.inputs import Inputs
from seesaw.trials.replay import Served, replay, weights_of
from seesaw.trials.trial import chain, trainer


@dataclass(frozen=True)
class Fitted:
    """A method trained on one graph, which can give vectors for another."""

    recipe: Recipe
    weights: dict[str, Bundle]
    inputs: Inputs
    ids: list[str]
    vectors: Array

    def vectors_of(self, graph: Graph, runtime: Runtime) -> Array:
        origin = rows_of(pl.Series(graph.ids), self.ids)
        if not serves_new_nodes(self.recipe) and np.all(origin < 0):
            raise SeesawError(
                "None of these nodes were in training, and this method builds on those. Give the "
                "old graph together with the new nodes, or choose one such as walk-gcn."
            )
        served = Served(self.inputs.data(graph, runtime), None, origin)
        vectors = replay(self.recipe, self.weights, None, served, runtime).vectors
        assert vectors is not None
        return vectors


def fit_method(
    graph: Graph,
    method: str,
    settings: Mapping[str, object],
    label: str | None,
    encoders: Encoders,
    seed: int,
    runtime: Runtime,
) -> Fitted:
    seed_range(seed, 1)
    needs = setups.Needs([with_settings(resolve(method), settings)], encoders, runtime)
    with runtime.limit_threads():
        return _fit(graph, method, label, seed, needs)


def _fit(graph: Graph, method: str, label: str | None, seed: int, needs: setups.Needs) -> Fitted:
    (recipe,), runtime = needs.recipes, needs.runtime
    progress, known = runtime.progress, None
    data, inputs = Data(graph.adjacency, None), Inputs([])
    recipe = recipe.model if isinstance(recipe, Smoothed) else recipe  # smoothing moves no vector
    if not has_vectors(recipe):
        raise SeesawError(f"{method} predicts without vectors. Choose an embedding or a network.")
    if needs_labels(recipe) and not (label or graph.label):
        raise SeesawError(
            f"{method} learns from labels. Name their column with --label, or choose a method "
            "that needs none, such as deepwalk or walk-gcn."
        )
    if needs_labels(recipe) or reads_attributes(recipe):
        if needs_labels(recipe) or label:
            setup, task = setups.for_nodes(graph, Question(label), seed, needs)
            known = task.known
        else:
            setup = setups.without_task(graph, needs)
        if obstacle := setup.obstacle(recipe):
            raise SeesawError(f"{method} cannot run: {obstacle}. Choose another --method.")
        if caveats := setup.caveats(recipe):
            progress.note(f"{method}: {'; '.join(caveats)}.")
        data, inputs = setup.data, setup.inputs.read_by([recipe])
    elif not graph.num_edges:
        raise SeesawError(f"{method} cannot run: the graph has no edges. Check the edge list.")
    elif graph.features is not None or set(graph.nodes.columns) - {label, graph.split}:
        progress.note(f"{method} reads only the edges. walk-gcn would use the attributes too.")
    if label:
        graph.column(label)

    if refusal := too_large(recipe, data, None):
        raise SeesawError(f"{method} cannot run: {refusal}. Lower --dim, or allow more memory.")
    progress.start(method, 0, 1)
    trial = chain(recipe, data, None, trainer(known, seed, runtime))
    vectors = trial.vectors
    assert vectors is not None
    if not needs_labels(recipe) and (rank := measure_rank(vectors)).collapsed:
        progress.note(
            f"Warning: the vectors collapsed into {rank.rank} of their {rank.width} dimensions."
        )
    return Fitted(recipe, weights_of(trial), inputs, graph.ids, vectors)
