"""The second level that a model may hold in format 2. None is fitted any more.

It corrects an example's scores by its neighbours' labels and scores. In a log, it reads how far the
first level was wrong about the earlier examples at the same ends.
"""

from dataclasses import dataclass
from itertools import chain
from typing import Any, Self

import numpy as np

from seesaw.arrays import Array, Sparse, row_blocks, undirected
from seesaw.features.data import Data
from seesaw.features.diffusion import diffuse, placed, weighted_means
from seesaw.features.residuals import earlier_residuals
from seesaw.features.structure import mean_operator
from seesaw.kernels.products import times
from seesaw.method.fitted import Archive
from seesaw.tasks.label_target import LabelSupervision

_SHRINKAGE = 0.05  # of a mean towards the prior, so that its logarithm stays bounded
_USUAL_LOG_DEGREE = 2.0


def _is_log(data: Data) -> bool:
    """Return whether the examples are edges, or nodes that may see only what came before them."""
    return data.view is not None and (data.view.is_timed or data.view.level == "edges")


@dataclass(frozen=True)
class Surroundings:
    """What the second level reads of some nodes."""

    own: Array  # nodes x outputs: the first level's margins
    terms: Array  # nodes x outputs x terms: evidence for each output, weighed alike for all
    around: Array  # the neighbours' mean and a constant, or in a log no columns

    @classmethod
    def of(
        cls, scores: Array, data: Data, labels: LabelSupervision, prior: Array
    ) -> "Surroundings":
        if data.view is None or not _is_log(data):
            return cls._of_nodes(scores, data.adjacency, labels, prior)
        if (known := data.view.labels) is None:
            known = np.full(scores.shape, np.nan, np.float32)
            if not data.view.is_timed:
                known[labels.train] = labels.train_targets
        terms = earlier_residuals(data.view, known - scores)
        return cls(labels.target.to_margins(scores), terms, np.zeros((len(scores), 0)))

    @classmethod
    def _of_nodes(
        cls, scores: Array, adjacency: Sparse, labels: LabelSupervision, prior: Array
    ) -> "Surroundings":
        """Describe every node. A node with a training label stands for that, and not its scores."""
        target, mean = labels.target, mean_operator(adjacency)
        linked = undirected(adjacency).astype(bool)
        known = scores.astype(np.float32)
        known[labels.train] = labels.train_targets
        near = times(mean, known)
        far = times(mean, near)
        counts = linked @ placed(labels.train_targets, labels.train, len(known))
        means = near, far, diffuse(mean, far, 0.8, 4), weighted_means(counts, prior, 2.0)
        usual, own = target.to_margins(prior[None]), target.to_margins(scores)
        shrunk = (target.to_margins(each + _SHRINKAGE * (prior - each)) - usual for each in means)
        terms = np.empty((*own.shape, 2, 1 + len(means)), np.float32)  # as they are, and by degree
        degree = np.log1p(np.diff(linked.indptr), dtype=np.float32) / _USUAL_LOG_DEGREE - 1
        for place, term in enumerate(chain([own - usual], shrunk)):
            terms[:, :, 0, place] = term
            terms[:, :, 1, place] = terms[:, :, 0, place] * degree[:, None]
        terms = terms.reshape(*own.shape, -1)
        return cls(own, terms, np.column_stack([near - prior, np.ones(len(near))]))

    def margins(self, weights: Array, mixing: Array) -> Array:
        # The product would copy all the terms into double precision.
        blocks = row_blocks(len(self.own), self.own.shape[1] * len(weights))
        evidence = np.concatenate([self.terms[rows] @ weights for rows in blocks])
        return np.asarray(self.own + evidence + self.around @ mixing)


@dataclass(frozen=True)
class GraphStack:
    prior: Array  # the mean label
    weights: Array  # of the terms
    mixing: Array  # (outputs + 1) x outputs: what each output among the neighbours says of each

    def apply(self, scores: Array, data: Data, labels: LabelSupervision) -> Array:
        """Return the corrected scores, given the first level's of every example."""
        read = Surroundings.of(scores, data, labels, self.prior)
        return labels.target.from_margins(read.margins(self.weights, self.mixing))

    @property
    def parameters(self) -> int:
        return self.weights.size + self.mixing.size

    def save(self, archive: Archive) -> dict[str, Any]:
        return {name: array.tolist() for name, array in vars(self).items()}

    @classmethod
    def load(cls, stored: dict[str, Any], archive: Archive) -> Self:
        prior, weights, mixing = (np.array(stored[name]) for name in ("prior", "weights", "mixing"))
        return cls(prior, weights, mixing.reshape(-1, len(prior)))
