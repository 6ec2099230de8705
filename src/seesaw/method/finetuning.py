"""GraNet: a pretrained model fine-tuned through a network that first learned on it frozen."""

import time
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, Self, cast

import numpy as np

from seesaw.arrays import Array
from seesaw.errors import SeesawError
from seesaw.features.beside import columns_beside, fit_beside
from seesaw.features.data import Data, Raw
from seesaw.method.base import Method, Runner, Step
from seesaw.method.fitted import Inputs
from seesaw.method.network import Network
from seesaw.method.supervised import OBJECTIVE, PLAIN, SCHEDULE
from seesaw.method.traits import LABELS, Role, Traits
from seesaw.method.tuned import TunedEncoder, recalled
from seesaw.nn.settings import (
    AUTO,
    FineTuning,
    StageBudget,
    Stages,
    StageSchedule,
    Supervised,
)
from seesaw.notes import Message, Note
from seesaw.runtime import Runtime
from seesaw.settings import Settings, changed, names_of
from seesaw.store.bundles import Bundle, grouped
from seesaw.store.keys import content_key
from seesaw.tasks.label_target import LabelSupervision
from seesaw.tasks.supervision import Supervision

if TYPE_CHECKING:
    from seesaw.features.pretrained.encoded import Encoded

_WITHOUT_GRAPH = StageBudget(share=1.0, least_epochs=2, most_epochs=4)
# Each update runs the whole GNN, so an epoch should not have many. In a third epoch the model
# learns the network's mistakes by heart.
THROUGH_GRAPH = StageBudget(share=0.75, least_epochs=1, most_epochs=2, most_batches=64)
_SHRINKAGE_WITH_WORDS = 4  # times the usual, as a network overfits TF-IDF's lesser axes


