"""A pretrained model tuned on the graph, whose vectors any other method can read."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Protocol, Self, cast

import numpy as np
import scipy.sparse as sp

from seesaw.arrays import Array, unique
from seesaw.errors import OutOfTimeError
from seesaw.features.data import Data, Raw
from seesaw.features.encoders import Centred
from seesaw.features.structure import mean_operator
from seesaw.kernels.products import times
from seesaw.method.base import Method, Runner, Step
from seesaw.method.fitted import Inputs
from seesaw.method.stages import EdgeStage, LabelStage, Stage
from seesaw.method.traits import Traits
from seesaw.nn.settings import AUTO, StageBudget, Stages
from seesaw.notes import Note
from seesaw.runtime import Runtime
from seesaw.settings import Settings, changed, names_of, refuse_unknown
from seesaw.store.bundles import Bundle
from seesaw.store.keys import content_key
from seesaw.tasks.intervals import Variance
from seesaw.tasks.supervision import Supervision

if TYPE_CHECKING:
    from seesaw.features.pretrained.encoded import Encoded

ON_EDGES = StageBudget(share=1.0, least_epochs=1, most_epochs=3, rate=2)
ON_LABELS = StageBudget(share=0.5, least_epochs=2, most_epochs=3, rate=0.5)

_ON_EDGES_ALONE = Stages(
    blocks=AUTO, adapters=AUTO, tune_lr=AUTO, tune_batch=AUTO, edge_epochs=AUTO
)

_PROBE_SHARE = 0.1  # of a stage's updates
_PROBE_NODES = 1200
_LEAST_WORK_TO_PROBE = 2  # TFLOP; below it, the stage itself is as quick
_LEAST_LEARNERS = 4
_MOST_JUDGED_COLUMNS = 512


class Tuning(Protocol):
    """What a step answers for if its traits say that it fine-tunes."""

    @property
    def encoder(self) -> "TunedEncoder": ...

    @property
    def stage_switches(self) -> dict[str, Settings]:
        """Its stages in their order, each with the settings that leave it out."""

    @property
    def stage_budgets(self) -> list[StageBudget]: ...

    @property
    def passes_messages(self) -> bool:
        """Whether the pretrained model itself reads a node's neighbours."""

    def restored(self, weights: Bundle, raw: Raw, runtime: Runtime) -> "Encoded":
        """Return the raw column under the pretrained model as this step left it."""


def tuning_of(method: Method) -> Tuning | None:
    return next((cast(Tuning, step) for step in method.steps if step.traits.fine_tunes), None)


