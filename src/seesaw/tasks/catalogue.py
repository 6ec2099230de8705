"""The list of tasks, and the choice of one from a question."""

from dataclasses import replace

from seesaw.data.graph import Graph
from seesaw.tasks.base import Question, Task
from seesaw.tasks.columns import OF_COLUMNS, task_of_column
from seesaw.tasks.edge_labels import EdgeLabels
from seesaw.tasks.links.choice import OF_LINKS, task_of_links
from seesaw.tasks.node_task import label_column
from seesaw.tasks.target import Target

_LISTED: tuple[type[Task], ...] = (*OF_COLUMNS, *OF_LINKS)

# By the name that results and saved models store.
TASKS: dict[str, type[Task]] = {target.kind: task for task in _LISTED for target in task.targets}
TARGETS: dict[str, type[Target]] = {t.kind: t for task in _LISTED for t in task.targets}


def make_task(graph: Graph, question: Question, seed: int) -> Task:
    """Return the task that the question asks for. The seed decides its split."""
    return replace(task_type(graph, question).build(graph, question, seed), keep=question.keep)


def task_type(graph: Graph, question: Question) -> type[Task]:
    if question.predicts == EdgeLabels.predicts:
        return EdgeLabels
    if question.predicts == "links":
        return task_of_links(graph, question)
    return task_of_column(graph, label_column(graph, question), question.kind)
