"""GraNet's joint stage, which trains a pretrained model through a network that has learned."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from seesaw.arrays import Array
from seesaw.features.data import Data
from seesaw.features.pretrained.encoded import Encoded
from seesaw.method.connected import ConnectedEncoder
from seesaw.method.fitted import Inputs
from seesaw.method.stages import scaled_tensor, whole_or_nothing
from seesaw.nn.loop import optimise
from seesaw.nn.objectives.encoders import Epochs, LabelLoss
from seesaw.nn.objectives.finetuning import GraphFreeLoss, JointLoss, SampledLoss, TableLoss
from seesaw.nn.objectives.supervised import NodeLoss
from seesaw.nn.settings import StageSchedule
from seesaw.nn.training import load_weights, seeded, weights_of
from seesaw.runtime import Runtime
from seesaw.settings import changed
from seesaw.store.bundles import Bundle, grouped
from seesaw.store.cache import CacheEntry
from seesaw.tasks.label_target import LabelSupervision
from seesaw.tasks.metrics import METRICS


@dataclass(frozen=True)
class JointStage:
    method: Any  # the `FineTuned` method whose stage this is
    data: Data
    labels: LabelSupervision
    start: Bundle  # the encoder and the network before this stage
    runtime: Runtime

    def run(self, stage_schedule: StageSchedule, seed: int) -> Bundle:
        """Return what it changed of `start`, which is nothing unless validation gains."""
        method, labels, runtime, device = self.method, self.labels, self.runtime, self._device
        dropped = {"kept_update": 0, "choices": {"share": 0}}
        if labels.choices and not labels.choices["share"]:
            return Bundle({}, dropped)
        key = method, self.data, labels, self.start, stage_schedule, seed, device
        checkpoint = CacheEntry(
            "epoch", method.version, (*key, runtime.threads == 1), runtime.progress
        )
        with seeded(seed, device):
            loss, encoded, connected = self.loss(stage_schedule, seed)
            runtime.progress.start(f"tuning {encoded.backbone.name} through the network", 0, 1)
            schedule, own = stage_schedule.schedule(loss.updates_per_epoch), method.schedule
            most = min(schedule.max_updates, own.max_updates or schedule.max_updates)
            schedule = replace(schedule, max_updates=most, weight_decay=own.weight_decay)
            info = optimise(loss, schedule, None, whole_or_nothing(runtime), checkpoint=checkpoint)
        changes = weights_of(loss.classifier) | self._encoded_anew(encoded, connected)
        changes |= method.apply(Bundle(changes), Inputs(self.data, labels), runtime)
        checkpoint.remove()
        if labels.choices:
            return Bundle(changes, info)
        measure = partial(METRICS[labels.metric].measure, labels.val_labels)
        judged = {
            "validation": [
                round(float(np.nan_to_num(measure(outputs["scores"][labels.val]))), 4)
                for outputs in (self.start.arrays, changes)
            ]
        }
        if self._validated(changes) > self._validated(self.start.arrays):
            return Bundle(changes, info | judged)
        return Bundle({}, dropped | judged)

    def loss(
        self, stage_schedule: StageSchedule, seed: int
    ) -> tuple[JointLoss, Encoded, ConnectedEncoder | None]:
        """Return the loss, and the encoder that it trains."""
        method, data, settings = self.method, self.data, self.method.fine_tuning
        assert data.raw is not None
        top = stage_schedule.blocks if method.joint_budget.reads_cache else 0
        cut = top and max(top, settings.connected)
        encoded = method.encoder.encoded(data.raw, self.runtime, cut, self.start.group("tuned"))
        encoded.keep_lower()
        connected = None
        if settings.connected:
            connected = ConnectedEncoder(encoded, settings.connected, data.adjacency)
            connected.sweep(1, self.runtime)
        learning = encoded.backbone.learning(stage_schedule.blocks, stage_schedule.adapters)
        learning = nn.ModuleList([learning, connected]) if connected else learning
        is_sampled = bool(settings.mode == "exact" and method.architecture.reach)
        classifier = self._classifier(stage_schedule.batch if is_sampled else 0, seed)

        def encode(nodes: Array) -> Tensor:
            if top:
                return self._scaled((connected or encoded.live)(nodes))
            return self._scaled(encoded.varied(nodes, stage_schedule.span, classifier.rng))

        nodes = np.arange(data.nodes) if method.architecture.reach else self.labels.train
        sizes = encoded.sizes(nodes, stage_schedule.span)
        epochs = Epochs(sizes, stage_schedule.batch, classifier.rng)
        table = torch.as_tensor(np.asarray(data.attributes), device=self._device)
        parts = encode, learning, epochs, classifier, table, method.schedule.lr
        if not method.architecture.reach:
            return GraphFreeLoss(*parts), encoded, connected
        if is_sampled:
            return SampledLoss(*parts, chunk=stage_schedule.batch), encoded, connected
        loss = TableLoss(*parts)
        if settings.self_training:
            loss.teach(self._alone(loss), settings.self_training)
        return loss, encoded, connected

    @property
    def _device(self) -> str:
        return self.runtime.torch_device

    @property
    def _width(self) -> int:
        return len(self.start.arrays["input/centre"])

    def _scaled(self, vectors: Tensor) -> Tensor:
        return scaled_tensor(vectors, self.start.group("input"))

    def _classifier(self, roots: int, seed: int) -> NodeLoss:
        """Return the trained network, in batches of so many training nodes, or of them all."""
        batching = {"batching": "neighbours", "roots": roots} if roots else {"batching": "full"}
        method = replace(self.method, schedule=changed(self.method.schedule, batching))
        classifier = method.loss(self.data, self.labels, seed, self._device)
        assert isinstance(classifier, NodeLoss)
        load_weights(classifier, self.start)
        return classifier

    def _alone(self, loss: JointLoss) -> LabelLoss:
        """Return the loss by which each vector learns its label, or what the network predicted."""
        head, taught = self.labels.head(self._width), self.start.arrays["scores"].astype(np.float32)
        taught[self.labels.train] = self.labels.train_targets
        parts = loss.encode, nn.Identity(), loss.epochs, loss.rng
        vectors = loss.table[:, : self._width]
        return LabelLoss(*parts, start=vectors, head=head, labels=head.as_labels(taught))

    def _encoded_anew(
        self, encoded: Encoded, connected: ConnectedEncoder | None
    ) -> dict[str, Array]:
        """Return the encoder's weights and the network's inputs, as serving would compute them."""
        learned = encoded.backbone.learned()
        weights = grouped("tuned", self.start.group("tuned") | learned)
        if connected:
            weights |= grouped("messages", connected.weights())
            vectors = self.method.connected_vectors(Bundle(weights), self.data, self.runtime)
        else:
            encoded.backbone.load(learned)
            vectors = encoded.present(np.arange(self.data.nodes))
        inputs = np.array(self.data.attributes)
        inputs[:, : self._width] = self._scaled(torch.as_tensor(vectors)).numpy()
        return weights | {"inputs": inputs}

    def _validated(self, outputs: dict[str, Array]) -> float:
        return self.labels.validation_score(outputs["scores"][self.labels.val])
