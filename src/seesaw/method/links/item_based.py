"""Recommenders that score a target by the source's other targets: EASE, and the nearest items."""

from dataclasses import dataclass, replace

import numpy as np

from seesaw.arrays import Array, Sparse, as_csr
from seesaw.features.data import Data
from seesaw.features.links.factors import Factors, dense_product, scaled, sizes
from seesaw.features.links.interactions import co_occurrences, faded, interactions
from seesaw.features.links.known import Links
from seesaw.method.links.base import AUTO, Recommender, climbed
from seesaw.method.traits import Traits
from seesaw.runtime import Runtime
from seesaw.settings import within
from seesaw.store.bundles import Bundle
from seesaw.tasks.links.supervision import LinkSupervision

_USUAL_PENALTY = 300.0
_MOST_CELLS = 100_000_000  # of a dense matrix
_MOST_ENTRIES = 10_000_000  # of a sparse one
_ROWS_AT_ONCE = 4096


@dataclass(frozen=True)
class _ItemBased(Recommender):
    recency: float = within(0.0, 0)  # how fast a source's older links fade, if they have times
    activity: float = within(0.25, 0, 1)  # a source teaches less by its degree to this power

    @property
    def traits(self) -> Traits:
        return replace(super().traits, reads_times=bool(self.recency))


