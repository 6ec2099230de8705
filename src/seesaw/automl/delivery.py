"""From a finished leaderboard to the model that is handed over."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from seesaw.arrays import Array
from seesaw.automl.ensemble import choose_weights
from seesaw.automl.evaluation import Evaluator
from seesaw.automl.gaps import HeldOut
from seesaw.automl.leaderboard import Entry, Status
from seesaw.automl.stacking import MOST_MEMBERS, stacked_weights
from seesaw.data.graph import Graph
from seesaw.engine.setup import read_by
from seesaw.engine.trainer import TRIAL_FAILURES
from seesaw.errors import first_line
from seesaw.method.fitted import Inputs
from seesaw.method.traits import Role
from seesaw.model.contract import reading_of
from seesaw.model.drift import Profile
from seesaw.model.ensembles import Blend, Member
from seesaw.model.saved import SavedModel
from seesaw.notes import Note
from seesaw.tasks.base import Part, Supervision, Task
from seesaw.tasks.calibration import Calibration
from seesaw.tasks.metrics import METRICS

# The standard errors by which one method must beat the blend to be delivered alone, as the best of
# many on a few cases is often only the luckiest. A plain graph asks for no such lead.
_DOUBT = 2


@dataclass(frozen=True)
class Delivery:
    model: SavedModel
    facts: dict[str, Any]  # `delivered` in results.json
    scores: Array  # the blend's, before it learned any test label
    notes: list[Note]


def delivery_seconds(evaluator: Evaluator, entries: int) -> float:
    """Estimate how long it takes to blend so many entries, to judge them and to write the files."""
    setup, nodes = evaluator.setup, evaluator.setup.scored.data.nodes
    columns = sum(len(block.columns) for block in setup.attributes.blocks)
    scores = setup.scored.data.cases * evaluator.supervision.outputs * (entries + 2)
    # Measured on two cores, by benchmarks/budgets.py. Most of the fixed part is the report.
    sized = 5e-5 * nodes + 1e-4 * columns + 4e-8 * scores
    return 5 + sized + evaluator.task.delivery_seconds(evaluator.trainer.runtime.threads)


def deliver(evaluator: Evaluator, ranked: list[Entry], graph: Graph, *, refit: bool) -> Delivery:
    task, setup, runtime = evaluator.task, evaluator.setup, evaluator.trainer.runtime
    doubt = 0 if graph.dataset is None else _DOUBT
    latest, learns_all = task.with_latest_labels(), refit or task.always_refits
    if task.stacks_scores:
        blend, entries = _stack(evaluator, ranked)
        scores = _scores_of(blend, setup.scored, evaluator)
        val = task.score(scores, "val")
    else:
        blend, entries, blended = _choose(task, ranked, evaluator.max_parameters, doubt)
        scores = _blended(blend, [entries[member.name].scores for member in blend.predicting])
        val, latest = task.measure(task.held_out("val")[0], blended), None if learns_all else latest
    predicting, scored = [entries[member.name] for member in blend.predicting], scores
    inputs, notes, learned = setup.scored, [], set()
    if setup.with_every_label:
        inputs = replace(inputs, data=setup.with_every_label)
        scores = blend.predict(inputs, runtime)(task.cases)
    try:
        if latest:  # it has still not learned a test label, so this is the model that is scored
            more = (
                _with(evaluator, graph, latest)
                if task.stacks_scores
                else Inputs(setup.data, latest)
            )
            blend, found = _refitted(blend, entries, more, evaluator, "the validation cases too")
            scores = scored = _scores_of(blend, more, evaluator, "test") if found is None else found
            inputs, learned = more, {"val"}
        if learns_all:
            whole = _with(evaluator, graph, task.with_all_labels())
            blend, found = _refitted(blend, entries, whole, evaluator, "all that is known")
            scores, inputs, learned = scores if found is None else found, whole, {*learned, "all"}
    except (KeyboardInterrupt, *TRIAL_FAILURES) as error:
        template = "training again stopped ({reason}), so the model is as it was scored."
        notes.append(Note.warning("refit-stopped", template, reason=first_line(error)))
    embedder = None if blend.embedder is None else blend.members[blend.embedder]
    if embedder is None:
        vectors = task.stand_in_vectors(scores, inputs.data)
    else:  # one that is kept only for its vectors was not trained again
        is_as_scored = learned and not embedder.weight
        vectors = embedder.embed(setup.scored if is_as_scored else inputs, runtime)
    preprocessing = read_by(setup.preprocessing, (member.method for member in blend.members))
    attributes = inputs.data.attributes if preprocessing.blocks else None
    assert inputs.supervision is not None
    arrays = {"vectors": vectors} | task.saved_arrays(graph, scores, inputs.supervision, attributes)
    arrays = {name: array for name, array in arrays.items() if array is not None}
    facts = {
        "members": {member.name: round(member.weight, 3) for member in blend.predicting},
        "val": val,
        "test": task.score(scored, "test"),
        "parameters": sum(map(_size, predicting)) - _counted_again(predicting),
        "refitted": "all" in learned,
        **({"learned_validation": True} if "val" in learned else {}),
        "vectors": embedder and embedder.name,
    }
    reads_edges = any(member.method.traits.reads_edges for member in blend.predicting)
    # In a log, the degrees grow as a matter of course.
    profile = Profile.of(graph, preprocessing, reads_edges=reads_edges and not setup.is_timed)
    contract = reading_of(graph, preprocessing), profile
    target = task.delivered_target(has_learned_all="all" in learned)
    model = SavedModel(target, blend, preprocessing, graph.ids, graph.directed, arrays, *contract)
    return Delivery(model, facts, scored, notes)


def _choose(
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


def _stack(evaluator: Evaluator, ranked: list[Entry]) -> tuple[Blend, dict[str, Entry]]:
    """Return the weighted sum of the leaders' first seeds, and the entry of each member."""
    task, runtime, bound = (
        evaluator.task,
        evaluator.trainer.runtime,
        evaluator.max_parameters or np.inf,
    )
    ranked = [_within(entry, bound, 1) for entry in ranked]
    leaders = [
        index
        for index in _admitted(ranked, bound)
        if any(ranked[index] is e for e in _leaders(ranked))
    ]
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


