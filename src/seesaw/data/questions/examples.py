"""The examples of a database, to train on or to predict: from a file, a forecast or a column."""

import re
from dataclasses import asdict, fields, replace
from typing import Any

import numpy as np
import polars as pl

from seesaw.arrays import Array, unique
from seesaw.data.columns import as_text
from seesaw.data.database import Database
from seesaw.data.examples.rows import Asking, RowExamples
from seesaw.data.io.database.derived import parts_of
from seesaw.data.io.typed.edge_lists import found
from seesaw.data.questions.activity import Pace, pace_of
from seesaw.data.questions.aggregates import require_readable
from seesaw.data.questions.asking import DatabaseQuestion
from seesaw.data.questions.columns import column_examples
from seesaw.data.questions.entities import EntityFormula, with_entity_named
from seesaw.data.questions.example_files import (
    early_labels,
    found_columns,
    opened_examples,
    read_examples,
    split_column,
    strangers,
)
from seesaw.data.questions.forecast import Forecast
from seesaw.data.questions.formulas import parsed
from seesaw.data.questions.lags import ForecastExamples
from seesaw.data.questions.leaks import without_leaks
from seesaw.data.questions.lists import ListExamples
from seesaw.data.questions.outcomes import with_outcomes
from seesaw.data.questions.sql import Written
from seesaw.data.questions.table_rows import ColumnExamples, rows_of_table
from seesaw.data.times import DAY, Span, as_datetimes, shown_span
from seesaw.errors import SeesawError, a_few, counted
from seesaw.kernels.cutoffs import is_known
from seesaw.limits import memory_allowed
from seesaw.notes import Message, Note

_USUAL_EXAMPLES, _MOST_EXAMPLES = 200_000, 5_000_000  # of a forecast
_EXAMPLES_IN_A_SECOND, _BYTES_OF_AN_EXAMPLE = 500, 10_000
_AT_A_CUTOFF, _LEAST_SHARE = 0.2, 0.1  # of the examples at the most, and of the entities
_SHOWN, _WIDEST = 4, 150


def training_examples(database: Database, question: DatabaseQuestion) -> RowExamples:
    """Return the examples with their labels, and a database less what they cannot know."""
    question.check()
    if question.is_of_column:
        asked: RowExamples = column_examples(database, question)
    else:
        entity = None
        if question.entity:
            database, entity = with_entity_named(question.entity, database)
        database = with_outcomes(database, question.outcome)
        if question.examples is None:
            asked = _made_examples(database, str(entity), question)
        else:
            asked = _given_examples(database, entity, question)
    return replace(asked, notes=(*database.notes, *asked.notes, _sample_note(asked)))


def _with_spans(asking: Asking, database: Database, question: DatabaseQuestion) -> Asking:
    asking = replace(asking, forecast=question.forecast, where=question.where)
    if question.horizon is not None:
        span = Span.of(question.horizon, Message("`horizon`"), are_dates=database.has_dates)
        asking = replace(asking, horizon=span.length, months=span.months)
    if question.lookback is not None:
        span = Span.of(question.lookback, Message("`lookback`"), are_dates=database.has_dates)
        asking = replace(asking, lookback=[span.length, span.months])
    return asking


def _most_examples(seconds: float | None) -> int:
    """Return how many examples a forecast may make: more, as the budget and the memory allow."""
    room = min(_EXAMPLES_IN_A_SECOND * (seconds or 0), memory_allowed() / _BYTES_OF_AN_EXAMPLE)
    return int(np.clip(room, _USUAL_EXAMPLES, _MOST_EXAMPLES))


def _made_examples(database: Database, entity: str, question: DatabaseQuestion) -> RowExamples:
    asking = _with_spans(_asking_for(database, entity), database, question)
    forecast = _checked_forecast(database, asking)
    most, share = _most_examples(question.seconds), 1.0
    cutoffs, more = forecast.cutoffs(asking.span, most)
    if asking.where:  # it leaves fewer examples at each cutoff, and so room for more
        some = _made(forecast, asking, cutoffs[-3:], int(_AT_A_CUTOFF * most))
        share = max(_holds(some).mean(), _LEAST_SHARE)
        cutoffs, more = forecast.cutoffs(asking.span, most, share)
    is_list = forecast.main.function == "list"
    every = cutoffs if is_list else unique(cutoffs, more)
    asked, notes = without_leaks(
        _made(forecast, asking, every, int(_AT_A_CUTOFF * most / share)), None, question.keep
    )
    asked = _chosen(asked, is_training=True)
    if is_list:
        return ListExamples.of(replace(asked, notes=tuple(notes))).labelled()
    is_extra = ~np.isin(asked.cutoffs, cutoffs)
    test_start = np.quantile(asked.cutoffs[~is_extra], 0.85, method="lower")
    early = asked[np.flatnonzero(~is_extra & (asked.cutoffs < test_start))]
    if not asking.where and (pace := pace_of(early, forecast, asking.span)):
        asking = replace(asking, pace=asdict(pace))
        asked = replace(asked, asking=asking, is_active=pace.is_active(asked, forecast))
        notes.insert(0, _activity_note(asked, pace))
    asked = replace(asked, is_extra=is_extra if is_extra.any() else None)
    return _labelled(asked, forecast.labels(asked, asking.span), None, [], notes)


