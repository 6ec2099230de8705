"""The kinds of examples, by what models store of them and by what a question asks."""

from typing import TypeAlias

from seesaw.data.examples.base import Examples
from seesaw.data.examples.graphs import EdgeExamples, NodeExamples, PairExamples
from seesaw.data.examples.rows import RowExamples
from seesaw.data.graph import Graph

Subject: TypeAlias = Graph | RowExamples  # what a question is asked of

LEVELS: dict[str, type[Examples]] = {
    kind.level: kind for kind in (NodeExamples, EdgeExamples, RowExamples)
}
_OF_GRAPHS = {kind.predicts: kind for kind in (NodeExamples, EdgeExamples, PairExamples)}


def examples_of(source: Subject, predicts: str = "labels") -> Examples:
    """Return the examples of a graph for what is predicted, or those of a database as they are."""
    return _OF_GRAPHS[predicts](source) if isinstance(source, Graph) else source
