"""A network of the grid: a prior, an aggregation, an objective and a batching."""

from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np

from seesaw import mapped
from seesaw.arrays import Array, row_blocks
from seesaw.errors import SeesawError, unknown
from seesaw.features.data import Data
from seesaw.features.neighbours import Neighbours
from seesaw.method.base import Method, RowScorer, Runner, Step, moved
from seesaw.method.fitted import Inputs
from seesaw.method.traits import LABELS, LINKS, Role, Traits
from seesaw.nn.settings import (
    MOST_COPIED_EDGES,
    OBJECTIVES,
    Architecture,
    Objective,
    Schedule,
    Supervised,
)
from seesaw.remote import edges_of
from seesaw.runtime import Runtime
from seesaw.settings import Settings, changed, names_of, refuse_unknown
from seesaw.store.bundles import Bundle
from seesaw.tasks.supervision import Predictor, Supervision

if TYPE_CHECKING:
    from seesaw.nn import network as nn_network
    from seesaw.nn.batching import FullGraph
    from seesaw.nn.objectives.base import Loss
    from seesaw.nn.objectives.supervised import SupervisedLoss

WALK_SCHEDULE = Schedule(epochs=50, max_updates=100, check_every=5, patience=6)

_COPIES_OF_A_WEIGHT = 5  # itself, its gradient, Adam's two moments, and the best so far
_COPIES_OF_A_LAYER = 6
_COPIES_OF_AN_EDGE = 4  # an index and a weight, in the operator and in its transpose
_COPIES_OF_A_MESSAGE = {"gat": 2, "gatv2": 4}
_MOST_FETCHED_CELLS = 1 << 25
_TABLE, _ADJACENCY_ROW = "prior.vectors", "prior.of_row.weight"


