"""GraNet: a pretrained model fine-tuned through a network that first learned on it frozen."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Self

import numpy as np

from seesaw.arrays import Array
from seesaw.features.data import Data, Raw
from seesaw.features.encoders import Centred
from seesaw.features.reduction import fit_projection
from seesaw.method.base import Runner, Step
from seesaw.method.fitted import Inputs
from seesaw.method.network import Network
from seesaw.method.supervised import OBJECTIVE, PLAIN, SCHEDULE
from seesaw.method.traits import LABELS, Role, Traits
from seesaw.nn.settings import FineTuning
from seesaw.notes import Note
from seesaw.runtime import Progress, Runtime
from seesaw.settings import Settings, changed, names_of
from seesaw.store.bundles import Bundle, grouped
from seesaw.store.cache import CacheEntry
from seesaw.tasks.base import Supervision

if TYPE_CHECKING:
    from torch import Tensor

    from seesaw.features.pretrained.encoded import Encoded
    from seesaw.nn.objectives.finetuning import FineTuningLoss

# They are copied beside the backbone's vectors at every update, so they must be few.
_MOST_OTHER_COLUMNS = 128
_WARMUP = 0.1
_TRAINING_SHARE = 0.6  # of the second stage's time; the rest goes to encoding again


class _Paced(Progress):
    def __init__(self, advance: Callable[[float], None]) -> None:
        self._advance = advance

    def advance(self, fraction: float) -> None:
        self._advance(_TRAINING_SHARE * fraction)


@dataclass(frozen=True)
class FineTuned(Network):
    """It trains in two steps: the network on the frozen backbone, and then both together."""

    step_name = "fine-tuning"
    version = 3

    fine_tuning: FineTuning

    @property
    def traits(self) -> Traits:
        return replace(
            super().traits,
            predicts=LABELS,
            reads_raw=True,
            fine_tunes=True,
            is_worth_smoothing=False,
            time_share=0.5,
            role=Role.OTHER,
        )

    @property
    def backbones(self) -> list[str]:
        return [self.fine_tuning.backbone]

    @property
    def trained_blocks(self) -> int:
        return 0 if self.fine_tuning.backbone else self.fine_tuning.blocks

    @property
    def setting_names(self) -> list[str]:
        return [*super().setting_names, *names_of(self.fine_tuning)]

    def with_settings(self, settings: Settings) -> Self:
        fine_tuning = changed(self.fine_tuning, settings)
        return replace(super().with_settings(settings), fine_tuning=fine_tuning)

    def prepare(self, data: Data, runtime: Runtime) -> list[Note]:
        # This pass keeps the lower blocks' output too, which a plain encoding would not.
        assert data.raw is not None
        encoded = self._encoded(data.raw, runtime)
        encoded.frozen()
        return encoded.backbone.notes(data.raw.content.items)

    def frozen_inputs(self, data: Data, runtime: Runtime) -> tuple[Data, dict[str, Array]]:
        """Return the data with the frozen backbone's vectors as attributes, and their scaling."""
        assert data.raw is not None
        vectors = self._encoded(data.raw, runtime).frozen()
        maps = Centred.fit(vectors).arrays()
        if data.raw.others is not None:
            maps["projection"] = fit_projection(data.raw.others, _MOST_OTHER_COLUMNS)
        return replace(data, attributes=_attributes(vectors, data.raw, maps)), maps

    def fit_step(
        self, data: Data, supervision: Supervision | None, seed: int, runner: Runner
    ) -> Bundle:
        assert supervision is not None
        data, maps = self.frozen_inputs(data, runner.runtime)
        architecture = replace(self.architecture, prior="attributes")
        first = replace(supervision, choices=supervision.choices and supervision.choices["frozen"])
        frozen = Network(architecture, self.objective, self.schedule)
        start = frozen.fit_step(data, first, seed, runner)
        more = (Bundle(start.arrays),)
        tuned = runner.run(Step(self, data, supervision, seed, more, is_local=True))
        both = {
            "seconds": tuned.info["seconds"] + start.info["seconds"],
            "choices": tuned.info["choices"] | {"frozen": start.info["choices"]},
            "cut_short": start.info["cut_short"],
        }
        return Bundle(tuned.arrays | grouped("input", maps), tuned.info | both)

    def train(  # type: ignore[override]
        self, data: Data, supervision: Supervision, seed: int, runtime: Runtime, start: Bundle
    ) -> Bundle:
        """Run the second stage. `start` is the network that was trained on the frozen inputs."""
        from seesaw.nn.checkpoints import arrays_of
        from seesaw.nn.loop import optimise
        from seesaw.nn.training import seeded, weights_of

        key = self, data, supervision, start, seed, runtime.torch_device, runtime.threads == 1
        checkpoint = CacheEntry("epoch", self.version, key, runtime.progress)
        with seeded(seed, runtime.torch_device):
            loss = self.joint_loss(data, supervision, start, seed, runtime)
            schedule = replace(
                self.schedule,
                epochs=self.fine_tuning.tune_epochs,
                warmup=_WARMUP,
                check_every=loss.updates_per_epoch,
                patience=0,
            )
            # Stopping halfway would leave every node to encode, so it fits whole or not at all.
            unhurried = replace(runtime, deadline=None, progress=_Paced(runtime.pace()))
            info = optimise(
                loss,
                schedule,
                loss.validate,
                unhurried,
                choices=supervision.choices,
                start_counts=True,
                checkpoint=checkpoint,
            )
        if info["kept_update"]:
            loss.finish(validated=not supervision.choices)
        info["parameters"] = sum(parameter.numel() for parameter in loss.parameters())
        weights = weights_of(loss.classifier) | {"inputs": loss.table.cpu().numpy()}
        outputs = self.apply(Bundle(weights), Inputs(data, supervision), runtime)
        backbone = grouped("backbone", arrays_of(loss.backbone.state_dict()))
        checkpoint.remove()
        return Bundle(weights | outputs | backbone, info)

    def joint_loss(
        self, data: Data, supervision: Supervision, start: Bundle, seed: int, runtime: Runtime
    ) -> "FineTuningLoss":
        """Return the loss that trains the backbone's top blocks together with the network."""
        import torch

        from seesaw.nn.objectives.finetuning import FineTuningLoss
        from seesaw.nn.objectives.supervised import NodeLoss
        from seesaw.nn.training import load_weights

        assert data.raw is not None
        settings, device = self.fine_tuning, runtime.torch_device
        encoded = self._encoded(data.raw, runtime)
        scaler = Centred.fit(encoded.frozen())
        centre = torch.as_tensor(scaler.centre).to(device)

        def encode(nodes: Array) -> "Tensor":
            return (encoded.live(nodes) - centre) / scaler.length

        is_sampled = settings.mode == "exact" or not self.architecture.reach
        schedule = replace(
            self.schedule,
            batching="neighbours" if is_sampled else "full",
            roots=settings.tune_batch,
        )
        classifier = replace(self, schedule=schedule).loss(data, supervision, seed, device)
        assert isinstance(classifier, NodeLoss)
        load_weights(classifier, start)
        table = torch.as_tensor(np.asarray(data.attributes), device=device)
        trainable = encoded.backbone.trainable(settings.blocks)
        return FineTuningLoss(classifier, encode, trainable, table, settings)

    def apply(self, weights: Bundle, inputs: Inputs, runtime: Runtime) -> dict[str, Array]:
        attributes, raw = weights.arrays["inputs"], inputs.data.raw
        if inputs.origin is not None:
            assert raw is not None
            with runtime.limit_threads():
                vectors = self._tuned_vectors(raw, weights, runtime)
            attributes = _attributes(vectors, raw, weights.group("input"))
        data = Data(inputs.data.adjacency, attributes)
        return super().apply(weights, replace(inputs, data=data), runtime)

    def _tuned_vectors(self, raw: Raw, weights: Bundle, runtime: Runtime) -> Array:
        import torch

        from seesaw.nn.checkpoints import tensors_of

        encoded = self._encoded(raw, runtime)
        nodes = np.arange(len(encoded.frozen()))
        trainable = encoded.backbone.trainable(self.fine_tuning.blocks)
        trainable.load_state_dict(tensors_of(weights.group("backbone")))
        chunks = np.array_split(nodes, len(nodes) // self.fine_tuning.tune_batch + 1)
        with torch.no_grad():
            return np.vstack([encoded.live(chunk).cpu().numpy() for chunk in chunks])

    def _encoded(self, raw: Raw, runtime: Runtime) -> "Encoded":
        from seesaw.features.pretrained.encoded import Encoded

        name = self.fine_tuning.backbone or raw.backbone
        return Encoded(raw.content, name, runtime, self.fine_tuning.blocks)


def _attributes(vectors: Array, raw: Raw, maps: dict[str, Array]) -> Array:
    inputs: Array = (vectors - maps["centre"]) / maps["length"]
    return np.hstack([inputs, raw.others @ maps["projection"]]) if "projection" in maps else inputs


_ON_BACKBONE = replace(PLAIN, prior="backbone", layers=1)

METHODS = (
    FineTuned(
        _ON_BACKBONE,
        OBJECTIVE,
        SCHEDULE,
        FineTuning(),
        name="finetune",
        summary="A pretrained text or image model fine-tuned with no graph",
        citation="GraNet",
    ),
    FineTuned(
        replace(_ON_BACKBONE, aggregation="sage"),
        OBJECTIVE,
        SCHEDULE,
        FineTuning(),
        name="granet",
        summary="A pretrained text or image model fine-tuned through SAGE",
        citation="GraNet",
    ),
)
