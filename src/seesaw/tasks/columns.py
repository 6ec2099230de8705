"""The tasks that predict a column of labels, and the choice of one from how the labels look."""

import polars as pl

from seesaw.data.graph import Graph
from seesaw.errors import unknown
from seesaw.tasks.classification import Classification
from seesaw.tasks.labels import inferred_kind
from seesaw.tasks.multilabel import Multilabel
from seesaw.tasks.node_task import NodeTask
from seesaw.tasks.regression import Regression

OF_COLUMNS: tuple[type[NodeTask], ...] = (Classification, Multilabel, Regression)


def task_of_column(graph: Graph, column: pl.Series, kind: str | None = None) -> type[NodeTask]:
    """Return the kind of task that is named, or else the one that the labels look like."""
    tasks = {target.kind: task for task in OF_COLUMNS for target in task.targets}
    if kind is not None and kind not in tasks:
        raise unknown("task", kind, tasks)
    return tasks[kind or inferred_kind(column, graph.unlabelled)]
