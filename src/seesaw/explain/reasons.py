"""The reasons for one prediction: how far it moves when each input is taken away."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any, cast

import numpy as np

from seesaw.arrays import Array
from seesaw.data.examples.base import Examples
from seesaw.data.examples.rows import RowExamples
from seesaw.explain.asking import Asked, selection_of
from seesaw.explain.causes import Cause, attribute_causes, edge_in_words, neighbour_causes
from seesaw.explain.databases import column_causes, row_causes
from seesaw.explain.pieces import Piece, work_of
from seesaw.explain.rules import rule_causes
from seesaw.explain.scoring import Scorer
from seesaw.features.log import Log
from seesaw.kernels.cutoffs import is_known
from seesaw.model.serving import Serving
from seesaw.notes import Note
from seesaw.tasks.label_target import LabelTarget
from seesaw.tasks.supervision import Selection

_MOST_ATTRIBUTES, _MOST_NEIGHBOURS = 200, 100
_FEW_ATTRIBUTES, _FEW_NEIGHBOURS = 8, 16  # for a model that reads its whole graph each time
# In nodes: the neighbourhood to rank causes on, that to measure the best on, and all of one round.
_SMALL, _LARGE, _ROUND = 250, 3000, 150_000
_NOTHING = 1e-5  # of a score's unit; rounding moves it by less

_ALONE = Note(
    "neighbours-alone",
    "No single neighbour changes this prediction, because the others say the same or the model "
    "remembers the node. So each neighbour's effect is what it would add as the only neighbour "
    "of a new node.",
)
_OWN_LABEL = Note(
    "own-label",
    "The model learned this example's own label, which may be what decides its prediction. The "
    "effects are measured with that label hidden.",
)
_NO_REASONS = Note("no-reasons", "No single attribute or neighbour changes this prediction.")


@dataclass(frozen=True)
class Reasons:
    summary: dict[str, Any]  # as `seesaw explain --json` prints it
    ends: list[str]  # the example's node, or its two
    places: list[int]  # for each reason, the place among those of the end that it touches, or -1


def explain(serving: Serving, asked: Asked, top: int) -> Reasons:
    model, example = serving.model, selection_of(serving, asked)
    scorer = Scorer(serving.blend, model.target, serving.preprocessing, serving.runtime)
    whole = _until_its_cutoff(Piece.whole(serving.inputs, example))
    # Only on a log is it quicker to score one example than all.
    inputs = replace(serving.inputs, explained=example) if serving.is_timed else serving.inputs
    scores = serving.blend.predict(inputs, serving.runtime)(example)
    output, causes = model.target.explained(scores[0]), _causes(scorer, whole, serving)
    least, notes = _NOTHING * model.target.unit, _own_label(serving, example)

    def effects(piece: Piece, causes: list[Cause], most: int | None = None) -> Array:
        removals = [cause.removals[:most] for cause in causes]
        copies = _counted([r for own in removals for r in own], piece, serving)
        first, *others = scorer.scores(piece, copies)[:, 0, output]
        parts = np.split(np.array(others), np.cumsum(list(map(len, removals)))[:-1])
        return np.array([first - part.mean() for part in parts[: len(causes)]])

    def around(work: float) -> Piece:
        nodes = [cause.neighbour for cause in causes if cause.neighbour >= 0]
        return (
            whole.around(work / scorer.cost, nodes) if scorer.takes_pieces(whole.inputs) else whole
        )

    everyone, piece = causes, around(_LARGE)
    work = sum(len(cause.removals) for cause in causes) * work_of(piece.inputs.data) * scorer.cost
    if work > _ROUND and scorer.takes_pieces(whole.inputs) and len(causes) > 2 * top:
        rough = effects(around(_SMALL), causes, None if len(causes) < 50 else 1)
        causes = [causes[k] for k in np.argsort(-np.abs(rough), kind="stable")[: 2 * top]]
    found = list(
        zip(
            causes,
            effects(piece, causes, None if scorer.takes_pieces(whole.inputs) else 2),
            strict=True,
        )
    )
    if not any(cause.edges and abs(effect) > least for cause, effect in found):
        alone = _alone(scorer, around(_SMALL), [cause for cause in everyone if cause.edges], output)
        notes += [_ALONE] * any(abs(effect) > least for _, effect in alone)
        found += alone
    # A rule that fired is a reason even if others would say the same without it.
    found = [(c, effect) for c, effect in found if abs(effect) > least or c.kind == "rule"]
    found = sorted(found, key=lambda each: (each[0].kind != "rule", -abs(each[1])))[:top]
    ends = whole.example_ends[0].tolist()
    summary = _described(serving, whole, scores, output) | {
        "reasons": [
            {"kind": c.kind, "name": c.name, "effect": float(f"{e:.4g}"), "detail": c.detail}
            for c, e in found
        ],
        "notes": notes + [_NO_REASONS] * (not found),
    }
    names = [str(summary[key]) for key in ("node", "to")[: len(ends)]]
    return Reasons(summary, names, [ends.index(c.end) if c.end >= 0 else -1 for c, _ in found])


def _own_label(serving: Serving, example: Selection) -> list[Note]:
    blend, labels = serving.blend, serving.supervision
    reads_labels = any(member.method.traits.reads_labels for member in blend.predicting)
    is_fitted = (
        labels and not (labels.known_links or serving.is_timed) and example[0] in labels.train
    )
    return [_OWN_LABEL] * bool(reads_labels and is_fitted)


def _until_its_cutoff(whole: Piece) -> Piece:
    """Drop the events that the example cannot see, so that they fill no neighbourhood."""
    view, labels = whole.inputs.data.view, whole.inputs.supervision
    if not (view and view.is_timed) or (labels and labels.known_links):
        return whole
    log = Log(view)
    is_seen = np.zeros(len(view.ends), bool)
    is_seen[log.edges[is_known(log.times, log.examples(whole.examples).cutoffs[0])]] = True
    return whole.without(~is_seen)


def _causes(scorer: Scorer, whole: Piece, serving: Serving) -> list[Cause]:
    examples, graph = cast(Examples, serving.examples), serving.graph
    known, data, members = scorer.preprocessing, whole.inputs.data, scorer.blend.predicting
    is_cheap = scorer.takes_pieces(whole.inputs) and scorer.cost == 1
    most = (_MOST_ATTRIBUTES, _MOST_NEIGHBOURS) if is_cheap else (_FEW_ATTRIBUTES, _FEW_NEIGHBOURS)
    reads_tables = any(member.method.traits.reads_tables for member in members)
    if isinstance(examples, RowExamples) and known.tables and reads_tables:
        columns = column_causes(examples, known.tables, data, scorer.runtime.unheard())
        return columns + row_causes(examples, known.tables, scorer.runtime.unheard())
    causes = rule_causes(whole, serving) + attribute_causes(whole, examples, known, most[0])
    if graph and (scorer.blend.stack or any(m.method.traits.reads_edges for m in members)):
        causes += neighbour_causes(whole, graph, scorer.target.label, most[1])
    return causes


def _counted(
    removals: list[Callable[[Piece], Piece]], piece: Piece, serving: Serving
) -> Iterator[Piece]:
    progress = serving.runtime.progress
    for done, removal in enumerate(removals):
        progress.advance(done / len(removals))
        yield removal(piece)


def _alone(
    scorer: Scorer, piece: Piece, causes: list[Cause], output: int
) -> list[tuple[Cause, float]]:
    """Return what each neighbour adds as the only one of the example's first node, taken as new."""
    first = piece.example_ends[0, 0]
    if not (causes := [cause for cause in causes if cause.end == piece.nodes[first]]):
        return []
    piece = piece.as_new(piece.nodes[[first]])
    is_own = (piece.ends == first).any(axis=1)
    copies = (piece.without(is_own & ~cause.edges(piece)) for cause in causes if cause.edges)
    scores = scorer.scores(piece.without(is_own), copies)[:, 0, output]
    return list(zip(causes, scores[1:] - scores[0], strict=True))


