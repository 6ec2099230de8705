"""A database's lists, which a model of links makes from the choices before each cutoff."""

import io
from dataclasses import replace

import numpy as np
import polars as pl

from seesaw.arrays import Array, unique
from seesaw.data.columns import in_parts, rows_of
from seesaw.data.questions.lists import ListExamples
from seesaw.errors import SeesawError
from seesaw.features.preprocessing import Preprocessing
from seesaw.model.contract import Gate
from seesaw.model.drift import Profile
from seesaw.model.faults import faults_of, histories_of
from seesaw.model.saved import SavedModel
from seesaw.model.serving import Serving
from seesaw.notes import Message
from seesaw.runtime import Runtime
from seesaw.tasks.target import Wanted

_QUESTION_ALONE = Preprocessing([])


def as_of_database(model: SavedModel, asked: ListExamples) -> SavedModel:
    """Return a model of links as one that reads the database, and keeps its tested lists."""
    arrays, ids = dict(model.arrays), pl.Series(model.ids)
    tested = arrays.pop("tested")
    lists, places = np.nonzero(tested[:, 1:] >= 0)
    ends = {"source": ids[tested[lists, 0]], "target": ids[tested[lists, 1 + places]]}
    table = pl.DataFrame(ends).with_columns(rank=places + 1, split=pl.lit("test"))
    table = in_parts(asked.as_written(table, asked.cutoffs.max()), asked.asking.parts)
    arrays["listed"] = np.frombuffer(table.write_ipc(None).getvalue(), np.uint8)
    return replace(
        model,
        arrays=arrays,
        reading=asked.reading,
        profile=Profile(histories=histories_of(asked, _QUESTION_ALONE)),
        promise=model.promise | {"until": float(asked.cutoffs.max())},
    )


def tested_lists(model: SavedModel) -> pl.DataFrame:
    return pl.read_ipc(io.BytesIO(model.arrays["listed"].tobytes()))


def check(model: SavedModel, asked: ListExamples, gate: Gate) -> None:
    gate.check_reading(asked.notes)
    gate.check(faults_of(asked, _QUESTION_ALONE, model.profile.histories))


def serving_at(model: SavedModel, asked: ListExamples, cutoff: float, runtime: Runtime) -> Serving:
    """The database has passed the gate, so nothing is said of the graph that is made of it."""
    return Serving(model, asked.links_before(cutoff), runtime.unheard())


def predicted_lists(
    model: SavedModel, asked: ListExamples, wanted: Wanted, runtime: Runtime
) -> pl.DataFrame:
    if replace(wanted, top=None) != Wanted():
        raise SeesawError(Message("This model takes only `examples` and `top`."))
    tables = []
    for cutoff in unique(asked.cutoffs):
        serving = serving_at(model, asked, cutoff, runtime)
        nodes: Array = rows_of(asked.sources.filter(asked.cutoffs == cutoff), serving.ids)
        own = replace(wanted, side="source", anchors=(nodes, np.zeros_like(nodes)))
        lists = model.target.predictions(serving, own).select(
            source=f"{asked.asking.key}:" + pl.col("source"),
            target=f"{asked.column}:" + pl.col("target"),
            score="score",
        )
        tables.append(asked.as_written(lists, cutoff))
    table = pl.concat(tables)
    if asked.is_active is not None:  # they are all of the data's end
        table = table.drop(asked.asking.time)
    return in_parts(table, asked.asking.parts)
