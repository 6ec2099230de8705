"""What a report shows of predicted labels: those that the model doubts, and a map's colours."""

from functools import partial
from typing import Any

import numpy as np
import polars as pl

from seesaw import mapped
from seesaw.arrays import Array
from seesaw.tasks.findings import Diagnosis
from seesaw.tasks.label_task import LabelTask

_MOST_MISTAKES = 15


def diagnosis_of(task: LabelTask, scores: Array, title: str, **tables: Any) -> Diagnosis:
    """Add the labels that the model most doubts to the tables of one kind of task."""
    parts = task.parts
    nodes = np.concatenate(list(parts.values()))
    names = np.repeat(list(parts), list(map(len, parts.values())))
    doubt = mapped.by_rows(partial(task.doubt, scores), nodes)
    # The kinds take turns, or the mistakes of a common class would hide those of a rare one.
    kinds = mapped.by_rows(partial(task.kinds_of_mistake, scores), nodes)
    wrong = pl.DataFrame({"doubt": doubt, "kind": kinds})
    wrong = wrong.with_row_index().filter(pl.col("doubt") > 0)
    turn = pl.col("doubt").rank("ordinal", descending=True).over("kind")
    wrong = wrong.sort(turn, -pl.col("doubt"), "index").head(_MOST_MISTAKES)
    worst = wrong.sort(-pl.col("doubt"), "index")["index"]
    ids, key = (
        task.examples.table[nodes[worst]].ids,
        "edge" if task.target.level == "edges" else "id",
    )
    mistakes = pl.DataFrame(
        {key: name, "part": str(names[row])} | task.disagreement(scores, nodes[row])
        for name, row in zip(ids, worst, strict=True)
    )
    caption = "If any labels are mistaken, these are the ones to check first."
    if "classes" in tables:
        tables["classes"] = tables["classes"].rename({"nodes": task.target.level})
    shading = _shading(task, task.examples.by_entity(scores))
    return Diagnosis(*shading, mistakes, title, caption, **tables, level=task.target.level)


def _shading(task: LabelTask, means: Array) -> tuple[Array, str]:
    """Return what colours each entity on a map, from its examples' mean scores, and a title."""
    classes, is_own = task.target.classes, task.examples.table is task.examples.entities
    if len(classes) > (0 if is_own else 2):
        shade, title = np.array(classes)[means.argmax(axis=1)], "its edges' likeliest class"
    else:
        shade, title = task.target.shown(means[:, -1]), "the mean prediction of its edges"
        title = f"its edges' mean chance of {classes[-1]}" if classes else title
    return shade, "prediction" if is_own else title
