"""Batching: which part of the graph a network reads to give the vectors of some nodes."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import TypeAlias

import numpy as np
import scipy.sparse as sp
import torch
from torch import Tensor

from seesaw.arrays import Array, Matrix, Sparse, undirected
from seesaw.catalogue.recipes import Architecture, TwoViews
from seesaw.nn.operations import SparseMatrix

Features: TypeAlias = Tensor | SparseMatrix


class Edges:
    """An adjacency matrix and the operators made from it, each built on first use."""

    def __init__(self, adjacency: Sparse, *, symmetric: bool = False) -> None:
        self.adjacency = adjacency
        self._symmetric = symmetric

    @cached_property
    def _both_ways(self) -> Sparse:
        if self._symmetric or not self.adjacency.nnz:
            return self.adjacency
        both_ways = undirected(self.adjacency)
        # A self-loop of weight 1 must mean the same whatever unit the weights come in.
        both_ways.data /= both_ways.data.mean(dtype=np.float64)
        return both_ways

    @cached_property
    def _with_loops(self) -> Sparse:
        return self._both_ways + sp.eye_array(self.adjacency.shape[0], dtype=np.float32)

    @cached_property
    def rows(self) -> SparseMatrix:
        return SparseMatrix.of(self.adjacency / self.adjacency.data.mean(dtype=np.float64))

    @cached_property
    def gcn(self) -> SparseMatrix:
        """D^-1/2 (A + I) D^-1/2."""
        return SparseMatrix.of(_normalised(self._with_loops, 0.5, 0.5), symmetric=True)

    @cached_property
    def neighbour_mean(self) -> SparseMatrix:
        return SparseMatrix.of(_normalised(self._both_ways, 1, 0))

    @cached_property
    def closed_mean(self) -> SparseMatrix:
        """The mean over a node and its neighbours."""
        return SparseMatrix.of(_normalised(self._with_loops, 1, 0))

    @cached_property
    def _each_pair_once(self) -> Sparse:
        return sp.triu(self._both_ways, format="csr")

    def thinned(self, rate: float, rng: np.random.Generator) -> "Edges":
        """These edges with a share of the pairs removed, in both directions."""
        kept = self._each_pair_once.copy()
        kept.data *= rng.random(kept.nnz, np.float32) >= rate
        kept.eliminate_zeros()
        return Edges(kept + kept.T, symmetric=True)


def _normalised(matrix: Sparse, row_power: float, column_power: float) -> Sparse:
    degree = matrix.sum(axis=1)
    degree[degree == 0] = 1
    values = matrix.data * np.repeat(degree**-row_power, np.diff(matrix.indptr))
    if column_power:
        values *= (degree**-column_power)[matrix.indices]
    return sp.csr_array((values, matrix.indices, matrix.indptr), matrix.shape)


@dataclass(frozen=True)
class Batch:
    attributes: Features | None
    edges: Edges
    outputs: Array | None = None  # the rows whose vectors are wanted, in order; None for all

    def corrupted(self, views: TwoViews, rng: np.random.Generator) -> "Batch":
        attributes = self.attributes
        if isinstance(attributes, SparseMatrix):
            attributes = attributes.dropped(views.drop_columns, whole_columns=True)
        elif attributes is not None:
            kept = rng.random(attributes.shape[1]) >= views.drop_columns
            attributes = attributes * torch.as_tensor(kept, device=attributes.device)
        return Batch(attributes, self.edges.thinned(views.drop_edges, rng), self.outputs)


class FullGraph:
    """Every batch is the whole graph, unless a node's vector depends on its own row alone."""

    def __init__(
        self, adjacency: Sparse, attributes: Matrix, architecture: Architecture, device: str
    ) -> None:
        self.adjacency = adjacency
        self._attributes, self._device = attributes, device
        self.reads_own_rows = (
            architecture.prior == "attributes"
            and architecture.aggregation == "none"
            and architecture.norm in ("none", "layer")
        )
        self._whole = Batch(self._features(attributes), Edges(adjacency))

    def batch(self, nodes: Array | None = None) -> Batch:
        """What the network must read to give the vectors of `nodes`, or of all nodes."""
        if nodes is not None and self.reads_own_rows:
            return replace(self._whole, attributes=self._features(self._attributes[nodes]))
        return replace(self._whole, outputs=nodes)

    def _features(self, matrix: Matrix) -> Features | None:
        if matrix is None:
            return None
        if sp.issparse(matrix):
            return SparseMatrix.of(matrix)
        return torch.as_tensor(matrix, device=self._device)


BATCHINGS = {"full": FullGraph}
