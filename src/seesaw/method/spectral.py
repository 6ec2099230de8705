"""A spectral embedding: the leading eigenvectors of the normalised adjacency matrix."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy.sparse as sp

from seesaw.arrays import Array, Sparse, undirected
from seesaw.errors import OutOfTimeError
from seesaw.features.data import Data
from seesaw.method.base import Method
from seesaw.runtime import Runtime
from seesaw.settings import within
from seesaw.store.bundles import Bundle

_TOLERANCE = 1e-4
_MOST_DENSE_NODES = 500


@dataclass(frozen=True)
class Spectral(Method):
    """Each node's row is scaled to length 1. A node that no eigenvector reaches gets zeros."""

    step_name = "spectral"

    dim: int = within(64, 1)
    # This many mean degrees are added to each degree, as Qin and Rohe do. Without that, every
    # small piece of the graph takes an eigenvector for itself.
    regularisation: float = within(0.1, 0)

    def least_parameters(self, data: Data) -> int:
        return data.nodes * self.dim

    def estimate_memory(self, data: Data, outputs: int) -> int:
        return 12 * self.least_parameters(data)

    def train(self, data: Data, supervision: Any, seed: int, runtime: Runtime) -> Bundle:
        both_ways = undirected(data.adjacency).astype(np.float64)
        strengths = both_ways.sum(axis=1)
        strengths += self.regularisation * strengths.mean()
        scale = sp.diags_array(1 / np.sqrt(np.where(strengths > 0, strengths, 1)))
        found = _leading_eigenvectors(scale @ both_ways @ scale, self.dim, seed, runtime)
        lengths = np.linalg.norm(found, axis=1, keepdims=True)
        vectors = np.zeros((data.nodes, self.dim), np.float32)
        vectors[:, : found.shape[1]] = found / np.where(lengths > 1e-8, lengths, np.inf)
        return Bundle({"vectors": vectors}, {"parameters": vectors.size})


def _leading_eigenvectors(matrix: Sparse, count: int, seed: int, runtime: Runtime) -> Array:
    """Return those of the largest eigenvalues, the largest first."""
    from scipy.sparse.linalg import LinearOperator, eigsh

    def product(vector: Array) -> Array:
        if runtime.is_late:
            raise OutOfTimeError("the eigenvectors had not converged in time")
        return np.asarray(matrix @ vector)

    nodes = matrix.shape[0]
    if nodes <= max(_MOST_DENSE_NODES, 2 * count):
        return np.linalg.eigh(matrix.toarray())[1][:, : -count - 1 : -1]
    operator = LinearOperator(matrix.shape, product, dtype=np.float64)
    start = np.random.default_rng(seed).standard_normal(nodes)
    return np.asarray(eigsh(operator, count, which="LA", v0=start, tol=_TOLERANCE)[1][:, ::-1])


METHODS = (
    Spectral(
        name="spectral",
        summary="The leading eigenvectors of the regularised, normalised adjacency matrix",
        citation="Belkin and Niyogi 2003",
        search_space={"dim": (16, 32, 64, 128), "regularisation": (0.1, 1.0, 3.0)},
    ),
)
