"""From a finished contest to the model that is handed over."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from seesaw.arrays import Array, Matrix, row_of_entries
from seesaw.catalogue.recipes import Majority
from seesaw.catalogue.traits import has_vectors, reads_matrix, serves_other_graphs
from seesaw.comparison.contest import Contest
from seesaw.comparison.ensemble import choose_weights
from seesaw.comparison.leaderboard import Entry
from seesaw.data.graph import Graph
from seesaw.delivery.blend import Member, blend
from seesaw.delivery.calibration import Calibration
from seesaw.delivery.saved import SavedModel
from seesaw.errors import first_line
from seesaw.features.reduction import fit_projection
from seesaw.features.structure import degree_profile, mean_operator
from seesaw.tasks.links import LinkTask
from seesaw.tasks.nodes import NodeSupervision, NodeTask
from seesaw.trials.replay import Served, replay, weights_of
from seesaw.trials.scorer import measure, score, scores_of
from seesaw.trials.trial import TRIAL_FAILURES, decoder_for, refit_trial

_SAVED_EDGES = 500


@dataclass(frozen=True)
class Delivery:
    model: SavedModel
    facts: dict[str, Any]  # `delivered` in results.json
    scores: Array  # the blend's, before it learned any held-out label
    notes: list[str]


def deliver(contest: Contest, graph: Graph, *, refit: bool) -> Delivery:
    task, served = contest.task, contest.served
    entries, members, last, val = _choose(contest)
    means = [entry.scores for entry in entries]
    scores = scored = _blended(members, means, last, contest)
    facts: dict[str, Any] = {
        "members": {member.method: round(member.weight, 3) for member in members if member.weight},
        "val": measure(task, task.held_out("val")[0], val),
        "test": score(task, scored, "test"),
        "parameters": sum(_size(e) for e, m in zip(entries, members, strict=True) if m.weight),
        "refitted": refit or isinstance(task, LinkTask),
    }
    notes = []
    if facts["refitted"]:
        whole = Served(replace(served.data, adjacency=graph.adjacency), task.with_all_labels())
        if isinstance(task, LinkTask) and contest.setup.attributes.is_stand_in:
            whole = replace(whole, data=contest.setup.inputs.data(graph, contest.runtime))
        try:
            # One kept only for its vectors needs no more labels.
            again = [
                _refitted(member, entry, whole, contest) if member.weight else (member, mean)
                for member, entry, mean in zip(members, entries, means, strict=True)
            ]
        except (KeyboardInterrupt, *TRIAL_FAILURES) as error:
            facts["refitted"] = False
            notes.append(
                f"Warning: training again stopped ({first_line(error)}), so the model is as it "
                "was scored."
            )
        else:
            members, served = [member for member, _ in again], whole
            scores = _blended(members, [mean for _, mean in again], last, contest)
    embedder = next((i for i, member in enumerate(members) if has_vectors(member.recipe)), None)
    arrays: dict[str, Matrix] = {"vectors": _vectors(members, embedder, served, scores, contest)}
    facts["vectors"] = None if embedder is None else members[embedder].method
    known = served.known
    if isinstance(known, NodeSupervision):
        arrays |= {
            "scores": scores.astype(np.float32),
            "train": known.train,
            "train_labels": known.train_labels,
            "edges": _some_edges(graph),
        }
    elif known is not None:
        is_read = any(reads_matrix(member.recipe) for member in members)
        arrays |= {
            "adjacency": graph.adjacency,
            "attributes": served.data.attributes if is_read else None,
            "sides": known.sides,
        }
    model = SavedModel(
        kind=task.kind,
        directed=graph.directed,
        embedder=embedder,
        ids=graph.ids,
        inputs=contest.setup.inputs.read_by([member.recipe for member in members]),
        members=members,
        calibration=last,
        arrays={name: array for name, array in arrays.items() if array is not None},
    )
    if isinstance(task, NodeTask):
        model = replace(
            model, label=task.label, classes=task.classes, centre=task.centre, unit=task.unit
        )
    return Delivery(model, facts, scored, notes)


def _choose(contest: Contest) -> tuple[list[Entry], list[Member], Calibration, Array]:
    """The entries to keep, as members too; the blend's calibration; and its validation scores."""
    task, ranked = contest.task, [_within(entry, contest) for entry in contest.ranked()]
    truth, rows = task.held_out("val")
    targets = task.known.targets(truth) if isinstance(task, NodeTask) else truth
    raw = [entry.scores[rows] for entry in ranked]
    calibrations = [Calibration.fit(scores, targets, task.kind) for scores in raw]
    calibrated = np.array([c.apply(s, task.kind) for c, s in zip(calibrations, raw, strict=True)])
    weights, val = np.zeros(len(ranked)), calibrated[0]
    weights[0] = 1
    if isinstance(task, NodeTask):
        admitted = _admitted(ranked, contest.max_parameters)
        weights[admitted], val = choose_weights(calibrated[admitted], targets)
    is_blend = np.count_nonzero(weights) > 1
    last = Calibration.fit(val, targets, task.kind) if is_blend else Calibration()

    # Also kept: the best source of vectors, and the best method that can serve another graph.
    learners = {i: e.recipe for i, e in enumerate(ranked) if not isinstance(e.recipe, Majority)}
    spare = [
        next((index for index, recipe in learners.items() if test(recipe)), -1)
        for test in (has_vectors, serves_other_graphs)
    ]
    kept = np.flatnonzero(weights).tolist()
    room = (contest.max_parameters or np.inf) - sum(_size(ranked[index]) for index in kept)
    for index in spare:
        if index not in (-1, *kept) and (size := ranked[index].runs[0].parameters) <= room:
            kept, room = sorted([*kept, index]), room - size
    decoder, members = decoder_for(contest.known), []
    for index in kept:
        entry, weight = ranked[index], float(weights[index])
        seeds = [run.weights for run in entry.runs[: None if weight else 1]]
        members.append(
            Member(entry.method, entry.recipe, decoder, seeds, calibrations[index], weight)
        )
    return (
        [ranked[index] for index in kept],
        members,
        last,
        last.apply(val, task.kind) if is_blend else val,
    )


