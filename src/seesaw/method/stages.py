"""The stages that tune a pretrained model by itself. Each is a step of the cache.

A stage starts from an encoder and gives another. An encoder is a bundle that holds the `vectors`
of the nodes, their scaling, and in the group "tuned" the weights that are not the pretrained ones.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from seesaw.arrays import Array, unique
from seesaw.features.data import Data
from seesaw.features.structure import mean_operator
from seesaw.method.base import Method
from seesaw.nn.settings import StageSchedule
from seesaw.runtime import Progress, Runtime
from seesaw.store.bundles import Bundle, grouped
from seesaw.store.cache import CacheEntry
from seesaw.tasks.label_target import LabelSupervision

if TYPE_CHECKING:
    from torch import Tensor

    from seesaw.features.pretrained.encoded import Encoded

_TRAINING_SHARE = 0.7  # of a stage's time; the rest goes to encoding again


class _Paced(Progress):
    def __init__(self, runtime: Runtime) -> None:
        self._progress, self._advance = runtime.progress, runtime.pace()

    def note(self, text: str) -> None:
        self._progress.note(text)

    def advance(self, fraction: float) -> None:
        self._advance(_TRAINING_SHARE * fraction)


def whole_or_nothing(runtime: Runtime) -> Runtime:
    """Return a runtime for training that gives up at once if it would be late.

    Stopping halfway would still leave every node to encode.
    """
    return replace(runtime, deadline=None, progress=_Paced(runtime))


def scaled_tensor(vectors: "Tensor", maps: dict[str, Array]) -> "Tensor":
    """Return an encoder's vectors less the `centre` of its maps, and over their `length`."""
    return (vectors - vectors.new_tensor(maps["centre"])) / float(maps["length"][0])


@dataclass(frozen=True)
class Stage(Method):
    version = 2
    uses_torch = True
    uses_device = True
    title: ClassVar[str]

    stage_schedule: StageSchedule

    def _tuned(
        self,
        data: Data,
        start: Bundle,
        learners: Array,
        make_loss: Callable[..., Any],
        key: Any,
        seed: int,
        runtime: Runtime,
    ) -> tuple["Encoded", dict[str, Array]]:
        """Train on the `learners`. Return the column under the new weights, and those weights."""
        import torch

        from seesaw.features.pretrained.encoded import Encoded
        from seesaw.nn.loop import optimise
        from seesaw.nn.objectives.encoders import Epochs
        from seesaw.nn.training import seeded

        assert data.raw is not None
        content, stage_schedule, device = (
            data.raw.content,
            self.stage_schedule,
            runtime.torch_device,
        )
        encoded = Encoded(content, data.raw.backbone, runtime, tuned=start.group("tuned"))
        backbone, rng = encoded.backbone, np.random.default_rng(seed)
        scaled = partial(scaled_tensor, maps=start.arrays)
        sizes = encoded.sizes(learners, stage_schedule.span)
        key = self, data, start, key, seed, device, runtime.threads == 1
        checkpoint = CacheEntry("epoch", self.version, key, runtime.progress)
        with seeded(seed, device):
            loss = make_loss(
                lambda chosen: scaled(encoded.varied(learners[chosen], stage_schedule.span, rng)),
                backbone.learning(stage_schedule.blocks, stage_schedule.adapters),
                Epochs(sizes, stage_schedule.batch, rng),
                rng,
                start=scaled(torch.as_tensor(start.arrays["vectors"][learners]).to(device)),
            )
            schedule = stage_schedule.schedule(loss.updates_per_epoch)
            optimise(loss, schedule, None, whole_or_nothing(runtime), checkpoint=checkpoint)
        checkpoint.remove()
        backbone.load(weights := backbone.learned())
        return encoded, start.group("tuned") | weights


@dataclass(frozen=True)
class EdgeStage(Stage):
    """It reads no label, so every split and every question about a graph can share it."""

    step_name = "edge-tuning"
    title = "edges"

    def train(  # type: ignore[override]
        self,
        data: Data,
        supervision: None,
        seed: int,
        runtime: Runtime,
        start: Bundle,
        wanted: Array,
    ) -> Bundle:
        """Return the tuned weights, and the vectors of the `wanted` nodes."""
        from seesaw.nn.objectives.encoders import EdgeLoss

        make_loss = partial(EdgeLoss, mean=mean_operator(data.adjacency))
        encoded, weights = self._tuned(
            data, start, np.arange(data.nodes), make_loss, None, seed, runtime
        )
        return Bundle({"vectors": encoded.present(wanted)} | grouped("tuned", weights))


@dataclass(frozen=True)
class LabelStage(Stage):
    """It is cross-fitted, so that no node's vector has seen that node's label.

    Two copies are tuned, each on half of the training nodes, and each encodes the other's half.
    The mean of their weights encodes all other nodes. Equal items are in the same half.
    """

    step_name = "label-tuning"
    title = "labels"

    def train(  # type: ignore[override]
        self,
        data: Data,
        supervision: LabelSupervision,
        seed: int,
        runtime: Runtime,
        start: Bundle,
        wanted: Array,
    ) -> Bundle:
        """Return the tuned weights, and the vectors of the `wanted` nodes."""
        assert data.raw is not None
        numbers, train = data.raw.content.numbers, supervision.train
        items = np.random.default_rng(seed).permutation(unique(numbers[train]))
        vectors, halves = start.arrays["vectors"][wanted], []
        for held in (items[::2], items[1::2]):
            learns = ~np.isin(numbers[train], held)
            labels = supervision.train_labels[learns]
            half = replace(supervision, train=train[learns], train_labels=labels)
            encoded, weights = self._tuned_on(data, half, seed, runtime, start)
            rows = np.isin(numbers[wanted], held)
            if rows.any():
                vectors[rows] = encoded.present(wanted[rows])
            halves.append(weights)
        weights = {name: (array + halves[1][name]) / 2 for name, array in halves[0].items()}
        encoded.backbone.load(weights)
        if (rows := ~np.isin(numbers[wanted], items)).any():
            vectors[rows] = encoded.present(wanted[rows])
        return Bundle({"vectors": vectors} | grouped("tuned", weights))

    def _tuned_on(
        self, data: Data, half: LabelSupervision, seed: int, runtime: Runtime, start: Bundle
    ) -> tuple["Encoded", dict[str, Array]]:
        """Tune one copy. Return the column under its weights, and those weights."""
        from seesaw.nn.objectives.encoders import LabelLoss

        def make_loss(*parts: Any, start: "Tensor") -> LabelLoss:
            head = half.head(start.shape[1])
            return LabelLoss(*parts, start=start, head=head, labels=half.train_labels)

        key = half.train, half.train_labels
        return self._tuned(data, start, half.train, make_loss, key, seed, runtime)
