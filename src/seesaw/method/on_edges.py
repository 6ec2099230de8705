"""Methods for nodes, made to predict the labels of edges.

Where edges have times, a method that knows nothing of time is fitted on the graph before the
validation period, and its vectors stay as they were then. So no later edge reaches a prediction.
"""

from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, Any, Self, cast

import numpy as np

from seesaw.arrays import Array, Matrix, as_csr, degrees, side_by_side, unique
from seesaw.features.data import Data
from seesaw.features.log import Log
from seesaw.kernels.cutoffs import is_known
from seesaw.method.base import Method, Outputs, Runner, StepFunction, centred, moved
from seesaw.method.fitted import Inputs
from seesaw.method.network import Network
from seesaw.method.rules import EdgeRule, TableRule
from seesaw.method.traits import EDGE_LABELS, Role, Traits
from seesaw.method.wrapper import Wrapper
from seesaw.nn.settings import Architecture, Schedule, Supervised
from seesaw.runtime import Runtime
from seesaw.store.bundles import Bundle
from seesaw.tasks.label_target import LabelSupervision
from seesaw.tasks.supervision import Predictor, Supervision

if TYPE_CHECKING:
    from seesaw.nn.objectives.base import Loss

_MOST_TO_STOP_BY = 30_000  # validation edges


def for_edges(method: Method) -> Method:
    """Return the method as it predicts the labels of edges, or as it is if it can't."""
    traits, is_single = method.traits, not method.steps[1:]
    if EDGE_LABELS[0] in traits.predicts or traits.reads_raw:
        return method
    if method == TableRule("own-mean"):
        return EdgeRule(name=method.name)
    listing: dict[str, Any] = {"name": method.name, "search_space": method.search_space}
    if traits.has_vectors and not traits.needs_labels:
        return OnEnds(method, **listing)
    if is_single and not (traits.reads_edges or traits.is_own):
        return OnRows(method, **listing)
    if is_single and traits.role is Role.NETWORK and not (traits.is_sampled or traits.is_own):
        network = cast(Network, method)
        return EdgeNetwork(network.architecture, network.objective, network.schedule, **listing)
    return method


def _for_edges(traits: Traits) -> Traits:
    return replace(traits, predicts=EDGE_LABELS, reads_edge_columns=True, is_worth_smoothing=False)


def own_columns(data: Data) -> Matrix:
    """Return each edge's attributes, and which relation it is of."""
    view = data.view
    assert view is not None
    relations = (view.relations[:, None] == np.arange(len(view.schema))).astype(np.float32)
    return side_by_side([relations, *[view.edge_columns] * (view.edge_columns is not None)])


def before_validation(data: Data, supervision: Supervision | None) -> Data:
    """Return the nodes' attributes and the typed edges as the last training edge could know them.

    The adjacency matrix is already cut there.
    """
    view = data.view
    if view is None or not view.is_timed or supervision is None:
        return data
    log = Log.of(view)
    last = log.examples(supervision.train).cutoffs[-1]
    view, attributes = view.with_edges(unique(log.edges[log.times <= last])), data.attributes
    if attributes is not None and view.has_attributes and view.known_at is not None:
        attributes = side_by_side([attributes * (view.known_at <= last)[:, None]])
    return replace(data, attributes=attributes, view=view)


@dataclass(frozen=True)
class _Adapted(Wrapper):
    @property
    def steps(self) -> tuple[Method, ...]:
        return self.model.steps

    @property
    def family(self) -> str:
        return self.model.family

    def with_code(self, own: Any) -> Self:
        return replace(self, model=self.model.with_code(own))


@dataclass(frozen=True)
class OnRows(_Adapted):
    """A graph-free model on each edge's own columns and the attributes of its two ends."""

    @property
    def traits(self) -> Traits:
        traits = self.model.traits
        return replace(
            _for_edges(traits), reads_edge_columns=traits.reads_matrix, has_vectors=False
        )

    def estimate_memory(self, data: Data, outputs: int) -> int:
        stored = 0 if data.attributes is None else data.attributes.size // data.nodes
        rows = Data(as_csr((data.num_examples, data.num_examples)), None)
        return self.model.estimate_memory(rows, outputs) + 8 * data.num_examples * stored

    def chain(self, data: Data, decoder: Method | None, work: StepFunction) -> Outputs:
        rows = Data(as_csr((data.num_examples, data.num_examples)), None)
        if self.model.traits.reads_matrix:
            rows = replace(rows, attributes=side_by_side([own_columns(data), *_of_ends(data)]))
        return replace(self.model.chain(rows, decoder, work), vectors=None)


def _of_ends(data: Data) -> list[Matrix]:
    view = data.view
    assert view is not None
    if not view.has_attributes or data.attributes is None:
        return []
    if (born := view.known_at) is None:
        return [data.attributes[side] for side in view.ends.T]
    examples = Log.of(view).examples(np.arange(data.num_examples))
    cutoffs = examples.cutoffs[np.argsort(examples.rows)]
    return [data.attributes[side] * is_known(born[side], cutoffs)[:, None] for side in view.ends.T]