@dataclass(frozen=True)
class Ease(_ItemBased):
    """Ridge regression of each target on all the others, solved in closed form.

    It inverts a matrix as wide as the sources or the targets, whichever are fewer. If both are
    more than `exact_up_to`, it keeps the strongest `directions` and takes the rest as equally
    weak, which leaves a sparse matrix of co-occurrences.
    """

    step_name = "ease"

    penalty: float = within(AUTO, 0, auto=AUTO)
    popularity: float = within(0.1, 0, 1)  # a target's penalty grows with its degree to twice this
    exact_up_to: int = within(5000, 0)
    directions: int = within(128, 1)

    def estimate_memory(self, data: Data, outputs: int) -> int:
        exact = min(data.nodes, self.exact_up_to)
        return 3 * min(exact * data.nodes, _MOST_CELLS) + 8 * self.directions * data.nodes

    def learned(self, supervision: LinkSupervision, seed: int, runtime: Runtime) -> Bundle:
        links = supervision.links

        def score(settings: dict[str, float]) -> float:
            arrays = {"penalty": np.array([settings["penalty"]])}
            return supervision.judge(self.scorer(links, arrays), runtime)

        # In the truncated form the count of directions is what limits it.
        is_open = not self.penalty and self.is_exact(links.matrix(int(links.asked[0])))
        start, moves = {"penalty": self.penalty or _USUAL_PENALTY}, [{"penalty": 2.5}] * is_open
        chosen = supervision.choices or climbed(start, moves, score, runtime)
        return Bundle({"penalty": np.array([chosen["penalty"]])}, {"choices": chosen})

    def is_exact(self, matrix: Sparse) -> bool:
        fewer = min(np.count_nonzero(sizes(matrix, side)) for side in (0, 1))
        return bool(fewer <= self.exact_up_to and fewer * min(matrix.shape) <= _MOST_CELLS)

    def factors(self, links: Links, relation: int, arrays: dict[str, Array]) -> Factors:
        matrix, penalty = (
            interactions(links, relation, self.confidence),
            float(arrays["penalty"][0]),
        )
        if not matrix.nnz:
            return Factors(np.zeros((matrix.shape[0], 1)), np.zeros((matrix.shape[1], 1)))
        degrees = [np.maximum(sizes(matrix, side), 1) for side in (0, 1)]
        damping = degrees[1] ** -self.popularity
        asked = scaled(faded(matrix, links, relation, self.recency), columns=damping)
        taught = scaled(matrix, degrees[0] ** -self.activity, damping)
        taught.data /= taught.data.mean()
        taught, linked = as_csr(taught[sizes(taught, 0) > 0]), np.flatnonzero(sizes(taught, 1))
        if not self.is_exact(matrix):
            return self._truncated(taught, asked, damping, penalty)
        if len(linked) <= taught.shape[0] or taught.shape[0] * matrix.shape[0] > _MOST_CELLS:
            narrow = as_csr(taught[:, linked])
            inverse = _inverse(dense_product(as_csr(narrow.T), narrow), penalty)
            inverse /= -(inverse.diagonal() * damping[linked])[:, None]
            np.fill_diagonal(inverse, 0)
            targets = np.zeros((matrix.shape[1], len(linked)), np.float32)
            targets[linked] = inverse
            return Factors(asked[:, linked], targets)
        # By Woodbury's identity, the same from the inverse among the sources.
        turned = as_csr(taught.T)
        inverse = _inverse(dense_product(taught, turned), penalty)
        parts = (
            turned[first : first + _ROWS_AT_ONCE]
            for first in range(0, turned.shape[0], _ROWS_AT_ONCE)
        )
        leverage = np.concatenate([part.multiply(part @ inverse).sum(axis=1) for part in parts])
        targets = scaled(turned, 1 / (damping * (1 - leverage).clip(1e-6)))
        return Factors(dense_product(asked, turned) @ inverse, targets)

    def _truncated(self, taught: Sparse, asked: Sparse, damping: Array, penalty: float) -> Factors:
        from sklearn.utils.extmath import randomized_svd

        _, values, axes = randomized_svd(
            taught, min(self.directions, *taught.shape), n_iter=3, random_state=0
        )
        squares, axes = values**2, np.ascontiguousarray(axes.T)
        # The weight of the weak directions, as if each had half the last kept one's strength.
        rest = 1 / (squares[-1] / 2 + penalty)
        gains = squares / (squares + penalty)
        near = co_occurrences(as_csr(taught.T), taught, max(_MOST_ENTRIES // taught.shape[1], 20))
        gains -= rest * np.einsum("ij,ij->j", axes, near @ axes)
        sparse = Factors(asked, scaled(as_csr(near.T), rest / damping))
        return Factors(asked @ axes * gains, axes / damping[:, None], plus=sparse)


def _inverse(gram: Array, penalty: float) -> Array:
    from scipy.linalg import lapack

    gram[np.diag_indices_from(gram)] += penalty
    lower, failed = lapack.spotrf(gram.T, lower=True, overwrite_a=True)
    if failed:
        raise ArithmeticError("the penalty is too small for the matrix to be inverted")
    half: Array = lapack.spotri(lower, lower=True, overwrite_c=True)[0].T
    half += np.triu(half, 1).T
    return half


@dataclass(frozen=True)
class ItemKnn(_ItemBased):
    """Each of a source's targets votes for those that share the most sources with it."""

    step_name = "item-knn"

    neighbours: int = within(100, 1)
    # A count is divided by the voted target's degree to this power. At 0.5 it is the cosine.
    popularity: float = within(0.3, 0, 1)

    def estimate_memory(self, data: Data, outputs: int) -> int:
        return 6 * self.neighbours * data.nodes

    def factors(self, links: Links, relation: int, arrays: dict[str, Array]) -> Factors:
        matrix = interactions(links, relation, self.confidence)
        sources, targets = (np.maximum(sizes(matrix, side), 1) for side in (0, 1))
        voters = scaled(as_csr(matrix.T), targets ** (self.popularity - 1))
        voted = scaled(matrix, sources ** (-2 * self.activity), targets**-self.popularity)
        near = co_occurrences(voters, voted, self.neighbours)
        return Factors(faded(matrix, links, relation, self.recency), near.T)


_SHARED = {
    "confidence": (0.0, 0.5, 1.0),
    "activity": (0.0, 0.15, 0.3, 0.5),
    "recency": (0.0, 0.5, 1.0),
}
EASE = Ease(
    name="ease",
    summary="Ridge regression of each item on the others, in closed form",
    citation="Steck 2019",
    search_space={**_SHARED, "popularity": (0.0, 0.1, 0.2, 0.35)},
)
ITEM_KNN = ItemKnn(
    name="item-knn",
    summary="Each of a user's items votes for those most often chosen with it",
    citation="Deshpande and Karypis 2004",
    search_space={**_SHARED, "popularity": (0.1, 0.3, 0.5), "neighbours": (30, 100, 300)},
)
METHODS = (EASE, ITEM_KNN)
