"""The training loop that all networks share."""

import math
from collections.abc import Callable
from typing import Any

import torch

from seesaw.errors import DivergedError
from seesaw.nn.adam import Adam
from seesaw.nn.checkpoints import Checkpoint, TrainingState, restore, snapshot
from seesaw.nn.objectives.base import Trainable
from seesaw.nn.settings import Schedule
from seesaw.notes import Note
from seesaw.runtime import Runtime


def optimise(
    loss: Trainable,
    schedule: Schedule,
    validate: Callable[[], float] | None,
    runtime: Runtime,
    *,
    choices: dict[str, Any] | None = None,
    checkpoint: Checkpoint | None = None,
) -> dict[str, Any]:
    """Train `loss`, and leave it with the weights that validated best, or else with the last ones.

    - `choices` comes from an earlier call's result. Training then stops at the point of the
      schedule that was best in that call, and does not validate.
    - At the runtime's deadline training stops early, and the result has `cut_short` set.
    - A `checkpoint` is written after each epoch. If it already exists, training resumes from it.
    """
    planned = schedule.epochs * loss.updates_per_epoch
    planned = min(planned, schedule.max_updates or planned)
    last = round(choices["share"] * planned) if choices else planned
    validate = None if choices else validate
    optimiser = Adam(loss.parameter_groups(schedule.lr, schedule.weight_decay + loss.extra_decay))
    state, first, is_late = TrainingState(best_update=last), 1, False
    if stored := checkpoint and checkpoint.read():
        state = restore(stored, loss, optimiser)
        first = state.update + 1
        epoch = state.update // loss.updates_per_epoch
        runtime.progress.note(Note("resumed", "Resumed after epoch {epoch}.", epoch=epoch))
    for update in range(first, last + 1):
        state.update = update
        _update(loss, optimiser, _rate_factor(schedule, update, planned))
        loss.after_update(update / planned)
        runtime.progress.advance(update / planned)
        is_late = runtime.is_late and update < last
        is_checked = not update % schedule.check_every or update == last or is_late
        if validate and is_checked:
            _check(loss, validate, state)
        if checkpoint and update < last and not update % loss.updates_per_epoch:
            checkpoint.write(snapshot(loss, optimiser, state))
        is_stale = 0 < schedule.patience * schedule.check_every <= update - state.best_update
        if is_late or (is_checked and is_stale):
            break
    if state.best_weights:
        loss.load_state_dict(state.best_weights)
    loss.eval()
    return {
        "updates": state.update,
        "kept_update": state.best_update,
        "cut_short": is_late,
        "choices": {"share": state.best_update / max(planned, 1)},
    }


@torch.no_grad()
def _check(loss: Trainable, validate: Callable[[], float], state: TrainingState) -> None:
    loss.eval()
    if (score := validate()) > state.best_score:
        state.best_score, state.best_update = score, state.update
        state.best_weights = {name: tensor.clone() for name, tensor in loss.state_dict().items()}


def _update(loss: Trainable, optimiser: Adam, rate_factor: float) -> None:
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