@dataclass(frozen=True)
class Network(Method):
    step_name: ClassVar[str] = "neural"
    version: ClassVar[int] = 4
    uses_torch = True
    uses_device = True
    recomputed: ClassVar[tuple[str, ...]] = ("scores", "vectors")
    keeps_vectors: ClassVar[bool] = True
    may_narrow: ClassVar[bool] = True  # whether a batch may hold only the rows that matter

    architecture: Architecture
    objective: Objective
    schedule: Schedule

    @property
    def traits(self) -> Traits:
        shape, is_supervised = self.architecture, self.objective.is_supervised
        aggregates, is_sampled = shape.aggregation != "none", self.schedule.batching != "full"
        reads_edges = shape.has_node_weights or aggregates or not is_supervised
        is_directed = shape.is_relational or shape.aggregation == "dir-sage"
        return Traits(
            predicts=LABELS if is_sampled or shape.is_relational else LABELS + LINKS,
            reads_edges=reads_edges,
            reads_matrix=shape.prior in ("attributes", "adjacency"),
            needs_labels=is_supervised,
            is_inductive=not shape.has_node_weights,
            reads_types=shape.is_relational,
            reads_edge_columns=shape.is_relational,
            aggregates=aggregates,
            # Walks and adjacency rows follow the arrows, and aggregation goes both ways.
            follows_direction=is_directed or (reads_edges and not aggregates),
            has_network=True,
            is_sampled=is_sampled,
            is_worth_smoothing=True,
            role=Role.NETWORK if is_supervised else Role.OTHER,
        )

    @property
    def needs_whole_graph(self) -> bool:
        return self.architecture.needs_whole_graph

    @property
    def learner(self) -> str:
        return "network"

    @property
    def setting_names(self) -> list[str]:
        sections = self.architecture, self.objective, self.schedule
        return ["objective", *(name for section in sections for name in names_of(section))]

    def with_settings(self, settings: Settings) -> Self:
        network = self
        if "objective" in settings:
            network = self._with_objective(str(settings["objective"]))
        if str(settings.get("aggregation")).strip().lower() == "rgcn":
            settings = {**settings, "aggregation": "sage", "relations": True}
        refuse_unknown(settings, network.setting_names)
        network = replace(
            network,
            architecture=changed(network.architecture, settings),
            objective=changed(network.objective, settings),
            schedule=changed(network.schedule, settings),
        )
        network._check()
        return network

    def _with_objective(self, name: str) -> Self:
        if name not in OBJECTIVES:
            raise unknown("objective", name, OBJECTIVES)
        if type(self.objective) is OBJECTIVES[name]:
            return self
        schedule = WALK_SCHEDULE if name == "walk" else Schedule(check_every=5, patience=10)
        return replace(self, objective=OBJECTIVES[name](), schedule=schedule)

    def _check(self) -> None:
        shape, is_supervised = self.architecture, self.objective.is_supervised
        if shape.rank > shape.dim:
            raise SeesawError(
                f"rank={shape.rank} is above the width, dim={shape.dim}. "
                "Lower the rank or raise dim."
            )
        if not shape.layers and (
            shape.prior != "table" or shape.aggregation not in ("none", "mean", "appnp")
        ):
            raise SeesawError(
                "With layers=0 this model has no layer to learn. Set layers=1 or more."
            )
        if self.schedule.batching != "full" and (shape.has_node_weights or not is_supervised):
            raise SeesawError(
                f"batching={self.schedule.batching} serves supervised methods on attributes, such "
                "as sage. Leave it out for this one."
            )
        if self.schedule.batching != "full" and self.needs_whole_graph:
            raise SeesawError("This network reads the whole graph. Leave out batching.")
        fine_tunes = self.traits.fine_tunes
        if (shape.prior == "backbone") != fine_tunes or (fine_tunes and not is_supervised):
            raise SeesawError(
                "A backbone is fine-tuned on labels. Start from finetune or granet, and keep their "
                "prior and objective."
            )

    def scaled(self, nodes: int, supervision: Supervision) -> tuple[Method, dict[str, object]]:
        if not (self.objective.is_supervised and supervision.is_batched_by_node):
            return self, {}
        if self.needs_whole_graph:
            return self.with_settings({"dim": 32, "layers": 2}), {"dim": 32, "layers": 2}
        # Validation costs as much as dozens of updates, so it has to be rare.
        settings: dict[str, object] = {"dim": 64, "layers": 2}
        settings |= {"check_every": min(max(nodes // 10_000, 10), 100), "patience": 3}
        if self.traits.aggregates:
            settings |= {"batching": "neighbours", "roots": 1024}
        else:
            settings |= {"epochs": 3000}
        return self.with_settings(settings), settings

    def for_warm_start(self) -> Method:
        long = self.schedule
        lengths = {
            name: -(-vars(long)[name] // 4) for name in ("epochs", "max_updates", "patience")
        }
        return replace(self, schedule=replace(long, **lengths))

    def streams(self, data: Data) -> bool:
        shape = self.architecture
        is_by_rows = shape.aggregation == "none" and shape.norm in ("none", "layer")
        is_plain = self.objective.is_supervised and shape.prior == "attributes" and self.may_narrow
        return is_plain and not shape.is_relational and (is_by_rows or self._goes_by_layers)

    @property
    def _goes_by_layers(self) -> bool:
        """Whether it trains on sampled neighbours, and can predict a block of rows at a time."""
        shape = self.architecture
        is_linear = shape.aggregation in ("gcn", "sage") and not shape.is_relational
        return is_linear and shape.norm != "graph" and self.schedule.batching == "neighbours"

    def _predicts_by_layers(self, data: Data, runtime: Runtime) -> bool:
        is_large = data.adjacency.nnz > MOST_COPIED_EDGES or runtime.shards is not None
        is_large |= mapped.spills() or not edges_of(data.adjacency).is_whole
        return is_large and self._goes_by_layers and self.streams(data)

    def least_parameters(self, data: Data) -> int:
        shape = self.architecture
        last = shape.rank or shape.dim
        width = (shape.hidden or shape.dim) if shape.layers > 1 else last
        rows = {
            "attributes": data.columns,
            "adjacency": data.columns + data.nodes,
            "table": data.nodes,
        }.get(shape.prior, 0)
        if shape.is_relational:
            return (rows + shape.layers * min(width, last) * _relation_sizes(data)[0]) * width
        has_two_maps = shape.skip or shape.aggregation in ("sage", "gatv2", "dir-sage")
        inner = max(shape.layers - 1, 0) * width * min(width, last)
        return (rows * width + inner) * (2 if has_two_maps and shape.prior == "attributes" else 1)

    def estimate_memory(self, data: Data, outputs: int) -> int:
        shape = self.architecture
        activations = data.nodes * max(shape.hidden, shape.dim) * max(shape.layers, 1)
        copies = _COPIES_OF_A_LAYER if self.schedule.batching == "full" else 2
        floats = _COPIES_OF_A_WEIGHT * self.least_parameters(data) + copies * activations
        if shape.is_relational and data.view:
            relations, columns = _relation_sizes(data)
            rows = min(relations * data.nodes, 4 * len(data.view.ends))
            floats += (3 + columns) * rows * activations // data.nodes
        if shape.aggregation in ("gat", "gatv2"):
            floats += 4 * shape.heads * shape.layers * data.adjacency.nnz
        return floats + self.objective.estimate_memory(data.nodes) + 4 * data.nodes * outputs

    def estimate_device_memory(self, data: Data, outputs: int) -> int:
        shape, edges = self.architecture, data.adjacency.nnz
        floats: int = self.estimate_memory(data, outputs) + _COPIES_OF_AN_EDGE * edges
        if shape.prior != "table" and data.attributes is not None:
            floats += data.attributes.size  # of a sparse matrix, this counts the stored entries
        if copies := _COPIES_OF_A_MESSAGE.get(shape.aggregation):
            # Without the CPU's kernels, attention holds a vector for each edge and layer.
            layers = shape.layers if self.schedule.batching == "full" else 1
            floats += copies * layers * (edges + data.nodes) * max(shape.hidden, shape.dim)
        return floats

    def fit_step(
        self, data: Data, supervision: Supervision | None, seed: int, runner: Runner
    ) -> Bundle:
        # Even without labels in its loss, it uses them to choose when to stop.
        return runner.run(Step(self, self.narrowed(data), supervision, seed))

    def train(
        self, data: Data, supervision: Supervision | None, seed: int, runtime: Runtime
    ) -> Bundle:
        from seesaw.nn.loop import optimise
        from seesaw.nn.training import kept_modules, seeded, weights_of

        schedule, choices = self.schedule, supervision.choices if supervision else None
        if supervision and supervision.validation_nodes < schedule.least_validation:
            schedule = replace(schedule, patience=0)
        inputs, is_by_layers = Inputs(data, supervision), self._predicts_by_layers(data, runtime)
        if not edges_of(data.adjacency).is_whole and not self.traits.aggregates:
            assert supervision is not None and data.attributes is not None
            rows, labels = supervision.sampled(_MOST_FETCHED_CELLS // data.columns)
            few = self.train(Data.of_rows(data.attributes[rows]), labels, seed, runtime)
            weights = Bundle({k: a for k, a in few.arrays.items() if k not in self.recomputed})
            return Bundle(weights.arrays | self.apply(weights, inputs, runtime), few.info)
        if is_by_layers and runtime.shards:
            weights = runtime.shards.train(
                replace(self, schedule=schedule), data, supervision, seed, runtime
            )
            return Bundle(weights.arrays | self.apply(weights, inputs, runtime), weights.info)
        with seeded(seed, runtime.torch_device):
            loss = self.loss(data, supervision, seed, runtime.torch_device)
            validate = self._validation(loss, supervision)
            info = optimise(loss, schedule, validate, runtime, choices=choices)
        modules = kept_modules(loss)
        info["parameters"] = sum(p.numel() for m in modules.values() for p in m.parameters())
        arrays = weights_of(loss)
        outputs = (
            self.apply(Bundle(arrays), inputs, runtime) if is_by_layers else self.outputs_of(loss)
        )
        return Bundle(arrays | outputs, info)

    def outputs_of(self, loss: "Loss") -> dict[str, Array]:
        """Return the trained network's `vectors` and `scores` of every node."""
        from seesaw.nn.training import kept_modules, node_outputs

        head = kept_modules(loss).get("head")
        return node_outputs(loss.network, head, loss.batching, with_vectors=self.keeps_vectors)

    def loss(self, data: Data, supervision: Supervision | None, seed: int, device: str) -> "Loss":
        """Return an untrained network under the objective, on the device."""
        from seesaw.nn.training import SELF_SUPERVISED

        batching = self.batching(data, device)
        parts = self.module(data, device), batching, np.random.default_rng(seed)
        if not isinstance(self.objective, Supervised):
            return SELF_SUPERVISED[type(self.objective)](*parts, self.objective).to(device)
        assert supervision is not None
        return self.regularised(supervision.loss(*parts), supervision).to(device)

    def regularised(self, loss: "SupervisedLoss", supervision: Supervision) -> "SupervisedLoss":
        """Give the loss the objective's weight decay and its weights for rare classes."""
        assert isinstance(self.objective, Supervised)
        loss.extra_decay = self.objective.shrinkage / len(supervision.train)
        loss.example_weights = supervision.example_weights(self.objective.balance)
        return loss

    def batching(self, data: Data, device: str) -> "FullGraph":
        from seesaw.nn.batching import BATCHINGS
        from seesaw.nn.relations import Relation

        sections = self.architecture, self.schedule
        relations = []
        if self.architecture.is_relational and (view := data.view):
            weights = np.ones(len(view.ends)) if view.weights is None else view.weights
            columns = view.channels[:, : view.channels.shape[1] - view.amounts]
            relations = [
                Relation(arcs.destinations, arcs.sources, weights[arcs.edges], columns[arcs.edges])
                for arcs in view.arcs()
            ]
        return BATCHINGS[self.schedule.batching](
            edges_of(
                data.adjacency
            ).sample,  # only a network that reads no edges comes here with a sample
            data.attributes,
            *sections,
            device,
            may_narrow=self.may_narrow,
            relations=relations,
        )

    def module(self, data: Data, device: str) -> "nn_network.Network":
        from seesaw.nn import network

        sizes = _relation_sizes(data) if self.architecture.is_relational else (0, 0)
        return network.Network(self.architecture, data.nodes, data.columns, sizes).to(device)

    def _validation(self, loss: Any, supervision: Supervision | None) -> Any:
        if self.objective.is_supervised:
            return loss.validate
        return supervision and (lambda: supervision.probe(loss.network(loss.batching.batch())))

    def apply(self, weights: Bundle, inputs: Inputs, runtime: Runtime) -> dict[str, Array]:
        from seesaw.method.layerwise import vectors_by_layer
        from seesaw.nn.training import gathered, node_outputs, restored

        data, device, head = inputs.data, runtime.torch_device, None
        with runtime.limit_threads():
            stored = _following_nodes(weights.group("network"), inputs)
            network = restored(partial(self.module, data, device), stored)
            if inputs.supervision and (stored := weights.group("head")):
                head = restored(partial(inputs.supervision.head, network.width), stored).to(device)
            if self._predicts_by_layers(data, runtime):
                neighbours = Neighbours(data.adjacency, runtime)
                return gathered(
                    vectors_by_layer(network, data.attributes, neighbours, device), head, data.nodes
                )
            if not edges_of(data.adjacency).is_whole:
                assert data.attributes is not None
                pieces = (data.attributes[rows] for rows in row_blocks(*data.attributes.shape))
                batches = (self.batching(Data.of_rows(piece), device).batch() for piece in pieces)
                return gathered(map(network, batches), head, data.nodes)
            return node_outputs(network, head, self.batching(data, device))

    def row_scorer(self, weights: Bundle, supervision: Any, runtime: Runtime) -> RowScorer:
        from seesaw.nn.training import node_outputs, restored

        device, loaded = runtime.torch_device, list[Any]()

        def score(matrix: Array) -> Array:
            data = Data.of_rows(matrix)
            if not loaded:  # the first rows tell how wide it is
                network = restored(partial(self.module, data, device), weights.group("network"))
                head = restored(partial(supervision.head, network.width), weights.group("head"))
                loaded.extend([network, head.to(device)])
            network, head = loaded
            return node_outputs(network, head, self.batching(data, device), with_vectors=False)[
                "scores"
            ]

        return score

    def predictor(self, data: Data, step: Bundle, supervision: Supervision) -> Predictor:
        return supervision.predictor(step.arrays["vectors"], step)


def _relation_sizes(data: Data) -> tuple[int, int]:
    """Count the relations, out and in, and the edge columns that scale their messages."""
    view = data.view
    return (len(view.arcs()), view.channels.shape[1] - view.amounts) if view else (0, 0)


def _following_nodes(weights: dict[str, Array], inputs: Inputs) -> dict[str, Array]:
    """Move the weights that belong to nodes to their rows. A new node adds nothing to LINKX's."""
    if (origin := inputs.origin) is None:
        return weights
    if _TABLE in weights:
        weights[_TABLE] = moved(weights[_TABLE], inputs)
    if _ADJACENCY_ROW in weights:
        weights[_ADJACENCY_ROW] = np.where(origin[:, None] >= 0, weights[_ADJACENCY_ROW][origin], 0)
    return weights


@dataclass(frozen=True)
class Decoder(Network):
    """The small network that predicts from another method's frozen vectors."""

    step_name = "decoder"
    version = 3
    keeps_vectors = False  # nothing reads its hidden layer

    @classmethod
    def of(cls, supervision: Supervision) -> Self:
        schedule = Schedule(epochs=300, lr=0.02, check_every=3, patience=20)
        return cls(supervision.decoder, Supervised(), schedule)

    def predictor(self, data: Data, step: Bundle, supervision: Supervision) -> Predictor:
        # A head that reads vectors has no layer before it, so it reads the given ones.
        return supervision.predictor(data.attributes, step)
