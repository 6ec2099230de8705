"""Choosing the members of the delivered model, and their weights."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import cast

import numpy as np

from seesaw import mapped
from seesaw.arrays import Array, unique
from seesaw.automl.ensemble import choose_weights, pruned
from seesaw.automl.evaluation import Evaluator
from seesaw.automl.gaps import HeldOut
from seesaw.automl.leaderboard import Entry, Status
from seesaw.method.fitted import Inputs
from seesaw.method.traits import Role
from seesaw.model.ensembles import Blend, Member
from seesaw.tasks.base import Task
from seesaw.tasks.calibration import Calibration
from seesaw.tasks.label_target import LabelSupervision
from seesaw.tasks.metrics import METRICS
from seesaw.tasks.supervision import Supervision

_CALIBRATION_FOLDS = 10


@dataclass(frozen=True)
class Choice:
    """A blend of calibrated predictions, and what it was chosen on."""

    blend: Blend
    entries: dict[str, Entry]  # by the name of each member, with only the trials that it holds
    folds: list[LabelSupervision]  # with one, its validation examples are those of the task
    held_out: (
        Array  # its scores of those folds' examples, under weights that were chosen without them
    )

    @property
    def truth(self) -> Array:
        return np.concatenate([fold.val_labels for fold in self.folds])

    @property
    def rows(self) -> Array:
        return np.concatenate([fold.val for fold in self.folds])

    def scores(self, fold: int | None = None) -> Array:
        """Return its scores of every example: those of one fold's models, or the mean of all."""
        entries = [self.entries[member.name] for member in self.blend.predicting]
        is_all = fold is None or len(self.folds) == 1
        return self.blend.of_means(
            [e.scores if is_all else e.bag[fold or 0].scores for e in entries]
        )


def averaged(
    task: Task,
    ranked: list[Entry],
    max_parameters: int | None,
    doubt: float,
    folds: Sequence[Supervision] = (),
) -> Choice:
    """Choose a blend on validation or, given `folds`, on the bagged entries' out-of-fold scores."""
    bound, metric = max_parameters or np.inf, METRICS[task.metric]
    parts = cast(list[LabelSupervision], list(folds) or [task.supervision])
    truth = np.concatenate([part.val_labels for part in parts])
    is_bag = bool(folds) and task.until is None
    ranked = [
        replace(e, trials=e.bag) if is_bag and e.bag else with_seeds_within(e, bound, None)
        for e in ranked
    ]
    if folds:
        raw = {i: _out_of_fold(entry, parts) for i, entry in enumerate(ranked) if entry.bag}
        admitted = sorted(raw, key=lambda i: -metric.sign * metric.measure(truth, raw[i]))
    else:
        admitted = fitting_together(ranked, bound)
        raw = {index: mapped.taken(ranked[index].scores, parts[0].val) for index in admitted}
    val_truth, val_rows = task.held_out("val")
    calibrations = [
        _calibrated(task, *((raw[i], truth) if i in raw else (entry.scores[val_rows], val_truth)))
        for i, entry in enumerate(ranked)
    ]
    calibrated = mapped.joined(
        [mapped.by_rows(calibrations[index].apply, raw[index])[None] for index in admitted]
    )
    weights, last, targets = (
        np.zeros(len(ranked)),
        task.target.calibration(),
        task.target.encode(truth),
    )
    spreads = parts[0].target.spreads(
        mapped.by_rows(partial(np.median, axis=1), calibrated.swapaxes(0, 1)), targets
    )
    if spreads is None or not metric.follows_squared_error:
        shares, held_out = choose_weights(calibrated, targets, truth, metric, doubt=doubt)
    else:
        calibrated, targets = calibrated / spreads, targets / spreads
        shares, held_out = choose_weights(calibrated, targets, doubt=doubt)
        held_out = held_out * spreads
    sizes = np.array([size_of(ranked[index]) for index in admitted])
    weights[admitted] = (
        pruned(shares, calibrated, targets, sizes) if metric.follows_squared_error else shares
    )
    if np.count_nonzero(weights) > 1:
        last = _calibrated(task, held_out, truth)
        held_out = last.apply(held_out)
    return Choice(*assembled(task, ranked, weights, calibrations, last, bound), parts, held_out)


def spreads_labels(member: Member) -> bool:
    last = member.method.steps[-1]
    return bool(member.weight) and last.traits.reads_labels and not last.learns_weights


