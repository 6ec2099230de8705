"""The one training loop."""

import math
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from seesaw.catalogue.recipes import Schedule
from seesaw.errors import DivergedError
from seesaw.nn.objectives.base import Loss
from seesaw.runtime import Runtime


def optimise(
    loss: Loss,
    schedule: Schedule,
    validate: Callable[[], float] | None,
    runtime: Runtime,
    *,
    choices: dict[str, Any] | None = None,
    start_counts: bool = False,
) -> dict[str, Any]:
    """Train, and leave `loss` in the state that validated best (or the last, with no `validate`).

    With `start_counts`, the state before the first update competes too. `choices`, from an earlier
    call's result, train for as long as that call found best, without validating. At the deadline
    training stops early, and the result says so.
    """
    planned = schedule.epochs * loss.updates_per_epoch
    planned = min(planned, schedule.max_updates or planned)
    last = round(choices["share"] * planned) if choices else planned
    validate = None if choices else validate
    groups = loss.parameter_groups(schedule.lr)
    rates = [group["lr"] for group in groups]
    decay, on_cpu = schedule.weight_decay + loss.extra_decay, next(loss.parameters()).is_cpu
    optimiser = torch.optim.Adam(groups, weight_decay=decay, fused=on_cpu or None)
    best_state: dict[str, Tensor] = {}
    best_merit, kept, update, is_late = -math.inf, last, 0, False
    for update in range(0 if start_counts else 1, last + 1):
        if update:
            for group, rate in zip(optimiser.param_groups, rates, strict=True):
                group["lr"] = rate * _rate_factor(schedule, update, planned)
            _update(loss, optimiser)
            loss.after_update(update / planned)
            runtime.progress.advance(update / planned)
        is_late = runtime.is_late and update < last
        if validate is None or (update % schedule.check_every and update < last and not is_late):
            continue
        loss.eval()
        with torch.no_grad():
            merit = validate()
        if merit > best_merit:
            best_merit, kept = merit, update
            best_state = {name: tensor.clone() for name, tensor in loss.state_dict().items()}
        if is_late or 0 < schedule.patience * schedule.check_every <= update - kept:
            break
    if best_state:
        loss.load_state_dict(best_state)
    loss.eval()
    return {
        "updates": update,
        "kept_update": kept,
        "cut_short": is_late and update < last,
        "choices": {"share": kept / max(planned, 1)},
    }


def _update(loss: Loss, optimiser: torch.optim.Optimizer) -> None:
    value = loss.train()()
    if not value.isfinite():
        raise DivergedError("the loss")
    value.backward()
    optimiser.step()
    optimiser.zero_grad()


def _rate_factor(schedule: Schedule, update: int, planned: int) -> float:
    if not schedule.warmup:
        return 1.0
    done = (update - 0.5) / planned
    if done < schedule.warmup:
        return done / schedule.warmup
    return (1 + math.cos(math.pi * (done - schedule.warmup) / (1 - schedule.warmup))) / 2
