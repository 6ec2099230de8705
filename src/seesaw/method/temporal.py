"""A GNN on the latest events of each example's ends, with their ages encoded."""

from dataclasses import dataclass
from functools import partial
from typing import Any, cast

import numpy as np

from seesaw.arrays import Array
from seesaw.features.data import Data
from seesaw.method.featurizer import Batches, FeaturePlan
from seesaw.method.fitted import Inputs
from seesaw.method.history import IN_BATCHES, HistoryFeatures
from seesaw.method.network import Network
from seesaw.method.pipeline import Pipeline, standardised
from seesaw.method.supervised import MLP
from seesaw.runtime import Runtime
from seesaw.store.bundles import Bundle

_UNREAD = (
    *("hidden", "norm", "activation", "plain_last", "skip", "residual"),
    *("input_dropout", "windows"),
)


@dataclass(frozen=True)
class _Shaped(Network):
    keeps_vectors = False

    shape: tuple[int, ...]

    def module(self, data: Data, device: str) -> Any:
        from seesaw.nn.temporal import Shape, TemporalNetwork

        return TemporalNetwork(self.architecture, Shape(*self.shape)).to(device)


@dataclass(frozen=True)
class TemporalGnn(Pipeline):
    """A network attends to the lists of events in which its featurizer's rows end."""

    @property
    def family(self) -> str:
        return "gnn"

    @property
    def setting_names(self) -> list[str]:
        return [name for name in super().setting_names if name not in _UNREAD]

    def least_parameters(self, data: Data) -> int:
        width = cast(Network, self.model).architecture.dim
        return width * (2 * width + 25)

    def scaling(self, matrix: Array, plan: FeaturePlan) -> tuple[Array, Array]:
        own, ends, of_end, _, of_event = plan["shape"]
        centre, scale = super().scaling(matrix[:, : own + ends * of_end], plan)
        events = matrix[:, len(centre) :].reshape(-1, of_event)
        # Every place in the list of events is scaled alike, and an empty one stays zeros.
        sizes = np.sqrt(np.square(events).sum(axis=0) / max(events[:, 0].sum(), 1)).clip(0.05)
        sizes[:2] = 1, 1
        rest = np.tile(sizes, (matrix.shape[1] - len(centre)) // of_event)
        return np.pad(centre, (0, len(rest))), np.concatenate([scale, rest])

    def learner_for(self, plan: FeaturePlan) -> Network:
        network = cast(Network, self.model)
        sections = network.architecture, network.objective, network.schedule
        return _Shaped(*sections, tuple(plan["shape"].tolist()))

    def outputs(
        self, weights: Bundle, inputs: Inputs, runtime: Runtime, every: Batches | None = None
    ) -> dict[str, Array]:
        found = super().outputs(weights, inputs, runtime, every)
        if self.traits.has_vectors:
            with runtime.limit_threads():
                found["vectors"] = self._vectors(weights, inputs, runtime.torch_device)
        return found

    def _vectors(self, weights: Bundle, inputs: Inputs, device: str) -> Array:
        """Return each node's vector as of the end of the log: as a source, and as a target."""
        import torch

        from seesaw.nn.training import restored

        plan, parts = weights.group("plan"), []
        make = partial(self.learner_for(plan).module, inputs.data, device)
        network: Any = restored(make, Bundle(weights.group("model")).group("network"))
        for _, matrix in self.featurizer.node_rows(plan, inputs):
            standardised(matrix, plan)[:, : network.shape.own] = 0  # as for a usual example
            with torch.no_grad():
                ends = network.end_vectors(torch.as_tensor(matrix, device=device))
            parts.append(torch.cat(ends, dim=1).cpu().numpy())
        return np.vstack(parts)


METHODS = (
    TemporalGnn(
        HistoryFeatures(neighbours=10, width=8, events=True),
        MLP.with_settings(IN_BATCHES | {"dim": 64, "layers": 1, "dropout": 0.1, "lr": 0.003}),
        name="temporal-gnn",
        summary="Attention over the latest events before each example, with their ages encoded",
        citation="Xu et al. 2020",
        search_space={"dim": (32, 64), "neighbours": (5, 10, 20), "dropout": (0.0, 0.1, 0.3)},
    ),
)
