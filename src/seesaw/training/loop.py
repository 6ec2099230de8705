"""The one training loop."""

import math
from collections.abc import Callable
from typing import Any

import torch

from seesaw.catalogue.recipes import Schedule
from seesaw.errors import DivergedError
from seesaw.nn.objectives.base import Loss
from seesaw.runtime import Runtime
from seesaw.store.cache import CacheEntry
from seesaw.training.adam import Adam
from seesaw.training.checkpoints import Course, restore, snapshot


def optimise(
    loss: Loss,
    schedule: Schedule,
    validate: Callable[[], float] | None,
    runtime: Runtime,
    *,
    choices: dict[str, Any] | None = None,
    start_counts: bool = False,
    checkpoint: CacheEntry | None = None,
) -> dict[str, Any]:
    """Train, and leave `loss` in the state that validated best (or the last, with no `validate`).

    With `start_counts`, the state before the first update competes too. `choices`, from an earlier
    call's result, train for as long as that call found best, without validating. At the deadline
    training stops early, and the result says so. A `checkpoint` is written after each epoch, and
    resumed from.
    """
    planned = schedule.epochs * loss.updates_per_epoch
    planned = min(planned, schedule.max_updates or planned)
    last = round(choices["share"] * planned) if choices else planned
    validate = None if choices else validate
    optimiser = Adam(loss.parameter_groups(schedule.lr, schedule.weight_decay + loss.extra_decay))
    course, first, is_late = Course(kept=last), 0 if start_counts else 1, False
    if stored := checkpoint and checkpoint.read():
        course = restore(stored, loss, optimiser)
        first = course.update + 1
        runtime.progress.note(f"Resumed after epoch {course.update // loss.updates_per_epoch}.")
    for update in range(first, last + 1):
        course.update = update
        if update:
            _update(loss, optimiser, _rate_factor(schedule, update, planned))
            loss.after_update(update / planned)
            runtime.progress.advance(update / planned)
        is_late = runtime.is_late and update < last
        is_checked = not update % schedule.check_every or update == last or is_late
        if validate and is_checked:
            _check(loss, validate, course)
        if checkpoint and update and not update % loss.updates_per_epoch:
            checkpoint.write(snapshot(loss, optimiser, course))
        is_stale = 0 < schedule.patience * schedule.check_every <= update - course.kept
        if is_late or (is_checked and is_stale):
            break
    if course.best_state:
        loss.load_state_dict(course.best_state)
    loss.eval()
    return {
        "updates": course.update,
        "kept_update": course.kept,
        "cut_short": is_late,
        "choices": {"share": course.kept / max(planned, 1)},
    }


@torch.no_grad()
def _check(loss: Loss, validate: Callable[[], float], course: Course) -> None:
    loss.eval()
    if (merit := validate()) > course.best_merit:
        course.best_merit, course.kept = merit, course.update
        course.best_state = {name: tensor.clone() for name, tensor in loss.state_dict().items()}


def _update(loss: Loss, optimiser: Adam, rate_factor: float) -> None:
    value = loss.train()()
    if not value.isfinite():
        raise DivergedError("the loss")
    value.backward()
    optimiser.step(rate_factor)


def _rate_factor(schedule: Schedule, update: int, planned: int) -> float:
    if not schedule.warmup:
        return 1.0
    done = (update - 0.5) / planned
    if done < schedule.warmup:
        return done / schedule.warmup
    return (1 + math.cos(math.pi * (done - schedule.warmup) / (1 - schedule.warmup))) / 2
