"""A GCN's or GraphSAGE's vectors of a large graph, a layer and a block of rows at a time.

All that is as long as the graph is NumPy's, so mapped files or a cluster can stand behind it.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np
import scipy.sparse as sp
import torch
from torch import Tensor

from seesaw.arrays import Array, Matrix, row_blocks
from seesaw.features.neighbours import Neighbours
from seesaw.kernels.simd import aligned_zeros
from seesaw.nn.network import Network
from seesaw.nn.operations import SparseMatrix


@torch.no_grad()
def vectors_by_layer(
    network: Network, attributes: Matrix, neighbours: Neighbours, device: str
) -> Iterator[Tensor]:
    """Yield the vectors that the network gives on the whole graph, in blocks of rows."""
    shape = network.architecture
    if is_gcn := shape.aggregation == "gcn":
        loop = np.float32(neighbours.edges.mean_weight)  # a self-loop weighs as an edge does
        outer = (neighbours.edges.strengths[:, None] + loop) ** np.float32(-0.5)
    else:
        outer = (
            1
            / np.where(neighbours.edges.degrees > 0, neighbours.edges.strengths, np.float32(1))[
                :, None
            ]
        )

    def rows_of(values: Matrix, rows: slice) -> Any:
        own = values[rows]
        return SparseMatrix.of(own) if sp.issparse(own) else torch.as_tensor(own, device=device)

    def through(depth: int, layer: Any, values: Matrix) -> Array:
        projected = aligned_zeros(values.shape[0], layer.weight.shape[1])
        for rows in row_blocks(*projected.shape):
            projected[rows] = (rows_of(values, rows) @ layer.weight).cpu().numpy()
        if is_gcn:
            projected *= outer
        received = neighbours.sums(projected)
        for rows in row_blocks(*received.shape):
            total = received[rows] + loop * projected[rows] if is_gcn else received[rows]
            own, out = rows_of(values, rows), rows_of(total * outer[rows], slice(None)) + layer.bias
            if layer.own_weight is not None:
                out += own @ layer.own_weight
            if depth < len(network.activations):
                out = network.activations[depth](out)
            if shape.residual and depth and own.shape[1] == out.shape[1]:
                out += own
            received[rows] = out.cpu().numpy()
        return received

    values = attributes
    for depth, layer in enumerate(network.layers):
        values = through(depth, layer, values)
    for rows in row_blocks(*values.shape):
        own = rows_of(values, rows)
        yield own if network.factor is None else own @ network.factor