@dataclass(frozen=True)
class FineTuned(Network):
    """It tunes the encoder by itself, trains the network on its vectors, and then trains both."""

    step_name = "fine-tuning"
    version = 6

    fine_tuning: FineTuning

    @property
    def traits(self) -> Traits:
        traits = super().traits
        return replace(
            traits,
            predicts=LABELS,
            reads_edges=traits.reads_edges
            or self.encoder.traits.reads_edges
            or self.passes_messages,
            reads_raw=True,
            fine_tunes=True,
            is_worth_smoothing=False,
            time_share=0.5,
            role=Role.OTHER,
        )

    @property
    def encoder(self) -> TunedEncoder:
        """The stages that come before the network."""
        settings = {name: getattr(self.fine_tuning, name) for name in names_of(Stages)}
        if not self.fine_tuning.tune_epochs:
            settings |= {name: max(settings[name], 0.0) for name in ("edge_epochs", "label_epochs")}
        return TunedEncoder(Stages(**settings))

    @property
    def _trains_jointly(self) -> bool:
        return self.fine_tuning.joint and self.fine_tuning.tune_epochs != 0

    @property
    def passes_messages(self) -> bool:
        return bool(self.fine_tuning.connected) and self._trains_jointly

    @property
    def stage_switches(self) -> dict[str, Settings]:
        joint: dict[str, Settings] = {"joint": {"joint": False}} if self._trains_jointly else {}
        return self.encoder.stage_switches | joint

    @property
    def stage_budgets(self) -> list[StageBudget]:
        return self.encoder.stage_budgets + [self.joint_budget] * self._trains_jointly

    @property
    def joint_budget(self) -> StageBudget:
        if self.architecture.reach or self.passes_messages:
            return replace(THROUGH_GRAPH, reads_cache=True)
        return replace(_WITHOUT_GRAPH, reads_cache=not self.fine_tuning.augment)

    @property
    def backbones(self) -> list[str]:
        return [self.fine_tuning.backbone]

    @property
    def trained_blocks(self) -> int:
        return 0 if self.fine_tuning.backbone else max(self.fine_tuning.blocks, 0)

    @property
    def setting_names(self) -> list[str]:
        return [*super().setting_names, *names_of(self.fine_tuning)]

    def with_settings(self, settings: Settings) -> Self:
        fine_tuning = changed(self.fine_tuning, settings)
        if fine_tuning.connected and fine_tuning.mode == "exact":
            raise SeesawError(
                "Connected blocks read their messages from a table, so they need mode=fast."
            )
        return replace(super().with_settings(settings), fine_tuning=fine_tuning)

    def without_labels(self) -> Method | None:
        if not self.encoder.stages.edge_epochs:
            return None
        if replace(GRANET, fine_tuning=self.fine_tuning) != self:
            raise SeesawError(
                Message(
                    "Without labels, granet gives the tuned encoder's own vectors, and has no "
                    "network for settings such as dim. Leave those out, or name a `label`."
                )
            )
        return self.encoder

    def prepare(self, data: Data, runtime: Runtime) -> list[Note]:
        # This pass keeps the lower blocks' output too, which a plain encoding would not.
        assert data.raw is not None
        is_cut = self._trains_jointly and self.joint_budget.reads_cache
        top = self.stage_schedule(data, None, runtime).blocks if is_cut else 0
        encoded = self.encoder.encoded(data.raw, runtime, top)
        encoded.frozen()
        return encoded.backbone.notes(data.raw.content.items)

    def stage_schedule(
        self, data: Data, supervision: Supervision | None, runtime: Runtime
    ) -> StageSchedule:
        """Return the schedule of the joint stage."""
        from seesaw.method.schedule import Costs

        assert data.raw is not None
        settings, stage_budget, reach = (
            self.fine_tuning,
            self.joint_budget,
            self.architecture.reach,
        )
        items = data.raw.content.items
        if supervision and (settings.mode == "exact" or not reach):
            items = [items[node] for node in supervision.train]
            sampled = sum(self.schedule.fanout**hop for hop in range(reach + 1))
            stage_budget = replace(
                stage_budget,
                share=stage_budget.share / sampled,
                most_batches=StageBudget.most_batches,
            )
        costs = Costs(self.encoder.encoded(data.raw, runtime).backbone, items, settings)
        return costs.stage_schedule(settings.tune_epochs, stage_budget)

    @property
    def on_vectors(self) -> Network:
        """The network alone, with an encoder's vectors as its attributes."""
        architecture = replace(self.architecture, prior="attributes")
        return Network(architecture, self.objective, self.schedule)

    def _beside(self, raw: Raw, runtime: Runtime) -> Bundle:
        """Return the maps of what goes beside the encoder's vectors. A run fits them once."""
        settings = self.fine_tuning
        if (key := content_key("beside", settings.backbone, settings.words, raw)) not in raw.tuned:
            is_cut = settings.words and self.encoder.encoded(raw, runtime).cuts_texts()
            raw.tuned[key] = Bundle(fit_beside(raw, with_words=is_cut), {"is_cut": is_cut})
        return raw.tuned[key]

    def start(
        self, data: Data, supervision: Supervision, seed: int, runner: Runner
    ) -> tuple[Bundle, Data]:
        """Return all that comes before the joint stage, and the data that the network reads."""

        def labels_of(part: str) -> Supervision:
            return replace(supervision, choices=supervision.choices and supervision.choices[part])

        assert data.raw is not None
        encoder = self.encoder.fit_step(data, labels_of("encoder"), seed, runner)
        vectors, raw, started = encoder.arrays["vectors"], data.raw, time.perf_counter()
        beside = self._beside(raw, runner.runtime)
        maps = beside.arrays | {name: encoder.arrays[name] for name in ("centre", "length")}
        inputs = np.hstack([_scaled(vectors, maps), *columns_beside(raw, maps)])
        data, seconds = replace(data, attributes=inputs), time.perf_counter() - started
        network = self.on_vectors
        if beside.info["is_cut"]:
            shrinkage = _SHRINKAGE_WITH_WORDS * cast(Supervised, self.objective).shrinkage
            network = network.with_settings({"shrinkage": shrinkage})
        frozen = network.fit_step(data, labels_of("frozen"), seed, runner)
        arrays = frozen.arrays | grouped("input", maps) | grouped("tuned", encoder.group("tuned"))
        info = encoder.info | {
            "seconds": encoder.info["seconds"] + seconds + frozen.info["seconds"],
            "parameters": encoder.info["parameters"] + frozen.info["parameters"],
            "choices": {"encoder": encoder.info["choices"], "frozen": frozen.info["choices"]},
            "cut_short": frozen.info["cut_short"],
            "kept_update": 0,
        }
        return Bundle(arrays | {"inputs": inputs, "items": encoder.arrays["items"]}, info), data

    def fit_step(
        self, data: Data, supervision: Supervision | None, seed: int, runner: Runner
    ) -> Bundle:
        assert supervision is not None
        start, data = self.start(data, supervision, seed, runner)
        if not self._trains_jointly:
            return start
        stage_schedule = self.stage_schedule(data, supervision, runner.runtime)
        more = Bundle(start.arrays), stage_schedule
        # `start` already holds the words, and for short texts the setting changes nothing.
        keyed = self.with_settings({"words": False})
        joint = runner.run(Step(keyed, data, supervision, seed, more, is_local=True))
        outcome = {
            "outcome": "kept" if joint.info["kept_update"] else "dropped",
            "validation": joint.info.get("validation"),  # none if an earlier training chose
            **vars(stage_schedule),
        }
        both = start.info | {
            "seconds": start.info["seconds"] + joint.info["seconds"],
            "choices": start.info["choices"] | joint.info["choices"],
            "stages": start.info["stages"] | {"joint": outcome},
            "kept_update": joint.info["kept_update"],
        }
        arrays = start.arrays | joint.arrays
        learned = Bundle(arrays).group("tuned") | Bundle(arrays).group("messages")
        tuned = sum(array.size for array in learned.values())
        both["parameters"] += tuned - sum(array.size for array in start.group("tuned").values())
        return Bundle(arrays, both)

    def train(  # type: ignore[override]
        self,
        data: Data,
        supervision: Supervision,
        seed: int,
        runtime: Runtime,
        start: Bundle,
        stage_schedule: StageSchedule,
    ) -> Bundle:
        """Run the joint stage, and return what it changed of `start`."""
        from seesaw.method.joint import JointStage

        stage = JointStage(self, data, cast(LabelSupervision, supervision), start, runtime)
        return stage.run(stage_schedule, seed)

    def apply(self, weights: Bundle, inputs: Inputs, runtime: Runtime) -> dict[str, Array]:
        attributes, raw = weights.arrays["inputs"], inputs.data.raw
        if inputs.origin is not None:
            assert raw is not None
            maps = weights.group("input")
            if weights.group("messages"):
                vectors = _scaled(self.connected_vectors(weights, inputs.data, runtime), maps)
            else:
                rows = attributes[:, : len(maps["centre"])]
                vectors = recalled(self, weights, rows, raw, runtime, partial(_scaled, maps=maps))
            attributes = np.hstack([vectors, *columns_beside(raw, maps)])
        data = replace(inputs.data, attributes=attributes)
        return super().apply(weights, replace(inputs, data=data), runtime)

    def connected_vectors(self, weights: Bundle, data: Data, runtime: Runtime) -> Array:
        """Return every node's vector from a model whose top blocks pass messages."""
        from seesaw.method.connected import ConnectedEncoder

        assert data.raw is not None
        top = self.fine_tuning.connected
        encoded = self.encoder.encoded(data.raw, runtime, top, weights.group("tuned"))
        encoded.keep_lower()
        encoder = ConnectedEncoder(encoded, top, data.adjacency)
        encoder.load(weights.group("messages"))
        return encoder.sweep(top + 1, runtime)

    def restored(self, weights: Bundle, raw: Raw, runtime: Runtime) -> "Encoded":
        from seesaw.nn.checkpoints import tensors_of

        encoded = self.encoder.restored(weights, raw, runtime)
        if stored := weights.group("backbone"):  # format 1 names them within the part that trained
            backbone, top = encoded.backbone, self.fine_tuning.blocks
            part = backbone.model if top >= len(backbone.blocks) else backbone.trainable(top)
            part.load_state_dict(tensors_of(stored))
        return encoded


