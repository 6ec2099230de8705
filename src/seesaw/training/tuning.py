"""Fine-tuning a backbone through a network that was first trained on its frozen vectors."""

from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from seesaw.arrays import Array
from seesaw.catalogue.recipes import Neural
from seesaw.features.encoders import Centred
from seesaw.features.pretrained.encoded import Encoded
from seesaw.nn.objectives.supervised import ClassLoss
from seesaw.nn.objectives.tuning import TunedLoss
from seesaw.runtime import Runtime
from seesaw.store.bundles import Bundle, grouped
from seesaw.tasks.nodes import NodeSupervision
from seesaw.training.data import Data
from seesaw.training.loop import optimise
from seesaw.training.neural import (
    apply_neural,
    arrays_of,
    build_loss,
    load_weights,
    seeded,
    weights_of,
)

_WARMUP = 0.1


def tune(
    recipe: Neural, data: Data, known: NodeSupervision, start: Bundle, seed: int, runtime: Runtime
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
        info = optimise(loss, schedule, loss.validate, runtime.progress, start_counts=True)
    if info["kept_update"]:
        loss.finish()
    weights = weights_of(loss.classifier) | {"inputs": loss.table.cpu().numpy()}
    info["parameters"] = sum(parameter.numel() for parameter in loss.parameters())
    outputs = apply_neural(recipe, data, Bundle(weights))
    return Bundle(weights | outputs | grouped("backbone", arrays_of(loss.backbone)), info)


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
    assert isinstance(classifier, ClassLoss)
    load_weights(classifier, start)
    table = torch.as_tensor(np.asarray(data.attributes), device=device)
    return TunedLoss(
        classifier, encode, encoded.backbone.trainable(settings.blocks), table, settings
    )
