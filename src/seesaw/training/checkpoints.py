"""The whole state of a training at the end of an epoch, so that it can go on after a kill."""

import math
from dataclasses import dataclass, field

import torch
from torch import Tensor

from seesaw.arrays import Array
from seesaw.nn.objectives.base import Loss
from seesaw.store.bundles import Bundle, grouped


@dataclass
class Course:
    """How far a training has come, and the best that it has seen."""

    update: int = 0
    kept: int = 0
    best_merit: float = -math.inf
    best_state: dict[str, Tensor] = field(default_factory=dict)


def snapshot(loss: Loss, optimiser: torch.optim.Optimizer, course: Course) -> Bundle:
    moments = optimiser.state_dict()["state"]
    groups = {
        "state": loss.state_dict(),
        "best": course.best_state,
        "moments": {f"{i}.{key}": value for i in moments for key, value in moments[i].items()},
        "random": {"torch": torch.get_rng_state()},
    }
    arrays = {k: v for name in groups for k, v in grouped(name, arrays_of(groups[name])).items()}
    counts = [course.update, course.kept, course.best_merit]
    return Bundle(arrays, {"counts": counts, "random": loss.rng.bit_generator.state})


def restore(stored: Bundle, loss: Loss, optimiser: torch.optim.Optimizer) -> Course:
    loss.load_state_dict(tensors_of(stored.group("state")))
    moments: dict[int, dict[str, Tensor]] = {}
    for name, value in tensors_of(stored.group("moments")).items():
        index, key = name.split(".")
        moments.setdefault(int(index), {})[key] = value
    optimiser.load_state_dict(optimiser.state_dict() | {"state": moments})
    torch.set_rng_state(torch.as_tensor(stored.arrays["random/torch"]))
    loss.rng.bit_generator.state = stored.info["random"]
    update, kept, best_merit = stored.info["counts"]
    return Course(update, kept, best_merit, tensors_of(stored.group("best")))


def arrays_of(tensors: dict[str, Tensor]) -> dict[str, Array]:
    return {name: tensor.cpu().numpy() for name, tensor in tensors.items()}


def tensors_of(arrays: dict[str, Array]) -> dict[str, Tensor]:
    return {name: torch.as_tensor(array) for name, array in arrays.items()}
