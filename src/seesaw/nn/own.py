"""An adapter that lets a user's torch module train like one of Seesaw's own networks."""

from collections.abc import Callable

import numpy as np
import scipy.sparse as sp
import torch
from torch import Tensor, nn

from seesaw.arrays import Matrix, Sparse, undirected
from seesaw.errors import SeesawError
from seesaw.nn.batching import Batch
from seesaw.nn.network import Network
from seesaw.nn.operations import take_rows
from seesaw.nn.settings import Architecture


class OwnNetwork(Network):
    """Calls the module as PyTorch Geometric would, with dense attributes and edges both ways."""

    def __init__(
        self,
        name: str,
        make: Callable[[int], nn.Module],
        architecture: Architecture,
        adjacency: Sparse,
        attributes: Matrix,
        device: str,
    ) -> None:
        nn.Module.__init__(self)
        self.architecture, self.module = architecture, make(attributes.shape[1])
        x = attributes.toarray() if sp.issparse(attributes) else attributes
        edges = np.array(undirected(adjacency).tocoo().coords, np.int64)
        # Plain tensors, because torch would register a buffer again in any layer that keeps one.
        self.x, self.edge_index = (torch.as_tensor(array).to(device) for array in (x, edges))
        self.to(device)  # before the first call, because a layer may cache what that call sees
        with torch.no_grad():
            vectors = self.module.eval()(self.x, self.edge_index)
        if not isinstance(vectors, Tensor) or vectors.ndim != 2 or len(vectors) != len(x):
            raise SeesawError(f"{name!r} must return a matrix with a row for each node.")
        self.width = vectors.shape[1]

    def forward(self, batch: Batch) -> Tensor:
        vectors: Tensor = self.module(self.x, self.edge_index)
        return vectors if batch.outputs is None else take_rows(vectors, batch.outputs)
