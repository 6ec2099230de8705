"""Fine-tuning a backbone through a network that was first trained on its frozen vectors."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from seesaw.arrays import Array
from seesaw.catalogue.recipes import Neural, Tuning
from seesaw.features.encoders import Centred
from seesaw.features.pretrained.encoded import Encoded
from seesaw.nn.objectives.supervised import NodeLoss
from seesaw.nn.objectives.tuning import TunedLoss
from seesaw.runtime import Progress, Runtime
from seesaw.store.bundles import Bundle, grouped
from seesaw.store.cache import CacheEntry
from seesaw.tasks.nodes import NodeSupervision
from seesaw.training.checkpoints import arrays_of, tensors_of
from seesaw.training.data import Data, Raw
from seesaw.training.loop import optimise
from seesaw.training.neural import (
    apply_neural,
    build_loss,
    load_weights,
    seeded,
    weights_of,
)

_WARMUP = 0.1
_TRAINING_SHARE = 0.6  # of a second stage's time; the rest goes to encoding again


class _Paced(Progress):
    def __init__(self, advance: Callable[[float], None]) -> None:
        self._advance = advance

    def advance(self, fraction: float) -> None:
        self._advance(_TRAINING_SHARE * fraction)


def tune(
    recipe: Neural,
    data: Data,
    known: NodeSupervision,
    start: Bundle,
    seed: int,
    runtime: Runtime,
    checkpoint: CacheEntry,
) -> Bundle:
    """`data.attributes` are the frozen inputs, and `start` is the network trained on them."""
    assert recipe.tuning is not None
    with seeded(seed, runtime.torch_device):
        loss = tuned_loss(recipe, data, known, start, seed, runtime)
        schedule = replace(
            recipe.schedule,
            epochs=recipe.tuning.tune_epochs,
            warmup=_WARMUP,
            check_every=loss.updates_per_epoch,
            patience=0,
        )
        # Stopping halfway would still leave every node to encode, so it fits whole or not at all.
        advance = runtime.pace()
        unhurried = replace(runtime, deadline=None, progress=_Paced(advance))
        info = optimise(
            loss,
            schedule,
            loss.validate,
            unhurried,
            choices=known.choices,
            start_counts=True,
            checkpoint=checkpoint,
        )
    if info["kept_update"]:
        loss.finish(validated=not known.choices)
    weights = weights_of(loss.classifier) | {"inputs": loss.table.cpu().numpy()}
    info["parameters"] = sum(parameter.numel() for parameter in loss.parameters())
    outputs = apply_neural(recipe, Data(data.adjacency, weights["inputs"]), known, Bundle(weights))
    return Bundle(
        weights | outputs | grouped("backbone", arrays_of(loss.backbone.state_dict())), info
    )


def tuned_loss(
    recipe: Neural, data: Data, known: NodeSupervision, start: Bundle, seed: int, runtime: Runtime
) -> TunedLoss:
    settings, device = recipe.tuning, runtime.torch_device
    assert settings is not None and data.raw is not None
    encoded = Encoded(data.raw.content, settings.backbone, runtime, settings.blocks)
    scaler = Centred.fit(encoded.frozen())
    centre = torch.tensor(scaler.centre, device=device)

    def encode(nodes: Array) -> Tensor:
        return (encoded.live(nodes) - centre) / scaler.length

    sampled = settings.mode == "exact" or not recipe.architecture.reach
    batching = replace(
        recipe.schedule, batching="neighbours" if sampled else "full", roots=settings.tune_batch
    )
    classifier = build_loss(replace(recipe, schedule=batching), data, known, seed, device)
    assert isinstance(classifier, NodeLoss)
    load_weights(classifier, start)
    table = torch.as_tensor(np.asarray(data.attributes), device=device)
    return TunedLoss(
        classifier, encode, encoded.backbone.trainable(settings.blocks), table, settings
    )


@torch.no_grad()
def tuned_vectors(settings: Tuning, raw: Raw, weights: Bundle, runtime: Runtime) -> Array:
    """The backbone's vectors of any content, with the weights that `tune` gave it."""
    encoded = Encoded(raw.content, settings.backbone, runtime, settings.blocks)
    nodes = np.arange(len(encoded.frozen()))
    encoded.backbone.trainable(settings.blocks).load_state_dict(
        tensors_of(weights.group("backbone"))
    )
    chunks = np.array_split(nodes, len(nodes) // settings.tune_batch + 1)
    return np.vstack([encoded.live(chunk).cpu().numpy() for chunk in chunks])
