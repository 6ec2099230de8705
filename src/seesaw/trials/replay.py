"""A trial's weights applied again, to its own graph or to another."""

from dataclasses import dataclass, replace

import numpy as np

from seesaw.arrays import Array, undirected
from seesaw.catalogue.recipes import Given, LinkClassic, Neural, Pretrained, Recipe, SkipGram, Step
from seesaw.features.structure import carried_over
from seesaw.runtime import Runtime
from seesaw.store.bundles import Bundle
from seesaw.training.data import Data, Supervision
from seesaw.trials.raw import pretrained_vectors, tuned_inputs
from seesaw.trials.steps import classic
from seesaw.trials.trial import Trial, chain


@dataclass(frozen=True)
class Served:
    """A graph to apply weights to."""

    data: Data
    known: Supervision | None  # the training labels, by this graph's rows
    origin: Array | None = None  # each node's row in training, or -1; None for that very graph


def weights_of(trial: Trial) -> dict[str, Bundle]:
    """Its steps without what can be computed again. A skip-gram's vectors are its weights."""

    def lighter(step: Bundle) -> Bundle:
        dropped = ("scores",) if "targets" in step.arrays else ("scores", "vectors")
        return Bundle({k: v for k, v in step.arrays.items() if k not in dropped}, step.info)

    return {name: lighter(step) for name, step in trial.steps.items()}


def replay(
    recipe: Recipe,
    weights: dict[str, Bundle],
    decoder: Neural | None,
    served: Served,
    runtime: Runtime,
) -> Trial:
    def work(name: str, step: Step, data: Data) -> Bundle:
        outputs = _apply(step, weights[name], replace(served, data=data), runtime)
        return Bundle(weights[name].arrays | outputs, weights[name].info)

    return chain(recipe, served.data, decoder, work)


def _apply(recipe: Step, weights: Bundle, served: Served, runtime: Runtime) -> dict[str, Array]:
    data, origin = served.data, served.origin
    if isinstance(recipe, Pretrained):
        assert data.raw is not None
        return {"vectors": pretrained_vectors(recipe, data.raw, runtime)}
    if isinstance(recipe, Given):
        given = weights.arrays["given"]
        return {
            "vectors": given
            if origin is None
            else carried_over(given, origin, undirected(data.adjacency))
        }
    if isinstance(recipe, SkipGram) and origin is not None:
        from seesaw.training.skipgram import extend_skipgram

        return {"vectors": extend_skipgram(recipe, data.adjacency, weights, origin)}
    if isinstance(recipe, SkipGram | LinkClassic):
        return {}
    if not isinstance(recipe, Neural):
        apply = classic(recipe).apply
        with runtime.limit_threads():
            return {"scores": apply(recipe, data, served.known, weights)}
    from seesaw.training.neural import apply_neural

    with runtime.limit_threads():
        if recipe.tuning and origin is None:
            data = Data(data.adjacency, weights.arrays["inputs"])
        elif recipe.tuning:
            assert data.raw is not None
            data = Data(data.adjacency, tuned_inputs(recipe, data.raw, weights, runtime))
        if origin is not None:
            weights = _rows_moved(weights, data, origin)
        return apply_neural(recipe, data, served.known, weights)


def _rows_moved(weights: Bundle, data: Data, origin: Array) -> Bundle:
    """Weights that belong to nodes follow them. A new node adds nothing to LINKX's row."""
    arrays, table, row = (
        dict(weights.arrays),
        "network/prior.vectors",
        "network/prior.of_row.weight",
    )
    if table in arrays:
        arrays[table] = carried_over(arrays[table], origin, undirected(data.adjacency))
    if row in arrays:
        arrays[row] = np.where(origin[:, None] >= 0, arrays[row][origin], 0)
    return Bundle(arrays)