def _scaled(vectors: Array, maps: dict[str, Array]) -> Array:
    scaled: Array = (vectors - maps["centre"]) / maps["length"]
    return scaled


_ONE_LAYER = replace(PLAIN, prior="backbone", layers=1)
_PLANNED = FineTuning(
    blocks=AUTO, adapters=AUTO, tune_lr=AUTO, tune_batch=AUTO, tune_epochs=AUTO, augment=True
)
# The paper trains for 300 epochs. Here the length is whatever `work` pays for.
_OF_THE_PAPER = changed(FineTuning(mode="exact", tune_epochs=AUTO), {"blocks": "all"})

GRANET = FineTuned(
    replace(_ONE_LAYER, aggregation="sage", layers=2),
    OBJECTIVE,
    SCHEDULE,
    replace(_PLANNED, edge_epochs=AUTO, words=True, self_training=2),
    name="granet",
    summary="A pretrained text or image model tuned on the edges, and then through SAGE",
    citation="GraNet",
    paper=FineTuned(replace(_ONE_LAYER, aggregation="sage"), OBJECTIVE, SCHEDULE, _OF_THE_PAPER),
)
METHODS = (
    FineTuned(
        _ONE_LAYER,
        OBJECTIVE,
        SCHEDULE,
        _PLANNED,
        name="finetune",
        summary="A pretrained text or image model fine-tuned with no graph",
        citation="GraNet",
        paper=FineTuned(_ONE_LAYER, OBJECTIVE, SCHEDULE, _OF_THE_PAPER),
    ),
    GRANET,
    replace(
        GRANET.with_settings({"edge_epochs": 0, "connected": 2}),
        name="granet-inside",
        summary="granet with no edge stage, and with messages inside the model's top two blocks",
        paper=None,
    ),
)