def _given_examples(
    database: Database, entity: str | None, question: DatabaseQuestion
) -> RowExamples:
    table = opened_examples(question.examples)
    marks = split_column(table, question.split)
    more = [table.column(question.label_time)] if question.label_time else []
    labels = table.column(question.label) if question.label else None
    used = [column.name for column in (marks, *more, labels) if column is not None]
    asking, others = found_columns(table, used, database, entity)
    asked = read_examples(table, database, asking := _with_spans(asking, database, question))
    used += [asking.key, asking.time, *asking.parts, *(column.name for column in others)]
    if unused := [column for column in table.frame.columns if column not in used]:
        table.note("ignored-columns", "Ignored in {file}: {names}.", names=a_few(unused))
    notes = [*table.notes, *strangers(asked, is_training=True)]
    early = None if labels is None else early_labels(asked.cutoffs, labels, marks)
    asked, leaks = without_leaks(_of_its_kind(asked), early, question.keep)
    if labels is None:
        if (forecast := _checked_forecast(database, asking)).main.function == "list":
            raise SeesawError(Message("Lists make their own examples. Choose them with `where`."))
        labels = forecast.labels(asked, asking.span)
    asked = _labelled(asked, labels, marks, more + others, notes + leaks)
    return _chosen(asked, is_training=True)


def _checked_forecast(database: Database, asking: Asking) -> Forecast:
    forecast = Forecast.parse(str(asking.forecast), database, asking.entity)
    for formula in forecast.answer.formulas:
        formula.require_values()
    return forecast


def _of_its_kind(asked: RowExamples) -> RowExamples:
    own = {spec.name: getattr(asked, spec.name) for spec in fields(asked)}
    return ForecastExamples(**own) if asked.asking.forecast else asked


def _labelled(
    asked: RowExamples,
    labels: pl.Series,
    marks: pl.Series | None,
    more: list[pl.Series],
    notes: list[Note],
) -> RowExamples:
    kind = None
    if asked.asking.forecast:
        # A count is a number, however few its values are.
        kind = "regression" if labels.dtype.is_numeric() else None
        labels = labels.cast(pl.Int64) if labels.dtype == pl.Boolean else labels
        if blanks := labels.null_count():
            template = "{count} have no label: the key is unknown, or the window is open or empty."
            notes.append(Note("open-windows", template, count=counted(blanks, "example")))
    template = (
        "Each example is a key of {entity!r} at a cutoff, and reads only the rows before that."
    )
    if marks is not None and marks.name == labels.name:
        marks = marks.alias(marks.name + "_")
    return replace(
        asked,
        given=pl.DataFrame([labels, *([] if marks is None else [marks]), *more]),
        label=labels.name,
        split=None if marks is None else marks.name,
        kind=kind,
        notes=(Note("examples", template, entity=asked.entity), *notes),
    )


def _chosen(asked: RowExamples, *, is_training: bool) -> RowExamples:
    """Return the examples for which `where` holds, by what is known at their cutoffs."""
    if asked.asking.where is None:
        return asked
    condition = _condition(asked)
    for formula in condition.formulas if is_training else ():
        formula.require_values()
        require_readable(formula, waits=formula is not condition.formula)
    if not len(rows := np.flatnonzero(_holds(asked))):
        raise condition.formula.text.error(f"this holds for no {asked.entity!r} at any cutoff.")
    return asked[rows]


def _condition(asked: RowExamples) -> EntityFormula:
    text = Written(str(asked.asking.where), Message("`where`"))
    return EntityFormula.of(parsed(text, asked.database), asked.database, asked.entity, text)


def _holds(asked: RowExamples) -> Array:
    condition, asking = _condition(asked), asked.asking
    if (known := condition.as_history()) is None:
        require_readable(condition.formula)
        template = "it reads rows with no time of their own. The `schema` can give them one."
        raise condition.formula.text.error(Message(template))
    span = Span(asking.lookback[0], int(asking.lookback[1])) if asking.lookback else asking.span
    return known.holds(asked.codes, span.after(asked.cutoffs, -1), asked.cutoffs)


def _sample_note(asked: RowExamples) -> Note:
    """Show some of the latest training examples, so that people can see what they have asked."""
    labels = asked.given[str(asked.label)]
    labels = (
        labels.cast(pl.List(pl.String)).list.join("|")
        if labels.dtype == pl.List
        else as_text(labels)
    )
    rows = labels.is_not_null().arg_true().to_numpy()
    rows = np.random.default_rng(0).permutation(rows)[:2000]
    first = rows[labels.gather(rows).arg_unique().to_numpy()]
    rows = np.sort(list(dict.fromkeys([*first[:_SHOWN], *rows[:_SHOWN]]))[:_SHOWN]).astype(int)
    lines = (
        ", ".join(f"{name} {cell}" for name, cell in keys.items()) + f": {label}"
        for keys, label in zip(asked.written[rows].to_dicts(), labels.gather(rows), strict=True)
    )
    template = "Check that these examples answer your question:{lines}"
    return Note("sample", template, lines="".join(f"\n  {_shortened(line)}" for line in lines))


