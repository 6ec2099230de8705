"""The list of tasks, and the choice of one from a question."""

from dataclasses import replace

from seesaw.data.examples.catalogue import Subject, examples_of
from seesaw.data.examples.graphs import PairExamples
from seesaw.data.table import Table
from seesaw.errors import unknown
from seesaw.tasks.base import Question, Task
from seesaw.tasks.classification import Classification
from seesaw.tasks.label_task import LabelTask, label_column
from seesaw.tasks.labels import inferred_kind
from seesaw.tasks.links.choice import OF_LINKS, task_of_links
from seesaw.tasks.multilabel import Multilabel
from seesaw.tasks.regression import Regression
from seesaw.tasks.target import Target

_OF_LABELS: tuple[type[LabelTask], ...] = (Classification, Multilabel, Regression)
_LISTED: tuple[type[Task], ...] = (*_OF_LABELS, *OF_LINKS)
# By the name that results and saved models store.
TASKS: dict[str, type[Task]] = {target.kind: task for task in _LISTED for target in task.targets}
TARGETS: dict[str, type[Target]] = {t.kind: t for task in _LISTED for t in task.targets}


def make_task(subject: Subject, question: Question, seed: int) -> Task:
    """Return the task that the question asks for. The seed decides its split."""
    examples = examples_of(subject, question.predicts)
    if isinstance(examples, PairExamples):
        task: Task = task_of_links(examples.graph, question).build(examples, question, seed)
    else:
        column = label_column(examples.table, question)
        examples, notes = examples.without_copied_labels(column.name)
        task = task_of_column(examples.table, column.name, question.kind).build(
            examples, question, seed
        )
        task = replace(task, notes=(*task.notes, *notes))
    return replace(task, keep=question.keep)


def task_of_column(table: Table, label: str, kind: str | None = None) -> type[LabelTask]:
    """Return the kind of task that is named, or else the one that the labels look like."""
    tasks = {target.kind: task for task in _OF_LABELS for target in task.targets}
    if kind is not None and kind not in tasks:
        raise unknown("task", kind, tasks)
    return tasks[kind or inferred_kind(table.column(label), table.unlabelled)]