@dataclass(frozen=True)
class EdgeNetwork(Network):
    """A network of the grid, trained with a head that reads both ends of an edge."""

    step_name = "edge-network"
    recomputed = ("scores",)

    @property
    def traits(self) -> Traits:
        return _for_edges(super().traits)

    def scaled(self, nodes: int, supervision: Supervision) -> tuple[Method, dict[str, object]]:
        return self.with_settings({"dim": 32}), {"dim": 32}

    def loss(self, data: Data, supervision: Supervision | None, seed: int, device: str) -> "Loss":
        from seesaw.nn.objectives.edge_labels import EdgeHead, EdgeLabelLoss

        assert data.view is not None
        labels, columns, ends = (
            cast(LabelSupervision, supervision),
            own_columns(data),
            data.view.ends,
        )
        every = len(labels.val) // _MOST_TO_STOP_BY + 1
        labels = replace(labels, val=labels.val[::every], val_labels=labels.val_labels[::every])
        network = self.module(data, device)
        loss = EdgeLabelLoss(
            network,
            self.batching(before_validation(data, labels), device),
            np.random.default_rng(seed),
            head=EdgeHead(network.width, columns.shape[1], labels.head),
            train=(ends[labels.train], columns[labels.train]),
            labels=labels.train_labels,
            val=(ends[labels.val], columns[labels.val]),
            validation_score=labels.validation_score,
        )
        assert isinstance(self.objective, Supervised)
        loss.example_weights = labels.example_weights(self.objective.balance)
        if data.view.is_timed:
            # A node with no edge yet must look like one that is in no table.
            import torch

            is_linked = torch.as_tensor(degrees(data.adjacency)[:, None] > 0, device=device)
            network.register_forward_hook(lambda module, inputs, vectors: vectors * is_linked)
        return loss.to(device)

    def train(
        self, data: Data, supervision: Supervision | None, seed: int, runtime: Runtime
    ) -> Bundle:
        trained = super().train(data, supervision, seed, runtime)
        scores = self._scores(
            trained, trained.arrays["vectors"], Inputs(data, supervision), runtime
        )
        return Bundle(trained.arrays | scores, trained.info)

    def apply(self, weights: Bundle, inputs: Inputs, runtime: Runtime) -> dict[str, Array]:
        assert inputs.data.view is not None
        vectors, origin = weights.arrays["vectors"], inputs.origin
        if origin is not None and inputs.data.view.is_timed:
            vectors = np.where(origin[:, None] >= 0, vectors[origin], np.float32(0))
        elif origin is not None:
            vectors = super().apply(weights, replace(inputs, supervision=None), runtime)["vectors"]
        scores = self._scores(weights, vectors, inputs, runtime) if inputs.supervision else {}
        return {"vectors": vectors} | scores

    def _scores(
        self, weights: Bundle, vectors: Array, inputs: Inputs, runtime: Runtime
    ) -> dict[str, Array]:
        import torch

        from seesaw.nn.objectives.edge_labels import EdgeHead
        from seesaw.nn.training import restored

        assert inputs.data.view is not None
        columns, device = own_columns(inputs.data), runtime.torch_device
        make = partial(EdgeHead, vectors.shape[1], columns.shape[1], inputs.labels.head)
        head = restored(make, weights.group("head")).to(device)
        with runtime.limit_threads():
            table = torch.as_tensor(vectors, device=device)
            return {"scores": head.scores(table, inputs.data.view.ends, columns)}

    def predictor(self, data: Data, step: Bundle, supervision: Supervision) -> Predictor:
        return step.arrays["scores"].__getitem__


@dataclass(frozen=True)
class _Unlabelled(Method):
    """A step that is kept from the labels, which are not those of nodes."""

    recomputed = ()

    step: Method

    def fit_step(
        self, data: Data, supervision: Supervision | None, seed: int, runner: Runner
    ) -> Bundle:
        return self.step.fit_step(before_validation(data, supervision), None, seed, runner)

    def apply(self, weights: Bundle, inputs: Inputs, runtime: Runtime) -> Any:
        assert inputs.data.view is not None
        if inputs.data.view.is_timed:
            return {"vectors": moved(weights.arrays["vectors"], inputs)}
        return self.step.apply(weights, replace(inputs, supervision=None), runtime)


_DECODER = EdgeNetwork(
    Architecture(layers=1, dim=64, dropout=0.2),
    Supervised(),
    Schedule(epochs=400, lr=0.01, check_every=10, patience=8),
)


@dataclass(frozen=True)
class OnEnds(_Adapted):
    """An embedding of the nodes, and a small network on the vectors of each edge's ends."""

    @property
    def traits(self) -> Traits:
        return _for_edges(self.model.traits)

    def chain(self, data: Data, decoder: Method | None, work: StepFunction) -> Outputs:
        outputs = self.model.chain(
            data, None, lambda name, step, given: work(name, _Unlabelled(step), given)
        )
        if decoder is None:
            return outputs
        assert data.view is not None
        vectors, view = centred(list(outputs.steps.values())), replace(data.view, known_at=None)
        return outputs.then("decoder", _DECODER, Data(data.adjacency, vectors, view=view), work)
