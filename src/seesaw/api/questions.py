"""Settling what is to be predicted: a column of the nodes, one of the edges, or links."""

from dataclasses import replace
from typing import Any

from seesaw.api.databases import tell
from seesaw.data.database import Database
from seesaw.data.graph import Graph, require_graph
from seesaw.data.io.database.examples import training_examples
from seesaw.data.io.retyping import with_edge_label
from seesaw.errors import SeesawError
from seesaw.notes import Message
from seesaw.runtime import Progress
from seesaw.tasks.base import Question


def asked(
    graph: Graph, question: Question, links: bool, edge_label: str | None
) -> tuple[Graph, Question]:
    """Return the graph as the question needs it to be read, and the question with what it asks."""
    graph = require_graph(graph, may_be_remote=not links and edge_label is None)
    if not links and (question.relation is not None or question.negatives is not None):
        raise SeesawError(Message("`relation` and `negatives` are about links. Add `links=True`."))
    if edge_label is None:
        if graph.reading.edge_split and not links:
            raise SeesawError(
                Message("`edge_split` splits edges. Predict their `edge_label`, or `links=True`.")
            )
        return graph, replace(question, predicts="links" if links else "labels")
    if links or question.label:
        raise SeesawError(Message("Predict one of `label`, `edge_label` and `links=True`."))
    question = replace(question, label=edge_label, predicts="edge labels")
    return with_edge_label(graph, edge_label), question


def with_examples(
    given: Graph | Database,
    question: Question,
    examples: Any,
    more: dict[str, Any],
    is_of_edges: bool,
    progress: Progress | None,
) -> tuple[Graph, Question]:
    """Return a database's examples as a graph, and the question of them. A graph stays as it is."""
    if not isinstance(given, Database):
        if examples is not None or any(value is not None for value in more.values()):
            template = (
                "`examples`, `split`, `forecast`, `entity` and `horizon` ask a database. Give one "
                "from `seesaw.read_database`."
            )
            raise SeesawError(Message(template))
        return given, question
    if is_of_edges or question.splitting.columns:
        template = (
            "`links`, `edge_label`, `split_time` and `split_groups` are for a graph. Leave them "
            "out."
        )
        raise SeesawError(Message(template))
    graph = training_examples(given, examples, question.label, **more)
    tell(graph.notes[len(given.notes) :], progress)
    # A count is a number, however few its values are.
    is_number = more["forecast"] is not None and more["forecast"].rstrip().endswith(")")
    return graph, replace(
        question,
        label=graph.label,
        kind=question.kind or ("regression" if is_number else None),
        of_examples=True,
    )