def _some_edges(graph: Graph) -> Array:
    """Enough to tell later whether a graph with the same ids is the same graph."""
    every = graph.adjacency.nnz // _SAVED_EDGES + 1
    return np.column_stack(
        [row_of_entries(graph.adjacency)[::every], graph.adjacency.indices[::every]]
    )


def _size(entry: Entry) -> int:
    return sum(run.parameters for run in entry.runs)


def _within(entry: Entry, contest: Contest) -> Entry:
    """With only as many seeds as the bound allows. A link model is trained again, so it has one."""
    runs = entry.runs[:1] if isinstance(contest.task, LinkTask) else entry.runs
    sizes = np.cumsum([run.parameters for run in runs])
    return replace(entry, runs=runs[: int(np.sum(sizes <= (contest.max_parameters or np.inf)))])


def _admitted(ranked: list[Entry], most: int | None) -> list[int]:
    """The best entries that fit under the bound all together."""
    admitted, total = [], 0
    for index, entry in enumerate(ranked):
        if most is None or total + _size(entry) <= most:
            admitted.append(index)
            total += _size(entry)
    return admitted


def _blended(
    members: list[Member], means: list[Array], last: Calibration, contest: Contest
) -> Array:
    used = [index for index, member in enumerate(members) if member.weight]
    return blend([members[i] for i in used], [means[i] for i in used], last, contest.task.kind)


def _refitted(
    member: Member, entry: Entry, served: Served, contest: Contest
) -> tuple[Member, Array]:
    contest.runtime.progress.start(f"training {member.method} on all that is known", 0, 1)
    seeds, scores = [], []
    assert served.known is not None
    for run in entry.runs:
        trial = refit_trial(
            member.recipe, served.data, served.known, run.weights, run.seed, contest.runtime
        )
        seeds.append(weights_of(trial))
        scores.append(scores_of(contest.task, trial))
    return replace(member, seeds=seeds), np.mean(scores, axis=0)


def _vectors(
    members: list[Member], embedder: int | None, served: Served, scores: Array, contest: Contest
) -> Array:
    """If no method made any: the predictions, or for links the smoothed attributes."""
    if embedder is not None:
        member = members[embedder]
        vectors = replay(
            member.recipe,
            member.seeds[0],
            None,
            served if member.weight else contest.served,
            contest.runtime,
        ).vectors
        assert vectors is not None
        return vectors
    if scores.ndim == 2:
        return scores.astype(np.float32)
    data = served.data
    attributes = degree_profile(data.adjacency) if data.attributes is None else data.attributes
    narrow = attributes @ fit_projection(attributes, 64)
    return np.asarray((narrow + mean_operator(data.adjacency) @ narrow) / 2, np.float32)
