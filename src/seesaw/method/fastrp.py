"""FastRP: a sparse random projection of the powers of the graph's transition matrix."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from seesaw.arrays import row_blocks
from seesaw.features.data import Data
from seesaw.features.neighbours import Neighbours
from seesaw.kernels.simd import aligned_zeros
from seesaw.method.base import Method
from seesaw.runtime import Runtime
from seesaw.settings import within
from seesaw.store.bundles import Bundle
from seesaw.tasks.supervision import Supervision

_VALUES, _CHANCES = (-1, 0, 1), (1 / 6, 2 / 3, 1 / 6)  # Achlioptas's projection


@dataclass(frozen=True)
class FastRP(Method):
    """The powers from `first_hop` to `hops` are summed, each with rows of length 1."""

    step_name = "fastrp"
    version = 2

    dim: int = within(256, 1)
    first_hop: int = within(2, 1)
    hops: int = within(16, 1)
    degree_power: float = within(0.0, -2, 2)  # a node's random vector is scaled by its degree to it

    def streams(self, data: Data) -> bool:
        return True

    def scaled(self, nodes: int, supervision: Supervision) -> tuple[Method, dict[str, object]]:
        settings: dict[str, object] = {"dim": 64, "hops": 4}
        return self.with_settings(settings), settings

    def least_parameters(self, data: Data) -> int:
        return data.nodes * self.dim

    def estimate_memory(self, data: Data, outputs: int) -> int:
        return 4 * self.least_parameters(data)

    def train(self, data: Data, supervision: Any, seed: int, runtime: Runtime) -> Bundle:
        neighbours, rng = Neighbours(data.adjacency, runtime), np.random.default_rng(seed)
        power, vectors = (aligned_zeros(data.nodes, self.dim) for _ in range(2))
        for rows in row_blocks(*power.shape):
            scale = (
                neighbours.edges.degrees[rows, None].clip(1).astype(np.float32) ** self.degree_power
            )
            power[rows] = scale * rng.choice(_VALUES, power[rows].shape, p=_CHANCES)
        advance = runtime.pace()
        for hop in range(1, self.hops + 1):
            power = neighbours.means(power)
            if hop >= min(self.first_hop, self.hops):
                # Walks from every node converge to one vector, which would drown the rest.
                centre = power.mean(axis=0, dtype=np.float64).astype(np.float32)
                for rows in row_blocks(*power.shape):
                    own = power[rows] - centre
                    vectors[rows] += own / np.linalg.norm(own, axis=1, keepdims=True).clip(1e-12)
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
