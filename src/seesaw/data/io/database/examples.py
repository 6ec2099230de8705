"""The examples of a database, to train on or to predict: from a file, or made for a forecast."""

from collections.abc import Iterable
from dataclasses import asdict, replace
from typing import Any

import numpy as np
import polars as pl

from seesaw.arrays import Array
from seesaw.data.columns import SPLIT_WORDS, as_text
from seesaw.data.database import Database
from seesaw.data.examples.rows import Asking, RowExamples
from seesaw.data.io.database.activity import Pace, pace_of
from seesaw.data.io.database.derived import parts_of
from seesaw.data.io.database.example_files import (
    found_columns,
    opened_examples,
    read_examples,
    split_column,
    strangers,
)
from seesaw.data.io.database.forecast import Forecast, entity_named
from seesaw.data.io.database.leaks import without_leaks
from seesaw.data.io.typed.edge_lists import found
from seesaw.data.times import DAY, shown_span, span_in
from seesaw.errors import SeesawError, a_few, counted
from seesaw.kernels.cutoffs import is_known
from seesaw.notes import Message, Note

_MOST_AT_A_MOMENT = 40_000


def training_examples(
    database: Database,
    source: Any,
    label: str | None,
    *,
    split: str | None,
    forecast: str | None,
    entity: str | None,
    horizon: Any,
    label_time: str | None,
    keep: Iterable[str],
) -> RowExamples:
    """Return the examples with their labels, and a database less what they cannot know."""
    _require_question(source, label, forecast, entity, horizon)
    entity, notes = entity and entity_named(entity, database), list[Note]()
    span = horizon
    if horizon is not None:
        span = span_in(horizon, Message("`horizon`"), are_dates=database.has_dates)
    marks, more = None, list[pl.Series]()
    if source is None:
        assert forecast and entity and span
        question, asking = Forecast.parse(forecast, database, entity), _asking_for(database, entity)
        asked = _made(question, asking, question.cutoffs(span), _MOST_AT_A_MOMENT)
        test_start = np.quantile(asked.cutoffs, 0.85, method="lower")
        is_early = asked.cutoffs < test_start
        if pace := pace_of(asked[np.flatnonzero(is_early)], question, span):
            asked = replace(asked, is_active=pace.is_active(asked, question))
            asking = replace(asking, pace=asdict(pace))
            notes.append(_activity_note(asked, pace))
    else:
        table = opened_examples(source)
        marks, more = split_column(table, split), [table.column(label_time)] if label_time else []
        used = [
            c.name for c in (marks, *more, table.column(label) if label else None) if c is not None
        ]
        asking, others = found_columns(table, used, database, entity)
        asked, more = read_examples(table, database, asking), more + others
        used += [asking.key, asking.time, *asking.parts, *(column.name for column in others)]
        if unused := [c for c in table.frame.columns if c not in used]:
            table.note("ignored-columns", "Ignored in {file}: {names}.", names=a_few(unused))
        notes += [*table.notes, *strangers(asked, is_training=True)]
    if forecast:
        assert span is not None
        labels = Forecast.parse(forecast, database, asking.entity).labels(asked, span)
        if blanks := labels.null_count():
            template = "{count} have no label: the key is unknown, or the window is open or empty."
            notes.append(Note("open-windows", template, count=counted(blanks, "example")))
        asked, leaks = without_leaks(asked, None, keep)
    else:
        labels = table.column(str(label))
        asked, leaks = without_leaks(asked, _early_labels(asked, labels, marks), keep)
    template = (
        "Each of {count} is a key of {entity!r} at a moment, and reads only the rows before that."
    )
    summary = Note("examples", template, count=counted(len(asked), "example"), entity=asked.entity)
    if marks is not None and marks.name == labels.name:
        marks = marks.alias(marks.name + "_")
    return replace(
        asked,
        asking=replace(asking, forecast=forecast, horizon=span),
        given=pl.DataFrame([labels, *([] if marks is None else [marks]), *more]),
        label=labels.name,
        split=None if marks is None else marks.name,
        notes=(*database.notes, summary, *notes, *leaks),
    )