def _leaders(ranked: list[Entry]) -> list[Entry]:
    """Return the entries that may be summed: the best, and the next that ran to their end."""
    return [*ranked[:1], *(e for e in ranked[1:] if e.status is Status.OK)][:MOST_MEMBERS]


def stacking_seconds(task: Task, ranked: list[Entry], refits: bool) -> float:
    """Estimate how long it takes to sum the leaders, train them again and make their lists."""
    leaders, seconds = _leaders(ranked), 0.0
    times = max(task.always_refits + (refits and task.reported_part == "test"), refits)
    share = task.serving_share(scores_lists=all(entry.traits.scores_lists for entry in leaders))
    for entry in leaders:
        scoring = min(trial.scoring_seconds for trial in entry.trials)
        seconds += times * entry.trials[0].trained.total("seconds") + (2 + share) * scoring
    return seconds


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
    room = bound - sum(_size(ranked[index]) for index in kept)
    for index in spares:
        if index is not None and index not in kept and ranked[index].trials[0].parameters <= room:
            kept, room = sorted([*kept, index]), room - ranked[index].trials[0].parameters
    return kept


def _size(entry: Entry) -> int:
    return sum(trial.parameters for trial in entry.trials)


def _counted_again(entries: list[Entry]) -> int:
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
        if total + _size(entry) <= bound:
            admitted.append(index)
            total += _size(entry)
    return admitted


def _blended(blend: Blend, means: list[Array]) -> Array:
    pairs = zip(blend.predicting, means, strict=True)
    return blend.combine(member.calibration.apply(scores) for member, scores in pairs)


def _with(evaluator: Evaluator, graph: Graph, supervision: Supervision) -> Inputs:
    """Return the inputs with these labels, and with every edge that goes with them."""
    setup = evaluator.setup
    graph = replace(graph, adjacency=evaluator.task.adjacency_for(graph, supervision))
    data = replace(setup.with_every_label or setup.scored.data, adjacency=graph.adjacency)
    if setup.attributes.is_stand_in:  # these are made from the edges
        encoded = setup.preprocessing.transform(graph, evaluator.trainer.runtime)
        data = replace(encoded, view=data.view)
    return Inputs(data, supervision)


def _scores_of(
    blend: Blend, inputs: Inputs, evaluator: Evaluator, only: Part | None = None
) -> Array:
    runtime = evaluator.trainer.runtime
    assert inputs.supervision is not None
    return evaluator.task.scored(
        lambda told: blend.predict(replace(inputs, supervision=told), runtime),
        inputs.supervision,
        runtime,
        only,
    )


def _refitted(
    blend: Blend, entries: dict[str, Entry], whole: Inputs, evaluator: Evaluator, what: str
) -> tuple[Blend, Array | None]:
    """Return the blend trained again, and its scores if they are the mean of its members'."""
    trainer, supervision, members, means = evaluator.trainer, whole.supervision, [], []
    is_averaged = not evaluator.task.stacks_scores
    assert supervision is not None
    for member in blend.members:
        if member.weight:
            trainer.runtime.progress.start(f"training {member.name} on {what}", 0, 1)
            seeds, scores = [], []
            for trial in entries[member.name].trials:
                again = trainer.fit(
                    member.method, whole.data, supervision, trial.seed, trial.trained
                )
                assert again.outputs is not None
                if is_averaged:
                    scores.append(again.outputs.predictor(supervision)(evaluator.task.cases))
                seeds.append(again.without_outputs())
            member = replace(member, seeds=seeds)
            means.append(scores)
        members.append(member)
    blend = replace(blend, members=members)
    return blend, _blended(
        blend, [np.mean(each, axis=0) for each in means]
    ) if is_averaged else None
