"""Networks that get more from few labels: by reading them as inputs, or by consistency training."""

from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from seesaw.arrays import Array
from seesaw.errors import SeesawError
from seesaw.features.data import Data
from seesaw.method.fitted import Inputs
from seesaw.method.network import Network
from seesaw.method.supervised import DEEP_GNN, SCHEDULE, SEARCH_SPACE
from seesaw.method.traits import LABELS, Role, Traits
from seesaw.nn.settings import Architecture, Schedule, Supervised
from seesaw.runtime import Runtime
from seesaw.settings import Settings, changed, within
from seesaw.store.bundles import Bundle
from seesaw.tasks.label_target import LabelSupervision
from seesaw.tasks.supervision import Predictor, Supervision

if TYPE_CHECKING:
    from seesaw.nn import network as nn_network
    from seesaw.nn.objectives.base import Loss

_OWN_SETTINGS = ("label_rate", "consistency", "sharpening")


@dataclass(frozen=True)
class SemiSupervised(Network):
    step_name = "semi-supervised"
    version = 3

    # The share of the training labels that an update reads as inputs. It predicts the others.
    label_rate: float = within(0.0, 0, 1)
    # The weight of the pull of every node's noisy prediction towards its running mean.
    consistency: float = within(0.0, 0)
    sharpening: float = within(2.0, 1)  # that mean's probabilities are raised to this power

    @property
    def traits(self) -> Traits:
        reads_labels = bool(self.label_rate)
        return replace(
            super().traits,
            predicts=LABELS,
            reads_edges=True,
            reads_labels=reads_labels,
            has_vectors=not reads_labels,
            is_worth_smoothing=not reads_labels,
            role=Role.OTHER,
        )

    @property
    def family(self) -> str:
        return "gnn"

    @property
    def needs_whole_graph(self) -> bool:
        return True

    @property
    def setting_names(self) -> list[str]:
        fixed = "objective", "prior", "relations"
        return [*(name for name in super().setting_names if name not in fixed), *_OWN_SETTINGS]

    def with_settings(self, settings: Settings) -> Self:
        own = {name: value for name, value in settings.items() if name in _OWN_SETTINGS}
        method = changed(super().with_settings(settings), own)
        if not method.objective.is_supervised or method.architecture.is_relational:
            raise SeesawError("This network learns from labels, on edges of one type.")
        return method

    def _module(self, data: Data, labels: LabelSupervision, device: str) -> "nn_network.Network":
        from seesaw.nn.network import Network as Module
        from seesaw.nn.objectives.semi_supervised import LabelledAttributes

        if not self.label_rate:
            return self.module(data, device)
        module: Any = Module(self.architecture, data.nodes, data.columns + labels.outputs + 1)
        known = labels.train, labels.train_targets
        module.prior = LabelledAttributes(module.prior, *known, data.nodes, device)
        return module.to(device)  # type: ignore[no-any-return]

    def loss(self, data: Data, supervision: Any, seed: int, device: str) -> "Loss":
        from seesaw.nn.objectives.semi_supervised import SemiSupervisedLoss

        parts = self._module(data, supervision, device), self.batching(data, device)
        loss: SemiSupervisedLoss = supervision.loss(
            *parts, np.random.default_rng(seed), SemiSupervisedLoss
        )
        loss.label_rate, loss.consistency = self.label_rate, self.consistency
        loss.sharpening = self.sharpening
        return self.regularised(loss, supervision).to(device)

    def outputs_of(self, loss: Any) -> dict[str, Array]:
        from seesaw.nn.objectives.semi_supervised import masked_scores

        if not self.label_rate:
            return super().outputs_of(loss)
        return {"scores": masked_scores(loss.network, loss.head, loss.batching)}

    def apply(self, weights: Bundle, inputs: Inputs, runtime: Runtime) -> dict[str, Array]:
        from seesaw.nn.objectives.semi_supervised import masked_scores
        from seesaw.nn.training import restored

        if not self.label_rate:
            return super().apply(weights, inputs, runtime)
        data, labels, device = inputs.data, inputs.labels, runtime.torch_device
        with runtime.limit_threads():
            network = restored(
                partial(self._module, data, labels, device), weights.group("network")
            )
            head = restored(partial(labels.head, network.width), weights.group("head")).to(device)
            return {"scores": masked_scores(network, head, self.batching(data, device))}

    def predictor(self, data: Data, step: Bundle, supervision: Supervision) -> Predictor:
        return step.arrays["scores"].__getitem__


GRAND = SemiSupervised(
    Architecture(aggregation="grand", layers=1, dim=32, hops=8, dropout=0.5, input_dropout=0.5),
    Supervised(shrinkage=0.12),
    Schedule(epochs=1000, check_every=5, patience=40),
    consistency=1.0,
    name="grand",
    summary="Attributes spread over many hops, with consistency training for few labels",
    citation="Feng et al. 2020",
    search_space={
        "hops": (2, 4, 8, 12),
        "input_dropout": (0.0, 0.3, 0.5, 0.7),
        "dropout": (0.2, 0.5, 0.7),
        "shrinkage": (0.03, 0.06, 0.12, 0.25),
        "consistency": (0.3, 0.6, 1.0),
        "sharpening": (2.0, 3.0, 5.0),
    },
)

METHODS = (
    GRAND,
    SemiSupervised(
        replace(DEEP_GNN.architecture, layers=3),
        DEEP_GNN.objective,
        SCHEDULE,
        label_rate=0.5,
        name="masked-gnn",
        summary="deep-gnn that reads some training labels as inputs, and predicts the others",
        citation="Shi et al. 2021",
        search_space={**SEARCH_SPACE, "dim": (32, 64, 128), "label_rate": (0.3, 0.5, 0.7)},
    ),
)
