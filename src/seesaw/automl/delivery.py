"""From a finished leaderboard to the model that is handed over."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from seesaw.arrays import Array
from seesaw.automl.evaluation import Evaluator
from seesaw.automl.leaderboard import Entry
from seesaw.automl.members import averaged, counted_again, size_of, stacked
from seesaw.data.graph import Graph
from seesaw.engine.setup import read_by
from seesaw.engine.trainer import TRIAL_FAILURES
from seesaw.errors import first_line
from seesaw.method.fitted import Inputs
from seesaw.model.contract import reading_of
from seesaw.model.drift import Profile
from seesaw.model.ensembles import Blend
from seesaw.model.saved import SavedModel
from seesaw.notes import Note
from seesaw.tasks.base import Part, Supervision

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
        blend, entries = stacked(evaluator, ranked)
        scores = _scores_of(blend, setup.scored, evaluator)
        val = task.score(scores, "val")
    else:
        blend, entries, blended = averaged(task, ranked, evaluator.max_parameters, doubt)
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
        "parameters": sum(map(size_of, predicting)) - counted_again(predicting),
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


def _blended(blend: Blend, means: list[Array]) -> Array:
    pairs = zip(blend.predicting, means, strict=True)
    return blend.combine(member.calibration.apply(scores) for member, scores in pairs)


def _with(evaluator: Evaluator, graph: Graph, supervision: Supervision) -> Inputs:
    """Return the inputs with these labels, and with every edge that goes with them."""
    setup = evaluator.setup
    graph = replace(graph, adjacency=evaluator.task.adjacency_for(graph, supervision))
    data = replace(setup.with_every_label or setup.scored.data, adjacency=graph.adjacency)
    # Stand-ins are made from the edges.
    if setup.attributes.is_stand_in and data.attributes is not None and not graph.examples:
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
