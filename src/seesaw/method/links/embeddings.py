"""Vectors that are trained to rank links: ComplEx for knowledge graphs, LightGCN to recommend."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np
import scipy.sparse as sp

from seesaw.arrays import Array, Sparse, as_csr, row_of_entries
from seesaw.features.data import Data
from seesaw.features.links.factors import Factors, scaled
from seesaw.features.links.interactions import interactions
from seesaw.features.links.known import SOURCE, TARGET, Links
from seesaw.features.links.scorers import LinkScorer, by_relation
from seesaw.kernels.products import times
from seesaw.method.base import Method, moved
from seesaw.method.fitted import Inputs
from seesaw.method.links.base import SCORES_LISTS, Recommender, links_of, needs_one_relation
from seesaw.method.traits import Traits
from seesaw.nn.settings import Schedule
from seesaw.runtime import Runtime
from seesaw.settings import within
from seesaw.store.bundles import Bundle
from seesaw.tasks.links.supervision import LinkSupervision
from seesaw.tasks.supervision import Predictor, Supervision

if TYPE_CHECKING:
    from seesaw.nn.objectives.base import Trainable

_CHECKS = 5
_LEAST_UPDATES = 400


def _trained(
    make: "Callable[[], Trainable]",
    schedule: Schedule,
    scorer_of: Callable[[dict[str, Array]], LinkScorer],
    supervision: LinkSupervision,
    seed: int,
    runtime: Runtime,
) -> Bundle:
    """Train the tables, and return those that validated best. A small graph gets more epochs."""
    from seesaw.nn.loop import optimise
    from seesaw.nn.training import seeded

    def tables() -> dict[str, Array]:
        return {name: table.detach().cpu().numpy() for name, table in loss.named_parameters()}

    def validate() -> float:
        # The last check comes after the deadline, and must not lose what was trained.
        return supervision.judge(scorer_of(tables()), replace(runtime, deadline=None))

    with seeded(seed, runtime.torch_device):
        loss = make().to(runtime.torch_device)
        updates = max(
            schedule.epochs * loss.updates_per_epoch, _LEAST_UPDATES * (schedule.epochs > 0)
        )
        updates = min(updates, schedule.max_updates or updates)
        schedule = replace(
            schedule, epochs=updates, max_updates=updates, check_every=max(updates // _CHECKS, 1)
        )
        info = optimise(loss, schedule, validate, runtime, choices=supervision.choices)
    return Bundle(tables(), info)


@dataclass(frozen=True)
class Complex(Method):
    """A score is the real part of the source times the relation times the target's conjugate."""

    step_name = "complex"
    uses_torch = uses_device = True

    dim: int = within(512, 1)  # real and imaginary parts together
    epochs: int = within(25, 0)
    max_updates: int = within(6000, 0)  # 0 means no cap
    lr: float = within(0.02, 0, above=True)
    penalty: float = within(0.01, 0)

    @property
    def traits(self) -> Traits:
        return replace(
            SCORES_LISTS,
            has_vectors=True,
            is_inductive=False,
            reads_types=True,
            ignores_weights=True,
            time_share=0.3,
        )

    def least_parameters(self, data: Data) -> int:
        return data.nodes * self.dim

    def estimate_memory(self, data: Data, outputs: int) -> int:
        return 8 * self.least_parameters(data)

    def estimate_device_memory(self, data: Data, outputs: int) -> int:
        return self.estimate_memory(data, outputs)

    def scaled(self, nodes: int, supervision: Supervision) -> tuple[Method, dict[str, object]]:
        return replace(self, dim=64), {"dim": 64}

    def train(
        self, data: Data, supervision: LinkSupervision, seed: int, runtime: Runtime
    ) -> Bundle:
        from seesaw.nn.objectives.ranking import ComplexLoss

        links, rng = supervision.links, np.random.default_rng(seed)
        start = supervision.start and (supervision.start["vectors"], supervision.start["relations"])
        records = links.both_ways().records
        records = records[
            np.unique(replace(links, is_symmetric=False).codes(records), return_index=True)[1]
        ]
        triples, allowed = np.column_stack([records.ends, records.relations]), None
        if not links.allowed.all():
            allowed = np.array(
                [[links.places(r, s) >= 0 for s in (0, 1)] for r in range(links.relations)]
            )
        sizes = links.nodes, links.relations, self.dim + self.dim % 2
        found = _trained(
            lambda: ComplexLoss(triples, start or sizes, allowed, self.penalty, rng),
            Schedule(epochs=self.epochs, max_updates=self.max_updates, lr=self.lr, warmup=0.05),
            lambda tables: complex_scorer(links, tables["nodes"], tables["relations"]),
            supervision,
            seed,
            runtime,
        )
        arrays = {"vectors": found.arrays["nodes"], "relations": found.arrays["relations"]}
        return Bundle(arrays, found.info | {"parameters": sum(a.size for a in arrays.values())})

    def apply(self, weights: Bundle, inputs: Inputs, runtime: Runtime) -> dict[str, Array]:
        return {"vectors": moved(weights.arrays["vectors"], inputs)}

    def predictor(self, data: Data, step: Bundle, supervision: Supervision) -> Predictor:
        return complex_scorer(
            links_of(supervision), step.arrays["vectors"], step.arrays["relations"]
        )


