"""Settling what is to be predicted: a column of the nodes, one of the edges, or links."""

from dataclasses import replace

from seesaw.data.graph import Graph, require_graph
from seesaw.data.io.retyping import with_edge_label
from seesaw.errors import SeesawError
from seesaw.notes import Message
from seesaw.tasks.base import Question


def asked(
    graph: Graph, question: Question, links: bool, edge_label: str | None
) -> tuple[Graph, Question]:
    """Return the graph as the question needs it to be read, and the question with what it asks."""
    graph = require_graph(graph)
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
