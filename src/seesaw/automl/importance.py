"""Measuring what the delivered model rests on, in a small share of the budget."""

from dataclasses import replace
from typing import Any

from seesaw.automl.delivery import Delivery
from seesaw.engine.budget import Budget
from seesaw.engine.setup import read_by
from seesaw.errors import first_line
from seesaw.explain.importance import importance
from seesaw.explain.scoring import Scorer
from seesaw.notes import Note
from seesaw.remote import edges_of
from seesaw.runtime import Runtime

_WORK, _SHARE = 40_000, 0.02  # in nodes, and of the budget
_UNMEASURED = "The importance of the inputs was not measured ({reason})."


def measured_importance(
    delivery: Delivery, budget: Budget | None, runtime: Runtime
) -> tuple[list[dict[str, Any]], list[Note]]:
    model, inputs = delivery.model, delivery.inputs
    if not edges_of(inputs.data.adjacency).is_whole:
        return [], [Note("no-importance", _UNMEASURED, reason="the graph is spread over a cluster")]
    if inputs.data.view and inputs.data.view.past:
        return [], [Note("no-importance", _UNMEASURED, reason="the log is too long for memory")]
    known = read_by(model.preprocessing, (member.method for member in model.blend.predicting))
    scorer = Scorer(model.blend, model.target, known, replace(runtime, shards=None, deadline=None))
    work = _WORK / scorer.cost
    if budget and (seconds := delivery.facts.get("predict_seconds")):
        allowed = _SHARE * budget.seconds / seconds * scorer.work_of_call(inputs)
        work = max(min(4 * work, allowed), work / 10)
    try:
        return importance(
            scorer, inputs, delivery.task.examples.graph, delivery.task.typical_examples(), work
        )
    # Whatever it is, even in a user's own method, it must not cost them the finished model.
    except (Exception, KeyboardInterrupt) as error:
        return [], [Note("no-importance", _UNMEASURED, reason=first_line(error))]