def complex_scorer(links: Links, nodes: Array, relations: Array) -> LinkScorer:
    def factors(relation: int) -> Factors:
        sources, targets = (
            np.asarray(nodes[links.candidates(relation, side)], np.float32) for side in (0, 1)
        )
        turned = sources.view(np.complex64) * np.ascontiguousarray(relations[relation]).view(
            np.complex64
        )
        return Factors(turned.view(np.float32), targets)

    return by_relation(links, factors)


@dataclass(frozen=True)
class LightGcn(Recommender):
    """A node's vector is its own, if it is not new, plus those that each hop brings."""

    step_name = "lightgcn"
    uses_torch = uses_device = True
    recomputed = ("vectors",)

    dim: int = within(64, 1)
    layers: int = within(3, 0)
    epochs: int = within(30, 0)
    max_updates: int = within(1000, 0)  # 0 means no cap
    lr: float = within(0.05, 0, above=True)
    penalty: float = within(0.02, 0)

    @property
    def traits(self) -> Traits:
        return replace(super().traits, has_vectors=True, is_inductive=False, aggregates=True)

    @property
    def family(self) -> str:
        return "gnn"

    def unfit_for(self, links: Links) -> str | None:
        return needs_one_relation(links)

    def least_parameters(self, data: Data) -> int:
        return data.nodes * self.dim

    def estimate_memory(self, data: Data, outputs: int) -> int:
        return (10 + 2 * self.layers) * self.least_parameters(data)

    def estimate_device_memory(self, data: Data, outputs: int) -> int:
        return self.estimate_memory(data, outputs)

    def _edges(self, links: Links) -> tuple[Array, Array, Sparse]:
        """Return the ends and the strength of each link, and the normalised adjacency matrix."""
        relation = int(links.asked[0])
        matrix = interactions(links, relation, self.confidence)
        ends = (
            links.candidates(relation, SOURCE)[row_of_entries(matrix)],
            links.candidates(relation, TARGET)[matrix.indices],
        )
        one_way = sp.coo_array((matrix.data, ends), shape=(links.nodes, links.nodes))
        both = as_csr(one_way + one_way.T)
        roots = both.sum(axis=1).clip(1e-9) ** -0.5
        return np.column_stack(ends), matrix.data, scaled(both, roots, roots)

    def _vectors(self, operator: Sparse, table: Array) -> dict[str, Array]:
        total = layer = table * (np.diff(operator.indptr) > 0)[:, None]
        for _ in range(self.layers):
            layer = times(operator, layer)
            total = total + layer
        return {"vectors": total / np.float32(self.layers + 1)}

    def learned(self, supervision: LinkSupervision, seed: int, runtime: Runtime) -> Bundle:
        from seesaw.nn.objectives.ranking import LightGcnLoss

        links, rng = supervision.links, np.random.default_rng(seed)
        ends, strengths, operator = self._edges(links)
        sizes: Any = self.dim, self.layers, max(len(ends) // 10, 2048)
        found = _trained(
            lambda: LightGcnLoss(operator, ends, strengths, sizes, self.penalty, rng),
            Schedule(
                epochs=self.epochs,
                max_updates=self.max_updates,
                lr=self.lr,
                warmup=0.02,
                patience=2,
            ),
            lambda tables: self.scorer(links, self._vectors(operator, tables["table"])),
            supervision,
            seed,
            runtime,
        )
        table = found.arrays["table"] * (np.diff(operator.indptr) > 0)[:, None]
        return Bundle({"table": table} | self._vectors(operator, table), found.info)

    def apply(self, weights: Bundle, inputs: Inputs, runtime: Runtime) -> dict[str, Array]:
        table, origin = weights.arrays["table"], inputs.origin
        table = table if origin is None else table[origin] * (origin >= 0)[:, None]
        with runtime.limit_threads():
            return self._vectors(self._edges(links_of(inputs.supervision))[2], table)

    def factors(self, links: Links, relation: int, arrays: dict[str, Array]) -> Factors:
        sources, targets = (arrays["vectors"][links.candidates(relation, side)] for side in (0, 1))
        return Factors(sources, targets)


COMPLEX = Complex(
    name="complex",
    summary="Complex vectors for the nodes and relations of a knowledge graph",
    citation="Trouillon et al. 2016; Lacroix et al. 2018",
    search_space={"penalty": (0.003, 0.006, 0.01, 0.02, 0.04), "lr": (0.01, 0.02)},
)
METHODS = (
    LightGcn(
        name="lightgcn",
        summary="A vector for each user and item, smoothed over the graph and trained to rank",
        citation="He et al. 2020",
        search_space={"penalty": (0.003, 0.01, 0.02, 0.05), "layers": (2, 3, 4), "dim": (64, 128)},
    ),
    COMPLEX,
)
