"""Predicting every edge of a log that is too long for memory."""

from dataclasses import replace
from typing import cast

import numpy as np
import polars as pl

from seesaw.arrays import Array
from seesaw.data.chunks import Chunks
from seesaw.data.examples.graphs import EdgeExamples
from seesaw.data.graph import Graph
from seesaw.data.long_log import LongLog
from seesaw.engine.long_logs import LongHistory
from seesaw.engine.setup import read_by
from seesaw.errors import SeesawError
from seesaw.features.data import Data
from seesaw.method.featurizer import FeaturePlan
from seesaw.method.fitted import Inputs
from seesaw.method.history import PAST_PLAN
from seesaw.model.ids import with_own_ids
from seesaw.model.saved import SavedModel
from seesaw.model.serving import Serving
from seesaw.notes import Message
from seesaw.runtime import Runtime
from seesaw.tasks.label_target import EVERY_EXAMPLE, LabelSupervision, LabelTarget, part_names


def served_predictions(serving: Serving) -> Chunks:
    """Predict a new log, given the serving of its sample."""
    model, sample, runtime = serving.model, cast(Graph, serving.graph), serving.runtime
    if not (plan := _plan_of(model)):
        template = (
            "This log is too long for `memory`, and the model reads more than the history of each "
            "edge's own ends. Allow more memory, or train on this log."
        )
        raise SeesawError(Message(template))
    serving.inputs  # noqa: B018  # which passes the sample through the gate
    history = LongHistory(sample, model.target, runtime)
    history.deal(serving.preprocessing)
    history.total(plan)
    return every_prediction(model, history, runtime)


def _plan_of(model: SavedModel) -> FeaturePlan:
    """Return how the history was totalled, if the model learned from a long log."""
    return {
        name: model.arrays[key] for name in PAST_PLAN if (key := f"past.{name}") in model.arrays
    }


def with_plan(model: SavedModel, plan: FeaturePlan) -> SavedModel:
    return replace(model, arrays=model.arrays | {f"past.{n}": plan[n] for n in PAST_PLAN})


def every_prediction(
    model: SavedModel, history: LongHistory, runtime: Runtime, trained_on: LongLog | None = None
) -> Chunks:
    """Return a row for each edge. Those of training keep their tested scores."""
    target, none, tables = cast(LabelTarget, model.target), np.empty(0, np.int64), Chunks()
    labels = LabelSupervision(none, model.arrays["train_labels"][:0], none, none, target, "")
    runtime = replace(runtime.unheard(), deadline=None, loaded={})

    def predict(rows: range, chunk: Graph, data: Data) -> pl.DataFrame:
        inputs = Inputs(data, labels, np.full(data.nodes, -1))
        scores: Array = np.array(model.blend.predict(inputs, runtime)(EVERY_EXAMPLE))
        parts = np.zeros(len(scores), np.int8)
        if trained_on:
            own = slice(*trained_on.sampled.searchsorted([rows.start, rows.stop]))
            places = trained_on.sampled[own] - rows.start
            scores[places], parts[places] = model.arrays["scores"][own], model.arrays["parts"][own]
        table = with_own_ids(EdgeExamples(chunk).keys(), model.reading).hstack(target.table(scores))
        return table.with_columns(part_names(parts)) if trained_on else table

    methods = (member.method for member in model.blend.predicting)
    for table in history.each_chunk(read_by(model.preprocessing, methods), predict):
        tables.append(table)
    return tables