def recalibrated(choice: Choice, evaluator: Evaluator) -> Blend:
    """Return a blend that was chosen on validation, calibrated for the labels that it will read.

    A member that spreads labels by a formula is right more often when it has more of them, and gets
    no surer. So each part of the validation nodes is scored again, with the other parts as inputs.
    """
    blend, task, (own,) = choice.blend, evaluator.task, choice.folds
    turns, members, scores = np.arange(len(own.val)) % _CALIBRATION_FOLDS, [], []
    for member in blend.members:
        held_out = choice.entries[member.name].scores[own.val]
        if spreads_labels(member):
            for turn in unique(turns):
                train = np.concatenate([own.train, own.val[turns != turn]])
                labels = np.concatenate([own.train_labels, own.val_labels[turns != turn]])
                inputs = Inputs(
                    evaluator.setup.data, replace(own, train=train, train_labels=labels)
                )
                predictor = member.seeds[0].predict(inputs, evaluator.trainer.runtime)
                held_out[turns == turn] = predictor(own.val[turns == turn])
            member = replace(member, calibration=_calibrated(task, held_out, own.val_labels))
        members.append(member)
        scores += [held_out] * bool(member.weight)
    raw = replace(blend, members=members, calibration=task.target.calibration())
    if not scores[1:]:
        return raw
    return replace(raw, calibration=_calibrated(task, raw.of_means(scores), own.val_labels))


def _out_of_fold(entry: Entry, folds: list[LabelSupervision]) -> Array:
    return np.concatenate([t.scores[fold.val] for t, fold in zip(entry.bag, folds, strict=True)])


def assembled(
    task: Task,
    ranked: list[Entry],
    weights: Array,
    calibrations: list[Calibration],
    last: Calibration,
    bound: float,
) -> tuple[Blend, dict[str, Entry]]:
    source = next((i for i, entry in enumerate(ranked) if _has_sound_vectors(entry, task)), None)
    kept, members = _kept(ranked, weights, bound, source), []
    for index in kept:
        entry, weight = ranked[index], float(weights[index])
        seeds = [trial.trained for trial in entry.trials[: None if weight else 1]]
        members.append(Member(entry.name, seeds, calibrations[index], weight))
    sound = (i for i, index in enumerate(kept) if _has_sound_vectors(ranked[index], task))
    return Blend(members, last, next(sound, None)), {entry.name: entry for entry in ranked}


def _calibrated(task: Task, scores: Array, truth: Array) -> Calibration:
    """Fit a calibration on held-out scores, without changing decisions for the worse."""
    metric = METRICS[task.metric]
    fit = partial(task.target.calibration.fit, scores, task.target.encode(truth))
    calibration = replace(fit(), least=task.target.least)
    if metric.follows_squared_error or not metric.reads_decisions:
        return calibration
    is_worse = metric.measure(truth, calibration.apply(scores)) < metric.measure(truth, scores)
    return fit(may_shift=False) if is_worse else calibration


def _has_sound_vectors(entry: Entry, task: Task) -> bool:
    """Return whether it has vectors, and did not run out of time before it learned anything."""
    if not entry.traits.has_vectors or entry.status is Status.OK:
        return entry.traits.has_vectors
    gap = HeldOut(task, "val").gap_over_chance(entry, claims=10)  # it kept its luckiest update
    return gap is not None and gap.is_ahead


def _kept(ranked: list[Entry], weights: Array, bound: float, embedder: int | None) -> list[int]:
    """Keep also the best source of vectors, and the best method that can serve another graph."""
    learners = {i: e.traits for i, e in enumerate(ranked) if e.traits.role is not Role.GUESS}
    spares = embedder, next((i for i, t in learners.items() if t.serves_other_graphs), None)
    kept: list[int] = np.flatnonzero(weights).tolist()
    room = bound - sum(size_of(ranked[index]) for index in kept)
    for index in spares:
        if index is not None and index not in kept and ranked[index].trials[0].parameters <= room:
            kept, room = sorted([*kept, index]), room - ranked[index].trials[0].parameters
    return kept


def size_of(entry: Entry) -> int:
    return sum(trial.parameters for trial in entry.trials)


def with_seeds_within(entry: Entry, bound: float, most_seeds: int | None) -> Entry:
    """Return the entry with only as many seeds as the bound on parameters allows."""
    sizes = np.cumsum([trial.parameters for trial in entry.trials[:most_seeds]])
    return replace(entry, trials=entry.trials[: int(np.sum(sizes <= bound))])


def fitting_together(ranked: list[Entry], bound: float) -> list[int]:
    """Return the best entries that fit under the bound all together."""
    admitted, total = [], 0
    for index, entry in enumerate(ranked):
        if total + size_of(entry) <= bound:
            admitted.append(index)
            total += size_of(entry)
    return admitted
