"""The one training loop."""

import math
from collections.abc import Callable

import torch
from torch import Tensor

from seesaw.catalogue.recipes import Schedule
from seesaw.errors import DivergedError
from seesaw.nn.objectives.base import Loss
from seesaw.runtime import Progress


def optimise(
    loss: Loss, schedule: Schedule, validate: Callable[[], float] | None, progress: Progress
) -> dict[str, int]:
    """Train, and leave `loss` in the state that validated best (or the last, with no `validate`).

    Returns how many updates were made, and after which of them the kept state was reached.
    """
    planned = schedule.epochs * loss.updates_per_epoch
    planned = min(planned, schedule.max_updates or planned)
    trained = [parameter for parameter in loss.parameters() if parameter.requires_grad]
    optimiser = torch.optim.Adam(
        trained,
        schedule.lr,
        weight_decay=schedule.weight_decay + loss.extra_decay,
        fused=trained[0].is_cpu or None,
    )
    best_state: dict[str, Tensor] = {}
    best_merit, kept, update = -math.inf, planned, 0
    for update in range(1, planned + 1):
        optimiser.param_groups[0]["lr"] = schedule.lr * _rate_factor(schedule, update, planned)
        loss.train()
        value = loss()
        if not value.isfinite():
            raise DivergedError(f"the loss at update {update}")
        value.backward()
        optimiser.step()
        optimiser.zero_grad()
        loss.after_update(update / planned)
        progress.advance(update / planned)
        if validate is None or (update % schedule.check_every and update < planned):
            continue
        loss.eval()
        with torch.no_grad():
            merit = validate()
        if merit > best_merit:
            best_merit, kept = merit, update
            best_state = {name: tensor.clone() for name, tensor in loss.state_dict().items()}
        elif schedule.patience and update - kept >= schedule.patience * schedule.check_every:
            break
    if best_state:
        loss.load_state_dict(best_state)
    loss.eval()
    return {"updates": update, "kept_update": kept}


def _rate_factor(schedule: Schedule, update: int, planned: int) -> float:
    if not schedule.warmup:
        return 1.0
    done = (update - 0.5) / planned
    if done < schedule.warmup:
        return done / schedule.warmup
    return (1 + math.cos(math.pi * (done - schedule.warmup) / (1 - schedule.warmup))) / 2
