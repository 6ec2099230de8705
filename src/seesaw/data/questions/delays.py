"""When the labels in a table's column become known, by what is said or by what the table shows."""

from dataclasses import asdict, replace

import numpy as np
import polars as pl

from seesaw.arrays import Array
from seesaw.data.columns import SPLIT_WORDS, as_text
from seesaw.data.dataset import ALWAYS
from seesaw.data.io.database.naming import named
from seesaw.data.label_times import (
    LONGEST_SHARE,
    LabelDelay,
    blank_end,
    delay_at_the_end,
    delay_in_columns,
    least_assumed,
    stated_delay,
)
from seesaw.data.questions.asking import DatabaseQuestion
from seesaw.data.questions.row_cells import following_dates
from seesaw.data.questions.table_rows import ColumnExamples, date_columns
from seesaw.data.times import shown_span
from seesaw.errors import SeesawError
from seesaw.notes import Message, Note

_TEST_SHARE = 0.15


def with_label_delay(
    asked: ColumnExamples, question: DatabaseQuestion, marks: pl.Series | None
) -> tuple[ColumnExamples, list[Note]]:
    """Return the examples that read the earlier labels once those are known."""
    database, table = asked.database, asked.entity
    if not asked.is_timed:
        if question.label_delay not in (None, 0, "0") or question.label_time:
            template = (
                "`label_delay` and `label_time` need a time for each row, and {table!r} has none. "
                "The `schema` can give it one."
            )
            raise SeesawError(Message(template, table=table))
        return asked, []
    times = np.nan_to_num(database.times(table, of_events=True), posinf=ALWAYS)
    is_labelled = asked.labels.is_not_null().to_numpy() & (times > ALWAYS)
    if not is_labelled[asked.rows].any():
        return asked, []
    found = _stated(asked, question, times) or _evident(asked, times, is_labelled)
    delay, note = found or _assumed(asked, times, is_labelled, marks)
    if delay.column:
        own = database.schema[table].with_outcomes({delay.column: delay.column})
        own = replace(own, outcomes=database.schema[table].outcomes)
        database = replace(database, schema=database.schema | {table: own})
    asking = replace(asked.asking, delay=asdict(delay))
    if marks is not None and not _is_in_order(asked.cutoffs, marks):
        template = "The split is not in the order of time, so no example reads another's label."
        return replace(asked, database=database), [Note("label-delay", template)]
    return replace(asked, database=database, asking=asking, waits=bool(found)), [note]


def _stated(
    asked: ColumnExamples, question: DatabaseQuestion, times: Array
) -> tuple[LabelDelay, Note] | None:
    database, table, column = asked.database, asked.entity, None
    if question.label_time:
        own = database.schema[table]
        known = own.named("date") if database.has_dates else own.named("number")
        name = named(question.label_time.removeprefix(f"{table}."), known, "column of times")
        column = date_columns(database, table, [name]).to_series()
    return stated_delay(question.label_delay, column, times)


def _evident(
    asked: ColumnExamples, times: Array, is_labelled: Array
) -> tuple[LabelDelay, Note] | None:
    database, own = asked.database, asked.database.schema[asked.entity]
    frame, later = database.tables[asked.entity], following_dates(asked)
    sources = [each.column for each in asked.target.named if not each.via]
    said = [own.outcomes.get(name) or name for name in sources]
    dated = np.where(times > ALWAYS, times, np.nan)
    waits = {
        name: float(np.nanquantile(frame[name].to_numpy() - dated, 0.95).clip(0))
        for name in said
        if name in (*later, *own.outcomes.values()) and frame[name].count()
    }
    if waits:
        name = max(waits, key=waits.__getitem__)
        note = Note("label-delay", "A label is used only after its {name!r}.", name=name)
        return LabelDelay(waits[name], name), note
    labels = asked.labels.alias(sources[0] if sources else "label")
    found = delay_in_columns(date_columns(database, asked.entity, later), labels, times)
    found = found or delay_at_the_end(times, is_labelled)
    # A longer stretch of blank labels is work to do, and shows no delay.
    is_fair = found and (
        found[0].column or found[0].span < LONGEST_SHARE * np.ptp(times[times > ALWAYS])
    )
    return found if is_fair else None


def _assumed(
    asked: ColumnExamples, times: Array, is_labelled: Array, marks: pl.Series | None
) -> tuple[LabelDelay, Note]:
    """Return the cautious delay, under which no label of the test period is known within it."""
    own = times[asked.rows][is_labelled[asked.rows]]
    start = np.quantile(own, 1 - _TEST_SHARE, method="lower")
    if marks is not None and (is_test := _parts(marks) == "test").any():
        start = times[asked.rows][is_test].min()
    span = max(float(own.max() - start), blank_end(times, is_labelled), least_assumed(own))
    template = (
        "Nothing shows when the labels became known, so an example reads only those that are "
        "{span} old. Say when with `label_delay`, which is 0 for at once, or `label_time`."
    )
    shown = shown_span(span, asked.database.has_dates)
    return LabelDelay(span), Note("label-delay", template, span=shown)


def _parts(marks: pl.Series) -> Array:
    return as_text(marks).str.to_lowercase().replace(SPLIT_WORDS).fill_null("").to_numpy()


def _is_in_order(cutoffs: Array, marks: pl.Series) -> bool:
    parts = np.where(cutoffs > ALWAYS, _parts(marks), "")
    last = cutoffs[np.isin(parts, ("train", "val"))].max(initial=-np.inf)
    first = cutoffs[parts == "test"].min(initial=np.inf)
    return bool(last <= first)
