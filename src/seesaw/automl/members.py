"""Choosing the members of the delivered model, and their weights."""

from dataclasses import replace
from functools import partial

import numpy as np

from seesaw.arrays import Array
from seesaw.automl.ensemble import choose_weights
from seesaw.automl.evaluation import Evaluator
from seesaw.automl.gaps import HeldOut
from seesaw.automl.leaderboard import Entry, Status
from seesaw.automl.stacking import stacked_weights
from seesaw.method.traits import Role
from seesaw.model.ensembles import Blend, Member
from seesaw.tasks.base import Task
from seesaw.tasks.calibration import Calibration
from seesaw.tasks.metrics import METRICS

_NEAR = 0.7  # of the best validation score


def averaged(
    task: Task, ranked: list[Entry], max_parameters: int | None, doubt: float
) -> tuple[Blend, dict[str, Entry], Array]:
    """Return the blend, the entry of each member by its name, and the blend's validation scores."""
    bound, calibration = max_parameters or np.inf, task.target.calibration
    ranked = [_within(entry, bound, None) for entry in ranked]
    truth, rows = task.held_out("val")
    targets, raw = task.target.encode(truth), [entry.scores[rows] for entry in ranked]
    calibrations = [_calibrated(task, scores) for scores in raw]
    calibrated = np.array([c.apply(scores) for c, scores in zip(calibrations, raw, strict=True)])
    weights, last = np.zeros(len(ranked)), calibration()
    admitted, metric = _admitted(ranked, bound), METRICS[task.metric]
    weights[admitted], val = choose_weights(
        calibrated[admitted], targets, truth, metric, doubt=doubt
    )
    if np.count_nonzero(weights) > 1:
        last = _calibrated(task, val)
        val = last.apply(val)
    return *_assembled(task, ranked, weights, calibrations, last, bound), val


def _assembled(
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


def _calibrated(task: Task, scores: Array) -> Calibration:
    """Fit a calibration on validation scores, without changing decisions for the worse."""
    truth, metric = task.held_out("val")[0], METRICS[task.metric]
    fit = partial(task.target.calibration.fit, scores, task.target.encode(truth))
    calibration = fit()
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


def counted_again(entries: list[Entry]) -> int:
    """Count the repeats among the weights of tuned encoders, which seeds and methods share."""
    steps = (s for entry in entries for t in entry.trials for s in t.trained.weights.values())
    arrays = [array for step in steps for array in step.group("tuned").values()]
    return sum(a.size for a in arrays) - sum({id(a): a.size for a in arrays}.values())


def _within(entry: Entry, bound: float, most_seeds: int | None) -> Entry:
    """Return the entry with only as many seeds as the bound on parameters allows."""
    sizes = np.cumsum([trial.parameters for trial in entry.trials[:most_seeds]])
    return replace(entry, trials=entry.trials[: int(np.sum(sizes <= bound))])


def _admitted(ranked: list[Entry], bound: float) -> list[int]:
    """Return the best entries that fit under the bound all together."""
    admitted, total = [], 0
    for index, entry in enumerate(ranked):
        if total + size_of(entry) <= bound:
            admitted.append(index)
            total += size_of(entry)
    return admitted


def stacked(evaluator: Evaluator, ranked: list[Entry]) -> tuple[Blend, dict[str, Entry]]:
    """Return the weighted sum of the leaders' first seeds, and the entry of each member."""
    task, runtime, bound = (
        evaluator.task,
        evaluator.trainer.runtime,
        evaluator.max_parameters or np.inf,
    )
    ranked = [_within(entry, bound, 1) for entry in ranked]
    names = [entry.name for entry in _leaders(task, ranked)]
    leaders = [index for index in _admitted(ranked, bound) if ranked[index].name in names]
    trials = [ranked[index].trials[0] for index in leaders]
    contest = task.contest(
        [trial.scores for trial in trials],
        lambda: [trial.trained.predict(evaluator.setup.scored, runtime) for trial in trials],
        runtime,
    )
    spreads = np.where(contest.spreads > 0, contest.spreads, 1.0)
    weights, calibration = np.zeros(len(ranked)), task.target.calibration
    weights[leaders] = shares = stacked_weights(replace(contest, spreads=spreads))
    calibrations, last = [calibration()] * len(ranked), calibration()
    if np.count_nonzero(shares) == 1:
        calibrations[leaders[shares.argmax()]] = contest.calibration(
            contest.scores[shares.argmax()]
        )
    else:
        for index, spread in zip(leaders, spreads, strict=True):
            calibrations[index] = calibration(1 / float(spread))
        last = contest.calibration(shares / spreads @ contest.scores)
    return _assembled(task, ranked, weights, calibrations, last, bound)


def _leaders(task: Task, ranked: list[Entry]) -> list[Entry]:
    """Return the entries that may be summed: the best, and the next that ran to their end.

    One that is far behind would get no weight, and the time kept for it is better spent on tuning.
    """
    near = (e for e in ranked[1:] if e.validation_score >= _NEAR * ranked[0].validation_score)
    return [*ranked[:1], *(e for e in near if e.status is Status.OK)][: task.most_members]


def stacking_seconds(task: Task, ranked: list[Entry], refits: bool) -> float:
    """Estimate how long it takes to sum the leaders, train them again and make their lists."""
    leaders, seconds = _leaders(task, ranked), 0.0
    times = max(task.always_refits + (refits and task.reported_part == "test"), refits)
    scores_lists = all(entry.traits.scores_lists for entry in leaders)
    for entry in leaders:
        scoring = min(trial.scoring_seconds for trial in entry.trials)
        seconds += times * entry.trials[0].trained.total("seconds") + 2 * scoring
        seconds += task.serving_seconds(scoring, scores_lists=scores_lists)
    return seconds
