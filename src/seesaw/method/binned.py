"""Embeddings of numbers, which let a network draw thresholds on a column as trees do."""

from dataclasses import dataclass

import numpy as np
import scipy.sparse as sp

from seesaw.arrays import Array, unique
from seesaw.features.data import Data
from seesaw.features.structure import structure
from seesaw.method.base import Method
from seesaw.method.fitted import Inputs
from seesaw.method.traits import LABELS, Traits
from seesaw.runtime import Runtime
from seesaw.settings import within
from seesaw.store.bundles import Bundle

_MOST_COLUMNS = 48  # more than this many are vectors, and not columns that mean something alone
_SAMPLE = 50_000


@dataclass(frozen=True)
class Binned(Method):
    """The piecewise-linear encoding of the numeric attributes, and of each node's structure.

    A column becomes one ramp from 0 to 1 between each two of its quantiles.
    """

    step_name = "binned"
    recomputed = ("vectors",)

    bins: int = within(8, 2)

    @property
    def traits(self) -> Traits:
        return Traits(predicts=LABELS, reads_matrix=True, is_inductive=True)

    def train(self, data: Data, supervision: None, seed: int, runtime: Runtime) -> Bundle:
        columns = _numeric(data)
        table = _table(data, columns)
        cuts = np.quantile(table, np.linspace(0, 1, self.bins + 1), axis=0).T.astype(np.float32)
        arrays = {"columns": columns, "cuts": cuts, "vectors": _ramps(table, cuts)}
        return Bundle(arrays, {"parameters": cuts.size})

    def apply(self, weights: Bundle, inputs: Inputs, runtime: Runtime) -> dict[str, Array]:
        with runtime.limit_threads():
            table = _table(inputs.data, weights.arrays["columns"])
        return {"vectors": _ramps(table, weights.arrays["cuts"])}


def _dense(matrix: Array) -> Array:
    return sp.csr_array(matrix).toarray() if sp.issparse(matrix) else matrix


def _numeric(data: Data) -> Array:
    """Return the attributes that most nodes have, with more than two values."""
    assert data.attributes is not None
    sample = data.attributes[:: data.nodes // _SAMPLE + 1]
    filled = np.flatnonzero(2 * (sample != 0).sum(axis=0) > sample.shape[0])
    if len(filled) > _MOST_COLUMNS:
        return filled[:0]
    return np.asarray(filled[[len(unique(c)) > 2 for c in _dense(sample[:, filled]).T]])


def _table(data: Data, columns: Array) -> Array:
    assert data.attributes is not None
    return np.hstack([_dense(data.attributes[:, columns]), structure(data.adjacency)])


def _ramps(table: Array, cuts: Array) -> Array:
    widths = np.diff(cuts, axis=1)
    columns, bins = np.nonzero(widths > 0)
    ramps = ((table[:, columns] - cuts[columns, bins]) / widths[columns, bins]).clip(0, 1)
    return np.ascontiguousarray(ramps if len(columns) else table[:, :1], np.float32)
