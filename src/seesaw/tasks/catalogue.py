"""The list of tasks, and the choice of one from a question."""

import polars as pl

from seesaw.data.graph import Graph
from seesaw.errors import unknown
from seesaw.tasks.base import Question, Target, Task
from seesaw.tasks.classification import Classification
from seesaw.tasks.labels import inferred_kind
from seesaw.tasks.links import LinkPrediction
from seesaw.tasks.multilabel import Multilabel
from seesaw.tasks.nodes import NodeTask, label_column
from seesaw.tasks.regression import Regression

_LISTED: tuple[type[Task], ...] = (Classification, Multilabel, Regression, LinkPrediction)

# By the name that results and saved models store.
TASKS: dict[str, type[Task]] = {target.kind: task for task in _LISTED for target in task.targets}
TARGETS: dict[str, type[Target]] = {t.kind: t for task in _LISTED for t in task.targets}


def make_task(graph: Graph, question: Question, seed: int) -> Task:
    """Return the task that the question asks for. The seed decides its split."""
    return task_type(graph, question).build(graph, question, seed)


def task_type(graph: Graph, question: Question) -> type[Task]:
    if question.predicts in TASKS:
        return TASKS[question.predicts]
    return task_of_column(graph, label_column(graph, question), question.kind)


def task_of_column(graph: Graph, column: pl.Series, kind: str | None = None) -> type[NodeTask]:
    """Return the kind of task that is named, or else the one that the labels look like."""
    on_nodes = {name: task for name, task in TASKS.items() if issubclass(task, NodeTask)}
    if kind is not None and kind not in on_nodes:
        raise unknown("task", kind, on_nodes)
    return on_nodes[kind or inferred_kind(column, graph.unlabelled)]
