"""Layers, and the ways in which they take in a node's neighbours."""

import torch
from torch import Tensor, nn

from seesaw.nn.batching import Edges, Features
from seesaw.nn.operations import SparseMatrix


def _weight(inputs: int, outputs: int) -> nn.Parameter:
    # Stored inputs x outputs, the layout that a sparse matrix multiplies without a copy.
    return nn.Parameter(nn.init.xavier_uniform_(torch.empty(inputs, outputs)))


def _aggregate(operator: SparseMatrix, features: Features, weight: Tensor) -> Tensor:
    """operator @ features @ weight, with the sparse product on the narrower side."""
    if isinstance(features, Tensor) and weight.shape[0] < weight.shape[1]:
        return (operator @ features) @ weight
    return operator @ (features @ weight)


class Dense(nn.Module):
    """A layer with no aggregation."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.weight = _weight(inputs, outputs)
        self.bias = nn.Parameter(torch.zeros(outputs))

    def forward(self, features: Features, edges: Edges | None = None) -> Tensor:
        return (features @ self.weight).add_(self.bias)


class Gcn(Dense):
    """Kipf and Welling's convolution, with a learned linear skip if asked."""

    def __init__(self, inputs: int, outputs: int, *, skip: bool = False) -> None:
        super().__init__(inputs, outputs)
        self.own_weight = _weight(inputs, outputs) if skip else None

    def operator(self, edges: Edges) -> SparseMatrix:
        return edges.gcn

    def forward(self, features: Features, edges: Edges | None = None) -> Tensor:
        assert edges is not None
        out = _aggregate(self.operator(edges), features, self.weight).add_(self.bias)
        return out if self.own_weight is None else out.add_(features @ self.own_weight)


class Sage(Gcn):
    """GraphSAGE: one map of the neighbours' mean and another of the node itself."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__(inputs, outputs, skip=True)

    def operator(self, edges: Edges) -> SparseMatrix:
        return edges.neighbour_mean


def personalised_pagerank(vectors: Tensor, edges: Edges, hops: int, teleport: float) -> Tensor:
    """APPNP's propagation."""
    spread = vectors
    for _ in range(hops):
        spread = torch.lerp(edges.gcn @ spread, vectors, teleport)
    return spread
