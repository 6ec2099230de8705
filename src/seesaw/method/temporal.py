"""A GNN on the latest events of each case's ends, with their ages encoded."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, cast

import numpy as np

from seesaw.arrays import Array
from seesaw.features.data import Data
from seesaw.features.history import Known, Neighbourhoods, in_batches
from seesaw.features.log import Cases, Log
from seesaw.method.fitted import Inputs
from seesaw.method.history import IN_BATCHES, OnHistory, known_of
from seesaw.method.network import Network
from seesaw.method.on_columns import OnColumns, scaled
from seesaw.method.supervised import MLP
from seesaw.method.traits import Traits
from seesaw.runtime import Runtime
from seesaw.store.bundles import Bundle
from seesaw.tasks.nodes import NodeSupervision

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
class Attending(OnColumns):
    """Its table ends in lists of events, as its plan's `shape` says, to which a network attends."""

    @property
    def family(self) -> str:
        return "gnn"

    @property
    def setting_names(self) -> list[str]:
        return [name for name in super().setting_names if name not in _UNREAD]

    def least_parameters(self, data: Data) -> int:
        width = cast(Network, self.model).architecture.dim
        return width * (2 * width + 25)

    def scaling(self, table: Array, plan: Bundle) -> tuple[Array, Array]:
        own, ends, of_end, _, of_event = plan.arrays["shape"]
        centre, scale = super().scaling(table[:, : own + ends * of_end], plan)
        events = table[:, len(centre) :].reshape(-1, of_event)
        # Every place in the list of events is scaled alike, and an empty one stays zeros.
        sizes = np.sqrt(np.square(events).sum(axis=0) / max(events[:, 0].sum(), 1)).clip(0.05)
        sizes[:2] = 1, 1
        rest = np.tile(sizes, (table.shape[1] - len(centre)) // of_event)
        return np.pad(centre, (0, len(rest))), np.concatenate([scale, rest])

    def shaped_model(self, plan: Bundle) -> Network:
        network = cast(Network, self.model)
        sections = network.architecture, network.objective, network.schedule
        return _Shaped(*sections, tuple(plan.arrays["shape"].tolist()))


@dataclass(frozen=True)
class TemporalGnn(Attending, OnHistory):
    """An event brings its age, direction, columns and label, and its other end's standing."""

    step_name = "temporal-gnn"

    @property
    def traits(self) -> Traits:
        return replace(super().traits, has_vectors=True, has_network=True, aggregates=True)

    def sweep(self, log: Log, known: Known) -> Callable[[Cases], Array]:
        return Neighbourhoods(log, known, self.neighbours).table

    def plan(self, log: Log, data: Data, supervision: NodeSupervision) -> dict[str, Array]:
        plan = super().plan(log, data, supervision)
        sweep = Neighbourhoods(
            log, known_of(Inputs(data, supervision), Bundle(plan)), self.neighbours
        )
        own, ends, events = sweep.parts(log.cases(supervision.train[:1]))
        return plan | {"shape": np.array([own.shape[1], *ends.shape[1:], *events.shape[2:]])}

    def apply(self, weights: Bundle, inputs: Inputs, runtime: Runtime) -> dict[str, Array]:
        scores = super().apply(weights, inputs, runtime) if inputs.supervision else {}
        with runtime.limit_threads():
            return scores | {"vectors": self._vectors(weights, inputs, runtime.torch_device)}

    def _vectors(self, weights: Bundle, inputs: Inputs, device: str) -> Array:
        """Return each node's vector as of the end of the log: as a source, and as a target."""
        import torch

        from seesaw.nn.training import restored

        data, plan = inputs.data, Bundle(weights.group("plan"))
        assert data.view is not None
        make = partial(self.shaped_model(plan).module, data, device)
        network: Any = restored(make, Bundle(weights.group("model")).group("network"))
        log, nodes, shape = Log(data.view), np.arange(data.nodes), network.shape
        rows, moments = np.zeros_like(nodes), np.full(len(nodes), log.end)
        cases = Cases(rows, np.tile(nodes[:, None], shape.ends), moments, moments)
        parts = []
        for _, table in in_batches(cases, self.sweep(log, known_of(inputs, plan))):
            scaled(table, plan)[:, : shape.own] = 0  # as for a usual case
            with torch.no_grad():
                ends = network.end_vectors(torch.as_tensor(table, device=device))
            parts.append(torch.cat(ends, dim=1).cpu().numpy())
        return np.vstack(parts)


METHODS = (
    TemporalGnn(
        MLP.with_settings(IN_BATCHES | {"dim": 64, "layers": 1, "dropout": 0.1, "lr": 0.003}),
        neighbours=10,
        width=8,
        name="temporal-gnn",
        summary="Attention over the latest events before each case, with their ages encoded",
        citation="Xu et al. 2020",
        search_space={"dim": (32, 64), "neighbours": (5, 10, 20), "dropout": (0.0, 0.1, 0.3)},
    ),
)