@dataclass(frozen=True)
class TunedEncoder(Method):
    """It runs its stages in turn, and keeps each one that validation is clearly in favour of."""

    recomputed = ()  # the vectors are kept, so that serving encodes only what is new
    passes_messages = False

    stages: Stages = _ON_EDGES_ALONE

    @property
    def traits(self) -> Traits:
        return Traits(
            reads_edges=bool(self.stages.edge_epochs),
            reads_raw=True,
            fine_tunes=True,
            is_inductive=True,
            time_share=0.5,
        )

    @property
    def family(self) -> str:
        return "hybrid" if self.stages.edge_epochs else "graph-free"

    @property
    def backbones(self) -> list[str]:
        return [self.stages.backbone]

    @property
    def setting_names(self) -> list[str]:
        return names_of(self.stages)

    def with_settings(self, settings: Settings) -> Self:
        refuse_unknown(settings, self.setting_names)
        return replace(self, stages=changed(self.stages, settings))

    @property
    def stage_switches(self) -> dict[str, Settings]:
        switches = {EdgeStage.title: "edge_epochs", LabelStage.title: "label_epochs"}
        return {title: {name: 0} for title, name in switches.items() if getattr(self.stages, name)}

    @property
    def stage_budgets(self) -> list[StageBudget]:
        stages = self.stages
        return [ON_EDGES] * bool(stages.edge_epochs) + [ON_LABELS] * bool(stages.label_epochs)

    @property
    def encoder(self) -> Self:
        return self

    def restored(self, weights: Bundle, raw: Raw, runtime: Runtime) -> "Encoded":
        return self.encoded(raw, runtime, tuned=weights.group("tuned"))

    def encoded(
        self, raw: Raw, runtime: Runtime, top: int = 0, tuned: dict[str, Array] | None = None
    ) -> "Encoded":
        from seesaw.features.pretrained.encoded import Encoded

        return Encoded(raw.content, self.stages.backbone or raw.backbone, runtime, top, tuned)

    def prepare(self, data: Data, runtime: Runtime) -> list[Note]:
        assert data.raw is not None
        encoded = self.encoded(data.raw, runtime)
        encoded.frozen()
        return encoded.backbone.notes(data.raw.content.items)

    def fit_step(
        self, data: Data, supervision: Supervision | None, seed: int, runner: Runner
    ) -> Bundle:
        assert data.raw is not None
        raw = replace(data.raw, backbone=self.stages.backbone or data.raw.backbone, others=None)
        seed = seed if self.stages.tune_seed == AUTO else self.stages.tune_seed
        key = content_key(self, data.adjacency, raw, supervision, seed)
        if key not in raw.tuned:
            raw.tuned[key] = self._tuned(Data(data.adjacency, None, raw), supervision, seed, runner)
        return raw.tuned[key]

    def _tuned(
        self, data: Data, supervision: Supervision | None, seed: int, runner: Runner
    ) -> Bundle:
        assert data.raw is not None
        runtime = runner.runtime
        encoded, chosen = self.encoded(data.raw, runtime), supervision and supervision.choices
        vectors = encoded.frozen()
        encoder = Bundle({"vectors": vectors, **Centred.fit(vectors).arrays()})
        outcomes, seconds = {}, list[float]()

        def run(step: Step, wanted: Array, doing: str) -> Bundle:
            runtime.progress.start(f"{doing} {encoded.backbone.name} on the {stage.title}", 0, 1)
            result = runner.run(replace(step, more=(Bundle(encoder.arrays), wanted)))
            seconds.append(result.info["seconds"])
            return result

        def judged(step: Step, is_probed: bool) -> tuple[str, Bundle]:
            """Return the stage's outcome, and the encoder to go on from."""
            judge, before = None if chosen else supervision, encoder.arrays["vectors"]
            if judge and is_probed:
                nodes, fewer = judge.sampled(_PROBE_NODES)
                short = replace(
                    stage.stage_schedule, epochs=_PROBE_SHARE * stage.stage_schedule.epochs
                )
                probe = run(
                    replace(step, method=replace(stage, stage_schedule=short)), nodes, "probing"
                )
                if _lead(fewer, before[nodes], probe.arrays["vectors"], None, runtime) <= 0:
                    return "unpromising", encoder
            tuned = run(step, np.arange(data.nodes), "tuning")
            if judge and _lead(judge, before, tuned.arrays["vectors"], data, runtime) <= 1:
                return "dropped", encoder
            return "kept", tuned

        for step, is_probed in self._planned(data, supervision, seed, encoded):
            stage = cast(Stage, step.method)
            if chosen and stage.title not in chosen["stages"]:
                continue
            try:
                outcome, encoder = judged(step, is_probed)
            except OutOfTimeError:
                if chosen or not encoder.group("tuned"):
                    raise
                outcome = "late"  # what an earlier stage gained still stands
            outcomes[stage.title] = {"outcome": outcome, **vars(stage.stage_schedule)}
        info = {
            "stages": outcomes,
            "choices": {"stages": [t for t, o in outcomes.items() if o["outcome"] == "kept"]},
            "parameters": sum(array.size for array in encoder.group("tuned").values()),
            "seconds": sum(seconds),
            "shared_seconds": sum(seconds) * (self.stages.tune_seed != AUTO),
        }
        return Bundle(encoder.arrays | {"items": data.raw.content.numbers}, info)

    def _planned(
        self, data: Data, supervision: Supervision | None, seed: int, encoded: "Encoded"
    ) -> Iterator[tuple[Step, bool]]:
        """Yield each stage that can run, and whether a few of its steps are tried first."""
        settings, items = self.stages, encoded.items
        if settings.edge_epochs and data.adjacency.nnz:
            stage, is_probed = self._stage(
                EdgeStage, encoded, items, settings.edge_epochs, ON_EDGES
            )
            yield Step(stage, data, None, seed, is_local=True), is_probed
        if settings.label_epochs and supervision and _can_cross_fit(data, supervision):
            items, epochs = [items[node] for node in supervision.train], settings.label_epochs
            stage, is_probed = self._stage(LabelStage, encoded, items, epochs, ON_LABELS)
            edgeless = replace(data, adjacency=sp.csr_array(data.adjacency.shape, dtype=np.float32))
            labels = replace(supervision, choices=None)
            yield Step(stage, edgeless, labels, seed, is_local=True), is_probed

    def _stage(
        self,
        kind: type[Stage],
        encoded: "Encoded",
        items: list[str],
        epochs: float,
        stage_budget: StageBudget,
    ) -> tuple[Stage, bool]:
        from seesaw.method.schedule import Costs

        costs = Costs(encoded.backbone, items, self.stages)
        stage_schedule = costs.stage_schedule(epochs, stage_budget)
        work = stage_schedule.epochs * costs.of_epoch(
            stage_schedule.blocks, stage_schedule.span, reads_cache=False
        )
        return kind(stage_schedule), epochs == AUTO and work >= _LEAST_WORK_TO_PROBE

    def apply(self, weights: Bundle, inputs: Inputs, runtime: Runtime) -> dict[str, Array]:
        vectors = weights.arrays["vectors"]
        if inputs.origin is not None:
            assert inputs.data.raw is not None
            vectors = recalled(self, weights, vectors, inputs.data.raw, runtime)
        return {"vectors": vectors}


