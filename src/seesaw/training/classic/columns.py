"""The columns that a model with no layers gets from the graph."""

import numpy as np

from seesaw.arrays import Array, Sparse
from seesaw.catalogue.recipes import Tabular
from seesaw.features.structure import mean_operator, structure
from seesaw.kernels.products import times
from seesaw.tasks.nodes import NodeSupervision
from seesaw.training.classic.propagation import diffuse, placed, shares
from seesaw.training.data import Data

_FOLDS = 10


def graph_columns(recipe: Tabular, data: Data, known: NodeSupervision, prior: Array) -> list[Array]:
    blocks = [structure(data.adjacency)] if recipe.structure else []
    if recipe.labels:
        blocks.append(neighbour_labels(data.adjacency, known, prior))
    return blocks


def neighbour_labels(adjacency: Sparse, known: NodeSupervision, prior: Array) -> Array:
    """The training labels one hop, two hops and further away.

    A training node hears only those outside its own fold, so its label never comes back to it.
    """
    mean, targets = mean_operator(adjacency), known.targets(known.train_labels)
    isolated = mean.diagonal() > 0
    degree = (np.diff(mean.indptr) * ~isolated).astype(np.float32)[:, None]

    def columns(speaking: Array) -> Array:
        start = placed(targets[speaking], known.train[speaking], len(degree))
        start *= len(targets) / max(speaking.sum(), 1)
        first = times(mean, start)
        second = times(mean, first)
        counts = first * degree
        far = diffuse(mean, second, 0.8, 3)
        heard = [shares(counts, prior, 0.5), shares(second, prior, 0.02), shares(far, prior, 0.002)]
        return np.hstack(heard, dtype=np.float32)

    result = columns(np.ones(len(targets), bool))
    folds = np.random.default_rng(0).permutation(len(targets)) % _FOLDS
    for fold in np.unique(folds):
        nodes = known.train[folds == fold]
        result[nodes] = columns(folds != fold)[nodes]
    return result
