"""Network layers, which differ in how they combine the vectors of a node's neighbours."""

import math

import torch
from torch import Tensor, nn

from seesaw.nn.attention import attend, dynamic_scores, static_scores
from seesaw.nn.batching import Features
from seesaw.nn.edges import Messages
from seesaw.nn.granet import GraNetLayer
from seesaw.nn.operations import SparseMatrix, dropout, first_rows, laid_out

_SPARSE_COST = 8  # a multiplication costs this many times more in a sparse product


def _weight(inputs: int, outputs: int) -> nn.Parameter:
    # Stored inputs x outputs, the layout that a sparse matrix multiplies without a copy.
    return nn.Parameter(nn.init.xavier_uniform_(torch.empty(inputs, outputs)))


def _aggregate(operator: SparseMatrix, features: Features, weight: Tensor) -> Tensor:
    """Compute operator @ features @ weight, multiplying in whichever order is cheaper."""
    (rows, columns), (inputs, outputs) = operator.shape, weight.shape
    weight = laid_out(weight, features)
    dearer_by = _SPARSE_COST * len(operator.csr.indices) * (inputs - outputs)
    if isinstance(features, Tensor) and dearer_by < (columns - rows) * inputs * outputs:
        return (operator @ features) @ weight
    return operator @ (features @ weight)


def _with_own(out: Tensor, features: Features, weight: Tensor | None) -> Tensor:
    """Add a linear map of each node's own features to `out`, if there is a weight for that."""
    if weight is None:
        return out
    if isinstance(features, Tensor):
        return out.addmm_(first_rows(features, len(out)), laid_out(weight, features))
    return out.add_(first_rows(features @ weight, len(out)))


class Dense(nn.Module):
    """A layer with no aggregation."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.weight = _weight(inputs, outputs)
        self.bias = nn.Parameter(torch.zeros(outputs))

    def forward(self, features: Features, edges: Messages | None = None) -> Tensor:
        return (features @ laid_out(self.weight, features)).add_(self.bias)


class Gcn(Dense):
    """Kipf and Welling's convolution, with a learned linear skip if asked."""

    def __init__(self, inputs: int, outputs: int, *, skip: bool = False) -> None:
        super().__init__(inputs, outputs)
        self.own_weight = _weight(inputs, outputs) if skip else None

    def operator(self, edges: Messages) -> SparseMatrix:
        return edges.gcn

    def forward(self, features: Features, edges: Messages | None = None) -> Tensor:
        assert edges is not None
        out = _aggregate(self.operator(edges), features, self.weight).add_(self.bias)
        return _with_own(out, features, self.own_weight)


class Sage(Gcn):
    """GraphSAGE's layer, which adds a linear map of the neighbours' mean to one of the node."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__(inputs, outputs, skip=True)

    def operator(self, edges: Messages) -> SparseMatrix:
        return edges.neighbour_mean


class DirectedSage(Dense):
    """GraphSAGE's layer, with one map for the outgoing neighbours and another for the incoming."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__(inputs, outputs)
        self.out_weight, self.in_weight = _weight(inputs, outputs), _weight(inputs, outputs)

    def forward(self, features: Features, edges: Messages | None = None) -> Tensor:
        assert edges is not None
        outgoing, incoming = edges.means_by_direction
        received = _aggregate(outgoing, features, self.out_weight)
        return received + _aggregate(incoming, features, self.in_weight) + super().forward(features)


class Grand(Dense):
    """GRAND's first layer, which drops whole nodes and averages the rest over 0 to `hops` hops.

    The paper averages the wide attributes. Mapping them first gives the same for far less work.
    """

    def __init__(self, inputs: int, outputs: int, hops: int, node_dropout: float) -> None:
        super().__init__(inputs, outputs)
        self.hops, self.node_dropout = hops, node_dropout

    def forward(self, features: Features, edges: Messages | None = None) -> Tensor:
        assert edges is not None
        own = features @ self.weight
        if self.training and self.node_dropout:
            own = own * dropout(own.new_ones(len(own), 1), self.node_dropout)
        total = own
        for _ in range(self.hops):
            total = (edges.gcn @ total).add_(own)
        return torch.add(self.bias, total, alpha=1 / (self.hops + 1))


class Gat(nn.Module):
    """A graph attention layer whose heads are concatenated. With `dynamic` it is GATv2."""

    def __init__(
        self, inputs: int, outputs: int, heads: int, *, dynamic: bool, skip: bool = False
    ) -> None:
        super().__init__()
        self.heads = math.gcd(heads, outputs)
        self.weight = _weight(inputs, outputs)
        self.query = _weight(self.heads, outputs // self.heads)
        self.centre_weight = _weight(inputs, outputs) if dynamic else None
        self.centre_query = None if dynamic else _weight(*self.query.shape)
        self.own_weight = _weight(inputs, outputs) if skip else None
        self.bias = nn.Parameter(torch.zeros(outputs))

    def _by_head(self, values: Tensor) -> Tensor:
        return values.view(len(values), self.heads, -1).transpose(0, 1).contiguous()

    def forward(self, features: Features, edges: Messages) -> Tensor:
        mapped = features @ self.weight
        values = self._by_head(mapped)
        if self.centre_weight is not None:
            centres = self._by_head(features @ self.centre_weight)
            scores = dynamic_scores(edges.pattern, centres, values, self.query)
        else:
            assert self.centre_query is not None
            queries = torch.cat(
                [torch.block_diag(*q.unbind()) for q in (self.centre_query, self.query)]
            )
            scores = static_scores(edges.pattern, *(queries @ mapped.T).chunk(2))
        received = attend(edges.pattern, scores, values).transpose(0, 1).flatten(1)
        out = first_rows(received, edges.messages.shape[0]) + self.bias
        return _with_own(out, features, self.own_weight)


def granet_layer(inputs: int, outputs: int) -> nn.Module:
    """Return the layer of GraNet's Section 4.2: a dense layer with attention over neighbours."""
    return GraNetLayer(Dense(inputs, outputs), outputs, attention=True)


def personalised_pagerank(vectors: Tensor, edges: Messages, hops: int, teleport: float) -> Tensor:
    """Spread the vectors over the graph as APPNP does, mixing the originals back in at each hop."""
    spread = vectors
    for _ in range(hops):
        spread = torch.lerp(edges.gcn @ spread, vectors, teleport)
    return spread