def _can_cross_fit(data: Data, supervision: Supervision) -> bool:
    """Return whether enough different texts or images have labels to be parted in two."""
    assert data.raw is not None
    if not supervision.is_batched_by_node:
        return False
    return len(unique(data.raw.content.numbers[supervision.train])) >= _LEAST_LEARNERS


def recalled(
    tuning: Tuning,
    weights: Bundle,
    rows: Array,
    raw: Raw,
    runtime: Runtime,
    as_rows: Callable[[Array], Array] = np.asarray,
) -> Array:
    """Return the stored `rows` in the order of these texts or images.

    Those that training did not see are encoded, and `as_rows` turns their vectors into rows.
    """
    items, numbers = weights.arrays.get("items", np.empty(0, int)), raw.content.numbers
    vectors = np.zeros((len(numbers), rows.shape[1]), np.float32)
    is_known, order = np.isin(numbers, items), np.argsort(items, kind="stable")
    vectors[is_known] = rows[order[np.searchsorted(items[order], numbers[is_known])]]
    if not len(new := np.flatnonzero(~is_known)):
        return vectors
    # Seeds and members often have the same encoder.
    model = tuning.encoder.stages.backbone, weights.group("tuned"), weights.group("backbone")
    if (key := content_key(model, new)) not in raw.tuned:
        raw.tuned[key] = Bundle({"vectors": tuning.restored(weights, raw, runtime).present(new)})
    vectors[new] = as_rows(raw.tuned[key].arrays["vectors"])
    return vectors


def _lead(
    supervision: Supervision, before: Array, after: Array, data: Data | None, runtime: Runtime
) -> float:
    """Return by how many standard errors the later vectors are better on validation.

    With `data`, the probe also reads the means over one and two hops, as a GNN would. So a stage
    gets no credit for what a network would find in the graph anyway.
    """
    import torch

    def errors(vectors: Array) -> Array:
        if vectors.shape[1] > _MOST_JUDGED_COLUMNS:
            shape = vectors.shape[1], _MOST_JUDGED_COLUMNS
            vectors = vectors @ np.random.default_rng(0).standard_normal(shape, np.float32)
        hops = [vectors]
        if data is not None:
            mean = mean_operator(data.adjacency)
            hops += [near := times(mean, vectors), times(mean, near)]
        return supervision.errors(supervision.probe_scores(torch.as_tensor(np.hstack(hops))))

    with runtime.limit_threads():
        gains = errors(before) - errors(after)
    error = Variance.of_mean(gains).value ** 0.5
    return float(gains.mean() / error) if error else 0.0


METHODS = (
    TunedEncoder(
        name="tuned-encoder",
        summary="A pretrained text or image model tuned on the edges, without labels",
    ),
)
