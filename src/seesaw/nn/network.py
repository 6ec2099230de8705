"""The torch module that an `Architecture` describes.

It applies the prior, the layers, any propagation over the graph, and any bound on the rank.
"""

from functools import partial
from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional

from seesaw.nn.aggregations import (
    Dense,
    DirectedSage,
    Gat,
    Gcn,
    Grand,
    Sage,
    granet_layer,
    personalised_pagerank,
)
from seesaw.nn.batching import Batch
from seesaw.nn.operations import dropout, first_rows, prelu, take_rows
from seesaw.nn.priors import AdjacencyRow, Attributes, VectorTable
from seesaw.nn.relations import Relational
from seesaw.nn.settings import Architecture

_NODE_DROPOUT = 0.5


class GraphNorm(nn.Module):
    """A layer norm over all nodes and channels together, as in SEESAW's Walk-GCN."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.ones(width))
        self.bias = nn.Parameter(torch.zeros(width))

    def forward(self, values: Tensor) -> Tensor:
        standard = functional.layer_norm(values, values.shape, eps=1e-12)
        return torch.addcmul(self.bias, standard, self.weight)


class Activation(nn.Module):
    """The normalisation, non-linearity and dropout that follow a layer."""

    def __init__(self, width: int, architecture: Architecture) -> None:
        super().__init__()
        self.norm: nn.Module = nn.Identity()
        match architecture.norm:
            case "batch":
                # Whole-graph statistics are not noisy, and schedules are short: follow them fast.
                self.norm = nn.BatchNorm1d(width, momentum=0.5)
            case "layer":
                self.norm = nn.LayerNorm(width)
            case "graph":
                self.norm = GraphNorm(width)
        has_slope = architecture.activation == "prelu"
        self.slope = nn.Parameter(torch.tensor([0.25])) if has_slope else None
        self.dropout_rate = architecture.dropout

    def forward(self, values: Tensor) -> Tensor:
        rate = self.dropout_rate if self.training else 0.0
        if self.slope is None:
            return dropout(self.norm(values), rate, relu=True)
        return dropout(prelu(self.norm(values), self.slope), rate)


class Network(nn.Module):
    """Maps a batch to the vectors of its output nodes."""

    def __init__(
        self,
        architecture: Architecture,
        nodes: int,
        columns: int,
        relations: tuple[int, int] = (0, 0),
    ) -> None:
        """`relations` counts those of a relational network, and the columns of their edges."""
        super().__init__()
        self.architecture = architecture
        hidden = architecture.hidden or architecture.dim
        last = architecture.rank or architecture.dim
        self.prior: Attributes | VectorTable | AdjacencyRow = Attributes(
            columns, architecture.input_dropout
        )
        if architecture.prior == "table":
            self.prior = VectorTable(nodes, hidden if architecture.layers else last)
        elif architecture.prior == "adjacency":
            self.prior = AdjacencyRow(nodes, self.prior, hidden)
        widths = [self.prior.width]
        # Attributes may be sparse and wide, so the relations share one map of them.
        self.first = Dense(widths[0], hidden) if architecture.is_relational else None
        widths = [hidden] if self.first else widths
        if architecture.layers:
            widths += [hidden] * (architecture.layers - 1) + [last]
        self.layers = nn.ModuleList(self._layers(*shape, relations) for shape in pairwise(widths))
        if architecture.aggregation == "grand":
            self.layers[0] = Grand(widths[0], widths[1], architecture.hops, _NODE_DROPOUT)
        activated = widths[1:-1] if architecture.plain_last else widths[1:]
        self.activations = nn.ModuleList(Activation(width, architecture) for width in activated)
        self.factor = None
        if architecture.rank:
            # Orthonormal rows, so that the bound changes the rank and not the scale.
            self.factor = nn.Parameter(nn.init.orthogonal_(torch.empty(last, architecture.dim)))
        self.width = architecture.dim if architecture.rank else widths[-1]

    def _layers(self, inputs: int, outputs: int, relations: tuple[int, int]) -> nn.Module:
        make = partial(self._layer, inputs, outputs)
        if not self.architecture.is_relational:
            return make()
        is_square = self.architecture.aggregation == "granet"
        return Relational(make, inputs, outputs, *relations, needs_every_row=is_square)

    def _layer(self, inputs: int, outputs: int) -> nn.Module:
        skip = self.architecture.skip
        match aggregation := self.architecture.aggregation:
            case "gcn":
                return Gcn(inputs, outputs, skip=skip)
            case "sage":
                return Sage(inputs, outputs)
            case "dir-sage":
                return DirectedSage(inputs, outputs)
            case "gat" | "gatv2":
                heads, dynamic = self.architecture.heads, aggregation == "gatv2"
                return Gat(inputs, outputs, heads, dynamic=dynamic, skip=skip)
            case "granet":
                return granet_layer(inputs, outputs)
        return Dense(inputs, outputs)

    def forward(self, batch: Batch) -> Tensor:
        architecture = self.architecture
        vectors: Tensor = self.prior(batch)
        if self.first:
            vectors = dropout(self.first(vectors), architecture.dropout * self.training)
        for depth, layer in enumerate(self.layers):
            edges = batch.by_layer[depth] if batch.by_layer else batch.edges
            before, vectors = vectors, layer(vectors, edges)
            if depth < len(self.activations):
                vectors = self.activations[depth](vectors)
            if architecture.residual and depth and before.shape[1] == vectors.shape[1]:
                vectors = vectors + first_rows(before, len(vectors))
        if architecture.aggregation == "mean":
            vectors = batch.edges.closed_mean @ vectors
        elif architecture.aggregation == "appnp":
            vectors = personalised_pagerank(
                vectors, batch.edges, architecture.hops, architecture.teleport
            )
        if batch.outputs is not None and not batch.by_layer:
            vectors = take_rows(vectors, batch.outputs)
        return vectors if self.factor is None else vectors @ self.factor