def _early_labels(asked: RowExamples, labels: pl.Series, marks: pl.Series | None) -> pl.Series:
    """Return the labels, less any that could be the test's."""
    if labels.dtype.is_nested():
        return pl.repeat(None, len(labels), dtype=pl.String, eager=True).alias(labels.name)
    labels = as_text(labels)
    if marks is not None:
        words = as_text(marks).str.to_lowercase().replace(SPLIT_WORDS)
        return labels.set(words.ne_missing("train"), None)
    times = pl.Series(asked.cutoffs).filter(labels.is_not_null())
    return labels.set(pl.Series(asked.cutoffs > (times.quantile(0.6, "lower") or 0)), None)


def _activity_note(asked: RowExamples, pace: Pace) -> Note:
    assert asked.is_active is not None
    return Note(
        "active",
        "Few {entity!r} come back after {span} without a row in {table!r}, so only those that had "
        "one within that time are scored: {share:.0%} at the last date.",
        entity=asked.entity,
        span=shown_span(pace.silence, asked.database.has_dates),
        table=pace.table,
        share=asked.is_active[asked.cutoffs == asked.cutoffs.max()].mean(),
    )


def new_examples(database: Database, source: Any, asking: Asking) -> RowExamples:
    """Return the examples for a saved model: those given, or every entity at the data's end."""
    if source is not None:
        table = opened_examples(source)
        own = asking
        if any(
            found(table, name) is None for name in (*(asking.parts or [asking.key]), asking.time)
        ):
            own = found_columns(table, [], database, asking.entity)[0]
        asked = read_examples(table, database, own)
        notes = *database.notes, *table.notes, *strangers(asked, is_training=False)
        return replace(asked, asking=asking, notes=notes)
    if asking.forecast is None:
        raise SeesawError(Message("Name the keys and the moments to predict, with `examples`."))
    question = Forecast.parse(asking.forecast, database, asking.entity)
    asked = _made(question, asking, np.array([question.end]))
    is_active = np.ones(len(asked), bool)
    if asking.pace:
        is_active = Pace(**asking.pace).is_active(asked, question)
    return replace(asked, is_active=is_active, notes=database.notes)


def _require_question(source: Any, label: Any, forecast: Any, entity: Any, horizon: Any) -> None:
    if forecast is None and (source is None or label is None):
        raise SeesawError(
            Message(
                "Ask the database a question: give `examples` and their `label`, or a `forecast` "
                "with `entity` and `horizon`."
            )
        )
    if forecast is not None and label is not None:
        raise SeesawError(Message("A `forecast` makes its own labels. Leave out `label`."))
    if forecast is not None and horizon is None:
        raise SeesawError(Message("Say how far the `forecast` looks ahead, as in `horizon=28d`."))
    if source is None and entity is None:
        raise SeesawError(
            Message("Say whom the `forecast` is for: name a table or a key with `entity`.")
        )


def _asking_for(database: Database, entity: str) -> Asking:
    own, time = database.schema[entity], "date" if database.has_dates else "time"
    key, parts = str(own.key), parts_of(str(own.key), set(own.columns) - {str(own.key)})
    return Asking(entity, key, time + "_" * (time in (key, *parts)), parts=parts)


def _made(
    question: Forecast, asking: Asking, cutoffs: Array, most: int | None = None
) -> RowExamples:
    """Return the entities that exist by each time, or so many of them."""
    database, since, rng = question.database, question.since(), np.random.default_rng(0)
    keys = database.keys(asking.entity)
    order = np.lexsort((keys.rank().to_numpy(), keys.str.len_bytes().to_numpy()))
    parts = [order[is_known(since[order], cutoff)] for cutoff in cutoffs]
    parts = [own[np.sort(rng.permutation(len(own))[:most])] for own in parts]
    codes, times = np.concatenate(parts).astype(np.int32), np.repeat(cutoffs, list(map(len, parts)))
    written = pl.Series(asking.time, times.astype(np.int64) if np.all(times % 1 == 0) else times)
    if database.has_dates:
        written = (written * 1000).cast(pl.Int64).cast(pl.Datetime("ms"))
        written = written.dt.strftime("%Y-%m-%d %H:%M:%S" if np.any(times % DAY) else "%Y-%m-%d")
    return RowExamples(
        database,
        asking,
        codes,
        times,
        pl.DataFrame([keys.gather(codes).rename(asking.key), written]),
    )