def _shortened(line: str) -> str:
    """Cut a long line, and a list between two of its values."""
    return line if len(line) <= _WIDEST else re.sub(r"(?<=\|)[^|]*$", "", line[:_WIDEST]) + "..."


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


def new_examples(
    database: Database, source: Any, asking: Asking, codes: Array | None = None
) -> RowExamples:
    """Return the examples for a saved model: those given, or else all that the data asks for.

    A forecast is made only for the entities with these `codes`, if any are given.
    """
    if asking.target is not None:
        if source is not None:
            raise SeesawError(Message("This model predicts a table's rows. Leave out `examples`."))
        return replace(rows_of_table(database, asking), notes=database.notes)
    if source is not None:
        table, own = opened_examples(source), asking
        if any(found(table, n) is None for n in (*(asking.parts or [asking.key]), asking.time)):
            own = found_columns(table, [], database, asking.entity)[0]
        asked = read_examples(table, database, own)
        notes = *database.notes, *table.notes, *strangers(asked, is_training=False)
        asked = _of_its_kind(replace(asked, asking=asking, notes=notes))
    elif asking.forecast is None:
        raise SeesawError(Message("Name the keys and the moments to predict, with `examples`."))
    else:
        question = Forecast.parse(asking.forecast, database, asking.entity)
        asked = _chosen(
            _made(question, asking, np.array([question.end]), codes=codes), is_training=False
        )
        is_active = np.ones(len(asked), bool)
        if asking.pace:
            is_active = Pace(**asking.pace).is_active(asked, question)
        asked = replace(asked, is_active=is_active, notes=database.notes)
    is_list = isinstance(asked, ForecastExamples) and asked.question.main.function == "list"
    return ListExamples.of(asked) if is_list else asked


def answered_examples(database: Database, source: Any, asking: Asking, until: float) -> RowExamples:
    """Return a saved model's examples with the labels that the data now gives them.

    A forecast's are those of each whole horizon after the one that began at `until`.
    """
    if source is None and asking.forecast:
        question, span = Forecast.parse(asking.forecast, database, asking.entity), asking.span
        cutoffs = span.after(
            np.array(until), np.arange(1, (question.end - until) // span.length + 2, dtype=int)
        )
        if not len(cutoffs := cutoffs[span.after(cutoffs) <= question.end]):
            raise SeesawError(
                "No whole horizon has passed since the last one that the model learned from. Try "
                "again when there is more data."
            )
        asked = _chosen(_made(question, asking, cutoffs), is_training=False)
        if question.main.function == "list":
            return ListExamples.of(replace(asked, notes=database.notes)).labelled()
        if asking.pace:
            asked = asked[np.flatnonzero(Pace(**asking.pace).is_active(asked, question))]
    else:
        asked = new_examples(database, source, asking)
    if isinstance(asked, ColumnExamples):
        labels = asked.labels.gather(asked.rows)
    elif isinstance(asked, ForecastExamples):
        labels = asked.question.labels(asked, asking.span)
    else:
        return replace(asked, given=opened_examples(source).frame)
    labels = labels.cast(pl.Int64) if labels.dtype == pl.Boolean else labels
    return replace(asked, given=labels.alias("\0").to_frame(), label="\0", notes=database.notes)


def _asking_for(database: Database, entity: str) -> Asking:
    own, time = database.schema[entity], "date" if database.has_dates else "time"
    key, parts = str(own.key), parts_of(str(own.key), set(own.columns) - {str(own.key)})
    return Asking(entity, key, time + "_" * (time in (key, *parts)), parts=parts)


def _made(
    question: Forecast,
    asking: Asking,
    cutoffs: Array,
    most: int | None = None,
    codes: Array | None = None,
) -> RowExamples:
    """Return the entities that exist by each time, or so many of them."""
    database, since, rng = question.database, question.since(), np.random.default_rng(0)
    keys = database.keys(asking.entity)
    order = np.argsort(keys.str.len_bytes().to_numpy(), kind="stable") if codes is None else codes
    parts = [order[is_known(since[order], cutoff)] for cutoff in cutoffs]
    parts = [own[np.sort(rng.permutation(len(own))[:most])] for own in parts]
    codes, times = np.concatenate(parts).astype(np.int32), np.repeat(cutoffs, list(map(len, parts)))
    written = pl.Series(asking.time, times.astype(np.int64) if np.all(times % 1 == 0) else times)
    if database.has_dates:
        written = as_datetimes(written)
        written = written.dt.strftime("%Y-%m-%d %H:%M:%S" if np.any(times % DAY) else "%Y-%m-%d")
    return ForecastExamples(
        database,
        asking,
        codes,
        times,
        pl.DataFrame([keys.gather(codes).rename(asking.key), written]),
    )