def _described(serving: Serving, whole: Piece, scores: Array, output: int) -> dict[str, Any]:
    target, examples = serving.model.target, serving.examples
    ids = [serving.ids[node] for node in whole.example_ends[0]]
    score = float(np.ravel(target.shown(scores)[0])[output])
    example: dict[str, Any] = dict(zip(("node", "to"), ids, strict=False))
    if (labels := whole.inputs.supervision) and labels.known_links:
        relations = vars(target)["relations"]
        relation = relations[whole.examples.relations[0]] if relations else ""
        example |= {"relation": relation} if relation else {}
        words = f"the link {ids[0]} {relation or 'to'} {ids[1]}"
        return example | {"case": words, "prediction": score, "score": score, "of": "its score"}
    words = f"node {ids[0]}"
    if isinstance(examples, RowExamples):
        example = dict(zip(("node", "time"), map(str, examples.written.row(0)), strict=False))
        words = f"{examples.entity} {' at '.join(example.values())}"
    elif whole.is_on_edges and (graph := serving.graph):
        row = int(whole.edges[whole.examples[0]])
        example, words = example | {"row": row + 1}, f"the edge {edge_in_words(graph, row)}"
    prediction = cast(LabelTarget, target).table(scores)["prediction"][0]
    prediction = (
        prediction if isinstance(prediction, str) or not target.classes else target.classes[output]
    )
    of = f"the chance of {target.classes[output]}" if target.classes else f"the {target.label}"
    return example | {"case": words, "prediction": prediction, "score": score, "of": of}
