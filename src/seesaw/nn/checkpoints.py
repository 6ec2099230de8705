"""Saving and restoring a training's state, so that an interrupted run can resume."""

import math
from dataclasses import dataclass, field
from typing import Protocol

import torch
from torch import Tensor

from seesaw.arrays import Array
from seesaw.nn.adam import Adam
from seesaw.nn.objectives.base import Trainable
from seesaw.store.bundles import Bundle, grouped


class Checkpoint(Protocol):
    """A place that holds the last `snapshot` of a training."""

    def read(self) -> Bundle | None: ...

    def write(self, bundle: Bundle) -> None: ...


@dataclass
class TrainingState:
    """The number of updates done, and the best validation score so far with its weights."""

    update: int = 0
    best_update: int = 0
    best_score: float = -math.inf
    best_weights: dict[str, Tensor] = field(default_factory=dict)


def snapshot(loss: Trainable, optimiser: Adam, state: TrainingState) -> Bundle:
    groups = {
        "state": loss.state_dict(),
        "best": state.best_weights,
        "moments": optimiser.state(),
        "random": {"torch": torch.get_rng_state()},
    }
    arrays = {k: v for name in groups for k, v in grouped(name, arrays_of(groups[name])).items()}
    counts = [state.update, state.best_update, state.best_score]
    return Bundle(arrays, {"counts": counts, "random": loss.rng.bit_generator.state})


def restore(stored: Bundle, loss: Trainable, optimiser: Adam) -> TrainingState:
    loss.load_state_dict(tensors_of(stored.group("state")))
    optimiser.load(tensors_of(stored.group("moments")))
    torch.set_rng_state(torch.as_tensor(stored.arrays["random/torch"]))
    loss.rng.bit_generator.state = stored.info["random"]
    update, best_update, best_score = stored.info["counts"]
    return TrainingState(update, best_update, best_score, tensors_of(stored.group("best")))


def arrays_of(tensors: dict[str, Tensor]) -> dict[str, Array]:
    return {name: tensor.cpu().numpy() for name, tensor in tensors.items()}


def tensors_of(arrays: dict[str, Array]) -> dict[str, Tensor]:
    return {name: torch.as_tensor(array) for name, array in arrays.items()}
