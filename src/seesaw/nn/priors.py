"""Priors: the vectors that nodes have before a network's first layer."""

import torch
from torch import Tensor, nn

from seesaw.nn.aggregations import Dense
from seesaw.nn.batching import Batch, Features
from seesaw.nn.operations import SparseMatrix, dropout


class Attributes(nn.Module):
    """The node's attributes, which stay sparse if they are."""

    def __init__(self, columns: int, dropout_rate: float) -> None:
        super().__init__()
        self.width = columns
        self.dropout_rate = dropout_rate

    def forward(self, batch: Batch) -> Features:
        attributes = batch.attributes
        assert attributes is not None
        if not (self.training and self.dropout_rate):
            return attributes
        if isinstance(attributes, SparseMatrix):
            return attributes.dropped(self.dropout_rate)
        return dropout(attributes, self.dropout_rate)


class VectorTable(nn.Module):
    """A learned vector for each node, which depends on no input."""

    def __init__(self, nodes: int, width: int) -> None:
        super().__init__()
        self.width = width
        self.vectors = nn.Parameter(torch.randn(nodes, width) / width**0.5)

    def forward(self, batch: Batch) -> Tensor:
        return self.vectors


class AdjacencyRow(nn.Module):
    """LINKX's prior, which sums linear maps of the adjacency row, the attributes, and both."""

    def __init__(self, nodes: int, attributes: Attributes, width: int) -> None:
        super().__init__()
        self.width = width
        self.attributes = attributes
        self.of_row = Dense(nodes, width)
        self.of_attributes = Dense(attributes.width, width)
        self.of_both = Dense(2 * width, width)

    def forward(self, batch: Batch) -> Tensor:
        row = self.of_row(batch.edges.rows)
        own = self.of_attributes(self.attributes(batch))
        return torch.relu(row + own + self.of_both(torch.cat([row, own], dim=1)))
