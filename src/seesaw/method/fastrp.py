"""FastRP: a sparse random projection of the powers of the graph's transition matrix."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from seesaw.features.data import Data
from seesaw.features.structure import mean_operator
from seesaw.kernels.products import times
from seesaw.method.base import Method
from seesaw.runtime import Runtime
from seesaw.settings import within
from seesaw.store.bundles import Bundle

_VALUES, _CHANCES = (-1, 0, 1), (1 / 6, 2 / 3, 1 / 6)  # Achlioptas's projection


@dataclass(frozen=True)
class FastRP(Method):
    """The powers from `first_hop` to `hops` are summed, each with rows of length 1."""

    step_name = "fastrp"

    dim: int = within(256, 1)
    first_hop: int = within(2, 1)
    hops: int = within(16, 1)
    degree_power: float = within(0.0, -2, 2)  # a node's random vector is scaled by its degree to it

    def least_parameters(self, data: Data) -> int:
        return data.nodes * self.dim

    def floats(self, data: Data, outputs: int) -> int:
        return 6 * self.least_parameters(data)

    def train(self, data: Data, supervision: Any, seed: int, runtime: Runtime) -> Bundle:
        mean, rng = mean_operator(data.adjacency), np.random.default_rng(seed)
        power = rng.choice(np.array(_VALUES, np.float32), (data.nodes, self.dim), p=_CHANCES)
        power *= np.diff(mean.indptr).astype(np.float32)[:, None] ** self.degree_power
        vectors, advance = np.zeros_like(power), runtime.pace()
        for hop in range(1, self.hops + 1):
            power = times(mean, power)
            if hop >= min(self.first_hop, self.hops):
                # Walks from every node converge to one vector, which would drown the rest.
                centred = power - power.mean(axis=0)
                vectors += centred / np.linalg.norm(centred, axis=1, keepdims=True).clip(1e-12)
            advance(hop / self.hops)
        return Bundle({"vectors": vectors}, {"parameters": vectors.size})


METHODS = (
    FastRP(
        name="fastrp",
        summary="Random vectors averaged over several hops, with no training",
        citation="Chen et al. 2019",
        search_space={"first_hop": (1, 2, 3), "hops": (4, 8, 16), "degree_power": (-0.5, 0.0, 0.5)},
    ),
)
